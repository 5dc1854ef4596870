"""The cases of `bench.growth`. Each writes its input into the current folder."""

import base64
import contextlib
import io
import itertools
import json
import lzma
import os
import pickle
import tarfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

import fastread as fr
from bench.detection import write_coco
from fastread._cli.main import main

Call = Callable[[], object]
N = fr.Int64(key="n")
BOTH = "time memory"


class Case(NamedTuple):
    prepare: Callable[[int], Call]
    size: int
    unit: str
    flat: str
    """Which of "time" and "memory" must not grow with the size at all."""
    module: str
    """A framework that the case imports."""


CASES: dict[str, Case] = {}


def case(
    name: str,
    size: int,
    unit: str,
    make: Callable[[int], Any],
    use: Callable[[Any], object],
    flat: str = "",
    module: str = "",
) -> None:
    """Adds a case that measures `use(make(size))`, without `make`."""

    def prepare(size: int) -> Call:
        made = make(size)
        return lambda: use(made)

    CASES[name] = Case(prepare, size, unit, flat, module)


# Input. Files are written once, for all the cases that need them.


def written(path: str, records: Iterable[Any]) -> str:
    if not os.path.exists(path):
        with fr.Writer(path) as writer:
            for record in records:
                writer.write(record)
    return path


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


def zlib_grid(rows: int) -> str:
    record = {"grid/shape": [rows, 64], "grid/value": zlib.compress(bytes(rows * 64))}
    return written(f"grid-{rows}", [record])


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


def changed_sources(count: int) -> None:
    loader = fr.Loader(source := numbers(4), 4)
    for _ in range(count):
        loader.set_source(source.with_features(N))
        deque(loader, 0)


def tar(count: int) -> str:
    if not os.path.exists(path := f"samples-{count}.tar"):
        with tarfile.open(path, "w") as archive:
            for number in range(count):
                member = tarfile.TarInfo(f"{number}.n")
                member.size = 1
                archive.addfile(member, io.BytesIO(b"7"))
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


def photos(count: int, classes: int = 10) -> str:
    if not os.path.exists(root := f"photos-{count}-{classes}"):
        content = picture()
        for number in range(count):
            os.makedirs(folder := f"{root}/class{number % classes}", exist_ok=True)
            Path(f"{folder}/{number}.png").write_bytes(content)
    return root


def photo_list(count: int) -> str:
    paths = sorted(Path(photos(count)).glob("*/*"))
    Path("list.csv").write_text("".join(f"{path},{path.parent.name}\n" for path in paths))
    return "list.csv"


def names(count: int) -> list[str]:
    return [f"{photos(10)}/class0/0.png"] * count


def with_table(count: int) -> fr.Source:
    return fr.files(names(count), {"b": fr.Bytes()}, columns={"e": np.ones((count, 256), "f")})


def captions(longest: int) -> list[str]:
    return ["a cat"] * 20_000 + ["x" * longest]


def keys(count: int) -> dict[str, Any]:
    return {f"f{number}": fr.Int64() for number in range(count)}


def wide(count: int) -> str:
    return repeated(f"wide-{count}", (dict.fromkeys(keys(count), 1), 512))


def wide_source(count: int) -> fr.Source:
    return fr.tfrecords(wide(count), keys(count))


def large_records(count: int) -> str:
    return repeated(f"large-{count}.gz", ({"x": np.zeros(250_000, "f"), "image": picture()}, count))


def bad_run(count: int, ending: str = "") -> fr.Source:
    return fr.tfrecords(repeated(f"bad-{count}{ending}", ({"m": 1}, count), ({"n": 1}, 10)), N)


def broken_links(count: int) -> str:
    os.makedirs(folder := f"links-{count}")
    for number in range(count):
        os.symlink("gone" if number % 2 else f"../{rows(4)}", f"{folder}/{number}.tfrecord")
    return folder


def clips(frames: int) -> str:
    return repeated(f"clips-{frames}", ({"video": [picture()] * frames}, 16))


def augmented(rows: int = 64, **options: Any) -> fr.Source:
    image = fr.Image(16, crop="random", flip=True, dtype="float32", **options)
    return fr.files(names(rows), {"image": image}, columns={"label": [0] * rows})


def annotated(copies: int) -> fr.Source:
    record = {"image": picture(), "mask": picture(), "boxes": [0, 0, 0.5, 0.5]}
    image = fr.Image(16, crop="random", augment=[fr.aug.Rotate((-30, 30))], copies=copies)
    features = {"image": image, "mask": fr.Mask(), "boxes": fr.Boxes(), "matrix": fr.Geometry()}
    return fr.tfrecords(repeated("annotated", (record, 64)), features)


