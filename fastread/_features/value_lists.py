"""Int64, Float and Bytes: the three kinds of list that an Example holds."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import INT64_MAX, exact_array, number_type, whole_number
from fastread._base.redaction import redacts_errors
from fastread._features.array import (
    ArrayFeature,
    Shape,
    as_tuples,
    broadcast,
    checked_shape,
    float_type,
)
from fastread._plan.encoding import encode_elements
from fastread._plan.leaf import Leaf

_LARGEST_PAD_MULTIPLE = 2**24


@dataclass(frozen=True, repr=False)
class ValueList(ArrayFeature):
    """The base of the features that take `default`, `pad` and `truncate`."""

    shape: Shape | int = ()
    _: KW_ONLY
    default: Any = None
    pad: Any = None
    pad_side: str = "right"
    pad_multiple: int = 1
    truncate: bool = False

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        shape = checked_shape(self.shape, names=False)
        self._set_field("shape", shape)
        self._check_flags("truncate")
        if None in shape and self.truncate:
            raise ValueError(
                "truncate needs a fixed shape; with shape=(None, ...) no row is too long"
            )
        if None in shape or (self.pad is not None and np.shape(self.default) == (0,)):
            self._check_empty_default()
        elif self.default is not None:
            self._set_field("default", self._checked_filler("default", shape))
        if self.pad is not None:
            if np.ndim(np.array(self.pad, dtype=object)) != 0:
                raise ValueError(f"pad must be a single value, not {self.pad!r}")
            self._set_field("pad", self._checked_filler("pad", ()))
        self._check_padding_options(shape)

    @property
    def _dtype(self) -> str | None:
        return getattr(self, "dtype", "bytes")

    def _check_padding_options(self, shape: Shape) -> None:
        if self.pad_side not in ("left", "right"):
            raise ValueError(f"pad_side must be 'left' or 'right', not {self.pad_side!r}")
        multiple = whole_number("pad_multiple", self.pad_multiple, 1, _LARGEST_PAD_MULTIPLE)
        self._set_field("pad_multiple", multiple)
        if self.pad is None and (self.pad_side, multiple) != ("right", 1):
            raise ValueError("pad_side and pad_multiple need a value to pad with, such as pad=0")
        length = shape[0] if shape else 1
        if isinstance(length, int) and length % multiple:
            raise ValueError(
                f"rows of the shape {shape} are not a multiple of pad_multiple={multiple} long; "
                "use shape=(None,), or a length that is a multiple"
            )

    def _checked_filler(self, name: str, shape: Shape) -> Any:
        """Returns the field `default` or `pad` as the feature keeps it."""
        return as_tuples(broadcast(name, self._elements(name, getattr(self, name)), shape).tolist())

    def _elements(self, name: str, value: Any) -> NDArray[Any]:
        """Returns `default` or `pad` as elements of the batch."""
        return exact_array(name, value, str(self._dtype))

    def _leaf(self, key: str | bytes, *, sequence: bool, **more_fields: Any) -> Leaf:
        leaf = super()._leaf(key, sequence=sequence, **more_fields)
        if self.pad is None or None not in self._dimensions:
            return leaf
        pad = self._elements("pad", self.pad).item()
        return replace(leaf, pad=pad, pad_side=self.pad_side, pad_multiple=self.pad_multiple)

    def _value_fields(self) -> dict[str, Any]:
        fields = self._type_fields()
        for name, value in (("default", self.default), ("pad", self.pad)):
            if value is not None and value != ():
                fields[name] = encode_elements(self._elements(name, value))
        if self.pad_side == "left":
            fields["pad_left"] = True
        if self.pad_multiple != 1:
            fields["pad_multiple"] = self.pad_multiple
        return {**fields, "truncate": self.truncate}

    def _type_fields(self) -> dict[str, Any]:
        """Returns the column's "kind" and "dtype", and any fields that only this kind has."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Int64(ValueList):
    """An int64 list, as an array `[batch, *shape]`.

    Args:
        shape: Of one row. If it starts with `None`, a batch is `Ragged` and an absent feature is
            empty.
        default: Stands for a feature that is absent, unset or empty. Otherwise that is an error.
            With a varying length or `pad`, it is an error only if no record has the key, which
            `default=()` allows.
        pad: Fills short rows: to `shape`, or to the batch's longest row where that is `None`.
        pad_side: `"right"`, or `"left"` to put the padding before the values.
        pad_multiple: Rounds the length of the batch's longest row up to a multiple of this.
        truncate: Cuts long rows to `shape`, and keeps their starts. Otherwise they are an error.
        dtype: Any number type. A value that it cannot hold is an error.
        offset: Added to stored values, but not to `default` or `pad`.
        unsigned: Takes each value's 64 bits as a uint64, which is how TFDS stores that type.
        key: The stored key, if it is not the feature's dict key.

    >>> fr.tfrecords("train.tfrecord", fr.Int64(key="label", offset=1, dtype="int32"))[[0, 5]]
    array([1, 6], dtype=int32)
    >>> fr.tfrecords("train.tfrecord", fr.Int64((None,), key="tokens", pad=-1))[[1, 2]].tolist()
    [[0, -1], [0, 1]]
    """

    _: KW_ONLY
    dtype: Any = "int64"
    offset: int = 0
    unsigned: bool = False

    @redacts_errors
    def __post_init__(self) -> None:
        self._set_field("dtype", number_type("dtype", self.dtype))
        self._set_field("offset", whole_number("offset", self.offset, -INT64_MAX - 1))
        self._check_flags("unsigned")
        if self.unsigned and self.offset:
            raise ValueError("unsigned=True takes no offset; leave out one of them")
        super().__post_init__()

    def _type_fields(self) -> dict[str, Any]:
        fields = {"kind": "int64", "dtype": self.dtype, "offset": self.offset}
        return {**fields, "unsigned": True} if self.unsigned else fields


