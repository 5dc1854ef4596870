"""`remainder="pad"` and `"carry"` against plain lists, restoring at every step."""

import itertools
import json
import os
import pickle
import random

import numpy as np
import pytest
from orders import epoch_key, permute
from PIL import Image as Pillow
from support import N, derive, example, numbered, rows_of, write

import fastread as fr

MARKED = (N, fr.Valid())
pytestmark = pytest.mark.filterwarnings("ignore::fastread.DataWarning")


def shuffled(rows, seed, epoch):
    return [permute(rows, derive(epoch_key(seed, epoch), 0), at) for at in range(rows)]


def shares(step, world):
    return [part.tolist() for part in np.array_split(np.array(step, int), world)]


def padded_steps(rows, size, world):
    """Returns each step's rows for each rank."""
    return [shares(rows[at : at + size * world], world) for at in range(0, len(rows), size * world)]


def carried_steps(rows, size, world):
    steps, full = [], size * world
    while rows:
        count = -(-len(rows) // 2) if full < len(rows) < full + world else full
        steps.append(shares(rows[:count], world))
        rows = rows[count:]
    return steps


def ranks_of(source, size, world, state=None, **options):
    ranks = [fr.Loader(source, size, shard=(r, world), threads=1, **options) for r in range(world)]
    for loader in ranks if state else ():
        loader.load_state_dict(json.loads(json.dumps(state)))
    return ranks


def real_rows(step, size):
    """Checks that each rank's batch is full, with its padding last."""
    for rows, valid in step:
        assert rows.shape == valid.shape == (size,)
        assert valid.tolist() == sorted(valid.tolist(), reverse=True)
    return [rows[valid].tolist() for rows, valid in step]


def flat(steps):
    return [row for step in steps for share in step for row in share]


def with_bad_rows(tmp_path, rows, bad, features=MARKED, compression=""):
    records = (example(n=b"bad") if n in bad else example(n=n) for n in range(rows))
    return fr.tfrecords(write(tmp_path / "bad", records, compression), features)


@pytest.mark.parametrize("seed", range(12))
def test_padded_steps_resume_at_any_size_and_count_each_row_once(tmp_path, seed):
    rng = random.Random(seed)
    rows, size, world = rng.randint(1, 30), rng.randint(1, 5), rng.choice([1, 3, 8])
    source = fr.tfrecords(numbered(tmp_path, [rows]), MARKED)
    options = {"shuffle": True, "seed": seed, "remainder": "pad", "epochs": 2}
    first, second = shuffled(rows, seed, 0), shuffled(rows, seed, 1)
    expected = padded_steps(first, size, world) + padded_steps(second, size, world)
    ranks = ranks_of(source, size, world, **options)
    assert len(ranks[-1]) == len(expected)
    for number, step in enumerate(zip(*ranks, strict=True)):
        assert real_rows(step, size) == expected[number]
        state, done = ranks[-1].state_dict(), len(flat(expected[: number + 1]))
        assert state == ranks[0].state_dict()
        other = rng.randint(1, 5), rng.choice([1, 2, 5])
        rest = padded_steps(first[done:], *other)
        rest += padded_steps(second[max(done - rows, 0) :], *other)
        later = zip(*ranks_of(source, *other, state, **options), strict=True)
        assert [real_rows(step, other[0]) for step in later] == rest
    assert sum(loader.stats()["rows"] for loader in ranks) == 2 * rows


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("counts", "world"), [([2, 1], 8), ([9, 0, 10], 8), ([7, 6], 3), ([7], 1)])
def test_padded_streams_count_each_row_once_and_resume(tmp_path, counts, world, shuffle):
    source = fr.tfrecords(numbered(tmp_path, counts, "GZIP"), MARKED)
    options = {"shuffle": shuffle, "remainder": "pad", "epochs": 2}
    ranks, steps, states = ranks_of(source, 2, world, **options), [], []
    for step in zip(*ranks, strict=True):
        steps.append(real_rows(step, 2))
        states.append(ranks[-1].state_dict())
    half = -(-sum(counts) // (2 * world))
    assert len(steps) == 2 * half
    assert sorted(flat(steps[:half])) == sorted(flat(steps[half:])) == list(range(sum(counts)))
    for done, state in enumerate(states, 1):
        later = zip(*ranks_of(source, 2, world, state, **options), strict=True)
        assert [real_rows(step, 2) for step in later] == steps[done:]


def test_a_stream_of_several_ranks_refuses_a_state_of_another_remainder(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [9], "GZIP"), MARKED)
    loader = fr.Loader(source, 2, shard=(0, 2))
    next(iter(loader))
    with pytest.raises(ValueError, match="remainder"):
        fr.Loader(source, 2, shard=(0, 2), remainder="pad").load_state_dict(loader.state_dict())


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("world", [1, 8])
def test_a_bad_row_is_reported_once_though_it_pads(tmp_path, compression, world):
    source = with_bad_rows(tmp_path, 5, {0, 3}, compression=compression)
    ranks = ranks_of(source, 16, world, remainder="pad", on_error="replace", max_errors=2)
    (step,) = zip(*ranks, strict=True)
    assert [n for rows, valid in step for n in rows[valid]] == [1, 2, 4]
    assert {n for rows, _ in step for n in rows} == {1, 2, 4}
    assert sum(loader.stats()["errors"] for loader in ranks) == 2


