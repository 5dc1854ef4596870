"""Trains a linear model, saving after each step. It kills itself at the step that it is told."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np

import fastread as fr

paths, saved, fatal_step = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
image = fr.Image(4, key="image", crop="random", flip=True, dtype="float32", std=255)
loader = fr.Loader(fr.tfrecords(paths, (image, fr.Int64(key="n"))), 3, shuffle=True, epochs=4)
weights, step = np.zeros(48), 0
if saved.exists():
    weights, step, state = json.loads(saved.read_text())
    loader.load_state_dict(state)
for images, labels in loader:
    if step == fatal_step:
        os.kill(os.getpid(), signal.SIGKILL)
    inputs = images.reshape(len(images), -1)
    weights = weights - 0.01 * (inputs @ weights - labels) @ inputs
    step += 1
    saved.write_text(json.dumps([weights.tolist(), step, loader.state_dict()]))
