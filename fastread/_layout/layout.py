"""A nest of features, flattened for the engine and put back together for the user."""

import copy
import itertools
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastread._base.ragged import Ragged
from fastread._features.annotation import Follower
from fastread._features.context import Context
from fastread._features.feature import Feature
from fastread._features.image import Image
from fastread._features.sequence import image_of
from fastread._layout.binding import BoundFeature, dict_key_of, leaves_of, row_sets_of
from fastread._layout.concat import concat_leaves
from fastread._layout.image_links import check_views, image_followed_by
from fastread._layout.nests import MappedTree, flattened, map_tree, tuple_like
from fastread._layout.shared_images import SharedImages
from fastread._plan import Node
from fastread._plan.leaf import Leaf

# Builds a nest from an iterator over the leaves' values, and the rng for a map's function.
NestBuilder = Callable[[Iterator[Any], Any], Any]


def _next_value(values: Iterator[Any], _rng: Any) -> Any:
    return next(values)


class Collate(NamedTuple):
    """A loader's function that makes batches of rows, and how many threads call it."""

    function: Callable[[Any, Any], Any]
    threads: int


class Layout:
    """Lists the leaves and columns of a tree, and rebuilds its nest from the engine's outputs."""

    def __init__(self, tree: Any) -> None:
        features = flattened(tree)
        self._branch_of = {row_set: number for number, row_set in enumerate(row_sets_of(tree))}
        images = [bound for bound in features if any(map(image_of, bound.features))]
        self._number_of_image = {bound: n for n, bound in reversed(list(enumerate(images)))}
        self._followed_images = {
            (bound, variant): image_followed_by(bound, variant, images)
            for bound in features
            for variant, feature in enumerate(bound.features)
            if isinstance(feature, Follower)
        }
        self._leads = {image for image, _ in self._followed_images.values()}
        check_views(images)
        self._shared_images = SharedImages(images)
        self.leaves: list[Leaf] = []
        self.leaf_at: dict[tuple[Any, ...], Leaf] = {}
        self.columns: list[Node] = []
        self.column_names: list[bytes] = []
        """What the engine's messages call the feature of each column."""
        self.mapped = False
        self._nest = self._flatten(tree, ())
        if self.mapped:  # The function takes one row at a time, so their shapes need not agree.
            self.columns = [*map(_per_row, self.columns), {"kind": "map_seed"}, {"kind": "place"}]
        self.collate: Collate | None = None
        self.has_text = any(leaf.dtype == "str" for leaf in self.leaves)
        self.random = self.mapped or any(
            isinstance(feature, Feature) and feature._is_random()
            for bound in features
            for feature in bound.features
        )
        self.padded_after_map: set[tuple[Any, ...]] = set()
        """The paths of the entries that a map has so far been seen to make from padded features."""
        self.valid_leaf: int | None = None
        """For a loader that pads, the number of a leaf that `Valid` gives."""
        self._all_dense = all(leaf.outputs == 1 for leaf in self.leaves)
        self.gpu_images = [leaf.gpu_image for leaf in self.leaves if leaf.gpu_image]
        if self.mapped and self.gpu_images:
            raise ValueError(
                "map runs on the host, so its source cannot have GPU images; use device='cpu', or "
                "work on whole batches in your own loop"
            )

    def fallback_columns(self) -> list[Node]:
        """Returns the columns with every GPU image decoded on the CPU, for when DALI fails."""
        return list(map(_on_cpu, self.columns))

    def first_output(self, path: tuple[Any, ...]) -> int:
        """Returns the number, among the engine's outputs, of the values of the leaf at `path`."""
        return sum(leaf.engine_outputs for leaf in self.leaves[: list(self.leaf_at).index(path)])

    def with_leaf(self, path: tuple[Any, ...], leaf: Leaf) -> "Layout":
        """Returns a copy with another leaf at `path`, which has as many columns and outputs."""
        other = copy.copy(self)
        other.leaf_at = {**self.leaf_at, path: leaf}
        other.leaves = list(other.leaf_at.values())
        other.columns = [column for each in other.leaves for column in each.columns]
        return other

    def for_padding(self) -> "Layout":
        """Returns a copy that has a `valid_leaf`, or raises ValueError if there is none."""
        kinds = [leaf.columns[0]["kind"] for leaf in self.leaves]
        if "valid" not in kinds:
            raise ValueError(
                "remainder='pad' adds rows that would be counted like real ones; add fr.Valid() to "
                "the features, and leave out the rows for which it is False"
            )
        other = copy.copy(self)
        other.valid_leaf = kinds.index("valid")
        return other

    def for_collate(self, collate: Collate, *, whole_outputs: Container[int]) -> "Layout":
        """Returns a copy whose outputs are those for `rows` or a map, then places and seeds.

        A leaf whose shape may differ from row to row is read a row at a time, unless its values are
        among `whole_outputs`.
        """
        other = copy.copy(self)
        other.collate = collate
        if not self.mapped:
            other.columns, start = [], 0
            for leaf in self.leaves:
                apart = None in leaf.cell and start not in whole_outputs
                other.columns += map(_per_row, leaf.columns) if apart else leaf.columns
                start += leaf.outputs
            other.columns.append({"kind": "place"})
        other.columns = [*other.columns, {"kind": "collate_seed"}]
        return other

    def nest(self, values: Sequence[Any], rng: Any = None) -> Any:
        """Puts one value for each leaf into the features' structure."""
        return self._nest(iter(values), rng)

    def split(self, outputs: Sequence[Any]) -> Iterator[tuple[Leaf, Any, Sequence[Any]]]:
        """Yields each leaf with its values and row splits, from the engine's outputs."""
        start = 0
        for leaf in self.leaves:
            end = start + leaf.outputs
            yield leaf, outputs[start], outputs[end - len(leaf.levels) : end]
            start = end

    def batch(self, outputs: list[Any]) -> Any:
        """Returns the engine's outputs as a NumPy batch. A Python stage may have made it."""
        if self.collate:
            return outputs[0]
        return outputs if self.mapped else self.nest(self._arrays(outputs))

    def rows(self, outputs: list[Any]) -> list[Any]:
        """Returns each row of the outputs of `for_collate`. Their arrays are views."""
        leaves = [_rows_of_leaf(values, levels) for _, values, levels in self.split(outputs)]
        for number, whole in self._rows_with_dims(outputs):
            leaves[number] = list(whole)
        return [self._nest(iter(values), None) for values in zip(*leaves, strict=True)]

    def batch_of_rows(self, outputs: list[Any]) -> Any:
        """Returns the arrays that `rows` are views of. A leaf read a row at a time gives a list."""
        leaves = [
            (_rows_of_leaf if isinstance(values, list) else _ragged)(values, levels)
            for _, values, levels in self.split(outputs)
        ]
        for number, whole in self._rows_with_dims(outputs):
            if isinstance(leaves[number], list):
                leaves[number] = list(whole)
        return self.nest(leaves)

    def row(self, outputs: list[Any]) -> Any:
        """Returns the first row of the engine's outputs."""
        return self.nest(self.first_values(outputs))

    def first_values(self, outputs: list[Any]) -> list[Any]:
        """Returns each leaf's value in the first row of the engine's outputs."""
        rows = [array[0] for array in self._arrays(outputs)]
        for number, whole in self._rows_with_dims(outputs):
            rows[number] = next(whole)
        return rows

    def _rows_with_dims(self, outputs: list[Any]) -> Iterator[tuple[int, Iterator[Any]]]:
        """Yields the number of each leaf that `gives_dims`, with its rows."""
        start = 0
        for number, leaf in enumerate(() if self._all_dense else self.leaves):
            if leaf.gives_dims:
                yield number, _whole_rows(leaf, *outputs[start : start + 2])
            start += leaf.outputs

    def _arrays(self, outputs: list[Any]) -> list[Any]:
        if self._all_dense:
            return outputs
        return [_ragged(values, levels) for _, values, levels in self.split(outputs)]

    def _flatten(self, node: Any, path: tuple[Any, ...]) -> NestBuilder:
        """Adds the leaves under `node`, and returns the function that rebuilds its structure."""
        if isinstance(node, MappedTree):
            self.mapped = True
            inner = self._flatten(node.tree, path)
            return lambda values, rng: node.function(inner(values, rng), rng)
        if isinstance(node, BoundFeature):
            build = self._flatten(self._leaves_of(node, path), path)
            name = repr("/".join(map(str, path))) if path else type(node.feature).__name__
            self.column_names += [name.encode()] * (len(self.columns) - len(self.column_names))
            return build
        if isinstance(node, Leaf):
            self.leaves.append(node)
            self.leaf_at[path] = node
            self.columns += node.columns
            return _next_value
        if isinstance(node, Mapping):
            names = tuple(node)
            items = [self._flatten(node[name], (*path, name)) for name in names]
            if all(item is _next_value for item in items):
                return lambda values, _: dict(zip(names, values, strict=False))
            return lambda *both: {n: item(*both) for n, item in zip(names, items, strict=True)}
        items = [self._flatten(child, (*path, number)) for number, child in enumerate(node)]
        return lambda *both: tuple_like(node, [item(*both) for item in items])

    def _leaves_of(self, bound: BoundFeature, path: tuple[Any, ...]) -> Any:
        """Returns a leaf, or a dict of them, whose columns say which row set they read."""
        lead = self._number_of_image[bound] if bound in self._leads else None
        known: dict[Any, Any] = {}  # The many sources of a concat often have one feature.
        variants = []
        for variant, (feature, names) in enumerate(bound.variants):
            followed, image = self._followed_images.get((bound, variant), (None, None))
            kind = bound.set_read(variant).record_kind
            shared = self._shared_images.fields(bound, variant)
            key = (id(feature), names, kind, followed, id(image), *shared.items())
            if key not in known:
                number = None if followed is None else self._number_of_image[followed]
                context = Context(kind, dict_key_of(names), image, number)
                own_lead = lead if isinstance(feature, Image) else None
                known[key] = _with_fields(leaves_of(feature, context), lead=own_lead, **shared)
            variants.append(known[key])
        branch = self._branch_of[bound.row_set] or None
        return _with_fields(concat_leaves(variants, bound, path), branch=branch)


