"""Making and comparing data without fastread: TensorFlow and protobuf write it."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf

import fastread as fr

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests/fixtures"
N = fr.Int64(key="n")
ORDERS = [{}, {"shuffle": True}, {"shuffle": True, "window": 2}]
INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
FLOATS = ["float16", "float32", "float64"]
NUMBER_TYPES = ["bool", *INTEGERS, *FLOATS]


@contextlib.contextmanager
def fixture_scratch(*copied):
    """Works in a temporary folder that holds these fixtures, for writing new ones.

    Sources store absolute paths, which a fixture must not, so the current folder is called ".".
    """
    _ = fr.tf, fr.torch  # Importing them needs the folder's real name.
    with tempfile.TemporaryDirectory() as scratch:
        for name in copied:
            shutil.copy(FIXTURES / name, scratch)
        os.chdir(scratch)
        with mock.patch("os.getcwd", return_value="."), mock.patch("os.getcwdb", return_value=b"."):
            yield scratch


def feature(values):
    """A tf.train.Feature. None leaves its kind unset; an empty array has the kind of its dtype."""
    out = tf.train.Feature()
    if values is None:
        return out
    if isinstance(values, bytes):
        values = [values]
    is_bytes = isinstance(values, list) and all(isinstance(value, bytes) for value in values)
    if not is_bytes:
        values = np.ravel(values)
    kind = (
        out.bytes_list
        if is_bytes
        else out.float_list
        if values.dtype.kind == "f"
        else out.int64_list
    )
    kind.SetInParent()
    kind.value.extend(values if is_bytes else values.tolist())
    return out


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def example(**values):
    features = {key: feature(value) for key, value in values.items()}
    return tf.train.Example(features={"feature": features}).SerializeToString()


def sequence_example(context, lists):
    return tf.train.SequenceExample(
        context={"feature": {key: feature(value) for key, value in context.items()}},
        feature_lists={
            "feature_list": {
                key: tf.train.FeatureList(feature=map(feature, steps))
                for key, steps in lists.items()
            }
        },
    ).SerializeToString()


def write(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def numbered(folder, counts, compression="", filler=0):
    """Files with these numbers of records, whose "n" counts up across them."""
    starts = np.cumsum([0, *counts])
    return [
        write(
            folder / f"part-{i:03}",
            (example(n=n, filler=bytes([n % 251]) * filler) for n in range(start, start + count)),
            compression,
        )
        for i, (start, count) in enumerate(zip(starts, counts, strict=False))
    ]


def offsets_of(records):
    """Where each record's frame starts, and then where the last ends."""
    return np.cumsum([0, *(len(record) + 16 for record in records)]).tolist()


def masked_crc(data):
    """As TensorFlow writes it after a payload."""
    with tempfile.NamedTemporaryFile() as file:
        return Path(write(file.name, [data])).read_bytes()[-4:]


def header_claiming(length):
    return (packed := length.to_bytes(8, "little")) + masked_crc(packed)


def flipped(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def mix(x):
    """This and `derive` are docs/formats.md's arithmetic, written out again."""
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def derive(key, n):
    return mix(key + (n + 1) * 0x9E3779B97F4A7C15)


def drawn(weights, rows, seed=0, epoch=0):
    """The rows of `sample(weights, rows=rows)`, by the arithmetic of docs/formats.md."""
    key = derive(derive(derive(seed, 0), epoch), 4)
    totals = np.cumsum(weights)
    targets = [(derive(key, position) >> 11) / 2**53 * totals[-1] for position in range(rows)]
    return np.searchsorted(totals, targets, side="right").tolist()


def rows_of(batches):
    return [int(n) for batch in batches for n in np.asarray(batch)]


def rows_of_each_epoch(dataset, epochs):
    """As Keras's `fit` gets them."""
    seen = []

    class Recorder(tf.keras.Model):
        def call(self, batch):
            return batch

        def train_step(self, batch):
            tf.numpy_function(lambda rows: seen[-1].extend(rows.tolist()), [batch], [])
            return {}

    model = Recorder()
    model.compile(jit_compile=False)
    begin = tf.keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: seen.append([]))
    model.fit(dataset, epochs=epochs, verbose=0, shuffle=False, callbacks=[begin])
    return seen


def assert_same(ours, theirs):
    """Compares a batch, in NumPy or TensorFlow, with TensorFlow's own: types, shapes and bits."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, tf.SparseTensor):
        if isinstance(ours, fr.Ragged):
            return assert_same(ours, tf.RaggedTensor.from_sparse(theirs))
        for part in ("indices", "values", "dense_shape"):
            assert_same(getattr(ours, part), getattr(theirs, part))
    elif isinstance(theirs, tf.RaggedTensor):
        if not isinstance(ours, fr.Ragged):
            assert ours.row_splits.dtype == theirs.row_splits.dtype
            assert ours.shape.as_list() == theirs.shape.as_list()
        np.testing.assert_array_equal(ours.row_splits, theirs.row_splits)
        assert_same(ours.values, theirs.values)
    else:
        ours, theirs = (a.numpy() if hasattr(a, "numpy") else a for a in (ours, theirs))
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype == object:
            assert ours.tolist() == theirs.tolist()
        else:
            assert ours.tobytes() == theirs.tobytes()
    return None
