"""`Loader(cache=)` changes no batch and no error. The oracle is the loader without it."""

import gzip
import itertools
import os
import pickle
import warnings

import numpy as np
import pytest
from pictures import encoded, picture, upright
from PIL import Image
from tars import tar_of
from test_image_formats import FILES, FIRST_SCAN_ONLY, RGB, RGBA

import fastread as fr

MIB = 2**20
CACHE = 64 * MIB
SERIAL = itertools.count(1)
CROP = fr.Image(12, crop="random", flip=True)
PHOTOS = [encoded(picture(100, 80, seed), "JPEG") for seed in range(12)]
DEEP = Image.fromarray(np.array(RGB, np.uint16)[..., 0] * 256 + 200)
KINDS = {
    **FILES,
    "jpeg-first-scan-only": FIRST_SCAN_ONLY,
    "jpeg-turned": encoded(RGB, "JPEG", orientation=5),
    **{
        f"jpeg-large-{s}": encoded(picture(331, 297), "JPEG", subsampling=s)
        for s in ("4:4:4", "4:2:2", "4:2:0")
    },
    "tiff": encoded(RGB, "TIFF", compression="tiff_lzw", strip_size=900),
    "tiff-alpha": encoded(RGBA, "TIFF"),
    "tiff-16-bit": encoded(DEEP, "TIFF"),
    "tiff-palette": encoded(RGB.convert("P"), "TIFF"),
    "avif": encoded(RGBA, "AVIF", speed=10),
    "ppm": encoded(RGB, "PPM"),
    "pgm-16-bit": encoded(DEEP, "PPM"),
}


def table(contents, features, **columns):
    return fr.table({"image": list(contents), **columns}, features)


def plain(batch):
    """Returns nested lists and bytes, which compare bit for bit."""
    if isinstance(batch, dict):
        return plain(list(batch.values()))
    if isinstance(batch, fr.Ragged):
        return plain([batch.values, batch.row_splits])
    if isinstance(batch, list | tuple):
        return [plain(each) for each in batch]
    array = np.asarray(batch)
    return [array.dtype.name, array.shape, array.tobytes()]


def compare(source, cache=CACHE, epochs=3, batch_size=4, **options):
    """Checks the batches and errors with a cache against those without, and returns the stats."""
    found = []
    # With a size of its own, it shares nothing with a loader of an earlier test.
    for size in (None, cache and cache + next(SERIAL)):
        loader = fr.Loader(source, batch_size, epochs=epochs, cache=size, **options)
        with loader, warnings.catch_warnings():
            warnings.simplefilter("ignore", fr.DataWarning)
            found.append((plain(list(loader)), list(map(str, loader.errors))))
    assert found[0][0]
    assert found[1] == found[0]
    return loader.stats()


def outcomes(source, cache):
    """Returns the pixels or the error of each row in each of 8 epochs."""
    loader = fr.Loader(source, 1, cache=cache)
    found = []
    for step in range(8 * len(source)):
        try:
            found.append(plain(loader.batch(step)))
        except fr.DataError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize(
    "options",
    [
        {"crop": "random", "flip": "all"},
        {"crop": "random", "area": (0.001, 0.02), "channels": 1},
        {"crop": "random", "channels": 4, "interpolation": "bicubic"},
        {"crop": "random", "background": (9, 99, 199), "dtype": "float32"},
        {"crop": "random", "copies": 3, "channels": 4},
        {"crop": "patch", "padding": 3, "flip": "all"},
        {"crop": "patch", "background": 255, "orient": False},
        {"crop": "center", "resize": 17, "layout": "CHW", "dtype": "float16"},
        {"crop": "pad", "interpolation": "nearest"},
        {"crop": "random", "augment": [fr.aug.RandAugment(2, 9)]},
    ],
    ids=str,
)
def test_every_kind_of_file_gives_the_same_batches(options):
    source = table(KINDS.values(), {"image": fr.Image(11, **options)})
    stats = compare(source, epochs=12, shuffle=True)
    assert stats["cache_hits"] > 5 * stats["cache_misses"] > 0


def test_whole_images_from_the_cache_are_pillows():
    contents = [PHOTOS[0], FILES["png-turned"], FILES["bmp-P"], FILES["png-L"]]
    loader = fr.Loader(table(contents, {"image": fr.Image()}), 1, epochs=3, cache=CACHE)
    for batch, content in zip(loader, contents * 3, strict=True):
        assert np.array_equal(batch["image"][0], upright(content))
    assert loader.stats()["cache_hits"] >= 4


def test_the_corpus_gives_the_same_batches_and_errors(shared):
    source = fr.files(sorted((shared / "corpus/images").iterdir()), CROP)
    assert compare(source, 256 * MIB, epochs=6, on_error="skip")["cache_hits"] > 100


