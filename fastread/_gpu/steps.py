"""The steps of `fr.aug` as DALI operators, with the formulas of cpp/image/augment.

Each takes uint8 pixels with the channels last, and the `values` of the engine's GpuOperation.
"""

from collections.abc import Callable

from nvidia.dali import fn, math, types

from fastread._features.image import Image
from fastread._gpu.branches import Node

Step = Callable[[Node, Node], Node]

_WHITE = types.Constant(255, types.UINT8)
_PLANE = {"axes": (0, 1), "keep_dims": True}
_NUDGE = 1e-3  # So that a whole number which float32 misses by a hair is not rounded down.


def steps_for(image: Image) -> dict[str, Step]:
    """Returns the function for each name that a slot can have."""

    def luma(pixels: Node) -> Node:
        if image.channels == 3:
            pixels = fn.color_space_conversion(pixels, image_type=types.RGB, output_type=types.GRAY)
        return _floats(pixels)

    def contrast(pixels: Node, values: Node) -> Node:
        return _blend(math.floor(fn.reductions.mean(luma(pixels)) + 0.5), pixels, values[0])

    def warp(pixels: Node, values: Node) -> Node:
        return fn.warp_affine(
            pixels, matrix=fn.reshape(values, shape=(2, 3)), fill_value=image.fill
        )

    return {
        "brightness": lambda pixels, values: _levels(math.floor(pixels * values[0])),
        "contrast": contrast,
        "saturation": lambda pixels, values: _blend(luma(pixels), pixels, values[0]),
        "gray": lambda pixels, _: _blend(luma(pixels), pixels, 0),
        "sharpness": _sharpen,
        "hue": _shift_hue,
        "posterize": lambda pixels, values: pixels & _levels(256 - 2 ** (8 - values[0])),
        "solarize": lambda pixels, values: pixels ^ ((pixels >= values[0]) * _WHITE),
        "solarize_add": lambda pixels, values: _levels(pixels + (pixels < 128) * values[0]),
        "invert": lambda pixels, _: pixels ^ _WHITE,
        "auto_contrast": _stretch_contrast,
        "equalize": _equalize,
        "blur": lambda pixels, values: fn.gaussian_blur(pixels, sigma=values[0]),
        "warp": warp,
    }


def _floats(values: Node) -> Node:
    return fn.cast(values, dtype=types.FLOAT)


def _levels(values: Node) -> Node:
    """Rounds and clamps."""
    return fn.cast(values, dtype=types.UINT8)


def _blend(base: Node, pixels: Node, factor: Node) -> Node:
    return _levels(math.floor(base + (pixels - base) * factor))


def _sharpen(pixels: Node, values: Node) -> Node:
    # So wide a Gaussian is the mean of 3 by 3 pixels, to which Pillow's filter adds the middle one.
    mean = fn.gaussian_blur(pixels, sigma=1e4, window_size=3, dtype=types.FLOAT)
    # The outermost pixels stay as they are. Each region is centred on the middle of one edge.
    smoothing = fn.erase(
        (mean - pixels) * (9 / 13),
        anchor=(0, 0.5, 1, 0.5, 0.5, 0, 0.5, 1),
        shape=(2, 2**17, 2, 2**17, 2**17, 2, 2**17, 2),
        axis_names="HW",
        normalized_anchor=True,
        centered_anchor=True,
    )
    return _blend(math.floor(pixels + smoothing + 0.5), pixels, values[0])


def _shift_hue(pixels: Node, values: Node) -> Node:
    """Goes through Pillow's 8-bit HSV. DALI's own operator turns colours in another space."""
    floats = _floats(pixels)
    red, green, blue = (floats[:, :, at : at + 1] for at in range(3))
    high = math.max(red, math.max(green, blue))
    chroma = high - math.min(red, math.min(green, blue))
    is_red = red == high
    is_green = (green == high) & (red < high)
    is_blue = (is_red | is_green) ^ True
    sixths = (
        is_red * (green - blue)
        + is_green * (blue - red + 2 * chroma)
        + is_blue * (red - green + 4 * chroma)
    ) / math.max(chroma, 1)
    turn = values[0] * 255
    shift = math.floor(math.max(turn, 0)) - math.floor(math.max(-turn, 0))
    hue = math.floor((sixths + (sixths < 0) * 6.0) * (255 / 6) + _NUDGE) + shift
    sixths = (hue - 256 * math.floor(hue / 256)) * (6 / 255)
    depth = high * math.floor(chroma * 255 / math.max(high, 1) + _NUDGE) / 255
    # How far each channel is from its lowest, going round the colour circle.
    from_lowest = fn.cat(*(math.fabs(sixths - at) for at in (3, 5, 1)), axis=2)
    from_lowest = math.min(from_lowest, 6 - from_lowest)
    return _levels(high - depth * math.clamp(2 - from_lowest, 0, 1))


def _stretch_contrast(pixels: Node, _: Node) -> Node:
    low, high = (_floats(end(pixels, **_PLANE)) for end in (fn.reductions.min, fn.reductions.max))
    flat = low == high
    scale = 255 / math.max(high - low, 1)
    return _levels(math.floor((pixels - low) * scale + (flat * low + _NUDGE)))


def _equalize(pixels: Node, _: Node) -> Node:
    """Pillow maps a level by the count of darker pixels, and DALI by that of those no lighter."""
    spread = fn.equalize(pixels ^ _WHITE) ^ _WHITE
    below_top = _floats(pixels < fn.reductions.max(pixels, **_PLANE))
    pixels_per_level = fn.reductions.sum(below_top, **_PLANE) / 255
    # Pillow rounds that down, and changes nothing if it comes to 0.
    whole = math.floor(pixels_per_level)
    scale = (whole > 0) * pixels_per_level / math.max(whole, 1)
    return _levels(spread * scale + pixels * (whole == 0))
