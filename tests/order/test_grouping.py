"""`group_by` against the arithmetic of docs/formats.md, and what that is for."""

import itertools
import json
import pickle
import random

import numpy as np
import pytest
from orders import epoch_key, grouped, mixed, permute
from support import N, derive, drawn, numbered, rows_of

import fastread as fr


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [30, 20]), N)


def long_source(source, rows):
    """Returns a source whose row n is n % 50, and so tells its value but not its number."""
    return source.repeat(rows // 50), np.arange(rows) % 50


@pytest.mark.parametrize("seed", range(12))
def test_the_order_is_the_manuals_at_any_size_and_after_any_step(source, seed):
    rng = random.Random(seed)
    block, shuffle = rng.choice([1, 3, 4, 6, 8, 64]), seed % 4 != 0
    run, values = (
        rng.randint(1, 5 * block),
        [rng.randint(-3, 6) / (1 + seed % 2) for _ in range(50)],
    )
    expected = []
    for epoch in range(2):
        key = epoch_key(seed, epoch if shuffle else 0)
        rows = [permute(50, derive(key, 0), at) if shuffle else at for at in range(50)]
        expected += grouped(rows, values, run, block, key)
    options = {"group_by": values, "group_rows": run, "group_block": block}
    options |= {"shuffle": shuffle, "seed": seed, "epochs": 2}
    loader, done = fr.Loader(source, rng.randint(5, 20), threads=3, **options), 0
    for batch in loader:
        assert batch.tolist() == expected[done : done + len(batch)]
        done += len(batch)
        size, world = rng.randint(2, 9), 2 if done % 50 != 49 else 1
        ranks = [fr.Loader(source, size, shard=(r, world), **options) for r in range(world)]
        for later in ranks:
            later.load_state_dict(json.loads(json.dumps(loader.state_dict())))
        assert rows_of(itertools.chain(*zip(*ranks, strict=True))) == expected[done:]
    assert done == 100


def test_samples_and_mixes_are_grouped_by_the_rows_beneath(source):
    values, sizes = np.arange(50) * 7 % 11, {"group_rows": 16, "group_block": 4}
    loader = fr.Loader(source.sample(np.arange(50), rows=70), 9, group_by=values, **sizes)
    assert rows_of(loader) == grouped(drawn(np.arange(50), 70), values, 16, 4, epoch_key(0, 0))

    parts = {"a": source.take(range(20)), "b": source.take(range(20, 50))}
    rows = [20 * part + row for part, row in mixed([20, 30], [3, 1], range(60))]
    a, b = values[:20], values[20:]
    for given in (values, [a, b.astype(float)], {"b": b, "a": a}):
        loader = fr.Loader(fr.mix(parts, [3, 1], rows=60), 9, group_by=given, **sizes)
        assert rows_of(loader) == grouped(rows, values, 16, 4, epoch_key(0, 0))
    with pytest.raises(ValueError, match=r"group_by\['a'\] has the shape \(30,\)"):
        fr.Loader(fr.mix(parts), 9, group_by=[b, a])
    with pytest.raises(ValueError, match="has 1 arrays, but the mix has 2"):
        fr.Loader(fr.mix(parts), 9, group_by=[values])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("size", "world", "block"), [(32, 8, 256), (25, 3, 75), (256, 4, 256)])
