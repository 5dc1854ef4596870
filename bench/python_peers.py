"""The JPEG and PNG workloads in PyTorch's DataLoader with Pillow, and in SPDL.

Neither reads TFRecords, so both are given the photos as files, and check no checksum.
"""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

import fastread as fr
from bench.photos import PhotoWorkload
from bench.workloads import CORES, Workload


def dataloader(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """A worker for each core. Batches leave them as uint8, which is a quarter of the traffic."""
    import torch

    image = workload.features["image"]
    loader = torch.utils.data.DataLoader(
        _PillowBatches(image),
        batch_size=None,
        sampler=_batches_of_paths(workload, epochs),
        num_workers=CORES,
        multiprocessing_context="fork",
    )
    for batch in loader:
        yield {"image": _normalised(batch.numpy(), image)}


def spdl(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """A thread for each core, in which FFmpeg decodes, crops and resizes a whole batch."""
    import spdl.io
    from spdl.pipeline import PipelineBuilder

    image = workload.features["image"]

    def decode(path: str) -> Any:
        packets, steps = spdl.io.demux_image(path), []
        if image.size is not None:
            left, top, width, height = _region(image, packets.codec.width, packets.codec.height)
            steps.append(f"crop={width}:{height}:{left}:{top}")
            steps += ["hflip"] * _flips(image)
            steps.append(f"scale={image.size[1]}:{image.size[0]}:flags=bilinear")
        return spdl.io.decode_packets(packets, filter_desc=",".join([*steps, "format=rgb24"]))

    def load(paths: list[str]) -> dict[str, Any]:
        pixels = spdl.io.to_numpy(spdl.io.convert_frames([decode(path) for path in paths]))
        return {"image": _normalised(pixels, image)}

    builder = PipelineBuilder().add_source(_batches_of_paths(workload, epochs))
    pipeline = builder.pipe(load, concurrency=CORES).add_sink(3).build(num_threads=CORES + 1)
    with pipeline.auto_stop():
        yield from pipeline.get_iterator()


class _Region(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class _PillowBatches:
    def __init__(self, image: fr.Image) -> None:
        self._image = image

    def __getitem__(self, paths: list[str]) -> NDArray[np.uint8]:
        return np.stack([self._load(path) for path in paths])

    def _load(self, path: str) -> NDArray[np.uint8]:
        picture: PIL.Image.Image = PIL.Image.open(path)
        picture = picture if picture.mode == "RGB" else picture.convert("RGB")
        if isinstance(self._image.size, tuple):
            left, top, width, height = _region(self._image, *picture.size)
            box = (left, top, left + width, top + height)
            picture = picture.resize(self._image.size[::-1], PIL.Image.Resampling.BILINEAR, box)
        if _flips(self._image):
            picture = picture.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT)
        return np.asarray(picture)


def _batches_of_paths(workload: Workload, epochs: int | None) -> Iterator[list[str]]:
    assert isinstance(workload, PhotoWorkload)
    paths = workload.photo_files()
    for _ in itertools.islice(itertools.count(), epochs):
        random.shuffle(paths)
        for first in range(0, len(paths), workload.batch_size):
            yield paths[first : first + workload.batch_size]


def _region(image: fr.Image, width: int, height: int) -> _Region:
    for _ in range(10 if image.crop == "random" else 0):
        area = width * height * random.uniform(*image.area)
        aspect = math.exp(random.uniform(*map(math.log, image.aspect)))
        across, down = round((area * aspect) ** 0.5), round((area / aspect) ** 0.5)
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return _Region(left, top, across, down)
    side = round(min(width, height) * (image.crop_fraction if image.crop == "center" else 1))
    return _Region((width - side) // 2, (height - side) // 2, side, side)


def _flips(image: fr.Image) -> bool:
    return bool(image.flip) and random.random() < 0.5


def _normalised(pixels: NDArray[np.uint8], image: fr.Image) -> NDArray[Any]:
    """An image at a time and by whole rows, which keeps NumPy in the cache and in vector code."""
    if image.dtype == "uint8":
        return pixels
    mean, std = (
        np.broadcast_to(np.float32(values), pixels.shape[2:]).copy()
        for values in (image.mean, image.std)
    )
    out, scale = np.empty(pixels.shape, np.float32), 1 / std
    for source, target in zip(pixels, out, strict=True):
        target[...] = source
        target -= mean
        target *= scale
    return out
