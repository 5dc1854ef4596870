"""Writes the plans that the C++ tests run, their data, and a folder of seeds for each fuzzer."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import msgpack
import numpy as np
import PIL.Image
import PIL.PngImagePlugin

import fastread as fr
from fastread import _native
from fastread._layout.binding import FeatureBinder
from fastread._layout.graph_columns import columns_for_graph
from fastread._layout.table_features import default_features
from fastread._loading.grouping import order_for_graph
from fastread._plan import encode_plan
from fastread._rows.graph_sources import sources_for_graph
from fastread._rows.table_rows import TableRows
from fastread._writing.values import simplified

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from array_files import CODECS, chunk_offsets, varint, write_array

ROWS = 40
URL = "http://127.0.0.1:00000/xx"  # The tests put their own server's here.
IMAGE = fr.Image((12, 16), key="image", crop="random", flip=True, dtype="float32", std=255)
VALUES = {
    "n": fr.Int64(),
    "small": fr.Int64(key="n", dtype="int16", offset=-1),
    "score": fr.Float(default=0.5),
    "name": fr.Bytes(),
    "tokens": fr.Int64((None,)),
    "padded": fr.Int64((None,), key="tokens", pad=0),
    "cut": fr.Int64((3,), key="tokens", pad=0, truncate=True),
    "words": fr.Bytes((None,)),
    "text": fr.Text("words", shape=(None,), pad="é"),
    "raw": fr.Raw("uint8", ("height", 3), dtype="float16", mean=1, std=2),
    "pairs": fr.Raw("int16", (None,), key="raw"),
    "steps": fr.Sequence(fr.Float((None,))),
    "left": fr.Int64((None,), key="tokens", pad=0, pad_side="left", pad_multiple=4),
    "ids": fr.Category((None,), key="words", vocabulary=["", "a", "aaaa"], dtype="int8"),
    "stack": fr.Stack(
        {
            "name": fr.Category(vocabulary=["", "a", "aaaa"]),
            "n": fr.Category(vocabulary=[2, 7], oov_buckets=3),
            "one": fr.Int64(pad=0, pad_side="left"),
        }
    ),
    "stacked steps": fr.Sequence(fr.Stack([fr.Float(2, key="steps")] * 2)),
    "array": fr.Array((None, 2), dtype="float32"),
    "record": fr.Record(),
    "origin": fr.Origin(),
}
STEPS = [
    fr.aug.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
    fr.aug.OneOf([fr.aug.Gray(), fr.aug.Blur((0.1, 9)), fr.aug.Noise((0, 25))]),
    fr.aug.OneOf([fr.aug.RandAugment(3), fr.aug.RandAugment(3, style="timm", spread=2)]),
    fr.aug.OneOf([fr.aug.Erase(), fr.aug.Erase(value="noise")]),
]
ANNOTATED = {
    "image": IMAGE,
    "mask": fr.Mask(),
    "boxes": fr.Boxes(labels=fr.Int64(key="classes")),
    "few": fr.Boxes(key="boxes", max_boxes=1, truncate=True),
}
VIEWS = {
    **ANNOTATED,
    "image": fr.Image(10, crop="patch", resize=(8, 20), padding=2, flip="all", copies=2),
    "matrix": fr.Geometry(),
}
CLIPS = {
    "clip": replace(IMAGE, frames=2, pad_frames=True),
    "steps": fr.Sequence(IMAGE),
    "low": fr.Image(3, key="pixels", raw=(7, 7, 3), crop="patch", flip="all"),
    "high": fr.Image(6, key="pixels", raw=(7, 7, 3), crop="patch", resize=14),
}
TENSORS = {
    "list": fr.Tensor("uint8", (2, None), key="lists/ragged_flat_values"),
    "packed": fr.Tensor("int16", (None,), encoding="bytes", key="raw", dtype="float32"),
    "grid": fr.Tensor("uint8", (None, None, 2), encoding="zlib", max_bytes=2**16),
    "pair": fr.Tensor("bool", (None,), encoding="zlib", steps=2, max_bytes=2**16),
    "lists": fr.Sequence(fr.Sequence(fr.Sequence(fr.Int64(dtype="uint64", unsigned=True)))),
    "frames": fr.Sequence(
        fr.Sequence(fr.Tensor("uint16", (None,) * 3, encoding="image", max_bytes=2**16))
    ),
    "depth": fr.Tensor("float32", (2, 3, 1), encoding="image"),
}
MEMBERS = {
    "__key__": fr.Bytes(),
    "cls": fr.Int64(),
    "txt": fr.Text(default=""),
    "image": fr.Image(8, key="png;jpg"),
    "json": {"n": fr.Int64(), "meta/words": fr.Bytes((None,)), "boxes": fr.Float((None, 4))},
}
# The splits of a tf.io.RaggedFeature, spelled out so that TensorFlow is not needed.
PARTITIONS = [
    {"kind": "partition", "key": "raw", "item_size": 1, "partitions": [partition]}
    for partition in (
        {"scheme": "RowLengths", "key": "one"},
        {"scheme": "ValueRowIds", "key": "n"},
        {"scheme": "UniformRowLength", "key": "", "length": 1},
    )
]


def encoded(mode, kind, size=(40, 27), **options):
    rng = np.random.default_rng(size)
    coarse = PIL.Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8))
    out = io.BytesIO()
    coarse.resize(size).convert(mode).save(out, kind, **options)
    return out.getvalue()


def exif(endian):
    tags = PIL.Image.Exif()
    tags.endian, tags[0x10F], tags[0x112] = endian, "maker", 6
    return tags.tobytes()


def text_chunks():
    chunks = PIL.PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", 'tiff:Orientation="6"', zip=True)
    chunks.add_text("Raw profile type exif", f"\nexif\n9\n{exif('<').hex()}")
    return chunks


def run_length_bmp(bits):
    runs = bytes([3, 1, 0, 4, 1, 0, 1, 0, 0, 0, 0, 2, 1, 1, 5, 0, 0, 1])
    info = struct.pack("<IiiHHII8xI4x", 40, 8, 4, 1, bits, {8: 1, 4: 2}[bits], len(runs), 2)
    return b"BM" + struct.pack("<I4xI", 62 + len(runs), 62) + info + bytes(range(8)) + runs


def jpegs():
    files = {
        f"{mode}-{sampling}-{quality}.jpg": encoded(
            mode, "JPEG", (17 + quality // 4, 35), subsampling=sampling, quality=quality, **more
        )
        for mode, sampling in (("RGB", 0), ("RGB", 1), ("RGB", 2), ("L", 0))
        for quality, more in (
            (20, {"optimize": True}),
            (80, {"restart_marker_blocks": 2}),
            (100, {"optimize": True}),
        )
    }
    return files | {"baseline.jpg": encoded("RGB", "JPEG", exif=exif("<"))}


def pngs():
    """Each file as Pillow writes it, and as the png fuzzer's ROWS, with CRCs for it to repair."""
    kinds = {mode: (mode, {}) for mode in ("1", "L", "I;16", "LA", "RGB", "RGBA")}
    kinds |= {f"P{bits}": ("P", {"bits": bits, "transparency": 1}) for bits in (2, 4, 8)}
    kinds["keyed"] = ("L", {"transparency": 9})
    files = {}
    for name, (mode, options) in kinds.items():
        file, at = bytearray(encoded(mode, "PNG", (9, 19), **options)), 8
        while at < len(file):
            at += 12 + int.from_bytes(file[at : at + 4], "big")
            file[at - 4] = 0
        files |= {f"{name}.png": bytes(file), f"{name}.rows": bytes(file).replace(b"IDAT", b"ROWS")}
    return files


