"""The commands, on COCO files and folders."""

import json

import numpy as np
import pytest
from cocos import document, image_files, pycocotools_rows, save_files, save_json
from pictures import encoded, picture
from PIL import Image

import fastread as fr
from fastread._cli.scenes import SceneReader

FILES = image_files(document())
LAYOUTS = {
    "COCO": ("annotations/instances_train2017.json", "train2017"),
    "CVAT": ("annotations/instances_default.json", "images/default"),
    "older CVAT": ("annotations/instances_default.json", "images"),
    "Roboflow": ("train/_annotations.coco.json", "train"),
    "Label Studio": ("result.json", "images"),
    "FiftyOne": ("labels.json", "data"),
}


def saved(root, annotations="annotations/instances_val2017.json", images="val2017", count=12):
    save_files(root / images, FILES)
    dataset = document()
    return save_json(
        root / annotations, dataset if count == 12 else {"images": dataset["images"][:count]}
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_preview_draws_a_folder_in_each_usual_layout_as_it_does_the_file(command, tmp_path, layout):
    path = saved(root := tmp_path / "dataset", *LAYOUTS[layout])
    drawn = []
    for specs in ([root], [path], [path, root / LAYOUTS[layout][1]]):
        said = command("preview", *specs, "-o", tmp_path / "out.png", "--size", "48").out
        assert said.startswith("12 rows, with image, boxes")
        drawn.append(np.array(Image.open(tmp_path / "out.png")))
    assert all(np.array_equal(each, drawn[0]) for each in drawn)


def test_boxes_are_drawn_with_the_names_of_their_classes(tmp_path):
    path = saved(tmp_path)
    source = fr.coco(path, tmp_path / "val2017", fr.Image())
    for row, expected in enumerate(pycocotools_rows(path)):
        (scene,) = SceneReader(source).scenes(source[[row]])
        boxes = scene.lines[0][0].boxes
        names = zip(expected["names"], expected["iscrowd"], strict=True)
        assert [box.label for box in boxes] == [name + " (crowd)" * crowd for name, crowd in names]
        corners = np.reshape([box[:4] for box in boxes], (-1, 4))
        np.testing.assert_allclose(corners, expected["boxes"], atol=1e-4)
        assert scene.caption == f"image {expected['image_id']}"


def test_split_chooses_a_file_and_one_without_images_is_passed_over(command, tmp_path):
    saved(tmp_path)
    save_json(tmp_path / "annotations/instances_train2017.json", document())
    assert "train2017.json are in none" in command("count", tmp_path).err
    saved(tmp_path, "annotations/instances_train2017.json", "train2017", count=5)
    assert command("count", tmp_path).out == "5\n"
    assert command("count", tmp_path, "--split", "val").out == "12\n"
    assert "choose from" in command("count", tmp_path, "--split", "test", status=2).err


def test_a_folder_of_images_with_some_other_json_is_no_coco_dataset(command, tmp_path):
    save_json(save_files(tmp_path, FILES) / "labels.json", {"0.png": "cat"})
    assert "12 sound images in 12 files" in command("verify", tmp_path).out


def test_verify_names_each_image_that_is_missing_or_of_another_size(command, tmp_path):
    saved(tmp_path)
    assert "12 sound images" in command("verify", tmp_path).out
    (tmp_path / "val2017/3.png").unlink()
    (tmp_path / "val2017/4.png").write_bytes(encoded(picture(9, 9), "PNG"))
    report = command("verify", tmp_path, "--json", status=1).json
    assert report["sound"] == 10
    assert sorted(fault["path"][-5:] for fault in report["faults"]) == ["3.png", "4.png"]


def test_inspect_gives_code_that_runs_and_head_and_bench_work(command, tmp_path):
    path = saved(tmp_path)
    report, names = command("inspect", tmp_path, "--json").json, {}
    exec(report["code"], names)
    assert (report["records"], names["source"][:][0].shape) == (12, (12, 224, 224, 3))
    assert "12 records" in command("inspect", path).out
    rows = map(json.loads, command("head", tmp_path, "-n", "3").out.splitlines())
    assert [row["names"] for row in rows] == [row["names"] for row in pycocotools_rows(path)[:3]]
    assert command("bench", tmp_path, "--seconds", "0.05", "--json").json["rows_per_second"]
