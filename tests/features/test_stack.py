"""Stack, against tf.stack of what TensorFlow parses."""

import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, example, sequence_example, write
from tars import save, tar_of

import fastread as fr

KEYS = ["c", "a", "b"]


@pytest.mark.parametrize("shape", [(), (1,), (2, 3)])
@pytest.mark.parametrize("kind", [fr.Int64, fr.Float, fr.Bytes])
def test_it_equals_the_stack_of_its_members(tmp_path, kind, shape):
    rng = np.random.default_rng(0)
    dtype, default, draw = {
        fr.Int64: (tf.int64, 7, lambda: rng.integers(-(2**62), 2**62, shape) >> rng.integers(63)),
        fr.Float: (tf.float32, 7.0, lambda: rng.random(shape)),
        fr.Bytes: (tf.string, b"7", lambda: [rng.bytes(n) for n in range(int(np.prod(shape)))]),
    }[kind]
    records = [example(**{key: draw() for key in KEYS if rng.random() < 0.9}) for _ in range(70)]
    spec = tf.io.FixedLenFeature(shape, dtype, np.full(shape, default).tolist())
    parsed = tf.io.parse_example(records, dict.fromkeys(KEYS, spec))
    expected = tf.stack([parsed[key] for key in KEYS], 1)
    stack = fr.Stack(dict.fromkeys(KEYS, kind(shape, default=default)))
    assert stack == fr.Stack(kind(shape, default=default, key=key) for key in KEYS)
    source = fr.tfrecords(write(tmp_path / "data", records), {"all": stack})
    assert_same(source[:]["all"], expected)
    dataset = fr.tf.dataset(fr.Loader(source, 70))
    assert dataset.element_spec["all"].shape[1:] == (3, *shape)
    assert_same(next(iter(dataset))["all"], expected)


def test_members_of_several_kinds_keep_their_own_options(read):
    members = [
        fr.Int64(2, key="ints", dtype="int32", offset=10, pad=-1, pad_side="left"),
        fr.Raw("uint8", 2, key="raw", dtype="int32"),
        fr.Category(2, vocabulary=["x", "y"], key="words", dtype="int32", truncate=True),
    ]
    batch = read([example(ints=1, raw=b"\3\4", words=[b"y", b"?", b"x"])], fr.Stack(members))
    assert (batch.dtype, batch.tolist()) == (np.int32, [[[-1, 11], [3, 4], [2, 0]]])


def test_stacked_ids_reach_pytorch(tmp_path):
    path = write(tmp_path / "data", [example(a=b"x", b=b"y")])
    stack = fr.Stack(dict.fromkeys("ab", fr.Category(vocabulary=["y", "x"], dtype="int32")))
    (batch,) = fr.torch.dataset(fr.Loader(fr.tfrecords(path, stack), 1))
    assert (str(batch.dtype), batch.tolist()) == ("torch.int32", [[2, 1]])


def test_stacks_nest(read):
    rows = [fr.Stack(dict.fromkeys(keys, fr.Int64())) for keys in ("abc", "def")]
    record = example(**dict(zip("abcdef", range(6), strict=True)))
    assert read([record], fr.Stack(rows)).tolist() == [[[0, 1, 2], [3, 4, 5]]]


def test_as_a_sequence_it_stacks_each_step(tmp_path):
    steps = [{"a": [1, 2], "b": [3, 4]}, {}, {"a": [5], "b": [6, 7]}, {"a": [8], "b": [9]}]
    path = write(tmp_path / "data", [sequence_example({}, lists) for lists in steps])
    source = fr.tfrecords(path, fr.Sequence(fr.Stack({"a": fr.Int64(), "b": fr.Int64()})))
    with pytest.raises(fr.DataError, match=r'record 2 .*"b" has 2 steps, but "a" .* has 1;'):
        source[:]
    dataset = fr.tf.dataset(fr.Loader(source, 4, on_error="skip"))
    assert next(iter(dataset)).to_list() == [[[1, 3], [2, 4]], [], [[8, 9]]]
    with pytest.raises(fr.DataError, match='"c" is in none of'):
        list(fr.Loader(source.with_features(fr.Sequence(fr.Stack({"c": fr.Int64()}))), 4))


def test_a_bad_member_is_named_and_its_row_can_be_skipped(tmp_path):
    records = [example(a=n, b=-n) if n != 20 else example(a=n) for n in range(40)]
    source = fr.tfrecords(
        write(tmp_path / "data", records), fr.Stack(dict.fromkeys("ab", fr.Int64()))
    )
    with pytest.raises(fr.DataError, match=r'record 20 .*"b" is missing from the record'):
        source[:]
    with pytest.warns(fr.DataWarning):
        (batch,) = fr.Loader(source, 40, on_error="skip")
    assert batch.tolist() == [[n, -n] for n in range(40) if n != 20]


def test_the_sources_of_a_concat_may_stack_other_keys(tmp_path):
    first = fr.tfrecords(
        write(tmp_path / "a", [example(a=1, b=2)]), fr.Stack(dict.fromkeys("ab", fr.Int64()))
    )
    tar = save(tmp_path / "b.tar", tar_of({"0.x": b"3", "0.y": b"4 5"}))
    second = fr.webdataset(tar, fr.Stack({"x": fr.Int64(), "y": fr.Int64(truncate=True)}))
    both = fr.concat(first, second)
    assert both[:].tolist() == [[1, 2], [3, 4]]
    assert both.map(lambda row, _: row.sum())[:].tolist() == [3, 7]
    with pytest.raises(ValueError, match=r"shape \(2,\) .* shape \(1,\)"):
        fr.concat(first, second.with_features(fr.Stack({"x": fr.Int64()})))


@pytest.mark.parametrize(
    ("features", "error", "message"),
    [
        ({"a": fr.Int64(), "b": fr.Int64(2)}, ValueError, r"'a' has \(\) and 'b' has \(2,\)"),
        ({"a": fr.Int64(), "b": fr.Float()}, ValueError, "'a' has int64 and 'b' has float32"),
        ({"a": fr.Int64((None,), pad=0)}, ValueError, "needs fixed shapes, but 'a'"),
        ({"a": fr.Raw("uint8", ("height",))}, ValueError, "needs fixed shapes"),
        ([fr.Int64()], ValueError, "has no key"),
        ([], ValueError, "at least one"),
        (fr.Int64(), TypeError, "a list or a dict"),
        (["a"], TypeError, r"such as fr.Float\(\)"),
        ({"a": fr.Image(8)}, TypeError, "side by side in a dict"),
        ({"a": fr.Sequence(fr.Int64())}, TypeError, r"Sequence\(Stack"),
    ],
)
def test_members_that_do_not_fit_are_named(features, error, message):
    with pytest.raises(error, match=message):
        fr.Stack(features)
