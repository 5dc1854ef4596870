"""Finding the samples of tar shards, and reading them in every way that a source can be read."""

import gzip
import io
import os
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import ORDERS, N, flipped, numbered, rows_of
from tars import (
    CLS,
    FORMATS,
    KEY,
    assert_reads_as_the_library,
    entry,
    filler_of,
    members_of,
    numbered_members,
    numbered_tars,
    save,
    tar_of,
)

import fastread as fr

pytestmark = pytest.mark.usefixtures("in_scratch")


def streamed(source):
    """Reads with no index."""
    return rows_of(fr.Loader(source, 1))


def test_other_peoples_tars_give_the_samples_of_the_webdataset_library(shared, access):
    facts = [line.split("\t") for line in (shared / "corpus/FACTS.tsv").read_text().splitlines()]
    counts = {fact[0]: int(fact[3]) for fact in facts if fact[0].startswith("webdataset/")}
    counts["webdataset/places_macos.tar"] = 3  # The library's other six are litter.
    assert len(counts) == len(os.listdir(shared / "corpus/webdataset"))
    for name, rows in counts.items():
        assert_reads_as_the_library(shared / "corpus" / name, rows)


@pytest.mark.parametrize("kind", FORMATS)
def test_names_are_grouped_as_the_webdataset_library_groups_them(kind, access):
    deep = "folder.v2/" * 12
    members = [
        (entry("a.b", tarfile.DIRTYPE), b""),
        ("a.b/c.seg.PNG", b"mask"),
        ("README", b"no dot"),
        (entry("a.b/link.txt", tarfile.SYMTYPE, linkname="c.txt"), b""),
        (entry("a.b/hard.txt", tarfile.LNKTYPE, linkname="a.b/c.seg.PNG"), b""),
        ("__meta__/info.json", b"{}"),
        ("a.b/c.txt", b""),
        ("./a.b/c.txt", b"another key"),
        (f"{deep}é.txt", b"x" * 512),
        (f"{deep}é.cls", b"x" * 513),
        (f"{deep}f.txt", b"differs only past 100 bytes"),
        ("caf\udce9.txt", b"Latin-1"),
        (entry("a.b/c.txt", tarfile.CONTTYPE), b"the key returns"),
        ("__init__.py", b"not metadata"),
        (entry("last", tarfile.DIRTYPE), b""),
    ]
    if kind != "ustar":
        members.insert(2, (entry("far.lnk", tarfile.SYMTYPE, linkname="x" * 200), b""))
    assert_reads_as_the_library(save("a.tar", tar_of(members, kind)), 7)


def test_the_litter_of_macos_and_windows_neither_makes_nor_splits_a_sample():
    clean = {"d/a.jpg": b"1", "d/a.txt": b"2", "d/b.jpg": b"3", "d/b.txt": b"4"}
    littered = [("._d", b"x"), ("d/.DS_Store", b"x")]
    for name, content in clean.items():
        littered += [(name.replace("/", "/._"), b"x"), (name, content), ("d/Thumbs.db", b"x")]
    features = (KEY, fr.Bytes(key="jpg"), fr.Bytes(key="txt"))
    rows = list(fr.webdataset(save("a.tar", tar_of(littered, "pax")), features))
    assert rows == [(b"d/a", b"1", b"2"), (b"d/b", b"3", b"4")]


def with_field(header, start, value, signed=False):
    header = bytearray(header)
    header[start : start + len(value)], header[148:156] = value, b" " * 8
    header[148:155] = b"%06o\0" % np.frombuffer(header, "i1" if signed else "u1").sum()
    return bytes(header)


