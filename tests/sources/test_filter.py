"""`filter` keeps the rows that a plain Python loop keeps."""

import pickle

import numpy as np
import pytest
from PIL import Image as Pillow
from support import N, example, numbered, rows_of, write

import fastread as fr


def odd(values):
    return values % 2 == 1


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [7, 0, 13]), N)


@pytest.fixture
def folder(tmp_path):
    for label, count in enumerate([2, 3, 1]):
        (tmp_path / f"pets/{label}").mkdir(parents=True)
        for number in range(count):
            Pillow.new("L", (2, 2), 10 * label + number).save(
                tmp_path / f"pets/{label}/{number}.png"
            )
    return fr.image_folder(tmp_path / "pets", fr.Image(2, channels=1))


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_each_row_is_judged_once_in_order_and_in_batches(tmp_path, compression):
    source = fr.tfrecords(numbered(tmp_path, [5000, 1, 4000], compression), {"n": fr.Int64()})
    seen = []
    kept = source.filter(N, lambda n: seen.append(n) or n % 7 == 0)
    assert rows_of(seen) == list(range(9001))
    assert 1 < len(seen) < 10
    assert rows_of(b["n"] for b in fr.Loader(kept, 500)) == list(range(0, 9001, 7))


def test_large_rows_come_in_small_batches(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [40], "GZIP", filler=2**20), N)
    sizes = []
    source.filter(fr.Bytes(key="filler"), lambda b: sizes.append(len(b)) or b != b"")
    assert sum(sizes) == 40
    assert max(sizes) <= 8


def test_the_scan_of_compressed_files_needs_no_copy(tmp_path, monkeypatch):
    source = fr.tfrecords(numbered(tmp_path, [9], "GZIP"), N)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    assert len(source.filter(N, odd)) == 4
    assert len(fr.zip(source, source).filter((N, None), lambda b: odd(b[0]))) == 4


def test_views_concats_and_filters_can_be_filtered(source, tmp_path):
    other = fr.tfrecords(write(tmp_path / "other", [example(n=31, m=1)]), fr.Int64(key="m"))
    both = fr.concat(source.take([9, 4, 3]).repeat(2), other)
    assert both.filter(N, odd)[:].tolist() == [9, 3, 9, 3, 1]
    assert both.filter(N, odd).filter(N, lambda n: n > 3)[:].tolist() == [9, 9, 1]
    assert len(source.filter(N, lambda n: n < 0).filter(N, odd)) == 0


def test_a_zip_reads_only_the_sources_that_are_named(source):
    back = source.take(range(19, -1, -1))
    named, plain = fr.zip(a=source, b=back), fr.zip(source, back)
    assert named.filter({"b": N}, lambda b: b["b"] < 2)[:]["a"].tolist() == [18, 19]
    assert named.filter("a", lambda a: a < 2)[:]["b"].tolist() == [19, 18]
    assert plain.filter([N, N], lambda b: b[0] == b[1] + 1)[:][0].tolist() == [10]
    twice = fr.concat(named, named).take([0, 39, 20])
    assert twice.filter({"b": N}, lambda b: b["b"] == 19)[:]["a"].tolist() == [0, 0]
    with pytest.raises(TypeError, match=r"as in \{'a': features\}"):
        named.filter({"n": N}, odd)
    with pytest.raises(TypeError, match="None for those"):
        plain.filter(N, odd)


def test_a_folder_keeps_its_labels_and_is_filtered_by_them_without_its_files(folder, tmp_path):
    dark = folder.filter(fr.Image(2, channels=1), lambda images: images[:, 0, 0, 0] % 10 == 0)
    assert (dark.labels.tolist(), dark.classes) == ([0, 1, 2], ["0", "1", "2"])
    both = fr.concat(folder.take([5, 2, 0]), folder).take(range(8, -1, -1))
    (tmp_path / "pets/0/0.png").unlink()
    kept = both.filter("label", lambda labels: labels > 0)
    assert kept[:][0][:, 0, 0, 0].tolist() == [20, 12, 11, 10, 10, 20]


def test_names_of_columns_stand_beside_features(folder):
    source = fr.files(folder.paths, {"path": fr.Origin()}, columns={"age": range(6)})
    kept = source.filter(
        {"age": "age", "row": fr.Index()}, lambda b: odd(b["age"]) & (b["row"] > 1)
    )
    assert kept[:]["age"].tolist() == [3, 5]
    with pytest.raises(KeyError, match="choose from"):
        source.filter("size", odd)


def test_features_read_beneath_a_map_and_names_run_it(source):
    mapped = fr.concat(source, source.take([1])).map(lambda n, _: {"square": n * n})
    assert mapped.filter(N, lambda n: n < 3)[:]["square"].tolist() == [0, 1, 4, 1]
    assert mapped.filter("square", lambda s: s > 300)[:]["square"].tolist() == [324, 361]
    summed = fr.zip(a=source, b=source.take(range(19, -1, -1))).map(lambda row, _: row["a"])
    assert summed.filter({"b": N}, lambda b: b["b"] == 0)[:].tolist() == [19]


def test_the_result_holds_no_function(source):
    kept = source.filter(N, lambda n: n > 16)
    assert pickle.loads(pickle.dumps(kept))[:].tolist() == [17, 18, 19]
    assert rows_of(fr.tf.dataset(fr.Loader(kept, 2))) == [17, 18, 19]


@pytest.mark.parametrize(
    ("keep", "kind", "message"),
    [
        (lambda n: n % 2, TypeError, "gave int64 values; return a comparison"),
        (lambda n: None, TypeError, "gave None"),
        (lambda n: np.ma.masked_less(n, 3) > 0, TypeError, "none missing"),
        (lambda n: True, ValueError, r"20 rows, and gave the shape \(\)"),
        (lambda n: odd(n)[1:], ValueError, r"the shape \(19,\)"),
        (lambda n: odd(n)[:, None], ValueError, "all\\(axis=1\\)"),
        ([True] * 20, TypeError, "must be a function"),
    ],
)
def test_keep_must_give_one_bool_for_each_row(source, keep, kind, message):
    with pytest.raises(kind, match=message):
        source.filter(N, keep)


def test_bad_rows_and_changing_rows_are_refused(source):
    with pytest.raises(fr.DataError, match="is missing"):
        source.filter(fr.Int64(key="absent"), odd)
    with pytest.raises(TypeError, match="use filter on the source beneath"):
        source.sample(np.ones(20)).filter(N, odd)
    with pytest.raises(ValueError, match="features is empty"):
        source.filter({}, odd)
