"""Amounts: the distributions from which a step draws its strength."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastread._plan.encoding import Node
from fastread.aug._value import Value, finite, is_list, is_number

MOST_CHOICES = 256


@dataclass(frozen=True, repr=False)
class Choice(Value):
    """An amount that is one of a list of numbers, each as likely as the others.

    >>> fr.aug.Rotate(fr.aug.Choice([0, 90, 180, 270]))
    fr.aug.Rotate(degrees=fr.aug.Choice(values=(0, 90, 180, 270)))
    """

    values: tuple[float, ...] | list[float]

    def __post_init__(self) -> None:
        if not is_list(self.values):
            raise TypeError(f"Choice takes a list of numbers, not {self.values!r}")
        if not 1 <= len(self.values) <= MOST_CHOICES:
            raise ValueError(
                f"Choice takes 1 to {MOST_CHOICES} numbers, not {len(self.values)}; "
                "for any amount between two ends, give the step (low, high)"
            )
        name = "each of Choice's values (OneOf chooses between steps)"
        self._set_field("values", tuple(finite(name, value) for value in self.values))


@dataclass(frozen=True, repr=False)
class Normal(Value):
    """An amount from a normal distribution. A draw below `low` or above `high` becomes that end.

    >>> fr.aug.Rotate(fr.aug.Normal(0, 10, -30, 30))
    fr.aug.Rotate(degrees=fr.aug.Normal(mean=0, std=10, low=-30, high=30))
    """

    mean: float
    std: float
    low: float
    high: float

    def __post_init__(self) -> None:
        for name in ("mean", "std", "low", "high"):
            self._set_field(name, finite(self._title(name), getattr(self, name)))
        if self.std < 0:
            raise ValueError(f"Normal's std must be at least 0, not {self.std}")
        if self.low > self.high:
            raise ValueError(f"Normal's low, {self.low}, is above its high, {self.high}; swap them")


Amount: TypeAlias = tuple[float, float] | Choice | Normal


@dataclass(frozen=True)
class Scale:
    """The values that an argument may take."""

    least: float
    most: float
    meaning: str
    """What the numbers count, for errors."""
    neutral: float = 0
    """The value that changes nothing."""
    whole: bool = False

    def checked(self, name: str, amount: Any) -> Amount:
        """Returns the amount in its hashable form. `name` is what errors call it."""
        if is_number(amount):
            raise TypeError(f"{name} must be a range, not one number; {self._cure(name, amount)}")
        if isinstance(amount, Choice | Normal):
            result: Amount = amount
        elif is_list(amount) and len(amount) == 2:
            result = low, high = finite(name, amount[0]), finite(name, amount[1])
            if low > high:
                raise ValueError(f"{name} must be (low, high); write ({high}, {low})")
        else:
            raise TypeError(
                f"{name} must be (low, high), an fr.aug.Choice or an fr.aug.Normal, not {amount!r}"
            )
        for value in stated_values(result):
            if not self.least <= value <= self.most or (self.whole and value != int(value)):
                raise ValueError(
                    f"{name} must be {'a whole number ' if self.whole else ''}from {self.least} "
                    f"to {self.most}, not {value}; it is {self.meaning}"
                )
        return result

    def _cure(self, name: str, number: Any) -> str:
        """Names the ranges that a bare number may have been meant as."""
        value = finite(name, number)
        if not self.least <= value <= self.most:
            return f"write (low, high), from {self.least} to {self.most}; it is {self.meaning}"
        low = max(self.neutral - abs(value), self.least)
        high = min(self.neutral + abs(value), self.most)
        return f"write ({low:g}, {high:g}) for a spread, or ({value:g}, {value:g}) to fix it"


def stated_values(amount: Amount) -> tuple[float, ...]:
    """Returns an amount's ends, or its choices. No draw lies outside them."""
    if isinstance(amount, Choice):
        return tuple(amount.values)
    return (amount.low, amount.high) if isinstance(amount, Normal) else amount


def amount_node(amount: Amount | None) -> Node | None:
    if amount is None:
        return None
    if isinstance(amount, Choice):
        return {"choices": np.array(amount.values)}
    normal = np.array([amount.mean, amount.std]) if isinstance(amount, Normal) else None
    return {"range": np.array(stated_values(amount)), "normal": normal}
