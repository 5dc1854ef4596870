"""Turning the `columns=` of `files` into a binder."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from fastread._base.checks import as_bytes
from fastread._base.ragged import Ragged
from fastread._features.image import Image
from fastread._features.table import Table
from fastread._features.text import Text
from fastread._features.value_lists import Bytes
from fastread._layout.binding import FeatureBinder, keyed_features, keys_in
from fastread._layout.file_columns import keys_of, named_columns, reads_a_column
from fastread._layout.table_features import default_features
from fastread._rows.file_sets import WholeFiles
from fastread._rows.files_with_table import FilesWithTable
from fastread._rows.table_rows import TableRows
from fastread._sources.source import Source
from fastread._sources.table import rows_of_table


def binder_with_columns(files: WholeFiles, columns: Any, features: Any) -> FeatureBinder:
    """Returns the binder for files and their columns.

    A column that is one plain array, and that no feature names, becomes a `Table`, of which a graph
    needs only the rows that it reads. All others go into the table that comes with the files.
    """
    if _is_of_pandas(columns) and hasattr(columns, "columns"):
        columns = _columns_of_frame(columns)
    added: dict[Any, Any] = {}
    if isinstance(columns, Mapping) and not type(columns).__module__.startswith("datasets"):
        named = set(named_columns(columns, keys_in(features)))
        for name, values in columns.items():
            _expect_length(name, values, len(files.paths))
            may_be_plain = name not in named and not isinstance(values, Ragged | Mapping)
            if may_be_plain and (plain := Table.of(values, len(files.paths))):
                added[name] = plain
        others = {name: _own(values) for name, values in columns.items() if name not in added}
        table, shown = (TableRows.of(others, embedded=True) if others else None), None
    else:
        table, shown = rows_of_table(columns, embedded=True)
    if table is not None:
        added |= default_features(table, shown, "leave it out of columns=")
        files = FilesWithTable(files, table)
        _expect_no_file_names(files, features)
    if isinstance(columns, Mapping):  # In the order given.
        places = {name: number for number, name in enumerate(columns)}
        order = sorted(added, key=lambda n: places.get(n, places.get(str(n).split("/")[0], 0)))
        added = {name: added[name] for name in order}
    _expect_no_text_of_images(features, [*added, *(table.columns if table else ())])
    return FeatureBinder(files, added)


def _is_of_pandas(value: Any) -> bool:
    return any(kind.__module__.split(".")[0] == "pandas" for kind in type(value).__mro__)


def _columns_of_frame(frame: Any) -> dict[Any, Any]:
    if not frame.columns.is_unique:
        raise ValueError(f"the columns {list(frame.columns)} have a name twice; rename one")
    return dict(frame.items())


def _expect_length(name: Any, values: Any, files: int) -> None:
    is_scalar = not isinstance(values, Sized) or not getattr(values, "ndim", 1)
    if is_scalar or isinstance(values, Mapping):  # The table checks these.
        return
    count = len(values[: 2**62] if isinstance(values, range) else values)
    if count != files:
        raise ValueError(
            f"the column {name!r} has {count:,} entries, for {files:,} files; give one for each"
        )


def _own(values: Any) -> Any:
    """Returns a column that later changes to `values` do not reach, unless it is Arrow's or mapped.

    A column of pandas becomes plain, so that it needs no pyarrow and a graph can hold it.
    """
    if _is_of_pandas(values):
        if isinstance(values.dtype, np.dtype) and values.dtype != object:
            return values.to_numpy(copy=True)
        missing = np.asarray(values.isna()).tolist()
        return [None if gone else item for item, gone in zip(values.tolist(), missing, strict=True)]
    if isinstance(values, Mapping):
        return {name: _own(field) for name, field in values.items()}
    if isinstance(values, Ragged):
        return Ragged(_own(values.values), _own(values.row_splits))
    is_array = isinstance(values, np.ndarray) and not isinstance(values, np.memmap)
    return values.copy() if is_array else values


def _expect_no_file_names(files: FilesWithTable, features: Any) -> None:
    """Refuses an Image that is named like the column of the files' names, as a CSV often has."""
    for feature, dict_key in keyed_features(features):
        for key in keys_of(feature, dict_key) if isinstance(feature, Image) else ():
            column = files.table.columns.get(key)
            if column and column.dtype == "bytes" and not (column.shape or column.problem):
                first = Source(FeatureBinder(files.table), Bytes(key=key, default=b""))[0]
                if first and as_bytes(files.paths[0]).endswith(first.removeprefix(b"./")):
                    raise ValueError(
                        f"the Image would read the column {key!r}, which holds the files' names "
                        "and not their bytes; leave that column out, or rename the feature"
                    )


def _expect_no_text_of_images(features: Any, columns: list[Any]) -> None:
    """Refuses a Text that names no column, if the files are images. Its key must be misspelt."""
    of_files = [pair for pair in keyed_features(features) if not reads_a_column(*pair, columns)]
    if any(isinstance(feature, Image) for feature, _ in of_files):
        for feature, dict_key in of_files:
            if isinstance(feature, Text):
                key = next(iter(keys_of(feature, dict_key)), None)
                raise ValueError(
                    f"the key {key!r} of a Text names no column, so it would read the image files; "
                    f"choose from {list(dict.fromkeys(columns))}"
                )
