"""The detection workload in torchvision's `CocoDetection`, in a DataLoader.

Import this module through `sides.import_framework`, which finds a torchvision that works.
"""

import contextlib
import io
import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torchvision import datasets
from torchvision.io import decode_image
from torchvision.transforms import v2

import fastread as fr
from bench.detection import AREA, SIDE, Detection
from bench.torchvision_peers import TO_FLOATS, data_loader, normalised

_ASPECT = [3 / 4, 4 / 3]
_PER_BOX = ("boxes", "labels", "iscrowd")


def batches(workload: Detection, epochs: int | None, form: str) -> Iterator[dict[str, Any]]:
    """Gives fastread's entries, but "found" is a list of dicts unless the form is "tuned"."""
    kind = {"pillow": datasets.CocoDetection, "tensors": _AsTensors, "tuned": _Tuned}[form]
    steps = [v2.RandomResizedCrop(SIDE, AREA), v2.RandomHorizontalFlip(), *TO_FLOATS]
    sanitize = v2.SanitizeBoundingBoxes(labels_getter=lambda row: [row[1][k] for k in _PER_BOX[1:]])
    recipe = v2.Compose([*steps, sanitize])

    def transforms(image: Any, found: dict[str, Any]) -> Any:
        if "boxes" not in found:
            return v2.Compose(steps)(image), found
        return recipe(image, {**found, "iscrowd": torch.tensor(found["iscrowd"])})

    with contextlib.redirect_stdout(io.StringIO()):
        rows = kind("/", workload.files()[0], transforms=None if form == "tuned" else transforms)
    if form == "tuned":
        yield from map(_finished, data_loader(rows, workload, epochs, _joined))
    else:
        rows = datasets.wrap_dataset_for_transforms_v2(rows, ("image_id", *_PER_BOX))
        yield from data_loader(rows, workload, epochs, _stacked)


class _AsTensors(datasets.CocoDetection):  # type: ignore[misc]
    def _load_image(self, id: int) -> Any:
        return decode_image(self.coco.imgs[id]["file_name"], mode="RGB")


class _Tuned(_AsTensors):
    """Keeps the pixels as uint8, and moves the boxes in NumPy."""

    def __getitem__(self, row: int) -> Any:
        image, annotations = super().__getitem__(row)
        top, left, height, width = v2.RandomResizedCrop.get_params(image, AREA, _ASPECT)
        image = image[:, top : top + height, left : left + width]
        boxes = np.array([each["bbox"] for each in annotations], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes = ((boxes - (left, top) * 2) * ((SIDE / width, SIDE / height) * 2)).clip(0, SIDE)
        flip = random.random() < 0.5
        # Either copy is dense and channels-last, which resizes over twice as fast as a view.
        image = v2.functional.resize(image.flip(-1) if flip else image.clone(), [SIDE, SIDE])
        if flip:
            boxes[:, [0, 2]] = SIDE - boxes[:, [2, 0]]
        kept = (boxes[:, :2] < boxes[:, 2:]).all(1)
        labels = np.array([(each["category_id"], each["iscrowd"]) for each in annotations], int)
        found = boxes[kept].astype(np.float32), *labels.reshape(-1, 2)[kept].T
        return image, self.ids[row], *found


def _stacked(rows: list[Any]) -> dict[str, Any]:
    images, found = zip(*rows, strict=True)
    return {"image": torch.utils.data.default_collate(images), "found": list(found)}


def _joined(rows: list[Any]) -> Any:
    """Only the pixels travel as a tensor, since each tensor costs a file of shared memory."""
    images, ids, *per_box = zip(*rows, strict=True)
    splits = np.array([0, *itertools.accumulate(map(len, per_box[0]))])
    pixels = torch.utils.data.default_collate(images)
    return pixels, np.array(ids), splits, list(map(np.concatenate, per_box))


def _finished(batch: Any) -> dict[str, Any]:
    pixels, ids, splits, per_box = batch
    found = {
        key: fr.Ragged(torch.from_numpy(values), torch.from_numpy(splits))
        for key, values in zip(_PER_BOX, per_box, strict=True)
    }
    return {"image": normalised(pixels), "found": {**found, "image_id": torch.from_numpy(ids)}}
