"""Telling from the content of files which container they are in."""

import os
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from fastread._errors import DataError
from fastread._net.names import is_url
from fastread._net.network import Network
from fastread._paths.expand import Paths, expand_paths, refuse
from fastread._paths.shard_lists import expand_shard_lists
from fastread._paths.side_files import RIEGELI_SIGNATURE, Wanted, has_table_name, has_tar_name
from fastread._rows.file_sets import record_files
from fastread._sources.tar_ends import expect_no_cut_shard

RECORD_CONTAINERS = ("tfrecords", "webdataset", "array_records")
"""Each is the name of the function that reads it."""

_SIGNATURES = {
    RIEGELI_SIGNATURE: "array_records",
    b"PAR1": "parquet",
    b"ARROW1\0\0": "arrow_file",
    b"\x93NUMPY": "npy",
    b"MMIDIDX\0\0": "megatron",
    # llm.c's magic numbers, each with its version.
    (20240520).to_bytes(4, "little") + (1).to_bytes(4, "little"): "llmc",
    (20240801).to_bytes(4, "little") + (7).to_bytes(4, "little"): "llmc",
}
# A continuation marker, and the size of the schema that follows.
_ARROW_STREAM = re.compile(rb"\xff{4}...\x00", re.DOTALL)
_LOCAL_FILES_TRIED = 8
_T = TypeVar("_T")


def find_files(
    paths: Paths,
    network: Network,
    on_problem: Callable[[str], None] = refuse,
    *,
    each_alone: bool = False,
    open_urls: bool = True,
) -> tuple[str, list[str]]:
    """Returns the container that `paths` are in, and the files that its function would read.

    The container is one of `RECORD_CONTAINERS`, or a format of tables such as "parquet". Files of
    no known kind count as TFRecords, whose reader says what is wrong with them. Without
    `open_urls`, a URL is judged by its name. The other arguments are those of `expand_paths`.
    """
    if isinstance(paths, Iterable) and not isinstance(paths, str | bytes | set | frozenset):
        paths = list(paths)  # It may be expanded twice.
    if any(map(_names_tars, paths if isinstance(paths, list | set | frozenset) else [paths])):
        paths = expand_shard_lists(paths)
    problems: list[str] = []
    files = expand_paths(paths, network, Wanted.RECORDS, problems.append, each_alone=each_alone)
    if is_url(files[0]) and not open_urls:
        container = "webdataset" if _mostly_tars(files) else "tfrecords"
    else:
        container = _container_of_most(files, network)
    if container == "megatron":  # The indexes pass for side files of the tokens.
        files = list(dict.fromkeys(map(_megatron_index, files)))
    if container == "webdataset":
        files = expand_paths(paths, network, Wanted.TARS, on_problem, each_alone=each_alone)
    else:
        for problem in problems:
            on_problem(problem)
    return container, files


def _names_tars(spec: object) -> bool:
    """Says whether a spec may be in WebDataset's notation, which no other container takes."""
    return isinstance(spec, str | os.PathLike) and has_tar_name(os.fsdecode(spec))


def _container_of_most(files: list[str], network: Network) -> str:
    # Tars often have a table or an array beside each.
    files = list(filter(has_tar_name, files)) if _mostly_tars(files) else files
    step = len(files) if is_url(files[0]) else -(-len(files) // _LOCAL_FILES_TRIED)
    votes = Counter(container_of(path, network) for path in files[::step])
    return max(votes, key=lambda container: (votes[container], container == "tfrecords"))


def _mostly_tars(files: list[str]) -> bool:
    others = [path for path in files if not has_table_name(path)]
    return 2 * sum(map(has_tar_name, others)) > len(others)


def container_of(path: str, network: Network) -> str:
    """Judges one file by its first bytes, and by its name only if those are damaged."""
    try:
        # The reader of tars undoes any compression, and takes nothing else for one.
        start = record_files("webdataset", [path], network).native.first_bytes(tarfile.BLOCKSIZE)
    except DataError:
        start = b""
    try:
        tarfile.TarInfo.frombuf(start, "latin-1", "strict")
    except tarfile.HeaderError:
        pass
    else:
        return "webdataset"
    for signature, container in _SIGNATURES.items():
        if start.startswith(signature):
            return container
    if path.endswith(".bin") and os.path.isfile(index := _megatron_index(path)):
        return "megatron" if container_of(index, network) == "megatron" else "tfrecords"
    if _ARROW_STREAM.match(start):
        return "arrow_stream"
    return "webdataset" if has_tar_name(path) and start[5:8] != b"\0\0\0" else "tfrecords"


def _megatron_index(path: str) -> str:
    return re.sub(r"\.bin$", ".idx", path)


def with_records(paths: Paths, network: Network, read: Callable[[str, list[str]], _T]) -> _T:
    """Returns `read(container, files)`. A table counts as TFRecords, whose reader names its cure.

    A URL's content is looked at only if its name has misled, since that takes more requests.
    """
    container, files = find_files(paths, network, open_urls=False)
    if container == "webdataset" and isinstance(paths, str | bytes | os.PathLike):
        expect_no_cut_shard(files, network)
    try:
        return read(container if container in RECORD_CONTAINERS else "tfrecords", files)
    except DataError as error:
        if not is_url(files[0]) or error.offset != 0:
            raise
        found = container_of(files[0], network)
        if found == container or found not in RECORD_CONTAINERS:
            raise
    return read(found, files)
