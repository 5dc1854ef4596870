"""Bad steps are refused when they, or their Image, are made. The engine checks a plan again."""

import math

import numpy as np
import pytest
from augmenting import draws, draws_of_nodes

import fastread as fr
from fastread import aug

NAN = math.nan
NAMES = {"fr": fr, "np": np, "nan": NAN, "inf": math.inf, "Image": fr.Image} | vars(aug)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Rotate(30)", "write (-30, 30) for a spread, or (30, 30) to fix it"),
        ("Brightness(0.4)", "write (0.6, 1.4) for a spread, or (0.4, 0.4) to fix it"),
        ("Contrast(1.5)", "write (0, 2.5) for a spread, or (1.5, 1.5) to fix it"),
        ("Blur(2.0)", "write (0, 2) for a spread, or (2, 2) to fix it"),
        ("Shear(y=np.float32(10))", "Shear's y must be a range"),
        ("Translate(10)", "for pixels, pass pixels=True"),
        ("Erase(0.25)", "write (0.25, 0.25)"),
        ("Hue(nan)", "must be finite"),
        ("Rotate((0, nan))", "Rotate's degrees must be finite"),
        ("Rotate((0, 10**400))", "Rotate's degrees must be finite"),
        ("Noise((0, inf))", "must be finite"),
        ("Rotate((30, -30))", "write (-30, 30)"),
        ("Rotate((0, 90, 180))", "fr.aug.Choice"),
        ("Rotate('ab')", "must be (low, high)"),
        ("Rotate((0, '1'))", "must be a number"),
        ("Rotate((False, True))", "must be a number"),
        ("Rotate((0, 400))", "from -360 to 360"),
        ("Brightness((-0.2, 0.2))", "where 1 changes nothing"),
        ("Hue((-18, 18))", "divide degrees by 360"),
        ("Posterize(9)", "a whole number from 0 to 8"),
        ("Posterize((2.5, 4))", "a whole number from 0 to 8"),
        ("Solarize(300)", "from 0 to 256"),
        ("Solarize(0.5)", "multiply it by 255"),
        ("Solarize((0, 1))", "multiply it by 255"),
        ("Noise((0, 0.1))", "multiply it by 255"),
        ("SolarizeAdd((0, 129))", "from 0 to 128"),
        ("Blur((0, 33))", "from 0 to 32"),
        ("Shear()", "needs x=(low, high)"),
        ("Shear((0, 90))", "would become a line"),
        ("Shear(y=(-89, 0))", "from -80 to 80"),
        ("Shear((0, 10), slope=True)", "from -5 to 5"),
        ("Shear((0, 10), corner='yes')", "True or False"),
        ("Translate((-4, 4))", "pass pixels=True"),
        ("Rotate(Choice([0, 720]))", "from -360 to 360"),
        ("Rotate(Normal(0, 1, -720, 0))", "from -360 to 360"),
        ("Choice([])", "1 to 256 numbers"),
        ("Choice(range(10**12))", "1 to 256 numbers"),
        ("Choice([Invert()])", "OneOf chooses between steps"),
        ("Normal(0, -1, 0, 1)", "at least 0"),
        ("Normal(0, 1, 1, 0)", "swap them"),
        ("Invert(p=1.5)", "Invert's p must be from 0 to 1"),
        ("RandAugment(p=nan)", "RandAugment's p must be from 0 to 1"),
        ("Erase(area=(0.1, 2))", "from 0 to 1"),
        ("Erase(aspect=(0, 1))", "Erase's aspect"),
        ("Erase(value='random')", "or 'noise'"),
        ("Erase(value=range(10**12))", "one for each channel"),
        ("Erase(value=nan)", "must be finite"),
        ("OneOf([])", "at least one step"),
        ("OneOf([Invert()], n=0)", "at least 1"),
        ("OneOf([Invert])", "write fr.aug.Invert(...)"),
        ("ColorJitter(-0.4)", "a spread of at least 0"),
        ("ColorJitter(hue=0.6)", "ColorJitter's hue must be from -0.5 to 0.5"),
        ("RandAugment(2, 31)", "at most 30"),
        ("RandAugment(2, 15, style='timm')", "at most 10"),
        ("RandAugment(2, 0.5)", "a whole number"),
        ("RandAugment(spread=0.5)", "pass style='timm'"),
        ("RandAugment(style='keras')", "'torchvision' or 'timm'"),
        ("AutoAugment('mnist')", "'imagenet', 'cifar10', 'svhn'"),
        ("Image(augment=RandAugment)", "write fr.aug.RandAugment(...)"),
        ("Image(augment=[lambda image: image])", "source.map("),
        ("Image(augment='rand-m9')", "as in [fr.aug.RandAugment(2, 9)]"),
        ("Image(augment=True)", "as in [fr.aug.RandAugment(2, 9)]"),
        ("Image(augment={Invert(), Gray()})", "a list of steps"),
        ("Image(augment=[[Invert()]])", "fr.aug.Compose"),
        ("Image(channels=1, augment=Hue((0, 0.1)))", "Hue needs colour"),
        ("Image(channels=1, augment=OneOf([Saturation((0, 1))]))", "pass channels=3"),
        ("Image(channels=1, augment=ColorJitter(0.4, 0.4, 0.2))", "only brightness and contrast"),
        ("Image(channels=1, augment=ColorJitter(hue=0.1))", "only brightness and contrast"),
        ("Image(dtype='uint16', augment=Rotate((0, 9)))", "use dtype='uint8' or a float"),
        ("Image(dtype='uint16', augment=RandAugment())", "RandAugment works on 8-bit pixels"),
        ("Image(augment=Erase(value='noise'))", "dtype='float32'"),
        ("Image(augment=Erase(value=0.5))", "a whole number from 0 to 255"),
        ("Image(augment=Erase(value=(0, 0, 256)))", "a whole number from 0 to 255"),
        ("Image(dtype='uint16', augment=Erase(value=-1))", "from 0 to 65535"),
        ("Image(dtype='float16', augment=Erase(value=1e5))", "from -65504 to 65504"),
        ("Image(channels=1, augment=Erase(value=(1, 2, 3)))", "one for each channel"),
        ("Image(augment=[Erase(), RandAugment()])", "put Erase at the end"),
        ("Image(augment=[OneOf([Erase(), Gray()]), Invert()])", "Invert could run after Erase"),
        ("Compose([Erase(), Identity(), Rotate((0, 1))])", "Rotate could run after Erase"),
        ("Shuffled([Invert(), Erase()])", "put Erase at the end"),
        ("OneOf([Invert(), Erase()], n=2)", "put Erase at the end"),
        ("OneOf([Compose([Invert(), Erase()])], n=2)", "put Erase at the end"),
        ("Image(augment=[Invert()] * 65)", "65 steps on one image, and the limit is 64"),
        ("OneOf([OneOf([Identity()], 9)], 8)", "72 steps on one image"),
        ("OneOf([Invert()], 2**62)", "the limit is 64"),
        ("RandAugment(65)", "at most 64"),
        ("OneOf([Invert()] * 10**6)", "the limit is 1024"),
        ("OneOf([OneOf([Invert()] * 40)] * 40)", "1641 steps in all"),
    ],
)
def test_the_error_names_the_cure(call, message):
    with pytest.raises((TypeError, ValueError)) as raised:
        eval(call, NAMES)
    assert message in str(raised.value)


