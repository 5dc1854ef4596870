"""A stored COCO source gives the boxes that it gave, with no JSON file at hand.

`PYTHONPATH=tests python tests/package/test_stored_coco.py` writes the two fixtures.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from cocos import PIXELS, save_json
from PIL import Image
from support import FIXTURES, fixture_scratch

import fastread as fr

DATASET = {
    "images": [
        {"id": "b", "file_name": "a.png", "width": 16, "height": 8},
        {"id": "c", "file_name": "a.png", "width": 32, "height": 16},
    ],
    "annotations": [
        {"image_id": "c", "category_id": 9, "bbox": [8, 4, 16, 0], "iscrowd": 1},
        {"image_id": "c", "category_id": 2, "bbox": [0, 8, 8, 8]},
    ],
    "categories": [{"id": 9, "name": "nine"}, {"id": 2, "name": "two"}],
}


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (16, 8)).save("a.png")


def assert_right(found):
    np.testing.assert_array_equal(found["boxes"].values, [[1, 1, 3, 1], [0, 2, 1, 4]])
    assert (found["labels"].to_list(), found["iscrowd"].to_list()) == ([[], [1, 0]], [[], [1, 0]])
    assert list(map(tf.compat.as_text, np.array(found["image_id"]))) == ["b", "c"]


def test_in_a_pickle():
    source = pickle.loads((FIXTURES / "v2-coco.pickle").read_bytes())
    assert (source.classes, source.category_ids) == (["two", "nine"], [2, 9])
    assert_right(source[:][1])


def test_in_a_saved_model():
    fr.tf.library_path()
    assert_right(tf.saved_model.load(FIXTURES / "v2-coco-model").first()[1])


def write_fixtures():
    path = save_json(Path("a.json"), DATASET)
    source = fr.coco(path, "", fr.Image(4), boxes=PIXELS, resized=True)
    (FIXTURES / "v2-coco.pickle").write_bytes(pickle.dumps(source, 4))
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(fr.Loader(source, 2)).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-coco-model")


if __name__ == "__main__":
    with fixture_scratch():
        write_fixtures()
