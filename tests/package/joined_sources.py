"""A sample of a concat over every container.

`PYTHONPATH=tests python tests/package/joined_sources.py` writes its two fixtures.
"""

import pickle
import shutil
from pathlib import Path

import tensorflow as tf
from support import FIXTURES, fixture_scratch
from tars import tar_of

import fastread as fr

# Each row's "n" and "length". The last row's "n" is its index within its own source.
ROWS = [*((n, n % 3) for n in range(6)), (6, 4), (7, 5), (0, 9)]
WEIGHTS = [1, 0, 2, 1, 1, 3, 4, 4, 5]


def write_data_to(folder):
    shutil.copy(FIXTURES / "v1.tfrecord", folder)
    members = {"a.cls": b"6", "a.ids": b"1 2 3 4", "b.cls": b"7", "b.ids": b"1 2 3 4 5"}
    Path(folder, "shard.tar").write_bytes(tar_of(members))
    Path(folder, "file").touch()


def loader():
    """It reads from the current folder, which `write_data_to` has filled."""
    joined = fr.concat(
        fr.tfrecords("v1.tfrecord", {"n": fr.Int64(), "length": fr.Length("tokens")}),
        fr.webdataset("shard.tar", {"n": fr.Int64(key="cls"), "length": fr.Length("ids")}),
        fr.files(["file"], {"n": fr.Index()}, columns={"length": [9]}),
    )
    return fr.Loader(joined.sample(WEIGHTS, rows=40), 16, seed=3)


def write_fixtures():
    (FIXTURES / "v2-concat.pickle").write_bytes(pickle.dumps(loader(), 4))

    @tf.function(input_signature=[])
    def epoch():
        return fr.tf.dataset(loader()).unbatch().batch(100).get_single_element()

    model = tf.Module()
    model.epoch = epoch
    tf.saved_model.save(model, FIXTURES / "v2-concat-model")


if __name__ == "__main__":
    with fixture_scratch() as scratch:
        write_data_to(scratch)
        write_fixtures()
