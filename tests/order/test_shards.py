"""shard=, in one process."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from processes import bytes_read
from support import N, numbered, rows_of

import fastread as fr

ORDERS = [("", {}), ("", {"shuffle": True}), ("", {"shuffle": True, "window": 5}), ("GZIP", {})]


def ranks(source, batch_size, world, **options):
    return [
        fr.Loader(source, batch_size, shard=(r, world), threads=1, **options) for r in range(world)
    ]


def rows_in(ranks):
    return [n for batches in ranks for batch in batches for n in batch.tolist()]


@pytest.mark.parametrize(("compression", "options"), ORDERS)
def test_every_row_goes_to_one_rank_and_all_take_the_same_steps(
    tmp_path, access, compression, options
):
    rng = np.random.default_rng(0)
    for trial in range(25):
        (tmp_path / str(trial)).mkdir()
        counts = rng.integers(0, 20, rng.integers(1, 5))
        source = fr.tfrecords(numbered(tmp_path / str(trial), counts, compression), N)
        rows, size, world = int(counts.sum()), int(rng.integers(1, 6)), int(rng.integers(2, 6))
        if 0 < rows < size * world:
            with pytest.raises(ValueError, match=f"would drop all {rows} rows"):
                ranks(source, size, world, drop_remainder=True, **options)
        else:
            dropping = [list(r) for r in ranks(source, size, world, drop_remainder=True, **options)]
            assert {len(batch) for batches in dropping for batch in batches} <= {size}
            assert len(set(rows_in(dropping))) == rows // (size * world) * size * world
        if 0 < rows < world or (size == 1 and rows % world):
            with pytest.raises(ValueError, match="drop_remainder=True"):
                ranks(source, size, world, **options)
            continue
        loaders = ranks(source, size, world, **options)
        for _ in range(2):
            batches = [list(loader) for loader in loaders]
            assert sorted(rows_in(batches)) == list(range(rows))
            assert (
                {len(own) for own in batches} == {len(loaders[0])} == {-(-rows // (size * world))}
            )
            assert all(1 <= len(batch) <= size for own in batches for batch in own)


def test_ranks_together_have_the_rows_and_draws_of_one_large_batch(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [50]), N).map(lambda n, rng: n + rng.random())
    steps = zip(*ranks(source, 4, 3, shuffle=True), strict=True)
    together = [value for step in steps for value in np.concatenate(step)]
    assert together == np.concatenate(list(fr.Loader(source, 12, shuffle=True))).tolist()


@pytest.mark.parametrize(("compression", "options"), ORDERS[2:])
def test_streaming_ranks_have_the_draws_of_one_large_batch(tmp_path, compression, options):
    source = fr.tfrecords(numbered(tmp_path, [50], compression), N).map(lambda _, rng: rng.random())
    steps = zip(*ranks(source, 4, 3, **options), strict=True)
    together = [value for step in steps for value in np.concatenate(step)]
    assert together == np.concatenate(list(fr.Loader(source, 12))).tolist()


def test_the_last_batches_shrink_evenly(tmp_path):
    loaders = ranks(fr.tfrecords(numbered(tmp_path, [25]), N), 4, 3)
    assert [[batch.tolist() for batch in loader] for loader in loaders] == [
        [[0, 1, 2, 3], [12, 13, 14], [19, 20]],
        [[4, 5, 6, 7], [15, 16], [21, 22]],
        [[8, 9, 10, 11], [17, 18], [23, 24]],
    ]


def test_what_a_streamed_shard_drops_changes_with_the_epoch(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [19], "GZIP"), N)
    assert (
        len(set(rows_in(ranks(source, 5, 2, shuffle=True, drop_remainder=True, epochs=12)))) == 19
    )


@pytest.mark.parametrize("options", [{"shuffle": True}, {"shuffle": True, "window": 5}])
def test_a_rank_reads_only_its_own_share_of_one_file(tmp_path, monkeypatch, options):
    monkeypatch.setenv("FASTREAD_MMAP", "0")
    source = fr.tfrecords(numbered(tmp_path, [4096], filler=10_000), N)
    loader = fr.Loader(source, 8, shard=(17, 32), threads=1, **options)
    before = bytes_read()
    assert len(rows_of(loader)) == 128
    loader.close()
    assert 1.28e6 < bytes_read() - before < 9e6  # Of 41e6. It has read ahead into later epochs.


def test_an_epoch_goes_on_with_any_world_and_batch_size(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [31, 30]), N)
    for steps in range(1, 5):
        loaders = ranks(source, 4, 3, shuffle=True)
        seen = rows_in([next(batches) for _ in range(steps)] for batches in map(iter, loaders))
        state = loaders[0].state_dict()
        assert [loader.state_dict() for loader in loaders] == [state] * 3
        for size, world in [(7, 1), (2, 5), (3, 2)]:
            later = ranks(source, size, world, shuffle=True)
            for loader in later:
                loader.load_state_dict(state)
            datasets = [fr.tf.dataset(loader, reshuffle_each_iteration=False) for loader in later]
            for rest in ([list(d.as_numpy_iterator()) for d in datasets], list(map(list, later))):
                assert sorted(seen + rows_in(rest)) == list(range(61))
                assert len(set(map(len, rest))) == 1
    with pytest.raises(ValueError, match="remaining 7 rows cannot give each of 8 ranks"):
        fr.Loader(source, 4, shuffle=True, shard=(0, 8)).load_state_dict({**state, "row": 54})


def test_a_streamed_epoch_goes_on_only_as_it_was_split(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [30], "GZIP"), N)
    loader, other = (fr.Loader(source, 4, shard=(0, world)) for world in (2, 3))
    states = [loader.state_dict() for _ in loader]
    with pytest.raises(ValueError, match=r"streamed with another world size.*set_epoch\(0\)"):
        other.load_state_dict(states[0])
    other.load_state_dict(loader.state_dict())
    assert other.epoch == 1


@pytest.mark.parametrize(("old_world", "drop"), [(1, False), (2, False), (2, True)])
def test_a_stream_may_change_its_world_after_an_epochs_last_batch(tmp_path, old_world, drop):
    source = fr.tfrecords(numbered(tmp_path, [30], "GZIP"), N)
    options = {"shuffle": True, "epochs": None, "drop_remainder": drop}
    old = fr.Loader(source, 4, shard=(0, old_world), **options)
    list(zip(range(old.steps_per_epoch), old, strict=False))
    resumed, fresh = (fr.Loader(source, 2, shard=(1, 3), **options) for _ in range(2))
    resumed.load_state_dict(old.state_dict())
    fresh.set_epoch(1)
    assert next(iter(resumed)).tolist() == next(iter(fresh)).tolist()


def test_auto_asks_jax_and_then_the_environment(tmp_path, monkeypatch):
    source = fr.tfrecords(numbered(tmp_path, [30]), N)
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(RuntimeError, match="RANK and WORLD_SIZE"):
        fr.Loader(source, 4, shard="auto")
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert fr.Loader(source, 4, shard="auto").shard == (2, 3)
    pod = SimpleNamespace(distributed=None, process_count=lambda: 4, process_index=lambda: 1)
    monkeypatch.setitem(sys.modules, "jax", pod)
    assert fr.Loader(source, 4, shard="auto").shard == (1, 4)


@pytest.mark.parametrize("shard", [(2, 2), (-1, 2), (0, 0), 2, "all"])
def test_a_bad_shard_is_refused(tmp_path, shard):
    with pytest.raises((TypeError, ValueError), match="shard"):
        fr.Loader(fr.tfrecords(numbered(tmp_path, [30]), N), 4, shard=shard)


def test_distribute_refuses_a_loader_that_is_sharded_already(tmp_path):
    loader = fr.Loader(fr.tfrecords(numbered(tmp_path, [30]), N), 4, shard=(0, 2))
    with pytest.raises(ValueError, match="without shard="):
        fr.tf.distribute(loader, tf.distribute.get_strategy())
