"""Eager loops over a dataset. The oracle is TensorFlow's own iterator over the same dataset."""

import collections
import itertools

import numpy as np
import pytest
import tensorflow as tf
from support import N, assert_same, example, numbered, rows_of, write

import fastread as fr

Pair = collections.namedtuple("Pair", "second first")


def tensorflows_iterator(dataset):
    return tf.data.Dataset.__iter__(dataset)


def assert_same_batches(ours, theirs):
    count = 0
    for batch, expected in zip(ours, theirs, strict=True):
        assert repr(tf.nest.map_structure(type, batch)) == repr(
            tf.nest.map_structure(type, expected)
        )
        for leaf, wanted in zip(tf.nest.flatten(batch), tf.nest.flatten(expected), strict=True):
            if wanted is not None:
                assert tf.type_spec_from_value(leaf) == tf.type_spec_from_value(wanted)
                assert_same(leaf, wanted)
        count += 1
    assert count > 1


@pytest.fixture
def dataset(tmp_path):
    records = [example(n=n, x=list(range(2 * n + 2)), s=b"ab" * n) for n in range(25)]
    features = {
        "z": fr.Int64(key="n"),
        "lists": (fr.Int64((None, 2), key="x"), {"s": fr.Bytes(key="s"), "n": N}),
        "narrow": tf.io.RaggedFeature(tf.int64, "x", row_splits_dtype=tf.int32),
        "uniform": tf.io.RaggedFeature(tf.int64, "x", [tf.io.RaggedFeature.UniformRowLength(2)]),
        "x": tf.io.VarLenFeature(tf.int64),
        "a": fr.Float(key="absent", default=0.5),
    }
    source = fr.tfrecords(write(tmp_path / "data", records), features)
    return fr.tf.dataset(fr.Loader(source, 8, shuffle=True), reshuffle_each_iteration=False)


def test_batches_have_the_nests_types_and_values_of_tensorflows_iterator(dataset):
    assert_same_batches(dataset, tensorflows_iterator(dataset))


@pytest.mark.parametrize(
    "function",
    [
        lambda batch: batch["narrow"],
        lambda batch: (None, Pair(batch["x"], batch["narrow"]), (), batch["z"]),
        lambda batch: collections.OrderedDict(z=batch["z"], a=batch["a"]),
        lambda batch: {"b": tf.RaggedTensor.from_row_starts(batch["narrow"], [0, 0, 1])},
    ],
)
def test_whatever_a_map_returns_arrives_as_from_tensorflows_iterator(dataset, function):
    mapped = dataset.map(function)
    assert_same_batches(mapped, tensorflows_iterator(mapped))


def test_one_iterator_serves_eager_code_and_graphs_in_turn(tmp_path):
    batches = iter(fr.tf.dataset(fr.Loader(fr.tfrecords(numbered(tmp_path, [10]), N), 2)))
    taken = [
        next(batches),
        tf.function(lambda iterator: next(iterator))(batches),
        tf.function(lambda: next(batches))(),
        batches.get_next_as_optional().get_value(),
        batches.get_next(),
    ]
    np.testing.assert_array_equal(taken, np.arange(10).reshape(5, 2))
    with pytest.raises(tf.errors.OutOfRangeError):
        batches.get_next()
    assert next(batches, None) is None


@pytest.mark.parametrize(
    ("options", "fresh"),
    [({"epochs": 3}, False), ({"epochs": 3, "on_error": "skip"}, False), ({"epochs": None}, True)],
)
def test_checkpoints_pass_to_and_from_tensorflows_iterator(tmp_path, options, fresh):
    source = fr.tfrecords(numbered(tmp_path, [60, 40]), N)

    def build():
        loader = fr.Loader(source, 16, shuffle=True, **options)
        return fr.tf.dataset(loader, reshuffle_each_iteration=fresh)

    for saves, restores in itertools.permutations([iter, tensorflows_iterator]):
        first, second = saves(build()), restores(build())
        assert len(rows_of(itertools.islice(first, 9))) == 132
        saved = tf.train.Checkpoint(data=first).write(str(tmp_path / "saved"))
        tf.train.Checkpoint(data=second).read(saved)
        assert rows_of(itertools.islice(second, 10)) == rows_of(itertools.islice(first, 10))


def test_later_transformations_are_still_autotuned(dataset):
    next(iter(dataset))
    mapped = dataset.map(lambda batch: batch["z"], num_parallel_calls=tf.data.AUTOTUNE)
    assert iter(mapped)._dataset.options().autotune.enabled is None
