"""Stored loaders that pad, carry and group give the batches that they gave.

`PYTHONPATH=tests python tests/package/test_stored_remainder.py` writes the three fixtures.
"""

import json
import pickle

import numpy as np
import pytest
import tensorflow as tf
from orders import epoch_key, grouped
from support import FIXTURES, fixture_scratch

import fastread as fr

pytestmark = pytest.mark.usefixtures("beside_v1_records")

VALUES = [0.5, 9, 0.5, 3, -1, 7]
GROUPED = grouped(list(range(6)), VALUES, 4, 2, epoch_key(3, 0))


def loaders():
    """v1.tfrecord, in the current folder, has six records."""
    source = fr.tfrecords("v1.tfrecord", (fr.Index(), fr.Valid()))
    odd = source.filter(fr.Index(), lambda rows: rows % 2 == 1)
    grouping = {"group_by": VALUES, "group_rows": 4, "group_block": 2, "seed": 3}
    return (
        fr.Loader(odd, 4, remainder="pad"),
        fr.Loader(source, 8, epochs=2, remainder="carry", **grouping),
    )


def assert_right(padded, carried):
    assert np.array(padded).tolist() == [[1, 3, 5, 1], [True, True, True, False]]
    assert np.array(carried).tolist() == [GROUPED + GROUPED[:2], [True] * 8]


def test_in_a_pickle():
    stored = pickle.loads((FIXTURES / "v2-remainder.pickle").read_bytes())
    assert_right(*(next(iter(loader)) for loader in stored))


def test_in_a_saved_model():
    fr.tf.library_path()
    first = tf.saved_model.load(FIXTURES / "v2-remainder-model").first()
    assert_right(*([array.numpy() for array in batch] for batch in first))


def test_in_a_state():
    _, loader = loaders()
    loader.load_state_dict(json.loads((FIXTURES / "v2-remainder-state.json").read_text()))
    assert [rows.tolist() for rows, _ in loader] == [GROUPED[2:]]


def write_fixtures():
    (FIXTURES / "v2-remainder.pickle").write_bytes(pickle.dumps(loaders(), 4))
    model, stored = tf.Module(), loaders()
    model.first = tf.function(
        lambda: [fr.tf.dataset(loader).take(1).get_single_element() for loader in stored],
        input_signature=[],
        autograph=False,
    )
    tf.saved_model.save(model, FIXTURES / "v2-remainder-model")
    _, loader = loaders()
    next(iter(loader))
    (FIXTURES / "v2-remainder-state.json").write_text(json.dumps(loader.state_dict()) + "\n")


if __name__ == "__main__":
    with fixture_scratch("v1.tfrecord"):
        write_fixtures()
