"""Each call that makes a source, beside a plain model of the rows that the call gives."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from containers import (
    ALWAYS_STREAMED,
    CONTAINERS,
    DATASETS,
    READ_BY_COCO,
    READ_BY_IMAGE_FOLDER,
    RECORD_FILES,
    Dataset,
    values_of,
)
from expected_rows import CHECK, Drawn, Stored, add_draw, is_bad
from orders import split_model, whole_model

import fastread as fr

_SEPARATOR = 1


class Plain(NamedTuple):
    """Each of `size` rows once. If they can be streamed, `files` has each file's length."""

    size: int
    files: list[int] | None = None
    always_streamed: bool = False


class Sample(NamedTuple):
    size: int
    weights: list[int]


class Listed(NamedTuple):
    """A `take(fn)`, whose `size` is `None` if its epochs differ in length."""

    size: int | None
    function: Callable


class Joined(NamedTuple):
    """A mix, or with no weights a concat. Each member comes with its first row's number."""

    size: int
    members: list[tuple[int, Any]]
    weights: list[int] | None


@dataclass(frozen=True)
class Model:
    make: Callable
    """Makes the real source from a `Store`."""
    rows: list[dict]
    """The entries of the rows that `order` numbers."""
    order: Plain | Sample | Listed | Joined
    at: tuple[str, ...] | None = ()
    """The path of the dict that has the case's features, or `None` for packs."""
    maps: int = 0
    zipped: bool = False
    """Whether the entries come from several sources side by side, which are never streamed."""
    refusal: str | None = None
    """A pattern for the error that `make` must raise."""

    @property
    def has_fixed_rows(self):
        return isinstance(self.order, Plain) or getattr(self.order, "weights", ()) is None

    def has(self, name):
        return any(path[-1] == name for path in self.rows[0])

    def then(self, call, **changes):
        return replace(self, make=lambda store: call(self.make(store)), **changes)

    def taken(self, call, numbers):
        rows = [self.rows[number] for number in numbers]
        return self.then(call, rows=rows, order=Plain(len(rows)))

    def refusing(self, refusal, when):
        return replace(self, refusal=self.refusal or (refusal if when else None))


def listed_rows(base_rows, size, epoch, rng):
    """The function of every `take(fn)`. NumPy never changes the raw bits."""
    return rng.bit_generator.random_raw(size or 7 + 5 * epoch % 9) % base_rows


def _select(source, paths):
    return source.select({path[-1]: "/".join(path) for path in paths})


