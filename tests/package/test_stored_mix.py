"""A stored mix gives the rows that docs/formats.md fixes, whether or not it streams.

`PYTHONPATH=tests python tests/package/test_stored_mix.py` writes the three fixtures.
"""

import json
import pickle

import pytest
import tensorflow as tf
from orders import mixed, streamed_mix
from support import FIXTURES, N, fixture_scratch, rows_of

import fastread as fr

pytestmark = pytest.mark.usefixtures("beside_v1_records")

PICKED = [5, 3, 1]
PAIRS = [mixed([6, 3], [7, 3], range(20), 3), streamed_mix([[6], 3], [7, 3], range(20), 3, 4, 128)]
EXPECTED = [[PICKED[row] if source else row for source, row in pairs] for pairs in PAIRS]


def loaders():
    whole = fr.tfrecords("v1.tfrecord", N)
    source = fr.mix({"whole": whole, "picked": whole.take(PICKED)}, [0.7, 0.3], rows=20)
    return [fr.Loader(source, 8, shuffle=True, seed=3, window=window) for window in (None, 4)]


def test_in_a_pickle():
    assert list(map(rows_of, pickle.loads((FIXTURES / "v2-mix.pickle").read_bytes()))) == EXPECTED


def test_in_a_saved_model():
    fr.tf.library_path()
    epochs = tf.saved_model.load(FIXTURES / "v2-mix-model").epochs()
    assert [rows.numpy().tolist() for rows in epochs] == EXPECTED


def test_in_a_state():
    states = json.loads((FIXTURES / "v2-mix-states.json").read_text())
    for loader, state, rows in zip(loaders(), states, EXPECTED, strict=True):
        loader.load_state_dict(state)
        assert loader.state_dict() == state
        assert rows_of(loader) == rows[8:]


def write_fixtures():
    (FIXTURES / "v2-mix.pickle").write_bytes(pickle.dumps(loaders(), 4))
    model = tf.Module()
    model.epochs = tf.function(
        lambda: [fr.tf.dataset(x).unbatch().batch(99).get_single_element() for x in loaders()],
        input_signature=[],
        autograph=False,
    )
    tf.saved_model.save(model, FIXTURES / "v2-mix-model")
    states = []
    for loader in loaders():
        loader.set_step(1)
        states.append(loader.state_dict())
    (FIXTURES / "v2-mix-states.json").write_text(json.dumps(states) + "\n")


if __name__ == "__main__":
    with fixture_scratch("v1.tfrecord"):
        write_fixtures()
