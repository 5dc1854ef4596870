"""Augmentation steps, for `fr.Image(augment=[...])`. They run on the loader's native threads.

>>> steps = [fr.aug.RandAugment(2, 9), fr.aug.Erase(p=0.25)]
>>> fr.files("pets/cat/*", fr.Image(8, crop="random", augment=steps))[:].shape
(2, 8, 8, 3)
"""

from fastread._base.public_names import publish
from fastread.aug._amounts import Choice, Normal
from fastread.aug._colour import (
    AutoContrast,
    Blur,
    Brightness,
    Contrast,
    Equalize,
    Gray,
    Hue,
    Invert,
    Noise,
    Posterize,
    Saturation,
    Sharpness,
    Solarize,
    SolarizeAdd,
)
from fastread.aug._combining import Compose, Identity, OneOf, Shuffled
from fastread.aug._erase import Erase
from fastread.aug._geometry import Rotate, Shear, Translate
from fastread.aug._policies import AutoAugment, ColorJitter, RandAugment, TrivialAugment
from fastread.aug._step import Step

__all__ = [
    "AutoAugment",
    "AutoContrast",
    "Blur",
    "Brightness",
    "Choice",
    "ColorJitter",
    "Compose",
    "Contrast",
    "Equalize",
    "Erase",
    "Gray",
    "Hue",
    "Identity",
    "Invert",
    "Noise",
    "Normal",
    "OneOf",
    "Posterize",
    "RandAugment",
    "Rotate",
    "Saturation",
    "Sharpness",
    "Shear",
    "Shuffled",
    "Solarize",
    "SolarizeAdd",
    "Step",
    "Translate",
    "TrivialAugment",
]

publish(globals())
