"""Turning features.json, in any of its forms, into fastread's features."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastread._base.checks import number_type
from fastread._base.numbers import largest_finite
from fastread._base.redaction import redacted
from fastread._features.image import MOST_FRAMES, Image
from fastread._features.sequence import Sequence
from fastread._features.tensor import Tensor
from fastread._features.value_lists import list_feature
from fastread._pickles import Pickled
from fastread._tfds.folder import bad_metadata, member, parse_json, whole

_MOST_DEPTH = 32
_MOST_FEATURES = 100_000
_LONGEST_KEY = 1024
_ANY_RGB = (None, None, 3)

Dims = tuple[int | None, ...]

# Each kind of feature, as its field in TFDS's proto, with the classes and protos that have it.
_NAMES_OF_KIND = {
    "features_dict": "FeaturesDict",
    "sequence": "Sequence Dataset",
    "tensor": "Tensor Scalar TensorFeature",
    "text": "Text TextFeature",
    "class_label": "ClassLabel",
    "image": "Image LabeledImage ImageFeature",
    "video": "Video VideoFeature",
    "audio": "Audio AudioFeature",
    "bounding_box": "BBoxFeature BoundingBoxFeature",
    "translation": "Translation TranslationVariableLanguages TranslationFeature",
}
_KIND_OF_NAME = {name: kind for kind, names in _NAMES_OF_KIND.items() for name in names.split()}
# For a class of someone's own, the fields that show which of TFDS's classes it is built on.
_KIND_OF_FIELDS = {
    ("feature", "length"): "sequence",
    ("shape", "ffmpeg_extra_args"): "video",
    ("shape", "encoding_format"): "image",
    ("shape", "sample_rate"): "audio",
    ("shape", "dtype", "encoding"): "tensor",
    ("num_classes",): "class_label",
}


@dataclass(frozen=True)
class Undescribed(Pickled, kind="tfds_undescribed"):
    """Stands for a feature, or for all, if features.json does not say how to read it."""

    problem: str | None = None
    """The error's message, if the description is broken. Otherwise the records can tell."""
    path: str | None = None


@dataclass(frozen=True)
class Labels(Pickled, kind="tfds_labels"):
    """A ClassLabel, or the classes of a LabeledImage."""

    file: str
    """The name of the file that has the classes' names, if there is one."""
    count: int | None
    of_pixels: bool = False


@dataclass(frozen=True)
class Schema(Pickled, kind="tfds_schema"):
    """What features.json says."""

    features: Any
    """Nested dicts of features and `Undescribed`, or one `Undescribed` for all."""
    labels: dict[str, Labels]
    """By Example key."""


def schema_of(root: dict[str, Any], path: str) -> Schema:
    """Returns the schema for the content of the features.json at `path`."""
    reader = _SchemaReader(path)
    features = reader.feature(root, _Place())
    if not isinstance(features, dict | Undescribed):
        features = Undescribed()  # A lone tensor has no name, so only the records know its key.
    return Schema(features, reader.labels)


@dataclass(frozen=True)
class _Place:
    names: tuple[str, ...] = ()
    lengths: Dims = ()
    """Those of the Sequences around the feature, outermost first."""
    depth: int = 0


