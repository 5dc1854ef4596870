"""Resuming a streamed read by arithmetic, and going on with the interleave of an older state."""

import json
import os
import pickle
import random
from pathlib import Path

import pytest
import tensorflow as tf
from orders import epoch_key, in_rounds, shuffled_files, streamed, streamed_shard
from processes import bytes_read, run_python
from support import FIXTURES, N, derive, example, numbered, rows_of, write

import fastread as fr
from fastread._loading.engine_handle import EngineHandle


def saved_at_every_step(loader):
    """Returns the batches of a loop, and the state before each and after the last."""
    batches, states = [], [loader.state_dict()]
    for batch in iter(loader):
        batches.append(batch.tolist())
        states.append(json.loads(json.dumps(loader.state_dict())))
    return batches, states


def rest_of(loader):
    return [batch.tolist() for batch in iter(loader)]


@pytest.mark.parametrize("seed", range(24))
def test_a_stream_resumes_at_every_step_with_the_rows_of_the_documented_order(
    tmp_path, access, seed
):
    rng = random.Random(seed)
    counts = [rng.choice([0, 1, 4, 4, rng.randrange(25)]) for _ in range(rng.randrange(1, 25))]
    paths = numbered(tmp_path, [*counts, 1], rng.choice(["", "GZIP"]), rng.choice([0, 70_000]))
    window, width = rng.choice([1, 2, 9, 40, 1000]), rng.choice([1, 2, 5, 16, 128])
    options = {"shuffle": True, "window": window, "interleave": width, "seed": seed, "epochs": 2}

    def make(counted=False):
        source = fr.tfrecords(paths, N, counts=[*counts, 1] if counted else None)
        return fr.Loader(source, 11, threads=rng.randint(1, 5), **options)

    batches, states = saved_at_every_step(make())
    epochs = [streamed([*counts, 1], epoch_key(seed, epoch), window, width) for epoch in range(2)]
    assert rows_of(batches) == [row for epoch in epochs for row in epoch]
    for step, state in enumerate(states[:-1]):
        assert ("counts" in state) == (state["row"] != 0)
        way = rng.choice(["state", "state", "no counts", "set_step"])
        loader = make(counted=rng.random() < 0.3)
        if way == "set_step":
            loader.set_step(step)
        else:
            loader.load_state_dict({**state, "counts": None} if way == "no counts" else state)
        rest, later_states = saved_at_every_step(loader)
        assert rest == batches[step:]
        again = make()
        again.load_state_dict(later_states[1])
        assert rest_of(again) == batches[step + 1 :]


@pytest.mark.parametrize("seed", range(8))
def test_a_streamed_shard_resumes_at_every_step(tmp_path, access, seed):
    rng = random.Random(seed)
    counts = [rng.randrange(20) for _ in range(rng.randrange(1, 30))] + [9]
    source = fr.tfrecords(numbered(tmp_path, counts, rng.choice(["", "GZIP"])), N)
    window, width, world = rng.choice([1, 7, 50]), rng.choice([2, 5, 128]), rng.choice([2, 3])
    options = {"shuffle": True, "window": window, "interleave": width, "seed": seed}
    options["drop_remainder"] = seed % 3 == 0

    def make(rank):
        return fr.Loader(source, 3, shard=(rank, world), **options)

    runs = [saved_at_every_step(make(rank)) for rank in range(world)]
    sizes = [len(rows_of(batches)) for batches, _ in runs]
    for rank, (batches, states) in enumerate(runs):
        assert states == runs[0][1]
        expected = streamed_shard(counts, epoch_key(seed, 0), window, width, rank, sizes)
        assert rows_of(batches) == list(expected)
        for step, state in enumerate(states):
            loader = make(rank)
            loader.load_state_dict(state)
            assert rest_of(loader) == batches[step:]


def test_the_default_window_is_emptied_after_each_round_and_resumes_from_there(tmp_path):
    one = Path(write(tmp_path / "one", [b""], "GZIP")).read_bytes()
    many = Path(write(tmp_path / "many", [b""] * 20_000, "GZIP")).read_bytes()
    counts = [20_000 + n for n in range(23)]
    paths = [tmp_path / f"part-{n:02}" for n in range(23)]
    for n, path in enumerate(paths):
        path.write_bytes(many + one * n)

    def make():
        source = fr.tfrecords(paths, fr.Index(), counts=counts)
        return fr.Loader(source, 45_000, shuffle=True, interleave=4)

    batches, states = saved_at_every_step(make())
    key = epoch_key(0, 0)
    files = shuffled_files(counts, key)
    assert rows_of(batches) == in_rounds(files, lambda _: len(many), derive(key, 2), 100_000, 4)
    for step in (1, 8, 9, 10, 11):
        loader = make()
        loader.load_state_dict(states[step])
        assert rest_of(loader) == batches[step:]


def test_rounds_are_shorter_once_a_file_of_large_records_has_ended(tmp_path):
    counts = [70, 90, 1]
    paths = [*numbered(tmp_path, counts[:2], "GZIP"), write(tmp_path / "large", [bytes(2**26)])]
    stored = {count: os.path.getsize(path) for count, path in zip(counts, paths, strict=True)}

    def make():
        return fr.Loader(fr.tfrecords(paths, fr.Index(), counts=counts), 15, shuffle=True)

    batches, states = saved_at_every_step(make())
    key = epoch_key(0, 0)
    files = shuffled_files(counts, key)
    expected = in_rounds(files, lambda file: stored[len(file)], derive(key, 2), 100_000, 128)
    assert rows_of(batches) == expected != list(streamed(counts, key, 100_000))
    for step, state in enumerate(states):
        loader = make()
        loader.load_state_dict(state)
        assert rest_of(loader) == batches[step:]


