"""A loader as an iterable of tensors."""

import functools
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from fastread._base.call_stack import callers
from fastread._base.checks import flag
from fastread._base.redaction import redacts_errors
from fastread._layout.layout import Layout
from fastread._loading.loader import Loader, expect_loader
from fastread._plan.position import Position
from fastread._trainers import torch_loops

if find_spec("torch") is None:
    raise ModuleNotFoundError("fastread.torch needs PyTorch: pip install torch", name="torch")

import torch

from fastread.torch._tensors import tensors_of
from fastread.torch._upload import Sent, Uploader, UploadStage


class Dataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """What `dataset` returns. Each loop is one of the loader's."""

    batch_sampler = None  # Lightning reads this from whatever has a `sampler`.

    def __init__(self, loader: Loader, pin_memory: bool, device: Any = None) -> None:
        self.loader = loader
        self.pin_memory = pin_memory
        self.device = device
        self._follower = torch_loops.TrainerFollower(loader)
        self._before_latest: Position | None = None  # The position before the latest batch.

    def __repr__(self) -> str:
        return f"<fastread.torch.dataset of {self.loader!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        device: dict[str, Any] = {} if self.device is None else {"device": str(self.device)}
        return functools.partial(dataset, pin_memory=self.pin_memory, **device), (self.loader,)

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
        uploader = Uploader(self.device) if self.pin_memory or self.device is not None else None
        return self.loader._begin(
            functools.partial(self._batch, uploader),
            for_framework=True,
            prepare=lambda: self._follower.follow(self),
            stage=None if uploader is None else functools.partial(UploadStage, uploader),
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

    def _batch(self, uploader: Uploader | None, layout: Layout, outputs: Any) -> Any:
        self._before_latest = self.loader._cursor.latest().position()
        if uploader is None:
            return tensors_of(layout, outputs)
        # A loop that has another stage has not sent the batch yet.
        return uploader.receive(
            outputs if type(outputs) is Sent else uploader.send(layout, outputs)
        )


@redacts_errors
def dataset(loader: Loader, *, pin_memory: bool = False, device: Any = None) -> Dataset:
    """Returns an iterable of the loader's batches as tensors, with no copy.

    It needs no `DataLoader`. Images with `device="gpu"` are CUDA tensors, a ragged feature is a
    `Ragged` of tensors, and strings stay a NumPy array.

    With `device="cuda"`, all tensors arrive on this rank's GPU, and are copied there while earlier
    steps run. With `pin_memory` alone, they are copied into pinned memory if there is a GPU, for
    `.to(device, non_blocking=True)`.

    Of what a `collate` function returns, only NumPy's numbers and arrays of them are changed.

    Under Lightning and Hugging Face's `Trainer`, it resumes where the trainer does.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64()})
    >>> next(iter(fr.torch.dataset(fr.Loader(source, 3))))
    {'label': tensor([0, 1, 2])}
    """
    pinned = flag("pin_memory", pin_memory)
    target = None if device is None else torch.device(device)
    if target is not None and target.type == "cuda" and not torch.cuda.is_available():
        raise RuntimeError(
            f"device={device!r} needs a GPU, and PyTorch sees none; check nvidia-smi and "
            "torch.version.cuda, or leave device out"
        )
    if target is not None and target.type == "cpu":
        target = None
    return Dataset(expect_loader(loader), pinned and torch.cuda.is_available(), target)