class Builder:
    """Draws the arguments of each call, and the other sources that a call needs."""

    def __init__(self, random, features, damaged):
        self.random, self.features, self.damaged = random, features, damaged
        self.pack_length = random.randint(3, 6)

    def build(self, container, calls):
        model = self.stored(container, self.features)
        for number, call in enumerate(calls):
            if model.refusal:
                break
            joins_mix = call == "mix" and not isinstance(model.order, Listed)
            fits = model.has_fixed_rows or joins_mix or call in ("map", "select")
            model = CALLS[call](self, model.refusing(_CHANGING, not fits), calls[:number])
        return model

    def stored(self, container, features):
        dataset = Dataset(container, self.random.randrange(DATASETS), self.damaged)
        rows = [{(name,): Stored(dataset, n) for name in features} for n in dataset.ids]
        files = list(map(len, dataset.files)) if container in RECORD_FILES else None
        own = {"image folder": READ_BY_IMAGE_FOLDER, "COCO": READ_BY_COCO}.get(container, features)
        return Model(
            lambda store: store.open(dataset, features),
            rows,
            Plain(len(rows), files, container in ALWAYS_STREAMED),
            zipped=not set(features) <= set(own),
        )

    def _numbers(self, model, count):
        return self.random.choices(range(len(model.rows)), k=count)

    def take_indices(self, model, _):
        numbers = self._numbers(model, self.random.randint(6, 20))
        return model.taken(lambda source: source.take(numbers), numbers)

    def take_slice(self, model, _):
        part = slice(*self.random.choice([(None,), (1, None), (None, -2), (None, None, -1)]))
        numbers = range(len(model.rows))[part]
        return model.taken(lambda s: s.take(part), numbers) if numbers else model

    def take_function(self, model, _):
        size = self.random.choice([None, self.random.randint(6, 20)])
        function = functools.partial(listed_rows, len(model.rows), size)
        return model.then(lambda s: s.take(function, rows=size), order=Listed(size, function))

    def repeat(self, model, _):
        return model.taken(lambda source: source.repeat(2), [*range(len(model.rows))] * 2)

    def filter(self, model, _):
        """Keeps the rows whose id or first token is not of the rarest kind, modulo 3."""
        path = next(path for name in ("id", "tokens") for path in model.rows[0] if path[-1] == name)
        entries = [row[path] for row in model.rows]
        kinds = [(each.id if isinstance(each, Stored) else each[0]) % 3 for each in entries]
        rarest = min(range(3), key=kinds.count)

        def keep(batch):
            return batch.reshape(len(batch), -1)[:, 0] % 3 != rarest

        numbers = [number for number, kind in enumerate(kinds) if kind != rarest]
        kept = model.taken(lambda source: source.filter("/".join(path), keep), numbers)
        # A name runs the map, which reads all of the row.
        return kept.refusing(BAD_ROW, model.maps and any(map(is_bad, model.rows)))

    def sample(self, model, _):
        weights = [1, *self.random.choices([0, 1, 2, 5], k=len(model.rows) - 1)]
        size = self.random.randint(6, 20)
        return model.then(lambda s: s.sample(weights, rows=size), order=Sample(size, weights))

    def select(self, model, _):
        """Selects every entry, in another order."""
        names = list(dict.fromkeys(path[0] for path in model.rows[0]))[::-1]
        return model.then(lambda source: source.select({name: name for name in names}))

    def map(self, model, _):
        rows = [row | {("drawn",): Drawn(model.maps)} for row in model.rows]
        mapped = model.then(lambda source: source.map(add_draw), rows=rows, maps=model.maps + 1)
        on_gpu = model.has("image") and self.features["image"].device == "gpu"
        return mapped.refusing("map runs on the host", on_gpu)

    def zip(self, model, _, features=None):
        other = self.stored(self.random.choice(CONTAINERS), features or _BESIDE)
        numbers = self._numbers(other, len(model.rows))
        other = other.taken(lambda source: source.take(numbers), numbers)
        rows = [
            {("a", *p): e for p, e in left.items()} | {("b", *p): e for p, e in right.items()}
            for left, right in zip(model.rows, other.rows, strict=True)
        ]
        return replace(
            model,
            make=lambda store: fr.zip(a=model.make(store), b=other.make(store)),
            rows=rows,
            order=Plain(len(rows)),
            at=("b",) if features else model.at if model.at is None else ("a", *model.at),
            zipped=True,
        )

    def pack(self, model, earlier):
        """Packs the tokens. The case's image, which no pack can hold, is zipped with the packs."""
        length, seed = self.pack_length, self.random.randrange(9)
        split = self.random.random() < 0.5
        at = model.at or next(path[:-1] for path in model.rows[0] if path[-1] == "tokens")

        def call(source):
            documents = _select(source, [(*at, "tokens"), (*at, "valid")])
            return documents.pack(length, split=split, separator=_SEPARATOR, seed=seed)

        if model.maps or model.at is None or model.refusal:
            return model.then(call).refusing("pack first" if model.maps else "packs already", True)
        ids = [row[(*at, "tokens")].id for row in model.rows]
        documents = [[*values_of(n)["tokens"], _SEPARATOR] for n in ids]
        packs = (split_model if split else whole_model)(documents, length, seed)
        rows = [_entries_of_pack(segments, length) for segments in packs]
        packed = model.then(call, rows=rows, order=Plain(len(rows)), at=None, zipped=False)
        return self.zip(packed, earlier, self.features) if "image" in self.features else packed

    def concat(self, model, earlier):
        return self._joined(model, earlier, ["take", "concat"], mixes=False)

    def mix(self, model, earlier):
        return self._joined(model, earlier, ["take", "concat", "sample", "mix"], mixes=True)

    def _joined(self, model, earlier, last_calls, mixes):
        """The other sources go through those of the earlier calls that shape a row."""
        shaping = [call for call in earlier if call in ("zip", "pack", "map", "select")]
        models = [model]
        for _ in range(self.random.choice([1, 1, 2])):
            more = [self.random.choice(last_calls)] if self.random.random() < 0.25 else []
            other = self.build(self.random.choice(CONTAINERS), shaping + more)
            models.insert(self.random.randint(0, len(models)), other)
        rows, members = [], []
        for each in models:
            members.append((len(rows), each.order))
            rows += each.rows
        size, weights = len(rows), None
        if mixes:
            size, weights = self.random.randint(6, 40), [self.random.randint(1, 4) for _ in models]

        def make(store):
            sources = [each.make(store) for each in models]
            return fr.mix(sources, weights, rows=size) if mixes else fr.concat(*sources)

        zipped = any(each.zipped for each in models)
        return replace(
            model, make=make, rows=rows, order=Joined(size, members, weights), zipped=zipped
        )


def _entries_of_pack(segments, length):
    lists = {
        "tokens": [token for segment in segments for token in segment],
        "segment_ids": [n for n, segment in enumerate(segments, 1) for _ in segment],
        "positions": [place for segment in segments for place in range(len(segment))],
        "valid": [],
    }
    return {(name,): own + [0] * (length - len(own)) for name, own in lists.items()}


BAD_ROW = 'has the value 300|it begins "no picture"'
_CHANGING = r"change with each epoch|is a take\(fn\)"
_BESIDE = {"id": fr.Int64(), "valid": fr.Valid(), **CHECK}
CALLS = {
    "take": Builder.take_indices,
    "take(slice)": Builder.take_slice,
    "take(fn)": Builder.take_function,
    "repeat": Builder.repeat,
    "filter": Builder.filter,
    "sample": Builder.sample,
    "select": Builder.select,
    "map": Builder.map,
    "zip": Builder.zip,
    "pack": Builder.pack,
    "concat": Builder.concat,
    "mix": Builder.mix,
}
