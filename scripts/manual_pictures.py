"""Draws the manual's pictures of crops, flips, augmentation steps and Mixup, into docs/pictures.

Each file's EXIF description lists its captions, so that a test can tell which steps have a picture.
"""

import argparse
import colorsys
import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

import fastread as fr

Cell = tuple[str, list[Any]]
"""A caption, and the arrays of pixels that stand above it."""

WIDTH, HEIGHT = 160, 120
SHEET_WIDTH, GAP, CAPTION = 5 * WIDTH + 6 * 8, 8, 22
FINE = 8  # The scenes are drawn this many times as large, for smooth edges.

# Each caption is the code that makes its picture.
SINGLE_STEPS = {
    "colour": [
        "Identity()",
        "Brightness((1.4, 1.4))",
        "Contrast((0.5, 0.5))",
        "Saturation((2.5, 2.5))",
        "Hue((0.25, 0.25))",
        "Sharpness((6, 6))",
        "Blur((2, 2))",
        "Noise((20, 20))",
        "Posterize(2)",
        "Gray()",
        "Solarize(128)",
        "SolarizeAdd((80, 80))",
        "AutoContrast()",
        "Equalize()",
        "Invert()",
    ],
    "geometry": [
        "Identity()",
        "Rotate((20, 20))",
        "Shear(x=(20, 20))",
        "Shear(y=(20, 20))",
        "Translate(x=(0.2, 0.2))",
        "Translate(y=(0.2, 0.2))",
        "Erase()",
        "Erase(value='noise')",
    ],
}
DRAWN_STEPS = {
    "combining": [
        "OneOf([Gray(), Invert(), Rotate((20, 20))])",
        "Shuffled([Invert(), Rotate((20, 20))])",
        "Compose([Gray(), Equalize()], p=0.5)",
    ],
    "policies": [
        "ColorJitter(0.4, 0.4, 0.4, 0.1)",
        "RandAugment(2, 9)",
        "RandAugment(2, 9, style='timm', spread=0.5)",
        "TrivialAugment()",
        "AutoAugment()",
    ],
}
FRAMINGS = [
    ("Image(96)", 1),
    ("Image(96, crop='pad')", 1),
    ("Image(96, crop='center')", 1),
    ("Image(96, resize=160, crop='center')", 1),
    ("Image(96, crop='random')", 8),
    ("Image(96, resize=96, crop='patch', padding=16)", 8),
    ("Image(96, flip=True)", 2),
    ("Image(96, flip='vertical')", 2),
    ("Image(96, flip='both')", 4),
    ("Image(96, flip='all')", 8),
]
MIXUPS = ["Mixup(2, alpha=4)", "Mixup(2, cutmix=4)"]


class Canvas:
    """Takes coordinates in pixels of the manual's pictures."""

    def __init__(self, top: tuple[int, ...], bottom: tuple[int, ...]) -> None:
        gradient = np.linspace(top, bottom, HEIGHT * FINE)[:, None].repeat(WIDTH * FINE, 1)
        self.image = Image.fromarray(gradient.astype(np.uint8))
        self.draw = ImageDraw.Draw(self.image)

    def polygon(self, colour: Any, *xy: float) -> None:
        self.draw.polygon([FINE * value for value in xy], colour)

    def rectangle(self, colour: Any, x: float, y: float, width: float, height: float) -> None:
        self.polygon(colour, x, y, x + width, y, x + width, y + height, x, y + height)

    def disc(self, colour: Any, x: float, y: float, radius: float) -> None:
        self.draw.circle((FINE * x, FINE * y), FINE * radius, colour)


def farm() -> Image.Image:
    """Has a rainbow for hue, a sky for tone, bricks and furrows for texture, and a signpost."""
    canvas = Canvas((50, 110, 200), (255, 250, 235))
    canvas.disc((255, 225, 90), 20, 18, 10)
    for band in range(18):
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(band / 22, 0.65, 1))
        reach = 62 - band * 0.7
        corners = [FINE * value for value in (105 - reach, 76 - reach, 105 + reach, 76 + reach)]
        canvas.draw.arc(corners, 180, 360, colour, FINE)
    canvas.polygon((85, 90, 115), 0, 80, 0, 62, 28, 36, 46, 58, 56, 50, 90, 80)
    canvas.polygon((245, 245, 250), 28, 36, 37, 47, 31, 45, 27, 50, 23, 45, 17, 46)
    canvas.rectangle((110, 165, 70), 0, 76, WIDTH, 44)
    for x in range(-400, 500, 24):
        canvas.polygon((55, 105, 45), 60 + x / 4, 76, 63 + x / 4, 76, 72 + x, 120, 60 + x, 120)
    canvas.rectangle((225, 210, 190), 96, 66, 48, 36)
    for row, column in itertools.product(range(9), range(7)):
        left = 96 + 8 * column - 4 * (row % 2)
        width = min(left + 7.2, 144) - max(left, 96)
        red = 160 + 17 * ((3 * row + column) % 4)
        canvas.rectangle((red, 75, 55), max(left, 96), 66.4 + 4 * row, max(width, 0), 3.2)
    canvas.polygon((50, 40, 45), 91, 67, 120, 46, 149, 67)
    canvas.rectangle((25, 50, 110), 103, 82, 11, 20)
    canvas.rectangle((255, 235, 150), 124, 76, 13, 11)
    canvas.rectangle((70, 45, 25), 30, 84, 4, 30)
    canvas.polygon((250, 240, 215), 10, 82, 52, 82, 64, 91, 52, 100, 10, 100)
    font = ImageFont.load_default(13 * FINE)
    canvas.draw.text((33 * FINE, 91 * FINE), "FARM", "black", font, "mm", stroke_width=2)
    # A narrow range of levels leaves AutoContrast and Equalize something to do.
    return canvas.image.point(lambda level: 35 + level * 0.68)


