"""Packs against a plain Python model of the tokens."""

import bisect
import io
import itertools
import pickle

import numpy as np
import pytest
import tensorflow as tf
from orders import pieces_of, split_model, whole_model
from processes import run_python
from support import NUMBER_TYPES, example, sequence_example, write
from tars import save, tar_of

import fastread as fr
from fastread._plan import encode_plan

TOKENS = {"tokens": fr.Int64((None,))}
EITHER_WAY = pytest.mark.parametrize("split", [False, True])


def documents_of(lengths):
    """No token comes twice, and none is 0."""
    ends = np.cumsum([1, *lengths]).tolist()
    return [list(range(start, end)) for start, end in itertools.pairwise(ends)]


def stored(path, documents, features=TOKENS, compression=""):
    records = (example(tokens=np.array(tokens, np.int64)) for tokens in documents)
    return fr.tfrecords(write(path, records, compression), features)


def segments_of(batch, name="tokens", pad=0):
    """Each row as a list of segments, once its ids, positions and padding have proved right."""
    rows = []
    columns = (np.asarray(batch[key]).tolist() for key in (name, "segment_ids", "positions"))
    for tokens, ids, positions in zip(*columns, strict=True):
        sizes = [ids.count(n) for n in range(1, max(ids) + 1)]
        padding = len(ids) - sum(sizes)
        assert min(sizes) > 0
        assert ids == [n + 1 for n, size in enumerate(sizes) for _ in range(size)] + [0] * padding
        assert positions == [at for size in sizes for at in range(size)] + [0] * padding
        assert tokens[sum(sizes) :] == [pad] * padding
        rows.append([tokens[a:b] for a, b in itertools.pairwise(np.cumsum([0, *sizes]))])
    return rows


def best_fit_rooms(sizes, length):
    """The room left in each pack after best-fit decreasing, item by item."""
    rooms = []
    for size in sorted(sizes, reverse=True):
        at = bisect.bisect_left(rooms, size)
        bisect.insort(rooms, (rooms.pop(at) if at < len(rooms) else length) - size)
    return rooms


def assert_packs(rows, documents, length, split, seed=0):
    if split:
        assert rows == split_model(documents, length, seed)
        return
    assert rows == whole_model(documents, length, seed)
    pieces = pieces_of(documents, length)
    assert sorted(segment for row in rows for segment in row) == sorted(pieces)
    rooms = sorted(length - sum(map(len, row)) for row in rows)
    assert rooms == best_fit_rooms(map(len, pieces), length)


@EITHER_WAY
@pytest.mark.parametrize("seed", range(25))
def test_packs_hold_every_token_once(tmp_path, split, seed):
    rng = np.random.default_rng(seed)
    length = int(rng.choice([1, 2, 7, 32, 100]))
    longest = rng.choice([2, length + 2, 3 * length])
    documents = documents_of(rng.integers(longest, size=rng.integers(1, 150)))
    separator = -1 if seed % 2 else None
    packs = stored(tmp_path / "data", documents).pack(
        length, split=split, separator=separator, seed=seed
    )
    ended = [tokens + [-1] * (seed % 2) for tokens in documents]
    batch = packs[:]
    assert_packs(segments_of(batch), ended, length, split, seed)
    assert [a.dtype for a in batch.values()] == [np.int64, np.int32, np.int32]
    assert {a.shape for a in batch.values()} == {(len(packs), length)}


@EITHER_WAY
def test_the_seed_decides_which_documents_meet(tmp_path, split):
    source = stored(tmp_path / "data", documents_of([3, 5] * 40))
    one, again, other = (segments_of(source.pack(8, split=split, seed=s)[:]) for s in (1, 1, -1))
    assert one == again
    assert sorted(one) != sorted(other)