def images():
    return {
        "progressive.jpg": encoded("RGB", "JPEG", progressive=True),
        "cmyk.jpg": encoded("CMYK", "JPEG"),
        "baseline.jpg": jpegs()["baseline.jpg"],
        "lossy.webp": encoded("RGBA", "WEBP", exif=exif(">")),
        "palette.gif": encoded("P", "GIF", (16, 17), transparency=1, interlace=True),
        **{f"{mode}.png": encoded(mode, "PNG", (9, 7), exif=exif(">")) for mode in ("P", "LA")},
        **{f"{mode}.bmp": encoded(mode, "BMP", (5, 3)) for mode in ("1", "P", "RGB", "RGBA")},
        **{f"runs-{bits}.bmp": run_length_bmp(bits) for bits in (4, 8)},
        **{f"{mode}.pnm": encoded(mode, "PPM", (5, 3)) for mode in ("1", "RGB")},
        "text.pnm": b"P2 # note\n2 2 999\n0 9 99 999",
        "deep.png": encoded("I;16", "PNG", (9, 7), pnginfo=text_chunks()),
        **{
            f"{mode}.tif": encoded(mode, "TIFF", (9, 7), compression="tiff_lzw", strip_size=40)
            for mode in ("1", "I;16", "LA", "P", "CMYK")
        },
        "plain.tif": encoded("RGBA", "TIFF", (5, 3)),
        "lossy.avif": encoded("RGBA", "AVIF", (16, 16), speed=10),
    }


