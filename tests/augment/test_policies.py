"""Policies draw the operations and amounts of torchvision's and timm's, equally often."""

import collections
import dataclasses
import math
import random
from itertools import product
from unittest import mock

import numpy as np
import oracles
import PIL.Image
import pytest
import scipy.stats
import torch
from augmenting import SIZE, STILL, augmented, draws, interior, matrix_of, recipe_key
from pictures import gap, picture

import fastread as fr
from fastread import aug
from fastread._plan import encode_plan

# The name of each operation, and of torchvision's function for it.
FUNCTIONS = {
    **{n: f"adjust_{n}" for n in ("brightness", "contrast", "saturation", "sharpness", "hue")},
    **{n: n for n in ("posterize", "solarize", "equalize", "invert")},
    "auto_contrast": "autocontrast",
}
NEUTRAL = {"posterize": 8, "solarize": 256, "solarize_add": 0} | dict.fromkeys(
    ("brightness", "contrast", "saturation", "sharpness"), 1
)


def plain(operations):
    """Drops what changes nothing, and gives a threshold as the lowest level that it inverts."""
    whole = [(op[0], math.ceil(op[1])) if op[0] == "solarize" else op for op in operations]
    return [op for op in whole if op != STILL and op[1] != NEUTRAL.get(op[0])]


class PillowRecorder:
    """Stands for a Pillow image, and notes the warps that it is given."""

    def __init__(self, size, notes):
        self.size, self.notes = size, notes

    def transform(self, size, method, inverse, *args, **options):
        forward = np.linalg.inv(matrix_of(("warp", *inverse)))
        self.notes.append(("warp", *forward[:2].ravel().round(9).tolist()))
        return self

    def rotate(self, degrees, *args, **options):
        """Pillow's own `rotate` makes the matrix, and calls `transform`."""
        image = PIL.Image.new("1", self.size)
        image.transform = self.transform
        image.rotate(degrees)
        return self


def torchvision_draws(v2, transform, count, size=SIZE):
    """Runs the transform with functions that note their amounts, and change no pixels."""
    notes = []
    recorder = PillowRecorder(size, notes)

    def noting(name):
        def note(image, **amount):
            notes.append((name, *(amount.values() or [0])))
            return image

        return note

    functions = mock.NonCallableMock([], **{f: noting(name) for name, f in FUNCTIONS.items()})
    functions.affine, functions.rotate = v2.functional.affine, v2.functional.rotate
    image = PIL.Image.new("L", size)
    image.transform = lambda *args, **options: recorder.transform(*args) and image
    image.rotate = lambda *args, **options: recorder.rotate(*args) and image
    torch.manual_seed(0)
    found = []
    with (
        mock.patch.object(v2._auto_augment, "F", functions),
        mock.patch.object(v2._color, "F", functions),
        mock.patch.object(transform, "_call_kernel", lambda f, *a, **k: f(*a, **k), create=True),
    ):
        for _ in range(count):
            transform(image)
            found.append(plain(notes))
            notes.clear()
    return found


def timm_draws(timm, config, count):
    notes = []
    transform = timm.rand_augment_transform(config)
    for op in transform.ops:
        name = op.aug_fn.__name__.replace("color", "saturation")
        if not name.startswith(("rotate", "shear", "translate")):
            op.aug_fn = lambda image, amount=0, name=name, **_: (
                notes.append((name, amount)) or image
            )
    random.seed(0)
    np.random.seed(0)
    found = []
    for _ in range(count):
        transform(PillowRecorder(SIZE, notes))
        found.append(plain(notes))
        notes.clear()
    return found


def our_draws(step, count, size=SIZE):
    return [plain(operations) for operations in draws(step, count, size)]


def numbered(*samples):
    """Replaces each operation by a number, which it shares with those that differ by rounding."""
    kinds, numbers = collections.defaultdict(list), {}
    for op in {op for sample in samples for operations in sample for op in operations}:
        known = kinds[op[0]]
        near = np.flatnonzero(abs(np.array(known) - op[1:]).max(1) < 1e-4) if known else []
        if len(near) == 0:
            known.append(op[1:])
        numbers[op] = (op[0], int(near[0]) if len(near) else len(known) - 1)
    return [[tuple(numbers[op] for op in ops) for ops in sample] for sample in samples]


def singly(sample):
    return [op for operations in sample for op in operations]


def equally_frequent(ours, theirs):
    """Tests each outcome by itself, and then all together. Rare ones are pooled for that."""
    counts = [collections.Counter(sample) for sample in (ours, theirs)]
    table = np.array([[count[outcome] for count in counts] for outcome in {*ours, *theirs}])
    share = len(theirs) / (len(ours) + len(theirs))
    binomial = scipy.stats.binom(table.sum(1), share)
    if np.minimum(binomial.cdf(table[:, 1]), binomial.sf(table[:, 1] - 1)).min() < 1e-6:
        return False
    rare = table.sum(1) * share < 5
    pooled = [*table[~rare], table[rare].sum(0) + 1]
    return scipy.stats.chi2_contingency(pooled).pvalue > 1e-3


