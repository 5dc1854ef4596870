"""Small data for the examples to use when they are given none."""

import atexit
import io
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import fastread as fr

COLORS = {"blue": (40, 70, 210), "green": (40, 180, 70), "red": (220, 50, 40)}
PATTERNS = ("checks", "dots", "grid", "stripes")


def scratch_folder() -> Path:
    """Returns a new folder, which goes when the program ends."""
    folder = tempfile.mkdtemp(prefix="fastread-example-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def disc(number: int, size: int = 64) -> tuple[Image.Image, Image.Image]:
    """Returns a disc of color `number % 3` on gray noise, and a mask with that plus 1 on it."""
    rng = np.random.default_rng(number)
    radius = rng.uniform(0.25, 0.4) * size
    x, y = rng.uniform(radius, size - radius, 2)
    outline = (x - radius, y - radius, x + radius, y + radius)
    image = Image.fromarray(rng.integers(100, 156, (size, size, 3), dtype=np.uint8))
    ImageDraw.Draw(image).ellipse(outline, list(COLORS.values())[number % 3])
    mask = Image.new("P", (size, size))
    mask.putpalette([0, 0, 0, *(value for color in COLORS.values() for value in color)])
    ImageDraw.Draw(mask).ellipse(outline, 1 + number % 3)
    return image, mask


def pixels(number: int, size: int = 64) -> NDArray[Any]:
    """Returns a disc's image as an array."""
    return np.asarray(disc(number, size)[0])


def jpeg(number: int, size: int = 64) -> bytes:
    """Returns a disc's image as a JPEG file."""
    out = io.BytesIO()
    disc(number, size)[0].save(out, "JPEG", quality=90)
    return out.getvalue()


def image_folder(count: int) -> Path:
    """Returns a folder of discs, with a sub-folder for each color."""
    root = scratch_folder()
    for number in range(count):
        folder = root / list(COLORS)[number % 3]
        folder.mkdir(exist_ok=True)
        (folder / f"{number:04}.jpg").write_bytes(jpeg(number))
    return root


def coco_folder(count: int, first: int = 0) -> tuple[Path, Path]:
    """Returns a COCO file and its images, which differ in size and have up to two discs each."""
    folder, images = scratch_folder(), []
    annotations: list[dict[str, Any]] = []
    for number in range(first, first + count):
        rng = np.random.default_rng(number)
        width, height = rng.integers(56, 65, 2).tolist()
        image = Image.fromarray(rng.integers(100, 156, (height, width, 3), dtype=np.uint8))
        for left in (0, width // 2)[: rng.choice(3, p=(0.1, 0.4, 0.5))]:
            side, color = int(rng.integers(18, 28)), int(rng.integers(3))
            x, y = rng.integers((left, 0), (left + width // 2 - side, height - side)).tolist()
            outline = (x, y, x + side - 1, y + side - 1)
            ImageDraw.Draw(image).ellipse(outline, list(COLORS.values())[color])
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": 10 * color + 10}
            annotations.append({**ids, "bbox": [x, y, side, side], "area": side**2, "iscrowd": 0})
        image.save(folder / f"{number}.jpg", quality=90)
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "width": width, "height": height}
        )
    categories = [{"id": 10 * n + 10, "name": name} for n, name in enumerate(COLORS)]
    lists = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps({"info": {}, **lists}))
    return folder / "instances.json", folder


def pattern(number: int, size: int = 64) -> Image.Image:
    """Returns the pattern `number % 4` of PATTERNS, at any angle and scale and in any colors."""
    rng = np.random.default_rng(number)
    angle, period = rng.uniform(0, np.pi), rng.uniform(12, 18)
    y, x = (np.mgrid[:size, :size] + rng.uniform(0, period, (2, 1, 1))) * 2 * np.pi / period
    a = np.cos(x * np.cos(angle) + y * np.sin(angle))
    b = np.cos(y * np.cos(angle) - x * np.sin(angle))
    inked = (a * b > 0, a + b > 0.9, np.maximum(a, b) > 0.8, a > 0)[number % 4]
    pixels = np.where(inked[..., None], rng.uniform(0, 110, 3), rng.uniform(145, 255, 3))
    return Image.fromarray((pixels + rng.normal(0, 8, pixels.shape)).clip(0, 255).astype(np.uint8))


def pattern_folder(count: int) -> Path:
    """Returns a folder with a sub-folder for each pattern. Color says nothing of the class."""
    root = scratch_folder()
    for number in range(count):
        folder = root / PATTERNS[number % 4]
        folder.mkdir(exist_ok=True)
        pattern(number).save(folder / f"{number:04}.jpg", quality=90)
    return root


def documents() -> list[str]:
    """Returns two files whose "tokens" are text: runs of the alphabet, and countdowns."""
    folder, rng = scratch_folder(), np.random.default_rng(0)
    cycles = {"letters": b"abcdefghijklmnopqrstuvwxyz", "digits": b"9876543210"}
    for name, cycle in cycles.items():
        with fr.Writer(folder / f"{name}.tfrecord") as writer:
            for start, length in rng.integers((0, 5), (len(cycle), 50), (600, 2)):
                writer.write({"tokens": list((cycle * 6)[start : start + length])})
    return [str(folder / f"{name}.tfrecord") for name in cycles]


def clicks() -> list[str]:
    """Returns training and test files. A user clicks if an item suits them for its price."""
    folder, rng = scratch_folder(), np.random.default_rng(0)
    tastes, styles = rng.normal(size=(2, 100, 2))
    counts = {"train": 12_000, "test": 1_500}
    for name, count in counts.items():
        with fr.Writer(folder / f"{name}.tfrecord") as writer:
            for user, item in rng.integers(100, size=(count, 2)):
                price = rng.normal()
                label = int(tastes[user] @ styles[item] > price / 2)
                ids = {"user": f"user-{user}", "item": f"item-{item}"}
                writer.write({**ids, "price": price, "label": label})
    return [str(folder / f"{name}.tfrecord") for name in counts]