def test_rare_headers_are_read_as_tarfile_reads_them():
    def member(name, content):
        return tar_of({name: content})[:1024]

    sized = entry("c.txt", pax_headers={"size": "3"}).tobuf(tarfile.PAX_FORMAT)
    parts = [
        tarfile.TarInfo.create_pax_global_header({"comment": "a commit"}),
        with_field(member("a.txt", b"one")[:512], 124, b"\x80" + (3).to_bytes(11, "big")),
        b"one".ljust(512, b"\0"),
        with_field(entry("folder", tarfile.DIRTYPE).tobuf(), 124, b"00000010000"),
        with_field(member("é.txt", b"two")[:512], 124, b"         3 \0", signed=True),
        b"two".ljust(512, b"\0"),
        sized + b"333".ljust(512, b"\0"),
    ]
    assert_reads_as_the_library(save("a.tar", b"".join(parts) + bytes(1024)), 3)


@pytest.mark.parametrize("name", ["80.cls", "x^.cls", "(4.cls", "PAR1.cls", "<a>.cls"])
def test_a_first_name_that_looks_like_another_format_is_only_a_name(name):
    assert list(fr.webdataset(save("a.tar", tar_of({name: b"7"})), CLS)) == [7]


@pytest.mark.parametrize("kind", FORMATS)
def test_plain_tars_have_a_length_and_random_access(tmp_path, kind, access):
    paths = numbered_tars(tmp_path, [90, 0, 1, 33], kind)
    features = (CLS, fr.Int64(key="json/twice"), fr.Bytes(key="bin"), fr.Index(), fr.Origin())
    source = fr.webdataset(paths, features)
    assert len(source) == 124
    for n, path in [(123, 3), (0, 0), (90, 2), (89, 0)]:
        assert source[n] == (n, 2 * n, filler_of(n, 0), n, paths[path].encode())


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("order", [*ORDERS, {"shuffle": True, "shard": (1, 3)}, {"shard": (2, 3)}])
def test_rows_come_in_the_order_of_tfrecords_with_the_same_counts(
    tmp_path, order, compressed, access
):
    counts = [90, 0, 1, 33]
    tars = fr.webdataset(numbered_tars(tmp_path, counts, compressed=compressed), CLS)
    records = fr.tfrecords(numbered(tmp_path, counts, "GZIP" * compressed), N)
    options = {"seed": 3, "epochs": 2, **order}
    rows = rows_of(fr.Loader(tars, 7, **options))
    assert rows == rows_of(fr.Loader(records, 7, **options))
    assert "shard" in order or sorted(rows) == sorted([*range(124)] * 2)


@pytest.mark.parametrize("order", ORDERS)
def test_a_loop_resumes_where_it_stopped(tmp_path, order):
    paths = numbered_tars(tmp_path, [20, 13])

    def loader():
        return fr.Loader(fr.webdataset(paths, CLS), 4, seed=1, **order)

    whole, first, second = rows_of(loader()), loader(), loader()
    batches = iter(first)
    start = rows_of(next(batches) for _ in range(3))
    second.load_state_dict(first.state_dict())
    assert start + rows_of(second) == whole


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("size", [70_000, 1_300_000])
def test_large_members_are_read_whole_in_any_order(tmp_path, size, compressed, access):
    paths = numbered_tars(tmp_path, [3, 2], size=size, compressed=compressed)
    source = fr.webdataset(paths, (CLS, fr.Bytes(key="bin")))
    for order in ORDERS:
        rows = [row for batch in fr.Loader(source, 2, **order) for row in zip(*batch, strict=True)]
        assert sorted(rows) == [(n, filler_of(n, size)) for n in range(5)]


def test_tensorflow_pickles_views_and_a_saved_model_read_tars(tmp_path):
    source = fr.webdataset(numbered_tars(tmp_path, [9, 4]), fr.Int64(key="json/twice"))
    expected = list(range(0, 26, 2))
    assert list(pickle.loads(pickle.dumps(source))) == expected
    assert list(source.take([12, 1]).repeat(2)) == [24, 2, 24, 2]
    loader = fr.Loader(source, 4, shuffle=True)
    assert sorted(rows_of(fr.tf.dataset(loader))) == expected

    module = tf.Module()
    module.total = tf.function(
        lambda: fr.tf.dataset(loader).reduce(np.int64(0), lambda n, x: n + tf.reduce_sum(x)),
        input_signature=[],
    )
    tf.saved_model.save(module, "model")
    assert tf.saved_model.load("model").total() == sum(expected)


