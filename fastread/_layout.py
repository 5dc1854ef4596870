"""A nest of features, flattened for the engine and put back together for the user."""

from collections.abc import Callable, Iterator, Mapping
from collections.abc import Sequence as SequenceOf
from typing import Any

from fastread._features import (
    Bytes,
    Feature,
    Index,
    Origin,
    Raw,
    Record,
    Sequence,
    Values,
    dimensions,
)
from fastread._image import Image
from fastread._leaves import Leaf, Table, image_leaf, keyed_leaf, row_leaf, table_leaf
from fastread._ragged import Ragged
from fastread._tf_specs import is_tf_spec, own_key, tf_leaf

Nest = Callable[[Iterator[Any]], Any]
_GPU_OUTPUTS = 3


class Layout:
    """The leaves of `features` in order, and the way back from their values to its structure."""

    def __init__(self, features: Any, *, whole_files: bool) -> None:
        self._whole_files = whole_files
        self._random_crops: dict[int, Image] = {}
        self.leaves: list[Leaf] = []
        self._nest = self._flatten(features, ())
        if not self.leaves:
            raise ValueError(
                "features is empty; fr.infer_features(paths) shows what the files hold"
            )
        self._all_dense = all(leaf.outputs == 1 for leaf in self.leaves)
        self.gpu_images = [leaf.gpu_image for leaf in self.leaves if leaf.gpu_image]

    def nest(self, values: SequenceOf[Any]) -> Any:
        """Puts one value for each leaf into the features' structure."""
        return self._nest(iter(values))

    def split(self, outputs: SequenceOf[Any]) -> Iterator[tuple[Leaf, Any, SequenceOf[Any]]]:
        """Yields each leaf with its values and row splits, from the engine's outputs."""
        start = 0
        for leaf in self.leaves:
            end = start + leaf.outputs
            yield leaf, outputs[start], outputs[end - len(leaf.levels) : end]
            start = end

    def with_gpu_images(self, outputs: list[Any], images: SequenceOf[Any]) -> list[Any]:
        """Puts decoded images in the places of the outputs that describe them."""
        start, decoded = 0, iter(images)
        for leaf in self.leaves:
            if leaf.gpu_image:
                outputs[start : start + _GPU_OUTPUTS] = [next(decoded)]
            start += leaf.outputs
        return outputs

    def batch(self, outputs: list[Any]) -> Any:
        """Returns the engine's outputs as a NumPy batch."""
        return self.nest(self._arrays(outputs))

    def row(self, outputs: list[Any]) -> Any:
        """Returns the first row of the engine's outputs."""
        return self.nest([array[0] for array in self._arrays(outputs)])

    def _arrays(self, outputs: list[Any]) -> list[Any]:
        if self._all_dense:
            return outputs
        arrays = []
        for _, values, levels in self.split(outputs):
            for row_splits in levels:
                values = Ragged(values, row_splits)
            arrays.append(values)
        return arrays

    def _check_view(self, image: Any) -> None:
        if isinstance(image, Image) and image.crop == "random":
            first = self._random_crops.setdefault(image.view, image)
            if (first.area, first.aspect) != (image.area, image.aspect):
                raise ValueError(
                    "images of one view share their random crop, so they need the same area and "
                    "aspect; give one another view="
                )

    def _flatten(self, node: Any, path: tuple[Any, ...]) -> Nest:
        if isinstance(node, Feature | Table) or is_tf_spec(node):
            self._check_view(node)
            self.leaves.append(_file_leaf(node) if self._whole_files else _leaf(node, path))
            return next
        if isinstance(node, Mapping):
            names = tuple(node)
            items = [self._flatten(node[name], (*path, name)) for name in names]
            if all(item is next for item in items):
                return lambda values: dict(zip(names, values, strict=False))
            return lambda values: {n: item(values) for n, item in zip(names, items, strict=True)}
        if isinstance(node, tuple | list):
            items = [self._flatten(child, path) for child in node]
            make = getattr(type(node), "_make", tuple)
            return lambda values: make([item(values) for item in items])
        hint = f"; call it, as in fr.{node.__name__}()" if isinstance(node, type) else ""
        raise TypeError(
            f"expected a feature such as fr.Int64(), or a dict or tuple of them, not {node!r}{hint}"
        )


def _file_leaf(feature: Any) -> Leaf:
    if isinstance(feature, Table):
        return table_leaf(feature)
    if isinstance(feature, Raw | Bytes) and not any(
        isinstance(d, str) for d in dimensions(feature)
    ):
        return keyed_leaf(feature, "", sequence=False)
    if isinstance(feature, Image):
        return image_leaf(feature, "")
    if isinstance(feature, Record | Origin | Index):
        return row_leaf(feature)
    raise TypeError(f"{feature!r} needs an Example, not a whole file; give labels with columns=")


def _leaf(feature: Any, path: tuple[Any, ...]) -> Leaf:
    if isinstance(feature, Record | Origin | Index):
        return row_leaf(feature)
    if isinstance(feature, Image):
        return image_leaf(feature, _key(feature, [feature.key], path))
    sequence = isinstance(feature, Sequence)
    keys = [feature.key] if sequence else []
    inner = feature.feature if sequence else feature
    if is_tf_spec(inner):
        return tf_leaf(inner, _key(feature, [*keys, own_key(inner)], path), sequence=sequence)
    if not isinstance(inner, Values | Raw):
        raise TypeError(f"{feature!r} cannot be read; a Sequence takes Int64, Float, Bytes or Raw")
    return keyed_leaf(inner, _key(feature, [*keys, inner.key], path), sequence=sequence)


def _key(feature: Any, given: list[Any], path: tuple[Any, ...]) -> str | bytes:
    key: str | bytes | None = next((key for key in given if key is not None), None)
    if key is not None:
        return key
    if not path or not all(isinstance(name, str) for name in path):
        raise ValueError(f"{feature!r} has no key; pass key=, or put it in a dict under its key")
    return "/".join(path)
