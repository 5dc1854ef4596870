"""Mask: a segmentation mask."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastread._base.checks import exact_array, number_type, whole_number
from fastread._base.redaction import redacts_errors
from fastread._features.annotation import Annotation
from fastread._features.context import Context
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class Mask(Annotation):
    """A segmentation mask, as an array `[batch, height, width]` of the numbers that are stored.

    It takes its size, orientation, crop, flip, warps, copies and frames from the row's `Image`, and
    is never blended. The file is a palette or gray image of up to 16 bits.

    Args:
        fill: The class of padding. The default is 255, unless that is foreground: then give one.
        dtype: Any number type. A class that it cannot hold is an error.
        view: The view of the image to follow, if the row's images differ.
        upright: Whether it was drawn on the image as shown, after EXIF orientation, and not on its
            stored pixels. It is needed for a turned image, unless the mask's shape tells.
        channel: `"alpha"`, for a mask that lies in the alpha channel.
        threshold: Makes levels from this one up class 1, and the rest 0. A JPEG mask needs it.
        key: The stored key, if it is not the feature's dict key.

    >>> import PIL.Image
    >>> PIL.Image.new("L", (16, 12), 7).save("mask.png")
    >>> images = fr.files(["pets/cat/1.bmp"], fr.Image(4, crop="pad"))
    >>> fr.zip(images, fr.files(["mask.png"], fr.Mask()))[0][1][:, 0]
    array([  7,   7,   7, 255], dtype=int32)
    """

    _can_read_a_file = _decodes_image = True

    _: KW_ONLY
    fill: int | None = None
    dtype: Any = "int32"
    channel: str | None = None
    threshold: int | None = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("dtype", number_type("dtype", self.dtype))
        if self.fill is not None:
            self._set_field("fill", whole_number("fill", self.fill, -(2**31), 2**31 - 1))
        exact_array("fill", 255 if self.fill is None else self.fill, self.dtype)
        if self.channel not in (None, "alpha"):
            raise ValueError(f"channel must be None or 'alpha', not {self.channel!r}")
        if self.threshold is not None:
            self._set_field("threshold", whole_number("threshold", self.threshold, 1, 2**16 - 1))

    def _leaves(self, context: Context) -> Leaf:
        image = context.image
        if image.frames:
            context.expect_keys(self, "store a list of masks for each clip in TFRecords")
        column = {
            "kind": "mask",
            "key": context.key_for(self, self.key),
            "follows": context.image_number,
            "dtype": self.dtype,
            "fill": self.fill,
            "upright": self.upright,
            "alpha": self.channel == "alpha",
            "threshold": self.threshold,
            "max_pixels": image.max_pixels,
            "copies": image.copies,
            "frames": image.frames,
            "shared": (image.copies or 1) > 1 or None,
        }
        return Leaf((column,), self.dtype, (*image._clip_dimensions, *image._output_size))
