"""The Boxes of a COCO source, which read the columns that `coco` makes."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from fastread._features.boxes import Boxes
from fastread._features.context import Context
from fastread._features.text import Text
from fastread._features.value_lists import Int64
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class CocoBoxes(Boxes, kind="coco_boxes"):
    """Adds the image's id to the dict, and checks the size that the JSON states."""

    _: KW_ONLY
    classes: tuple[str, ...] = ()
    """What each label stands for, so that a concat can compare its sources."""
    text_ids: bool = False
    resized: bool = False

    @staticmethod
    def of(boxes: Boxes, **own: Any) -> "CocoBoxes":
        """Returns the user's `boxes`, with COCO's values for the options that were left out."""
        options = {item.name: getattr(boxes, item.name) for item in fields(Boxes)}
        if boxes.stored == Boxes.stored:
            options.update(stored="xywh", stored_pixels=True)
        given = boxes.labels
        named = {} if given is None else given if isinstance(given, Mapping) else {"labels": given}
        options.update(
            key="bbox",
            labels={"labels": "labels", "iscrowd": "iscrowd", **named},
            keep_empty=boxes.keep_empty is not False,
        )
        return CocoBoxes(**options, **own)

    def _stored_fields(self) -> dict[str, Any]:
        return {**super()._stored_fields(), "size_key": "size", "resized": self.resized or None}

    def _leaves(self, context: Context) -> dict[str, Leaf]:
        image_id = (Text if self.text_ids else Int64)(key="image_id")
        return {**super()._leaves(context), "image_id": image_id._leaves(context)}
