"""Measures `pack` at scale: a hundred million documents, and single documents that are huge.

The many documents are simulated in one way only: the files are hard links to one file, and a token
is one byte, so that they fit on a small disk. Each file is indexed and scanned as one of its own.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from bench.comparison import Row, arguments, show
from bench.measure import MB, in_fresh_process, in_ranks, own_mb, proportional_mb
from bench.packs import LENGTH

RANKS = 4
DOCUMENTS_IN_FILE = 100_000
BYTE_TOKENS = {"tokens": fr.Raw("uint8", (None,))}


def linked_documents(folder: Path, documents: int) -> tuple[list[str], int]:
    """Returns files whose lengths are drawn as in the pack workloads, and their tokens."""
    lengths = np.random.default_rng(0).lognormal(5.7, 1.0, DOCUMENTS_IN_FILE).clip(8, LENGTH)
    paths = [str(folder / f"link-{n}") for n in range(documents // DOCUMENTS_IN_FILE)]
    with fr.Writer(paths[0]) as writer:
        for length in lengths:
            writer.write({"tokens": bytes(int(length))})
    for path in paths[1:]:
        os.link(paths[0], path)
    return paths, int(lengths.astype(int).sum()) * len(paths)


def timed_pack(
    paths: list[str], split: bool, _rank: int = 0, barrier: Any = None
) -> dict[str, float]:
    """Packs, and reads a few batches. With a barrier, it does so in step with other ranks."""
    memory, start = own_mb(os.getpid()), time.perf_counter()
    source = fr.tfrecords(paths, BYTE_TOKENS)
    len(source)
    indexed = time.perf_counter()
    packs = source.pack(LENGTH, split=split)
    figures = {"index": indexed - start, "pack": time.perf_counter() - indexed, "rows": len(packs)}
    for _ in islice(fr.Loader(packs, 64, shuffle=True, threads=1), 3):
        pass
    if barrier:
        barrier.wait()
    figures["shared"] = proportional_mb(os.path.join(os.environ["FASTREAD_CACHE"], "packs"))
    figures["own"] = own_mb(os.getpid()) - memory
    figures["imports"] = memory
    if barrier:
        barrier.wait()
    return figures


def many_documents(folder: Path, documents: int) -> Iterator[Row]:
    paths, tokens = linked_documents(folder, documents)
    name = f"{documents:,} documents"
    first, peak = in_fresh_process(timed_pack, paths, False)
    yield Row(
        f"{name}, whole, first run",
        f"index {first['index']:.1f} s, pack {first['pack']:.1f} s; peak "
        f"{(peak - first['imports']) * MB / documents:.1f} bytes a document; "
        f"padding {1 - tokens / (first['rows'] * LENGTH):.3%}",
        "60 s",
        first["index"] + first["pack"] < 60,
    )
    for split, case in ((True, "split, lengths cached"), (False, "whole, all cached")):
        ranks = in_ranks(timed_pack, RANKS, paths, split)
        shared = sum(rank["shared"] for rank in ranks) * MB / documents
        yield Row(
            f"{name}, {case}, {RANKS} ranks",
            f"pack {max(rank['pack'] for rank in ranks):.1f} s; {shared:.1f} bytes a document in "
            f"all, and {max(rank['own'] for rank in ranks):.0f} MB for each rank",
        )


def epoch_seconds(path: str) -> float:
    start = time.perf_counter()
    packs = fr.tfrecords(path, {"tokens": fr.Int64((None,), dtype="int32")}).pack(LENGTH)
    for _ in fr.Loader(packs, 64, shuffle=True):
        pass
    return time.perf_counter() - start


def huge_document(folder: Path, tokens: int) -> Row:
    with fr.Writer(path := str(folder / f"huge-{tokens}")) as writer:
        writer.write({"tokens": np.random.default_rng(0).integers(50_000, size=tokens)})
    seconds = in_fresh_process(epoch_seconds, path)[0]
    return Row(f"One document of {tokens:,} tokens", f"pack and a shuffled epoch {seconds:.3f} s")


def results(args: Any, folder: Path) -> Iterator[Row]:
    os.environ["FASTREAD_CACHE"] = str(folder / "cache")
    if "many" in args.parts:
        yield from many_documents(folder, args.documents)
    if "huge" in args.parts:
        yield from (huge_document(folder, tokens) for tokens in (5 * 10**6, 5 * 10**7))


if __name__ == "__main__":
    parser = arguments(__doc__, ["many", "huge"])
    parser.add_argument("--documents", type=int, default=10**8, help="default: 100,000,000")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(show(results(parser.parse_args(), Path(scratch))))
