"""TFDS's syntax for splits, such as "train[:90%]+test", and the shards that it asks for."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

_PART = re.compile(r"(?P<name>[\w-]+)(?:\[(?P<slice>[^\]]+)\])?")
_BOUND = re.compile(r"(?:(?P<number>-?[0-9_.]{1,40})(?P<unit>%|shard)?)?")
_EXAMPLES = "'train', 'train[:90%]', 'train[10:20]', 'train[3shard]', 'train+test' or 'all'"


class ShardSlice(NamedTuple):
    """`take` records of one shard, after its first `skip`."""

    split: str
    shard: int
    records: int
    """In the whole shard."""
    skip: int
    take: int


def shard_slices(
    spec: str, splits: Collection[str], lengths_of: Callable[[str], list[int]]
) -> list[ShardSlice]:
    """Returns the pieces of shards that `spec` asks for, in order, and without empty ones."""
    slices: list[ShardSlice] = []
    for part in [spec] if spec in splits else re.split(r"\+", spec):
        for name, bounds in _parsed(part.strip(), splits):
            lengths = lengths_of(name)
            start, stop = _rows(part.strip(), bounds, lengths) if bounds else (0, sum(lengths))
            slices += _cut(name, lengths, start, stop)
    if not slices:
        raise ValueError(f"the split {spec!r} has no rows; ask for a wider slice or another split")
    return slices


def _not_understood(part: str) -> ValueError:
    return ValueError(f"the split {part!r} cannot be understood; write it like {_EXAMPLES}")


def _parsed(part: str, splits: Collection[str]) -> list[tuple[str, str | None]]:
    """Returns the name of each split that a part means, with the text between its brackets."""
    if part in splits:
        return [(part, None)]
    if not (found := _PART.fullmatch(part)):
        raise _not_understood(part)
    if found["name"] == "all":
        if found["slice"]:
            raise ValueError("'all' takes no slice; slice each split, as in 'train[:5%]+test[:5%]'")
        return [(name, None) for name in splits]
    if found["name"] not in splits:
        raise ValueError(f"there is no split {found['name']!r}; choose from {list(splits)}")
    return [(found["name"], found["slice"])]


def _rows(part: str, text: str, lengths: list[int]) -> tuple[int, int]:
    """Returns the first row of a slice, and the row after its last."""
    bounds = [found for each in text.split(":") if (found := _BOUND.fullmatch(each))]
    if len(bounds) != text.count(":") + 1 or len(bounds) > 2 or text == ":":
        raise _not_understood(part)
    units = {bound["unit"] for bound in bounds} - {None}
    if len(units) > 1 or (len(bounds) == 1 and units != {"shard"}):
        raise _not_understood(part)
    unit, rows = next(iter(units), None), sum(lengths)
    try:
        read = float if unit == "%" else int
        numbers: list[Any] = [b["number"] and read(b["number"]) for b in bounds]
    except ValueError:
        raise _not_understood(part) from None
    limits = {"%": (100, "percent"), "shard": (len(lengths), "shards"), None: (rows, "rows")}
    most, what = limits[unit]
    if len(numbers) == 1:
        numbers.append(numbers[0] + 1)
    start, stop = numbers
    # As in TFDS, a run of shards may reach past either end.
    farthest = (start or 0) if unit == "shard" else max(abs(start or 0), abs(stop or 0))
    if farthest > most:
        raise ValueError(f"{part!r} goes past the split's {most:,} {what}; use a smaller bound")
    if unit == "shard":
        return sum(lengths[: start or 0]), sum(lengths[: stop or None])
    if unit == "%":
        start, stop = (n if n is None else round(n * rows / 100.0) for n in numbers)
    return slice(start, stop).indices(rows)[:2]


def _cut(split: str, lengths: list[int], start: int, stop: int) -> Iterator[ShardSlice]:
    first = 0
    for shard, records in enumerate(lengths):
        skip = max(start - first, 0)
        if (take := min(stop - first, records) - skip) > 0:
            yield ShardSlice(split, shard, records, skip, take)
        first += records
