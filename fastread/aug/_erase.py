"""The step that overwrites a rectangle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastread._base.numbers import largest_finite
from fastread.aug._step import Effect, Outline, Step
from fastread.aug._value import finite, is_list, is_number


@dataclass(frozen=True, repr=False)
class Erase(Step):
    """Overwrites a random rectangle after normalising, as torchvision's `RandomErasing` does.

    Args:
        area: The range of the rectangle's share of the image, drawn uniformly.
        aspect: The range of its height over its width, drawn log-uniformly. If none of ten
            rectangles fits, nothing is erased.
        value: What the output holds there: a number, or one for each channel. `"noise"` draws each
            sample from the standard normal distribution, and needs a float dtype.

    >>> step = fr.aug.Erase(value="noise", p=0.25)
    """

    area: tuple[float, float] = (0.02, 0.33)
    aspect: tuple[float, float] = (0.3, 3.3)
    value: float | tuple[float, ...] | str = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_range("area", 0, 1)
        self._check_range("aspect", 1e-6, 1e6)
        name = self._title("value")
        given: Any = self.value
        if is_number(given):
            self._set_field("value", finite(name, given))
        elif is_list(given) and len(given) in (1, 3, 4):
            self._set_field("value", tuple(finite(name, value) for value in given))
        elif not isinstance(given, str) or given != "noise":
            raise ValueError(
                f"{name} must be a number, one for each channel, or 'noise', not {given!r}"
            )

    def _check_range(self, field: str, least: float, most: float) -> None:
        name, given = self._title(field), getattr(self, field)
        if not is_list(given) or len(given) != 2:
            cure = f"; write ({given}, {given}) to fix it" if is_number(given) else ""
            raise TypeError(f"{name} must be (low, high), not {given!r}{cure}")
        low, high = (finite(name, end) for end in given)
        if not least <= low <= high <= most:
            raise ValueError(
                f"{name} must be (low, high), from {least:g} to {most:g}, not {(low, high)}"
            )
        self._set_field(field, (low, high))

    def _check_image(self, channels: int, dtype: str) -> None:
        whole = dtype.startswith("uint")
        if isinstance(self.value, str):
            if whole:
                raise ValueError(
                    f"Erase(value='noise') writes normalised values, which {dtype} cannot hold; "
                    "give the Image dtype='float32', mean and std, or give Erase a level"
                )
            return
        values = np.ravel(self.value).tolist()
        if len(values) not in (1, channels):
            raise ValueError(
                f"Erase has {len(values)} values, but the Image has channels={channels}; "
                "give one number, or one for each channel"
            )
        most = largest_finite(dtype)
        least = 0 if whole else -most
        if not all(least <= value <= most and not (whole and value % 1) for value in values):
            raise ValueError(
                f"with dtype={dtype!r}, Erase's value must be {'a whole number ' if whole else ''}"
                f"from {least:g} to {most:g}, not {self.value}"
            )

    def _outline(self) -> Outline:
        return Outline(Effect.ERASES)

    def _fields(self) -> dict[str, Any]:
        return {
            "kind": "erase",
            "area": np.array(self.area),
            "aspect": np.array(self.aspect),
            "value": None if isinstance(self.value, str) else np.ravel(self.value),
        }
