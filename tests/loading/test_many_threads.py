"""Files that are streamed by many threads at once give what one thread would."""

import gzip
import itertools
import os
import random
from pathlib import Path

import numpy as np
import pytest
from processes import run_python
from support import N, example, offsets_of, rows_of, write

import fastread as fr

STREAMED = [{}, {"shuffle": True, "window": 300}]


def noise(count, size):
    rng = random.Random(0)
    return [example(n=n, filler=rng.randbytes(size(n, rng))) for n in range(count)]


def nested(folder):
    """Nearly every byte is in a sound frame that is no row."""
    inner = Path(write(folder / "inner", [example(n=-1, filler=bytes(500))] * 40)).read_bytes()
    return [example(n=n, filler=inner) for n in range(500)]


KINDS = {
    "even": lambda _: noise(12_000, lambda *_: 900),
    "any size": lambda _: noise(1_500, lambda _, rng: int(2 ** rng.uniform(0, 17))),
    "small, then huge": lambda _: noise(3_000, lambda n, _: 3_000_000 if n % 500 == 499 else 9),
    "large, then tiny": lambda _: noise(20, lambda *_: 900_000) + [b""] * 300_000,
    "huge beside small": lambda _: noise(60, lambda _, rng: rng.choice([9, 2**20 - 50, 2**20])),
    "zeros": lambda _: [example(n=n, filler=bytes(50_000)) for n in range(200)],
    "nested": nested,
}


def records_of(loader):
    return [record for batch in loader for record in batch]


@pytest.mark.parametrize("kind", KINDS)
def test_one_plain_file_is_read_whole_and_in_order(tmp_path, access, kind):
    records = KINDS[kind](tmp_path)
    path = write(tmp_path / "data", records)
    for threads in (2, 5, 64):
        loader = fr.Loader(fr.tfrecords(path, fr.Record()), 100, threads=threads, epochs=2)
        assert records_of(loader) == records * 2


@pytest.mark.parametrize("counted", ["not", "given", "scanned"])
def test_shuffles_and_shards_of_large_files_do_not_depend_on_threads(tmp_path, access, counted):
    records = noise(15_000, lambda _, rng: rng.randrange(2_000))
    paths = [write(tmp_path / "a", records[:11_000]), write(tmp_path / "b", records[11_000:])]
    world = 1 if counted == "not" else 3

    def rows(threads):
        source = fr.tfrecords(paths, N, counts=[11_000, 4_000] if counted == "given" else None)
        options = {"shuffle": True, "window": 300, "threads": threads}
        ranks = [fr.Loader(source, 64, shard=(rank, world), **options) for rank in range(world)]
        return [rows_of(iter(loader)) for loader in ranks]

    assert sorted(itertools.chain(*(alone := rows(1)))) == list(range(15_000))
    assert rows(32) == alone


@pytest.mark.parametrize("options", STREAMED)
def test_a_bad_row_deep_in_a_file_has_its_true_number(tmp_path, access, options):
    records = noise(12_000, lambda *_: 900)
    bad = range(700, 12_000, 1_300)
    for n in bad:
        records[n] = example(other=n)
    source = fr.tfrecords(write(tmp_path / "data", records), N)
    loader = fr.Loader(source, 100, threads=16, on_error="skip", **options)
    with pytest.warns(fr.DataWarning):
        assert sorted(rows_of(iter(loader))) == [n for n in range(12_000) if n not in bad]
    offsets = offsets_of(records)
    assert sorted((e.index, e.offset) for e in loader.errors) == [(n, offsets[n]) for n in bad]


