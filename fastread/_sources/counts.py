"""Counting records, and keeping the counts beside the files."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable
from typing import Any

from fastread._base.checks import flag, whole_number
from fastread._base.redaction import redacts_errors
from fastread._net.http import Http
from fastread._net.network import Network
from fastread._paths.expand import Paths
from fastread._rows.file_sets import record_files
from fastread._sources.containers import with_records
from fastread._writing.staged_file import StagedFile


@redacts_errors
def count(paths: Paths, *, sidecar: bool = False, http: Http | None = None) -> int:
    """Returns the number of records in TFRecord files, ArrayRecord files or WebDataset tars.

    Their content tells which they are. It shows progress on a terminal.

    Args:
        paths: As for `tfrecords`.
        sidecar: Whether to read and write `{"count": N}` in `<file>.json`. One that is malformed
            or older than its file is counted again, and one that cannot be written is no error.
        http: The options for URLs, which have no sidecars.

    >>> fr.count("train.tfrecord", sidecar=True), open("train.tfrecord.json").read()
    (10, '{"count": 10}\\n')
    """
    network, sidecar = Network(http), flag("sidecar", sidecar)

    def total(container: str, files: list[str]) -> int:
        return sum(count_each(files, network, sidecar=sidecar, container=container))

    return with_records(paths, network, total)


def known_counts(
    counts: object, container: str, files: list[str], network: Network, max_record_bytes: int | None
) -> list[int] | None:
    """Returns each file's count, for a `counts=` that may also be `None` or "sidecar"."""
    if isinstance(counts, str) and counts == "sidecar":
        return count_each(
            files, network, sidecar=True, container=container, max_record_bytes=max_record_bytes
        )
    return None if counts is None else given_counts(counts, len(files), or_else=" or 'sidecar'")


def given_counts(counts: object, files: int, *, or_else: str = "") -> list[int]:
    """Checks a user's `counts=`. `or_else` names what else the argument may be, for the error."""
    if isinstance(counts, str) or not isinstance(counts, Iterable):
        raise TypeError(f"counts must be a list of numbers{or_else}, not {counts!r}")
    first = itertools.islice(counts, 2 * files + 1)  # An iterator may have no end.
    numbers = [whole_number("each of counts", count, 0, 2**48) for count in first]
    if len(numbers) != files:
        given = len(numbers) if len(numbers) <= 2 * files else f"over {2 * files}"
        raise ValueError(f"counts has {given} numbers, but there are {files} files")
    return numbers


def count_each(
    paths: list[str],
    network: Network,
    *,
    sidecar: bool,
    container: str,
    max_record_bytes: int | None = None,
) -> list[int]:
    """Returns the number of records in each file."""
    counts = {path: n for path in paths if sidecar and (n := _read_sidecar(path)) is not None}
    if unknown := [path for path in dict.fromkeys(paths) if path not in counts]:
        native = record_files(container, unknown, network, max_record_bytes=max_record_bytes).native
        counts.update(zip(unknown, native.counts(), strict=True))
    for path in unknown if sidecar else ():
        _write_sidecar(path, counts[path])
    return [counts[path] for path in paths]


def _sidecar_entries(path: str) -> dict[str, Any]:
    with (
        contextlib.suppress(OSError, ValueError, RecursionError),
        open(f"{path}.json", "rb") as file,
    ):
        if isinstance(entries := json.load(file), dict):
            return entries
    return {}


def _read_sidecar(path: str) -> int | None:
    count = _sidecar_entries(path).get("count")
    if type(count) is not int or not 0 <= count < 2**48:
        return None
    return count if os.stat(f"{path}.json").st_mtime_ns >= os.stat(path).st_mtime_ns else None


def _write_sidecar(path: str, count: int) -> None:
    """Stores the count, and keeps any other entries that the sidecar has."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        file = StagedFile(f"{path}.json")
        stack.callback(file.discard)
        file.write(
            bytearray(json.dumps({**_sidecar_entries(path), "count": count}) + "\n", "ascii")
        )
        file.commit(durable=False)
