"""The features that a case may read, and the check of a delivered batch against the model's."""

import pickle
from typing import Any, NamedTuple

import numpy as np
from containers import BOX, IDS, LEFT, RECORD_FILES, RIGHT, WORDS, Dataset, colour_of, values_of
from support import derive

import fastread as fr

PAD = -1
VALUES = {
    "id alone": {},
    "numbers": {"score": fr.Float(), "twice": fr.Int64(dtype="int16", offset=-1)},
    "strings": {"name": fr.Text(), "word": fr.Bytes()},
    "Raw": {"raw": fr.Raw("uint16", (2, 2), dtype="int32")},
    "Ragged": {"tokens": fr.Int64((None,))},
    "padded": {"padded": fr.Int64((None,), key="tokens", pad=PAD)},
    "Category": {"category": fr.Category(key="word", vocabulary=WORDS)},
    "Stack": {"stack": fr.Stack({"twice": fr.Int64(), "id": fr.Int64()})},
    "provenance": {"index": fr.Index(), "origin": fr.Origin(), "length": fr.Length("tokens")},
}
IMAGES = {
    "flipped": ({"flip": True}, {}),
    "cropped": ({"crop": "random"}, {}),
    "augmented": ({"flip": True, "augment": [fr.aug.Invert()]}, {}),
    "copies": ({"flip": True, "copies": 2}, {}),
    "Boxes": ({"flip": True}, {"boxes": fr.Boxes(labels="kinds")}),
    "Mask": ({"flip": True}, {"mask": fr.Mask()}),
}
"""The options of an Image, and the features that follow it."""
CHECK = {"check": fr.Int64(dtype="uint8")}
_LEVELS = 4  # How far JPEG, resizing and mixing may move a colour.


class Stored(NamedTuple):
    """An entry that a feature reads from the row with this id."""

    dataset: Dataset
    id: int


class Drawn(NamedTuple):
    """The entry that `add_draw` makes, after that many earlier maps."""

    earlier: int


class Expected(NamedTuple):
    """One row of a batch."""

    entries: dict[tuple[str, ...], Any] | None
    """By their paths: `Stored`, `Drawn`, or a pack's list. `None` stands for any good row."""
    key: int | None
    """The key of the row's random draws, where docs/formats.md fixes it."""
    valid: bool = True
    padding: bool = False


class Batch(NamedTuple):
    rows: list[Expected]
    key: int | None
    """That of the row at its first position, even if that row is skipped."""


def is_bad(entries):
    return any(
        path[-1] in ("check", "image") and isinstance(each, Stored) and each.dataset.is_bad(each.id)
        for path, each in entries.items()
    )


def add_draw(row, rng):
    """The function of every map."""
    return {**row, "drawn": rng.bit_generator.random_raw() >> 1}


def pickle_rows(rows, rng):
    """The function of every collate. Its result passes unchanged through any framework."""
    return np.frombuffer(
        pickle.dumps((list(rows), rng.bit_generator.random_raw())), np.uint8
    ).copy()


def _flattened(nest, path=()):
    if not isinstance(nest, dict):
        return {path: nest}
    return {p: v for name in nest for p, v in _flattened(nest[name], (*path, name)).items()}


def _split(array):
    if not hasattr(array, "row_splits"):
        return list(np.asarray(array))
    return np.split(np.asarray(array.values), np.asarray(array.row_splits)[1:-1])


def _plain(value):
    """Returns nested lists, with text as bytes, which is how TensorFlow gives it."""
    return value.encode() if isinstance(value, str) else np.asarray(value).tolist()


def _raw_draws(key, count):
    return np.random.PCG64(key % 2**64).random_raw(count).tolist()


def assert_batch(batch, modelled, case):
    """`case` gives the kind of image, and whether the loader mixes and collates."""
    expected, key = modelled
    if case.collates:
        rows, drawn = pickle.loads(np.asarray(batch).tobytes())
        rows = list(map(_flattened, rows))
        if key is not None:
            assert [drawn] == _raw_draws(derive(key, 2**64 - 5), 1)
    else:
        columns = {path: _split(array) for path, array in _flattened(batch).items()}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        _strip_padding(rows)
    assert len(rows) == len(expected)
    real = sum(not each.padding for each in expected)
    for place, (row, wanted) in enumerate(zip(rows, expected, strict=True)):
        assert {bool(row[path]) for path in row if path[-1] == "valid"} == {wanted.valid}
        if wanted.entries is not None:
            partner = expected[_partner(place, real)] if place < real else wanted
            _assert_row(row, wanted, partner, case)


