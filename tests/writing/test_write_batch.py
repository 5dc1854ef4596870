"""write_batch gives what write gives row by row, and what protobuf would."""

import gzip
import threading
import zlib

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
import torch
from support import example

import fastread as fr

INTEGERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4", "q"]
FLOATS = ["f2", "f4", "f8", ">f8", "g", ml_dtypes.bfloat16]


def records_of(path, compression=""):
    return next(iter(tf.data.TFRecordDataset(str(path), compression).batch(10**4))).numpy().tolist()


def parsed(records):
    return [tf.train.Example.FromString(record) for record in records]


def written(tmp_path, *batches):
    with fr.Writer(tmp_path / "out") as writer:
        for batch in batches:
            writer.write_batch(batch)
    return parsed(records_of(tmp_path / "out"))


def random_values(rng, dtype, shape):
    if dtype == "text":
        texts = [rng.bytes(rng.choice([0, 3, 130])) for _ in range(int(np.prod(shape)))]
        return np.array(texts, object).reshape(shape)
    if dtype in FLOATS:
        return rng.normal(0, 100, shape).astype(dtype)
    # Every length of varint comes up.
    numbers = rng.integers(-(2**63), 2**63, shape) >> rng.integers(64, size=shape)
    return (np.abs(numbers) if dtype == "u8" else numbers).astype(dtype)


def random_column(rng, rows):
    kinds = [*INTEGERS, *FLOATS, "text", "text"]
    dtype = kinds[rng.integers(len(kinds))]
    shape = [(), (), (), (1,), (40,), (2, 3)][rng.integers(6)]
    form = rng.choice(["plain", "strided", "fortran", "ragged", "list"])
    if form == "ragged":
        splits = np.cumsum([0, *rng.integers(4, size=rows)])
        return fr.Ragged(random_values(rng, dtype, (splits[-1], *shape)), splits)
    values = random_values(rng, dtype, (2 * rows, *shape))
    if form == "list":
        return [None if rng.random() < 0.1 else row for row in values[:rows].tolist()]
    return {"plain": values[:rows], "strided": values[::-2], "fortran": values.T.copy().T[:rows]}[
        form
    ]


def protobuf_feature(value):
    if value is None:
        return tf.train.Feature()
    array = np.array(value, object if isinstance(value, bytes) else None)
    if array.dtype.kind in "OS":
        return tf.train.Feature(bytes_list={"value": np.array(value, object).ravel()})
    if array.dtype.kind in "biu":
        return tf.train.Feature(int64_list={"value": array.ravel().astype(np.int64)})
    if not array.size and array.dtype.char == "d":
        return tf.train.Feature()
    return tf.train.Feature(float_list={"value": array.ravel().astype(np.float32)})


@pytest.mark.parametrize("seed", range(25))
def test_any_batch_gives_the_examples_of_protobuf_and_the_bytes_of_write(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 5, 40]))
    keys = [f"{n}é".ljust(rng.choice([1, 21, 22, 53, 54, 200]), "k") for n in range(12)]
    columns = {key: random_column(rng, rows) for key in keys}
    with fr.Writer(tmp_path / "batch") as batch, fr.Writer(tmp_path / "rows") as single:
        batch.write_batch(columns)
        for row in range(rows):
            single.write({key: column[row] for key, column in columns.items()})
    assert (tmp_path / "batch").read_bytes() == (tmp_path / "rows").read_bytes()
    records = records_of(tmp_path / "batch")
    assert parsed(records) == [
        tf.train.Example(
            features={"feature": {key: protobuf_feature(c[row]) for key, c in columns.items()}}
        )
        for row in range(rows)
    ]
    assert [*map(len, records)] == [found.ByteSize() for found in parsed(records)]
    for key, column in columns.items():
        kinds = {protobuf_feature(column[row]).WhichOneof("kind") for row in range(rows)}
        dtype = tf.int64 if "int64_list" in kinds else tf.float32
        dtype = tf.string if "bytes_list" in kinds else dtype
        lengths = tf.io.parse_example(records, {key: tf.io.RaggedFeature(dtype)})[key].row_lengths()
        expected = [0 if column[row] is None else np.size(column[row]) for row in range(rows)]
        assert lengths.numpy().tolist() == expected


