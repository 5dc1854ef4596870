"""Options, keys and numbers that could pass for something that was not meant."""

import io
import wave

import numpy as np
import pytest
import tensorflow as tf
from support import FIXTURES, N, example, numbered, rows_of, sequence_example, write

import fastread as fr
from fastread import _native
from fastread._plan import encode_plan


def test_no_flag_takes_a_word_for_true(tmp_path):
    (path,) = numbered(tmp_path, [1])
    source = fr.tfrecords(path, N)
    calls = {
        fr.Image: "flip orient smooth_chroma",
        fr.Boxes: "upright truncate normalized",
        fr.Int64: "truncate",
        fr.Http: "anonymous",
        lambda **flag: fr.Loader(source, 1, **flag): "shuffle drop_remainder",
        lambda **flag: fr.tfrecords(path, N, **flag): "verify salvage",
        lambda **flag: fr.count(path, **flag): "sidecar",
        lambda **flag: fr.tf.read_url([], **flag): "allow_private",
        lambda **flag: fr.tf.dataset(fr.Loader(source, 1), **flag): "reshuffle_each_iteration",
        lambda **flag: fr.tf.shuffle_batch(1, min_after_dequeue=0, **flag): "enqueue_many",
    }
    for call, names in calls.items():
        for name in names.split():
            call(**{name: np.False_})
            for value in ("left", "false", 0.5, 1000, *[None] * (name != "upright")):
                with pytest.raises(TypeError, match=f"{name} must be True or False"):
                    call(**{name: value})
    assert fr.Image(flip="horizontal") == fr.Image(flip=True)


@pytest.mark.parametrize(("mean", "std"), [((0.485, 0.456, 0.406), 0.22), (0.5, 0.5), (0.5, None)])
def test_a_mean_and_std_for_values_up_to_1_are_refused_for_bytes(mean, std):
    for make in (fr.Image, lambda **scaling: fr.Raw("uint8", 3, **scaling)):
        with pytest.raises(ValueError, match="multiply both by 255"):
            make(dtype="float32", mean=mean, std=std)
    assert fr.Raw("float32", 3, mean=mean, std=std).mean == mean
    with pytest.raises(ValueError, match="from 0 to 255"):
        fr.Image(dtype="float32", std=1 / 255)


@pytest.mark.parametrize(("setting", "mapped"), [("false", False), ("OFF", False), ("yes", True)])
def test_a_switch_in_the_environment_means_what_it_says(tmp_path, monkeypatch, setting, mapped):
    (path,) = numbered(tmp_path, [1])
    monkeypatch.setenv("FASTREAD_MMAP", setting)
    source = fr.tfrecords(path, N)
    assert source[0] == 0
    with open("/proc/self/maps") as maps:
        assert (path in maps.read()) == mapped
    monkeypatch.setenv("FASTREAD_MMAP", "never")
    with pytest.raises(ValueError, match='FASTREAD_MMAP is "never"'):
        fr.tfrecords(path, N)[0]


def test_a_plan_with_an_unknown_field_is_refused(tmp_path):
    plan = fr.Loader(fr.tfrecords(numbered(tmp_path, [1]), N), 1)._plan
    for level in (None, "source", "columns"):
        changed = {level: [{**plan[level][0], "odd": 1}]} if level else {"odd": 1}
        with pytest.raises(ValueError, match='unknown field "odd"'):
            _native.Reader(encode_plan({**plan, **changed}), [])


def test_a_saved_model_of_version_2_gives_the_batches_that_it_gave(monkeypatch):
    # It reads v1.tfrecord in order by index, as a stream and without end, and pads v1.png's mask.
    monkeypatch.chdir(FIXTURES)
    fr.tf.library_path()
    *numbers, mask = tf.saved_model.load("v2-model").first()
    assert [rows_of([batch]) for batch in numbers] == [[0, 1, 2, 3, 4, 5]] * 3
    expected = np.pad(np.arange(24).reshape(4, 6) >= 9, ((1, 1), (0, 0))).astype(int)
    expected[[0, -1]] = 255
    assert (mask[0] == expected).numpy().all()


