"""The row set of a table: columns in memory, or mapped."""

import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.checks import as_bytes
from fastread._base.lazy import lazy
from fastread._plan import encode_plan
from fastread._rows.array_views import ArrayPickler, restored_array
from fastread._rows.file_sets import FileSet
from fastread._rows.plain_columns import column_node, plain_columns
from fastread._rows.record_kind import TABLE_ROW

Part = dict[str, Any]
"""A `PlainColumn`; or an Arrow object under `"arrow"`, with a `"name"` if it is one column."""

_BUFFERS = ("data", "more", "valid")


class ColumnType(NamedTuple):
    """What a table's schema says about one column."""

    dtype: str
    """NumPy's name for the type of the values, or "bytes"."""
    shape: tuple[int | None, ...]
    """Of one row. A length that varies is `None`."""
    problem: str
    """Why the column cannot be read. It is empty if the column can be."""
    is_struct: bool
    """Whether the name is only that of a struct, whose fields are columns of their own."""


class TableRows(FileSet, kind="table_rows"):
    """A row for each row of `parts`, or for each of those that `picks` numbers.

    A plan names the table by a name that only this process knows. With `embedded`, a graph holds a
    copy of the columns instead, and so can be exported; that is only done if none is Arrow's.
    """

    record_kind = TABLE_ROW

    def __init__(
        self, parts: list[Part], picks: NDArray[np.uint64] | None = None, *, embedded: bool = False
    ) -> None:
        self._parts, self._picks = parts, picks
        self.embedded = embedded and picks is None and not any("arrow" in part for part in parts)
        self._table = _native.Table()
        for part in parts:
            self._add(part)
        if picks is not None:
            self._table.pick(picks)
        self.columns = {
            name.decode(errors="surrogateescape"): ColumnType(
                dtype, tuple(None if dim < 0 else dim for dim in shape), problem, is_struct
            )
            for name, dtype, shape, problem, is_struct in self._table.columns()
        }
        if not self.columns:
            raise ValueError("the table has no columns; give at least one")
        self.node = {"kind": "table", "name": secrets.token_hex(16)}
        self._table.publish(self.node["name"])
        self.native = _native.Source(encode_plan(self.node), [])

    @staticmethod
    def of(data: Any, *, embedded: bool = False) -> "TableRows":
        """Returns the rows of a dict of columns, a structured array, or an Arrow table."""
        if getattr(getattr(data, "dtype", None), "names", None):
            data = {name: data[name] for name in data.dtype.names}
        if _has_arrow_interface(data):
            return TableRows([{"arrow": data, "name": None}])
        if isinstance(data, str | os.PathLike):
            raise TypeError(
                "a table takes data, not a path; open the file first, as with "
                "pyarrow.parquet.read_table(path) or {'x': np.load(path, mmap_mode='r')}"
            )
        if not isinstance(data, Mapping):
            cure = "data.collect()" if hasattr(data, "collect") else "{'x': data}"
            raise TypeError(
                "a table is a dict of columns, or has __arrow_c_stream__, as those of pyarrow, "
                f"Polars and pandas do; for a {type(data).__name__}, try {cure}"
            )
        return TableRows(list(_parts_of(data, "")), embedded=embedded)

    def with_columns(self, columns: Mapping[str, Any]) -> "TableRows":
        """Returns a table with more columns. Those of this one are not copied."""
        parts = [*self._parts, *_parts_of(columns, "")]
        return TableRows(parts, self._picks, embedded=self.embedded)

    def __getstate__(self) -> dict[str, Any]:
        if any(hasattr(part.get("arrow"), "read_next_batch") for part in self._parts):
            raise TypeError(
                "a table of a stream that can be read only once cannot be pickled; make the "
                "table of the stream's read_all()"
            )
        parts = _with_buffers(self._parts, ArrayPickler().stored)
        return {"parts": parts, "picks": self._picks, "embedded": self.embedded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = _with_buffers(state["parts"], restored_array)
        TableRows.__init__(self, parts, state["picks"], embedded=state["embedded"])

    @lazy
    def paths(self) -> list[str]:
        return ["table"]

    @lazy
    def query_hash(self) -> bytes:
        return b""

    @lazy
    def identity(self) -> bytes:
        digest = hashlib.sha256(b"table" + self._table.fingerprint().to_bytes(8, "little"))
        digest.update(b"" if self._picks is None else self._picks.tobytes())
        return digest.digest()

    @lazy
    def node_for_graph(self) -> dict[str, Any]:
        if not self.embedded:
            return self.node
        buffers: list[NDArray[Any]] = []
        columns = [column_node(part, buffers, packed=True) for part in self._parts]
        return {"kind": "table", "columns": columns, "buffers": [b.tobytes() for b in buffers]}

    def _add(self, part: Part) -> None:
        if "arrow" not in part:
            buffers: list[NDArray[Any]] = []
            node = column_node(part, buffers, packed=False)
            self._table.add_arrays(encode_plan({"columns": [node]}), buffers)
            return
        # The tables of `datasets` wrap pyarrow's, and are pickled as the paths of their files.
        data = part["arrow"].table if _wraps_arrow(part["arrow"]) else part["arrow"]
        name = None if part["name"] is None else as_bytes(part["name"])
        if hasattr(data, "__arrow_c_stream__"):
            self._table.add_stream(data.__arrow_c_stream__(), name)
        else:
            schema, array = data.__arrow_c_array__()
            self._table.add_chunk(schema, array, name)


def _wraps_arrow(data: Any) -> bool:
    return type(data).__module__ == "datasets.table"


def _has_arrow_interface(data: Any) -> bool:
    names = ("__arrow_c_stream__", "__arrow_c_array__")
    return _wraps_arrow(data) or any(hasattr(type(data), name) for name in names)


def _parts_of(columns: Mapping[Any, Any], prefix: str) -> Iterator[Part]:
    for name, values in columns.items():
        if not isinstance(name, str):
            raise TypeError(f"a column's name must be a string, not {name!r}")
        if _has_arrow_interface(values):
            yield {"arrow": values, "name": prefix + name}
        elif isinstance(values, Mapping):
            yield from _parts_of(values, f"{prefix}{name}/")
        else:
            yield from plain_columns(prefix + name, values)


def _with_buffers(parts: list[Part], change: Any) -> list[Part]:
    """Returns the parts with `change` applied to each buffer of their levels."""

    def changed(level: dict[str, Any]) -> dict[str, Any]:
        return {name: change(field) if name in _BUFFERS else field for name, field in level.items()}

    return [
        {**part, "levels": list(map(changed, part["levels"]))} if "levels" in part else part
        for part in parts
    ]
