"""Checks on a list of steps, whether an Image or another step holds it."""

from collections.abc import Sequence
from typing import Any

from fastread.aug._step import Effect, Outline, Step

# The engine has the same limits, in cpp/image/augment/steps.h and steps.cc.
MOST_DEPTH = 8
MOST_STEPS = 1024
MOST_DRAWN = 64


def checked_steps(owner: str, steps: Any) -> tuple[Step, ...]:
    """Returns a list of steps, or a single step, as a tuple. `owner` is what errors call it."""
    if not isinstance(steps, list | tuple):
        steps = (steps,)
    if len(steps) > MOST_STEPS:
        raise _too_many(owner, len(steps))
    for step in steps:
        if not isinstance(step, Step):
            raise TypeError(f"{owner} takes a list of steps from fr.aug, {_cure_for(step)}")
    return tuple(steps)


def _cure_for(stranger: Any) -> str:
    if isinstance(stranger, type) and issubclass(stranger, Step):
        return f"not a class; write fr.aug.{stranger.__name__}(...)"
    if isinstance(stranger, list | tuple):
        return "not a list of lists; join the lists, or write fr.aug.Compose([...])"
    if callable(stranger):
        name = getattr(stranger, "__name__", type(stranger).__name__)
        return (
            f"which run on native threads, so it cannot call {name}; "
            "use the step that does the same, or call it in source.map(...)"
        )
    return f"as in [fr.aug.RandAugment(2, 9)], not {stranger!r}"


def _too_many(owner: str, count: int) -> ValueError:
    return ValueError(
        f"{owner} has {count} steps in all, and the limit is {MOST_STEPS}; "
        "one step with a range or a Choice can stand for many with fixed amounts"
    )


def outline_of(steps: Sequence[Step], *, picks: int | None = None) -> Outline:
    """Returns the outline of steps that all run, or of which `picks` are drawn with replacement."""
    parts = [step._outline() for step in steps]
    effects = Effect.NONE
    for part in parts:
        effects |= part.effects
    draws = [part.longest_draw for part in parts]
    return Outline(
        effects,
        depth=max((part.depth for part in parts), default=0),
        count=sum(part.count for part in parts),
        longest_draw=sum(draws) if picks is None else picks * max(draws),
    )


def expect_within_limits(owner: str, outline: Outline) -> None:
    if outline.depth > MOST_DEPTH:
        raise ValueError(
            f"{owner} nests steps {outline.depth} deep, and the limit is {MOST_DEPTH}; "
            "put them in flatter lists"
        )
    if outline.count > MOST_STEPS:
        raise _too_many(owner, outline.count)
    if outline.longest_draw > MOST_DRAWN:
        raise ValueError(
            f"{owner} can run {outline.longest_draw} steps on one image, and the limit is "
            f"{MOST_DRAWN}; use fewer, or choose between them with OneOf"
        )


def expect_erasing_last(owner: str, steps: Sequence[Step]) -> None:
    """Refuses steps that run in this order, if one may change pixels after another has erased."""
    erased = False
    for step in steps:
        effects = step._outline().effects
        if erased and effects & Effect.CHANGES_PIXELS:
            raise ValueError(
                f"in {owner}, {type(step).__name__} could run after Erase, but erasing happens "
                "after normalising; put Erase at the end of the Image's augment list"
            )
        erased = erased or Effect.ERASES in effects
