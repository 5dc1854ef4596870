"""files(columns=): features that read a column in place of the file."""

import base64
import gc
import io
import pickle
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
from pictures import encoded, picture
from support import assert_same, example, write

import fastread as fr

PATHS = ["0.png", "1.png", "2.png"]
COLUMNS = {"caption": ["a dog", 'é, "b"', ""], "tokens": [[1, 2], [], [3]], "age": [3, 9, 4]}
FEATURES = {"image": fr.Image(), "caption": fr.Text(), "tokens": fr.Int64((None,), pad=-1)}
PIXELS = np.stack([picture(8, 4, n) for n in range(3)])


@pytest.fixture(autouse=True)
def _pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n, path in enumerate(PATHS):
        picture(8, 4, n).save(path)


def assert_right(batch, rows=(0, 1, 2)):
    assert list(batch) == ["image", "caption", "tokens", "age"] or tf.is_tensor(batch["age"])
    batch, rows = {name: np.asarray(array) for name, array in batch.items()}, list(rows)
    assert_same(batch["image"], PIXELS[rows])
    assert_same(batch["tokens"], np.array([[1, 2], [-1, -1], [3, -1]])[rows])
    assert_same(batch["age"], np.array(COLUMNS["age"])[rows])
    assert list(map(tf.compat.as_text, batch["caption"])) == [COLUMNS["caption"][n] for n in rows]


def with_ragged(columns):
    return {**columns, "tokens": fr.Ragged(np.array([1, 2, 3]), np.array([0, 2, 2, 3]))}


def as_arrow_arrays(columns):
    return {name: pa.array(values) for name, values in columns.items()}


def as_reordered_dataset(columns):
    backwards = {name: values[::-1] for name, values in columns.items()}
    return datasets.Dataset.from_dict(backwards).select([2, 1, 0])


@pytest.mark.parametrize(
    "form",
    [
        dict,
        with_ragged,
        pd.DataFrame,
        pa.table,
        pl.DataFrame,
        as_arrow_arrays,
        as_reordered_dataset,
    ],
)
def test_columns_are_all_that_a_table_takes(form):
    source = fr.files(PATHS, FEATURES, columns=form(COLUMNS))
    assert source.paths == PATHS
    assert_right(source[:])
    assert_right(*fr.Loader(pickle.loads(pickle.dumps(source.take([2, 0]))), 2), [2, 0])
    assert_right(*fr.tf.dataset(fr.Loader(source, 3)))


def test_a_graph_outlives_a_data_frame():
    loader = fr.Loader(fr.files(PATHS, FEATURES, columns=pd.DataFrame(COLUMNS)), 3)
    dataset = fr.tf.dataset(loader, reshuffle_each_iteration=False)
    graph, spec = dataset._as_serialized_graph(), dataset.element_spec
    del dataset, loader
    gc.collect()
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    assert_right(*tf.data.experimental.from_variant(variant, spec))


def test_columns_that_no_feature_names_are_added_in_their_order_and_their_own_form():
    columns = {
        "lists": COLUMNS["tokens"],
        "caption": COLUMNS["caption"],
        "pairs": [[0.5, 1]] * 3,
        "tag": ["é"] * 3,
        "meta": [{"w": n, "h": -n} for n in range(3)],
    }
    batch = fr.files(
        PATHS, {"c": fr.Text("caption"), "w": fr.Int64(key="meta/w")}, columns=columns
    )[:]
    assert list(batch) == ["c", "w", "lists", "pairs", "tag", "meta/h"]
    assert batch["lists"].to_list() == COLUMNS["tokens"]
    assert_same(batch["pairs"], np.array([[0.5, 1]] * 3))
    assert (batch["tag"][0], batch["w"][2], batch["meta/h"][2]) == ("é".encode(), 2, -2)


def test_any_feature_reads_a_column_and_boxes_and_masks_follow_the_file():
    mask = np.arange(32, dtype=np.uint8).reshape(4, 8)
    columns = {
        "kind": ["dog", "cat", "emu"],
        "objects": [{"bbox": [[0, 0, 0.5, 0.25]] * n, "class": [7] * n} for n in range(3)],
        "mask": [encoded(PIL.Image.fromarray(mask), "PNG")] * 3,
        "other": [Path(path).read_bytes() for path in PATHS[::-1]],
    }
    features = (
        fr.Image(flip=True),
        fr.Image(key="other", view=1),
        fr.Boxes(labels="objects/class", order="xyxy", normalized=False, view=0),
        fr.Mask(key="mask", view=0),
        fr.Category(vocabulary=["cat", "dog"], key="kind"),
        fr.Length("objects/class"),
    )
    flips = set()
    loader = fr.Loader(fr.files(PATHS, features, columns=columns), 3, epochs=4)
    for images, others, found, masks, kinds, counts in loader:
        assert (kinds.tolist(), counts.tolist()) == ([2, 1, 0], [0, 1, 2])
        assert_same(others, PIXELS[::-1])
        for n in range(3):
            flips.add(flipped := not np.array_equal(images[n], PIXELS[n]))
            assert found["boxes"][n].tolist() == [[6, 0, 8, 2] if flipped else [0, 0, 2, 2]] * n
            assert found["labels"][n].tolist() == [7] * n
            assert masks[n].tolist() == (mask[:, ::-1] if flipped else mask).tolist()
    assert flips == {False, True}


