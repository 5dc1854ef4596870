"""Stored patches, copies, clips and Geometry give the batches that they gave.

`PYTHONPATH=tests python tests/package/test_stored_views.py` writes the two fixtures.
"""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from support import FIXTURES, fixture_scratch

import fastread as fr

pytestmark = pytest.mark.usefixtures("beside_v1_records")


def loader():
    """Record n of v1.tfrecord, in the current folder, has two "pixels" of level n."""
    raw = {"key": "pixels", "raw": (1, 2), "channels": 1, "fill": 9}
    features = {
        "clip": fr.Image(
            3, crop="patch", padding=1, flip="all", copies=2, frames=2, pad_frames=True, **raw
        ),
        "steps": fr.Sequence(fr.Image(resize=2, **raw)),
        "matrix": fr.Geometry(),
    }
    return fr.Loader(fr.tfrecords("v1.tfrecord", features), 6, seed=3)


def assert_right(batch):
    (fresh,) = loader()
    np.testing.assert_array_equal(batch["matrix"], fresh["matrix"])
    expected = np.full((6, 2, 2, 3, 3, 1), 9)
    for row, copy, pixel in np.ndindex(6, 2, 2):
        x, y, _ = (fresh["matrix"][row, copy] @ [pixel + 0.5, 0.5, 1]).astype(int)
        expected[row, copy, :, y, x] = row
    np.testing.assert_array_equal(batch["clip"], expected)
    levels = np.broadcast_to(np.arange(6).reshape(6, 1, 1, 1), (6, 2, 4, 1))
    np.testing.assert_array_equal(batch["steps"].values, levels)


def test_in_a_pickle():
    assert_right(*pickle.loads((FIXTURES / "v2-views.pickle").read_bytes()))


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_right(tf.saved_model.load(FIXTURES / "v2-views-model").first())


def write_fixtures():
    (FIXTURES / "v2-views.pickle").write_bytes(pickle.dumps(loader(), 4))
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(loader()).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-views-model")


if __name__ == "__main__":
    with fixture_scratch("v1.tfrecord"):
        write_fixtures()