LISTS = [
    lambda **more: fr.Int64((None,), key="tag", **more),
    lambda **more: fr.Int64((None,), key="tag", pad=0, **more),
    lambda **more: fr.Int64((2,), key="tag", pad=0, **more),
    lambda **more: fr.Raw("uint8", (None,), key="tag", **more),
    lambda **more: fr.Sequence(fr.Int64(), key="tag", **more),
]


@pytest.mark.parametrize("make", LISTS)
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_key_that_no_record_has_is_refused_unless_that_is_meant(tmp_path, make, compression):
    path = write(tmp_path / "a", [sequence_example({"tags": 1}, {"steps": [1]})] * 9, compression)
    source = fr.tfrecords(path, make())
    for rows in (source, source.take([3])):
        with pytest.raises(
            fr.DataError, match=r'"tag" is in none of 9 .*"tags", "steps".*default=\(\)'
        ):
            next(iter(fr.Loader(rows, 2, on_error="skip")))
    assert len(fr.tfrecords(path, make(default=()))[:]) == 9


@pytest.mark.parametrize("rare", [7, None])
def test_a_key_may_be_rare_or_always_empty(tmp_path, rare):
    write(tmp_path / "a", [example(n=1)] * 500)
    write(tmp_path / "b", [example(n=1), example(tags=rare)])
    batches = list(fr.Loader(fr.tfrecords(tmp_path, fr.Int64((None,), key="tags")), 100))
    assert rows_of(batch.values for batch in batches) == ([7] if rare else [])


def test_a_rare_key_is_found_past_its_file_s_share_of_the_search(tmp_path):
    plain = example(n=0)
    write(tmp_path / "0", [plain] * 2500 + [example(ids=[7])])
    for name in range(1, 50):
        write(tmp_path / str(name), [plain])
    source = fr.tfrecords(tmp_path, {"ids": fr.Int64((None,))})
    assert source[0]["ids"].size == 0
    assert source[2500]["ids"].tolist() == [7]


def test_other_messages_do_not_pass_for_examples(tmp_path):
    inner = example(n=1)
    listed = b"".join(bytes([tag, len(inner)]) + inner for tag in (0x0A, 0x0A, 0x12))
    path = write(tmp_path / "elwc", [listed])
    for use in (
        fr.infer_features,
        lambda path: fr.tfrecords(path, fr.Int64(key="n", default=0))[0],
    ):
        with pytest.raises(fr.DataError, match=r"ELWC.*Record\(\)"):
            use(path)
    path = write(tmp_path / "events", [tf.compat.v1.Event(step=3, wall_time=1).SerializeToString()])
    with pytest.raises(fr.DataError, match="no record is an Example"):
        fr.tfrecords(path, fr.Int64(key="n", default=0))[0]


def test_the_header_of_an_array_does_not_become_numbers(read):
    samples, npy, sound = np.arange(50, dtype=np.int16), io.BytesIO(), io.BytesIO()
    np.save(npy, samples)
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(samples)
    tensor = tf.io.serialize_tensor(samples).numpy()
    for content, name in (
        (npy.getvalue(), "NumPy"),
        (sound.getvalue(), "WAV"),
        (tensor, "serialized"),
    ):
        with pytest.raises(fr.DataError, match=f"is a {name}.*header"):
            read([example(x=content)], fr.Raw("int16", (None,), key="x"))


@pytest.mark.parametrize(
    ("feature", "sound", "unsound"),
    [
        (fr.Int64(key="x", dtype="float32"), -(2**40), 2**24 + 1),
        (fr.Int64(key="x", dtype="float64"), -(2**63), 2**53 + 1),
        (fr.Int64(key="x", dtype="float16"), 2048, 2049),
        (fr.Int64(key="x", dtype="float16"), 65504, 2**16),
        (fr.Float(key="x", dtype="float16"), -np.inf, -7e4),
        (fr.Raw("float64", (), key="x", dtype="float32"), np.float64(2**127), np.float64(1e39)),
    ],
)
def test_a_number_that_its_dtype_cannot_hold_is_refused(read, feature, sound, unsound):
    def batch(value):
        return read([example(x=value.tobytes() if isinstance(feature, fr.Raw) else value)], feature)

    assert batch(sound).tolist() == [sound]
    with pytest.raises(fr.DataError, match=f"does not fit in {feature.dtype}"):
        batch(unsound)


