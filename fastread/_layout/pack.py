"""The row set that `pack` makes, and the features that read its rows."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastread import _native
from fastread._base.checks import exact_array, flag, signed_seed, whole_number
from fastread._base.lazy import lazy
from fastread._features.raw import Raw
from fastread._features.row_facts import Index, Valid
from fastread._features.table import Table
from fastread._layout.binding import Binder, BoundFeature, FeatureBinder, row_sets_of
from fastread._layout.graph_columns import columns_for_graph
from fastread._layout.layout import Layout
from fastread._layout.lengths import counting_column, counting_identity, store_columns
from fastread._layout.nests import MappedTree, map_tree
from fastread._plan import encode_plan
from fastread._plan.leaf import Leaf
from fastread._rows.file_sets import FileSet
from fastread._rows.record_kind import PACK
from fastread._rows.row_set import RowSet

_ADDED = ("segment_ids", "positions")
_LONGEST = 2**24  # As in the engine.


class Pack(FileSet, kind="pack"):
    """Packs of the rows of `tree`, whose features must be bound to views.

    The engine makes each pack a record with a byte string for each array, so to the layers above,
    the packs are one more set of files.
    """

    record_kind = PACK

    def __init__(self, tree: Any, length: int, split: bool, separator: Any, seed: int) -> None:
        self._options = {
            "length": whole_number("length", length, 1, _LONGEST),
            "split": flag("split", split),
            "seed": signed_seed(seed),
        }
        self._tree, self._bases = tree, row_sets_of(tree)
        self._leaves = _packable_leaves(tree)
        self._separators = _separators(separator, self._leaves)
        self.depth = 1 + max(base.depth for base in self._bases)
        columns = [leaf.columns[0] for leaf in self._leaves.values()]
        counters = list(map(counting_column, columns))
        own: dict[str, Any] = {
            "kind": "pack",
            **self._options,
            "documents": {"columns": columns},
            "lengths": {"columns": counters},
            "identity": counting_identity(self._bases, counters),
            "names": list(self._leaves),
            "pads": [self._element(name, leaf.pad or 0) for name, leaf in self._leaves.items()],
            "separators": [self._element(*item) for item in (self._separators or {}).items()],
        }
        self.node = {**own, "base": [base.node for base in self._bases]}
        self.native = _native.Source(encode_plan(own), [base.native for base in self._bases])

    def __getstate__(self) -> dict[str, Any]:
        return {"tree": self._tree, "separator": self._separators, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Pack.__init__(self, **state)

    @property
    def features(self) -> dict[str, Raw]:
        """The features that read a pack's arrays as they are."""
        dtypes = {name: leaf.dtype for name, leaf in self._leaves.items()}
        dtypes.update(dict.fromkeys(_ADDED, "int32"))
        shape = (self._options["length"],)
        return {name: Raw(dtype, shape, key=name) for name, dtype in dtypes.items()}

    @property
    def stored_sets(self) -> tuple[FileSet, ...]:
        return tuple(s for base in self._bases for f in base.file_sets for s in f.stored_sets)

    @lazy
    def paths(self) -> list[str]:
        return [path for base in self._bases for path in base.paths]

    @lazy
    def identity(self) -> bytes:
        options = repr((sorted(self._options.items()), self.node["separators"]))
        return hashlib.sha256(b"pack" + self.node["identity"] + options.encode()).digest()

    @lazy
    def node_for_graph(self) -> dict[str, Any]:
        columns = columns_for_graph(self.node["documents"]["columns"], self._bases)
        return {
            **self.node,
            "base": [base.node_for_graph for base in self._bases],
            "documents": {"columns": columns},
            "lengths": {"columns": list(map(counting_column, columns))},
        }

    def _element(self, name: str, value: Any) -> bytes:
        return exact_array(name, value, self._leaves[name].dtype).tobytes()


@dataclass(frozen=True, eq=False)
class PackBinder(Binder, kind="pack_binder"):
    """Binds features to packs, which have only the arrays that they were made with."""

    row_set: RowSet

    def bind(self, features: Any) -> Any:
        tree = FeatureBinder(self.row_set).bind(features)
        map_tree(_expect_reads_packs, tree)
        return tree


