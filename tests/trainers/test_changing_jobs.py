"""take(fn) and set_source under tf.data, Keras and Lightning."""

import numpy as np
import pytest
import tensorflow as tf
from lightning.pytorch.callbacks import ModelCheckpoint
from support import N, numbered, rows_of, rows_of_each_epoch
from test_lightning import Killed, Recorder, trainer

import fastread as fr

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [3, 7]), N)


def rolled(epoch, _rng=None):
    return np.roll(np.arange(10), epoch).tolist()


@pytest.mark.parametrize("rows", [None, 10])
@pytest.mark.parametrize("mapped", [False, True])
def test_each_pass_of_a_tf_dataset_calls_the_function_once(source, rows, mapped):
    calls = []
    listed = source.take(lambda epoch, _: calls.append(epoch) or rolled(epoch), rows=rows)
    loader = fr.Loader(listed.map(lambda n, _: n) if mapped else listed, 4)
    dataset = fr.tf.dataset(loader)
    assert (calls, dataset.cardinality()) == ([], 3 if rows else tf.data.UNKNOWN_CARDINALITY)
    assert [rows_of(dataset) for _ in range(2)] == [rolled(0), rolled(1)]
    assert (loader.batch(5).tolist(), calls) == ([7, 8], [0, 1])
    spread = fr.tf.distribute(fr.Loader(listed, 4), tf.distribute.get_strategy())
    assert rows_of(spread) == rolled(0)


def test_a_tf_dataset_takes_a_list_that_leaves_out_a_bad_first_row():
    source = fr.table({"n": [None, 1, 2]}, N).take(lambda *_: [2, 1])
    assert rows_of(fr.tf.dataset(fr.Loader(source.map(lambda n, _: n), 2))) == [2, 1]


def test_keras_fits_on_each_epochs_list(source):
    dataset = fr.keras.dataset(fr.Loader(source.take(rolled, rows=10), 4))
    assert rows_of_each_epoch(dataset, 3) == [rolled(epoch) for epoch in range(3)]
    with pytest.raises(TypeError, match="steps_per_epoch"):
        rows_of_each_epoch(fr.keras.dataset(fr.Loader(source.take(rolled), 4)), 1)


@pytest.mark.parametrize("fresh", [True, False])
def test_a_tf_dataset_must_be_built_again_for_a_new_source_and_the_epochs_count_on(source, fresh):
    loader = fr.Loader(source, 4, shuffle=True)
    old = fr.tf.dataset(loader, reshuffle_each_iteration=fresh)
    delivered = [*old, *old]
    loader.set_source(source.take(range(7)))
    with pytest.raises(ValueError, match="build the dataset again"):
        iter(old)
    with pytest.raises(tf.errors.InvalidArgumentError, match="build the dataset again"):
        list(old.take(1))
    expected = fr.Loader(source.take(range(7)), 4, shuffle=True)
    expected.set_epoch(2 if fresh else 0)
    delivered += (batches := list(fr.tf.dataset(loader)))
    assert rows_of(batches) == rows_of(expected)
    if fresh:
        assert rows_of(map(loader.batch, range(8))) == rows_of(delivered)


def test_the_replicas_of_a_strategy_count_on_with_a_new_source(source):
    loader, strategy = fr.Loader(source, 4), tf.distribute.get_strategy()
    assert rows_of(fr.tf.distribute(loader, strategy)) == rolled(0)
    loader.set_source(source.take(rolled))
    assert rows_of(fr.tf.distribute(loader, strategy)) == rolled(1)
    assert loader.stats()["rows"] == 20


def test_a_keras_dataset_follows_from_one_fit_to_the_next(source):
    loader = fr.Loader(source, 4)
    dataset = fr.keras.dataset(loader)
    assert rows_of_each_epoch(dataset, 2) == [rolled(0)] * 2
    loader.set_source(source.take(rolled, rows=10))
    assert rows_of_each_epoch(dataset, 2) == [rolled(2), rolled(3)]


@pytest.mark.parametrize("rows", [None, 10])
@pytest.mark.parametrize(("every", "kills"), [(None, [4, 4]), (2, [2, 3, 3]), (1, [3, 1, 2])])
def test_lightning_resumes_within_and_between_lists(source, tmp_path, rows, every, kills):
    def fit(model):
        dataset = fr.torch.dataset(fr.Loader(source.take(rolled, rows=rows), 4))
        options = {"every_n_train_steps": every, "enable_version_counter": False}
        saver = ModelCheckpoint(tmp_path / "saved", "last", **options)
        saved = next(tmp_path.glob("saved/*.ckpt"), None)
        # With no length, Lightning does not count an epoch that follows a resume at a last batch.
        steps = 12 if rows is None and every == 1 else -1
        trainer(max_epochs=4, max_steps=steps, callbacks=[saver]).fit(
            model, dataset, ckpt_path=saved
        )
        return model.trained

    for batches in kills:
        with pytest.raises(Killed):
            fit(Recorder(batches))
    assert fit(Recorder()) == [n for epoch in range(4) for n in rolled(epoch)]


def test_lightning_calls_the_function_after_the_epoch_before_has_been_trained_on(source):
    model = Recorder()
    listed = source.take(lambda *_: [len(model.trained)] * 3, rows=3)
    trainer(max_epochs=3).fit(model, fr.torch.dataset(fr.Loader(listed, 2)))
    assert model.trained == [0, 0, 0, 3, 3, 3, 6, 6, 6]


def test_lightning_follows_a_new_source_unless_it_would_miscount_the_batches(source):
    class Changer(Recorder):
        def on_train_epoch_start(self):
            loader.set_source(source.take(lists[self.current_epoch]))

    class Reloader(Recorder):
        def train_dataloader(self):
            loader.set_source(source.take(lists[self.current_epoch]))
            return fr.torch.dataset(loader)

    lists = [[1, 2, 3], [4, 5, 6], [7, 8, 9, 0, 1]]
    model, loader = Changer(), fr.Loader(source.take([0, 0, 0]), 2)
    with pytest.raises(ValueError, match="reload_dataloaders_every_n_epochs=1"):
        trainer(max_epochs=3).fit(model, fr.torch.dataset(loader))
    assert model.trained == lists[0] + lists[1]
    model, loader = Reloader(), fr.Loader(source, 2)
    trainer(max_epochs=3, reload_dataloaders_every_n_epochs=1).fit(model)
    assert (model.trained, loader.step) == (rows_of(lists), 7)
