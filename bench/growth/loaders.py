"""The cases for a loader's options and states, and for wide rows."""

import pickle
from typing import Any

import fastread as fr
from bench.growth.case import BOTH, case, drain, epoch, refused
from bench.growth.inputs import (
    N,
    joined,
    keys,
    names,
    numbers,
    picture,
    pieces,
    repeated,
    rows,
    shards,
    wide,
    wide_source,
    with_table,
)


def bad_run(count: int, ending: str = "") -> fr.Source:
    return fr.tfrecords(repeated(f"bad-{count}{ending}", ({"m": 1}, count), ({"n": 1}, 10)), N)


def resume(source: fr.Source) -> None:
    loader = fr.Loader(source, 2, shuffle=True)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    next(iter(loader))


def copied(source: fr.Source) -> Any:
    return pickle.loads(pickle.dumps(fr.Loader(source, 8)))


def cached_epochs(source: fr.Source) -> None:
    epoch(source, epochs=2, cache=2**28)


def distinct_pictures(count: int) -> fr.Source:
    contents = [picture() + number.to_bytes(4, "little") for number in range(count)]
    return fr.table({"image": contents}, {"image": fr.Image(4)})


def add_loader_cases() -> None:
    case("Loader, cache", 2000, "images", distinct_pictures, cached_epochs)
    case(
        "Loader, cache's size",
        2**24,
        "bytes",
        lambda n: (distinct_pictures(500), n),
        lambda a: epoch(a[0], cache=a[1]),
        "time",
    )
    replacing: dict[str, Any] = {"on_error": "replace", "max_errors": None}
    case(
        "Loader, batch_size",
        5000,
        "rows",
        lambda n: (numbers(500_000), n),
        lambda a: epoch(*a),
        "time",
    )
    case(
        "Loader, window",
        5000,
        "rows",
        lambda n: (rows(500_000), n),
        lambda a: epoch(fr.tfrecords(a[0], N), shuffle=True, window=a[1]),
        "time",
    )
    case(
        "Loader, a batch too large",
        10**11,
        "rows",
        int,
        refused(MemoryError, lambda n: fr.Loader(numbers(4).repeat(n), n)),
        BOTH,
    )
    case("set_step", 10**9, "steps", int, lambda n: fr.Loader(numbers(4), 2).set_step(n), BOTH)
    case(
        "skip",
        2000,
        "bad rows",
        bad_run,
        lambda s: epoch(s, on_error="skip", max_errors=None),
        "memory",
    )
    case("replace", 400, "bad rows", bad_run, lambda s: epoch(s, 32, **replacing), "memory")
    case(
        "replace, gzip",
        400,
        "bad rows",
        lambda n: bad_run(n, ".gz"),
        lambda s: epoch(s, 32, **replacing),
        "memory",
    )
    case("state_dict, files", 50_000, "paths", lambda n: fr.files(names(n), fr.Bytes()), resume)
    case("state_dict, shards", 500, "files", lambda n: fr.tfrecords(shards(n), N), resume)
    case("state_dict, concat", 300, "sources", joined, resume)
    case("state_dict, mix", 300, "sources", lambda count: fr.mix(pieces(count)), resume)
    case("pickle, columns=", 5000, "rows", with_table, copied)
    case("pickle, concat", 300, "sources", joined, copied)
    case(
        "wide, a source", 500, "features", lambda n: (wide(n), keys(n)), lambda a: fr.tfrecords(*a)
    )
    case(
        "wide, ragged",
        500,
        "features",
        lambda n: fr.tfrecords(wide(n), dict.fromkeys(keys(n), fr.Int64((None,)))),
        # Repeated, so that the batches that 32 threads prefetch are not most of the work.
        lambda s: drain(fr.Loader(s.repeat(12), 256, threads=32)),
    )
    case("wide, an epoch", 500, "features", wide_source, epoch)
    case(
        "wide, views",
        500,
        "features",
        wide_source,
        lambda s: fr.concat(s.take([0]), s).select(list(s.features)),
    )
    case("wide, map", 100, "features", wide_source, lambda s: s.map(lambda row, _: row)[:32])
    case(
        "wide, images",
        200,
        "features",
        int,
        lambda n: fr.files(names(1), [fr.Image(4, crop="random")] * n)[0],
    )
    case("wide, pickle", 500, "features", wide_source, copied)
