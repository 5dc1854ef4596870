"""One feature, as columns for the engine and as the arrays that come back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._checks import exact_array, number_type
from fastread._features import Float, Index, Int64, Origin, Raw, Record, Values, dimensions
from fastread._image import Image
from fastread._numbers import number_array
from fastread._plan import Node

_VARIES, _NAMED = -1, -2


@dataclass(frozen=True)
class Leaf:
    """The engine gives the values first, and the row splits of ragged levels last."""

    columns: tuple[Node, ...]
    dtype: str
    cell: tuple[int | None, ...] = ()
    """The values' shape, less its first dimension."""
    levels: tuple[int | None, ...] = ()
    """For each ragged level, innermost first, the length of its rows if that is fixed."""
    outputs: int = 1
    tf_sparse: bool = False
    tf_splits_dtype: str = "int64"
    pad: Any = None
    """What it is padded to the longest row with, if it is."""
    gpu_image: Image | None = None
    """The engine gives three outputs for it, which `Layout.with_gpu_images` makes into one."""


@dataclass(frozen=True, eq=False)
class Table:
    """Stands among features for values that the user gave, one entry for each row."""

    values: NDArray[Any]

    @staticmethod
    def of(name: str, values: Any, rows: int) -> "Table":
        """Checks that `values` are numbers or strings, with `rows` entries."""
        try:
            array = number_array(values)
        except ValueError as error:
            raise ValueError(f"cannot use the column {name!r}: {error}") from None
        if array.dtype.kind in "OSU":
            items = np.array(values, dtype=object)
            if not all(isinstance(item, str | bytes) for item in items.flat):
                raise ValueError(f"the column {name!r} must hold all numbers or all strings")
            array = exact_array(name, items, "bytes")
        else:
            array = array.astype(number_type(f"the column {name!r}", array.dtype.newbyteorder("=")))
        if array.shape[:1] != (rows,):
            raise ValueError(f"the column {name!r} has the shape {array.shape}, for {rows} files")
        return Table(array)


def table_leaf(table: Table) -> Leaf:
    """Returns the leaf that looks each row up in the table."""
    array = table.values
    dtype = "bytes" if array.dtype == object else array.dtype.name
    column = {"kind": "table", "dtype": dtype, "shape": array.shape[1:], "values": _elements(array)}
    return Leaf((column,), dtype, array.shape[1:])


def image_leaf(image: Image, key: str | bytes) -> Leaf:
    """Returns the leaf that decodes `key`."""
    height, width = image.size if isinstance(image.size, tuple) else (None, None)
    planar = image.layout == "CHW"
    as_given = ("dtype", "channels", "interpolation", "fill", "view", "max_pixels")
    column = {
        "kind": "image" if image.device == "cpu" else "gpu_image",
        "key": key,
        "height": height,
        "width": width,
        "planar": planar,
        "crop": image.crop or "stretch",
        "crop_fraction": float(image.crop_fraction),
        "area": np.array(image.area),
        "aspect": np.array(image.aspect),
        "flip": image.flip,
        "orient": image.orient,
        "background": image.background,
        **{name: getattr(image, name) for name in as_given},
    }
    if image.mean is not None or image.std is not None:
        column["mean"] = np.full(image.channels, image.mean or 0.0)
        column["std"] = np.full(image.channels, image.std or 1.0)
    cell = (image.channels, height, width) if planar else (height, width, image.channels)
    return Leaf((column,), image.dtype, cell, gpu_image=None if image.device == "cpu" else image)


def row_leaf(feature: Record | Origin | Index) -> Leaf:
    """Returns the leaf of a feature that reads no key."""
    if isinstance(feature, Index):
        return Leaf(({"kind": "index"},), "int64")
    return Leaf(({"kind": "record" if isinstance(feature, Record) else "origin"},), "bytes")


def keyed_leaf(feature: Values | Raw, key: str | bytes, *, sequence: bool, **extra: Any) -> Leaf:
    """Returns the leaf that reads `key` as a feature, or as the steps of a feature list."""
    shape = dimensions(feature)
    column = {
        "key": key,
        "sequence": sequence,
        "shape": [_VARIES if d is None else _NAMED if isinstance(d, str) else d for d in shape],
        "shape_names": [dim for dim in shape if isinstance(dim, str)],
        **(_raw_fields(feature) if isinstance(feature, Raw) else value_fields(feature)),
        **extra,
    }
    ragged = None in shape and column.get("pad") is None
    cell = tuple(dim if isinstance(dim, int) else None for dim in shape[ragged:])
    levels = (None,) * (ragged + sequence)
    pad = getattr(feature, "pad", None) if None in shape else None
    return Leaf((column,), column["dtype"], cell, levels, 1 + len(levels), pad=pad)


def _elements(array: NDArray[Any]) -> list[bytes] | bytes:
    return list(array.flat) if array.dtype == object else array.tobytes()


def value_fields(feature: Values) -> dict[str, Any]:
    """Returns how the engine is to decode the feature's values."""
    fields: dict[str, Any] = {"kind": "bytes", "dtype": "bytes"}
    if isinstance(feature, Int64):
        fields = {"kind": "int64", "dtype": feature.dtype, "offset": feature.offset}
    elif isinstance(feature, Float):
        fields = {"kind": "float", "dtype": feature.dtype}
        if feature.offset:
            fields["mean"] = exact_array("offset", [-feature.offset], "float64")
            fields["std"] = exact_array("std", [1], "float64")
    for name, value in (("default", feature.default), ("pad", feature.pad)):
        if value is not None and value != ():
            fields[name] = _elements(exact_array(name, value, fields["dtype"]))
    return {**fields, "truncate": feature.truncate}


def _raw_fields(feature: Raw) -> dict[str, Any]:
    scaling = feature._scaling()
    dtype = feature.dtype or ("float32" if scaling else feature.stored)
    fields = {"kind": "raw", "stored": feature.stored, "dtype": dtype}
    if scaling:
        fields["mean"], fields["std"] = scaling
        if len(scaling[0]) > 1 and isinstance(dimensions(feature)[-1], str):
            fields["channels"] = len(scaling[0])
    return fields
