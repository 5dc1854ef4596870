"""The workloads that pack documents into rows of tokens, with their peers and their check."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import fastread as fr
from bench.workloads import CORES, Row, Workload

LENGTH = 2048
VOCABULARY = 50_000
_ARRAYS = ("tokens", "segment_ids", "positions")


@dataclass(frozen=True)
class Packs(Workload):
    """Its records are documents, and the rows that are counted are packs."""

    split: bool = False

    def source(self, files: list[str] | None = None) -> fr.Source:
        return super().source(files).pack(LENGTH, split=self.split)

    def _names(self) -> tuple[str, list[str]]:
        return f"documents-{self.records}", super()._names()[1]


def _document(rng: np.random.Generator) -> Row:
    length = int(np.clip(rng.lognormal(5.7, 1.0), 8, LENGTH))
    return {"tokens": (1 + rng.zipf(1.1, length).clip(max=10**9) % VOCABULARY).tolist()}


_WHOLE = Packs(
    "pack-whole",
    batch_size=64,
    target=40,
    make_row=_document,
    distinct=8192,
    copies=16,
    features={"tokens": fr.Int64((None,), dtype="int32")},
    peer_buffer=10_000,
)
PACK_WORKLOADS = {
    "pack-split": replace(_WHOLE, name="pack-split", target=8, split=True),
    "pack-whole": _WHOLE,
}


def tfdata_split_packs(workload: Packs, files: Any, epochs: int | None, parallel_calls: Any) -> Any:
    """Parses 1,024 documents at a time, and cuts their tokens into batches. No op is for one row.

    Its segment ids and positions go on across a cut, which is less work than starting them anew.
    """
    import tensorflow as tf

    def flat(records: Any) -> tuple[Any, Any, Any]:
        spec = {"tokens": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32)}
        tokens = tf.io.parse_example(records, spec)["tokens"]
        segments = tokens.value_rowids()
        positions = tf.range(tf.size(segments)) - tf.gather(tokens.row_starts(), segments)
        return tf.cast(tokens.values, tf.int32), segments + 1, positions

    def as_rows(*arrays: Any) -> dict[str, Any]:
        if epochs is not None:  # Only the check has a last batch.
            arrays = tuple(tf.pad(a, [[0, -tf.size(a) % LENGTH]]) for a in arrays)
        return {name: tf.reshape(a, (-1, LENGTH)) for name, a in zip(_ARRAYS, arrays, strict=True)}

    records = tf.data.TFRecordDataset(files, buffer_size=8 << 20).repeat(epochs)
    tokens = records.shuffle(workload.peer_buffer).batch(1024).map(flat, parallel_calls)
    return tokens.rebatch(workload.batch_size * LENGTH, drop_remainder=epochs is None).map(as_rows)


def grain_first_fit(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """Grain's packer, in a worker for each core, on documents that are parsed and in memory."""
    import grain
    import torch

    documents = [{"tokens": np.array(row["tokens"], np.int32)} for row in workload.rows()]

    class Batches(torch.utils.data.IterableDataset[Any]):  # type: ignore[misc]
        def __iter__(self) -> Iterator[Any]:
            worker = torch.utils.data.get_worker_info()
            assert worker is not None
            rows = grain.MapDataset.source(documents).shuffle(0)
            own = rows.repeat(epochs and epochs * workload.copies)[worker.id :: CORES]
            packs = grain.experimental.FirstFitPackIterDataset(
                own.to_iter_dataset(grain.ReadOptions(0, 0)),
                length_struct={"tokens": LENGTH},
                num_packing_bins=64,
            )
            yield from packs.batch(workload.batch_size)

    loader = torch.utils.data.DataLoader(
        Batches(), batch_size=None, num_workers=CORES, multiprocessing_context="fork"
    )
    for batch in loader:
        yield {name.removeprefix("tokens_"): array for name, array in batch.items()}


def check_packs(workload: Packs, sides: Mapping[str, Callable[..., Iterable[Any]]]) -> None:
    """Raises unless an epoch of each side has every token, and if whole, every document."""
    documents: list[Any] = [np.array(row["tokens"], np.int32) for row in workload.rows()]
    counts = np.bincount(np.concatenate(documents), minlength=VOCABULARY + 1) * workload.copies
    checksums = sorted(list(map(zlib.crc32, documents)) * workload.copies)
    for name, side in sides.items():
        found, segments = np.zeros_like(counts), list[int]()
        for batch in side(workload, 1):
            tokens, ids, positions = arrays = [np.asarray(batch[key]) for key in _ARRAYS]
            if {(str(a.dtype), a.shape[1:]) for a in arrays} != {("int32", (LENGTH,))}:
                raise ValueError(f"{workload.name}: {name} gives other types or shapes")
            tokens, positions = tokens[ids > 0], positions[ids > 0]
            found += np.bincount(tokens, minlength=len(counts))
            if not workload.split:
                each: list[Any] = np.split(tokens, np.flatnonzero(positions == 0)[1:])
                segments += map(zlib.crc32, each)
        if (found != counts).any() or not (workload.split or sorted(segments) == checksums):
            raise ValueError(f"{workload.name}: {name} gives other tokens than the documents have")