def test_tars_and_tfrecords_are_concatenated_and_keys_of_one_are_absent_from_the_other(tmp_path):
    members = {"a.cls": b"100", "a.image": b"no JSON", "b.cls": b"101", "b.image": b"\xff"}
    with fr.Writer("a.tfrecord") as writer:
        writer.write({"image/class/label": 5, "image/encoded": b"bytes"})
    tars = fr.webdataset(save("a.tar", tar_of(members)), (CLS, fr.Bytes(key="image")))
    features = (fr.Int64(key="image/class/label"), fr.Bytes(key="image/encoded"))
    both = fr.concat(tars, fr.tfrecords("a.tfrecord", features), tars)
    expected = [(100, b"no JSON"), (101, b"\xff")]
    assert list(both) == [*expected, (5, b"bytes"), *expected]
    ((labels, _),) = fr.Loader(both, 5, shuffle=True)
    assert sorted(labels) == [5, 100, 100, 101, 101]


@pytest.mark.parametrize("content", [b"", tar_of({}), tar_of({"README": b"x", ".a.cls": b"1"})])
def test_a_file_with_no_samples_has_no_rows(tmp_path, content, access):
    paths = [save("none.tar", content), *numbered_tars(tmp_path, [2])]
    assert streamed(fr.webdataset(paths, CLS)) == [0, 1]
    assert len(fr.webdataset(paths[0], CLS)) == 0


def test_counts_spare_the_scan_and_a_wrong_one_is_an_error(tmp_path, cache):
    paths = numbered_tars(tmp_path, [5, 3], compressed=True)
    assert len(fr.webdataset(paths, CLS, counts=[5, 3])) == 8
    assert not list(cache.iterdir())
    with pytest.raises(fr.DataError, match=r"shard-001\.tar"):
        list(fr.Loader(fr.webdataset(paths, fr.Index(), counts=[5, 4]), 2))
    with pytest.raises(ValueError, match="counts has 1 numbers, but there are 2 files"):
        fr.webdataset(paths, CLS, counts=[5])
    with pytest.raises(TypeError, match="a list of numbers"):
        fr.webdataset(paths, CLS, counts="many")


def test_sidecar_counts_are_written_once_and_then_believed(tmp_path):
    paths = numbered_tars(tmp_path, [5, 3], compressed=True)
    assert len(fr.webdataset(paths, CLS, counts="sidecar")) == 8
    assert Path(f"{paths[1]}.json").read_text() == '{"count": 3}\n'
    Path(f"{paths[1]}.json").write_text('{"count": 4}')
    assert len(fr.webdataset(tmp_path / "shard-*", CLS, counts="sidecar")) == 9


def test_lengths_packs_and_pytorch_read_tars():
    members = {f"{n}.txt": b" ".join([b"%d" % (n + 1)] * n) for n in range(1, 7)}
    source = fr.webdataset(save("a.tar", tar_of(members)), {"txt": fr.Int64((None,))})
    assert source.lengths("txt").tolist() == [1, 2, 3, 4, 5, 6]
    (batch,) = fr.torch.dataset(fr.Loader(source.pack(7), 3))
    assert sorted(batch["txt"].flatten().tolist()) == [n + 1 for n in range(7) for _ in range(n)]


def assert_refused(content, message, **options):
    """By a scan and by a stream, plain and in GZIP."""
    for stored in (content, gzip.compress(content, 1)):
        path = save("bad.tar", stored)
        for use in (len, streamed):
            with pytest.raises(fr.DataError, match=rf"bad\.tar: record \d+ at byte \d+: {message}"):
                use(fr.webdataset(path, fr.Length("__key__"), **options))