def field(number, value):
    return bytes([number << 3 | 2, len(value)]) + value


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def arrays():
    """Each has the shape (3, 2)."""
    numbers = np.arange(6, dtype="<f4").reshape(3, 2)
    shape = field(2, field(2, b"\x08\3") + field(2, b"\x08\2"))
    return {
        "plain": npy(numbers),
        "fortran": npy(np.asfortranarray(numbers, ">i2")),
        "content": b"\x08\1" + shape + field(4, numbers.tobytes()),
        "ints": b"\x08\3" + shape + field(7, b"\1\x82\3"),
        "doubles": b"\x08\2" + shape + field(6, struct.pack("<d", 0.5)),
        "strings": b"\x08\7" + shape + field(8, b"word"),
    }


def encode_example(values):
    def stored(value):
        array = simplified(value)
        if array is None or array.dtype == object:
            return None if array is None else array.tolist()
        return array.astype(np.float32 if array.dtype.kind == "f" else np.int64)

    return _native.encode_example({key.encode(): stored(value) for key, value in values.items()})


def framed(payloads):
    """The bytes of a TFRecord file."""
    with tempfile.TemporaryDirectory() as folder:
        with fr.Writer(path := Path(folder, "records")) as writer:
            for payload in payloads:
                writer.write(payload)
        return path.read_bytes()


def tensors(n):
    return {
        "grid/shape": [n % 3, 5, 2],
        "grid/value": zlib.compress(bytes(range(n % 3 * 10)), n % 2),
        "pair": [zlib.compress(bytes(n)), zlib.compress(b"\1")],
        "lists/ragged_flat_values": [1, 2, 3, 4],
        "lists/ragged_row_lengths_0": [1, 0, 2],
        "lists/ragged_row_lengths_1": [3, 0, 1],
        "frames/ragged_flat_values": [encoded(mode, "PNG", (3, 2)) for mode in ("LA", "I;16")],
        "frames/ragged_row_lengths_0": [2, 0],
        "depth": encoded("RGBA", "PNG", (3, 2)),
    }


def record(n, **more):
    values = {
        "n": n,
        "one": 1,
        "never set": None,
        "a key of 17 bytes": n,
        "another/key/that/is/longer/than/most": 0.5,
        "score": n / 2 if n % 3 else None,
        "name": f"row {n}",
        "tokens": [7 ** (i % 22) for i in range(n)],
        "words": ["a" * n] * (n % 3),
        "height": 2,
        "raw": bytes(range(6)),
        "array": list(arrays().values())[n % 5],
    }
    step = field(1, field(2, field(1, struct.pack("<ff", n, 1))))
    lists = field(2, field(1, field(1, b"steps") + field(2, step * (n % 4))))
    return encode_example(values | more) + lists


def annotations():
    return {
        "image": encoded("RGB", "JPEG", (16, 16)),
        "mask": encoded("P", "PNG", (16, 16), bits=2),
        "boxes": [0.1, 0.1, 0.9, 0.8, 0.0, 0.5, 0.5, 1.0],
        "classes": [3, 4],
        "pixels": bytes(range(7 * 7 * 3)),
    }


def document(n):
    boxes = [[0.1, 0, 0.9, float("inf")]] * (n % 3)
    meta = {"words": ["é😀\ud83d\n" * n] * (n % 3), "none": None, "rows": [{"n": True}]}
    return json.dumps({"n": n, "meta": meta, "boxes": boxes}).encode()


