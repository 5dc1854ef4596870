"""resize=, patches, the flips and raw pixels, against Pillow and arithmetic."""

import collections
import dataclasses
import io

import numpy as np
import pytest
from oracles import torchvision_v2
from pictures import encoded, gap, picture, upright
from PIL import Image
from support import derive, example, write

import fastread as fr

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}


def image_key(position):
    """The key of docs/formats.md, at seed 0, epoch 0 and view 0."""
    return derive(derive(derive(derive(derive(0, 0), 0), 3), position), 0)


def drawn_below(position, number, bound):
    return derive(image_key(position), number) * bound >> 64


def window(pixels, top, left, height, width, fill=0):
    margin = max(height, width)
    padded = np.pad(pixels, [(margin, margin)] * 2 + [(0, 0)], constant_values=fill)
    return padded[margin + top :, margin + left :][:height, :width]


def symmetries(pixels):
    """In the order of the bits of flip="all": left to right, top to bottom, transposed."""
    mirrors = [pixels, pixels[:, ::-1], pixels[::-1], pixels[::-1, ::-1]]
    return mirrors + [mirror.swapaxes(0, 1) for mirror in mirrors]


def flip_bits(position):
    return sum((drawn_below(position, n, 2) == 0) << bit for bit, n in enumerate((0, 41, 42)))


def resized(image, side, interpolation="bilinear"):
    shorter = min(image.size)
    size = [int(side * length / shorter) for length in image.size]
    return np.atleast_3d(image.resize(size, FILTERS[interpolation]))


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("size", [(167, 125), (125, 167), (111, 170), (40, 53), (64, 64), (65, 64)])
def test_resize_and_center_round_as_pillow_does(decode, size, interpolation):
    for orientation in (1, 3, 6, 7):
        content = encoded(picture(*size), "JPEG", orientation)
        whole = resized(upright(content), 64, interpolation)
        top, left = (round((length - 55) / 2) for length in whole.shape[:2])
        ours = decode(content, 55, resize=64, crop="center", interpolation=interpolation)
        levels = gap(ours, window(whole, top, left, 55, 55))
        assert levels.mean() < 0.02
        assert levels.max() <= 2


@pytest.mark.parametrize("size", [(100, 75), (75, 101), (90, 60), (33, 20), (30, 41)])
@pytest.mark.parametrize("crop", [22, 25, (35, 28)])
def test_resize_and_center_give_what_torchvision_gives(decode, size, crop):
    v2, image = torchvision_v2(), picture(*size)
    theirs = np.array(v2.CenterCrop(crop)(v2.Resize(30)(image)))
    assert gap(decode(encoded(image, "PNG"), crop, resize=30, crop="center"), theirs).mean() < 0.02


