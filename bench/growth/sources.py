"""The cases for making and reading sources, and for writing."""

import base64
import io
import itertools
import json
import lzma
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import fastread as fr
from bench.detection import write_coco
from bench.growth.case import BOTH, case, drain, epoch, refused, times
from bench.growth.inputs import (
    N,
    keys,
    names,
    numbers,
    photos,
    picture,
    rows,
    shards,
    tar,
    wide,
    written,
)


def write_column(path_and_column: tuple[str, Any]) -> None:
    with fr.Writer(path_and_column[0]) as writer:
        writer.write_batch({"n": path_and_column[1]})


def tfds_folder(shards: int) -> str:
    """Each shard has two rows."""
    os.makedirs(folder := f"tfds-{shards}", exist_ok=True)
    for n in range(shards):
        written(f"{folder}/set-a.tfrecord-{n:05}-of-{shards:05}", [{"n": n}] * 2)
    info = {"name": "set", "splits": [{"name": "a", "shardLengths": [2] * shards}]}
    Path(folder, "dataset_info.json").write_text(json.dumps(info))
    return folder


def array_file(count: int, group: int, filler: int = 0) -> str:
    from array_record.python.array_record_module import ArrayRecordWriter

    if not os.path.exists(path := f"groups-{count}-{group}-{filler}.array_record"):
        one = written(f"filler-{filler}", [{"n": 1, "filler": bytes(filler)}])
        record = fr.tfrecords(one, fr.Record())[0]
        writer = ArrayRecordWriter(path, f"group_size:{group},zstd:1")
        for _ in range(count):
            writer.write(record)
        writer.close()
    return path


def damaged_tar(count: int) -> str:
    """Every fourth header is broken, and the whole is in XZ."""
    if not os.path.exists(path := f"damaged-{count}.tar.xz"):
        with open(tar(count), "rb") as whole, lzma.open(path, "wb", preset=0) as out:
            content = bytearray(whole.read())
            content[::4096] = b"x" * len(content[::4096])
            out.write(content)
    return path


