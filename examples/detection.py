"""Trains a small torchvision detector on a COCO file, and scores it with pycocotools.

It needs torchvision and pycocotools, and downloads no weights.
"""

import argparse
import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import samples
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import nn
from torchvision.models.detection import fcos
from torchvision.models.detection.anchor_utils import AnchorGenerator

import fastread as fr

CHANNELS, STRIDE = 32, 8
# torchvision wants corners in pixels, and refuses a box that has no area.
BOXES = fr.Boxes(order="xyxy", normalized=False, keep_empty=False)


def dataset(annotations: Path, folder: Path, *, training: bool) -> fr.Coco:
    """The images keep their sizes, since a torchvision detector resizes and pads them itself."""
    image = fr.Image(flip=training, dtype="float32", std=255, layout="CHW")
    return fr.coco(annotations, folder, image, boxes=BOXES)


def as_lists(rows: list[Any], _rng: np.random.Generator) -> tuple[list[Any], list[Any]]:
    """Makes torchvision's lists of images and targets. There, label 0 is the background."""
    images, targets = [], []
    for image, found in rows:
        single = found["iscrowd"] == 0
        images.append(torch.from_numpy(image))
        targets.append(
            {
                "boxes": torch.from_numpy(found["boxes"][single]),
                "labels": torch.from_numpy(found["labels"][single] + 1),
                "image_id": found["image_id"],
            }
        )
    return images, targets


def build_detector(classes: int, size: int) -> Any:
    backbone = nn.Sequential()
    for inputs, outputs in ((3, 16), (16, CHANNELS), (CHANNELS, CHANNELS)):
        backbone.extend([nn.Conv2d(inputs, outputs, 5, 2, 2), nn.BatchNorm2d(outputs), nn.ReLU()])
    backbone.out_channels = CHANNELS
    return fcos.FCOS(
        backbone,
        classes + 1,
        min_size=size,
        max_size=size,
        anchor_generator=AnchorGenerator(((STRIDE,),), ((1.0,),)),
        head=fcos.FCOSHead(CHANNELS, 1, classes + 1, num_convs=1),
    )


def detections(model: Any, source: fr.Coco, batch_size: int) -> list[dict[str, Any]]:
    """Returns the model's boxes in COCO's form for results, with the file's own ids."""
    model.eval().requires_grad_(False)
    results = []
    for images, targets in fr.Loader(source, batch_size, collate=as_lists):
        for found, target in zip(model(images), targets, strict=True):
            found["boxes"][:, 2:] -= found["boxes"][:, :2]
            lists = (found[key].tolist() for key in ("boxes", "labels", "scores"))
            for box, label, score in zip(*lists, strict=True):
                if label > 0:
                    category = source.category_ids[label - 1]
                    ids = {"image_id": target["image_id"], "category_id": category}
                    results.append({**ids, "bbox": box, "score": score})
    return results


def average_precision(annotations: Path, results: list[dict[str, Any]]) -> float:
    """Returns the average precision at an overlap of 0.5."""
    if not results:
        return 0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[1])


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, nargs=2, metavar=("JSON", "FOLDER"))
    parser.add_argument("--val", type=Path, nargs=2, metavar=("JSON", "FOLDER"))
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args(argv)
    if bool(args.train) != bool(args.val):
        parser.error("give both --train and --val, or neither")

    training = dataset(*args.train or samples.coco_folder(96), training=True)
    annotations, folder = args.val or samples.coco_folder(24, first=96)
    validation = dataset(annotations, folder, training=False)

    torch.manual_seed(0)
    model = build_detector(len(training.classes), args.size)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    loader = fr.Loader(training, args.batch_size, shuffle=True, seed=0, collate=as_lists)
    for epoch in range(args.epochs):
        losses = []
        for images, targets in loader:
            loss: Any = sum(model(images, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1}: loss {np.mean(losses):.3f}")
    score = average_precision(annotations, detections(model, validation, args.batch_size))
    print(f"AP at IoU 0.5, on {len(validation)} held-out images: {score:.1%}")


if __name__ == "__main__":
    main()
