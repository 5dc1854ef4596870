"""A concat or mix that streams some of its sources, against the arithmetic of docs/formats.md."""

import gzip
import itertools
import json
import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from orders import mixed, streamed_mix
from processes import run_python
from support import N, example, flipped, numbered, offsets_of, rows_of, write
from tars import CLS, save, tar_of

import fastread as fr

SPAN = 1000  # Source s has the rows from s * SPAN on.


def member(folder, number, sizes, kind="GZIP", **options):
    """A source with files of these sizes: GZIP or ZLIB records, plain ones, or compressed tars."""
    starts, paths = np.cumsum([number * SPAN, *sizes]), []
    for file, rows in enumerate(itertools.starmap(range, itertools.pairwise(starts))):
        path = folder / f"{number}-{file}"
        if kind == "tgz":
            paths.append(save(path, gzip.compress(tar_of({f"{n}.cls": b"%d" % n for n in rows}))))
        else:
            paths.append(write(path, [example(**{f"k{number}": n}) for n in rows], kind))
    if kind == "tgz":
        return fr.webdataset(paths, CLS, **options)
    return fr.tfrecords(paths, fr.Int64(key=f"k{number}"), **options)


def numbers(pairs):
    return [source * SPAN + row for source, row in pairs]


@pytest.fixture
def _no_room_for_copies(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))


class Case:
    """A random concat or mix, with a loader's options and the rows that they should give."""

    def __init__(self, folder, seed):
        rng = random.Random(seed)
        kinds = ["GZIP", *rng.choices(["", "", "GZIP", "ZLIB", "tgz"], k=rng.randrange(4))]
        rng.shuffle(kinds)
        counts = [[rng.randrange(1, 9) for _ in range(rng.randrange(1, 5))] for _ in kinds]
        counts[0].append(8)
        self.options = {"seed": seed, "epochs": 2, "threads": 1 + seed % 3}
        window = rng.choice([None, 1, 7, 20])
        if seed % 4:
            self.options |= {"shuffle": True, "window": window, "interleave": rng.choice([2, 16])}
        each = [member(folder, n, *pair) for n, pair in enumerate(zip(counts, kinds, strict=True))]
        self.lengths = list(map(sum, counts))
        self.files = [
            c if kind or window else sum(c) for c, kind in zip(counts, kinds, strict=True)
        ]
        self.is_concat = seed % 3 == 0
        if self.is_concat:
            self.source, self.weights = fr.concat(*each), self.lengths
        else:
            self.weights = [1, *(rng.randrange(5) for _ in kinds[1:])]
            self.source = fr.mix(each, self.weights, rows=rng.randrange(12, 50))
        self.rows = len(self.source)

    def loader(self, batch_size, **options):
        return fr.Loader(self.source, batch_size, **self.options, **options)

    def expected(self, epoch, begin=0, end=None):
        """The rows of the rank that has this run of the epoch's positions."""
        run = range(epoch * self.rows, (epoch + 1) * self.rows)[begin:end]
        if self.options.get("shuffle"):
            window, width = self.options["window"] or 100_000, self.options["interleave"]
            seed = self.options["seed"]
            return numbers(streamed_mix(self.files, self.weights, run, seed, window, width))
        if self.is_concat:
            return numbers((s, r) for s, n in enumerate(self.lengths) for r in range(n))[begin:end]
        return numbers(mixed(self.lengths, self.weights, run))


@pytest.mark.usefixtures("_no_room_for_copies")
@pytest.mark.parametrize("seed", range(24))
def test_one_rank_has_the_documented_order_and_resumes_at_every_step(tmp_path, seed):
    case = Case(tmp_path, seed)
    expected, loader, seen = case.expected(0) + case.expected(1), case.loader(5), []
    for batch in itertools.islice(loader, len(loader) - 1):
        seen += batch.tolist()
        with case.loader(3) as resumed:
            resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
            assert seen + rows_of(resumed) == expected
    loader.set_epoch(2**61)
    assert rows_of(loader) == case.expected(2**61) + case.expected(2**61 + 1)


