"""Runs fits that are killed and restored. It prints what each life of each one gives, as JSON.

The model's weights hold the rows that it has trained on, so a backup holds them too.
"""

import contextlib
import json
import sys
import tempfile

import keras
from keras import ops
from lives import die, in_child

import fastread as fr

if keras.backend.backend() != "tensorflow":
    sys.modules["tensorflow"] = None  # Only that back end may need it.
if keras.backend.backend() == "torch":
    import torch._dynamo  # noqa: F401  Each child would import this.


class Recorder(keras.layers.Layer):
    def build(self, _):
        self.weight = self.add_weight((), "ones")
        self.rows = self.add_weight((200,), "zeros", "int32", trainable=False)
        self.count = self.add_weight((), "zeros", "int32", trainable=False)

    def call(self, rows, training=False):
        if training:
            places = ops.cumsum(ops.ones_like(rows), dtype="int32") - 1 + self.count
            rows = ops.cast(rows, "int32")
            self.rows.assign(ops.scatter_update(ops.copy(self.rows.value), places[:, None], rows))
            self.count.assign(ops.max(places) + 1)
        return ops.cast(rows, "float32")[:, None] * self.weight


class Killer(keras.callbacks.Callback):
    def __init__(self, batches_left, end):
        super().__init__()
        self.batches_left, self.end = batches_left, end

    def on_train_batch_begin(self, batch, logs=None):
        if self.batches_left == 0:
            self.end()
        self.batches_left -= 1


def new_model(**options):
    model = keras.Sequential([keras.Input((), dtype="int32"), Recorder()])
    model.compile(keras.optimizers.SGD(0.0), "mse", **options)
    return model


def rows_seen(model):
    recorder = model.layers[0]
    return ops.convert_to_numpy(recorder.rows)[: int(recorder.count.numpy())].tolist()


def new_loader(**options):
    n = fr.Int64(key="n", dtype="int32")
    return fr.Loader(fr.tfrecords(sys.argv[1], (n, n)), 4, **{"shuffle": True, **options})


def strategy_of(case):
    if "strategy" not in case:
        return contextlib.nullcontext()
    return sys.modules["tensorflow"].distribute.OneDeviceStrategy("CPU:0").scope()


def fit(case, folder, kill_after=-1):
    loader = new_loader(**case.get("loader", {}))
    if "set_epoch" in case:
        loader.set_epoch(case["set_epoch"])
    kind = fr.tf.dataset if "tf" in case else fr.keras.dataset
    dataset = kind(loader, **case.get("tf", {}))
    if "transformed" in case:
        dataset = dataset.map(lambda *pair: pair).repeat().prefetch(2)
    backup = keras.callbacks.BackupAndRestore(folder, case.get("save_freq", "epoch"))
    options = {"epochs": 4, "verbose": 0, "shuffle": False, **case.get("fit", {})}
    if case.get("validates"):
        options["validation_data"] = fr.keras.dataset(new_loader(shuffle=False))
    with strategy_of(case):
        model = new_model(**case.get("compile", {}))
    if "raise_after" in case:  # The job catches an error, and tries again with the same dataset.
        try:
            model.fit(
                dataset, callbacks=[Killer(case["raise_after"], {}.popitem), backup], **options
            )
        except KeyError:
            model = new_model()
    callbacks = [Killer(kill_after, die), backup]
    if "own_epochs" in case:
        callbacks.append(keras.callbacks.LambdaCallback(lambda n, _: loader.set_epoch(n + 20)))
    model.fit(dataset, callbacks=callbacks, **options)
    return rows_seen(model)


def lives(case):
    with tempfile.TemporaryDirectory() as folder:
        return [in_child(fit, case, f"{folder}/b", at) for at in [*case.get("kills", ()), -1]]


def other_uses():
    model, found = new_model(), {}
    dataset = fr.keras.dataset(new_loader())
    for _ in range(2):
        model.fit(dataset, verbose=0)
    found["two fits"] = rows_seen(model)
    in_order = fr.keras.dataset(new_loader(shuffle=False))
    found["predict"] = model.predict(in_order, verbose=0).ravel().tolist()
    model.layers[0].weight.assign(2)
    found["evaluate"] = model.evaluate(in_order, verbose=0)
    only_three = {n: float(n == 3) for n in range(10)}
    found["weighted"] = model.fit(in_order, class_weight=only_three, verbose=0).history["loss"][0]
    return found


def refusal_of_ragged():
    rows = fr.tfrecords(sys.argv[1], fr.Int64((None,), key="n"))
    new_model().predict(fr.keras.dataset(fr.Loader(rows, 4)), verbose=0)


results = {name: lives(case) for name, case in json.loads(sys.argv[2]).items()}
results["other uses"] = in_child(other_uses)
if keras.backend.backend() != "tensorflow":
    results["ragged"] = in_child(refusal_of_ragged)
print(json.dumps(results))
