"""Tensor, nested Sequences and Int64(unsigned=) by themselves."""

import zlib

import numpy as np
import pytest
from support import FIXTURES, example, write

import fastread as fr

ZLIB = fr.Tensor("int16", (None,), encoding="zlib", key="x")
GRID = fr.Tensor("uint8", (None, None), encoding="zlib", key="x")
NESTED = fr.Sequence(fr.Sequence(fr.Int64(key="x")))
PNG = (FIXTURES / "v1.png").read_bytes()


def tensor(shape, encoding="zlib", stored="uint8", **options):
    return fr.Tensor(stored, shape, encoding=encoding, key="x", **options)


def grid(shape, size):
    return {"x/shape": shape, "x/value": zlib.compress(bytes(size))}


def nested(lengths):
    return {"x/ragged_flat_values": [1, 2], "x/ragged_row_lengths_0": lengths}


@pytest.mark.parametrize("size", [0, 1, 5000, 3_000_000])
def test_a_compressed_tensor_of_any_length_is_what_was_compressed(read, size):
    values = np.arange(size, dtype="int16") // 999
    batch = read([example(x=zlib.compress(values.tobytes()))] * 2, ZLIB)
    np.testing.assert_array_equal(batch[1], values, strict=True)


@pytest.mark.parametrize(
    ("feature", "values", "message"),
    [
        (ZLIB, {"x": b"no zlib"}, "is not sound ZLIB data"),
        (ZLIB, {"x": zlib.compress(b"ab")[:-2]}, "it is cut short"),
        (ZLIB, {"x": zlib.compress(b"ab")[:-1] + b"?"}, "incorrect data check"),
        (ZLIB, {"x": zlib.compress(b"abc")}, "3 bytes, which is not a whole number of int16"),
        (ZLIB, {"x": [1]}, "holds Int64 values, not byte strings; use encoding=None"),
        (ZLIB, {"x": [b"a", b"b"]}, r"2 byte strings, expected 1; .*Sequence\(Tensor"),
        (ZLIB, {"y": 1}, "is missing"),
        (tensor((None,), max_bytes=99), {"x": zlib.compress(bytes(100))}, "over 99 .* max_bytes"),
        (tensor((2,)), {"x": zlib.compress(bytes(10**6))}, r"too long for the shape \(2,\)"),
        (tensor((2, None), None), {"x": [1, 2, 3]}, r"3 values, which do not fill .* \(2, None\)"),
        (tensor((1,), "bytes", "bool"), {"x": b"\2"}, "the value 2"),
        (GRID, grid([2, 3], 5), r"5 values, which do not fill the shape \(2, 3\)"),
        (GRID, grid([2**40, 2**40], 5), "over 1073741824 bytes"),
        (GRID, grid([2**14, 2**14], 5), "too short for the shape"),
        (GRID, grid([2**20, 0], 0), "empty rows"),
        (GRID, grid([0, 2**62], 0), "impossible shape"),
        (GRID, grid([-1, 1], 1), '"x/shape" does not hold dimensions'),
        (GRID, grid([1], 1), '"x/shape" does not hold dimensions'),
        (fr.Sequence(ZLIB), {"x": [zlib.compress(b""), b"?"]}, r"a step \(number 1\) that is not"),
        (tensor((999, 1, 3), "image"), {"x": PNG}, "does not fit the shape"),
        (tensor((None, None, 3), "image", max_bytes=2), {"x": PNG}, "raise Tensor's max_bytes"),
        (tensor((None, None, 1), "image", "float32"), {"x": PNG}, "no 8-bit RGBA image"),
        *(
            (NESTED, nested(lengths), 'lengths_0" does not hold lengths that add up to 2')
            for lengths in ([1], [3, -1], [2**62] * 4 + [2], [2.0])
        ),
    ],
)
def test_bad_data_is_an_error_that_names_the_record(read, feature, values, message):
    with pytest.raises(fr.DataError, match=f"data.tfrecord: record 0 .*{message}"):
        read([example(**values)], feature)


def test_a_bad_row_is_skipped_whole(tmp_path):
    rows = [grid([1, 2], 2) | nested([2]), grid([2, 1], 2) | nested([1]), grid([3, 1], 2)]
    rows += [grid([2, 1], 2) | nested([0, 2])]
    path = write(tmp_path / "data", [example(**row) for row in rows])
    with pytest.warns(fr.DataWarning):
        ((grids, lists),) = fr.Loader(
            fr.tfrecords(path, (GRID, NESTED)), 4, on_error="skip", max_errors=2
        )
    assert grids.to_list() == [[[0, 0]], [[0], [0]]]
    assert lists.to_list() == [[[1, 2]], [[], [1, 2]]]


def test_compressed_tokens_are_counted_and_packed(tmp_path):
    documents = [np.arange(n, dtype="int16") for n in (3, 0, 50_000)]
    path = write(tmp_path / "data", [example(x=zlib.compress(d.tobytes())) for d in documents])
    source = fr.tfrecords(path, {"tokens": ZLIB})
    assert source.lengths("tokens").tolist() == [3, 0, 50_000]
    packs = source.pack(64, split=True)[:]
    tokens = packs["tokens"][packs["segment_ids"] > 0]
    assert sorted(tokens) == sorted(np.concatenate(documents))


def test_unsigned_takes_the_bits_of_an_int64(read):
    records = [example(x=-1), example(x=5)]
    unsigned = fr.Int64(key="x", dtype="uint64", unsigned=True)
    assert read(records, unsigned).tolist() == [
        2**64 - 1,
        5,
    ]
    with pytest.raises(fr.DataError, match=str(2**64 - 1)):
        read(records, fr.Int64(key="x", unsigned=True))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tensor((1,), "gzip"), "encoding must be one of"),
        (lambda: tensor((None, None), None), "several Nones needs an encoding"),
        (lambda: tensor((1,), None, steps=2), "steps= needs an encoding"),
        (lambda: tensor((1,) * 33), "at most 32 dimensions"),
        (lambda: tensor((1, 1, 3), "image", "float32"), "1 of float32"),
        (lambda: tensor((), stored="float32", dtype="int8"), "dtype must be float16"),
        (lambda: fr.Sequence(tensor((1,), None)), "a Sequence of a Tensor needs an encoding"),
        (lambda: fr.Int64(unsigned=True, offset=1), "takes no offset"),
    ],
)
def test_options_that_cannot_work_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
