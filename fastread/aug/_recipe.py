"""What `Image` asks about its `augment` list."""

from typing import Any

from fastread._plan.encoding import Node
from fastread.aug._lists import (
    checked_steps,
    expect_erasing_last,
    expect_within_limits,
    outline_of,
)
from fastread.aug._step import Effect, Step


def checked_recipe(augment: Any, channels: int, dtype: str) -> tuple[Step, ...]:
    """Returns an Image's `augment` as a tuple. Steps that cannot apply to the Image are refused."""
    steps = () if augment is None else checked_steps("augment", augment)
    expect_within_limits("augment", outline_of(steps))
    expect_erasing_last("augment", steps)
    for step in steps:
        if dtype == "uint16" and step._outline().effects & Effect.CHANGES_PIXELS:
            raise ValueError(
                f"{type(step).__name__} works on 8-bit pixels, but dtype='uint16' asks for the "
                "stored values; use dtype='uint8' or a float dtype"
            )
        step._check_image(channels, dtype)
    return steps


def moves_pixels(steps: tuple[Step, ...]) -> bool:
    """Says whether there is a geometric step among these, at any depth."""
    return Effect.MOVES in outline_of(steps).effects


def recipe_nodes(steps: tuple[Step, ...]) -> list[Node] | None:
    """Returns the `augment` field of an image's column in the plan."""
    return [step._node() for step in steps] or None