class _SchemaReader:
    def __init__(self, path: str) -> None:
        self.labels: dict[str, Labels] = {}
        self._path = path
        self._count = 0

    def feature(self, node: Any, place: _Place) -> Any:
        """Returns a feature, a dict of them, or `Undescribed`. A limit that is passed raises."""
        self._count_features(1, place)
        try:
            kind, content = self._content(node)
            return self._of_kind(kind, content, replace(place, depth=place.depth + 1))
        except (ValueError, TypeError, LookupError, AttributeError, ImportError) as error:
            known = isinstance(error, ValueError | ImportError)
            problem = error if known else "a field is missing or has the wrong type"
            path = redacted(self._path)
            what = f"the feature {'/'.join(place.names)!r}" if place.names else "the top level"
            return Undescribed(
                f"{path}: {what} cannot be read ({problem}); name those to read with features=",
                path,
            )

    def _count_features(self, count: int, place: _Place) -> None:
        self._count += count
        if place.depth > _MOST_DEPTH:
            problem = f"the features are nested over {_MOST_DEPTH} deep"
        elif self._count > _MOST_FEATURES:
            problem = f"there are over {_MOST_FEATURES:,} features"
        elif sum(map(len, place.names)) > _LONGEST_KEY:
            problem = f"a feature's name has over {_LONGEST_KEY:,} characters"
        else:
            return
        raise bad_metadata(self._path, f"{problem}; name those to read with features=")

    def _content(self, node: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """Returns the feature's kind, if that can be told, and its fields."""
        if "type" in node:
            name, content = node["type"], node["content"]
            if proto := node.get("proto_cls"):
                content = parse_json(content, self._path) if isinstance(content, str) else content
                if not proto.endswith("JsonFeature"):
                    return _KIND_OF_NAME.get(proto.rpartition(".")[2]), content
                content = parse_json(content["json"], self._path)
        else:
            for each in _NAMES_OF_KIND:
                if (content := member(node, each)) is not None:
                    return each, content
            name = member(node, "python_class_name")
            content = parse_json(member(node, "json_feature", {}).get("json", "{}"), self._path)
        name = name.rpartition(".")[2]
        kind = _KIND_OF_NAME.get(name) or _guessed_kind(content)
        if kind == "features_dict":
            return kind, {"features": content}
        if name == "TranslationVariableLanguages":
            return kind, {"variable_languages_per_example": True}
        return kind, content

    def _of_kind(self, kind: str | None, content: dict[str, Any], place: _Place) -> Any:
        lengths = place.lengths
        match kind:
            case "features_dict":
                return {
                    name: self.feature(child, replace(place, names=(*place.names, name)))
                    for name, child in member(content, "features", {}).items()
                }
            case "sequence":
                length = _dimension(member(content, "length")) or None
                return self.feature(content["feature"], replace(place, lengths=(*lengths, length)))
            case "translation":
                if member(content, "variable_languages_per_example"):
                    text = _tensor("bytes", (), (*lengths, None))
                    return {"language": text, "translation": text}
                languages = member(content, "languages", [])
                self._count_features(len(languages), place)
                return dict.fromkeys(map(str, languages), _tensor("bytes", (), lengths))
            case "text":
                if member(content, "use_encoder"):
                    return _tensor("int64", (None,), lengths)
                return _tensor("bytes", (), lengths)
            case "class_label":
                self._note_labels(content, place)
                return _tensor("int64", (), lengths)
            case "bounding_box":
                return _tensor("float32", (4,), lengths)
            case "audio" if member(content, "lazy_decode"):
                return _tensor("bytes", (), lengths)
            case "tensor" | "audio":
                encoding = member(content, "encoding", "").lower()
                encoding = None if encoding in ("", "none") else encoding
                optional = bool(member(content, "optional"))
                return _tensor(_dtype(content), _shape(content), lengths, encoding, optional)
            case "image":
                if "label" in content:
                    self._note_labels(content["label"], place, of_pixels=True)
                return _image(_dtype(content, "uint8"), _shape(content) or _ANY_RGB, lengths)
            case "video":
                frames, *shape = _shape(content) or (None, *_ANY_RGB)
                return _image(_dtype(content, "uint8"), tuple(shape), (*lengths, frames))
        return Undescribed()

    def _note_labels(self, content: dict[str, Any], place: _Place, of_pixels: bool = False) -> None:
        stem = "-".join(name.replace("/", ".") for name in place.names)
        count = whole(member(content, "num_classes", 0)) or None
        self.labels["/".join(place.names)] = Labels(f"{stem}.labels.txt", count, of_pixels)


def _guessed_kind(content: Any) -> str | None:
    if not isinstance(content, dict):
        return None
    if content and all(isinstance(each, dict) and "type" in each for each in content.values()):
        return "features_dict"
    return next((k for fields, k in _KIND_OF_FIELDS.items() if content.keys() >= {*fields}), None)


def _dimension(value: Any) -> int | None:
    return None if value is None or whole(value, -1) == -1 else int(value)


def _shape(content: dict[str, Any]) -> Dims:
    shape = member(content, "shape", [])
    return tuple(map(_dimension, shape.get("dimensions", []) if isinstance(shape, dict) else shape))


def _dtype(content: dict[str, Any], default: str | None = None) -> str:
    name = member(content, "dtype") or default
    if name in ("string", "object", "str", "bytes"):
        return "bytes"
    return number_type("its dtype", str(name)[:40])


def _lowest(dtype: str) -> Any:
    """Returns what TFDS gives for an optional tensor that is absent."""
    if dtype in ("bytes", "bool"):
        return b"" if dtype == "bytes" else False
    if dtype == "float64":
        return -math.inf  # The type's minimum, after it has been through a float32.
    return -largest_finite(dtype) if "float" in dtype else int(np.iinfo(dtype).min)


def _nested(feature: Any, lengths: Dims) -> Any:
    for _ in lengths:
        feature = Sequence(feature)
    return feature


def _tensor(
    dtype: str, shape: Dims, lengths: Dims, encoding: str | None = None, optional: bool = False
) -> Any:
    if encoding is not None:
        if len(lengths) == 1 and lengths[0]:
            return Tensor(dtype, shape, encoding=encoding, steps=lengths[0])
        return _nested(Tensor(dtype, shape, encoding=encoding), lengths)
    dims = (*lengths, *shape)
    if len(lengths) > 1 and None not in shape:
        return _nested(list_feature(dtype, shape), lengths)
    if len(lengths) > 1 or dims.count(None) > 1:
        return Undescribed()  # The records do not say where each part ends.
    if None in dims[1:]:
        return Tensor(dtype, dims)
    default = None if not optional else () if None in dims else _lowest(dtype)
    return list_feature(dtype, dims, default=default)


def _image(dtype: str, shape: Dims, lengths: Dims) -> Any:
    if len(shape) != 3:
        return Undescribed()
    height, width, channels = shape
    if dtype == "float32" or channels not in (1, 3, 4):
        return _tensor(dtype, (height, width, channels or None), lengths, "image")
    size = (height, width) if height and width else None
    # TFDS does not apply EXIF orientation, and its boxes and masks are for the stored pixels.
    image = Image(size, channels=channels, dtype=dtype, orient=False)
    if len(lengths) == 1 and lengths[0] and lengths[0] <= MOST_FRAMES:
        return replace(image, frames=lengths[0])
    return _nested(image, lengths)
