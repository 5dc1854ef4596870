"""Running steps on pictures, and seeing what they draw."""

import numpy as np
import PIL.Image
from support import derive

import fastread as fr
from fastread import _native
from fastread._plan import encode_plan
from fastread.aug._recipe import recipe_nodes

SIZE = WIDTH, HEIGHT = 67, 45
STILL = ("warp", 1, 0, 0, 0, 1, 0)


def draws(steps, keys, size=SIZE, channels=3):
    """Returns what each key draws, as lists of the tuples that cpp/python/augmentation.h lists.

    A number stands for that many keys.
    """
    checked = fr.Image(augment=steps, channels=channels, dtype="float32").augment
    return draws_of_nodes(recipe_nodes(checked), keys, size, channels)


def draws_of_nodes(nodes, keys=1, size=SIZE, channels=3, dtype="float32"):
    plan = encode_plan({"channels": channels, "dtype": dtype, "augment": nodes})
    keys = [derive(0, n) for n in range(keys)] if isinstance(keys, int) else keys
    return _native.draw_augmentations(plan, keys, *size)


def recipe_key(position, view=0, seed=0, epoch=0):
    """The key of a row's `augment` list, by the arithmetic of docs/formats.md."""
    row_key = derive(derive(derive(derive(seed, 0), epoch), 3), position)
    return derive(derive(row_key, view), 1000)


def augmented(folder, image, steps, rows=1, **options):
    """Returns a batch that holds a Pillow image `rows` times, after the steps."""
    image.save(path := folder / "image.png", compress_level=0)
    feature = fr.Image(augment=steps, channels=len(image.mode), **options)
    return next(iter(fr.Loader(fr.files([path] * rows, feature), rows)))


def matrix_of(warp):
    return np.array([*warp[1:], 0, 0, 1], float).reshape(3, 3)


def interior(transform, size=SIZE):
    """Says which pixels `transform` takes from at least two pixels inside the image's border."""
    inside = PIL.Image.new("L", size)
    inside.paste(255, (2, 2, size[0] - 2, size[1] - 2))
    return np.array(transform(inside)) == 255
