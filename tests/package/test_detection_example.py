"""examples/detection.py, on a torchvision that has no compiled operators."""

import importlib
import re
import sys

import oracles
import pytest
import torch


@pytest.fixture
def detection(monkeypatch):
    with oracles.bare_torchvision():
        program = importlib.import_module("detection")
        boxes = sys.modules["torchvision.ops.boxes"]

        def suppress(corners, scores, most_overlap):
            apart, kept = (boxes.box_iou(corners, corners) <= most_overlap).numpy(), []
            for box in scores.argsort(descending=True).tolist():
                kept += [box] * bool(apart[box, kept].all())
            return torch.tensor(kept, dtype=torch.int64)

        monkeypatch.setattr(boxes, "nms", suppress)
        yield program


def test_the_detector_learns_to_find_the_discs(detection, capsys):
    detection.main([])
    output = capsys.readouterr().out
    losses = list(map(float, re.findall(r"loss ([\d.]+)", output)))
    assert losses[-1] < 0.7 * losses[0]
    assert float(re.search(r"([\d.]+)%", output)[1]) > 70
