"""Python values as a tf.train.Example."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._checks import INT64_MAX, as_bytes

_TEXT = (bytes, str, bytearray, memoryview)


def encode_example(record: Mapping[str, Any]) -> bytes:
    """Encodes a dict. A value that would not read back as it was given raises ValueError."""
    features: dict[bytes, list[bytes] | NDArray[Any] | None] = {}
    for key, value in _flatten(record, b""):
        try:
            if key in features:
                raise ValueError("two entries have this key")
            features[key] = _values(value)
        except ValueError as error:
            raise ValueError(f"cannot write {key.decode(errors='replace')!r}: {error}") from None
    return _native.encode_example(features)


def _flatten(record: Mapping[str, Any], prefix: bytes) -> Iterator[tuple[bytes, Any]]:
    for key, value in record.items():
        if not isinstance(key, str | bytes):
            raise TypeError(f"the keys of a record must be strings, not {key!r}")
        if isinstance(value, Mapping):
            yield from _flatten(value, prefix + as_bytes(key) + b"/")
        else:
            yield prefix + as_bytes(key), value


def _values(value: Any) -> list[bytes] | NDArray[Any] | None:
    if isinstance(value, _TEXT):
        value = [value]
    if value is None or (isinstance(value, list | tuple) and not value):
        return None
    # NumPy's own string types would drop trailing zero bytes, so strings stay objects.
    if isinstance(value, list | tuple) and all(isinstance(item, _TEXT) for item in value):
        return [as_bytes(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        items = np.asarray(value, dtype=object).ravel().tolist()
        if all(isinstance(item, _TEXT) for item in items):
            return [as_bytes(item) for item in items]
        array = np.asarray(items)
    if array.dtype.kind == "f" and not _only_integers(value):
        with np.errstate(over="ignore"):
            floats = array.astype(np.float32).ravel()
        if array.itemsize > 4 and np.isinf(floats).sum() != np.isinf(array).sum():
            raise ValueError("a value is too large for float32; store the array's tobytes()")
        return floats
    if array.dtype.kind in "bi" or (array.dtype.kind == "u" and (array <= INT64_MAX).all()):
        return array.astype(np.int64).ravel()
    raise ValueError(
        "its values must be all floats, all strings, or all integers that fit in int64"
    )


def _only_integers(value: Any) -> bool:
    # NumPy turns a list of integers into floats when no integer type holds them all.
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_only_integers, value))
    return isinstance(value, int | np.integer)
