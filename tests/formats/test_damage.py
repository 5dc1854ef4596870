"""Each kind of damage is an error that names its place, and salvage recovers all that is sound."""

import gzip
import itertools
import os
import pickle
import random
import re
import struct
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from processes import bytes_read
from support import FIXTURES, N, example, flipped, header_claiming, offsets_of, rows_of, write
from tars import COMPRESSORS

import fastread as fr

ORDERS = {"ordered": {}, "shuffled": {"shuffle": True}, "streamed": {"shuffle": True, "window": 3}}
RECORDS = [example(n=n, filler=random.Random(n).randbytes(300 + n)) for n in range(20)]
AT = offsets_of(RECORDS)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 7000\n" % (b"a" * 64)


def zeroed(data, begin, end):
    return data[:begin] + bytes(end - begin) + data[end:]


def stored_gzip(data):
    """Its header takes 15 bytes, and then the data is as it was."""
    return gzip.compress(data, 0)


# How it is made; the first record that it affects, and the first after it; and the error's words.
DAMAGE = {
    "cut header": (lambda d: d[: AT[7] + 5], 7, 20, "cut short"),
    "cut payload": (lambda d: d[: AT[7] + 50], 7, 20, "cut short"),
    "flipped length": (lambda d: flipped(d, AT[7] + 1), 7, 8, "header does not match"),
    "flipped header checksum": (lambda d: flipped(d, AT[7] + 9), 7, 8, "header does not match"),
    "flipped payload": (lambda d: flipped(d, AT[7] + 50), 7, 8, "record does not match"),
    "hole": (lambda d: zeroed(d, AT[7], AT[10] + 20), 7, 11, "zeros where a record"),
    "zero padding": (lambda d: d + bytes(4096), 20, 20, "zeros where a record"),
    "text at the end": (lambda d: d + b"upload complete\n", 20, 20, "text where a record"),
    "huge claim": (
        lambda d: d[: AT[7]] + header_claiming(2**40) + d[AT[7] + 12 :],
        7,
        8,
        "needs 1099511627792 bytes",
    ),
    "cut gzip": (lambda d: stored_gzip(d)[: 15 + AT[7] + 50], 7, 20, "GZIP data.*cut short"),
    "gzip trailer": (
        lambda d: flipped(gzip.compress(d), -6 % len(gzip.compress(d))),
        20,
        20,
        "GZIP",
    ),
    "gzip flags": (lambda d: gzip.compress(d) + flipped(gzip.compress(b""), 3, 5), 20, 20, "GZIP"),
    "cut zlib": (lambda d: zlib.compress(d, 0)[: 7 + AT[7] + 50], 7, 20, "ZLIB data.*cut short"),
    "LFS pointer": (lambda d: POINTER, 0, 20, "Git LFS pointer.*git lfs pull"),
    "page": (lambda d: b"\n  <!DOCTYPE html><html>Not found</html>", 0, 20, "HTML.*fetch it again"),
}


@pytest.fixture
def sound(tmp_path):
    return Path(write(tmp_path / "sound", RECORDS)).read_bytes()


@pytest.fixture(params=DAMAGE)
def damaged(request, tmp_path, sound):
    make, first, after, words = DAMAGE[request.param]
    (tmp_path / "damaged").write_bytes(make(sound))
    return str(tmp_path / "damaged"), first, after, words


