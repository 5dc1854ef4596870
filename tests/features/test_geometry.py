"""Geometry, and masks and boxes under every kind of framing and geometric step."""

import dataclasses

import numpy as np
import pytest
from painted import extent, painted
from pictures import encoded, picture
from PIL import Image
from support import example

import fastread as fr
from fastread import aug

TURN = aug.Rotate((-40, 40))
WARPS = [
    aug.Shuffled([TURN, aug.Shear((-15, 15), (-15, 15), p=0.7), aug.Translate((-0.3, 0.3), p=0.7)]),
    aug.OneOf([TURN, aug.Translate(y=(-0.2, 0.2))], n=2),
]
FRAMINGS = {
    "stretch": {"size": (72, 96), "flip": "both"},
    "center": {"size": (72, 96), "crop": "center", "flip": "vertical"},
    "resize": {"size": 80, "resize": 70, "crop": "center", "flip": "all"},
    "random": {"size": 80, "crop": "random", "flip": "all"},
    "pad": {"size": 80, "crop": "pad", "flip": "all"},
    "patch": {"size": (130, 100), "crop": "patch", "padding": 9, "flip": "both"},
    "resized patch": {"size": 64, "crop": "patch", "resize": (60, 120), "flip": "all"},
}
every_framing = pytest.mark.parametrize("framing", FRAMINGS)
with_and_without_warps = pytest.mark.parametrize("augment", [[], WARPS], ids=["plain", "warped"])


def ramps(width, height):
    """Red and green are each pixel's column and row. Blue tells the image from its padding."""
    columns, rows = np.meshgrid(np.arange(width), np.arange(height))
    return Image.fromarray(np.dstack([columns, rows, np.full_like(rows, 255)]).astype(np.uint8))


@every_framing
@with_and_without_warps
def test_the_matrix_says_where_each_pixel_came_from(read, framing, augment):
    turns = {3: Image.ROTATE_180, 6: Image.ROTATE_90, 7: Image.TRANSVERSE}
    records = []
    for n in range(12):
        image, orientation = ramps(150 + 7 * n, 230 - 9 * n), (1, *turns)[n % 4]
        stored = image.transpose(turns[orientation]) if orientation != 1 else image
        records.append(example(image=encoded(stored, "PNG", orientation)))
    feature = fr.Image(key="image", augment=augment, copies=2, **FRAMINGS[framing])
    images, matrices = read(records, (feature, fr.Geometry()))
    assert (matrices.shape, matrices.dtype) == ((12, 2, 3, 3), np.float32)
    errors = []
    for image, matrix in zip(np.concatenate(images), np.concatenate(matrices), strict=True):
        rows, columns = np.nonzero(image[..., 2] == 255)
        x, y, one = np.linalg.inv(matrix) @ [columns + 0.5, rows + 0.5, np.ones(len(rows))]
        np.testing.assert_allclose(one, 1, atol=1e-6)
        errors.append(image[rows, columns, :2] + 0.5 - np.stack([x, y], 1))
    errors = np.concatenate(errors)
    # Pillow's bilinear warp rounds down, which costs half a level each time.
    assert np.abs(errors.mean(0)).max() < (2.5 if augment else 0.1)
    assert np.quantile(np.abs(errors), 0.99) < (4 if augment else 1.01)


@every_framing
@with_and_without_warps
def test_masks_and_boxes_agree_with_the_pixels(tmp_path, framing, augment):
    features = {
        "image": fr.Image(augment=augment, copies=2, **FRAMINGS[framing]),
        "mask": fr.Mask(upright=False),
        "boxes": fr.Boxes(labels="class", normalized=False, upright=False),
    }
    (batch,) = fr.Loader(fr.tfrecords(painted(tmp_path / "data", "PNG", 16), features), 16)
    gaps, wrong = [], 0
    for row, copy in np.ndindex(16, 2):
        image, mask = batch["image"][row, copy], batch["mask"][row, copy]
        boxes, labels = (value[row][copy] for value in batch["boxes"].values())
        assert set(mask.flat) <= {0, 255, *labels}
        for label in (1, 2, 3):
            level = image[..., label - 1]
            wrong += np.where(mask == label, level == 0, level == 255).sum()
        for box, label in zip(boxes, labels, strict=True):
            if (mask == label).any():
                # How far the box reaches beyond the mask's pixels, on each side.
                gaps.append((extent(mask == label) - box) * [1, 1, -1, -1])
    # A warp repeats the border's pixels for half a pixel, which may pass an earlier warp's edge.
    assert wrong <= (batch["mask"].size / 5000 if augment else 0)
    assert len(gaps) > 30
    assert np.min(gaps) > -1.5 if augment else np.min(gaps) > -0.501
    # A sharp corner of a rotated rectangle may pass between the pixels' centres.
    assert np.quantile(gaps, 0.95) < 1.5 if augment else np.max(gaps) < 0.501