def coco_document(count):
    """Its images are scaled copies of one that EXIF turns."""
    size = {"width": 54, "height": "80"}
    images = [{"id": n, "file_name": "baseline.jpg", **size} for n in range(count)]
    box = {"segmentation": [[0.5, float("nan")]], "category_id": "é", "iscrowd": True}
    annotations = [
        {"id": n, "image_id": n // 3 * 2.0, "bbox": [n, 2.5, n % 2 * 30, "9e0"], **box}
        for n in range(count)
    ]
    lists = {"images": images, "annotations": annotations, "categories": [{"id": "é", "name": "a"}]}
    return json.dumps(lists).encode()


def shard(rows, kind=tarfile.PAX_FORMAT, folder="", **more):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=kind) as archive:
        for n in range(rows):
            members = {"cls": b"%d" % n, "json": document(n), "txt.gz": gzip.compress(b"a" * n)}
            for extension, content in (members | more).items():
                info = tarfile.TarInfo(f"{folder}{n}.{extension}")
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
        end = archive.offset + 1024
    return out.getvalue()[:end]


def members_with_parts():
    arrays = {"a": np.arange(3), "b": np.eye(2)}
    np.savez(stored := io.BytesIO(), **arrays)
    np.savez_compressed(deflated := io.BytesIO(), **arrays)
    chunks = (b"u1".ljust(16, b"\0") + struct.pack("<2q", 1, 3), b"abc") * 2
    return {
        "json": document(2),
        "mp": msgpack.packb({"n": -2, "meta": {"words": ["a", b"b"], 1: None}, "boxes": [[0.5]]}),
        "npz": stored.getvalue(),
        "deflated.npz": deflated.getvalue(),
        "ten": b"".join(struct.pack("<8sq64s", b"~TenBin~", len(part), part) for part in chunks),
    }


def sparse_shards():
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/0.raw", "wb") as file:
            for piece in range(5):
                file.seek(piece * 8192)
                file.write(b"x")
        command = ["tar", "-cSb1", "--hole-detection=raw", "-C", folder, "0.raw"]
        forms = ["--format=gnu", *(f"--sparse-version={v}" for v in ("0.0", "0.1", "1.0"))]
        return {
            form[2:]: subprocess.check_output([*command, "--format=pax", form, "-f-"])
            for form in forms
        }


def shards():
    """The tar fuzzer also reads each of its inputs as a member of each kind that has parts."""
    kinds = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}
    long_names = {name: shard(1, kind, "folder/" * 20) for name, kind in kinds.items()}
    two, three = shard(2, tarfile.GNU_FORMAT, **{"1.png": b"", "02.png": b"x"}), shard(3)
    compressors = {
        "gzip": gzip.compress,
        "bzip2": lambda part: bz2.compress(part, 1),
        "xz": lambda part: lzma.compress(part, preset=0),
        "zstd": lambda part: subprocess.check_output(["zstd", "-1"], input=part),
    }
    compressed = {name: of(three[:9000]) + of(three[9000:]) for name, of in compressors.items()}
    return {**long_names, "two": two, **compressed, **members_with_parts(), **sparse_shards()}


def riegeli_descriptions(scratch):
    """See tests/fuzz/riegeli_fuzzer.cc."""

    def description(records, options, *, own_footer=0, padding=0, damage=(0, 0, 0)):
        file = Path(write_array(scratch, records, options)).read_bytes()
        out = b"".join(map(varint, (own_footer, padding, *damage)))
        for at in chunk_offsets(file)[1 : own_footer - 4]:
            size, _, kind, payload_bytes = struct.unpack_from("<4Q", file, at + 8)
            out += b"".join(map(varint, (kind & 0xFF, kind >> 8, payload_bytes, 0, size)))
            out += file[at + 40 : at + 40 + size]
        return out

    small, large = [b"", b"one", b"two" * 40, b"3", b"four"], [b"a", b"bc" * 140_000, b"d"]
    found = {
        "zeros": bytes(5) + b"r\2" + varint(270_001) + varint(270_000) + b"\7\0\4\1\xb0\xbd\x10a",
        "cut": description(small, "group_size:1", padding=65_400, damage=(0, 0, 131_000)),
        "damaged": description(small, "group_size:2", padding=65_420, damage=(65_530, 3, 0)),
    }
    for codec in CODECS:
        found[codec] = description(small, f"group_size:2,{codec}", own_footer=1)
    for codec in CODECS[1:]:
        found[f"large-{codec}"] = description(large, f"group_size:3,{codec}")
    return found | {"alone": description(large, "group_size:1")}


