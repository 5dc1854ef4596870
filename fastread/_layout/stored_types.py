"""Giving each Array that has no type the type of its source's first array."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fastread import _native
from fastread._base.redaction import redacted
from fastread._errors import DataError
from fastread._features.context import Context
from fastread._features.image import Image
from fastread._features.sequence import Sequence
from fastread._features.stack import Stack
from fastread._features.stored_array import Array
from fastread._features.value_lists import Bytes
from fastread._layout.table_features import fitted_to_column
from fastread._plan import encode_plan
from fastread._rows.file_sets import FileSet
from fastread._rows.table_rows import TableRows

_MOST_ROWS_SEARCHED = 1000


def with_stored_types(
    node: Any, context: Context, files: FileSet, sequence: Sequence | None = None
) -> Any:
    """Returns the feature with a type for each Array in it. Only such an Array causes a read."""
    if isinstance(node, Sequence):
        inner = with_stored_types(node.feature, context, files, node)
        return node if inner is node.feature else replace(node, feature=inner)
    if isinstance(node, Stack):
        members = tuple(with_stored_types(m, context, files, sequence) for m in node.features)
        return node if members == node.features else Stack(members)
    if isinstance(files, TableRows) and isinstance(node, Array | Image):
        key = context.key_for(node, sequence.key if sequence else None, node.key)
        node = fitted_to_column(node, key, files, steps=int(sequence is not None))
    if not isinstance(node, Array) or node._dtype:
        return node
    if sequence:
        sequence._expect_feature_lists(context)
    key = context.key_for(node, sequence.key if sequence else None, node.key)
    return replace(node, stored=_first_type(files, key, sequence=sequence is not None))


def _first_type(files: FileSet, key: str | bytes, *, sequence: bool) -> str:
    first_problem = None
    for stored in _first_strings(files, key, sequence=sequence):
        try:
            return _native.array_dtype(stored)
        except ValueError as error:
            first_problem = first_problem or str(error)
    path = redacted(files.paths[0])
    under = f" under {key!r}" if key else ""
    cure = (
        f"the first value {first_problem}" if first_problem else "check the key, or give a dtype="
    )
    raise DataError(
        f"{path}: Array takes its type from the first array, but found none{under} in the first "
        f"rows; {cure}",
        path,
    )


def _first_strings(files: FileSet, key: str | bytes, *, sequence: bool) -> Iterator[bytes]:
    """Yields the strings of the first rows. If they have none, raises any bad row's error."""
    columns = Bytes((None,))._leaf(key, sequence=sequence).columns
    reader = _native.Reader(encode_plan({"columns": columns}), [files.native])
    options = {
        "batch_size": 1,
        "seed": 0,
        "threads": 1,
        "on_error": "skip",
        "max_errors": _MOST_ROWS_SEARCHED,
    }
    engine = _native.Loader(0, encode_plan(options), reader, None)
    engine.keep_all_errors()
    loop = _native.Loop(engine, (0, 0), 1)
    found = False
    try:
        for _ in range(_MOST_ROWS_SEARCHED):
            if (outputs := loop.next()) is None:
                break
            found |= len(outputs[0]) > 0
            yield from outputs[0]
    except DataError:
        if not engine.errors():  # Otherwise the search has met its limit on bad rows.
            raise
    finally:
        loop.close(keep_prefetched=False)
    if not found and (errors := engine.errors()):
        raise errors[0]
