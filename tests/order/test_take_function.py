"""take(fn): each epoch's rows come from the user's function."""

import json
import pickle
import threading
import time
import traceback

import numpy as np
import pytest
import torch
from pictures import encoded, picture
from processes import eventually, no_engine_threads
from support import N, example, numbered, rows_of, write

import fastread as fr
from fastread._loading import epoch_lists

LISTS = [[9, 3, 3, 0, 7, 1, 2], [5, 4], [], [8, 8, 8, 6, 1]]


class Lister:
    """Gives LISTS in turn, and notes its calls."""

    def __init__(self, lists=LISTS):
        self.lists, self.calls = lists, []

    def __call__(self, epoch, _rng):
        self.calls.append(epoch)
        return self.lists[epoch % len(self.lists)]


def drawn(_epoch, rng):
    return rng.integers(10, size=11)


def expected_draw(epoch, seed=0):
    return drawn(epoch, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch,))))


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [3, 7]), N)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_each_epoch_has_its_own_list_of_any_length(tmp_path, compression):
    lister = Lister()
    loader = fr.Loader(fr.tfrecords(numbered(tmp_path, [3, 7], compression), N).take(lister), 3)
    assert [rows_of(loader) for _ in LISTS] == LISTS
    assert (lister.calls, loader.epoch, loader.step) == ([0, 1, 2, 3], 4, 6)
    assert (loader.stats()["rows"], loader.stats()["batches"]) == (14, 6)


@pytest.mark.parametrize("stage", ["none", "map", "collate"])
def test_the_function_is_called_at_its_epochs_first_batch_and_on_that_thread(source, stage):
    def note(epoch, _):
        calls.append((epoch, len(seen), threading.get_ident()))
        return range(4)

    calls, seen = [], []
    rows = source.take(note, rows=4)
    rows = rows.map(lambda n, _: n) if stage == "map" else rows
    collate = (lambda rows, _: np.array(rows)) if stage == "collate" else None
    loader = fr.Loader(rows, 2, epochs=3, collate=collate)
    assert (len(rows), len(loader), loader.state_dict()["row"]) == (4, 6, 0)
    batches = iter(fr.torch.dataset(loader))
    assert ("take(fn)" in repr(loader), calls) == (True, [])
    for batch in batches:
        time.sleep(0.005)
        loader.state_dict()
        seen.append(batch.tolist())
    assert seen == [[0, 1], [2, 3]] * 3
    assert calls == [(epoch, 2 * epoch, threading.get_ident()) for epoch in range(3)]


def test_an_epoch_that_is_read_again_keeps_its_list(source):
    loader = fr.Loader(source.take(lister := Lister()), 3)
    next(iter(loader))
    loader.set_epoch(0)
    assert (rows_of(loader), lister.calls) == (LISTS[0], [0])


@pytest.mark.parametrize("seed", [0, 7])
def test_ranks_split_one_list_that_is_drawn_by_seed_and_epoch(source, seed):
    ranks = [fr.Loader(source.take(drawn), 2, shard=(rank, 2), seed=seed) for rank in range(2)]
    for epoch in range(2):
        steps = zip(*ranks, strict=True)
        assert rows_of(batch for step in steps for batch in step) == [*expected_draw(epoch, seed)]


@pytest.mark.parametrize(
    "options",
    [{"shuffle": True}, {"shuffle": True, "window": 2}, {"drop_remainder": True}],
)
def test_an_epoch_is_that_of_a_take_of_its_list_with_draws_of_its_own(tmp_path, options):
    records = [example(n=n, image=encoded(picture(20, 20, seed=n), "PNG")) for n in range(10)]
    features = (N, fr.Image(4, crop="random", key="image"))
    source = fr.tfrecords(write(tmp_path / "a", records), features)
    loader, crops = fr.Loader(source.take(lambda *_: LISTS[0]), 3, **options), []
    fixed = fr.Loader(source.take(LISTS[0]), 3, **options)
    for _ in range(2):
        for ours, theirs in zip(loader, fixed, strict=True):
            assert (ours[0].tolist(), ours[1].tobytes()) == (
                theirs[0].tolist(),
                theirs[1].tobytes(),
            )
            crops.append(ours[1].tobytes())
    assert len(set(crops)) == len(crops)


def test_grouping_takes_a_value_for_each_row_beneath_and_padding_fills_the_last_step(source):
    listed = source.with_features((N, fr.Valid())).take(Lister())
    sizes = {"group_rows": 8, "group_block": 2}
    loader = fr.Loader(listed, 2, group_by=-np.arange(10), remainder="pad", **sizes)
    batches = [sorted(rows[valid].tolist()) for rows, valid in loader]
    assert sorted(n for batch in batches for n in batch) == sorted(LISTS[0])
    ranks = sorted(LISTS[0])
    assert all(batch in [ranks[at : at + len(batch)] for at in range(7)] for batch in batches)


@pytest.mark.parametrize("rows", [None, 11])
@pytest.mark.parametrize("steps", range(1, 9))
def test_a_resume_gives_the_rest_of_the_list_at_any_batch_size(source, rows, steps):
    loader = fr.Loader(source.take(drawn, rows=rows), 3, epochs=2)
    seen = [batch for _, batch in zip(range(steps), loader, strict=False)]
    later = fr.Loader(source.take(drawn, rows=rows), 2, epochs=2)
    later.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    copy = pickle.loads(pickle.dumps(later))
    expected = [*expected_draw(0), *expected_draw(1)]
    assert rows_of([*seen, *later]) == rows_of([*seen, *copy]) == expected