def test_no_rank_gets_the_shortest_and_lengths_do_not_climb(source, shuffle, size, world, block):
    long = source.take(np.random.default_rng(0).integers(50, size=200_000))
    options = {"group_by": long[:], "group_block": block, "group_rows": 4 * block}
    ranks = [
        fr.Loader(long, size, shard=(rank, world), shuffle=shuffle, drop_remainder=True, **options)
        for rank in range(world)
    ]
    means = np.array([list(loader) for loader in ranks]).mean(axis=2)
    shortest = np.bincount(means.argmin(axis=0), minlength=world) / means.shape[1]
    assert np.abs(shortest * world - 1).max() < 0.4
    by_block = means.T.reshape(-1)[: 190 * 4 * block // size].reshape(190, 4, -1).mean(axis=(0, 2))
    assert np.ptp(by_block) < 5  # Blocks in sorted order would differ by 37.


def test_batches_of_a_block_or_less_are_alike_also_in_a_short_last_run(source):
    long, values = long_source(source, 8192 + 3008)
    for size in (32, 256):
        batches = list(fr.Loader(long, size, shuffle=True, group_by=values))
        assert max(map(np.ptp, batches)) <= 6
        # The short block has 192 rows, of which 32 are no half, quarter or eighth.
        assert size == 256 or max(map(np.ptp, batches[:-6])) <= 1


@pytest.mark.parametrize("dtype", ["bool", "uint64", "int64", "float16", ">f8", "longdouble"])
def test_values_of_any_type_sort_exactly(source, dtype):
    small = np.arange(50) * 7 % (2 if dtype == "bool" else 50)
    offset = {"uint64": 2**64 - 50, "int64": -(2**63)}.get(dtype, 0)
    values = np.array([int(n) + offset for n in small for _ in range(2)], dtype)[::2]
    expected = grouped(list(range(50)), small, 8192, 2, epoch_key(0, 0))
    assert rows_of(fr.Loader(source, 50, group_by=values, group_block=2)) == expected


def test_compressed_files_and_pickles_give_the_same_order(source, tmp_path):
    (tmp_path / "gzip").mkdir()
    packed = fr.tfrecords(numbered(tmp_path / "gzip", [50], "GZIP"), N)
    values = np.arange(50) % 7
    options = {"shuffle": True, "group_by": values, "group_block": 4}
    loader, expected = fr.Loader(packed, 8, **options), rows_of(fr.Loader(source, 8, **options))
    values[:] = 0
    assert loader.source is packed
    assert "group_by=<50 values>, group_block=4" in repr(loader)
    assert rows_of(pickle.loads(pickle.dumps(loader))) == rows_of(loader) == expected


def test_a_state_says_how_the_grouping_differs(source):
    values = np.arange(50)
    state = fr.Loader(source, 5, group_by=values).state_dict()
    fr.Loader(source, 5, group_by=values.astype("int32")).load_state_dict(state)
    for options, message in [
        ({"group_by": values[::-1]}, "grouped by other values"),
        ({"group_by": values, "group_block": 2}, "group_block=256, and this loader 2"),
        ({}, "has group_by, and this loader none"),
    ]:
        with pytest.raises(ValueError, match=message):
            fr.Loader(source, 5, **options).load_state_dict(state)
    with pytest.raises(ValueError, match="has no group_by"):
        fr.Loader(source, 5, group_by=values).load_state_dict(fr.Loader(source, 5).state_dict())


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"group_by": range(49)}, ValueError, r"shape \(49,\), but the source has 50"),
        ({"group_by": range(10**15)}, ValueError, "but the source has 50"),
        ({"group_by": np.zeros((50, 1))}, ValueError, "one number for each row"),
        ({"group_by": [[1], [1, 2]]}, ValueError, "several lengths"),
        ({"group_by": [1.0] * 49 + [np.nan]}, ValueError, r"group_by\[49\] is nan"),
        ({"group_by": ["a"] * 50}, TypeError, "only numbers"),
        ({"group_by": "tokens"}, TypeError, r"source.lengths\(key\)"),
        ({"group_by": range(50), "group_rows": 2**25}, ValueError, "group_rows"),
        ({"group_by": range(50), "group_block": 0}, ValueError, "group_block"),
        ({"group_block": 32}, ValueError, "pass group_by= too"),
    ],
)
def test_bad_arguments_are_refused_with_a_cure(source, options, kind, message):
    with pytest.raises(kind, match=message):
        fr.Loader(source, 5, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_infinities_sort_and_both_zeros_tie(source, dtype):
    values = np.resize(np.array([0.0, np.inf, -1e-30, -0.0, 1e-30, -np.inf, -2.5], dtype), 50)
    expected = grouped(list(range(50)), values, 8192, 1, epoch_key(0, 0))
    assert rows_of(fr.Loader(source, 50, group_by=values, group_block=1)) == expected
