"""The operations of torchvision's policies, as steps.

Each operation's strengths are divided into equally spaced bins, from none to the strongest.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastread.aug._amounts import Amount, Choice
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
)
from fastread.aug._combining import Identity
from fastread.aug._geometry import Rotate, Shear, Translate
from fastread.aug._step import Step


def rand_augment_steps(magnitude: int) -> list[Step]:
    return list(_space([magnitude], 31, wide=False).values())


def trivial_augment_steps() -> list[Step]:
    return list(_space(range(31), 31, wide=True).values())


def auto_augment_step(name: str, chance: float, magnitude: int = 0) -> Step:
    step = Invert() if name == "invert" else _space([magnitude], 10, wide=False)[name]
    return dataclasses.replace(step, p=chance)


def _space(magnitudes: Sequence[int], bins: int, *, wide: bool) -> dict[str, Step]:
    """Returns steps that each draw one of the bins `magnitudes`. `wide` is TrivialAugment's."""
    shares = [magnitude / (bins - 1) for magnitude in magnitudes]

    def either_way(strongest: float, neutral: float = 0) -> Amount:
        return _one_of(
            round(neutral + sign * strongest * share, 12) for share in shares for sign in (-1, 1)
        )

    slope = either_way(0.99 if wide else 0.3)
    factor = either_way(0.99 if wide else 0.9, neutral=1)
    if wide:
        lengths = (int(_float32_bin(0, 32, magnitude, bins)) for magnitude in magnitudes)
        shift = _one_of(sign * length for length in lengths for sign in (-1, 1))
    else:
        shift = either_way(150 / 331)
    units: dict[str, Any] = {"pixels": wide, "whole": True}
    bits = _one_of(round(8 - (6 if wide else 4) * share) for share in shares)
    thresholds = _one_of(math.ceil(255 * _float32_bin(1, 0, each, bins)) for each in magnitudes)
    return {
        "identity": Identity(),
        "shear_x": Shear(x=slope, slope=True, corner=True),
        "shear_y": Shear(y=slope, slope=True, corner=True),
        "translate_x": Translate(x=shift, **units),
        "translate_y": Translate(y=shift, **units),
        "rotate": Rotate(either_way(135 if wide else 30)),
        "brightness": Brightness(factor),
        "saturation": Saturation(factor),
        "contrast": Contrast(factor),
        "sharpness": Sharpness(factor),
        "posterize": Posterize(bits),
        "solarize": Solarize(thresholds),
        "auto_contrast": AutoContrast(),
        "equalize": Equalize(),
    }


def _one_of(amounts: Iterable[float]) -> Amount:
    values = list(amounts)
    return (values[0], values[0]) if len(set(values)) == 1 else Choice(values)


def _float32_bin(first: float, last: float, index: int, bins: int) -> float:
    """Returns a bin's value as PyTorch computes it: in float32, counting from the nearer end.

    The rounding error decides which level or pixel a bin gets, where its exact value is whole.
    """
    width = float(np.float32(last - first) / np.float32(bins - 1))
    value = first + width * index if index < bins // 2 else last - width * (bins - 1 - index)
    return float(np.float32(value))
