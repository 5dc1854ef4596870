"""The operations of timm's RandAugment with `inc1`, as steps.

Each operation draws a magnitude from a normal distribution, clips it to 0 to 10, and takes an
amount that is linear in it. So each amount is a clipped normal too.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

from fastread.aug._amounts import Amount, Normal
from fastread.aug._colour import (
    AutoContrast,
    Brightness,
    Contrast,
    Equalize,
    Invert,
    Posterize,
    Saturation,
    Sharpness,
    Solarize,
    SolarizeAdd,
)
from fastread.aug._combining import OneOf
from fastread.aug._geometry import Rotate, Shear, Translate
from fastread.aug._step import Step


def timm_steps(magnitude: int, spread: float) -> list[Step]:
    def linear(start: float, reach: float, bias: float = 0) -> Amount:
        """Returns an amount that is `start` at magnitude 0, and `start + reach` at 10."""
        mean = round(start + reach * magnitude / 10 + bias, 12)
        if not spread:
            return (mean, mean)
        low, high = sorted((start, round(start + reach, 12)))
        return Normal(mean, round(abs(reach) * spread / 10, 12), low, high)

    def whole(start: int, reach: int) -> Amount:
        """As `linear`, with the distance from `start` rounded down to a whole number."""
        if not spread:
            return (start + int(reach * magnitude / 10),) * 2
        # A step rounds a Normal's draw to the nearest whole number, so the mean moves by a half.
        return linear(start, reach, bias=-0.5 if reach > 0 else 0.5)

    def either_way(make: Callable[[Amount], Step], reach: float, neutral: float = 0) -> Step:
        return OneOf([make(linear(neutral, -reach)), make(linear(neutral, reach))])

    shear = partial(Shear, slope=True, corner=True)
    steps = [
        AutoContrast(),
        Equalize(),
        Invert(),
        either_way(Rotate, 30),
        Posterize(whole(4, -4)),
        # A threshold with a fraction inverts the same levels as the next whole number.
        Solarize(linear(256, -256)),
        SolarizeAdd(whole(0, 110)),
        *(either_way(step, 0.9, 1) for step in (Saturation, Contrast, Brightness, Sharpness)),
        either_way(lambda slope: shear(x=slope), 0.3),
        either_way(lambda slope: shear(y=slope), 0.3),
        either_way(lambda shift: Translate(x=shift), 0.45),
        either_way(lambda shift: Translate(y=shift), 0.45),
    ]
    return [dataclasses.replace(step, p=0.5) for step in steps]
