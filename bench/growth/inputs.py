"""Input for many cases. A file is written once, into the current folder."""

import contextlib
import io
import itertools
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import fastread as fr

N = fr.Int64(key="n")


def written(path: str, records: Iterable[Any]) -> str:
    if not os.path.exists(path):
        with fr.Writer(path) as writer:
            for record in records:
                writer.write(record)
    return path


def repeated(path: str, *runs: tuple[Any, int]) -> str:
    """Writes each record that many times over. Both plain and GZIP files can be joined."""
    if not os.path.exists(path):
        with open(path, "wb") as file:
            for number, (record, times) in enumerate(runs):
                one = Path(written(f"one-{number}-{path}", [record])).read_bytes()
                file.writelines(itertools.repeat(one, times))
    return path


def picture() -> bytes:
    content = io.BytesIO()
    PIL.Image.new("RGB", (8, 8)).save(content, "PNG")
    return content.getvalue()


def rows(count: int, ending: str = "") -> str:
    record = {"n": 1, "tokens": [1, 2, 3], "image": picture()}
    return repeated(f"rows-{count}{ending}", (record, count))


def numbers(count: int) -> fr.Source:
    source = fr.tfrecords(rows(count), N)
    len(source)
    return source


def shards(count: int, ending: str = "") -> str:
    one = tar(4) if ending else rows(4)
    os.makedirs(folder := f"shards-{count}{ending}", exist_ok=True)
    for number in range(count):
        with contextlib.suppress(FileExistsError):
            os.link(one, f"{folder}/s-{number:05}-of-{count:05}{ending}")
    return folder


def tar(count: int) -> str:
    if not os.path.exists(path := f"samples-{count}.tar"):
        with tarfile.open(path, "w") as archive:
            for number in range(count):
                member = tarfile.TarInfo(f"{number}.n")
                member.size = 1
                archive.addfile(member, io.BytesIO(b"7"))
    return path


def photos(count: int, classes: int = 10) -> str:
    if not os.path.exists(root := f"photos-{count}-{classes}"):
        content = picture()
        for number in range(count):
            os.makedirs(folder := f"{root}/class{number % classes}", exist_ok=True)
            Path(f"{folder}/{number}.png").write_bytes(content)
    return root


def names(count: int) -> list[str]:
    return [f"{photos(10)}/class0/0.png"] * count


def with_table(count: int) -> fr.Source:
    return fr.files(names(count), {"b": fr.Bytes()}, columns={"e": np.ones((count, 256), "f")})


def keys(count: int) -> dict[str, Any]:
    return {f"f{number}": fr.Int64() for number in range(count)}


def wide(count: int) -> str:
    return repeated(f"wide-{count}", (dict.fromkeys(keys(count), 1), 512))


def wide_source(count: int) -> fr.Source:
    return fr.tfrecords(wide(count), keys(count))


def pieces(count: int) -> list[fr.Source]:
    return [fr.tfrecords(rows(4), N) for _ in range(count)]


def joined(count: int) -> fr.Source:
    return fr.concat(*pieces(count))
