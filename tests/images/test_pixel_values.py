"""Deep samples, transparency, orientation and blank data, against Pillow and arithmetic."""

import io
import struct
import zlib

import numpy as np
import pytest
from pictures import encoded, gap, picture, png_chunk, upright
from PIL import Image, ImageOps, PngImagePlugin
from support import example

import fastread as fr

RGB, RGBA = picture(), picture(channels=4)
DEEP = np.random.default_rng(0).integers(2**16, size=(21, 30, 4), dtype=np.uint16)
GRAY = Image.fromarray(DEEP[..., 0])


def needs(kind):
    if kind in ("TIFF", "AVIF") and kind not in fr.build_info()["image_formats"]:
        pytest.skip(f"this build has no {kind}")


def deep_png(samples):
    height, width, channels = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def tiled_tiff(samples):
    """Big-endian RGB of 16 bits, with each colour in 16 by 16 tiles of its own."""
    height, width, _ = samples.shape
    whole = np.pad(samples, ((0, -height % 16), (0, -width % 16), (0, 0))).astype(">u2")
    tiles = [
        whole[y : y + 16, x : x + 16, c].tobytes()
        for c in range(3)
        for y in range(0, height, 16)
        for x in range(0, width, 16)
    ]
    count, start = len(tiles), 8 + 512 * len(tiles)
    lists = struct.pack(f">{2 * count}I", *range(8, start, 512), *[512] * count)
    tags = {256: width, 257: height, 258: 16, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    entries = [struct.pack(">HHII", tag, 4, 1, value) for tag, value in tags.items()]
    entries += [struct.pack(">HHII", 324 + n, 4, count, start + 4 * count * n) for n in (0, 1)]
    directory = struct.pack(">H", len(entries)) + b"".join(entries) + bytes(4)
    return b"MM\0*" + struct.pack(">I", start + len(lists)) + b"".join(tiles) + lists + directory


FILES = {
    **{
        f"TIFF {mode} {compression}": (RGBA.convert(mode), {"compression": compression})
        for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")
        for compression in ("raw", "tiff_lzw")
    },
    "TIFF fax": (RGB.convert("1"), {"compression": "group4"}),
    "TIFF strips": (RGB, {"compression": "tiff_adobe_deflate", "strip_size": 999}),
    "TIFF jpeg": (RGB.convert("YCbCr"), {"compression": "jpeg"}),
    **{f"PPM {mode}": (RGB.convert(mode), {}) for mode in ("1", "L", "RGB")},
    "AVIF RGB": (RGB, {"subsampling": "4:4:4", "speed": 10}),
    "AVIF RGBA": (RGBA, {"subsampling": "4:4:4", "speed": 10}),
}


@pytest.mark.parametrize("name", FILES)
def test_tiff_pnm_and_avif_match_pillow_and_a_cut_one_is_refused(decode, name):
    kind, (image, options) = name.split()[0], FILES[name]
    needs(kind)
    content = encoded(image, kind, **options)
    levels = 2 if kind == "AVIF" or "jpeg" in name or "CMYK" in name else 0
    for channels, mode in {1: "L", 3: "RGB", 4: "RGBA"}.items():
        assert gap(decode(content, channels=channels), upright(content, mode)).max() <= levels
    middle = decode(content, 15, crop="center", crop_fraction=1 / 3)
    assert gap(middle, np.array(upright(content))[15:30, 26:41]).max() <= levels
    with pytest.raises(fr.DataError, match="damaged"):
        decode(content[: len(content) // 2])


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"P1 3 1 010", [255, 0, 255]), (b"P2\r\n# note\r\n3 1\r\n10\r\n0 4\r\n10", [0, 102, 255])],
)
def test_pnm_may_be_text(decode, content, expected):
    assert decode(content, channels=1).ravel().tolist() == expected


