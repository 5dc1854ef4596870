"""Array, against np.load and tf.io.parse_tensor."""

import io
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from support import NUMBER_TYPES, assert_same, example, sequence_example, write
from tars import save, tar_of
from tensorflow.core.framework.tensor_pb2 import TensorProto

import fastread as fr

TYPES = [*NUMBER_TYPES, "bfloat16"]
SHAPES = [(), (1,), (5,), (0, 3), (2, 3, 4), (3, 1, 2, 2)]
TYPED_FIELDS = {
    **dict.fromkeys(["int8", "uint8", "int16", "uint16", "int32"], "int_val"),
    **{name: f"{name}_val" for name in ("bool", "int64", "uint32", "uint64", "string")},
    "float32": "float_val",
    "float64": "double_val",
    **dict.fromkeys(["float16", "bfloat16"], "half_val"),
}


def random_array(dtype, shape):
    rng = np.random.default_rng(len(shape))
    if dtype == "bool":
        return np.array(rng.random(shape) < 0.5)
    dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    return np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def npy(array, version=None):
    np.lib.format.write_array(out := io.BytesIO(), np.asanyarray(array), version)
    return out.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


def serialized(value):
    return tf.io.serialize_tensor(value).numpy()


def proto(dtype, shape, **fields):
    dims = {"dim": [{"size": size} for size in shape]}
    number = tf.as_dtype(dtype).as_datatype_enum
    return TensorProto(dtype=number, tensor_shape=dims, **fields).SerializeToString()


def each(values):
    return [example(x=value) for value in values]


@pytest.mark.parametrize("dtype", TYPES)
def test_it_gives_what_was_saved_in_any_version_order_or_format(read, dtype):
    for shape in SHAPES:
        array = random_array(dtype, shape)
        forms = [array, np.array(array, order="F")]
        if dtype != "bfloat16":
            forms += [form.astype(array.dtype.newbyteorder(">")) for form in forms]
        stored = [npy(form, (version, 0)) for form in forms for version in (1, 2, 3)]
        stored.append(serialized(array))
        assert_same(read(each(stored), fr.Array(shape, key="x")), np.stack([array] * len(stored)))


@pytest.mark.parametrize("dtype", TYPED_FIELDS)
def test_typed_fields_are_filled_out_or_cut_as_by_parse_tensor(read, dtype):
    values = {
        "bool": [True, False, True],
        "string": [b"a", b"", b"\0\xff"],
        "float32": [1.5, -0.0, 3e38],
        "float64": [1.5, -0.0, 1e300],
        "uint32": [1, 0, 2**32 - 1],
        "uint64": [1, 0, 2**64 - 1],
    }.get(dtype, [15360, 300, -3])
    stored = [proto(dtype, (2, 2), **{TYPED_FIELDS[dtype]: (values * 2)[:n]}) for n in range(7)]
    stored.append(stored[1] + proto(dtype, (), **{TYPED_FIELDS[dtype]: values[2:]}))
    expected = tf.stack([tf.io.parse_tensor(message, dtype) for message in stored])
    assert_same(read(each(stored), fr.Array((2, 2), key="x")), expected)


def test_headers_that_numpy_no_longer_writes_are_read_as_it_reads_them(read):
    data = bytes(range(12))
    stored = [
        with_header("{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }  \n", data),
        with_header('{"shape":(2,3,),"fortran_order":True,"descr":"=i2"}', data),
    ]
    with pytest.warns(UserWarning, match="Python 2"):
        expected = np.stack([np.load(io.BytesIO(file)) for file in stored])
    assert_same(read(each(stored), fr.Array((2, 3), key="x")), expected)


def test_a_varying_length_is_ragged_padded_or_cut(read):
    rows = [np.arange(2 * n, dtype="int16").reshape(n, 2) for n in (3, 0, 1)]
    records = [
        *each([npy(np.asfortranarray(rows[0])), npy(rows[1]), serialized(rows[2])]),
        example(),
    ]
    features = {
        "ragged": fr.Array((None, 2), key="x"),
        "padded": fr.Array((None, 2), key="x", pad=-1, dtype="float32"),
        "cut": fr.Array((2, 2), key="x", pad=9, pad_side="left", truncate=True),
    }
    batch = read(records, features)
    assert batch["ragged"].to_list() == [*(row.tolist() for row in rows), []]
    assert batch["padded"][:, :, 1].tolist() == [[1, 3, 5], [-1] * 3, [1, -1, -1], [-1] * 3]
    assert batch["cut"][:, :, 1].tolist() == [[1, 3], [9, 9], [9, 1], [9, 9]]


def test_a_dtype_converts_each_stored_type_unless_a_value_would_be_lost(read):
    stored = [npy(np.array([1, 2], t)) for t in ("u1", ">i8", "f2", ">f8")] + [proto("int8", [2])]
    batch = read(each(stored), fr.Array(2, key="x", dtype="float32"))
    assert_same(batch, np.array([[1, 2]] * 4 + [[0, 0]], "float32"))
    for dtype, value, message in [
        ("int8", [300], '"x" has the value 300, which does not fit in int8'),
        ("int64", [1.0], 'cannot become int64; give Array dtype="float64"'),
        ("bytes", [1], "cannot become bytes"),
    ]:
        with pytest.raises(fr.DataError, match=message):
            read(each([npy(value)]), fr.Array(1, key="x", dtype=dtype))


