"""The default features of `tfds` give what TFDS gives."""

import io
import json
import pickle
import shutil

import ml_dtypes
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
from support import NUMBER_TYPES
from tfds_folders import (
    F,
    assert_same_row,
    assert_same_rows,
    edit_json,
    prepare,
    random_folder,
    rows_by_tfds,
    tfds,
)

import fastread as fr


def tensor(shape, dtype=np.int16, encoding="none", **options):
    return F.Tensor(shape=shape, dtype=dtype, encoding=encoding, **options)


# TensorFlow's, as it takes the minimum of an optional float64 for a float32.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast")

TYPES = {name: np.dtype(name).type for name in NUMBER_TYPES}
STEP = {
    "image": F.Image(shape=(4, 6, 3)),
    "depth": F.Image(shape=(4, 6, 1), dtype=np.float32),
    "action": {"move": tensor((3,), np.float32), "grip": np.bool_},
    "state": tensor((2,), np.float64, "zlib"),
    "cloud": tensor((None, 3), np.float32, "bytes"),
    "grid": tensor((None, None), np.uint8, "zlib"),
    "words": F.Sequence(F.Text()),
}
KINDS = {
    "types": {
        **{name: F.Scalar(dtype) for name, dtype in TYPES.items()},
        **{f"{name}s": tensor((None, 2), dtype) for name, dtype in TYPES.items()},
        "texts": tensor((2, 2), np.str_),
    },
    "encoded types": {
        name: tensor((2,), dtype, "bytes") for name, dtype in TYPES.items() if name != "uint32"
    },
    "optional": {
        **{n: F.Scalar(TYPES[n], optional=True) for n in TYPES},
        "pair": tensor((2,), np.int32, optional=True),
        "text": tensor((), np.str_, optional=True),
    },
    "shapes": {
        "late": tensor((2, None, 3)),
        "late texts": tensor((2, None), np.str_),
        "late zlib": tensor((3, None), np.float64, "zlib"),
        "scalar": tensor((), np.float16, "zlib"),
        "first": tensor((None, 2), np.uint64, "bytes"),
        "two": tensor((None, None, 2), np.float32, "zlib"),
        "apart": tensor((None, 2, None), np.bool_, "bytes"),
    },
    "images": {
        "any size": F.Image(),
        "gray": F.Image(shape=(3, 4, 1)),
        "alpha": F.Image(shape=(None, 4, 4)),
        "deep": F.Image(shape=(3, 4, 3), dtype=np.uint16),
        "deep gray": F.Image(shape=(None, None, 1), dtype=np.uint16),
        "floats": F.Image(shape=(None, None, 1), dtype=np.float32),
        "classes": F.LabeledImage(labels=["a", "b"]),
        "video": F.Video((None, 4, 6, 3)),
        "clip": F.Video((2, None, None, 1)),
    },
    "others": {
        "a/text": F.Text(),
        "label": F.ClassLabel(names=["a", "b"]),
        "audio": F.Audio(),
        "stereo": F.Audio(shape=(None, 2), dtype=np.int16),
        "objects": F.Sequence({"bbox": F.BBoxFeature(), "label": F.ClassLabel(num_classes=3)}),
        "pair": F.Translation(["de", "en"]),
        "many": F.TranslationVariableLanguages(["de", "en", "fr"]),
    },
    "sequences": {
        "fixed": F.Sequence(tensor((2,), np.uint64), length=3),
        "fixed of free": F.Sequence(tensor((None,)), length=2),
        "fixed zlib": F.Sequence(tensor((2,), encoding="zlib"), length=2),
        "zlib": F.Sequence(tensor((2,), encoding="zlib")),
        "two": F.Sequence(F.Sequence({"text": F.Text(), "pair": tensor((2,), np.float64)})),
        "three": F.Sequence({"in": F.Sequence(F.Sequence(np.uint64))}),
        "images": F.Sequence(F.Sequence(F.Image(shape=(2, 3, 3)))),
        "videos": F.Sequence(F.Video((None, 2, 2, 1))),
        "encoded": F.Sequence(F.Sequence(tensor((2,), encoding="bytes"))),
    },
    "episodes": {"steps": F.Dataset(STEP), "id": np.int64},
    "translation at the top": F.Translation(["de", "en"]),
    "sequence at the top": F.Sequence({"n": np.int32, "text": F.Text()}),
}


