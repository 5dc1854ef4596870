"""Measures what take(fn) and set_source add to an epoch of a million rows. A miss exits 1."""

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


def epoch_ms(loader: fr.Loader, before: Callable[[], None], epochs: int) -> float:
    """Returns the median time of `before` and a whole loop, after one for a warm-up."""
    times = []
    with loader:
        for _ in range(1 + epochs):
            start = time.perf_counter()
            before()
            rows = sum(len(batch) for batch in loader)
            times.append(1000 * (time.perf_counter() - start))
            if rows != ROWS:
                raise ValueError(f"{rows} rows were read, of {ROWS}")
    return median(times[1:])


def results(args: Any, path: Path) -> Iterator[Row]:
    with fr.Writer(path) as writer:
        writer.write_batch({"n": np.arange(ROWS)})
    source, epochs = fr.tfrecords(path, fr.Int64(key="n")), EPOCHS_A_ROUND * args.rounds
    indices = np.random.default_rng(0).permutation(ROWS)
    listed = indices.tolist()
    fixed = source.take(indices)
    changing = fr.Loader(fixed, BATCH)

    def resize() -> None:
        changing.set_source(fixed.with_features(fr.Int64(key="n", dtype="int32")))

    cases: dict[str, tuple[fr.Loader, Callable[[], None]]] = {}
    if "take" in args.parts:
        cases["take(fn), an array"] = (
            fr.Loader(source.take(lambda *_: indices), BATCH),
            lambda: None,
        )
        cases["take(fn), a list"] = fr.Loader(source.take(lambda *_: listed), BATCH), lambda: None
    if "set_source" in args.parts:
        cases["set_source, other features"] = changing, resize
        other = fr.Loader(fixed, BATCH)
        cases["set_source, a new take"] = other, lambda: other.set_source(source.take(indices))
    plain = epoch_ms(fr.Loader(fixed, BATCH), lambda: None, epochs)
    yield Row("An epoch of a fixed take", f"{plain:.1f} ms")
    for name, case in cases.items():
        added = epoch_ms(*case, epochs) - plain
        yield Row(name, f"{added:.1f} ms more", f"under {MOST_MS}", added < MOST_MS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        given = arguments(__doc__, ["take", "set_source"]).parse_args()
        status = show(results(given, Path(folder, "numbers.tfrecord")))
    sys.exit(status)