@pytest.mark.parametrize("kind", ["gnu", "pax"])
def test_a_cut_is_an_error_unless_it_falls_between_members(kind, access):
    content = tar_of({"a.cls": b"1", "a.bin": b"x" * 600, "b" * 120 + ".cls": b"2"}, kind)
    members = members_of(content)
    end = members[-1].offset_data + 512
    between = {member.offset: rows for member, rows in zip(members, [0, 1, 1], strict=True)}
    between |= dict.fromkeys([end, end + 1, end + 512, end + 1024], 2)
    for size, rows in between.items():
        assert len(fr.webdataset(save(f"{size}.tar", content[:size]), CLS)) == rows
        assert streamed(fr.webdataset(f"{size}.tar", CLS)) == [1, 2][:rows]
    for size in {block + more for block in range(0, end, 512) for more in (0, 1, 511)} - {*between}:
        member = max(member.offset for member in members if member.offset < size)
        starts = "|".join(str(at) for at in range(member, size, 512))
        assert_refused(content[:size], f"the file is cut short .* at byte ({starts})\\b.*again")


def test_a_shard_with_no_end_is_refused_if_the_others_of_its_set_have_one(tmp_path):
    paths = numbered_tars(tmp_path, [4, 4, 4])
    contents = [Path(path).read_bytes() for path in paths]
    cut = members_of(contents[1])[6].offset
    save(paths[1], contents[1][:cut])
    for pattern in (tmp_path, "shard-*.tar", "shard-{000..002}.tar"):
        with pytest.raises(fr.DataError, match=rf"001\.tar: .* byte {cut} .*000\.tar has .* list"):
            fr.webdataset(pattern, CLS)
    assert len(fr.webdataset(paths, CLS)) == 10
    for path, content in zip(paths, contents, strict=True):
        save(path, content[: members_of(content)[6].offset])
    assert list(fr.webdataset("shard-*.tar", CLS)) == [0, 1, 4, 5, 8, 9]


def test_a_shard_with_no_end_is_refused_if_its_last_sample_lacks_a_usual_member():
    content = tar_of(numbered_members(range(5)))
    with pytest.raises(fr.DataError, match=r"seems cut short.* lacks the 'bin' member"):
        fr.webdataset(save("a.tar", content[: members_of(content)[-1].offset]), CLS)
    assert len(fr.webdataset(["a.tar"], CLS)) == 5
    assert len(fr.webdataset(save("b.tar", tar_of([*numbered_members(range(5))][:-1])), CLS)) == 5


def test_cut_gzip_is_an_error_even_if_only_the_checksum_is_lost():
    path = save("a.tgz", gzip.compress(tar_of(numbered_members(range(3))))[:-4])
    with pytest.raises(fr.DataError, match="GZIP data is damaged"):
        streamed(fr.webdataset(path, CLS))


def test_a_flipped_bit_in_any_header_is_an_error(access):
    content = tar_of({"a.cls": b"1", "b.cls": b"2"}, "pax")
    assert_refused(flipped(content, 3), "this is not a tar archive, or its first header is damaged")
    for header in (1024, 2048, 3072):
        for place in (0, 130, 150, 511):
            message = f"the header at byte {header} does not match its checksum"
            assert_refused(flipped(content, header + place), message)
    assert_refused(flipped(content, 2560, 2), "the PAX header at byte 2048 is malformed")


def test_sizes_that_lie_are_refused_before_memory_is_taken():
    header = entry("a.cls").tobuf()
    assert_refused(with_field(header, 124, b"77777777777") + bytes(1024), "the file is cut short")
    for size in (b"\xff" * 12, b"\x80" + b"\xff" * 11, b"12x"):
        assert_refused(with_field(header, 124, size), "the header at byte 0 has no valid size")
    long_name = with_field(entry("x", b"L").tobuf(), 124, b"77777777777")
    assert_refused(long_name + bytes(1024), "the headers at byte 0 claim")


