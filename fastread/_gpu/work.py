"""What the engine hands over for one GPU image of one batch; see cpp/columns/gpu_picture.h."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastread._features.image import Image

# The positions of the fields of a GpuPicture, and the values of its route.
ROUTE, SOURCE, TRANSPOSED, PARTNER, OWN_SHARE = 0, 1, 14, 17, 18
STORED, REGION_START, REGION_SIZE = slice(2, 4), slice(4, 6), slice(6, 8)
BOX_START, BOX_END, RESIZED, CORNER = slice(8, 10), slice(10, 12), slice(12, 14), slice(15, 17)
PASTED_START, PASTED_SIZE = slice(19, 21), slice(21, 23)
PICTURE_FLOATS, OPERATION_FLOATS, ERASURE_FLOATS = 23, 7, 8
JPEG, COPY, PIXELS, FINISHED = range(4)

# How many versions of a batch may be on the GPU at once, on its way through the operators.
_VERSIONS, _VERSIONS_IF_CHANGED = 3, 6


class Work:
    """The inputs of one DALI pipeline, in which each picture is a sample.

    A row has a picture for each of its copies and frames.
    """

    def __init__(self, image: Image, outputs: Sequence[Any]) -> None:
        self.image = image
        self.bytes_of_rows, *tables, size = outputs
        rows, in_row = tables[0].shape[:2]
        count = rows * in_row
        flat = [table.reshape(count, math.prod(table.shape[2:])) for table in tables]
        self.pictures = np.concatenate(flat, axis=1)
        """Each picture's GpuPicture, and then its slots for operations and for erasures."""
        cell = size.shape[1:3]
        cell = (image.channels, *cell) if image.layout == "CHW" else (*cell, image.channels)
        self.shape = (rows, *image._clip_dimensions, *cell)

        routes, numbers = self.pictures[:, ROUTE], np.arange(count)
        self.cpu_decoded = int(np.count_nonzero(routes >= PIXELS))
        self.has_jpegs = self.cpu_decoded < count
        self._whole_pixels, self._region_pixels = (
            self.pictures[:, field].prod(axis=1, dtype=np.float64).sum()
            for field in (STORED, REGION_SIZE)
        )
        self.pictures[:, PARTNER] = numbers + in_row * self.pictures[:, PARTNER]
        if in_row > 1:
            # Finished pictures have left the batch by the time that copies are made.
            place = np.cumsum(routes != FINISHED) - 1
            self.pictures[:, SOURCE] = place[numbers - self.pictures[:, SOURCE].astype(int)]
            self.pictures[routes == COPY, STORED] = 1

    @classmethod
    def of_one_pixel(cls, image: Image) -> "Work":
        """Returns the least work that a pipeline can run."""
        steps, erasures = image._gpu_slots
        floats = PICTURE_FLOATS + len(steps) * OPERATION_FLOATS + erasures * ERASURE_FLOATS
        picture = np.zeros((1, 1, floats), np.float32)
        for field in (STORED, BOX_END, RESIZED, OWN_SHARE):
            picture[..., field] = 1
        picture[..., ROUTE] = PIXELS
        pixel = np.zeros(image.channels, np.uint8)
        return cls(image, [[[pixel]], picture, np.empty((1, 1, 1, 0))])

    def gpu_bytes(self, *, regions: bool, mixes: bool) -> int:
        """Estimates the most GPU memory that the batch takes at one time."""
        image = self.image
        decoded = self._region_pixels if regions else self._whole_pixels
        decoded *= image.channels * (2 if (image.copies or 1) > 1 else 1)
        changed = bool(image.augment) or mixes
        level_bytes = 1 if image.dtype == "uint8" and not changed else 4
        versions = _VERSIONS_IF_CHANGED if changed else _VERSIONS
        return int(decoded + math.prod(self.shape) * level_bytes * versions)
