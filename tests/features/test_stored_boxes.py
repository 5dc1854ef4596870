"""Boxes(stored=, stored_pixels=, keep_empty=)."""

import json

import numpy as np
import pytest
from pictures import encoded, picture
from PIL import Image, ImageOps
from support import example
from tars import save, tar_of

import fastread as fr

PICTURE = encoded(picture(40, 20), "PNG")
IMAGE = fr.Image(key="image")
CORNERS = [[4, 2, 12, 8], [10, 0, 40, 20]]  # As xyxy, in pixels.
FORMS = {
    "yxyx": [[2, 4, 8, 12], [0, 10, 20, 40]],
    "xyxy": CORNERS,
    "xywh": [[4, 2, 8, 6], [10, 0, 30, 20]],
    "cxcywh": [[8, 5, 8, 6], [25, 10, 30, 20]],
}


def in_pixels(**options):
    return fr.Boxes(key="boxes", order="xyxy", normalized=False, **options)


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_boxes_in_every_container(read, tmp_path, form, pixels):
    sides = (20, 40) if form == "yxyx" else (40, 20)
    values = np.array(FORMS[form]) if pixels else np.divide(FORMS[form], sides * 2)
    boxes = in_pixels(stored=form, stored_pixels=pixels)
    flat = values.ravel() if pixels else values.ravel().astype(np.float32)
    members = {"0.image": PICTURE, "0.boxes": json.dumps(flat.tolist()).encode()}
    batches = [
        read([example(image=PICTURE, boxes=flat)], (IMAGE, boxes)),
        fr.webdataset(save(tmp_path / "a.tar", tar_of(members)), (IMAGE, boxes))[:],
        fr.table({"image": [PICTURE], "boxes": values[None]}, (IMAGE, boxes))[:],
    ]
    for _, found in batches:
        np.testing.assert_allclose(found["boxes"][0], CORNERS, atol=1e-5)


def test_lists_for_each_side_mean_what_their_keys_say(read):
    names = ("xmin", "ymin", "xmax", "ymax")
    sides = {f"boxes/{name}": side for name, side in zip(names, np.transpose(CORNERS), strict=True)}
    features = (IMAGE, in_pixels(stored="xywh", stored_pixels=True))
    assert read([example(image=PICTURE, **sides)], features)[1]["boxes"].to_list() == [CORNERS]


@pytest.mark.parametrize("orient", [True, False])
@pytest.mark.parametrize("upright", [True, False])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_those_of_the_image_that_was_drawn_on(read, orientation, upright, orient):
    def white_box(image):
        rows, columns = np.nonzero(np.atleast_3d(image)[..., 0])
        return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]

    stored = Image.new("L", (40, 20))
    stored.paste(255, (4, 2, 12, 8))
    stored.getexif()[0x112] = orientation
    drawn = white_box(ImageOps.exif_transpose(stored) if upright else stored)
    record = example(image=encoded(stored, "PNG", orientation), boxes=np.int64(drawn))
    boxes = in_pixels(stored="xyxy", stored_pixels=True, upright=upright)
    images, found = read([record], (fr.Image(key="image", orient=orient), boxes))
    np.testing.assert_allclose(found["boxes"][0], [white_box(images[0])], atol=1e-5)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([4.0, 2, 12, 8], {"stored": "xyxy"}, r"\(xmin 4, ymin 2, .*pass stored_pixels=True"),
        ([4, 2, 12, 8], {}, "holds Int64 .* or pass stored_pixels=True"),
        ([0.1, 0.1, 0.5, 0.5], {"stored_pixels": True}, "first pixel.*stored_pixels=False"),
        ([0.5, 0.5, 0.2, 0.2], {"stored": "xyxy"}, "name the order with stored="),
        ([4, 2, -1, 8], {"stored": "xywh", "stored_pixels": True}, "no negative width"),
        ([2, 4, 38, 12], {"stored_pixels": True}, "far outside its image of 40 by 20.*stored="),
        ([0, 0, np.inf, 1.0], {"stored_pixels": True}, "store finite numbers"),
    ],
)
def test_a_wrong_guess_that_the_data_shows_is_an_error_with_the_cure(
    read, values, options, message
):
    with pytest.raises(fr.DataError, match=f'record 0 .*"boxes" .*{message}'):
        read([example(image=PICTURE, boxes=values)], (IMAGE, in_pixels(**options)))


def test_an_unknown_form_is_refused():
    with pytest.raises(ValueError, match=r"stored must be .*'cxcywh'"):
        fr.Boxes(stored="coco")


def test_keep_empty_keeps_boxes_that_never_had_an_area_if_they_are_in_view(read):
    # The crop shows x from 10 to 30. It leaves nothing of the first box but its edge.
    boxes = [[0, 0, 10, 9], [15, 2, 15, 8], [20, 5, 20, 5], [5, 2, 5, 8], [12, 2, 14, 4]]
    record = example(image=PICTURE, boxes=np.ravel(boxes), label=np.arange(5))

    def kept(*steps, **options):
        image = fr.Image(20, key="image", crop="center", crop_fraction=1, augment=steps)
        boxes = in_pixels(stored="xyxy", stored_pixels=True, labels="label", **options)
        found = read([record], (image, boxes))[1]
        return found["labels"][0].tolist(), found["boxes"][0].round(3).tolist()

    assert kept() == ([4], [[2, 2, 4, 4]])
    assert kept(keep_empty=True) == ([1, 2, 4], [[5, 2, 5, 8], [10, 5, 10, 5], [2, 2, 4, 4]])
    assert kept(fr.aug.Translate(x=(-0.4, -0.4)), keep_empty=True) == ([2], [[2, 5, 2, 5]])


def test_a_crop_along_the_edge_of_a_box_leaves_no_sliver(read):
    columns = [[x, 0, x + 1, 7] for x in range(37)]
    record = example(image=encoded(picture(37, 7), "PNG"), boxes=np.ravel(columns))
    image = fr.Image(7, key="image", crop="patch", flip=True)
    _, found = read([record] * 60, (image, in_pixels(stored="xyxy", stored_pixels=True)))
    assert set(found["boxes"].row_lengths()) == {7}
