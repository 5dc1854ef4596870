"""Bad ArrayRecord files give an error that names the place and the cure, or can be salvaged."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from array_files import (
    BLOCK,
    CODECS,
    Chunk,
    Forge,
    chunk_offsets,
    forged,
    plain_chunk,
    read_array,
    varint,
    write_array,
)
from support import ORDERS, N, example, flipped, rows_of, write
from tars import numbered_tars

import fastread as fr
from fastread import _native

RECORD = fr.Record()
ROWS = [example(n=n, filler=np.random.default_rng(n).bytes(3000)) for n in range(60)]
every_order = pytest.mark.parametrize("order", ORDERS)
expects_warnings = pytest.mark.filterwarnings("ignore::fastread.DataWarning")


@pytest.fixture
def store(tmp_path):
    """Writes bytes to a new file."""
    names = (tmp_path / f"bad-{n}" for n in range(10_000))

    def store(data):
        (path := next(names)).write_bytes(data)
        return path

    return store


@pytest.fixture
def written(tmp_path):
    """Returns the bytes of a good file, and where its chunks start, from the first of records."""

    def written(options="group_size:1", rows=ROWS):
        data = Path(write_array(tmp_path / "good", rows, options)).read_bytes()
        return data, chunk_offsets(data)[1:]

    return written


def read(path, order, features=N, on_error="raise", **options):
    source = fr.array_records(path, features, **options)
    return [row for batch in fr.Loader(source, 8, on_error=on_error, **order) for row in batch]


def salvaged(path):
    """The rows and the lost spans, after checking that every way of reading agrees."""
    source = fr.array_records(path, N, salvage=True)
    rows = rows_of(fr.Loader(source, 8))
    assert (len(source), sorted(rows_of(fr.Loader(source, 8, shuffle=True)))) == (len(rows), rows)
    halves = (fr.Loader(source, 8, shuffle=True, window=2, shard=(n, 2)) for n in (0, 1))
    assert sorted(row for half in halves for row in rows_of(half)) == rows
    return rows, [(span.offset, span.size) for span in source.damage]


@expects_warnings
@every_order
@pytest.mark.parametrize("group", [1, 4])
def test_a_wrong_hash_makes_the_rows_of_one_chunk_bad(written, store, order, group, access):
    data, offsets = written(f"group_size:{group}")
    path = store(flipped(data, offsets[2] + 500))
    with pytest.raises(fr.DataError, match=rf"bad-0: record \d+ at byte {offsets[2]}: .* its hash"):
        read(path, order)
    good = [n for n in range(60) if n // group != 2]
    assert sorted(read(path, order, on_error="skip")) == good
    assert set(read(path, order, on_error="replace")) == set(good)
    assert sorted(read(path, order, verify=False)) == list(range(60))


@expects_warnings
@every_order
@pytest.mark.parametrize("group", [1, 2])
def test_a_large_chunk_gives_no_row_before_its_hash_is_checked(written, store, order, group):
    rows = [example(n=n, filler=np.random.default_rng(n).bytes(300_000)) for n in range(4)]
    data, offsets = written(f"group_size:{group}", rows)
    path = store(flipped(data, offsets[-4] - 100))
    assert sorted(read(path, order, on_error="skip")) == list(range(4 - group))


@expects_warnings
@every_order
@pytest.mark.parametrize("codec", CODECS)
def test_a_chunk_that_cannot_be_decoded_is_bad_even_unverified(written, store, order, codec):
    data, offsets = written(f"group_size:2,{codec}")
    path = store(flipped(data, offsets[1] + 41))
    with pytest.raises(fr.DataError, match=r"record [23] .* cannot be decoded"):
        read(path, order, verify=False)
    assert len(read(path, order, on_error="skip", verify=False)) == 58


@every_order
def test_a_damaged_header_is_never_skipped(written, store, order, access):
    data, offsets = written()
    with pytest.raises(
        fr.DataError, match=rf"record 7 at byte {offsets[7]}: .*header.*salvage=True"
    ):
        read(store(flipped(data, offsets[7] + 9)), order, on_error="skip", verify=False)


def test_the_check_finds_a_flipped_bit_anywhere(written, store):
    data, offsets = written("group_size:2,snappy", ROWS[:30])
    places = [*range(64), *range(BLOCK, BLOCK + 24), *range(64, len(data), 9001), len(data) - 1]
    for at in [*places, *(offset + step for offset in offsets[-5:] for step in (0, 30, 45, 70))]:
        native = fr.array_records(store(flipped(data, at)), N)._file_sets()[0].native
        assert _native.Check().run(native)[1], at
    assert _native.Check().run(fr.array_records(store(data), N)._file_sets()[0].native) == (30, [])


@every_order
def test_a_file_that_is_cut_or_has_no_footer_is_refused(written, store, order):
    data, offsets = written()
    for size in (64, offsets[9], offsets[9] + 9, offsets[9] + 99, 2 * BLOCK, *offsets[-4:], -1):
        with pytest.raises(fr.DataError, match=r"bad-\d+: .*cut short.*salvage=True"):
            read(store(data[:size]), order)


@expects_warnings
def test_a_plain_riegeli_file_is_named_and_can_be_salvaged(store):
    forge = Forge()
    forge.add(Chunk(b"about the file", 0, kind=b"m"))
    forge.add(plain_chunk(ROWS[:3]))
    with pytest.raises(fr.DataError, match=r"plain Riegeli file; .*salvage=True"):
        len(fr.array_records(store(forge.data), N))
    assert salvaged(store(forge.data)) == ([0, 1, 2], [(len(forge.data), 0)])


@every_order
@pytest.mark.parametrize("salvage", [False, True])
def test_transposed_chunks_are_refused(written, store, order, salvage):
    with pytest.raises(fr.DataError, match=r"transposed.*without the transpose option"):
        read(store(written("group_size:4,transpose")[0]), order, on_error="skip", salvage=salvage)


def test_the_forge_makes_files_that_the_library_reads(store):
    assert read_array(store(forged([plain_chunk([row]) for row in ROWS]))) == ROWS


@every_order
@pytest.mark.parametrize(
    "lie",
    [
        {"records": 5},
        {"records": 2**60},
        {"change_entries": lambda e: e[::-1]},
        {"change_entries": lambda e: [(*e[0][:2], 1), (*e[1][:2], 3)]},
        {"change_entries": lambda e: [e[0], (*e[1][:2], 2**40)]},
        {"change_entries": lambda e: [e[0], (2**50, *e[1][1:])]},
        {"change_entries": lambda e: [e[0], (e[1][0] - 50, *e[1][1:])]},
    ],
)
def test_a_footer_that_disagrees_with_the_chunks_is_refused(store, order, lie):
    path = store(forged([plain_chunk(ROWS[:2]), plain_chunk(ROWS[2:4])], **lie))
    with pytest.raises(fr.DataError, match=r"footer disagrees with its chunks|header of a chunk"):
        read(path, order, on_error="skip")


@expects_warnings
@every_order
def test_files_that_were_joined_are_refused_and_can_be_salvaged(written, store, order):
    path = store(written(rows=ROWS[:2])[0] * 2)
    with pytest.raises(fr.DataError, match="footer"):
        read(path, order)
    assert sorted(read(path, order, salvage=True)) == [0, 0, 1, 1]


@every_order
def test_other_formats_are_named(written, store, tmp_path, order):
    others = {
        "TFRecord file.*fr.tfrecords": write(tmp_path / "records", ROWS),
        "tar archive.*fr.webdataset": numbered_tars(tmp_path, [2])[0],
        "GZIP file.*unpack it": store(gzip.compress(written()[0])),
        "Git LFS pointer": store(b"version https://git-lfs.github.com/spec/v1\n"),
        "empty": store(b""),
        "not an ArrayRecord file": store(bytes(range(200))),
    }
    for message, path in others.items():
        with pytest.raises(fr.DataError, match=message):
            read(path, order)
    for function in (fr.tfrecords, fr.webdataset):
        with pytest.raises(fr.DataError, match=r"ArrayRecord.*read it with fr\.array_records"):
            list(function([tmp_path / "good"], N))


@every_order
def test_wrong_counts_are_refused(written, store, order):
    path = store(written()[0])
    assert len(read(path, order, counts=[60])) == 60
    for count in (59, 61):
        with pytest.raises(fr.DataError, match=f"does not hold the {count} records"):
            read(path, order, counts=[count])


@every_order
@pytest.mark.parametrize("group", [1, 3])
def test_a_record_over_the_limit_is_refused(written, store, order, group):
    path = store(written(f"group_size:{group}", [b"a" * 9, b"b" * 500_000, b"c"])[0])
    assert len(read(path, order, RECORD, max_record_bytes=500_000)) == 3
    with pytest.raises(fr.DataError, match=r"record 1 .* claims 500000 bytes.*max_record_bytes"):
        read(path, order, RECORD, max_record_bytes=499_999)


def zstd_frame(content, window_log=20):
    """A frame that stores `content` as it is, and does not tell its size."""
    block = (len(content) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3]) + block + content


def claiming(sizes, window_log=20):
    """A chunk that claims records of these sizes, and holds one byte."""
    listed = b"".join(map(varint, sizes))
    part = varint(len(listed)) + zstd_frame(listed)
    payloads = varint(sum(sizes)) + zstd_frame(b"x", window_log)
    return Chunk(b"z" + varint(len(part)) + part + payloads, len(sizes), sum(sizes))


@every_order
@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (claiming([2**50]), "claims 1125899906842624 bytes.*max_record_bytes"),
        (claiming([2**45] * 9), "max_record_bytes"),
        (claiming([2**28] * 2, window_log=31), "window of over 128 MiB.*window_log:27"),
        (claiming([2**28] * 2), "cannot be decoded"),
        (Chunk(b"s\x0c\x0a\x0a\x24" + varint(2**28) * 2 + varint(2**29), 2, 2**29), "be decoded"),
        (Chunk(b"z\x08" + varint(2**50)), "cannot be decoded"),
        (Chunk(b"?\x01\x01x"), "cannot be decoded"),
        (Chunk(b"\0\x01\x01x", 2**50), "cut short|disagrees"),
        (Chunk(bytes(5000)), "more bytes than its records can take"),
        (Chunk(b"\0\x01\0", kind=b"x"), "unknown type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_claims_that_no_data_backs_are_refused(store, order, chunk, message):
    with pytest.raises(fr.DataError, match=message):
        read(store(forged([chunk])), order, RECORD)


def test_a_file_that_changes_is_noticed(written, store, access):
    path = store(written()[0])
    source = fr.array_records(path, N)
    assert source[0] == 0
    os.truncate(path, BLOCK)
    with pytest.raises(fr.DataError, match=r"shrank|changed"):
        source[50]
    with pytest.raises(fr.DataError, match="changed"):
        list(fr.Loader(source, 8))


@expects_warnings
@pytest.mark.parametrize("group", [1, 3])
def test_salvage_loses_only_the_damaged_chunks(written, store, group, access):
    data, offsets = written(f"group_size:{group}")
    cut_by_block = np.searchsorted(offsets, BLOCK) - 1
    for chunk in (0, 5, cut_by_block, 60 // group - 1):
        rows = [n for n in range(60) if n // group != chunk]
        span = (offsets[chunk], offsets[chunk + 1] - offsets[chunk])
        for step in (3, 500):
            assert salvaged(store(flipped(data, offsets[chunk] + step))) == (rows, [span])
    first, last = np.searchsorted(offsets, [10_000, 140_000])
    rows = [n for n in range(60) if not first - 1 <= n // group < last]
    span = (offsets[first - 1], offsets[last] - offsets[first - 1])
    assert salvaged(store(data[:10_000] + bytes(130_000) + data[140_000:])) == (rows, [span])


@expects_warnings
def test_salvage_needs_no_signature_footer_or_postscript(written, store):
    data, offsets = written()
    for at in (5, 40, offsets[-4] + 5, offsets[-4] + 60, offsets[-2] + 30, offsets[-2] + 70):
        rows, spans = salvaged(store(flipped(data, at)))
        assert rows == list(range(60))
        assert spans[0][0] <= at < sum(spans[0])
    assert salvaged(store(data[: offsets[9] + 99])) == (list(range(9)), [(offsets[9], 99)])
    for end in offsets[-4:]:
        assert salvaged(store(data[:end])) == (list(range(60)), [(end, 0)])


@expects_warnings
def test_salvage_takes_no_rows_from_a_file_within_a_damaged_record(written, store):
    inner, _ = written(rows=[example(n=99)])
    data, offsets = written("group_size:1,uncompressed", [ROWS[0], inner, ROWS[2]])
    assert salvaged(store(flipped(data, offsets[1])))[0] == [0, 2]


def test_salvage_warns(written, store):
    data, offsets = written()
    source = fr.array_records(store(flipped(data, offsets[1] + 99)), N, salvage=True)
    with pytest.warns(fr.DataWarning, match=rf"bad-0: lost \d+ bytes at byte {offsets[1]}.*again$"):
        assert len(source) == 59
