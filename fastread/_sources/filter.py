"""The scan behind `Source.filter`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.progress_bar import progress_bar
from fastread._features.table import Table
from fastread._layout.binding import BoundFeature, row_sets_of
from fastread._layout.filter_features import bind_for_filter
from fastread._layout.layout import Layout
from fastread._layout.nests import flattened, map_tree
from fastread._plan import encode_plan
from fastread._plan.position import Position
from fastread._rows.concat import Concat
from fastread._rows.files_with_table import without_reading_files
from fastread._rows.record_kind import WHOLE_FILE
from fastread._rows.row_numbers import expect_room_for_rows
from fastread._rows.row_set import RowSet
from fastread._rows.view import View
from fastread._stages.iterator import Begun, LoopIterator
from fastread._stages.loop_progress import LoopProgress

if TYPE_CHECKING:
    from fastread._sources.source import Source

_BATCH_BYTES = 8 * 2**20
_MOST_ROWS = 4096
_PROBED_ROWS = 16
_WHOLE_FILES = 64  # In a batch. Opening that many costs far more than handing a batch over.

_Batches = Generator[tuple[Any, int], None, None]  # Each batch, with its number of rows.


def kept_rows(source: Source, features: Any, keep: Callable[[Any], Any]) -> NDArray[np.int64]:
    """Returns the numbers of the rows for which `keep` is true."""
    if not callable(keep):
        raise TypeError(f"keep must be a function that gives a bool for each row, not {keep!r}")
    tree = bind_for_filter(features, source._binders, source._tree, lambda n: _entry(source, n))
    scanned = source._from_tree(
        None, _without_whole_view(_without_unused_files(tree)), features, {}
    )
    if scanned._layout.gpu_images:
        raise ValueError("filter reads on the host; give its images device='cpu'")
    rows, done = len(source), 0
    expect_room_for_rows(rows, "filter")
    kept = np.zeros(rows, bool)
    batches = _column_batches(tree, rows) if _only_columns(scanned) else _read(scanned, rows)
    with contextlib.closing(batches), progress_bar("Filtering", lambda: (done, rows)):
        for batch, count in batches:
            kept[done : done + count] = _checked_answer(keep(batch), count)
            done += count
    return np.flatnonzero(kept)


def _entry(source: Source, name: Any) -> Any:
    """Returns the tree of an entry, as `select` names it. An image folder's has "label" too."""
    tree = source._tree
    if name == "label" and isinstance(tree, tuple) and tree:
        last = getattr(tree[-1], "feature", None)
        if isinstance(last, Table) and last.classes:
            return tree[-1]
    return source.select(name)._tree


def _without_unused_files(tree: Any) -> Any:
    """Has a tree open no whole file, if it reads a table of columns and nothing else."""
    reads_table = [
        each.set_read(variant) is not each.row_set.file_sets[variant]
        for each in flattened(tree)
        for variant, feature in enumerate(each.features)
        if not isinstance(feature, Table)
    ]
    if not reads_table or not all(reads_table):
        return tree
    unread = functools.cache(without_reading_files)
    return map_tree(lambda each: replace(each, row_set=unread(each.row_set)), tree)


def _without_whole_view(tree: Any) -> Any:
    """Takes off a view of all rows, as a zip has, which would copy files that could be streamed."""
    row_sets = row_sets_of(tree)
    if len(row_sets) == 1 and isinstance(view := row_sets[0], View) and view.is_whole:
        return map_tree(lambda bound: replace(bound, row_set=view.base), tree)
    return tree


def _checked_answer(answer: Any, rows: int) -> NDArray[np.bool_]:
    array = np.asarray(answer)
    if array.dtype != bool or np.ma.is_masked(answer):
        gave = "None" if answer is None else f"{array.dtype.name} values"
        raise TypeError(
            f"keep must give a bool for each row, with none missing, but gave {gave}; return a "
            "comparison, as in batch != 0"
        )
    if array.shape != (rows,):
        cure = "reduce it, as with .all(axis=1)" if array.ndim > 1 else "compare whole arrays"
        raise ValueError(
            f"keep was given a batch of {rows} rows, and gave the shape {array.shape}; it must "
            f"give one bool for each row, so {cure}"
        )
    return array


def _read(source: Source, rows: int) -> _Batches:
    """Yields all rows in order. Compressed and remote files are streamed."""
    if not rows:
        return
    size, layout = _batch_size(source), source._layout
    engine = _engine(source, batch_size=size)
    begun = Begun(_native.Loop(engine, (0, 0), 1), LoopProgress(Position()), layout, None, None)
    batches = LoopIterator(lambda _: begun, Layout.batch)
    try:
        for number, batch in enumerate(batches):
            yield batch, min(size, rows - number * size)
    finally:
        batches.stop("the scan has ended")
        engine.stop()


def _engine(source: Source, **options: Any) -> _native.Loader:
    return _native.Loader(0, encode_plan({"seed": 0, **options}), source._reader, None)


def _batch_size(source: Source) -> int:
    """Returns how many rows make a few megabytes, to judge by the first ones."""
    if any(f.record_kind is WHOLE_FILE and not f.node.get("unread") for f in source._file_sets()):
        return _WHOLE_FILES
    engine = _engine(source, batch_size=_PROBED_ROWS, threads=1, memory=_BATCH_BYTES)
    loop = _native.Loop(engine, (0, 0), 1)
    try:
        held = _bytes_of(loop.next() or []) + engine.stats()["bytes"]
    finally:
        loop.close(keep_prefetched=False)
    return int(np.clip(_BATCH_BYTES * engine.stats()["rows"] // max(held, 1), 1, _MOST_ROWS))


def _bytes_of(outputs: Any) -> int:
    return outputs.nbytes if isinstance(outputs, np.ndarray) else sum(map(_bytes_of, outputs))


def _only_columns(source: Source) -> bool:
    """Says whether every feature is a column or a label, so that no file needs to be read."""
    features = (feature for bound in flattened(source._tree) for feature in bound.features)
    return not source._layout.mapped and all(isinstance(each, Table) for each in features)


def _column_batches(tree: Any, rows: int) -> _Batches:
    def column(bound: BoundFeature) -> NDArray[Any]:
        return _column_of(bound.row_set, iter(bound.features))

    columns = map_tree(column, tree)
    for first in range(0, rows, _MOST_ROWS):
        yield _rows_of(columns, first), min(_MOST_ROWS, rows - first)


def _rows_of(columns: Any, first: int) -> Any:
    """Returns a copy, since `keep` may change its batch."""
    return map_tree(lambda column: column[first : first + _MOST_ROWS].copy(), columns)


def _column_of(row_set: RowSet, tables: Iterator[Table]) -> NDArray[Any]:
    """Returns each row's value. `tables` has one for each of the row set's file sets."""
    if isinstance(row_set, Concat):
        return np.concatenate([_column_of(member, tables) for member in row_set.members])
    if isinstance(row_set, View):
        column = _column_of(row_set.base, tables)
        return column[row_set.in_base(np.arange(row_set.node["rows"]))]
    return next(tables).values
