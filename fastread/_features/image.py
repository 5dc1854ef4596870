"""The Image feature."""

import math
import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from fastread._base.checks import (
    exact_array,
    expect_pixel_scale,
    fraction,
    number_type,
    whole_number,
)
from fastread._base.redaction import redacts_errors
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._plan.leaf import Leaf
from fastread.aug._recipe import checked_recipe, recipe_nodes

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True, repr=False)
class Image(KeyedFeature):
    """An encoded image, as pixels. Its format is told from its bytes.

    Args:
        size: An int or `(height, width)`. With `None`, the images of a batch must agree.
        channels: 1 for gray, 3 for RGB or 4 for RGBA, whatever the file has.
        crop: `None` stretches the whole image. `"center"` takes the middle region with the aspect
            of `size`, `"random"` draws a region, and `"pad"` fits the image and pads it.
        flip: Whether to mirror half of the images from left to right, at random.
        augment: A list of steps from `fr.aug`. They run in order, after the crop and the flip.
        dtype: uint8, uint16, float16 or float32. Floats run from 0 to 255 before `mean` and `std`,
            with fractions for a 16-bit image. uint16 gives the stored values.
        mean: Subtracted from each value: a number, or one for each channel.
        std: Divides each value, after `mean`.
        layout: `"HWC"` or `"CHW"`.
        device: `"gpu"` or `"gpu:N"` decodes with NVIDIA DALI, and gives a `GpuArray`.
        hw_decoder_load: The share of each batch that goes to a GPU's JPEG hardware, if it has any.
        smooth_chroma: Whether a GPU interpolates a JPEG's subsampled colour, as the CPU
            does. That is slower.
        interpolation: `"bilinear"` or `"bicubic"`, antialiased as in Pillow, or `"nearest"`.
        crop_fraction: The size of the center crop, as a share of the largest that fits.
        area: The range of a random crop's share of the image.
        aspect: The range of its width over its height.
        fill: The value to pad with, from 0 to 255.
        background: A gray level or `(red, green, blue)` to lay transparent images on. Otherwise
            alpha is dropped, unless `channels` is 4.
        orient: Whether to apply EXIF orientation.
        view: A row's images of one view share their random crop and flip. Others draw their own.
        max_pixels: An image whose header claims more is refused.
        key: The Example key, if it is not the feature's dict key.

    >>> image = fr.Image(8, crop="random", flip=True, dtype="float32", std=255, layout="CHW")
    >>> fr.files("pets/cat/*", image)[:].shape
    (2, 3, 8, 8)
    """

    _decodes_image = True

    size: int | tuple[int, int] | None = None
    _: KW_ONLY
    channels: int = 3
    crop: str | None = None
    flip: bool = False
    augment: Any = ()
    dtype: Any = "uint8"
    mean: Any = None
    std: Any = None
    layout: str = "HWC"
    device: str = "cpu"
    hw_decoder_load: float = 0.6
    smooth_chroma: bool = False
    interpolation: str = "bilinear"
    crop_fraction: float = 0.875
    area: tuple[float, float] = (0.08, 1.0)
    aspect: tuple[float, float] = (3 / 4, 4 / 3)
    fill: int = 0
    background: int | tuple[int, int, int] | None = None
    orient: bool = True
    view: int = 0
    max_pixels: int = 180_000_000

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("dtype", number_type("dtype", self.dtype))
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}")
        for name, least, most in _WHOLE_NUMBERS:
            self._set_field(name, whole_number(name, getattr(self, name), least, most))
        if isinstance(self.flip, str) and self.flip == "horizontal":
            self._set_field("flip", True)
        self._check_flags("flip", "smooth_chroma", "orient")
        self._check_background()
        self._check_size()
        self._check_scaling()
        self._set_field("augment", checked_recipe(self.augment, self.channels, self.dtype))
        if not isinstance(self.device, str) or not re.fullmatch(r"cpu|gpu(:[0-9]+)?", self.device):
            raise ValueError(f"device must be 'cpu', 'gpu' or 'gpu:N', not {self.device!r}")
        if self.device != "cpu" and self.dtype == "uint16":
            raise ValueError("a GPU decodes 8 bits, so dtype='uint16' needs device='cpu'")
        self._set_field(
            "hw_decoder_load", fraction("hw_decoder_load", self.hw_decoder_load, zero=True)
        )
        self._set_field("crop_fraction", fraction("crop_fraction", self.crop_fraction, zero=False))
        for name, top in (("area", 1.0), ("aspect", 1e6)):
            ends = exact_array(name, getattr(self, name), "float64")
            if ends.shape != (2,) or not 0 < ends[0] <= ends[1] <= top:
                raise ValueError(f"{name} must be (least, most), over 0 and at most {top:g}")
            self._set_field(name, tuple(ends.tolist()))

    def _is_random(self) -> bool:
        return self.flip or self.crop == "random" or bool(self.augment)

    def _leaves(self, context: Context) -> Leaf:
        height, width = self.size if isinstance(self.size, tuple) else (None, None)
        planar = self.layout == "CHW"
        as_given = ("dtype", "channels", "interpolation", "fill", "view", "max_pixels")
        column = {
            "kind": "image" if self.device == "cpu" else "gpu_image",
            "key": context.key_for(self, self.key),
            "height": height,
            "width": width,
            "planar": planar,
            "crop": self.crop or "stretch",
            "crop_fraction": float(self.crop_fraction),
            "area": np.array(self.area),
            "aspect": np.array(self.aspect),
            "flip": self.flip,
            "augment": recipe_nodes(self.augment),
            "orient": self.orient,
            "background": self.background,
            **{name: getattr(self, name) for name in as_given},
        }
        if self.mean is not None or self.std is not None:
            column["mean"] = np.full(self.channels, self.mean or 0.0)
            column["std"] = np.full(self.channels, self.std or 1.0)
        cell = (self.channels, height, width) if planar else (height, width, self.channels)
        return Leaf((column,), self.dtype, cell, gpu_image=None if self.device == "cpu" else self)

    def _check_background(self) -> None:
        if self.background is not None:
            levels = np.array(self.background, dtype=object).ravel().tolist()
            if len(levels) not in (1, 3):
                raise ValueError(f"background must be one level or three, not {self.background!r}")
            levels = [whole_number("background", level, 0, 255) for level in levels]
            self._set_field("background", tuple(levels * (3 // len(levels))))

    def _check_size(self) -> None:
        if self.size is None:
            if self.crop is not None:
                raise ValueError(f"crop={self.crop!r} needs a size, as in Image(224, crop=...)")
            return
        sides = np.array(self.size, dtype=object).ravel().tolist()
        if len(sides) != (2 if np.ndim(self.size) else 1):
            raise ValueError(f"size must be an int or (height, width), not {self.size!r}")
        sides = [whole_number("size", side, 1, 2**16) for side in sides]
        self._set_field("size", (sides[0], sides[-1]))

    def _check_scaling(self) -> None:
        for name in ("mean", "std"):
            if getattr(self, name) is None:
                continue
            if self.dtype.startswith("uint"):
                raise ValueError(f"{name} needs dtype='float32' or 'float16'")
            values = exact_array(name, getattr(self, name), "float64").ravel().tolist()
            if len(values) not in (1, self.channels):
                raise ValueError(f"{name} must be one number, or {self.channels}: got {values}")
            if not all(map(math.isfinite, values)) or (name == "std" and not all(values)):
                raise ValueError(f"mean and std must be finite, and std not 0: got {values}")
            self._set_field(name, values[0] if len(values) == 1 else tuple(values))
        expect_pixel_scale(self.mean, self.std, pixels=True)


_CHOICES: dict[str, tuple[Any, ...]] = {
    "channels": (1, 3, 4),
    "crop": (None, "center", "random", "pad"),
    "dtype": ("uint8", "uint16", "float16", "float32"),
    "layout": ("HWC", "CHW"),
    "interpolation": ("bilinear", "bicubic", "nearest"),
}
_WHOLE_NUMBERS = (
    ("channels", 1, 4),
    ("fill", 0, 255),
    ("view", 0, 2**32),
    ("max_pixels", 1, 2**40),
)
