"""The fastread command's reports."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from painted import painted
from pictures import encoded, picture
from PIL import Image
from processes import run_python
from support import example, numbered, offsets_of, sequence_example, write

import fastread as fr

JPEG = encoded(picture(), "JPEG")
HOSTILE = "\x1b[31m[bold]\x9b"


@pytest.fixture
def mixed(tmp_path):
    def record(n):
        rare = {HOSTILE: HOSTILE.encode()} if n % 4 == 0 else {}
        return example(n=n, score=0.1, tokens=np.arange(n % 3), image=JPEG, **rare)

    write(tmp_path / "a", map(record, range(5)))
    write(tmp_path / "b", map(record, range(5, 8)), "GZIP")
    return tmp_path


def test_inspect_reports_files_and_keys(command, mixed):
    report = command("inspect", mixed, "--json").json
    files = [(Path(f["path"]).name, f["compression"], f["records"]) for f in report["files"]]
    assert files == [("a", "none", 5), ("b", "gzip", 3)]
    keys = {key["key"]: key for key in report["keys"]}
    assert [keys["tokens"][name] for name in ("type", "fewest", "most")] == ["Int64", 0, 2]
    assert (keys[HOSTILE]["present"], keys["image"]["image_formats"]) == (0.25, ["JPEG"])
    assert command("inspect", mixed, "--json", "--no-count").json["records"] is None


def test_inspect_shows_text_as_text_and_ends_with_features_that_work(command, mixed):
    text = command("inspect", mixed).out
    assert "8 records in 2 files" in text
    assert r"\x1b[31m[bold]\x9b  Bytes  0 to 1  25%" in text
    assert text.replace("\n", "").isprintable()
    pasted = {"fr": fr}
    exec(text[text.index("features = {") :], pasted)
    assert fr.tfrecords(mixed, pasted["features"])[:]["image"].shape == (8, 224, 224, 3)


def test_head_prints_json_lines(command, mixed):
    lines = command("head", f"{mixed}/a,{mixed}/b", "-n", 6).out.splitlines()
    assert (len(lines), "".join(lines).isprintable()) == (6, True)
    assert json.loads(lines[4]) == {
        HOSTILE: [HOSTILE],
        "image": [{"bytes": len(JPEG), "format": "JPEG"}],
        "n": [4],
        "score": [0.1],
        "tokens": [0],
    }
    assert "base64" in command("head", mixed, "-n", 1, "--full").json["image"][0]


def test_head_and_inspect_take_sequences_and_head_any_record(command, tmp_path):
    steps = sequence_example({"x": float("nan")}, {"steps": [[1], [2, 3]]})
    path = write(tmp_path / "a", [steps, b"\xff\0", b"plain text"])
    assert list(map(json.loads, command("head", path).out.splitlines())) == [
        {"features": {"x": ["nan"]}, "feature_lists": {"steps": [[1], [2, 3]]}},
        {"record": {"bytes": 2, "base64": "/wA="}},
        {"record": "plain text"},
    ]
    assert "Int64 sequence  1 to 2 a step" in command("inspect", path, "--samples", 1).out


def test_count_counts_and_writes_sidecars(command, mixed):
    assert command("count", mixed / "a", mixed / "b").out == "8\n"
    assert command("count", mixed, "--sidecar", "--json").json["files"][1]["records"] == 3
    assert json.loads((mixed / "a.json").read_text()) == {"count": 5}


def test_verify_lists_every_fault_of_every_file(command, tmp_path):
    records = [example(n=n, filler=bytes(50)) for n in range(1000)]
    offsets, sound = offsets_of(records), Path(write(tmp_path / "sound", records)).read_bytes()
    assert command("verify", tmp_path).out == "1,000 sound records in 1 files; faults: 0\n"
    flipped = bytearray(sound[: offsets[900] + 20])
    for record in range(0, 900, 3):
        flipped[offsets[record] + 30] ^= 1
    (tmp_path / "flipped").write_bytes(flipped)
    (tmp_path / "page").write_text("<html>this is no record file</html>")
    os.symlink("nowhere", tmp_path / "link")
    report = command("verify", tmp_path, "--json", status=1).json
    faults = [(Path(fault["path"]).name, fault["offset"]) for fault in report["faults"]]
    expected = [("flipped", offsets[n]) for n in range(0, 901, 3)]
    assert (faults, report["sound"]) == ([*expected, ("link", None), ("page", 0)], 1600)
    assert (
        f"flipped: record 900 at byte {offsets[900]}" in command("verify", tmp_path, status=1).out
    )


def test_verify_decodes_images_in_records_and_in_folders(command, tmp_path):
    contents = [JPEG, JPEG[:-200], JPEG, b"<html>"]
    path = write(tmp_path / "data", [example(picture=content) for content in contents])
    assert command("verify", path, "--json").json["sound"] == 4
    faults = command("verify", path, "--images", "--json", status=1).json["faults"]
    assert [(fault["index"], fault["key"]) for fault in faults] == [(1, "picture"), (3, "picture")]
    (tmp_path / "root/deep/er").mkdir(parents=True)
    for n, content in enumerate(contents):
        (tmp_path / f"root/deep/er/{n}.jpg").write_bytes(content)
    for spelling in ("root", "root/**/*.jpg"):
        faults = command("verify", tmp_path / spelling, "--images", "--json", status=1).json[
            "faults"
        ]
        assert [Path(fault["path"]).name for fault in faults] == ["1.jpg", "3.jpg"]


def test_preview_draws_the_batch_with_its_masks_and_boxes(command, tmp_path):
    path, out = painted(tmp_path / "data", "PNG", 5), tmp_path / "out.png"
    said = command("preview", path, "-o", out, "-n", 4, "--size", 100, "--crop", "stretch").out
    assert said.startswith("4 rows, with image, label, mask, boxes, are in")
    sheet = np.array(Image.open(out))
    assert sheet.shape == (236, 204, 3)
    features = (
        fr.Image(100, key="image"),
        fr.Mask(key="mask", upright=False),
        fr.Boxes(key="boxes", normalized=False, upright=False),
    )
    image, mask, boxes = fr.tfrecords(path, features)[3]
    changed = (sheet[120:220, 104:] != image).any(2)
    assert changed[mask > 0].all()
    assert changed[mask == 0].mean() < 0.05
    top, left, _, right = boxes["boxes"][0].astype(int)
    assert sheet[120 + top, 104 + (left + right) // 2].tolist() == [255, 25, 25]
    assert sheet[220:, 104:].min() < 100  # The label.


def test_preview_takes_folders_of_images_and_masks(command, tmp_path):
    for folder in ("images/cat", "masks"):
        (tmp_path / folder).mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(tmp_path / "images/cat/a.jpg")
    Image.new("L", (8, 8), 1).save(tmp_path / "masks/a.png")
    command(
        "preview", tmp_path / "images", "--masks", tmp_path / "masks", "-o", tmp_path / "out.png"
    )
    assert Image.open(tmp_path / "out.png").getpixel((99, 99))[2] == 127


@pytest.mark.parametrize("kind", ["images", "numbers", "sequences", "folder"])
def test_bench_times_both_readers_and_names_the_bottleneck(command, mixed, kind):
    (mixed / "other").mkdir()
    if kind == "numbers":
        numbered(mixed / "other", [50, 50], "ZLIB")
    elif kind == "sequences":
        write(mixed / "other/a", [sequence_example({"n": 1}, {"n": [[1], [2, 3]]})] * 9)
    (mixed / "other/a.jpg").write_bytes(JPEG) if kind == "folder" else None
    path = mixed if kind == "images" else mixed / "other"
    report = command("bench", path, "--seconds", 0.05, "--batch-size", 4, "--json").json
    assert min(report["rows_per_second"][name] for name in ("fastread", "tf.data")) > 0
    assert report["bottleneck"] in [*report["stage_seconds"], "consumer"]
    assert "\nBottleneck: " in command("bench", path, "--seconds", 0.05, "--no-tf").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: COMMAND"),
        (["head", "absent"], "there is no file or folder 'absent'"),
        (["head", "text", "-n", "0"], "at least 1"),
        (["count", "text"], "not a TFRecord file"),
        (["inspect", "ftp://me:word@host/a"], "'ftp://host/a' cannot be read"),
        (["preview", "part-000"], "hold no encoded image"),
        (["preview", "part-000", "--image", "x"], "no key 'x'"),
        (["verify", "part-000", "--images"], "name its key with --key"),
        (["pack", "absent", "out"], "No such file"),
    ],
)
def test_a_mistake_gets_one_line(command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    numbered(tmp_path, [1])
    Path("text").write_text("some words, which are no records")
    (line,) = command(*arguments, status=2).err.splitlines()
    assert message in line


def test_it_runs_as_a_module_with_no_framework_and_ends_quietly_at_a_closed_pipe(tmp_path):
    (path,) = numbered(tmp_path, [50_000])
    program = f"{sys.executable} -X importtime -m fastread head {path} -n 50000 | head -1"
    done = subprocess.run(program, shell=True, capture_output=True, text=True)
    assert json.loads(done.stdout)["n"] == [0]
    assert re.findall(r"Error|\b(?:tensorflow|torch|PIL)\b", done.stderr) == []


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(tmp_path):
    arguments = ["bench", *numbered(tmp_path, [100]), "--seconds", "0.8", "--no-tf"]
    code = "from fastread._cli.main import main; main()"
    assert run_python(code, *arguments).stderr == ""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "fastread", *arguments]
    subprocess.run(
        command, stderr=theirs, stdout=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"}
    )
    os.write(theirs, b"\n")
    assert b"Timing fastread" in os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
