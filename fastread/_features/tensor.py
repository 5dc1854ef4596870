"""Tensor: an array as TFDS stores it, perhaps compressed, with unknown dimensions anywhere."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastread._base.checks import as_bytes, number_type, whole_number
from fastread._base.redaction import redacts_errors
from fastread._features.array import checked_shape, float_type, shape_fields
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._features.value_lists import ValueList, list_feature
from fastread._plan.leaf import Leaf

_ENCODINGS = (None, "bytes", "zlib", "image")
_MOST_DIMENSIONS = 32  # As in the engine.


@dataclass(frozen=True, repr=False)
class Tensor(KeyedFeature):
    """An array as TFDS stores it. `tfds` uses it where `Int64`, `Float` or `Image` will not do.

    A batch is `Ragged` down to the last `None` of `shape`, and a single row is a plain array.

    Args:
        stored: The array's type in the record. With no encoding it may be `"bytes"`.
        shape: Of one array, with `None` anywhere. With several `None`s, `"bytes"` and `"zlib"` read
            the dimensions from `KEY/shape` and the data from `KEY/value`.
        encoding: `None` for a list of values, `"bytes"` for one string of little-endian numbers,
            and `"zlib"` for such a string compressed. `"image"` is an image file of the shape
            `(height, width, channels)`, as uint8 or uint16, or with a float32 in each RGBA pixel.
        steps: Reads a list of that many encoded arrays, as `[batch, steps, ...]`.
            `Sequence(Tensor(...))` reads any number.
        dtype: The type in the batch, by default `stored`. A value that it cannot hold is an error.
        max_bytes: An array that would be larger once it is inflated or decoded is refused.
        key: The Example key, if it is not the feature's dict key.

    >>> import zlib
    >>> with fr.Writer("zlib.tfrecord") as writer:
    ...     writer.write({"grid": zlib.compress(np.arange(6, dtype="int16").tobytes())})
    >>> grid = fr.Tensor("int16", (2, None), encoding="zlib")
    >>> fr.tfrecords("zlib.tfrecord", {"grid": grid})[0]["grid"].tolist()
    [[0, 1, 2], [3, 4, 5]]
    """

    _can_read_a_file = True

    stored: Any
    shape: tuple[int | None, ...]
    _: KW_ONLY
    encoding: str | None = None
    steps: int | None = None
    dtype: Any = None
    max_bytes: int = 2**30

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoding not in _ENCODINGS:
            raise ValueError(f"encoding must be one of {_ENCODINGS}, not {self.encoding!r}")
        self._check_types()
        self._check_shape()
        self._set_field("max_bytes", whole_number("max_bytes", self.max_bytes, 1, 2**40))
        if self.steps is not None:
            self._set_field("steps", whole_number("steps", self.steps, 1, 2**48))
            self._expect_encoding("steps=")

    def _check_types(self) -> None:
        if self.encoding is None and self.stored in ("bytes", bytes):
            self._set_field("stored", "bytes")
            if self.dtype is not None:
                raise ValueError("a Tensor of bytes takes no dtype")
            return
        self._set_field("stored", number_type("stored", self.stored))
        if self.dtype is not None:
            check = float_type if "float" in self.stored else number_type
            self._set_field("dtype", check("dtype", self.dtype))

    def _check_shape(self) -> None:
        shape = checked_shape(self.shape, names=False, none_anywhere=True)
        self._set_field("shape", shape)
        if len(shape) > _MOST_DIMENSIONS:
            raise ValueError(f"a shape has at most {_MOST_DIMENSIONS} dimensions, not {len(shape)}")
        if shape.count(None) > 1:
            self._expect_encoding("a shape with several Nones")
        channels = {"uint8": (None, 1, 2, 3, 4), "uint16": (None, 1, 2, 3, 4), "float32": (1,)}
        if self.encoding == "image" and (
            len(shape) != 3 or shape[2] not in channels.get(self.stored, ())
        ):
            raise ValueError(
                "encoding='image' takes the shape (height, width, channels), with up to 4 channels "
                f"of uint8 or uint16, or 1 of float32: got {self.stored} of {shape}"
            )

    def _expect_encoding(self, what: str) -> None:
        if self.encoding is None:
            raise ValueError(
                f"{what} needs an encoding, since a plain list does not say where each part ends; "
                "give encoding='bytes' or 'zlib', or a shape with one None"
            )

    def _leaves(self, context: Context) -> Leaf:
        if self.encoding is None or self.steps or self._has_shape_key:
            context.expect_keys(self)
        return self._leaf(context.key_for(self, self.key), required=context.record_kind.has_keys)

    @property
    def _has_shape_key(self) -> bool:
        return self.encoding != "image" and self.shape.count(None) > 1

    def _data_key(self, key: str | bytes) -> bytes:
        """Returns the key that holds the data of the tensor whose name is `key`."""
        return as_bytes(key) + b"/value" * self._has_shape_key

    def _leaf(
        self, key: str | bytes, *, required: bool, sequence: bool = False, suffix: bytes = b""
    ) -> Leaf:
        """Returns the leaf of a row's tensor, or with `sequence` of any number of them.

        `suffix` ends each of the keys that are read.
        """
        dtype = self.dtype or self.stored
        column = {
            "kind": "tensor",
            "key": self._data_key(key) + suffix,
            "shape_key": as_bytes(key) + b"/shape" + suffix if self._has_shape_key else None,
            "encoding": self.encoding or "list",
            "list": None if self.encoding else {"key": key, **self._list()._type_fields()},
            "stored": self.stored,
            "dtype": dtype,
            "shape": shape_fields(self.shape)["shape"],
            "steps": -1 if sequence else self.steps,
            "max_bytes": self.max_bytes,
            "required": required or None,
        }
        outer = (None,) if sequence else (self.steps,) if self.steps else ()
        dims = (*outer, *self.shape)
        ragged = max((axis + 1 for axis, dim in enumerate(dims) if dim is None), default=0)
        # TensorFlow cannot count the rows of a level whose uniform length is 0.
        levels = tuple(dim or None for dim in reversed(dims[:ragged]))
        gives_dims = ragged > 1 and not outer
        outputs = 1 + gives_dims + ragged
        return Leaf((column,), dtype, dims[ragged:], levels, outputs, gives_dims=gives_dims)

    def _list(self) -> ValueList:
        return list_feature(self.stored, (), dtype=self.dtype)
