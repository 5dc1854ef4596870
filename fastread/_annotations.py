"""Mask and Boxes: the features that follow a row's image."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from fastread._checks import exact_array, number_type, whole_number
from fastread._features import Int64, Keyed, Values
from fastread._redaction import redacts_errors


@dataclass(frozen=True, repr=False)
class Follower(Keyed):
    """What Mask and Boxes share."""

    _: KW_ONLY
    view: int | None = None
    upright: bool | None = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.view is not None:
            self._settle("view", whole_number("view", self.view, 0))
        if self.upright is not None:
            self._settle_flags("upright")


@dataclass(frozen=True, repr=False)
class Mask(Follower):
    """A segmentation mask, as an array `[batch, height, width]` of the numbers that are stored.

    It takes its size, orientation, crop, padding and flip from the row's `Image`, and is never
    blended. The file is a palette or gray image of up to 16 bits.

    Args:
        fill: The class of padding. The default is 255, unless that is foreground: then give one.
        dtype: Any number type. A class that it cannot hold is an error.
        view: The view of the image to follow, if the row's images differ.
        upright: Whether it was drawn on the image as shown, after EXIF orientation, and not on its
            stored pixels. It is needed for a turned image, unless the mask's shape tells.
        channel: `"alpha"`, for a mask that lies in the alpha channel.
        threshold: Makes levels from this one up class 1, and the rest 0. A JPEG mask needs it.
        key: The Example key, if it is not the feature's dict key.

    >>> import PIL.Image
    >>> PIL.Image.new("L", (16, 12), 7).save("mask.png")
    >>> images = fr.files(["pets/cat/1.bmp"], fr.Image(4, crop="pad"))
    >>> fr.zip(images, fr.files(["mask.png"], fr.Mask()))[0][1][:, 0]
    array([  7,   7,   7, 255], dtype=int32)
    """

    _: KW_ONLY
    fill: int | None = None
    dtype: Any = "int32"
    channel: str | None = None
    threshold: int | None = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("dtype", number_type("dtype", self.dtype))
        if self.fill is not None:
            self._settle("fill", whole_number("fill", self.fill, -(2**31), 2**31 - 1))
        exact_array("fill", 255 if self.fill is None else self.fill, self.dtype)
        if self.channel not in (None, "alpha"):
            raise ValueError(f"channel must be None or 'alpha', not {self.channel!r}")
        if self.threshold is not None:
            self._settle("threshold", whole_number("threshold", self.threshold, 1, 2**16 - 1))


@dataclass(frozen=True, repr=False)
class Boxes(Follower):
    """Detection boxes, as a dict of `"boxes"`, any labels, and with `max_boxes` their `"count"`.

    They follow the row's `Image` through orientation, crop, padding and flip, and are clipped. One
    with no area left is dropped with its labels. Each is stored as fractions of the image: as
    four floats (ymin, xmin, ymax, xmax) under `key`, or under `key/xmin` and its kin.

    Args:
        labels: The key of an int64 for each box, which comes as `"labels"`; a feature such as
            `Int64(key=..., offset=-1)` or `Bytes(key=...)`; or a dict of several by name.
        max_boxes: Pads the boxes with zeros, and labels with their `pad`, or -1 for integers.
            Without it they are `Ragged`.
        truncate: Whether boxes past `max_boxes` are dropped. Otherwise they are an error.
        order: `"yxyx"` or `"xyxy"`, for the result.
        normalized: Whether the result is in fractions of the output image, or in its pixels.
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
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_flags("truncate", "normalized")
        self._settle_empty_default()
        if self.max_boxes is not None:
            self._settle("max_boxes", whole_number("max_boxes", self.max_boxes, 1, 2**24))
        if self.order not in ("yxyx", "xyxy"):
            raise ValueError(f"order must be 'yxyx' or 'xyxy', not {self.order!r}")
        self._label_features()

    def _label_features(self) -> dict[str, Values]:
        """Returns each label's feature, with its key, by its name in the result."""
        named = self.labels if isinstance(self.labels, Mapping) else {"labels": self.labels}
        features = {}
        for name, label in named.items() if self.labels is not None else ():
            feature = Int64(key=label) if isinstance(label, str | bytes) else label
            if isinstance(feature, Values) and feature.key is None and named is self.labels:
                feature = replace(feature, key=name)
            if not isinstance(feature, Values) or feature.key is None:
                raise TypeError(f"labels takes a key, or Int64, Float or Bytes with one: {label!r}")
            if name in ("boxes", "count"):
                raise ValueError(f"Boxes has an entry {name!r} of its own; rename the label")
            features[name] = feature
        return features
