"""Set-up for both the tests and the examples in docstrings."""

import gc
import importlib
import itertools
import json
import os
import warnings
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Nothing here may ask a cloud's metadata service for credentials, or go through a proxy.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", no_proxy="*")
# The threads of PyTorch and OpenBLAS spin while they wait, which takes the other tests' cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import PIL.Image
import pytest

import fastread as fr

_test_numbers = itertools.count()


def pytest_collection():
    gc.disable()  # While the test files import the frameworks.


def pytest_collection_finish():
    """The frameworks hold millions of objects, and each collection would go through them all."""
    gc.collect()
    gc.freeze()
    gc.enable()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty index cache for each test."""
    folder = tmp_path_factory.mktemp(f"cache-{next(_test_numbers)}", numbered=False)
    monkeypatch.setenv("FASTREAD_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True)
def _docstring_examples(request, doctest_namespace, monkeypatch):
    if not isinstance(request.node, pytest.DoctestItem):
        return
    doctest_namespace.update(fr=fr, np=np, warnings=warnings)
    if request.node.name.startswith("fastread.tf."):
        doctest_namespace["tf"] = importlib.import_module("tensorflow")
    monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    monkeypatch.setenv("FASTREAD_DALI_DEVICE", "cpu")
    for name in ("pets/cat/1.bmp", "pets/cat/2.bmp", "pets/dog/1.bmp"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.new("RGB", (16, 12), "orange").save(name)
    coco = {
        "images": [{"id": 7, "file_name": "cat/1.bmp"}, {"id": 42, "file_name": "dog/1.bmp"}],
        "annotations": [{"id": 1, "image_id": 42, "category_id": 18, "bbox": [2, 1, 8, 6]}],
        "categories": [{"id": 17, "name": "cat"}, {"id": 18, "name": "dog"}],
    }
    Path("pets.json").write_text(json.dumps(coco))
    with fr.Writer("train.tfrecord") as writer:
        for n in range(10):
            row = {"label": n, "score": n / 2, "name": f"row {n}", "tokens": list(range(n % 3))}
            writer.write({**row, "pixels": bytes([n] * 4)})
    if "tfds" in request.node.name.lower():
        _write_tfds_digits(Path("digits"))


def _write_tfds_digits(folder):
    folder.mkdir()
    splits = {"train": range(8), "test": range(8, 10)}
    for split, numbers in splits.items():
        with fr.Writer(folder / f"digits-{split}.tfrecord-00000-of-00001") as writer:
            for n in numbers:
                writer.write({"n": n, "label": n % 2})
    listed = [{"name": name, "shardLengths": [len(rows)]} for name, rows in splits.items()]
    features = {"label": {"classLabel": {"numClasses": 2}}, "n": {"tensor": {"dtype": "uint8"}}}
    (folder / "dataset_info.json").write_text(json.dumps({"name": "digits", "splits": listed}))
    (folder / "features.json").write_text(json.dumps({"featuresDict": {"features": features}}))
    (folder / "label.labels.txt").write_text("even\nodd\n")
