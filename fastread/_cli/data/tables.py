"""Parquet, Arrow, NumPy and token files, for the commands."""

import contextlib
import glob
import itertools
import os
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import fastread as fr
from fastread._base.checks import as_bytes
from fastread._base.lazy import lazy
from fastread._base.redaction import redacted
from fastread._cli.data.base import ROWS_LOOKED_AT, Data, FileFacts, Glimpse
from fastread._cli.data.table_files import TABLE_FILES, TableFile
from fastread._cli.output import note
from fastread._layout.table_features import own_feature
from fastread._net.names import is_url
from fastread._rows.table_rows import ColumnType, TableRows
from fastread._sources.infer import Surveyed

_MOST_SAMPLED_BYTES = 512 * 2**20
_MOST_LOADED_BYTES = 2**30
_ROWS_TRIED = 256
_CHANNELS = ((), (1,), (3,), (4,))


class TableData(Data):
    """Files that `fr.table` reads once NumPy or pyarrow has opened them."""

    def __init__(self, container: str, specs: list[str], files: list[str]) -> None:
        if url := next(filter(is_url, files), None):
            raise ValueError(f"{redacted(url)} holds a table, which must be local; download it")
        self.files, self.description = files, TABLE_FILES[container].description
        self._spec = specs[0]
        self.tables = list(map(TABLE_FILES[container], files))

    def file_facts(self, *, count: bool) -> list[FileFacts]:
        facts = []
        for table in self.tables:
            with table.faults_named():
                size, rows = os.path.getsize(table.path), table.rows() if count else None
                facts.append(FileFacts(table.path, table.compression(), size, rows))
        return facts

    def counts(self, *, sidecar: bool) -> list[int]:
        if sidecar:
            raise ValueError("a table knows its own count; leave out --sidecar")
        return [file.records or 0 for file in self.file_facts(count=True)]

    def survey(self, samples: int) -> Surveyed:
        lengths: dict[str, list[Any]] = {name: [] for name in self._columns}
        sampled = 0
        for rows, part in self._first_parts(samples):
            source = fr.table(part, {name: fr.Length(name, default=()) for name in self._columns})
            for name, own in source[:rows].items():
                lengths[name].append(own)
            sampled += rows
        keys, features = {}, {}
        for name, column in self._columns.items() if sampled else ():
            own = np.concatenate(lengths[name])
            present = int(np.count_nonzero(own))
            keys[as_bytes(name)] = (_kind(column), int(own.min()), int(own.max()), present)
            feature = own_feature(column.dtype, column.shape)
            features[name] = feature if present == sampled else _with_default(feature, column)
            if column.shape[:1] == (None,) and not self._reads(name, features[name], sampled):
                features[name] = _with_null_items(column)
        return Surveyed(sampled, keys, {}, features)

    def _reads(self, name: str, feature: Any, rows: int) -> bool:
        try:
            for own, part in self._first_parts(min(rows, _ROWS_TRIED)):
                fr.table(part, {name: feature})[:own]
        except fr.DataError:
            return False
        return True

    def source(self, features: Any) -> fr.Source:
        """Takes only the first files if they are large, since Parquet is decoded into memory."""
        sources: list[fr.Source] = []
        size = 0
        for table in self.tables:
            if size > _MOST_LOADED_BYTES:
                note(f"reading the first {len(sources):,} of the {len(self.files):,} files")
                break
            with table.faults_named():
                data = table.read()
            size += getattr(data, "nbytes", 0)
            sources.append(fr.table(data, features))
        return fr.concat(*sources)

    def code(self) -> str:
        first = self.tables[0]
        body, paths = textwrap.indent(first.code(), "    "), _paths_code(self._spec, self.files)
        return (
            f"\n{first.imports}\n\ndef read(path):\n{body}\n\n{paths}\n"
            "source = fr.concat(*(fr.table(read(path), features) for path in paths))"
        )

    def plain_rows(self, count: int) -> Iterator[dict[str, Any]]:
        for rows, part in self._first_parts(count, most_bytes=None):
            if isinstance(part, dict):
                yield from ({name: own[row] for name, own in part.items()} for row in range(rows))
            else:
                yield from part.slice(0, rows).to_pylist()

    @lazy
    def glimpses(self) -> list[dict[str, Glimpse]]:
        glimpses: list[dict[str, Glimpse]] = []
        for rows, part in self._first_parts(ROWS_LOOKED_AT):
            found: list[dict[str, Glimpse]] = [{} for _ in range(rows)]
            for name, column in self._columns.items():
                heads = (
                    _first_strings(part, name, rows) if column.dtype == "bytes" else [b""] * rows
                )
                lengths = fr.table(part, fr.Length(name, default=()))[:rows].tolist()
                for row, length, head in zip(found, lengths, heads, strict=True):
                    row[name] = Glimpse(_kind(column), length, head)
            glimpses += found
        return glimpses

    @lazy
    def image_formats(self) -> dict[str, list[str]]:
        pixels = (name for name, column in self._columns.items() if _holds_pixels(column))
        return {**super().image_formats, **{name: ["pixels"] for name in pixels}}

    @lazy
    def _columns(self) -> dict[str, ColumnType]:
        """Those that can be read."""
        columns = {}
        for _, part in self._first_parts(1):
            for name, column in TableRows.of(part).columns.items():
                if column.problem and not column.is_struct:
                    note(f"the column {name!r} {column.problem}")
                elif not column.is_struct:
                    columns[name] = column
        return columns

    def _first_parts(
        self, rows: int, most_bytes: int | None = _MOST_SAMPLED_BYTES
    ) -> Iterator[tuple[int, Any]]:
        """Yields the parts that hold the first rows, each after how many of those it has."""
        size = 0
        for own, part in itertools.chain.from_iterable(map(parts_of, self.tables)):
            if own:
                yield min(own, rows), part
            rows, size = rows - own, size + getattr(part, "nbytes", 0)
            if rows <= 0 or (most_bytes is not None and size > most_bytes):
                return