def clip_tar(frames: int) -> str:
    """One sample with that many numbered members, and a MessagePack list that is as long."""
    members = {f"a.{number}.bin": b"7" for number in range(frames)}
    members["a.mp"] = b"\xdd" + frames.to_bytes(4, "big") + bytes(frames)
    with tarfile.open(path := f"clip-{frames}.tar", "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def captions(longest: int) -> list[str]:
    return ["a cat"] * 20_000 + ["x" * longest]


def write_all(records: Iterable[Any]) -> str:
    return written(f"out-{os.getpid()}", records)


def coco_file(count: int) -> Path:
    PIL.Image.new("RGB", (80, 80)).save("coco.png")
    write_coco(path := Path(f"coco-{count}.json"), [("coco.png", 80, 80)] * count)
    return path


def add_source_cases() -> None:
    ragged, image = fr.Int64((None,), key="tokens"), fr.Image(4)
    case("tfrecords, an epoch", 50_000, "rows", rows, lambda p: epoch(fr.tfrecords(p, N)), "memory")
    case("coco", 2000, "images", coco_file, lambda path: epoch(fr.coco(path, "", image)))
    case("tfrecords, shuffled", 50_000, "rows", numbers, lambda s: epoch(s, shuffle=True))
    case(
        "tfrecords, gzip", 5000, "rows", lambda n: fr.tfrecords(rows(n, ".gz"), N), epoch, "memory"
    )
    case(
        "tfrecords, a folder",
        500,
        "files",
        shards,
        lambda p: epoch(fr.tfrecords(p, N), shuffle=True),
    )
    case(
        "tfrecords, name@N missing",
        10**7,
        "shards",
        int,
        refused(FileNotFoundError, lambda n: fr.tfrecords(f"x@{n}", N)),
        BOTH,
    )
    case(
        "array_records",
        20_000,
        "records",
        lambda n: array_file(n, 1),
        lambda p: epoch(fr.array_records(p, N), shuffle=True),
    )
    case(
        "array_records, one group",
        20_000,
        "records",
        lambda n: array_file(n, n, 100),
        lambda p: epoch(fr.array_records(p, N), shuffle=True),
    )
    case(
        "array_records, a streamed group",
        1500,
        "records of 100 kB",
        lambda n: array_file(n, n, 100_000),
        lambda p: epoch(fr.array_records(p, N), shuffle=True, window=16, memory=2**24),
    )
    case("webdataset", 3000, "samples", tar, lambda p: epoch(fr.webdataset(p, N), shuffle=True))
    case(
        "webdataset, salvage",
        3000,
        "samples",
        damaged_tar,
        lambda p: epoch(fr.webdataset(p, N, salvage=True)),
    )
    case(
        "webdataset, a clip",
        3000,
        "frames",
        clip_tar,
        lambda p: epoch(fr.webdataset(p, (fr.Length("*.bin"), fr.Int64((None,), key="mp")))),
    )
    case(
        "webdataset, a folder",
        500,
        "files",
        lambda n: shards(n, ".tar"),
        lambda p: epoch(fr.webdataset(p, N)),
    )
    case("tfds, a slice", 500, "shards", tfds_folder, lambda p: epoch(fr.tfds(p, "a[1:-1]", N)))
    case("count", 500, "files", shards, fr.count)
    case("infer_features", 500, "features", wide, fr.infer_features)
    case("image_folder", 1000, "images", photos, lambda p: epoch(fr.image_folder(p, image)))
    case(
        "image_folder, classes",
        500,
        "classes",
        lambda n: photos(n, n),
        lambda p: fr.image_folder(p, image),
    )
    case(
        "labels, 1,000 times",
        20_000,
        "rows",
        lambda n: fr.image_folder(photos(10), image).repeat(n // 10),
        times(1000, lambda s: s.labels),
        BOTH,
    )
    case("files", 50_000, "paths", names, lambda p: fr.files(p, image))
    case(
        "files, a long caption",
        500,
        "bytes",
        captions,
        lambda c: fr.files(names(len(c)), {"i": image}, columns={"c": c}),
        BOTH,
    )
    case(
        "files, Text of a column",
        5000,
        "rows",
        lambda n: (names(n), {"c": ["a café"] * n}),
        lambda a: epoch(fr.files(a[0], fr.Text("c"), columns=a[1])),
    )
    case(
        "files, data: URLs",
        1000,
        "URLs",
        lambda n: ["data:image/png;base64," + base64.b64encode(picture()).decode()] * n,
        lambda urls: epoch(fr.files(urls, image)),
    )
    case("source[:]", 50_000, "rows", numbers, lambda s: s[:])
    case("iter(source)", 2000, "rows", numbers, drain, "memory")
    case(
        "Ragged.to_list",
        10_000,
        "rows",
        lambda n: fr.tfrecords(rows(n), ragged)[:],
        fr.Ragged.to_list,
    )
    case(
        "Writer",
        3000,
        "rows",
        lambda n: itertools.repeat({"n": 1, "b": b"x"}, n),
        write_all,
        "memory",
    )
    case("write_batch", 20_000, "rows", lambda n: ("out", np.arange(n)), write_column)
    case("Writer, many shards", 200, "shards", lambda n: (f"out@{n}.gz", range(n)), write_column)
    case("Writer, wide", 2000, "features", lambda n: [dict.fromkeys(keys(n), 1)], write_all)
    case("Writer, a long caption", 500, "bytes", lambda n: [{"c": [captions(n)]}], write_all, BOTH)


def add_table_cases() -> None:
    def windows(n: int) -> Any:
        return {"x": np.lib.stride_tricks.sliding_window_view(np.zeros(n, np.uint16), 64)}

    def first_batch(data: Any) -> Any:
        loader = fr.Loader(fr.table(data), 8, shuffle=True)
        return next(iter(loader)), loader.state_dict()

    def chunks(n: int) -> Any:
        import pyarrow as pa

        return pa.Table.from_batches([pa.record_batch({"x": [[1, 2], [3]]})] * n)

    def one_document(n: int) -> fr.Source:
        return fr.table({"x": fr.Ragged(np.ones(n, np.uint16), np.array([0, n]))})

    case("table, first batch and state", 1_000_000, "rows", windows, first_batch, BOTH)
    case("table, an epoch", 100_000, "rows", windows, lambda d: epoch(fr.table(d)), "memory")
    case("table, lists", 20_000, "rows", lambda n: {"x": [["a", "b"]] * n}, fr.table)
    case("table, wide", 300, "columns", lambda n: {str(i): [1] for i in range(n)}, first_batch)
    case("table, Arrow", 2000, "chunks", chunks, lambda d: epoch(fr.table(d)), module="pyarrow")
    case(
        "table, packs of one document",
        2_000_000,
        "tokens",
        one_document,
        lambda s: epoch(s.pack(64, split=True)),
        "memory",
    )
