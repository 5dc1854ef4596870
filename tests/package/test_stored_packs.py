"""Stored packs, their states and their cache files mean what they meant.

`PYTHONPATH=tests python tests/package/test_stored_packs.py` writes the fixtures.
"""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from support import FIXTURES, fixture_scratch

import fastread as fr

pytestmark = pytest.mark.usefixtures("beside_v1_records")


def loader():
    """Reads v1.tfrecord in the current folder."""
    documents = fr.tfrecords("v1.tfrecord", {"tokens": fr.Int64((None,), dtype="int16", pad=-1)})
    packs = (documents.repeat(3).pack(4, split=split, separator=9, seed=3) for split in (0, 1))
    return fr.Loader(fr.concat(*packs), 100, seed=0)


def as_lists(batch):
    return {name: [[int(n) for n in row] for row in rows] for name, rows in batch.items()}


def stored(name):
    return json.loads((FIXTURES / "v2-packs.json").read_text())[name]


def test_the_packs_and_their_state_are_the_same():
    assert as_lists(*loader()) == stored("batch")
    resumed = loader()
    resumed.load_state_dict({**stored("state"), "row": 5})
    assert as_lists(*resumed)["tokens"] == stored("batch")["tokens"][5:]


def test_in_a_pickle():
    assert as_lists(*pickle.loads((FIXTURES / "v2-packs.pickle").read_bytes())) == stored("batch")


def test_in_a_saved_model():
    fr.tf.library_path()
    batch = tf.saved_model.load(FIXTURES / "v2-packs-model").first()
    assert as_lists({name: rows.numpy() for name, rows in batch.items()}) == stored("batch")


def test_cache_files_are_opened_as_they_are(cache):
    loader()
    inodes = {}
    for entry in (cache / "packs").iterdir():
        # The key, which for lengths depends on the data's path and time, is not in the checksum.
        fixture, own = (FIXTURES / f"v1{entry.suffix}").read_bytes(), entry.read_bytes()
        entry.write_bytes(fixture[:16] + own[16:24] + fixture[24:])
        inodes[entry] = entry.stat().st_ino
    assert as_lists(*loader()) == stored("batch")
    assert {entry: entry.stat().st_ino for entry in (cache / "packs").iterdir()} == inodes
    assert len(inodes) == 3


def write_fixtures():
    content = {"state": loader().state_dict(), "batch": as_lists(*loader())}
    (FIXTURES / "v2-packs.json").write_text(json.dumps(content) + "\n")
    (FIXTURES / "v2-packs.pickle").write_bytes(pickle.dumps(loader(), 4))
    for entry in Path("cache/packs").iterdir():
        shutil.copy(entry, FIXTURES / f"v1{entry.suffix}")
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(loader()).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-packs-model")


if __name__ == "__main__":
    with fixture_scratch("v1.tfrecord") as scratch:
        os.environ["FASTREAD_CACHE"] = f"{scratch}/cache"
        write_fixtures()
