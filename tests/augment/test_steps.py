"""With a fixed amount, each step gives what torchvision or timm gives for a Pillow image."""

import math

import numpy as np
import PIL.Image
import pytest
from augmenting import HEIGHT, WIDTH, augmented, draws, interior, recipe_key
from pictures import gap, picture

import fastread as fr
from fastread import aug

FACTORS = (0, 0.1, 0.73, 1, 1.27, 1.9, 6)
MODES = pytest.mark.parametrize("mode", ["RGB", "L"])


def pictures(mode):
    """A picture with all levels, a dull one, pure noise, and one of a single colour."""
    noise = np.random.default_rng(1).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    images = [picture(), picture(seed=2).point(lambda level: 60 + level // 3)]
    images += [PIL.Image.fromarray(noise), PIL.Image.new("RGB", (WIDTH, HEIGHT), (200, 30, 90))]
    return [image.convert(mode) for image in images]


def blur(v2, image, sigma):
    return v2.functional.gaussian_blur(image, [2 * math.ceil(3 * sigma) + 1] * 2, [sigma] * 2)


@pytest.mark.parametrize(
    ("step", "function", "amounts", "mode", "bound"),
    [
        (step, function, amounts, mode, bound)
        for step, function, amounts, modes, bound in [
            (aug.Brightness, "adjust_brightness", FACTORS, "RGB L", 1),
            (aug.Contrast, "adjust_contrast", FACTORS, "RGB L", 1),
            (aug.Saturation, "adjust_saturation", FACTORS, "RGB", 1),
            (aug.Sharpness, "adjust_sharpness", FACTORS, "RGB L", 2),
            (aug.Hue, "adjust_hue", (-0.5, -0.1, -0.001, 0, 0.03, 0.25, 0.5), "RGB", 2),
            (aug.Posterize, "posterize", range(1, 9), "RGB L", 0),
            (aug.Solarize, "solarize", (0, 2, 100.5, 128, 255, 256), "RGB L", 0),
        ]
        for mode in modes.split()
    ],
)
def test_a_colour_step_is_torchvision_s(tmp_path, v2, step, function, amounts, mode, bound):
    for image in pictures(mode):
        for amount in amounts:
            theirs = getattr(v2.functional, function)(image, amount)
            assert gap(augmented(tmp_path, image, step((amount, amount)))[0], theirs).max() <= bound


@MODES
def test_a_step_with_no_amount_is_torchvision_s(tmp_path, v2, mode):
    for image in pictures(mode):
        for step, theirs in [
            (aug.AutoContrast(), v2.functional.autocontrast(image)),
            (aug.Equalize(), v2.functional.equalize(image)),
            (aug.Invert(), v2.functional.invert(image)),
            (aug.Gray(), v2.functional.rgb_to_grayscale(image, len(mode))),
            (aug.Identity(), image),
        ]:
            assert gap(augmented(tmp_path, image, step)[0], theirs).max() <= 1, step


@MODES
def test_blur_is_torchvision_s_with_a_kernel_of_three_sigmas(tmp_path, v2, mode):
    for image in pictures(mode):
        for sigma in (0.1, 0.5, 1, 2, 5.5):
            ours = augmented(tmp_path, image, aug.Blur((sigma, sigma)))[0]
            assert gap(ours, blur(v2, image, sigma)).max() <= 2


@MODES
def test_the_steps_that_only_timm_has_are_timm_s(tmp_path, timm, mode):
    for image in pictures(mode):
        cases = [(aug.SolarizeAdd((n, n)), timm.solarize_add(image, n)) for n in (0, 1, 99, 128)]
        for step, theirs in [*cases, (aug.Posterize(0), timm.posterize(image, 0))]:
            assert gap(augmented(tmp_path, image, step)[0], theirs).max() == 0


@MODES
def test_noise_is_gaussian_and_differs_between_rows_and_channels(tmp_path, mode):
    flat = PIL.Image.new("L", (128, 128), 120).convert(mode)
    noise = augmented(tmp_path, flat, aug.Noise((20, 20)), rows=2) - 120.0
    assert abs(noise.mean()) < 0.5
    assert noise.std() == pytest.approx(20, rel=0.02)
    assert (abs(noise) > 40.5).mean() == pytest.approx(math.erfc(40.5 / 20 / 2**0.5), abs=0.005)
    planes = np.moveaxis(noise, 3, 1).reshape(-1, 128 * 128)
    assert abs(np.corrcoef(planes) - np.eye(len(planes))).max() < 0.04


def fixed(amount):
    return (amount, amount)


def degrees_of(slope):
    return math.degrees(math.atan(slope))


# Each step, with the arguments of torchvision's `rotate` or `affine`.
WARPS = [
    *((aug.Rotate(fixed(a)), {"angle": a}) for a in (-135, -9, 0, 0.5, 30, 90, 180, 300)),
    *((aug.Shear(x=fixed(a)), {"shear": [a, 0]}) for a in (-40, 12)),
    *((aug.Shear(y=fixed(a)), {"shear": [0, a]}) for a in (-12, 40)),
    (aug.Shear(fixed(20), fixed(-35)), {"shear": [20, -35]}),
    (aug.Shear(fixed(10), corner=True), {"shear": [10, 0], "center": [0, 0]}),
    (aug.Shear(y=fixed(0.3), slope=True), {"shear": [0, degrees_of(0.3)]}),
    (aug.Translate(x=fixed(0.3)), {"translate": [0.3 * WIDTH, 0]}),
    (aug.Translate(fixed(-0.1), fixed(0.25)), {"translate": [-0.1 * WIDTH, 0.25 * HEIGHT]}),
    (aug.Translate(fixed(-0.1), fixed(0.25), whole=True), {"translate": [-6, 11]}),
    (aug.Translate(fixed(3.5), fixed(-7), pixels=True), {"translate": [3.5, -7]}),
]


def warp(v2, arguments, fill=0):
    options = {"interpolation": v2.InterpolationMode.BILINEAR, "fill": fill}
    if "angle" in arguments:
        return lambda image: v2.functional.rotate(image, **arguments, **options)
    still = {"angle": 0, "translate": [0, 0], "scale": 1, "shear": [0, 0]}
    return lambda image: v2.functional.affine(image, **still | arguments, **options)


@MODES
@pytest.mark.parametrize(("step", "arguments"), WARPS, ids=str)
def test_a_geometric_step_is_torchvision_s_away_from_the_border(
    tmp_path, v2, step, arguments, mode
):
    inside = interior(warp(v2, arguments))
    assert inside.mean() > 0.3
    for image in pictures(mode)[::2]:
        gaps = gap(augmented(tmp_path, image, step, fill=77)[0], warp(v2, arguments, 77)(image))
        assert gaps[inside].max() <= 1
        # All but a thin line along the border agrees, so the fill is right too.
        assert (gaps > 1).mean() < 0.08


def test_quarter_turns_and_whole_shifts_blend_no_pixels(tmp_path):
    image = picture(40, 40)
    for turns in (-1, 1, 2, 3):
        ours = augmented(tmp_path, image, aug.Rotate(fixed(90 * turns)))[0]
        np.testing.assert_array_equal(ours, np.rot90(image, turns))
    ours = augmented(tmp_path, image, aug.Translate(y=fixed(0.11), whole=True))[0]
    np.testing.assert_array_equal(ours, np.pad(image, ((4, 0), (0, 0), (0, 0)))[:40])


def test_a_chain_of_tables_is_that_of_torchvision_in_either_order(tmp_path, v2):
    links = [
        (aug.Solarize(150), lambda image: v2.functional.solarize(image, 150)),
        (aug.AutoContrast(), v2.functional.autocontrast),
        (aug.Posterize(5), lambda image: v2.functional.posterize(image, 5)),
        (aug.Equalize(), v2.functional.equalize),
        (aug.Invert(), v2.functional.invert),
    ]
    for chain in (links, links[::-1]):
        theirs = picture()
        for _, function in chain:
            theirs = function(theirs)
        assert (
            gap(augmented(tmp_path, picture(), [step for step, _ in chain])[0], theirs).max() <= 1
        )


def test_a_chain_of_colour_and_geometry_is_within_the_sum_of_its_bounds(tmp_path, v2):
    turn, shift = warp(v2, {"angle": 20}), warp(v2, {"translate": [5, 0]})
    steps = [
        aug.Contrast(fixed(0.7)),
        aug.Blur(fixed(1)),
        aug.Rotate(fixed(20)),
        aug.Translate(fixed(5), pixels=True),
        aug.Saturation(fixed(0.5)),
        aug.Invert(),
    ]
    theirs = shift(turn(blur(v2, v2.functional.adjust_contrast(picture(), 0.7), 1)))
    theirs = v2.functional.invert(v2.functional.adjust_saturation(theirs, 0.5))
    inside = interior(lambda image: shift(turn(image)))
    gaps = gap(augmented(tmp_path, picture(), steps)[0], theirs)[inside]
    assert gaps.max() <= 5
    assert gaps.mean() < 1


def test_steps_follow_the_crop_and_the_flip(tmp_path, v2):
    options = {"size": (30, 40), "crop": "random", "flip": True, "rows": 6}
    plain = augmented(tmp_path, picture(), [], **options)
    steps = [aug.Equalize(), aug.Translate(fixed(3), pixels=True)]
    for ours, framed in zip(augmented(tmp_path, picture(), steps, **options), plain, strict=True):
        theirs = v2.functional.equalize(PIL.Image.fromarray(framed))
        assert gap(ours, warp(v2, {"translate": [3, 0]})(theirs)).max() <= 1


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_normalising_comes_after_the_steps_and_before_erasing(tmp_path, dtype, layout):
    steps = [aug.RandAugment(2, 9)]
    levels = augmented(tmp_path, picture(), steps, rows=20)
    expected = (levels - np.float32(fr.IMAGENET_MEAN)) / np.float32(fr.IMAGENET_STD)
    steps.append(aug.Erase(value=(7, 0, -1.5), p=0.7))
    drawn = draws(steps, [recipe_key(row) for row in range(20)])
    boxes = [(row, op[1:]) for row, ops in enumerate(drawn) for op in ops if op[0] == "erase"]
    assert 8 < len(boxes) < 20
    for row, (left, top, right, bottom) in boxes:
        expected[row, top:bottom, left:right] = (7, 0, -1.5)
    scaling = {"mean": fr.IMAGENET_MEAN, "std": fr.IMAGENET_STD}
    ours = augmented(tmp_path, picture(), steps, rows=20, dtype=dtype, layout=layout, **scaling)
    ours = np.moveaxis(ours, 1, 3) if layout == "CHW" else ours
    np.testing.assert_allclose(ours, expected, atol=2e-3 if dtype == "float16" else 1e-5)


@pytest.mark.parametrize(("dtype", "value"), [("uint8", 255), ("uint16", 65535)])
def test_erase_writes_its_value_in_an_integer_dtype(tmp_path, dtype, value):
    step = aug.Erase(value=value)
    [[(_, left, top, right, bottom)]] = draws(step, [recipe_key(0)])
    expected = np.array(picture(), dtype)
    expected[top:bottom, left:right] = value
    np.testing.assert_array_equal(augmented(tmp_path, picture(), step, dtype=dtype)[0], expected)


def test_erasing_with_noise_writes_standard_normal_samples(tmp_path):
    white = PIL.Image.new("RGB", (128, 128), "white")
    ours = augmented(tmp_path, white, aug.Erase(value="noise"), rows=8, dtype="float32")
    noise = ours[ours != 255]
    boxes = draws(aug.Erase(), [recipe_key(row) for row in range(8)], white.size)
    assert len(noise) == 3 * sum((r - left) * (b - top) for [(_, left, top, r, b)] in boxes)
    assert abs(noise.mean()) < 0.02
    assert noise.std() == pytest.approx(1, abs=0.02)
    assert (abs(noise) > 2).mean() == pytest.approx(0.0455, abs=0.005)


def test_colour_steps_leave_alpha_and_geometric_steps_move_it(tmp_path):
    image = picture(40, 40, channels=4)
    steps = [aug.ColorJitter(0.4, 0.4, 0.2, 0.1), aug.Blur((1, 2)), aug.Equalize(), aug.Gray()]
    expected = augmented(tmp_path, image.convert("RGB"), steps)[0]
    ours = augmented(tmp_path, image, steps)[0]
    np.testing.assert_array_equal(ours, np.dstack([expected, image.getchannel("A")]))
    turned = augmented(tmp_path, image, aug.Rotate(fixed(90)))[0]
    np.testing.assert_array_equal(turned[..., 3], np.rot90(image.getchannel("A")))


def test_a_deep_image_keeps_its_fractions_only_if_it_is_just_erased(tmp_path):
    stored = np.arange(60, dtype=np.uint16).reshape(6, 10) * 1001
    PIL.Image.fromarray(stored).save(tmp_path / "deep.png")
    features = [
        fr.Image(channels=1, dtype="float32", augment=step)
        for step in (aug.Erase(p=0), aug.Invert(p=0))
    ]
    erased, recoloured = fr.files([tmp_path / "deep.png"], features)[0]
    np.testing.assert_allclose(erased[..., 0], stored / 257, atol=1e-4)
    np.testing.assert_array_equal(recoloured[..., 0], stored >> 8)


@pytest.mark.parametrize("size", [(1, 1), (2, 1), (1, 9), (33, 3)], ids=str)
def test_the_strongest_amounts_work_on_the_smallest_images(tmp_path, size):
    """A picture of one gray level, with that level as its fill, must stay as it is."""
    steps = [
        aug.Blur(fixed(32)),
        aug.Sharpness(fixed(100)),
        aug.Contrast(fixed(100)),
        aug.Saturation(fixed(100)),
        aug.Hue(fixed(0.5)),
        aug.Rotate((-360, 360)),
        aug.Shear(fixed(80), fixed(80)),
        aug.Shear(fixed(-5), fixed(-5), slope=True, corner=True),
        aug.Translate(fixed(2**16), fixed(-(2**16)), pixels=True),
    ]
    gray, erase = PIL.Image.new("RGB", size, (90, 90, 90)), aug.Erase((0, 1), (1e-6, 1e6), 90)
    for recipe in (aug.OneOf(steps, n=63), *(aug.OneOf(step, n=63) for step in steps)):
        assert (augmented(tmp_path, gray, [recipe, erase], rows=3, fill=90) == 90).all(), recipe
