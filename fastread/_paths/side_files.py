"""Telling data from side files: the READMEs, checksums and litter that lie beside it."""

import contextlib
import enum
import os
import re
import zlib

from fastread import _native

RIEGELI_SIGNATURE = b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"
"""The first bytes of an ArrayRecord file."""

_LITTER = frozenset(
    [
        *("__MACOSX", "__pycache__", "@eaDir", "lost+found", "Thumbs.db", "desktop.ini"),
        *("_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_spark_metadata"),
        *("_delta_log", "_logs"),
    ]
)
_LITTER_STARTS = (".", "_committed_", "_started_", "beam-temp-")
# A file with one of these endings is a row even if it cannot be decoded, so that it is reported.
_IMAGE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".avif", ".heic", ".heif", ".jxl", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
)
# These are never opened to check, since there is often one for every data file.
_SIDECAR_ENDINGS = (".crc", ".json", ".idx", ".tfindex")
TEXT_ENDINGS = (
    *(".txt", ".md", ".rst", ".csv", ".tsv", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".toml"),
    *(".ini", ".cfg", ".pbtxt", ".log", ".py", ".sh", ".ipynb", ".pdf", ".index", ".names"),
    *(".md5", ".sha1", ".sha256", ".lock", ".dvc"),
)
_TAR_NAME = re.compile(r"\.(tar(\.(gz|bz2|xz|zstd?|lz4))?|tgz|tbz2?|txz|tzst)$", re.I)
# Tools keep each shard's metadata and embeddings in these.
_TABLE_ENDINGS = (".parquet", ".arrow", ".npy", ".npz")
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|(md5|sha\d+)sums?)(\.\w+)?", re.I
)


class Wanted(enum.Enum):
    """What a caller reads from the files that it looks for."""

    RECORDS = enum.auto()
    TARS = enum.auto()
    IMAGES = enum.auto()
    ANYTHING = enum.auto()


def is_litter(name: str) -> bool:
    """Says whether a file or folder of this name belongs to a tool, and is never data."""
    return name.startswith(_LITTER_STARTS) or name in _LITTER


def is_sidecar(name: str) -> bool:
    """Says whether a file of this name is a checksum, an index or JSON."""
    return name.lower().endswith(_SIDECAR_ENDINGS)


def has_image_name(path: str) -> bool:
    """Says whether a path, or a URL before its query, ends like an image's."""
    return (path.partition("?")[0] if "://" in path else path).lower().endswith(_IMAGE_ENDINGS)


def has_tar_name(path: str) -> bool:
    """Says whether a path, or a URL before its query, ends like a tar's."""
    return _TAR_NAME.search(path.partition("?")[0] if "://" in path else path) is not None


def has_table_name(path: str) -> bool:
    """Says whether a path ends like that of a Parquet, Arrow or NumPy file."""
    return path.lower().endswith(_TABLE_ENDINGS)


def is_image_file(path: str) -> bool:
    """Judges by the name, and for a local file also by its first bytes."""
    return has_image_name(path) or _native.image_format(_head(path)) is not None


def begins_as_records(path: str) -> bool:
    """Says whether a local file starts with a record's length, or as ArrayRecord, GZIP or ZLIB."""
    head = _head(path)
    is_zlib = head.startswith(b"x") and int.from_bytes(head[:2], "big") % 31 == 0
    return head[5:8] == b"\0\0\0" or head.startswith((b"\x1f\x8b", RIEGELI_SIGNATURE)) or is_zlib


def is_tar_file(path: str) -> bool:
    """Judges by the name, and for a local file also by its first header, which may be in GZIP."""
    if _TAR_NAME.search(path):
        return True
    head = b"" if _lies_beside_tars(path) else _head(path, 4096)
    with contextlib.suppress(zlib.error):
        head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, 512)
    return head[257:262] == b"ustar"


def without_side_files(paths: list[str], wanted: Wanted) -> list[str]:
    """Returns the paths that may be data. A file counts as data unless it clearly is not."""
    if wanted is Wanted.RECORDS:
        return [path for path in paths if not _lies_beside_records(path)]
    if wanted is Wanted.TARS:
        if any(map(_TAR_NAME.search, paths)):
            return list(filter(is_tar_file, paths))
        # Where no name marks the tars, a file that does not begin as one may be a damaged shard.
        return [path for path in paths if not _lies_beside_tars(path)]
    if wanted is Wanted.IMAGES:
        return [path for path in paths if not _named_as_side_file(path)]
    paths = [path for path in paths if not _is_about_the_data(path)]
    others = [path for path in paths if not is_sidecar(path)]
    owners = {*others, *(os.path.splitext(path)[0] for path in others)}
    paths = [p for p in paths if not is_sidecar(p) or os.path.splitext(p)[0] not in owners]
    # JSON files that describe no other file are the data, if they are most of it.
    return paths if len(paths) > 2 * len(others) else others


def _lies_beside_records(path: str) -> bool:
    suspect = _named_as_side_file(path) or has_image_name(path)
    return suspect and (is_sidecar(path) or not begins_as_records(path))


def _lies_beside_tars(path: str) -> bool:
    return has_table_name(path) or _named_as_side_file(path) or has_image_name(path)


def _named_as_side_file(path: str) -> bool:
    return path.lower().endswith(_SIDECAR_ENDINGS + TEXT_ENDINGS) or _is_about_the_data(path)


def _is_about_the_data(path: str) -> bool:
    found = _ABOUT_THE_DATA.fullmatch(path.rpartition("/")[2])
    return found is not None and (found[3] or ".txt").lower() in TEXT_ENDINGS


def _head(path: str, size: int = 32) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb", buffering=0) as file:
        return file.read(size)
