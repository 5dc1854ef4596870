"""Shuffled rows of tokens from a table, beside Grain and a DataLoader over `datasets`.

The rows lie in a mapped file: bare uint16 for `memmap`, and a list column of int32 for `arrow`.
Every side gives int32 batches. Each peer runs in all its forms, and the best one counts.
"""

import functools
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from bench.comparison import Row, arguments, show
from bench.measure import in_fresh_process, steady_rate
from bench.token_peers import shuffled_batches
from bench.workloads import CORES

ROWS, LENGTH, BATCH_SIZE, TARGET = 32_768, 2048, 256, 5


def write(folder: Path) -> None:
    import datasets
    import pyarrow as pa

    datasets.disable_progress_bars()
    tokens = np.random.default_rng(0).integers(50_000, size=ROWS * LENGTH, dtype=np.uint16)
    tokens.tofile(folder / "train.bin")
    lists = pa.ListArray.from_arrays(np.arange(ROWS + 1) * LENGTH, tokens.astype(np.int32))
    datasets.Dataset(pa.table({"tokens": lists})).save_to_disk(folder / "dataset")


def opened(part: str, folder: Path) -> Any:
    if part == "memmap":
        return np.asarray(np.memmap(folder / "train.bin", np.uint16, "r")).reshape(ROWS, LENGTH)
    import datasets

    return datasets.load_from_disk(folder / "dataset")


def ours(data: Any) -> Any:
    columns = {"tokens": data} if isinstance(data, np.ndarray) else data
    source = fr.table(columns, fr.Int64(LENGTH, key="tokens", dtype="int32"))
    return fr.torch.dataset(fr.Loader(source, BATCH_SIZE, shuffle=True, epochs=None))


def dataloader(workers: int, data: Any) -> Any:
    return shuffled_batches(data, BATCH_SIZE, None, workers)


def grain_rows(threads: int, data: Any) -> Any:
    """Grain's own shuffle and batching, over rows that are views of the mapped file."""
    import grain

    if not isinstance(data, np.ndarray):
        chunks = data.data.table["tokens"].chunks
        data = [row for chunk in chunks for row in chunk.flatten().to_numpy().reshape(-1, LENGTH)]
    rows = grain.MapDataset.source(list(data)).shuffle(0).repeat()
    batches = rows.batch(BATCH_SIZE, batch_fn=lambda each: np.array(each, np.int32))
    return batches.to_iter_dataset(grain.ReadOptions(threads, 2 * threads))


PEERS: dict[str, list[Callable[[Any], Any]]] = {
    "Grain": [functools.partial(grain_rows, threads) for threads in (0, CORES)],
    "DataLoader": [functools.partial(dataloader, workers) for workers in (0, CORES)],
}


def rates(part: str, folder: Path, seconds: float) -> dict[str, float]:
    """Returns each side's rows a second, once its first batch has proved to hold stored rows."""
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    data, stored = opened(part, folder), opened("memmap", folder)
    heads = {row[:8].tobytes(): number for number, row in enumerate(stored)}

    def rate(side: Callable[[Any], Any]) -> float:
        batches = iter(side(data))
        first = np.asarray(next(batches))
        rows = [heads[row[:8].astype(np.uint16).tobytes()] for row in first]
        assert (first.dtype.name, len(first)) == ("int32", BATCH_SIZE)
        assert rows != sorted(rows)
        assert (first == stored[rows]).all()
        return steady_rate(batches, len, seconds, together=CORES)[0]

    peers = {name: max(map(rate, forms)) for name, forms in PEERS.items()}
    return {**peers, "fastread": rate(ours)}


def results(part: str, folder: Path, rounds: int, seconds: float) -> Iterator[Row]:
    runs = [in_fresh_process(rates, part, folder, seconds)[0] for _ in range(rounds)]
    for peer in PEERS:
        ratio = np.median([run["fastread"] / run[peer] for run in runs])
        own, other = (np.median([run[side] for run in runs]) for side in ("fastread", peer))
        figure = f"{ratio:.1f}: {own:,.0f} and {other:,.0f} rows/s"
        # `datasets` cannot read a token file, so there the DataLoader only runs NumPy's indexing.
        target = 0 if (part, peer) == ("memmap", "DataLoader") else TARGET
        yield Row(f"{part}, over {peer}", figure, str(target or ""), bool(ratio >= target))


def main() -> int:
    args = arguments(__doc__, ["memmap", "arrow"]).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch))
        return show(
            row for part in args.parts for row in results(part, folder, args.rounds, args.seconds)
        )


if __name__ == "__main__":
    sys.exit(main())
