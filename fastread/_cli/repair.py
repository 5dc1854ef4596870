"""Writing the sound records of damaged files to new ones."""

import hashlib
import os
import re
import warnings
from collections import Counter
from typing import Any

import fastread as fr
from fastread import _native
from fastread._base.progress_bar import progress_bar
from fastread._base.redaction import redacted
from fastread._cli.data import MEMORY
from fastread._net.names import encode_name, is_url
from fastread._rows.file_sets import FileSet
from fastread._writing.writer import COMPRESSIONS

_ENDING_THAT_BECOMES_GZ = re.compile(r"\.(bz2|xz|zstd?)$", re.IGNORECASE)


def destinations(records: FileSet, folder: str) -> list[str]:
    """Returns a path in `folder` for each file, and raises if one is taken.

    Files keep their names, and as many of their folders as tell them apart. One that becomes GZIP
    gets `.gz` in place of the ending of its own compression.
    """
    names = []
    for path, (_, compression) in zip(records.paths, records.native.files(), strict=True):
        name = _name_of_url(path) if is_url(path) else os.path.abspath(path)
        name = name if compression in COMPRESSIONS else _ENDING_THAT_BECOMES_GZ.sub(".gz", name)
        names.append(os.path.normpath(f"/{name.lstrip('/')}"))
    common = os.path.commonpath([os.path.dirname(name) for name in names])
    paths = [os.path.join(folder, os.path.relpath(name, common)) for name in names]
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise ValueError(f"{folder!r} is not a folder; give --repair a folder for the new files")
    for path, times in Counter(paths).items():
        if times > 1:
            raise ValueError(f"{times} files would be repaired as {path!r}; name each file once")
        if os.path.lexists(path):
            raise FileExistsError(f"{path!r} exists already; give --repair an empty folder")
    return paths


def _name_of_url(url: str) -> str:
    """Returns a file name for a URL. A query may be secret, so the name has only its hash."""
    name = redacted(url).removesuffix("?...").partition("://")[2]
    query = _native.identifying_queries(encode_name(url))
    return f"{name}-{hashlib.sha256(query).hexdigest()[:8]}" if query else name


def repair(
    files: list[str], paths: list[str], images: tuple[fr.Feature, ...]
) -> list[dict[str, Any]]:
    """Copies each file's sound records with its compression, and returns a report on each.

    A compression that TensorFlow cannot read becomes GZIP. A record is left out too if one of
    `images` cannot be decoded.
    """
    reports: list[dict[str, Any]] = []
    with progress_bar("Repairing", lambda: (len(reports), len(files))), warnings.catch_warnings():
        warnings.simplefilter("ignore", fr.DataWarning)
        for file, path in zip(files, paths, strict=True):
            reports.append(_copy(file, path, images))
    return reports


def _copy(file: str, path: str, images: tuple[fr.Feature, ...]) -> dict[str, Any]:
    source = fr.tfrecords([file], (fr.Record(), *images), salvage=True)
    ((_, compression),) = source._row_sets[0].native.files()
    compression = compression if compression in COMPRESSIONS else "gzip"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with (
        # One row in each batch, since a record may have any size.
        fr.Loader(source, 1, memory=MEMORY, on_error="skip", max_errors=None) as loader,
        fr.Writer(path, compression=compression, sharded=False) as writer,
    ):
        if not is_url(file):  # The copy of a private file is private too.
            writer._staged.take_permissions(file)
        for (record,), *_ in loader:
            writer.write(record)
    lost = [span._asdict() for span in source.damage]
    return {"path": redacted(file), "to": path, "records": loader.stats()["rows"], "lost": lost}
