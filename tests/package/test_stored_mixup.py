"""A stored loader with mixup and bfloat16 gives the batches of the loader that it was made from.

`PYTHONPATH=tests python tests/package/test_stored_mixup.py` writes the two fixtures.
"""

import pickle
from pathlib import Path

import pytest
import tensorflow as tf
from pictures import picture
from processes import NO_KERAS, run_python
from support import FIXTURES, assert_same, fixture_scratch

import fastread as fr


def write_data_to(folder):
    for n in range(3):
        picture(12, 10, seed=n).save(Path(folder, f"{n}.png"))


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    write_data_to(tmp_path)
    monkeypatch.chdir(tmp_path)


def loader():
    features = {"image": fr.Image(dtype="bfloat16", layout="CHW")}
    source = fr.files(["0.png", "1.png", "2.png"], features, columns={"label": [2, 0, 3]})
    return fr.Loader(source.repeat(6), 3, mixup=fr.Mixup(4, alpha=0.8, cutmix=1, smoothing=0.1))


def joined(batches):
    return tf.nest.map_structure(lambda *arrays: tf.concat(arrays, 0), *batches)


def model():
    module = tf.Module()
    module.epoch = tf.function(
        lambda: fr.tf.dataset(loader()).unbatch().batch(100).get_single_element(),
        input_signature=[],
        autograph=False,
    )
    return module


def test_in_a_pickle():
    stored = pickle.loads((FIXTURES / "v2-mixup.pickle").read_bytes())
    assert_same(joined(stored), joined(loader()))


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_same(tf.saved_model.load(FIXTURES / "v2-mixup-model").epoch(), joined(loader()))


def test_in_a_new_saved_model_and_a_process_that_has_only_the_op_library():
    fr.tf.library_path()
    tf.saved_model.save(model(), "model")
    code = """
        import sys, tensorflow as tf
        tf.load_op_library(sys.argv[1])
        batch = tf.saved_model.load("model").epoch()
        print({k: v.numpy().tolist() for k, v in sorted(batch.items())})
    """
    expected = {name: tensor.numpy().tolist() for name, tensor in joined(loader()).items()}
    result = run_python(code, fr.tf.library_path(), imports=False, **NO_KERAS)
    assert result.stdout == f"{expected}\n"


if __name__ == "__main__":
    with fixture_scratch() as scratch:
        write_data_to(scratch)
        (FIXTURES / "v2-mixup.pickle").write_bytes(pickle.dumps(loader(), 4))
        tf.saved_model.save(model(), FIXTURES / "v2-mixup-model")
