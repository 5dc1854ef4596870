import collections
import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from support import FLOATS, INTEGERS, assert_same, example, numbered, sequence_example

import fastread as fr

EMPTY = np.array([], np.int64)


def test_a_batch_has_the_structure_of_its_features(read):
    Pair = collections.namedtuple("Pair", "first second")
    features = {
        "image": {"class": {"label": fr.Int64()}, "id": (fr.Int64(), fr.Int64(offset=1))},
        "pair": Pair(fr.Float(key="x"), [fr.Bytes(key="s")]),
    }
    batch = read(
        [example(**{"image/class/label": 3, "image/id": 8, "x": 0.5, "s": b"\0z\0"})], features
    )
    assert tf.nest.map_structure(np.ndarray.item, batch) == {
        "image": {"class": {"label": 3}, "id": (8, 9)},
        "pair": Pair(0.5, (b"\0z\0",)),
    }
    assert type(batch["pair"]) is Pair


def test_a_default_covers_absent_unset_and_empty_features_and_is_not_offset(read):
    records = [example(), example(x=None), example(x=EMPTY), example(x=[1, 2])]
    batch = read(
        records, (fr.Int64(2, key="x", default=[7, 8], offset=10), fr.Bytes(key="s", default="é"))
    )
    assert batch[0].tolist() == [[7, 8], [7, 8], [7, 8], [11, 12]]
    assert batch[1].tolist() == ["é".encode()] * 4


def test_rows_are_padded_and_truncated_as_asked(read):
    records = [example(x=[1, 2]), example(), example(x=[1, 2, 3, 4, 5, 6])]
    ragged, longest, fixed = read(
        records,
        (
            fr.Int64((None, 2), key="x"),
            fr.Int64((None, 2), key="x", pad=-1, dtype="int8"),
            fr.Int64(4, key="x", pad=0, truncate=True),
        ),
    )
    assert ragged.to_list() == [[[1, 2]], [], [[1, 2], [3, 4], [5, 6]]]
    gap = [-1, -1]
    assert longest.tolist() == [[[1, 2], gap, gap], [gap, gap, gap], [[1, 2], [3, 4], [5, 6]]]
    assert fixed.tolist() == [[1, 2, 0, 0], [0, 0, 0, 0], [1, 2, 3, 4]]


def test_strings_are_padded_too(read):
    batch = read(
        [example(x=[b"a"]), example(x=[b"b", b""])], fr.Bytes((None,), key="x", pad=b"\0-\0")
    )
    assert batch.tolist() == [[b"a", b"\0-\0"], [b"b", b""]]


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_an_integer_dtype_takes_its_whole_range_and_nothing_outside(read, dtype):
    least, most = (
        (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1))
    )
    feature = fr.Int64((None,), key="x", dtype=dtype)
    assert_same(read([example(x=[least, most])], feature).values, np.array([least, most], dtype))
    for outside in (value for value in (least - 1, most + 1) if -(2**63) <= value < 2**63):
        with pytest.raises(fr.DataError, match=f"value {outside}, which does not fit in {dtype}"):
            read([example(x=[0] * 40 + [outside])], feature)


@pytest.mark.parametrize("dtype", FLOATS)
def test_numbers_convert_to_floats_as_in_numpy(read, dtype):
    floats, ints = np.linspace(-9, 9, 50, dtype=np.float32), np.arange(-2500, 2500, 100)
    features = {"f": fr.Float(50, dtype=dtype, offset=0.5), "i": fr.Int64(50, dtype=dtype)}
    shifted = floats.astype(np.promote_types(dtype, np.float32)) + 0.5
    expected = {"f": shifted[None].astype(dtype), "i": ints[None].astype(dtype)}
    assert_same(read([example(f=floats, i=ints)], features), expected)


def test_raw_converts_between_every_pair_of_types(read):
    values = np.random.default_rng(0).integers(0, 128, (3, 5, 7))
    for stored in [*INTEGERS, *FLOATS]:
        dtypes = [None, *FLOATS, *(INTEGERS if stored in INTEGERS else [])]
        records = [example(x=row.astype(stored).tobytes()) for row in values]
        batches = read(records, [fr.Raw(stored, (5, 7), key="x", dtype=d) for d in dtypes])
        for batch, dtype in zip(batches, dtypes, strict=True):
            assert_same(batch, values.astype(dtype or stored))


@pytest.mark.parametrize(("stored", "dtype"), list(itertools.product(["uint8", "int16"], FLOATS)))
def test_raw_is_normalised_along_whichever_axes_mean_and_std_have(read, stored, dtype):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 256, (5, 7, 101, 3)).astype(stored)
    work = np.promote_types(dtype, np.float32)
    for shape in [(), (3,), (7, 1, 1)]:
        mean, std = rng.uniform(100, 140, shape), rng.uniform(50, 60, shape)
        feature = fr.Raw(stored, (7, 101, 3), key="x", dtype=dtype, mean=mean, std=std)
        expected = (values.astype(work) - np.asarray(mean, work)) / np.asarray(std, work)
        assert_same(
            read([example(x=row.tobytes()) for row in values], feature), expected.astype(dtype)
        )