def parts_of(table: TableFile) -> Iterator[tuple[int, Any]]:
    """Yields `table.parts()`, and raises DataError for a damaged file."""
    with table.faults_named():
        yield from table.parts()


def _kind(column: ColumnType) -> str:
    return "Bytes" if column.dtype == "bytes" else "Float" if "float" in column.dtype else "Int64"


def _holds_pixels(column: ColumnType) -> bool:
    return column.dtype == "uint8" and len(column.shape) > 1 and column.shape[2:] in _CHANNELS


def _with_default(feature: Any, column: ColumnType) -> Any:
    """Returns a feature that takes a null too."""
    if None in column.shape:
        return replace(feature, default=())
    integer = -1 if column.dtype.startswith("int") else 0
    fillers = {"Bytes": b"", "Float": float("nan"), "Int64": integer}
    return replace(feature, default=fillers[_kind(column)])


def _with_null_items(column: ColumnType) -> Any:
    """Returns a feature that takes a null for any list, and for any item of a list."""
    if None not in column.shape:
        return _with_default(own_feature(column.dtype, column.shape), column)
    return fr.Sequence(_with_null_items(column._replace(shape=column.shape[1:])), default=())


def _first_strings(part: Any, name: str, rows: int) -> list[bytes]:
    with contextlib.suppress(fr.DataError):  # A list with a null in it.
        first = fr.Bytes((1,), key=name, pad=b"", truncate=True, default=())
        return [own[:256] for (own,) in fr.table(part, first)[:rows]]
    return [b""] * rows


def _paths_code(spec: str, files: list[str]) -> str:
    """Returns code that lists the files, by the user's pattern or folder if that finds them."""
    in_folder = os.path.join(glob.escape(spec), f"*{os.path.splitext(files[0])[1]}")
    pattern = in_folder if os.path.isdir(spec) else spec
    if len(files) > 1 and sorted(glob.glob(pattern)) == files:
        return f"import glob\n\npaths = sorted(glob.glob({pattern!r}))"
    return f"paths = {files!r}"
