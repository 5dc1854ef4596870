"""The commands on each container, which they must tell by its content."""

import gzip
import io
import json
import struct
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from array_record.python.array_record_module import ArrayRecordWriter
from pictures import encoded
from PIL import Image
from support import example, flipped
from tars import numbered_tars, save, tar_of
from tfds_folders import F, edit_json, numbered_folder, prepare

import fastread as fr

ROWS = 6
PIXELS = [np.full((8, 8, 3), 40 * n, np.uint8) for n in range(ROWS)]
PNGS = [encoded(Image.fromarray(each), "PNG") for each in PIXELS]
HALVES = (range(4), range(4, ROWS))


def tars(folder, images=PNGS):
    for shard, rows in enumerate(HALVES):
        members = [
            (f"{n}.{e}", c) for n in rows for e, c in (("png", images[n]), ("cls", b"%d" % n))
        ]
        content = tar_of(members)
        save(folder / f"part{shard}", gzip.compress(content) if shard else content)


def array_records(folder, images=PNGS):
    for shard, rows in enumerate(HALVES):
        writer = ArrayRecordWriter(str(folder / f"part{shard}"), "group_size:1")
        for n in rows:
            writer.write(example(image=images[n], label=n))
        writer.close()


def tfds(folder, images=PNGS):
    features = {"image": F.Image(), "label": F.ClassLabel(names=list("abcdef"))}
    shards = [[{"image": io.BytesIO(images[n]), "label": n} for n in rows] for rows in HALVES]
    prepare(folder, features, train=shards)


def arrow_table(images, rows):
    return pa.table({"image": [{"bytes": images[n], "path": None} for n in rows], "label": rows})


def parquet(folder, images=PNGS):
    for shard, rows in enumerate(HALVES):
        pq.write_table(arrow_table(images, rows), folder / f"part{shard}", write_page_checksum=True)


def arrow_with(new_writer):
    def arrow(folder, images=PNGS):
        for shard, rows in enumerate(HALVES):
            table = arrow_table(images, rows)
            with new_writer(str(folder / f"part{shard}"), table.schema) as writer:
                writer.write_table(table)

    return arrow


WRITERS = {
    "WebDataset": tars,
    "ArrayRecord": array_records,
    "TFDS in TFRecords": tfds,
    "Parquet": parquet,
    "Arrow stream": arrow_with(pa.ipc.new_stream),
    "Arrow file": arrow_with(pa.ipc.new_file),
}


def pasted(command, *arguments):
    """Runs the code that `inspect` prints, and returns its source."""
    text, names = command("inspect", *arguments).out, {}
    exec(text[text.index("import fastread") :], names)
    return names["source"]


def entry_of(batch, *names):
    (name,) = set(names) & set(batch)
    return batch[name]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_command_reads_each_container_whatever_its_files_are_called(command, tmp_path, kind):
    (folder := tmp_path / "it's data").mkdir()
    WRITERS[kind](folder)
    report = command("inspect", folder, "--json").json
    assert kind.startswith(report["container"])
    assert [file["records"] for file in report["files"]] == [4, 2]

    batch = pasted(command, folder)[:]
    assert entry_of(batch, "label", "cls").tolist() == list(range(ROWS))
    images = entry_of(batch, "image", "image/bytes", "png")
    assert (images.shape, images[:, 99, 99, 0].tolist()) == ((6, 224, 224, 3), [*range(0, 240, 40)])

    assert command("count", folder).out == "6\n"
    lines = command("head", folder, "-n", 5).out.splitlines()
    assert (len(lines), '"format": "PNG"' in lines[4]) == (5, True)
    assert entry_of(json.loads(lines[4]), "label", "cls") in (4, [4], "4")
    assert command("verify", folder, "--images", "--json").json["sound"] == ROWS
    said = command("preview", folder, "-o", tmp_path / "out.png", "--size", 128, "-n", 2).out
    assert said.startswith("2 rows, with image, label, are in")
    assert Image.open(tmp_path / "out.png").getpixel((200, 50)) == (40, 40, 40)
    rates = command("bench", folder, "--seconds", 0.02, "--json").json["rows_per_second"]
    assert (list(rates), rates["fastread"] > 0) == (["fastread"], True)


