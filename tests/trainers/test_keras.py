"""fr.keras.dataset and fr.tf.dataset under the real Keras, on each back end."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT, N, numbered, rows_of

import fastread as fr

# There are 10 rows, in batches of 4, 4 and 2. Each case says what the job does, and then the epoch
# and the number of rows that an unbroken run trains on. "kills" are counts of batches.
ON_EVERY_BACK_END = {
    "killed twice": ({"kills": [4, 5], "validates": True}, 0, 40),
    "saved within an epoch": ({"kills": [4, 1], "save_freq": 1}, 0, 40),
    "steps_per_epoch": ({"kills": [5], "fit": {"steps_per_epoch": 2}}, 0, 28),
}
ENDLESS = {"loader": {"epochs": None}, "fit": {"steps_per_epoch": 2}, "kills": [5]}
CASES = {
    "jax": {
        **ON_EVERY_BACK_END,
        "moved": ({"kills": [7], "set_epoch": 100}, 100, 40),
        "several steps at once": ({"compile": {"steps_per_execution": 2}}, 0, 40),
    },
    "torch": {
        **ON_EVERY_BACK_END,
        "endless": (ENDLESS, 0, 28),
        "streamed, two epochs a loop": (
            {"loader": {"epochs": 2, "window": 4}, "kills": [14]},
            0,
            80,
        ),
        "initial_epoch and moved to 0": ({"fit": {"initial_epoch": 3}, "set_epoch": 0}, 0, 10),
        "tried again in one process": ({"raise_after": 7}, 0, 40),
        "initial_epoch": ({"fit": {"initial_epoch": 1}, "kills": [4]}, 1, 30),
        "initial_epoch and moved": (
            {"fit": {"initial_epoch": 1}, "set_epoch": 9, "kills": [4]},
            9,
            30,
        ),
    },
    "tensorflow": {
        **ON_EVERY_BACK_END,
        "tf.data": ({"tf": {}, "kills": [7]}, 0, 40),
        "moved by a callback": ({"tf": {}, "kills": [7], "own_epochs": True}, 20, 40),
        "transformed": (
            {"tf": {}, "transformed": 1, "kills": [5], "fit": {"steps_per_epoch": 2}},
            0,
            28,
        ),
        "under a strategy": ({"strategy": 1, "kills": [7]}, 0, 40),
        "endless tf.data": ({"tf": {}, **ENDLESS}, 0, 28),
        "fixed tf.data": ({"tf": {"reshuffle_each_iteration": False}, **ENDLESS}, None, None),
    },
}


@pytest.mark.parametrize("back_end", CASES)
def test_a_fit_that_is_killed_and_restored_trains_on_the_rows_of_an_unbroken_one(
    tmp_path, back_end
):
    (path,) = numbered(tmp_path, [10])
    cases = CASES[back_end]
    job = [ROOT / "tests/programs/keras_job.py", path, json.dumps({n: cases[n][0] for n in cases})]
    environment = {
        **os.environ,
        "KERAS_BACKEND": back_end,
        # Every life of the job compiles the same steps.
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    done = subprocess.run(
        [sys.executable, *job], env=environment, stdout=subprocess.PIPE, check=True
    )
    found = json.loads(done.stdout)

    def rows_from(epoch, count, window=None):
        loader = fr.Loader(fr.tfrecords(path, N), 4, shuffle=True, window=window, epochs=8)
        loader.set_epoch(epoch)
        return rows_of(loader)[:count]

    for name, (case, epoch, count) in cases.items():
        *earlier, last = found[name]
        assert earlier == ["killed"] * len(case.get("kills", ())), name
        if epoch is None:
            assert "give fit fr.keras.dataset(loader)" in last
        else:
            assert last == rows_from(epoch, count, case.get("loader", {}).get("window")), name
    assert found["other uses"] == {
        "two fits": rows_from(0, 20),
        "predict": list(range(10)),
        "evaluate": pytest.approx(sum(n * n for n in range(10)) / 10),
        "weighted": pytest.approx(3 * 3 / 10),
    }
    assert back_end == "tensorflow" or "pad=" in found["ragged"]
