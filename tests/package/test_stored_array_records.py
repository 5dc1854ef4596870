"""A stored source of ArrayRecord files gives the batches that it gave.

`PYTHONPATH=tests python tests/package/test_stored_array_records.py` writes the two fixtures.
"""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from array_files import write_array
from support import FIXTURES, N, example, fixture_scratch

import fastread as fr


def write_data():
    write_array("examples.array_record", [example(n=n) for n in range(3)], "group_size:2")
    write_array("bytes.array_record", [bytes([n, 2 * n]) for n in range(3)])


def loader():
    examples = fr.array_records("examples.array_record", N, counts=[3], verify=False)
    keyless = fr.array_records("bytes.array_record", fr.Raw("uint8", 2), salvage=True)
    return fr.Loader(fr.zip(examples, keyless), 3)


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data()


def assert_right(batch):
    np.testing.assert_array_equal(batch[0], [0, 1, 2])
    np.testing.assert_array_equal(batch[1], [[0, 0], [1, 2], [2, 4]])


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_right(tf.saved_model.load(FIXTURES / "v2-array-records-model").first())


def test_in_a_pickle():
    assert_right(*pickle.loads((FIXTURES / "v2-array-records.pickle").read_bytes()))


if __name__ == "__main__":
    with fixture_scratch():
        write_data()
        (FIXTURES / "v2-array-records.pickle").write_bytes(pickle.dumps(loader(), 4))
        model = tf.Module()
        model.first = tf.function(
            lambda: fr.tf.dataset(loader()).get_single_element(), input_signature=[]
        )
        tf.saved_model.save(model, FIXTURES / "v2-array-records-model")