@pytest.mark.parametrize("kind", WRITERS)
def test_verify_names_the_file_and_row_of_a_bad_image(command, tmp_path, kind):
    WRITERS[kind](tmp_path, [*PNGS[:5], PNGS[5][:45]])
    report = command("verify", tmp_path, "--images", "--json", status=1).json
    (fault,) = report["faults"]
    assert (report["sound"], fault["index"]) == (5, 1)
    assert Path(fault["path"]).name in ("part1", "set-train.tfrecord-00001-of-00002")


@pytest.mark.parametrize(
    ("kind", "at"),
    [("WebDataset", 2048), ("ArrayRecord", 120), ("Parquet", 60), ("Arrow file", -9)],
)
def test_verify_finds_damage_and_goes_on_to_the_next_file(command, tmp_path, kind, at):
    WRITERS[kind](tmp_path)
    content = (tmp_path / "part0").read_bytes()
    (tmp_path / "part0").write_bytes(flipped(content, at % len(content), 6))
    report = command("verify", tmp_path, "--json", status=1).json
    assert {Path(fault["path"]).name for fault in report["faults"]} == {"part0"}
    assert 2 <= report["sound"] < ROWS


def test_a_tfds_folder_is_read_by_its_splits_and_checked_against_its_metadata(command, tmp_path):
    folder = numbered_folder(tmp_path / "set/1.0.0", test=[2], train=[3, 4])
    assert command("inspect", tmp_path, "--json").json["splits"] == {"test": 2, "train": 7}
    assert pasted(command, tmp_path)[:]["n"].tolist() == list(range(2, 9))
    assert pasted(command, folder, "--split", "train[2:4]")[:]["n"].tolist() == [4, 5]
    assert command("head", folder, "--split", "train[4:]", "-n", 1).json["n"] == [6]
    assert command("count", folder).out == "9\n"
    edit_json(folder / "dataset_info.json", lambda info: info["splits"][0].update(shardLengths=[3]))
    (folder / "set-train.tfrecord-00000-of-00002").unlink()
    faults = command("verify", folder, "--json", status=1).json["faults"]
    assert [Path(fault["path"]).name[4:] for fault in faults] == [
        "test.tfrecord-00000-of-00001",
        "train.tfrecord-00000-of-00002",
    ]
    assert all("dataset_info.json" in fault["message"] for fault in faults)


def test_the_members_of_tars_get_the_types_that_all_their_values_fit(command, tmp_path):
    def members(n):
        np.save(points := io.BytesIO(), np.ones((n, 2), "int16"))
        fields = {"id": f"{n:05}", "score": [1, 2.5][n % 2], "tags": ["a"] * n, "odd": [1, "x"]}
        yield f"{n}.json", json.dumps(fields | ({"rare": 7} if n else {})).encode()
        yield f"{n}.npy", points.getvalue()
        yield f"{n}.txt.gz", gzip.compress(b"%d" % n)
        yield (
            f"{n}.{['png', 'jpg'][n % 2]}",
            encoded(Image.new("L", (4, 4)), ["PNG", "JPEG"][n % 2]),
        )

    for n in range(3):
        save(tmp_path / f"{n}.tar", tar_of(members(n)))
        pq.write_table(pa.table({"n": [n]}), tmp_path / f"{n}.parquet")
    assert fr.infer_features(tmp_path) == {
        "__key__": fr.Bytes(),
        "jpg;png": fr.Bytes(),
        "json/id": fr.Bytes(),
        "json/rare": fr.Int64((None,)),
        "json/score": fr.Float(),
        "json/tags": fr.Bytes((None,)),
        "npy": fr.Array((None, 2), dtype="int16"),
        "txt": fr.Bytes(),
    }
    assert fr.count(tmp_path / "{1..2}.tar") == 2
    batch = pasted(command, tmp_path / "{0..2}.tar")[:]
    assert (batch["txt"].tolist(), batch["jpg;png"].shape[0]) == ([b"0", b"1", b"2"], 3)