def test_only_the_rank_that_has_a_bad_row_raises(tmp_path):
    first, second, idle = ranks_of(with_bad_rows(tmp_path, 2, {0}), 3, 3, remainder="pad")
    with pytest.raises(fr.DataError, match="record 0"):
        list(first)
    assert real_rows([*second, *idle], 3) == [[1], []]
    with pytest.raises(ValueError, match="no good row was found to pad"):
        list(fr.Loader(with_bad_rows(tmp_path, 1, {0}), 2, shard=(1, 2), remainder="pad"))


def test_valid_marks_replacements_in_any_source(tmp_path):
    source = with_bad_rows(tmp_path, 40, {0, 17})
    both = fr.concat(fr.zip(source.select(1), source.select(0)), source.select((1, 0)))
    for each in (both, both.map(lambda row, _: row)):
        ((valid, _),) = fr.Loader(each, 80, on_error="replace")
        assert np.flatnonzero(~valid).tolist() == [0, 17, 40, 57]
    assert source[[1, 2]][1].tolist() == [True, True]


def test_padding_repeats_whole_rows_of_any_shape(tmp_path):
    records = [example(t=range(n + 1), name=b"%d" % n) for n in range(3)]
    features = {
        "t": fr.Int64((None,)),
        "wide": fr.Int64((None,), key="t", pad=9),
        "name": fr.Bytes(),
        "valid": fr.Valid(),
    }
    source = fr.tfrecords(write(tmp_path / "lists", records), features)
    (batch,) = fr.Loader(source, 5, remainder="pad")
    assert batch["t"].row_lengths().tolist() == [1, 2, 3, 1, 2]
    assert (batch["wide"].shape, b"".join(batch["name"])) == ((5, 3), b"01201")
    (packs,) = fr.Loader(source.select({"t": "t", "ok": "valid"}).pack(3), 4, remainder="pad")
    assert packs["ok"].tolist() == [True, True, False, False]


@pytest.fixture
def pictures(tmp_path):
    for number in range(3):
        Pillow.new("L", (4, 4), 50 * number).save(tmp_path / f"{number}.png")
    return str(tmp_path / "*.png")


def test_mixup_mixes_real_rows_only_with_each_other(pictures):
    features = {"image": fr.Image(dtype="float32"), "valid": fr.Valid()}
    source = fr.files(pictures, features, columns={"label": range(3)})
    assert not next(iter(fr.Loader(source, 2, shard=(3, 4), remainder="pad")))["valid"].any()
    source = source.with_features({**features, "image": fr.Image(4, dtype="float32")})
    options = {"mixup": fr.Mixup(3, alpha=8.0), "seed": 1}
    (short,), (full,) = (fr.Loader(source, 8, remainder=r, **options) for r in (None, "pad"))
    assert short["label"].max() < 1
    for name in short:
        np.testing.assert_array_equal(full[name][:3], short[name])
    np.testing.assert_array_equal(full["label"][3:], np.eye(3)[[0, 1, 2, 0, 1]])