def test_a_tiff_of_floats_is_refused_by_name(decode):
    needs("TIFF")
    with pytest.raises(fr.DataError, match="a TIFF of signed or floating-point samples"):
        decode(encoded(RGB.convert("F"), "TIFF"))


@pytest.mark.parametrize(
    ("kind", "content", "stored"),
    [
        *[(kind, encoded(GRAY, kind), DEEP[..., :1]) for kind in ("PNG", "TIFF", "PPM")],
        ("PNG", deep_png(DEEP[..., :3]), DEEP[..., :3]),
        ("PNG", deep_png(DEEP), DEEP),
        ("TIFF", tiled_tiff(DEEP[..., :3]), DEEP[..., :3]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_16_bit_samples_keep_their_levels(decode, kind, content, stored):
    needs(kind)
    own = {"channels": stored.shape[2]}
    np.testing.assert_array_equal(decode(content, dtype="uint16", **own), stored, strict=True)
    np.testing.assert_array_equal(decode(content, **own), stored >> 8)
    scaled = decode(content, dtype="float32", layout="CHW", mean=5, std=2, **own)
    np.testing.assert_allclose(scaled, (stored.transpose(2, 0, 1) / 257 - 5) / 2, atol=2e-5)


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
@pytest.mark.parametrize("size", [(8, 11), (40, 50)])
def test_16_bit_images_are_turned_and_resized_as_pillow_does_floats(decode, orientation, size):
    content = encoded(GRAY, "PNG", orientation)
    shown = Image.fromarray(decode(content, channels=1, dtype="uint16")[..., 0].astype("f4") / 257)
    assert gap(np.array(shown)[..., None], upright(content, "L")).max() <= 1
    ours = decode(content, size, dtype="float32")
    expected = np.array(shown.resize(size[::-1], Image.BILINEAR))
    np.testing.assert_allclose(ours, np.dstack([expected] * 3), atol=2e-3)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_16_bit_colour_is_turned_with_no_change_to_a_level(decode, orientation, layout):
    tags = Image.Exif()
    tags[0x112] = orientation
    plain = deep_png(DEEP[..., :3])
    content = plain[:33] + png_chunk(b"eXIf", tags.tobytes()[6:]) + plain[33:]
    planes = [encoded(Image.fromarray(DEEP[..., c]), "PNG", orientation) for c in range(3)]
    turned = [np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(one)))) for one in planes]
    expected = np.stack(turned, layout.index("C"))
    np.testing.assert_array_equal(decode(content, dtype="uint16", layout=layout), expected)


def test_16_bit_images_are_padded_on_the_same_scale(decode):
    ours = decode(deep_png(DEEP[:20, :, :1]), 30, crop="pad", fill=7, channels=1, dtype="float32")
    expected = np.pad(DEEP[:20, :, 0] / 257, ((5, 5), (0, 0)), constant_values=7)
    np.testing.assert_allclose(ours[..., 0], expected, atol=1e-4)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_hidden_colours_do_not_bleed(decode, dtype):
    pixels = np.zeros((32, 32, 4), np.uint16)
    pixels[:, ::2], pixels[:, 1::2] = (65535, 0, 0, 65535), (0, 65535, 0, 0)
    ours = decode(deep_png(pixels), 8, channels=4, dtype=dtype)
    np.testing.assert_allclose(ours[:, 1:-1], np.tile([255, 0, 0, 127.5], (8, 6, 1)), atol=1)


def drawing():
    image = Image.new("RGBA", (32, 32))
    image.paste((0, 0, 0, 255), (8, 8, 24, 24))
    return image


@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("WEBP", "RGBA"), ("GIF", "RGBA")]
)
def test_a_drawing_that_lies_in_the_alpha_channel_needs_a_background(decode, kind, mode):
    content = encoded(drawing().convert(mode), kind)
    with pytest.raises(fr.DataError, match=r"only in the alpha channel.*background=255"):
        decode(content, 8)
    assert (
        gap(decode(content, background=255, channels=1), 255 - np.array(drawing())[..., 3]).max()
        <= 1
    )


