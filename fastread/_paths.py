"""Every spelling of `paths`, turned into a list of files."""

import contextlib
import fnmatch
import glob
import os
import re
from collections.abc import Iterable
from typing import TypeAlias

from fastread._net.network import Bucket, Network, redacted

OnePath: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
Paths: TypeAlias = "OnePath | Iterable[OnePath]"

_SHARDS = re.compile(r"(?P<stem>.*)@(?P<count>\d+)(?P<suffix>\.[^/@]*)?", re.DOTALL)
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")
_IN_BUCKET = re.compile(r"(?P<bucket>(?:s3|gs)://[\w.-]+)(?:/(?P<name>.*))?", re.DOTALL)
_LITTER = frozenset(
    ["_SUCCESS", "__MACOSX", "__pycache__", "@eaDir", "lost+found", "Thumbs.db", "desktop.ini"]
)
_WILDCARD = re.compile(r"[*?[]")


def expand_paths(paths: Paths, network: Network) -> list[str]:
    """Returns the files that `paths` names. Any part that names none raises FileNotFoundError."""
    if isinstance(paths, str | bytes | os.PathLike):
        return _expand(os.fsdecode(paths), network, alone=True)
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path, a pattern or a list of them, not {paths!r}")
    # A set's order differs from one process to the next, and so would the rows'.
    specs = [os.fsdecode(path) for path in paths]
    files = [
        f
        for s in (sorted(specs) if isinstance(paths, set | frozenset) else specs)
        for f in _expand(s, network)
    ]
    if not files:
        raise FileNotFoundError("paths is an empty list; give at least one file")
    return files


def _expand(spec: str, network: Network, *, alone: bool = False) -> list[str]:
    if not os.path.exists(spec):
        spec = os.path.expanduser(spec)
    if os.path.isdir(spec):
        return _folder(spec)
    if os.path.exists(spec):
        return [spec]
    if url := _URL.match(spec):
        if url[0].lower() in ("http://", "https://"):
            return [spec]
        if not (inside := _IN_BUCKET.fullmatch(spec)):
            raise ValueError(
                f"{redacted(spec)!r} cannot be read; give a path, or an http://, https://, "
                "s3://bucket/ or gs://bucket/ URL"
            )
        if not re.search(r",\s*" + _URL.pattern, spec):
            names = _objects(network.bucket(inside["bucket"]), inside["name"] or "", alone=alone)
            if not names:
                raise FileNotFoundError(f"no data file matches {spec!r}; check the URL")
            return [f"{inside['bucket']}/{name}" for name in names]
    if _WILDCARD.search(spec) and (files := _matches(spec)):
        return files
    if "," in spec and (parts := [part.strip() for part in spec.split(",") if part.strip()]):
        return [file for part in parts for file in _expand(part, network)]
    if (shards := _SHARDS.fullmatch(spec)) and (count := int(shards["count"])):
        return [_existing(path, spec) for path in _shard_names(shards, count)]
    what = "no data file matches" if _WILDCARD.search(spec) else "there is no file or folder"
    where = "" if os.path.isabs(spec) else f" (looked for from {os.getcwd()})"
    raise FileNotFoundError(f"{what} {spec!r}{where}; check the path")


def absolute_path(path: str) -> str:
    """Returns a URL as it is, and a path as it can be opened from any folder."""
    return path if os.path.isabs(path) or _URL.match(path) else os.path.join(os.getcwd(), path)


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


def _shard_names(spec: re.Match[str], count: int) -> list[str]:
    return [f"{spec['stem']}-{n:05}-of-{count:05}{spec['suffix'] or ''}" for n in range(count)]


def _existing(path: str, spec: str) -> str:
    if not os.path.exists(path):
        raise FileNotFoundError(
            f"{path!r}, a shard of {spec!r}, is missing; check the name and count"
        )
    return path


def _objects(bucket: Bucket, name: str, *, alone: bool) -> list[str]:
    """Listing takes a round trip, so of several names only those ending in a slash are folders."""
    if wildcard := _WILDCARD.search(name):
        rest = name[wildcard.start() :]
        found = list(bucket.list(name[: wildcard.start()], deep="/" in rest or "**" in rest))
        if name in found:
            return [name]
        parts = name.split("/")
        return _data([key for key in found if _fits(key.split("/"), parts)])
    if (shards := _SHARDS.fullmatch(name)) and (count := int(shards["count"])):
        return _shard_names(shards, count)
    if not name or name.endswith("/"):
        return _data(bucket.list(name, deep=False))
    # A public bucket may let its objects be read, but not listed.
    with contextlib.suppress(OSError):
        if alone and (inside := _data(bucket.list(f"{name}/", deep=False))):
            return inside
    return [name]


def _data(names: Iterable[str]) -> list[str]:
    return sorted(n for n in names if not n.endswith(("/", "_$folder$")) and not _lies_in_litter(n))


def _fits(names: list[str], patterns: list[str]) -> bool:
    if not patterns or not names:
        return patterns == names
    if patterns[0] == "**":
        rest = patterns[1:] or ["*"]
        return any(_fits(names[skipped:], rest) for skipped in range(len(names)))
    return fnmatch.fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])
