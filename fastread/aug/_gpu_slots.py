"""The fixed sequence of choices that a DALI pipeline needs, to run whatever a recipe draws."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from fastread._plan.encoding import Node

# The CPU does an image whose draw is longer. Each slot adds operators that every batch pays for.
_MOST_STEP_SLOTS, _MOST_ERASURES = 12, 4


class GpuSlots(NamedTuple):
    """The engine puts each step that it draws into the next slot that has the step's name."""

    steps: tuple[tuple[str, ...], ...]
    erasures: int


def gpu_slots(recipe: Sequence[Node] | None) -> GpuSlots:
    """`recipe` is the `augment` field of an image's column."""
    slots = _slots_of({"kind": "compose", "steps": recipe or ()})
    steps = [tuple(sorted(names - {"erase"})) for names in slots if names != {"erase"}]
    erasures = sum("erase" in names for names in slots)
    return GpuSlots(tuple(steps[:_MOST_STEP_SLOTS]), min(erasures, _MOST_ERASURES))


def _slots_of(step: Node) -> list[set[str]]:
    inner = [_slots_of(each) for each in step.get("steps", ())]
    in_order = list(itertools.chain(*inner))
    match step["kind"]:
        case "compose":
            return in_order
        case "shuffled":
            return [set().union(*in_order)] * len(in_order)
        case "one_of":
            choices = itertools.zip_longest(*inner, fillvalue=set())
            return [set().union(*names) for names in choices] * int(step["n"])
        case "rotate" | "shear" | "translate":
            return [{"warp"}]
        # Only the engine can draw noise that depends on nothing but the row.
        case "noise":
            return []
        case "erase" if step["value"] is None:
            return []
    return [{step["kind"]}]
