"""Tables of NumPy arrays and Python lists give what indexing those gives."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from arrow_tables import as_lists
from numpy.lib.stride_tricks import sliding_window_view
from processes import peak_mib_of, run_python
from support import NUMBER_TYPES

import fastread as fr


def random_view(rng):
    """An array of any type, byte order and alignment, in any order of strides."""
    dtype = np.dtype(rng.choice(NUMBER_TYPES)).newbyteorder(rng.choice(["<", ">"]))
    shape = rng.integers(1, 7, rng.integers(1, 5))
    memory = np.zeros(shape.prod() * dtype.itemsize + 8, np.uint8)
    array = np.ndarray(shape, dtype, memory, rng.integers(8))
    array[...] = rng.integers(0, 2 if dtype.kind == "b" else 120, shape)
    array = array[tuple(slice(None, None, rng.choice([1, 1, 1, -1, 2, -3])) for _ in shape)]
    if rng.random() < 0.3:
        array = array.transpose(rng.permutation(array.ndim))
    if rng.random() < 0.3:
        array = sliding_window_view(array, rng.integers(1, len(array) + 1), axis=0)
    return np.broadcast_to(array, (3, *array.shape)) if rng.random() < 0.1 else array


def test_any_view_of_any_type_gives_its_rows_and_survives_a_pickle():
    rng = np.random.default_rng(0)
    for _ in range(400):
        array = random_view(rng)
        rows = rng.integers(0, len(array), 20)
        wanted = array[rows].astype(array.dtype.newbyteorder("="))
        source = fr.table({"x": array})
        for each in (source, pickle.loads(pickle.dumps(source))):
            np.testing.assert_array_equal(each[rows]["x"], wanted, strict=True)


def test_values_keep_every_bit():
    columns = {
        "u": np.array([2**64 - 1, 2**63], np.uint64),
        "d": np.array([0.1, 1e300]),
        "h": np.array([[1.5, np.inf], [-0.0, 3e38]], ml_dtypes.bfloat16),
        "none": np.zeros((2, 3, 0), np.int8),
    }
    for name, batch in fr.table(columns)[:].items():
        assert (batch.dtype, batch.shape) == (columns[name].dtype, columns[name].shape)
        assert batch.tobytes() == columns[name].tobytes()


WORDS = ["", "a\0b", "é€😀", "four"]
ENCODED = [word.encode() for word in WORDS]


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        (WORDS, ENCODED),
        (np.array(WORDS), ENCODED),
        (np.array(WORDS, ">U5")[::-1], ENCODED[::-1]),
        (np.array(ENCODED).reshape(2, 2).T, [ENCODED[::2], ENCODED[1::2]]),
        (np.array(WORDS, object).reshape(2, 2), [ENCODED[:2], ENCODED[2:]]),
        (np.array([b"a\0"], "V2"), [b"a\0"]),
        ([WORDS, []], [ENCODED, []]),
        (range(3), [0, 1, 2]),
        ((True, False), [True, False]),
        ([2**64 - 1, 0], [2**64 - 1, 0]),
        ([np.array(1.5), 2], [1.5, 2]),
        ([[[1], []], [], [[2, 3]]], [[[1], []], [], [[2, 3]]]),
        ([[[[1], [2, 3]]], [[], [[]]]], [[[[1], [2, 3]]], [[], [[]]]]),
        ([np.ones((2, 1), "int8"), np.array([])], [[[1], [1]], []]),
        ([np.ones((1, 2)), np.ones((1, 1))], [[[1, 1]], [[1]]]),
        (fr.Ragged(np.arange(9)[::-2], np.array([1, 1, 4], "int32")), [[], [6, 4, 2]]),
        (fr.Ragged(fr.Ragged(np.array(WORDS), [0, 3, 4]), [0, 2]), [[ENCODED[:3], ENCODED[3:]]]),
        (np.array([5, 6], ">M8[s]"), [5, 6]),
    ],
)
def test_strings_lists_and_ragged_arrays_are_read(column, rows):
    source = fr.table({"x": column})
    for each in (source, pickle.loads(pickle.dumps(source))):
        assert as_lists(each[:]["x"]) == rows


def test_fields_become_columns():
    points = np.array([(1, [2.5, 3]), (4, [5, 6])], [("id", "u1"), ("at", ">f8", 2)])
    assert fr.table(points)[1]["at"].tolist() == [5, 6]
    source = fr.table({"p": points, "d": {"e": [7, 8]}, "chat": [[{"role": "a"}], []]})
    assert {name: as_lists(batch) for name, batch in source[:].items()} == {
        "p/id": [1, 4],
        "p/at": [[2.5, 3], [5, 6]],
        "d/e": [7, 8],
        "chat/role": [[b"a"], []],
    }


def test_masked_values_and_missing_times_are_nulls():
    masked = np.ma.masked_equal(np.arange(6).reshape(2, 3).T, 4)
    data = {"m": masked, "t": np.array([1, "NaT", 3], "m8[s]"), "empty": [[], [], None]}
    for name in ("m", "t"):
        with pytest.raises(fr.DataError, match=rf'\(row 1\): "{name}" .* null'):
            fr.table(data).select(name)[:]
    features = {
        "m": fr.Int64(2, default=-1),
        "t": fr.Int64(default=-1),
        "empty": fr.Float((None,), default=()),
    }
    batch = fr.table(data, features)[:]
    assert list(map(as_lists, batch.values())) == [masked.tolist(-1), [1, -1, 3], [[]] * 3]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros(3), TypeError, r"try \{'x': data\}"),
        ({}, ValueError, "no columns"),
        ({1: [1]}, TypeError, "name must be a string"),
        ({"x": 3}, TypeError, "an entry for each row"),
        ({"x": "abc"}, TypeError, "an entry for each row"),
        ({"x": [1], "y": [1, 2]}, ValueError, '"y" has 2 rows, but .* have 1'),
        ({"x": [1, "a"]}, ValueError, "holds int and str values"),
        ({"x": [2**70]}, ValueError, "'x' holds object values"),
        ({"x": [2**53 + 1, 0.5]}, ValueError, "would round"),
        ({"x": np.zeros(2, complex)}, ValueError, "holds complex128 values"),
        ({"x": fr.Ragged(np.zeros(2), np.zeros(2))}, ValueError, "row_splits"),
    ],
)
def test_what_is_no_table_is_refused(data, error, message):
    with pytest.raises(error, match=message):
        fr.table(data)


def test_endless_nesting_and_rows_that_are_too_large_to_gather_are_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested over 64 deep"):
        fr.table({"x": endless})
    huge = fr.table({"x": np.broadcast_to(1, (2, 2**40))}, fr.Int64((None,), key="x"))
    with pytest.raises(fr.DataError, match="over 1 GiB to gather"):
        huge[0]
    with pytest.raises(fr.DataError, match=r'\(row 1\): "x" is damaged'):
        fr.table({"x": fr.Ragged(np.zeros(2), [0, 2, 3])})[:]


def test_an_array_is_read_where_it_lies():
    tokens = np.zeros(100, np.uint16)
    source = fr.table({"x": sliding_window_view(tokens, 4), "r": fr.Ragged(tokens, range(98))})
    tokens[51] = 7
    assert (source[50]["x"].tolist(), source[51]["r"].tolist()) == ([0, 7, 0, 0], [7])


def test_a_token_file_is_neither_copied_nor_pickled(tmp_path):
    with open(tmp_path / "train.bin", "wb") as file:
        file.truncate(2**30)
    setup = "import pickle; tokens = np.memmap(sys.argv[1], np.uint16, 'r')"
    work = """
        windows = np.lib.stride_tricks.sliding_window_view(tokens, 1025)
        pickled = pickle.dumps(fr.table({"x": windows}))
        assert len(pickled) < 5000
        assert next(iter(fr.Loader(pickle.loads(pickled), 8, shuffle=True)))["x"].shape == (8, 1025)
    """
    assert peak_mib_of(setup, work, tmp_path / "train.bin") < 200


def test_a_pickle_maps_the_same_part_of_the_file_again(tmp_path):
    values = np.arange(40_000, dtype="int32").reshape(-1, 4)
    np.save(path := tmp_path / "x.npy", values)
    pickled = pickle.dumps(fr.table({"x": np.load(path, "r")[9000:2000:-3, 1:]}))
    np.testing.assert_array_equal(pickle.loads(pickled)[:]["x"], values[9000:2000:-3, 1:])
    private, deleted = np.load(path, "c"), np.load(path, "r")
    private[0] = -1
    assert pickle.loads(pickle.dumps(fr.table({"x": private})))[0]["x"].tolist() == [-1] * 4
    path.unlink()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fr.table({"x": deleted})))[:]["x"], values
    )
    with pytest.raises(fr.DataError, match=r"x\.npy: the file is gone or has changed"):
        pickle.loads(pickled)


def test_a_mapped_file_that_shrinks_is_an_error_for_its_own_tables_alone(tmp_path):
    program = """
        np.ones(2**20, np.uint16).tofile(sys.argv[1])
        rows = np.memmap(sys.argv[1], np.uint16, "r").reshape(-1, 1024)
        tables = [fr.table({"x": rows}), fr.table({"x": rows}), fr.table({"x": np.ones(9)})]
        os.truncate(sys.argv[1], 4096)
        for table in tables:
            try:
                print(len(list(fr.Loader(table, 64, on_error="skip"))))
            except fr.DataError as error:
                print("has shrunk" in str(error))
    """
    assert run_python(program, tmp_path / "x").stdout.split() == ["True", "True", "1"]