def test_with_no_dtype_the_first_array_decides_and_no_other_type_is_converted(tmp_path):
    stored = [None, b"junk", npy(np.float16([1])), npy(np.float32([0.1]))]
    path = write(tmp_path / "data", each(stored), "GZIP")
    source = fr.tfrecords(path, {"x": fr.Array(1, default=np.array([5]))})
    assert "fr.Array(shape=(1,), default=(5,))" in repr(source)
    assert fr.tf.dataset(fr.Loader(source, 1)).element_spec["x"].dtype == tf.float16
    assert source[[0, 2]]["x"].tolist() == [[5], [1]]
    with pytest.raises(fr.DataError, match=r"record 3 .*holds float32 values, expected float16"):
        source[3]
    with pytest.raises(fr.DataError, match=r"found none under 'y'.*check the key, or give a dtype"):
        source.with_features({"y": fr.Array(1)})
    with pytest.raises(fr.DataError, match="the first value is neither a"):
        fr.files([path], fr.Array(1))
    with pytest.raises(fr.DataError, match=r'ints: record 0 .*"x" holds Int64 values'):
        fr.tfrecords(write(tmp_path / "ints", each([1]) * 2000), fr.Array(1, key="x"))


def test_it_reads_files_tar_members_steps_and_the_members_of_a_stack(tmp_path):
    arrays = np.arange(12.0).reshape(2, 2, 3)
    for n, array in enumerate(arrays):
        np.save(tmp_path / f"{n}.npy", array)
    source = fr.files(f"{tmp_path}/*.npy", fr.Array((2, 3)))
    assert_same(pickle.loads(pickle.dumps(source))[:], arrays)
    tar = save(tmp_path / "a.tar", tar_of({f"0.{n}.npy": npy(arrays[n]) for n in (0, 1)}))
    stack = fr.Stack(dict.fromkeys(["0.npy", "1.npy"], fr.Array((2, 3))))
    assert_same(fr.webdataset(tar, stack)[0], arrays)
    path = write(tmp_path / "steps", [sequence_example({}, {"x": list(map(serialized, arrays))})])
    assert_same(fr.tfrecords(path, {"x": fr.Sequence(fr.Array((2, 3)))})[0]["x"], arrays)


def test_lengths_and_packs_count_an_arrays_elements_and_a_categorys_ids(tmp_path):
    members = {}
    for n, tokens in enumerate([[5, 6, 7], [8]]):
        members |= {f"{n}.npy": npy(np.uint16(tokens)), f"{n}.json": b'{"ids": %a}' % tokens}
    ids = fr.Category((None,), vocabulary=[8, 7, 6, 5], key="json/ids")
    tar = save(tmp_path / "a.tar", tar_of(members))
    source = fr.webdataset(tar, {"npy": fr.Array((None,)), "ids": ids})
    assert source.lengths("npy").tolist() == source.lengths("ids").tolist() == [3, 1]
    (batch,) = fr.tf.dataset(fr.Loader(source.pack(4), 1))
    pairs = zip(batch["npy"][0].numpy(), batch["ids"][0].numpy(), strict=True)
    assert sorted(pairs) == [(5, 4), (6, 3), (7, 2), (8, 1)]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_it_never_unpickles(read, tmp_path):
    stored = npy(np.array([Touches(tmp_path / "touched")], object))
    with pytest.raises(fr.DataError, match="pickled Python objects, which are never loaded"):
        read(each([stored]), fr.Array(1, key="x", dtype="int64"))
    assert not (tmp_path / "touched").exists()


GOOD = npy(np.zeros((2, 3), "float32"))
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': %s}"
BAD = {
    "structured type": npy(np.zeros((2, 3), [("a", "f4")])),
    'the type "<c8"': npy(np.zeros((2, 3), "complex64")),
    'the type "<U1"': npy(np.full((2, 3), "a")),
    "it is cut short": GOOD[:-1],
    "one array in each file": GOOD * 2,
    "damaged header": GOOD[:40],
    "version 4.0": GOOD[:6] + b"\4" + GOOD[7:],
    "impossibly large": with_header(HEADER % "(4294967296, 4294967296)"),
    "over 32 dimensions": with_header(HEADER % str((1,) * 33), bytes(4)),
    r"has the shape \(3, 2\), expected \(None, 3\)": npy(np.zeros((3, 2), "float32")),
    r"has the shape \(\), expected": npy(np.float32(1)),
    "neither a .npy file nor": bytes(24),
    "nor a whole serialized tensor": serialized(tf.zeros((2, 3)))[:-1],
    "with 4 bytes of values, but its shape needs 24": proto(
        "float32", (2, 3), tensor_content=b"1234"
    ),
    "negative": proto("float32", (-1, 3)),
    "claims 3000000000 values": proto("float32", (10**9, 3), float_val=[1]),
    "type number 8": serialized(tf.zeros((2, 3), "complex64")),
    "2 byte strings": [GOOD, GOOD],
}


@pytest.mark.parametrize("message", BAD)
def test_anything_else_is_a_bad_row(tmp_path, message):
    path = write(tmp_path / "data", each([GOOD, BAD[message]]))
    source = fr.tfrecords(path, fr.Array((None, 3), key="x"))
    with pytest.raises(fr.DataError, match=f'record 1 .*"x" .*{message}'):
        source[:]
    with pytest.warns(fr.DataWarning):
        assert len(next(iter(fr.Loader(source, 2, on_error="skip")))) == 1


def test_a_fixed_shape_is_not_filled_from_another_of_the_same_size(read):
    with pytest.raises(fr.DataError, match=r"has the shape \(2, 3\), expected \(6,\)"):
        read(each([GOOD]), fr.Array(6, key="x"))
    with pytest.raises(fr.DataError, match="start Array's shape with None"):
        read(each([GOOD]), fr.Array((1, 3), key="x"))


def test_raw_names_array_as_the_cure_for_a_header(read):
    for stored in (GOOD, serialized(tf.zeros(9))):
        with pytest.raises(fr.DataError, match=r"read it with Array\(\)"):
            read(each([stored]), fr.Raw("uint8", (None,), key="x"))
