"""bfloat16 wherever a float dtype goes. The oracles are ml_dtypes, PyTorch and exact fractions."""

import pickle
from fractions import Fraction

import jax
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
import torch
from ml_dtypes import bfloat16
from pictures import encoded, picture
from processes import run_python
from support import assert_same, example, sequence_example, write

import fastread as fr

EVERY_VALUE = np.arange(2**16, dtype=np.uint16).view(bfloat16)
FINITE = EVERY_VALUE[:0x7F80]  # From 0 to the largest, rising.
SCALING = {"mean": fr.IMAGENET_MEAN, "std": fr.IMAGENET_STD}


def around_ties(lower, dtype):
    """Returns the values at and next to each tie above `lower`'s bits, and their roundings."""
    below, above = (FINITE[bits].astype(np.float64) for bits in (lower, lower + 1))
    ties = ((below + above) / 2).astype(dtype)
    values = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    rounded = FINITE[np.concatenate([lower, lower + lower % 2, lower + 1])]
    return np.concatenate([values, -values]), np.concatenate([rounded, -rounded])


@pytest.mark.parametrize("stored", ["float32", "float64"])
def test_floats_are_rounded_once_to_the_nearest_and_ties_to_even(read, stored):
    values, expected = around_ties(np.arange(len(FINITE) - 1), stored)
    batch = read(
        [example(x=values.tobytes())], fr.Raw(stored, len(values), dtype=bfloat16, key="x")
    )
    assert_same(batch[0], expected)


def test_a_double_is_rounded_once_to_float16_too(read):
    values = np.array([1 + 2**-11 + 2**-40, 1 + 3 * 2**-11 - 2**-40, 2**-25 + 2**-60])
    batch = read([example(x=values.tobytes())], fr.Raw("float64", 3, dtype="float16", key="x"))
    assert batch[0].tolist() == [1 + 2**-10, 1 + 2**-10, 2**-24]


@pytest.mark.parametrize("stored", ["float32", "float64"])
def test_nan_stays_nan_and_infinity_stays_infinite(read, stored):
    nans = np.array([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x7FC00000] * 9, np.uint32)
    with np.errstate(invalid="ignore"):
        values = np.append(nans.view(np.float32), np.float32([np.inf, -np.inf])).astype(stored)
    (batch,) = read([example(x=values.tobytes())], fr.Raw(stored, 38, dtype="bfloat16", key="x"))
    assert np.isnan(batch[:-2].astype(np.float32)).all()
    assert batch[-2:].tolist() == [np.inf, -np.inf]


