"""The base class of steps."""

import enum
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from fastread._base.checks import fraction
from fastread._plan.encoding import Node
from fastread.aug._value import Value


class Effect(enum.Flag):
    """What a step may do to an image."""

    NONE = 0
    RECOLOURS = enum.auto()
    MOVES = enum.auto()
    ERASES = enum.auto()
    CHANGES_PIXELS = RECOLOURS | MOVES


@dataclass(frozen=True)
class Outline:
    """A step's effects and size, with all the steps inside it."""

    effects: Effect
    depth: int = 1
    count: int = 1
    longest_draw: int = 1
    """The most steps that one image can get. Steps that only hold others do not count."""


@dataclass(frozen=True, repr=False)
class Step(Value, ABC):
    """The base of all steps. To make a step of your own, combine the others.

    Attributes:
        p: The chance that the step runs on an image.

    >>> isinstance(fr.aug.Invert(p=0.1), fr.aug.Step)
    True
    """

    p: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        self._set_field("p", fraction(self._title("p"), self.p, zero=True))

    @abstractmethod
    def _outline(self) -> Outline: ...

    @abstractmethod
    def _fields(self) -> dict[str, Any]:
        """Returns the step's node in the plan, without its chance."""

    def _check_image(self, channels: int, dtype: str) -> None:
        """Raises ValueError if the step cannot apply to such an image."""

    def _node(self) -> Node:
        return {**self._fields(), "p": None if self.p == 1 else self.p}
