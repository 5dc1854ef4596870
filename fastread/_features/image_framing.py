"""Checks on the options of an Image that say how it is resized, cropped and flipped."""

from typing import Any

import numpy as np

from fastread._base.checks import flag, whole_number

LONGEST_SIDE = 2**16
FLIPS = (False, True, "vertical", "both", "all")
"""A plan holds a flip's position here."""

Size = tuple[int, int]


def checked_size(size: Any, crop: str | None) -> Size | None:
    """Returns `(height, width)`."""
    if size is not None:
        return _two_sides("size", size, "an int or (height, width)")
    if crop is not None:
        raise ValueError(f"crop={crop!r} needs a size, as in Image(224, crop=...)")
    return None


def checked_resize(resize: Any, size: Size | None, crop: str | None) -> int | Size | None:
    """Returns the shorter side, or the least and the greatest if they differ."""
    if resize is None:
        return None
    least, most = _two_sides("resize", resize, "the shorter side, or (least, most) to draw it")
    if least > most:
        raise ValueError(
            f"resize={resize!r} must be (least, most), the range of the shorter side; for a height "
            "and a width, give size"
        )
    if crop not in ("center", "patch") and (size is not None or least < most):
        raise ValueError(
            "resize= comes before a crop on whole pixels, so it needs crop='center' or "
            "crop='patch'; any other crop scales to size by itself"
        )
    return least if least == most else (least, most)


def checked_padding(padding: Any, size: Size | None, crop: str | None) -> int:
    pixels = whole_number("padding", padding, 0, LONGEST_SIDE)
    if pixels and (crop != "patch" or size is None):
        raise ValueError("padding= needs crop='patch', as in Image(32, crop='patch', padding=4)")
    if size is not None and pixels >= min(size):
        raise ValueError(
            f"with padding={pixels}, a patch could miss the image; keep it under {min(size)}"
        )
    return pixels


def checked_flip(flip: Any, size: tuple[int | None, int | None]) -> bool | str:
    """`size` is that of the output, as far as it is known."""
    if not isinstance(flip, str):
        return flag("flip", flip)
    if flip == "horizontal":
        return True
    if flip not in FLIPS:
        raise TypeError(
            "flip must be True or False, or 'horizontal', 'vertical', 'both' or 'all', not "
            f"{flip!r}"
        )
    if flip == "all" and (size[0] is None or size[0] != size[1]):
        raise ValueError("flip='all' swaps the two axes; give a square size, or use flip='both'")
    return flip


def checked_raw(raw: Any, most_pixels: int) -> tuple[int | str, ...] | None:
    """Returns `(height, width, channels)`, of which any may be a key."""
    if raw is None:
        return None
    if not isinstance(raw, tuple | list) or len(raw) not in (2, 3):
        raise ValueError(f"raw must be (height, width, channels) or (height, width), not {raw!r}")
    height, width, channels = (
        dim if isinstance(dim, str) else whole_number("a dimension of raw", dim, 1, LONGEST_SIDE)
        for dim in (*raw, 1)[:3]
    )
    if not isinstance(channels, str) and channels not in (1, 3, 4):
        raise ValueError(
            f"raw={raw!r} must be (height, width, channels), with 1, 3 or 4 channels last; store "
            "the pixels in that order"
        )
    if isinstance(height, int) and isinstance(width, int) and height * width > most_pixels:
        raise ValueError(f"raw={raw!r} is over the limit of {most_pixels} pixels; raise max_pixels")
    return height, width, channels


def _two_sides(name: str, value: Any, form: str) -> Size:
    sides = np.array(value, dtype=object).ravel().tolist()
    if len(sides) != (2 if np.ndim(value) else 1):
        raise ValueError(f"{name} must be {form}, not {value!r}")
    sides = [whole_number(name, side, 1, LONGEST_SIDE) for side in sides]
    return sides[0], sides[-1]
