"""A loader as the input of `model.fit`, `evaluate` and `predict`."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastread._base.ragged import Ragged
from fastread._layout.layout import Layout
from fastread._layout.nests import map_tree
from fastread._loading.loader import Loader, expect_loader
from fastread._stages.collated import array_batch
from fastread._trainers.keras_fit import FitFollower, keras_call

if find_spec("keras") is None:
    raise ModuleNotFoundError("fastread.keras needs Keras: pip install keras", name="keras")

import keras

# Earlier releases take no data adapter but their own.
if tuple(map(int, keras.__version__.split(".")[:2])) < (3, 7):
    raise ImportError("fastread.keras needs Keras 3.7 or later: pip install --upgrade keras")

from keras.src.trainers.data_adapters import data_adapter, data_adapter_utils, tf_dataset_adapter


class Dataset(data_adapter.DataAdapter):  # type: ignore[misc]
    """What `dataset` returns.

    Keras takes a data adapter as it is. Its `PyDataset` would not do: that asks for batches by
    number and in its own order, cannot end an epoch early, and on TensorFlow goes through Python.
    """

    batch_size = has_partial_batch = partial_batch_size = None

    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self._follower = FitFollower(loader, tf_data=keras.backend.backend() == "tensorflow")
        self._promised: int | None = None  # The length that Keras was told last.

    def __repr__(self) -> str:
        return f"<fastread.keras.dataset of {self.loader!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return dataset, (self.loader,)

    def __len__(self) -> int:
        return len(self.loader)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(self.loader)

    @property
    def num_batches(self) -> int | None:
        """Batches in one of Keras's epochs, or `None` for no end. Keras asks for this first."""
        self._follower.follow(self)
        call = keras_call(self)
        if call.get("y") is not None or call.get("sample_weight") is not None:
            raise ValueError("a loader's batches hold their own targets and weights; pass only x")
        endless = self.loader.epochs is None or call.get("steps_per_epoch")
        if not (endless or self.loader._reading.is_sized):
            raise TypeError(
                "Keras takes the length of its first epoch for that of all, but take(fn) may give "
                "any; pass take(fn, rows=...), or give fit steps_per_epoch"
            )
        self._promised = None if endless else len(self.loader)
        return self._promised

    def on_epoch_begin(self) -> None:
        """Keras calls this before it asks for an epoch's iterator."""
        self._follower.follow(self)

    def get_tf_dataset(self) -> Any:
        """For the TensorFlow back end."""
        from fastread.tf import dataset as tf_dataset

        call, batches = keras_call(self), tf_dataset(self.loader)
        if call.get("steps_per_epoch") and self.loader.epochs is not None:
            batches = batches.repeat()
        adapter = tf_dataset_adapter.TFDatasetAdapter(batches, call.get("class_weight"))
        return adapter.get_tf_dataset()

    def get_numpy_iterator(self) -> Iterator[Any]:
        """For the NumPy back end."""
        return self._batches(np.asarray)

    def get_native_iterator(self) -> Iterator[Any]:
        """For any other back end."""
        return self._batches(np.asarray)

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        """For the JAX back end. `super_batch` is `steps_per_execution`."""
        import jax.numpy as jnp

        batches = self._batches(jnp.from_dlpack)
        if super_batch:
            return data_adapter_utils.super_batch_iterator(batches, super_batch, jnp.stack)
        return batches

    def get_torch_dataloader(self) -> Any:
        """For the PyTorch back end."""
        import torch

        return data_adapter_utils.get_torch_dataloader(self._batches(torch.from_dlpack))

    def _batches(self, from_gpu: Any) -> Iterator[Any]:
        """`from_gpu` turns a `GpuArray` into the back end's tensor."""
        self._follower.follow(self)
        call = keras_call(self)
        if call and self._promised is not None and self._promised != len(self.loader):
            raise ValueError(
                f"set_source has changed an epoch's batches from {self._promised} to "
                f"{len(self.loader)}, but Keras counts them once; call fit again for the new source"
            )
        weights, repeats = call.get("class_weight"), call.get("steps_per_epoch")

        def tensor(array: Any) -> Any:
            if isinstance(array, Ragged) or array.dtype == object:
                raise TypeError(
                    f"Keras on {keras.backend.backend()} takes no ragged batches and no bytes; "
                    "give features of varying length pad=, and leave bytes out with select"
                )
            return array if isinstance(array, np.ndarray) else from_gpu(array)

        def build(layout: Layout, outputs: Any) -> Any:
            batch = map_tree(tensor, array_batch(layout, outputs))
            return _with_class_weights(batch, weights) if weights else batch

        return _loops(self.loader, build, repeats=bool(repeats))


def _loops(loader: Loader, build: Any, *, repeats: bool) -> Iterator[Any]:
    """Yields the batches of one loop, or of one after another."""
    while True:
        resumed, gave_batches = loader._upcoming().row != 0, False
        for batch in loader._begin(build, stops_at_last_batch=True):
            gave_batches = True
            yield batch
        if not repeats or not (gave_batches or resumed):
            return


def _with_class_weights(batch: Any, weights: dict[int, float]) -> Any:
    if not isinstance(batch, tuple) or len(batch) != 2:
        raise ValueError("class_weight needs batches of (inputs, targets), with no weights")
    return *batch, data_adapter_utils.class_weight_to_sample_weights(batch[1], weights)


def dataset(loader: Loader) -> Dataset:
    """Returns the loader as an input for `model.fit`, `evaluate` and `predict`, on any back end.

    Each of Keras's epochs is one loop, unless `steps_per_epoch` is given, when the loops run on
    across them. After `BackupAndRestore`, or with `initial_epoch`, the rows go on where they were.
    The files are counted first. Only the TensorFlow back end takes ragged batches and bytes.

    >>> import keras
    >>> score = fr.Float((1,), key="score")
    >>> loader = fr.Loader(fr.tfrecords("train.tfrecord", (score, score)), 4, shuffle=True)
    >>> model = keras.Sequential([keras.layers.Dense(1)])
    >>> model.compile("sgd", "mse")
    >>> model.fit(fr.keras.dataset(loader), epochs=2, verbose=0).epoch
    [0, 1]
    """
    return Dataset(expect_loader(loader))
