"""Sources: numbered collections of rows."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._gpu.decoder import Decoders
from fastread._gpu.loop import GpuLoop, decoders_for, gather
from fastread._iterator import LoopIterator
from fastread._layout import Layout
from fastread._net.http import Http
from fastread._net.network import Network, redacted
from fastread._paths import Paths, absolute_path, expand_paths
from fastread._plan import Node, encode_plan


class Source:
    """A numbered collection of rows. `tfrecords`, `files` and `image_folder` make them.

    `len` and indexing count the files first, or take their counts from the cache. An int gives a
    row; a list, array or slice gives a batch. A compressed or remote TFRecord file is read from its
    start each time.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64(), "name": fr.Bytes()})
    >>> len(source), source[-1]["name"], source[[4, 2, 4]]["label"]
    (10, b'row 9', array([4, 2, 4]))
    """

    def __init__(self, paths: list[str], node: Node, features: Any) -> None:
        self._paths = paths
        self._features = features
        self._layout = Layout(features, whole_files=node["kind"] == "files")
        columns = [column for leaf in self._layout.leaves for column in leaf.columns]
        self._plan = {"source": node, "columns": columns}
        self._reader = _native.Reader(encode_plan(self._plan))
        self._decoders: Decoders | None = None

    @property
    def paths(self) -> list[str]:
        """The files, in the order of their rows."""
        return self._paths

    @property
    def features(self) -> Any:
        """The features, as they were given."""
        return self._features

    def __repr__(self) -> str:
        more = f" and {len(self._paths) - 1} more" if len(self._paths) > 1 else ""
        return f"<fastread.Source of {redacted(self._paths[0])!r}{more}>"

    def __len__(self) -> int:
        return self._reader.rows()

    def __getitem__(self, rows: Any) -> Any:
        numbers = self._row_numbers(rows)
        outputs = self._gather(numbers.astype(np.uint64).ravel())
        return self._layout.batch(outputs) if numbers.ndim else self._layout.row(outputs)

    def __iter__(self) -> Iterator[Any]:
        """Yields each row in order, in one pass. A `Loader` is much faster."""
        plan = encode_plan({**self._plan, "batch_size": 1, "seed": 0, "threads": 1})
        loop = _native.Loop(_native.Loader(0, plan, self._reader), 0, 1)
        if self._layout.gpu_images:
            return LoopIterator(
                GpuLoop(loop, self._layout, self._decoders_for(1)), self._layout.row
            )
        return LoopIterator(loop, self._layout.row)

    def _gather(self, rows: NDArray[np.uint64]) -> list[Any]:
        if not self._layout.gpu_images:
            return self._reader.gather(rows, _native.usable_cpus() if rows.size > 1 else 1, False)[
                0
            ]
        return gather(self._reader, self._layout, self._decoders_for(rows.size), rows)

    def _decoders_for(self, rows: int) -> Decoders:
        if self._decoders is None or self._decoders.most_rows < rows:
            self._decoders = decoders_for(self._layout, max(rows, 64), None)
        return self._decoders

    def _row_numbers(self, rows: Any) -> NDArray[np.int64]:
        count = len(self)
        if isinstance(rows, slice):
            return np.arange(*rows.indices(count), dtype=np.int64)
        numbers = np.asarray(rows)
        huge = isinstance(rows, int) and numbers.dtype == object
        if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "iu" and not huge):
            raise TypeError(f"a source takes an int, a slice or a flat list of ints, not {rows!r}")
        outside = np.asarray((numbers < -count) | (numbers >= count), dtype=bool)
        if outside.any():
            raise IndexError(f"row {numbers[outside][0]} is out of range for {count} rows")
        return np.asarray(numbers.astype(np.int64) % max(count, 1))


def tfrecords(
    paths: Paths, features: Any, *, verify: bool = True, http: Http | None = None
) -> Source:
    """Returns the records of TFRecord files, each of which may be plain, GZIP or ZLIB.

    Args:
        paths: A path, glob, folder, `name@N` shard spec, comma-separated string of these, or a
            list. Any may be in an `s3://` or `gs://` bucket, and a path may be an `http(s)://`
            URL. Globs and folders are sorted, and pass over hidden files, `_SUCCESS`, `.crc`,
            `.json` and `.idx`. A part that names no file raises FileNotFoundError.
        features: A feature, or a dict or tuple of them, nested at will. Batches have the same
            structure.
        verify: Whether to check each record's checksum. Those of headers are always checked.
        http: The options for URLs.

    >>> source = fr.tfrecords("*.tfrecord", (fr.Float(key="score"), fr.Int64(key="label")))
    >>> source[2:4]
    (array([1. , 1.5], dtype=float32), array([2, 3]))
    """
    network = Network(http)
    files = expand_paths(paths, network)
    names = [os.fsencode(file) for file in files]
    absolute = [os.fsencode(absolute_path(file)) for file in files]
    node = {"kind": "tfrecords", "names": names, "paths": absolute, "verify": bool(verify)}
    node["http"] = network.node(b"\0".join(absolute))
    return Source(files, node, features)