def test_whole_documents_of_usual_lengths_waste_under_one_percent(tmp_path):
    lengths = np.clip(np.random.default_rng(0).lognormal(5.7, 1.0, 8192), 8, 2048).astype(int)
    path = write(tmp_path / "data", (example(tokens=bytes(int(n))) for n in lengths))
    packs = fr.tfrecords(path, {"tokens": fr.Raw("uint8", (None,))}).pack(2048)
    assert 0.99 < lengths.sum() / (2048 * len(packs)) <= 1


@EITHER_WAY
def test_a_source_with_no_token_has_no_pack(tmp_path, split):
    source = stored(tmp_path / "data", [[], [], [5]])
    for empty in (source.take([]), source.take([0, 1]), stored(tmp_path / "none", [])):
        packs = empty.pack(4, split=split)
        assert (len(packs), packs[:]["tokens"].shape, list(fr.Loader(packs, 2))) == (0, (0, 4), [])


@pytest.mark.parametrize("dtype", [*NUMBER_TYPES, "bfloat16"])
def test_each_feature_keeps_its_dtype_and_has_its_own_pad_and_separator(tmp_path, dtype):
    documents = documents_of([3, 0, 9, 2])
    records = (
        example(
            tokens=np.array(each, np.int64),
            mask=np.array(each, np.int64) % 2,
            weight=np.array(each, float) / 2,
            packed=np.array(each, "<u2").tobytes(),
        )
        for each in documents
    )
    features = {
        "tokens": fr.Int64((None,), offset=100, pad=-100),
        "loss mask": fr.Int64((None,), key="mask", dtype=dtype, pad=1),
        "weight": fr.Float((None,), pad=-0.5),
        "packed": fr.Raw("uint16", (None,), dtype="int32"),
    }
    ends = {"packed": 77, "weight": 0.25, "loss mask": 0, "tokens": 7}
    packs = fr.tfrecords(write(tmp_path / "data", records), features)
    batch = packs.pack(8, split=True, separator=ends)[:]
    assert batch["loss mask"].dtype.name == dtype
    for name, value_of, pad in [
        ("tokens", lambda n: n + 100, -100),
        ("loss mask", lambda n: n % 2, 1),
        ("weight", lambda n: n / 2, -0.5),
        ("packed", lambda n: n, 0),
    ]:
        expected = [[*map(value_of, each), ends[name]] for each in documents]
        assert segments_of(batch, name, pad) == split_model(expected, 8)


def sources_of_every_form(folder, documents):
    """Each gives the same "tokens"."""

    def records(name, encode, feature, compression=""):
        path = write(folder / name, map(encode, documents), compression)
        return fr.tfrecords(path, {"tokens": feature})

    def ints(each):
        return example(tokens=np.array(each, np.int64))

    def packed(each):
        return np.array(each, "<i4").tobytes()

    def tar(name, encode, feature):
        members = [(f"{n}.tokens", encode(each)) for n, each in enumerate(documents)]
        return fr.webdataset(save(folder / name, tar_of(members)), {"tokens": feature})

    def npy(each):
        np.save(out := io.BytesIO(), np.array(each, np.int16))
        return out.getvalue()

    def words(each):
        return example(tokens=[b"word %d" % n for n in each])

    known = [f"word {n}" for n in range(1, 6000)]
    raw, half = fr.Raw("int32", (None,), dtype="int64"), len(documents) // 2
    files = [save(folder / f"file-{n}", packed(each)) for n, each in enumerate(documents)]
    forms = {
        "varints": records("varints", ints, fr.Int64((None,))),
        "gzip": records("gzip", ints, fr.Int64((None,)), "GZIP"),
        "tf.io": records("spec", ints, tf.io.RaggedFeature(tf.int64)),
        "floats": records(
            "floats", lambda t: example(tokens=np.array(t, float)), fr.Float((None,))
        ),
        "raw": records("raw", lambda each: example(tokens=packed(each)), raw),
        "steps": records(
            "steps", lambda t: sequence_example({}, {"tokens": t}), fr.Sequence(fr.Int64())
        ),
        "words": records("words", words, fr.Category((None,), vocabulary=known)),
        "ids": records("ids", ints, fr.Category((None,), vocabulary=list(range(1, 6000)))),
        "npy": tar("npy.tar", npy, fr.Array((None,), dtype="int64")),
        "files": fr.files(files, {"tokens": raw}),
        "tar": tar("raw.tar", packed, raw),
        "text": tar("text.tar", lambda t: " ".join(map(str, t)).encode(), fr.Int64((None,))),
    }
    forms["concat"] = fr.concat(
        forms["files"].take(range(half)), forms["varints"].take(range(half, len(documents)))
    )
    return forms


