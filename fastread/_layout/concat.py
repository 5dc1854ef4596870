"""Joining the trees of the sources of a concat, and the leaves that their features give."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastread._base.redaction import redacted
from fastread._features.coco_boxes import CocoBoxes
from fastread._features.table import Table
from fastread._layout.binding import Binder, BoundFeature, rebind, row_sets_of
from fastread._layout.nests import MappedTree, tuple_like
from fastread._plan import encode_plan
from fastread._plan.leaf import Leaf
from fastread._rows.concat import Concat
from fastread._rows.row_set import RowSet
from fastread._rows.view import View

Part = tuple[Any, Any]
"""A source's binders, which are `None` after a map, and its tree."""

# Gives the row set for a feature, from the views that it reads in each source.
_Join = Callable[[tuple[View, ...]], RowSet]


def concat_trees(trees: Sequence[Any], join: _Join = Concat) -> Any:
    """Returns one tree for the rows of all `trees`, whose features must be bound to views."""
    expect_same_structure(trees, "concat", range(len(trees)))
    return _merged(trees, functools.cache(join))


@dataclass(frozen=True, eq=False)
class ConcatBinder(Binder, kind="concat_binder"):
    """Binds the same features to each source of a concat."""

    members: tuple[Any, ...]
    """Each source's binders."""
    row_set: RowSet
    """One of the concat's row sets. A `take` makes it a view, whose rows the others must have."""

    @property
    def is_whole(self) -> bool:
        """Whether it has each row of its members once, in order."""
        return not isinstance(self.row_set, View) or self.row_set.is_whole

    def bind(self, features: Any) -> Any:
        def join(views: tuple[View, ...]) -> RowSet:
            whole = Concat(views)
            return self.row_set.of_other(whole) if isinstance(self.row_set, View) else whole

        return concat_trees([rebind(binders, features) for binders in self.members], join)


def concat_parts(parts: Sequence[Part]) -> Part:
    """Returns the binder and the tree of a concat. The parts must be bound to views."""
    binders, trees = zip(*parts, strict=True)
    tree = concat_trees(trees)
    if any(each is None for each in binders):
        return None, tree
    # As in `Concat`, splicing keeps the depth down for a concat that is built up in a loop.
    members: list[Any] = []
    for each in binders:
        members += each.members if isinstance(each, ConcatBinder) and each.is_whole else [each]
    return ConcatBinder(tuple(members), row_sets_of(tree)[0]), tree


def expect_same_structure(
    nodes: Sequence[Any], call: str, names: Sequence[Any], path: tuple[Any, ...] = ()
) -> None:
    """Raises ValueError unless the trees of the sources with these `names` can be joined."""
    first = nodes[0]
    for name, node in zip(names, nodes, strict=True):
        if isinstance(first, MappedTree) or isinstance(node, MappedTree):
            if getattr(first, "function", None) != getattr(node, "function", None):
                raise ValueError(
                    f"sources {names[0]} and {name} of this {call} have different maps; {call} the "
                    "sources first, and map the result"
                )
        elif _structure(node) != _structure(first):
            raise ValueError(
                f"{call} needs sources of one structure, but {_name(path)} is {_structure(first)} "
                f"in source {names[0]} and {_structure(node)} in source {name}; match them with "
                "select"
            )
    if isinstance(first, MappedTree):
        expect_same_structure([node.tree for node in nodes], call, names, path)
    elif isinstance(first, Mapping | tuple):
        for key in first if isinstance(first, Mapping) else range(len(first)):
            expect_same_structure([node[key] for node in nodes], call, names, (*path, key))


def expect_same_arrays(
    leaves: Sequence[Mapping[tuple[Any, ...], Leaf]], call: str, names: Sequence[Any]
) -> None:
    """Raises ValueError unless the sources with these `names` give the same arrays."""
    for name, own in zip(names, leaves, strict=True):
        for path, first in leaves[0].items():
            if path in own and _output(own[path]) != _output(first):
                raise ValueError(
                    f"{call} needs features that give the same arrays, but {_name(path)} is "
                    f"{_output(first)} in source {names[0]} and {_output(own[path])} in source "
                    f"{name}; give both the same dtype and shape"
                ) from None


