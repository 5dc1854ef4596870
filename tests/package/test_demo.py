"""The programs of `make demo`: one trains, and one races tf.data on the same job."""

import itertools
import re
from dataclasses import replace

import digits
import numpy as np
import pytest
import race
import tensorflow as tf

from bench.recipe_check import differences, survey, write_test_card


def test_the_digits_are_learnt(capsys):
    digits.main(["--epochs", "4"])
    assert float(re.search(r"Test accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 93


def test_the_race_prints_ratios_over_the_faster_form_of_tf_data(capsys):
    race.main(["--batch-size", "1"])
    lines = re.findall(r"  ([\d,.]+)x? +([\d,.]+)x?\n", capsys.readouterr().out)
    ours, *theirs, ratios = np.char.replace(lines, ",", "").astype(float)
    assert len(theirs) == 2
    assert ratios == pytest.approx(ours / np.max(theirs, axis=0), rel=0.05, abs=0.06)


def test_no_two_photos_of_the_race_are_alike():
    assert len(set(race.sample_jpegs(100))) == 100


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """The crops have nearly one area, since TensorFlow draws areas from another distribution."""
    monkeypatch.setattr(race, "SIDE", 96)
    monkeypatch.setattr(race, "IMAGE", replace(race.IMAGE, size=96, area=(0.1, 0.11)))
    card = write_test_card(tmp_path).read_bytes()
    return race.write_records(tmp_path, itertools.repeat(card, 600))


def test_both_sides_of_the_race_mix_alike(cards):
    theirs = survey(race.with_tf_data(cards, 2)["tf.data, parallel pipelines"])
    assert differences(survey(race.with_fastread(cards, 2)), theirs) == []


def test_both_sides_of_the_race_take_each_step(cards, monkeypatch):
    """Mixup is off, since it hides the traces of flipping and erasing."""
    monkeypatch.setattr(race, "MIXUP", replace(race.MIXUP, p=0))
    monkeypatch.setattr(race, "mixup_share", lambda: tf.constant(1.0))
    theirs = survey(race.with_tf_data(cards, 2)["tf.data, parallel maps"])
    assert differences(survey(race.with_fastread(cards, 2)), theirs) == []


@pytest.mark.parametrize("factors", [(0.6, 1.4, 1.3), (1.4, 0.7, 0.6)])
def test_both_sides_of_the_race_jitter_to_the_same_pixels(decode, factors):
    jpeg, pairs = next(race.sample_jpegs(1)), zip(race.STEPS, factors, strict=False)
    ours = decode(jpeg, race.SIDE, augment=[type(step)((x, x)) for step, x in pairs])
    theirs = race.jittered(np.float32(decode(jpeg, race.SIDE)), factors)
    np.testing.assert_allclose(np.int16(ours).reshape(-1, 3), theirs, atol=3)
