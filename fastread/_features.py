"""Features: what each value of a record becomes.

The examples read train.tfrecord, whose record `n` holds "label" (n), "score" (n / 2), "name"
(b"row n"), "tokens" (range(n % 3)) and "pixels" (four bytes of value n).
"""

import math
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._checks import (
    INT64_MAX,
    exact_array,
    expect_pixel_scale,
    flag,
    number_type,
    whole_number,
)
from fastread._redaction import redacts_errors

Shape = tuple[int | str | None, ...]


@dataclass(frozen=True, repr=False)
class Feature:
    """The base of all features.

    >>> isinstance(fr.Int64(), fr.Feature)
    True
    """

    def __repr__(self) -> str:
        """Gives the call that makes this feature, after `import fastread as fr`."""
        given = (
            f"{item.name}={_source_text(getattr(self, item.name))}"
            for item in sorted(fields(self), key=lambda item: item.kw_only is True)
            if getattr(self, item.name) != item.default
        )
        return f"fr.{type(self).__name__}({', '.join(given)})"

    def _settle(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _settle_flags(self, *names: str) -> None:
        for name in names:
            self._settle(name, flag(name, getattr(self, name)))

    def _settle_empty_default(self) -> None:
        """For a feature whose only default is `()`, which lets its key be absent from all rows."""
        if (default := getattr(self, "default")) is not None:  # noqa: B009
            if np.shape(default) != (0,):
                raise ValueError(f"a feature of varying length takes only default=(): {default!r}")
            self._settle("default", ())


@dataclass(frozen=True, repr=False)
class Keyed(Feature):
    """A feature that reads one Example key: `key`, or else its own dict key."""

    key: str | bytes | None = field(default=None, kw_only=True)

    @redacts_errors
    def __post_init__(self) -> None:
        if not isinstance(self.key, str | bytes | None):
            raise TypeError(f"key must be a string, not {self.key!r}")


@dataclass(frozen=True, repr=False)
class Values(Keyed):
    """What Int64, Float and Bytes share."""

    shape: Shape | int = ()
    _: KW_ONLY
    default: Any = None
    pad: Any = None
    truncate: bool = False

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        shape = _checked_shape(self.shape, names=False)
        self._settle("shape", shape)
        dtype = getattr(self, "dtype", "bytes")
        self._settle_flags("truncate")
        if None in shape and self.truncate:
            raise ValueError(
                "truncate needs a fixed shape; with shape=(None, ...) no row is too long"
            )
        if None in shape or (self.pad is not None and np.shape(self.default) == (0,)):
            self._settle_empty_default()
        elif self.default is not None:
            default = exact_array("default", self.default, dtype)
            self._settle("default", _frozen(_broadcast("default", default, shape).tolist()))
        if self.pad is not None:
            pad = exact_array("pad", self.pad, dtype)
            if pad.ndim != 0:
                raise ValueError(f"pad must be a single value, not {self.pad!r}")
            self._settle("pad", pad.item())


@dataclass(frozen=True, repr=False)
class Int64(Values):
    """An int64 list, as an array `[batch, *shape]`.

    Args:
        shape: Of one row. If it starts with `None`, a batch is `Ragged` and an absent feature is
            empty.
        default: Stands for a feature that is absent, unset or empty. Otherwise that is an error.
            With a varying length or `pad`, it is an error only if no record has the key, which
            `default=()` allows.
        pad: Fills short rows: to `shape`, or to the batch's longest row where that is `None`.
        truncate: Cuts long rows to `shape`. Otherwise they are an error.
        dtype: Any number type. A value that it cannot hold is an error.
        offset: Added to stored values, but not to `default` or `pad`.
        key: The Example key, if it is not the feature's dict key.

    >>> fr.tfrecords("train.tfrecord", fr.Int64(key="label", offset=1, dtype="int32"))[[0, 5]]
    array([1, 6], dtype=int32)
    >>> fr.tfrecords("train.tfrecord", fr.Int64((None,), key="tokens", pad=-1))[[1, 2]].tolist()
    [[0, -1], [0, 1]]
    """

    _: KW_ONLY
    dtype: Any = "int64"
    offset: int = 0

    @redacts_errors
    def __post_init__(self) -> None:
        self._settle("dtype", number_type("dtype", self.dtype))
        self._settle("offset", whole_number("offset", self.offset, -INT64_MAX - 1))
        super().__post_init__()


@dataclass(frozen=True, repr=False)
class Float(Values):
    """A float list. The arguments are those of `Int64`, and `dtype` is a float type.

    >>> fr.tfrecords("train.tfrecord", {"score": fr.Float(), "age": fr.Float(default=-1)})[[3]]
    {'score': array([1.5], dtype=float32), 'age': array([-1.], dtype=float32)}
    """

    _: KW_ONLY
    dtype: Any = "float32"
    offset: float = 0

    @redacts_errors
    def __post_init__(self) -> None:
        self._settle("dtype", _float_type("Float's dtype", self.dtype))
        self._settle("offset", exact_array("offset", self.offset, "float64").item())
        super().__post_init__()


@dataclass(frozen=True, repr=False)
class Bytes(Values):
    """A bytes list, as an object array of `bytes`. The arguments are as in `Int64`.

    >>> fr.tfrecords("train.tfrecord", fr.Bytes(key="name"))[[1, 2]]
    array([b'row 1', b'row 2'], dtype=object)
    """


@dataclass(frozen=True, repr=False)
class Raw(Keyed):
    """One byte string, viewed as little-endian numbers.

    Args:
        stored: The numbers' type in the record.
        shape: Of one row. It may start with `None`, for `Ragged`. A dimension may be the key of
            an int64 feature, whose value must then be the same throughout a batch.
        dtype: Their type in the batch: by default `stored`, or float32 with `mean` or `std`.
        mean: Subtracted from each value. A number, or an array that broadcasts against `shape`.
        std: Divides each value, after `mean`.
        default: `()`, if the shape varies and the key may be absent from all records.
        key: The Example key, if it is not the feature's dict key.

    >>> fr.tfrecords("train.tfrecord", fr.Raw("uint8", (2, 2), key="pixels", std=2))[3].tolist()
    [[1.5, 1.5], [1.5, 1.5]]
    """

    stored: Any
    shape: Shape | int
    _: KW_ONLY
    dtype: Any = None
    mean: Any = None
    std: Any = None
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_empty_default()
        self._settle("stored", number_type("stored", self.stored))
        self._settle("shape", _checked_shape(self.shape, names=True))
        for name in ("mean", "std"):
            if getattr(self, name) is not None:
                values = exact_array(name, getattr(self, name), "float64")
                if not np.isfinite(values).all() or (name == "std" and not values.all()):
                    raise ValueError(f"mean and std must be finite, and std not 0: got {values}")
                self._settle(name, _frozen(values.tolist()))
        scaled = self._scaling() is not None
        if scaled and self.stored == "uint8":
            expect_pixel_scale(self.mean, self.std, pixels=False)
        if self.default is not None and None not in dimensions(self):
            raise ValueError("Raw takes default=() only with shape=(None, ...)")
        if self.dtype is not None:
            check = _float_type if scaled or self.stored.startswith("float") else number_type
            self._settle("dtype", check("the dtype of floats or normalised values", self.dtype))

    def _scaling(self) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """Returns `mean` and `std` as flat arrays that repeat along a row, if either is given."""
        if self.mean is None and self.std is None:
            return None
        mean, std = np.broadcast_arrays(self.mean or 0.0, self.std or 1.0)
        if mean.size > 1:
            last = dimensions(self)[-mean.ndim :]
            if mean.ndim == 1 and last and isinstance(last[0], str):
                last = mean.shape  # Each record is checked against it.
            mean, std = (_broadcast("mean and std", array, last) for array in (mean, std))
        return mean.ravel(), std.ravel()


@dataclass(frozen=True, repr=False)
class Sequence(Keyed):
    """A feature list of a SequenceExample, as `Ragged` over its steps. An absent one has none.

    `feature` says what each step holds. If its length varies, the batch is `Ragged` of `Ragged`.
    The key is `key`, or else that of `feature`, or else the dict key. A key that no record has is
    an error, unless `default=()` is given.

    >>> clicks = fr.Sequence(fr.Int64(shape=(None,)), default=())
    >>> fr.tfrecords("train.tfrecord", {"clicks": clicks})[[0, 1]]["clicks"].to_list()
    [[], []]
    """

    feature: Any
    _: KW_ONLY
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_empty_default()


@dataclass(frozen=True, repr=False)
class Record(Feature):
    """The whole record as `bytes`. It need not be an Example.

    >>> b"row 7" in fr.tfrecords("train.tfrecord", fr.Record())[7]
    True
    """


@dataclass(frozen=True, repr=False)
class Origin(Feature):
    """The path of the row's file, as `bytes`.

    >>> fr.tfrecords("train.tfrecord", fr.Origin())[0]
    b'train.tfrecord'
    """


@dataclass(frozen=True, repr=False)
class Index(Feature):
    """The row's number in the source, as int64. The files are counted first.

    >>> fr.tfrecords("train.tfrecord", fr.Index())[[4, -1]]
    array([4, 9])
    """


def dimensions(feature: Values | Raw) -> Shape:
    """Returns the feature's shape, which its constructor has made a tuple."""
    return feature.shape if isinstance(feature.shape, tuple) else (feature.shape,)


def _checked_shape(shape: Any, *, names: bool) -> Shape:
    if shape is None or isinstance(shape, str | bytes):
        raise TypeError(
            f"shape must be a tuple, not {shape!r}; a varying length is shape=(None,), and a "
            "key is given with key="
        )
    dims = tuple(shape) if hasattr(shape, "__iter__") else (shape,)
    if None in dims[1:]:
        raise ValueError(f"only the first dimension of a shape can be None: got {dims}")
    return tuple(
        dim
        if dim is None or (names and isinstance(dim, str))
        else whole_number("a dimension that is not None", dim, 0, 2**48)
        for dim in dims
    )


def _float_type(name: str, value: Any) -> str:
    dtype = number_type(name, value)
    if not dtype.startswith("float"):
        raise ValueError(f"{name} must be float16, float32 or float64, not {dtype}")
    return dtype


def _broadcast(name: str, array: NDArray[Any], shape: Any) -> NDArray[Any]:
    if array.ndim == 0:
        return array
    try:
        return np.broadcast_to(array, shape) if shape else array.reshape(())
    except (TypeError, ValueError):
        raise ValueError(f"{name} of shape {array.shape} cannot fill the shape {shape}") from None


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _source_text(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)
