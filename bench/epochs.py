"""Measures what take(fn) and set_source add to an epoch of a million rows. A miss exits 1."""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import fastread as fr
from bench.comparison import Row, arguments, show

ROWS, BATCH = 1_000_000, 4096
MOST_MS = 50
EPOCHS_A_ROUND = 5


def epoch_ms(loader: fr.Loader, before: Callable[[], None] = lambda: None) -> float:
    """Returns the time of `before` and a whole loop."""
    start = time.perf_counter()
    before()
    if (rows := sum(len(batch) for batch in loader)) != ROWS:
        raise ValueError(f"{rows} rows were read, of {ROWS}")
    elapsed = time.perf_counter() - start
    time.sleep(0.02)  # So that what this loader prefetches does not slow the next.
    return 1000 * elapsed


def results(args: Any, path: Path) -> Iterator[Row]:
    with fr.Writer(path) as writer:
        writer.write_batch({"n": np.arange(ROWS)})
    source, epochs = fr.tfrecords(path, fr.Int64(key="n")), EPOCHS_A_ROUND * args.rounds
    indices = np.random.default_rng(0).permutation(ROWS)
    listed = indices.tolist()
    fixed = source.take(indices)
    changing = fr.Loader(fixed, BATCH)

    def resize() -> None:
        changing.set_source(fixed.with_features(fr.Int64(key="n")))

    cases: dict[str, tuple[fr.Loader, Callable[[], None]]] = {}
    if "take" in args.parts:
        cases["take(fn), an array"] = (
            fr.Loader(source.take(lambda *_: indices), BATCH),
            lambda: None,
        )
        cases["take(fn), a list"] = fr.Loader(source.take(lambda *_: listed), BATCH), lambda: None
    if "set_source" in args.parts:
        cases["set_source, other features"] = changing, resize
        other, takes = fr.Loader(fixed, BATCH), itertools.cycle([source.take(indices), fixed])
        cases["set_source, other rows"] = other, lambda: other.set_source(next(takes))
    plain = fr.Loader(fixed, BATCH)
    yield Row("An epoch of a fixed take", f"{median(epoch_ms(plain) for _ in range(5)):.0f} ms")
    for name, case in cases.items():
        added = median(epoch_ms(*case) - epoch_ms(plain) for _ in range(epochs))
        yield Row(name, f"{added:.0f} ms more", f"under {MOST_MS}", added < MOST_MS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        given = arguments(__doc__, ["take", "set_source"]).parse_args()
        status = show(results(given, Path(folder, "numbers.tfrecord")))
    sys.exit(status)
