"""A mix of packs of filtered rows, restored at every step, against a plain model of its tokens."""

import collections
import dataclasses
import json

import numpy as np
import pytest
from support import example, write
from tars import tar_of

import fastread as fr

LENGTH, SEPARATOR = 12, 1
FEATURES = {"tokens": fr.Int64((None,))}


@dataclasses.dataclass
class Member:
    """One source of the mix. A token is 10,000 * (1 + member) + 100 * document + its place."""

    documents: list
    split: bool
    separator: list
    packs: fr.Source

    def assert_whole_pass(self, rows):
        """The rows hold each token once, in segments that are unbroken runs of one document."""
        tokens = collections.Counter()
        for row in rows:
            segments = row["segment_ids"]
            used = np.count_nonzero(segments)
            assert not row["tokens"][used:].any()
            assert np.unique(segments[:used]).tolist() == list(range(1, segments.max() + 1))
            for number in range(1, segments.max() + 1):
                run = row["tokens"][segments == number].tolist()
                assert row["positions"][segments == number].tolist() == list(range(len(run)))
                tokens.update(run)
                if run != self.separator:
                    document = self.documents[run[0] // 100 % 100] + self.separator
                    assert run == document[run[0] % 100 :][: len(run)]
                    assert self.split or run == document or len(document) > LENGTH
        kept = [document + self.separator for document in self.documents if document]
        assert tokens == collections.Counter(token for document in kept for token in document)


def stored(rng, path, rows):
    """The rows as plain TFRecords, GZIP TFRecords or a tar."""
    container = rng.choice(["", "GZIP", "tar"])
    if container != "tar":
        return fr.tfrecords(write(path, [example(**row) for row in rows], container), FEATURES)
    members = {
        f"{n}.{key}": " ".join(map(str, np.ravel(value))).encode()
        for n, row in enumerate(rows)
        for key, value in row.items()
    }
    path.write_bytes(tar_of(members))
    return fr.webdataset(path, FEATURES)


def random_member(rng, folder, number):
    lengths = rng.integers(1, rng.choice([6, 14, 40]), rng.integers(3, 16))
    documents = [
        list(10_000 * (1 + number) + 100 * n + np.arange(length))
        for n, length in enumerate(lengths)
    ]
    kept = [True, *(rng.random(len(documents) - 1) < 0.7)]
    rows = [{"tokens": d, "good": int(good)} for d, good in zip(documents, kept, strict=True)]
    source = stored(rng, folder / f"member-{number}", rows)
    source = source.filter({"good": fr.Int64()}, lambda batch: batch["good"] == 1)
    split, separator = bool(rng.integers(2)), [SEPARATOR][: rng.integers(2)]
    packs = source.pack(
        LENGTH, split=split, separator=SEPARATOR if separator else None, seed=number
    )
    documents = [d if good else [] for d, good in zip(documents, kept, strict=True)]
    return Member(documents, split, separator, packs)


class Job:
    def __init__(self, seed, folder):
        self.rng = rng = np.random.default_rng(seed)
        self.members = [random_member(rng, folder, n) for n in range(rng.integers(1, 5))]
        self.weights = rng.uniform(0.2, 1, len(self.members))
        self.rows, self.epochs = int(rng.integers(12, 30)), 3
        packs = [member.packs for member in self.members]
        self.source = fr.mix(packs, self.weights, rows=self.rows)
        self.options = {"shuffle": bool(seed % 4), "seed": seed, "epochs": self.epochs}

    def loader(self, batch_size, rank=0, world=1, **options):
        return fr.Loader(self.source, batch_size, shard=(rank, world), **self.options | options)

    def all_rows(self):
        return [row for batch in self.loader(1, threads=1) for row in rows_in(batch)]


def rows_in(batch):
    arrays = {name: np.asarray(array) for name, array in batch.items()}
    return [
        {name: array[n] for name, array in arrays.items()} for n in range(len(arrays["tokens"]))
    ]


def assert_same_rows(ours, theirs):
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_equal(one, other)


@pytest.mark.parametrize("seed", range(24))
def test_each_pass_of_each_source_has_every_token_once_and_shares_hold(tmp_path, seed):
    job = Job(seed, tmp_path)
    job.options["epochs"] = 40
    rows = job.all_rows()
    assert (len(job.source), len(rows)) == (job.rows, 40 * job.rows)
    # A row that holds nothing but a separator could be from any source.
    owners = np.array([row["tokens"].max() // 10_000 - 1 for row in rows])
    for number, member in enumerate(job.members):
        bare = sum(row["tokens"].max() == SEPARATOR for row in rows_in(member.packs[:]))
        own = [row for row, owner in zip(rows, owners, strict=True) if owner == number]
        each = len(member.packs) - bare
        assert len(own) >= each
        spare = [row for row in rows_in(member.packs[:]) if row["tokens"].max() == SEPARATOR]
        for start in range(0, len(own) - each + 1, each):
            member.assert_whole_pass(own[start : start + each] + spare)
        if not bare:
            share = job.weights[number] / job.weights.sum()
            surplus = np.cumsum([0, *(owners == number) - share])
            assert np.ptp(surplus) < (2 if len(job.members) <= 3 else 3.4)


@pytest.mark.parametrize("remainder", [None, "carry"])
@pytest.mark.parametrize("seed", range(12))
def test_a_restart_at_every_step_on_other_ranks_gives_the_same_rows(tmp_path, seed, remainder):
    job = Job(seed, tmp_path)
    expected = job.all_rows()
    seen, state = [], None
    while len(seen) < len(expected):
        left = job.rows - len(seen) % job.rows
        world, batch_size = job.rng.integers(1, min(left, 3) + 1), job.rng.integers(2, 6)
        states = set()
        for rank in range(world):
            loader = job.loader(batch_size, rank, world, remainder=remainder, epochs=None)
            if state:
                loader.load_state_dict(json.loads(state))
            seen += rows_in(next(iter(loader)))
            states.add(json.dumps(loader.state_dict()))
        (state,) = states
        assert len(state) < 1000
    assert_same_rows(seen[: len(expected)], expected)


@pytest.mark.parametrize("framework", ["tf", "torch"])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_frameworks_go_on_from_a_state_of_another_world(tmp_path, seed, framework):
    job = Job(seed, tmp_path)
    first = job.loader(2, 0, 3)
    next(iter(first))
    ranks = [job.loader(3, rank, 2) for rank in range(2)]
    for loader in ranks:
        loader.load_state_dict(first.state_dict())
    steps = zip(*map(getattr(fr, framework).dataset, ranks), strict=True)
    rows = [row for step in steps for batch in step for row in rows_in(batch)]
    assert_same_rows(rows, job.all_rows()[6:])
