"""A COCO JSON file and its images, for the commands."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from fastread._base.lazy import lazy
from fastread._base.redaction import redacted
from fastread._cli.data.base import Data, FileFacts, Glimpse
from fastread._cli.output import note, safe
from fastread._layout.binding import FeatureBinder
from fastread._layout.table_features import default_features
from fastread._net.names import is_url
from fastread._net.network import Network
from fastread._paths.coco_paths import image_paths
from fastread._rows.files_with_table import FilesWithTable
from fastread._sources.coco import parse_annotations
from fastread._sources.infer import Surveyed
from fastread._tfds.folder import INFO

_JSON_NAME = re.compile(r"\.json(\.\w{2,3})?(\?.*)?$", re.IGNORECASE)
# As COCO, CVAT, Roboflow, LVIS, Label Studio and FiftyOne name their files.
_USUAL_FILES = (
    *("annotations/instances*.json", "instances*.json", "_annotations.coco.json"),
    *("*/_annotations.coco.json", "annotations/lvis*.json", "lvis*.json"),
)
_POSSIBLE_FILES = ("result.json", "labels.json", "annotations.json", "coco.json")
_IMAGES_TRIED = 16


def coco_at(specs: list[str], split: str | None) -> "CocoData | None":
    """Returns the dataset that the arguments name: a folder, a file, or a file and a folder."""
    first, *rest = specs
    if _JSON_NAME.search(first) and INFO not in first and len(rest) <= 1 and _is_one_file(first):
        if split is not None:
            raise ValueError("--split chooses among the files of a folder; leave it out")
        if (folder := rest[0] if rest else _folder_of_images(first)) is None:
            raise FileNotFoundError(
                f"the images of {redacted(first)} are in none of the usual places; add their "
                "folder after the file"
            )
        return CocoData(first, folder)
    return _dataset_in(first, split) if not rest and os.path.isdir(first) else None


def _is_one_file(spec: str) -> bool:
    return is_url(spec) or os.path.isfile(spec)


def _dataset_in(root: str, split: str | None) -> "CocoData | None":
    """Returns the first dataset whose images are there. A training set comes first."""
    found = [name for pattern in _USUAL_FILES for name in sorted(glob.glob(pattern, root_dir=root))]
    possible = [name for name in _POSSIBLE_FILES if os.path.isfile(os.path.join(root, name))]
    chosen = [name for name in found + possible if (split or "") in name]
    if found and not chosen:
        raise ValueError(f"no COCO file has {split!r} in its name; choose from {', '.join(found)}")
    for name in sorted(chosen, key=lambda name: "train" not in name):
        path = os.path.join(root, name)
        try:
            folder = _folder_of_images(path)
        except fr.DataError:
            if name in possible:  # Other tools use those names too.
                continue
            raise
        if folder is not None:
            if len(found) > 1 and split is None:
                note(safe(f"Reading {path}. For another file, pass --split."))
            return CocoData(path, folder)
        note(safe(f"The images of {path} are in none of the usual places."))
    return None


def _folder_of_images(path: str) -> str | None:
    if is_url(path):
        return None
    parsed = parse_annotations(path, Network(None))
    step = -(-len(parsed["urls"]) // _IMAGES_TRIED)
    names, urls = (list(map(os.fsdecode, parsed[key][::step])) for key in ("file_names", "urls"))
    own = Path(path).parent
    above = Path(os.path.normpath(own / ".."))
    # instances_train2017.json and lvis_v1_train.json end with their split.
    split = Path(path).name.partition(".")[0].rpartition("_")[2]
    for inner in (split, f"images/{split}", "", "images", "data"):
        for folder in (str(own / inner), str(above / inner)):
            if any(map(os.path.isfile, image_paths(folder, names, urls))):
                return folder
    return None


class CocoData(Data):
    """A record is an image with its annotations."""

    description = "COCO"

    def __init__(self, annotations: str, folder: str) -> None:
        self.files, self._folder = [annotations], folder

    def with_boxes(self, image: Any, boxes: fr.Boxes) -> fr.Coco:
        """Returns the rows, with their boxes in this form."""
        return fr.coco(self.files[0], self._folder, image, boxes=boxes)

    def source(self, features: Any) -> fr.Source:
        return self._source.with_features(features)

    def code(self) -> str:
        annotations, folder = map(redacted, (self.files[0], self._folder))
        return f"source = fr.coco({annotations!r}, {folder!r}, features)"

    def file_facts(self, *, count: bool) -> list[FileFacts]:
        size = None if is_url(self.files[0]) else os.path.getsize(self.files[0])
        return [FileFacts(self.files[0], "", size, len(self._source))]

    def counts(self, *, sidecar: bool) -> list[int]:
        if sidecar:
            raise ValueError("a COCO file needs no sidecar; leave out --sidecar")
        return [len(self._source)]

    def survey(self, samples: int) -> Surveyed:
        counts = self._columns.with_features(fr.Length("labels"))[:samples]
        rows, fewest, most = len(counts), int(counts.min()), int(counts.max())
        keys = {
            b"boxes": ("Float", 4 * fewest, 4 * most, rows),
            b"labels": ("Int64", fewest, most, rows),
            b"iscrowd": ("Int64", fewest, most, rows),
        }
        return Surveyed(rows, keys, {}, {})

    def plain_rows(self, count: int) -> Iterator[dict[str, Any]]:
        for path, row in zip(self._source.paths[:count], self._columns, strict=False):
            names = [self._source.classes[label] for label in np.ravel(row["labels"])]
            yield {"path": redacted(path), **row, "names": names}

    def notes(self) -> dict[str, Any]:
        return {"classes": self._source.classes}

    @lazy
    def glimpses(self) -> list[dict[str, Glimpse]]:
        return []

    def features_to_batch(self, surveyed: Surveyed, size: int, *, annotations: bool) -> Any:
        return fr.Image(size, crop="pad")

    @lazy
    def _source(self) -> fr.Coco:
        return self.with_boxes(fr.Image(), fr.Boxes())

    @lazy
    def _columns(self) -> fr.Source:
        """The annotations alone, for which no image is opened."""
        files = self._source._file_sets()[0]
        assert isinstance(files, FilesWithTable)
        return fr.Source(FeatureBinder(files.table), default_features(files.table))
