"""Which image a Mask, Boxes or Geometry follows, and whether a row's images can share a crop."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from fastread._features.annotation import Follower
from fastread._features.image import Image
from fastread._features.sequence import image_of
from fastread._layout.binding import BoundFeature
from fastread._rows.concat import Concat
from fastread._rows.row_set import RowSet
from fastread._rows.view import View
from fastread.aug._recipe import moves_pixels

_FRAMING = ("size", "crop", "resize", "padding", "flip", "crop_fraction", "orient")


def image_followed_by(
    annotation: BoundFeature, variant: int, images: Sequence[BoundFeature]
) -> tuple[BoundFeature, Image]:
    """Returns the image that a mask or boxes follow. One in their own record is preferred.

    `variant` says which of a concat's file sets the annotation is being read from.
    """
    feature: Follower = annotation.features[variant]
    name = type(feature).__name__

    def in_same_rows(image: BoundFeature) -> tuple[Any, ...]:
        """Returns the features that can stand in a row with this variant of the annotation."""
        own_record = image.row_set is annotation.row_set
        return (image.features[variant],) if own_record else image.distinct_features

    def can_be_followed(other: Any) -> bool:
        return isinstance(other, Image) and feature.view in (None, other.view)

    def geometry(image: BoundFeature) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(map(_geometry, in_same_rows(image))))

    found = [image for image in images if all(map(can_be_followed, in_same_rows(image)))]
    found = [image for image in found if image.row_set is annotation.row_set] or found
    if not found:
        of_view = "" if feature.view is None else f" of view {feature.view}"
        raise ValueError(
            f"{name} follows the row's image, but there is no Image{of_view}; add one to the "
            "features, or put this source beside one with fr.zip"
        )
    if len(set(map(geometry, found))) > 1:
        raise ValueError(
            f"the row's images are framed differently, so {name} cannot tell which to follow; "
            "give it and its image a view= of their own"
        )
    return found[0], in_same_rows(found[0])[0]


def _geometry(image: Image) -> tuple[Any, ...]:
    """Returns the same for two images of a row if their pixels are moved alike."""
    warps = tuple(step for step in image.augment if moves_pixels((step,)))
    return *(getattr(image, option) for option in _FRAMING), image._draws, image.frames, warps


def check_views(images: Sequence[BoundFeature]) -> None:
    """Raises ValueError if images of one view may ask for different random crops in one row."""
    # Only images of a view that has several kinds of random crop can conflict.
    crops: dict[Any, set[Any]] = defaultdict(set)
    for crop in filter(None, (_random_crop(f) for image in images for f in image.features)):
        crops[crop.shared_by].add(crop.options)
    suspects = [
        image
        for image in images
        if any(len(crops[c.shared_by]) > 1 for c in filter(None, map(_random_crop, image.features)))
    ]
    for first, second in itertools.combinations(suspects, 2):
        pairs: Iterable[tuple[Any, Any]]
        if _boundaries(first.row_set) == _boundaries(second.row_set):
            pairs = zip(first.features, second.features, strict=True)
        else:
            pairs = itertools.product(first.distinct_features, second.distinct_features)
        for one, other in ((_random_crop(a), _random_crop(b)) for a, b in pairs):
            if one and other and one.shared_by == other.shared_by and one != other:
                raise ValueError(
                    f"images of one view share their random crop, so they need {one.need}; give "
                    "one another view="
                )


class _RandomCrop(NamedTuple):
    shared_by: tuple[Any, ...]
    options: tuple[Any, ...]
    """Two images can share the crop only if these are the same."""
    need: str
    """Those options, in words."""


def _random_crop(feature: Any) -> _RandomCrop | None:
    image = image_of(feature)
    if image is None or image.crop not in ("random", "patch"):
        return None
    shared_by = (image.crop, image._draws)
    if image.crop == "random":
        return _RandomCrop(shared_by, (image.area, image.aspect), "the same area and aspect")
    height, width = image._output_size
    drawn_sides = image.resize if isinstance(image.resize, tuple) else ()
    shares = tuple(Fraction(n or 0, height) for n in (width, image.padding, *drawn_sides))
    return _RandomCrop(shared_by, shares, "size, padding and resize in one proportion")


def _boundaries(row_set: RowSet) -> Any:
    """Returns a value that two row sets share only if each row is in the same file set of both."""
    if isinstance(row_set, Concat):
        return tuple(map(_boundaries, row_set.members))
    if isinstance(row_set, View) and len(row_set.file_sets) > 1:
        return _boundaries(row_set.base), row_set.node["picks"], row_set.node["rows"]
    return row_set.node.get("rows")
