"""DALI's pixels, beside those of the CPU decoder, which other tests hold to Pillow's."""

import struct
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from albums import album, assert_close, assert_same_batches, jpeg, loaders
from painted import CROPS, assert_aligned, painted
from pictures import encoded, picture, upright

import fastread as fr

pytestmark = pytest.mark.usefixtures("back_end")
NORMAL = {"mean": fr.IMAGENET_MEAN, "std": fr.IMAGENET_STD}
IMAGES = [
    *(fr.Image((48, 64), crop=crop, flip=True) for crop in CROPS),
    fr.Image(256, crop="random", interpolation="bicubic"),
    fr.Image(40, crop="center", interpolation="bicubic", layout="CHW"),
    fr.Image(61, crop="random", interpolation="nearest", flip=True),
    fr.Image(64, crop="random", dtype="float32", **NORMAL),
    fr.Image((75, 50), crop="pad", fill=114, flip=True, dtype="float16", layout="CHW", **NORMAL),
    fr.Image(64, crop="random", flip=True, channels=1),
    fr.Image(64, crop="pad", fill=9, channels=4, dtype="float32", layout="CHW"),
]


def mixed_formats():
    image = picture(150, 110)
    return [
        *(encoded(image, kind) for kind in ("PNG", "GIF", "BMP", "WEBP")),
        encoded(image.convert("CMYK"), "JPEG"),
        encoded(image, "JPEG", progressive=True),
        encoded(image, "JPEG", keep_rgb=True),
    ]


@pytest.mark.parametrize("image", IMAGES, ids=repr)
def test_every_option_gives_what_it_does_on_the_cpu(tmp_path, image):
    plain = [
        *map(jpeg, range(12)),
        encoded(picture(140, 90).convert("L"), "JPEG"),
        jpeg(1, restart_marker_blocks=5),
        jpeg(2, optimize=True),
    ]
    others = mixed_formats()
    ours, theirs = loaders(album(tmp_path / "a", plain + others), image, 8, shuffle=True)
    assert_same_batches(ours, theirs, image.std or 1)
    assert ours.stats()["cpu_decoded"] == len(others) + len(plain) * (image.channels == 4)


def test_a_cache_holds_only_the_images_that_the_cpu_decodes(tmp_path):
    path = album(tmp_path / "a", [jpeg(0), encoded(picture(150, 110), "PNG")])
    image = fr.Image(32, crop="random")
    ours, _ = loaders(path, image, 2, epochs=9, threads=1, cache=2**20)
    assert_same_batches(ours, loaders(path, image, 2, epochs=9)[1])
    assert ours.stats()["cache_misses"] == ours.stats()["cache_bytes"] // (150 * 110 * 3) == 1


@pytest.mark.parametrize("regions", ["1", "0"])
@pytest.mark.parametrize("orient", [True, False])
def test_crops_follow_every_exif_orientation(tmp_path, monkeypatch, back_end, orient, regions):
    monkeypatch.setenv("FASTREAD_DALI_REGIONS", regions)
    path = album(tmp_path / "a", [jpeg(n, orientation=1 + n % 8) for n in range(24)])
    ours, theirs = loaders(
        path, fr.Image(56, crop="random", flip=True, orient=orient), 12, smooth_chroma=False
    )
    # Only a GPU leaves the chroma blocky.
    assert_same_batches(ours, theirs, levels=2 if back_end == "cpu" else 5)
    assert ours.stats()["cpu_decoded"] == 0


def test_by_default_chroma_may_be_blocky_but_nothing_moves(tmp_path):
    path = album(tmp_path / "a", [jpeg(n, orientation=1 + n % 8) for n in range(24)])
    ours, theirs = (
        fr.tfrecords(path, fr.Image(32, key="image", crop="random", device=device))[:]
        for device in ("gpu", "cpu")
    )
    assert_close(ours, theirs, levels=5)


def test_with_no_size_the_pixels_are_pillows(tmp_path, back_end):
    contents = [jpeg(n, (131, 77)) for n in range(5)] + [encoded(picture(131, 77), "PNG")]
    (batch,) = loaders(album(tmp_path / "a", contents), fr.Image(), 6)[0]
    assert batch["image"].device == back_end
    assert_close(batch["image"], np.stack([upright(content) for content in contents]))


