"""The detection workload, and COCO files with made-up annotations."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import fastread as fr
from bench.recipes import TorchRecipe
from bench.workloads import Workload

SIDE = 512
AREA = (0.3, 1)
BOXES_IN_IMAGE = 860 / 118  # As in COCO's train2017.
_CATEGORY_IDS = [n for n in range(1, 91) if n % 9]
_POLYGONS = 1000
_MEAN_POLYGON_POINTS = 24


def write_coco(path: Path, images: Iterable[tuple[str, int, int]]) -> None:
    """Writes boxes with polygons, in no order, for images given as (file name, width, height)."""
    rng = np.random.default_rng(0)
    entries: list[dict[str, Any]] = [
        {"license": 1, "file_name": name, "height": height, "width": width, "id": 5 * number + 9}
        for number, (name, width, height) in enumerate(images)
    ]
    categories = [{"supercategory": "thing", "id": n, "name": f"class {n}"} for n in _CATEGORY_IDS]
    with open(path, "w") as file:
        file.write(f'{{"info": {{}}, "images": {json.dumps(entries)}, "annotations": [')
        for number, annotation in enumerate(_annotations(entries, rng)):
            file.write(", " * (number > 0) + annotation)
        file.write(f'], "categories": {json.dumps(categories)}}}')


def _annotations(images: list[dict[str, Any]], rng: np.random.Generator) -> Iterator[str]:
    count = round(len(images) * BOXES_IN_IMAGE)
    points = 3 + rng.poisson(_MEAN_POLYGON_POINTS - 3, _POLYGONS)
    polygons = [json.dumps([rng.uniform(0, 640, 2 * n).round(2).tolist()]) for n in points]
    owners = rng.integers(len(images), size=count)
    sizes = np.array([(image["width"], image["height"]) for image in images])[owners]
    extents = rng.uniform(0.03, 0.5, (count, 2)) * sizes
    boxes = np.hstack([rng.random((count, 2)) * (sizes - extents), extents]).round(2)
    categories = rng.choice(_CATEGORY_IDS, count)
    for number, box in enumerate(map(np.ndarray.tolist, boxes)):
        yield (
            f'{{"segmentation": {polygons[number % _POLYGONS]}, "area": {box[2] * box[3]:.4f}, '
            f'"iscrowd": {int(number % 100 == 0)}, "image_id": {images[owners[number]]["id"]}, '
            f'"bbox": {box}, "category_id": {categories[number]}, "id": {number + 1}}}'
        )


@dataclass(frozen=True)
class Detection(TorchRecipe):
    """The photos as the images of a COCO file."""

    def files(self) -> list[str]:
        return [*Workload.files(self), *super().files()]

    def source(self, files: list[str] | None = None) -> fr.Source:
        source = fr.coco(self.files()[0], "/", self.features["image"], boxes=self.features["found"])
        return source.select({"image": 0, "found": 1})

    def _names(self) -> tuple[str, list[str]]:
        return f"{self.name}-{super()._names()[0]}", ["instances.json"]

    def _write(self, paths: list[Path]) -> None:
        images = [(path, *PIL.Image.open(path).size) for path in self.photo_files()]
        write_coco(paths[0], images)


DETECTION = Detection(
    "detection",
    batch_size=16,
    target=3,
    distinct=2048,
    features={
        "image": fr.Image(
            SIDE,
            crop="random",
            area=AREA,
            flip=True,
            dtype="float32",
            mean=fr.IMAGENET_MEAN,
            std=fr.IMAGENET_STD,
            layout="CHW",
            orient=False,  # As in CocoDetection.
        ),
        "found": fr.Boxes(order="xyxy", normalized=False, keep_empty=False),
    },
    peer_buffer=2048,
)
