"""Making and reading WebDataset shards without fastread: Python's tarfile does both."""

import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import tarfile
from pathlib import Path

import fastread as fr

KEY = fr.Bytes(key="__key__")
CLS = fr.Int64(key="cls")
FORMATS = {"gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT, "ustar": tarfile.USTAR_FORMAT}


def zstd(content, *options):
    command = ["zstd", "-q", "-1", *options]
    return subprocess.run(command, input=content, stdout=subprocess.PIPE, check=True).stdout


COMPRESSORS = {
    "GZIP": lambda content: gzip.compress(content, 1),
    "bzip2": lambda content: bz2.compress(content, 1),
    "XZ": lambda content: lzma.compress(content, preset=0),
    "Zstandard": zstd,
}


def entry(name, kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for field, value in fields.items():
        setattr(info, field, value)
    return info


def tar_of(members, kind="gnu"):
    """Takes (name or TarInfo, bytes) pairs. As PAX, each member gets a header for its time."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=FORMATS[kind]) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            info = entry(name, mtime=1.5 if kind == "pax" else 1) if isinstance(name, str) else name
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return str(path)


def filler_of(n, size):
    return bytes([n % 251]) * (size + n * 97 % 600)


def numbered_members(numbers, size=0):
    for n in numbers:
        yield f"{n:06}.cls", b"%d" % n
        yield f"{n:06}.json", json.dumps({"twice": 2 * n}).encode()
        yield f"{n:06}.bin", filler_of(n, size)


def numbered_tars(folder, counts, kind="pax", size=0, compressed=False):
    """Shards with these numbers of samples, whose "cls" counts up across them."""
    paths, start = [], 0
    for number, count in enumerate(counts):
        content = tar_of(numbered_members(range(start, start + count), size), kind)
        content = gzip.compress(content, 1) if compressed else content
        paths.append(save(folder / f"shard-{number:03}.tar", content))
        start += count
    return paths


def members_of(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return archive.getmembers()


def library_samples(path):
    """As the webdataset library groups them, without the hidden files that it takes for data."""
    from webdataset.tariterators import group_by_keys, tar_file_expander  # It imports PyTorch.

    with open(path, "rb") as stream:
        members = tar_file_expander([{"url": str(path), "stream": stream}])
        shown = (m for m in members if not os.path.basename(m.get("fname", "")).startswith("."))
        samples = list(group_by_keys(shown))
    return [
        {"__key__": os.fsencode(sample["__key__"])}
        | {name: value for name, value in sample.items() if not name.startswith("__")}
        for sample in samples
    ]


def assert_reads_as_the_library(path, rows):
    expected = library_samples(path)
    features = {name: fr.Bytes((None,)) for sample in expected for name in sample}
    for rows_from in (iter, lambda source: map(source.__getitem__, range(len(source)))):
        found = [
            {name: values[0] for name, values in row.items() if len(values)}
            for row in rows_from(fr.webdataset(path, features))
        ]
        assert found == expected
    assert len(expected) == rows
