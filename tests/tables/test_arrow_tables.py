"""Tables that come through Arrow's C interface give what pyarrow says that they hold."""

import decimal
import gc
import io
import pickle

import datasets
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrow_tables import (
    as_lists,
    columns_of,
    dtype_of,
    feature_for,
    forgiving_feature,
    random_table,
)
from processes import eventually

import fastread as fr

PACKED = fr.Tensor("uint8", (None,), encoding="bytes")


def innermost(batch):
    return innermost(batch.values) if isinstance(batch, fr.Ragged) else batch


def flattened(row):
    return [leaf for item in row for leaf in flattened(item)] if isinstance(row, list) else [row]


def assert_nulls_read_as_defaults(table):
    for name, path, kind, rows in columns_of(table):
        batch = fr.table(table, {name: forgiving_feature(path, kind)})[:][name]
        np.testing.assert_equal(as_lists(batch), rows, name)


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_give_each_column_in_its_own_type(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        table = random_table(rng, nulls=False)
        order = rng.permutation(len(table)).tolist()
        source = fr.table(table)
        batch, columns = source[order], list(columns_of(table))
        assert list(batch) == [name for name, *_ in columns]
        for name, _, kind, rows in columns:
            assert innermost(batch[name]).dtype == dtype_of(kind).replace("bytes", "O")
            assert as_lists(batch[name]) == [rows[row] for row in order], table.schema
            flat = source.with_features(feature_for(kind, (None,), key=name))[:]
            assert flat.to_list() == list(map(flattened, rows))


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_give_a_default_for_each_null(seed):
    rng = np.random.default_rng(100 + seed)
    for _ in range(40):
        assert_nulls_read_as_defaults(random_table(rng, nulls=True))


def test_every_file_of_the_corpus_gives_what_pyarrow_gives(shared):
    paths = sorted((shared / "corpus/parquet").iterdir())
    assert len(paths) > 15
    for path in paths:
        if path.suffix == ".parquet":
            table = pq.read_table(path)
        else:
            opener = pa.ipc.open_file if path.read_bytes()[:6] == b"ARROW1" else pa.ipc.open_stream
            table = opener(pa.memory_map(str(path))).read_all()
        if not table.num_columns:
            with pytest.raises(ValueError, match="has no columns"):
                fr.table(table)
            continue
        table = table.slice(0, 200) if "tokens" in path.name else table
        assert_nulls_read_as_defaults(table)
        assert list(fr.table(table).features) == [name for name, *_ in columns_of(table[:0])]


@pytest.mark.parametrize(
    ("column", "feature", "cure", "cured", "rows"),
    [
        ([1, None], fr.Int64(), "is null; give the feature a default=", {"default": 7}, [1, 7]),
        (["a", None], fr.Bytes(), "is null; give", {"default": ""}, [b"a", b""]),
        ([[1], None], fr.Int64((None,)), r"is null; pass default=\(\)", {"default": ()}, [[1], []]),
        ([[1], None], fr.Int64(2, pad=0), "is null", {"default": ()}, [[1, 0], [0, 0]]),
        ([[1], None], fr.Length(), "is null", {"default": ()}, [1, 0]),
        ([[1], None], fr.Sequence(fr.Int64()), "is null", {"default": ()}, [[1], []]),
        ([[b"a"], None], fr.Sequence(PACKED), "is null", {"default": ()}, [[[97]], []]),
        ([[1, 2], [None, 4]], fr.Int64(2), "has a null", {"default": [8, 9]}, [[1, 2], [8, 4]]),
        (
            [[1], [2, None]],
            fr.Int64(3, pad=0),
            "has a null",
            {"default": 9},
            [[1, 0, 0], [2, 9, 0]],
        ),
    ],
)
def test_a_null_is_an_error_until_the_feature_has_a_default(column, feature, cure, cured, rows):
    for data in (pa.table({"x": column}), {"x": column}):
        with pytest.raises(fr.DataError, match=rf'table \(row 1\): "x" {cure}') as raised:
            fr.table(data, {"x": feature})[:]
        assert raised.value.key == "x"
        mended = type(feature)(**{**vars(feature), **cured})
        assert as_lists(fr.table(data, {"x": mended})[:]["x"]) == rows


@pytest.mark.parametrize(
    ("column", "feature"),
    [
        ([b"a", None], PACKED),
        ([[b"a"], [None]], fr.Sequence(PACKED)),
        ([[1], None], fr.Tensor("int64", (None,))),
        ([[1], [None]], fr.Tensor("int64", (None,))),
    ],
)
def test_a_null_tensor_is_a_bad_row(column, feature):
    with pytest.raises(fr.DataError, match=r'row 1\): "x" .*null.*; leave such rows out'):
        fr.table(pa.table({"x": column}), {"x": feature})[:]


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ((None, 2), [[1, 2]], [[3], [4, 5, 6]]),
        ((None, 2), [[1, 2], [3, 4]], [[1, 2, 3], [4, 5, 6]]),
        ((2, None), [[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4], [5, 6]]),
    ],
)
def test_a_tensor_does_not_regroup_lists_of_another_shape(shape, good, bad):
    source = fr.table(pa.table({"x": [good, bad]}), {"x": fr.Tensor("int64", shape)})
    assert source[0]["x"].tolist() == good
    with pytest.raises(fr.DataError, match=r'row 1\): "x" has the shape'):
        source[1]