def embedded_table():
    """A table whose node holds its columns, as in a graph that can be exported."""
    numbers = np.arange(ROWS * 12).reshape(ROWS, 2, 2, 3)
    lists = [[[n, None], None, []][: n % 4] for n in range(ROWS)]
    columns = {
        "n": numbers[:, 0, 0, 0].astype(">f2"),
        "pixels": numbers.astype(np.uint8),
        "tokens": [np.arange(n * 9) for n in range(ROWS)],
        "words": numbers[:, 0, 0].astype("U3"),
        "lists": lists,
        "chat": [[{"role": "é" * n}] * (n % 3) for n in range(ROWS)],
    }
    rows = TableRows.of(columns, embedded=True)
    rows.node = rows.node_for_graph
    features = {
        **default_features(rows),
        "lists": fr.Length(default=()),
        "image": fr.Image(3, key="pixels"),
        "nested": fr.Sequence(fr.Sequence(fr.Int64(default=0)), key="lists", default=()),
    }
    return fr.Source(FeatureBinder(rows), features)


def plans(data):
    """Filler makes a batch large enough to be split among threads."""
    payloads = [record(n, **annotations(), filler=bytes([n]) * 40_000) for n in range(ROWS)]
    plain = framed(payloads)
    contents = {"plain": plain, "gzip": gzip.compress(plain), "cut": gzip.compress(plain)[:-500]}
    contents["holed"] = plain[:100_000] + bytes(50_000) + plain[150_000:]
    contents["tar"] = shard(ROWS, jpg=annotations()["image"], filler=bytes(40_000))
    contents["tensors"] = framed(record(n, **tensors(n)) for n in range(ROWS))
    contents["tgz"] = gzip.compress(contents["tar"])
    contents["cut.txz"] = lzma.compress(contents["tar"], preset=0)[:-300]
    for name, content in contents.items():
        (data / name).write_bytes(content)
    arrayed = [
        write_array(data / f"groups-of-{group}", payloads, options)
        for group, options in ((1, "group_size:1"), (3, "group_size:3"), (9, "group_size:9,snappy"))
    ]

    def records(*names, features=VALUES, **options):
        return fr.tfrecords([data / name for name in names], features, **options)

    pictures = [*sorted((data.parent / "image").iterdir()), data / "missing"] * 2
    files = fr.files(
        pictures, {"image": fr.Image(9, dtype="float16")}, columns={"label": range(len(pictures))}
    )
    captions = [None if n == 3 else "é" * n for n in range(len(pictures))]
    captioned = fr.files(
        pictures,
        {"image": fr.Image(9), "caption": fr.Text(), "boxes": fr.Boxes(upright=True)},
        columns={
            "caption": captions,
            "boxes": [[[0, 0, 1, 1]] * (n % 3) for n in range(len(pictures))],
        },
    )
    zipped = fr.zip(records("plain").repeat(2), records("gzip").take([*range(ROWS)] * 2))
    joined = fr.concat(
        records("plain", features=(fr.Int64(key="n"), fr.Length("tokens"), IMAGE)),
        fr.webdataset(
            data / "tar", (fr.Int64(key="cls"), fr.Length("json/boxes"), replace(IMAGE, key="jpg"))
        ),
    )
    # Its batches have several pieces to mix, and the last has an odd number of rows.
    large = replace(IMAGE, size=(120, 160), interpolation="nearest")
    views = large, replace(large, dtype="bfloat16", layout="CHW")
    mixed = records("plain", features=(views, fr.Int64(key="n", dtype="int8"))).take(range(21))
    sampled = joined.sample(range(2 * ROWS), rows=ROWS)
    lists = {"tokens": fr.Int64((None,)), "ids": fr.Category((None,), key="tokens", buckets=9)}
    # The fillers are long documents, and one of the pictures is missing.
    as_bytes = {"tokens": fr.Raw("uint8", (None,), key="filler")}
    packs = fr.concat(records("gzip", features=as_bytes).take([3, 1]), fr.files(pictures, as_bytes))
    marked = fr.files(pictures, (fr.Image(9), fr.Valid()))
    marked_stream = records("gzip", features=(VALUES, fr.Valid()))
    grouping = {"group_by": np.arange(ROWS) % 7, "group_rows": 24, "group_block": 6}
    info = {"name": "set", "splits": [{"name": "a", "shardLengths": [ROWS]}]}
    info["splits"][0]["filepathTemplate"] = "tensors"
    (data / "dataset_info.json").write_text(json.dumps(info))
    sliced = fr.tfds(data, "a[3:]+a[:50%]", TENSORS)
    (data / "coco.json").write_bytes(coco_document(ROWS))
    warped = fr.Image(12, crop="random", augment=[fr.aug.Rotate((-30, 30))])
    detection = fr.coco(data / "coco.json", data.parent / "image", warped, resized=True)
    shuffle = {"shuffle": True}
    table = embedded_table()
    cases = {
        "ordered": (records("plain", "gzip"), {}),
        "shuffled": (records("plain"), shuffle),
        "streamed": (records("plain", "gzip"), {**shuffle, "window": 9, "shard": (1, 2)}),
        "salvaged": (records("holed", salvage=True), shuffle),
        "salvaged_stream": (records("holed", "cut", salvage=True), shuffle),
        "annotated": (records("plain", features=ANNOTATED), shuffle),
        "augmented": (records("plain", features=replace(IMAGE, augment=STEPS)), shuffle),
        "views": (records("plain", features=VIEWS), shuffle),
        "clips": (records("plain", features=CLIPS), shuffle),
        "tfds": (sliced, shuffle),
        "streamed_tfds": (sliced, {**shuffle, "window": 9, "shard": (1, 2)}),
        "zipped": (zipped, shuffle),
        "joined": (joined, shuffle),
        "mixed": (mixed, {**shuffle, "mixup": fr.Mixup(ROWS, alpha=0.8, cutmix=1.0, p=0.9)}),
        "sampled": (sampled, {}),
        "in_shares": (
            fr.mix([joined, fr.mix([joined.take([3]), sampled])], [3, 1], rows=ROWS),
            shuffle,
        ),
        "streamed_concat": (fr.concat(records("gzip"), records("plain"), records("gzip")), {}),
        "streamed_mix": (
            fr.mix([joined, sampled], rows=3 * ROWS),
            {**shuffle, "window": 9, "shard": (1, 2)},
        ),
        "packed": (records("plain", features=lists).pack(7, separator=1), shuffle),
        "packed_split": (packs.pack(2000, split=True), {**shuffle, "on_error": "skip"}),
        "padded": (marked, {"remainder": "pad", "on_error": "replace", "shard": (1, 3)}),
        "padded_stream": (marked_stream, {**shuffle, "remainder": "pad", "shard": (49, 50)}),
        "carried": (files, {"remainder": "carry", "epochs": 2, "on_error": "replace"}),
        "carried_stream": (marked_stream, {**shuffle, "remainder": "carry", "epochs": 2}),
        "grouped": (records("plain"), {**shuffle, **grouping}),
        "skipping": (files, {**shuffle, "on_error": "skip"}),
        "captioned": (captioned, {**shuffle, "on_error": "replace"}),
        "replacing": (files, {"on_error": "replace"}),
        "rare": (records("plain", features=fr.Int64((None,), key="never set")), {}),
        "mapped": (records("plain").map(lambda row, _: row), shuffle),
        "tar": (fr.webdataset(data / "tar", MEMBERS), shuffle),
        "salvaged_tars": (
            fr.webdataset([data / "tar", data / "cut.txz"], MEMBERS, salvage=True),
            shuffle,
        ),
        "streamed_tars": (fr.webdataset([data / "tar", data / "tgz"], MEMBERS), shuffle),
        "array_records": (fr.array_records(arrayed, VALUES), shuffle),
        "streamed_array_records": (
            fr.array_records(arrayed, VALUES, salvage=True),
            {**shuffle, "window": 9, "shard": (1, 2)},
        ),
        "coco": (detection, shuffle),
        "table": (table.take(range(ROWS)), shuffle),
        "table_packs": (table.select({"tokens": "tokens"}).pack(2, split=True), shuffle),
        "urls": (fr.files([URL] * ROWS, IMAGE, http=fr.Http(connections=4)), shuffle),
    }
    made = {}
    for name, (source, more) in cases.items():
        plan = fr.Loader(source, 16, **more)._plan
        columns = columns_for_graph(plan["columns"], source._row_sets)
        made[name] = {**plan, "columns": columns, "order": order_for_graph(plan["order"])}
    for name in ("captioned", "coco", "in_shares"):
        made[name]["source"] = sources_for_graph(cases[name][0]._row_sets)
    steps = [fr.aug.RandAugment(), fr.aug.Noise((1, 9), p=0.2), fr.aug.Erase(p=0.5)]
    steps.append(fr.aug.Erase(value="noise", p=0.2))
    on_gpu = replace(IMAGE, device="gpu", cpu_share=0.3, copies=2, augment=steps)
    source = records("gzip", features={"image": on_gpu, "n": fr.Int64()})
    made["gpu"] = fr.Loader(
        source, 15, shuffle=True, mixup=fr.Mixup(2 * ROWS, cutmix=1, alpha=1)
    )._plan
    listed = {"kind": "list", "rows": 40, "base_rows": 2 * ROWS, "dtype": "uint32"}
    listed["values"] = (np.arange(40, dtype="<u4") * 7 % (2 * ROWS)).tobytes()
    made["listed"] = {**made["joined"], "order": listed}
    origins = [*made["packed"]["columns"], {"kind": "provenance"}]
    made["origins"] = {**made["packed"], "columns": origins}
    made["partitions"] = {**made["shuffled"], "columns": PARTITIONS}
    return {name: encode_plan(plan) for name, plan in made.items()}


