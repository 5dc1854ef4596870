"""Checking that the sides of a random recipe do the same job, before any is timed.

No two sides draw the same numbers, so each augments one test card many times over. Each step leaves
a trace on that card, and the traces must have the same distribution on every side.
"""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

import fastread as fr
from bench.measure import in_fresh_process
from bench.recipes import Recipe
from bench.sides import import_framework, sides_of

# Mixup draws once for a batch, so the batches are the independent samples.
_BATCH_SIZE, _BATCHES = 2, 300
_MOST_STANDARD_ERRORS = 5
# Filters and rounding differ between libraries, so this share of a trace's size is always allowed.
_SLACK = 0.03


class Survey(NamedTuple):
    """What one side gave."""

    types: dict[str, tuple[str, tuple[int, ...]]]
    """Each entry's dtype and shape."""
    traces: dict[str, NDArray[Any]]
    """Each trace's mean over each batch."""


def check_recipe(workload: Recipe) -> None:
    """Raises ValueError unless all sides give the same types, and traces that agree."""
    with tempfile.TemporaryDirectory() as folder:
        small = on_test_card(workload, Path(folder))
        found = {side: in_fresh_process(_survey_side, small, side)[0] for side in sides_of(small)}
    reference, expected = next(iter(found.items()))
    for side, own in found.items():
        if differing := differences(own, expected):
            raise ValueError(
                f"{workload.name}: {side} and {reference} differ in {', '.join(differing)}"
            )


def on_test_card(workload: Recipe, folder: Path) -> Recipe:
    """Returns the workload with small batches, and the test card as its only photo."""
    photos = (write_test_card(folder),)
    return replace(workload, photos=photos, batch_size=_BATCH_SIZE, distinct=_BATCH_SIZE * _BATCHES)


def write_test_card(folder: Path) -> Path:
    """The card grows lighter to the right and greener downwards, and has a fine, even texture."""
    y, x = np.mgrid[:240, :320]
    texture = 14 * np.sin(x * 0.9) + 14 * np.sin(y * 0.9)
    colour = np.stack([x * 0 + 110, 50 + y // 6, x * 0 + 40], -1)
    pixels = colour + (x / 3 + texture)[..., None]
    PIL.Image.fromarray(pixels.astype(np.uint8)).save(folder / "card.jpg", quality=95)
    return folder / "card.jpg"


def survey(batches: Iterable[dict[str, Any]]) -> Survey:
    """Measures the first batches."""
    types, traces = {}, defaultdict(list)
    for batch in itertools.islice(batches, _BATCHES):
        for key, entry in batch.items():
            if key == "found":
                for name, value in _box_traces(entry):
                    traces[f"the boxes' {name}"].append(value)
                continue
            entry = entry.as_array() if hasattr(entry, "as_array") else entry  # DALI's batch.
            array = np.stack(entry, 1) if isinstance(entry, list) else np.asarray(entry)
            types[key] = (str(array.dtype), array.shape)
            for name, values in _label_traces(array) if key == "label" else _image_traces(array):
                traces[f"{key}'s {name}"].append(values.mean())
    return Survey(types, {name: np.array(means, np.float64) for name, means in traces.items()})


def differences(one: Survey, other: Survey) -> list[str]:
    """Names what differs by more than chance explains."""
    if one.types != other.types:
        return [f"types: {one.types} and {other.types}"]

    def agree(a: NDArray[Any], b: NDArray[Any]) -> bool:
        standard_error = np.sqrt(a.var() / len(a) + b.var() / len(b))
        allowed = _MOST_STANDARD_ERRORS * standard_error + _SLACK * abs(b.mean())
        return bool(abs(a.mean() - b.mean()) <= allowed)

    def spread(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray((values - values.mean()) ** 2)

    return [
        name
        for name, own in one.traces.items()
        if not (agree(own, theirs := other.traces[name]) and agree(spread(own), spread(theirs)))
    ]


def _survey_side(workload: Recipe, side: str) -> Survey:
    import_framework(workload, side)
    return survey(sides_of(workload)[side](workload, None))


def _box_traces(found: Any) -> Iterator[tuple[str, float]]:
    """Yields each trace's name and sum. `found` is a dict of `Ragged`, or a list of dicts."""
    if isinstance(found, list):
        boxes = np.concatenate([row.get("boxes", np.zeros((0, 4))) for row in found])
    else:
        boxes = np.asarray(found["boxes"].values)
    yield "number", len(boxes)
    yield "widths", (boxes[:, 2] - boxes[:, 0]).sum()
    yield "heights", (boxes[:, 3] - boxes[:, 1]).sum()
    yield "clipping", (boxes[:, :2] == 0).sum()


def _label_traces(labels: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    if labels.ndim == 2:
        yield "sum", labels.sum(1).round(3)
        yield "largest share", labels.max(1)


def _image_traces(images: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yields each trace's name, and its value for each image."""
    images = np.moveaxis(images, -1, -3) if images.shape[-1] == 3 else images
    images = images.reshape(-1, *images.shape[-3:])
    mean, std = np.array([fr.IMAGENET_MEAN, fr.IMAGENET_STD], np.float32)[..., None, None]
    levels = images[..., ::4, :] * std + mean  # Every fourth row is enough.
    light, colourfulness = levels.mean(1), np.ptp(levels, axis=1).mean((1, 2))
    across = light.mean(1)
    left, right = (half.mean(1) for half in np.array_split(across, 2, axis=1))
    yield "lightness", across.mean(1)
    yield "mirroring", left > right
    yield "zoom", np.abs(left - right)
    yield "colourfulness", colourfulness
    yield "grayness", colourfulness < 1
    # Over the contrast, which colour steps change far more than they change the detail.
    yield "detail", np.abs(np.diff(light, 2)).mean((1, 2)) / (light.std((1, 2)) + 1)
    yield "solarising", levels.max((1, 2, 3)) < 128.5
    yield "black fill", (light < 1).mean((1, 2))
    yield "erasing", (images[..., ::4, :] == 0).all(1).any((1, 2))