def family_of(op):
    """An operation's name. A warp's is followed by which entries of its matrix have changed."""
    return (op[0], *(op[0] == "warp" and a != b for a, b in zip(op[1:], STILL[1:], strict=False)))


def alike_in_distribution(ours, theirs):
    """Compares the kinds of operation, and then their amounts, which may be continuous."""
    samples = (ours, theirs)
    if not equally_frequent(*([tuple(map(family_of, ops)) for ops in s] for s in samples)):
        return False
    if not equally_frequent(*([len(ops) for ops in s] for s in samples)):
        return False
    groups = collections.defaultdict(lambda: ([], []))
    for side, sample in enumerate(samples):
        for op in singly(sample):
            groups[family_of(op)][side].append(op[1:])
    return all(
        scipy.stats.ks_2samp(*(np.round(side, 6) for side in pair), method="asymp").pvalue.min()
        > 1e-4
        for pair in groups.values()
    )


@pytest.mark.parametrize("size", [(224, 224), (331, 97)])
def test_rand_augment_has_torchvision_s_operations_at_every_magnitude(v2, size):
    for magnitude in range(31) if size[0] == 224 else (9, 15, 30):
        theirs = torchvision_draws(v2, v2.RandAugment(50, magnitude), 5, size)
        ours, theirs = numbered(our_draws(aug.RandAugment(50, magnitude), 20, size), theirs)
        assert set(singly(ours)) == set(singly(theirs)), magnitude


@pytest.fixture(scope="module")
def their_rand_augment(v2):
    return torchvision_draws(v2, v2.RandAugment(2, 9), 6000)


def is_like(step, theirs):
    ours, theirs = numbered(our_draws(step, 30_000), theirs)
    return equally_frequent(ours, theirs) and equally_frequent(singly(ours), singly(theirs))


def test_rand_augment_draws_each_pair_as_often_as_torchvision_s(their_rand_augment):
    assert is_like(aug.RandAugment(2, 9), their_rand_augment)


@pytest.mark.parametrize(
    "wrong",
    [
        aug.Rotate((9, 9)),
        aug.Rotate(aug.Choice([-9, 9, 9])),
        aug.Rotate(aug.Choice([-10, 10])),
        aug.Rotate(aug.Choice([-9, 9]), p=0.7),
    ],
    ids=["no sign", "uneven signs", "bin", "chance"],
)
def test_one_wrong_step_would_be_noticed(their_rand_augment, wrong):
    [choice] = aug.RandAugment(2, 9).steps
    steps = [wrong if isinstance(step, aug.Rotate) else step for step in choice.steps]
    assert not is_like(dataclasses.replace(choice, steps=steps), their_rand_augment)


def test_trivial_augment_draws_as_torchvision_s(v2):
    theirs = torchvision_draws(v2, v2.TrivialAugmentWide(), 10_000)
    ours, theirs = numbered(our_draws(aug.TrivialAugment(), 40_000), theirs)
    assert set(ours) == set(theirs)
    assert equally_frequent(ours, theirs)
    assert equally_frequent(*([ops[0][0] if ops else "" for ops in s] for s in (ours, theirs)))


@pytest.mark.parametrize("policy", ["imagenet", "cifar10", "svhn"])
def test_auto_augment_draws_as_torchvision_s(v2, policy):
    transform = v2.AutoAugment(v2.AutoAugmentPolicy(policy))
    theirs = torchvision_draws(v2, transform, 3000)
    assert is_like(aug.AutoAugment(policy), theirs)
    ours, theirs = numbered(our_draws(aug.AutoAugment(policy), 5000), theirs)
    assert set(singly(ours)) == set(singly(theirs))
    # A sample of this size would miss a chance that is off by a tenth.
    [choice] = aug.AutoAugment(policy).steps
    assert [[step.p for step in pair.steps] for pair in choice.steps] == [
        [chance for _, chance, _ in pair] for pair in transform._policies
    ]


@pytest.mark.parametrize(
    "arguments", [(0.4, 0.4, 0.2, 0.1), (1.5, 0, (0.2, 0.3), (0, 0.5)), (None, (1, 1), 0.3, None)]
)
def test_color_jitter_draws_as_torchvision_s(v2, arguments):
    theirs = torchvision_draws(v2, v2.ColorJitter(*arguments), 2000)
    assert alike_in_distribution(our_draws(aug.ColorJitter(*arguments), 6000), theirs)


def test_timm_s_style_has_timm_s_operations_at_every_magnitude(timm):
    for magnitude in range(11):
        theirs = timm_draws(timm, f"rand-m{magnitude}-n60-inc1", 12)
        ours = our_draws(aug.RandAugment(60, magnitude, style="timm"), 30)
        ours, theirs = numbered(ours, theirs)
        assert set(singly(ours)) == set(singly(theirs)), magnitude