def test_any_image_is_laid_on_the_background(decode):
    expected = Image.alpha_composite(Image.new("RGBA", RGBA.size, (9, 99, 199)), RGBA)
    deep = deep_png(np.array(RGBA, np.uint16) * 257)
    for content, dtype in ((encoded(RGBA, "PNG"), "uint8"), (deep, "float32")):
        ours = decode(content, background=(9, 99, 199), channels=4, dtype=dtype)
        np.testing.assert_allclose(ours, np.array(expected, float), atol=1)
    assert not decode(encoded(Image.new("RGBA", (4, 4), (0, 0, 0, 255)), "PNG")).any()


def exif(kind, value):
    """The value of a type that is too long for its entry follows the directory."""
    place = struct.pack(">I", 26) if len(value) > 4 else value.ljust(4, b"\0")
    return (
        b"Exif\0\0MM\0*\0\0\0\x08\0\1"
        + struct.pack(">HHI", 0x112, kind, 1)
        + place
        + bytes(4)
        + value
    )


def png_text(key, text, international=False, **options):
    info = PngImagePlugin.PngInfo()
    (info.add_itxt if international else info.add_text)(key, text, **options)
    return {"pnginfo": info}


XMP = b'<rdf:Description tiff:Orientation="6"/>'
RAW_PROFILE = "\nexif\n  34\n" + exif(3, b"\0\6").hex("\n", -16)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {"xmp": XMP}),
        ("JPEG", {"xmp": b"<tiff:Orientation>8</tiff:Orientation>", "exif": Image.Exif()}),
        ("JPEG", {"xmp": XMP, "exif": exif(3, b"\0\5")}),
        ("JPEG", {"exif": exif(9, b"\0\0\0\6")}),
        ("JPEG", {"exif": exif(5, struct.pack(">II", 12, 2))}),
        ("WEBP", {"xmp": XMP, "lossless": True}),
        ("PNG", png_text("XML:com.adobe.xmp", XMP.decode(), international=True, zip=True)),
        ("PNG", png_text("Raw profile type exif", RAW_PROFILE)),
        ("PNG", png_text("Raw profile type exif", RAW_PROFILE, zip=True)),
        *[(kind, {"orientation": n}) for kind in ("TIFF", "AVIF") for n in (5, 6, 7, 8)],
    ],
)
def test_orientation_is_found_wherever_pillow_finds_it(decode, kind, options):
    needs(kind)
    content = encoded(RGB, kind, **options)
    assert upright(content).size == RGB.size[::-1]
    assert gap(decode(content), upright(content)).mean() < 2


