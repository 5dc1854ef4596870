"""What steps draw depends only on the seed, the epoch and the row, and never changes."""

import collections
import hashlib
import itertools
import json
import pickle
import shutil

import numpy as np
import pytest
import stored_steps
import tensorflow as tf
from augmenting import draws, recipe_key
from pictures import picture
from support import FIXTURES, derive

import fastread as fr
from fastread import aug


def amounts(step, count=20_000):
    return np.array([operation[1] for [operation] in draws(step, count)])


def test_a_range_is_uniform_and_a_range_of_whole_numbers_includes_both_ends():
    quartiles = np.quantile(amounts(aug.Blur((1, 5))), [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quartiles, [1, 2, 3, 4, 5], atol=0.05)
    shares = np.bincount(amounts(aug.Posterize((2, 5))).astype(int)) / 20_000
    np.testing.assert_allclose(shares, [0, 0, 0.25, 0.25, 0.25, 0.25], atol=0.012)


def test_a_normal_amount_is_clipped_to_its_ends():
    sigmas = amounts(aug.Blur(aug.Normal(10, 2, 8, 14)))
    assert (sigmas.min(), sigmas.max()) == (8, 14)
    shares = [(sigmas == 8).mean(), (sigmas < 10).mean(), (sigmas == 14).mean()]
    np.testing.assert_allclose(shares, [0.1587, 0.5, 0.0228], atol=0.012)


A, B, C = aug.Invert(), aug.Equalize(), aug.Gray()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([aug.Invert(p=0), aug.Gray(p=1)], {"g": 1}),
        ([aug.Invert(p=0.5), aug.Gray(p=0.2)], {"": 0.4, "i": 0.4, "g": 0.1, "ig": 0.1}),
        (aug.Compose([A, B], p=0.3), {"": 0.7, "ie": 0.3}),
        (aug.OneOf([A, aug.Gray(p=0.5)], p=0.8), {"": 0.4, "i": 0.4, "g": 0.2}),
        (aug.OneOf([A, B], n=2), dict.fromkeys(["ii", "ie", "ei", "ee"], 1 / 4)),
        (aug.Shuffled([A, B, C]), {"".join(o): 1 / 6 for o in itertools.permutations("ieg")}),
    ],
    ids=str,
)
def test_steps_run_with_their_chances(steps, expected):
    initials = ("".join(name[0] for name, _ in ops) for ops in draws(steps, 20_000))
    shares = {key: count / 20_000 for key, count in collections.Counter(initials).items()}
    assert shares == pytest.approx(expected, abs=0.012)


def test_steps_and_axes_draw_apart():
    steps = [aug.Blur((1, 2)), aug.Blur((1, 2)), aug.Translate((0, 1), (0, 1)), aug.Erase()]
    rows = [(a[1], b[1], c[3], c[6], d[1]) for a, b, c, d in draws(steps, 5000)]
    assert abs(np.corrcoef(np.transpose(rows)) - np.eye(5)).max() < 0.05


def test_the_keys_are_those_of_the_manual():
    def step_key(list_key, family, ordinal):
        return derive(derive(derive(list_key, 1), family), ordinal)

    def unit(key):
        return (derive(key, 0) >> 11) / 2**53

    steps = [A, aug.Translate(y=(0, 8), pixels=True), aug.Blur((1, 3), p=0.5)]
    for key, found in zip(range(20), draws(steps, list(range(20))), strict=True):
        shift, blur = step_key(key, 0, 0), step_key(key, 2, 1)
        expected = [("invert", 0), ("warp", 1, 0, 0, 0, 1, 8 * unit(derive(derive(shift, 1), 1)))]
        if unit(blur) < 0.5:
            expected.append(("blur", 1 + 2 * unit(derive(derive(blur, 1), 0))))
        assert found == expected


def test_the_draws_of_every_step_are_those_of_earlier_releases():
    """They are rounded, since the last bit of a sine or a logarithm depends on the C library."""
    drawn = draws(stored_steps.STEPS, 2000)
    text = json.dumps([[(op[0], *(round(x, 4) + 0.0 for x in op[1:])) for op in o] for o in drawn])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "3c9d072a6cbabd2a"


