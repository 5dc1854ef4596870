"""Trains a tiny CLIP on a CSV of image files and their captions, with a Hugging Face tokenizer."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import samples
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from torch import nn

import fastread as fr

SIDE, WIDTH, MOST_TOKENS = 16, 32, 77


def trained_tokenizer(captions: Any) -> Tokenizer:
    """Learns a BPE from the captions. Token 0 is the padding."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(vocab_size=1000, special_tokens=["[PAD]"], show_progress=False)
    tokenizer.train_from_iterator(captions, trainer)
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    return tokenizer


def make_loader(csv: Path, batch_size: int) -> tuple[fr.Loader, Tokenizer]:
    table = pd.read_csv(csv)
    tokenizer = trained_tokenizer(table["caption"].dropna())
    image = fr.Image(SIDE, crop="center", dtype="float32", mean=127.5, std=127.5, layout="CHW")
    source = fr.files(
        [csv.parent / name for name in table["file"]],
        {"image": image, "caption": fr.Text()},
        columns=table[["caption"]],
    )

    def collate(rows: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        encoded = tokenizer.encode_batch([row["caption"] for row in rows])
        return rows.batch["image"], np.array([each.ids for each in encoded])

    # A row with an empty cell, or a broken image, is replaced with a warning that names its file.
    loader = fr.Loader(source, batch_size, shuffle=True, collate=collate, on_error="replace")
    return loader, tokenizer


class Model(nn.Module):  # type: ignore[misc]
    """Scores each image of a batch against each caption."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Flatten(), nn.LazyLinear(WIDTH)
        )
        self.texts = nn.EmbeddingBag(vocabulary, WIDTH, padding_idx=0)

    def forward(self, images: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        normalize = nn.functional.normalize
        return 10 * normalize(self.images(images)) @ normalize(self.texts(tokens)).T


def train(csv: Path, epochs: int, batch_size: int) -> list[float]:
    """Returns each epoch's mean loss."""
    torch.manual_seed(0)
    loader, tokenizer = make_loader(csv, batch_size)
    model = Model(tokenizer.get_vocab_size())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    means = []
    for epoch in range(epochs):
        losses = []
        for images, tokens in fr.torch.dataset(loader):
            scores, pairs = model(images, tokens), torch.arange(len(images))
            loss = nn.functional.cross_entropy(torch.cat([scores, scores.T]), pairs.repeat(2))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        means.append(float(np.mean(losses)))
        print(f"epoch {epoch}: loss {means[-1]:.2f}")
    return means


def sample_csv(count: int) -> Path:
    """Returns a CSV of discs, whose captions give their color and their side of the picture."""
    folder, rows = samples.scratch_folder(), []
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(samples.jpeg(number))
        _, columns = np.asarray(samples.disc(number)[1]).nonzero()
        color, side = list(samples.COLORS)[number % 3], "left" if columns.mean() < 32 else "right"
        rows.append({"file": f"{number}.jpg", "caption": f'a "{color}" disc, on the {side}'})
    pd.DataFrame(rows).to_csv(folder / "captions.csv", index=False)
    return folder / "captions.csv"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", type=Path, help="with the columns file and caption")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=16)
    args = parser.parse_args(argv)
    train(args.csv or sample_csv(192), args.epochs, args.batch_size)


if __name__ == "__main__":
    main()
