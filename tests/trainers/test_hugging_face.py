"""fr.torch.dataset under Hugging Face's real Trainer."""

import json
import subprocess
import sys

from support import ROOT, N, numbered, rows_of

import fastread as fr

# There are 10 rows, in batches of 4, 4 and 2, and a checkpoint after every second step. "kills" are
# counts of batches, so the first two lives resume within an epoch, and then between two.
WAYS = ("itself", "DataLoader", "train_dataset")
CASES = [
    *(({"way": way, "kills": [5, 3]}, 40) for way in WAYS),
    *(({"way": way, "kills": [9], "loader": {"epochs": 2}}, 80) for way in WAYS[::2]),
    (
        {"way": "itself", "kills": [7], "loader": {"epochs": None}, "arguments": {"max_steps": 11}},
        38,
    ),
    (
        {
            "way": "itself",
            "kills": [9],
            "arguments": {"gradient_accumulation_steps": 2, "save_steps": 5},
        },
        40,
    ),
]


def test_a_run_that_is_killed_and_resumed_trains_on_the_rows_of_an_unbroken_one(tmp_path):
    (path,) = numbered(tmp_path, [10])
    cases = [{"way": "stacked", "kills": []}, *(case for case, _ in CASES)]
    job = [ROOT / "tests/programs/trainer_job.py", path, json.dumps(cases)]
    done = subprocess.run([sys.executable, *job], stdout=subprocess.PIPE, check=True)
    (refusal,), *found = json.loads(done.stdout)
    assert "get_train_dataloader" in refusal
    unbroken = rows_of(fr.Loader(fr.tfrecords(path, N), 4, shuffle=True, epochs=8))
    for (case, count), lives in zip(CASES, found, strict=True):
        assert lives == [*["killed"] * len(case["kills"]), unbroken[:count]], case