@pytest.mark.parametrize("name", ["a", "a@3", "a.gz", "a@3.gz", "a@2.zlib"])
def test_the_files_are_the_same_at_any_thread_count_and_batch_size(tmp_path, name):
    rows = 3000
    columns = {"n": np.arange(rows), "wide": np.arange(rows * 100, dtype="f4").reshape(rows, -1)}
    columns["wide"] //= 64
    files = []
    for threads, size in [(1, 0), (1, rows), (2, 777), (7, rows)]:
        with fr.Writer(tmp_path / name, threads=threads) as writer:
            for start in range(0, rows, size or 1):
                if size:
                    writer.write_batch({k: c[start : start + size] for k, c in columns.items()})
                else:
                    writer.write({k: c[start] for k, c in columns.items()})
        files.append([path.read_bytes() for path in sorted(tmp_path.iterdir())])
    assert all(each == files[0] for each in files)
    compression = {"gz": "GZIP", "zlib": "ZLIB"}.get(name.partition(".")[2], "")
    for shard, path in enumerate(sorted(tmp_path.iterdir())):
        if compression:  # These check the trailer's checksum and size.
            (gzip if compression == "GZIP" else zlib).decompress(path.read_bytes())
        spec = {"n": tf.io.FixedLenFeature((), tf.int64)}
        found = tf.io.parse_example(records_of(path, compression), spec)["n"]
        assert found.numpy().tolist() == list(range(shard, rows, len(files[0])))


def test_a_loaders_batches_come_back_as_they_were(tmp_path):
    rows = [{"n": n, "a/ids": list(range(n + 1)), "a/words": [b"w\0"] * n} for n in range(9)]
    rows = [row | {"name": b"%d" % row["n"], "grid": [0.5] * 6} for row in rows]
    with fr.Writer(tmp_path / "in") as writer:
        for row in rows:
            writer.write(row)
    features = {
        "n": fr.Int64(dtype="uint8"),
        "a": {"ids": fr.Int64((None,), key="a/ids"), "words": fr.Bytes((None,), key="a/words")},
        "name": fr.Bytes(),
        "grid": fr.Float((2, 3), dtype="bfloat16"),
    }
    found = written(tmp_path, *fr.Loader(fr.tfrecords(tmp_path / "in", features), 4))
    assert found[1:] == parsed(example(**row) for row in rows[1:])
    assert not found[0].features.feature["a/words"].bytes_list.value


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: torch.tensor([[1, 2], [3, 4]]).T, [[1, 3], [2, 4]]),
        (lambda: torch.tensor([0.5, 2], dtype=torch.bfloat16), [0.5, 2.0]),
        (lambda: fr.Ragged(torch.tensor([1, 2, 3]), torch.tensor([0, 1, 3])), [1, [2, 3]]),
        (lambda: [torch.tensor([1]), torch.tensor([2, 3])], [1, [2, 3]]),
        (lambda: tf.constant([b"a\0", b"b"]), [b"a\0", b"b"]),
        (lambda: tf.ragged.constant([[1], [2, 3]]), [1, [2, 3]]),
        (lambda: tf.ragged.constant([[[1, 2]], [[3], [4]]]), [[1, 2], [3, 4]]),
        (lambda: jnp.array([0.5, 2], jnp.bfloat16), [0.5, 2.0]),
        (lambda: pd.Series([3, 4], index=[1, 0]), [3, 4]),
        (lambda: pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        (lambda: pd.Series(["é", None], dtype="string"), ["é".encode(), None]),
        (lambda: pd.Series([7, None, 7]).astype("Int64").astype("category"), [7, None, 7]),
        (lambda: pd.Series([[1], [2, 3]]), [1, [2, 3]]),
        (lambda: pa.chunked_array([[2**60 + 1], [None]], pa.int64()), [2**60 + 1, None]),
        (lambda: pl.Series([2**60 + 1, None]), [2**60 + 1, None]),
        (lambda: np.array(["a", "bc"]), [b"a", b"bc"]),
        (lambda: np.ma.array([1, 2]), [1, 2]),
        (lambda: np.broadcast_to(np.int8(-3), 20), [-3] * 20),
        (lambda: range(2), [0, 1]),
        (lambda: (0.5, 2, [0.5, 1], "text", []), [0.5, 2.0, [0.5, 1.0], b"text", None]),
    ],
)
def test_other_libraries_columns_are_written_by_position(tmp_path, make, rows):
    assert written(tmp_path, {"x": make()}) == parsed(example(x=row) for row in rows)


