"""Turning a source's batches back into what a person can look at: pixels, masks, boxes and text."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastread as fr
from fastread._cli.output import safe
from fastread._features.coco_boxes import CocoBoxes
from fastread._features.sequence import image_of
from fastread._features.table import Table
from fastread._layout.binding import BoundFeature
from fastread._layout.image_links import image_followed_by
from fastread._layout.nests import MappedTree

BACKGROUND = 128
"""The gray behind transparent pixels."""
_LABELS = (Table, fr.Int64, fr.Float, fr.Bytes, fr.Text, fr.Category)
_MOST_LABELS, _LONGEST_LABEL = 20, 80


class Box(NamedTuple):
    """In pixels of its picture."""

    left: float
    top: float
    right: float
    bottom: float
    label: str


class Picture(NamedTuple):
    """One copy or frame of an image, with what is to be drawn on it."""

    pixels: NDArray[np.uint8]
    """[height, width, 3]."""
    masks: list[NDArray[Any]]
    """Each is [height, width], with 0 where nothing is to be drawn."""
    boxes: list[Box]


class Scene(NamedTuple):
    """One row."""

    lines: list[list[Picture]]
    """The still images share a line, and each clip has its own."""
    caption: str


class SceneReader:
    """Knows which entries of a source's batches are images, and what belongs to each."""

    def __init__(self, source: fr.Source) -> None:
        entries = list(_entries(source._tree, ()))
        self._paths = dict(entries)
        self._mapped = source._layout.mapped
        self._images = {own: image for own in self._paths if (image := image_of(own.feature))}
        if not (images := list(self._images)):
            raise ValueError("the source has no fr.Image to draw; for raw pixels, use Image(raw=)")
        self._annotations: dict[BoundFeature, list[BoundFeature]] = {image: [] for image in images}
        for entry in self._paths:
            if isinstance(entry.feature, fr.Mask | fr.Boxes):
                self._annotations[image_followed_by(entry, 0, images)[0]].append(entry)
        # A list, since a label may be selected twice, with Mixup making targets of only one.
        self._labels = [(own, path) for own, path in entries if isinstance(own.feature, _LABELS)]
        self._labels += [
            (e, (*p, "image_id")) for e, p in entries if isinstance(e.feature, CocoBoxes)
        ]

    @property
    def sizes_may_differ(self) -> bool:
        """Whether two rows may not fit in one batch."""
        return any(image.size is None for image in self._images.values())

    def names(self) -> list[str]:
        """Returns what the entries that are drawn are called."""
        drawn = {*self._annotations, *dict(self._labels)}.union(*self._annotations.values())
        names = (_name(entry, path) for entry, path in self._paths.items() if entry in drawn)
        return list(dict.fromkeys(names))

    def scenes(self, batch: Any) -> Iterator[Scene]:
        """Yields each row of a NumPy batch."""
        values = {entry: _entry_at(batch, path) for entry, path in self._paths.items()}
        labels = [(entry.feature, _entry_at(batch, path)) for entry, path in self._labels]
        for entry, image in self._images.items():
            if self._mapped and not _still_fits(values[entry], image):
                raise ValueError(
                    "the map moves an image, or changes its dtype or layout, so it cannot be "
                    "drawn; name the source before the map"
                )
        for row in range(len(values[next(iter(self._annotations))])):
            stills: list[Picture] = []
            clips = []
            for entry, annotations in self._annotations.items():
                present = {own: values[own] for own in annotations if values[own] is not None}
                for frames in _copies(self._images[entry], values[entry], present, row):
                    clips += [frames] if len(frames) > 1 else []
                    stills += frames if len(frames) == 1 else []
            captions = (_caption(own, column[row]) for own, column in labels if column is not None)
            yield Scene([line for line in (stills, *clips) if line], "; ".join(captions))


def _entries(tree: Any, path: tuple[Any, ...]) -> Iterator[tuple[BoundFeature, tuple[Any, ...]]]:
    """Yields each feature with its place in a batch."""
    if isinstance(tree, MappedTree):
        yield from _entries(tree.tree, path)
    elif isinstance(tree, BoundFeature):
        yield tree, path
    else:
        for name, child in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _entries(child, (*path, name))


def _entry_at(batch: Any, path: tuple[Any, ...]) -> Any:
    """Returns None if a map has left nothing at that place."""
    for name in path:
        batch = dict(enumerate(batch)) if isinstance(batch, tuple) else batch
        batch = batch.get(name) if isinstance(batch, Mapping) else None
    return batch


def _name(entry: BoundFeature, path: tuple[Any, ...]) -> str:
    if path and isinstance(path[-1], str):
        return safe(path[-1])
    if isinstance(entry.feature, fr.Boxes):
        return "boxes"
    return "label" if isinstance(entry.feature, Table) else type(entry.feature).__name__.lower()