def test_batches_too_large_for_the_cache_hold_the_same_values(read, access):
    values = np.random.default_rng(0).integers(0, 256, (50, 100_003), dtype=np.uint8)
    features = [fr.Raw("uint8", 100_003, key="x", dtype=dtype) for dtype in (None, "float32")]
    plain, floats = read([example(x=row.tobytes()) for row in values], features)
    assert_same(plain, values)
    assert_same(floats, values.astype(np.float32))


def image(height, width, depth=3, extra=0):
    pixels = bytes(range(height * width * depth + extra))
    return example(height=height, width=width, depth=depth, x=pixels)


NAMED = fr.Raw("uint8", ("height", "width", "depth"), key="x", dtype="float32")


def test_a_raw_shape_may_name_other_features(read):
    assert_same(
        read([image(2, 4)] * 2, NAMED),
        np.tile(np.arange(24, dtype="f4").reshape(2, 4, 3), (2, 1, 1, 1)),
    )
    rows = read([image(1, 2), image(3, 2)], fr.Raw("uint8", (None, "width", 3), key="x"))
    assert [row.shape for row in rows] == [(1, 2, 3), (3, 2, 3)]


@pytest.mark.parametrize(
    ("records", "feature", "message"),
    [
        (
            [example(x=[1, 2])],
            fr.Int64(key="x"),
            r'"x" has 2 values, expected 1; use Int64\(shape=\(None,\)\)',
        ),
        ([example(y=1)], fr.Int64(key="x"), '"x" is missing.*default='),
        ([example(x=EMPTY)], fr.Int64(key="x"), '"x" has 0 values, expected 1'),
        (
            [example(x=1.5)],
            fr.Int64(key="x", default=0),
            r"holds Float values, but is read as Int64; use Float\(\)",
        ),
        (
            [example(x=[1, 2, 3])],
            fr.Int64(2, key="x", pad=0),
            "has 3 values, expected 2; pass truncate=True",
        ),
        ([example(x=[1])], fr.Int64(2, key="x", truncate=True), "has 1 value, expected 2"),
        (
            [example(x=[1, 2, 3])],
            fr.Int64((4, 2), key="x", pad=0),
            r"whole number of rows of shape \(2,\)",
        ),
        ([example(x=2**63 - 1)], fr.Int64(key="x", offset=1), "overflows with offset=1"),
        (
            [example(x=b"abc")],
            fr.Raw("uint16", (None,), key="x"),
            "3 bytes.*whole number of uint16",
        ),
        ([example(x=b"abc")], fr.Raw("uint8", (2, 2), key="x"), r"3 values.*shape \(2, 2\)"),
        ([example(x=[b"a", b"b"])], fr.Raw("uint8", 2, key="x"), "has 2 byte strings"),
        ([example(x=b"\2")], fr.Raw("bool", 1, key="x"), "does not fit in bool"),
        ([image(2, 4), image(4, 2)], NAMED, 'record 1 .*"height" is 4, but 2 in the first row'),
        ([image(2, 4), image(2, 4, extra=1)], NAMED, r"record 1 .*25 values.*\(2, 4, 3\)"),
        ([example(height=2**40, width=2**40, depth=3, x=b"")], NAMED, "0 values.*does not match"),
        ([example(height=1, width=-1, depth=3, x=b"")], NAMED, '"width" is named in a shape'),
        (
            [image(2, 3, 1)],
            dataclasses.replace(NAMED, mean=(1, 2, 3)),
            '"depth" is 1, but mean and std are for 3',
        ),
    ],
)
def test_a_value_that_does_not_fit_is_an_error_with_a_cure(read, records, feature, message):
    with pytest.raises(fr.DataError, match=message):
        read(records, feature)


def test_feature_lists_are_ragged_over_their_steps(read):
    records = [
        sequence_example({"x": 9}, {"x": [[1, 2], [3]], "frames": [b"ab", b"cd"]}),
        sequence_example({"x": 8}, {}),
        sequence_example({"x": 7}, {"x": [None], "frames": [b"ef"]}),
    ]
    context, nested, padded, fixed, frames = read(
        records,
        (
            fr.Int64(key="x"),
            fr.Sequence(fr.Int64((None,), key="x")),
            fr.Sequence(fr.Int64((None,), pad=0), key="x"),
            fr.Sequence(fr.Int64(key="x", default=-1, truncate=True)),
            fr.Sequence(fr.Raw("uint8", 2, key="frames")),
        ),
    )
    assert context.tolist() == [9, 8, 7]
    assert nested.to_list() == [[[1, 2], [3]], [], [[]]]
    assert nested[0][1].tolist() == [3]
    assert padded.to_list() == [[[1, 2], [3, 0]], [], [[0, 0]]]
    assert fixed.to_list() == [[1, 3], [], [-1]]
    assert frames.to_list() == [[[97, 98], [99, 100]], [], [[101, 102]]]


