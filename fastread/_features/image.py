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
from fastread._base.numbers import largest_finite
from fastread._base.redaction import redacts_errors
from fastread._features.array import shape_fields
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._features.image_framing import (
    FLIPS,
    checked_flip,
    checked_padding,
    checked_raw,
    checked_resize,
    checked_size,
)
from fastread._plan.leaf import Leaf
from fastread._rows.record_kind import TAR_SAMPLE
from fastread.aug._gpu_slots import GpuSlots, gpu_slots
from fastread.aug._recipe import checked_recipe, recipe_nodes

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True, repr=False)
class Image(KeyedFeature):
    """An image, as pixels. Its format is told from its bytes.

    It is decoded, oriented, resized, cropped and flipped, augmented, and then normalised.

    Args:
        size: An int or `(height, width)`. With `None`, the images of a batch must agree.
        channels: 1 for gray, 3 for RGB or 4 for RGBA, whatever the file has.
        crop: `None` stretches the whole image. `"center"` takes the middle region with the aspect
            of `size`, `"random"` draws a region, and `"pad"` fits the image and pads it. `"patch"`
            cuts out `size` pixels at a random place, with no resampling.
        resize: Scales the shorter side to this before a `"center"` or `"patch"` crop on whole
            pixels, as torchvision's `Resize` does. `(least, most)` draws the side.
        padding: Pixels of `fill` to add on each side before a patch is cut.
        flip: `True` mirrors half of the images from left to right, at random. `"vertical"` mirrors
            from top to bottom, `"both"` draws the two apart, and `"all"` draws one of a square's
            eight symmetries.
        raw: `(height, width, channels)`, if the value is uint8 pixels and not a file. A dimension
            may be the key of an int64 feature.
        copies: Gives `[batch, copies, ...]`, each with draws of its own, from one decoding.
        frames: Reads a list of images as a clip `[batch, frames, ...]`, all framed and augmented
            alike. Of a longer list it takes a random run if the crop is random, or else the middle.
        pad_frames: Whether a shorter list repeats its last frame. Otherwise it is a bad row.
        augment: A list of steps from `fr.aug`. They run in order, after the crop and the flip.
        dtype: uint8, uint16, float16, bfloat16 or float32. Floats run from 0 to 255 before `mean`
            and `std`, with fractions for a 16-bit image. uint16 gives the stored values.
        mean: Subtracted from each value: a number, or one for each channel.
        std: Divides each value, after `mean`.
        layout: `"HWC"` or `"CHW"`.
        device: `"gpu"` or `"gpu:N"` decodes with NVIDIA DALI, and gives a `GpuArray`. `"gpu"` is
            the framework's current GPU, or else the local rank's.
        cpu_share: The share of the rows for a GPU that the CPU decodes and augments.
        hw_decoder_load: The share of the other rows that goes to its JPEG hardware, if it has any.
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
        view: A row's images share their random draws if they have the same `view` and `copies`.
        max_pixels: An image whose header claims more is refused.
        key: The stored key, if it is not the feature's dict key. With neither, a tar's sample
            gives its one image.

    >>> image = fr.Image(8, crop="random", flip=True, dtype="float32", std=255, layout="CHW")
    >>> fr.files("pets/cat/*", image)[:].shape
    (2, 3, 8, 8)
    """

    _can_read_a_file = _decodes_image = True

    size: int | tuple[int, int] | None = None
    _: KW_ONLY
    channels: int = 3
    crop: str | None = None
    resize: int | tuple[int, int] | None = None
    padding: int = 0
    flip: bool | str = False
    raw: tuple[int | str, ...] | None = None
    copies: int | None = None
    frames: int | None = None
    pad_frames: bool = False
    augment: Any = ()
    dtype: Any = "uint8"
    mean: Any = None
    std: Any = None
    layout: str = "HWC"
    device: str = "cpu"
    cpu_share: float = 0.0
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
        self._check_flags("smooth_chroma", "orient", "pad_frames")
        self._check_background()
        self._check_framing()
        self._check_scaling()
        self._set_field("augment", checked_recipe(self.augment, self.channels, self.dtype))
        if not isinstance(self.device, str) or not re.fullmatch(r"cpu|gpu(:[0-9]+)?", self.device):
            raise ValueError(f"device must be 'cpu', 'gpu' or 'gpu:N', not {self.device!r}")
        for name in ("cpu_share", "hw_decoder_load"):
            self._set_field(name, fraction(name, getattr(self, name), zero=True))
        self._set_field("crop_fraction", fraction("crop_fraction", self.crop_fraction, zero=False))
        for name, top in (("area", 1.0), ("aspect", 1e6)):
            ends = exact_array(name, getattr(self, name), "float64")
            if ends.shape != (2,) or not 0 < ends[0] <= ends[1] <= top:
                raise ValueError(f"{name} must be (least, most), over 0 and at most {top:g}")
            self._set_field(name, tuple(ends.tolist()))
        self._check_gpu_options()

    @property
    def _output_size(self) -> tuple[int | None, int | None]:
        """The height and the width of each image, where the data does not decide them."""
        if isinstance(self.size, tuple):
            return self.size
        match self.raw:
            case (int(height), int(width), _) if self.resize is None:
                return height, width
        return None, None

    @property
    def _clip_dimensions(self) -> tuple[int, ...]:
        """The dimensions between a batch's rows and one image."""
        return tuple(count for count in (self.copies, self.frames) if count)

    @property
    def _draws(self) -> tuple[int, int | None]:
        """The same for two images of a row if they share their random draws."""
        return self.view, self.copies

    @property
    def _gpu_slots(self) -> GpuSlots:
        return gpu_slots(recipe_nodes(self.augment))

    def _is_random(self) -> bool:
        return bool(self.flip) or self.crop in ("random", "patch") or bool(self.augment)

    def _leaves(self, context: Context) -> Leaf:
        if self.frames:
            context.expect_keys(self, "store each clip as a list of images in TFRecords")
        if context.record_kind is TAR_SAMPLE and self.key is None and context.dict_key is None:
            # The first and the last of these are one member only if the sample has one image.
            first, last = ";".join(_IMAGE_MEMBERS), ";".join(reversed(_IMAGE_MEMBERS))
            return self._leaf(context, first, same_as=last)
        return self._leaf(context, context.key_for(self, self.key))

    def _leaf(self, context: Context, key: str | bytes, **more_fields: Any) -> Leaf:
        """Returns the leaf that reads `key`. For a `Sequence`, its cell is one step."""
        if any(isinstance(dim, str) for dim in self.raw or ()):
            context.expect_keys(self, "give raw= as numbers")
        height, width = self._output_size
        planar = self.layout == "CHW"
        as_given = (
            "dtype",
            "channels",
            "interpolation",
            "fill",
            "view",
            "max_pixels",
            "copies",
            "frames",
        )
        column = {
            "kind": "image" if self.device == "cpu" else "gpu_image",
            "key": key,
            "height": height,
            "width": width,
            "planar": planar,
            "crop": self.crop or "stretch",
            "crop_fraction": float(self.crop_fraction),
            "area": np.array(self.area),
            "aspect": np.array(self.aspect),
            "flip": FLIPS.index(self.flip),
            "resize": (self.resize,) * 2 if isinstance(self.resize, int) else self.resize,
            "padding": self.padding or None,
            "pad_frames": self.pad_frames or None,
            "shared": (self.copies or 1) > 1 or None,
            **(shape_fields(self.raw) if self.raw else {}),
            "augment": recipe_nodes(self.augment),
            "orient": self.orient,
            "background": self.background,
            **{name: getattr(self, name) for name in as_given},
            **more_fields,
        }
        if self.mean is not None or self.std is not None:
            column["mean"] = np.full(self.channels, self.mean or 0.0)
            column["std"] = np.full(self.channels, self.std or 1.0)
        cell = (self.channels, height, width) if planar else (height, width, self.channels)
        gpu_image = None if self.device == "cpu" else self
        if gpu_image:
            steps, erasures = self._gpu_slots
            slots = [{"steps": names} for names in steps]
            column |= {"cpu_share": self.cpu_share, "slots": slots, "erasures": erasures}
        return Leaf((column,), self.dtype, (*self._clip_dimensions, *cell), gpu_image=gpu_image)

    def _check_background(self) -> None:
        if self.background is not None:
            levels = np.array(self.background, dtype=object).ravel().tolist()
            if len(levels) not in (1, 3):
                raise ValueError(f"background must be one level or three, not {self.background!r}")
            levels = [whole_number("background", level, 0, 255) for level in levels]
            self._set_field("background", tuple(levels * (3 // len(levels))))

    def _check_framing(self) -> None:
        size = checked_size(self.size, self.crop)
        self._set_field("size", size)
        self._set_field("resize", checked_resize(self.resize, size, self.crop))
        self._set_field("padding", checked_padding(self.padding, size, self.crop))
        self._set_field("raw", checked_raw(self.raw, self.max_pixels))
        self._set_field("flip", checked_flip(self.flip, self._output_size))
        if self.resize and self.crop_fraction != Image.crop_fraction:
            raise ValueError("resize= and crop_fraction= both set the crop's scale; give only one")
        for name, most in (("copies", _MOST_COPIES), ("frames", MOST_FRAMES)):
            if getattr(self, name) is not None:
                self._set_field(name, whole_number(name, getattr(self, name), 1, most))
        if self.pad_frames and not self.frames:
            raise ValueError("pad_frames=True needs frames=, the length of a clip")

    def _check_gpu_options(self) -> None:
        if self.device == "cpu":
            return
        if self.dtype == "uint16":
            raise ValueError("a GPU decodes 8 bits, so dtype='uint16' needs device='cpu'")
        # The engine notices an overflow when it happens, and DALI does not.
        ends = (np.array([[0], [255]]) - (self.mean or 0.0)) / (self.std or 1.0)
        if np.abs(ends).max() > largest_finite(self.dtype):
            raise ValueError(f"normalised levels do not fit in {self.dtype}; check mean and std")

    def _check_scaling(self) -> None:
        for name in ("mean", "std"):
            if getattr(self, name) is None:
                continue
            if self.dtype.startswith("uint"):
                raise ValueError(f"{name} needs dtype='float32', 'float16' or 'bfloat16'")
            values = exact_array(name, getattr(self, name), "float64").ravel().tolist()
            if len(values) not in (1, self.channels):
                raise ValueError(f"{name} must be one number, or {self.channels}: got {values}")
            if not all(map(math.isfinite, values)) or (name == "std" and not all(values)):
                raise ValueError(f"mean and std must be finite, and std not 0: got {values}")
            self._set_field(name, values[0] if len(values) == 1 else tuple(values))
        expect_pixel_scale(self.mean, self.std, pixels=True)


_IMAGE_MEMBERS = ("jpg", "jpeg", "png", "webp", "avif", "tif", "tiff", "bmp", "gif", "ppm", "pgm")

# cpp/columns/framings.cc has the same limits.
_MOST_COPIES = 1024
MOST_FRAMES = 16384

_CHOICES: dict[str, tuple[Any, ...]] = {
    "channels": (1, 3, 4),
    "crop": (None, "center", "random", "pad", "patch"),
    "dtype": ("uint8", "uint16", "float16", "bfloat16", "float32"),
    "layout": ("HWC", "CHW"),
    "interpolation": ("bilinear", "bicubic", "nearest"),
}
_WHOLE_NUMBERS = (
    ("channels", 1, 4),
    ("fill", 0, 255),
    ("view", 0, 2**32),
    ("max_pixels", 1, 2**40),
)
