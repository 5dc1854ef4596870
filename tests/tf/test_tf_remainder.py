"""Padded, carried and grouped loaders give TensorFlow, Keras and PyTorch the same batches."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from support import N, numbered, rows_of, rows_of_each_epoch

import fastread as fr


def lists(batches):
    return [np.asarray(batch).tolist() for batch in batches]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_padded_batches_have_a_static_size_on_a_rank_with_no_rows(tmp_path, compression):
    source = fr.tfrecords(numbered(tmp_path, [5], compression), (N, fr.Valid()))
    for each in (source, source.map(lambda row, _: row)):
        dataset = fr.tf.dataset(fr.Loader(each, 2, shard=(1, 2), epochs=2, remainder="pad"))
        assert [spec.shape for spec in dataset.element_spec] == [[2], [2]]
        assert len(dataset) == 4
        assert lists(valid for _, valid in dataset) == [[True, True], [False, False]] * 2
    loader = fr.Loader(source, 2, shard=(7, 8), remainder="pad")
    assert lists(valid for _, valid in fr.tf.dataset(loader)) == [[False, False]]


@pytest.mark.parametrize("fresh", [True, False])
@pytest.mark.parametrize(("compression", "size"), [("", 4), ("", 15), ("GZIP", 4)])
def test_carried_datasets_start_at_any_step(tmp_path, compression, size, fresh):
    source = fr.tfrecords(numbered(tmp_path, [7], compression), N)
    options = {"shuffle": True, "epochs": 5, "remainder": "carry"}
    plain = fr.Loader(source, size, **options)
    first, second = lists(plain), lists(plain)
    for step in (0, 2, len(first) - 1):
        loader = fr.Loader(source, size, **options)
        loader.set_step(step)
        dataset = fr.tf.dataset(loader, reshuffle_each_iteration=fresh)
        assert dataset.element_spec.shape.as_list() == [None]
        assert len(dataset) == len(first) - (0 if fresh else step)
        assert lists(dataset) == first[step:]
        assert lists(dataset) == (second if fresh else first[step:])


@pytest.mark.parametrize("epochs", [None, 6])
def test_a_checkpoint_resumes_a_carried_dataset(tmp_path, epochs):
    source = fr.tfrecords(numbered(tmp_path, [7]), N)
    options = {"shuffle": True, "epochs": epochs, "remainder": "carry", "shard": (1, 2)}
    expected = lists(itertools.islice(fr.Loader(source, 2, **options), 11))
    dataset = fr.tf.dataset(fr.Loader(source, 2, **options), reshuffle_each_iteration=not epochs)
    assert dataset.element_spec.shape.as_list() == [None if epochs else 2]
    iterator = iter(dataset)
    assert lists(itertools.islice(iterator, 3)) == expected[:3]
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    path = checkpoint.write(str(tmp_path / "checkpoint"))
    for _ in range(2):
        assert lists(itertools.islice(iterator, 8)) == expected[3:]
        checkpoint.read(path)


def test_keras_and_pytorch_get_whole_loops(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [7]), N)
    grouping = {"shuffle": True, "group_by": np.arange(7) % 3, "group_block": 2}
    plain = rows_of(fr.Loader(source, 7, epochs=4, **grouping))

    def loader():
        return fr.Loader(source, 5, epochs=2, remainder="carry", **grouping)

    assert rows_of_each_epoch(fr.keras.dataset(loader()), 2) == [plain[:14], plain[14:]]
    assert rows_of(fr.tf.distribute(loader(), tf.distribute.get_strategy())) == plain[:14]
    dataset = fr.torch.dataset(loader())
    assert (len(dataset), rows_of(dataset) + rows_of(dataset)) == (3, plain)
