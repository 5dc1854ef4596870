"""Finding the images and the label that a `Mixup` works on, and telling the engine."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fastread._features.annotation import Follower
from fastread._features.category import Category
from fastread._features.image import Image
from fastread._features.raw import Raw
from fastread._features.sequence import Sequence
from fastread._features.stored_array import Array
from fastread._features.table import Table
from fastread._layout.binding import BoundFeature
from fastread._layout.layout import Layout
from fastread._plan import Node
from fastread._plan.leaf import Leaf
from fastread._stages.mixup import Mixup


class _Entry(NamedTuple):
    """One feature of a row."""

    path: tuple[Any, ...]
    names: tuple[Any, ...]
    """The path, with a named tuple's fields in place of their positions."""
    bound: BoundFeature

    @property
    def name(self) -> Any:
        """What `label=` takes for this entry."""
        return self.names[0] if len(self.names) == 1 else _joined(self.names)

    def features(self, kind: type) -> list[Any]:
        """Returns those of this kind. A concat may have a feature for each of its sources."""
        return [feature for feature in self.bound.distinct_features if isinstance(feature, kind)]


def plan_mixup(mixup: Any, tree: Any, layout: Layout) -> tuple[Layout, Node]:
    """Returns the layout with targets in place of the label, and the plan's `mixup` node."""
    if not isinstance(mixup, Mixup):
        raise TypeError(f"mixup must be such as fr.Mixup(1000, alpha=0.8), not {mixup!r}")
    if layout.mapped:
        raise ValueError(
            "mixup runs in the engine, before a map could; use Image(augment=...) in place of the "
            "map, or mix the batches in your own loop"
        )
    entries = list(_entries(tree, (), ()))
    for entry in entries:
        _expect_mixable(entry)
    images = _images(mixup, entries)
    label = _label(mixup, entries, layout)
    _expect_enough_classes(mixup, label)
    node = {
        "alpha": mixup.alpha,
        "cutmix": mixup.cutmix,
        "p": mixup.p,
        "targets": layout.first_output(label.path),
        "images": [
            {
                "output": layout.first_output(image.path),
                "planar": image.features(Image)[0].layout == "CHW",
                "gpu": bool(layout.leaf_at[image.path].gpu_image) or None,
            }
            for image in images
        ],
    }
    return layout.with_leaf(label.path, _targets(mixup, label, layout.leaf_at[label.path])), node


def _entries(node: Any, path: tuple[Any, ...], names: tuple[Any, ...]) -> Iterator[_Entry]:
    if isinstance(node, BoundFeature):
        yield _Entry(path, names, node)
        return
    keys = list(node) if isinstance(node, Mapping) else range(len(node))
    for key, name in zip(keys, getattr(node, "_fields", keys), strict=True):
        yield from _entries(node[key], (*path, key), (*names, name))


def _joined(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _expect_mixable(entry: _Entry) -> None:
    """Refuses a feature that would no longer agree with the mixed images."""
    where = f" at {entry.name!r}" if entry.path else ""
    if followers := entry.features(Follower):
        raise ValueError(
            f"the {type(followers[0]).__name__}{where} would not match a mixed image; leave it out "
            "with source.select, or use no mixup"
        )
    if any(isinstance(sequence.feature, Image) for sequence in entry.features(Sequence)):
        raise ValueError(
            f"mixup cannot mix the Sequence of images{where}, whose length varies; use "
            "Image(frames=...)"
        )
    if not entry.features(Image) and any(len(raw._dimensions) >= 3 for raw in entry.features(Raw)):
        raise ValueError(
            f"mixup would leave the Raw{where} unmixed; read pixels with Image(raw=(height, width, "
            "channels)), or give other values a shape of under three dimensions"
        )
    if any(len(array._dimensions) >= 3 for array in entry.features(Array)):
        raise ValueError(
            f"mixup would leave the Array{where} unmixed; leave it out with source.select, or mix "
            "the batches in your own loop"
        )


def _images(mixup: Mixup, entries: list[_Entry]) -> list[_Entry]:
    images = [entry for entry in entries if entry.features(Image)]
    if not images:
        raise ValueError(
            "mixup needs an Image, and this source has none; for stored pixels, use "
            "Image(raw=(height, width, channels))"
        )
    sizes = {image.features(Image)[0]._output_size for image in images}
    if mixup.cutmix and len(images) > 1 and (len(sizes) > 1 or (None, None) in sizes):
        raise ValueError(
            f"cutmix pastes one box into all of {[image.name for image in images]}, so that one "
            "target fits them all; give them the same size, or use alpha alone"
        )
    return images


def _label(mixup: Mixup, entries: list[_Entry], layout: Layout) -> _Entry:
    scalars = [entry for entry in entries if _is_integer_scalar(layout.leaf_at[entry.path])]
    choices = [entry.name for entry in scalars]
    if not scalars:
        cure = "read one with fr.Int64(), of shape () and an integer dtype"
        if mixup.label is None:
            raise ValueError(f"mixup needs a label, and this source has no integer scalar; {cure}")
    else:
        cure = f"choose from {choices}"
    if mixup.label is None:
        if len(scalars) > 1:
            raise ValueError(
                f"any of {choices} could be mixup's label; name it, as in "
                f"Mixup(..., label={choices[0]!r})"
            )
        return scalars[0]
    wanted = mixup.label if isinstance(mixup.label, tuple) else (mixup.label,)
    named = [entry for entry in entries if wanted in (entry.path, entry.names)] or [
        entry for entry in entries if mixup.label in (_joined(entry.path), _joined(entry.names))
    ]
    if not named:
        raise ValueError(f"the row has no feature {mixup.label!r} for mixup's label; {cure}")
    if named[0] not in scalars:
        raise ValueError(f"mixup's label {mixup.label!r} is not an integer scalar; {cure}")
    return named[0]


def _is_integer_scalar(leaf: Leaf) -> bool:
    return leaf.dtype.startswith(("int", "uint")) and not leaf.cell and leaf.outputs == 1


def _expect_enough_classes(mixup: Mixup, label: _Entry) -> None:
    folders = max((len(table.classes) for table in label.features(Table)), default=0)
    if folders > mixup.classes:
        raise ValueError(
            f"the image folder has {folders} classes, but Mixup has {mixup.classes}; use "
            "Mixup(len(source.classes), ...)"
        )
    ids = max((category.num_ids for category in label.features(Category)), default=0)
    if ids > mixup.classes:
        raise ValueError(
            f"the label's Category has {ids} ids, but Mixup has {mixup.classes} classes; use "
            "Mixup(category.num_ids, ...), or oov_buckets=0 if every word is known"
        )


def _targets(mixup: Mixup, label: _Entry, leaf: Leaf) -> Leaf:
    (labels,) = leaf.columns
    column = {
        "kind": "targets",
        "column": labels,
        "branch": labels["branch"],
        "key": labels.get("key") or (label.name if isinstance(label.name, str) else "label"),
        "dtype": leaf.dtype,
        "classes": mixup.classes,
        "smoothing": mixup.smoothing,
    }
    return Leaf((column,), "float32", (mixup.classes,))