def test_data_after_the_end_of_the_archive_is_never_dropped_in_silence(access):
    content = tar_of(numbered_members(range(4)))
    causes = "end the archive, but more data follows; .* cat, .* damage"
    assert_refused(content * 2, f"zeros at byte \\d+ {causes}")
    hole = members_of(content)[4].offset
    holed = content[:hole] + bytes(512) + content[hole + 512 :]
    assert_refused(holed, f"zeros at byte {hole} {causes}")
    assert_refused(bytes(512) + content[512:], f"zeros at byte 0 {causes}")
    assert_refused(content[:hole] + bytes(2**21), f"over 1 MiB of zeros start at byte {hole}")
    assert len(fr.webdataset(save("padded.tar", content.ljust(2**20, b"\0")), CLS)) == 4


def test_a_later_volume_is_refused():
    assert_refused(tar_of([(entry("a.bin", b"M"), b"x")]), 'the member "a.bin" continues from')


def test_another_format_is_named_with_its_cure(tmp_path, access):
    content, zipped = tar_of({"a.cls": b"1"}), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.cls", "1")
    others = {
        "a TFRecord file.* fr.tfrecords": Path(numbered(tmp_path, [50])[0]).read_bytes(),
        "a ZIP archive, not a tar archive; unpack": zipped.getvalue(),
        "HTML or XML.* fetch it again": b"<html>Not found</html>" * 40,
        "a Git LFS pointer.* git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    }
    for message, other in others.items():
        assert_refused(other, f"this is {message}")
    with pytest.raises(fr.DataError, match=r"a tar archive, .* read it with fr\.webdataset"):
        len(fr.tfrecords(save("a.tar", content), N))


@pytest.mark.parametrize("compressed", [False, True])
def test_a_sample_over_max_record_bytes_is_refused(tmp_path, compressed, access):
    paths = numbered_tars(tmp_path, [2], size=50_000, compressed=compressed)
    assert streamed(fr.webdataset(paths, CLS, max_record_bytes=60_000)) == [0, 1]
    for order in ORDERS:
        with pytest.raises(fr.DataError, match="over the limit of 40000"):
            list(fr.Loader(fr.webdataset(paths, CLS, max_record_bytes=40_000), 1, **order))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kept", [0, 8_000_300])
def test_a_file_that_is_cut_while_it_is_read_is_an_error(tmp_path, order, kept, access):
    (path,) = numbered_tars(tmp_path, [60], size=300_000)
    source = fr.webdataset(path, (CLS, fr.Bytes(key="bin")))
    batches = iter(fr.Loader(source, 1, threads=1, epochs=None, on_error="skip", **order))
    next(batches)
    os.truncate(path, kept)

    def read_on():
        for _, ((n,), (filler,)) in zip(range(2000), batches, strict=False):
            assert filler == filler_of(int(n), 300_000)

    with pytest.raises(fr.DataError, match=r"shard-000\.tar.*(shrank|changed)"):
        read_on()


def test_the_index_is_cached_and_a_stale_one_is_never_believed(cache, access):
    def shard(*sizes):
        members = [(f"{n}.bin", b"x" * size) for n, size in enumerate(sizes)]
        return fr.webdataset(save("a.tar", tar_of(members)), fr.Bytes(key="bin"))

    assert len(shard(1, 2000, 1)) == 3
    assert {path.suffix for path in cache.iterdir()} == {".samples", ".lock"}
    os.utime("a.tar", ns=(0, 0))
    assert len(shard(1, 1, 1, 1)) == 4

    # The same size, time, start and end, so that only the headers can give the change away.
    before = os.stat("a.tar")
    source = shard(1, 1500, 1)
    os.utime("a.tar", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len(source) == 4
    with pytest.raises(fr.DataError, match="no longer matches its index"):
        source[2]
    assert len(fr.webdataset("a.tar", KEY)) == 3
