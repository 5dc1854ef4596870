"""Trains a tiny language model on a mix of packs. It can be stopped, and resumed on other ranks.

torchrun --nproc-per-node 2 examples/language_model.py --checkpoint run.pt --stop-after 40
python examples/language_model.py --checkpoint run.pt
"""

import argparse
import itertools
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import fastread as fr

WIDTH, HEADS = 64, 4


class Model(nn.Module):  # type: ignore[misc]
    """One transformer layer, in which a token sees only the earlier ones of its own document."""

    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, WIDTH), nn.Embedding(length, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, 0.0, batch_first=True)
        self.head = nn.Linear(WIDTH, vocabulary)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        segments = batch["segment_ids"]
        visible = (segments[:, :, None] == segments[:, None, :]).tril()
        hidden = self.tokens(batch["tokens"]) + self.positions(batch["positions"])
        return self.head(self.layer(hidden, ~visible.repeat_interleave(HEADS, 0)))


def summed_loss(model: nn.Module, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """Returns the loss over all next tokens, and how many there are. None crosses a document."""
    segments = batch["segment_ids"]
    counted = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] != 0)
    logits, targets = model(batch)[:, :-1][counted], batch["tokens"][:, 1:][counted]
    loss = nn.functional.cross_entropy(logits, targets, reduction="sum")
    return torch.stack([loss, counted.sum()])


def make_loader(args: argparse.Namespace, world: int) -> fr.Loader:
    features = {"tokens": fr.Int64((None,))}
    packs = [fr.tfrecords(paths, features).pack(args.length, separator=0) for paths in args.data]
    # With carry, every step has a full batch, across the ends of epochs too.
    return fr.Loader(
        fr.mix(packs, args.weights),
        args.batch_size // world,
        shuffle=True,
        epochs=None,
        remainder="carry",
        shard="auto" if world > 1 else None,
    )


def train(args: argparse.Namespace) -> None:
    world = dist.get_world_size() if dist.is_initialized() else 1
    loader = make_loader(args, world)
    is_first_rank = loader.shard[0] == 0

    torch.manual_seed(0)
    model = Model(args.vocabulary, args.length)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    saved_parts = {"model": model, "optimizer": optimizer, "loader": loader}
    step = tokens = 0
    if args.checkpoint and args.checkpoint.exists():
        saved = torch.load(args.checkpoint)
        step, tokens = saved["step"], saved["tokens"]
        for name, part in saved_parts.items():
            part.load_state_dict(saved[name])
    network = nn.parallel.DistributedDataParallel(model) if world > 1 else model

    last_step = min(args.steps, args.stop_after or args.steps)
    for batch in itertools.islice(fr.torch.dataset(loader), max(last_step - step, 0)):
        own = summed_loss(network, batch)
        total = own.detach().clone()
        if world > 1:
            dist.all_reduce(total)
        optimizer.zero_grad()
        # Each token has the same weight, however the batch is split among the ranks.
        (own[0] * world / total[1]).backward()
        optimizer.step()
        step, tokens = step + 1, tokens + int(total[1])
        if is_first_rank and (step == 1 or step % 20 == 0):
            print(f"Step {step}: {tokens} tokens, loss {total[0] / total[1]:.3f}", flush=True)

    if args.checkpoint and is_first_rank:  # The loader's state is the same on every rank.
        states = {name: part.state_dict() for name, part in saved_parts.items()}
        torch.save({"step": step, "tokens": tokens, **states}, f"{args.checkpoint}.tmp")
        os.replace(f"{args.checkpoint}.tmp", args.checkpoint)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", nargs="+", help='a pattern of TFRecords with "tokens" for each')
    parser.add_argument("--weights", nargs="+", type=float, help="each dataset's share of rows")
    parser.add_argument("--vocabulary", type=int, default=128, help="token 0 ends a document")
    parser.add_argument("--length", type=int, default=64, help="tokens in a row")
    parser.add_argument("--batch-size", type=int, default=16, help="over all ranks")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--stop-after", type=int, help="a step at which to save and stop")
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(argv)
    if args.data is None:
        import samples  # examples/samples.py, which writes runs of letters and of digits.

        args.data, args.weights = samples.documents(), args.weights or [0.7, 0.3]

    if "RANK" in os.environ:  # Set by torchrun.
        dist.init_process_group("gloo")
    train(args)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