@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
)
def test_a_jpeg_with_blank_data_is_refused_at_any_crop(decode, options):
    whole = encoded(picture(320, 240), "JPEG", quality=90, **options)
    cut, size = len(whole) * 9 // 10, len(whole)
    for damaged in (
        whole[:cut].ljust(size, b"\0"),
        whole[:cut].ljust(size, b"\x55"),
        whole[: size // 2].ljust(size - 2, b"\0") + b"\xff\xd9",
        whole[: cut - 4096] + bytes(4096) + whole[cut:],
    ):
        with pytest.raises(fr.DataError, match="damaged JPEG"):
            decode(damaged, 8, crop="center", crop_fraction=0.1)
    for sound in (whole + bytes(4096), whole[:-2] + bytes(4096) + whole[-2:]):
        assert (decode(sound) == decode(whole)).all()


@pytest.mark.parametrize(
    ("kind", "options"),
    [("WEBP", {}), ("WEBP", {"lossless": True}), ("AVIF", {"speed": 10}), ("GIF", {})],
)
@pytest.mark.parametrize("channels", [3, 4])
def test_other_formats_with_a_blank_end_are_refused_too(decode, kind, options, channels):
    needs(kind)
    whole = encoded(picture(160, 120, channels=channels), kind, **options)
    with pytest.raises(fr.DataError, match="damaged"):
        decode(whole[: len(whole) * 9 // 10].ljust(len(whole), b"\0"))


def test_a_flat_webp_whose_data_ends_in_zeros_is_sound(decode):
    content = encoded(Image.new("RGB", (1500, 1500), "gray"), "WEBP")
    assert content.endswith(bytes(99))
    assert (decode(content, 8) == 128).all()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_flat_jpeg_whose_data_is_zeros_is_sound(decode, progressive):
    flat = Image.new("RGB", (1024, 1024), "gray")
    flat.paste(RGB)
    content = encoded(flat, "JPEG", optimize=True, progressive=progressive)
    assert bytes(600) in content
    assert gap(decode(content), upright(content)).max() <= 1


def mask_of(read, content, image=None, size=None, **options):
    image = image or encoded(picture(32, 32), "PNG")
    orient = options.pop("orient", True)
    features = (
        fr.Image(size, key="i", crop=size and "pad", orient=orient),
        fr.Mask(key="m", **options),
    )
    return read([example(i=image, m=content)], features)[1][0]


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("width", [12, 20])
def test_a_mask_of_a_turned_photo_is_turned_only_if_that_is_known(read, orientation, width):
    stored = picture(width, 12).convert("L")
    photo = encoded(stored, "PNG", orientation)
    shown = upright(photo, "L")
    for drawn, way in ((stored, False), (shown, True)):
        content = encoded(Image.fromarray(np.array(drawn)), "PNG")
        assert (mask_of(read, content, photo, upright=way) == shown).all()
        assert (mask_of(read, content, photo, upright=way, orient=False) == stored).all()
        if shown.size != stored.size:
            assert (mask_of(read, content, photo) == shown).all()
        else:
            with pytest.raises(fr.DataError, match=r"Mask\(upright=True\)"):
                mask_of(read, content, photo)
    assert (mask_of(read, photo, photo) == shown).all()


def test_boxes_of_a_turned_photo_are_not_turned_on_a_guess(read):
    photo = encoded(RGB, "JPEG", 3)
    records = [example(i=photo, b=np.float32(boxes)) for boxes in ([], [0, 0, 0.5, 0.25])]
    assert read(records[:1], (fr.Image(key="i"), fr.Boxes(key="b")))[1]["boxes"].to_list() == [[]]
    with pytest.raises(fr.DataError, match=r'"b" .*Boxes\(upright=True\)'):
        read(records, (fr.Image(key="i"), fr.Boxes(key="b")))


def test_padding_is_not_let_become_foreground(read):
    def padded(*levels, **options):
        mask = Image.fromarray(np.resize(np.uint8(levels), (32, 32)))
        return mask_of(read, encoded(mask, "PNG"), size=(40, 32), **options)[0, 0]

    for levels in ((0, 255), range(256)):
        with pytest.raises(fr.DataError, match=r"Mask\(fill=0\)"):
            padded(*levels)
    assert (padded(0, 255, fill=0), padded(0, 255, fill=255), padded(0, 7, 255)) == (0, 255, 255)


def test_masks_in_the_alpha_channel_or_as_jpeg_need_saying_so(read):
    shape = np.array(drawing())[..., 3]
    cases = [
        (encoded(drawing(), "PNG"), {"channel": "alpha"}, shape),
        (encoded(Image.fromarray(shape).convert("RGB"), "JPEG"), {"threshold": 128}, shape // 255),
        (encoded(Image.fromarray(shape), "WEBP"), {"threshold": 128}, shape // 255),
    ]
    for content, options, expected in cases:
        with pytest.raises(fr.DataError, match=rf"Mask\({next(iter(options))}="):
            mask_of(read, content)
        assert (mask_of(read, content, **options) == expected).all()
