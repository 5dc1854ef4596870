"""Finding the folder of a TFDS dataset, and reading the small files in it."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from fastread import _native
from fastread._base.redaction import redacted
from fastread._errors import DataError
from fastread._net.names import encode_name, is_url
from fastread._net.network import Network
from fastread._plan import encode_plan

INFO = "dataset_info.json"
MOST_METADATA_BYTES = 32 << 20

_MOST_LEVELS = 3  # Below a data_dir: the dataset's name, its config and its version.
_MOST_SEARCHED = 200_000  # Folders, or objects of a bucket.
_MOST_LISTED = 20
_IN_BUCKET = re.compile(r"((?:s3|gs)://[\w.-]+)/?(.*)", re.DOTALL)
# A bucket that may not be listed answers 403 for an object that it does not have.
_ABSENT = re.compile(r"the server answered (403|404|410);")


def file_in(folder: str, name: str) -> str:
    """Returns the path or URL of a file in the folder. A web URL keeps its query."""
    if not is_url(folder):
        return os.path.join(folder, name)
    if _IN_BUCKET.fullmatch(folder):
        return f"{folder.rstrip('/')}/{name}"
    base, mark, query = folder.partition("?")
    return f"{base.rstrip('/')}/{quote(name)}{mark}{query}"


def bad_metadata(path: str, problem: str) -> DataError:
    """Returns the error for a metadata file. `problem` ends with the cure."""
    return DataError(f"{redacted(path)}: {problem}", redacted(path))


def read_file(path: str, network: Network) -> bytes:
    """Returns a metadata file's content. Raises FileNotFoundError if there is no such file."""
    if is_url(path):
        options = {**(network.node(encode_name(path)) or {}), "max_bytes": MOST_METADATA_BYTES}
        try:
            return _native.download_listing(encode_plan(options), "", path)
        except DataError as error:
            if _ABSENT.search(str(error)):
                raise FileNotFoundError(str(error)) from None
            if "raise max_bytes" not in str(error):
                raise
    elif not os.path.isfile(path):
        raise FileNotFoundError(f"there is no file {path!r}")
    elif os.path.getsize(path) <= MOST_METADATA_BYTES:
        with open(path, "rb") as file:
            return file.read(MOST_METADATA_BYTES)
    raise bad_metadata(
        path, f"the file is over {MOST_METADATA_BYTES >> 20} MiB; check that it is TFDS's own"
    )


def parse_json(text: str | bytes, path: str) -> dict[str, Any]:
    """Returns the JSON object in `text`, which is the file at `path` or a string within it."""
    try:
        if isinstance(found := json.loads(text), dict):
            return found
        problem = "it is no object"
    except RecursionError:
        problem = "it is nested too deep"
    except ValueError as error:
        problem = str(error)
    raise bad_metadata(path, f"this is not the JSON that TFDS writes ({problem}); copy it again")


def member(node: dict[str, Any], name: str, default: Any = None) -> Any:
    """Returns a field by its snake_case name, which protobuf's JSON may have in camelCase."""
    camel = re.sub(r"_(.)", lambda found: found[1].upper(), name)
    value = node.get(camel, node.get(name))
    return default if value is None else value


def whole(value: Any, least: int = 0) -> int:
    """Returns a JSON number, which protobuf writes as a string, or raises ValueError."""
    if not re.fullmatch(r"-?[0-9]{1,14}", str(value)) or int(value) < least:
        raise ValueError(f"{str(value)[:40]!r} is no count")
    return int(value)


def find_dataset(folder: str, network: Network) -> tuple[str, bytes]:
    """Returns the folder that has a dataset_info.json, at or below `folder`, and that file."""
    folder = folder.strip() if is_url(folder) else os.path.expanduser(folder)
    folder = re.sub(rf"(^|/){re.escape(INFO)}(?=$|\?)", lambda found: found[1] or ".", folder)
    try:
        return folder, read_file(file_in(folder, INFO), network)
    except FileNotFoundError as error:
        missing = error
    if bucket := _IN_BUCKET.fullmatch(folder):
        found = sorted(_in_bucket(bucket[1], bucket[2], network))
    elif is_url(folder):
        raise FileNotFoundError(
            f"{missing}. A web server cannot be searched, so give the version's folder, such as "
            ".../mnist/3.0.1"
        )
    elif os.path.isdir(folder):
        found = sorted(_on_disk(folder))
    else:
        raise FileNotFoundError(f"there is no folder {folder!r}; check the path")
    if len(found) > 1:
        more = f" and {len(found) - _MOST_LISTED} more" * (len(found) > _MOST_LISTED)
        listed = ", ".join(map(repr, found[:_MOST_LISTED]))
        raise ValueError(f"{folder!r} holds several datasets; give one of {listed}{more}")
    if not found:
        raise FileNotFoundError(
            f"there is no {INFO} in {folder!r} or below it; give the folder of a prepared TFDS "
            "dataset, or read bare shards with fr.tfrecords"
        )
    return found[0], read_file(file_in(found[0], INFO), network)


def _may_hold_dataset(name: str) -> bool:
    """False for hidden folders, for TFDS's downloads, and for an unfinished dataset."""
    return not re.match(r"\.|downloads$|incomplete\.|.*\.incomplete", name)


def _on_disk(folder: str) -> Iterator[str]:
    level = [folder]
    for _ in range(_MOST_LEVELS):
        below = itertools.chain.from_iterable(map(_sub_folders, level))
        level = []
        for path in list(itertools.islice(below, _MOST_SEARCHED)):
            if os.path.isfile(os.path.join(path, INFO)):
                yield path
            else:
                level.append(path)


def _sub_folders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [each.path for each in entries if each.is_dir() and _may_hold_dataset(each.name)]
    except PermissionError:
        return []


def _in_bucket(bucket: str, prefix: str, network: Network) -> Iterator[str]:
    prefix = prefix and prefix.rstrip("/") + "/"
    for seen, key in enumerate(network.bucket(bucket).list(prefix, deep=True)):
        if seen == _MOST_SEARCHED:
            raise ValueError(
                f"{bucket}/{prefix} has over {_MOST_SEARCHED:,} objects to search; give the "
                "version's folder, such as .../mnist/3.0.1"
            )
        *folders, name = key[len(prefix) :].split("/")
        if name == INFO and len(folders) <= _MOST_LEVELS and all(map(_may_hold_dataset, folders)):
            yield f"{bucket}/{prefix}{'/'.join(folders)}"