@pytest.fixture(scope="module", params=KINDS)
def kind(request, tmp_path_factory):
    """A folder, and its rows as TFDS reads them."""
    folder = random_folder(tmp_path_factory.mktemp("tfds"), KINDS[request.param])
    return folder, rows_by_tfds(folder, "train")


def test_rows_and_batches_of_every_kind_are_those_of_tfds(kind):
    folder, theirs = kind
    source = fr.tfds(folder, "train")
    for number, row in enumerate(theirs):
        assert_same_row(source[number], row)
    assert_same_rows(fr.Loader(source, 4), theirs)


def test_the_default_features_can_be_pasted_and_pickled(kind):
    folder, _ = kind
    source = fr.tfds(folder, "train")
    assert eval(repr(source.features)) == source.features
    assert pickle.loads(pickle.dumps(source)).features == source.features


def test_every_kind_goes_through_tensorflow(kind):
    folder, theirs = kind
    assert_same_rows(fr.tf.dataset(fr.Loader(fr.tfds(folder, "train"), 4)), theirs)


def test_episodes_go_through_torch_and_a_map(tmp_path):
    theirs = rows_by_tfds(random_folder(tmp_path, KINDS["episodes"]), "train[1:]")
    source = fr.tfds(tmp_path, "train[1:]")
    assert_same_rows(fr.torch.dataset(fr.Loader(source, 4)), theirs)
    assert_same_rows(fr.Loader(source.map(lambda row, _: row), 4), theirs)


def test_a_single_row_of_a_tensor_is_an_array_and_a_batch_is_ragged(tmp_path):
    grids = [np.arange(6, dtype="int16").reshape(shape) for shape in ((2, 3), (6, 1))]
    grids.append(np.zeros((0, 5), "int16"))
    features = {"grid": tensor((None, None), encoding="zlib")}
    source = fr.tfds(prepare(tmp_path, features, a=[[{"grid": each} for each in grids]]), "a")
    assert [row["grid"].shape for row in source] == [(2, 3), (6, 1), (0, 5)]
    assert source[:]["grid"].to_list() == [grid.tolist() for grid in grids]
    spec = fr.tf.dataset(fr.Loader(source, 2)).element_spec["grid"]
    assert spec == tf.RaggedTensorSpec([None, None, None], tf.int16)
    assert source.map(lambda row, _: row["grid"].T.shape)[0] == (3, 2)
    collated = fr.Loader(source, 3, collate=lambda rows, _: [row["grid"].shape for row in rows])
    assert list(collated) == [[(2, 3), (6, 1), (0, 5)]]


def test_bfloat16_and_encoded_uint32_are_what_was_written(tmp_path):
    values = np.array([1.5, 256, 2.0**31])
    features = {
        "bytes": tensor((3,), ml_dtypes.bfloat16, "bytes"),
        "uint32": tensor((3,), np.uint32, "zlib"),
    }
    row = {name: values.astype(each.np_dtype) for name, each in features.items()}
    found = fr.tfds(prepare(tmp_path, features, a=[[row]]), "a")[0]
    for name, array in row.items():
        assert (found[name].dtype, found[name].tolist()) == (array.dtype, array.tolist())


def encoded(pixels, format="PNG", **options):
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return io.BytesIO(file.getvalue())


def test_an_image_of_unknown_channels_keeps_those_of_its_file(tmp_path):
    rng = np.random.default_rng(0)
    images = [rng.integers(256, size=(3, 4, n), dtype="uint8") for n in (1, 2, 3, 4)]
    rows = [{"image": encoded(each.squeeze())} for each in images]
    source = fr.tfds(prepare(tmp_path, {"image": F.Image(shape=(None,) * 3)}, a=[rows]), "a")
    assert [row["image"].tolist() for row in source] == [each.tolist() for each in images]


