"""Sources with one row for each file."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.lazy import lazy
from fastread._base.redaction import redacts_errors
from fastread._features.feature import Feature
from fastread._features.image import Image
from fastread._features.table import Table
from fastread._layout.binding import FeatureBinder
from fastread._net.http import Http
from fastread._net.names import is_url
from fastread._net.network import Network
from fastread._paths.class_folders import list_classes
from fastread._paths.expand import OnePath, Paths, expand_paths
from fastread._paths.side_files import Wanted
from fastread._rows.file_sets import whole_files
from fastread._rows.row_numbers import expect_room_for_rows
from fastread._rows.view import View
from fastread._sources.file_columns import binder_with_columns
from fastread._sources.source import Source


@redacts_errors
def files(
    paths: Paths,
    features: Any,
    *,
    columns: Any = None,
    http: Http | None = None,
) -> Source:
    """Returns a row for each file or URL. A feature reads the whole file, or else a column.

    Args:
        paths: As for `tfrecords`, except that the entries of a list are taken literally. One that
            is missing, dead or blank is a bad row when it is read.
        features: `Image`, `Mask`, `Raw`, `Array`, `Bytes`, `Text`, `Record`, `Origin` or `Index`,
            nested at will. Any feature whose key names a column reads that column.
        columns: Anything that `table` takes, with a row for each file, such as labels, captions or
            boxes. Those that no feature names are added to `features`, which must then be a dict.
        http: The options for URLs.

    >>> paths = ["pets/cat/1.bmp", "pets/dog/1.bmp"]
    >>> columns = {"name": ["Tom", "Rex"], "age": [3, 9]}
    >>> row = fr.files(paths, {"image": fr.Image(4), "name": fr.Text()}, columns=columns)[1]
    >>> row["image"].shape, row["name"], int(row["age"])
    ((4, 4, 3), 'Rex', 9)
    """
    network = Network(http)
    searched = isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)
    if searched:
        wanted = Wanted.IMAGES if _reads_images(features) else Wanted.ANYTHING
        names = expand_paths(paths, network, wanted)
    else:
        names = _listed_paths(list(paths))  # type: ignore[arg-type]
        if isinstance(paths, set | frozenset):
            names.sort()
    row_set = whole_files(names, network)
    row_set.found_by_search = searched
    if columns is None:
        return Source(FeatureBinder(row_set), features)
    return Source(binder_with_columns(row_set, columns, features), features)


class ImageFolder(Source):
    """What `image_folder` returns.

    Attributes:
        classes: The names that were given, or else the sub-folders', sorted. A label is a position
            in this list.

    >>> fr.image_folder("pets", fr.Image(4)).classes
    ['cat', 'dog']
    """

    def __init__(self, classes: Mapping[str, list[str]], image: Any) -> None:
        self.classes = list(classes)
        counts = [len(paths) for paths in classes.values()]
        labels = Table(np.repeat(np.arange(len(counts), dtype=np.int64), counts), tuple(classes))
        self._labels = labels.values
        names = [path for paths in classes.values() for path in paths]
        super().__init__(FeatureBinder(whole_files(names, Network(None)), labels=labels), image)

    @property
    def labels(self) -> NDArray[np.int64]:
        """Each row's label."""
        self._expect_fixed_rows("labels")
        return self._row_labels

    @lazy
    def _row_labels(self) -> NDArray[np.int64]:
        labels = self._labels
        if isinstance(row_set := self._row_sets[0], View):
            expect_room_for_rows(rows := row_set.native.rows(), "labels")
            labels = labels[row_set.in_base(np.arange(rows))]
        labels.flags.writeable = False
        return labels

    def _shared_with(self, others: Sequence[Source]) -> dict[str, Any]:
        folders = [source for source in others if isinstance(source, ImageFolder)]
        classes = max((folder.classes for folder in folders), key=len)
        if len(folders) < len(others) or any(
            f.classes != classes[: len(f.classes)] for f in folders
        ):
            return {}
        labels = np.concatenate([folder._row_labels for folder in folders])
        labels.flags.writeable = False
        return {"classes": classes, "_labels": labels, "_row_labels": labels}


@redacts_errors
def image_folder(
    root: OnePath, image: Image | Any, *, classes: Iterable[str] | None = None
) -> ImageFolder:
    """Returns `(image, label)` for each image under `root`, which has a sub-folder for each class.

    Nested folders and symbolic links are followed. Hidden files, system litter and files that are
    no images are passed over. `image` may also be a nest of features, such as two views.

    `classes` is the list that numbers the labels, such as the training set's `.classes`. Without
    it the sub-folders are numbered in sorted order, and a `root` for which that seems to give wrong
    labels raises ValueError.

    >>> source = fr.image_folder("pets", fr.Image(4))
    >>> images, labels = source[:]
    >>> images.shape, labels, source.paths[2]
    ((3, 4, 4, 3), array([0, 0, 1]), 'pets/dog/1.bmp')
    """
    if is_url(os.fsdecode(root)):
        raise ValueError(f"{root!r} is a URL, not a local folder; use fr.files(..., columns=...)")
    return ImageFolder(list_classes(os.fsdecode(root), classes), image)


def _reads_images(features: Any) -> bool:
    if isinstance(features, Mapping):
        features = list(features.values())
    if isinstance(features, tuple | list):
        return any(map(_reads_images, features))
    return isinstance(features, Feature) and features._decodes_image


def _listed_paths(entries: list[Any]) -> list[str]:
    """Returns a list's entries as strings, with no expansion of patterns."""
    not_paths = [
        n for n, entry in enumerate(entries) if not isinstance(entry, str | bytes | os.PathLike)
    ]
    has_urls = not_paths and any(isinstance(entry, str) and is_url(entry) for entry in entries)
    for number in not_paths:
        entry = entries[number]
        # Tables of URLs have empty cells, which are bad rows like their dead links.
        if not (has_urls and (entry is None or (isinstance(entry, float) and math.isnan(entry)))):
            raise TypeError(f"paths[{number}] is {entry!r}, which is not a path")
        entries[number] = ""
    return [os.fsdecode(entry) for entry in entries]
