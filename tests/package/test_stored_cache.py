"""A stored loader with `cache=` gives its images.

`PYTHONPATH=tests python tests/package/test_stored_cache.py` writes the two fixtures.
"""

import pickle
import shutil

import numpy as np
import pytest
import tensorflow as tf
from pictures import upright
from support import FIXTURES, fixture_scratch

import fastread as fr

EXPECTED = upright((FIXTURES / "v1.png").read_bytes())


def cached_loader():
    return fr.Loader(fr.files(["v1.png"], fr.Image()), 1, epochs=2, cache=2**20)


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    shutil.copy(FIXTURES / "v1.png", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_in_a_pickle():
    loader = pickle.loads((FIXTURES / "v2-cache.pickle").read_bytes())
    assert np.array_equal(list(loader), [[EXPECTED]] * 2)
    assert loader.stats()["cache_bytes"] > len(EXPECTED.tobytes())


def test_in_a_saved_model():
    fr.tf.library_path()
    model = tf.saved_model.load(FIXTURES / "v2-cache-model")
    assert np.array_equal(model.first(), [EXPECTED])


def write_fixtures():
    model, loader = tf.Module(), cached_loader()
    (FIXTURES / "v2-cache.pickle").write_bytes(pickle.dumps(loader, 4))
    model.first = tf.function(
        lambda: fr.tf.dataset(loader).take(1).get_single_element(),
        input_signature=[],
        autograph=False,
    )
    tf.saved_model.save(model, FIXTURES / "v2-cache-model")


if __name__ == "__main__":
    with fixture_scratch("v1.png"):
        write_fixtures()
