"""fastread pack, read back by TensorFlow."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
import url_images
from pictures import encoded, picture
from processes import eventually

from fastread._cli.lists import read_list

NAMES = ["a.jpg", "b c.png", "é,;.JPG"]


def records_in(pattern):
    paths = sorted(map(str, Path().glob(pattern)))
    for record in tf.data.TFRecordDataset(paths).as_numpy_iterator():
        features = tf.train.Example.FromString(record).features.feature
        yield {
            key.split("/")[-1]: getattr(f, f.WhichOneof("kind")).value[0]
            for key, f in features.items()
        }


@pytest.fixture(autouse=True)
def _images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lists").mkdir()
    for n, name in enumerate(NAMES):
        Path("lists", name).write_bytes(encoded(picture(seed=n), "JPEG"))


def folder(count):
    for n in range(count):
        Path("root", "xy"[n % 2]).mkdir(parents=True, exist_ok=True)
        Path("root", "xy"[n % 2], f"{n:03}.png").write_bytes(encoded(picture(8, 8, n), "PNG"))
    return "root"


def test_a_folder_becomes_shuffled_shards_of_the_files_as_they_are(command):
    report = command("pack", folder(23), "out/train", "--shards", 4, "--json").json
    assert (report["records"], report["classes"]) == (23, ["x", "y"])
    assert sorted(os.listdir("out")) == [f"train-0000{n}-of-00004" for n in range(4)]
    records = list(records_in("out/*"))
    numbers = [int(record["filename"][:3]) for record in records]
    assert sorted(numbers) == list(range(23)) != numbers
    for n, record in zip(numbers, records, strict=True):
        assert (record["label"], record["text"]) == (n % 2, b"xy"[n % 2 : n % 2 + 1])
        assert record["encoded"] == Path("root", "xy"[n % 2], f"{n:03}.png").read_bytes()


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg\t7\nb c.png\t0\né,;.JPG\t7",
        "a.jpg 7\nb c.png 0\né,;.JPG   7\n",
        '\ufeffpath,label\r\na.jpg,7\r\n\r\nb c.png, 0\r\n"é,;.JPG",7\r\n,\r\n',
        'My pictures;;\n;;\nid;Label;file\n1;7,0;a.jpg\n2;0,0;b c.png\n3;7,0;"é,;.JPG"\n',
        '7,lists/a.jpg,\r0,lists/b c.png,\r7,"lists/é,;.JPG",\r',
        "File\tClass\na.jpg\t7\nb c.png\t0\né,;.JPG\t7\n".encode("utf-16"),
    ],
)
def test_lists_are_read_as_people_save_them(command, text):
    Path("lists/list").write_bytes(text if isinstance(text, bytes) else text.encode())
    command("pack", "lists/list", "out")
    found = {record["filename"].decode(): record["label"] for record in records_in("out-*")}
    assert found == dict(zip(NAMES, [7, 0, 7], strict=True))


def test_a_list_may_have_names_for_labels_or_none(command):
    Path("lists/named").write_text("a.jpg,small dog\nb c.png,cat\na.jpg,small\xa0 dog")
    assert command("pack", "lists/named", "a", "--json").json["classes"] == ["cat", "small dog"]
    Path("lists/bare").write_text("\n".join(NAMES[1:]))
    command("pack", "lists/bare", "b")
    assert [sorted(record) for record in records_in("b-*")] == [["encoded", "filename"]] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a.jpg,1,2\nb c.png,3,4", "choose --label-column from 1, 2, 3"),
        (b"a.jpg,1\n\nb c.png,\na.jpg,1", "line 3 has no label"),
        (b"\xe9.jpg,1", "not UTF-8"),
        (b"a.jpg;7\nb c.png;1,000", "but '1,000', for lists/b c.png, is not"),
        (b"path,label\na.jpg,", "line 2 has no label"),
        (b"just words", "lists no URL or image file"),
        (b"a.jpg,1\nabsent.jpg,2", "absent.jpg (row 1): cannot open"),
    ],
)
def test_a_list_that_is_unclear_or_wrong_is_refused(command, text, message):
    Path("lists/list").write_bytes(text)
    assert message in command("pack", "lists/list", "out", status=2).err
    assert os.listdir() == ["lists"]


def test_urls_with_commas_are_packed_and_dead_ones_can_be_skipped(command):
    with url_images.sample_urls(3) as urls:
        Path("urls").write_text("\n".join([*urls, "none://dead"]))
        report = command("pack", "urls", "out", "--skip-bad", "--json")
    assert (report.json["records"], report.json["skipped"]) == (3, 1)
    assert "skipped a bad row: none://dead" in report.err
    Path("urls").write_text("none://host/w_1,h_2/a.jpg\nnone://host/w_1,h_2/b.jpg?c")
    assert "none://host/w_1,h_2/" in command("pack", "urls", "other", status=2).err


def test_nothing_is_overwritten_unasked(command):
    command("pack", folder(6), "out", "--shards", 3)
    before = list(records_in("out-*"))
    assert "--force" in command("pack", "root", "out", "--seed", 1, status=2).err
    assert list(records_in("out-*")) == before
    command("pack", "root", "out", "--force")
    assert [path.name for path in Path().glob("out-*")] == ["out-00000-of-00001"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(how):
    Path("lists/long").write_text("a.jpg\n" * 50_000)
    Path("out").mkdir()
    command = [sys.executable, "-m", "fastread", "pack", "lists/long", "out/a", "--shards", "100"]
    # A shell starts its background jobs with SIGINT ignored.
    restore = "import os, sys, signal as s; s.signal(2, print); os.execv(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", restore, *command], stderr=subprocess.PIPE
    ) as packing:
        assert eventually(lambda: any(Path("out").glob("*/0")))
        packing.send_signal(how)
        assert (packing.stderr.read(), packing.wait()) == (b"fastread: interrupted\n", 130)
    assert os.listdir("out") == []


def test_a_forced_run_that_fails_leaves_the_old_shards_as_they_were(command):
    command("pack", folder(12), "out", "--shards", 4)
    before = list(records_in("out-*"))
    Path(folder(20), "x/bad.png").write_text("<html>")
    assert "bad.png" in command("pack", "root", "out", "--shards", 4, "--force", status=2).err
    assert list(records_in("out-*")) == before
    assert not list(Path().glob(".*"))


def labels_in(pattern):
    return sorted({(record["label"], record["text"].decode()) for record in records_in(pattern)})


@pytest.mark.parametrize("classes", ["y, w,X", "names.txt"])
def test_the_classes_can_be_given(command, classes):
    Path("names.txt").write_text("\ufeffy\r\nw\r\nX\r\n\r\n")
    Path("lists/list").write_text("a.jpg,x\nb c.png,y")
    for name, rows in (("a", folder(4)), ("b", "lists/list")):
        command("pack", rows, name, "--classes", classes)
        assert labels_in(f"{name}-*") == [(0, "y"), (2, "X")]
        assert (
            "'x', which is not listed" in command("pack", rows, "c", "--classes", "y", status=2).err
        )


def test_a_class_that_is_typed_in_several_ways_is_one_class(command):
    Path("lists/list").write_text("a.jpg,CAT\na.jpg,bird\na.jpg,cat\na.jpg,Cat. ")
    command("pack", "lists/list", "a")
    assert labels_in("a-*") == [(0, "bird"), (1, "cat")]
    Path("lists/list").write_text("a.jpg,a\na.jpg,A")
    assert "--classes" in command("pack", "lists/list", "b", status=2).err
    command("pack", "lists/list", "b", "--classes", "a,A")
    assert labels_in("b-*") == [(0, "a"), (1, "A")]


@pytest.mark.parametrize(
    ("line", "delimiter", "url", "label"),
    [
        ("{}?size=6,4&q=8", None, "?size=6,4&q=8", None),
        ("{}?w=6,h=4", None, "?w=6,h=4", None),
        ("{}?size=6,4&q=8 cat", None, "?size=6,4&q=8", "cat"),
        ("{}?size=6,4;cat", "semicolon", "?size=6,4", "cat"),
        ('"{}?size=6,4",cat', None, "?size=6,4", "cat"),
        ("{}?size=6, cat", None, "?size=6", "cat"),
        ("url,label\n{}?size=6,cat", None, "?size=6", "cat"),
        ("{}?size=6,4", "comma", "?size=6", "4"),
        ("{}?size=6,4", "none", "?size=6,4", None),
    ],
)
def test_a_url_keeps_the_commas_in_its_query(line, delimiter, url, label):
    Path("list").write_text(line.format("http://host/a.png"))
    found = read_list(Path("list"), delimiter, None, None)
    assert found == ([f"http://host/a.png{url}"], label and [label])


@pytest.mark.parametrize(
    "line", ["{}?size=6,4", "{}?auto=format,compress", "url,label\n{}?a=6,4,cat"]
)
def test_a_comma_that_may_be_part_of_a_url_is_asked_about(command, line):
    Path("list").write_text(line.format("none://host/a.png"))
    assert "--delimiter comma or --delimiter none" in command("pack", "list", "out", status=2).err
