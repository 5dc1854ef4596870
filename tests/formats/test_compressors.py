"""Tars and TFRecords in bzip2, XZ and Zstandard, beside GZIP."""

import lzma
import struct
from pathlib import Path

import pytest
from processes import run_python
from support import ORDERS, N, flipped, numbered, rows_of
from tars import CLS, COMPRESSORS, numbered_members, numbered_tars, save, tar_of, zstd

import fastread as fr

pytestmark = pytest.mark.usefixtures("in_scratch")

each_compressor = pytest.mark.parametrize("name", COMPRESSORS)
CONTENT = tar_of(numbered_members(range(100), 3000))


def labels(content):
    return rows_of(fr.Loader(fr.webdataset(save("a.tar", content), CLS), 16))


@each_compressor
def test_shards_give_the_rows_of_gzip_in_any_order_and_resume(tmp_path, name):
    counts = [20, 0, 13]
    expected = fr.tfrecords(numbered(tmp_path, counts, "GZIP"), N)
    sources = [
        read([save(path, COMPRESSORS[name](Path(path).read_bytes())) for path in paths], feature)
        for read, paths, feature in [
            (fr.webdataset, numbered_tars(tmp_path, counts), CLS),
            (fr.tfrecords, numbered(Path(save("plain/.keep", b"")).parent, counts), N),
        ]
    ]
    for source in sources:
        assert (len(source), source[25]) == (33, 25)
        for order in [*ORDERS, {"shuffle": True, "shard": (1, 2)}]:
            first, second = (fr.Loader(source, 4, seed=1, **order) for _ in range(2))
            batches = iter(first)
            start = rows_of(next(batches) for _ in range(3))
            second.load_state_dict(first.state_dict())
            assert start + rows_of(second) == rows_of(fr.Loader(expected, 4, seed=1, **order))


@each_compressor
def test_streams_that_lie_end_to_end_are_one_file(name):
    pieces = [b"", CONTENT[:1], CONTENT[1:70_001], b"", CONTENT[70_001:]]
    assert labels(b"".join(map(COMPRESSORS[name], pieces))) == list(range(100))


def test_what_parallel_compressors_add_is_passed_over():
    halves = CONTENT[:5000], CONTENT[5000:]
    skippable = struct.pack("<II", 0x184D2A5E, 200_000) + b"x" * 200_000
    assert labels(b"".join(skippable + zstd(half) for half in halves) + skippable) == [*range(100)]
    assert labels(b"".join(lzma.compress(half) + bytes(8) for half in halves)) == [*range(100)]
    pixz_index = struct.pack("<Q", 0xDBAE14D62E324CA6) + b"000000.cls\0" + bytes(8)
    assert labels(lzma.compress(CONTENT + pixz_index)) == [*range(100)]


@each_compressor
def test_a_cut_a_wrong_checksum_and_trailing_bytes_are_errors(name):
    whole = COMPRESSORS[name](CONTENT)
    checksum = {"GZIP": -6, "bzip2": -3, "XZ": -10, "Zstandard": -2}[name] + len(whole)
    cuts = [whole[:size] for size in (12, len(whole) // 2, len(whole) - 1)]
    for damaged in (*cuts, flipped(whole, checksum), whole + b"more", whole + whole[:5]):
        with pytest.raises(fr.DataError, match=rf"a\.tar: record \d+ .* {name} data is damaged"):
            labels(damaged)


@pytest.mark.parametrize("name", ["bzip2", "XZ", "Zstandard"])
def test_data_may_shrink_further_than_gzip_can(name):
    stored = COMPRESSORS[name](tar_of({"a.bin": bytes(3_000_000), "a.cls": b"7"}))
    assert len(stored) * 1032 < 3_000_000
    assert labels(stored) == [7]


def test_a_dictionary_over_the_limit_is_refused_until_the_limit_is_raised():
    save("a.zst", zstd(CONTENT, "--long=28"))
    save("a.xz", lzma.compress(CONTENT, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 2**21}]))
    for salvage in (False, True):
        with pytest.raises(fr.DataError, match="raise FASTREAD_MAX_DICTIONARY_BYTES"):
            len(fr.webdataset("a.zst", CLS, salvage=salvage))
    code = "print(len(fr.webdataset(sys.argv[1], fr.Index())))"
    assert run_python(code, "a.zst", FASTREAD_MAX_DICTIONARY_BYTES=str(2**28)).stdout == "100\n"
    refusal = run_python(code, "a.xz", check=False, FASTREAD_MAX_DICTIONARY_BYTES=str(2**20))
    assert "XZ data needs a dictionary of over 1048576 bytes" in refusal.stderr
