"""Finding a TFDS folder, and what its metadata says: file names, formats, classes and faults."""

import json
import pickle

import numpy as np
import pytest
from processes import run_python
from support import ORDERS, N, rows_of
from tfds_folders import F, edit_json, numbered_folder, prepare, tfds

import fastread as fr


class Counting(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.2.0")
    BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="small"),)

    def _info(self):
        labels = {name: F.ClassLabel(names=[f"{name} 0", f"{name} 1"]) for name in ("odd", "big")}
        features = F.FeaturesDict({"n": np.int32, **labels})
        return tfds.core.DatasetInfo(builder=self, features=features, supervised_keys=("n", "odd"))

    def _split_generators(self, _):
        return {"train": self._generate_examples(30), "test": self._generate_examples(4)}

    def _generate_examples(self, rows):
        return ((n, {"n": n, "odd": n % 2, "big": int(n > 9)}) for n in range(rows))


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_dataset_that_a_builder_prepared_is_found_from_its_data_dir(tmp_path, file_format):
    builder = Counting(data_dir=tmp_path, file_format=file_format)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(num_shards=3))
    spec = "train[10%:-7]+test"
    if file_format == "tfrecord":
        in_order = tfds.ReadConfig(interleave_cycle_length=1)
        expected = [int(row["n"]) for row in builder.as_dataset(spec, read_config=in_order)]
    else:
        expected = [int(row["n"]) for row in builder.as_data_source(spec)]
    source = fr.tfds(tmp_path, spec)
    assert source[:]["n"].tolist() == expected
    assert (source.splits, source.classes) == ({"train": 30, "test": 4}, ["odd 0", "odd 1"])
    assert source.with_features(fr.Int64(key="big")).classes == ["big 0", "big 1"]
    assert rows_of(fr.Loader(fr.tfds(tmp_path, spec, N), 4)) == expected
    for order in ORDERS:
        ranks = [fr.Loader(fr.tfds(tmp_path, spec, N), 4, shard=(n, 2), **order) for n in (0, 1)]
        assert sorted(rows_of(ranks[0]) + rows_of(ranks[1])) == sorted(expected)


def test_reading_imports_neither_tfds_nor_tensorflow(tmp_path):
    code = """
        assert fr.tfds(sys.argv[1], "a")[2]["n"] == 2
        assert not [name for name in sys.modules if name.startswith("tensorflow")]
    """
    run_python(code, numbered_folder(tmp_path, a=[3]))


def test_a_parent_with_several_datasets_lists_them(tmp_path):
    one = numbered_folder(tmp_path / "set/1.0.0", a=[2])
    numbered_folder(tmp_path / "set/incomplete.AB_2.0.0", a=[3])
    assert len(fr.tfds(tmp_path, "a")) == len(fr.tfds(one / "dataset_info.json", "a")) == 2
    two = numbered_folder(tmp_path / "set/2.0.0", a=[3])
    with pytest.raises(ValueError, match=f"several datasets; give one of '{one}', '{two}'$"):
        fr.tfds(tmp_path / "set", "a")


def test_a_folder_with_no_dataset_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no dataset_info.json in .*fr.tfrecords"):
        fr.tfds(tmp_path, "a")
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        fr.tfds(tmp_path / "absent", "a")


def test_file_names_follow_the_template(tmp_path):
    (numbered_folder(tmp_path, a=[2, 1]) / "a").mkdir()
    for n, shard in enumerate(sorted(tmp_path.glob("set-a*"))):
        shard.rename(tmp_path / f"a/00002_{n:05}.set")
    template = "{SPLIT}/{NUM_SHARDS}_{SHARD_INDEX}.{DATASET}"
    edit_json(
        tmp_path / "dataset_info.json",
        lambda root: root["splits"][0].update(filepathTemplate=template),
    )
    assert fr.tfds(tmp_path, "a", N)[:].tolist() == [0, 1, 2]


@pytest.mark.parametrize("file_format", ["parquet", "riegeli"])
def test_a_format_that_is_not_read_is_refused_unless_there_is_an_alternative(tmp_path, file_format):
    info = numbered_folder(tmp_path, a=[2]) / "dataset_info.json"
    edit_json(info, lambda root: root.update(fileFormat=file_format))
    with pytest.raises(fr.DataError, match=f"info.json: .* '{file_format}'.*tfds convert_format"):
        fr.tfds(tmp_path, "a")
    assert len(fr.tfds(tmp_path, "a", file_format="tfrecord")) == 2
    edit_json(info, lambda root: root.update(alternativeFileFormats=["array_record", "tfrecord"]))
    assert fr.tfds(tmp_path, "a", N)[:].tolist() == [0, 1]


