"""fr.mix of sources with random access, against the arithmetic of docs/formats.md."""

import itertools
import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
import tensorflow as tf
from orders import mix_seed, mix_source, mix_tree, mixed
from support import N, drawn, example, numbered, rows_of, write

import fastread as fr

SPAN = 20  # Source s has the rows from s * SPAN on.


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return fr.tfrecords(numbered(tmp_path_factory.mktemp("mix"), [3000, 7000]), N)


def members(base, lengths):
    return [base.take(range(s * SPAN, s * SPAN + n)) for s, n in enumerate(lengths)]


def model(lengths, weights, positions, seed=None):
    return [source * SPAN + row for source, row in mixed(lengths, weights, positions, seed)]


def random_mix(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, SPAN, rng.integers(1, 7)).tolist()
    weights = rng.integers(0, 9, len(lengths))
    weights[0] += 1
    return lengths, (weights // np.gcd.reduce(weights)).tolist(), int(rng.integers(20, 90))


@pytest.mark.parametrize("seed", range(12))
def test_the_order_is_the_documented_one_in_any_epoch_and_at_any_number_of_threads(base, seed):
    lengths, weights, rows = random_mix(seed)
    source = fr.mix(members(base, lengths), weights, rows=rows)
    for epoch, shuffle in itertools.product((0, 2**20, 2**62 - 2), (False, True)):
        options = {"shuffle": shuffle, "seed": seed, "epochs": 2, "threads": 1 + seed % 4}
        loader = fr.Loader(source, 70, **options)
        loader.set_epoch(epoch)
        positions = range(epoch * rows, (epoch + 2) * rows)
        assert rows_of(loader) == model(lengths, weights, positions, seed if shuffle else None)


def test_the_last_step_of_the_longest_epoch_comes_at_once(base):
    weights = [2**61 - 1, 2**60 + 1, 2**59]
    loader = fr.Loader(fr.mix(members(base, [7, 5, 3]), weights, rows=2**62), 64, shuffle=True)
    loader.load_state_dict({**loader.state_dict(), "epoch": 2**61, "row": 2**62 - 64})
    end = (2**61 + 1) * 2**62
    assert rows_of(loader) == model([7, 5, 3], weights, range(end - 64, end), seed=0)


@pytest.mark.parametrize(
    ("weights", "bound"),
    [
        ([0.7, 0.3], 1),
        ([1.0] * 300, 2),
        (1 / np.arange(1, 401), 3.4),
        (np.random.default_rng(0).lognormal(0, 4, 400), 3.4),
        (1.62 ** np.arange(60), 3.4),
        ([1e-4, 1, 1.0001, 1.0002, 2.0003, 3.0005, 5.0009, 8.0015], 3.4),
    ],
)
def test_shares_hold_in_any_run_of_positions(base, weights, bound):
    source = fr.mix(members(base, [3] * len(weights)), weights, rows=40_000)
    owners = np.concatenate(list(fr.Loader(source, 4096, shuffle=True))) // SPAN
    ideal = np.arange(len(owners) + 1) / np.sum(weights)
    for number, weight in enumerate(weights):
        ahead = np.cumsum(np.r_[0, owners == number]) - ideal * weight
        assert np.ptp(ahead) < bound


def test_by_default_an_epoch_has_each_row_once_in_a_new_order(base):
    sources = members(base, [12, 0, 6, 18])
    every = [row for source in sources for row in source[:].tolist()]
    epochs = [b.tolist() for b in fr.Loader(fr.mix(sources), 36, shuffle=True, epochs=3)]
    assert [sorted(epoch) for epoch in epochs] == [every] * 3
    assert len(set(map(tuple, epochs))) == 3


def test_a_source_gives_all_its_rows_before_any_again_across_epochs(base):
    source = fr.mix(members(base, [11, 17]), [3, 1], rows=10)
    rows = np.array(rows_of(fr.Loader(source, 4, shuffle=True, epochs=22)))
    passes = rows[rows < SPAN].reshape(-1, 11)
    assert (np.sort(passes) == np.arange(11)).all()
    assert len(np.unique(passes, axis=0)) == len(passes)


@pytest.mark.parametrize("seed", range(4))
def test_it_resumes_from_every_step_with_another_batch_size_and_world(base, seed):
    lengths, weights, _ = random_mix(seed)
    source = fr.mix(members(base, lengths), weights, rows=24)
    expected = model(lengths, weights, range(48), seed)
    options = {"shuffle": True, "seed": seed, "epochs": 2, "threads": 1}
    loader = fr.Loader(source, 6, **options)
    for step, _ in enumerate(itertools.islice(loader, 7), 1):
        ranks = [fr.Loader(source, 1, shard=(rank, 3), **options) for rank in range(3)]
        for rank in ranks:
            rank.load_state_dict(json.loads(json.dumps(loader.state_dict())))
        assert rows_of(b for all_ in zip(*ranks, strict=True) for b in all_) == expected[6 * step :]


def test_dicts_generators_and_any_scale_of_weights_give_one_order(base):
    a, b = members(base, [5, 9])
    state = fr.Loader(fr.mix([a, b], [7, 3]), 4).state_dict()
    for source in (
        fr.mix({"a": a, "b": b}, {"b": 0.3, "a": 0.7}),
        fr.mix({"a": a, "b": b}, np.array([70, 30])),
        fr.mix(iter([a, b]), (w for w in (7e-300, 3e-300))),
        fr.mix((a, b), [Fraction(1, 3), Fraction(1, 7)]),
        fr.mix([a, b], tf.constant([3.5, 1.5])),
    ):
        loader = fr.Loader(source, 4)
        loader.load_state_dict(state)
        assert rows_of(loader) == model([5, 9], [7, 3], range(14))


def test_a_mix_or_a_sample_within_a_mix_goes_on_from_epoch_to_epoch(base):
    a, b, c, d = members(base, [4, 7, 3, 5])
    inner, sampled = fr.mix([a, b], [1, 2], rows=5), c.sample([1, 0, 3], rows=4)
    source = fr.mix([inner, sampled, d], [3, 2, 1])
    assert len(source) == 14
    expected = []
    for position in range(14 * 4):
        member, count = mix_source(mix_tree([3, 2, 1]), position)
        if member == 0:
            expected += model([4, 7], [1, 2], [count])
        elif member == 1:
            expected.append(2 * SPAN + drawn([1, 0, 3], 4, mix_seed(9, 2), count // 4)[count % 4])
        else:
            expected.append(3 * SPAN + count % 5)
    assert rows_of(fr.Loader(source, 5, seed=9, epochs=4)) == expected


def negated(n, _):
    return -n


def test_it_survives_a_map_other_features_a_pickle_and_a_saved_model(base, tmp_path):
    a, b = members(base, [5, 9])
    source, expected = fr.mix([a, b], [2, 1], rows=12), model([5, 9], [2, 1], range(24))
    mapped_before = fr.mix([a.map(negated), b.map(negated)], [2, 1], rows=12)
    for mapped in (source.map(negated), mapped_before):
        assert rows_of(fr.Loader(mapped, 5, epochs=2)) == [-n for n in expected]
    for same in (source.with_features((fr.Index(),)).select(0), pickle.loads(pickle.dumps(source))):
        loader = fr.Loader(same, 5, epochs=2)
        loader.load_state_dict(fr.Loader(source, 5).state_dict())
        assert rows_of(loader) == expected
    assert list(source) == rows_of(fr.torch.dataset(fr.Loader(source, 5))) == expected[:12]
    assert "a mix of 12 from 14 rows" in repr(source)
    zipped = fr.mix([fr.zip(a, a), fr.zip(b, b)], [2, 1], rows=12)
    assert [n.tolist() for n in next(iter(fr.Loader(zipped, 12)))] == [expected[:12]] * 2

    dataset = fr.tf.dataset(fr.Loader(source, 12))
    assert rows_of(dataset) + rows_of(dataset) == expected
    saved = tf.Module()
    saved.first = tf.function(lambda: next(iter(fr.tf.dataset(fr.Loader(source, 12)))), [])
    tf.saved_model.save(saved, tmp_path / "model")
    del saved
    assert tf.saved_model.load(tmp_path / "model").first().numpy().tolist() == expected[:12]


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_set_step_counts_only_the_batches_that_skipping_leaves(base, tmp_path):
    bad = fr.tfrecords(write(tmp_path / "bad", [example(n=b"bad")] * 40 + [example(n=1)] * 9), N)
    source = fr.mix([bad, base], [50, 1], rows=9000)
    options = {"on_error": "skip", "max_errors": 300}
    every = [batch.tolist() for batch in itertools.islice(fr.Loader(source, 12, **options), 7)]
    loader = fr.Loader(source, 12, **options)
    loader.set_step(6)
    assert next(iter(loader)).tolist() == every[6]


def test_a_state_says_what_has_changed(base):
    a, b, c = members(base, [5, 9, 5])
    state = fr.Loader(fr.mix({"web": a, "code": b}, [0.7, 0.3]), 2).state_dict()
    for other, message in [
        (fr.mix([a, b, c]), "from a mix of 2 sources, and this one has 3"),
        (fr.mix([a, b], [0.6, 0.4]), r"mix: the weights were 7:3 and are now 3:2\. To begin"),
        (fr.mix([a, b], [7, 3], rows=20), r"mix: rows was 14 and is now 20\. To begin"),
        (fr.mix({"web": c, "code": b}, [7, 3]), r"not the same in source 'web'\. To begin"),
        (fr.mix([b, a], [7, 3]), r"not the same in source 0, source 1\."),
        (fr.mix([a, b.sample(np.ones(9))], [7, 3]), r"not the same in source 1\."),
        (fr.mix([a, c], [1, 1]), "in source 1; the weights were 7:3 and are now 1:1; rows was 14"),
        (fr.concat(a, b), "it is of a mix, and this loader reads none"),
    ]:
        with pytest.raises(ValueError, match=message):
            fr.Loader(other, 2).load_state_dict(state)
    with pytest.raises(ValueError, match="it is not of a mix"):
        fr.Loader(fr.mix([a, b]), 2).load_state_dict(fr.Loader(fr.concat(a, b), 2).state_dict())


@pytest.mark.parametrize(
    ("count", "culprit"), [(100, "in source 77"), (500, "in one of the sources 75 to 79")]
)
def test_the_state_of_many_sources_is_small_and_still_points_at_the_change(base, count, culprit):
    sources, weights = members(base, [2] * count), np.random.default_rng(0).random(count)
    state = fr.Loader(fr.mix(sources, weights), 2, shuffle=True).state_dict()
    assert len(json.dumps(state)) < 800
    with pytest.raises(ValueError, match="the weights are not the same"):
        fr.Loader(fr.mix(sources, weights[::-1]), 2, shuffle=True).load_state_dict(state)
    sources[77] = sources[0]
    with pytest.raises(ValueError, match=culprit + r"\."):
        fr.Loader(fr.mix(sources, weights), 2, shuffle=True).load_state_dict(state)


@pytest.mark.parametrize(
    "use",
    [
        lambda s: s[0],
        lambda s: s.take([0]),
        lambda s: s.repeat(2),
        lambda s: s.sample(np.ones(len(s))),
        lambda s: s.filter(N, lambda n: n > 0),
        lambda s: s.pack(4),
        lambda s: s.lengths("n"),
        lambda s: fr.zip(s, s),
        lambda s: fr.concat(s, s),
    ],
)
def test_calls_that_need_fixed_rows_say_to_go_beneath(base, use):
    with pytest.raises(TypeError, match=r"rows of mix change .* beneath, before mix"):
        use(fr.mix(members(base, [2, 3])))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, b: fr.mix([a, b], [1, -1]), "weight of source 1 is -1"),
        (lambda a, b: fr.mix({"x": a, "y": b}, [np.nan, 1]), "weight of source 'x' is nan"),
        (lambda a, b: fr.mix([a, b], [1, np.inf]), "weight of source 1 is inf"),
        (lambda a, b: fr.mix([a, b], [1, "2"]), "weight of source 1 is '2'; give a number"),
        (lambda a, b: fr.mix([a, b], [None, 1]), "weight of source 0 is None; give a number"),
        (lambda a, b: fr.mix([a, b], [0, 0.0]), "all the weights of this mix are 0"),
        (lambda a, b: fr.mix([a, b], [1]), "2 sources and 1 weights"),
        (lambda a, b: fr.mix([a, b], itertools.count()), "2 sources and more than 2 weights"),
        (lambda a, b: fr.mix([a, b], 0.5), "a number for each source"),
        (lambda a, b: fr.mix([a, b], {0: 1, 1: 1}), "the sources have no names"),
        (lambda a, b: fr.mix({"x": a, "y": b}, {"x": 1}), "source 'y' has no weight"),
        (lambda a, _: fr.mix({"x": a}, {"x": 1, "z": 1}), "'z' has a weight, but is no source"),
        (lambda a, b: fr.mix([a, b.take([])], [1, 2]), "source 1 is empty, but has the weight 2"),
        (lambda a, _: fr.mix([a.take([])]), "every source of this mix is empty"),
        (lambda a, b: fr.mix([a, b], rows=0), "rows must be at least 1"),
        (lambda a, b: fr.mix(a, b), r"as one list, as in fr.mix\(\[a, b\]\)"),
        (lambda a, b: fr.mix({a, b}), "a set has another order"),
        (lambda *_: fr.mix([]), "at least one source"),
        (lambda a, _: fr.mix([a, "b"]), "source 1 of this mix is 'b'"),
        (lambda a, b: fr.mix([a, b.map(negated)]), "sources 0 and 1 of this mix have different m"),
        (
            lambda a, b: fr.mix({"x": a, "y": b.with_features({"n": N})}),
            "mix needs sources of one structure.* in source 'x' and a dict of 'n' in source 'y'",
        ),
        (
            lambda a, b: fr.mix([a, a, b.with_features(fr.Int64(key="n", dtype="int32"))]),
            r"mix needs features .* int64 of shape \(\) in source 0 and int32 .* in source 2",
        ),
    ],
)
def test_bad_arguments_are_named(base, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*members(base, [2, 3]))


def test_mixes_nest_as_deep_as_stated(base):
    source = base.take([3])
    for _ in range(16):
        source = fr.mix([source, base.take([3])])
    assert list(source) == [3] * 17
    with pytest.raises(ValueError, match="nested over 16 deep"):
        fr.mix([source])
