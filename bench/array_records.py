"""The workload of token rows in ArrayRecord files, with Grain as its peer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastread as fr
from bench.token_peers import grain_batches
from bench.workloads import SHARDS, WORKLOADS, Workload

# Before the tokens come the key and five lengths, each of which takes two bytes at this row length.
_EXAMPLE_HEAD = 23
_ROWS_IN_CACHE = 16


@dataclass(frozen=True)
class ArrayRecords(Workload):
    """Its Examples are written with the library's default options: each compressed by itself."""

    def source(self, files: list[str] | None = None) -> fr.Source:
        return fr.array_records(files or self.files(), self.features)

    def _names(self) -> tuple[str, list[str]]:
        return super()._names()[0], [f"shard-{n}.array_record" for n in range(SHARDS)]

    def _write(self, paths: list[Path]) -> None:
        from array_record.python.array_record_module import ArrayRecordWriter

        records = list(self.serialized())
        for number, path in enumerate(paths):
            writer = ArrayRecordWriter(str(path))
            for row in range(number, self.records, SHARDS):
                writer.write(records[row % self.distinct])
            writer.close()


ARRAY_RECORD_WORKLOADS = {
    "array-records": replace(
        ArrayRecords(**vars(WORKLOADS["tokens"])), name="array-records", target=5
    )
}


def grain_examples(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """Grain's source of ArrayRecord files, and a parser in NumPy that knows these Examples.

    That parser takes half the time of `tf.io.parse_example`, and a third of protobuf's.
    """
    import grain

    def parse(records: Sequence[bytes]) -> NDArray[np.int32]:
        starts = range(0, len(records), _ROWS_IN_CACHE)
        runs = [_tokens_of(records[start : start + _ROWS_IN_CACHE]) for start in starts]
        return np.concatenate(runs).reshape(len(records), -1)

    source = grain.sources.ArrayRecordDataSource(workload.files())
    return grain_batches(source, parse, workload, epochs)


def _tokens_of(records: Sequence[bytes]) -> NDArray[np.int32]:
    """Decodes varints of up to three bytes."""
    packed = np.frombuffer(b"".join([*(r[_EXAMPLE_HEAD:] for r in records), b"\0\0"]), np.uint8)
    ends = np.flatnonzero(packed[:-2] < 0x80)
    starts = np.concatenate([[0], ends[:-1] + 1])
    more = ends - starts
    tokens: NDArray[np.int32] = (packed[starts] & 0x7F).astype(np.int32)
    for byte in (1, 2):
        tokens |= ((packed[starts + byte] & 0x7F) * (more >= byte)).astype(np.int32) << 7 * byte
    return tokens
