"""A loader as an iterable of tensors."""

import functools
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastread._base.call_stack import callers
from fastread._base.checks import flag
from fastread._base.numbers import is_narrow_float
from fastread._base.ragged import Ragged
from fastread._base.redaction import redacts_errors
from fastread._layout.layout import Layout
from fastread._layout.nests import map_tree
from fastread._loading.loader import Loader, expect_loader
from fastread._plan.position import Position
from fastread._stages.collated import with_converted
from fastread._trainers import torch_loops

if find_spec("torch") is None:
    raise ModuleNotFoundError("fastread.torch needs PyTorch: pip install torch", name="torch")

import torch


class Dataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """What `dataset` returns. Each loop is one of the loader's."""

    batch_sampler = None  # Lightning reads this from whatever has a `sampler`.

    def __init__(self, loader: Loader, pin_memory: bool) -> None:
        self.loader = loader
        self.pin_memory = pin_memory
        self._follower = torch_loops.TrainerFollower(loader)
        self._before_latest: Position | None = None  # The position before the latest batch.

    def __repr__(self) -> str:
        return f"<fastread.torch.dataset of {self.loader!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(dataset, pin_memory=self.pin_memory), (self.loader,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only a pickle of version 1 has a state."""
        Dataset.__init__(self, state["loader"], state["pin_memory"])

    def __getattr__(self, name: str) -> Any:
        """To resume, Hugging Face's Trainer rebuilds its DataLoader from these attributes.

        Lightning must not see them, or it would try to rebuild this dataset as a DataLoader.
        """
        parts = {"dataset": self, "batch_size": None, "drop_last": False, "prefetch_factor": None}
        if name in parts and any(callers("accelerate", "skip_first_batches")):
            return parts[name]
        raise AttributeError(f"a fastread.torch.dataset has no attribute {name!r}")

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        if torch.utils.data.get_worker_info() is not None:
            raise RuntimeError(
                "fastread reads on its own threads, and each worker would repeat the rows; loop "
                "over the dataset itself, or give DataLoader batch_size=None and num_workers=0"
            )
        if self.loader.shard[1] > 1:
            torch_loops.expect_not_split_by_accelerate()
        return self.loader._begin(
            self._batch, for_framework=True, prepare=lambda: self._follower.follow(self)
        )

    @property
    def sampler(self) -> "Dataset | None":
        """Lightning resumes between epochs only by calling `set_epoch` on the sampler.

        With no length, it does so after it has read the first batch, which is too late.
        """
        return self if self.loader.epochs == 1 and self.loader._reading.is_sized else None

    def set_epoch(self, epoch: int) -> None:
        """Picks the epoch at which the next loop starts; see `Loader.set_epoch`."""
        self.loader.set_epoch(epoch)
        if torch_loops.called_by_trainer():
            self._follower.note_move_by_trainer()

    def state_dict(self) -> dict[str, Any]:
        """Returns the loader's position, which Lightning saves in its checkpoints."""
        state = self.loader.state_dict()
        if self._before_latest is not None and torch_loops.lightning_holds_a_batch():
            return self.loader._state_at(self._before_latest, unseen=1)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restores a position that `state_dict` returned; see `Loader.load_state_dict`."""
        self.loader.load_state_dict(state)
        self._follower.note_move_by_trainer()

    def _batch(self, layout: Layout, outputs: Any) -> Any:
        self._before_latest = self.loader._cursor.latest().position()
        if layout.collate:
            return with_converted(self._collated_value, layout.batch(outputs))
        return map_tree(self._tensor, layout.batch(outputs))

    def _collated_value(self, value: Any) -> Any:
        if isinstance(value, Ragged):
            return Ragged(*map(self._collated_value, (value.values, value.row_splits)))
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.kind not in "biufc" and not is_narrow_float(value.dtype):
                return value
            array = np.asarray(value)
            shareable = array.flags.writeable and min(array.strides, default=0) >= 0
            return self._tensor(array if shareable else array.copy())
        return value.pin_memory() if self.pin_memory and hasattr(value, "pin_memory") else value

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


@redacts_errors
def dataset(loader: Loader, *, pin_memory: bool = False) -> Dataset:
    """Returns an iterable of the loader's batches as tensors, with no copy.

    It needs no `DataLoader`. Images with `device="gpu"` are CUDA tensors, a ragged feature is a
    `Ragged` of tensors, and strings stay a NumPy array. With `pin_memory`, tensors are copied into
    pinned memory if there is an accelerator, for `.to(device, non_blocking=True)`.

    Of what a `collate` function returns, only NumPy's numbers and arrays of them are changed.

    Under Lightning and Hugging Face's `Trainer`, it resumes where the trainer does.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64()})
    >>> next(iter(fr.torch.dataset(fr.Loader(source, 3))))
    {'label': tensor([0, 1, 2])}
    """
    pinned = flag("pin_memory", pin_memory)
    return Dataset(expect_loader(loader), pinned and torch.cuda.is_available())
