"""A nest of features, flattened for the engine and put back together for the user."""

from collections.abc import Callable, Iterator, Mapping
from collections.abc import Sequence as SequenceOf
from dataclasses import replace
from typing import Any

from fastread._annotations import Follower
from fastread._features import (
    Bytes,
    Index,
    Origin,
    Raw,
    Record,
    Sequence,
    Values,
    dimensions,
)
from fastread._followers import follower_leaves, leader_of
from fastread._image import Image
from fastread._leaves import Leaf, Table, image_leaf, keyed_leaf, row_leaf, table_leaf
from fastread._parts import Part
from fastread._plan import Node
from fastread._ragged import Ragged
from fastread._tf_specs import is_tf_spec, own_key, tf_leaf
from fastread._tree import Bound, Mapped, like, map_tree

# Takes a value for each leaf, and the generator for a map's function.
Nest = Callable[[Iterator[Any], Any], Any]
_GPU_OUTPUTS = 3


def _take(values: Iterator[Any], _rng: Any) -> Any:
    return next(values)


class Layout:
    """The leaves of a tree in order, and the way back from their values to its structure."""

    def __init__(self, tree: Any) -> None:
        bounds = _bounds(tree)
        self._parts = _parts_of(bounds)
        self._images = [bound for bound in bounds if isinstance(bound.feature, Image)]
        followers = [bound for bound in bounds if isinstance(bound.feature, Follower)]
        self._leaders = {bound: leader_of(bound, self._images) for bound in followers}
        _check_views([bound.feature for bound in self._images])
        self.leaves: list[Leaf] = []
        self.leaf_at: dict[tuple[Any, ...], Leaf] = {}
        self.columns: list[Node] = []
        self.mapped = False
        self._nest = self._flatten(tree, ())
        self.random = self.mapped or any(
            image.feature.flip or image.feature.crop == "random" for image in self._images
        )
        self.padded_after_map: set[tuple[Any, ...]] = set()
        """The places of the map's entries that have been seen to follow a padded feature."""
        self._all_dense = all(leaf.outputs == 1 for leaf in self.leaves)
        self.gpu_images = [leaf.gpu_image for leaf in self.leaves if leaf.gpu_image]
        if self.mapped and self.gpu_images:
            raise ValueError(
                "map runs on the host, so its source cannot have GPU images; use device='cpu', or "
                "work on whole batches in your own loop"
            )

    @staticmethod
    def survey(tree: Any) -> tuple[list[Part], bool]:
        """Returns the parts that a tree reads, and whether it has the images that it follows."""
        bounds = _bounds(tree)
        if not bounds:
            raise ValueError(
                "features is empty; fr.infer_features(paths) shows what the files hold"
            )
        follows = any(isinstance(bound.feature, Follower) for bound in bounds)
        leads = any(isinstance(bound.feature, Image) for bound in bounds)
        return _parts_of(bounds), leads or not follows

    def nest(self, values: SequenceOf[Any], rng: Any = None) -> Any:
        """Puts one value for each leaf into the features' structure."""
        return self._nest(iter(values), rng)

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
        """Returns the engine's outputs as a NumPy batch, which after a map they already are."""
        return outputs if self.mapped else self.nest(self._arrays(outputs))

    def row(self, outputs: list[Any]) -> Any:
        """Returns the first row of the engine's outputs."""
        return self.nest(self.first_values(outputs))

    def first_values(self, outputs: list[Any]) -> list[Any]:
        """Returns each leaf's value in the first row of the engine's outputs."""
        return [array[0] for array in self._arrays(outputs)]

    def _arrays(self, outputs: list[Any]) -> list[Any]:
        if self._all_dense:
            return outputs
        arrays = []
        for _, values, levels in self.split(outputs):
            for row_splits in levels:
                values = Ragged(values, row_splits)
            arrays.append(values)
        return arrays

    def _flatten(self, node: Any, path: tuple[Any, ...]) -> Nest:
        if isinstance(node, Mapped):
            self.mapped = True
            inner = self._flatten(node.tree, path)
            return lambda values, rng: node.function(inner(values, rng), rng)
        if isinstance(node, Bound):
            return self._flatten(self._leaves_of(node), path)
        if isinstance(node, Leaf):
            self.leaves.append(node)
            self.leaf_at[path] = node
            self.columns += node.columns
            return _take
        if isinstance(node, Mapping):
            names = tuple(node)
            items = [self._flatten(node[name], (*path, name)) for name in names]
            if all(item is _take for item in items):
                return lambda values, _: dict(zip(names, values, strict=False))
            return lambda *both: {n: item(*both) for n, item in zip(names, items, strict=True)}
        items = [self._flatten(child, (*path, number)) for number, child in enumerate(node)]
        return lambda *both: like(node, [item(*both) for item in items])

    def _leaves_of(self, bound: Bound) -> Any:
        """Returns a leaf, or a dict of them, whose columns say which part they read."""
        fields: dict[str, Any] = {"branch": self._parts.index(bound.part) or None}
        if bound in self._leaders.values():
            fields["lead"] = self._images.index(bound)
        leaves: Any
        if leader := self._leaders.get(bound):
            leaves = follower_leaves(bound, leader.feature, self._images.index(leader))
        else:
            leaves = _file_leaf(bound.feature) if bound.part.whole else _leaf(bound)
        return map_tree(
            lambda leaf: replace(leaf, columns=tuple({**c, **fields} for c in leaf.columns)), leaves
        )


def _bounds(tree: Any) -> list[Bound]:
    bounds: list[Bound] = []
    map_tree(bounds.append, tree)
    return bounds


def _parts_of(bounds: list[Bound]) -> list[Part]:
    return list(dict.fromkeys(bound.part for bound in bounds))


def _check_views(images: list[Image]) -> None:
    ranges: dict[int, Any] = {}
    for image in images:
        own = (image.area, image.aspect)
        if image.crop == "random" and ranges.setdefault(image.view, own) != own:
            raise ValueError(
                "images of one view share their random crop, so they need the same area and "
                "aspect; give one another view="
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


def _leaf(bound: Bound) -> Leaf:
    feature = bound.feature
    if isinstance(feature, Record | Origin | Index):
        return row_leaf(feature)
    if isinstance(feature, Image):
        return image_leaf(feature, bound.key(feature.key))
    sequence = isinstance(feature, Sequence)
    keys = [feature.key] if sequence else []
    inner = feature.feature if sequence else feature
    if is_tf_spec(inner):
        return tf_leaf(inner, bound.key(*keys, own_key(inner)), sequence=sequence)
    if not isinstance(inner, Values | Raw):
        raise TypeError(f"{feature!r} cannot be read; a Sequence takes Int64, Float, Bytes or Raw")
    # Absent, these are empty or all padding, so a wrong key would go unseen.
    may_be_empty = sequence or None in dimensions(inner) or getattr(inner, "pad", None) is not None
    excused = feature.default is not None or inner.default == ()
    required = may_be_empty and not excused
    return keyed_leaf(
        inner, bound.key(*keys, inner.key), sequence=sequence, required=required or None
    )