def test_a_counted_plain_file_is_resumed_with_a_seek(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTREAD_MMAP", "0")
    source = fr.tfrecords(numbered(tmp_path, [5_000], filler=1_000), N)
    loader = fr.Loader(source, 50, shuffle=True, window=10)
    loader.set_step(99)
    before = bytes_read()
    assert rows_of(iter(loader)) == list(streamed([5_000], epoch_key(0, 0), 10))[-50:]
    assert bytes_read() - before < 300_000


def test_a_state_stays_small_for_many_files_of_one_length(tmp_path):
    paths = numbered(tmp_path, [3], "GZIP") * 2_000
    loader = fr.Loader(fr.tfrecords(paths, N), 5_000, shuffle=True, window=10)
    next(iter(loader))
    assert "counts" in loader.state_dict()
    assert len(json.dumps(loader.state_dict())) < 400


def test_damaged_counts_are_refused(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [5] * 9, "GZIP"), N)
    _, states = saved_at_every_step(fr.Loader(source, 7))
    for counts in ("no base64", "AAAA", 7, states[3]["counts"][:-8], states[6]["counts"]):
        with pytest.raises(ValueError, match="damaged"):
            fr.Loader(source, 7).load_state_dict({**states[3], "counts": counts})


def test_a_file_that_is_damaged_before_the_saved_row_raises(tmp_path):
    paths = numbered(tmp_path, [20] * 3, filler=100)
    options = {"shuffle": True, "window": 30}
    _, states = saved_at_every_step(fr.Loader(fr.tfrecords(paths, N), 1, **options))
    with open(paths[1], "r+b") as file:
        file.seek(200)
        file.write(bytes(400))
    loader = fr.Loader(fr.tfrecords(paths, N), 1, **options)
    loader.load_state_dict(states[10])
    with pytest.raises(fr.DataError, match="part-001"):
        next(iter(loader))


@pytest.mark.parametrize("name", ["v1-streamed-states.json", "v2-states.json"])
def test_stored_states_of_streams_go_on_with_their_rows(name):
    for case in json.loads((FIXTURES / name).read_text()):
        source = fr.tfrecords([FIXTURES / "v1.tfrecord"] * case["files"], fr.Index())
        loader = fr.Loader(source, **case["options"])
        loader.load_state_dict(case["state"])
        assert rows_of(loader) == case["rest"]


@pytest.fixture
def forty(tmp_path):
    """Makes loaders of 40 files, with the rows that they give when 16 are interleaved."""
    source = fr.tfrecords(numbered(tmp_path, [3] * 40), N, counts=[3] * 40)

    def make(**options):
        return fr.Loader(source, 10, shuffle=True, window=5, **options)

    make.rows = list(streamed([3] * 40, epoch_key(0, 0), 5, 16))
    make.old_state = {**make().state_dict(), "version": 1, "row": 20}
    del make.old_state["interleave"]
    return make


def test_a_state_of_version_1_switches_the_loader_and_all_that_is_made_from_it(forty):
    loader = forty()
    earlier = fr.tf.dataset(loader)
    next(iter(earlier))
    loader.load_state_dict(forty.old_state)
    assert loader.state_dict()["interleave"] == 16
    assert rows_of(pickle.loads(pickle.dumps(loader))) == forty.rows[20:]
    assert rows_of(fr.tf.dataset(loader, reshuffle_each_iteration=False)) == forty.rows[20:]
    assert rows_of(fr.tf.distribute(loader, tf.distribute.get_strategy())) == forty.rows[20:]
    assert rows_of(earlier) == forty.rows[20:]


def test_replicas_that_exist_already_follow_a_states_interleave(forty):
    loader = forty()
    batches = fr.tf.distribute(loader, tf.distribute.get_strategy())
    loader.load_state_dict(forty.old_state)
    assert rows_of(batches) == forty.rows[20:]


def test_a_state_with_another_interleave_than_the_one_asked_for_is_refused(forty):
    with pytest.raises(ValueError, match="interleave=16, and this loader 128"):
        forty(interleave=128).load_state_dict(forty.old_state)


def test_plans_and_pickles_that_record_no_interleave_have_16(forty):
    source, options, position, step, _ = forty().__getstate__()
    older = object.__new__(fr.Loader)
    older.__setstate__(
        (source, {n: options[n] for n in options if n != "interleave"}, position, step)
    )
    assert rows_of(older) == forty.rows

    loader = forty()
    loader._reading.handle = EngineHandle(
        {**loader._plan, "interleave": None}, source._reader, None
    )
    assert rows_of(loader) == forty.rows


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_low_limit_on_open_files_changes_no_row(tmp_path, compression):
    filler = random.Random(0).randbytes(60_000)
    path = write(tmp_path / "data", [example(filler=filler)] * 20, compression)
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        source = fr.tfrecords(sys.argv[1:] * 140, fr.Index(), counts=[20] * 140)
        print(next(iter(fr.Loader(source, 2800, shuffle=True, window=9, threads=4))).tolist())
    """
    rows = json.loads(run_python(code, path, FASTREAD_MMAP="0").stdout)
    assert rows == list(streamed([20] * 140, epoch_key(0, 0), 9))
