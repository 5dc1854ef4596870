"""Numbering a loader's steps, and remembering where in its order each lay."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from fastread._loading.reading import Reading
from fastread._loading.steps import step_at, steps_between
from fastread._plan.position import Position
from fastread._rows.chosen import RowList
from fastread._stages.loop_progress import LoopProgress

_MOST_STRETCHES = 10_000
_MOST_ROW_SETS = 16  # Sources that differ only in their features count as one.


class _Anchor:
    """The step number of a position. It is worked out late, since that counts the files."""

    def __init__(self, step: int | tuple[Reading, Position]) -> None:
        self._step = step

    @property
    def is_cheap(self) -> bool:
        return isinstance(self._step, int) or self._step[0].reader.counted()

    @property
    def step(self) -> int:
        if not isinstance(self._step, int):
            self._step = step_at(*self._step)
        return self._step


@dataclass(slots=True)
class _Count:
    """The number of the next step, as a count of batches from an anchor."""

    anchor: _Anchor
    batches: int = 0


@dataclass(slots=True)
class Stretch:
    """Batches that one loop delivered in a row, with no step between them left out."""

    reading: Reading | None
    """`None` once the source has been let go."""
    start: Position
    anchor: _Anchor
    begin: int
    end: int
    """Like `begin`, a count of batches from the anchor."""
    listed: RowList | None = None
    last_delivery: tuple[int, tuple[int, int]] | None = None
    """As in `LoopProgress`. `None` if TensorFlow read the batches, or if there is none."""

    @property
    def steps(self) -> range:
        """The numbers of its steps."""
        return range(self.anchor.step + self.begin, self.anchor.step + self.end)


class CountedLoop(LoopProgress):
    """The progress of a loop whose batches a `History` numbers."""

    def __init__(
        self, reading: Reading, start: Position, count: _Count, stretches: deque[Stretch]
    ) -> None:
        super().__init__(start)
        self.reading, self._count, self._stretches = reading, count, stretches
        self._may_lose_steps = reading.may_lose_steps
        self.lost_steps = False
        self._stretch = Stretch(reading, start, count.anchor, count.batches, count.batches)
        if reading.lists is None:
            stretches.append(self._stretch)

    def record_list(self, start: Position, listed: RowList) -> None:
        self.record_delivery(start[:2])
        self._begin_stretch(start, listed)

    def record_batch(self, epoch_and_row: tuple[int, int]) -> None:
        if self._may_lose_steps:
            self._note_gap(*epoch_and_row)
        self.record_delivery(epoch_and_row)
        stretch = self._stretch
        stretch.last_delivery = self.last_delivery
        self._count.batches = stretch.end = stretch.end + 1

    def _note_gap(self, epoch: int, end: int) -> None:
        """Begins a stretch unless the batch that ends there directly follows the one before."""
        before, size = self.last_delivery[1], self.reading.batch_size
        first = before[1] if before[0] == epoch else 0
        row = first + (end - first - 1) // size * size
        if (epoch, row) != before:
            self.lost_steps |= row != first
            done = self.start.epochs_done + epoch - self.start.epoch
            self._begin_stretch(Position(epoch, row, done), self._stretch.listed)

    def _begin_stretch(self, start: Position, listed: RowList | None) -> None:
        end = self._stretch.end
        self._stretch = Stretch(self.reading, start, self._count.anchor, end, end, listed)
        self._stretches.append(self._stretch)


class History:
    """Counts the batches that a loader delivers, through all its loops, moves and sources."""

    def __init__(self) -> None:
        self._count = _Count(_Anchor(0))
        self._stretches = deque[Stretch](maxlen=_MOST_STRETCHES)
        self._latest: CountedLoop | None = None
        self._irregular = False  # Whether a position alone may no longer tell its step.

    @property
    def step(self) -> int:
        """The number of the next batch."""
        return self._count.anchor.step + self._count.batches

    def begin(self, reading: Reading, start: Position) -> CountedLoop:
        """Returns the progress of a loop that starts now."""
        self._irregular = self._is_irregular(start)
        self._latest = CountedLoop(reading, start, self._count, self._stretches)
        return self._latest

    def count_from(self, step: int, *, irregular: bool) -> None:
        """Gives the next batch this number."""
        self._count, self._latest, self._irregular = _Count(_Anchor(step)), None, irregular

    def count_from_position(self, reading: Reading, position: Position) -> None:
        """Numbers the next batch as an unbroken run would, if the epochs' lengths are known."""
        if not any(position[:2]):
            self.count_from(0, irregular=False)
        elif reading.is_sized:
            self._count, self._latest = _Count(_Anchor((reading, position))), None
            self._irregular = False

    def move_to(self, reading: Reading, position: Position) -> None:
        """Numbers the next batch as it was numbered before, if a loop has started there."""
        known = (each for each in reversed(self._stretches) if each.start[:2] == position[:2])
        if (stretch := next(known, None)) is None:
            self.count_from_position(reading, position)
        else:
            self._count, self._latest = _Count(stretch.anchor, stretch.begin), None

    def add_passes(self, reading: Reading, start: Position, end: Position) -> None:
        """Counts what TensorFlow's datasets have read between two positions."""
        anchor, begin = self._count.anchor, self._count.batches
        self._count = _Count(anchor, begin + steps_between(reading, start, end))
        self._stretches.append(Stretch(reading, start, anchor, begin, self._count.batches))
        self._latest = None

    def note_new_source(self, old: Reading, new: Reading) -> None:
        """Lets the oldest sources go, so that a new one for each epoch takes bounded memory."""
        self._irregular = True
        if _rows_of(old) == _rows_of(new):
            return
        seen: set[tuple[int, ...]] = set()
        for stretch in reversed(self._stretches):
            if stretch.reading is None:
                break
            seen.add(_rows_of(stretch.reading))
            if len(seen) > _MOST_ROW_SETS:
                stretch.reading = stretch.listed = None

    def step_to_save(self, reading: Reading, position: Position, unseen: int = 0) -> int | None:
        """Returns the step at a position, or `None` if the position alone tells it.

        `unseen` is how many delivered batches lie after the position. No file is counted for this.
        """
        if not self._count.anchor.is_cheap:
            return None
        try:
            step = self.step - unseen
            if not reading.is_sized:
                return step
            if reading.reader.counted():
                return None if step == step_at(reading, position) else step
        except ValueError:  # The position is too far on to have a number.
            return None
        return step if self._is_irregular(position) else None

    def stretch_of(self, step: int) -> Stretch | None:
        """Returns the stretch that delivered the step most recently."""
        found = [stretch for stretch in reversed(self._stretches) if step in stretch.steps]
        return max(found, key=lambda stretch: stretch.last_delivery or (), default=None)

    def stretch_after(self, step: int) -> Stretch | None:
        """Returns the first stretch after a step that is in none."""
        later = (stretch for stretch in self._stretches if stretch.steps.start > step)
        return min(later, key=lambda stretch: stretch.steps.start, default=None)

    @property
    def has_forgotten(self) -> bool:
        """Whether stretches have been dropped that arithmetic cannot stand in for."""
        return self._irregular and len(self._stretches) == _MOST_STRETCHES

    def readings(self) -> Iterator[Reading]:
        """Yields each reading that is kept."""
        return filter(None, dict.fromkeys(stretch.reading for stretch in self._stretches))

    def _is_irregular(self, position: Position) -> bool:
        if self._irregular or self._latest is None:
            return self._irregular
        stood = self._latest.position()
        broke_off = stood.row != 0 and position.epoch > stood.epoch
        return broke_off or self._latest.lost_steps


def _rows_of(reading: Reading) -> tuple[int, ...]:
    """Returns what a source has in common with those that differ only in their features."""
    return id(reading.source._order), *map(id, reading.source._row_sets)