def test_the_oldest_folders_are_counted_and_their_features_inferred(tmp_path):
    numbered_folder(tmp_path, filler=1, a=[3, 4], b=[1], c=[1])
    (tmp_path / "features.json").unlink()
    (tmp_path / "label.labels.txt").write_text(" cat \n\ndog\r\n")
    splits = [{"name": name, "numShards": str(n)} for name, n in (("a", 2), ("b", 1), ("c", 1))]
    splits[2]["statistics"] = {"numExamples": "2"}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"name": "set", "splits": splits}))
    source = fr.tfds(tmp_path, "a[2:5]")
    assert source.features == {"filler": fr.Bytes(), "n": fr.Int64()}
    assert source[:]["n"].tolist() == [2, 3, 4]
    assert (source.splits, source.classes) == ({"a": 7, "b": None, "c": 2}, ["cat", "dog"])
    with pytest.raises(fr.DataError, match="'c' is said to have 2 records, but its shards hold 1"):
        fr.tfds(tmp_path, "c")


def test_classes_last_through_views_and_pickles(tmp_path):
    prepare(tmp_path, {"kind": F.ClassLabel(names=["é", "b"])}, a=[[{"kind": 0}, {"kind": 1}]])
    source = fr.tfds(tmp_path, "a")
    views = source.take([1]), source.repeat(2), source.select("kind"), source.sample([1, 1])
    for view in (*views, source.map(lambda row, _: row), fr.concat(source, source.take([0]))):
        assert (view.classes, view.splits) == (["é", "b"], {"a": 2})
    assert pickle.loads(pickle.dumps(fr.tfds(tmp_path, "a"))).classes == ["é", "b"]


def test_several_class_labels_are_asked_for_by_key(tmp_path):
    features = {"a/b": F.ClassLabel(names=["x"]), "in": {"c": F.ClassLabel(num_classes=2)}}
    source = fr.tfds(prepare(tmp_path, features, a=[[{"a/b": 0, "in": {"c": 1}}]]), "a")
    with pytest.raises(AttributeError, match=r"classes_of\(key\), with one of \['a/b', 'in/c'\]"):
        _ = source.classes
    assert (source.classes_of("a/b"), source.select("in").classes) == (["x"], ["0", "1"])
    with pytest.raises(KeyError, match="'c' is no ClassLabel"):
        source.classes_of("c")
    (tmp_path / "a.b.labels.txt").write_text("x\ny\n")
    with pytest.raises(fr.DataError, match=r"a.b.labels.txt: the file has 2 names, but .* 1 cl"):
        fr.tfds(tmp_path, "a").classes_of("a/b")
    assert fr.tfds(numbered_folder(tmp_path / "none", a=[1]), "a").classes == []


def info_with(**split):
    return json.dumps({"name": "set", "splits": [{"name": "a", "shardLengths": [1, 1], **split}]})


BAD_INFOS = {
    "not the JSON that TFDS writes": '{"name": ',
    "it is no object": "[]",
    "nested too deep": "[" * 100_000,
    "'name' is missing": "{}",
    "there are no splits": '{"name": "set"}',
    "a field has the wrong type": '{"name": "set", "splits": [1]}',
    "Hugging Face's file": '{"features": {}}',
    "in the split 'a', '-1' is no count": info_with(shardLengths=["-1"]),
    "over 1,000,000 shards": info_with(shardLengths=[], numShards=10**12),
    "unknown variable 'SHARD'": info_with(filepathTemplate="{SHARD}"),
    "gives all shards one name": info_with(filepathTemplate="{SPLIT}"),
    "outside the folder": info_with(filepathTemplate="../{SHARD_INDEX}"),
}


@pytest.mark.parametrize("message", BAD_INFOS)
def test_a_broken_dataset_info_is_refused_with_its_name(tmp_path, message):
    (tmp_path / "dataset_info.json").write_text(BAD_INFOS[message])
    with pytest.raises(fr.DataError, match=f"dataset_info.json: .*{message}.*; "):
        fr.tfds(tmp_path, "a")


BAD_FEATURES = {
    "not the JSON that TFDS writes": lambda: "{",
    "nested over 32 deep": lambda: '{"sequence": {"feature": ' * 40 + "{}" + "}}" * 40,
    "over 100,000 features": lambda: json.dumps({"translation": {"languages": [0] * 100_001}}),
    "over 1,024 characters": lambda: json.dumps({"featuresDict": {"features": {"a" * 1025: {}}}}),
    "the top level cannot be read": lambda: '{"type": 3}',
    "over 32 MiB": lambda: " " * (2**25 + 1),
}


@pytest.mark.parametrize("message", BAD_FEATURES)
def test_a_broken_features_json_stops_only_the_default_features(tmp_path, message):
    (numbered_folder(tmp_path, a=[2]) / "features.json").write_text(BAD_FEATURES[message]())
    with pytest.raises(fr.DataError, match=f"features.json: .*{message}"):
        fr.tfds(tmp_path, "a")
    assert fr.tfds(tmp_path, "a", N)[:].tolist() == [0, 1]
