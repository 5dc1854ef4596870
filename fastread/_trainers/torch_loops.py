"""Moving a loader to where Lightning or Hugging Face's `Trainer` starts or resumes."""

import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from fastread._base.call_stack import callers
from fastread._loading.loader import Loader
from fastread._loading.steps import position_after
from fastread._plan.position import Position

_LIGHTNING_LOOPS = ("lightning.pytorch.loops", "pytorch_lightning.loops")
_TRAINERS = ("lightning", "lightning_fabric", "pytorch_lightning", "accelerate", "transformers")


class TrainerPosition(NamedTuple):
    """Where a trainer stands as it begins to read."""

    run: Any
    """An object that the trainer makes anew for each run."""
    epoch: int
    batches: int = 0
    """How many of the epoch's batches it counts as done, and will not skip by itself."""
    state: Any = None
    """A state of the loader that the trainer has restored, and will not pass on."""


class TrainerFollower:
    """Starts the first loop of each training run where the trainer stands.

    It leaves alone a loader that the user has moved since. It also leaves alone a dataset that the
    user's own code chains, mixes or repeats, of which the trainer's counts say nothing.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._run: weakref.ref[Any] | None = None  # The run that the loader has been moved for.
        self._moves = loader._cursor.moves  # A higher count means that the user has moved it.
        # A run, and the length of its first loop.
        self._length: tuple[weakref.ref[Any], int | None] | None = None

    def note_move_by_trainer(self) -> None:
        """Notes that the trainer has moved the loader, and not the user.

        `follow` may correct such a move, since a trainer counts loops, and a loop may be several
        of the loader's epochs.
        """
        self._run, self._moves = None, self._loader._cursor.moves

    def follow(self, dataset: object) -> None:
        """Moves the loader if a run is starting. Call it at the first read of each loop."""
        endless = self._loader.epochs is None
        place = _lightning_place(dataset, endless=endless) or _hugging_face_place(dataset)
        if place is None:
            return
        self._expect_same_length(place.run)
        if self._run is not None and self._run() is place.run:
            return
        self._run = weakref.ref(place.run)
        if self._loader._cursor.moves != self._moves:
            return
        if place.state is not None:
            self._loader.load_state_dict(place.state)
        elif (start := _start_for(self._loader, place)) != self._loader._upcoming():
            self._loader._move_to(start)
        self._moves = self._loader._cursor.moves

    def _expect_same_length(self, run: Any) -> None:
        """Raises ValueError if `set_source` has changed a length that the trainer counts on."""
        loader = self._loader
        length = len(loader) if loader.epochs and loader._reading.is_sized else None
        if self._length is None or self._length[0]() is not run:
            self._length = weakref.ref(run), length
        if self._length[1] not in (None, length):
            raise ValueError(
                f"set_source has changed an epoch's batches from {self._length[1]} to "
                f"{length or 'any number'}, but the trainer counts them once; in Lightning, call "
                "set_source in train_dataloader, with reload_dataloaders_every_n_epochs=1"
            )


def called_by_trainer() -> bool:
    """Says whether the function that calls this was itself called by a trainer's own code."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in _TRAINERS


def _start_for(loader: Loader, place: TrainerPosition) -> Position:
    """Returns where the trainer's loop is to start. Each of its epochs is one loop."""
    upcoming, first_epoch = loader._upcoming(), place.epoch * (loader.epochs or 0)
    if not (first_epoch or place.batches):
        return upcoming
    if not loader._reading.is_sized and upcoming != Position():
        return upcoming  # Only a state tells where epochs of any length have ended.
    # A state knows the very row, even if the batch size or the number of ranks has changed.
    restored = upcoming.row or upcoming.epochs_done
    if restored and (place.batches or upcoming.epoch - upcoming.epochs_done == first_epoch):
        return upcoming
    return position_after(loader._reading, Position(first_epoch), place.batches)


def lightning_holds_a_batch() -> bool:
    """Says whether Lightning is saving a checkpoint, and has a batch that it has not trained on.

    Lightning reads one batch ahead from a dataset that has no length.
    """
    loops = (frame.f_locals["self"] for frame in _lightning_frames("on_save_checkpoint"))
    return any(getattr(getattr(loop, "_data_fetcher", None), "batches", None) for loop in loops)


def expect_not_split_by_accelerate() -> None:
    """Raises ValueError if Accelerate would deal the batches of a sharded loader out again."""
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


def _reads(data_loader: object, dataset: object) -> bool:
    return data_loader is dataset or getattr(data_loader, "dataset", None) is dataset


def _lightning_place(dataset: object, *, endless: bool) -> TrainerPosition | None:
    # The innermost loop tells training from a validation within it.
    loop = next((frame.f_locals["self"] for frame in _lightning_frames("run")), None)
    if type(loop).__name__ not in ("_FitLoop", "_TrainingEpochLoop"):
        return None
    # A hook of the user's may read the dataset too, as to show a batch.
    if not any(_lightning_frames("__next__")):
        return None
    fit = loop.trainer.fit_loop  # type: ignore[union-attr]
    if not any(_reads(each, dataset) for each in fit._combined_loader.flattened):
        return None
    done = fit.epoch_loop.batch_progress
    if endless:
        return TrainerPosition(fit._data_fetcher, 0, done.total.processed)
    if fit._data_fetcher.length is None:  # Its counts cannot tell where epochs of any length end.
        unused: list[Any] = getattr(fit, "_combined_loader_states_to_load", [])
        if len(unused) == 1 and fit._combined_loader.flattened == [dataset]:
            return TrainerPosition(fit._data_fetcher, 0, state=unused[0])
        if done.is_last_batch:  # It reads before it has counted the restored epoch as over.
            return TrainerPosition(fit._data_fetcher, fit.epoch_progress.current.started)
    # Under max_steps, `processed` and so `current_epoch` skip one at a resume between epochs.
    epoch = fit.epoch_progress.current.completed
    batches = done.current.completed
    # Lightning begins an epoch anew if the run that saved within it had been resumed at its start.
    # The sign of that is a batch that it has left uncompleted.
    left_over = done.total.processed - epoch * fit.max_batches
    if not batches and done.total.completed < done.total.processed and left_over < fit.max_batches:
        batches = max(left_over, 0)
    return TrainerPosition(fit._data_fetcher, epoch, batches)


def _hugging_face_place(dataset: object) -> TrainerPosition | None:
    if not any(callers("transformers.trainer", "get_batch_samples")):
        return None
    frame = next(callers("transformers.trainer", "_run_epoch", "_inner_training_loop"), None)
    if frame is None or not _reads(frame.f_locals["train_dataloader"], dataset):
        return None
    trainer = frame.f_locals["self"]
    stacks = getattr(frame.f_locals["train_dataloader"], "batch_sampler", None) is not None
    if stacks and getattr(trainer.data_collator, "__module__", "").startswith("transformers."):
        raise ValueError(
            "the Trainer would take each of the loader's batches for one row, and stack them; "
            "return the dataset from its get_train_dataloader"
        )
    return TrainerPosition(trainer.state, frame.f_locals["epoch"])