def test_with_no_size_images_that_differ_are_named(tmp_path):
    with pytest.raises(fr.DataError, match=r"record 1 .* first image .* give Image a size"):
        list(loaders(album(tmp_path / "a", map(jpeg, range(3))), fr.Image(), 3)[0])


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 2), (17, 9), (3000, 2100), (16400, 16)])
def test_tiny_thin_and_large_images_work(tmp_path, size):
    path = album(tmp_path / "a", [jpeg(n, size) for n in range(3)])
    assert_same_batches(*loaders(path, fr.Image(32, crop="center"), 3))


def test_the_images_of_a_row_share_their_crop_across_devices(tmp_path):
    image = fr.Image(48, key="image", crop="random", flip=True, smooth_chroma=True)
    views = (image, replace(image, device="gpu"), replace(image, device="gpu:0", view=1))
    source = fr.tfrecords(album(tmp_path / "a", map(jpeg, range(8))), views)
    ((on_cpu, same, other),) = fr.Loader(source, 8)
    assert_close(same, on_cpu)
    assert np.abs(other.numpy().astype(int) - on_cpu).mean() > 20


def test_real_photos_are_within_two_levels(shared):
    image = fr.Image(224, crop="random", flip=True)
    ours, theirs = (
        np.asarray(next(iter(fr.Loader(fr.files(shared / "photos", feature), 100))))
        for feature in (replace(image, device="gpu"), image)
    )
    assert_close(ours, theirs)


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_the_corpus_gives_the_same_images_and_the_same_errors(shared):
    paths = sorted(path for path in (shared / "corpus" / "images").rglob("*") if path.is_file())
    ours, theirs = (
        fr.Loader(
            fr.files(paths, (fr.Image(32, device=d, smooth_chroma=True), fr.Index())),
            len(paths),
            on_error="skip",
        )
        for d in ("gpu", "cpu")
    )
    ((images, rows),), ((expected, expected_rows),) = ours, theirs
    assert rows.tolist() == expected_rows.tolist()
    assert_close(images, expected, levels=4)  # Some are a few pixels wide, and all edge.


@pytest.mark.parametrize("crop", CROPS)
def test_masks_and_boxes_stay_aligned_with_images_from_dali(tmp_path, crop):
    assert_aligned(painted(tmp_path / "a", "JPEG"), crop, "gpu")


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16"])
def test_transparent_and_deep_images_are_the_engines_own(tmp_path, dtype):
    deep = PIL.Image.fromarray(np.arange(2000, dtype=np.uint16).reshape(40, 50) * 31)
    path = album(tmp_path / "a", [encoded(picture(channels=4), "PNG"), encoded(deep, "PNG")])
    ours, theirs = loaders(path, fr.Image(32, background=255, dtype=dtype), 2)
    assert_same_batches(ours, theirs, levels=0)
    assert ours.stats()["cpu_decoded"] == 2


def exif(entries, count=None, first=8):
    """An APP1 segment. Each entry is a tag, a type and a value."""
    table = b"".join(struct.pack("<HHII", tag, kind, 1, value) for tag, kind, value in entries)
    body = b"Exif\0\0II*\0" + struct.pack("<I", first) + bytes(first - 8)
    body += struct.pack("<H", len(entries) if count is None else count) + table + bytes(4)
    return b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body


def test_the_engine_alone_reads_the_orientation(tmp_path):
    segments = [
        exif([(0x112, 4, 6)]),
        exif([(0x112, 3, 6)]) + exif([(0x112, 3, 3)]),
        exif([(0x100, 3, 1)]) + exif([(0x112, 3, 8)]),
        exif([(0x112, 3, 6), (0x112, 3, 3)]),
        exif([(0x112, 3, 8)], count=900),
        exif([(0x112, 3, 5)], first=40),
        exif([(0x112, 3, 9)]),
        exif([(0x8769, 4, 2**31), (0x112, 3, 6)]),
    ]
    contents = [jpeg(n)[:2] + segment + jpeg(n)[2:] for n, segment in enumerate(segments)]
    contents.append(jpeg(0, xmp=b'<rdf:Description tiff:Orientation="6"/>'))
    ours, theirs = loaders(album(tmp_path / "a", contents), fr.Image(48, crop="random"), 9)
    assert_same_batches(ours, theirs)
    assert ours.stats()["cpu_decoded"] == 0
