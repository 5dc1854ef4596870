"""Sources with one row for each image of a COCO JSON file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastread import _native
from fastread._base.checks import flag
from fastread._base.ragged import Ragged
from fastread._base.redaction import redacted, redacts_errors
from fastread._features.boxes import Boxes
from fastread._features.coco_boxes import CocoBoxes
from fastread._layout.binding import FeatureBinder
from fastread._net.http import Http
from fastread._net.names import encode_name, is_url, joined_names
from fastread._net.network import Network
from fastread._paths.coco_paths import image_paths
from fastread._paths.expand import OnePath
from fastread._plan import encode_plan
from fastread._rows.file_sets import whole_files
from fastread._rows.files_with_table import FilesWithTable
from fastread._rows.table_rows import TableRows
from fastread._sources.source import Source


class Coco(Source):
    """What `coco` returns.

    Attributes:
        classes: The categories' names, in the order of their ids unless `classes=` was given. A
            label is a position in this list.
        category_ids: The id that the file has for each label, as `COCOeval` needs it. It is `None`
            for a name of `classes=` that the file lacks.

    >>> source = fr.coco("pets.json", "pets", fr.Image(4))
    >>> source.classes, source.category_ids
    (['cat', 'dog'], [17, 18])
    """

    classes: list[str]
    category_ids: list[Any]

    def _shared_with(self, others: Sequence[Source]) -> dict[str, Any]:
        own = {"classes": self.classes, "category_ids": self.category_ids}
        same = all(getattr(each, name, None) == own[name] for each in others for name in own)
        return own if same else {}


@dataclass(frozen=True, eq=False)
class CocoBinder(FeatureBinder, kind="coco_binder"):
    """Adds the boxes to the features."""

    boxes: CocoBoxes = field(kw_only=True)

    def bind(self, features: Any) -> Any:
        return super().bind((features, self.boxes))


@redacts_errors
def coco(
    annotations: OnePath,
    folder: "OnePath | None",
    image: Any,
    *,
    boxes: Boxes | None = None,
    classes: Iterable[str] | None = None,
    resized: bool = False,
    http: Http | None = None,
) -> Coco:
    """Returns `(image, found)` for each image of a COCO JSON file, in the file's order.

    `found` is the dict of `Boxes`, with `"labels"` and `"iscrowd"` for each box, and the image's
    `"image_id"`. Images with no annotation, crowds and boxes with no area are all kept.

    Args:
        annotations: The path or URL of the JSON file, which may be compressed.
        folder: The folder or URL where each `file_name` starts. With `None`, the images are read
            from the URLs that the file has for them.
        image: An `Image`, or a nest of features with one, such as `(fr.Image(), fr.Geometry())`.
        boxes: Sets the form of the boxes, as in `fr.Boxes(order="xyxy", normalized=False)`.
        classes: The list of names that numbers the labels, such as another file's `.classes`.
        resized: Whether the images are scaled copies of those that the file describes. Otherwise
            an image of another size than the file states is a bad row.
        http: The options for URLs.

    >>> boxes = fr.Boxes(order="xyxy", normalized=False)
    >>> source = fr.coco("pets.json", "pets", fr.Image(), boxes=boxes)
    >>> image, found = source[1]
    >>> found["boxes"], source.classes[found["labels"][0]], int(found["image_id"])
    (array([[ 2.,  1., 10.,  7.]], dtype=float32), 'dog', 42)
    """
    boxes = Boxes() if boxes is None else boxes
    if not isinstance(boxes, Boxes):
        raise TypeError(f"boxes must be an fr.Boxes(...), not {boxes!r}")
    if boxes.key is not None:
        raise ValueError("coco knows where the boxes are; leave out key=")
    network = Network(http)
    path = os.path.expanduser(os.fsdecode(annotations))
    parsed = parse_annotations(path, network)
    paths = _image_paths(parsed, folder, path)
    network.check_hosts(joined_names([path, *paths]))
    names, category_ids, label_of_category = _numbered_categories(parsed, classes, path)

    image_ids = parsed["image_ids"]
    text_ids = bytes in map(type, image_ids)
    splits = parsed["row_splits"]
    columns = {
        "bbox": Ragged(parsed["boxes"].reshape(-1, 4), splits),
        "labels": Ragged(np.array(label_of_category, np.int32)[parsed["categories"]], splits),
        "iscrowd": Ragged(parsed["crowds"].astype(np.uint8), splits),
        "image_id": [str(_text(id)) for id in image_ids] if text_ids else np.array(image_ids),
        "size": parsed["sizes"].reshape(-1, 2).astype(np.int32),
    }
    rows = FilesWithTable(whole_files(paths, network), TableRows.of(columns, embedded=True))
    own = {"classes": tuple(names), "text_ids": text_ids, "resized": flag("resized", resized)}
    source = Coco(CocoBinder(rows, boxes=CocoBoxes.of(boxes, **own)), image)
    source.classes, source.category_ids = names, category_ids
    return source


def parse_annotations(path: str, network: Network) -> dict[str, Any]:
    """Returns the lists and arrays that cpp/python/coco.cc makes of the file."""
    if os.path.isdir(path):
        raise ValueError(f"{path!r} is a folder; give the JSON file first, and the folder second")
    if not (is_url(path) or os.path.exists(path)):
        raise FileNotFoundError(f"there is no file {path!r}; check the path of the annotations")
    name = encode_name(path)
    return _native.read_coco(name, encode_plan({"http": network.node(name)}))


def _image_paths(parsed: dict[str, Any], folder: "OnePath | None", path: str) -> list[str]:
    names, urls = (list(map(os.fsdecode, parsed[key])) for key in ("file_names", "urls"))
    if folder is not None:
        return image_paths(os.path.expanduser(os.fsdecode(folder)), names, urls)
    paths = [url or name for url, name in zip(urls, names, strict=True)]
    for number, each in enumerate(paths):
        if not is_url(each):
            raise ValueError(
                f"{redacted(path)}: images[{number}] has no URL; give the folder of the images"
            )
    return paths


def _numbered_categories(
    parsed: dict[str, Any], classes: Iterable[str] | None, path: str
) -> tuple[list[str], list[Any], Sequence[int]]:
    """Returns the name and the id of each label, and the label of each of the file's categories."""
    ids, names = (list(map(_text, parsed[key])) for key in ("category_ids", "names"))
    order = sorted(range(len(ids)), key=lambda n: _place_of_id(ids[n]))
    if classes is None:
        return [names[n] for n in order], [ids[n] for n in order], np.argsort(order).tolist()
    given = list(classes)
    if isinstance(classes, str | set | frozenset) or not all(isinstance(n, str) for n in given):
        raise TypeError(f"classes must be a list of names, not {classes!r}")
    labels = {name: label for label, name in enumerate(given)}
    if missing := [name for name in names if name not in labels]:
        raise ValueError(f"{redacted(path)} has the category {missing[0]!r}; add it to classes")
    # Roboflow lists a parent category first, which has no boxes and may share a class's name.
    id_of_name = {names[n]: ids[n] for n in order}
    return given, list(map(id_of_name.get, given)), [labels[name] for name in names]


def _text(value: bytes | int) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _place_of_id(id: int | str) -> tuple[bool, Any]:
    """Sorts numbers by value, even those that are written as strings, and before any words."""
    is_number = isinstance(id, int) or (id.isascii() and id.isdigit() and len(id) < 100)
    return (False, int(id)) if is_number else (True, id)
