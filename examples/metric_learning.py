"""Learns an embedding from triplets, which are mined with the model at the start of each epoch."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import fastread as fr

MARGIN = 0.2
CANDIDATES = 8  # Negatives that are drawn for each anchor. The nearest is taken.


def network() -> nn.Module:
    layers = []
    for channels, width in ((3, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(channels, width, 3, 2, 1), nn.BatchNorm2d(width), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 16))


def embed(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return nn.functional.normalize(model(images))


def embed_all(model: nn.Module, source: fr.Source) -> NDArray[np.float32]:
    model.eval()
    with torch.no_grad(), fr.Loader(source, 256) as loader:
        vectors = torch.cat([embed(model, images) for images, _ in fr.torch.dataset(loader)])
    model.train()
    return np.asarray(vectors)


def mine(vectors: NDArray[Any], labels: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """Returns [anchor, positive, negative] for each row, in random order."""
    triplets = []
    for label in np.unique(labels):
        anchors, others = np.flatnonzero(labels == label), np.flatnonzero(labels != label)
        drawn = rng.choice(others, (len(anchors), CANDIDATES))
        nearest = np.einsum("ad,acd->ac", vectors[anchors], vectors[drawn]).argmax(1)
        negatives = drawn[np.arange(len(anchors)), nearest]
        triplets.append(np.stack([anchors, rng.permutation(anchors), negatives], 1))
    return rng.permutation(np.concatenate(triplets))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", help="with a sub-folder of images for each class")
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--triplets", type=int, default=16, help="in a batch")
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args(argv)
    if args.folder is None:
        import samples  # examples/samples.py, which draws colored discs.

        args.folder = samples.image_folder(240)

    image = fr.Image(
        args.size, dtype="float32", mean=fr.IMAGENET_MEAN, std=fr.IMAGENET_STD, layout="CHW"
    )
    photos = fr.image_folder(args.folder, image)
    held = np.arange(len(photos)) % 5 == 0
    gallery, queries = photos.take(np.flatnonzero(~held)), photos.take(np.flatnonzero(held))
    torch.manual_seed(0)
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def mined(epoch: int, rng: np.random.Generator) -> NDArray[Any]:
        """The loader calls this when an epoch begins, so it sees the model as trained so far."""
        return mine(embed_all(model, gallery), gallery.labels, rng).ravel()

    augmented = replace(image, crop="random", area=(0.6, 1), flip=True)
    # A triplet is three rows in a row, so the loader must not shuffle them.
    loader = fr.Loader(gallery.with_features(augmented).take(mined), 3 * args.triplets)
    for epoch in range(args.epochs):
        losses = []
        for images, _ in fr.torch.dataset(loader):
            anchor, positive, negative = embed(model, images).unflatten(0, (-1, 3)).unbind(1)
            loss = nn.functional.triplet_margin_loss(anchor, positive, negative, MARGIN)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        nearest = (embed_all(model, queries) @ embed_all(model, gallery).T).argmax(1)
        recall = np.mean(gallery.labels[nearest] == queries.labels)
        print(f"Epoch {epoch + 1}: loss {np.mean(losses):.3f}, held-out recall@1 {recall:.1%}")


if __name__ == "__main__":
    main()