@pytest.mark.parametrize(
    ("stored", "value", "dtype", "scaling"),
    [
        ("float32", 1e30, "float32", {"std": 1e-10}),
        ("float32", -3e38, "float32", {"mean": 3e38}),
        ("float32", 1e30, "bfloat16", {"std": 1e-10}),
        ("float32", 1, "float32", {"std": 1e-50}),
        ("uint8", 200, "float32", {"std": 1e-38}),
        ("uint8", 200, "float16", {"std": 1e-38}),
        ("uint8", 200, "float32", {"mean": 1e39}),
        ("uint8", 200, "float64", {"std": 1e-308}),
        ("float64", 1e300, "float32", {"std": 1e-100}),
    ],
)
def test_a_value_that_normalising_would_make_infinite_is_refused(
    read, stored, value, dtype, scaling
):
    feature = fr.Raw(stored, 2, key="x", dtype=dtype, **scaling)
    with pytest.raises(fr.DataError, match=f'"x" has .* does not fit in {dtype}'):
        read([example(x=np.array([0, value], stored).tobytes())], feature)


@pytest.mark.parametrize(
    ("stored", "values", "mean", "std"),
    [
        ("float32", [-3e38, np.inf, -np.inf], 3e38, 10),
        ("float32", [0, 2.0**-100], 0, 2.0**-160),
        ("uint8", [0, 255], 2.0**130, 2.0**129),
        ("uint8", [0, 255], 0, 2.0**130),
    ],
)
def test_an_extreme_mean_or_std_gives_the_result_where_that_fits(read, stored, values, mean, std):
    values = np.array(values, stored)
    feature = fr.Raw(stored, len(values), key="x", dtype="float32", mean=mean, std=std)
    expected = ((values.astype("float64") - mean) / std).astype("float32")
    assert read([example(x=values.tobytes())], feature).tolist() == [expected.tolist()]


def test_wide_values_are_not_rounded_before_their_mean_is_taken_off(read):
    times = np.int64([1_700_000_001, 1_700_000_003])
    feature = fr.Raw("int64", 2, key="x", mean=1_700_000_000, std=2)
    assert read([example(x=times.tobytes())], feature).tolist() == [[0.5, 1.5]]


def test_columns_defaults_and_maps_keep_integers_whole(tmp_path):
    ids = [np.uint64(2**60 + 1), -1]
    source = fr.files(numbered(tmp_path, [1, 1]), {"row": fr.Index()}, columns={"id": ids})
    assert source[:]["id"].tolist() == [2**60 + 1, -1]
    assert source.map(lambda row, _: ids[row["row"]])[:].tolist() == [2**60 + 1, -1]
    for rounded in (
        lambda: fr.files(source.paths, {}, columns={"id": [2**60 + 1, 0.5]}),
        lambda: source.map(lambda row, _: [2**60 + 1, 0.5][row["row"]])[:],
        lambda: fr.Int64(dtype="float16", default=2049),
    ):
        with pytest.raises(ValueError, match=r"would round it|can hold"):
            rounded()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda r, _: (r[1], r[0]), ([[7, -9], [8, 9]], [[1, 2], [3, 0]])),
        (lambda r, _: (r[1] + 1, r[0] + 1), ([[8, -9], [9, 10]], [[2, 3], [4, 0]])),
        (lambda r, _: (r[2], r[0], r[1][::-1]), ([[5], [6]], [[1, 2], [3, 0]], [[7, -9], [9, 8]])),
    ],
)
def test_after_a_map_each_entry_is_padded_as_the_feature_that_it_came_from(
    tmp_path, function, expected
):
    path = write(tmp_path / "a", [example(a=[1, 2], b=7, c=5), example(a=3, b=[8, 9], c=6)])
    features = [
        fr.Int64((None,), key="a", pad=0),
        fr.Int64((None,), key="b", pad=-9),
        fr.Int64(1, key="c"),
    ]
    source = fr.tfrecords(path, features).map(function)
    for batch in (source[:], next(iter(fr.tf.dataset(fr.Loader(source, 2))))):
        assert tuple(np.asarray(entry).tolist() for entry in batch) == expected
