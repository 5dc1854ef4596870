"""Reads training data into shuffled batches, as fast as the hardware allows.

A *feature* says what a value becomes, a *source* is a numbered collection of rows, and a *loader*
orders and batches a source.

>>> with fr.Writer("squares.tfrecord") as writer:
...     for n in range(5):
...         writer.write({"square": n * n})
>>> source = fr.tfrecords("squares.tfrecord", {"square": fr.Int64()})
>>> [batch["square"].tolist() for batch in fr.Loader(source, 2)]
[[0, 1], [4, 9], [16]]
"""

import copyreg
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from fastread import aug
from fastread._base.build import __version__, build_info
from fastread._base.public_names import publish
from fastread._base.pytrees import register_pytrees
from fastread._base.ragged import Ragged
from fastread._errors import DataError, DataWarning
from fastread._features.boxes import Boxes
from fastread._features.category import Category
from fastread._features.feature import Feature
from fastread._features.geometry import Geometry
from fastread._features.image import IMAGENET_MEAN, IMAGENET_STD, Image
from fastread._features.length import Length
from fastread._features.mask import Mask
from fastread._features.raw import Raw
from fastread._features.row_facts import Index, Origin, Record, Valid
from fastread._features.sequence import Sequence
from fastread._features.stack import Stack
from fastread._features.stored_array import Array
from fastread._features.tensor import Tensor
from fastread._features.text import Text
from fastread._features.value_lists import Bytes, Float, Int64
from fastread._gpu.array import GpuArray
from fastread._loading.loader import Loader
from fastread._loading.replay import RowOrigin
from fastread._net.http import Http
from fastread._old_pickles import register_old_modules
from fastread._pickles import reduced
from fastread._rows.damage import Damage
from fastread._sources.array_records import array_records
from fastread._sources.coco import Coco, coco
from fastread._sources.concat import concat
from fastread._sources.counts import count
from fastread._sources.files import ImageFolder, files, image_folder
from fastread._sources.infer import infer_features
from fastread._sources.mix import mix
from fastread._sources.source import Source
from fastread._sources.table import table
from fastread._sources.tfds import TfdsSource, tfds
from fastread._sources.tfrecords import tfrecords
from fastread._sources.webdataset import webdataset
from fastread._sources.zip import zip as zip
from fastread._stages.mixup import Mixup
from fastread._writing.writer import Writer

# `zip` is left out, so that `import *` does not hide the built-in one.
__all__ = [
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "Array",
    "Boxes",
    "Bytes",
    "Category",
    "Coco",
    "Damage",
    "DataError",
    "DataWarning",
    "Feature",
    "Float",
    "Geometry",
    "GpuArray",
    "Http",
    "Image",
    "ImageFolder",
    "Index",
    "Int64",
    "Length",
    "Loader",
    "Mask",
    "Mixup",
    "Origin",
    "Ragged",
    "Raw",
    "Record",
    "RowOrigin",
    "Sequence",
    "Source",
    "Stack",
    "Tensor",
    "Text",
    "TfdsSource",
    "Valid",
    "Writer",
    "__version__",
    "array_records",
    "aug",
    "build_info",
    "coco",
    "concat",
    "count",
    "files",
    "image_folder",
    "infer_features",
    "mix",
    "table",
    "tfds",
    "tfrecords",
    "webdataset",
]

publish(globals(), "zip")
copyreg.pickle(Http, lambda http: reduced(http, dict(vars(http))))
register_old_modules()
register_pytrees()

if TYPE_CHECKING:
    from fastread import keras as keras
    from fastread import tf as tf
    from fastread import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("keras", "tf", "torch"):
            return importlib.import_module(f"fastread.{name}")
        raise AttributeError(f"module 'fastread' has no attribute {name!r}")
