"""fr.array_records gives what the format's own library gives, in the orders that TFRecords have."""

import itertools
import os
import pickle
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
from array_files import BLOCK, CODECS, chunk_offsets, read_array, write_array
from processes import peak_mib_of
from support import ORDERS, N, example, rows_of, write

import fastread as fr

RECORD = fr.Record()
STREAMED = {"shuffle": True, "window": 1}


def records_of(source, **options):
    return [record for batch in fr.Loader(source, 50, **options) for record in batch]


def assert_reads_as_the_library(path):
    expected = read_array(path)
    source = fr.array_records(path, RECORD)
    assert records_of(source, **STREAMED) == expected
    assert len(source) == len(expected)
    assert records_of(source) == expected
    assert list(source[::-1]) == expected[::-1]
    assert sorted(records_of(source, shuffle=True)) == sorted(expected)
    salvaged = fr.array_records(path, RECORD, salvage=True)
    assert (list(salvaged[:]), salvaged.damage) == (expected, [])


def numbered_twins(folder, counts, options):
    """The same Examples as ArrayRecord files and as TFRecord files."""
    rows = (example(n=n, tokens=np.arange(n % 9) + n) for n in itertools.count())
    shards = [list(itertools.islice(rows, count)) for count in counts]
    return (
        [write_array(folder / f"{i}.array_record", rows, options) for i, rows in enumerate(shards)],
        [write(folder / f"{i}.tfrecord", rows) for i, rows in enumerate(shards)],
    )


def test_every_file_of_the_corpus(shared, access):
    paths = sorted((shared / "corpus/array_record").iterdir())
    assert len(paths) >= 6
    for path in paths:
        assert_reads_as_the_library(path)