@pytest.mark.parametrize(
    ("column", "problem"),
    [
        (pa.array([decimal.Decimal("1.5")]), "holds decimals; cast"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "is a union"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "holds intervals"),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.zeros((1, 2, 3)).transpose(0, 2, 1)),
            "is a tensor with permuted",
        ),
    ],
)
def test_a_column_that_cannot_be_read_stops_only_its_own_features(column, problem):
    table = pa.table({"n": [5], "odd": column})
    assert fr.table(table, {"n": fr.Int64()})[0] == {"n": 5}
    with pytest.raises(ValueError, match=f"'odd' {problem}.*leave it out"):
        fr.table(table)
    sequences = fr.Sequence(fr.Float()), fr.Sequence(PACKED)
    for feature in (fr.Float(default=0), fr.Length(), fr.Image(), PACKED, *sequences):
        with pytest.raises(fr.DataError, match=f'"odd" {problem}'):
            fr.table(table, {"odd": feature})[0]


def test_names_that_are_wrong_or_not_unique_are_refused():
    table = pa.table([[1], [2], [{"a": 3}]], names=["x", "x", "s"])
    with pytest.raises(fr.DataError, match="name of several columns"):
        fr.table(table, {"x": fr.Int64()})[0]
    with pytest.raises(fr.DataError, match='is a struct; name one of its fields, as in "s/a"'):
        fr.table(table, {"s": fr.Int64(default=0)})[0]
    with pytest.raises(fr.DataError, match='"y" is not among the columns "s/a", "x"'):
        fr.table(table, {"y": fr.Int64((None,))})
    with pytest.raises(fr.DataError, match='"y" is missing from the record, which has "s/a"'):
        fr.table(table, {"y": fr.Int64()})[0]
    assert fr.table(table, {"s": {"a": fr.Int64()}})[0] == {"s": {"a": 3}}


def test_tensor_extensions_keep_their_shapes():
    values = np.arange(72, dtype="float32").reshape(6, 3, 4)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(values)
    np.testing.assert_array_equal(fr.table({"t": tensors[2:]})[:]["t"], values[2:], strict=True)
    kinds = {"t": datasets.Array2D((3, 4), "float32"), "r": datasets.Array2D((None, 4), "float32")}
    columns = {"t": values, "r": [rows[: n % 3 + 1] for n, rows in enumerate(values)]}
    batch = fr.table(datasets.Dataset.from_dict(columns, datasets.Features(kinds)))[:]
    np.testing.assert_array_equal(batch["t"], values, strict=True)
    assert batch["r"].values.shape == (12, 4)
    assert batch["r"].to_list() == [rows.tolist() for rows in columns["r"]]


def test_other_libraries_and_single_arrays_are_read():
    columns = {"n": [1, 2, 3], "s": ["a", "a string of over 12 bytes", ""], "l": [[1.5], [], [2.5]]}
    rows = {**columns, "s": [text.encode() for text in columns["s"]]}
    table = pa.table(columns)
    for data in (
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        pl.DataFrame(columns).cast({"s": pl.Categorical}),
        table.to_batches()[0],
        table.to_reader(1),
        pa.concat_tables([table, table]).to_struct_array().combine_chunks()[3:],
        {"n": pl.Series(columns["n"]), "s": table["s"], "l": pa.array(columns["l"])},
    ):
        assert {name: as_lists(batch) for name, batch in fr.table(data)[:].items()} == rows
    with pytest.raises(ValueError, match="one column; give it a name"):
        fr.table(table["n"])
    with pytest.raises(TypeError, match=r"try data\.collect\(\)"):
        fr.table(pl.LazyFrame(columns))
    with pytest.raises(TypeError, match="read_all"):
        pickle.dumps(fr.table(table.to_reader()))
    assert len(fr.table(table[:0])) == 0


