"""A stored loader of take(fn), and its state, give the batches that they gave.

`PYTHONPATH=tests python tests/package/test_stored_lists.py` writes the two fixtures.
"""

import json
import pickle

import pytest
from orders import drawn_list
from support import FIXTURES, fixture_scratch

import fastread as fr

pytestmark = pytest.mark.usefixtures("beside_v1_records")

REST = [[2, 5], [5]]  # Of epoch 1, after one batch.


def make_loader():
    """v1.tfrecord, in the current folder, has six records."""
    return fr.Loader(fr.tfrecords("v1.tfrecord", fr.Index()).take(drawn_list), 2, seed=3)


def test_in_a_state_and_in_a_pickle():
    loader = make_loader()
    loader.load_state_dict(json.loads((FIXTURES / "v3-list-state.json").read_text()))
    for each in (loader, pickle.loads((FIXTURES / "v2-list.pickle").read_bytes())):
        assert (each.step, [batch.tolist() for batch in each]) == (4, REST)


def write_fixtures():
    loader = make_loader()
    list(loader)
    next(iter(loader))
    state = loader.state_dict()
    (FIXTURES / "v3-list-state.json").write_text(json.dumps(state) + "\n")
    loader.load_state_dict(state)
    (FIXTURES / "v2-list.pickle").write_bytes(pickle.dumps(loader, 4))


if __name__ == "__main__":
    with fixture_scratch("v1.tfrecord"):
        write_fixtures()
