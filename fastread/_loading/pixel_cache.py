"""Checking `Loader(cache=)`, and naming the memory that the loader shares."""

from __future__ import annotations

import hashlib
import os
from typing import Any

from fastread._base.checks import as_bytes, byte_count
from fastread._loading.shard import joined_group
from fastread._pickles import Pickled
from fastread._rows.table_rows import TableRows
from fastread._sources.source import Source

_LEAST_BYTES = 64 * 2**10  # As in the engine.


class PixelCache(Pickled, kind="pixel_cache"):
    """A checked `cache`. Loaders whose caches have the same name and size share one.

    The name says only who shares: the engine finds images by their content. A loader's copies,
    pickles and later sources keep it.
    """

    def __init__(self, name: str, size: int) -> None:
        self.name, self.size = name, size

    @staticmethod
    def of(cache: Any, source: Source, shard: tuple[int, int] | None) -> PixelCache | None:
        """Checks a size in bytes. `None` and 0 mean no cache."""
        if cache is None or isinstance(cache, PixelCache):
            return cache
        if isinstance(cache, str | os.PathLike):
            raise TypeError(
                f"cache is a number of bytes of memory, such as 8 * 2**30, not {cache!r}; to keep "
                "downloads in a folder, use Http(cache=...)"
            )
        size = byte_count("cache", cache, 0)
        if 0 < size < _LEAST_BYTES:
            raise ValueError(
                f"cache is in bytes, and {size} is under 64 KiB; for 8 GiB pass 8 * 2**30"
            )
        return PixelCache(_name(source, shard), size) if size else None

    def node(self) -> dict[str, Any]:
        """Returns the plan's `cache`."""
        return {"name": self.name, "bytes": self.size}

    def __repr__(self) -> str:
        return repr(self.size)


def _name(source: Source, shard: tuple[int, int] | None) -> str:
    """Returns a name that all ranks agree on, and that loaders of other data do not."""
    if (shard is None or shard[1] == 1) and (group := joined_group()) and group[1] > 1:
        return "ranks"  # Each may have been given files of its own.
    digest = hashlib.sha256()
    for files in source._file_sets():
        if isinstance(files, TableRows):
            digest.update(files.identity)
        # Each rank may have signed its own URLs.
        digest.update(as_bytes("\0".join(path.partition("?")[0] for path in files.paths)))
    return digest.hexdigest()[:32]
