"""Loading TensorFlow, and fastread's ops into it."""

import os
from importlib.util import find_spec

from fastread import _native

if find_spec("tensorflow") is None:
    raise ModuleNotFoundError(
        "fastread.tf needs TensorFlow 2.16 or later: pip install tensorflow", name="tensorflow"
    )

import tensorflow as tf


def library_path() -> str:
    """Returns the op library, which a process must load to run a graph that has fastread's ops.

    >>> fr.tf.library_path().endswith("libfastread_tf.so")
    True
    """
    return os.path.join(os.path.dirname(_native.__file__), "libfastread_tf.so")


ops = tf.load_op_library(library_path())

__all__ = ["library_path", "ops", "tf"]
