"""Drawing rows side by side, as one picture."""

import colorsys
import math
from typing import Any

import numpy as np

from fastread._cli.lettering import text_and_font
from fastread._cli.scenes import Picture, Scene

_CAPTION_HEIGHT, _GAP = 16, 4
_SMALL_SIDE = 128  # Smaller pictures are enlarged by a whole factor, up to this side.
_LONGEST_LINE = 2048  # A row's pictures wrap at this many pixels.


def sheet_of(scenes: list[Scene]) -> Any:
    """Returns a Pillow image of the rows, in a grid that is about square."""
    from PIL import Image

    sides = (max(own.pixels.shape) for scene in scenes for line in scene.lines for own in line)
    zoom = max(1, _SMALL_SIDE // max(sides, default=_SMALL_SIDE))
    tiles = [_tile(scene, zoom) for scene in scenes]
    width, height = (max(tile.size[axis] for tile in tiles) + _GAP for axis in (0, 1))
    across = math.ceil(math.sqrt(len(tiles) / max(1, round(width / height))))
    down = math.ceil(len(tiles) / across)
    sheet = Image.new("RGB", (across * width - _GAP, down * height - _GAP), "white")
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % across * width, number // across * height))
    return sheet


def _tile(scene: Scene, zoom: int) -> Any:
    """Returns one row's pictures, above its caption."""
    from PIL import Image, ImageDraw

    placed, right, bottom = [], _SMALL_SIDE * (not scene.lines), -_GAP * bool(scene.lines)
    for line in scene.lines:
        x, y = 0, bottom + _GAP
        for picture in line:
            drawn = _drawn(picture, zoom)
            if x and x + drawn.width > _LONGEST_LINE:
                x, y = 0, bottom + _GAP
            placed.append((drawn, (x, y)))
            right, bottom = max(right, x + drawn.width), max(bottom, y + drawn.height)
            x += drawn.width + _GAP
    # Where a row has several pictures, a margin sets it apart from the next row.
    margin = 4 * _GAP * (len(placed) > 1)
    tile = Image.new("RGB", (right + margin, bottom + _CAPTION_HEIGHT), "white")
    for drawn, corner in placed:
        tile.paste(drawn, corner)
    text, font = text_and_font(scene.caption)
    ImageDraw.Draw(tile).text((1, bottom + 2), text, "black", font)
    return tile


def _drawn(picture: Picture, zoom: int) -> Any:
    """Returns the picture with its masks tinted and its boxes outlined."""
    from PIL import Image, ImageDraw

    pixels = picture.pixels.copy()
    for mask in picture.masks:
        classes, which = np.unique(mask, return_inverse=True)
        tints = np.array([_colour(number) for number in classes.tolist()])[
            which.reshape(mask.shape)
        ]
        pixels = np.where(mask[..., None] == 0, pixels, (pixels + tints) // 2).astype(np.uint8)
    drawn = Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1))
    draw = ImageDraw.Draw(drawn)
    for number, box in enumerate(picture.boxes):
        left, top, right, bottom = (zoom * edge for edge in box[:4])
        corners = (left, top, max(left, right - 1), max(top, bottom - 1))
        draw.rectangle(corners, outline=_colour(number), width=2)
        text, font = text_and_font(box.label)
        outline: dict[str, Any] = {"stroke_width": 1, "stroke_fill": "black"}
        draw.text((left + 3, top + 2), text, _colour(number), font, **outline)
    return drawn


def _colour(number: int) -> tuple[int, ...]:
    """Returns a class's colour. Neighbouring numbers get hues that lie far apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.618 % 1, 0.9, 1))