def test_a_jpeg_is_not_turned_and_is_within_a_few_levels_of_tfds(tmp_path):
    pixels = np.add.outer(np.arange(16) * 5, np.arange(24) * 6).astype("uint8")
    (exif := PIL.Image.Exif())[0x112] = 6
    rows = [{"image": encoded(np.dstack([pixels] * 3), "JPEG", exif=exif)}]
    prepare(tmp_path, {"image": F.Image()}, a=[rows])
    ours, theirs = fr.tfds(tmp_path, "a")[0]["image"], rows_by_tfds(tmp_path, "a")[0]["image"]
    np.testing.assert_allclose(ours, theirs.numpy().astype(int), atol=3)


def test_images_of_several_sizes_come_alone_and_a_batch_says_how_to_size_them(tmp_path):
    rows = [{"image": np.full((n, 5, 3), n, "uint8"), "label": n} for n in (2, 3)]
    prepare(tmp_path, {"image": F.Image(), "label": F.ClassLabel(num_classes=4)}, a=[rows])
    source = fr.tfds(tmp_path, "a")
    assert [row["image"].shape for row in source] == [(2, 5, 3), (3, 5, 3)]
    with pytest.raises(fr.DataError, match=r"give Image a size, as with Image\(224\) in features="):
        source[:]
    batch = fr.tfds(tmp_path, "a", {"image": fr.Image(4), "label": fr.Int64()})[:]
    assert (batch["image"].shape, batch["label"].tolist()) == ((2, 4, 4, 3), [2, 3])


def test_given_features_need_not_restate_an_encoding(tmp_path):
    features = {
        "zlib": tensor((None, 2), np.float64, "zlib"),
        "id": np.uint64,
        "steps": F.Dataset({"n": tensor((), np.int8, "bytes"), "text": F.Text()}),
    }
    row = {"zlib": np.eye(2), "id": 2**63 + 1, "steps": [{"n": np.int8(-3), "text": "a"}]}
    source = fr.tfds(prepare(tmp_path, features, a=[[row]]), "a", {"steps": ...})
    assert source[0]["steps"]["text"].tolist() == [b"a"]
    found = source.with_features(
        (fr.Float((None,), key="zlib"), {"id": fr.Int64(dtype="uint64"), "steps/n": fr.Int64()})
    )[0]
    assert (found[0].dtype, found[0].tolist()) == ("float32", [1, 0, 0, 1])
    assert (found[1]["id"], found[1]["steps/n"].tolist()) == (2**63 + 1, [-3])
    with pytest.raises(ValueError, match=r"'zlib' is an encoded tensor.*encoding='zlib'"):
        source.with_features({"zlib": fr.Float((None,), pad=0)})
    with pytest.raises(ValueError, match=r"no feature 'zip'; choose from \['id', 'steps'"):
        source.with_features({"zip": ...})


def test_an_image_of_floats_is_not_taken_for_colours(tmp_path):
    random_folder(tmp_path, {"depth": STEP["depth"]}, rows=3)
    with pytest.raises(ValueError, match=r"'depth' is an image of floats.*encoding='image'"):
        fr.tfds(tmp_path, "train", {"depth": fr.Image(8)})


def legacy(feature):
    """The JSON that TFDS wrote before it used protos."""
    if isinstance(feature, F.Translation | F.TranslationVariableLanguages):
        content = {"languages": feature.languages}
    elif isinstance(feature, F.FeaturesDict):
        content = {name: legacy(each) for name, each in feature.items()}
    elif isinstance(feature, F.Video):
        content = {"shape": feature.shape, "encoding_format": "png", "ffmpeg_extra_args": []}
    elif isinstance(feature, F.Sequence):
        content = {"feature": legacy(feature.feature), "length": feature._length}
    elif isinstance(feature, F.ClassLabel):
        content = {"num_classes": feature.num_classes}
    elif isinstance(feature, F.Text | F.BBoxFeature):
        content = {}
    else:
        content = {"shape": feature.shape, "dtype": tf.as_dtype(feature.np_dtype).name}
        is_image = isinstance(feature, F.Image)
        content |= {"encoding_format": None} if is_image else {"encoding": feature._encoding.value}
    return {"type": f"{type(feature).__module__}.{type(feature).__name__}", "content": content}


