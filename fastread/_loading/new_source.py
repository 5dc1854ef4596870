"""What `Loader.set_source` carries over from one source to the next."""

from typing import Any

from fastread._loading.grouping import GroupValues
from fastread._loading.reading import Reading
from fastread._plan.position import Position
from fastread._sources.source import Source


def next_reading(
    old: Reading, source: Source, group_by: Any, start: Position
) -> tuple[Reading, Position]:
    """Returns the reading of `source`, and where it starts if `old` would have begun at `start`."""
    options = {**old.options, "group_by": _group_values(old, source, group_by)}
    new = Reading(source, options, counted_with=old)
    new.set_interleave(old.plan["interleave"])
    if old.lists is not None and source._order is old.source._order:
        new.lists = old.lists
    if not start.row:
        return new, start
    if new.order() == old.order():  # A restored position holds, as when only the features differ.
        if old.handle.learnt is not None:
            new.handle.learn_counts(*old.handle.learnt)
        if old.lists and new.lists and (listed := old.lists.known(start.epoch)):
            new.lists.expect(start.epoch, listed)
        return new, start
    if old.ends_epoch(start):
        done = (start.epochs_done + 1) % old.epochs if old.epochs else 0
        return new, Position(start.epoch + 1, 0, done)
    raise ValueError(
        f"this loader was resumed within epoch {start.epoch}, and the new source has other rows; "
        f"finish that loop first, or leave its rest out with set_epoch({start.epoch + 1})"
    )


def _group_values(old: Reading, source: Source, group_by: Any) -> GroupValues | None:
    values: GroupValues | None = old.options["group_by"]
    if group_by is not None:
        return GroupValues.of(group_by, source)
    if values is None or source is old.source:
        return values
    if source._row_sets != old.source._row_sets and source._identity() != old.source._identity():
        raise ValueError(
            "this loader's group_by has a value for each row of its old source; pass those of the "
            "new one, as in set_source(source, group_by=source.lengths(key))"
        )
    return values