def test_a_data_frame_and_a_list_of_dicts_are_taken_too(tmp_path):
    frame = pd.DataFrame({"n": [1, 2], "a": [{"b": 0.5}, {"b": 1.5}]})
    expected = [example(**{"n": 1, "a/b": 0.5}), example(**{"n": 2, "a/b": 1.5})]
    assert written(tmp_path, frame) == parsed(expected)
    assert written(tmp_path, {"f": frame[["n"]]}) == parsed(example(**{"f/n": n}) for n in (1, 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: np.array([1, 2**63], np.uint64), "'x' in row 1: .* does not fit in int64"),
        (lambda: np.array([[1, 1], [1, 1e300]]), "'x' in row 1: .* too large for float32"),
        (lambda: fr.Ragged(np.array([1, 1, 1e300]), np.array([0, 2, 3])), "'x' in row 1"),
        (lambda: np.ma.masked_equal([1, 2], 2), "'x' in row 1: .* masked"),
        (lambda: [[1], [np.ma.masked_equal([1, 2], 2)]], "'x' in row 1: .* masked"),
        (lambda: [1, 0.5], "'x' in row 1: .* integers in an earlier record"),
        (lambda: [0.5, 2**24 + 1], "'x' in row 1: .* would round"),
        (lambda: [1, 2**64], "'x' in row 1: .* fit in int64"),
        (lambda: [[1], [1, None]], "'x' in row 1"),
        (lambda: pa.array([[1], [1, None]]), "'x' in row 1"),
        (lambda: [{"a": 1}, {"b": 1}], "'x' in row 1: .* keys that row 0 has"),
        (lambda: np.array([1j, 2j]), "'x' in row 0"),
        (lambda: np.array([1, 2], "datetime64[ns]"), "'x' in row 0"),
        (lambda: tf.ragged.constant([[[1]], [[1], [2, 3]]]), "'x' in row 1"),
        (lambda: torch.ones(2, requires_grad=True), "'x': .*detach"),
        (lambda: [1, 2, 3], "'x': it has 3 rows, but 'new' has 2"),
        (lambda: "ab", "'x': it is one value"),
        (lambda: None, "'x': it is one value"),
        (lambda: fr.Ragged(np.arange(3), np.array([0, 4, 3])), "'x': its row_splits must"),
        (lambda: fr.Ragged(np.arange(3), np.array([0, 1, 2])), "'x': its row_splits leave out"),
    ],
)
def test_a_refused_batch_names_the_key_and_row_and_leaves_no_trace(tmp_path, make, message):
    with fr.Writer(tmp_path / "out@2") as writer:
        with pytest.raises(ValueError, match=f"cannot write {message}"):
            writer.write_batch({"new": np.arange(2), "x": make()})
        writer.write({"new": 0.5})
    assert parsed(records_of(tmp_path / "out-00000-of-00002")) == parsed([example(new=0.5)])
    assert not (tmp_path / "out-00001-of-00002").read_bytes()


def test_a_key_keeps_its_number_type_across_both_calls(tmp_path):
    with fr.Writer(tmp_path / "out") as writer:
        writer.write_batch({"x": np.zeros(0, np.int64)})
        writer.write({"x": 0.5})
        writer.write_batch({"x": np.arange(20), "n": np.arange(20)})
        with pytest.raises(ValueError, match=r"'x' in row 1: .* would round"):
            writer.write_batch({"x": np.array([1, 2**24 + 1], np.int32)})
        with pytest.raises(ValueError, match=r"'n' in row 0: .* integers"):
            writer.write_batch({"n": np.ones(2)})
        with pytest.raises(ValueError, match=r"'n': .* integers"):
            writer.write({"n": 0.5})
    expected = [example(x=0.5), *(example(x=float(n), n=n) for n in range(20))]
    assert parsed(records_of(tmp_path / "out")) == parsed(expected)


def test_what_is_no_dict_of_columns_is_refused(tmp_path):
    loop = {}
    loop["a"] = loop
    with fr.Writer(tmp_path / "out") as writer:
        with pytest.raises(TypeError, match="dict of columns"):
            writer.write_batch(([1], [2]))
        with pytest.raises(ValueError, match="no columns"):
            writer.write_batch({})
        with pytest.raises(ValueError, match="holds itself"):
            writer.write(loop)
        for write in (writer.write, writer.write_batch):
            with pytest.raises(TypeError, match="must be strings"):
                write({1: [1]})
            for twice in ({"a/b": [1], "a": {"b": [2]}}, {"a": [1], b"a": [2]}):
                with pytest.raises(ValueError, match="two entries"):
                    write(twice)
    assert not (tmp_path / "out").read_bytes()


def test_the_batches_of_several_threads_stay_whole(tmp_path):
    def write(number):
        for _ in range(5):
            writer.write_batch({"n": np.full(400, number), "filler": np.zeros((400, 500), "f4")})

    with fr.Writer(tmp_path / "out") as writer:
        threads = [threading.Thread(target=write, args=[n]) for n in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    found = fr.tfrecords(tmp_path / "out", fr.Int64(key="n"))[:].reshape(15, 400)
    assert sorted(found.tolist()) == [[n] * 400 for n in range(3) for _ in range(5)]