CSV = "caption,age\na,1\n,2\nc,3\n"


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"caption": ["a", None, "c"]},
        lambda: {"caption": pd.read_csv(io.StringIO(CSV))["caption"].tolist()},
        lambda: {"caption": np.array(["a", pd.NA, "c"], object)},
        lambda: pd.read_csv(io.StringIO(CSV)),
        lambda: pd.read_csv(io.StringIO(CSV), dtype=object)[["caption"]],
        lambda: pd.read_csv(io.StringIO(CSV), dtype={"caption": "category"}),
        lambda: pl.read_csv(CSV.encode()),
    ],
)
def test_a_missing_caption_is_a_bad_row_that_names_its_row_its_file_and_the_cure(make):
    source = fr.files(PATHS, {"image": fr.Image(), "caption": fr.Text()}, columns=make())
    message = r'1\.png \(row 1\): "caption" is null; give the feature a default='
    with pytest.raises(fr.DataError, match=message) as caught:
        list(fr.Loader(source.take([1]), 3))
    assert (caught.value.path, caught.value.index, caught.value.key) == ("1.png", 1, "caption")
    with pytest.warns(fr.DataWarning, match=message):
        (batch,) = fr.Loader(source, 3, on_error="skip")
    assert batch["caption"].tolist() == ["a", "c"]
    assert source.with_features({"caption": fr.Text(default="?")})[1]["caption"] == "?"


def test_a_bad_file_is_still_named_as_the_file():
    Path("1.png").write_bytes(b"no picture")
    with pytest.raises(fr.DataError, match=r"1\.png \(row 1\): the file "):
        fr.files(PATHS, FEATURES, columns=COLUMNS)[:]


def test_filter_and_lengths_read_columns_without_opening_a_file():
    gone = fr.files(["a", "b", "c"], {"image": fr.Image()}, columns=COLUMNS)
    source = fr.concat(gone, gone.take([2]))
    assert source.lengths("tokens").tolist() == [2, 0, 1, 1]
    short = source.filter(fr.Text("caption"), lambda texts: [len(text) < 6 for text in texts])
    assert short.paths == ["a", "c", "c"]
    asked = ("age", "tokens", fr.Length("tokens"))
    assert gone.filter(asked, lambda b: (b[0] > 3) & (b[1].row_lengths() * b[2] > 0)).paths == ["c"]
    with pytest.raises(fr.DataError, match=r"a \(row 0\)"):
        gone.filter(("tokens", fr.Bytes()), lambda batch: batch[1] != b"")


def test_the_lengths_of_a_column_are_not_taken_from_the_cache_of_another():
    for tokens in ([[1], [], [2, 3]], [[], [4], []]):
        source = fr.files(PATHS, {"tokens": fr.Int64((None,))}, columns={"tokens": tokens})
        assert source.lengths("tokens").tolist() == list(map(len, tokens))
        assert source.pack(4, split=True)[0]["tokens"].sum() == sum(map(sum, tokens))


def test_later_features_can_name_a_column_and_a_state_still_fits():
    plain = fr.files(
        PATHS, {"image": fr.Image()}, columns={n: COLUMNS[n] for n in ("caption", "age")}
    )
    named = plain.with_features({"caption": fr.Text()})
    assert named.take([1]).with_features({"age": fr.Float()})[0] == {
        "age": 9.0,
        "caption": COLUMNS["caption"][1].encode(),
    }
    first, later = fr.Loader(plain, 2), fr.Loader(named, 2)
    next(iter(first))
    later.load_state_dict(first.state_dict())
    assert [batch["caption"].tolist() for batch in later] == [[""]]


def test_it_joins_records_with_the_same_features():
    features = (fr.Image(key="image"), fr.Text("caption"))
    record = example(image=Path("2.png").read_bytes(), caption=b"stored")
    files = fr.files(PATHS, features, columns={"caption": COLUMNS["caption"]})
    images, captions = fr.concat(files, fr.tfrecords(write("t", [record]), features))[[3, 0]]
    assert_same(images, PIXELS[[2, 0]])
    assert captions.tolist() == ["stored", "a dog"]


def test_urls_have_columns_too():
    urls = ["data:;base64," + base64.b64encode(Path(path).read_bytes()).decode() for path in PATHS]
    source = fr.files(urls, FEATURES, columns=COLUMNS)
    assert_right(*fr.Loader(source, 3))
    assert source.lengths("tokens").tolist() == [2, 0, 1]


def test_a_named_array_is_copied():
    ages = np.arange(3)
    source = fr.files(PATHS, fr.Int64(key="age"), columns={"age": ages})
    ages[:] = -1
    assert source[:].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("features", "columns", "message"),
    [
        ({"x": fr.Image(), "captoin": fr.Text()}, COLUMNS, r"'captoin' .* from \['caption'"),
        ({"tokns": fr.Int64((None,))}, COLUMNS, '"tokns" is not among the columns'),
        ({"image": fr.Image()}, pd.DataFrame({"image": PATHS}), "holds the files' names"),
        (fr.Text("caption"), COLUMNS, "such as 'tokens', are added to a dict"),
        ({}, pa.table({"n": [1, 2]}), "2 rows, for 3 files"),
        ({}, pd.DataFrame([[1, 2]] * 3, columns=["n", "n"]), "a name twice"),
    ],
)
def test_mistakes_are_refused_at_once(features, columns, message):
    with pytest.raises((TypeError, ValueError, fr.DataError), match=message):
        fr.files(PATHS, features, columns=columns)
