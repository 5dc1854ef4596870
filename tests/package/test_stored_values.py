"""Stored categories, stacks, arrays and padding give the batches that they gave.

`PYTHONPATH=tests python tests/package/test_stored_values.py` writes the two fixtures. The
vocabulary's file is gone when the tests read those.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import FIXTURES, example, fixture_scratch, write

import fastread as fr

WORDS = [b"b", b"a", b"?"]


def write_data():
    arrays = [tf.io.serialize_tensor(np.int16([n, -n])).numpy() for n in range(3)]
    rows = [example(word=WORDS[n], n=n, ints=np.arange(n), array=arrays[n]) for n in range(3)]
    write("values.tfrecord", rows)


def loader():
    words = fr.Category(vocabulary="words.txt", key="word")
    features = {
        "ids": fr.Stack(
            [words, fr.Category(buckets=1000, key="word"), fr.Category(vocabulary=[2], key="n")]
        ),
        "same words": words,
        "array": fr.Array(2),
        "ints": fr.Int64((None,), pad=-1, pad_side="left", pad_multiple=3),
    }
    return fr.Loader(fr.tfrecords("values.tfrecord", features), 3)


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data()


def assert_right(batch):
    hashed = tf.strings.to_hash_bucket_fast(WORDS, 1000)
    np.testing.assert_array_equal(batch["ids"], np.stack([[2, 1, 0], hashed, [0, 0, 1]], 1))
    np.testing.assert_array_equal(batch["same words"], [2, 1, 0])
    np.testing.assert_array_equal(batch["array"], np.int16([[0, 0], [1, -1], [2, -2]]), strict=True)
    np.testing.assert_array_equal(batch["ints"], [[-1, -1, -1], [-1, -1, 0], [-1, 0, 1]])


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_right(tf.saved_model.load(FIXTURES / "v2-values-model").first())


def test_in_a_pickle():
    assert_right(*pickle.loads((FIXTURES / "v2-values.pickle").read_bytes()))


def write_fixtures():
    (FIXTURES / "v2-values.pickle").write_bytes(pickle.dumps(loader(), 4))
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(loader()).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-values-model")


if __name__ == "__main__":
    with fixture_scratch():
        write_data()
        Path("words.txt").write_text("a\nb\nonly in the fixtures\n")
        write_fixtures()
