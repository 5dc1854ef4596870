"""Learns from images without their labels, by matching several crops of each, in PyTorch.

Each photo is decoded once, for two large crops and four small ones. The labels serve only to judge
the result. To see the crops, run `fastread preview examples/multi_crop.py:sample_views`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import samples
import torch
from torch import nn

import fastread as fr

OUTPUT: dict[str, Any] = {"dtype": "float32", "mean": 127.5, "std": 64, "layout": "CHW"}
TEMPERATURE = 0.2


def views(size: int) -> tuple[fr.Image, fr.Image]:
    """Colors change a lot, or the network would match crops by their color alone."""
    steps = [
        fr.aug.ColorJitter(0.6, 0.6, 0.6, 0.5, p=0.9),
        fr.aug.Gray(p=0.3),
        fr.aug.Blur((0.1, size / 48), p=0.5),
    ]
    shared: dict[str, Any] = {"crop": "random", "flip": True, "augment": steps, **OUTPUT}
    large = fr.Image(size, area=(0.4, 1), copies=2, **shared)
    small = fr.Image(size // 2, area=(0.1, 0.4), copies=4, view=1, **shared)
    return large, small


def sample_views() -> fr.Source:
    return fr.image_folder(samples.pattern_folder(16), views(64))


def build_encoder() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def contrastive_loss(network: nn.Module, large: torch.Tensor, small: torch.Tensor) -> torch.Tensor:
    """Among the batch's large crops, each other crop has to pick the one of its own photo."""

    def embed(crops: torch.Tensor) -> torch.Tensor:
        """Takes [batch, copies, 3, height, width], and gives [batch, copies, features]."""
        return nn.functional.normalize(network(crops.flatten(0, 1))).unflatten(0, crops.shape[:2])

    vectors = torch.cat([embed(large), embed(small)], 1)
    photos = torch.arange(len(vectors), device=vectors.device)
    losses = [
        nn.functional.cross_entropy(vectors[:, crop] @ vectors[:, anchor].T / TEMPERATURE, photos)
        for anchor in range(large.shape[1])
        for crop in range(vectors.shape[1])
        if crop != anchor
    ]
    return torch.stack(losses).mean()


def neighbor_accuracy(encoder: nn.Module, known: fr.Source, held_out: fr.Source) -> float:
    """Returns the share of held-out images whose nearest known image has the same label."""

    def encode(source: fr.Source) -> tuple[torch.Tensor, torch.Tensor]:
        batches = fr.torch.dataset(fr.Loader(source, 256))
        features, labels = zip(*((encoder(x.to(device)).cpu(), y) for x, y in batches), strict=True)
        return nn.functional.normalize(torch.cat(features)), torch.cat(labels)

    device = next(encoder.eval().parameters()).device
    with torch.no_grad():
        (keys, labels), (queries, truth) = encode(known), encode(held_out)
    nearest = torch.cat([(part @ keys.T).argmax(1) for part in queries.split(256)])
    return float((labels[nearest] == truth).float().mean())


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="with a sub-folder of images for each class")
    parser.add_argument("--size", type=int, default=32, help="the large crops' side, in pixels")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args(argv)

    centered = fr.Image(args.size, resize=args.size * 8 // 7, crop="center", **OUTPUT)
    folder = fr.image_folder(args.folder or samples.pattern_folder(400), centered)
    order = np.random.default_rng(0).permutation(len(folder))
    known, held_out = map(folder.take, np.split(order, [len(folder) * 3 // 4]))
    crops = known.with_features(views(args.size))
    loader = fr.Loader(crops, args.batch_size, shuffle=True)

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder = build_encoder()
    network = nn.Sequential(encoder, nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 32)).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=5e-3)
    print(f"Untrained: nearest-neighbor accuracy {neighbor_accuracy(encoder, known, held_out):.1%}")
    network.train()
    for epoch in range(args.epochs):
        losses = []
        for (large, small), _ in fr.torch.dataset(loader):
            loss = contrastive_loss(network, large.to(device), small.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1}: loss {np.mean(losses):.3f}")
    print(f"Trained: nearest-neighbor accuracy {neighbor_accuracy(encoder, known, held_out):.1%}")


if __name__ == "__main__":
    main()
