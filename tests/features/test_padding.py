"""pad_side and pad_multiple, against np.pad."""

import numpy as np
import pytest
from support import example, sequence_example, write

import fastread as fr

LENGTHS = [3, 0, 9, 1, 8, 8, 0, 0]


def padded(rows, length, side, pad=-1):
    def widths(row):
        missing = length - len(row)
        return [(missing, 0) if side == "left" else (0, missing)] + [(0, 0)] * (row.ndim - 1)

    return [np.pad(row, widths(row), constant_values=pad).tolist() for row in rows]


@pytest.fixture
def rows():
    return [np.arange(2 * n).reshape(n, 2) + n for n in LENGTHS]


@pytest.mark.parametrize("multiple", [1, 4])
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_batch_is_padded_on_that_side_to_a_multiple(tmp_path, rows, side, multiple):
    feature = fr.Int64((None, 2), key="x", pad=-1, pad_side=side, pad_multiple=multiple)
    source = fr.tfrecords(write(tmp_path / "data", [example(x=row) for row in rows]), feature)
    lengths = [3, 9, 8, 0] if multiple == 1 else [4, 12, 8, 0]
    expected = [padded(rows[2 * n : 2 * n + 2], lengths[n], side) for n in range(4)]
    for same in (source, source.map(lambda row, _: row), fr.concat(source, source).take(range(8))):
        assert [batch.tolist() for batch in fr.Loader(same, 2)] == expected
    assert [batch.numpy().tolist() for batch in fr.tf.dataset(fr.Loader(source, 2))] == expected


def test_a_map_sees_no_padding_and_its_results_get_it(tmp_path, rows):
    feature = fr.Int64((None, 2), key="x", pad=-1, pad_side="left", pad_multiple=8)
    source = fr.tfrecords(write(tmp_path / "data", [example(x=row) for row in rows]), feature)
    batch = source.map(lambda row, _: {"n": len(row), "rest": row[2:]})[:]
    assert batch["n"].tolist() == LENGTHS
    assert batch["rest"].tolist() == padded([row[2:] for row in rows], 8, "left")


def test_a_fixed_shape_is_padded_on_the_left_and_cut_on_the_right(read, rows):
    feature = fr.Float((4, 2), key="x", pad=-1, pad_side="left", pad_multiple=2, truncate=True)
    batch = read([example(x=row.astype(float)) for row in rows], feature)
    assert batch.tolist() == padded([row[:4] for row in rows], 4, "left")


def test_strings_and_the_steps_of_a_sequence_are_padded_alike(tmp_path):
    records = [sequence_example({}, {"x": s}) for s in ([[b"a"], [b"b", b"c", b"d"]], [[b"e"]])]
    step = fr.Bytes((None,), pad="", pad_side="left", pad_multiple=2)
    source = fr.tfrecords(write(tmp_path / "data", records), fr.Sequence(step, key="x"))
    expected = [[[b"", b"", b"", b"a"], [b"", b"b", b"c", b"d"]], [[b"", b"", b"", b"e"]]]
    assert source[:].to_list() == source.map(lambda row, _: row)[:].to_list() == expected


def test_a_concat_refuses_sources_that_pad_differently(tmp_path):
    path = write(tmp_path / "data", [example(x=1)])
    plain = fr.tfrecords(path, fr.Int64((None,), key="x", pad=0))
    for options in ({"pad_side": "left"}, {"pad_multiple": 8}):
        with pytest.raises(ValueError, match=r"on the left|to a multiple of 8"):
            fr.concat(plain, fr.tfrecords(path, fr.Int64((None,), key="x", pad=0, **options)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fr.Int64((None,), pad_side="left"), "such as pad=0"),
        (lambda: fr.Int64((None,), pad_multiple=8), "such as pad=0"),
        (lambda: fr.Int64((None,), pad=0, pad_side="pre"), "'left' or 'right'"),
        (lambda: fr.Int64((None,), pad=0, pad_multiple=0), "at least 1"),
        (lambda: fr.Int64(100, pad=0, pad_multiple=64), "not a multiple of pad_multiple=64"),
        (lambda: fr.Boxes(labels=fr.Int64(key="x", pad=0, pad_side="left")), "as their boxes are"),
    ],
)
def test_options_that_could_not_be_obeyed_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
