"""A case's choices, the job that they stand for, and what each of its steps must give."""

import contextlib
import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from containers import CONTAINERS, IDS
from expected_rows import CHECK, IMAGES, VALUES, pickle_rows
from modelled_epochs import Epochs, RefusalError
from modelled_sources import CALLS, Builder, Listed, Model

import fastread as fr

_ORDERS = {
    "stored": {},
    "shuffle": {"shuffle": True},
    "window": {"shuffle": True, "window": 5, "interleave": 2},
    "group_by": {"group_rows": 8, "group_block": 3},
    "shuffled group_by": {"shuffle": True, "group_rows": 12, "group_block": 4},
}
_REMAINDERS = {
    None: {},
    "drop": {"drop_remainder": True},
    "pad": {"remainder": "pad"},
    "carry": {"remainder": "carry"},
}
_EPOCHS = {"one epoch": 1, "three epochs": 3, "endless": None, "set_source": 2}
_ENDLESS_STEPS = 8

CHOICES = {
    "container": CONTAINERS,
    "values": list(VALUES),
    "image": [None, *IMAGES],
    "first_call": [None, *CALLS],
    "second_call": [None, *CALLS],
    "order": list(_ORDERS),
    "loops": list(_EPOCHS),
    "remainder": list(_REMAINDERS),
    "stage": [None, "map", "collate", "mixup", "mixup and collate"],
    "decoder": [None, "cache", "gpu"],
    "on_error": [None, "raise", "skip", "replace"],
    "world": [1, 2, 3],
    "resume": [None, "state", "pickle", "set_step", "other sizes"],
    "consumer": ["NumPy", "tf", "torch"],
}
"""With `on_error`, some rows are bad."""


class Case(NamedTuple):
    """One of each of `CHOICES`, and a seed for all that is left open."""

    container: str
    values: str
    image: str | None
    first_call: str | None
    second_call: str | None
    order: str
    loops: str
    remainder: str | None
    stage: str | None
    decoder: str | None
    on_error: str | None
    world: int
    resume: str | None
    consumer: str
    seed: int

    @property
    def mixes(self):
        return "mixup" in (self.stage or "")

    @property
    def collates(self):
        return "collate" in (self.stage or "")


@dataclass
class Leg:
    """A part of a job that one loop on each rank reads."""

    start: str | None
    """`None` for new loaders, "set_source", or the way in which new loaders resume."""
    model: Model
    batch_size: int
    world: int
    threads: int
    steps: list = field(default_factory=list)
    ends_loop: bool = False


def _is_over(steps):
    with contextlib.suppress(RefusalError):
        return next(steps, None) is None
    return False