@EITHER_WAY
def test_short_and_huge_documents_of_every_form_give_the_same_packs(tmp_path, access, split):
    documents = documents_of([5, 3000, 61, 1, 1025, 1, 1280, 20])
    ended = [[*each, -1] for each in documents]
    forms = sources_of_every_form(tmp_path, documents)
    for name, source in forms.items():
        assert source.lengths("tokens").tolist() == list(map(len, documents)), name
        packs = source.pack(64, split=split, separator=-1)
        (batch,) = fr.Loader(packs, len(packs), threads=3)
        assert_packs(segments_of(batch), ended, 64, split)
    zipped = fr.zip(tokens=forms["raw"].select("tokens"), other=forms["gzip"].select("tokens"))
    batch = zipped.pack(64, split=split, separator=-1)[:]
    assert_packs(segments_of(batch), ended, 64, split)
    np.testing.assert_array_equal(batch["other"], batch["tokens"])


@EITHER_WAY
def test_one_huge_document_comes_in_order(tmp_path, split):
    (document,) = documents_of([100_001])
    rows = segments_of(stored(tmp_path / "data", [document]).pack(1000, split=split)[:])
    assert rows == [[piece] for piece in pieces_of([document], 1000)]


@pytest.fixture
def source(tmp_path):
    return stored(
        tmp_path / "data", documents_of(np.random.default_rng(0).integers(1, 30, size=60))
    )


def test_packs_are_ordinary_rows(source):
    packs, other = source.pack(16), source.take(range(30)).repeat(2).pack(16, split=True)
    rows, others = packs[:]["tokens"], other[:]["tokens"]
    same = np.testing.assert_array_equal
    same(packs.take([5, 1]).repeat(2)[:]["tokens"], rows[[5, 1, 5, 1]])
    same(fr.concat(packs, other)[:]["tokens"], np.concatenate([rows, others]))
    same(fr.zip(packs.take([3]), other.take([4]))[0][1]["tokens"], others[4])
    same(packs.select("tokens")[2], rows[2])
    same(packs.map(lambda row, _: row["tokens"] + 1)[:], rows + 1)
    same([row["tokens"] for row in packs], rows)
    same(packs.with_features(fr.Index())[[4, 2]], [4, 2])
    same(pickle.loads(pickle.dumps(packs.take([7, 0])))[:]["tokens"], rows[[7, 0]])
    (drawn,) = fr.Loader(packs.sample(np.arange(len(packs)) == 6, rows=3), 3)
    same(drawn["tokens"], rows[[6] * 3])
    full = packs.filter("segment_ids", lambda ids: ids[:, -1] > 0)
    same(full[:]["tokens"], rows[rows[:, -1] > 0])
    (mixed,) = fr.Loader(fr.mix([packs, other]), 1000, shuffle=True)
    assert sorted(mixed["tokens"].tolist()) == sorted([*rows.tolist(), *others.tolist()])
    assert packs.paths == source.paths
    assert f"{len(packs)} rows" in repr(packs)


