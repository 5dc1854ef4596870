"""The examples that train on tokens and on hashed ids."""

import csv
import math
import os
import re
import subprocess
import sys

import captions
import language_model
import pytest
import recommender
import samples
from processes import free_port

import fastread as fr


def steps_in(output):
    """The tokens so far and the loss, by step."""
    found = re.findall(r"Step (\d+): (\d+) tokens, loss ([\d.]+)", output)
    return {int(step): (int(tokens), float(loss)) for step, tokens, loss in found}


def test_the_language_model_learns_and_goes_on_at_another_world_size(tmp_path, capsys):
    flags = ["--data", *samples.documents(), "--weights", "0.7", "0.3", "--steps", "60"]
    language_model.main(flags)
    unbroken = steps_in(capsys.readouterr().out)
    assert unbroken[60][1] < 0.3 < 4 < unbroken[1][1]

    flags += ["--checkpoint", str(tmp_path / "run.pt")]
    address = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address]
    output = subprocess.check_output(
        [*launch, language_model.__file__, *flags, "--stop-after", "25"],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        text=True,
    )
    assert max(steps_in(output)) == 20
    language_model.main(flags)
    resumed = steps_in(output + capsys.readouterr().out)
    assert resumed.keys() == unbroken.keys()
    for step, (tokens, loss) in unbroken.items():
        assert resumed[step][0] == tokens
        assert abs(resumed[step][1] - loss) < 0.01


def test_the_recommender_learns_and_counts_each_held_out_row_once(capsys):
    recommender.main([])
    rows, right = re.findall(r"of (\d+) held-out rows, ([\d.]+)%", capsys.readouterr().out)[-1]
    assert int(rows) == 1500
    assert float(right) > 85  # The price alone gets under 70% right.


def test_the_caption_model_learns_from_a_csv_with_an_empty_cell(capsys):
    path = captions.sample_csv(96)
    with path.open(newline="") as file:
        rows = list(csv.reader(file))
    rows[6][1] = ""
    with path.open("w", newline="", encoding="utf-8-sig") as file:  # As Excel saves it.
        csv.writer(file).writerows(rows)
    with pytest.warns(fr.DataWarning, match=r'/5\.jpg \(row 5\): "caption" is null'):
        captions.main(["--csv", str(path)])
    losses = list(map(float, re.findall(r"loss ([\d.]+)", capsys.readouterr().out)))
    # Guessing among a batch of 16 gives log(16), and knowing only the colors about log(16 / 3).
    assert losses[-1] < math.log(16 / 3) < losses[0]