@pytest.mark.parametrize("name", ["shapes", "images", "others", "sequences", "episodes"])
def test_all_three_forms_of_features_json_give_the_same_features(tmp_path, name):
    features = F.FeaturesDict(KINDS[name])
    expected = fr.tfds(random_folder(tmp_path, features, rows=3), "train").features
    with_proto = features.to_json()
    as_text = {**with_proto, "content": json.dumps(with_proto["content"])}
    for form in (legacy(features), with_proto, as_text):
        (tmp_path / "features.json").write_text(json.dumps(form))
        assert fr.tfds(tmp_path, "train").features == expected


def test_a_class_of_someone_else_is_read_by_its_fields_or_else_as_it_is_stored(tmp_path):
    features = {"known": tensor((2,), np.int8, "zlib"), "own": {"a": np.int32, "b": F.Text()}}
    row = {"known": np.int8([1, 2]), "own": {"a": 7, "b": "x"}}
    prepare(tmp_path, features, a=[[row]])

    def rename(root):
        each = root["featuresDict"]["features"]
        each["known"]["pythonClassName"] = "this.Known"
        each["own"] = {"pythonClassName": "this.Own", "jsonFeature": {"json": '{"size": 3}'}}

    edit_json(tmp_path / "features.json", rename)
    found = fr.tfds(tmp_path, "a")[0]
    assert (found["known"].tolist(), found["own"]) == ([1, 2], {"a": 7, "b": b"x"})


def test_a_feature_that_cannot_be_read_stops_only_those_who_ask_for_it(tmp_path):
    prepare(tmp_path, {"n": np.int64, "z": np.int64}, a=[[{"n": 1, "z": 2}]])
    edit_json(
        tmp_path / "features.json",
        lambda root: root["featuresDict"]["features"]["z"]["tensor"].update(dtype="complex64"),
    )
    with pytest.raises(fr.DataError, match=r"json: the feature 'z' .*complex64.*features="):
        fr.tfds(tmp_path, "a")
    assert fr.tfds(tmp_path, "a", {"n": ..., "z": fr.Int64()})[0] == {"n": 1, "z": 2}


def test_the_whole_folders_of_the_corpus_give_the_rows_of_tfds(shared):
    for name, split in (("bridge/1.0.0", "train"), ("c4/en/3.0.1", "train[12%:13%]+validation")):
        theirs = rows_by_tfds(shared / "corpus/tfds" / name, split)
        source = fr.tfds(shared / "corpus/tfds" / name.split("/")[0], split)
        assert_same_rows(fr.Loader(source, 32), theirs)


def test_rows_written_for_each_features_json_of_the_corpus_are_those_of_tfds(shared, tmp_path):
    folders = sorted((shared / "corpus/tfds/features_only").iterdir())
    assert len(folders) >= 9
    for folder in folders:
        features = tfds.features.FeatureConnector.from_config(folder)
        own = random_folder(tmp_path / folder.name, features, rows=4)
        shutil.copytree(folder, own, dirs_exist_ok=True, copy_function=shutil.copyfile)
        own.chmod(0o755)
        source = fr.tfds(own, "train")
        assert_same_rows(fr.Loader(source, 3), rows_by_tfds(own, "train"))
        if "label" in features and isinstance(features["label"], F.ClassLabel):
            assert source.classes == features["label"].names
        if folder.name == "voc":
            assert source.classes_of("objects/pose") == features["objects"]["pose"].names