def test_a_tar_that_is_cut_between_members_is_not_counted_as_whole(command, tmp_path):
    first, _ = numbered_tars(tmp_path, [3, 3], "gnu")
    save(first, Path(first).read_bytes()[:2048])
    assert "seems cut short" in command("verify", tmp_path, status=1).out
    assert "seems cut short" in command("count", tmp_path).err
    with pytest.raises(fr.DataError, match="seems cut short"):
        fr.count(tmp_path)


def test_token_files_and_arrays_are_told_by_their_headers(command, tmp_path):
    tokens = np.arange(3000, dtype="uint16")
    np.save(tmp_path / "pixels.npy", np.stack(PIXELS))
    assert pasted(command, tmp_path / "pixels.npy")[:]["array"][:, 0, 0, 0].tolist()[-1] == 200

    save(tmp_path / "llmc", struct.pack("<3i1012x", 20240520, 1, 3000) + tokens.tobytes())
    rows = pasted(command, tmp_path / "llmc")[:]["tokens"]
    np.testing.assert_array_equal(rows, tokens[:2048].reshape(2, 1024))

    save(tmp_path / "megatron/a.bin", tokens.tobytes())
    index = struct.pack("<QBQQ2i2q3q", 1, 8, 2, 3, 1000, 2000, 0, 2000, 0, 1, 2)
    save(tmp_path / "megatron/a.idx", b"MMIDIDX\0\0" + index)
    for spelling in ("megatron", "megatron/a.idx"):
        documents = pasted(command, tmp_path / spelling)[:]["tokens"]
        assert documents.to_list() == [tokens[:1000].tolist(), tokens[1000:].tolist()]

    save(tmp_path / "megatron/a.bin", tokens[1:].tobytes())
    assert "lists 3,000 tokens" in command("verify", tmp_path / "megatron", status=1).out


def test_the_code_for_a_table_reads_its_nulls(command, tmp_path):
    columns = {"n": [1, None], "text": [None, "b"], "x": [0.5, None], "list": [None, [1, 2]]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    batch = pasted(command, tmp_path / "a.parquet")[:]
    assert (batch["n"].tolist(), batch["text"].tolist()) == ([1, -1], [b"", b"b"])
    assert (np.isnan(batch["x"]).tolist(), batch["list"].to_list()) == ([False, True], [[], [1, 2]])


def test_mistakes_with_other_containers_name_their_cure(command, tmp_path, monkeypatch):
    parquet(tmp_path)
    assert "--split is for TFDS" in command("count", tmp_path, "--split", "train", status=2).err
    assert "salvage=True" in command("verify", tmp_path, "--repair", "out", status=2).err
    with pytest.raises(fr.DataError, match=r"Parquet file.*read that with fr\.table"):
        fr.count(tmp_path)
    with pytest.raises(TypeError, match="open the file first"):
        fr.table(tmp_path / "part0")
    np.arange(1, 99, dtype="uint16").tofile(tokens := tmp_path.parent / f"{tmp_path.name}.bin")
    assert "np.memmap" in command("inspect", tokens, status=2).err
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "pip install pyarrow" in command("inspect", tmp_path, status=2).err


@pytest.mark.parametrize("folder", ["array_record", "parquet", "tfds", "webdataset"])
def test_the_commands_and_the_printed_code_agree_on_other_peoples_files(command, shared, folder):
    paths = sorted((shared / "corpus" / folder).iterdir())
    for path in (p for p in paths if p.name not in ("features_only", "wasm_empty.parquet")):
        rows = command("inspect", path, "--json").json["records"]
        source = pasted(command, path)
        with fr.Loader(source, 1) as loader:
            assert (len(source), sum(1 for _ in loader)) == (rows, rows), path
        assert command("verify", path, "--json").json["sound"] >= rows
        assert len(command("head", path, "-n", 2).out.splitlines()) == min(rows, 2)
