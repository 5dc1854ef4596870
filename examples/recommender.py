"""Trains a click model on hashed ids, and evaluates it on each held-out row exactly once."""

import argparse
from typing import Any

import torch
from torch import nn

import fastread as fr


class FactorizationMachine(nn.Module):  # type: ignore[misc]
    """A linear model of the numbers, plus the product of each pair of the ids' embeddings."""

    def __init__(self, numbers: int, categories: int, buckets: int) -> None:
        super().__init__()
        self.linear = nn.Linear(numbers, 1)
        self.embeddings = nn.Embedding(categories * buckets, 8)
        nn.init.normal_(self.embeddings.weight, std=0.1)
        self.first_ids = torch.arange(categories) * buckets  # Each category has its own rows.

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        vectors = self.embeddings(batch["ids"] + self.first_ids)
        pairs = (vectors.sum(1).square() - vectors.square().sum(1)).sum(1) / 2
        return self.linear(batch["numbers"])[:, 0] + pairs


def features_of(args: argparse.Namespace) -> dict[str, Any]:
    ids = [fr.Category(buckets=args.buckets, key=key, default="") for key in args.categories]
    return {
        "numbers": fr.Stack([fr.Float(key=key, default=0) for key in args.numbers]),
        "ids": fr.Stack(ids),
        "label": fr.Int64(dtype="float32"),
    }


def evaluate(model: nn.Module, loader: fr.Loader) -> tuple[int, int]:
    """Returns how many rows the model gets right, and how many there are."""
    right = rows = 0
    with torch.no_grad():
        for batch in fr.torch.dataset(loader):
            right += int((((model(batch) > 0) == batch["label"]) & batch["valid"]).sum())
            rows += int(batch["valid"].sum())
    return right, rows


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, metavar=("TRAIN", "TEST"), help='TFRecords with "label"')
    parser.add_argument("--numbers", nargs="+", default=["price"], help="keys of floats")
    parser.add_argument("--categories", nargs="+", default=["user", "item"], help="keys of ids")
    parser.add_argument("--buckets", type=int, default=10_000, help="for each category")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args(argv)
    if args.data is None:
        import samples  # examples/samples.py, which makes up users with tastes.

        args.data = samples.clicks()

    features = features_of(args)
    training = fr.Loader(fr.tfrecords(args.data[0], features), args.batch_size, shuffle=True)
    # Every batch has the same shape, as a compiled model wants. Valid is False for the padding.
    held_out = fr.tfrecords(args.data[1], {**features, "valid": fr.Valid()})
    testing = fr.Loader(held_out, args.batch_size, remainder="pad")

    torch.manual_seed(0)
    model = FactorizationMachine(len(args.numbers), len(args.categories), args.buckets)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for epoch in range(args.epochs):
        for batch in fr.torch.dataset(training):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(batch), batch["label"]).backward()
            optimizer.step()
        right, rows = evaluate(model, testing)
        print(f"Epoch {epoch + 1}: of {rows} held-out rows, {right / rows:.1%} are right")


if __name__ == "__main__":
    main()
