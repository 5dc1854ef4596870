"""Making one step's batch again, or saying where its rows came from."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from fastread._base.redaction import redacted
from fastread._layout.layout import Layout
from fastread._loading.history import History, Stretch
from fastread._loading.reading import Reading
from fastread._loading.steps import (
    advanced,
    position_after,
    position_in_lists,
    step_at,
    steps_between,
)
from fastread._plan.position import Position
from fastread._rows.chosen import RowList
from fastread._stages.iterator import Begun, LoopIterator
from fastread._stages.loop_progress import LoopProgress

_FIELDS = 4  # Of a record, in the engine's `provenance` column.


class RowOrigin(NamedTuple):
    """Where one row of a batch came from. `Loader.origins` gives these.

    Attributes:
        file: The path or URL of the row's file, with no secret.
        record: The record's number within that file, from 0; or the row of a whole file.
        index: What `Index()` gives: the row's number in the source that has the file, before any
            `take`, `concat` or `mix`.
        offset: Where the record starts, or `None`. In a compressed file this counts uncompressed
            bytes.
        valid: What `Valid()` gives: False for padding, and for a row that replaces a bad one.
        parts: For a zip, the origin in each of its sources, of which the first is also this one.
            For a pack, the origin of each segment's document. Otherwise it is empty.

    >>> loader = fr.Loader(fr.tfrecords("train.tfrecord", fr.Int64(key="label")), 4)
    >>> file, record, index, *_ = loader.origins(2)[1]
    >>> file, record, index
    ('train.tfrecord', 9, 9)
    """

    file: str
    record: int | None
    index: int  # type: ignore[assignment]
    offset: int | None = None
    valid: bool = True
    parts: tuple[RowOrigin, ...] = ()


class Step(NamedTuple):
    """Where a step starts. The reading of a `take(fn)` has the epoch's list."""

    reading: Reading
    start: Position