def test_a_stream_that_fails_gives_its_own_reason():
    batch = pa.record_batch({"n": [1]})

    def batches():
        yield batch
        raise OSError("the disk is gone")

    with pytest.raises(ValueError, match=r"stream has failed: .*the disk is gone"):
        fr.table(pa.RecordBatchReader.from_batches(batch.schema, batches()))


def test_offsets_that_point_outside_are_bad_rows():
    offsets, picks = np.arange(5, dtype="int32"), np.zeros(4, "int8")
    columns = {
        "list": pa.Array.from_buffers(
            pa.list_(pa.int64()), 4, [None, pa.py_buffer(offsets)], children=[pa.array(range(4))]
        ),
        "text": pa.Array.from_buffers(pa.utf8(), 4, [None, *map(pa.py_buffer, (offsets, b"abcd"))]),
        "word": pa.DictionaryArray.from_arrays(picks, ["a"]),
    }
    source = fr.table(columns)
    for wrong in (2**31 - 1, -1):
        offsets[2], picks[1:3] = wrong, (1, -1)
        for name in columns:
            with pytest.raises(fr.DataError, match=rf'\(row 1\): "{name}" is damaged'):
                source.select(name)[:]
            with pytest.warns(fr.DataWarning):
                assert sum(map(len, fr.Loader(source.select(name), 4, on_error="skip"))) == 2


def test_arrow_memory_is_shared_and_is_given_back_with_the_last_source():
    gc.collect()
    fr.table({"n": [1]})
    before = pa.total_allocated_bytes()
    table = pa.table({"n": pa.array(range(100_000))})
    loader = fr.Loader(fr.table(table), 10)
    del table
    assert 800_000 <= pa.total_allocated_bytes() - before < 900_000
    assert next(iter(loader))["n"].tolist() == list(range(10))
    loader.close()
    del loader
    assert eventually(lambda: gc.collect() >= 0 and pa.total_allocated_bytes() <= before)


def png(level):
    file = io.BytesIO()
    PIL.Image.new("RGB", (4, 3), (level, 0, 9)).save(file, "png")
    return file.getvalue()


def test_a_dataset_keeps_its_selection_and_order(tmp_path):
    datasets.Dataset.from_dict({"n": range(50), "m": range(50)}).save_to_disk(tmp_path / "d")
    whole = datasets.load_from_disk(tmp_path / "d")
    chosen = whole.filter(lambda row: row["n"] % 3).shuffle(seed=1).select([4, 4, 9, 0])
    for dataset in (whole, whole.select(range(5, 9)), chosen, chosen.with_format("np", ["n"])):
        source = pickle.loads(pickle.dumps(fr.table(dataset)))
        rows = {name: list(values) for name, values in dataset[:].items()}
        assert {name: batch.tolist() for name, batch in source[:].items()} == rows
        assert source.with_features(fr.Index())[:].tolist() == list(range(len(dataset)))
    assert fr.table(whole.data)[7] == fr.table(whole.data.table)[7] == whole[7]
    with pytest.raises(ValueError, match="transform would not run"):
        fr.table(whole.with_transform(dict))
    with pytest.raises(TypeError, match="pick one"):
        fr.table(datasets.DatasetDict(train=whole))
    with pytest.raises(TypeError, match="without streaming"):
        fr.table(whole.to_iterable_dataset())


def test_an_image_of_a_dataset_comes_from_its_bytes_or_else_its_path(tmp_path):
    (tmp_path / "1.png").write_bytes(png(1))
    paths = [None, str(tmp_path / "1.png"), str(tmp_path / "gone.png"), "zip://a.png::b.zip", None]
    images = [{"bytes": None if n else png(0), "path": path} for n, path in enumerate(paths)]
    kinds = datasets.Features({"image": datasets.Image(), "clip": [datasets.Image()]})
    table = pa.table({"image": images, "clip": [images[1::-1]] * 5}, kinds.arrow_schema)
    dataset = datasets.Dataset(table)
    source = fr.table(dataset, {"image": fr.Image(), "clip": fr.Image(frames=2)})
    for row in range(2):
        np.testing.assert_array_equal(source[row]["image"], dataset[row]["image"])
        np.testing.assert_array_equal(source[row]["clip"], dataset[row]["clip"])
    assert source.with_features(fr.Bytes(2, key="clip"))[0].tolist() == [png(1), png(0)]
    for row, problem in ((2, "names the file .*gone.png"), (3, "is a URL"), (4, "is null")):
        with pytest.raises(fr.DataError, match=rf'\(row {row}\): "image" .*{problem}'):
            source[row]
    by_bytes = source.with_features(fr.Image(key="image/bytes"))
    np.testing.assert_array_equal(by_bytes[0], dataset[0]["image"])
    with pytest.raises(fr.DataError, match="use the struct's own name"):
        by_bytes[1]