def test_a_torchvision_transform_is_refused_by_name(v2):
    with pytest.raises(TypeError, match=r"cannot call ColorJitter.*source\.map"):
        fr.Image(augment=[v2.ColorJitter(0.4)])


def test_the_forms_that_are_meant_plainly_are_accepted():
    assert fr.Image(augment=aug.Invert()) == fr.Image(augment=[aug.Invert()])
    assert fr.Image(augment=None) == fr.Image(augment=[]) == fr.Image()
    assert aug.Rotate(np.float32([-1, 2])) == aug.Rotate([-1, 2]) == aug.Rotate((-1.0, 2.0))
    assert aug.Solarize(np.uint8(128)) == aug.Solarize((128, 128))
    last = [aug.OneOf([aug.Invert(), aug.Erase()]), aug.Shuffled([aug.Erase(), aug.Erase()])]
    assert len(fr.Image(augment=last).augment) == 2
    assert fr.Image(channels=1, augment=aug.ColorJitter(0.4, 0.4, 0, (0, 0))).augment


def nested(depth):
    return aug.Invert() if depth == 1 else aug.Compose([nested(depth - 1)])


def test_python_and_the_engine_both_allow_a_recipe_at_each_limit():
    assert draws(nested(8), 1) == [[("invert", 0)]]
    assert draws(aug.OneOf([aug.Invert()] * 1023, n=64), 1) == [[("invert", 0)] * 64]
    assert len(draws(aug.Shuffled([aug.Blur((32, 32))] * 64), 1)[0]) == 64
    with pytest.raises(ValueError, match="9 deep, and the limit is 8"):
        nested(9)


def between(low, high):
    return {"range": np.array([low, high], float)}


INVERT = {"kind": "invert"}
ERASE = aug.Erase()._node()


@pytest.mark.parametrize(
    "nodes",
    [
        [{"kind": "compose", "steps": [nested(8)._node()]}],
        [{"kind": "one_of", "n": 1, "steps": [INVERT] * 1024}],
        [{"kind": "one_of", "n": 2**62, "steps": [{"kind": "compose"}] * 4}],
        [{"kind": "one_of", "n": 1}],
        [{"kind": "shuffled", "steps": [{"kind": "compose"}] * 65}],
        [INVERT] * 65,
        [{"kind": "swirl"}],
        [INVERT | {"amount": between(0, 1)}],
        [INVERT | {"p": NAN}],
        [{"kind": "blur"}],
        [{"kind": "blur", "amount": between(0, 33)}],
        [{"kind": "blur", "amount": between(2, 1)}],
        [{"kind": "blur", "amount": between(0, NAN)}],
        [{"kind": "blur", "amount": between(0, 1) | {"normal": np.array([NAN, 1])}}],
        [{"kind": "posterize", "amount": {"choices": np.array([1.5])}}],
        [{"kind": "shear", "x": between(0, 90)}],
        [{"kind": "translate", "y": between(0, 2)}],
        [ERASE | {"aspect": np.array([0, 1])}],
        [ERASE | {"value": np.array([256])}],
        [ERASE | {"value": np.array([1, 2])}],
        [ERASE | {"value": None}],
    ],
)
def test_the_engine_refuses_a_plan_that_python_would_not_make(nodes):
    with pytest.raises(ValueError, match="build the dataset again"):
        draws_of_nodes(nodes, dtype="uint8")
