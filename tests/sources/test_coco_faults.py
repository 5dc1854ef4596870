"""What fr.coco says about files that are wrong."""

import json

import pytest
from cocos import document, image_files, save_files, save_json
from pictures import encoded, picture

import fastread as fr

GOOD = json.dumps(document())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "annotations",
            {"image_id": 5},
            'has the image_id 5, which is not among the "images"; add',
        ),
        ("annotations", {"category_id": "cat"}, 'has the category_id "cat", which is not among'),
        ("annotations", {"image_id": None}, 'has no "image_id"'),
        (
            "annotations",
            {"id": document()["annotations"][0]["id"]},
            r"has the id \d+, and so has annotations\[0\]; give",
        ),
        (
            "images",
            {"id": document()["images"][1]["id"]},
            r"has the id \d+, and so has images\[1\]",
        ),
        ("categories", {"id": "90"}, r"has the id 90, and so has categories\[0\]"),
        ("annotations", {"bbox": []}, 'has no "bbox"; add'),
        ("annotations", {"bbox": [1, 2, 3, 4, 45]}, 'has a "bbox" that is not four numbers'),
        ("annotations", {"bbox": [1, 2, 3, None]}, 'has a "bbox" that is not four numbers'),
        ("annotations", {"bbox": [[1, 2, 3, 4]]}, 'has a "bbox" that is not four numbers'),
        ("annotations", {"bbox": "1 2 3 4"}, 'has a "bbox" that is not four numbers'),
        ("annotations", {"bbox": None, "caption": "A cat."}, "is a caption, not a box; .*fr.files"),
        ("annotations", {"bbox": None, "segments_info": []}, "is a panoptic annotation"),
        ("annotations", {"iscrowd": "yes"}, 'has a "iscrowd" that is not a whole number'),
        ("images", {"width": 40.5}, 'has a "width" that is not a whole number'),
        ("images", {"file_name": None}, 'has neither a "file_name" nor a "coco_url"'),
        ("images", {"file_name": "a\0.png"}, "has a zero byte"),
    ],
)
def test_a_bad_entry_is_named_with_its_place_and_the_cure(tmp_path, name, change, message):
    dataset = document()
    dataset[name][2].update(change)
    path = save_json(tmp_path / "bad.json", dataset)
    with pytest.raises(fr.DataError, match=rf"bad\.json: .*{name}\[2\] {message}") as caught:
        fr.coco(path, tmp_path, fr.Image())
    assert (caught.value.path, caught.value.index) == (str(path), 2)
    assert path.read_text()[caught.value.offset :].startswith(json.dumps(dataset[name][2]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            '[{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}]',
            "is a list.*results.*ground truth",
        ),
        ('{"shapes": []}', 'has no "images", so it is not a COCO file'),
        ('{"images": []}', '"images" is empty'),
        ('{"images": {"1": {}}}', '"images" that is not a list'),
        ('{"images": ["a.jpg"]}', r"images\[0\] is not an object"),
        ('{"images": [], "images": []}', '"images" twice'),
        (GOOD[:-900], "not valid JSON .* seems cut off"),
        (GOOD + "\0 ", f"not valid JSON at byte {len(GOOD)} "),
        ("", "not valid JSON at byte 0"),
        ('{"info": ' + "[" * 10**6, "nested over 256 deep"),
        ("<html>Not found</html>", "is HTML"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (GOOD.encode("utf-16"), "UTF-16; save it as UTF-8"),
        (b"PK\3\4" + bytes(99), "ZIP archive.*unpack"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_is_no_coco_dataset_is_refused(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(fr.DataError, match=f"bad: .*{message}"):
        fr.coco(tmp_path / "bad", tmp_path, fr.Image())


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(33 << 30)
    with pytest.raises(fr.DataError, match=r"over 32 GiB .*fr\.concat"):
        fr.coco(tmp_path / "huge.json", tmp_path, fr.Image())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (encoded(picture(20, 15), "PNG"), {}, "is 20 by 15 .* says 41 by 31; .*resized=True"),
        (encoded(picture(31, 41), "PNG"), {}, "is 31 by 41 .* says 41 by 31; .*lost its EXIF"),
        (encoded(picture(31, 41), "PNG", 6), {"upright": False}, "contradicts Boxes' upright="),
    ],
    ids=["resized", "swapped", "contradicted"],
)
def test_a_size_that_is_not_the_files_is_a_bad_row(tmp_path, content, options, message):
    dataset = document()
    name = dataset["images"][1]["file_name"]
    save_files(tmp_path, image_files(dataset) | {name: content})
    path = save_json(tmp_path / "a.json", dataset)
    source = fr.coco(path, tmp_path, fr.Image(8), boxes=fr.Boxes(**options))
    with pytest.raises(fr.DataError, match=rf"/{name} \(row 1\): .*{message}"):
        source[:]
    with pytest.warns(fr.DataWarning, match=name):
        assert sum(len(images) for images, _ in fr.Loader(source, 4, on_error="skip")) == 11


def test_a_photo_whose_turn_keeps_its_size_needs_upright(tmp_path):
    dataset = document()
    save_files(tmp_path, {dataset["images"][1]["file_name"]: encoded(picture(41, 31), "PNG", 3)})
    path = save_json(tmp_path / "a.json", dataset)
    with pytest.raises(fr.DataError, match=r"row 1.*Boxes\(upright=True\)"):
        fr.coco(path, tmp_path, fr.Image())[1]
    source = fr.coco(path, tmp_path, fr.Image(), boxes=fr.Boxes(upright=True))
    assert len(source[1][1]["boxes"]) == 2


def test_wrong_arguments_say_what_is_wanted(tmp_path):
    path = save_json(tmp_path / "a.json", document())
    with pytest.raises(FileNotFoundError, match=r"missing\.json"):
        fr.coco(tmp_path / "missing.json", tmp_path, fr.Image())
    with pytest.raises(ValueError, match="is a folder; give the JSON file first"):
        fr.coco(tmp_path, path, fr.Image())
    with pytest.raises(TypeError, match=r"boxes must be an fr\.Boxes"):
        fr.coco(path, tmp_path, fr.Image(), boxes="xyxy")
    with pytest.raises(ValueError, match="leave out key="):
        fr.coco(path, tmp_path, fr.Image(), boxes=fr.Boxes(key="bbox"))
    with pytest.raises(ValueError, match="there is no Image"):
        fr.coco(path, tmp_path, fr.Bytes())[0]