def test_one_file_is_kept_for_each_scale_and_form_that_is_asked_for():
    content = encoded(picture(400, 400), "JPEG")
    sizes = (400, 60, 30, 15)  # These decode at 1, 1/2, 1/4 and 1/8.
    features = [fr.Image(n, key="image", channels=c) for n in sizes for c in (1, 3, 4)]
    stats = compare(table([content], features), threads=1)
    pixels = (400**2 + 200**2 + 100**2 + 50**2) * (3 + 3 + 4)
    assert stats["cache_misses"] == 12
    assert pixels < stats["cache_bytes"] < pixels + 12 * 400


def test_masks_deep_images_and_clips_are_the_same():
    rng = np.random.default_rng(0)
    classes = Image.fromarray(rng.integers(5, size=(45, 67), dtype=np.uint8))
    masks = [encoded(classes.convert("P"), "PNG"), encoded(classes, "TIFF"), encoded(DEEP, "PNG")]
    features = {
        "image": fr.Image(20, crop="random", flip=True, dtype="uint16", channels=1),
        "mask": fr.Mask(dtype="int32"),
    }
    # Read as an image too, a palette file gives colours and not its indices.
    assert compare(table(masks[::-1], features, mask=masks))["cache_hits"]
    clips = [PHOTOS[:5], PHOTOS[3:9]]
    for feature in (fr.Image(9, crop="random", frames=3), fr.Sequence(fr.Image(9))):
        assert compare(table(clips, {"image": feature}))["cache_hits"]


def test_a_tensor_that_is_stored_as_an_image_is_the_same():
    tensor = fr.Tensor("uint16", (45, 67, 1), encoding="image")
    assert compare(table([encoded(DEEP, "PNG")], {"image": tensor}), threads=1)["cache_hits"]


def test_bare_pixels_take_no_room():
    source = table([bytes(range(48))], {"image": fr.Image(3, crop="patch", raw=(4, 4, 3))})
    stats = compare(source)
    assert (stats["cache_hits"], stats["cache_misses"], stats["cache_bytes"]) == (0, 0, 0)


def test_damage_outside_the_crop_is_no_error_with_a_cache_either():
    jpeg = encoded(picture(200, 200), "JPEG")
    tiff = encoded(picture(200, 200), "TIFF", compression="tiff_deflate", strip_size=6000)
    middle = len(tiff) // 2
    for damaged in (
        jpeg[: len(jpeg) // 2] + b"\xff\xd9",
        tiff[:middle] + b"\xff" * 999 + tiff[middle + 999 :],
    ):
        source = table([damaged] * 9, {"image": fr.Image(40, crop="patch")})
        expected = outcomes(source, None)
        assert {type(outcome) for outcome in expected} == {str, list}
        assert outcomes(source, CACHE) == expected


@pytest.mark.parametrize("name", ["jpeg-large-4:2:0", "jpeg-restarts", "jpeg-progressive", "tiff"])
def test_mangled_files_give_the_same_pixels_or_errors(name):
    sound, rng = np.frombuffer(KINDS[name], np.uint8), np.random.default_rng(0)
    mangled = np.tile(sound, (60, 1))
    mangled[np.arange(60), rng.integers(len(sound), size=60)] = rng.choice([0, 7, 255], 60)
    image = fr.Image(16, crop="random", max_pixels=10**6)
    source = table(map(bytes, mangled), {"image": image})
    assert outcomes(source, CACHE) == outcomes(source, None)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "GIF"])
def test_a_picture_only_in_alpha_is_refused_at_every_crop_and_epoch(kind):
    rng = np.random.default_rng(0)
    pixels = rng.choice(np.uint8([93, 107]), (40, 40, 1)).repeat(4, 2)
    pixels[0, 0], pixels[..., 3] = 100, rng.choice([0, 255], (40, 40))
    image = Image.fromarray(pixels)
    if kind == "GIF":
        image = Image.fromarray(np.where(pixels[..., 3], pixels[..., 0], 100).astype(np.uint8))
    content = encoded(image, kind, **({"transparency": 100} if kind == "GIF" else {}))
    source = table([content], {"image": fr.Image(9, crop="patch")})
    for cache in (None, CACHE):
        assert all("only in the alpha" in outcome for outcome in outcomes(source, cache))


def test_max_pixels_holds_for_an_image_that_is_cached():
    source = table(PHOTOS[:1], {"image": CROP})
    loader = fr.Loader(source, 1, cache=CACHE)
    list(loader)
    loader.set_source(source.with_features({"image": fr.Image(8, max_pixels=99)}))
    with pytest.raises(fr.DataError, match="claims to be 100 by 80 pixels"):
        list(loader)


