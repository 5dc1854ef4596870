"""A loader as an iterable of tensors."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastread._checks import flag
from fastread._loader import Loader, expect_loader
from fastread._numbers import is_narrow_float
from fastread._ragged import Ragged
from fastread._tree import map_tree

if find_spec("torch") is None:
    raise ModuleNotFoundError("fastread.torch needs PyTorch: pip install torch", name="torch")

import torch


class Dataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """What `dataset` returns. Each loop is one of the loader's."""

    def __init__(self, loader: Loader, pin_memory: bool) -> None:
        self.loader = loader
        self.pin_memory = pin_memory

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        if torch.utils.data.get_worker_info() is not None:
            raise RuntimeError(
                "fastread reads on its own threads, and each worker would repeat the rows; loop "
                "over the dataset itself, or give DataLoader batch_size=None and num_workers=0"
            )
        layout = self.loader.source._layout
        return self.loader._begin(
            lambda outputs: map_tree(self._tensor, layout.batch(outputs)), for_framework=True
        )

    @property
    def sampler(self) -> "Dataset | None":
        """Lightning calls `set_epoch` on this, and between epochs resumes by that alone."""
        return self if self.loader.epochs == 1 else None

    def set_epoch(self, epoch: int) -> None:
        """As `Loader.set_epoch`."""
        self.loader.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """As `Loader.state_dict`. Lightning saves it in its checkpoints."""
        return self.loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """As `Loader.load_state_dict`."""
        self.loader.load_state_dict(state)

    def _tensor(self, array: Any) -> Any:
        if isinstance(array, Ragged):
            return Ragged(self._tensor(array.values), self._tensor(array.row_splits))
        if not isinstance(array, np.ndarray):
            return torch.from_dlpack(array)
        if array.dtype == object:
            return array
        if is_narrow_float(array.dtype):  # PyTorch has these types, but not as NumPy's.
            bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
            tensor = bits.view(getattr(torch, array.dtype.name))
        else:
            tensor = torch.from_numpy(array)
        return tensor.pin_memory() if self.pin_memory else tensor


def dataset(loader: Loader, *, pin_memory: bool = False) -> Dataset:
    """Returns an iterable of the loader's batches as tensors, with no copy.

    It needs no `DataLoader`. Images with `device="gpu"` are CUDA tensors, a ragged feature is a
    `Ragged` of tensors, and bytes stay a NumPy array. With `pin_memory`, tensors are copied into
    pinned memory if there is an accelerator, for `.to(device, non_blocking=True)`.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64()})
    >>> next(iter(fr.torch.dataset(fr.Loader(source, 3))))
    {'label': tensor([0, 1, 2])}
    """
    pinned = flag("pin_memory", pin_memory)
    return Dataset(expect_loader(loader), pinned and torch.cuda.is_available())
