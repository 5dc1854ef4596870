"""The leaves of Mask and Boxes, and which image they follow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastread._annotations import Boxes, Follower, Mask
from fastread._checks import exact_array
from fastread._features import Values
from fastread._image import Image
from fastread._leaves import Leaf, value_fields
from fastread._tree import Bound

_USUAL_BOX_KEYS = ("image/object/bbox", "objects/bbox")
_GEOMETRY = ("size", "crop", "flip", "crop_fraction", "orient", "view")


def leader_of(follower: Bound, images: Sequence[Bound]) -> Bound:
    """Returns the image to follow: one of the same record before one of another source."""
    feature: Follower = follower.feature
    name = type(feature).__name__
    found = [image for image in images if feature.view in (None, image.feature.view)]
    found = [image for image in found if image.part is follower.part] or found
    if not found:
        of_view = "" if feature.view is None else f" of view {feature.view}"
        raise ValueError(
            f"{name} follows the row's image, but there is no Image{of_view}; add one to the "
            "features, or put this source beside one with fr.zip"
        )
    if len({tuple(getattr(image.feature, option) for option in _GEOMETRY) for image in found}) > 1:
        raise ValueError(
            f"the row's images are framed differently, so {name} cannot tell which to follow; "
            "give it and its image a view= of their own"
        )
    return found[0]


def follower_leaves(bound: Bound, image: Image, follows: int) -> Leaf | dict[str, Leaf]:
    """Returns what follows the image column of that number."""
    feature = bound.feature
    if isinstance(feature, Mask):
        key = "" if bound.part.whole else bound.key(feature.key)
        return _mask_leaf(feature, key, image, follows)
    if bound.part.whole:
        raise TypeError(f"{feature!r} needs an Example, not a whole file")
    keys = [key for key in (bound.own_key, *_USUAL_BOX_KEYS) if key is not None]
    looked_in = keys if feature.key is None else [feature.key]
    return _boxes_leaves(feature, looked_in, follows)


def _mask_leaf(mask: Mask, key: str | bytes, image: Image, follows: int) -> Leaf:
    column = {
        "kind": "mask",
        "key": key,
        "follows": follows,
        "dtype": mask.dtype,
        "fill": mask.fill,
        "upright": mask.upright,
        "alpha": mask.channel == "alpha",
        "threshold": mask.threshold,
        "max_pixels": image.max_pixels,
    }
    return Leaf(
        (column,), mask.dtype, image.size if isinstance(image.size, tuple) else (None, None)
    )


def _boxes_leaves(boxes: Boxes, keys: Sequence[str | bytes], follows: int) -> dict[str, Leaf]:
    column = {
        "kind": "boxes",
        "keys": keys,
        "follows": follows,
        "max_boxes": boxes.max_boxes,
        "truncate": boxes.truncate,
        "upright": boxes.upright,
        "required": boxes.default is None,
        "x_first": boxes.order == "xyxy",
        "in_pixels": not boxes.normalized,
    }

    def leaf(dtype: str, item: tuple[int, ...], **fields: Any) -> Leaf:
        if boxes.max_boxes is None:
            return Leaf(({**column, **fields},), dtype, item, levels=(None,), outputs=2)
        return Leaf(({**column, **fields},), dtype, (boxes.max_boxes, *item))

    leaves = {"boxes": leaf("float32", (4,))}
    for name, feature in boxes._label_features().items():
        label = {"key": feature.key, **value_fields(feature)}
        leaves[name] = leaf(label["dtype"], (), label=label, pad=_pad(feature, label["dtype"]))
    if boxes.max_boxes is not None:
        leaves["count"] = Leaf(({**column, "count": True},), "int64")
    return leaves


def _pad(feature: Values, dtype: str) -> bytes:
    if dtype == "bytes":
        return b""
    usual = -1 if np.dtype(dtype).kind == "i" else 0
    return exact_array("pad", usual if feature.pad is None else feature.pad, dtype).tobytes()