def _whole_rows(leaf: Leaf, values: Any, dim_sums: Any) -> Iterator[Any]:
    """Yields each row of a leaf that `gives_dims`, as a plain array."""
    if isinstance(values, list):  # Each row is a batch of its own.
        for own in zip(values, dim_sums, strict=True):
            yield from _whole_rows(leaf, *own)
        return
    start = 0
    for dims in np.diff(dim_sums).reshape(-1, len(leaf.levels)).tolist():
        end = start + math.prod(dims)
        yield values[start:end].reshape(*dims, *values.shape[1:])
        start = end


def _ragged(values: Any, levels: Sequence[Any]) -> Any:
    for row_splits in levels:
        values = Ragged(values, row_splits)
    return values


def _rows_of_leaf(values: Any, levels: Sequence[Any]) -> list[Any]:
    if isinstance(values, list):  # Each row is a batch of its own.
        return [_ragged(own, splits)[0] for own, *splits in zip(values, *levels, strict=True)]
    if levels:
        items = _ragged(values, levels[:-1])
        return [items[start:end] for start, end in itertools.pairwise(levels[-1].tolist())]
    return list(values)


def _per_row(column: Node) -> Node:
    return {"kind": "per_row", "column": _unrounded(column), "branch": column["branch"]}


def _with_fields(leaves: Any, **fields: Any) -> Any:
    """Returns a leaf, or a dict of them, with these fields added to each column."""
    return map_tree(
        lambda leaf: replace(leaf, columns=tuple({**c, **fields} for c in leaf.columns)), leaves
    )


def _on_cpu(column: Node) -> Node:
    if column["kind"] == "per_store":
        return {**column, "columns": list(map(_on_cpu, column["columns"]))}
    return {**column, "cpu_share": 1.0} if column["kind"] == "gpu_image" else column


def _unrounded(column: Node) -> Node:
    """Returns the column with no `pad_multiple`, which belongs to a batch and not to one row."""
    if column["kind"] == "per_store":
        return {**column, "columns": list(map(_unrounded, column["columns"]))}
    return {**column, "pad_multiple": None}


def _has(bound: BoundFeature, kind: type) -> bool:
    return any(isinstance(feature, kind) for feature in bound.features)


def lacks_image(tree: Any) -> bool:
    """Says whether a tree has a mask or boxes, but no image for them to follow."""
    features = flattened(tree)
    has_image = any(_has(bound, Image) for bound in features)
    return not has_image and any(_has(bound, Follower) for bound in features)
