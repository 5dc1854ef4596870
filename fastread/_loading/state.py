"""A loader's saved state, as `state_dict` returns it. docs/formats.md lists the fields."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastread._loading.mix_state import change_of_mix, describe_mix
from fastread._loading.options import FIRST_INTERLEAVE, MOST_INTERLEAVE
from fastread._plan.position import Position
from fastread._rows.chosen import RowList
from fastread._sources.source import Source

VERSION = 3
_PLAIN_VERSION = 2  # Of a state with neither `step` nor `list`.
DAMAGED = "this state is damaged; save it again, with its numbers as ints"

_MOST_COUNTS = 2**24


def describe_grouping(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a state's entries for `group_by`, of which a loader without it has none."""
    if (values := options["group_by"]) is None:
        return {}
    return {"group_by": values.digest, **{n: options[n] for n in ("group_rows", "group_block")}}


def describe_order(
    source: Source, plan: Mapping[str, Any], options: Mapping[str, Any], *, streams: bool
) -> dict[str, Any]:
    """Returns all that the order of a loader's rows depends on, as a state stores it."""
    split = [plan["world"], plan["batch_size"], plan["remainder"] or plan["drop_remainder"]]
    return {
        "data": source._identity(),
        **({"queries": queries} if (queries := source._query_hash()) else {}),
        **({"mix": mix} if (mix := describe_mix(source)) else {}),
        **describe_grouping(options),
        "shuffle": plan["shuffle"],
        "seed": plan["seed"],
        "window": (plan["window"] or "default") if streams and plan["shuffle"] else None,
        **({"interleave": plan["interleave"]} if streams and plan["shuffle"] else {}),
        "split": split if streams and plan["world"] > 1 else None,
    }


def to_state(
    position: Position,
    order: Mapping[str, Any],
    counts: Sequence[int] = (),
    *,
    step: int | None = None,
    listed: RowList | None = None,
) -> dict[str, Any]:
    """Returns the state of a position.

    `order` comes from `describe_order`, and `counts` from the engine's `counts_for_state`.
    """
    added = progress_fields(step, listed)
    state = {
        "version": VERSION if added else _PLAIN_VERSION,
        **position._asdict(),
        **order,
        **added,
    }
    if counts:
        # Bytes of the same rank lie together, since most of those are alike.
        planes = np.array(counts, "<i8").view(np.uint8).reshape(-1, 8).T.tobytes()
        state["counts"] = base64.b64encode(zlib.compress(planes)).decode()
    return state


def progress_fields(step: int | None, listed: RowList | None) -> dict[str, Any]:
    """Returns the entries of a state or a pickle for a step's number, and for an epoch's list."""
    return {
        **({} if step is None else {"step": step}),
        **({} if listed is None else {"list": {"rows": listed.rows, "hash": listed.digest}}),
    }


def progress_of(state: Mapping[str, Any]) -> tuple[int | None, RowList | None]:
    """Returns what `progress_fields` was given."""
    step, saved = state.get("step"), state.get("list")
    if step is not None and not _is_count(step):
        raise ValueError(DAMAGED)
    if saved is None:
        return step, None
    sound = isinstance(saved, Mapping) and isinstance(saved.get("hash"), str)
    if not (sound and _is_count(saved.get("rows"))):
        raise ValueError(DAMAGED)
    return step, RowList(saved["rows"], saved["hash"])


def from_state(
    state: Any, order: Mapping[str, Any], source: Source, *, any_interleave: bool
) -> Position:
    """Returns a state's position. Raises ValueError unless the state was saved with this order.

    With `any_interleave`, the caller will take on the state's; see `interleave_of`.
    """
    if not isinstance(state, Mapping) or not _is_count(state.get("version")):
        raise ValueError("this is not a fastread state; pass what loader.state_dict() returned")
    if state["version"] > VERSION:
        raise ValueError(
            f"this state has version {state['version']}, from a later release; upgrade fastread"
        )
    position = Position(*(state.get(name, -1) for name in Position._fields))
    if not all(map(_is_count, position)) or position.epochs_done > position.epoch:
        raise ValueError(DAMAGED)
    for name, own in {**order, "group_by": order.get("group_by")}.items():
        saved = interleave_of(state) if name == "interleave" else state.get(name)
        # Between epochs, nothing depends on how the last one was split.
        if saved == own or (name == "split" and position.row == 0):
            continue
        if name == "split" and 0 <= len(source) - position.row <= _most_dropped(saved):
            position = position._replace(row=len(source))
            continue
        if name == "queries" and name not in state:  # Older states and local data lack it.
            continue
        if name == "mix":  # It only explains a difference in "data".
            continue
        if name == "interleave" and any_interleave:
            continue
        problem = _PROBLEMS.get(name) or f"has {name}={saved!r}, and this loader {own!r}"
        if name == "group_by" and None in (saved, own):
            problem = "has group_by, and this loader none" if saved else "has no group_by"
        if name == "data":
            problem = change_of_mix(state.get("mix"), source) or problem
            problem += _OR_OTHER_PACKS * (source._has_packs() and "the files" in problem)
            problem += _OR_SET_SOURCE * ("step" in state)
        raise ValueError(
            f"this state {problem}. To begin its epoch anew, use set_epoch({position.epoch})"
        )
    return position


def _most_dropped(split: Any) -> int:
    """Returns how many rows may be left after an epoch's last step, for a state's `split`."""
    match split:
        case [int(world), int(batch_size), True]:
            return world * batch_size - 1
    return 0


def interleave_of(state: Mapping[str, Any]) -> int:
    """Returns how many files were read in turn, for the state of a streamed shuffle."""
    files = FIRST_INTERLEAVE if state["version"] < 2 else state.get("interleave")
    if not isinstance(files, int) or not 1 <= files <= MOST_INTERLEAVE:
        raise ValueError(DAMAGED)
    return files


def counts_of(state: Mapping[str, Any]) -> list[int]:
    """Returns the counts that `to_state` was given."""
    if state.get("counts") is None:
        return []
    try:
        inflater = zlib.decompressobj()
        planes = inflater.decompress(base64.b64decode(state["counts"]), 8 * _MOST_COUNTS)
        counts = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8")
    except (TypeError, ValueError, zlib.error):
        raise ValueError(DAMAGED) from None
    if not inflater.eof:
        raise ValueError(DAMAGED)
    return list(counts.ravel().tolist())


_OR_OTHER_PACKS = "; pack must also have the same length, split, separator and seed"
_OR_SET_SOURCE = "; if the job used set_source, give the loader that source before the state"
_PROBLEMS = {
    "data": "is from other data: the files, their order or the rows taken are not the same",
    "group_by": "was grouped by other values: the numbers in group_by are not the same",
    "queries": "is from other data: the queries of its URLs are not the same",
    "split": (
        "lies within an epoch that was streamed with another world size, batch size, remainder or "
        "drop_remainder, and which rows a rank streams depends on those; use the same"
    ),
}


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**62
