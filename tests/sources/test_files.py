"""Lists of files, and folders of images."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_same, rows_of

import fastread as fr

pytestmark = pytest.mark.usefixtures("in_scratch")


def paint(name, level):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (3, 2), level).save(name, "PNG")


def test_a_folder_as_people_have_it():
    images = [
        "ant/1.JPG",
        "ant/deep/er/2.png",
        "ant/no-ending",
        "zèbre/猫.jpeg",
        "../far/bee/x.png",
    ]
    litter = [".ipynb_checkpoints/a.png", "__MACOSX/ant/a.png", "ant/._1.JPG", "ant/__MACOSX/b.png"]
    for level, name in enumerate([*images, *litter, "ant/Thumbs.db", "ant/.DS_Store"]):
        paint(os.path.normpath(f"root/{name}"), level)
    for name in ("root/LICENSE", "root/ant/notes.txt", "root/ant/model.pt"):
        Path(name).write_text("BM is not enough")
    os.mkdir("root/moth")
    os.symlink("../far/bee", "root/bee")
    os.symlink("../ant/1.JPG", "root/zèbre/link.png")
    os.symlink("../..", "root/ant/deep/loop")

    source = fr.image_folder(Path("root"), fr.Image(channels=1))
    assert source.classes == ["ant", "bee", "moth", "zèbre"]
    assert source.paths == [
        f"root/{n}" for n in (*images[:3], "bee/x.png", "zèbre/link.png", images[3])
    ]
    assert source.labels.tolist() == [0, 0, 0, 1, 3, 3]
    os.chdir("far")
    loader = fr.Loader(source, 6, shuffle=True)
    for ((pixels, labels),) in (loader, fr.tf.dataset(loader)):
        pairs = zip(np.array(pixels)[:, 0, 0, 0].tolist(), np.array(labels).tolist(), strict=True)
        assert sorted(pairs) == [(0, 0), (0, 3), (1, 0), (2, 0), (3, 3), (4, 1)]


def test_what_a_folder_would_lose_is_said():
    paint("root/loose.png", 0)
    with pytest.raises(FileNotFoundError, match=r"no sub-folder that holds images.*fr\.files"):
        fr.image_folder("root", fr.Image())
    paint("root/a/1.png", 0)
    Path("root/a/2.tiff").write_bytes(b"II*\0")
    source = fr.image_folder("root", fr.Image())
    with pytest.raises(fr.DataError, match=r"2\.tiff.*replace or remove it"):
        source[1]
    os.symlink("gone", "root/b")
    with pytest.raises(FileNotFoundError, match="'root/b' is a broken link"):
        fr.image_folder("root", fr.Image())


def test_each_feature_reads_the_whole_file_and_columns_stay_with_their_rows():
    names = [f"a,b*{n}" for n in range(20)]
    for n, name in enumerate(names):
        Path(name).write_bytes(bytes([n] * (n % 3)))
    features = {
        "raw": fr.Raw("uint8", (None,)),
        "all": fr.Record(),
        "path": fr.Origin(),
        "row": fr.Index(),
    }
    columns = {
        "box": np.arange(40, dtype=">f4").reshape(20, 2),
        "tag": [f"é{n}\0" for n in range(20)],
    }
    loader = fr.Loader(fr.files(names, features, columns=columns), 20, shuffle=True, window=3)
    (batch,) = loader
    rows = batch["row"].tolist()
    assert sorted(rows) == list(range(20)) != rows
    assert (
        batch["raw"].to_list() == [list(b) for b in batch["all"]] == [[n] * (n % 3) for n in rows]
    )
    assert batch["path"].tolist() == [names[n].encode() for n in rows]
    assert batch["tag"].tolist() == [f"é{n}\0".encode() for n in rows]
    assert_same(batch["box"], np.float32([[2 * n, 2 * n + 1] for n in rows]))
    loader.set_epoch(0)
    assert_same(batch, next(iter(fr.tf.dataset(loader))))


def test_a_missing_blank_or_folder_entry_is_a_bad_row():
    Path("here").touch()
    loader = fr.Loader(
        fr.files(["gone", "here", "", "."], fr.Index()), 4, on_error="skip", max_errors=3
    )
    with pytest.warns(fr.DataWarning):
        assert rows_of(loader) == [1]
    assert [(error.path, error.index) for error in loader.errors] == [
        ("gone", 0),
        ("", 2),
        (".", 3),
    ]


@pytest.mark.parametrize(
    ("arguments", "columns", "message"),
    [
        ((["a"], {"n": fr.Int64()}), None, "give labels with columns="),
        ((["a"], fr.Image()), {"n": [1]}, "added to a dict"),
        ((["a"], {"n": fr.Index()}), {"n": [1]}, "both a feature and a column"),
        ((["a"], {"x": fr.Image()}), {"n": [1, 2]}, "2 entries, for 1 files"),
        ((["a", "b"], {"x": fr.Image()}), {"n": ["cat", 1]}, "holds int and str values"),
        ((["a", float("nan")], fr.Image()), None, r"paths\[1\] is nan"),
        ((["a\0b"], fr.Image()), None, "zero byte"),
    ],
)
def test_arguments_that_make_no_sense_are_refused_at_once(arguments, columns, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fr.files(*arguments, columns=columns)


def test_each_file_is_read_however_many_columns_there_are(tmp_path):
    for n in range(5):
        (tmp_path / str(n)).write_text(str(n))
    columns = {f"c{n}": range(5) for n in range(2_000)}
    batch = fr.files(tmp_path, {"text": fr.Bytes()}, columns=columns)[:]
    assert batch["text"].tolist() == [b"0", b"1", b"2", b"3", b"4"]
