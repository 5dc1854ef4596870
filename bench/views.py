"""Measures shuffle_batch, counting, map, grouping and random access. A missed target exits 1."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import fastread as fr
from bench.comparison import Row, arguments, compare, rate_of, show
from bench.measure import in_fresh_process, own_mb
from bench.packs import PACK_WORKLOADS
from bench.workloads import WORKLOADS

TABULAR = WORKLOADS["tabular"]
DOCUMENTS, DOCUMENT_BATCH = PACK_WORKLOADS["pack-whole"], 32
KEPT = 10_000
TRIPLET_BATCH, TRIPLETS_EACH = 128, 10


def _columns() -> Any:
    """Batches of tabular's 40 columns for ever, from memory."""
    import tensorflow as tf

    batch = TABULAR.source()[: TABULAR.batch_size]
    return tf.data.Dataset.from_tensors(batch).repeat()


def reshuffled(*, ours: bool, many: bool) -> Any:
    size, batches = TABULAR.batch_size, _columns()
    if not ours:
        return batches.unbatch().shuffle(KEPT + size).batch(size)
    mix = fr.tf.shuffle_batch(size, min_after_dequeue=KEPT, enqueue_many=many)
    return (batches if many else batches.unbatch()).apply(mix)


def scalars(*, ours: bool) -> Any:
    """The hardest case for an op: one number a row, in small batches."""
    import tensorflow as tf

    rows = tf.data.Dataset.range(2**62)
    if ours:
        return rows.apply(fr.tf.shuffle_batch(32, min_after_dequeue=KEPT))
    return rows.shuffle(KEPT + 32).batch(32)


def counted(*, ours: bool) -> float:
    """Records a second, with an empty index cache. TensorFlow reads each file on its own thread."""
    files = TABULAR.files()
    count: Callable[[], Any] = partial(fr.count, files)
    if not ours:
        import tensorflow as tf

        def sizes(path: Any) -> Any:
            return tf.data.TFRecordDataset(path, buffer_size=8 << 20).batch(4096).map(tf.size)

        each = tf.data.Dataset.from_tensor_slices(files).interleave(
            sizes, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False
        )
        count = partial(each.reduce, 0, lambda total, size: total + size)
    for _ in range(2):  # The first is a warm-up.
        with tempfile.TemporaryDirectory() as cache:
            os.environ["FASTREAD_CACHE"] = cache
            start = time.perf_counter()
            records = int(count())
            seconds = time.perf_counter() - start
    if records != TABULAR.records:
        raise ValueError(f"{records} records were counted, of {TABULAR.records}")
    return records / seconds


def triplet_run(*, ours: bool) -> tuple[float, float, float]:
    """Returns the seconds to the first batch and for the whole epoch, and the MB at the start."""
    workload, before = WORKLOADS["raw256"], own_mb(os.getpid())
    files, half = workload.files(), workload.records // 2
    sketch = np.repeat(np.arange(half), TRIPLETS_EACH)
    picks = (sketch, *np.random.default_rng(0).integers(half, size=(2, len(sketch))))
    start = time.perf_counter()
    sketches, photos = (fr.tfrecords(own, workload.features) for own in (files[:4], files[4:]))
    sides = list(zip((sketches, photos, photos), picks, strict=True))
    batches: Iterator[Any]
    if ours:
        source = fr.zip(*(source.take(rows) for source, rows in sides))
        batches = iter(fr.Loader(source, TRIPLET_BATCH, shuffle=True))
    else:  # Loading through fastread is the fastest way to fill the arrays.
        loaded = {source: source[:] for source in (sketches, photos)}
        order = np.random.default_rng(0).permutation(len(sketch)).reshape(-1, TRIPLET_BATCH)
        batches = (
            [{key: a[rows[step]] for key, a in loaded[source].items()} for source, rows in sides]
            for step in order
        )
    next(batches)
    first = time.perf_counter() - start
    for _ in batches:
        pass
    return first, time.perf_counter() - start, before


def mapped(*, with_map: bool) -> fr.Loader:
    """One number a row and a function that does nothing, which leaves what a map itself costs."""
    source = fr.tfrecords(TABULAR.files(), {"label": fr.Int64()})
    source = source.map(lambda row, _: row) if with_map else source
    return fr.Loader(source, 256, shuffle=True, epochs=None)


def padded_documents(*, grouped: bool, **options: Any) -> fr.Loader:
    source = fr.tfrecords(DOCUMENTS.files(), fr.Int64((None,), key="tokens", dtype="int32", pad=0))
    lengths = source.lengths("tokens") if grouped else None
    return fr.Loader(source, DOCUMENT_BATCH, shuffle=True, group_by=lengths, **options)


def grouping(seconds: float, rounds: int) -> Iterator[Row]:
    cases: dict[str, dict[str, Any]] = {
        "no group_by": {"grouped": False},
        "group_by": {"grouped": True},
        "group_by, runs of 1,024": {"grouped": True, "group_rows": 1024},
        "group_by, one of 64 ranks": {"grouped": True, "shard": (0, 64)},
    }
    for label, options in cases.items():
        counts = [(np.count_nonzero(batch), batch.size) for batch in padded_documents(**options)]
        tokens, places = np.sum(counts, axis=0)  # No token is 0.
        make = partial(padded_documents, epochs=None, **options)
        rates = [in_fresh_process(rate_of, make, DOCUMENT_BATCH, seconds)[0] for _ in range(rounds)]
        yield Row(label, f"{1 - tokens / places:.1%} padding, {np.median(rates):,.0f} rows/s")


def results(args: Any) -> Iterator[Row]:
    def rates(make: Callable[..., Any], size: int) -> list[Callable[[], float]]:
        return [partial(rate_of, partial(make, ours=o), size, args.seconds) for o in (True, False)]

    size = TABULAR.batch_size
    TABULAR.files()
    if "shuffle" in args.parts:
        many, single = (rates(partial(reshuffled, many=many), size) for many in (True, False))
        yield compare("shuffle_batch, batches in", many, 30, args.rounds)
        yield compare("shuffle_batch, rows in", single, 1, args.rounds)
        yield compare("shuffle_batch, one number a row", rates(scalars, 32), None, args.rounds)
    if "count" in args.parts:
        counts: list[Callable[[], float]] = [partial(counted, ours=o) for o in (True, False)]
        yield compare("count", counts, 10, args.rounds)
    if "map" in args.parts:
        with_map, without = (
            1e6 / in_fresh_process(rate_of, partial(mapped, with_map=way), 256, args.seconds)[0]
            for way in (True, False)
        )
        yield Row("map", f"{with_map:.0f} µs a row, and {without:.2f} without it")
    if "group" in args.parts:
        yield from grouping(args.seconds, args.rounds)
    if "triplets" in args.parts:
        for label, ours in (("fastread", True), ("loading all", False)):
            runs = [in_fresh_process(partial(triplet_run, ours=ours)) for _ in range(args.rounds)]
            first, epoch, mb = np.median([(a, b, peak - base) for (a, b, base), peak in runs], 0)
            figure = f"first batch {first:.2f} s, epoch {epoch:.2f} s, {mb:.0f} MB"
            yield Row(f"triplets, {label}", figure)


if __name__ == "__main__":
    parser = arguments(__doc__, ["shuffle", "count", "map", "group", "triplets"])
    sys.exit(show(results(parser.parse_args())))