@pytest.mark.parametrize(("ops", "magnitude", "spread"), [(2, 9, 0.5), (2, 5, 4), (1, 10, 1)])
def test_timm_s_style_draws_as_timm_does(timm, ops, magnitude, spread):
    theirs = timm_draws(timm, f"rand-m{magnitude}-n{ops}-mstd{spread}-inc1", 10_000)

    def is_like_theirs(magnitude, spread):
        step = aug.RandAugment(ops, magnitude, style="timm", spread=spread)
        return alike_in_distribution(our_draws(step, 15_000), theirs)

    assert is_like_theirs(magnitude, spread)
    assert not is_like_theirs(magnitude, spread / 2)


@pytest.mark.parametrize(
    "ranges", [((0.02, 0.33), (0.3, 3.3)), ((0.5, 1), (1, 4)), ((0, 0.002), (0.1, 1))], ids=str
)
def test_erase_draws_as_torchvision_s_random_erasing(v2, ranges):
    transform, image = v2.RandomErasing(1, *ranges), torch.zeros(3, *SIZE[::-1])
    torch.manual_seed(0)
    theirs = [
        [("erase", p["j"], p["i"], p["j"] + p["w"], p["i"] + p["h"])]
        if p["v"] is not None and p["w"] * p["h"]
        else []
        for p in (transform.make_params([image]) for _ in range(2000))
    ]
    assert_same_boxes(our_draws(aug.Erase(*ranges), 10_000), theirs)


def test_erase_draws_as_timm_s_random_erasing():
    transform = oracles.timm_data("random_erasing").RandomErasing(0.25, mode="pixel", device="cpu")
    random.seed(0)
    theirs = []
    for _ in range(3000):
        erased = PIL.Image.fromarray(transform(torch.zeros(1, *SIZE[::-1]))[0].numpy() != 0)
        theirs.append([("erase", *box)] if (box := erased.getbbox()) else [])
    assert_same_boxes(our_draws(aug.Erase(value="noise", p=0.25), 10_000), theirs)


def assert_same_boxes(ours, theirs):
    def with_sides(sample):
        return [[(*op, op[3] - op[1], op[4] - op[2]) for op in ops] for ops in sample]

    assert alike_in_distribution(with_sides(ours), with_sides(theirs))
    corners = np.array([op[1:] for op in singly(ours)])
    assert (*corners[:, :2].min(0), *corners[:, 2:].max(0)) == (0, 0, *SIZE)


POLICIES = [
    aug.RandAugment(2, 9),
    aug.RandAugment(2, 9, style="timm", spread=0.5),
    aug.TrivialAugment(),
    aug.AutoAugment(),
    aug.AutoAugment("svhn", p=0.5),
    aug.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
]


def run_in_pillow(v2, timm, image, operations, *, only_warps=False):
    for op in operations:
        name, amount = op[:2]
        if name == "warp":
            inverse = np.linalg.inv(matrix_of(op))[:2].ravel().tolist()
            image = image.transform(image.size, PIL.Image.AFFINE, inverse, PIL.Image.BILINEAR)
        elif only_warps:
            continue
        elif name in ("solarize_add", "posterize"):
            image = getattr(timm, name)(image, int(amount))
        else:
            arguments = [] if name in ("auto_contrast", "equalize", "invert") else [amount]
            image = getattr(v2.functional, FUNCTIONS[name])(image, *arguments)
    return image


@pytest.mark.parametrize(
    ("policy", "mode"), [*product(POLICIES, ["RGB"]), *product(POLICIES[:-1], ["L"])], ids=str
)
def test_a_policy_s_pixels_are_those_of_the_operations_that_it_draws(
    tmp_path, v2, timm, policy, mode
):
    image = picture().convert(mode)
    drawn = draws(policy, [recipe_key(row) for row in range(100)], channels=len(mode))
    assert len({tuple(operations) for operations in drawn}) > 15
    for ours, ops in zip(augmented(tmp_path, image, policy, rows=100), drawn, strict=True):
        inside = interior(lambda i, ops=ops: run_in_pillow(v2, timm, i, ops, only_warps=True))
        gaps = gap(ours, run_in_pillow(v2, timm, image, ops))[inside]
        if len(ops) <= 1:
            assert gaps.max(initial=0) <= 2, ops
        else:  # A later step can turn a gap of one level into a large one, as Solarize does.
            assert (gaps > 4).sum() <= 0.02 * gaps.size, ops


@pytest.mark.parametrize("policy", POLICIES, ids=str)
def test_a_policy_is_its_steps_and_has_a_small_plan(tmp_path, policy):
    copy = aug.Compose(eval(repr(policy.steps), {"fr": fr}), p=policy.p)
    ours, expected = (augmented(tmp_path, picture(), step, rows=30) for step in (policy, copy))
    np.testing.assert_array_equal(ours, expected)
    assert len(encode_plan(policy._node())) < 8000