def test_a_rotation_and_its_undoing_leave_a_box_as_it_was(read):
    there_and_back = [aug.Rotate((30, 30)), aug.Rotate((-30, -30))]
    record = example(image=encoded(picture(40, 40), "PNG"), boxes=[0.3, 0.4, 0.6, 0.7])
    features = {"image": fr.Image(augment=there_and_back), "boxes": fr.Boxes()}
    boxes = read([record], features)["boxes"]["boxes"]
    np.testing.assert_allclose(boxes[0], [[0.3, 0.4, 0.6, 0.7]], atol=1e-6)


def test_what_one_step_moves_out_of_the_image_does_not_come_back(read):
    out_and_back = [aug.Translate((0.5, 0.5)), aug.Translate((-0.5, -0.5))]
    record = example(
        image=encoded(Image.new("L", (8, 2), 9), "PNG"),
        boxes=[0, 0.25, 1, 0.75, 0, 0.5, 1, 1],
        classes=[1, 2],
    )
    features = (
        fr.Image(key="image", augment=out_and_back),
        fr.Mask(key="image", fill=-1),
        fr.Boxes(key="boxes", labels="classes", max_boxes=2),
    )
    images, masks, found = read([record], features)
    assert images[0, 0, :, 0].tolist() == [9] * 4 + [0] * 4
    assert masks[0, 0].tolist() == [9] * 4 + [-1] * 4
    assert found["boxes"][0].tolist() == [[0, 0.25, 1, 0.5], [0] * 4]
    assert found["labels"][0].tolist() == [1, -1]


def test_padded_boxes_of_copies_equal_the_ragged_ones(tmp_path):
    boxes = fr.Boxes(key="boxes", labels="class", upright=False)
    image = fr.Image(16, key="image", crop="random", copies=3)
    features = (image, boxes, dataclasses.replace(boxes, max_boxes=4))
    _, ragged, padded = fr.tfrecords(painted(tmp_path / "data", "PNG", 8), features)[:]
    assert padded["count"].shape == (8, 3)
    assert len(set(padded["count"].flat)) > 1
    for row, copy in np.ndindex(8, 3):
        for name in ("boxes", "labels"):
            kept = padded[name][row, copy, : padded["count"][row, copy]]
            np.testing.assert_array_equal(kept, ragged[name][row][copy])


def test_a_white_mask_under_a_warp_needs_a_fill(read):
    white = encoded(Image.new("L", (8, 8), 255), "PNG")
    features = (fr.Image(key="image", augment=[TURN]), fr.Mask(key="image"))
    with pytest.raises(fr.DataError, match=r"Mask\(fill=0\)"):
        read([example(image=white)], features)


@pytest.mark.parametrize("other", [{"augment": [TURN]}, {"copies": 2}, {"resize": 9}])
def test_a_follower_of_images_that_are_framed_differently_needs_a_view(read, other):
    records = [example(image=encoded(picture(), "PNG"))]
    image = fr.Image(8, key="image", crop="center")
    with pytest.raises(ValueError, match="Geometry cannot tell which to follow"):
        read(records, (image, dataclasses.replace(image, **other), fr.Geometry()))


def test_images_that_differ_only_in_colour_steps_have_one_geometry(read):
    plain = fr.Image(32, key="image", crop="random", augment=[TURN], fill=128)
    inverted = dataclasses.replace(plain, augment=[aug.Invert(), TURN], fill=127)
    records = [example(image=encoded(picture(), "PNG"))] * 4
    one, other, _ = read(records, (plain, inverted, fr.Geometry()))
    assert np.abs(255 - one.astype(int) - other).max() <= 1


def test_geometry_needs_an_image(read):
    with pytest.raises(ValueError, match="Geometry follows the row's image, but there is no Image"):
        read([example(n=1)], (fr.Int64(key="n"), fr.Geometry()))
