"""The workloads: their records, and how each side is asked to read them."""

import os
import random
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr

CORES = len(os.sched_getaffinity(0))
SHARDS = 8
Row = dict[str, Any]
FEATURE_LISTS = {bytes: "bytes_list", float: "float_list", int: "int64_list"}


def written_once(label: str, names: list[str], write: Callable[[list[Path]], None]) -> list[str]:
    """Returns the files of the data folder `label`, which `write` makes if it is not there."""
    scratch = os.environ.get("FASTREAD_BENCH_DATA") or f"{tempfile.gettempdir()}/fastread-bench"
    folder = Path(scratch, label)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        write([partial / name for name in names])
        partial.rename(folder)
    return [str(folder / name) for name in names]


@dataclass(frozen=True)
class Workload:
    """`copies` times over the `distinct` rows that `make_row` draws, dealt into the shards."""

    name: str
    _: KW_ONLY
    batch_size: int
    target: float | None
    """The least ratio over the best peer."""
    make_row: Callable[[np.random.Generator], Row] | None = None
    distinct: int
    copies: int = 1
    features: Any
    peer_buffer: int
    """Rows in tf.data's shuffle buffer."""
    compression: str = ""
    any_order: bool = False
    """Whether each record has its keys in an order of its own."""
    mixup: fr.Mixup | None = None
    cache: int | None = None
    """The loader's `cache`, which is filled before anything is timed."""

    @property
    def records(self) -> int:
        return self.distinct * self.copies

    def shrunk(self, factor: int) -> "Workload":
        """Returns the workload with a `factor`th of its distinct rows."""
        return replace(self, distinct=max(SHARDS, self.distinct // factor))

    def files(self) -> list[str]:
        """Returns the files, which are written on first use."""
        return written_once(*self._names(), self._write)

    def source(self, files: list[str] | None = None) -> fr.Source:
        """Returns the files, or the given copies of them, as fastread reads them."""
        return fr.tfrecords(files or self.files(), self.features)

    def rows(self) -> Iterator[Row]:
        """Yields the distinct rows."""
        assert self.make_row, "a workload with no make_row must give its own rows"
        rng = np.random.default_rng(0)
        return (self.make_row(rng) for _ in range(self.distinct))

    def serialized(self) -> Iterator[bytes]:
        """Yields the distinct rows as Examples, which TensorFlow encodes."""
        import tensorflow as tf

        def features_of(row: Row) -> Any:
            features = tf.train.Features()
            for key, values in row.items():
                getattr(features.feature[key], FEATURE_LISTS[type(values[0])]).value.extend(values)
            return features

        rng = random.Random(0)
        for row in self.rows():
            record = tf.train.Example(features=features_of(row)).SerializeToString()
            if self.any_order:
                keys = rng.sample(list(row), len(row))
                entries = b"".join(features_of({k: row[k]}).SerializeToString() for k in keys)
                record = record[: -len(entries)] + entries
            yield record

    def _names(self) -> tuple[str, list[str]]:
        return f"{self.name}-{self.records}", [f"shard-{n}.tfrecord" for n in range(SHARDS)]

    def _write(self, paths: list[Path]) -> None:
        if find_spec("tensorflow") is None:  # A GPU machine may lack it.
            self._write_with_fastread(paths)
            return
        import tensorflow as tf

        records = list(self.serialized())
        for number, path in enumerate(paths):
            with tf.io.TFRecordWriter(str(path), self.compression) as writer:
                for row in range(number, self.records, SHARDS):
                    writer.write(records[row % self.distinct])

    def _write_with_fastread(self, paths: list[Path]) -> None:
        with fr.Writer(paths[0]) as writer:
            for each in self.rows():
                writer.write(each)
        records = list(fr.tfrecords([paths[0]], fr.Record()))
        paths[0].unlink()
        for number, path in enumerate(paths):
            with fr.Writer(path, compression=self.compression) as writer:
                for row in range(number, self.records, len(paths)):
                    writer.write(records[row % self.distinct])


_PAIR = ("image_raw_i", "image_raw_o")
_DENSE = [f"dense{n}" for n in range(13)]
_CATEGORIES = {f"cat{n}": 10 ** (n % 7 + 1) for n in range(26)}


def _pair_row(rng: np.random.Generator) -> Row:
    images = {key: [rng.bytes(128 * 128 * 3)] for key in _PAIR}
    return {"height": [128], "width": [128], "depth": [3], **images}


def _raw256_row(rng: np.random.Generator) -> Row:
    return {"image_label": [int(rng.integers(2048))], "image_raw": [rng.bytes(256 * 256 * 3)]}


def _tabular_row(rng: np.random.Generator) -> Row:
    dense = {key: [rng.random()] for key in _DENSE}
    categories = {key: [int(rng.integers(size))] for key, size in _CATEGORIES.items()}
    return {"label": [int(rng.integers(2))], **dense, **categories}


def _criteo_row(rng: np.random.Generator) -> Row:
    row = _tabular_row(rng)
    return row | {key: [b"%08x" % (row[key][0] * 2654435761 % 2**32)] for key in _CATEGORIES}


def _token_row(rng: np.random.Generator) -> Row:
    return {"tokens": (rng.zipf(1.1, 2048).clip(max=10**9) % 50_000).tolist()}


_TABULAR = Workload(
    "tabular",
    batch_size=4096,
    target=15,
    make_row=_tabular_row,
    distinct=16_384,
    copies=32,
    features={
        "label": fr.Int64(),
        **dict.fromkeys(_DENSE, fr.Float()),
        **dict.fromkeys(_CATEGORIES, fr.Int64()),
    },
    peer_buffer=10_000,
)

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload(
            "pairs",
            batch_size=64,
            target=4,
            make_row=_pair_row,
            distinct=4096,
            features={key: fr.Raw("uint8", (128, 128, 3), dtype="float32") for key in _PAIR},
            peer_buffer=1000,
        ),
        Workload(
            "raw256",
            batch_size=128,
            target=4.5,
            make_row=_raw256_row,
            distinct=2048,
            features={"image_label": fr.Int64(), "image_raw": fr.Raw("uint8", (256, 256, 3))},
            peer_buffer=1000,
        ),
        _TABULAR,
        replace(_TABULAR, name="tabular-gzip", target=7, compression="GZIP"),
        Workload(
            "tokens",
            batch_size=256,
            target=9,
            make_row=_token_row,
            distinct=2048,
            copies=16,
            features={"tokens": fr.Int64(2048)},
            peer_buffer=10_000,
        ),
        replace(
            _TABULAR,
            name="criteo",
            target=8,
            make_row=_criteo_row,
            copies=16,
            features={
                "dense": fr.Stack(dict.fromkeys(_DENSE, fr.Float())),
                "ids": fr.Stack(dict.fromkeys(_CATEGORIES, fr.Category(buckets=1_000_000))),
                "label": fr.Int64(),
            },
        ),
    )
}