def boat() -> Image.Image:
    """A second class, for Mixup."""
    canvas = Canvas((15, 15, 60), (190, 90, 120))
    canvas.disc((240, 240, 220), 130, 24, 12)
    canvas.rectangle((15, 45, 90), 0, 84, WIDTH, 36)
    for row, x in itertools.product(range(6), range(0, WIDTH, 24)):
        canvas.rectangle((90, 140, 190), x + row * 7 % 24, 88 + 5.5 * row, 11, 1.2)
    canvas.polygon((250, 250, 250), 68, 14, 68, 80, 30, 80)
    canvas.polygon((250, 170, 40), 72, 24, 72, 80, 102, 80)
    canvas.polygon((190, 40, 40), 26, 84, 110, 84, 96, 100, 38, 100)
    return canvas.image


def evaluated(code: str, module: Any) -> Any:
    return eval(code, {name: getattr(module, name) for name in module.__all__})


def different_draws(path: Path, image: fr.Image, most: int) -> list[Any]:
    draws = fr.files([path] * 8 * most, image)[:]
    return list({draw.tobytes(): draw for draw in draws}.values())[:most]


def augmented(path: Path, step: str, count: int) -> Cell:
    """The pixels are normalised and then restored, because Erase works on normalised values."""
    mean, std = fr.IMAGENET_MEAN, fr.IMAGENET_STD
    steps = [evaluated(step, fr.aug)]
    image = fr.Image((HEIGHT, WIDTH), augment=steps, dtype="float32", mean=mean, std=std)
    return step, [draw * std + mean for draw in different_draws(path, image, count)]


def mixed(paths: list[Path], code: str) -> Cell:
    features = {"image": fr.Image((HEIGHT, WIDTH), dtype="float32")}
    source = fr.files(paths, features, columns={"label": [0, 1]})
    batches = list(fr.Loader(source, 2, epochs=5, mixup=evaluated(code, fr)))
    targets = ", ".join("[{:.2f}, {:.2f}]".format(*batch["label"][0]) for batch in batches)
    return f"{code}, with the targets {targets}", [batch["image"][0] for batch in batches]


def save_sheet(path: Path, cells: list[Cell]) -> None:
    """Lays the cells out from left to right, in as many lines as they need."""
    sheet, font = Image.new("RGB", (SHEET_WIDTH, 2000), "white"), ImageFont.load_default(12)
    draw, x, y, bottom = ImageDraw.Draw(sheet), GAP, GAP, 0
    for caption, arrays in cells:
        height, width, _ = arrays[0].shape
        room = max(len(arrays) * (width + GAP), round(font.getlength(caption)) + 2 * GAP)
        if x + room > SHEET_WIDTH:
            x, y = GAP, bottom
        for number, array in enumerate(arrays):
            pixels = array.round().clip(0, 255).astype(np.uint8)
            sheet.paste(Image.fromarray(pixels), (x + number * (width + GAP), y))
        draw.text((x, y + height + 2), caption, "black", font)
        x, bottom = x + room, y + height + CAPTION + GAP
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "\n".join(caption for caption, _ in cells)
    sheet.crop((0, 0, SHEET_WIDTH, bottom - GAP)).save(path, quality=85, exif=exif)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/pictures")
    out = parser.parse_args(argv).out
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "farm.png"), Path(folder, "boat.png")]
        for scene, path in zip((farm(), boat()), paths, strict=True):
            scene.reduce(FINE // 2).save(path)
        sheets = {
            name: [augmented(paths[0], step, count) for step in steps]
            for table, count in ((SINGLE_STEPS, 1), (DRAWN_STEPS, 5))
            for name, steps in table.items()
        }
        sheets["framing"] = [
            (code, different_draws(paths[0], evaluated(code, fr), most)) for code, most in FRAMINGS
        ]
        sheets["mixup"] = [mixed(paths, code) for code in MIXUPS]
    out.mkdir(exist_ok=True)
    for name, cells in sheets.items():
        save_sheet(out / f"{name}.webp", cells)


if __name__ == "__main__":
    main()