def test_a_map_must_hand_valid_on(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [6]), MARKED)

    def loader(function):
        return fr.Loader(source.map(lambda row, _: function(*row)), 4, remainder="pad")

    batches = loader(lambda n, valid: {"odd": n % 2 == 1, "counts": valid and n > 0})
    assert rows_of(batch["counts"] for batch in batches) == [0, 1, 1, 1, 1, 1, 0, 0]
    with pytest.raises(ValueError, match=r"return the row's Valid\(\) value"):
        next(iter(loader(lambda n, valid: n)))
    with pytest.raises(ValueError, match="no entry tells"):
        list(loader(lambda n, valid: (n, True)))


@pytest.mark.parametrize("seed", range(14))
def test_carried_steps_resume_at_any_size(tmp_path, seed):
    rng = random.Random(seed)
    rows, size, world = rng.randint(4, 14), rng.choice([2, 3, 4, 17]), rng.choice([1, 1, 2, 3])
    epochs, start = rng.randint(2, 4), rng.randrange(3)
    source = fr.tfrecords(numbered(tmp_path, [rows]), N)
    options = {"shuffle": True, "seed": seed, "remainder": "carry", "epochs": epochs}

    def loop(first):
        return [row for epoch in range(epochs) for row in shuffled(rows, seed, first + epoch)]

    def steps_of(ranks):
        return [[batch.tolist() for batch in step] for step in zip(*ranks, strict=True)]

    expected, ranks = (
        carried_steps(loop(start), size, world),
        ranks_of(source, size, world, **options),
    )
    assert len(ranks[0]) == len(expected)
    for loader in ranks:
        loader.set_epoch(start)
    for number, step in enumerate(zip(*ranks, strict=True)):
        assert [batch.tolist() for batch in step] == expected[number]
        rest = loop(start)[len(flat(expected[: number + 1])) :]
        other = rng.randint(2, 6), rng.choice([1, 2]) if len(rest) > 1 else 1
        later = ranks_of(source, *other, ranks[-1].state_dict(), **options)
        assert steps_of(later) == carried_steps(rest, *other)
        assert later[0].epoch == start + epochs
    assert steps_of(ranks) == carried_steps(loop(start + epochs), size, world)

    for step in range(2 * len(expected)):
        for loader in ranks:
            loader.set_step(step)
        loops, done = divmod(step, len(expected))
        assert steps_of(ranks) == carried_steps(loop(loops * epochs), size, world)[done:]


@pytest.mark.parametrize("epochs", [3, None])
@pytest.mark.parametrize("size", [4, 25])
@pytest.mark.parametrize(
    ("compression", "order"), [("", {}), ("GZIP", {}), ("", {"shuffle": True, "window": 3})]
)
def test_carried_rows_keep_their_epochs_order_and_draws(tmp_path, compression, order, size, epochs):
    source = fr.tfrecords(numbered(tmp_path, [6, 0, 4], compression), N)
    drawn = source.map(lambda n, rng: n + 100 * rng.integers(2**40))
    plain = rows_of(fr.Loader(drawn, 10, epochs=3 if epochs else 8, **order))
    expected = [step[0] for step in carried_steps(plain, size, 1)][: None if epochs else -1]
    loader = fr.Loader(drawn, size, epochs=epochs, remainder="carry", **order)
    for done, (rows, batch) in enumerate(zip(expected, loader, strict=False), 1):
        assert batch.tolist() == rows
        later = fr.Loader(drawn, 7, epochs=epochs, remainder="carry", **order)
        later.load_state_dict(loader.state_dict())
        rest = plain[done * size :][: None if epochs else 14]
        assert rows_of(itertools.islice(later, None if epochs else 2))[: len(rest)] == rest
    assert done == len(expected)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_carrying_loader_goes_on_from_loop_to_loop(tmp_path, compression):
    source = fr.tfrecords(numbered(tmp_path, [6], compression), N)
    loader = fr.Loader(source, 4, epochs=3, shuffle=True, remainder="carry")
    plain = rows_of(fr.Loader(source, 6, epochs=11, shuffle=True))
    assert (len(loader), loader.steps_per_epoch) == (5, 2)
    assert rows_of(loader) + rows_of(loader) == plain[:36]
    assert rows_of(itertools.islice(loader, 2)) == plain[36:44]
    assert loader.epoch == 8
    assert rows_of(pickle.loads(pickle.dumps(loader))) == rows_of(loader) == plain[48:]