def packed(tree: Any, *options: Any) -> tuple[PackBinder, dict[str, Any]]:
    """Returns the binder and features of a tree's packs. A `Valid` entry stays, and marks packs."""
    entries = tree.items() if isinstance(tree, Mapping) else ()
    marks = {n: Valid() for n, bound in entries if isinstance(getattr(bound, "feature", 0), Valid)}
    if marks and len(marks) < len(tree) and not marks.keys() & _ADDED:
        tree = {name: bound for name, bound in tree.items() if name not in marks}
    packs = Pack(tree, *options)
    return PackBinder(packs), {**packs.features, **marks}


def _expect_reads_packs(bound: BoundFeature) -> None:
    if not isinstance(bound.feature, Raw | Index | Valid):
        raise TypeError(
            f"{bound.feature!r} cannot read packs, whose arrays are made already; name one of "
            "them, as in select('segment_ids'), or give other features before pack"
        )


def _packable_leaves(tree: Any) -> dict[str, Leaf]:
    """Returns the leaf of each entry, or raises an error that says why it cannot be packed."""
    mapped = isinstance(tree, MappedTree)
    if not (mapped or isinstance(tree, Mapping)):
        raise TypeError(
            "pack needs a dict of features, since it adds two entries; give one, as in "
            "{'tokens': fr.Int64((None,))}"
        )
    layout = Layout(tree)
    if layout.mapped:
        raise TypeError("pack cannot know the lengths that a map gives; pack first, and then map")
    if any(isinstance(files, Pack) for each in row_sets_of(tree) for files in each.file_sets):
        raise TypeError("these rows are packs already; call pack on the source beneath")
    leaves = {}
    for name in tree:
        if not isinstance(name, str):
            raise TypeError(f"pack needs strings as names, not {name!r}; rename it with select")
        if name in _ADDED:
            raise ValueError(f"pack adds {name!r}, which this source has; rename it with select")
        if not isinstance(tree[name], BoundFeature):
            raise TypeError(
                f"pack needs a flat dict of features, but {name!r} holds several; flatten it, as "
                f"in select({{'tokens': '{name}/tokens'}})"
            )
        leaf = layout.leaf_at.get((name,))
        if leaf is None or not _is_list_of_numbers(leaf):
            raise TypeError(
                f"pack needs lists of numbers that vary in length, but {name!r} is "
                f"{_described(tree[name].feature)}; give it shape=(None,), or leave it out with "
                "select"
            )
        if leaf.pad_side != "right":
            raise ValueError(f"a pack is padded on the right; leave out the pad_side of {name!r}")
        leaves[name] = leaf
    return leaves


def _is_list_of_numbers(leaf: Leaf) -> bool:
    return (
        (*leaf.levels, *leaf.cell) == (None,)
        and not leaf.holds_strings
        and len(leaf.columns) == 1
        and all(
            "key" in column and not column.get("shape_names")
            for column in store_columns(leaf.columns[0])
        )
    )


def _described(feature: Any) -> str:
    return "a column" if isinstance(feature, Table) else repr(feature)


def _separators(separator: Any, leaves: dict[str, Leaf]) -> dict[str, Any] | None:
    """Returns each feature's separator as a plain number, in the order of the features."""
    if separator is None:
        return None
    given = separator if isinstance(separator, Mapping) else dict.fromkeys(leaves, separator)
    if missing := [name for name in leaves if name not in given]:
        raise ValueError(f"separator has no value for {missing[0]!r}; give one for each feature")
    if unknown := [name for name in given if name not in leaves]:
        raise ValueError(f"separator names {unknown[0]!r}, but the features are {list(leaves)}")
    numbers = {}
    for name, leaf in leaves.items():
        try:
            array = exact_array(f"the separator of {name!r}", given[name], leaf.dtype)
        except ValueError as error:
            raise ValueError(f"{error}; use a wider dtype, or a dict of separators") from None
        if array.ndim != 0:
            raise ValueError(f"the separator of {name!r} must be one number, not {given[name]!r}")
        numbers[name] = array.item()
    return numbers