def test_what_does_not_fit_is_decoded_and_nothing_is_evicted():
    source = table(PHOTOS, {"image": fr.Image(50, crop="patch")})
    assert compare(source, 2**17, shuffle=True)["cache_hits"]
    stats = compare(source, 2**17, epochs=50, threads=1)
    fitting = 2**17 // (100 * 80 * 3)
    assert stats["cache_bytes"] // (100 * 80 * 3) == fitting
    share = stats["cache_hits"] / (stats["cache_hits"] + stats["cache_misses"])
    assert share == pytest.approx(fitting / 12, abs=0.02)


def test_an_image_that_is_too_large_leaves_the_room_to_smaller_ones():
    # One channel would fit, but a colour file decodes to three.
    contents = [encoded(picture(300, 300), "PNG"), encoded(picture(600, 600), "PNG"), *PHOTOS[:2]]
    stats = compare(table(contents, {"image": fr.Image(50, channels=1)}), 2**17, threads=1)
    assert stats["cache_bytes"] // (100 * 80 * 3) == 2


def test_a_file_that_has_changed_gives_its_new_pixels(tmp_path):
    path = tmp_path / "picture.bmp"
    pictures = [picture(seed=seed) for seed in range(3)]
    path.touch()
    loader = fr.Loader(fr.files([path], fr.Image()), 1, cache=CACHE)
    for each in pictures * 2:
        each.save(path)
        os.utime(path, (1, 1))
        with loader:
            assert np.array_equal(next(iter(loader))[0], each)
    assert loader.stats()["cache_hits"] >= 3


def test_every_kind_of_source_is_cached(tmp_path):
    features = {"jpg": CROP}
    with fr.Writer(tmp_path / "plain") as writer:
        writer.write_batch({"jpg": PHOTOS})
    (tmp_path / "zipped").write_bytes(gzip.compress((tmp_path / "plain").read_bytes()))
    (tmp_path / "a.tar").write_bytes(tar_of({f"{n}.jpg": jpg for n, jpg in enumerate(PHOTOS)}))
    records, zipped = (fr.tfrecords(tmp_path / name, features) for name in ("plain", "zipped"))
    tar = fr.webdataset(tmp_path / "a.tar", features)
    for source in (
        records,
        zipped,
        tar,
        fr.mix([zipped, tar]),
        fr.zip(records, tar),
        records.take(lambda epoch, rng: rng.permutation(12)[:8]),
        records.map(lambda row, rng: row["jpg"][::-1]),
    ):
        stats = compare(source, epochs=6, shuffle=True)
        assert stats["cache_hits"] > stats["cache_misses"]


def test_later_sources_and_pickles_keep_the_cache_and_states_leave_it_out():
    source = table(PHOTOS, {"image": fr.Image(40, crop="random")})
    loader, other = fr.Loader(source, 5, cache=CACHE), fr.Loader(source, 5)
    with loader:
        assert plain(list(loader)) == plain(list(other))
    assert loader.state_dict() == other.state_dict()
    before = loader.stats()
    later = table(PHOTOS[::-1], {"image": fr.Image(60, crop="random")})
    loader.set_source(later)
    other.set_source(later)
    copy = pickle.loads(pickle.dumps(loader))
    assert plain(list(loader)) == plain(list(copy)) == plain(list(other))
    assert loader.stats()["cache_misses"] == before["cache_misses"]
    assert (copy.stats()["cache_misses"], copy.stats()["cache_bytes"]) == (0, before["cache_bytes"])
    assert f"cache={CACHE}" in repr(copy)


@pytest.mark.parametrize("framework", ["tf", "torch"])
def test_frameworks_use_the_cache(framework):
    source = table(PHOTOS, {"image": CROP})
    loader = fr.Loader(source, 4, shuffle=True, epochs=5, cache=CACHE)
    batches = list(getattr(fr, framework).dataset(loader))
    assert plain(batches) == plain(list(fr.Loader(source, 4, shuffle=True, epochs=5)))
    assert loader.stats()["cache_hits"] >= 3 * 12


@pytest.mark.parametrize(
    ("size", "error", "words"),
    [
        (True, TypeError, "cache, in bytes, must be a whole number"),
        (0.5, TypeError, "cache, in bytes, must be a whole number"),
        (float("inf"), TypeError, "cache, in bytes, must be a whole number"),
        ("8GB", TypeError, r"such as 8 \* 2\*\*30"),
        (-1, ValueError, "at least 0"),
        (32, ValueError, "cache is in bytes, and 32 is under 64 KiB"),
        (2**60, ValueError, "this machine or container has only"),
    ],
)
def test_a_size_that_cannot_be_meant_is_refused(size, error, words):
    with pytest.raises(error, match=words):
        fr.Loader(table(PHOTOS, {"image": CROP}), 4, cache=size)


def test_a_size_may_be_a_whole_float_or_zero():
    source = table(PHOTOS, {"image": CROP})
    assert compare(source, 1e7)["cache_hits"]
    assert compare(source, 0)["cache_misses"] == 0
