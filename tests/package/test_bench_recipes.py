"""The benchmark's check that the sides of a random recipe do the same job."""

import functools
from dataclasses import replace

import pytest

import fastread as fr
from bench.recipe_check import differences, on_test_card, survey
from bench.recipes import RECIPE_WORKLOADS
from bench.sides import tfdata_parallel


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTREAD_BENCH_DATA", str(folder := tmp_path_factory.mktemp("card")))
        yield functools.cache(lambda name: on_test_card(RECIPE_WORKLOADS[name], folder))


def surveyed(workload, seed=0):
    options = {"shuffle": True, "seed": seed, "mixup": workload.mixup}
    return survey(fr.Loader(workload.source(), workload.batch_size, **options))


@pytest.mark.parametrize(
    ("name", "key", "omitted", "changed"),
    [
        ("recipe", "image", [0, 1], [{"flip": False}, {"area": (1, 1)}, {"mean": None}]),
        ("multicrop", "first", [0, 1, 2], [{"size": 32}]),
        ("multicrop", "second", [3], []),
    ],
)
def test_the_check_passes_other_draws_and_notices_a_missing_step(card, name, key, omitted, changed):
    def with_image(**changes):
        return replace(card(name), features={key: replace(image, **changes)})

    image = replace(card(name).features[key], size=96)
    whole, steps = surveyed(with_image()), list(image.augment)
    assert differences(surveyed(with_image(), seed=1), whole) == []
    lacking = [{"augment": steps[:n] + steps[n + 1 :]} for n in omitted]
    for changes in lacking + changed:
        assert differences(surveyed(with_image(**changes), seed=1), whole), changes


def test_the_check_notices_batches_that_are_not_mixed(card):
    mixed = replace(card("recipe"), features={"image": fr.Image(8, dtype="float32")})
    unmixed = replace(mixed, mixup=replace(mixed.mixup, p=0))
    assert "label's largest share" in differences(surveyed(unmixed), surveyed(mixed))


def test_cifar_in_tf_data_passes_the_check_and_a_smaller_padding_does_not(card):
    theirs = survey(tfdata_parallel(workload := card("cifar"), None))
    assert differences(surveyed(workload), theirs) == []
    features = {**workload.features, "image": replace(workload.features["image"], padding=2)}
    assert differences(surveyed(replace(workload, features=features)), theirs)
