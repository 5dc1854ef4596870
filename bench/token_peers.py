"""Rows of tokens from Grain, and from a DataLoader over Hugging Face's `datasets`.

Workers send int32, which is half the traffic, and the consumer widens it.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.workloads import CORES, Workload


def grain_batches(
    source: Any,
    to_tokens: Callable[[Sequence[Any]], NDArray[np.int32]],
    workload: Workload,
    epochs: int | None,
) -> Iterator[dict[str, Any]]:
    """Grain's global shuffle in a process for each core, with no threads to fight for the GIL."""
    import grain
    import torch

    class Batches(torch.utils.data.IterableDataset[Any]):  # type: ignore[misc]
        def __iter__(self) -> Iterator[Any]:
            worker = torch.utils.data.get_worker_info()
            assert worker is not None
            rows = grain.MapDataset.source(source).shuffle(0).repeat(epochs)[worker.id :: CORES]
            batches = rows.batch(workload.batch_size, batch_fn=to_tokens)
            yield from batches.to_iter_dataset(grain.ReadOptions(0, 0))

    return _widened(_dataloader(Batches(), CORES))


def datasets_loader(
    workload: Workload, epochs: int | None, *, in_workers: bool
) -> Iterator[dict[str, Any]]:
    """Its tokens are not compressed, and have no checksum."""
    workers = CORES if in_workers else 0
    return _widened(
        shuffled_batches(_saved_dataset(workload), workload.batch_size, epochs, workers)
    )


def shuffled_batches(data: Any, batch_size: int, epochs: int | None, workers: int) -> Any:
    """A DataLoader of int32 batches from an array, or from the "tokens" of a `datasets.Dataset`.

    It fetches a whole batch in one call, and makes no Python object for a row.
    """
    mapped = data if isinstance(data, np.ndarray) else data.with_format("arrow")

    class Batches:
        def __getitem__(self, rows: Any) -> Any:
            if isinstance(mapped, np.ndarray):
                return mapped[rows].astype(np.int32)
            tokens = mapped[rows]["tokens"].combine_chunks().flatten()
            return tokens.to_numpy(zero_copy_only=False, writable=workers > 0).reshape(
                len(rows), -1
            )

    def batches_of_rows() -> Iterator[Any]:
        rng = np.random.default_rng(0)
        for _ in itertools.islice(itertools.count(), epochs):
            rows = rng.permutation(len(data))
            yield from np.split(rows, range(batch_size, len(rows), batch_size))

    return _dataloader(Batches(), workers, sampler=batches_of_rows())


def _dataloader(dataset: Any, workers: int, **options: Any) -> Any:
    import torch

    if workers:
        options |= {"num_workers": workers, "multiprocessing_context": "fork"}
    else:
        options |= {"collate_fn": np.asarray}  # No tensor has to be made for another process.
    return torch.utils.data.DataLoader(dataset, batch_size=None, **options)


def _widened(batches: Any) -> Iterator[dict[str, Any]]:
    return ({"tokens": np.asarray(tokens).astype(np.int64)} for tokens in batches)


def _saved_dataset(workload: Workload) -> Any:
    """The workload's rows, which are saved beside its files on first use."""
    import datasets
    import pyarrow as pa

    folder = Path(workload.files()[0]).with_name("datasets")
    if not folder.exists():
        rows = np.array([row["tokens"] for row in workload.rows()], np.int32)
        column = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        table = pa.table({"tokens": pa.chunked_array([column] * workload.copies)})
        datasets.disable_progress_bars()
        datasets.Dataset(table).save_to_disk(partial := folder.with_suffix(".partial"))
        partial.rename(folder)
    return datasets.load_from_disk(folder)