def salvaged(path, features=N, **options):
    """Returns the rows, the damage and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        source = fr.tfrecords(path, features, salvage=True)
        rows = [row for batch in fr.Loader(source, 4, **options) for row in batch.tolist()]
        said = [str(warning.message) for warning in caught]
        assert (len(source), source[:].tolist()) == (len(rows), sorted(rows) if options else rows)
    assert len(said) == len(caught)
    return sorted(rows) if options else rows, source.damage, said


@pytest.mark.parametrize("order", ORDERS)
def test_damage_is_an_error_with_its_place_in_numpy_and_tensorflow(damaged, order, access):
    path, first, _, words = damaged
    with pytest.raises(fr.DataError, match=words) as caught:
        rows_of(fr.Loader(fr.tfrecords(path, N), 4, **ORDERS[order]))
    assert (caught.value.path, caught.value.index, caught.value.offset) == (path, first, AT[first])
    with pytest.raises((tf.errors.DataLossError, fr.DataError), match=re.escape(str(caught.value))):
        rows_of(fr.tf.dataset(fr.Loader(fr.tfrecords(path, N), 4, **ORDERS[order])))


@pytest.mark.parametrize("order", ORDERS)
def test_salvage_gives_every_sound_record_and_reports_the_rest(damaged, order, access, capfd):
    path, first, after, words = damaged
    expected = [*range(first), *range(after, 20)]
    rows, (span,), (warning,) = salvaged(path, **ORDERS[order])
    assert rows == expected
    end = AT[after] if after < 20 else Path(path).stat().st_size
    size = None if "ZIP" in words or "ZLIB" in words else end - AT[first]
    assert span[:3] == (path, AT[first], size)
    assert re.search(words, span.problem)
    assert re.search(f"{path}: lost .* at byte {AT[first]}: .*{words}", warning)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loader = fr.Loader(fr.tfrecords(path, N, salvage=True), 4, **ORDERS[order])
        assert sorted(rows_of(fr.tf.dataset(loader))) == expected
    assert warning in capfd.readouterr().err + "".join(str(each.message) for each in caught)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("record", "key", "words"),
    [
        (b"\xff" * 9, None, "not a well-formed Example"),
        (example(other=1), "n", "is missing"),
        (example(n=1.5), "n", "holds Float values"),
        (example(n=[1, 2]), "n", "has 2 values"),
    ],
)
def test_a_record_that_is_sound_but_wrong_is_a_bad_row_and_no_damage(
    tmp_path, order, record, key, words
):
    path = write(tmp_path / "data", [*RECORDS[:7], record, *RECORDS[8:]])
    source = fr.tfrecords(path, N, salvage=True)
    loader = fr.Loader(source, 4, **ORDERS[order])
    with pytest.raises(fr.DataError, match=words) as caught:
        rows_of(loader)
    assert (caught.value.index, caught.value.offset, caught.value.key) == (7, AT[7], key)
    with pytest.raises(tf.errors.OpError, match=re.escape(str(caught.value))):
        rows_of(fr.tf.dataset(loader))
    with pytest.warns(fr.DataWarning, match=words):
        rows = rows_of(fr.Loader(source, 4, on_error="skip", **ORDERS[order]))
    assert (sorted(rows), source.damage) == ([*range(7), *range(8, 20)], [])


@pytest.mark.parametrize("order", ORDERS)
def test_a_cut_at_every_byte_and_a_flip_of_every_bit(tmp_path, order):
    records = [example(n=n) for n in range(3)]
    offsets, path = offsets_of(records), tmp_path / "data"
    sound = Path(write(path, records)).read_bytes()
    for at in range(len(sound)):
        hit = sum(offset <= at for offset in offsets) - 1
        cases = [(flipped(sound, at, bit), offsets[hit + 1]) for bit in range(8)]
        for number, (content, end) in enumerate(cases + [(sound[:at], at)] * (at not in offsets)):
            path = tmp_path / f"{at}-{number}"
            path.write_bytes(content)
            with pytest.raises(fr.DataError, match="again") as caught:
                rows_of(fr.Loader(fr.tfrecords(path, N), 2, **ORDERS[order]))
            error = caught.value
            assert (error.path, error.index, error.offset) == (str(path), hit, offsets[hit])
            rows, (span,), _ = salvaged(path, **ORDERS[order])
            assert rows == [n for n in range(3) if n < hit or (n > hit and end > at)]
            assert (span.offset, span.size) == (offsets[hit], end - offsets[hit])


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
def test_a_large_record_is_blamed_for_its_checksum_whatever_its_damage_does_to_it(
    tmp_path, on_error
):
    """Large records are parsed before they are checked."""
    records = [example(side=200) + example(raw=bytes([n]) * 40_000) for n in range(3)]
    sound, at = Path(write(tmp_path / "sound", records)).read_bytes(), offsets_of(records)
    for hit, byte in itertools.product((0, 1), range(12, 55)):
        (path := tmp_path / f"{hit}-{byte}").write_bytes(flipped(sound, at[hit] + byte, byte % 8))
        loader = fr.Loader(
            fr.tfrecords(path, fr.Raw("uint8", ("side", 200), key="raw")), 3, on_error=on_error
        )
        expected = (
            pytest.raises(fr.DataError) if on_error == "raise" else pytest.warns(fr.DataWarning)
        )
        with expected as caught:
            (batch,) = loader
        assert "does not match its checksum" in str(
            caught.value if on_error == "raise" else loader.errors
        )
        if on_error != "raise":
            assert len(batch) == 2 + (on_error == "replace")
            assert set(np.unique(batch)) == {0, 1, 2} - {hit}


def test_values_that_are_checksummed_as_they_become_floats_hide_no_damage(tmp_path):
    """A batch of over 4 MiB takes that path. "again" overlaps "a", and "other" is never read."""
    pixels = np.random.default_rng(0).integers(0, 256, (80, 2, 20_001), np.uint8)
    records = [example(a=a.tobytes(), other=b"other", b=b.tobytes()) for a, b in pixels]
    sound, at = Path(write(tmp_path / "sound", records)).read_bytes(), offsets_of(records)
    features = {
        name: fr.Raw("uint8", 20_001, key=key, dtype="float32")
        for name, key in {"b": "b", "a": "a", "again": "a"}.items()
    }
    (batch,) = fr.Loader(fr.tfrecords(tmp_path / "sound", features), 80)
    assert (batch["a"] == pixels[:, 0]).all()
    assert (batch["b"] == pixels[:, 1]).all()
    for byte in (100, 20_000, 30_000, 12 + records[7].rindex(b"other")):
        (path := tmp_path / f"{byte}").write_bytes(flipped(sound, at[7] + byte, 0))
        with pytest.raises(fr.DataError, match=r"record 7.* does not match its checksum"):
            list(fr.Loader(fr.tfrecords(path, features), 80))


def test_a_large_record_is_checked_on_each_side_of_a_zip(tmp_path):
    sound = write(tmp_path / "sound", [bytes(40_000)])
    (tmp_path / "damaged").write_bytes(flipped(Path(sound).read_bytes(), 20_000))
    for paths in itertools.permutations([sound, tmp_path / "damaged"]):
        with pytest.raises(fr.DataError, match=r"damaged: record 0 .* does not match its checksum"):
            fr.zip(*(fr.tfrecords(path, fr.Record()) for path in paths))[0]


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_wrong_bit_anywhere_in_a_record_that_is_checked_while_copied_is_caught(
    tmp_path, access, dtype
):
    """In batches of over 4 MiB. Values are read out of order, twice, and not at all."""
    rng = np.random.default_rng(0)
    values = rng.integers(256, size=(140, 3, 33_333), dtype=np.uint8)
    records = [
        b"".join(example(**{key: value.tobytes()}) for key, value in zip("abc", row, strict=True))
        + example(n=n)
        for n, row in enumerate(values)
    ]
    content, at = (
        bytearray(Path(write(tmp_path / "data", records)).read_bytes()),
        offsets_of(records),
    )
    size = len(records[1])
    edges = [edge + near for edge in range(0, size, 33_333 + 19) for near in range(0, 36, 5)]
    places = [*(place for place in edges if place < size), *rng.integers(size, size=30)]
    for row, place in enumerate(places, 50):
        content[at[row] + 12 + place] ^= 1 << row % 8
    (tmp_path / "data").write_bytes(content)
    features = tuple(fr.Raw("uint8", 33_333, key=key, dtype=dtype) for key in "cac")
    loader = fr.Loader(fr.tfrecords(tmp_path / "data", features), 140, on_error="skip")
    with pytest.warns(fr.DataWarning, match="checksum"):
        (batch,) = loader
    bad = range(50, 50 + len(places))
    assert [error.index for error in loader.errors] == list(bad)
    assert (np.stack(batch, 1) == np.delete(values, bad, 0)[:, [2, 0, 2]]).all()


def test_a_plan_of_version_1_still_salvages_and_frames_boxes(monkeypatch, capfd):
    # The file has v1.png in 3 records, whose one box has the label n. The second is damaged.
    monkeypatch.chdir(FIXTURES)
    _, boxes, labels, _ = tf.load_op_library(fr.tf.library_path()).fastread_batch_at(
        0,
        plan=Path("v1-salvage.plan").read_bytes(),
        loader=1,
        dtypes=[tf.uint8, tf.float32, tf.int64, tf.int64],
    )
    assert boxes.numpy().tolist() == [[[0.25, 0.0, 0.75, 0.5]]] * 2
    assert labels.numpy().tolist() == [[0], [2]]
    assert "v1-damaged.tfrecord: lost" in capfd.readouterr().err


def test_no_cut_or_flip_of_a_gzip_file_loses_a_row_in_silence(tmp_path):
    sound = Path(write(tmp_path / "sound", [example(n=n) for n in range(3)], "GZIP")).read_bytes()
    cuts = [sound[:at] for at in range(1, len(sound))]
    flips = [flipped(sound, at, bit) for at in range(len(sound)) for bit in range(8)]
    for number, content in enumerate(cuts + flips):
        (path := tmp_path / str(number)).write_bytes(content)
        try:
            assert rows_of(fr.Loader(fr.tfrecords(path, N), 2)) == [0, 1, 2]
            assert number >= len(cuts)  # The time in its header, for one, may be anything.
        except fr.DataError as error:
            assert error.path == str(path)  # noqa: PT017
        rows, damage, _ = salvaged(path)
        # Deflate copies what came before, so a wrong bit can repeat a small record whole.
        assert set(rows) <= {0, 1, 2}
        assert damage or rows == [0, 1, 2]


@pytest.mark.parametrize("seed", range(8))
def test_salvage_finds_what_is_left_after_many_accidents(tmp_path, seed):
    """Bytes are zeroed, overwritten, removed and put in. Each frame that is left is a row."""
    rng = random.Random(seed)
    records = [example(n=n, filler=rng.randbytes(rng.choice([0, 99, 9999]))) for n in range(300)]
    sound, at = Path(write(tmp_path / "sound", records)).read_bytes(), offsets_of(records)
    content = bytearray(sound)
    for place in sorted(rng.sample(range(0, len(sound) - 60_000, 60_000), 9), reverse=True):
        size = rng.choice([1, 13, 5_000, 30_000])
        new = rng.choice(
            [bytes(size), rng.randbytes(size), b"", content[place : place + size] + b"?"]
        )
        content[place : place + size] = new
    (tmp_path / "data").write_bytes(gzip.compress(content, 1) if seed % 2 else content)
    kept = [n for n in range(300) if sound[at[n] : at[n + 1]] in content]
    rows, damage, _ = salvaged(tmp_path / "data", shuffle=True)
    assert rows == kept
    assert sum(s.size for s in damage) + sum(at[n + 1] - at[n] for n in kept) == len(content)


@pytest.mark.parametrize(
    "harm",
    [
        lambda d, at: flipped(d, at + 1),
        lambda d, at: flipped(d, at + 10),
        lambda d, at: flipped(d, at + 500),
        lambda d, at: d[: at + 5_000],
        lambda d, at: zeroed(d, at + 5_000, len(d)),
    ],
)
def test_the_frames_inside_a_damaged_record_are_not_taken_for_rows(tmp_path, sound, harm):
    path = Path(write(tmp_path / "data", [b"first", sound]))
    path.write_bytes(harm(path.read_bytes(), 21))
    rows, (span,), _ = salvaged(path, fr.Record())
    assert (rows, span.offset) == ([b"first"], 21)


@pytest.mark.parametrize("verify", [True, False])
def test_salvage_does_not_trust_the_cache_about_a_record_that_has_rotted(tmp_path, sound, verify):
    path = tmp_path / "data"
    path.write_bytes(sound)
    assert len(fr.tfrecords(path, N, salvage=True)) == 20
    stamp = path.stat()
    path.write_bytes(flipped(sound, AT[10] + 50))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    source = fr.tfrecords(path, fr.Record(), salvage=True, verify=verify)
    with pytest.raises(fr.DataError, match="record 10 at byte"):
        list(fr.Loader(source, 4, shuffle=True))
    assert sorted(salvaged(path, shuffle=True)[0]) == [*range(10), *range(11, 20)]


def test_a_gzip_member_with_unknown_flags_is_reported_and_recovered(tmp_path, sound):
    (tmp_path / "data").write_bytes(flipped(gzip.compress(sound), 3, 7))
    rows, (span,), _ = salvaged(tmp_path / "data")
    assert (rows, "unknown flags" in span.problem) == (list(range(20)), True)


def test_a_job_that_was_killed_and_then_appended_to_loses_only_its_last_record(tmp_path, sound):
    for name, first, second in [
        ("plain", sound[: AT[7] + 50], sound[AT[8] :]),
        ("gzip", stored_gzip(sound)[: 15 + AT[7] + 50], gzip.compress(sound[AT[8] :])),
    ]:
        (tmp_path / name).write_bytes(first + second)
        assert salvaged(tmp_path / name)[0] == [*range(7), *range(8, 20)]


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
@pytest.mark.parametrize("order", ORDERS)
def test_salvaged_rows_can_be_sharded_resumed_picked_and_pickled(tmp_path, sound, order):
    (tmp_path / "a").write_bytes(zeroed(sound, AT[7], AT[10]))
    (tmp_path / "b").write_bytes(flipped(sound, 3))
    kept = [*range(7), *range(10, 20), *range(1, 20)]
    source = fr.tfrecords(f"{tmp_path}/[ab]", N, salvage=True, counts=[20, 20])
    ranks = [fr.Loader(source, 4, shard=(rank, 3), **ORDERS[order]) for rank in range(3)]
    assert sorted(row for rank in ranks for row in rows_of(rank)) == sorted(kept)

    loader, later = (
        fr.Loader(pickle.loads(pickle.dumps(source)), 5, **ORDERS[order]) for _ in "ab"
    )
    first = next(iter(loader)).tolist()
    later.load_state_dict(loader.state_dict())
    assert sorted(first + rows_of(later)) == sorted(kept)
    with pytest.raises(ValueError, match="data"):  # There, the same position is another row.
        fr.Loader(fr.tfrecords(source.paths, N), 5, **ORDERS[order]).load_state_dict(
            loader.state_dict()
        )

    picked = fr.zip(source.take([7, 17]), source.take([0, 1]))
    assert picked[:][0].tolist() == [10, 1]
    assert [(Path(span.path).name, span.offset) for span in picked.damage] == [
        ("a", AT[7]),
        ("b", 0),
    ]


def test_a_sound_file_is_scanned_once_and_again_if_it_decays(tmp_path, cache):
    path = Path(write(tmp_path / "data", [bytes(100_000)] * 20))
    assert fr.tfrecords(path, fr.Record(), salvage=True).damage == []
    before = bytes_read()
    assert len(fr.tfrecords(path, fr.Record(), salvage=True)) == 20
    assert bytes_read() - before < 100_000

    time = path.stat().st_mtime_ns
    path.write_bytes(flipped(path.read_bytes(), 500_500))
    os.utime(path, ns=(time, time))
    with pytest.raises(fr.DataError, match="make the source again"):
        fr.tfrecords(path, fr.Record(), salvage=True)[5]
    assert len(salvaged(path, fr.Record())[0]) == 19
    assert not list(cache.glob("*.sound"))


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_damage_is_listed_again_by_each_source_over_the_file(tmp_path, sound, pack):
    (tmp_path / "data").write_bytes(pack(flipped(sound, AT[7] + 50)))
    for _ in range(2):
        (span,) = fr.tfrecords(tmp_path / "data", N, salvage=True).damage
        assert (span.offset, span.size) == (AT[7], AT[8] - AT[7])


def test_many_spans_are_all_listed_but_give_few_warnings(tmp_path):
    frame = Path(write(tmp_path / "one", [example(n=1)])).read_bytes()
    (tmp_path / "data").write_bytes((frame + struct.pack("<I", 7)) * 1_000)
    rows, damage, said = salvaged(tmp_path / "data")
    assert (len(rows), len(damage)) == (1_000, 1_000)
    assert len(said) < 16


def test_repair_writes_the_sound_records_for_tensorflow_to_read(damaged, tmp_path, command):
    path, first, after, _ = damaged
    before, out = Path(path).read_bytes(), tmp_path / "out"
    report = command("verify", path, tmp_path / "sound", "--repair", out, "--json", status=1).json
    kind = {b"\x1f\x8b": "GZIP", b"\x78\x01": "ZLIB"}.get(before[:2], "")
    expected = RECORDS[:first] + RECORDS[after:]
    assert list(tf.data.TFRecordDataset(str(out / "damaged"), kind).as_numpy_iterator()) == expected
    assert (out / "sound").read_bytes() == (tmp_path / "sound").read_bytes()
    assert [(each["records"], len(each["lost"])) for each in report["repaired"]] == [
        (len(expected), 1),
        (20, 0),
    ]
    assert Path(path).read_bytes() == before
    command("verify", out)


@pytest.mark.parametrize(
    ("kind", "name", "repaired"),
    [("bzip2", "a.bz2", "a.gz"), ("XZ", "a", "a"), ("Zstandard", "a.b.zst", "a.b.gz")],
)
def test_repair_writes_gzip_in_place_of_a_compression_that_tensorflow_lacks(
    tmp_path, sound, command, kind, name, repaired
):
    (tmp_path / name).write_bytes(COMPRESSORS[kind](sound[:-1]))
    command("verify", tmp_path / name, "--repair", tmp_path / "out", status=1)
    assert gzip.decompress((tmp_path / "out" / repaired).read_bytes()) == sound[: AT[19]]


def test_repair_keeps_files_of_one_name_apart_and_replaces_nothing(tmp_path, sound, command):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part").write_bytes(sound[:-1])
    out = command("verify", f"{tmp_path}/*/part", "--repair", tmp_path / "out", status=1).out
    assert f"a/part: left out {AT[20] - AT[19] - 1} bytes at byte {AT[19]}" in out
    assert "wrote 38 sound records to 2 files" in out
    assert fr.count(f"{tmp_path}/out/*/part") == 38
    assert "exists" in command("verify", tmp_path / "a", "--repair", tmp_path / "a", status=2).err
    assert (
        "not a folder"
        in command("verify", tmp_path / "a", "--repair", tmp_path / "sound", status=2).err
    )
    assert (tmp_path / "a/part").read_bytes() == sound[:-1]