def many_steps(count: int) -> list[Any]:
    kinds = [fr.aug.Contrast((0.9, 1.1)), fr.aug.Rotate((-1, 1)), fr.aug.Blur((0.1, 1))]
    return list(itertools.islice(itertools.cycle(kinds), count))


def pieces(count: int) -> list[fr.Source]:
    return [fr.tfrecords(rows(4), N) for _ in range(count)]


def compressed_pieces(count: int) -> list[fr.Source]:
    path = written("piece.tfrecord.gz", [{"n": n} for n in range(4)])
    return [fr.tfrecords(path, N) for _ in range(count)]


def joined(count: int) -> fr.Source:
    return fr.concat(*pieces(count))


# What is measured.


def drain(items: Iterable[Any]) -> None:
    deque(items, 0)


def epoch(source: fr.Source, batch_size: int = 256, **options: Any) -> None:
    drain(fr.Loader(source, batch_size, threads=2, **options))


def times(count: int, use: Callable[[Any], object]) -> Callable[[Any], object]:
    """Keeps the results, so that their memory adds up."""
    return lambda made: [use(made) for _ in range(count)]


def refused(error: type[Exception], use: Callable[[Any], object]) -> Callable[[Any], None]:
    def run(made: Any) -> None:
        with contextlib.suppress(error):
            use(made)
            raise AssertionError(f"no {error.__name__} was raised")

    return run


def command(line: str, status: int = 0) -> Callable[[Any], None]:
    def run(made: Any) -> None:
        if (got := main(line.format(made, out=f"out-{os.getpid()}").split())) != status:
            raise AssertionError(f"fastread {line} exited with {got}")

    return run


def write_all(records: Iterable[Any]) -> str:
    return written(f"out-{os.getpid()}", records)


def resume(source: fr.Source) -> None:
    loader = fr.Loader(source, 2, shuffle=True)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    next(iter(loader))


def carried_from(step: int) -> None:
    loader = fr.Loader(numbers(1000), 64, shuffle=True, epochs=None, remainder="carry")
    loader.set_step(step)
    next(iter(loader))


def copied(source: fr.Source) -> Any:
    return pickle.loads(pickle.dumps(fr.Loader(source, 8)))


def in_tensorflow(make: Callable[[int], fr.Source]) -> Callable[[int], fr.Source]:
    """Starts TensorFlow's runtime too, which no case should be charged for."""

    def started(size: int) -> fr.Source:
        first_of_dataset(numbers(4))
        return make(size)

    return started


def first_of_dataset(source: fr.Source) -> Any:
    return next(iter(fr.tf.dataset(fr.Loader(source, 8, shuffle=True))))


def distributed(source: fr.Source) -> None:
    import tensorflow as tf

    drain(fr.tf.distribute(fr.Loader(source, 4096), tf.distribute.get_strategy()))


