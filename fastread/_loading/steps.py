"""Turning a number of steps into a position. With skipping, a batch of bad rows is no step."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fastread import _native
from fastread._plan.position import Position

if TYPE_CHECKING:
    from fastread._loading.loader import Loader

_NEGLIGIBLE = 1e-15  # As the chance that a shuffle fills a batch with bad rows.
_MOST_EPOCHS = 100_000


def position_after(loader: Loader, start: Position, steps: int) -> Position:
    """Returns the position after that many batches from `start`, in whichever loop that is."""
    if not steps:
        return start
    engine = loader._engine()
    if loader._plan["on_error"] == "skip" and loader.shard[1] == 1:
        steps_before = loader.steps_per_epoch - engine.steps_from(start.row)
        epoch, row, _ = _position_when_skipping(loader, start.epoch, steps_before + steps)
    else:
        epoch, row = engine.advance((start.epoch, start.row), steps, start.epochs_done)
    done = start.epochs_done + epoch - start.epoch
    return Position(epoch, row, done % loader.epochs if loader.epochs else 0)


def steps_of_loop(loader: Loader, start: Position) -> tuple[int, int]:
    """Returns the range of a loop's step numbers, which count from the start of epoch 0."""
    epochs = None if loader.epochs is None else loader.epochs - start.epochs_done
    return loader._engine().steps_of_loop((start.epoch, start.row), epochs)


def _position_when_skipping(loader: Loader, first_epoch: int, step: int) -> Position:
    """Returns the position that many batches on, reading only those that may be missing."""
    rows, steps, plan = len(loader.source), loader.steps_per_epoch, loader._plan
    most_bad = plan.get("max_errors", int(plan.get("max_error_share", 1) * rows))
    with loader._copy(max_errors=None, epochs=1, shard=(0, 1)) as probe:
        for epoch in itertools.count(first_epoch):
            sure = _sure_steps(probe, most_bad)
            if sure == steps or step < sure:
                return Position(*probe._engine().advance((epoch, 0), step, 0))
            if epoch > first_epoch and step > steps * _MOST_EPOCHS:
                break
            ends = _ends_of_steps(probe, epoch, sure)
            found = list(itertools.islice(ends, step - sure + 2))
            count = sure + len(found) - 1
            if step < count:
                return Position(epoch, found[step - sure])
            if not count:
                return Position(epoch)  # Every row is bad, which reading will report.
            if not loader._reorders:  # All epochs are alike.
                more, step = divmod(step, count)
                row = found[step - sure] if step >= sure else probe._engine().start_of(step)
                return Position(epoch + more, row)
            step -= count
            # An epoch that has every row once shows how many bad ones any epoch has.
            has_every_row = not plan["drop_remainder"] and not plan["order"]
            if epoch == first_epoch and sure == 0 and has_every_row:
                most_bad = probe.stats()["errors"]
    raise ValueError(
        f"with on_error='skip', set_step would have to read over {_MOST_EPOCHS:,} epochs; use "
        "on_error='replace'"
    )


def _sure_steps(loader: Loader, most_bad: int) -> int:
    """Returns how many of an epoch's first steps are sure to have a good row."""
    engine, steps = loader._engine(), loader.steps_per_epoch
    order = loader._plan["order"]
    # The sources of a mix may be bad in step with each other, or one may be bad throughout.
    # Grouping may bring bad rows together too.
    random = order["kind"] == "sample" if order else loader._plan["shuffle"]
    mixed = random and not engine.streams()

    def is_sure(size: int) -> bool:
        return size > most_bad or (mixed and (most_bad / len(loader.source)) ** size < _NEGLIGIBLE)

    if not steps or is_sure(engine.start_of(steps) - engine.start_of(steps - 1)):
        return steps
    return steps - 1 if is_sure(loader.batch_size) else 0


def _ends_of_steps(loader: Loader, epoch: int, first: int) -> Iterator[int]:
    """Yields where step `first` starts, and then where each batch that has a row ends."""
    row = loader._engine().start_of(first)
    loop = _native.Loop(loader._engine(), (epoch, row), 1)
    yield row
    while loop.next() is not None:
        yield loop.delivered()[1]
