"""Expanding `paths`, which may be patterns, folders, shard specs or URLs, into a list of files."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn, TypeAlias

from fastread._net.names import is_url, joined_names
from fastread._net.network import Network
from fastread._paths.name_checks import broken_sets, copies, mixed_splits, unfinished_sets
from fastread._paths.shard_specs import shard_spec
from fastread._paths.side_files import (
    Wanted,
    begins_as_records,
    is_image_file,
    is_litter,
    is_tar_file,
    without_side_files,
)
from fastread._paths.walk import (
    WILDCARD,
    entries_of,
    find_matches,
    folders_below,
    is_folder,
    path_matches,
)

OnePath: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
Paths: TypeAlias = "OnePath | Iterable[OnePath]"

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")
WEB_URL = re.compile(r"\ufeff?\s*https?://", re.IGNORECASE)
_IN_BUCKET = re.compile(r"(?P<bucket>(?:s3|gs)://[\w.-]+)(?:/(?P<name>.*))?", re.DOTALL)
_NAMES_AN_ENDING = re.compile(r"\.[^*?/]+$|(^|/)[^*?/[]+$")
_FILES_TRIED_BELOW = 1000
_MOST_SHARDS = 1_000_000
_FILE_KINDS = {Wanted.RECORDS: "file of records", Wanted.TARS: "tar archive"}


def refuse(problem: str) -> NoReturn:
    """The usual `on_problem`."""
    raise ValueError(problem)


def expand_paths(
    paths: Paths,
    network: Network,
    wanted: Wanted = Wanted.RECORDS,
    on_problem: Callable[[str], None] = refuse,
    *,
    each_alone: bool = False,
) -> list[str]:
    """Returns the files that `paths` names. Any part that names none raises FileNotFoundError.

    `on_problem` gets a message if a pattern or folder seems to find other files than were meant.
    With `each_alone`, a bucket's folder needs no closing slash even in a list.
    """
    search = _Search(network, wanted, on_problem)
    if isinstance(paths, str | bytes | os.PathLike):
        network.check_hosts(_urls_in([os.fsdecode(paths)]))
        return search.expand(os.fsdecode(paths), alone=True)
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path, a pattern or a list of them, not {paths!r}")
    specs = [os.fsdecode(path) for path in paths]
    if isinstance(paths, set | frozenset):
        specs.sort()  # A set's order differs from one process to the next, and so would the rows'.
    if not specs:
        raise FileNotFoundError("paths is an empty list; give at least one file")
    network.check_hosts(_urls_in(specs))  # Before a listing sends any header.
    search.several_patterns = len(specs) > 1
    return [file for spec in specs for file in search.expand(spec, alone=each_alone)]


def _urls_in(specs: list[str]) -> bytes:
    """Returns the URLs among the specs. Commas separate names, except within an HTTP URL."""
    parts = ([spec] if WEB_URL.match(spec) else spec.split(",") for spec in specs if ":" in spec)
    return joined_names([part for each in parts for part in each if is_url(part)])


def absolute_path(path: str) -> str:
    """Returns a URL as it is, and a path as it can be opened from any folder."""
    return path if os.path.isabs(path) or is_url(path) else os.path.join(os.getcwd(), path)


@dataclass
class _Search:
    """Expands the specs of one call of `expand_paths`."""

    network: Network
    wanted: Wanted
    on_problem: Callable[[str], None]
    several_patterns: bool = False
    pattern_of_file: dict[str, str] = field(default_factory=dict)
    """With several patterns, the one that found each file, so that an overlap can be reported."""

    def expand(self, spec: str, *, alone: bool = False) -> list[str]:
        """Returns the files of one spec. With `alone`, a bucket's folder needs no closing slash."""
        if not os.path.exists(spec):
            spec = os.path.expanduser(spec)
        if os.path.isdir(spec):
            return self._checked(spec, self._folder(spec), lambda _: True)
        if os.path.exists(spec):
            return [spec]
        if is_url(spec):  # Spaces at the end of an object's name may be part of it.
            spec = spec.lstrip("\ufeff \t\r\n").rstrip("\r\n")
            if WEB_URL.match(spec) or not _URL.match(spec):  # Or a data: URL.
                return [spec.rstrip()]
        if _URL.match(spec):
            if not (inside := _IN_BUCKET.fullmatch(spec)):
                raise ValueError(
                    f"{spec!r} cannot be read; give a path, or an http://, https://, "
                    "s3://bucket/ or gs://bucket/ URL"
                )
            if not re.search(r",\s*" + _URL.pattern, spec):
                if urls := self._objects(inside["bucket"], inside["name"] or "", alone=alone):
                    return urls
                raise FileNotFoundError(f"no data file matches {spec!r}; check the URL")
        if WILDCARD.search(spec) and (files := self._matches(spec)):
            return files
        if "," in spec and (parts := [part.strip() for part in spec.split(",") if part.strip()]):
            self.several_patterns = True
            return [file for part in parts for file in self.expand(part)]
        if numbered := shard_spec(spec):
            files = [_existing(path, spec) for path in numbered.names()]
            for problem in unfinished_sets(files):
                self.on_problem(f"{spec!r} {problem}")
            return files
        what = "no data file matches" if WILDCARD.search(spec) else "there is no file or folder"
        where = "" if os.path.isabs(spec) else f" (looked for from {os.getcwd()})"
        raise FileNotFoundError(f"{what} {spec!r}{where}; check the path")

    def _folder(self, folder: str) -> list[str]:
        entries = entries_of(folder)
        found = [entry.path for entry in entries if not is_folder(entry)]
        if not (files := without_side_files(found, self.wanted)):
            kind = _FILE_KINDS.get(self.wanted, "data")
            beside = f" ({found[0]!r} is no {kind})" if found else ""
            raise FileNotFoundError(
                f"the folder {folder!r} holds no data files{beside}; for those in its sub-folders, "
                f"use {os.path.join(folder, '**', '*')!r}"
            )
        if len(found) < len(entries):
            with contextlib.suppress(PermissionError):
                self._expect_no_data_below(folder, files, _files_below(folder))
        return files

    def _expect_no_data_below(self, folder: str, files: list[str], below: Iterable[str]) -> None:
        """Reports a problem if the folder's sub-folders hold data, which would be left out."""
        endings = set(map(_ending, files))

        def is_alike(path: str) -> bool:
            if self.wanted is Wanted.IMAGES:
                return is_image_file(path)
            if self.wanted is Wanted.TARS and is_tar_file(path):
                return True
            if self.wanted is Wanted.RECORDS and not _URL.match(path):
                return begins_as_records(path)
            return _ending(path) in endings

        tried = without_side_files(list(itertools.islice(below, _FILES_TRIED_BELOW)), self.wanted)
        if more := next(filter(is_alike, tried), None):
            self.on_problem(
                f"{folder!r} has more data in its sub-folders, such as {more!r}; use "
                f"{os.path.join(folder, '**', '*')!r} for all, or {os.path.join(folder, '*')!r} to "
                "leave those out"
            )

    def _matches(self, pattern: str) -> list[str]:
        # A folder that exists is taken literally, even with brackets in its name.
        start = os.path.dirname(pattern)
        while start and not os.path.isdir(start):
            start = os.path.dirname(start)
        rest = pattern[len(start) :].lstrip("/")
        found, folders = find_matches(start, rest)
        if files := self._data_files(found, rest):
            parts = [part for part in rest.split("/") if part]
            skipped = len(os.path.join(start, ""))
            return self._checked(
                pattern, files, lambda p: path_matches(p[skipped:].split("/"), parts)
            )
        if pattern.endswith(("**", "**/*")):  # Its folders have been entered already.
            return []
        files = [file for folder in folders for file in self._folder(folder)]
        return self._checked(pattern, files, lambda _: True)

    def _data_files(self, found: list[str], pattern: str) -> list[str]:
        """Drops side files, unless the pattern names an ending, as `*.json` does."""
        return found if _NAMES_AN_ENDING.search(pattern) else without_side_files(found, self.wanted)

    def _objects(self, bucket_url: str, name: str, *, alone: bool) -> list[str]:
        """Returns the URLs that `name` stands for in a bucket.

        Listing takes a round trip, so a name with no closing slash is tried as a folder only if
        `alone`.
        """
        bucket, spec = self.network.bucket(bucket_url), f"{bucket_url}/{name}"

        def listed(prefix: str, *, deep: bool) -> Iterator[str]:
            start = prefix.rfind("/") + 1
            for key in bucket.list(prefix, deep=deep):
                marks_folder = key.endswith(("/", "_$folder$"))
                if not marks_folder and not any(map(is_litter, key[start:].split("/"))):
                    yield f"{bucket_url}/{key}"

        def in_folder(prefix: str) -> list[str]:
            files = without_side_files(sorted(listed(prefix, deep=False)), self.wanted)
            if files and len(files) < _FILES_TRIED_BELOW:
                slashes = files[0].count("/")
                below = (url for url in listed(prefix, deep=True) if url.count("/") > slashes)
                self._expect_no_data_below(f"{bucket_url}/{prefix}", files, below)
            return self._checked(spec, files, lambda _: True)

        def would_find(url: str) -> bool:
            return path_matches(url.split("/"), spec.split("/"))

        if wildcard := WILDCARD.search(name):
            rest = name[wildcard.start() :]
            found = sorted(listed(name[: wildcard.start()], deep="/" in rest or "**" in rest))
            if spec in found:
                return [spec]
            files = self._data_files(list(filter(would_find, found)), name)
            return self._checked(spec, files, would_find)
        if numbered := shard_spec(spec):
            # A local set ends at its first missing file, but no object is looked for yet.
            if numbered.shards > _MOST_SHARDS:
                raise ValueError(f"{spec!r} names over {_MOST_SHARDS:,} shards; check the count")
            return list(numbered.names())
        if not name or name.endswith("/"):
            return in_folder(name)
        # A public bucket may let its objects be read, but not listed.
        with contextlib.suppress(OSError):
            if alone and (inside := in_folder(f"{name}/")):
                return inside
        return [spec]

    def _checked(self, spec: str, files: list[str], would_find: Callable[[str], bool]) -> list[str]:
        """Returns `files`, after reporting any sign that they are not the ones that were meant."""
        records = self.wanted in (Wanted.RECORDS, Wanted.TARS)
        # Outside files of records, "2-of-3" may as well be a page of a scan.
        problems = [*broken_sets(files, would_find, 1 if records else 3), *mixed_splits(files)]
        for problem in (*problems, *unfinished_sets(files), *(copies(files) if records else ())):
            self.on_problem(f"{spec!r} {problem}")
        for file in files if self.several_patterns else ():
            earlier = self.pattern_of_file.setdefault(os.path.normpath(absolute_path(file)), spec)
            if earlier != spec:
                self.on_problem(
                    f"both {earlier!r} and {spec!r} find {file!r}, so its rows would come twice; "
                    "use narrower patterns, or list the files"
                )
                break
        return files


def _ending(path: str) -> str:
    """Returns the file's extension without digits, so that all shards have the same one."""
    return re.sub(r"\d+", "", os.path.splitext(path)[1])


def _files_below(folder: str) -> Iterator[str]:
    """Yields a few files of each sub-folder."""
    for _, entries in itertools.islice(folders_below(folder), 1, None):
        yield from itertools.islice((entry.path for entry in entries if not is_folder(entry)), 16)


def _existing(path: str, spec: str) -> str:
    if not os.path.exists(path):
        raise FileNotFoundError(
            f"{path!r}, a shard of {spec!r}, is missing; check the name and count"
        )
    return path
