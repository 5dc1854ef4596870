"""A stored slice of a TFDS dataset gives the batches that it gave.

`PYTHONPATH=tests python tests/package/test_stored_tfds.py` writes the two fixtures.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import FIXTURES, fixture_scratch
from tfds_folders import F, in_numpy, prepare

import fastread as fr


def row(n):
    return {
        "id": 2**63 + n,
        "label": n % 2,
        "grid": np.full((n, 2), n, "int16"),
        "depth": np.full((1, 2, 1), n / 4, "float32"),
        "lists": [[n] * n, []],
    }


def write_data():
    features = {
        "id": np.uint64,
        "label": F.ClassLabel(names=["even", "odd"]),
        "grid": F.Tensor(shape=(None, None), dtype=np.int16, encoding="zlib"),
        "depth": F.Image(shape=(1, 2, 1), dtype=np.float32),
        "lists": F.Sequence(F.Sequence(np.int32)),
    }
    prepare(Path("set"), features, train=[[row(0), row(1)], [row(2), row(3)]])


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data()


def assert_right(batch):
    for name, values in in_numpy(batch).items():
        found = values.to_list() if isinstance(values, fr.Ragged) else values.tolist()
        expected = [row(n)[name] for n in (1, 2)]
        assert found == [each.tolist() if hasattr(each, "tolist") else each for each in expected]
    assert batch.keys() == row(0).keys()


def test_in_a_pickle():
    source = pickle.loads((FIXTURES / "v2-tfds.pickle").read_bytes())
    assert (source.splits, source.classes) == ({"train": 4}, ["even", "odd"])
    assert_right(source[:])
    assert_right(source.with_features(None)[:])


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_right(tf.saved_model.load(FIXTURES / "v2-tfds-model").first())


def write_fixtures():
    source = fr.tfds("set", "train[1:3]")
    (FIXTURES / "v2-tfds.pickle").write_bytes(pickle.dumps(source, 4))
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(fr.Loader(source, 2)).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-tfds-model")


if __name__ == "__main__":
    with fixture_scratch():
        write_data()
        write_fixtures()
