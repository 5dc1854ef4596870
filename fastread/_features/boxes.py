"""Boxes: detection boxes and their labels."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from fastread._base.checks import whole_number
from fastread._base.redaction import redacts_errors
from fastread._features.annotation import Annotation
from fastread._features.category import Category
from fastread._features.context import Context
from fastread._features.text import Text
from fastread._features.value_lists import Bytes, Float, Int64, ValueList
from fastread._plan.leaf import Leaf

USUAL_KEYS = ("image/object/bbox", "objects/bbox")
_STORED_FORMS = ("yxyx", "xyxy", "xywh", "cxcywh")


@dataclass(frozen=True, repr=False)
class Boxes(Annotation):
    """Detection boxes, as a dict of `"boxes"`, any labels, and with `max_boxes` their `"count"`.

    They follow the row's `Image` through orientation, crop, flip and warps, for each of its copies,
    and are clipped. One with no area left is dropped with its labels. Each is stored as four
    numbers under `key`, or under `key/ymin`, `key/xmin`, `key/ymax` and `key/xmax`.

    Args:
        labels: The key of an int64 for each box, which comes as `"labels"`; a feature such as
            `Int64(key=..., offset=-1)` or `Category(key=..., ...)`; or a dict of several by name.
        max_boxes: Pads the boxes with zeros, and labels with their `pad`, or -1 for integers.
            Without it they are `Ragged`.
        truncate: Whether boxes past `max_boxes` are dropped. Otherwise they are an error.
        order: `"yxyx"` or `"xyxy"`, for the result.
        normalized: Whether the result is in fractions of the output image, or in its pixels.
        stored: What the four numbers under `key` are: `"yxyx"` or `"xyxy"` for two corners,
            `"xywh"` for the top left corner and the size, or `"cxcywh"` for the center and size.
        stored_pixels: Whether the stored numbers are pixels of the image that they were drawn on,
            and not fractions of it.
        keep_empty: Whether a box that is stored with no area is kept while it is in view. By
            default only `coco` keeps those.
        view: The view of the image to follow, if the row's images differ.
        upright: Whether they were drawn on the image as shown, after EXIF orientation, and not on
            its stored pixels. It is needed if any image is turned.
        default: `()`, if the key may be absent from all records.
        key: By default the feature's dict key, then `image/object/bbox`, then `objects/bbox`.

    >>> with fr.Writer("boxes.tfrecord") as writer:
    ...     image = open("pets/cat/1.bmp", "rb").read()
    ...     writer.write({"image": image, "objects/bbox": [0, 0, 0.5, 0.25], "class": 7})
    >>> boxes = fr.Boxes(labels="class", order="xyxy", normalized=False)
    >>> fr.tfrecords("boxes.tfrecord", (fr.Image(8, key="image"), boxes))[0][1]
    {'boxes': array([[0., 0., 2., 4.]], dtype=float32), 'labels': array([7])}
    """

    _: KW_ONLY
    labels: Any = field(default=None, hash=False)
    max_boxes: int | None = None
    truncate: bool = False
    order: str = "yxyx"
    normalized: bool = True
    stored: str = "yxyx"
    stored_pixels: bool = False
    keep_empty: bool | None = None
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags("truncate", "normalized", "stored_pixels")
        if self.keep_empty is not None:
            self._check_flags("keep_empty")
        self._check_empty_default()
        if self.max_boxes is not None:
            self._set_field("max_boxes", whole_number("max_boxes", self.max_boxes, 1, 2**24))
        if self.order not in ("yxyx", "xyxy"):
            raise ValueError(f"order must be 'yxyx' or 'xyxy', not {self.order!r}")
        if self.stored not in _STORED_FORMS:
            raise ValueError(f"stored must be one of {_STORED_FORMS}, not {self.stored!r}")
        self._label_features()

    def _label_features(self) -> dict[str, ValueList]:
        """Returns each label's feature, with its key, by its name in the result."""
        named = self.labels if isinstance(self.labels, Mapping) else {"labels": self.labels}
        features: dict[str, ValueList] = {}
        for name, label in named.items() if self.labels is not None else ():
            feature = Int64(key=label) if isinstance(label, str | bytes) else label
            if isinstance(feature, ValueList) and feature.key is None and named is self.labels:
                feature = replace(feature, key=name)
            if (
                not isinstance(feature, Int64 | Float | Bytes | Text | Category)
                or feature.key is None
            ):
                raise TypeError(
                    "labels takes a key, or Int64, Float, Bytes, Text or Category with one: "
                    f"{label!r}"
                )
            if (feature.pad_side, feature.pad_multiple) != ("right", 1):
                raise ValueError(
                    "labels are padded as their boxes are; leave out pad_side and pad_multiple"
                )
            if name in ("boxes", "count"):
                raise ValueError(f"Boxes has an entry {name!r} of its own; rename the label")
            features[name] = feature
        return features

    def _stored_fields(self) -> dict[str, Any]:
        """Returns the fields of the plan that say how the boxes are stored."""
        return {
            "stored": None if self.stored == "yxyx" else self.stored,
            "stored_pixels": self.stored_pixels or None,
            "keep_empty": self.keep_empty or None,
        }

    def _leaves(self, context: Context) -> dict[str, Leaf]:
        context.expect_keys(self, "give the boxes with columns=, and name that column")
        usual_keys = [key for key in (context.dict_key, *USUAL_KEYS) if key is not None]
        copies = context.image.copies
        each = (copies,) if copies else ()
        column = {
            "kind": "boxes",
            "keys": usual_keys if self.key is None else [self.key],
            "follows": context.image_number,
            "copies": copies,
            "max_boxes": self.max_boxes,
            "truncate": self.truncate,
            "upright": self.upright,
            "required": self.default is None,
            "x_first": self.order == "xyxy",
            "in_pixels": not self.normalized,
            **self._stored_fields(),
        }

        def leaf(dtype: str, item: tuple[int, ...], **fields: Any) -> Leaf:
            if self.max_boxes is None:
                return Leaf(({**column, **fields},), dtype, item, (None, *each), 2 + len(each))
            return Leaf(({**column, **fields},), dtype, (*each, self.max_boxes, *item))

        leaves = {"boxes": leaf("float32", (4,))}
        for name, feature in self._label_features().items():
            label = {"key": feature.key, **feature._value_fields()}
            leaves[name] = leaf(
                label["dtype"], (), label=label, pad=_label_padding(feature, label["dtype"])
            )
        if self.max_boxes is not None:
            leaves["count"] = Leaf(({**column, "count": True},), "int64", each)
        return leaves


def _label_padding(feature: ValueList, dtype: str) -> bytes:
    if dtype in ("bytes", "str"):
        return b""
    usual = -1 if dtype.startswith("int") else 0
    return feature._elements("pad", usual if feature.pad is None else feature.pad).tobytes()
