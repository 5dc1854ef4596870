"""fastread for TensorFlow."""

from fastread.tf._batches import batches
from fastread.tf._dataset import dataset
from fastread.tf._library import library_path

__all__ = ["batches", "dataset", "library_path"]