def _partner(place, rows):
    if rows % 2 and rows > 1 and abs(place - rows // 2) <= 1:
        return place + 1 if place <= rows // 2 else place - 2
    return rows - 1 - place


def _strip_padding(rows):
    for path in [path for path in rows[0] if path[-1] == "padded"]:
        width = len(rows[0][path])
        for row in rows:
            row[path] = row[path][: np.count_nonzero(row[path] != PAD)]
        assert width == max(len(row[path]) for row in rows)


def _assert_row(row, wanted, partner, case):
    assert {path[:-1] if path[-2:-1] == ("boxes",) else path for path in row} == set(wanted.entries)
    for path, entry in wanted.entries.items():
        name = path[-1]
        if name in ("valid", "boxes", "mask") or (case.mixes and name == "id"):
            continue
        if isinstance(entry, Drawn):
            if wanted.key is not None:
                draws = _raw_draws(derive(wanted.key, 2**64 - 3), entry.earlier + 1)
                assert row[path] == draws[-1] >> 1
        elif not isinstance(entry, Stored):
            assert _plain(row[path]) == entry
        elif name == "origin":
            _assert_origin(_plain(row[path]).decode(), *entry)
        elif name != "image":
            assert _plain(row[path]) == _value(name, *entry), path
        else:
            beside = {p[len(path) - 1 :]: row[p] for p in row if p[: len(path) - 1] == path[:-1]}
            if not case.mixes:
                _assert_image(beside, entry.id, wanted.key, case.image)
            elif partner.entries is not None:
                _assert_mixed(beside, entry.id, partner.entries[path].id, case.image)


def _value(name, dataset, n):
    stored = values_of(n)
    made = {
        "twice": 2 * n - 1,
        "raw": [[n, 1], [2, 300 * n]],
        "padded": stored["tokens"],
        "length": len(stored["tokens"]),
        "category": (n + 1) % 4,
        "stack": [2 * n, n],
        "index": dataset.ids.index(n),
    }
    return (stored | made)[name]


def _assert_origin(path, dataset, n):
    (file,) = (number for number, ids in enumerate(dataset.files) if n in ids)
    if dataset.container == "TFDS":
        assert f"tfrecord-{file:05}-of" in path
    elif dataset.container in RECORD_FILES:
        assert path.endswith(f"/part-{file}")
    elif dataset.container not in ("NumPy", "Arrow"):
        assert path.endswith(f"/part-{n}.jpg")


def _pixels(row, kind):
    """Returns the stored colours of each copy."""
    pixels = np.asarray(row["image",], float)
    assert pixels.shape == (2,) * (kind == "copies") + (8, 8, 3)
    return (255 - pixels if kind == "augmented" else pixels).reshape(-1, 8, 8, 3)


def _assert_image(row, n, row_key, kind):
    for copy, pixels in enumerate(_pixels(row, kind)):
        assert np.abs(pixels[..., ::2] - colour_of(n)).max() <= _LEVELS
        if kind == "cropped":
            continue
        flipped = pixels[0, 0, 1] > 128
        assert (
            np.abs(pixels[:, [0, -1], 1] - [LEFT, RIGHT][:: -1 if flipped else 1]).max() <= _LEVELS
        )
        if row_key is not None:
            key = derive(row_key, 0)
            key = derive(derive(derive(key, 47), 2), copy) if kind == "copies" else key
            assert flipped == (derive(key, 0) < 2**63)
    if kind == "Mask":
        assert _plain(row["mask",]) == [([n] * 4 + [RIGHT] * 4)[:: -1 if flipped else 1]] * 8
    if kind == "Boxes":
        box = np.add(BOX, [0, 0.5 * flipped] * 2)
        np.testing.assert_allclose(row["boxes", "boxes"], np.tile(box, (n % 3, 1)), atol=1e-6)
        assert _plain(row["boxes", "labels"]) == values_of(n)["kinds"]


def _assert_mixed(row, own, partner, kind):
    """The targets name only the two rows, in the shares that the pixels have of their colours."""
    targets = np.asarray(row["id",])
    assert targets.shape == (IDS,)
    assert set(np.flatnonzero(targets)) <= {own, partner}
    assert abs(targets.sum() - 1) < 1e-5
    colour = sum(targets[n] * colour_of(n) for n in {own, partner})
    assert np.abs(_pixels(row, kind)[..., ::2].mean((1, 2)) - colour).max() <= _LEVELS