def test_a_record_with_no_feature_list_does_not_get_that_of_an_earlier_record(read):
    steps = [[n] if n % 3 == 0 else [] for n in range(100)]
    records = [sequence_example({}, {"x": own} if own else {}) for own in steps]
    assert read(records, fr.Sequence(fr.Int64(key="x"))).to_list() == steps


def test_large_ragged_batches_are_joined_in_order(read):
    rows = [np.arange(n * 37 % 900) + n for n in range(1500)]
    ragged, padded = read(
        [example(x=row) for row in rows], [fr.Int64((None,), key="x", pad=p) for p in (None, -1)]
    )
    expected = tf.RaggedTensor.from_row_lengths(np.concatenate(rows), [len(row) for row in rows])
    assert_same(ragged, expected)
    assert_same(padded, expected.to_tensor(-1))


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle": True, "window": 4}])
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_record_origin_and_index_describe_their_own_row(tmp_path, options, compression):
    paths = numbered(tmp_path, [5, 0, 7], compression)
    source = fr.tfrecords(paths, (fr.Int64(key="n"), fr.Record(), fr.Origin(), fr.Index()))
    ((numbers, records, origins, indexes),) = fr.Loader(source, 12, **options)
    assert indexes.tolist() == numbers.tolist()
    assert origins.tolist() == [paths[0 if n < 5 else 2].encode() for n in numbers]
    parsed = tf.io.parse_example(records, {"n": tf.io.FixedLenFeature([], tf.int64)})
    assert_same(numbers, parsed["n"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fr.Int64("label"), "key is given with key="),
        (lambda: fr.Int64((2, None)), "only the first dimension"),
        (lambda: fr.Int64((-1,)), "at least 0"),
        (lambda: fr.Int64(dtype="complex64"), "dtype must be"),
        (lambda: fr.Int64(dtype="uint8", default=-1), "that uint8 can hold"),
        (lambda: fr.Int64(default=0.5), "that int64 can hold"),
        (lambda: fr.Int64(3, default=[1, 2]), "cannot fill the shape"),
        (lambda: fr.Int64((None,), default=0), r"only default=\(\)"),
        (lambda: fr.Int64((None,), truncate=True), "needs a fixed shape"),
        (lambda: fr.Float(dtype="int32"), "float16, float32 or float64"),
        (lambda: fr.Bytes(default=0), "bytes or str"),
        (lambda: fr.Raw(">u2", 1), "little-endian"),
        (lambda: fr.Raw("uint8", 3, dtype="uint8", mean=1), "float16, float32 or float64"),
        (lambda: fr.Raw("uint8", (None,), mean=(1, 2, 3)), "cannot fill the shape"),
        (lambda: fr.Raw("uint8", 3, std=0), "std not 0"),
        (lambda: (fr.Int64(),), "has no key"),
        (lambda: {"x": fr.Int64}, r"call it, as in fr.Int64\(\)"),
        (lambda: {"x": fr.Sequence(fr.Record())}, "a Sequence takes"),
        (lambda: {"x": tf.io.FixedLenFeature([], tf.int32)}, "tf.int64, tf.float32 or tf.string"),
        (
            lambda: {"x": tf.io.SparseFeature("i", "v", tf.int64, 3)},
            "SparseFeature is not supported",
        ),
        (dict, "features is empty"),
    ],
)
def test_a_feature_that_makes_no_sense_is_refused_at_once(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fr.tfrecords(__file__, make())


def test_a_repr_makes_the_same_feature():
    for feature in (
        fr.Int64((2, 2), default=np.eye(2), dtype=np.int16, offset=-1, key="a/b"),
        fr.Float((None,), pad=-np.inf, dtype=tf.float16),
        fr.Sequence(fr.Bytes(3, pad="", truncate=True)),
        fr.Raw(np.uint8, ("h", 3), mean=[1, 2, 3], key="x"),
        fr.Index(),
    ):
        assert {eval(repr(feature))} == {feature}


def test_lists_of_every_length_and_width_of_integer_arrive_whole(read):
    rng = np.random.default_rng(0)
    # The first rows say nothing about the later ones, and lists lie on both sides of 512 bytes.
    lengths = [0] * 20 + rng.integers(200, size=600).tolist()
    lists = [rng.integers(-(n % 7 == 0), 2 ** rng.integers(1, 63), n).tolist() for n in lengths]
    features = [{"x": {"int64_list": {"value": values}}} for values in lists]
    records = [tf.train.Example(features={"feature": f}).SerializeToString() for f in features]
    batch = read(records, fr.Int64((None,), key="x"))
    assert [row.tolist() for row in batch] == lists
