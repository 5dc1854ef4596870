"""Nests of dicts and tuples. A nest of bound features is called a tree; a batch is a nest too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fastread._pickles import Pickled


@dataclass(frozen=True, eq=False)
class MappedTree(Pickled, kind="mapped_tree"):
    """A tree whose rows go through `function(row, rng)`."""

    tree: Any
    function: Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False)
class Selection(Pickled, kind="selection"):
    """The function that `Source.select` maps over rows that already come from a `map`."""

    names: Any

    def __call__(self, row: Any, rng: Any) -> Any:
        return select(self.names, row)


def tuple_like(model: Any, items: list[Any]) -> Any:
    """Returns the items as a tuple, which is named if `model` is."""
    return getattr(type(model), "_make", tuple)(items)


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    """Returns a nest of dicts and tuples with `function` applied to all else in it."""
    if isinstance(tree, MappedTree):
        return replace(tree, tree=map_tree(function, tree.tree))
    if isinstance(tree, Mapping):
        return {name: map_tree(function, child) for name, child in tree.items()}
    if isinstance(tree, tuple):
        return tuple_like(tree, [map_tree(function, child) for child in tree])
    return function(tree)


def flattened(tree: Any) -> list[Any]:
    """Returns all that is in a nest of dicts and tuples, in order."""
    found: list[Any] = []
    map_tree(found.append, tree)
    return found


def select(names: Any, nest: Any) -> Any:
    """Returns the entries of a tree or row that `names` asks for, in the structure of `names`."""
    if isinstance(names, Mapping):
        return {new: select(name, nest) for new, name in names.items()}
    if isinstance(names, tuple | list):
        return tuple_like(names, [select(name, nest) for name in names])
    if isinstance(nest, tuple) and isinstance(names, int) and 0 <= names < len(nest):
        return nest[names]
    entries = dict(enumerate(nest)) if isinstance(nest, tuple) else nest
    entries = entries if isinstance(entries, Mapping) else {}
    if names in entries:
        return entries[names]
    for name, entry in entries.items():
        if names == str(name):  # A path may end in a position, as "0/1" does.
            return entry
        if isinstance(names, str) and names.startswith(f"{name}/"):
            return select(names.removeprefix(f"{name}/"), entry)
    raise KeyError(f"there is no entry {names!r} to select; choose from {list(entries)}")
