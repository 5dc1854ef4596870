"""Every feature reads a table, and gives what it gives for the same values in a TFRecord."""

import io

import numpy as np
import PIL.Image
import pyarrow as pa
import pytest
import tensorflow as tf
from arrow_tables import as_lists
from support import example, write

import fastread as fr

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (5, 12, 16, 3), np.uint8)


def encoded(array, save=lambda file, array: PIL.Image.fromarray(array).save(file, "png")):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


COLUMNS = {
    "n": [3, 1, 4, 1, 5],
    "x": [0.5, 1.5, -2.0, 8.0, 0.25],
    "tokens": [[1, 2], [], [3, 4, 5, 6], [7, 8], [9, 10]],
    "word": [b"a", b"", b"cat", b"a", b"dog"],
    "words": [[b"a", b"b"], [], [b"c"], [b""], [b"d"]],
    "raw": [row.tobytes() for row in PIXELS],
    "npy": [encoded(row, np.save) for row in PIXELS],
    "image": list(map(encoded, PIXELS)),
    "mask": [encoded(row[..., 0] // 64) for row in PIXELS],
    "boxes": [[0.0, 0.25, 0.75, 1.0] * (len(row) // 2) for row in ([1, 2], [], [1] * 4, [], [])],
}
FRAMED = fr.Image(8, key="image", crop="random", flip=True)


def batches(source):
    return tf.nest.map_structure(as_lists, list(fr.Loader(source, 3, shuffle=True, seed=1)))


@pytest.mark.parametrize(
    "features",
    [
        {"n": fr.Int64(dtype="uint8", offset=-1), "x": fr.Float(dtype="float16", offset=2)},
        {"n": fr.Int64(dtype="float32"), "other": fr.Float(default=3), "word": fr.Bytes()},
        {"tokens": fr.Int64((None, 2), dtype="int16"), "words": fr.Bytes((None,))},
        {"tokens": fr.Int64((None,), pad=-1, pad_side="left", pad_multiple=3)},
        {"tokens": fr.Int64(3, pad=0, truncate=True), "length": fr.Length("tokens")},
        {
            "raw": fr.Raw("uint8", (12, 16, 3), mean=[1, 2, 3], std=255),
            "npy": fr.Array((12, 16, 3)),
        },
        {"n": fr.Category(buckets=99), "words": fr.Category((None,), vocabulary=["a", "d"])},
        {"word": fr.Text(), "tokens": fr.Tensor("int64", (None, 2))},
        {"word": fr.Category(buckets=7), "tokens": fr.Category((None,), vocabulary=[2, 7])},
        (fr.Stack([fr.Int64(key="n"), fr.Category(key="word", buckets=5)]), fr.Index(), fr.Valid()),
        (FRAMED, fr.Mask(key="mask"), fr.Boxes(key="boxes"), fr.Geometry()),
        fr.Image(4, key="raw", raw=(12, 16, 3)),
        {"tokens": tf.io.RaggedFeature(tf.int64), "x": tf.io.FixedLenFeature([], tf.float32)},
    ],
)
def test_a_feature_gives_what_it_gives_for_a_tfrecord(features, tmp_path):
    rows = [{name: column[row] for name, column in COLUMNS.items()} for row in range(5)]
    records = [example(**{k: v for k, v in row.items() if v != []}) for row in rows]
    wanted = batches(fr.tfrecords(write(tmp_path / "a", records), features))
    assert batches(fr.table(COLUMNS, features)) == wanted
    assert batches(fr.table(pa.table(COLUMNS), features)) == wanted


def test_arrays_of_pixels_and_classes_give_what_their_files_give():
    features = (FRAMED, fr.Mask(key="mask"))
    wanted, classes = batches(fr.table(COLUMNS, features)), PIXELS[..., 0] // 64
    planar = np.ascontiguousarray(PIXELS.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
    for data in (
        {"image": PIXELS, "mask": classes},
        {"image": planar, "mask": classes.astype(np.int64)},
        pa.table({"image": PIXELS.tolist(), "mask": classes.tolist()}),
    ):
        assert batches(fr.table(data, features)) == wanted


def test_pixels_may_be_gray_flat_of_any_size_or_a_clip():
    def read(column, feature):
        return fr.table({"x": column}, {"x": feature}).select("x")

    np.testing.assert_array_equal(read(PIXELS[..., 0], fr.Image(channels=1))[:], PIXELS[..., :1])
    np.testing.assert_array_equal(read(PIXELS.reshape(5, -1), fr.Image(raw=(12, 16, 3)))[:], PIXELS)
    clips = [PIXELS[:2], PIXELS[2:]]
    np.testing.assert_array_equal(read(clips, fr.Sequence(fr.Image()))[:].values, PIXELS)
    np.testing.assert_array_equal(read(PIXELS[None], fr.Image(frames=5))[0], PIXELS)
    uneven = [PIXELS[0, :5], PIXELS[1, :, :7]]
    for row, pixels in enumerate(uneven):
        np.testing.assert_array_equal(read(uneven, fr.Image())[row], pixels)
    dataset = fr.tf.dataset(fr.Loader(read(PIXELS, fr.Image()), 2))
    assert dataset.element_spec.shape == (None, 12, 16, 3)


def test_raw_array_and_category_read_numbers():
    big = np.array([2**64 - 1, 5], np.uint64)
    data = {"p": PIXELS[:2], "id": big}
    features = (fr.Raw("uint8", (12, 16, 3), key="p", std=2), fr.Array((12, 16, 3), key="p"))
    halves, same, ids = fr.table(data, (*features, fr.Category(key="id", buckets=1000)))[:]
    np.testing.assert_array_equal(halves, PIXELS[:2] / 2)
    np.testing.assert_array_equal(same, PIXELS[:2], strict=True)
    assert ids.tolist() == tf.strings.to_hash_bucket_fast(big.astype(str), 1000).numpy().tolist()


def test_lists_of_structs_are_steps_stacks_and_boxes():
    sides = {"ymin": 0.0, "xmin": 0.25, "ymax": 0.5, "xmax": 1.0}
    found = [[{"box": sides, "nested": list(sides.values()), "label": 7}], []]
    data = pa.table({"image": COLUMNS["image"][:2], "found": found})
    stack = fr.Sequence(fr.Stack([fr.Float(key=f"found/box/{side}") for side in sides]))
    assert fr.table(data, stack)[:].to_list() == [[[0, 0.25, 0.5, 1]], []]
    for key in ("found/box", "found/nested"):
        boxes = fr.Boxes(key=key, labels={"label": fr.Int64(key="found/label")})
        _, batch = fr.table(data, (fr.Image(4, key="image"), boxes))[:]
        assert batch["boxes"].to_list() == [[[0, 0.25, 0.5, 1]], []]
        assert batch["label"].to_list() == [[7], []]


@pytest.mark.parametrize(
    ("column", "feature", "problem"),
    [
        (np.array([300], "uint16"), fr.Int64(dtype="uint8"), "has the value 300, which does not"),
        (np.array([2**63], "uint64"), fr.Int64(), "has the value 9223372036854775808"),
        ([2**24 + 1], fr.Float(), "has the value 16777217"),
        ([1e300], fr.Float(), r"has the value 1e\+300"),
        ([2**63 - 1], fr.Int64(offset=1), "has the value .* overflows"),
        ([1.0], fr.Int64(), r'holds float64 values; use Float\(dtype="float64"\)'),
        ([1], fr.Bytes(), "holds int64 values; use Int64"),
        ([1], fr.Text(), "holds int64 values; use Int64"),
        (["a"], fr.Int64(), "holds Bytes values"),
        ([[1]], fr.Raw("uint8", 8), r'holds int64 values; use Raw\(stored="int64"\)'),
        (np.zeros((1, 2, 3)), fr.Float((3, 2)), r"has the shape \(2, 3\), expected \(3, 2\)"),
        ([[[1], [2, 3, 4]]], fr.Int64((None, 2)), "has the shape .* with a Sequence"),
        ([[[1], None]], fr.Int64((None,)), "has a null among its lists"),
        ([1], fr.Sequence(fr.Int64()), "has no list to take steps from"),
        ([1], fr.Image(frames=2), "has no list to take steps from"),
        (np.zeros((1, 3, 8, 8), "uint8"), fr.Image(4), r"has the shape \(3, 8, 8\).*transpose"),
        (PIXELS, fr.Image(raw=(16, 12, 3)), r"has the shape \(12, 16, 3\), which is not \(16"),
        (np.zeros((1, 8, 8)), fr.Image(4), "holds float64 values; store pixels as uint8"),
        (np.full((1, 8, 8), 256), fr.Image(4), "has values outside 0 to 255"),
        (np.zeros((1, 64), "uint8"), fr.Image(4), "is a flat list of numbers; give Image raw="),
    ],
)
def test_a_value_that_does_not_suit_its_feature_is_refused(column, feature, problem):
    with pytest.raises(fr.DataError, match=rf'table \(row 0\): "x" {problem}'):
        fr.table({"x": column}, {"x": feature})[:]


def test_a_row_has_an_origin_but_no_record():
    assert fr.table(COLUMNS, fr.Origin())[0] == b"table"
    with pytest.raises(TypeError, match="not stored as one record"):
        fr.table(COLUMNS, fr.Record())