class Job:
    """Works out a case without running it. The last leg may end in a `refusal`."""

    def __init__(self, case):
        self.case, self._random = case, random.Random(case.seed)
        self.options = {"seed": case.seed % 1000, "epochs": _EPOCHS[case.loops]}
        self.options |= _ORDERS[case.order] | _REMAINDERS[case.remainder]
        if case.on_error:
            self.options |= {"on_error": case.on_error, "max_errors": None}
        if case.decoder == "cache":
            self.options["cache"] = 2**20
        if case.collates:
            self.options["collate"] = pickle_rows
        self.legs, self.refusal = [], None
        try:
            self._add_loop(None, case.container, 0)
            if case.loops == "set_source":
                self._add_loop("set_source", self._random.choice(CONTAINERS), 2)
        except RefusalError as error:
            self.refusal = str(error)
        last = self.legs[-1]
        if (case.consumer, case.on_error) == ("tf", "raise") and (case.collates or last.model.maps):
            self._expect_good_first_rows(last)

    def _features(self, calls):
        case = self.case
        features = {"id": fr.Int64(), "valid": fr.Valid(), **VALUES[case.values]}
        features |= VALUES["Ragged"] if "pack" in calls else {}
        if case.image is None:
            return features | CHECK
        options, followers = IMAGES[case.image]
        if case.decoder == "gpu":
            options = options | {"device": "gpu", "cpu_share": case.seed % 2 / 2}
        return features | {"image": fr.Image(8, **options), **followers}

    def _add_loop(self, start, container, epoch):
        case, draw = self.case, self._random
        calls = [
            *filter(None, [case.first_call, case.second_call]),
            *["map"] * (case.stage == "map"),
        ]
        model = Builder(draw, self._features(calls), bool(case.on_error)).build(container, calls)
        if start:
            sizes = self.legs[-1].batch_size, self.legs[-1].world
        else:
            sizes = draw.randint(2, 5), case.world
        self.legs.append(leg := Leg(start, model, *sizes, draw.randint(1, 3)))
        if case.mixes:
            shares = {"alpha": 1.0} if case.seed % 2 else {"cutmix": 1.0}
            self.options["mixup"] = fr.Mixup(
                IDS, label="/".join([*(model.at or ()), "id"]), **shares
            )
        if model.refusal:
            raise RefusalError(model.refusal)
        epochs = Epochs(model, self.options)
        # An endless loop is modelled for more epochs than its steps reach.
        enough = 120 if case.remainder == "carry" else 20
        end_epoch, row = epoch + (self.options["epochs"] or enough), 0
        for resumes_left in range(draw.randint(1, 2) if case.resume else 0, -1, -1):
            self._expect_loader(model, epochs.streams, leg)
            steps = epochs.steps(epoch, row, end_epoch, *sizes)
            limit = _ENDLESS_STEPS if case.loops == "endless" else None
            limit = draw.randint(1, 4) if resumes_left else limit
            for step in itertools.islice(steps, limit):
                leg.steps.append(step)
                epoch, row = step.end
            leg.ends_loop = len(leg.steps) != limit
            if leg.ends_loop or not resumes_left:
                return
            how = case.resume
            # set_step knows of no earlier source, and after a loop's last batch begins the next.
            if how == "set_step" and (start or _is_over(steps)):
                how = "state"
            if how == "other sizes":
                sizes = draw.randint(2, 5), draw.randint(1, 3)
            old, leg = leg, Leg(how, model, *sizes, draw.randint(1, 3))
            self.legs.append(leg)
            row = self._resumed_row(old, leg, epochs, row, epochs.size(epoch))

    def _expect_loader(self, model, streams, leg):
        case, carries = self.case, self.case.remainder == "carry"
        on_gpu = case.decoder == "gpu" and model.has("image")
        problems = {
            "on_error='skip' would make": case.remainder in ("pad", "carry")
            and case.on_error == "skip",
            "epochs=1 has none": carries and case.loops == "one epoch",
            r"take\(fn\) does not know": carries and isinstance(model.order, Listed),
            "ranks that stream": carries and streams and leg.world > 1,
            "collate runs on the host": case.collates and on_gpu,
            "before a map could": case.mixes and model.maps,
            "would not match a mixed image": case.mixes and case.image in ("Boxes", "Mask"),
            "mixup needs an Image": case.mixes and case.image is None,
        }
        if found := [pattern for pattern, applies in problems.items() if applies]:
            raise RefusalError("|".join(found))

    def _resumed_row(self, old, new, epochs, row, rows):
        """Returns where the new leg begins, in an epoch of `rows` rows."""
        self._expect_loader(new.model, epochs.streams, new)
        resized = (old.batch_size, old.world) != (new.batch_size, new.world)
        if epochs.streams and resized and max(old.world, new.world) > 1:
            # The state of a lone rank does not say how many rows it drops.
            drops = self.case.remainder == "drop" and old.world > 1
            if rows - row >= (old.batch_size * old.world if drops else 1):
                raise RefusalError("streamed with another world size")
            return rows
        order = new.model.order
        skips = self.case.on_error == "skip" and new.world == 1
        if new.start == "set_step" and isinstance(order, Listed) and (skips or not order.size):
            raise RefusalError("depend on a list")
        return row

    def _expect_good_first_rows(self, leg):
        """fr.tf.dataset runs a map or a collate on the first rows, to learn what it gives."""
        model, rows = leg.model, leg.batch_size if self.case.collates else 1
        if model.refusal or isinstance(model.order, Listed):
            return
        options = {k: v for k, v in self.options.items() if k.startswith(("seed", "group_"))}
        try:
            next(Epochs(model, options).steps(0, 0, 1, rows, 1))
        except RefusalError as error:
            leg.steps, leg.ends_loop = [], False
            self.refusal = "|".join(filter(None, [self.refusal, str(error)]))
