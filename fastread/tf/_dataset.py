"""A loader as a tf.data.Dataset."""

import inspect
import secrets
import zlib
from collections.abc import Callable
from typing import Any

from fastread._checks import INT64_MAX
from fastread._loader import Loader, expect_loader
from fastread._plan import encode_plan
from fastread.tf._library import ops, tf
from fastread.tf._native_stream import NativeStream
from fastread.tf._tensors import has_rows, output_dtypes, to_batch
from fastread.tf._through_host import through_host

# Left alone, tf.data would make a map parallel and ask for steps out of order. The answers would
# be the same, but the engine could not read ahead of them.
_IN_ORDER: dict[str, Any] = (
    {"synchronous": True}
    if "synchronous" in inspect.signature(tf.data.Dataset.map).parameters
    else {"num_parallel_calls": 1}
)

_untransformed = tf.autograph.experimental.do_not_convert


def dataset(loader: Loader, *, reshuffle_each_iteration: bool = True) -> Any:
    """Returns a `tf.data.Dataset` of the loader's batches, fed by a native op.

    It starts at the loader's next epoch, and never moves the loader. Each iterator takes fresh
    epochs at its first read. With `reshuffle_each_iteration=False`, or a loader with
    `epochs=None`, all iterators are alike; unless the loader streams, they can then be
    checkpointed.

    The cardinality is known if the files have been counted, as by `len(loader)`. They are counted
    here for a global shuffle, and for the form that can be checkpointed.

    Images with `device="gpu"` are copied back to the host, through Python. Use `fr.tf.batches`.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64()})
    >>> batches = fr.tf.dataset(fr.Loader(source, 5, shuffle=True, drop_remainder=True))
    >>> len(batches), batches.element_spec["label"].shape
    (2, TensorShape([5]))
    """
    expect_loader(loader)
    source, epochs, start = loader.source, loader.epochs, loader.epoch
    fresh = reshuffle_each_iteration and epochs is not None
    streams = loader._engine().streams()
    counted = source._reader.counted() or (not streams and (loader._plan["shuffle"] or not fresh))
    steps = loader.steps_per_epoch if counted else None
    plan = encode_plan({**loader._plan, "rows": len(source) if counted else None})
    # TensorFlow copies attributes many times for each iterator, and a list of files can be long.
    attributes = {"plan": zlib.compress(plan, 1), "loader": loader._id}
    dtypes = output_dtypes(source._layout)
    skips = loader._plan["on_error"] == "skip"
    rows = loader.batch_size if loader._plan["drop_remainder"] and not skips else None
    dataset_id = secrets.randbits(63)

    def first_epoch() -> Any:
        if not fresh:
            return tf.constant(start, tf.int64)
        earlier = ops.fastread_count_iterator(dataset=dataset_id)
        return start + tf.reshape(earlier, []) * epochs

    def open_loop() -> Any:
        return ops.fastread_open(first_epoch(), epochs=epochs or -1, **attributes)

    def batch(*outputs: Any) -> Any:
        return to_batch(source._layout, outputs, rows)

    def batch_at(step: Any) -> Any:
        return batch(*ops.fastread_batch_at(step, dtypes=dtypes, **attributes))

    if steps == 0 and epochs is None:
        raise ValueError(
            "epochs=None needs at least one batch, but an epoch of this loader has none; check the "
            "files, the batch size and drop_remainder"
        )
    if source._layout.gpu_images:
        batches = through_host(loader, dtypes, fresh=fresh).map(_untransformed(batch), **_IN_ORDER)
    elif streams or steps is None:
        batches = NativeStream(open_loop, dtypes).map(_untransformed(batch), **_IN_ORDER)
    else:
        numbers = _step_numbers(first_epoch if fresh else start, epochs, steps)
        batches = numbers.map(_untransformed(batch_at), **_IN_ORDER)
        if skips:
            batches = batches.filter(_untransformed(has_rows))
    if epochs is None:
        batches = batches.apply(
            tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
        )
    elif steps is not None and not skips and (fresh or streams or source._layout.gpu_images):
        batches = batches.apply(tf.data.experimental.assert_cardinality(steps * epochs))
    # The op would rebuild the engine from the plan, but this one has its files open and counted.
    batches._fastread_engine = loader._engine()
    return batches


def _step_numbers(first_epoch: int | Callable[[], Any], epochs: int | None, steps: int) -> Any:
    """Returns the steps of one iterator, counted from the start of epoch 0."""

    def numbers(epoch: Any) -> Any:
        stop = INT64_MAX if epochs is None else (epoch + epochs) * steps
        return tf.data.Dataset.range(epoch * steps, stop)

    if isinstance(first_epoch, int):
        return numbers(first_epoch)
    # Keras makes iterators that it never reads, and flat_map only runs for those that are.
    return tf.data.Dataset.range(1).flat_map(_untransformed(lambda _: numbers(first_epoch())))