def test_colour_steps_in_one_list_leave_geometry_and_erasing_as_in_the_other():
    def recipe(*colour):
        inner = aug.Compose([*colour, aug.Shear((-9, 9)), *colour], p=0.5)
        shuffled = aug.Shuffled([*colour, aug.Translate((0, 1)), *colour, aug.Rotate((0, 9))])
        return [*colour, aug.Rotate((-30, 30), p=0.7), *colour, inner, shuffled, aug.Erase(p=0.5)]

    coloured = draws(recipe(aug.ColorJitter(0.4, 0.4), aug.Blur((1, 2), p=0.5)), 200)
    kept = [[op for op in ops if op[0] in ("warp", "erase")] for ops in coloured]
    assert kept == draws(recipe(), 200) != coloured


@pytest.fixture
def paths(tmp_path):
    for n in range(24):
        picture(40 + n, 30, seed=n).save(tmp_path / f"{n:02}.png")
    return sorted(tmp_path.glob("*.png"))


def test_an_input_and_its_target_stay_aligned_and_another_view_does_not(paths):
    def image(steps, view=0):
        return fr.Image(20, crop="random", flip=True, augment=steps, view=view)

    turn = aug.Rotate((-30, 30))
    features = (image([turn]), image([aug.Invert(), aug.Invert(), turn]), image([turn], view=1))
    target, aligned, other = fr.files(paths, features)[:]
    np.testing.assert_array_equal(aligned, target)
    assert (other != target).any(axis=(1, 2, 3)).all()


def make_loader(paths, batch_size=4, **options):
    image = fr.Image(16, crop="random", flip=True, augment=stored_steps.STEPS, dtype="float32")
    return fr.Loader(fr.files(paths, image), batch_size, **{"shuffle": True, "seed": 7} | options)


def joined(batches):
    return np.concatenate([np.asarray(batch) for batch in batches])


@pytest.mark.parametrize("framework", ["numpy", "tf", "torch"])
def test_batches_are_the_same_at_any_thread_count_and_after_a_resume(paths, framework):
    def read(loader):
        return joined(loader if framework == "numpy" else getattr(fr, framework).dataset(loader))

    expected = joined(make_loader(paths, threads=1))
    for threads in (1, 2, 5):
        np.testing.assert_array_equal(read(make_loader(paths, threads=threads)), expected)
    first = make_loader(paths)
    batches = iter(first)
    next(batches), next(batches)
    resumed = make_loader(paths, batch_size=5)
    resumed.load_state_dict(json.loads(json.dumps(first.state_dict())))
    np.testing.assert_array_equal(read(resumed), expected[8:])


def test_a_row_s_key_follows_the_seed_the_epoch_and_the_view(paths):
    step = aug.Brightness((0, 1))
    picture().point(lambda _: 255).save(paths[0])
    loader = fr.Loader(fr.files(paths[:1] * 8, fr.Image(augment=step, view=3)), 8, seed=11)
    for epoch in range(2):
        factors = draws(step, [recipe_key(row, 3, 11, epoch) for row in range(8)])
        expected = [255 * factor for [(_, factor)] in factors]
        np.testing.assert_allclose(joined(loader)[:, 0, 0, 0], expected, atol=1)


def test_every_step_is_a_value_that_its_repr_and_a_pickle_make_again():
    text = repr(stored_steps.IMAGE)
    assert {name for name in aug.__all__ if f"fr.aug.{name}(" not in text} == {"Step"}
    pickled = pickle.dumps(stored_steps.IMAGE, 2)
    assert len({stored_steps.IMAGE, eval(text), pickle.loads(pickled)}) == 1
    assert b"aug._" not in pickled


def test_an_image_that_was_pickled_before_it_had_steps_has_none():
    old = fr.Image(8)
    del vars(old)["augment"]
    assert pickle.loads(pickle.dumps(old)) == fr.Image(8, augment=[])


def test_a_stored_pickle_and_saved_model_give_today_s_batch(tmp_path, monkeypatch):
    shutil.copy(FIXTURES / "v1.png", tmp_path)
    monkeypatch.chdir(tmp_path)
    expected = joined(stored_steps.loader())
    assert len({row.tobytes() for row in expected}) == 32
    stored = pickle.loads((FIXTURES / "v2-augment.pickle").read_bytes())
    np.testing.assert_array_equal(joined(stored), expected)
    fr.tf.library_path()
    model = tf.saved_model.load(FIXTURES / "v2-augment-model")
    np.testing.assert_array_equal(model.batch(), expected)