def framings():
    plain = framed([b"", b"first", framed([b"inner"] * 2), bytes(40), b"last" * 9])
    return {
        "plain": plain,
        "gzip": gzip.compress(plain[:50]) + gzip.compress(plain[50:]),
        "stored": gzip.compress(plain, 0) * 2,
        "zlib": zlib.compress(plain),
        "page": b"<html><body>Not found</body></html>",
    }


def index_entries(data):
    os.environ["FASTREAD_CACHE"] = str(data / "cache")
    (data / "small").write_bytes(framings()["plain"])
    fr.count(data / "small")
    entry = next((data / "cache").glob("*.index")).read_bytes()
    content, offsets = framings()["plain"], [0]
    while offsets[-1] < len(content):
        offsets.append(offsets[-1] + 16 + struct.unpack_from("<Q", content, offsets[-1])[0])
    # The fuzzer fills in the time and the checksums.
    header = b"FRINDEX\0" + struct.pack(
        "<I4sQ8xQ8x", 1, entry[72:76], len(content), len(offsets) - 1
    )
    return {"small": entry, "version-1": header + struct.pack(f"<{len(offsets)}Q", *offsets)}


URLS = [
    b"no file 'https://me:p/w@[::1]:80/a;b?id=1&sig=2&se=3#c'; check\ns3://k:s@b/a?X-Amz-Date=1",
    b"data:image/png;base64,QUJD%52A==",
    b"<Error><Code>ExpiredToken</Code></Error>",
]


def main(folder):
    def save(name, files):
        (folder / name).mkdir(parents=True)
        for file, content in files.items():
            (folder / name / file).write_bytes(content)

    shutil.rmtree(folder, ignore_errors=True)
    save("data", {"record": record(5, **annotations())})
    save("tensor", {str(n): record(n, **tensors(n)) for n in (0, 1, 2)})
    save("index", index_entries(folder / "data"))
    save("image", images())
    save("jpeg", jpegs())
    save("png", pngs())
    save("exif", {"little": exif("<"), "big": exif(">")[6:], "xmp": b"tiff:Orientation>6"})
    save("url", {str(n): url for n, url in enumerate(URLS)})
    save("framing", framings())
    save("tar", shards())
    save("riegeli", riegeli_descriptions(folder / "data/scratch"))
    save("array", arrays())
    save("coco", {"one": coco_document(1), "four": b"\xef\xbb\xbf" + coco_document(4)})
    save("arrow", {str(n): np.random.default_rng(n).bytes(400) for n in range(20)})
    save("example", {str(n): record(n, **annotations() if n == 2 else {}) for n in (0, 2, 7, 60)})
    save("plans", plans(folder / "data"))
    shutil.copytree(folder / "plans", folder / "plan")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
