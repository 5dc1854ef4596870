"""Following the training loops of Lightning and of Hugging Face's `Trainer`."""

from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from fastread._loader import Loader
from fastread._state import Position
from fastread._trainers.stack import callers

_LIGHTNING_LOOPS = ("lightning.pytorch.loops", "pytorch_lightning.loops")


class TrainerPlace(NamedTuple):
    """Where a trainer stands as it begins to read."""

    run: Any
    """An object that the trainer makes anew for each run."""
    epoch: int
    batches: int = 0
    """How many of the epoch's batches it counts as done, and will not skip by itself."""


def trainer_place() -> TrainerPlace | None:
    """Returns the place of the trainer that is asking for training batches, if one is."""
    return _lightning_place() or _hugging_face_place()


def start_for(loader: Loader, place: TrainerPlace) -> Position:
    """Returns where the trainer's loop is to start. Each of its epochs is one loop."""
    upcoming, first_epoch = loader._upcoming(), place.epoch * (loader.epochs or 0)
    if not (first_epoch or place.batches):
        return upcoming
    # A state knows the very row, even if the batch size or the number of ranks has changed.
    restored = upcoming.row or upcoming.epochs_done
    if restored and (place.batches or upcoming.epoch - upcoming.epochs_done == first_epoch):
        return upcoming
    return loader._position_after(Position(first_epoch), place.batches)


def lightning_holds_a_batch() -> bool:
    """Says whether Lightning is saving a checkpoint, and has a batch that it has not trained on.

    It reads one ahead from a dataset that has no length.
    """
    loops = (frame.f_locals["self"] for frame in _lightning_frames("on_save_checkpoint"))
    return any(getattr(getattr(loop, "_data_fetcher", None), "batches", None) for loop in loops)


def expect_not_split_by_accelerate() -> None:
    """For a sharded loader. Accelerate deals out the batches of one rank, or of each in turn."""
    for frame in callers("accelerate.data_loader", "__iter__"):
        splitter = frame.f_locals["self"]
        kind = type(splitter).__name__
        group = splitter.state if kind == "DataLoaderDispatcher" else splitter
        if kind in ("DataLoaderDispatcher", "IterableDatasetShard") and group.num_processes > 1:
            raise ValueError(
                "Accelerate would shard this sharded loader again, and lose rows; loop over the "
                "dataset itself, or return it from the Trainer's get_train_dataloader"
            )


def _lightning_frames(*functions: str) -> Iterator[FrameType]:
    for package in _LIGHTNING_LOOPS:
        yield from callers(package, *functions)


def _lightning_place() -> TrainerPlace | None:
    # The innermost loop tells training from a validation within it.
    loop = next((frame.f_locals["self"] for frame in _lightning_frames("run")), None)
    if type(loop).__name__ not in ("_FitLoop", "_TrainingEpochLoop"):
        return None
    # A hook of the user's may read a dataset of its own, such as one for probing the model.
    if not any(_lightning_frames("__next__")):
        return None
    fit = loop.trainer.fit_loop  # type: ignore[union-attr]
    done = fit.epoch_loop.batch_progress
    if fit._data_fetcher.length is None:
        return TrainerPlace(fit._data_fetcher, 0, done.total.processed)
    # Under max_steps, `processed` and so `current_epoch` skip one at a resume between epochs.
    epoch = fit.epoch_progress.current.completed
    batches = done.current.completed
    # Lightning begins an epoch anew if the run that saved within it had been resumed at its start.
    # The sign of that is a batch that it has left uncompleted.
    left_over = done.total.processed - epoch * fit.max_batches
    if not batches and done.total.completed < done.total.processed and left_over < fit.max_batches:
        batches = max(left_over, 0)
    return TrainerPlace(fit._data_fetcher, epoch, batches)


def _hugging_face_place() -> TrainerPlace | None:
    if not any(callers("transformers.trainer", "get_batch_samples")):
        return None
    frame = next(callers("transformers.trainer", "_run_epoch", "_inner_training_loop"), None)
    return frame and TrainerPlace(frame.f_locals["self"].state, frame.f_locals["epoch"])
