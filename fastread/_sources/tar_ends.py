"""Noticing a plain tar that is cut exactly between two members, and so has no broken header.

Such a file lacks the zeros that end an archive, but so do some whole ones. It is refused only on
further evidence.
"""

import contextlib
import os
import tarfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

from fastread._errors import DataError
from fastread._features.row_facts import Record
from fastread._layout.binding import FeatureBinder
from fastread._net.network import Network
from fastread._rows.file_sets import record_files
from fastread._sources.source import Source

_BLOCK = tarfile.BLOCKSIZE
_FILES_PER_THREAD = 64  # On a network file system, each file takes a round trip.
_MOST_THREADS = 32
_SAMPLES_COMPARED = 8
_MOST_SHARDS_SCANNED = 8


def expect_no_cut_shard(paths: list[str], network: Network) -> None:
    """Raises DataError for a local shard that lacks its end, but seems to have had one."""
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        parts = [
            paths[at : at + _FILES_PER_THREAD] for at in range(0, len(paths), _FILES_PER_THREAD)
        ]
        found = pool.map(_ends_of, parts) if len(parts) > 1 else map(_ends_of, parts)
        has_end = dict(zip(paths, (end for part in found for end in part), strict=True))
    endless = [path for path, end in has_end.items() if end is False]
    whole = next((path for path, end in has_end.items() if end), None)
    for path in endless[:_MOST_SHARDS_SCANNED]:
        try:
            source = Source(FeatureBinder(record_files("webdataset", [path], network)), Record())
            rows = range(max(len(source) - _SAMPLES_COMPARED - 1, 0), len(source))
            samples = [_extensions(source[row]) for row in rows]
        except (DataError, tarfile.TarError):
            continue  # Other damage is reported when the shard is read.
        if whole:
            evidence = f"{whole} has them"
        elif len(samples) > 2 and (lost := set.intersection(*samples[:-1]) - samples[-1]):
            evidence = f"its last sample lacks the {min(lost)!r} member that those before it have"
        else:
            continue
        raise DataError(
            f"{path}: the file seems cut short: it ends at byte {os.path.getsize(path)} without "
            f"the zeros that end a tar, and {evidence}; copy or download the file again, or pass "
            "salvage=True; if it is whole, give the shards as a list",
            path,
        )


def _ends_of(paths: list[str]) -> list[bool | None]:
    return list(map(_has_end, paths))


def _has_end(path: str) -> bool | None:
    """Returns None for a URL, and for a file that is not a plain tar of whole blocks."""
    with contextlib.suppress(OSError, ValueError, tarfile.HeaderError):
        if os.path.isfile(path) and (size := os.path.getsize(path)) and size % _BLOCK == 0:
            with open(path, "rb", buffering=0) as file:
                if os.pread(file.fileno(), _BLOCK, size - _BLOCK) == bytes(_BLOCK):
                    return True
                tarfile.TarInfo.frombuf(file.read(_BLOCK), "latin-1", "strict")
                return False
    return None


def _extensions(sample: bytes) -> set[str]:
    with tarfile.open(fileobj=BytesIO(sample), mode="r:") as archive:
        names = [os.path.basename(member.name) for member in archive if member.isfile()]
    return {name.partition(".")[2].lower() for name in names if name.find(".") > 0}
