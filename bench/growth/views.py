"""The cases for views of sources, and for orders."""

from collections import deque
from typing import Any

import numpy as np

import fastread as fr
from bench.growth.case import BOTH, case, epoch, refused, times
from bench.growth.inputs import N, joined, names, numbers, pieces, with_table, written


def changed_sources(count: int) -> None:
    loader = fr.Loader(source := numbers(4), 4)
    for _ in range(count):
        loader.set_source(source.with_features(N))
        deque(loader, 0)


def compressed_pieces(count: int) -> list[fr.Source]:
    path = written("piece.tfrecord.gz", [{"n": n} for n in range(4)])
    return [fr.tfrecords(path, N) for _ in range(count)]


def carried_from(step: int) -> None:
    loader = fr.Loader(numbers(1000), 64, shuffle=True, epochs=None, remainder="carry")
    loader.set_step(step)
    next(iter(loader))


def documents(count: int) -> fr.Source:
    return numbers(count).with_features({"tokens": fr.Int64((None,))})


def every_length(count: int) -> fr.Source:
    path = written(f"lengths-{count}", ({"tokens": bytes(n)} for n in range(count)))
    return fr.tfrecords(path, {"tokens": fr.Raw("uint8", (None,))})


def one_document(tokens: int) -> fr.Source:
    path = written(f"document-{tokens}", [{"tokens": np.arange(tokens) % 1000}])
    return fr.tfrecords(path, {"tokens": fr.Int64((None,))})


def add_view_cases() -> None:
    case("take", 50_000, "rows", numbers, lambda s: epoch(s.take(range(len(s)))))
    case(
        "take, out of range",
        10**7,
        "rows",
        int,
        refused(IndexError, lambda n: numbers(4).take(range(n))),
        BOTH,
    )
    case(
        "repeat",
        10**9,
        "times",
        int,
        lambda n: next(iter(fr.Loader(numbers(4).repeat(n), 8, shuffle=True))),
        BOTH,
    )
    case("sample", 50_000, "rows", numbers, lambda s: epoch(s.sample(np.ones(len(s)))))
    case("take(fn)", 50_000, "rows", numbers, lambda s: epoch(s.take(lambda *_: range(len(s)))))
    case(
        "take(fn), epochs",
        100,
        "epochs",
        int,
        lambda n: epoch(numbers(4).take(lambda *_: [1]), epochs=n),
    )
    case("set_source", 100, "sources", int, changed_sources)
    case(
        "batch(step)",
        10**9,
        "steps",
        int,
        lambda n: fr.Loader(numbers(4), 2, shuffle=True).batch(n),
        BOTH,
    )
    case("filter", 50_000, "rows", numbers, lambda s: s.filter(N, lambda n: n % 2 == 0))
    case(
        "group_by",
        50_000,
        "rows",
        numbers,
        lambda s: epoch(s, 32, shuffle=True, group_by=np.arange(len(s)) % 97),
    )
    case(
        "pad, one row",
        50_000,
        "rows in a batch",
        int,
        lambda n: epoch(numbers(1).with_features((N, fr.Valid())), n, remainder="pad"),
    )
    case(
        "carry, one batch",
        5000,
        "epochs",
        int,
        lambda n: epoch(numbers(4), 4 * n, epochs=n, remainder="carry"),
    )
    case("carry, set_step", 10**9, "steps", int, carried_from, BOTH)
    case("lengths", 50_000, "rows", numbers, lambda s: s.lengths("tokens"))
    case("pack", 50_000, "documents", documents, lambda s: epoch(s.pack(64), shuffle=True))
    case("pack, split", 50_000, "documents", documents, lambda s: epoch(s.pack(64, split=True)))
    case("pack, every length", 500, "lengths", every_length, lambda s: len(s.pack(8 * len(s))))
    case("pack, one document", 200_000, "tokens", one_document, lambda s: epoch(s.pack(256)))
    case(
        "collate, one batch",
        5000,
        "rows",
        numbers,
        lambda s: list(fr.Loader(s, len(s), collate=lambda rows, _: len(rows))),
    )
    case("map", 500, "rows", numbers, lambda s: epoch(s.map(lambda n, _: n)), "memory")
    case("zip", 200, "sources", pieces, lambda each: epoch(fr.zip(*each)))
    case("concat", 300, "sources", pieces, lambda each: epoch(fr.concat(*each), shuffle=True))
    case("mix", 300, "sources", pieces, lambda each: epoch(fr.mix(each), shuffle=True))
    case(
        "mix, streamed",
        300,
        "sources",
        pieces,
        lambda each: epoch(fr.mix(each), shuffle=True, window=1000),
    )
    case(
        "concat, streamed", 300, "sources", compressed_pieces, lambda each: epoch(fr.concat(*each))
    )
    case(
        "concat, with_features",
        300,
        "sources",
        joined,
        lambda s: s.with_features({"n": fr.Int64()}),
    )
    case("concat, source[i] 1,000 times", 100, "sources", joined, times(1000, lambda s: s[3]), BOTH)
    case(
        "concat, 25,000 batches",
        100,
        "sources",
        lambda n: joined(n).repeat(25_000 // n),
        lambda s: epoch(s, 4),
        BOTH,
    )

    def pairs(count: int) -> list[list[fr.Source]]:
        return [[fr.files(names(1), kind()) for _ in range(count)] for kind in (fr.Image, fr.Mask)]

    case(
        "zip of concats, masks",
        300,
        "sources",
        pairs,
        lambda sides: fr.zip(*(fr.concat(*side) for side in sides)),
    )

    def derived(source: fr.Source) -> Any:
        part = source.take(range(10)).repeat(2).with_features({"r": fr.Record()}).select("e")
        return fr.Loader(fr.zip(fr.concat(part, part), part.repeat(2)), 8)

    case("views of columns=, 20 times", 5000, "rows", with_table, times(20, derived), BOTH)
