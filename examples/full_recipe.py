"""Trains a classifier in PyTorch with a modern recipe: RandAugment, erasing, Mixup and CutMix.

To see what the model sees, run `fastread preview examples/full_recipe.py:sample_loader`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import samples
import torch
from torch import nn

import fastread as fr


def loaders(root: Path, size: int, batch_size: int) -> tuple[fr.Loader, fr.Loader]:
    """Returns 80% of the images for training, and the other 20% for evaluation."""
    mean, std = fr.IMAGENET_MEAN, fr.IMAGENET_STD
    output: dict[str, Any] = {"dtype": "float32", "mean": mean, "std": std, "layout": "CHW"}
    steps = [fr.aug.RandAugment(2, 9), fr.aug.Erase(p=0.25)]
    augmented = fr.Image(size, crop="random", area=(0.3, 1), flip=True, augment=steps, **output)
    centered = fr.Image(size, resize=size * 8 // 7, crop="center", **output)

    folder = fr.image_folder(root, augmented)
    order = np.random.default_rng(0).permutation(len(folder))
    training, held_out = map(folder.take, np.split(order, [len(folder) * 4 // 5]))
    mixup = fr.Mixup(len(folder.classes), alpha=0.8, cutmix=1.0, smoothing=0.1)
    return (
        fr.Loader(training, batch_size, shuffle=True, mixup=mixup),
        fr.Loader(held_out.with_features(centered), batch_size),
    )


def sample_loader() -> fr.Loader:
    return loaders(samples.pattern_folder(20), 64, 16)[0]


def build_model(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def accuracy(model: nn.Module, loader: fr.Loader, device: str) -> float:
    model.eval()
    right = 0
    with torch.no_grad():
        for images, labels in fr.torch.dataset(loader):
            right += int((model(images.to(device)).argmax(1).cpu() == labels).sum())
    return right / len(loader.source)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="with a sub-folder of images for each class")
    parser.add_argument("--size", type=int, default=32, help="the images' side, in pixels")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args(argv)
    root = args.folder or samples.pattern_folder(600)
    training, validation = loaders(root, args.size, args.batch_size)
    assert isinstance(training.source, fr.ImageFolder)

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = build_model(len(training.source.classes)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, args.epochs * len(training))
    for epoch in range(args.epochs):
        model.train()
        losses = []
        # Mixup has made each label into a share for each class, which cross_entropy takes as it is.
        for images, targets in fr.torch.dataset(training):
            loss = nn.functional.cross_entropy(model(images.to(device)), targets.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        score = accuracy(model, validation, device)
        print(f"Epoch {epoch + 1}: loss {np.mean(losses):.3f}, validation accuracy {score:.1%}")


if __name__ == "__main__":
    main()