@pytest.mark.parametrize("damage", ["header", "hole", "cut", "tail"])
def test_damage_comes_after_the_rows_before_it_and_before_any_other(tmp_path, access, damage):
    records = noise(9_000, lambda *_: 900)
    offsets = offsets_of(records)
    sound = Path(write(tmp_path / "sound", records)).read_bytes()
    for row in [9_000] if damage == "tail" else random.Random(1).sample(range(3_000, 9_000), 4):
        at = offsets[row]
        (tmp_path / "data").write_bytes(
            {
                "header": sound[:at] + b"\xff" + sound[at + 1 :],
                "hole": sound[:at] + bytes(1_500_000) + sound[at:],
                "cut": sound[: at + 20],
                "tail": sound + b"text",
            }[damage]
        )
        batches = iter(fr.Loader(fr.tfrecords(tmp_path / "data", N), 10, threads=16))
        assert rows_of(itertools.islice(batches, row // 10)) == list(range(row // 10 * 10))
        with pytest.raises(fr.DataError) as caught:
            next(batches)
        assert (caught.value.index, caught.value.offset) == (row, at)


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
@pytest.mark.parametrize("kind", ["even", "any size", "nested"])
def test_salvage_finds_the_same_rows_and_damage_with_any_threads(tmp_path, access, kind):
    records = KINDS[kind](tmp_path)
    content, rng = bytearray(Path(write(tmp_path / "data", records)).read_bytes()), random.Random(2)
    for size in [1, 1, 1, 13, 5_000, 5_000, 1_500_000]:
        place = rng.randrange(len(content) - size)
        content[place : place + size] = rng.choice([bytes(size), rng.randbytes(size), b""])
    (tmp_path / "data").write_bytes(content)

    def salvaged(threads, **options):
        source = fr.tfrecords(tmp_path / "data", fr.Record(), salvage=True)
        rows = records_of(fr.Loader(source, 100, threads=threads, **options))
        return rows, source.damage

    rows, damage = salvaged(1)
    assert len(damage) >= 5
    assert offsets_of(rows)[-1] + sum(span.size for span in damage) == len(content)
    assert salvaged(5) == salvaged(64) == (rows, damage)
    assert salvaged(64, shard=(1, 3)) == salvaged(1, shard=(1, 3))


@pytest.mark.parametrize("count", [5_000, 8_999, 9_001])
def test_a_wrong_count_is_caught_in_a_file_that_is_read_in_segments(tmp_path, access, count):
    source = fr.tfrecords(write(tmp_path / "data", noise(9_000, lambda *_: 900)), N, counts=[count])
    with pytest.raises(fr.DataError, match=f"does not hold the {count} records"):
        rows_of(fr.Loader(source, 100, threads=16, **STREAMED[1]))


def compressed_files(folder, count, rows=70):
    """Each inflates to 100 KB a row, of which a tenth is noise."""
    filler = random.Random(0).randbytes(10_000) + bytes(90_000)
    frames = Path(write(folder / "plain", [example(n=n, filler=filler) for n in range(rows)]))
    (folder / "0.gz").write_bytes(gzip.compress(frames.read_bytes(), 1))
    for n in range(1, count):
        os.link(folder / "0.gz", folder / f"{n}.gz")
    return [str(folder / f"{n}.gz") for n in range(count)]


@pytest.mark.parametrize("options", STREAMED)
def test_compressed_files_come_in_their_turn_however_far_they_are_read_ahead(
    tmp_path, monkeypatch, options
):
    source = fr.tfrecords(compressed_files(tmp_path, 20), (fr.Origin(), N))

    def rows(budget):
        monkeypatch.setenv("FASTREAD_READ_AHEAD_BYTES", str(budget))
        loader = fr.Loader(source, 16, threads=48, epochs=2, **options)
        return [row for batch in loader for row in zip(*batch, strict=True)]

    assert len(set(usual := rows(0))) == len(usual) // 2 == 20 * 70
    assert rows(40_000_000) == rows(10**9) == usual


@pytest.mark.parametrize(
    ("data", "options", "at_once"),
    [
        ("plain", {}, 12),
        ("plain", STREAMED[1], 12),
        ("salvaged", {}, 12),
        ("huge", {}, 12),
        ("compressed", {}, 12),
        ("compressed", STREAMED[1], 26),
    ],
)
def test_idle_threads_join_in_reading(tmp_path, faulty, monkeypatch, data, options, at_once):
    monkeypatch.setenv("FASTREAD_READ_AHEAD_BYTES", str(10**9))
    if data == "compressed":
        paths = compressed_files(tmp_path, 48)
    else:
        size = 2_000_000 if data == "huge" else 1_000
        paths = [
            write(tmp_path / "data", [example(n=1, filler=bytes(size))] * (10**8 // 2 // size))
        ]
    code = f"""
        source = fr.tfrecords(sys.argv[1:], fr.Int64(key="n"), salvage={data == "salvaged"})
        if {data == "huge"}:  # With slow headers too, one lane would ask the kernel to read ahead.
            ctypes.c_int.in_dll(system, "gather_reads_over").value = 1_000_000
        reads_to_gather.value = {at_once}
        for _ in range(5):  # A wait for a lock can make one loader take the storage for slow.
            for _ in fr.Loader(source, 10, threads=48, epochs=3, **{options}):
                if reads_to_gather.value == 0:
                    sys.exit(print("gathered"))
    """
    assert faulty(code, *paths).stdout == "gathered\n"


def test_reading_ahead_takes_no_more_than_its_budget(tmp_path):
    code = """
        def megabytes(name):
            (line,) = [line for line in open("/proc/self/status") if line.startswith(name)]
            return int(line.split()[1]) // 1000
        source = fr.tfrecords(sys.argv[1:], fr.Int64(key="n"))
        before = megabytes("RssAnon")
        with fr.Loader(source, 100, threads=12) as loader:
            print(max(megabytes("RssAnon") for _ in loader) - before)
    """
    paths = compressed_files(tmp_path, 12, rows=600)
    # Freed records then go straight back to the system.
    settings = {"MALLOC_MMAP_THRESHOLD_": "65536"}
    none, some = (
        int(run_python(code, *paths, FASTREAD_READ_AHEAD_BYTES=str(budget), **settings).stdout)
        for budget in (0, 100_000_000)
    )
    # Up to 4 batches of 10 MB, 5 usual lanes of 5 MB and the budget, from data of 720 MB.
    assert none < 120
    assert some < 200


def test_the_default_window_stops_at_512_mib(tmp_path):
    records = [example(n=n, filler=bytes(2**20)) for n in range(700)]
    path = tmp_path / "data.gz"
    with fr.Writer(path, compression="gzip") as writer:
        for record in records:
            writer.write(record)
    rows = rows_of(iter(fr.Loader(fr.tfrecords(path, N), 50, shuffle=True)))
    held = np.searchsorted(offsets_of(records), 2**29)
    assert sorted(rows) == list(range(700))
    assert rows == rows_of(iter(fr.Loader(fr.tfrecords(path, N), 50, shuffle=True, window=held)))
