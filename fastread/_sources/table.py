"""Sources with one row for each row of a table."""

from typing import Any

import numpy as np

from fastread._base.redaction import redacts_errors
from fastread._layout.binding import FeatureBinder
from fastread._layout.table_features import default_features
from fastread._rows.table_rows import TableRows
from fastread._sources.source import Source


@redacts_errors
def table(data: Any, features: Any = None) -> Source:
    """Returns the rows of columns that are in memory or mapped. No array is copied.

    Do not change the data while it is being read. The table lives in this process, so its dataset
    cannot go into a SavedModel or the tf.data service.

    Args:
        data: A dict of NumPy arrays, `Ragged`s, lists or Arrow arrays; a Hugging Face `Dataset`;
            or anything with `__arrow_c_stream__`, such as a table of pyarrow, Polars or pandas.
        features: As for `tfrecords`. A key is a column's name, or a struct's field, as in
            `"image/bytes"`. By default they give each column in its own dtype, with lists as
            `Ragged`. A null is an error, unless its feature has a `default`.

    >>> source = fr.table({"x": np.arange(6.0).reshape(3, 2), "tokens": [[1], [], [2, 3]]})
    >>> source[2]
    {'x': array([4., 5.]), 'tokens': array([2, 3])}
    >>> source.with_features(fr.Int64((None,), key="tokens", pad=0))[:].tolist()
    [[1, 0], [0, 0], [2, 3]]
    """
    rows, shown = rows_of_table(data)
    features = default_features(rows, shown) if features is None else features
    return Source(FeatureBinder(rows), features)


_DATASETS = ("datasets.arrow_dataset", "datasets.dataset_dict", "datasets.iterable_dataset")


def rows_of_table(data: Any, *, embedded: bool = False) -> tuple[TableRows, list[str] | None]:
    """Returns the rows of what `table` takes, and any columns that a dataset's format picks."""
    if not any(kind.__module__.startswith(_DATASETS) for kind in type(data).__mro__):
        return TableRows.of(data, embedded=embedded), None
    rows = _rows_of_dataset(data)
    return rows, None if data.format["output_all_columns"] else data.format["columns"]


def _rows_of_dataset(dataset: Any) -> TableRows:
    """Returns the rows of a Hugging Face dataset, after its `select`, `shuffle` and `filter`."""
    if isinstance(dataset, dict):
        raise TypeError(f"this holds the splits {list(dataset)}; pick one, as in data['train']")
    if not hasattr(dataset, "data"):
        raise TypeError("a streamed dataset has no table; load it without streaming=True")
    if dataset.format["type"] == "custom":
        raise ValueError(
            "the dataset's transform would not run; pass dataset.with_format(None), and give the "
            "function to the source's map"
        )
    if not hasattr(dataset, "_indices"):
        raise TypeError(
            "this release of datasets keeps its order in a way that fastread does not know; pass "
            "dataset.flatten_indices().data.table"
        )
    indices = dataset._indices
    picks = None if indices is None else np.array(indices.column(0).to_numpy(), np.uint64)
    return TableRows([{"arrow": dataset.data, "name": None}], picks)
