"""Whole images of every format and kind, against Pillow."""

import struct

import numpy as np
import pytest
from pictures import encoded, gap, picture, png_chunk, upright
from PIL import Image

import fastread as fr

MODES = {1: "L", 3: "RGB", 4: "RGBA"}
RGB, RGBA = picture(), picture(channels=4)
JPEG, PROGRESSIVE = encoded(RGB, "JPEG"), encoded(RGB, "JPEG", progressive=True)
# libjpeg estimates the missing detail from the blocks around, in a way that varies by its version.
FIRST_SCAN_ONLY = b"\xff\xda".join(PROGRESSIVE.split(b"\xff\xda")[:2]) + b"\xff\xd9"


def bmp(bits, coding, table, data, width=5, height=3):
    start = 54 + len(table)
    colors = len(table) // 4 if bits <= 8 else 0
    info = struct.pack("<IiiHHII8xII", 40, width, height, 1, bits, coding, len(data), colors, 0)
    return b"BM" + struct.pack("<I4xI", start + len(data), start) + info + table + data


def as_ycck(content):
    at = content.index(b"Adobe") + 11
    return content[:at] + b"\2" + content[at + 1 :]


NOISE = np.random.default_rng(0).bytes(64)
FILES = {
    **{f"jpeg-{s}": encoded(RGB, "JPEG", subsampling=s) for s in ("4:4:4", "4:2:2", "4:2:0")},
    "jpeg-progressive": PROGRESSIVE,
    "jpeg-restarts": encoded(RGB, "JPEG", restart_marker_blocks=2),
    "jpeg-gray": encoded(RGB.convert("L"), "JPEG"),
    "jpeg-cmyk": encoded(Image.merge("CMYK", RGBA.split()), "JPEG"),
    "jpeg-ycck": as_ycck(encoded(Image.merge("CMYK", RGBA.split()), "JPEG")),
    "jpeg-stray-bytes": JPEG.replace(b"\xff\xdb", b"\0\1\2\xff\xdb", 1),
    "jpeg-unknown-version": JPEG.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "jpeg-trailing-bytes": JPEG + b"more" * 99,
    **{
        f"png-{mode}": encoded(RGBA.convert(mode), "PNG")
        for mode in ("1", "L", "LA", "P", "RGB", "RGBA")
    },
    "png-2-bit": encoded(RGB.quantize(4), "PNG", bits=2),
    "png-16-bit": encoded(Image.fromarray(np.array(RGB, np.uint16)[..., 0] * 256 + 200), "PNG"),
    "png-turned": encoded(RGB, "PNG", orientation=6),
    "webp-lossy": encoded(RGB, "WEBP"),
    "webp-alpha": encoded(RGBA, "WEBP", lossless=True, orientation=7),
    "webp-animated": encoded(RGBA, "WEBP", save_all=True, append_images=[RGB]),
    "gif": encoded(RGB, "GIF", interlace=False),
    "gif-interlaced": encoded(RGB, "GIF", interlace=True, transparency=3),
    "gif-animated": encoded(RGB, "GIF", save_all=True, append_images=[picture(seed=1)]),
    **{f"bmp-{mode}": encoded(RGB.convert(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")},
    "bmp-4-bit-top-down": bmp(4, 0, NOISE, NOISE[:12], height=-3),
    "bmp-555": bmp(16, 0, b"", NOISE[:36]),
    "bmp-565": bmp(16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), NOISE[:36]),
    "bmp-runs-4": bmp(4, 2, NOISE, b"\5\x12\0\0" + b"\0\4\x34\x56\1\x70\0\0" + b"\5\x99\0\1"),
    "bmp-runs-8": bmp(8, 1, NOISE, b"\5\2\0\0" + b"\0\3\3\4\5\0\2\6\0\0" + b"\5\7\0\1"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_becomes_any_number_of_channels(decode, name):
    for channels, mode in MODES.items():
        assert gap(decode(FILES[name], channels=channels), upright(FILES[name], mode)).max() <= 1


def test_every_file_of_the_corpus_is_within_one_level_of_pillow(shared):
    refused = {
        "ljt_monkey12": "12-bit",
        "jpegsuite_dnl": "DNL",
        "jpegsuite_lossless_rgb": "lossless",
    }
    paths = sorted((shared / "corpus/images").iterdir())
    assert len(paths) > 40
    for path in paths:
        source = fr.files([path], fr.Image())
        if path.stem in refused:
            with pytest.raises(fr.DataError, match=f"{path.name}.*{refused[path.stem]}"):
                source[0]
        else:
            assert gap(source[0], upright(path.read_bytes())).max() <= 1, path


@pytest.mark.parametrize("name", [*(name for name in FILES if name.startswith("jpeg")), "one scan"])
def test_a_region_of_a_jpeg_is_that_region_of_the_whole(decode, name):
    content = FILES.get(name, FIRST_SCAN_ONLY)
    whole = decode(content)
    for height in range(1, 45, 2):
        width, top = 3 + height, (45 - height) // 2
        fraction = max(height / 45, width / 67)
        region = decode(content, (height, width), crop="center", crop_fraction=fraction)
        left = (67 - width) // 2
        assert np.array_equal(region, whole[top : top + height, left : left + width])


@pytest.mark.parametrize("name", [n for n in FILES if n != "jpeg-trailing-bytes"])
def test_a_cut_file_is_an_error_or_else_whole_and_a_mangled_one_never_crashes(tmp_path, name):
    sound, rng = FILES[name], np.random.default_rng(0)
    contents = [sound[:size] for size in np.linspace(0, len(sound), 60, dtype=int)]
    for _ in range(100):
        mangled = bytearray(sound)
        mangled[rng.integers(min(len(sound), rng.choice([64, 700, 10**6])))] = rng.integers(256)
        contents.append(bytes(mangled))
    with fr.Writer(tmp_path / "all") as writer:
        for content in contents:
            writer.write({"image": content})
    image = fr.Image(16, crop="center", crop_fraction=0.3, max_pixels=10**6)
    source = fr.tfrecords(tmp_path / "all", {"image": image, "row": fr.Index()})
    with pytest.warns(fr.DataWarning):
        (batch,) = fr.Loader(source, len(contents), on_error="skip", max_errors=None)
    cut = batch["row"] < 60
    assert (batch["image"][cut] == source[59]["image"]).all()
    assert "animated" in name or batch["row"][0] > 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\n<!DOCTYPE html><html>404", "the file is HTML or XML, not the data"),
        (b"8BPS a layer", r'not a JPEG, PNG, .* or AVIF image \(it begins "8BPS'),
        (b"II*\0 a TIFF", "damaged TIFF image"),
        (JPEG[:-200], r"damaged JPEG image \(it is cut short\)"),
        (JPEG[:-200] + b"\xff\xd9", "damaged JPEG image.*premature end"),
        (JPEG.replace(b"\xff\xdb", b"\xff\xe9"), "damaged JPEG image.*table"),
        (FILES["png-RGB"][:-30] + bytes(30), "damaged PNG image"),
    ],
)
def test_a_file_that_is_no_whole_image_is_named(decode, tmp_path, content, message):
    decode(JPEG)  # Nothing may carry over from it.
    with pytest.raises(fr.DataError, match=message) as caught:
        decode(content)
    assert str(caught.value).startswith(f"{tmp_path}/picture (row 0): ")
    assert (caught.value.index, caught.value.offset, caught.value.key) == (0, None, None)


def test_a_header_that_claims_too_many_pixels_is_refused(decode):
    frame = JPEG.index(b"\xff\xc0") + 5
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 2**30, 2**30, 8, 2, 0, 0, 0))
    for content in (
        JPEG[:frame] + b"\xf0\0\xf0\0" + JPEG[frame + 4 :],
        FILES["png-RGB"][:8] + header + FILES["png-RGB"][33:],
        FILES["gif"][:6] + b"\xff" * 4 + FILES["gif"][10:],
        bmp(24, 0, b"", b"", 2**31 - 1, -(2**31)),
    ):
        with pytest.raises(fr.DataError, match=r"over the limit of 180000000.*max_pixels"):
            decode(content, 8)
    assert decode(FILES["webp-lossy"], max_pixels=67 * 45).shape == (45, 67, 3)
    with pytest.raises(fr.DataError, match="claims to be 67 by 45 pixels"):
        decode(FILES["webp-lossy"], max_pixels=67 * 45 - 1)


def test_this_build_has_every_format_that_is_not_optional():
    assert fr.build_info()["image_formats"][:6] == ["JPEG", "PNG", "WebP", "GIF", "BMP", "PNM"]
