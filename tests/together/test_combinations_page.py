"""Each cell of the table in docs/combinations.md, and the cure that it names."""

import re
from dataclasses import replace

import pytest
from containers import IDS, Dataset, temporary_store
from support import ROOT

import fastread as fr

PAGE = (ROOT / "docs/combinations.md").read_text()
TOKENS = {"tokens": fr.Int64((None,)), "valid": fr.Valid()}
IMAGE = fr.Image(8)
PICTURES = {**TOKENS, "image": IMAGE, "id": fr.Int64()}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with temporary_store(tmp_path_factory.mktemp("store")) as store:
        yield store


def first_rows(_epoch, _rng):
    return range(8)


def unchanged(rows, _rng):
    return rows


STATES = {
    "sample": {"then": lambda source: source.sample([1] * len(source))},
    "mix": {"then": lambda source: fr.mix([source, source])},
    "take(fn)": {"then": lambda source: source.take(first_rows)},
    "pack": {"then": lambda source: source.select({name: name for name in TOKENS}).pack(4)},
    "map": {"then": lambda source: source.map(unchanged)},
    "GPU images": {"features": PICTURES | {"image": replace(IMAGE, device="gpu")}},
    "Mask": {"features": PICTURES | {"mask": fr.Mask()}},
    "Boxes": {"features": PICTURES | {"boxes": fr.Boxes()}},
    "Ranks that stream": {"container": "GZIP TFRecords", "shard": (0, 2)},
    'on_error="skip"': {"on_error": "skip"},
}
"""For each column, the arguments of `attempt`."""
CALLS = {
    "source[i]": {"call": lambda source: source[0] and source},
    "take": {"call": lambda source: source.take(range(8))},
    "repeat": {"call": lambda source: source.repeat(2)},
    "filter": {"call": lambda source: source.filter("valid", lambda valid: valid)},
    "zip": {"call": lambda source: fr.zip(source, source)},
    "concat": {"call": lambda source: fr.concat(source, source)},
    "sample": {"call": lambda source: source.sample([1] * len(source.take(slice(None))))},
    "take(fn)": {"call": lambda source: source.take(first_rows)},
    "mix": {"call": lambda source: fr.mix([source, source])},
    "pack": {"call": lambda source: source.pack(4), "features": TOKENS},
    "with_features": {"call": lambda source: source.with_features(TOKENS)},
    "map": {"call": lambda source: source.map(unchanged)},
    "collate=": {"collate": unchanged},
    "mixup=": {"mixup": fr.Mixup(IDS, alpha=1)},
    'remainder="pad"': {"remainder": "pad"},
    'remainder="carry"': {"remainder": "carry"},
    "set_step": {"move": lambda loader, _: loader.set_step(1)},
    "load_state_dict": {"move": lambda loader, state: loader.load_state_dict(state())},
}
"""For each row, more arguments."""
CURES = {
    "1": (r"source beneath|pack first|map last|before pack", lambda _: {"then": None}),
    "2": (r"source beneath|use fr.concat", lambda _: {"then": lambda s: fr.concat(s, s)}),
    "3": (
        r"leave it out with (source\.)?select",
        lambda call: {"then": lambda s: s.select({n: n for n in call.get("features", PICTURES)})},
    ),
    "4": (r"use device='cpu'", lambda _: {"features": PICTURES}),
    "5": (r"needs an Image|in place of the map", lambda _: {"then": None}),
    "6": (r"use on_error='replace'", lambda _: {"on_error": "replace"}),
    "7": (r"use drop_remainder=True", lambda _: {"remainder": None, "drop_remainder": True}),
    "8": (
        r"take\(slice\(None\)\)|streamed with",
        lambda _: {"then": lambda s: s.take(slice(None))},
    ),
    "9": (r"take\(fn, rows=", lambda _: {"then": lambda s: s.take(first_rows, rows=8)}),
}
"""A pattern for the error, and the arguments that mend it, from those of the row."""


def attempt(
    store, container="TFRecords", features=PICTURES, then=None, call=None, move=None, **options
):
    source = store.open(Dataset(container, 0, damaged=False), features)
    for change in filter(None, (then, call)):
        source = change(source)
    options |= {"epochs": 2, "threads": 1}

    def state():
        with fr.Loader(source, 3, **options | {"shard": (0, 2)}) as earlier:
            next(iter(earlier))
            return earlier.state_dict()

    with fr.Loader(source, 2, **options) as loader:
        if move:
            move(loader, state)
        assert next(iter(loader))


def names_in(cell):
    return [name.strip("` ") for name in cell.split(",")]


def cells():
    lines = [line.strip("|").split("|") for line in PAGE.splitlines() if line.startswith("|")]
    (_, *columns), _, *rows = lines
    return [
        (call, state, verdict.strip())
        for calls, *verdicts in rows
        for column, verdict in zip(columns, verdicts, strict=True)
        for call in names_in(calls)
        for state in names_in(column)
    ]


@pytest.mark.parametrize(("call", "state", "verdict"), cells())
def test_a_cell_says_what_happens_and_its_cure_works(store, call, state, verdict):
    arguments = CALLS[call] | STATES[state]
    if verdict != "Yes":
        error, cure = CURES[verdict]
        with pytest.raises((TypeError, ValueError), match=error):
            attempt(store, **arguments)
        arguments |= cure(CALLS[call])
    attempt(store, **arguments)


def test_the_page_has_every_call_state_and_cure():
    calls, states, verdicts = map(set, zip(*cells(), strict=True))
    assert (calls, states) == (set(CALLS), set(STATES))
    assert verdicts - {"Yes"} == set(CURES) == set(re.findall(r"^(\d+)\. ", PAGE, re.MULTILINE))
