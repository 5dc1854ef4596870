"""What a table's schema says about the features that read it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fastread._base.checks import as_bytes
from fastread._features.image import Image
from fastread._features.sequence import Sequence
from fastread._features.stored_array import Array
from fastread._features.value_lists import Bytes, Float, Int64
from fastread._rows.table_rows import TableRows


def default_features(
    rows: TableRows,
    only: Iterable[str] | None = None,
    cure: str = "give features= that leave it out",
) -> dict[str, Any]:
    """Returns a feature for each column, or for those that are or lie in one of `only`."""
    prefixes = ("",) if only is None else tuple(f"{name}/" for name in only)
    features = {}
    for name, column in rows.columns.items():
        if column.is_struct or not f"{name}/".startswith(prefixes):
            continue
        if column.problem:
            raise ValueError(f"the column {name!r} {column.problem}, or {cure}")
        features[name] = own_feature(column.dtype, column.shape)
    return features


def own_feature(dtype: str, shape: tuple[int | None, ...]) -> Any:
    """Returns the feature that reads a column as it is stored."""
    if None in shape[1:]:
        return Sequence(own_feature(dtype, shape[1:]))
    if dtype == "bytes":
        return Bytes(shape)
    return Float(shape, dtype=dtype) if "float" in dtype else Int64(shape, dtype=dtype)


def fitted_to_column(
    feature: Array | Image, key: str | bytes, rows: TableRows, *, steps: int
) -> Any:
    """Gives an Array its column's type, and an Image the shape of its column's pixels.

    The feature reads what lies `steps` lists deep in a row.
    """
    column = rows.columns.get(as_bytes(key).decode(errors="surrogateescape"))
    if column is None or column.dtype == "bytes":
        return feature
    if isinstance(feature, Array):
        return feature if feature._dtype else replace(feature, stored=column.dtype)
    shape: Any = column.shape[steps + bool(feature.frames) :]
    # Only an image that is not resized needs the shape, for TensorFlow's element_spec.
    if feature.size is None and feature.raw is None and _is_picture(shape):
        return replace(feature, raw=shape)
    return feature


def _is_picture(shape: tuple[int | None, ...]) -> bool:
    return len(shape) > 1 and all(shape) and shape[2:] in ((), (1,), (3,), (4,))
