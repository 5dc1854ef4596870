"""The cases of cases.jsonl, in which each choice meets each other one.

After a change to the choices or to their draws, write that file anew:

    PYTHONPATH=tests python tests/together/covering.py
"""

import itertools
import json
import random
from pathlib import Path

from jobs import CHOICES, Case, Job
from modelled_sources import BAD_ROW, CALLS

_FILE = Path(__file__).with_name("cases.jsonl")
_CANDIDATES, _TRIES = 60, 300
_SLOW = {"tf", "gpu", "URLs"}
PLAIN = Case(*(each[0] for each in CHOICES.values()), 0)._replace(
    image="flipped", loops="three epochs"
)
_CHANGING = ["take(fn)", "sample", "mix"]


def _pairs(choices):
    """A call meets a choice of another kind whether it comes first or second."""
    pairs = set()
    for (one, first), (other, second) in itertools.combinations(choices, 2):
        if one == other:
            continue
        if (one, other) != ("first_call", "second_call"):
            one, other = ("call" if name.endswith("_call") else name for name in (one, other))
        pairs.add(((one, first), (other, second)))
    return pairs


def _product(**choices):
    return set(itertools.product(*([(name, v) for v in each] for name, each in choices.items())))


_IDLE = _product(image=[None], decoder=["cache", "gpu"])
PAIRS = _pairs([(name, value) for name in CHOICES for value in CHOICES[name]]) - _IDLE
REFUSED_PAIRS = set().union(
    _product(first_call=_CHANGING, second_call=CALLS.keys() - {"select", "map", "mix"}),
    _product(first_call=["take(fn)"], second_call=["mix"]),
    _product(first_call=["map"], second_call=["pack"]),
    _product(call=["take(fn)"], remainder=["carry"]),
    _product(call=["map"], stage=["mixup", "mixup and collate"]),
    _product(call=["map"], decoder=["gpu"]),
    _product(image=[None, "Boxes", "Mask"], stage=["mixup", "mixup and collate"]),
    _product(loops=["one epoch"], remainder=["carry"]),
    _product(remainder=["pad", "carry"], on_error=["skip"]),
    _product(stage=["map", "collate", "mixup and collate"], decoder=["gpu"]),
)
"""The pairs that never give rows."""


def pairs_in(case):
    """Returns the pairs that the case puts to the test. With no image, no decoder is used."""
    choices = zip(CHOICES, case, strict=False)
    return _pairs([(n, v) for n, v in choices if case.image or n != "decoder" or v is None])


def gives_rows(job):
    """Says whether each part of the job gives rows, and nothing but a bad row is refused."""
    case = job.case
    wanted = {None, case.resume, "set_source" if case.loops == "set_source" else None}
    return wanted <= {leg.start for leg in job.legs if leg.steps} and job.refusal in (None, BAD_ROW)


def drawn_case(seed):
    """Draws each choice by itself. Slow ones come a fourth as often as others."""
    draw = random.Random(seed)
    weights = {name: [1 if value in _SLOW else 4 for value in CHOICES[name]] for name in CHOICES}
    return Case(*(draw.choices(CHOICES[name], weights[name])[0] for name in CHOICES), seed)


def stored_cases():
    return [Case(*json.loads(line)) for line in _FILE.read_text().splitlines()]


def _with_pair(case, pair):
    return case._replace(**{"second_call" if name == "call" else name: v for name, v in pair})


def _covering_cases():
    """For each pair that is left, takes a case that has it and as many others as it can."""
    left, seeds = PAIRS - REFUSED_PAIRS, itertools.count()

    def worth(case):
        return len(pairs_in(case) & left) - 3 * len(_SLOW.intersection(case)) - case.world

    def candidates(pair):
        for _ in range(_TRIES):
            drawn = [_with_pair(drawn_case(next(seeds)), pair) for _ in range(_CANDIDATES)]
            possible = (case for case in drawn if pairs_in(case).isdisjoint(REFUSED_PAIRS))
            yield from sorted(possible, key=worth, reverse=True)

    def rarity(pair):
        return -len(CHOICES.get(pair[0][0], CALLS)) * len(CHOICES.get(pair[1][0], CALLS)), str(pair)

    for pair in sorted(left, key=rarity):
        if pair in left:
            case = next(c for c in candidates(pair) if pair in pairs_in(c) and gives_rows(Job(c)))
            left -= pairs_in(case)
            yield case
    for pair in sorted(REFUSED_PAIRS, key=str):
        yield _with_pair(PLAIN, pair)


if __name__ == "__main__":
    _FILE.write_text("".join(f"{json.dumps(case)}\n" for case in _covering_cases()))
