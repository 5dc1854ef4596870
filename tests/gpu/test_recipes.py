"""Whole recipes on DALI, beside the engine, which other tests hold to torchvision."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from albums import album, assert_close, assert_same_batches, jpeg, loaders, undecodable
from pictures import encoded, picture

import fastread as fr
from fastread import aug

pytestmark = pytest.mark.usefixtures("back_end")
NORMAL = {"mean": fr.IMAGENET_MEAN, "std": fr.IMAGENET_STD}


@pytest.fixture
def path(tmp_path):
    return album(tmp_path / "a", [jpeg(n, orientation=1 + n % 8) for n in range(16)])


@pytest.mark.parametrize(
    "image",
    [
        fr.Image(48, resize=56, crop="center"),
        fr.Image((40, 90), resize=(30, 70), crop="patch", flip="both", fill=80),
        fr.Image(64, crop="patch", padding=20, flip="all", layout="CHW"),
        fr.Image(150, crop="patch", flip="vertical", fill=200, channels=1),
        fr.Image(50, crop="pad", flip="all", fill=30),
        fr.Image(32, crop="random", dtype="bfloat16", **NORMAL),
    ],
    ids=repr,
)
@pytest.mark.parametrize("smooth", [True, False])
def test_every_framing_of_every_orientation_is_the_engines(path, image, smooth):
    ours, theirs = loaders(path, image, 8, epochs=2, smooth_chroma=smooth)
    assert_same_batches(ours, theirs, image.std or 1, levels=2 if smooth else 8)
    assert ours.stats()["cpu_decoded"] == 0


# The tolerances of docs/gpu.md: the mean gap of an image, in levels, given the same input.
STEPS = {
    aug.Brightness((0.2, 1.8)): 0.1,
    aug.Contrast((0.2, 1.8)): 1,
    aug.Saturation((0, 2)): 0.1,
    aug.Gray(): 0.1,
    aug.Sharpness((0, 4)): 0.1,
    aug.Hue((-0.5, 0.5)): 0.1,
    aug.Posterize((0, 7)): 0,
    aug.Solarize((0, 256)): 0,
    aug.Invert(): 0,
    aug.AutoContrast(): 0.1,
    aug.Equalize(): 1,
    aug.Blur((0.1, 4)): 0.5,
    aug.Rotate((-180, 180)): 1.5,
    aug.Shear(x=(-20, 20), y=(-20, 20)): 1.5,
    aug.Translate(x=(-0.3, 0.3), y=(-0.3, 0.3)): 1.5,
    aug.Erase(value=(10, 20, 30)): 0,
}


@pytest.mark.parametrize(("step", "levels"), STEPS.items(), ids=lambda value: repr(value)[:24])
def test_each_step_does_to_dalis_pixels_what_the_engine_does(path, step, levels):
    """The engine gets the pixels that DALI has decoded, so only the step itself can differ."""
    image = fr.Image((96, 112), crop="center", key="image", device="gpu")
    plain, ours = (
        fr.Loader(fr.tfrecords(path, replace(image, augment=steps)), 16) for steps in ([], [step])
    )
    decoded = fr.table({"image": next(iter(plain)).numpy()}, fr.Image(key="image", augment=[step]))
    (expected,) = fr.Loader(decoded, 16)
    assert_close(next(iter(ours)), expected, levels=levels)
    assert ours.stats()["cpu_decoded"] == 0
    assert (expected != plain.batch(0).numpy()).any(axis=(1, 2, 3)).mean() > 0.8


@pytest.mark.parametrize("channels", [1, 3])
def test_flat_and_dull_images_are_equalised_and_stretched_as_by_the_engine(tmp_path, channels):
    ramp = np.tile(np.arange(100, 132, dtype=np.uint8), (32, 1))
    spot = np.full((32, 32), 200, np.uint8)
    spot[:8, :8] = 40
    images = [ramp, spot, spot * 0 + 77, spot // 200 * 255]
    path = album(tmp_path / "a", [encoded(PIL.Image.fromarray(each), "JPEG") for each in images])
    steps = [aug.OneOf([aug.Equalize(), aug.AutoContrast(), aug.Contrast((0.5, 0.5))])]
    assert_same_batches(*loaders(path, fr.Image(channels=channels, augment=steps), 4, epochs=8))


POLICIES = [
    [aug.RandAugment(2, 9), aug.Erase(p=0.25)],
    [aug.RandAugment(2, 9, style="timm", spread=0.5)],
    [aug.TrivialAugment()],
    [aug.AutoAugment()],
    [aug.ColorJitter((0.6, 1.4), (0.6, 1.4), (0.8, 1.2), (-0.1, 0.1)), aug.Blur((0.1, 2), p=0.5)],
]


@pytest.mark.parametrize("steps", POLICIES, ids=range(len(POLICIES)))
def test_a_policy_runs_on_dali_with_the_engines_draws(path, steps):
    image = fr.Image(96, crop="random", flip=True, augment=steps, dtype="float32", layout="CHW")
    ours, theirs = loaders(path, image, 16, epochs=6, shuffle=True)
    pairs = zip(ours, theirs, strict=True)
    gaps = np.concatenate([abs(a["image"].numpy() - b["image"]).mean((1, 2, 3)) for a, b in pairs])
    assert gaps.mean() <= 2
    assert gaps.max() <= 10
    assert ours.stats()["cpu_decoded"] == 0


@pytest.mark.parametrize("channels", [1, 4])
def test_gray_and_transparent_images_are_augmented_too(path, channels):
    steps = [aug.TrivialAugment(), aug.Erase(value=9, p=0.5)]
    image = fr.Image(64, crop="random", channels=channels, augment=steps)
    assert_same_batches(*loaders(path, image, 16, epochs=3), levels=10 if channels == 1 else 0)


@pytest.mark.parametrize(
    "step",
    [
        aug.Noise((5, 20), p=0.5),
        aug.Erase(value="noise", p=0.5),
        aug.Compose([aug.Invert()] * 13, p=0.5),
        aug.Compose([aug.Erase(area=(0.02, 0.05), value=n) for n in range(5)], p=0.5),
    ],
    ids=["noise", "erased with noise", "many steps", "many erasures"],
)
def test_the_engine_does_the_images_that_draw_what_dali_cannot(path, step):
    image = fr.Image(24, crop="random", copies=3, augment=[step], dtype="float32", layout="CHW")
    ours, theirs = loaders(path, image, 8)
    plain = np.concatenate([b["image"] for b in loaders(path, replace(image, augment=()), 8)[1]])
    found, expected = (np.concatenate([b["image"] for b in each]) for each in (ours, theirs))
    drawn = (expected != plain).any(axis=(2, 3, 4))
    assert 0 < drawn.sum() == ours.stats()["cpu_decoded"] < drawn.size
    assert (found[drawn] == expected[drawn]).all()
    assert_close(found, expected)


def test_copies_have_draws_of_their_own_whoever_decodes_them(tmp_path):
    contents = [*map(jpeg, range(6)), encoded(picture(90, 70), "PNG")]
    image = fr.Image(24, crop="random", flip=True, copies=5, augment=[aug.Invert(p=0.5)])
    ours, theirs = loaders(album(tmp_path / "a", contents), image, 4, shuffle=True)
    assert_same_batches(ours, theirs)
    assert ours.stats()["cpu_decoded"] == 5
    copies = ours.source[2]["image"]
    assert (copies.shape, copies[4].shape) == ((5, 24, 24, 3), (24, 24, 3))
    assert (copies[4].numpy() == copies.numpy()[4]).all()


@pytest.mark.parametrize("copies", [None, 2])
def test_clips_are_framed_alike(tmp_path, copies):
    clips = [[jpeg(10 * n + k, (60, 50)) for k in range(2 + n)] for n in range(5)]
    image = fr.Image(24, crop="random", flip=True, frames=3, pad_frames=True, copies=copies)
    assert_same_batches(*loaders(album(tmp_path / "a", clips), image, 3))


def test_raw_pixels_are_framed_by_the_engine_even_if_they_look_like_a_jpeg(tmp_path):
    contents = [jpeg(n, (20, 20)).ljust(32 * 32 * 3, b"\0") for n in range(4)]
    image = fr.Image(32, raw=(32, 32, 3), crop="patch", padding=4)
    assert_same_batches(*loaders(album(tmp_path / "a", contents), image, 4), levels=0)


def test_patches_of_two_scales_cover_the_same_ground_across_devices(tmp_path):
    with fr.Writer(tmp_path / "a") as writer:
        for n in range(6):
            writer.write({"large": jpeg(n, (128, 96)), "small": jpeg(n, (64, 48))})

    def batch(device):
        large = fr.Image(32, crop="patch", device=device, smooth_chroma=True)
        features = {"large": large, "small": fr.Image(16, crop="patch")}
        return next(iter(fr.Loader(fr.tfrecords(tmp_path / "a", features), 6)))

    ours, theirs = batch("gpu"), batch("cpu")
    assert_close(ours["large"], theirs["large"])
    assert (ours["small"] == theirs["small"]).all()


@pytest.mark.parametrize(
    ("options", "loading"),
    [
        ({}, {}),
        ({"dtype": "float16", "layout": "CHW", "copies": 2, **NORMAL}, {}),
        ({"dtype": "bfloat16", "cpu_share": 0.5}, {"on_error": "skip"}),
        (
            {"dtype": "float32", "augment": [aug.Erase()]},
            {"remainder": "pad", "on_error": "replace"},
        ),
    ],
    ids=range(4),
)
@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_mixup_has_the_engines_partners_boxes_and_targets(tmp_path, options, loading):
    contents = [undecodable(n) if loading and n == 4 else jpeg(n) for n in range(17)]
    path = album(tmp_path / "a", contents)
    image = fr.Image((24, 40), key="image", crop="random", smooth_chroma=True, **options)
    mixup = fr.Mixup(17, alpha=0.8, cutmix=1.0, p=0.8)

    def loader(device):
        row = (replace(image, device=device), image, fr.Int64(key="n"), fr.Valid())
        return fr.Loader(fr.tfrecords(path, row), 7, epochs=5, mixup=mixup, **loading)

    for ours, theirs in zip(loader("gpu"), loader("cpu"), strict=True):
        assert_close(ours[0], theirs[0], image.std or 1)
        assert all((a == b).all() for a, b in zip(ours[1:], theirs[1:], strict=True))


def test_the_engines_rows_are_rounded_to_bfloat16_as_it_rounds_them(path):
    image = fr.Image(16, dtype="bfloat16", mean=-256, std=1, cpu_share=1)
    assert_same_batches(*loaders(path, image, 8), levels=0)