def _merged(nodes: Sequence[Any], join: _Join) -> Any:
    first = nodes[0]
    if isinstance(first, MappedTree):
        return replace(first, tree=_merged([node.tree for node in nodes], join))
    if isinstance(first, Mapping):
        return {key: _merged([node[key] for node in nodes], join) for key in first}
    if isinstance(first, tuple):
        return tuple_like(first, [_merged(each, join) for each in zip(*nodes, strict=True)])
    (feature, names), *later = (variant for node in nodes for variant in node.variants)
    bound = BoundFeature(feature, names, join(tuple(node.row_set for node in nodes)), tuple(later))
    _expect_same_classes([f.classes for f in bound.features if isinstance(f, Table | CocoBoxes)])
    return bound


def _structure(node: Any) -> str:
    if isinstance(node, Mapping):
        return f"a dict of {', '.join(sorted(map(repr, node)))}"
    if not isinstance(node, tuple):
        return "one feature"
    return f"a tuple of {', '.join(getattr(node, '_fields', [str(len(node))]))}"


def _name(path: tuple[Any, ...]) -> str:
    return "row" + "".join(f"[{key!r}]" for key in path)


def _expect_same_classes(lists: list[tuple[str, ...]]) -> None:
    longest = max(lists, key=len, default=())
    for classes in lists:
        for label, (own, other) in enumerate(zip(classes, longest, strict=False)):
            if own != other:
                raise ValueError(
                    f"label {label} is {own!r} in one source of this concat and {other!r} in "
                    "another; give each image_folder or coco the same classes= list"
                )


def concat_leaves(variants: Sequence[Any], bound: BoundFeature, path: tuple[Any, ...]) -> Any:
    """Returns one leaf, or dict of leaves, from what `bound` gives in each of its file sets."""
    first = variants[0]
    for variant, files in zip(variants, bound.row_set.file_sets, strict=True):
        if variant is not first and _output(variant) != _output(first):
            here = redacted(bound.row_set.file_sets[0].paths[0])
            raise ValueError(
                f"concat needs features that give the same arrays, but {_name(path)} is "
                f"{_output(first)} for {here!r} and {_output(variant)} for "
                f"{redacted(files.paths[0])!r}; give both the same dtype and shape"
            )
    if isinstance(first, Mapping):
        return {
            key: concat_leaves([v[key] for v in variants], bound, (*path, key)) for key in first
        }
    columns = zip(*(leaf.columns for leaf in variants), strict=True)
    return replace(first, columns=tuple(map(_one_column, columns)))


def _output(leaf: Leaf | dict[str, Leaf]) -> str:
    """Describes all that must be the same for two leaves to write into one array."""
    if isinstance(leaf, Mapping):
        return _structure(leaf)
    text = f"{leaf.dtype} of shape {(*reversed(leaf.levels), *leaf.cell)}"
    text += f", ragged in {len(leaf.levels)} with {leaf.tf_splits_dtype} splits" * bool(leaf.levels)
    text += ", sparse" * leaf.tf_sparse + ", partitioned" * (len(leaf.columns) > 1)
    text += ", with plain rows" * leaf.gives_dims
    if leaf.pad is not None:
        text += f", padded with {leaf.pad!r}" + " on the left" * (leaf.pad_side == "left")
        text += f" to a multiple of {leaf.pad_multiple}" * (leaf.pad_multiple > 1)
    if leaf.gpu_image:  # One DALI pipeline decodes the whole batch.
        text += f", from {replace(leaf.gpu_image, key=None)!r}"
    return text


def _one_column(columns: Sequence[Any]) -> Any:
    distinct = {id(column): column for column in columns}.values()
    if len(distinct) == 1 or len({encode_plan(column) for column in distinct}) == 1:
        return columns[0]
    return {"kind": "per_store", "columns": columns}