@pytest.mark.parametrize("join", [lambda *both: fr.mix(both), fr.concat])
def test_packs_of_compressed_files_join_rows_that_are_streamed(tmp_path, join):
    packs = stored(tmp_path / "documents", documents_of([5, 3] * 9), compression="GZIP").pack(8)
    ready = [example(**dict.fromkeys(packs.features, [-n] * 8)) for n in range(1, 6)]
    features = {name: fr.Int64(8, dtype=each.stored) for name, each in packs.features.items()}
    streamed = fr.tfrecords(write(tmp_path / "ready", ready, "GZIP"), features)
    (batch,) = fr.Loader(join(packs, streamed), 100, shuffle=True)
    expected = [*packs[:]["tokens"].tolist(), *([-n] * 8 for n in range(1, 6))]
    assert sorted(batch["tokens"].tolist()) == sorted(expected)


@EITHER_WAY
def test_ranks_resume_at_another_world_size_with_each_pack_once(source, split):
    def loader(rank, world):
        return fr.Loader(source.pack(16, split=split), 4, shuffle=True, seed=1, shard=(rank, world))

    rows = []
    for rank in range(2):
        before = loader(rank, 2)
        rows += [row for batch in itertools.islice(before, 3) for row in segments_of(batch)]
    for rank in range(3):
        after = loader(rank, 3)
        after.load_state_dict(before.state_dict())
        rows += [row for batch in after for row in segments_of(batch)]
    every = segments_of(source.pack(16, split=split)[:])
    assert set(map(str, rows)) == set(map(str, every))
    assert len(rows) - len(every) < 3


def test_padded_steps_count_each_pack_once(source):
    packs = source.pack(16)
    masked = packs.with_features({**packs.features, "valid": fr.Valid()})
    ranks = (fr.Loader(masked, 7, shard=(rank, 3), remainder="pad") for rank in range(3))
    rows = [row for rank in ranks for b in rank for row in b["tokens"][b["valid"]].tolist()]
    assert sorted(rows) == sorted(packs[:]["tokens"].tolist())


@pytest.mark.parametrize("change", [{"length": 17}, {"seed": 1}, {"split": True}, {"separator": 1}])
def test_a_state_refuses_other_packs(source, change):
    options = {"length": 16, "separator": 0}
    state = fr.Loader(source.pack(**options), 4, seed=0).state_dict()
    fr.Loader(source.pack(**options), 4, seed=0).load_state_dict(state)
    with pytest.raises(ValueError, match="same length, split, separator and seed"):
        fr.Loader(source.pack(**{**options, **change}), 4, seed=0).load_state_dict(state)


def test_tensorflow_and_pytorch_give_the_same_packs(source):
    packs = source.pack(16, separator=0)
    dataset = fr.tf.dataset(fr.Loader(packs, 8))
    assert dataset.element_spec["positions"] == tf.TensorSpec((None, 16), tf.int32)
    for batches in (dataset, fr.torch.dataset(fr.Loader(packs, 8))):
        assert [row for batch in batches for row in segments_of(batch)] == segments_of(packs[:])


def test_a_graphs_plan_holds_the_vocabulary_of_a_pack(tmp_path):
    path = write(tmp_path / "data", [example(tokens=[b"b", b"a"]), example(tokens=[b"c"])])
    words = fr.Category((None,), vocabulary=["a", "b", "<pad>"], pad="<pad>")
    packs = fr.tfrecords(path, {"tokens": words}).pack(4)
    assert packs[:]["tokens"].tolist() == [[2, 1, 0, 3]]
    plan = save(tmp_path / "plan", encode_plan(packs._row_sets[0].node_for_graph))
    code = "print(fr._native.Source(open(sys.argv[1], 'rb').read(), []).rows())"
    assert run_python(code, plan).stdout == "1\n"


def test_a_pickle_does_not_grow_with_the_documents(source):
    small, large = (len(pickle.dumps(source.repeat(n).pack(16))) for n in (1, 1000))
    assert large < small + 8