def _still_fits(images: Any, image: fr.Image) -> bool:
    """Says whether a map's result can be taken for what the feature gives."""
    images = images.values if isinstance(images, fr.Ragged) else images
    return (
        isinstance(images, np.ndarray)
        and images.dtype.name == image.dtype
        and images.ndim >= 4 + bool(image.copies)
        and images.shape[-3 if image.layout == "CHW" else -1] == image.channels
    )


def _copies(
    image: fr.Image, images: Any, annotations: dict[BoundFeature, Any], row: int
) -> Iterator[list[Picture]]:
    """Yields the frames of each copy of one row's image. A still image is one frame."""
    values: Any = images[row] if isinstance(images, fr.Ragged) else np.asarray(images)[row]
    if not image.copies:
        values = values[None]
    elif isinstance(images, fr.Ragged):  # A Sequence has the copies within each step.
        values = values.swapaxes(0, 1)
    for copy, frames in enumerate(_as_rgb(each, image) for each in values):

        def own(column: Any, copy: int = copy) -> Any:
            return column[row][copy] if image.copies else column[row]

        masks, boxes = [], []
        for annotation, value in annotations.items():
            if isinstance(feature := annotation.feature, fr.Mask):
                classes = own(value)
                padding = 255 if feature.fill is None else feature.fill
                classes = np.where(np.isin(classes, (255, padding)), 0, classes)
                masks.append(np.broadcast_to(classes, frames.shape[:3]))
            else:
                found = {
                    name: own(column)
                    for name, column in value.items()
                    if name != "image_id" or not isinstance(feature, CocoBoxes)
                }
                boxes += _boxes(found, feature, *frames.shape[1:3])
        yield [Picture(pixels, [m[n] for m in masks], boxes) for n, pixels in enumerate(frames)]


def _as_rgb(values: NDArray[Any], image: fr.Image) -> NDArray[np.uint8]:
    """Undoes the layout, dtype, mean and std. Returns [frames, height, width, 3]."""
    levels = (values if values.ndim == 4 else values[None]).astype(np.float32)
    levels = np.moveaxis(levels, 1, -1) if image.layout == "CHW" else levels
    levels = levels * np.float32(image.std or 1) + np.float32(image.mean or 0)
    if image.dtype == "uint16":  # The stored depth is not known.
        levels *= 255 / levels.max(initial=255)
    if image.channels == 4:
        levels = BACKGROUND + (levels[..., :3] - BACKGROUND) * levels[..., 3:] / 255
    return np.broadcast_to(levels.round().clip(0, 255).astype(np.uint8), (*levels.shape[:3], 3))


def _boxes(found: dict[str, Any], feature: fr.Boxes, height: int, width: int) -> list[Box]:
    corners = found["boxes"][: found.get("count")]
    corners = corners[:, [1, 0, 3, 2]] if feature.order == "yxyx" else corners
    corners = corners * [width, height, width, height] if feature.normalized else corners
    labels = [own for name, own in found.items() if name not in ("boxes", "count")]
    if isinstance(feature, CocoBoxes):
        labels = [_class_names(feature, found["labels"], found["iscrowd"])]
    return [
        Box(left, top, right, bottom, " ".join(_text(own[number]) for own in labels))
        for number, (left, top, right, bottom) in enumerate(corners.tolist())
    ]


def _class_names(feature: CocoBoxes, labels: NDArray[Any], crowds: NDArray[Any]) -> list[str]:
    offset = getattr(feature.labels["labels"], "offset", 0) or 0
    names = dict(enumerate(feature.classes, offset))
    pairs = zip(labels.tolist(), crowds.tolist(), strict=True)
    return [f"{names.get(label, label)}{' (crowd)' * (crowd == 1)}" for label, crowd in pairs]


def _caption(feature: Any, value: Any) -> str:
    """Describes one row's label, by its class's name if it has one."""
    if isinstance(feature, CocoBoxes):
        return f"image {_text(value)}"
    names = feature.classes if isinstance(feature, Table) else ()
    stored = feature.values.dtype if isinstance(feature, Table) else getattr(feature, "dtype", "O")
    value = value.values if isinstance(value, fr.Ragged) else value
    if np.issubdtype(stored, np.integer) and np.ndim(value) == 1 and value.dtype == np.float32:
        return _shares(value, names)
    values = np.ravel(np.array(value, dtype=object))[:_MOST_LABELS]
    return ", ".join(_text(names[own] if own in range(len(names)) else own) for own in values)


def _shares(target: NDArray[Any], names: tuple[str, ...]) -> str:
    """Describes Mixup's target by its two largest shares, leaving out what only smoothing gave."""
    first, *second = np.argsort(-target, kind="stable")[:2].tolist()
    shown = [first, *(own for own in second if target[own] > target.min() or len(target) == 2)]
    return ", ".join(
        f"{target[own]:.0%} {_text(names[own]) if own < len(names) else f'of {own}'}"
        for own in shown
    )


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value[: 4 * _LONGEST_LABEL].decode(errors="replace")
    elif isinstance(value, float | np.floating):
        value = f"{value:.3g}"
    return safe(value)[:_LONGEST_LABEL]
