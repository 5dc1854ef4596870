"""Turning steps into positions, and back. With skipping, a batch of bad rows is no step."""

import bisect
import contextlib
import itertools
from collections.abc import Callable, Iterator

from fastread import _native
from fastread._loading.reading import Reading
from fastread._plan.position import Position
from fastread._rows.chosen import RowList

_NEGLIGIBLE = 1e-15  # As the chance that a shuffle fills a batch with bad rows.
_MOST_EPOCHS = 100_000
_MOST_NEW_LISTS = 1000


def position_after(reading: Reading, start: Position, steps: int) -> Position:
    """Returns the position after that many batches from `start`, in whichever loop that is."""
    if not steps:
        return start
    if reading.lists is not None and (reading.may_lose_steps or not reading.is_sized):
        return position_in_lists(reading, start, steps, _refuse_unknown_list, at_batch=False)
    if not reading.may_lose_steps:
        return advanced(reading, start, steps)
    steps_before = reading.steps_per_epoch() - reading.engine().steps_from(start.row)
    epoch, row, _ = _position_when_skipping(reading, start.epoch, steps_before + steps)
    return _in_loop(reading, start, epoch, row)


def advanced(reading: Reading, start: Position, steps: int) -> Position:
    """Returns the position that many steps on, if each of them gives a batch."""
    return _in_loop(reading, start, *reading.engine().advance(start[:2], steps, start.epochs_done))


def step_at(reading: Reading, position: Position) -> int:
    """Returns how many steps from the start of epoch 0 reach the position, if none is lost."""
    engine = reading.engine()
    steps = range(min((position.epoch + 1) * reading.steps_per_epoch(), 2**62))
    return bisect.bisect_left(steps, position[:2], key=lambda n: engine.advance((0, 0), n, 0))


def steps_between(reading: Reading, start: Position, end: Position) -> int:
    """Returns the steps from `start` to `end`, which is the start of an epoch."""
    if reading.lists is None or reading.is_sized:
        return step_at(reading, end) - step_at(reading, start)
    lists = ((epoch, reading.lists.known(epoch)) for epoch in range(start.epoch, end.epoch))
    return sum(
        reading.with_list(listed).engine().steps_from(start.row if epoch == start.epoch else 0)
        for epoch, listed in lists
        if listed is not None
    )


def position_in_lists(
    reading: Reading,
    start: Position,
    steps: int,
    unknown_list: Callable[[int], RowList],
    *,
    at_batch: bool,
) -> Position:
    """`position_after` for a `take(fn)` whose steps depend on each epoch's list.

    With `at_batch`, the result lies in the epoch of the next batch, past any that are empty.
    """
    assert reading.lists is not None
    epoch, row, new_lists = start.epoch, start.row, 0
    while steps or at_batch:
        listed = reading.lists.known(epoch)
        if listed is None or (reading.may_lose_steps and listed.numbers is None):
            listed, new_lists = unknown_list(epoch), new_lists + 1
        if new_lists > _MOST_NEW_LISTS:
            raise ValueError(
                f"that step lies over {_MOST_NEW_LISTS:,} epochs on, and take's function would "
                "have to be called for each; load a state that was saved nearer to it"
            )
        with _counting(reading.with_list(listed)) as probe:
            if reading.may_lose_steps:
                ends = list(itertools.islice(_ends_of_steps(probe, epoch, row), steps + 2))
                count = len(ends) - 1
                found = ends[min(steps, count)]
            else:
                count = probe.engine().steps_from(row)
                found = probe.engine().advance((epoch, row), steps, 0)[1]
        if steps < count:
            return _in_loop(reading, start, epoch, found)
        epoch, row, steps = epoch + 1, 0, steps - count
    return _in_loop(reading, start, epoch, row)


def _refuse_unknown_list(epoch: int) -> RowList:
    raise ValueError(
        f"the steps of epoch {epoch} depend on a list that take's function has not given; resume "
        "with load_state_dict or set_epoch, or use take(fn, rows=...) and no on_error='skip'"
    )


def _in_loop(reading: Reading, start: Position, epoch: int, row: int) -> Position:
    done = start.epochs_done + epoch - start.epoch
    return Position(epoch, row, done % reading.epochs if reading.epochs else 0)


@contextlib.contextmanager
def _counting(reading: Reading) -> Iterator[Reading]:
    probe = reading.for_counting()
    try:
        yield probe
    finally:
        probe.engine().stop()


def _position_when_skipping(reading: Reading, first_epoch: int, step: int) -> Position:
    """Returns the position that many batches on, reading only those that may be missing."""
    rows, steps, plan = reading.rows, reading.steps_per_epoch(), reading.plan
    most_bad = plan.get("max_errors", int(plan.get("max_error_share", 1) * rows))
    with _counting(reading) as probe:
        for epoch in itertools.count(first_epoch):
            sure = _sure_steps(probe, most_bad)
            if sure == steps or step < sure:
                return Position(*probe.engine().advance((epoch, 0), step, 0))
            if epoch > first_epoch and step > steps * _MOST_EPOCHS:
                break
            ends = _ends_of_steps(probe, epoch, probe.engine().start_of(sure))
            found = list(itertools.islice(ends, step - sure + 2))
            count = sure + len(found) - 1
            if step < count:
                return Position(epoch, found[step - sure])
            if not count:
                return Position(epoch)  # Every row is bad, which reading will report.
            if not (plan["shuffle"] or plan["order"]):  # All epochs are alike.
                more, step = divmod(step, count)
                row = found[step - sure] if step >= sure else probe.engine().start_of(step)
                return Position(epoch + more, row)
            step -= count
            # An epoch that has every row once shows how many bad ones any epoch has.
            has_every_row = not plan["drop_remainder"] and not plan["order"]
            if epoch == first_epoch and sure == 0 and has_every_row:
                most_bad = probe.engine().stats()["errors"]
    raise ValueError(
        f"with on_error='skip', set_step would have to read over {_MOST_EPOCHS:,} epochs; use "
        "on_error='replace'"
    )


def _sure_steps(reading: Reading, most_bad: int) -> int:
    """Returns how many of an epoch's first steps are sure to have a good row."""
    engine, steps = reading.engine(), reading.steps_per_epoch()
    order = reading.plan["order"]
    # The sources of a mix may be bad in step with each other, or one may be bad throughout.
    # Grouping may bring bad rows together too.
    random = order["kind"] == "sample" if order else reading.plan["shuffle"]
    mixed = random and not engine.streams()

    def is_sure(size: int) -> bool:
        return size > most_bad or (mixed and (most_bad / reading.rows) ** size < _NEGLIGIBLE)

    if not steps or is_sure(engine.start_of(steps) - engine.start_of(steps - 1)):
        return steps
    return steps - 1 if is_sure(reading.batch_size) else 0


def _ends_of_steps(reading: Reading, epoch: int, row: int) -> Iterator[int]:
    """Yields `row`, where a step starts, and then where each batch that has a row ends."""
    loop = _native.Loop(reading.engine(), (epoch, row), 1)
    yield row
    while loop.next() is not None:
        yield loop.delivered()[1]
