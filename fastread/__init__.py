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

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from fastread._annotations import Boxes, Mask
from fastread._build import __version__, build_info
from fastread._counts import count
from fastread._damage import Damage
from fastread._errors import DataError, DataWarning
from fastread._features import Bytes, Feature, Float, Index, Int64, Origin, Raw, Record, Sequence
from fastread._files import ImageFolder, files, image_folder
from fastread._gpu.array import GpuArray
from fastread._image import IMAGENET_MEAN, IMAGENET_STD, Image
from fastread._infer import infer_features
from fastread._loader import Loader
from fastread._net.http import Http
from fastread._pytrees import register_pytrees
from fastread._ragged import Ragged
from fastread._records import tfrecords
from fastread._source import Source
from fastread._writer import Writer
from fastread._zip import zip as zip

# `zip` is left out, so that `import *` does not hide the built-in one.
__all__ = [
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "Boxes",
    "Bytes",
    "Damage",
    "DataError",
    "DataWarning",
    "Feature",
    "Float",
    "GpuArray",
    "Http",
    "Image",
    "ImageFolder",
    "Index",
    "Int64",
    "Loader",
    "Mask",
    "Origin",
    "Ragged",
    "Raw",
    "Record",
    "Sequence",
    "Source",
    "Writer",
    "__version__",
    "build_info",
    "count",
    "files",
    "image_folder",
    "infer_features",
    "tfrecords",
]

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
