"""Fine-tunes a PyTorch classifier on an image folder, with a validation split and a map."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import samples
import torch

import fastread as fr


def erase(row: tuple[Any, Any], rng: np.random.Generator) -> tuple[Any, Any]:
    """Random erasing. Any Python augmentation can go here; it should draw from `rng` alone."""
    image, label = row
    side = image.shape[-1]
    top, left = rng.integers(side - side // 4, size=2)
    image[:, top : top + side // 4, left : left + side // 4] = 0
    return image, label


def split(root: Path, size: int, held_out: float) -> tuple[fr.ImageFolder, fr.ImageFolder]:
    """Returns the training and validation rows. The folder is listed once."""
    plain = fr.Image(
        size,
        crop="center",
        layout="CHW",
        dtype="float32",
        mean=fr.IMAGENET_MEAN,
        std=fr.IMAGENET_STD,
    )
    folder = fr.image_folder(root, plain)
    order = np.random.default_rng(0).permutation(len(folder))
    validation, training = np.split(order, [max(1, round(held_out * len(folder)))])
    augmented = replace(plain, crop="random", flip=True, area=(0.3, 1))
    return folder.take(training).with_features(augmented).map(erase), folder.take(validation)


def build_model(pretrained: str | None, classes: int) -> Any:
    if pretrained:
        from transformers import AutoModelForImageClassification

        return AutoModelForImageClassification.from_pretrained(
            pretrained, num_labels=classes, ignore_mismatched_sizes=True
        )
    nn = torch.nn
    body = [nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()]
    return nn.Sequential(*body, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(32, classes))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="with a sub-folder of images for each class")
    parser.add_argument(
        "--pretrained",
        help="a Hugging Face model or its folder, such as microsoft/resnet-50; it needs "
        "transformers. Without it, a small network starts from nothing",
    )
    parser.add_argument("--held-out", type=float, default=0.2, help="the share for validation")
    parser.add_argument("--size", type=int, help="(default: 224, or 32 for the samples)")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args(argv)

    size = args.size or (224 if args.folder else 32)
    training, validation = split(args.folder or samples.image_folder(300), size, args.held_out)
    print(f"{len(training)} images to train on, and {len(validation)} to validate on")
    train_batches, validation_batches = (
        fr.torch.dataset(fr.Loader(source, args.batch_size, shuffle=shuffle), pin_memory=True)
        for source, shuffle in ((training, True), (validation, False))
    )
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = build_model(args.pretrained, len(validation.classes)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-4 if args.pretrained else 5e-3)

    def logits(images: Any) -> Any:
        outputs = model(images.to(device, non_blocking=True))
        return getattr(outputs, "logits", outputs)

    for epoch in range(args.epochs):
        model.train()
        for images, labels in train_batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits(images), labels.to(device)).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            right = sum(int((logits(x).argmax(1).cpu() == y).sum()) for x, y in validation_batches)
        print(f"Epoch {epoch + 1}: validation accuracy {right / len(validation):.1%}")


if __name__ == "__main__":
    main()
