"""Nests of features that are bound to the rows that they read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fastread._features import Feature
from fastread._leaves import Table
from fastread._parts import Part
from fastread._tf_specs import is_tf_spec


@dataclass(frozen=True, eq=False)
class Bound:
    """A feature, with the dict keys that led to it when it was given."""

    feature: Any
    names: tuple[Any, ...]
    part: Part

    @property
    def own_key(self) -> str | None:
        """The Example key that its dict keys spell, if they do."""
        named = self.names and all(isinstance(name, str) for name in self.names)
        return "/".join(self.names) if named else None

    def key(self, *given: str | bytes | None) -> str | bytes:
        """Returns the first key that was given, or else its own."""
        key = next((key for key in (*given, self.own_key) if key is not None), None)
        if key is None:
            raise ValueError(
                f"{self.feature!r} has no key; pass key=, or put it in a dict under its key"
            )
        return key


@dataclass(frozen=True, eq=False)
class Mapped:
    """A tree whose rows go through `function(row, rng)`."""

    tree: Any
    function: Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False)
class Binder:
    """Binds features to a part, and adds what its source was given besides."""

    part: Part
    columns: Mapping[str, Table] | None = None
    labels: Table | None = field(default=None, kw_only=True)

    def bind(self, features: Any) -> Any:
        """Returns the tree."""
        if self.columns is not None:
            if not isinstance(features, Mapping):
                raise TypeError(
                    "columns are added to a dict of features; pass {'image': fr.Image(...)}"
                )
            if both := [name for name in self.columns if name in features]:
                raise ValueError(f"{both[0]!r} is both a feature and a column; rename one")
            features = {**features, **self.columns}
        return self._bind(features if self.labels is None else (features, self.labels), ())

    def _bind(self, node: Any, names: tuple[Any, ...]) -> Any:
        if isinstance(node, Feature | Table) or is_tf_spec(node):
            return Bound(node, names, self.part)
        if isinstance(node, Mapping):
            return {name: self._bind(child, (*names, name)) for name, child in node.items()}
        if isinstance(node, tuple | list):
            return like(node, [self._bind(child, names) for child in node])
        hint = f"; call it, as in fr.{node.__name__}()" if isinstance(node, type) else ""
        raise TypeError(
            f"expected a feature such as fr.Int64(), or a dict or tuple of them, not {node!r}{hint}"
        )


def like(model: Any, items: list[Any]) -> Any:
    """Returns the items as a tuple, which is named if `model` is."""
    return getattr(type(model), "_make", tuple)(items)


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    """Returns a nest of dicts and tuples with `function` applied to all else in it."""
    if isinstance(tree, Mapped):
        return replace(tree, tree=map_tree(function, tree.tree))
    if isinstance(tree, Mapping):
        return {name: map_tree(function, child) for name, child in tree.items()}
    if isinstance(tree, tuple):
        return like(tree, [map_tree(function, child) for child in tree])
    return function(tree)


def rebind(binders: Any, features: Any) -> Any:
    """Binds features that have an entry for each source of a zip."""
    if isinstance(binders, Binder):
        return binders.bind(features)
    if isinstance(binders, Mapping):
        if isinstance(features, Mapping) and features.keys() == binders.keys():
            return {name: rebind(binders[name], features[name]) for name in features}
        raise TypeError(f"this zip needs a dict with features for each of {list(binders)}")
    if isinstance(features, tuple | list) and len(features) == len(binders):
        return like(features, [rebind(*pair) for pair in zip(binders, features, strict=True)])
    raise TypeError(f"this zip needs a tuple with features for each of its {len(binders)} sources")


def select(names: Any, nest: Any, _rng: Any = None) -> Any:
    """Returns the entries of a tree or row that `names` asks for, in the structure of `names`."""
    if isinstance(names, Mapping):
        return {new: select(name, nest) for new, name in names.items()}
    if isinstance(names, tuple | list):
        return like(names, [select(name, nest) for name in names])
    entries = dict(enumerate(nest)) if isinstance(nest, tuple) else nest
    entries = entries if isinstance(entries, Mapping) else {}
    if names in entries:
        return entries[names]
    for name, entry in entries.items():
        if isinstance(names, str) and names.startswith(f"{name}/"):
            return select(names.removeprefix(f"{name}/"), entry)
    raise KeyError(f"there is no entry {names!r} to select; choose from {list(entries)}")