def test_a_state_refuses_other_indices_until_its_epoch_is_over(source):
    loader = fr.Loader(source.take(Lister()), 3)
    states = [loader.state_dict() for _ in loader]
    other = Lister([LISTS[0][::-1], [6]])
    later = fr.Loader(source.take(other), 3)
    later.load_state_dict(states[0])
    assert other.calls == []
    for refusing in (later, pickle.loads(pickle.dumps(later))):
        with pytest.raises(ValueError, match=r"other indices.*set_epoch\(0\) in place of"):
            next(iter(refusing))
    later.load_state_dict(states[-1])
    assert (rows_of(later), rows_of(later), other.calls) == ([], [6], [0, 1])
    with pytest.raises(ValueError, match="other data"):
        fr.Loader(source, 3).load_state_dict(states[0])
    with pytest.raises(ValueError, match="damaged"):
        later.load_state_dict({**states[0], "list": 3})


def test_set_step_needs_the_lengths_of_the_epochs_before(source):
    loader = fr.Loader(source.take(drawn, rows=11), 4)
    loader.set_step(4)
    assert rows_of(loader) == [*expected_draw(1)[4:]]
    with pytest.raises(ValueError, match=r"take\(fn, rows=\.\.\.\)"):
        fr.Loader(source.take(drawn), 4).set_step(4)


@pytest.mark.parametrize(
    "given",
    [
        lambda: (2, -1, 0),
        lambda: np.array([2, -1, 0], np.int8),
        lambda: np.array([0, 5, 9, 5, 2], ">u8")[::-2],
        lambda: torch.tensor([2, 9, 0]),
        lambda: [np.int64(2), 9, 0],
        lambda: (n for n in [2, 9, 0]),
        lambda: torch.utils.data.SubsetRandomSampler([2, 9, 0], torch.Generator().manual_seed(0)),
    ],
)
def test_the_list_may_be_any_run_of_whole_numbers(source, given):
    expected = [int(n) % 10 for n in given()]
    assert rows_of(fr.Loader(source.take(lambda *_: given()), 2)) == expected


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ([1, 2, 10], IndexError, "epoch 1, the index 10 at position 2.* 10 rows; return"),
        ([-11, 0, 0], IndexError, "index -11 at position 0"),
        ([0, 2**70, 0], IndexError, "at position 1"),
        ([1, 2], ValueError, "2 indices, but take has rows=3"),
        ([1, 2.5, 3], TypeError, "float64"),
        ([True, False, True], TypeError, "flatnonzero"),
        ([[1, 2, 3]], TypeError, "ravel"),
        ([[1], [2, 3]], TypeError, "concatenate"),
        ({1, 2, 3}, TypeError, "sorted"),
        (None, TypeError, "None"),
        (3, TypeError, "flat list"),
    ],
)
def test_a_bad_list_is_refused_at_its_epoch(source, given, error, message):
    batches = iter(fr.Loader(source.take(Lister([[4, 5, 6], given]), rows=3), 3, epochs=2))
    assert next(batches).tolist() == [4, 5, 6]
    with pytest.raises(error, match=message):
        next(batches)


@pytest.mark.parametrize(("raised", "seen"), [(KeyError, KeyError), (StopIteration, RuntimeError)])
def test_an_exception_arrives_at_its_batch_and_the_epoch_can_be_tried_again(source, raised, seen):
    def mine(epoch, _):
        if epoch == 1 and failures:
            raise failures.pop()
        return [epoch]

    failures, loader = [raised()], fr.Loader(source.take(mine), 3, epochs=2)
    batches = iter(loader)
    assert next(batches).tolist() == [0]
    with pytest.raises(seen) as caught:
        next(batches)
    shown = "".join(traceback.format_exception(caught.value))
    assert ("in mine" in shown, "take's function" in shown, "epoch 1" in shown) == (True,) * 3
    with pytest.raises(RuntimeError, match="begin another"):
        next(batches)
    assert rows_of(loader) == [1, 2]


def test_what_needs_fixed_rows_or_one_length_is_refused_with_a_cure(source):
    listed = source.take(lister := Lister())
    for call in (lambda: listed[0], lambda: listed.take([0]), lambda: fr.zip(listed, listed)):
        with pytest.raises(TypeError, match=r"take\(fn\) change.*beneath"):
            call()
    with pytest.raises(TypeError, match="concat"):
        fr.mix([source, listed])
    with pytest.raises(ValueError, match="drop_remainder"):
        fr.Loader(listed, 3, epochs=2, remainder="carry")
    for sized in (listed, fr.Loader(listed, 3)):
        with pytest.raises(TypeError, match="rows="):
            len(sized)
    with pytest.raises(TypeError, match="leave it out"):
        source.take([1], rows=1)
    assert lister.calls == []
    assert list(map(int, listed)) == LISTS[0]
    with pytest.raises(ValueError, match="no index for epoch 2"):
        list(fr.Loader(listed, 3, epochs=None))


def test_a_replay_calls_the_function_only_for_a_list_that_is_not_kept(source, monkeypatch):
    monkeypatch.setattr(epoch_lists, "_MOST_BYTES", 1)
    loader = fr.Loader(source.take(lister := Lister()), 3)
    assert loader.batch(4).tolist() == [8, 8, 8]
    lister.lists, lister.calls = [[1], [2], [3]], []
    assert [rows_of(loader) for _ in range(3)] == lister.lists
    lister.lists = [[7]]
    assert (rows_of(map(loader.batch, [1, 2])), lister.calls) == ([2, 3], [0, 1, 2])
    with pytest.raises(ValueError, match="epoch 0 is not kept"):
        loader.batch(0)
    lister.lists = [[1]]
    assert loader.batch(0).tolist() == [1]


def test_no_thread_outlives_a_loop(source):
    assert eventually(no_engine_threads)
    loader = fr.Loader(source.take(drawn), 2)
    assert len(rows_of(loader)) == 11
    next(iter(loader))
    assert eventually(no_engine_threads)
