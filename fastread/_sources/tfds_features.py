"""Completing the features that a user gives to `tfds` with those of features.json."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fastread._base.lazy import lazy
from fastread._base.redaction import redacted
from fastread._errors import DataError
from fastread._features.sequence import Sequence, image_of
from fastread._features.tensor import Tensor
from fastread._features.value_lists import Float, Int64
from fastread._layout.binding import dict_key_of
from fastread._layout.nests import tuple_like
from fastread._rows.file_sets import FileSet
from fastread._sources.infer import survey
from fastread._tfds.schema import Undescribed

_SAMPLES = 10_000


class DefaultFeatures:
    """The features of a schema. Records are sampled only for one that it does not describe."""

    def __init__(self, described: Any, files: FileSet) -> None:
        self._by_key = dict(_entries(described, ""))
        self._files = files

    def completed(self, node: Any, names: tuple[Any, ...] = ()) -> Any:
        """Returns the user's nest of features, with a default in place of each `...`."""
        if node is ...:
            return self._default(dict_key_of(names) or "")
        if isinstance(node, Mapping):
            return {name: self.completed(child, (*names, name)) for name, child in node.items()}
        if type(node) in (tuple, list) or (isinstance(node, tuple) and ... in node):
            return tuple_like(node, [self.completed(child, names) for child in node])
        key = getattr(node, "key", None) or getattr(image_of(node), "key", None)
        key = key or dict_key_of(names)
        stored = self._by_key.get(key) if isinstance(key, str) else None
        if image_of(node) and _holds_float_pixels(stored):
            raise ValueError(
                f"{key!r} is an image of floats, whose bytes Image would take for colours; read it "
                f"with {stored!r}"
            )
        return _as_stored(node, stored, key) if isinstance(node, Int64 | Float) else node

    def _default(self, key: str) -> Any:
        if key not in self._by_key and isinstance(self._by_key[""], dict):
            raise ValueError(
                f"the dataset has no feature {key!r}; choose from {list(self._by_key)[1:]}"
            )
        node = self._by_key.get(key, self._by_key[""])
        if isinstance(node, dict):
            return {name: self._default(_joined(key, name)) for name in node}
        if not isinstance(node, Undescribed):
            return node
        if node.problem:
            raise DataError(node.problem, node.path)
        if key in self._sampled:
            return self._sampled[key]
        start = key and f"{key}/"
        found = {n[len(start) :]: f for n, f in self._sampled.items() if n.startswith(start)}
        if not found:
            path = redacted(self._files.paths[0])
            raise DataError(
                f"{path}: neither features.json nor the first records say how to read "
                f"{repr(key) if key else 'the dataset'}; name the features to read with features=",
                path,
            )
        return found

    @lazy
    def _sampled(self) -> dict[str, Any]:
        return survey(self._files, _SAMPLES).features


def _joined(key: str, name: str) -> str:
    return f"{key}/{name}" if key else name


def _entries(node: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Yields each feature and each dict of them with its key, which is "" for the whole."""
    yield key, node
    for name, child in node.items() if isinstance(node, dict) else ():
        yield from _entries(child, _joined(key, name))


def _holds_float_pixels(stored: Any) -> bool:
    while isinstance(stored, Sequence):
        stored = stored.feature
    return isinstance(stored, Tensor) and (stored.encoding, stored.stored) == ("image", "float32")


def _as_stored(given: Int64 | Float, stored: Any, key: Any) -> Any:
    """Returns a feature that gives what `given` asks for, from a key that has an encoding."""
    if isinstance(stored, Int64) and stored.unsigned and isinstance(given, Int64):
        return replace(given, unsigned=True) if given.dtype == "uint64" else given
    tensor = stored.feature if isinstance(stored, Sequence) else stored
    if not isinstance(tensor, Tensor) or tensor.encoding is None:
        return given
    if given.offset or given.truncate or given.pad is not None or given.default is not None:
        raise ValueError(
            f"{key!r} is an encoded tensor, which takes no default, pad, truncate or offset; read "
            f"it with {stored!r}"
        )
    tensor = replace(tensor, dtype=given.dtype, key=given.key)
    if isinstance(stored, Sequence):
        return Sequence(tensor)
    may_reshape = not (tensor.steps or tensor._has_shape_key or tensor.encoding == "image")
    shape: Any = given.shape
    return replace(tensor, shape=shape) if may_reshape and shape else tensor