@pytest.mark.usefixtures("_no_room_for_copies")
@pytest.mark.parametrize("seed", range(12))
def test_each_rank_reads_its_run_of_the_positions_and_resumes_at_every_step(tmp_path, seed):
    case, begin = Case(tmp_path, seed), 0
    drop = {"drop_remainder": seed % 5 == 0}
    for rank in range(2):
        batches = list(case.loader(4, shard=(rank, 2), **drop))
        end = begin + len(rows_of(batches)) // 2
        assert rows_of(batches) == case.expected(0, begin, end) + case.expected(1, begin, end)
        begin = end
        for step in range(1, len(batches)):
            with case.loader(4, shard=(rank, 2), **drop) as resumed:
                resumed.set_step(step)
                assert rows_of(resumed) == rows_of(batches[step:])
    assert begin == (case.rows // 8 * 8 if drop["drop_remainder"] else case.rows)


@pytest.fixture
def pair(tmp_path):
    return member(tmp_path, 0, [40, 25, 35]), member(tmp_path, 1, [12, 8], "tgz")


def test_the_world_may_change_between_epochs_with_no_row_lost_but_not_within_one(pair):
    source, rows = fr.mix(pair, [5, 2], rows=28), []
    state = fr.Loader(source, 2, shuffle=True).state_dict()
    for world in (2, 1, 4, 3, 2):
        ranks = [fr.Loader(source, 3, shuffle=True, shard=(rank, world)) for rank in range(world)]
        for rank in ranks:
            rank.load_state_dict(state)
            rows += rows_of(rank)
        state = ranks[0].state_dict()
    assert sorted(rows) == sorted([*range(100), *range(SPAN, SPAN + 20), *range(SPAN, SPAN + 20)])
    next(iter(ranks[0]))
    assert len(json.dumps(ranks[0].state_dict())) < 400
    with pytest.raises(ValueError, match="streamed with another world size"):
        fr.Loader(source, 3, shuffle=True).load_state_dict(ranks[0].state_dict())


def test_one_rank_s_dropped_rows_do_not_move_later_epochs(tmp_path):
    case = Case(tmp_path, 5)
    size = case.rows // 2 + 1
    expected = case.expected(0)[:size] + case.expected(1)[:size]
    assert rows_of(case.loader(size, drop_remainder=True)) == expected


@pytest.mark.parametrize("shuffle", [False, True])
def test_concats_mixes_and_views_within_a_mix_keep_their_shares(tmp_path, shuffle):
    a, b, c, d = (member(tmp_path, n, [size // 2] * 2) for n, size in enumerate([6, 18, 4, 8]))
    picked = member(tmp_path, 4, [9], "").take([8, 2])
    source = fr.mix([fr.concat(a, b), fr.mix([c, d], [3, 1]), picked], [3, 4, 1], rows=64)
    rows = np.array(rows_of(fr.Loader(source, 10, shuffle=shuffle, epochs=2)))
    values, counts = np.unique(rows, return_counts=True)
    assert np.bincount(values // SPAN).tolist() == [6, 18, 4, 8, 2]
    assert counts.tolist() == [2] * 24 + [12] * 4 + [2] * 8 + [8] * 2
    joined = rows[rows < 2 * SPAN].tolist()
    assert (joined == [*range(6), *range(SPAN, SPAN + 18)] * 2) != shuffle


def test_lists_of_files_and_each_source_s_index_and_origin_come_beside_a_stream(tmp_path):
    features = fr.Index(), fr.Origin()
    paths = numbered(tmp_path, [3, 4], "GZIP")
    source = fr.concat(fr.files(paths, features), fr.tfrecords(paths, features))
    ((indices, origins),) = fr.Loader(source, 9, shuffle=True)
    expected = zip(*(each.tolist() for each in source[:]), strict=True)
    assert sorted(zip(indices.tolist(), origins.tolist(), strict=True)) == sorted(expected)


def test_calls_that_need_random_access_still_have_it_through_a_copy(pair):
    source = fr.concat(*pair)
    assert source[[100, 3]].tolist() == [SPAN, 3]
    assert rows_of(fr.Loader(source.take([119, 0]), 2)) == [SPAN + 19, 0]
    assert set(rows_of(fr.Loader(source.sample(np.arange(120) == 7), 50))) == {7}
    for left, right in fr.Loader(fr.zip(source, source), 50, shuffle=True):
        assert left.tolist() == right.tolist()


@pytest.mark.usefixtures("_no_room_for_copies")
def test_only_those_calls_make_the_copy(pair):
    assert len(rows_of(fr.Loader(fr.concat(*pair), 50, shuffle=True))) == 120
    with pytest.raises(fr.DataError, match="missing"):
        list(fr.Loader(fr.concat(*pair).take(slice(None)), 50))


def test_pickles_pytorch_tf_data_and_a_saved_model_give_the_same_rows(tmp_path):
    case = Case(tmp_path, 7)
    expected = case.expected(0) + case.expected(1)
    assert rows_of(pickle.loads(pickle.dumps(case.loader(4)))) == expected
    assert rows_of(fr.torch.dataset(case.loader(4))) == expected
    dataset = fr.tf.dataset(case.loader(4))
    assert len(dataset) == len(case.loader(4))
    assert rows_of(dataset) + rows_of(dataset) == expected + case.expected(2) + case.expected(3)
    model = tf.Module()
    model.first = tf.function(lambda: next(iter(fr.tf.dataset(case.loader(9)))), [])
    tf.saved_model.save(model, tmp_path / "model")
    del model
    assert tf.saved_model.load(tmp_path / "model").first().numpy().tolist() == expected[:9]


@pytest.mark.parametrize("shuffle", [False, True])
def test_bad_rows_are_named_skipped_or_replaced(tmp_path, pair, shuffle):
    bad = write(tmp_path / "bad", [example(n=500), example(n=b"bad"), example(n=501)], "GZIP")
    source = fr.concat(pair[1], fr.tfrecords(bad, N))
    good = [500, 501, *range(SPAN, SPAN + 20)]
    with pytest.raises(fr.DataError, match="bad: record 1"):
        list(fr.Loader(source, 4, shuffle=shuffle))
    with pytest.warns(fr.DataWarning):
        assert sorted(rows_of(fr.Loader(source, 4, shuffle=shuffle, on_error="skip"))) == good
    with pytest.warns(fr.DataWarning):
        rows = rows_of(fr.Loader(source, 4, shuffle=shuffle, on_error="replace"))
    assert (len(rows), sorted(set(rows))) == (23, good)


def test_a_salvaged_source_gives_its_sound_rows(tmp_path, pair):
    records = [example(n=n) for n in range(5)]
    content = Path(write(tmp_path / "plain", records)).read_bytes()
    path = save(tmp_path / "holed", gzip.compress(flipped(content, offsets_of(records)[2] + 14)))
    with pytest.warns(fr.DataWarning):
        rows = rows_of(fr.Loader(fr.concat(fr.tfrecords(path, N, salvage=True), pair[1]), 7))
    assert rows == [0, 1, 3, 4, *range(SPAN, SPAN + 20)]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("claimed", [3, 30])
def test_a_wrong_count_is_an_error_after_which_the_other_rows_come(tmp_path, shuffle, claimed):
    source = fr.concat(member(tmp_path, 0, [5, 4], counts=[claimed, 4]), member(tmp_path, 1, [6]))
    with pytest.raises(fr.DataError, match=f"{tmp_path}/0-0"):
        list(fr.Loader(source, 2, shuffle=shuffle))
    dataset = fr.tf.dataset(fr.Loader(source, 2, shuffle=shuffle, epochs=2))
    rows = rows_of(dataset.ignore_errors().take(99))
    assert sorted(rows) == sorted([*range(min(claimed, 5)), 5, 6, 7, 8, *range(SPAN, SPAN + 6)] * 2)


def test_a_resume_within_a_later_round_gives_the_same_rows(tmp_path):
    large, small = member(tmp_path, 0, [900], ""), member(tmp_path, 1, [180])
    loader = fr.Loader(fr.mix([large, small], [9_999, 1], rows=1_000_000), 50_000, shuffle=True)
    batches = [batch[batch >= SPAN] for batch in loader]
    # With a ten-thousandth of the buffer a round has 40 rows, which lie together in the file.
    rows = np.array(rows_of(batches)) - SPAN
    assert [len(set(run) ^ set((run + 1) % 180)) for run in np.split(rows, [40, 80])] == [2] * 3
    loader.set_step(17)
    assert rows_of(batch[batch >= SPAN] for batch in loader) == rows_of(batches[17:])


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "window": 200}])
def test_many_sources_share_one_bound_on_memory_and_one_shuffle_buffer(tmp_path, options):
    path = write(tmp_path / "data", [example(filler=bytes(20_000))] * 100, "GZIP")
    code = f"""
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        source = fr.concat(*(fr.tfrecords(sys.argv[1], fr.Index()) for _ in range(100)))
        before = peak()
        loader = fr.Loader(source, 16, memory=2**24, threads=2, **{options})
        print(sum(map(len, loader)), peak() - before)
    """
    rows, grown = map(int, run_python(code, os.fspath(path)).stdout.split())
    assert rows == 10_000
    assert grown < 50 * 2**20  # The records are 200 MB.


@pytest.mark.usefixtures("_no_room_for_copies")
@pytest.mark.parametrize("seed", range(4))
def test_batches_carried_across_epochs_keep_the_order_and_resume_at_every_step(tmp_path, seed):
    case = Case(tmp_path, seed)
    expected = case.expected(0) + case.expected(1)
    batches = [batch.tolist() for batch in case.loader(7, remainder="carry")]
    assert batches == [expected[first : first + 7] for first in range(0, len(expected), 7)]
    for step in range(1, len(batches)):
        with case.loader(7, remainder="carry") as resumed:
            resumed.set_step(step)
            assert rows_of(resumed) == expected[7 * step :]


@pytest.mark.usefixtures("_no_room_for_copies")
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("last", [1, 4, 20])
def test_eight_ranks_that_pad_count_each_row_once(tmp_path, shuffle, last):
    sizes, rows = [[9, 7], [last]], []
    each = [member(tmp_path, n, own) for n, own in enumerate(sizes)]
    source = fr.concat(*(s.with_features((s.features, fr.Valid())) for s in each))
    for rank in range(8):
        batches = list(fr.Loader(source, 2, shuffle=shuffle, shard=(rank, 8), remainder="pad"))
        assert [len(n) for n, _ in batches] == [2] * -(-len(source) // 16)
        rows += rows_of(n[valid] for n, valid in batches)
    assert sorted(rows) == [*range(16), *range(SPAN, SPAN + last)]
