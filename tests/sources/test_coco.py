"""fr.coco on good files, against pycocotools."""

import gzip
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from cocos import (
    PIXELS,
    assert_rows,
    document,
    image_files,
    pycocotools_rows,
    save_files,
    save_json,
)
from pictures import encoded, upright
from PIL import Image, ImageOps

import fastread as fr

FILES = image_files(document())
PADDED = replace(PIXELS, max_boxes=6)
RANDOM = fr.Image(24, crop="random", flip=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_files(tmp_path_factory.mktemp("coco") / "images", FILES)


@pytest.fixture(scope="module")
def path(folder):
    return save_json(folder.parent / "instances.json", document())


@pytest.fixture(scope="module")
def expected(path):
    return pycocotools_rows(path)


@pytest.fixture
def opened(tmp_path, folder):
    """Opens another document, for the same images."""
    return lambda dataset, folder=folder: fr.coco(
        save_json(tmp_path / "other.json", dataset), folder, fr.Image(), boxes=PIXELS
    )


def test_every_image_and_box_comes_as_pycocotools_has_it(path, folder, expected):
    source = fr.coco(path, folder, fr.Image(), boxes=PIXELS)
    assert (source.classes, source.category_ids) == (["person", "猫", "toothbrush"], [1, 17, 90])
    assert_rows(source, expected)
    boxes = np.concatenate([row["boxes"] for row in expected])
    assert (boxes[:, 0] == boxes[:, 2]).any()
    assert not len(expected[0]["boxes"])
    for (image, _), content in zip(source, FILES.values(), strict=True):
        np.testing.assert_array_equal(image, upright(content))


def test_by_default_boxes_are_ragged_fractions_with_y_first(path, folder, expected):
    _, found = fr.coco(path, folder, fr.Image(8))[:]
    assert list(found) == ["boxes", "labels", "iscrowd", "image_id"]
    assert found["image_id"].dtype == found["labels"].values.dtype == np.int64
    for boxes, row, image in zip(found["boxes"], expected, document()["images"], strict=True):
        sides = [image["height"], image["width"]] * 2
        np.testing.assert_allclose(boxes, row["boxes"][:, [1, 0, 3, 2]] / sides, atol=1e-6)


def test_boxes_sets_the_padding_the_labels_and_whether_empty_boxes_stay(path, folder, expected):
    labels = fr.Int64(key="labels", offset=1, dtype="int32")
    boxes = replace(PADDED, keep_empty=False, labels=labels)
    source = fr.coco(path, folder, fr.Image(), boxes=boxes)
    for (_, found), row in zip(source, expected, strict=True):
        kept = (row["boxes"][:, :2] < row["boxes"][:, 2:]).all(1)
        wanted = [1 + source.classes.index(name) for name in np.array(row["names"])[kept]]
        assert found["labels"].tolist() == wanted + [-1] * (6 - found["count"])
        assert found["labels"].dtype == np.int32


def as_strings(dataset):
    def text(entry, *keys):
        return {**entry, **{key: str(entry[key]) for key in keys}}

    return {
        "images": [text(each, "id", "width", "height") for each in dataset["images"]],
        "categories": [text(each, "id") for each in dataset["categories"]],
        "annotations": [
            {**text(each, "id", "category_id", "iscrowd"), "bbox": list(map(str, each["bbox"]))}
            for each in dataset["annotations"]
        ],
    }


def changed(dataset, name, change):
    return {**dataset, name: [change(dict(entry)) for entry in dataset[name]]}


def without(*keys):
    return lambda entry: {key: value for key, value in entry.items() if key not in keys}


def as_floats(entry):
    return {key: float(v) if isinstance(v, int) else v for key, v in entry.items()}


def named(pattern):
    return lambda image: {**image, "file_name": pattern.format(image["file_name"])}


EXPORTS = {
    "lists in another order": lambda d: dict(reversed(d.items())),
    "numbers as strings": as_strings,
    "whole numbers as floats": lambda d: changed(
        changed(d, "images", as_floats), "annotations", as_floats
    ),
    "no sizes": lambda d: changed(d, "images", without("width", "height")),
    "unknown sizes": lambda d: changed(d, "images", lambda e: {**e, "width": 0, "height": None}),
    "no annotation ids": lambda d: changed(d, "annotations", without("id")),
    "iscrowd as a bool or absent": lambda d: changed(
        d,
        "annotations",
        lambda e: {**e, "iscrowd": True} if e["iscrowd"] else without("iscrowd")(e),
    ),
    "backslashes": lambda d: changed(d, "images", named("..\\images\\{}")),
    "paths of another machine": lambda d: changed(d, "images", named("/data/upload/3/{}")),
    "paths of Windows": lambda d: changed(d, "images", named("C:\\Users\\me\\{}")),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_what_other_exporters_write_gives_the_same_rows(opened, expected, export):
    assert_rows(opened(EXPORTS[export](document())), expected, int)


@pytest.mark.parametrize(
    "encode",
    [
        lambda d: (
            json.dumps(d, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
        ),
        lambda d: gzip.compress(json.dumps(d).encode()),
        lambda d: json.dumps({"info": ["é" * 99, float("nan")] * 2000, **d}).encode(),
    ],
    ids=["byte order mark", "gzip", "long"],
)
def test_the_file_may_be_saved_in_other_ways(tmp_path, folder, expected, encode):
    (tmp_path / "saved").write_bytes(encode(document()))
    assert_rows(fr.coco(tmp_path / "saved", folder, fr.Image(), boxes=PIXELS), expected)


@pytest.mark.parametrize("rename", ["photo {}".format, lambda n: 2**70 + n], ids=["words", "huge"])
def test_ids_that_int64_cannot_hold_come_as_text(opened, tmp_path, rename):
    dataset = changed(document(), "images", lambda e: {**e, "id": rename(e["id"])})
    dataset = changed(dataset, "annotations", lambda e: {**e, "image_id": rename(e["image_id"])})
    source = opened(dataset)
    rows = pycocotools_rows(tmp_path / "other.json")
    assert_rows(source, [{**row, "image_id": str(row["image_id"])} for row in rows])


@pytest.mark.parametrize("rest", [{}, {"annotations": None}, {"annotations": [], "categories": []}])
def test_a_test_set_has_no_boxes(opened, rest):
    source = opened({"images": document()["images"], **rest}).with_features(fr.Image(8))
    ((_, found),) = fr.Loader(source, 12)
    assert (source.classes, found["boxes"].values.shape) == ([], (0, 4))
    assert found["image_id"].tolist() == [image["id"] for image in document()["images"]]


@pytest.mark.parametrize("below", ["", "val2017", "flat"])
def test_lvis_names_its_images_by_url_in_two_folders(opened, tmp_path, expected, below):
    def split_of(name):
        return "train2017" if len(name) % 2 else "val2017"

    def with_url(image):
        name = image.pop("file_name")
        return {**image, "coco_url": f"http://images.invalid/{split_of(name)}/{name}"}

    places = {f"{'flat' if below == 'flat' else split_of(n)}/{n}": FILES[n] for n in FILES}
    root = save_files(tmp_path, places)
    assert_rows(opened(changed(document(), "images", with_url), root / below), expected)


def test_names_that_would_collide_keep_their_folders(opened):
    images = [{"id": n, "file_name": f"{n}/0.png"} for n in range(2)]
    with pytest.raises(fr.DataError, match=r"0/0\.png"):
        opened({"images": images})[0]


@pytest.mark.parametrize("orient", [True, False])
@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("orientation", [5, 6, 8])
def test_the_size_tells_which_way_a_turned_photo_was_drawn_on(
    tmp_path, orientation, scale, shown, orient
):
    stored = Image.new("L", (40, 20))
    stored.paste(255, (4, 2, 12, 8))
    stored.getexif()[0x112] = orientation
    drawn = ImageOps.exif_transpose(stored) if shown else stored
    left, top, right, bottom = (scale * side for side in drawn.getbbox())
    size = {"width": scale * drawn.width, "height": scale * drawn.height}
    box = [left, top, right - left, bottom - top]
    dataset = {
        "images": [{"id": 1, "file_name": "a.png", **size}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box}],
        "categories": [{"id": 1}],
    }
    save_files(tmp_path, {"a.png": encoded(stored, "PNG", orientation)})
    path = save_json(tmp_path / "a.json", dataset)
    options = {"boxes": PIXELS, "resized": scale != 1}
    image, found = fr.coco(path, tmp_path, fr.Image(orient=orient), **options)[0]
    np.testing.assert_allclose(found["boxes"], [Image.fromarray(image).getbbox()], atol=1e-5)


def test_a_box_may_go_far_out_of_an_image_whose_size_is_right(opened):
    dataset = document()
    ids = {"image_id": dataset["images"][0]["id"], "category_id": 1}
    dataset["annotations"] = [{**ids, "bbox": box} for box in ([5, 9, 9, 99], [50, 2, 9, 3])]
    assert opened(dataset)[0][1]["boxes"].tolist() == [[5, 9, 14, 30], [40, 2, 40, 5]]


def test_a_file_with_fractions_is_read_once_boxes_says_so(tmp_path, folder):
    dataset = document()
    ids = {"image_id": dataset["images"][0]["id"], "category_id": 1}
    dataset["annotations"] = [{**ids, "bbox": [0.25, 0.5, 0.5, 0.5]}]
    path = save_json(tmp_path / "fractions.json", dataset)
    with pytest.raises(fr.DataError, match=r'Boxes\(stored="xywh", stored_pixels=False\)'):
        fr.coco(path, folder, fr.Image())[0]
    boxes = replace(PIXELS, stored="xywh", stored_pixels=False)
    assert fr.coco(path, folder, fr.Image(), boxes=boxes)[0][1]["boxes"].tolist() == [
        [10, 15, 30, 30]
    ]


def test_boxes_follow_a_random_crop_as_geometry_says(path, folder, expected):
    source = fr.coco(path, folder, (RANDOM, fr.Geometry()), boxes=replace(PIXELS, keep_empty=False))
    (((_, matrices), found),) = fr.Loader(source, 12, seed=3)
    for matrix, boxes, row in zip(matrices, found["boxes"], expected, strict=True):
        corners = row["boxes"].reshape(-1, 2, 2) @ matrix[:2, :2].T + matrix[:2, 2]
        moved = np.sort(corners.clip(0, 24), 1)
        moved = moved[(moved[:, 1] > moved[:, 0]).all(1)]
        np.testing.assert_allclose(boxes, moved.reshape(-1, 4), atol=1e-3)


def test_views_and_pickles_keep_the_classes_and_the_boxes(path, folder, expected):
    source = fr.coco(path, folder, fr.Image(4), boxes=PIXELS).with_features(fr.Image())
    assert_rows(source.take([7, 2, 2]).repeat(2), [expected[n] for n in (7, 2, 2)] * 2)
    assert_rows(pickle.loads(pickle.dumps(source.take([7, 2]))), [expected[7], expected[2]])
    assert_rows(fr.concat(source.take([3]), source), [expected[3], *expected])
    with_boxes = source.filter(fr.Length("labels"), lambda counts: counts > 0)
    assert_rows(with_boxes, [row for row in expected if row["names"]])


def test_sources_whose_labels_mean_other_classes_do_not_join(opened):
    renamed = changed(document(), "categories", lambda e: {**e, "name": e["name"].upper()})
    for join in (lambda sources: fr.concat(*sources), fr.mix):
        with pytest.raises(ValueError, match=r"label 0 is '(person|PERSON)' in one"):
            join([opened(document()), opened(renamed)])


def test_classes_numbers_the_labels_so_that_such_sources_do_join(path, folder, tmp_path, expected):
    names = ["background", "toothbrush", "猫", "person"]
    fewer = {"images": document()["images"][:1], "categories": [{"id": 17, "name": "猫"}]}
    sources = [
        fr.coco(each, folder, fr.Image(), boxes=PIXELS, classes=names)
        for each in (path, save_json(tmp_path / "fewer.json", fewer))
    ]
    assert_rows(sources[0], expected)
    assert sources[0].category_ids == [None, 90, 17, 1]
    assert len(fr.concat(*sources)) == 13
    with pytest.raises(ValueError, match="has the category 'person'; add it to classes"):
        fr.coco(path, folder, fr.Image(), classes=names[:3])


def rows_of(batches):
    return [
        (
            int(found["image_id"][n]),
            np.asarray(image).tobytes(),
            np.asarray(found["boxes"][n]).tobytes(),
        )
        for images, found in batches
        for n, image in enumerate(images)
    ]


def test_shards_and_a_resume_give_the_rows_of_one_whole_run(path, folder):
    def loader(batch_size, **options):
        source = fr.coco(path, folder, RANDOM, boxes=PADDED)
        return fr.Loader(source, batch_size, shuffle=True, seed=5, **options)

    whole = rows_of(loader(4))
    shards = [row for rank in range(3) for row in rows_of(loader(2, shard=(rank, 3)))]
    assert sorted(shards) == sorted(whole)
    assert len(set(whole)) == 12
    first, resumed = loader(5), loader(3, threads=1)
    next(iter(first))
    resumed.load_state_dict(first.state_dict())
    assert rows_of(resumed) == whole[5:]


@pytest.mark.parametrize("framework", ["tf", "torch"])
@pytest.mark.parametrize("boxes", [PIXELS, PADDED], ids=["ragged", "padded"])
def test_the_frameworks_give_the_same_batches(path, folder, framework, boxes):
    def loader():
        return fr.Loader(fr.coco(path, folder, RANDOM, boxes=boxes), 5, shuffle=True, seed=1)

    assert rows_of(getattr(fr, framework).dataset(loader())) == rows_of(loader())