def test_an_endless_carrying_loader_resumes_far_on(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [10]), N)
    loader = fr.Loader(source, 1, epochs=None, shard=(2, 3), remainder="carry")
    loader.set_step(10**15 + 1)
    assert (loader.epoch, rows_of(itertools.islice(loader, 3))) == (3 * 10**14, [5, 8, 1])
    with pytest.raises(ValueError, match="too far on"):
        loader.set_step(2**62)


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("size", [3, 7, 35])
def test_max_errors_counts_each_carried_row_in_its_own_epoch(tmp_path, size, compression):
    source = with_bad_rows(tmp_path, 10, {0, 9}, compression=compression)
    options = {"epochs": 5, "remainder": "carry", "on_error": "replace"}
    for enough in (2, 0.2):
        loader = fr.Loader(source, size, max_errors=enough, **options)
        assert [n for rows, valid in loader for n in rows[valid]] == list(range(1, 9)) * 5
        assert loader.stats()["errors"] == 10
    for too_few in (1, 0.19):
        with pytest.raises(fr.DataError, match="2 of 10 rows in this epoch"):
            list(fr.Loader(source, size, max_errors=too_few, **options))


def test_an_endless_carrying_loader_notices_a_changed_file(tmp_path):
    (path,) = numbered(tmp_path, [6])
    batches = iter(fr.Loader(fr.tfrecords(path, N), 4, epochs=None, remainder="carry"))
    next(batches)
    os.utime(path, ns=(1, 1))
    with pytest.raises(fr.DataError, match="changed"):
        next(batches)


def test_no_rows_give_no_batches(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [0]), MARKED)
    for remainder in ("pad", "carry"):
        assert not list(fr.Loader(source, 2, epochs=2, shard=(1, 2), remainder=remainder))
        with pytest.raises(ValueError, match="at least one batch"):
            next(iter(fr.Loader(source, 2, epochs=None, remainder=remainder)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"remainder": "pad"}, r"add fr.Valid\(\)"),
        ({"remainder": "drop"}, "pass drop_remainder=True"),
        ({"remainder": "pad", "drop_remainder": True}, "only one of the two"),
        ({"remainder": "carry", "epochs": 2, "drop_remainder": True}, "only one of the two"),
        ({"remainder": "pad", "on_error": "skip"}, "use on_error='replace'"),
        ({"remainder": "carry", "epochs": 2, "on_error": "skip"}, "use on_error='replace'"),
        ({"remainder": "carry"}, "epochs=1 has none"),
        ({"remainder": "carry", "epochs": 2, "shard": (0, 2)}, r"take\(slice\(None\)\)"),
    ],
)
def test_what_cannot_be_exact_is_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        fr.Loader(fr.tfrecords(numbered(tmp_path, [9], "GZIP"), N), 2, **options)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("join", [fr.mix, lambda sources: fr.concat(*sources)])
def test_streamed_mixes_and_concats_pad_and_carry(tmp_path, join, shuffle):
    paths = numbered(tmp_path, [4, 3, 4], "GZIP")
    source = join([fr.tfrecords(paths[:2], MARKED), fr.tfrecords(paths[2], MARKED)])
    for world in (1, 8, 13):
        ranks = ranks_of(source, 1 + 3 * (world == 1), world, shuffle=shuffle, remainder="pad")
        steps = [real_rows(step, ranks[0].batch_size) for step in zip(*ranks, strict=True)]
        assert sorted(flat(steps)) == list(range(11))

    source, options = source.select(0), {"shuffle": shuffle, "epochs": 3}
    plain = rows_of(fr.Loader(source, 11, **options))
    loader = fr.Loader(source, 4, remainder="carry", **options)
    for done, batch in enumerate(loader, 1):
        assert batch.tolist() == plain[4 * done - 4 : 4 * done]
        later = fr.Loader(source, 13, remainder="carry", **options)
        later.load_state_dict(loader.state_dict())
        assert rows_of(later) == plain[4 * done :]
    assert done == 9