@pytest.mark.parametrize("dtype", [None, "float32", "float64"])
def test_every_stored_value_is_read_exactly(read, dtype):
    raw = fr.Raw("bfloat16", 2**16, dtype=dtype, key="x")
    (batch,) = read([example(x=EVERY_VALUE.tobytes())], raw)
    assert batch.dtype == (dtype or bfloat16)
    floats = (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(batch.astype(np.float32), floats)


def test_stored_values_can_be_normalised_or_become_float16(read):
    values = np.array([-3.5, 0, 1000], bfloat16)
    features = fr.Raw(bfloat16, 3, mean=1, std=2, key="x"), fr.Raw(bfloat16, 3, dtype="f2", key="x")
    scaled, halves = read([example(x=values.tobytes())], features)
    assert_same(scaled, np.float32([[-2.25, -0.5, 499.5]]))
    assert_same(halves, np.float16([[-3.5, 0, 1000]]))
    with pytest.raises(ValueError, match="must be float16, bfloat16, float32 or float64"):
        fr.Raw("bfloat16", 3, dtype="int32")


@pytest.mark.parametrize(
    ("value", "feature"),
    [
        ([float.fromhex("0x1.ffp127")], fr.Float(dtype="bfloat16")),
        (np.float64(1e39).tobytes(), fr.Raw("float64", (), dtype="bfloat16")),
        (b"\xff", fr.Raw("uint8", (), dtype="bfloat16", mean=1, std=1e-37)),
        ([257], fr.Int64(dtype="bfloat16")),
        (np.array(7e4, bfloat16).tobytes(), fr.Raw("bfloat16", (), dtype="float16")),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(read, value, feature):
    with pytest.raises(fr.DataError, match=r"does not fit in b?float16; use a wider dtype"):
        read([example(x=value)], {"x": feature})


def test_the_largest_values_that_fit_are_kept(read):
    features = {"x": fr.Float(dtype="bfloat16"), "n": fr.Int64(3, dtype="bfloat16")}
    batch = read([example(x=[float.fromhex("0x1.fefffep127")], n=[255, -258, 2**62])], features)
    assert (batch["x"][0], batch["n"][0].tolist()) == (FINITE[-1], [255, -258, 2**62])


def test_defaults_and_pads_are_rounded_once(read):
    just_over_a_tie = float(1 + Fraction(1, 2**8) + Fraction(1, 2**40))
    features = {
        "absent": fr.Float(2, dtype="bfloat16", default=[just_over_a_tie, -np.inf]),
        "x": fr.Float((None,), dtype="bfloat16", pad=-0.1, offset=1),
    }
    batch = read([example(x=[1.0]), example(x=[2.0, 3.0])], features)
    assert_same(batch["absent"], np.array([[1 + 2**-7, -np.inf]] * 2, bfloat16))
    assert_same(batch["x"], np.array([[2, -0.1], [3, 4]], bfloat16))
    for bad in (1e39, 257):
        with pytest.raises(ValueError, match="default must be a number that bfloat16 can hold"):
            fr.Float(dtype="bfloat16", default=bad)


@pytest.mark.parametrize("dtype", [bfloat16, np.dtype(bfloat16), tf.bfloat16, torch.bfloat16])
def test_the_frameworks_own_types_name_it(dtype):
    assert fr.Float(dtype=dtype) == fr.Float(dtype="bfloat16")
    assert fr.Image(dtype=dtype).dtype == fr.Raw(dtype, 1).stored == "bfloat16"
    assert fr.Float(dtype=jax.numpy.bfloat16).dtype == "bfloat16"
    assert fr.Int64(dtype=torch.int32).dtype == "int32"


@pytest.mark.parametrize("scaling", [{}, SCALING])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_an_image_is_its_float32_pixels_rounded(read, dtype, layout, scaling):
    # Enough rows for stores that bypass the cache.
    pixels = np.random.default_rng(0).integers(256, size=(101, 67, 3), dtype=np.uint8)
    records = [example(png=encoded(PIL.Image.fromarray(pixels), "PNG"), raw=pixels.tobytes())] * 110
    features = {
        "png": fr.Image(dtype=dtype, layout=layout, **scaling),
        "raw": fr.Raw("uint8", pixels.shape, dtype=dtype, **scaling),
    }
    floats = (pixels - np.float32(scaling.get("mean", 0))) / np.float32(scaling.get("std", 1))
    expected = np.stack([floats.astype(dtype)] * len(records))
    batch = read(records, features)
    assert_same(batch["raw"], expected)
    assert_same(batch["png"], expected if layout == "HWC" else expected.transpose(0, 3, 1, 2))


@pytest.mark.parametrize("value", [-0.1, "noise"])
def test_an_augmented_image_is_its_float32_pixels_rounded(decode, value):
    steps = [fr.aug.Invert(), fr.aug.Erase(value=value)]
    content, options = encoded(picture(), "PNG"), {"augment": steps, "layout": "CHW", **SCALING}
    expected = decode(content, dtype="float32", **options).astype(bfloat16)
    assert_same(decode(content, dtype="bfloat16", **options), expected)


def test_a_deep_image_keeps_its_fractions_until_it_is_rounded(decode):
    levels = np.arange(0, 2**16, 64, dtype=np.uint16).reshape(32, 32)
    content = encoded(PIL.Image.fromarray(levels), "PNG")
    ours = decode(content, channels=1, dtype="bfloat16")[..., 0]
    np.testing.assert_allclose(ours.astype(np.float64), levels / 257, rtol=2**-8)


def test_decode_image_gives_it_in_a_graph(decode):
    content, image = encoded(picture(), "PNG"), fr.Image(8, dtype="bfloat16", **SCALING)
    expected = decode(content, 8, dtype="float32", **SCALING).astype(bfloat16)
    assert_same(fr.tf.decode_image([content], image)[0], expected)


@pytest.fixture
def source(tmp_path):
    records = [
        sequence_example({"x": [n / 2], "y": np.ones(n)}, {"z": [[0.5]] * n}) for n in (1, 2)
    ]
    features = {
        "x": fr.Float(dtype="bfloat16"),
        "y": fr.Float((None,), dtype="bfloat16"),
        "z": fr.Sequence(fr.Float(dtype="bfloat16")),
    }
    return fr.tfrecords(write(tmp_path / "data", records), features)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("adapter", ["numpy", "dataset", "batches"])
def test_dense_and_ragged_batches_reach_numpy_and_tensorflow(source, adapter, mapped):
    loader = fr.Loader(source.map(lambda row, _: row) if mapped else source, 2)
    (batch,) = loader if adapter == "numpy" else getattr(fr.tf, adapter)(loader)
    assert_same(batch["x"], np.array([0.5, 1], bfloat16))
    assert_same(batch["y"].values, np.ones(3, bfloat16))
    assert_same(batch["z"].values, np.full(3, 0.5, bfloat16))


def test_pytorch_and_tensorflow_take_it_with_no_copy(source):
    (batch,) = fr.torch.dataset(fr.Loader(source, 2))
    assert (batch["x"].dtype, batch["y"].values.dtype) == (torch.bfloat16,) * 2
    assert (batch["x"].tolist(), batch["y"].to_list()) == ([0.5, 1], [[1], [1, 1]])
    array = source[:]["x"]
    layout = source.select("x")._layout
    tensors = fr.torch._tensors.tensors_of(layout, [array]), fr.tf._batches.to_tensor(array)
    array[0] = 7
    assert [float(tensor[0]) for tensor in tensors] == [7, 7]


def test_jax_and_keras_take_it(source):
    numbers = source.select("x")
    total = jax.jit(jax.numpy.sum)(next(iter(fr.Loader(numbers, 2))))
    assert (total.dtype, float(total)) == (bfloat16, 1.5)
    dataset = fr.keras.dataset(fr.Loader(numbers, 2))
    assert_same(next(iter(dataset.get_tf_dataset())), np.array([0.5, 1], bfloat16))
    assert_same(next(dataset.get_jax_iterator()), np.array([0.5, 1], bfloat16))
    (tensor,) = dataset.get_torch_dataloader()
    assert (tensor.dtype, tensor.tolist()) == (torch.bfloat16, [0.5, 1])


def test_a_map_keeps_it_in_lists_tensors_and_padding(source):
    def function(row, _):
        return {"y": row["y"] * 2, "list": [row["x"]] * 2, "torch": torch.ones(()).bfloat16()}

    features = {**source.features, "y": fr.Float((None,), dtype="bfloat16", pad=-1)}
    batch = source.with_features(features).map(function)[:]
    assert_same(batch["y"], np.array([[2, -1], [2, 2]], bfloat16))
    assert_same(batch["list"], np.array([[0.5, 0.5], [1, 1]], bfloat16))
    assert_same(batch["torch"], np.ones(2, bfloat16))


def test_a_column_keeps_it_in_a_pickle_and_a_graph(tmp_path):
    (tmp_path / "file").touch()
    values = np.array([[0.5, -3], [1e30, 7]], bfloat16)
    columns = {"numpy": values, "torch": torch.tensor(values.astype("f4")).bfloat16()}
    source = pickle.loads(pickle.dumps(fr.files([tmp_path / "file"] * 2, {}, columns=columns)))
    for batch in (source[:], next(iter(fr.tf.dataset(fr.Loader(source, 2))))):
        assert_same(batch, dict.fromkeys(columns, values))


def test_it_serves_for_a_sample_s_weights(source):
    for weights in (np.array([0, 0.5], bfloat16), torch.tensor([0, 0.5]).bfloat16()):
        assert [row["x"] for row in source.sample(weights, rows=9)] == [1] * 9


def test_the_writer_takes_it_from_numpy_and_pytorch(tmp_path):
    values = np.array([0.5, -1e30], bfloat16)
    with fr.Writer(tmp_path / "data") as writer:
        for each in (values, list(values), torch.tensor(values.astype("f4")).bfloat16()):
            writer.write({"x": each})
    (records,) = tf.data.TFRecordDataset(str(tmp_path / "data")).batch(3)
    written = tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([2], tf.float32)})["x"]
    assert_same(written, np.stack([values.astype(np.float32)] * 3))


def test_ml_dtypes_is_imported_only_when_needed_and_then_by_itself(source, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(source.select("x")))
    code = """
        import pickle
        fr.tfrecords(sys.argv[1], fr.Float(key="x", dtype="float16"))[:]
        assert "ml_dtypes" not in sys.modules
        batch = pickle.load(open(sys.argv[2], "rb"))[:]
        print(batch.dtype, batch.astype("f4"))
    """
    assert run_python(code, source.paths[0], tmp_path / "pickle").stdout == "bfloat16 [0.5 1. ]\n"
