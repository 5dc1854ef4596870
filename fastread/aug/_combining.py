"""Steps that hold other steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from fastread._base.checks import whole_number
from fastread._base.lazy import lazy
from fastread.aug._lists import (
    checked_steps,
    expect_erasing_last,
    expect_within_limits,
    outline_of,
)
from fastread.aug._step import Effect, Outline, Step


@dataclass(frozen=True, repr=False)
class Identity(Step):
    """Changes nothing. In a `OneOf`, it gives a chance of leaving the image as it is.

    >>> step = fr.aug.OneOf([fr.aug.Identity(), fr.aug.Invert(), fr.aug.Equalize()])
    """

    def _outline(self) -> Outline:
        return Outline(Effect.NONE)

    def _fields(self) -> dict[str, Any]:
        return {"kind": "compose"}


@dataclass(frozen=True, repr=False)
class _Group(Step):
    _kind: ClassVar[str]

    steps: Sequence[Step]

    def __post_init__(self) -> None:
        super().__post_init__()
        owner = type(self).__name__
        self._set_field("steps", checked_steps(owner, self.steps))
        self._check_order()
        expect_within_limits(owner, self._outline())

    def _check_order(self) -> None:
        expect_erasing_last(type(self).__name__, self.steps)

    def _inner_outline(self) -> Outline:
        return outline_of(self.steps)

    @lazy
    def _whole_outline(self) -> Outline:
        inner = self._inner_outline()
        return Outline(inner.effects, inner.depth + 1, inner.count + 1, max(inner.longest_draw, 1))

    def _outline(self) -> Outline:
        return self._whole_outline

    def _check_image(self, channels: int, dtype: str) -> None:
        for step in self.steps:
            step._check_image(channels, dtype)

    def _fields(self) -> dict[str, Any]:
        return {"kind": self._kind, "steps": [step._node() for step in self.steps]}


@dataclass(frozen=True, repr=False)
class Compose(_Group):
    """Runs `steps` in order, as one step. With `p`, either all have their turn or none has.

    >>> step = fr.aug.Compose([fr.aug.Gray(), fr.aug.Equalize()], p=0.3)
    """

    _kind = "compose"


@dataclass(frozen=True, repr=False)
class OneOf(_Group):
    """Draws `n` of `steps` with replacement, and runs them in turn. Each still has its own `p`.

    >>> step = fr.aug.OneOf([fr.aug.Gray(), fr.aug.Solarize(128), fr.aug.Blur((0.1, 2))])
    """

    _kind = "one_of"

    n: int = 1

    def __post_init__(self) -> None:
        self._set_field("n", whole_number(self._title("n"), self.n, 1))
        super().__post_init__()

    def _check_order(self) -> None:
        if not self.steps:
            raise ValueError("OneOf needs at least one step to draw")
        if self.n > 1:  # Any step can follow any other, or itself.
            expect_erasing_last(f"OneOf(n={self.n})", [*self.steps, *self.steps])

    def _inner_outline(self) -> Outline:
        return outline_of(self.steps, picks=self.n)

    def _fields(self) -> dict[str, Any]:
        return {**super()._fields(), "n": self.n}


@dataclass(frozen=True, repr=False)
class Shuffled(_Group):
    """Runs all of `steps`, in a random order.

    >>> step = fr.aug.Shuffled([fr.aug.Contrast((0.5, 1.5)), fr.aug.Solarize((128, 256))])
    """

    _kind = "shuffled"

    def _check_order(self) -> None:
        for steps in (self.steps, self.steps[::-1]):
            expect_erasing_last("Shuffled", steps)
