"""Sources one after another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastread._base.redaction import redacts_errors
from fastread._layout.concat import ConcatBinder, concat_trees
from fastread._layout.layout import row_sets_of
from fastread._sources.coco import Coco
from fastread._sources.files import ImageFolder
from fastread._sources.source import Source
from fastread._sources.tfds import TfdsSource


@redacts_errors
def concat(*sources: Source) -> Source:
    """Returns the rows of the first source, then those of the second, and so on.

    The sources' features must give the same structure, dtypes and shapes. Their keys, their other
    options and their kinds of file may differ. Each row is what its own source would give, so
    `Index` counts within that source. Image folders with the same classes give an `ImageFolder`.
    A loader streams the sources that are compressed or remote.

    >>> labels = fr.tfrecords("train.tfrecord", fr.Int64(key="label")).take([7, 8])
    >>> lengths = fr.tfrecords("train.tfrecord", fr.Length("tokens")).take([1, 2])
    >>> fr.concat(labels, lengths)[:]
    array([7, 8, 1, 2])
    """
    if not sources:
        raise TypeError("concat takes at least one source")
    for source in sources:
        if not isinstance(source, Source):
            raise TypeError(f"concat takes sources, each as an argument of its own, not {source!r}")
        source._expect_fixed_rows("concat")
    return joined(sources)


def joined(sources: Sequence[Source], **own: Any) -> Source:
    """Returns the concat of the rows beneath the sources' orders, with the attributes in `own`."""
    binders, trees = zip(*(s._trees_on_views(lambda view: view) for s in sources), strict=True)
    tree = concat_trees(trees)
    mapped = any(each is None for each in binders)
    binder = None if mapped else ConcatBinder(binders, row_sets_of(tree)[0])
    attributes = _folder_attributes(sources)
    kind: type[Source] = ImageFolder if attributes else Source
    first = sources[0]
    if isinstance(first, TfdsSource | Coco) and (shared := first._shared_with(list(sources))):
        kind, attributes = type(first), shared
    return kind._from_tree(binder, tree, sources[0].features, {**attributes, **own})


def _folder_attributes(sources: Sequence[Source]) -> dict[str, Any]:
    """Returns the attributes of one `ImageFolder` for all the sources, if they can make one."""
    folders = [source for source in sources if isinstance(source, ImageFolder)]
    classes = max((folder.classes for folder in folders), key=len, default=[])
    if len(folders) < len(sources) or any(f.classes != classes[: len(f.classes)] for f in folders):
        return {}
    labels = np.concatenate([folder._row_labels for folder in folders])
    labels.flags.writeable = False
    return {"classes": classes, "_labels": labels}
