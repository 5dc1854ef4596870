"""Columns for a TensorFlow graph, which another process may load."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastread._plan.encoding import Node, encode_elements
from fastread._plan.shared_words import SharedWords
from fastread._rows.row_set import RowNumbers, RowSet


def columns_for_graph(columns: Sequence[Node], row_sets: Sequence[RowSet]) -> list[Node]:
    """Returns the columns with their vocabularies, and the rows of each table that can be read."""
    used = [functools.cache(functools.partial(each.stored_rows, None)) for each in row_sets]
    written: set[str] = set()
    return [
        _with_words(_with_tables(column, used[column.get("branch") or 0], slice(None)), written)
        for column in columns
    ]


def _with_tables(column: Node, used: Callable[[], list[RowNumbers]], stores: slice) -> Node:
    """Writes out the column's tables. `used()` returns the rows that can be read of each store."""
    if column["kind"] in ("per_row", "targets"):
        return {**column, "column": _with_tables(column["column"], used, stores)}
    if column["kind"] == "per_store":
        each = enumerate(column["columns"])
        return {**column, "columns": [_with_tables(c, used, slice(n, n + 1)) for n, c in each]}
    return _table_of(column, used()[stores]) if column["kind"] == "table" else column


def _with_words(value: Any, written: set[str]) -> Any:
    """Adds a vocabulary's words to the first node that names it. Later nodes share those."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
        return [_with_words(node, written) for node in value]
    if not isinstance(value, Mapping):
        return value
    node = {name: _with_words(field, written) for name, field in value.items()}
    if isinstance(words := node.get("vocabulary"), SharedWords) and words.name not in written:
        written.add(words.name)
        node["words"] = words.native.encoded()
    return node


def _table_of(column: Node, rows_of_stores: list[RowNumbers]) -> Node:
    values, numbers = column["shared"].array, None
    listed = [rows for rows in rows_of_stores if rows is not None]
    if len(listed) == len(rows_of_stores):
        rows = np.unique(np.concatenate(listed))
        if 2 * len(rows) < len(values):  # Otherwise the search for each row would gain little.
            values, numbers = values[rows], rows.astype("<i8").tobytes()
    return {**column, "shared": None, "values": encode_elements(values), "numbers": numbers}
