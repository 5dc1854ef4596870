"""A stored graph in which several takes share one list of files gives the rows that it gave.

`PYTHONPATH=tests python tests/package/test_stored_takes.py` writes the fixture.
"""

import shutil

import tensorflow as tf
from support import FIXTURES, fixture_scratch

import fastread as fr

TAKES = [[4, 0, 2], [1, 1, 5]]


def test_in_a_saved_model(tmp_path, monkeypatch):
    shutil.copy(FIXTURES / "v1.tfrecord", tmp_path)
    monkeypatch.chdir(tmp_path)
    fr.tf.library_path()
    sides = tf.saved_model.load(FIXTURES / "v2-takes-model").first()
    assert [side.numpy().tolist() for side in sides] == TAKES


def write_fixture():
    source = fr.tfrecords("v1.tfrecord", fr.Index())
    loader = fr.Loader(fr.zip(*map(source.take, TAKES)), 3)
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(loader).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-takes-model")


if __name__ == "__main__":
    with fixture_scratch("v1.tfrecord"):
        write_fixture()
