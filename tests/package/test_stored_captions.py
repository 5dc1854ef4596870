"""Stored texts, columns of files and collate functions give the batches that they gave.

`PYTHONPATH=tests python tests/package/test_stored_captions.py` writes the two fixtures.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import FIXTURES, fixture_scratch

import fastread as fr


def write_data():
    for n in range(3):
        Path(f"{n}.txt").write_text(f"file {n}", "utf-8-sig")


def source():
    columns = {"caption": ["é", None, "c"], "tokens": [[1, 2], [], [3]], "age": [3, 9, 4]}
    features = {"file": fr.Text(), "caption": fr.Text(default="?")}
    return fr.files(["0.txt", "1.txt", "2.txt"], features, columns=columns).take([2, 0, 1])


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data()


def assert_right(batch):
    assert list(map(tf.compat.as_text, np.array(batch["file"]))) == ["file 2", "file 0", "file 1"]
    assert list(map(tf.compat.as_text, np.array(batch["caption"]))) == ["c", "é", "?"]
    assert batch["tokens"].to_list() == [[3], [1, 2], []]
    np.testing.assert_array_equal(batch["age"], [4, 3, 9])


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_right(tf.saved_model.load(FIXTURES / "v2-captions-model").first())


def test_in_a_pickle():
    loader = pickle.loads((FIXTURES / "v2-captions.pickle").read_bytes())
    assert_right(loader.source[:])
    assert [[row["caption"] for row in batch.start] for batch in loader] == [["c", "é"], ["?"]]


def write_fixtures():
    # A slice holds the two arguments, and needs no module of the tests to be loaded.
    collated = fr.Loader(source(), 2, collate=slice, collate_threads=2)
    (FIXTURES / "v2-captions.pickle").write_bytes(pickle.dumps(collated, 4))
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(fr.Loader(source(), 3)).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-captions-model")


if __name__ == "__main__":
    with fixture_scratch():
        write_data()
        write_fixtures()