@dataclass(frozen=True, repr=False)
class Float(ValueList):
    """A float list. The arguments are those of `Int64` but `unsigned`, and `dtype` is a float type.

    >>> fr.tfrecords("train.tfrecord", {"score": fr.Float(), "age": fr.Float(default=-1)})[[3]]
    {'score': array([1.5], dtype=float32), 'age': array([-1.], dtype=float32)}
    """

    _: KW_ONLY
    dtype: Any = "float32"
    offset: float = 0

    @redacts_errors
    def __post_init__(self) -> None:
        self._set_field("dtype", float_type("Float's dtype", self.dtype))
        self._set_field("offset", exact_array("offset", self.offset, "float64").item())
        super().__post_init__()

    def _type_fields(self) -> dict[str, Any]:
        fields = {"kind": "float", "dtype": self.dtype}
        if self.offset:
            fields["mean"] = exact_array("offset", [-self.offset], "float64")
            fields["std"] = exact_array("std", [1], "float64")
        return fields


@dataclass(frozen=True, repr=False)
class Bytes(ValueList):
    """A bytes list, as an object array of `bytes`. The arguments are as in `Int64`.

    >>> fr.tfrecords("train.tfrecord", fr.Bytes(key="name"))[[1, 2]]
    array([b'row 1', b'row 2'], dtype=object)
    """

    _can_read_a_file = _reads_any_bytes = True

    def _type_fields(self) -> dict[str, Any]:
        return {"kind": "bytes", "dtype": "bytes"}

    def _needs_keys(self) -> bool:
        return False


def list_feature(stored: str, shape: Shape, *, dtype: Any = None, default: Any = None) -> ValueList:
    """Returns the feature for an array of the type `stored`, which an Example holds as a list."""
    if stored == "bytes":
        return Bytes(shape, default=default)
    if "float" in stored:
        return Float(shape, dtype=dtype or stored, default=default)
    return Int64(shape, dtype=dtype or stored, default=default, unsigned=stored == "uint64")
