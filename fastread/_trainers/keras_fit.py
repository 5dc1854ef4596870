"""Moving a loader to the epoch and batch at which Keras's `fit` starts or resumes."""

import json
import sys
import weakref
from typing import Any

from fastread import _native
from fastread._base.call_stack import callers
from fastread._loading.loader import Loader
from fastread._loading.steps import position_after
from fastread._plan.position import Position

# Where each loader stood when a fit began, by the folder of that fit's BackupAndRestore. A fit that
# is restored in the same process counts from there, since the broken one has moved the loader.
_origins: "weakref.WeakKeyDictionary[Loader, dict[str, Position]]" = weakref.WeakKeyDictionary()


def keras_call(dataset: object) -> dict[str, Any]:
    """Returns the variables of the `fit`, `evaluate` or `predict` that reads `dataset`, or none.

    Two are added: whether a backup has been `restored`, and `first_epoch`, the `initial_epoch` that
    the user gave, which a backup overwrites.
    """
    frame = next(callers("keras", "fit", "evaluate", "predict"), None)
    if frame is None or frame.f_back is None or frame.f_locals.get("x") is not dataset:
        return {}
    restored = getattr(frame.f_locals["self"], "_initial_epoch", None)
    # Keras wraps these three functions in a decorator, which still has the user's arguments.
    given = frame.f_back.f_locals.get("kwargs", {}) if restored else frame.f_locals
    added = {"first_epoch": given.get("initial_epoch", 0), "restored": restored is not None}
    return {**frame.f_locals, **added}


class FitFollower:
    """Starts each `fit` at the position that Keras's first epoch stands for.

    With `tf_data`, it moves the next pass over the loader's TensorFlow datasets, and otherwise the
    loader itself. A `fixed` dataset cannot be moved, so it refuses to be restored.
    """

    def __init__(self, loader: Loader, *, tf_data: bool, fixed: bool = False) -> None:
        self._loader, self._tf_data, self._fixed = loader, tf_data, fixed
        self._run: weakref.ref[Any] | None = None
        self._found_at: Position | None = None  # The position at the call, until epoch one starts.
        self._moves = 0  # How often the loader had been moved when the run began.

    def follow(self, dataset: object) -> None:
        """Moves the loader if a fit is starting. Call it when Keras wants a length or iterator."""
        call = keras_call(dataset)
        if "initial_epoch" not in call or "epoch_iterator" not in call:
            return
        if self._run is None or self._run() is not call["epoch_iterator"]:
            self._run, self._found_at = weakref.ref(call["epoch_iterator"]), self._position()
            self._moves = self._loader._cursor.moves
        # Until its first epoch, Keras only takes a batch to build the model with.
        if "epoch" not in call or self._found_at is None:
            return
        found_at, self._found_at = self._found_at, None
        if self._loader._cursor.moves != self._moves:  # A callback of the user's has moved it.
            return
        if self._fixed:
            _expect_no_replay(self._loader, call)
        elif (start := _start_of(self._loader, found_at, call)) != self._position():
            self._move(start)

    def _position(self) -> Position:
        loader = self._loader
        return Position(*_native.next_pass(loader._id)) if self._tf_data else loader._upcoming()

    def _move(self, start: Position) -> None:
        if self._tf_data:
            _native.set_next_pass(self._loader._id, start)
        else:
            self._loader._move_to(start)


def _start_of(loader: Loader, origin: Position, call: dict[str, Any]) -> Position:
    """Returns where a fit's first epoch starts. `origin` is where the loader stood at the call."""
    backup, batches = _backup_of(call), 0
    if backup is not None:
        origins = _origins.setdefault(loader, {})
        if not call["restored"]:
            origins[str(backup.backup_dir)] = origin
        else:
            origin = origins.setdefault(str(backup.backup_dir), origin)
            batches = _batches_into_epoch(loader, backup, call)
            # Keras forgets this, and its next backup within this epoch would be one of epoch 0.
            backup._current_epoch = call["epoch"]
    moved_to = loader._cursor.moved_to
    if moved_to is None and origin == Position():
        return _after_epochs(loader, origin, call["epoch"], call, batches)
    if moved_to == origin == _after_epochs(loader, Position(), call["epoch"], call, 0):
        return position_after(loader._reading, origin, batches)  # The user has resumed it already.
    # A loader that has been moved or read from stands at `initial_epoch`.
    return _after_epochs(loader, origin, max(call["epoch"] - call["first_epoch"], 0), call, batches)


def _after_epochs(
    loader: Loader, start: Position, epochs: int, call: dict[str, Any], batches: int
) -> Position:
    """Returns the position that many of Keras's epochs, and then that many batches, on."""
    if call["steps_per_epoch"]:
        batches += epochs * call["steps_per_epoch"]
    elif epochs and loader.epochs is not None:
        start = Position(start.epoch - start.epochs_done + epochs * loader.epochs)
    return position_after(loader._reading, start, batches)


def _expect_no_replay(loader: Loader, call: dict[str, Any]) -> None:
    """Raises ValueError if a restored fit would get the first batches of a fixed dataset again."""
    spans_epochs = loader.epochs is None or call["steps_per_epoch"]
    if spans_epochs and _backup_of(call) and call["epoch"] > call["first_epoch"]:
        raise ValueError(
            "BackupAndRestore has resumed this fit, but a dataset with "
            "reshuffle_each_iteration=False would replay its first batches; give fit "
            "fr.keras.dataset(loader)"
        )


def _backup_of(call: dict[str, Any]) -> Any:
    kind = sys.modules["keras"].callbacks.BackupAndRestore
    return next((each for each in call["callbacks"].callbacks if isinstance(each, kind)), None)


def _batches_into_epoch(loader: Loader, backup: Any, call: dict[str, Any]) -> int:
    """Returns how many batches of the restored epoch the restored weights were trained on.

    Keras itself begins that epoch again.
    """
    files = sys.modules["keras.src.utils.file_utils"]
    if backup.save_freq == "epoch" or not files.exists(backup._training_metadata_path):
        return 0
    with files.File(backup._training_metadata_path, "r") as file:
        batches = int(json.load(file)["batch"]) + 1
    # The backup counts from the latest resume, and the optimizer from the start of training. A
    # count that is a whole epoch off includes some earlier training, and so is of no use.
    steps = call["steps_per_epoch"] or (len(loader) if loader.epochs else loader.steps_per_epoch)
    trained = _steps_trained(call) - call["epoch"] * steps
    return trained if batches < trained < batches + steps else batches


def _steps_trained(call: dict[str, Any]) -> int:
    """Returns the optimizer's step count, or 0 if it is unknown, as within a step on JAX."""
    counter = getattr(call["self"].optimizer, "_iterations", None)
    return 0 if counter is None or counter._value is None else int(counter.numpy())
