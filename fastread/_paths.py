"""Every spelling of `paths`, turned into a list of files."""

import glob
import os
import re
from collections.abc import Iterable
from typing import TypeAlias

OnePath: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
Paths: TypeAlias = "OnePath | Iterable[OnePath]"

_SHARDS = re.compile(r"(?P<stem>.*)@(?P<count>\d+)(?P<suffix>\.[^/@]*)?", re.DOTALL)
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")
_LITTER = frozenset(
    ["_SUCCESS", "__MACOSX", "__pycache__", "@eaDir", "lost+found", "Thumbs.db", "desktop.ini"]
)
_WILDCARD = re.compile(r"[*?[]")


def expand_paths(paths: Paths) -> list[str]:
    """Returns the files that `paths` names. Any part that names none raises FileNotFoundError."""
    if isinstance(paths, str | bytes | os.PathLike):
        return _expand(os.fsdecode(paths))
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path, a pattern or a list of them, not {paths!r}")
    # A set's order differs from one process to the next, and so would the rows'.
    specs = [os.fsdecode(path) for path in paths]
    files = [
        f
        for s in (sorted(specs) if isinstance(paths, set | frozenset) else specs)
        for f in _expand(s)
    ]
    if not files:
        raise FileNotFoundError("paths is an empty list; give at least one file")
    return files


def _expand(spec: str) -> list[str]:
    if not os.path.exists(spec):
        spec = os.path.expanduser(spec)
    if os.path.isdir(spec):
        return _folder(spec)
    if os.path.exists(spec):
        return [spec]
    if url := _URL.match(spec):
        raise ValueError(
            f"{url[0]} URLs cannot be read; copy or mount the files, and give their path"
        )
    if _WILDCARD.search(spec) and (files := _matches(spec)):
        return files
    if "," in spec and (parts := [part.strip() for part in spec.split(",") if part.strip()]):
        return [file for part in parts for file in _expand(part)]
    if (shards := _SHARDS.fullmatch(spec)) and (count := int(shards["count"])):
        return [_shard(shards, number, count) for number in range(count)]
    what = "no data file matches" if _WILDCARD.search(spec) else "there is no file or folder"
    where = "" if os.path.isabs(spec) else f" (looked for from {os.getcwd()})"
    raise FileNotFoundError(f"{what} {spec!r}{where}; check the path")


def is_litter(name: str) -> bool:
    """Says whether a file or folder of this name is one that tools leave beside the data."""
    return name.startswith(".") or name in _LITTER or name.endswith((".crc", ".json", ".idx"))


def _lies_in_litter(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    return is_litter(name) or not _LITTER.isdisjoint(folders)


def _folder(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        files = sorted(e.path for e in entries if not e.is_dir() and not is_litter(e.name))
    if not files:
        raise FileNotFoundError(
            f"the folder {folder!r} holds no data files; for those in its sub-folders, use "
            f"{os.path.join(folder, '**', '*')!r}"
        )
    return files


def _matches(pattern: str) -> list[str]:
    # A folder that exists is taken literally, even with brackets in its name.
    folder = os.path.dirname(pattern)
    while folder and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    found = glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)
    found = sorted({path for path in found if not _lies_in_litter(path[len(folder) :])})
    files = [path for path in found if not os.path.isdir(path)]
    return files or [file for path in found for file in _folder(path)]


def _shard(spec: re.Match[str], number: int, count: int) -> str:
    path = f"{spec['stem']}-{number:05}-of-{count:05}{spec['suffix'] or ''}"
    if not os.path.exists(path):
        raise FileNotFoundError(
            f"{path!r}, a shard of {spec[0]!r}, is missing; check the name and count"
        )
    return path