def test_a_mask_that_is_halved_takes_the_pixels_that_pillow_takes(read):
    for width in range(60, 160, 2):
        mask = picture(width, 60).getchannel(0)
        image = fr.Image(21, key="image", resize=30, crop="center")
        _, ours = read([example(image=encoded(mask, "PNG"))], (image, fr.Mask(key="image")))
        half = np.atleast_3d(mask.resize((width // 2, 30), Image.NEAREST))
        theirs = window(half, 4, round((width // 2 - 21) / 2), 21, 21)
        np.testing.assert_array_equal(ours[0], theirs[..., 0])


def test_a_center_crop_that_is_larger_than_the_resized_image_is_padded(decode):
    content = encoded(picture(90, 40), "PNG")
    ours = decode(content, (25, 31), resize=20, crop="center", fill=9)
    assert gap(ours, window(resized(upright(content), 20), -2, 7, 25, 31, fill=9)).max() <= 1


def test_resize_with_no_size_keeps_the_whole_image(decode):
    content = encoded(picture(90, 41), "PNG")
    assert gap(decode(content, resize=20), resized(upright(content), 20)).max() <= 1


def test_a_range_for_resize_draws_each_side(read):
    image = picture(60, 45)
    feature = fr.Image(8, key="image", resize=(20, 23), crop="center")
    batch = read([example(image=encoded(image, "PNG"))] * 40, feature)
    sides = [20 + drawn_below(n, 43, 4) for n in range(40)]
    assert set(sides) == {20, 21, 22, 23}
    for ours, side in zip(batch, sides, strict=True):
        whole = resized(image, side)
        corner = (round((length - 8) / 2) for length in whole.shape[:2])
        assert gap(ours, window(whole, *corner, 8, 8)).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP"])
@pytest.mark.parametrize(
    ("size", "padding"), [((20, 24), 0), ((45, 67), 4), ((50, 30), 1), ((60, 80), 0), ((1, 1), 0)]
)
def test_a_patch_is_whole_pixels_of_the_padded_image(read, kind, size, padding):
    files = [encoded(picture(), kind, kind != "BMP" and 1 + n % 8) for n in range(32)]
    feature = fr.Image(size, key="image", crop="patch", padding=padding, fill=7, flip="both")
    for n, ours in enumerate(read([example(image=file) for file in files], feature)):
        pixels = np.array(upright(files[n]))
        corner = []
        for number, length, kept in zip((45, 44), pixels.shape, size, strict=False):
            least, most = sorted([-padding, length + padding - kept])
            corner.append(least + drawn_below(n, number, most - least + 1))
        theirs = symmetries(window(pixels, *corner, *size, fill=7))[flip_bits(n) & 3]
        assert gap(ours, theirs).max() <= (kind == "JPEG")


def test_patches_fall_on_every_place_equally(read):
    pixels = np.arange(1, 26, dtype=np.uint8).reshape(5, 5)
    feature = fr.Image(5, key="image", raw=(5, 5), channels=1, crop="patch", padding=2)
    middles = read([example(image=pixels.tobytes())] * 2500, feature)[:, 2, 2, 0]
    counts = np.bincount(middles)
    assert counts[0] == 0
    assert len(counts) == 26
    assert ((counts[1:] - 100) ** 2 / 100).sum() < 52  # Chi-squared's 99.9% point.


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("surplus", [0, 3])
def test_patches_of_a_super_resolution_pair_cover_the_same_ground(read, order, surplus):
    low = np.array(picture(23, 17))
    high = np.pad(low.repeat(4, 0).repeat(4, 1), [(0, surplus)] * 2 + [(0, 0)], mode="edge")
    files = {k: encoded(Image.fromarray(v), "PNG") for k, v in {"low": low, "high": high}.items()}
    features = [
        fr.Image(size, key=key, crop="patch", flip="all")
        for key, size in (("low", 6), ("high", 24))
    ]
    lows, highs = read([example(**files)] * 64, tuple(features[::order]))[::order]
    np.testing.assert_array_equal(lows.repeat(4, 1).repeat(4, 2), highs)
    assert len({patch.tobytes() for patch in lows}) > 55


def test_patches_that_cannot_cover_the_same_ground_are_refused(read):
    record = example(low=encoded(picture(20, 20), "PNG"), high=encoded(picture(80, 80), "PNG"))
    low, high = (fr.Image(8, key=key, crop="patch") for key in ("low", "high"))
    with pytest.raises(fr.DataError, match=r'record 0.*"high" is 80 by 80.*same ground.*view='):
        read([record], (low, high))
    with pytest.raises(ValueError, match="in one proportion; give one another view="):
        read([record], (low, dataclasses.replace(high, size=32, padding=1)))
    assert read([record], (low, dataclasses.replace(high, view=1)))[1].shape == (1, 8, 8, 3)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("options", [{"crop": "pad"}, {"crop": "random"}, {"crop": "patch"}])
@pytest.mark.parametrize(("flip", "bits"), [(True, 1), ("vertical", 2), ("both", 3), ("all", 7)])
def test_each_flip_gives_its_symmetries(read, flip, bits, options, dtype):
    deep = Image.fromarray(np.array(picture(31, 20))[..., 0].astype(np.uint16) * 250)
    image = picture(31, 20) if dtype == "uint8" else deep
    records = [example(image=encoded(image, "PNG", 1 + n % 8)) for n in range(48)]
    plain = fr.Image(25, key="image", dtype=dtype, **options)
    flipped = read(records, dataclasses.replace(plain, flip=flip))
    seen = collections.Counter(flip_bits(n) & bits for n in range(48))
    assert len(seen) == 2 ** bits.bit_count()
    for n, pixels in enumerate(read(records, plain)):
        np.testing.assert_array_equal(flipped[n], symmetries(pixels)[flip_bits(n) & bits])


@pytest.mark.parametrize("stored", [1, 3, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"flip": "both", "channels": 4},
        {"size": 9, "crop": "patch", "padding": 3, "flip": "all", "channels": 1},
        {"size": 40, "crop": "random", "flip": "all", "channels": 4, "interpolation": "bicubic"},
        {"size": 16, "crop": "pad", "background": 200, "layout": "CHW", "dtype": "float32"},
        {"size": 8, "crop": "center", "resize": 10, "copies": 2},
    ],
)
def test_raw_pixels_give_what_a_png_of_them_gives(read, stored, options):
    pixels = np.array(picture(21, 13, channels=4))[..., :stored]
    png = encoded(Image.fromarray(pixels.squeeze()), "PNG")
    records = [example(raw=pixels.tobytes(), png=png, h=13, w=21, c=stored)] * 8
    theirs = read(records, fr.Image(key="png", **options))
    for shape in ((13, 21, stored), ("h", "w", "c")):
        ours = read(records, fr.Image(key="raw", raw=shape, **options))
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_raw_rows_of_different_shapes_make_one_batch(read):
    images = [picture(20 + n, 30 - n) for n in range(5)]
    records = [example(image=i.tobytes(), h=i.height, w=i.width) for i in images]
    batch = read(records, fr.Image(12, key="image", raw=("h", "w", 3)))
    for ours, image in zip(batch, images, strict=True):
        assert gap(ours, np.array(image.resize((12, 12), Image.BILINEAR))).max() <= 1


def test_raw_files_are_read_and_their_shape_is_known_to_tensorflow(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(range(24)))
    source = fr.files([tmp_path / "a.bin"], fr.Image(raw=(2, 4, 3)))
    np.testing.assert_array_equal(source[0], np.arange(24).reshape(2, 4, 3))
    assert fr.tf.dataset(fr.Loader(source, 1)).element_spec.shape[1:] == (2, 4, 3)


def npy_of(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": bytes(47)}, r"has 47 bytes, which are not uint8 pixels of shape \(4, 4, 3\)"),
        ({"image": encoded(picture(), "PNG")}, "is a PNG image, not bare pixels; leave out"),
        ({"image": npy_of(np.zeros((4, 4, 3), np.uint8))}, "tobytes"),
        ({"c": 2, "image": bytes(32)}, "1, 3 or 4 channels"),
        ({"h": 2**62}, "has 48 bytes"),
        ({"h": 0, "image": b""}, "no pixels"),
        ({"h": -1}, '"h" is named in a shape'),
    ],
)
def test_raw_pixels_that_do_not_fit_their_shape_are_a_bad_row(tmp_path, values, message):
    good = {"image": bytes(48), "h": 4, "c": 3}
    path = write(tmp_path / "data", [example(**good), example(**good | values)])
    source = fr.tfrecords(path, fr.Image(4, key="image", raw=("h", 4, "c")))
    with pytest.raises(fr.DataError, match=f"data: record 1 .*{message}"):
        list(fr.Loader(source, 2))
    with pytest.warns(fr.DataWarning):
        assert [len(b) for b in fr.Loader(source, 2, on_error="skip", max_errors=1)] == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resize": 40}, "needs crop='center' or crop='patch'"),
        ({"resize": 40, "crop": "random"}, "needs crop='center' or crop='patch'"),
        ({"resize": (40, 50), "size": None}, "needs crop='center' or crop='patch'"),
        ({"resize": (50, 40), "crop": "patch"}, r"must be \(least, most\)"),
        ({"resize": 0, "crop": "center"}, "resize must be at least 1"),
        ({"resize": 2**16 + 1, "crop": "center"}, "resize must be at most 65536"),
        ({"resize": 40, "crop": "center", "crop_fraction": 0.9}, "give only one"),
        ({"padding": 4}, "needs crop='patch'"),
        ({"padding": 32, "crop": "patch"}, "keep it under 32"),
        ({"size": None, "crop": "patch"}, "needs a size"),
        ({"size": (8, 9), "flip": "all"}, "give a square size"),
        ({"flip": "diagonal"}, "'vertical', 'both' or 'all'"),
        ({"raw": (3, 32, 32)}, "channels last"),
        ({"raw": 3072}, r"raw must be \(height, width, channels\)"),
        ({"raw": (60_000, 60_000)}, "raise max_pixels"),
        ({"copies": 0}, "copies must be at least 1"),
        ({"copies": 1025}, "copies must be at most 1024"),
        ({"frames": 16385}, "frames must be at most 16384"),
        ({"pad_frames": True}, "needs frames="),
    ],
)
def test_options_that_cannot_work_are_refused_with_the_cure(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fr.Image(**{"size": 32} | options)
