"""Rectangles, each as pixels of an image, as a class of a mask and as a box."""

import numpy as np
from pictures import encoded
from PIL import Image

import fastread as fr

CROPS = [None, "center", "random", "pad"]


def painted(path, kind, count=48):
    """Rectangle n is class n + 1, and fills colour channel n. Every orientation comes in turn."""
    rng = np.random.default_rng(0)
    with fr.Writer(path) as writer:
        for n in range(count):
            height, width = rng.integers(120, 200, 2)
            pixels, boxes = np.zeros((height, width, 3), np.uint8), []
            for channel in range(3):  # Each lies in its own third, so none hides another.
                top, left = rng.integers(height - 30), channel * width // 3 + rng.integers(10)
                bottom = rng.integers(top + 20, height + 1)
                right = rng.integers(left + 20, (channel + 1) * width // 3 + 1)
                pixels[top:bottom, left:right, channel] = 255
                boxes += [top / height, left / width, bottom / height, right / width]
            mask = Image.fromarray((pixels // 255 @ [1, 2, 3]).astype(np.uint8))
            mask.putpalette(bytes(range(255, -1, -1)) * 3)
            image = encoded(Image.fromarray(pixels), kind, 1 + n % 8, quality=100, subsampling=0)
            row = {"image": image, "mask": encoded(mask, "PNG"), "boxes": boxes, "class": [1, 2, 3]}
            writer.write(row)
    return path


def extent(covered):
    rows, columns = np.nonzero(covered)
    return np.array([rows.min(), columns.min(), rows.max() + 1, columns.max() + 1])


def assert_aligned(path, crop, device="cpu"):
    features = {
        "mask": fr.Mask(upright=False),
        "boxes": fr.Boxes(labels="class", normalized=False, upright=False),
        "image": fr.Image((72, 96), crop=crop, flip=True, device=device),
    }
    dropped = 0
    for batch in fr.Loader(fr.tfrecords(path, features), 16, shuffle=True, epochs=2):
        rows = np.asarray(batch["image"]), batch["mask"], *batch["boxes"].values()
        for image, mask, boxes, labels in zip(*rows, strict=True):
            assert set(mask.flat) <= {0, *labels, *[255] * (crop == "pad")}
            dropped += 3 - len(labels)
            for box, label in zip(boxes, labels, strict=True):
                if (box[2:] - box[:2]).min() < 3:
                    continue  # A sliver may fall between the pixels' centres.
                assert np.abs(extent(mask == label) - box).max() <= 0.501
                assert np.abs(extent(image[..., label - 1] > 127) - box).max() <= 1
    assert (dropped > 0) == (crop == "random") or crop == "center"