@pytest.mark.parametrize("group", [1, 3, 40, 65536])
@pytest.mark.parametrize("codec", CODECS)
def test_each_compression_and_group_size(tmp_path, codec, group, access):
    rng = np.random.default_rng(group)
    sizes = [*rng.integers(0, 3000, 90), 0, 0, 70_000, 1, 400_000, 0]
    records = [*(rng.bytes(size // 2) * 2 for size in sizes), rng.bytes(300_000), bytes(600_000)]
    assert_reads_as_the_library(write_array(tmp_path / "a", records, f"group_size:{group},{codec}"))


@pytest.mark.parametrize(
    ("records", "options"),
    [
        ([], "group_size:1"),
        ([], "group_size:9,uncompressed"),
        ([b""], "group_size:1"),
        (
            [b""] * 70_000,
            "group_size:65536",
        ),  # A chunk is padded to a byte for each record.
        ([b"%d" % n for n in range(40_000)], "group_size:1,snappy"),  # Its footer is streamed.
        ([b"ab", b"", b"cde"] * 2, "group_size:2,pad_to_block_boundary:true"),
        ([b"abc" * 100_000] * 3, "group_size:1,zstd:1,window_log:30"),
        ([b"abc" * 100_000] * 3, "group_size:2,brotli:1,window_log:26"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_unusual_files(tmp_path, records, options):
    path = write_array(tmp_path / "a", records, options)
    assert len(read_array(path)) == len(records)
    assert_reads_as_the_library(path)


def test_a_block_header_may_cut_a_chunk_anywhere(tmp_path, access):
    records, at = [], 64
    for block, before in enumerate(range(50), 1):
        # The next chunk starts `before` bytes ahead of a block. This one has 45 bytes of framing.
        size = block * BLOCK - before - at - 45 - 24 * (block > 1)
        records.append(bytes([before]) * size)
        at = block * BLOCK - before
    path = write_array(tmp_path / "a", records, "group_size:1,uncompressed")
    assert [-at % BLOCK for at in chunk_offsets(Path(path).read_bytes())[2:52]] == list(range(50))
    assert_reads_as_the_library(path)


def test_a_record_may_hold_an_array_record_file(tmp_path):
    inner = Path(write_array(tmp_path / "inner", [b"x", b"y"])).read_bytes()
    assert_reads_as_the_library(
        write_array(tmp_path / "a", [inner] * 2, "group_size:1,uncompressed")
    )


@pytest.mark.parametrize("group", [1, 7, 65536])
def test_orders_shards_and_resuming_are_those_of_tfrecords(tmp_path, group):
    ours, theirs = numbered_twins(tmp_path, [700, 0, 1, 90], f"group_size:{group}")
    for order, shard in itertools.product([*ORDERS, {"shuffle": True, "window": 50}], [1, 3]):
        options = {**order, "seed": 4, "shard": (shard // 2, shard)}
        expected = rows_of(fr.Loader(fr.tfrecords(theirs, N), 16, **options))
        loader = fr.Loader(fr.array_records(ours, N), 16, threads=3, **options)
        first = rows_of(itertools.islice(loader, 9))
        again = fr.Loader(fr.array_records(ours, N), 16, threads=1, **options)
        again.load_state_dict(loader.state_dict())
        assert first + rows_of(again) == expected


@pytest.mark.parametrize("group", [1, 50])
def test_views_mixes_and_packs_are_those_of_tfrecords(tmp_path, group, access):
    ours, theirs = numbered_twins(tmp_path, [60, 40], f"group_size:{group}")
    features = {"tokens": fr.Int64((None,))}

    def results(source, other):
        made = [
            source.take([99, 3, 3, 61]).repeat(2),
            fr.concat(source, other),
            fr.mix([other, source], [1, 3]),
            source.filter(N, lambda n: n % 3 == 0),
        ]
        batches = [batch for each in made for batch in fr.Loader(each, 32, shuffle=True, seed=1)]
        return (
            [batch["tokens"].values.tolist() for batch in batches],
            source.lengths("tokens").tolist(),
            source.pack(16)[:]["tokens"].tolist(),
            source.with_features(fr.Index())[5:70].tolist(),
        )

    other = fr.tfrecords(theirs, features)
    assert results(fr.array_records(ours, features), other) == results(other, other)


def test_a_long_document_is_packed(tmp_path):
    tokens = np.random.default_rng(0).integers(50_000, size=300_000)
    path = write_array(tmp_path / "a", [example(tokens=tokens), example(tokens=tokens[:1000])])
    packs = fr.array_records(path, {"tokens": fr.Int64((None,))}).pack(1000, split=True)[:]
    assert sorted(packs["tokens"].ravel()) == sorted([*tokens, *tokens[:1000]])


@pytest.fixture(scope="module", params=[100, 65536])
def large_groups(request, tmp_path_factory):
    """270 MiB in groups, which is too much to keep; with the larger size, in one chunk."""
    path = tmp_path_factory.mktemp("large") / "a"
    records = (example(n=n, filler=bytes(2**20)) for n in range(270))
    return write_array(path, records, f"group_size:{request.param},zstd:1")


def test_large_groups_are_streamed_like_compressed_files(large_groups, tmp_path, monkeypatch):
    source = fr.array_records(large_groups, N)
    small = write(tmp_path / "small.gz", (example(n=n) for n in range(270)), "GZIP")
    options = {"shuffle": True, "window": 4, "shard": (1, 2)}
    expected = rows_of(fr.Loader(fr.tfrecords(small, N), 8, **options))
    assert rows_of(fr.Loader(source, 8, **options)) == expected
    assert (len(source), source[[101, 3, 101, 4]].tolist()) == (270, [101, 3, 101, 4])
    assert rows_of(fr.Loader(source.take([105, 0, 7]), 2)) == [105, 0, 7]
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(fr.DataError, match="copies them here"):
        list(fr.Loader(source.take([1]), 1))


def test_streaming_holds_no_whole_group(large_groups):
    setup = "source = fr.array_records([sys.argv[1]] * 3, fr.Int64(key='n'))"
    work = "next(iter(fr.Loader(source, 4, shuffle=True, window=4, memory=2**24)))"
    assert peak_mib_of(setup, work, large_groups) < 80


def test_features_with_no_key_read_the_whole_record(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(3, 5, 4, 3), dtype=np.uint8)
    for i, each in enumerate(pixels):
        PIL.Image.fromarray(each).save(tmp_path / f"{i}.png")
    files = [(tmp_path / f"{i}.png").read_bytes() for i in range(3)]
    path = write_array(tmp_path / "pictures", files)
    source = fr.array_records(path, (fr.Image(), fr.Bytes(), fr.Index()))
    images, stored, _ = pickle.loads(pickle.dumps(source))[:]
    assert (images.tolist(), stored.tolist()) == (pixels.tolist(), files)
    numbers = write_array(tmp_path / "numbers", [np.uint16([1, 500]).tobytes(), b""])
    assert fr.array_records(numbers, fr.Raw("uint16", (None,)))[0].tolist() == [1, 500]
    for features in (
        fr.Int64(),
        (fr.Image(), fr.Bytes(key="name")),
        (fr.Image(), {"a": fr.Bytes()}),
    ):
        with pytest.raises(ValueError, match="has no key; pass key="):
            fr.array_records(path, features)
    with pytest.raises(ValueError, match="no keys; make the source again"):
        source.with_features(fr.Bytes(key="name"))


def test_paths_find_the_shards_and_pass_over_side_files(tmp_path):
    for n in range(2):
        write_array(tmp_path / f"c4.array_record-0000{n}-of-00002", [example(n=n)])
    for name in ("README.md", "dataset_info.json", "features.json"):
        (tmp_path / name).write_text("{}")
    for paths in (tmp_path, tmp_path / "c4.array_record@2", tmp_path / "*"):
        assert list(fr.array_records(paths, N)) == [0, 1]
    (tmp_path / "more").mkdir()
    for n, name in enumerate(["a.arrayrecord", "b.riegeli"]):
        write_array(tmp_path / "more" / name, [example(n=n)])
    assert list(fr.array_records(tmp_path / "more", N)) == [0, 1]
    with pytest.raises(ValueError, match="more data in its sub-folders"):
        fr.array_records(tmp_path, N)


def test_counting_reads_only_the_footer_and_caches_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTREAD_CACHE", str(tmp_path / "cache"))
    path = Path(write_array(tmp_path / "a", [example(n=n) for n in range(100)]))
    data = path.read_bytes()
    last = chunk_offsets(data)[100]
    path.write_bytes(data[:64] + bytes(last - 64) + data[last:])
    source = fr.array_records(path, N)
    assert (len(source), source[99]) == (100, 99)
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def test_a_state_refuses_other_files_of_the_same_size(tmp_path):
    paths = [write_array(tmp_path / f"{n}", [example(n=0)] * n) for n in (5, 6)]
    assert len({os.path.getsize(path) for path in paths}) == 1
    first, second = (fr.Loader(fr.array_records(path, N), 2) for path in paths)
    with pytest.raises(ValueError, match="state"):
        second.load_state_dict(first.state_dict())


@pytest.mark.parametrize("order", ORDERS)
def test_tf_data_gives_the_same_batches(tmp_path, order):
    ours, _ = numbered_twins(tmp_path, [30, 9], "group_size:4")
    dataset = fr.tf.dataset(fr.Loader(fr.array_records(ours, N), 8, **order))
    assert isinstance(dataset, tf.data.Dataset)
    assert rows_of(dataset) == rows_of(fr.Loader(fr.array_records(ours, N), 8, **order))