def find_step(
    history: History, step: int, reading: Reading, position: Position, next_reading: Reading
) -> Step:
    """Finds a step, for a loader whose loop would go on from `position` with `reading`.

    Its later loops have `next_reading`.
    """
    if stretch := history.stretch_of(step):
        return _in_stretch(stretch, step)
    if (ahead := step - history.step) >= 0:
        if next_reading is not reading and reading.epochs is not None:
            end = Position(position.epoch - position.epochs_done + reading.epochs)
            if ahead >= (left := steps_between(reading, position, end)):
                return _after(next_reading, end, ahead - left)
        return _after(reading, position, ahead)
    known = history.step
    if later := history.stretch_after(step):
        reading, position, known = _reading_of(later, step), later.start, later.steps.start
    if not history.has_forgotten and _is_unbroken(reading, position, known):
        return _after(reading, Position(), step)
    steps_in = -(-position.row // (reading.batch_size * reading.plan["world"]))
    carries = reading.plan["remainder"] == "carry"
    if known - step <= steps_in and not reading.may_lose_steps and not carries:
        return _after(reading, position._replace(row=0), steps_in - (known - step))
    raise ValueError(
        f"this loader knows its steps from {known} on, and the epochs before were not all alike; "
        f"to replay step {step}, load a state that was saved before it"
    )


def batch_of(step: Step) -> Any:
    """Returns the step's batch, as a loop would give it."""
    reading = step.reading
    begun = Begun(
        _OneBatch(step),
        LoopProgress(step.start),
        reading.layout,
        reading.decoders,
        reading.plan["threads"],
    )
    iterator = LoopIterator(lambda _: begun, Layout.batch)
    try:
        return next(iterator)
    except StopIteration:
        raise _no_batch() from None
    finally:
        iterator.stop("it was of one batch")


def origins_of(step: Step) -> list[RowOrigin]:
    """Returns where each row of the step's batch came from."""
    reading, sides = step.reading, len(step.reading.row_sets)
    # The features are read too, since they decide which rows are skipped or replaced.
    columns = reading.layout.fallback_columns() if reading.fallback else reading.plan["columns"]
    added = [{"kind": "provenance", "branch": side} for side in range(sides)]
    reader = reading.reader_of([*columns, *added, {"kind": "valid"}])
    if (outputs := reading.engine().replay(reader, step.start)) is None:
        raise _no_batch()
    origins = []
    for *fields, valid in zip(*outputs[-sides - 1 :], strict=True):
        each = tuple(_origin(side, valid=bool(valid)) for side in fields)
        origins.append(each[0]._replace(parts=each) if sides > 1 else each[0])
    return origins


class _OneBatch:
    """Stands in for a native loop, so that a replayed batch goes through the same stages."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._outputs = step.reading.engine().replay(step.reading.reader, step.start)

    def next(self) -> list[Any] | None:
        outputs, self._outputs = self._outputs, None
        return outputs

    def take_ahead(self, skipped: int, /) -> list[Any] | None:
        return None if skipped else self._outputs

    def remake_front(self) -> tuple[list[Any] | None, bool]:
        reading, start = self._step
        assert reading.fallback is not None
        self._outputs = reading.engine().replay(reading.fallback, start)
        return self._outputs, True  # The loop has warned already, if there was cause.

    def delivered(self) -> tuple[int, int]:
        return self._step.start[:2]

    def take_warnings(self) -> list[str]:
        return []

    def add_wait(self, stage: str, ns: int, /) -> None:
        """A replay counts in no statistic."""

    def add_cpu_decoded(self, images: int, /) -> None:
        """A replay counts in no statistic."""

    def close(self, keep_prefetched: bool) -> None:
        self._outputs = None


def _in_stretch(stretch: Stretch, step: int) -> Step:
    reading, start, steps = _reading_of(stretch, step), stretch.start, step - stretch.steps.start
    if stretch.last_delivery is None:
        return _after(reading, start, steps)
    reading = _with_list(reading, start.epoch, stretch.listed)
    in_one_epoch = stretch.last_delivery[1][0] == start.epoch
    if in_one_epoch and reading.plan["world"] == 1:  # This counts no file.
        return Step(reading, start._replace(row=start.row + steps * reading.batch_size))
    return Step(reading, advanced(reading, _past_end(reading, start), steps))


def _after(reading: Reading, start: Position, steps: int) -> Step:
    """Returns the step that comes after that many others."""
    start = _past_end(reading, start)
    if reading.lists is not None and (reading.may_lose_steps or not reading.is_sized):
        start = position_in_lists(reading, start, steps, reading.lists.for_replay, at_batch=True)
    else:
        start = position_after(reading, start, steps)
    return Step(_with_list(reading, start.epoch), start)


def _past_end(reading: Reading, position: Position) -> Position:
    """Returns the position, or the start of the next epoch or loop if it has no step left."""
    epoch, row, done = position
    if reading.plan["remainder"] == "carry":
        ends = row == reading.rows and done + 1 == reading.epochs
    else:
        ends = reading.ends_epoch(position)
    if ends:
        epoch, row, done = epoch + 1, 0, done + 1
    return Position(epoch, row, done % reading.epochs if reading.epochs else 0)


def _with_list(reading: Reading, epoch: int, delivered: RowList | None = None) -> Reading:
    lists = reading.lists
    return reading if lists is None else reading.with_list(lists.for_replay(epoch, delivered))


def _is_unbroken(reading: Reading, position: Position, step: int) -> bool:
    """Says whether a run from epoch 0 has this step at this position."""
    if not reading.is_sized:
        return False
    if step_at(reading, position) == step:
        return True
    walks = reading.may_lose_steps and reading.lists is None
    return walks and position_after(reading, Position(), step)[:2] == position[:2]


def _reading_of(stretch: Stretch, step: int) -> Reading:
    if stretch.reading is None:
        raise ValueError(
            f"the source of step {step} is not kept, since set_source has given many others; give "
            "it to a new loader, and load a state that was saved before that step"
        )
    return stretch.reading


def _no_batch() -> ValueError:
    return ValueError("this step has no batch, since its epoch has no good row; check the data")


def _origin(encoded: bytes, *, valid: bool) -> RowOrigin:
    fields = encoded.split(b"\0")[:-1]
    own, *parts = (
        RowOrigin(redacted(os.fsdecode(path)), _number(record), int(index), _number(offset), valid)
        for path, record, offset, index in zip(*[iter(fields)] * _FIELDS, strict=True)
    )
    return own._replace(parts=tuple(parts))


def _number(text: bytes) -> int | None:
    return int(text) if text else None
