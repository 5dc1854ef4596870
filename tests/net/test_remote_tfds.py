"""TFDS folders behind URLs."""

import pickle

import pytest
import tensorflow as tf
from array_record.python.array_record_module import ArrayRecordWriter
from support import ORDERS, N, rows_of
from tfds_folders import F, edit_json, numbered_folder, prepare

import fastread as fr


def serve(server, folder):
    for path in folder.iterdir():
        server.add(f"set/{path.name}", path.read_bytes())
    return f"{server.url}/set"


@pytest.mark.parametrize("order", ORDERS)
def test_a_slice_streams_only_its_own_shards_and_resumes(server, tmp_path, monkeypatch, order):
    url = serve(server, numbered_folder(tmp_path, a=[10] * 5, b=[3]))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))  # A copy of the rows would fail.

    def loader(rank):
        return fr.Loader(fr.tfds(url, "a[13:37]", N), 4, shard=(rank, 2), **order)

    first, second, resumed = rows_of(loader(0)), loader(1), loader(1)
    begun = next(iter(second)).tolist()
    resumed.load_state_dict(second.state_dict())
    assert begun + rows_of(resumed) == rows_of(loader(1))
    assert sorted(first + rows_of(loader(1))) == list(range(13, 37))
    halves = fr.concat(fr.tfds(url, "a[13:20]", N), fr.tfds(url, "a[20:37]", N))
    assert sorted(rows_of(fr.Loader(halves, 4, **order))) == list(range(13, 37))
    shards = {seen.path[-14:-9] for seen in server.seen if "tfrecord" in seen.path}
    assert shards == {"00001", "00002", "00003"}


def test_a_slice_of_array_records_streams_and_a_wrong_length_is_an_error(server, tmp_path):
    numbered_folder(tmp_path, a=[10] * 3)
    for shard in sorted(tmp_path.glob("*tfrecord*")):
        writer = ArrayRecordWriter(str(shard).replace(".tfrecord", ".array_record"), "group_size:4")
        for record in tf.data.TFRecordDataset(shard).as_numpy_iterator():
            writer.write(record)
        writer.close()
    url = serve(server, tmp_path)
    for order in ORDERS:
        source = fr.tfds(url, "a[15:27]", N, file_format="array_record")
        ranks = [rows_of(fr.Loader(source, 4, shard=(n, 2), **order)) for n in (0, 1)]
        assert sorted(ranks[0] + ranks[1]) == list(range(15, 27))
    info = tmp_path / "dataset_info.json"
    edit_json(info, lambda root: root["splits"][0].update(shardLengths=[10, 9, 10]))
    for folder in (tmp_path, serve(server, tmp_path)):
        with pytest.raises(fr.DataError, match=r"array_record-00001.* 9 records that .*info.json"):
            list(fr.Loader(fr.tfds(folder, "a[12:19]", N, file_format="array_record"), 4))


def test_a_slice_can_be_indexed_and_viewed(server, tmp_path):
    source = fr.tfds(serve(server, numbered_folder(tmp_path, a=[10] * 3)), "a[13:27]", N)
    assert (source[0], source[-1]) == (13, 26)
    assert rows_of(fr.Loader(source.take([8, 1]), 2)) == [21, 14]


def test_classes_are_fetched_with_the_query_which_errors_do_not_show(server, tmp_path):
    prepare(tmp_path, {"label": F.ClassLabel(names=["a", "b"])}, a=[[{"label": 1}]])
    url = serve(server, tmp_path)
    source = pickle.loads(pickle.dumps(fr.tfds(f"{url}/?token=hush", "a")))
    assert (source.classes, source[0]) == (["a", "b"], {"label": 1})
    with pytest.raises(FileNotFoundError, match=r"404.* give the version's folder") as caught:
        fr.tfds(f"{server.url}?token=hush", "a")
    assert "hush" not in str(caught.value)


def test_a_shard_that_is_missing_or_short_is_an_error(server, tmp_path):
    url = serve(server, numbered_folder(tmp_path, a=[4, 2, 4]))
    names = sorted(name for name in server.files if "tfrecord" in name)
    server.files[names[0]] = server.files[names[1]]
    del server.files[names[2]]
    with pytest.raises(fr.DataError, match=r"00000-of-00003: .* 4 records that .*info.json says"):
        list(fr.Loader(fr.tfds(url, "a[1:3]", N), 2))
    with pytest.raises(fr.DataError, match=r"00002-of-00003: .*404"):
        list(fr.Loader(fr.tfds(url, "a[5:]", N), 2))