def shuffled_again(source: fr.Source) -> None:
    shuffle = fr.tf.shuffle_batch(1024, min_after_dequeue=len(source) // 2, enqueue_many=True)
    drain(fr.tf.dataset(fr.Loader(source, 1024)).apply(shuffle))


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
        BOTH,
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


def documents(count: int) -> fr.Source:
    return numbers(count).with_features({"tokens": fr.Int64((None,))})


def every_length(count: int) -> fr.Source:
    path = written(f"lengths-{count}", ({"tokens": bytes(n)} for n in range(count)))
    return fr.tfrecords(path, {"tokens": fr.Raw("uint8", (None,))})


def one_document(tokens: int) -> fr.Source:
    path = written(f"document-{tokens}", [{"tokens": np.arange(tokens) % 1000}])
    return fr.tfrecords(path, {"tokens": fr.Int64((None,))})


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


def add_view_cases() -> None:
    case("take", 50_000, "rows", numbers, lambda s: epoch(s.take(range(len(s)))))
    case(
        "take, out of range",
        10**7,
        "rows",
        int,
        refused(IndexError, lambda n: numbers(4).take(range(n))),
        BOTH,
    )
    case(
        "repeat",
        10**9,
        "times",
        int,
        lambda n: next(iter(fr.Loader(numbers(4).repeat(n), 8, shuffle=True))),
        BOTH,
    )
    case("sample", 50_000, "rows", numbers, lambda s: epoch(s.sample(np.ones(len(s)))))
    case("take(fn)", 50_000, "rows", numbers, lambda s: epoch(s.take(lambda *_: range(len(s)))))
    case(
        "take(fn), epochs",
        100,
        "epochs",
        int,
        lambda n: epoch(numbers(4).take(lambda *_: [1]), epochs=n),
    )
    case("set_source", 100, "sources", int, changed_sources)
    case(
        "batch(step)",
        10**9,
        "steps",
        int,
        lambda n: fr.Loader(numbers(4), 2, shuffle=True).batch(n),
        BOTH,
    )
    case("filter", 50_000, "rows", numbers, lambda s: s.filter(N, lambda n: n % 2 == 0))
    case(
        "group_by",
        50_000,
        "rows",
        numbers,
        lambda s: epoch(s, 32, shuffle=True, group_by=np.arange(len(s)) % 97),
    )
    case(
        "pad, one row",
        50_000,
        "rows in a batch",
        int,
        lambda n: epoch(numbers(1).with_features((N, fr.Valid())), n, remainder="pad"),
    )
    case(
        "carry, one batch",
        5000,
        "epochs",
        int,
        lambda n: epoch(numbers(4), 4 * n, epochs=n, remainder="carry"),
    )
    case("carry, set_step", 10**9, "steps", int, carried_from, BOTH)
    case("lengths", 50_000, "rows", numbers, lambda s: s.lengths("tokens"))
    case("pack", 50_000, "documents", documents, lambda s: epoch(s.pack(64), shuffle=True))
    case("pack, split", 50_000, "documents", documents, lambda s: epoch(s.pack(64, split=True)))
    case("pack, every length", 500, "lengths", every_length, lambda s: len(s.pack(8 * len(s))))
    case("pack, one document", 200_000, "tokens", one_document, lambda s: epoch(s.pack(256)))
    case(
        "collate, one batch",
        5000,
        "rows",
        numbers,
        lambda s: list(fr.Loader(s, len(s), collate=lambda rows, _: len(rows))),
    )
    case("map", 500, "rows", numbers, lambda s: epoch(s.map(lambda n, _: n)), "memory")
    case("zip", 200, "sources", pieces, lambda each: epoch(fr.zip(*each)))
    case("concat", 300, "sources", pieces, lambda each: epoch(fr.concat(*each), shuffle=True))
    case("mix", 300, "sources", pieces, lambda each: epoch(fr.mix(each), shuffle=True))
    case(
        "mix, streamed",
        300,
        "sources",
        pieces,
        lambda each: epoch(fr.mix(each), shuffle=True, window=1000),
    )
    case(
        "concat, streamed", 300, "sources", compressed_pieces, lambda each: epoch(fr.concat(*each))
    )
    case(
        "concat, with_features",
        300,
        "sources",
        joined,
        lambda s: s.with_features({"n": fr.Int64()}),
    )
    case("concat, source[i] 1,000 times", 100, "sources", joined, times(1000, lambda s: s[3]), BOTH)
    case(
        "concat, 25,000 batches",
        100,
        "sources",
        lambda n: joined(n).repeat(25_000 // n),
        lambda s: epoch(s, 4),
        BOTH,
    )

    def pairs(count: int) -> list[list[fr.Source]]:
        return [[fr.files(names(1), kind()) for _ in range(count)] for kind in (fr.Image, fr.Mask)]

    case(
        "zip of concats, masks",
        300,
        "sources",
        pairs,
        lambda sides: fr.zip(*(fr.concat(*side) for side in sides)),
    )

    def derived(source: fr.Source) -> Any:
        part = source.take(range(10)).repeat(2).with_features({"r": fr.Record()}).select("e")
        return fr.Loader(fr.zip(fr.concat(part, part), part.repeat(2)), 8)

    case("views of columns=, 20 times", 5000, "rows", with_table, times(20, derived), BOTH)


def cached_epochs(source: fr.Source) -> None:
    epoch(source, epochs=2, cache=2**28)


def distinct_pictures(count: int) -> fr.Source:
    contents = [picture() + number.to_bytes(4, "little") for number in range(count)]
    return fr.table({"image": contents}, {"image": fr.Image(4)})


def add_loader_cases() -> None:
    case("Loader, cache", 2000, "images", distinct_pictures, cached_epochs)
    case(
        "Loader, cache's size",
        2**24,
        "bytes",
        lambda n: (distinct_pictures(500), n),
        lambda a: epoch(a[0], cache=a[1]),
        "time",
    )
    replacing: dict[str, Any] = {"on_error": "replace", "max_errors": None}
    case(
        "Loader, batch_size",
        5000,
        "rows",
        lambda n: (numbers(500_000), n),
        lambda a: epoch(*a),
        "time",
    )
    case(
        "Loader, window",
        5000,
        "rows",
        lambda n: (rows(500_000), n),
        lambda a: epoch(fr.tfrecords(a[0], N), shuffle=True, window=a[1]),
        "time",
    )
    case(
        "Loader, a batch too large",
        10**11,
        "rows",
        int,
        refused(MemoryError, lambda n: fr.Loader(numbers(4).repeat(n), n)),
        BOTH,
    )
    case("set_step", 10**9, "steps", int, lambda n: fr.Loader(numbers(4), 2).set_step(n), BOTH)
    case(
        "skip",
        2000,
        "bad rows",
        bad_run,
        lambda s: epoch(s, on_error="skip", max_errors=None),
        "memory",
    )
    case("replace", 400, "bad rows", bad_run, lambda s: epoch(s, 32, **replacing), "memory")
    case(
        "replace, gzip",
        400,
        "bad rows",
        lambda n: bad_run(n, ".gz"),
        lambda s: epoch(s, 32, **replacing),
        "memory",
    )
    case("state_dict, files", 50_000, "paths", lambda n: fr.files(names(n), fr.Bytes()), resume)
    case("state_dict, shards", 500, "files", lambda n: fr.tfrecords(shards(n), N), resume)
    case("state_dict, concat", 300, "sources", joined, resume)
    case("state_dict, mix", 300, "sources", lambda count: fr.mix(pieces(count)), resume)
    case("pickle, columns=", 5000, "rows", with_table, copied)
    case("pickle, concat", 300, "sources", joined, copied)
    case(
        "wide, a source", 500, "features", lambda n: (wide(n), keys(n)), lambda a: fr.tfrecords(*a)
    )
    case(
        "wide, ragged",
        500,
        "features",
        lambda n: fr.tfrecords(wide(n), dict.fromkeys(keys(n), fr.Int64((None,)))),
        # Repeated, so that the batches that 32 threads prefetch are not most of the work.
        lambda s: drain(fr.Loader(s.repeat(12), 256, threads=32)),
    )
    case("wide, an epoch", 500, "features", wide_source, epoch)
    case(
        "wide, views",
        500,
        "features",
        wide_source,
        lambda s: fr.concat(s.take([0]), s).select(list(s.features)),
    )
    case("wide, map", 100, "features", wide_source, lambda s: s.map(lambda row, _: row)[:32])
    case(
        "wide, images",
        200,
        "features",
        int,
        lambda n: fr.files(names(1), [fr.Image(4, crop="random")] * n)[0],
    )
    case("wide, pickle", 500, "features", wide_source, copied)


def add_value_cases() -> None:
    def words(count: int) -> list[str]:
        return [f"word {number}" for number in range(count)]

    def word_file(count: int) -> str:
        Path(path := f"words-{count}").write_text("\n".join(words(count)))
        return path

    def look_up(vocabulary: Any) -> None:
        epoch(fr.tfrecords(rows(1000), fr.Category(vocabulary=vocabulary, key="n")))

    def fortran_array(count: int) -> list[str]:
        np.save(path := f"array-{count}.npy", np.zeros((count, 64), ">f4", order="F"))
        return [path]

    case("Category, a file", 200_000, "words", word_file, look_up)
    case("Category, a list", 200_000, "words", words, look_up)
    case(
        "Stack",
        500,
        "features",
        lambda n: (wide(n), keys(n)),
        lambda a: epoch(fr.tfrecords(a[0], fr.Stack(a[1]))),
    )
    grid = fr.Tensor("uint8", (None, None), encoding="zlib", key="grid")
    case("Tensor", 100_000, "rows", zlib_grid, lambda p: fr.tfrecords(p, grid)[0])
    case("Array", 20_000, "rows", fortran_array, lambda p: fr.files(p, fr.Array((None, 64)))[0])


def add_recipe_cases() -> None:
    def clip_epoch(path: str, frames: int) -> None:
        epoch(fr.tfrecords(path, fr.Image(16, key="video", crop="random", frames=frames)))

    def mixed_epoch(classes: int) -> None:
        epoch(augmented(), mixup=fr.Mixup(classes, alpha=1, cutmix=1, smoothing=0.1))

    every_frame = fr.Sequence(fr.Image(16), key="video")
    case("copies", 100, "copies", lambda n: augmented(copies=n), epoch)
    case("copies, masks and boxes", 100, "copies", annotated, epoch)
    case("frames", 400, "frames", lambda n: (clips(n), n), lambda a: clip_epoch(*a))
    case("frames, 4 of a long clip", 4000, "frames", clips, lambda p: clip_epoch(p, 4))
    case("frames, a Sequence", 400, "frames", clips, lambda p: epoch(fr.tfrecords(p, every_frame)))
    case("augment", 6, "steps", many_steps, lambda s: epoch(augmented(4096, augment=s)), "memory")
    case(
        "augment, OneOf",
        100,
        "steps",
        many_steps,
        lambda s: epoch(augmented(512, augment=[fr.aug.OneOf(s, 2)])),
    )
    case("Mixup", 100_000, "classes", int, mixed_epoch)
    case(
        "Mixup, batch_size",
        2000,
        "rows",
        augmented,
        lambda s: epoch(s, len(s), mixup=fr.Mixup(10, alpha=1, cutmix=1)),
    )
    case(
        "fastread preview --copies",
        20,
        "copies",
        lambda n: f"{photos(10)} --copies {n}",
        command("preview {} --size 32 --crop random --augment randaugment"),
    )


def add_command_cases() -> None:
    case("fastread inspect", 500, "files", shards, command("inspect {}"))
    case("fastread inspect, wide", 500, "features", wide, command("inspect {}"))
    case(
        "fastread inspect, 1 MB each", 4, "records", large_records, command("inspect {}"), "memory"
    )
    case("fastread head", 50_000, "rows", rows, command("head {}"), BOTH)
    case(
        "fastread head -n",
        500,
        "rows",
        int,
        lambda n: command(f"head {{}} -n {n}")(rows(n)),
        "memory",
    )
    case("fastread count", 500, "files", shards, command("count {}"))
    case("fastread verify", 50_000, "rows", rows, command("verify {}"), "memory")
    case("fastread verify, 1 MB each", 50, "records", large_records, command("verify {}"), "memory")
    case(
        "fastread verify --images, 1 MB each",
        50,
        "records",
        large_records,
        command("verify {} --images"),
        "memory",
    )
    case(
        "fastread verify --repair, 1 MB each",
        10,
        "records",
        large_records,
        command("verify {} --repair {out}"),
        "memory",
    )
    case(
        "fastread verify --repair",
        2000,
        "rows",
        rows,
        command("verify {} --repair {out}"),
        "memory",
    )
    case("fastread verify, half broken links", 200, "files", broken_links, command("verify {}", 1))
    case("fastread verify, a folder", 1000, "images", photos, command("verify {}"))
    case("fastread preview", 1000, "images", photos, command("preview {} --size 32"))
    case("fastread pack", 1000, "images", photos, command("pack {} {out}"))
    case("fastread pack, a list", 1000, "images", photo_list, command("pack {} {out}"))
    case(
        "fastread bench", 500, "files", shards, command("bench {} --no-tf --seconds 0.05 --size 8")
    )


def add_framework_cases() -> None:
    def tf_case(name: str, size: int, unit: str, make: Any, use: Any, flat: str = "") -> None:
        case(name, size, unit, in_tensorflow(make), use, flat, "tensorflow")

    tf_case("tf.dataset, wide", 500, "features", wide_source, first_of_dataset)
    tf_case("tf.dataset, concat", 300, "sources", joined, first_of_dataset)
    tf_case("tf.dataset, columns=", 5000, "rows", with_table, first_of_dataset)
    tf_case(
        "tf.dataset, take of columns=",
        2000,
        "rows",
        lambda n: with_table(n).take(range(10)),
        first_of_dataset,
        BOTH,
    )
    tf_case(
        "tf.batches",
        50_000,
        "rows",
        numbers,
        lambda s: drain(fr.tf.batches(fr.Loader(s, 256))),
        "memory",
    )
    tf_case(
        "tf.decode_image",
        2000,
        "images",
        lambda n: [picture()] * n,
        lambda each: fr.tf.decode_image(each, fr.Image(4)),
    )
    tf_case("tf.distribute", 50_000, "rows", numbers, distributed)
    tf_case(
        "keras.dataset",
        50_000,
        "rows",
        numbers,
        lambda s: drain(fr.keras.dataset(fr.Loader(s, 256)).get_numpy_iterator()),
        "memory",
    )
    tf_case("tf.shuffle_batch", 50_000, "rows", numbers, shuffled_again)
    case(
        "torch.dataset, wide",
        500,
        "features",
        wide_source,
        lambda s: drain(fr.torch.dataset(fr.Loader(s, 256))),
        module="torch",
    )


add_source_cases()
add_table_cases()
add_view_cases()
add_loader_cases()
add_value_cases()
add_recipe_cases()
add_command_cases()
add_framework_cases()