@pytest.mark.parametrize(
    ("features", "problem"),
    [
        (fr.Int64((None,), key="tokens"), "needs a dict of features"),
        ({**TOKENS, "n": fr.Int64()}, r"'n' is fr.Int64\(\); give it shape=\(None,\), or leave"),
        ({"tokens": fr.Int64(4, pad=0)}, "'tokens' is fr.Int64"),
        ({"tokens": fr.Int64((None, 2))}, "'tokens' is fr.Int64"),
        ({"tokens": fr.Bytes((None,))}, "'tokens' is fr.Bytes"),
        ({"tokens": fr.Image(channels=1)}, "'tokens' is fr.Image"),
        ({"tokens": fr.Int64((None,), pad=0, pad_side="left")}, "pad_side of 'tokens'"),
        ({"text": TOKENS}, "'text' holds several; flatten it"),
        ({3: fr.Int64((None,), key="tokens")}, "strings as names, not 3"),
        ({"positions": fr.Int64((None,))}, "pack adds 'positions'.*rename it"),
    ],
)
def test_features_that_cannot_be_packed_are_named(source, features, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        source.with_features(features).pack(8)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda s: s.pack(0), "length must be at least 1"),
        (lambda s: s.pack(2**24 + 1), "length must be at most"),
        (lambda s: s.pack(8, split="no"), "split must be True or False"),
        (lambda s: s.pack(8, separator=2**63), "separator of 'tokens' must be a number that int64"),
        (lambda s: s.pack(8, separator=0.5), "separator of 'tokens' must be a number that int64"),
        (lambda s: s.pack(8, separator=[1, 2]), "must be one number"),
        (lambda s: s.pack(8, separator={}), "no value for 'tokens'"),
        (lambda s: s.pack(8, separator={"tokens": 1, "x": 1}), "separator names 'x'"),
        (lambda s: s.map(lambda row, _: row).pack(8), "pack first, and then map"),
        (lambda s: s.sample(np.ones(60)).pack(8), "use pack on the source beneath"),
        (lambda s: s.sample(np.ones(60)).lengths("tokens"), "use lengths on the source beneath"),
        (lambda s: s.pack(8).pack(8), "packs already; call pack on the source beneath"),
        (lambda s: s.pack(8).with_features(TOKENS), "cannot read packs"),
        (lambda s: s.repeat(2**27).pack(8), "at most 4294967295 rows"),
        (lambda s: s.lengths(fr.Length("tokens")), "a feature's name or a stored key"),
        (lambda s: fr.zip(s, s.repeat(1)).lengths("tokens"), r"entries \['0/tokens', '1/tokens'\]"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cure(source, call, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        call(source)


def test_lengths_go_by_a_name_or_else_a_stored_key(tmp_path):
    sizes = np.random.default_rng(0).integers(9, size=20_000)
    distinct = [
        sequence_example(
            {"ids": np.arange(n), "raw": bytes(4 * n), "a": 1}, {"list": [1] * (n + 1)}
        )
        for n in range(9)
    ]
    features = {
        "cut": fr.Int64(2, key="ids", pad=0, truncate=True),
        "halves": fr.Raw("int16", (None,), key="raw"),
    }
    source = fr.tfrecords(write(tmp_path / "data", [distinct[n] for n in sizes]), features)
    expected = {"cut": sizes, b"ids": sizes, "halves": 2 * sizes, "raw": 2 * sizes}
    for key, lengths in {**expected, "list": sizes + 1, "a": sizes**0}.items():
        np.testing.assert_array_equal(source.lengths(key), lengths, strict=True)
    few = source.take([5, 3])
    assert fr.concat(few, few.take([1])).lengths("list").tolist() == list(sizes[[5, 3, 3]] + 1)
    assert fr.zip(a=source.take([0, 1]), b=few).lengths("b/cut").tolist() == list(sizes[[5, 3]])
    assert few.map(lambda row, _: 0).lengths("ids").tolist() == list(sizes[[5, 3]])
