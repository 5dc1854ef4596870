"""Counting each row's values in the engine, for `Source.lengths` and `Source.pack`."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.checks import as_bytes
from fastread._features.length import Length
from fastread._layout.binding import BoundFeature
from fastread._layout.layout import Layout
from fastread._plan import Node, encode_plan
from fastread._rows.files_with_table import without_reading_files
from fastread._rows.row_set import RowSet
from fastread._rows.view import View

# The kinds of column whose elements need not be the values that `Length` counts.
_OWN_ELEMENTS = ("raw", "array", "category")
# The fields of such a column that decide its number of elements.
_COUNTING_FIELDS = ("kind", "stored", "integers")
_COUNTING_FIELDS_OF_TENSOR = ("encoding", "shape")
# The kinds of column that read only a feature, or only a feature list.
_LISTS = ("int64", "float", "bytes", *_OWN_ELEMENTS)


def lengths_of(layout: Layout, row_sets: list[RowSet], key: str | bytes) -> NDArray[np.int64]:
    """Returns each row's number of values in the entry, or else under the stored key, `key`."""
    if not isinstance(key, str | bytes):
        raise TypeError(f"lengths takes a feature's name or a stored key, not {key!r}")
    column = _column_for(layout, row_sets, key)
    view: RowSet = View.of(row_sets[column.get("branch") or 0])
    if all(each["key"] for each in store_columns(column)):  # The empty key reads a whole file.
        view = without_reading_files(view)
    counter = {**counting_column(column), "branch": None}
    name = repr(key).encode()
    reader = _native.Reader(encode_plan({"columns": [counter]}), [view.native], [name])
    return reader.lengths(counting_identity([view], [counter]))


def counting_column(column: Node) -> Node:
    """Returns the column that gives the number of values which `column` reads in each row."""
    branch = column.get("branch")
    if column["kind"] == "per_store":
        return {**column, "columns": list(map(counting_column, column["columns"]))}
    own = column["kind"] in _OWN_ELEMENTS and not column.get("sequence")
    own |= column["kind"] == "tensor" and not column["steps"]
    return {
        "kind": "length",
        "key": column["key"],
        "required": bool(column.get("required")),
        "sequence": bool(column.get("sequence")) if column["kind"] in _LISTS else None,
        "elements": {**column, "words": None} if own else None,  # A graph holds the words once.
        "branch": branch,
    }


def counting_identity(row_sets: Sequence[RowSet], counters: Sequence[Node]) -> bytes:
    """Returns a hash of which rows are counted, and how. The engine's cache goes by it."""

    def method(counter: Node) -> Any:
        elements = counter["elements"] or {}
        key, required = as_bytes(counter["key"]), counter["required"]
        fields = _COUNTING_FIELDS + _COUNTING_FIELDS_OF_TENSOR * (elements.get("kind") == "tensor")
        return key, required, counter["sequence"], *map(elements.get, fields)

    methods = [(c.get("branch") or 0, *map(method, store_columns(c))) for c in counters]
    parts = [*(row_set.identity for row_set in row_sets), repr(methods).encode()]
    return hashlib.sha256(b"".join(parts)).digest()


def store_columns(column: Node) -> Sequence[Node]:
    """Returns the column of each source of a concat, or the one column that serves them all."""
    columns: Sequence[Node] = column["columns"] if column["kind"] == "per_store" else [column]
    return columns


def _column_for(layout: Layout, row_sets: list[RowSet], key: str | bytes) -> Node:
    keyed = {
        as_bytes("/".join(map(str, path))): leaf.columns[0]
        for path, leaf in layout.leaf_at.items()
        if all("key" in each for each in store_columns(leaf.columns[0]))
    }
    if (wanted := as_bytes(key)) in keyed:
        return keyed[wanted]
    of_branch = {
        column.get("branch"): column
        for column in reversed(keyed.values())
        if all(as_bytes(each["key"]) == wanted for each in store_columns(column))
    }
    if len(of_branch) == 1:
        return next(iter(of_branch.values()))
    if len(row_sets) > 1:
        names = [name.decode(errors="replace") for name in keyed]
        raise ValueError(
            f"lengths cannot tell which source of this zip {key!r} is in; name one of the entries "
            f"{names}, or call lengths before zip"
        )
    variant = (Length(key), ())
    later = (variant,) * (len(row_sets[0].file_sets) - 1)
    return Layout(BoundFeature(*variant, row_sets[0], later)).columns[0]
