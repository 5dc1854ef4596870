"""Packs and lengths with bad documents, a changed or damaged cache, and slow storage."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import bytes_read
from support import example, flipped, offsets_of, sequence_example, write

import fastread as fr

TOKENS = {"tokens": fr.Int64((None,), dtype="int16")}
EITHER_WAY = pytest.mark.parametrize("split", [False, True])
RECORDS = [example(tokens=[n] * 4) for n in range(1, 41)]


def tokens_of(batches):
    return sorted(t for batch in batches for t in batch["tokens"][batch["segment_ids"] > 0])


def rewrite(path, content):
    """Changes a file so that no cache can tell."""
    stamp = os.stat(path)
    with open(path, "r+b") as file:
        file.write(content)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))


@pytest.fixture
def damaged(tmp_path):
    """Record 7 fails its checksum."""
    path = Path(write(tmp_path / "data", RECORDS))
    path.write_bytes(flipped(path.read_bytes(), offsets_of(RECORDS)[7] + 20))
    return path


def test_features_of_unequal_length_are_named_with_their_record(tmp_path):
    path = write(tmp_path / "data", [example(a=[1, 2], b=[3] * (2 + (n > 4))) for n in range(9)])
    source = fr.tfrecords(path, dict.fromkeys("ab", fr.Int64((None,))))
    with pytest.raises(fr.DataError, match=r'data: record 5 .*"b" has 3 values and "a" has 2'):
        source.pack(8)


def test_a_wrong_key_or_file_is_reported_by_the_scan(tmp_path):
    source = fr.tfrecords(write(tmp_path / "data", RECORDS), {"token": fr.Int64((None,))})
    for call in (lambda: source.pack(8), lambda: source.lengths("token")):
        with pytest.raises(fr.DataError, match='"token" is in none of 40 records'):
            call()
    steps = write(tmp_path / "steps", [sequence_example({}, {"tokens": [1, 2]})])
    with pytest.raises(fr.DataError, match=r'which have "tokens" \(a Sequence\)'):
        fr.tfrecords(steps, TOKENS).pack(8)
    with pytest.raises(fr.DataError, match="text: record 0"):
        fr.tfrecords(write(tmp_path / "text", [b"not an Example"] * 3), TOKENS).pack(8)


@EITHER_WAY
def test_an_unreadable_document_is_a_bad_row_of_its_own(damaged, split):
    source = fr.tfrecords(damaged, TOKENS)
    for call in (lambda: source.lengths("tokens"), lambda: source.pack(8, split=split)[:]):
        with pytest.raises(fr.DataError, match=r"data: record 7 .*checksum"):
            call()
    loader = fr.Loader(source.pack(8, split=split), 4, on_error="skip", max_errors=1)
    with pytest.warns(fr.DataWarning, match="record 7"):
        assert tokens_of(loader) == [n for n in range(1, 41) if n != 8 for _ in range(4)]


def test_salvage_warns_through_a_pack(damaged):
    with pytest.warns(fr.DataWarning):
        packs = fr.tfrecords(damaged, TOKENS, salvage=True).pack(8)
    assert len(tokens_of([packs[:]])) == 39 * 4
    assert len(packs.damage) == 1


@pytest.mark.parametrize("size", [4, 2000])
def test_a_value_that_does_not_fit_costs_its_pack_and_says_so(tmp_path, size):
    records = [example(tokens=[1] * (size - 1) + [2**20]), example(tokens=[2] * 3)]
    packs = fr.tfrecords(write(tmp_path / "data", records), TOKENS).pack(size // 9 + 7)
    problem = r'pack \d+, with all its 2 documents, is bad: .*record 0 .*"tokens" has the value'
    with pytest.raises(fr.DataError, match=problem) as raised:
        packs[-1]
    assert raised.value.index == 0
    loader = fr.Loader(packs, 4, on_error="skip", max_errors=5)
    with pytest.warns(fr.DataWarning) as warned:
        assert 2 not in tokens_of(loader)
    assert any("with all its 2 documents" in str(each.message) for each in warned)


@EITHER_WAY
def test_a_second_source_reads_no_record_to_pack(tmp_path, cache, monkeypatch, split):
    monkeypatch.setenv("FASTREAD_MMAP", "0")
    path = write(tmp_path / "data", [example(tokens=[1] * 3, filler=bytes(50_000))] * 40)
    assert fr.tfrecords(path, TOKENS).lengths("tokens").tolist() == [3] * 40
    before = bytes_read()
    assert len(fr.tfrecords(path, TOKENS).pack(6, split=split)) == 20
    assert bytes_read() - before < 50_000
    suffixes = sorted(entry.suffix for entry in (cache / "packs").iterdir())
    assert suffixes == [".lengths", ".split" if split else ".whole"]


def test_files_that_change_are_measured_again(tmp_path):
    for sizes in ([1, 2], [2, 1], [3, 3, 3]):
        path = write(tmp_path / "data", [example(tokens=[1] * n) for n in sizes])
        (tmp_path / "file").write_bytes(bytes(sum(sizes)))
        assert fr.tfrecords(path, TOKENS).lengths("tokens").tolist() == sizes
        files = fr.files([tmp_path / "file"], {"tokens": fr.Raw("uint8", (None,))})
        assert files.lengths("tokens").tolist() == [sum(sizes)]


@pytest.mark.parametrize("size", [2, 2000])
def test_a_change_that_the_cache_cannot_see_is_noticed_by_reading(tmp_path, size):
    def content(tokens):
        records = [*RECORDS, example(tokens=tokens), *RECORDS]
        return Path(write(tmp_path / "scratch", records)).read_bytes()

    path = tmp_path / "data"
    path.write_bytes(content([300] * size))
    fr.tfrecords(path, TOKENS).pack(8)
    rewrite(path, content([99] * 2 * size))
    with pytest.raises(fr.DataError, match=r"record 40 .*no longer has the length"):
        list(fr.Loader(fr.tfrecords(path, TOKENS).pack(8), 4, on_error="skip"))
    assert tokens_of([fr.tfrecords(path, TOKENS).pack(8)[:]]).count(99) == 2 * size


def test_a_huge_document_is_read_once_and_then_in_parts_that_are_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTREAD_MMAP", "0")
    path = Path(write(tmp_path / "data", [example(tokens=np.arange(200_000) % 128)]))
    packs = fr.tfrecords(path, TOKENS).pack(1000)
    before = bytes_read()
    assert sum(len(batch["tokens"]) for batch in fr.Loader(packs, 8, shuffle=True)) == 200
    assert bytes_read() - before < 10 * 200_000
    rewrite(path, flipped(path.read_bytes(), 100_500))
    with pytest.raises(fr.DataError, match=r"record 0 .*has changed"):
        packs[100]


def test_a_huge_document_that_cannot_be_divided_needs_a_temporary_folder(tmp_path, monkeypatch):
    path = write(tmp_path / "data", [example(tokens=[b"a"] * 2000)])
    packs = fr.tfrecords(path, {"tokens": fr.Category((None,), vocabulary=["a"])}).pack(10)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(fr.DataError, match=r"missing: pack decodes long documents.*TMPDIR"):
        packs[3]
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert tokens_of([packs[:]]) == [1] * 2000


@EITHER_WAY
@pytest.mark.parametrize("at", [0, 8, 12, 16, 24, 32, 39, -1, None])
def test_a_damaged_cache_costs_only_time(tmp_path, cache, split, at):
    path = write(tmp_path / "data", RECORDS)
    expected = fr.tfrecords(path, TOKENS).pack(10, split=split)[:]["tokens"]
    for entry in (cache / "packs").iterdir():
        content = entry.read_bytes()
        entry.write_bytes(content[:50] if at is None else flipped(content, at % len(content)))
    again = fr.tfrecords(path, TOKENS).pack(10, split=split)
    np.testing.assert_array_equal(again[:]["tokens"], expected)


@EITHER_WAY
@pytest.mark.parametrize("entry", [0, 1])
def test_a_cache_that_is_cut_while_in_use_is_an_error(tmp_path, cache, split, entry):
    packs = fr.tfrecords(write(tmp_path / "data", RECORDS), TOKENS).pack(10, split=split)
    os.truncate(sorted((cache / "packs").iterdir(), key=lambda path: path.suffix)[entry], 0)
    with pytest.raises(fr.DataError, match="make the source again"):
        packs[:]


def test_packing_needs_no_cache_and_deletes_only_entries_long_unused(tmp_path, cache):
    source = fr.tfrecords(write(tmp_path / "data", RECORDS), TOKENS)
    (cache / "packs").write_text("not a folder")
    assert len(tokens_of([source.pack(10)[:]])) == 160
    (cache / "packs").unlink()
    source.pack(10)
    (cache / "packs/notes").touch()
    for entry in (cache / "packs").iterdir():
        os.utime(entry, (1, 1))
    source.pack(10, split=True)
    assert sorted(e.suffix for e in (cache / "packs").iterdir()) == ["", ".lengths", ".split"]


def test_a_process_waits_for_another_scan_with_progress_and_stops_at_ctrl_c(tmp_path, cache):
    path = write(tmp_path / "data", RECORDS)
    len(fr.tfrecords(path, TOKENS))
    code = """import signal, sys, fastread as fr
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    fr.tfrecords(sys.argv[1], fr.Record()).lengths("tokens")
except KeyboardInterrupt:
    print("interrupted")"""
    ours, theirs = pty.openpty()
    with open(cache / "scan.lock", "w") as lock, open(ours, "rb", buffering=0) as terminal:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        options = {"stderr": theirs, "env": {**os.environ, "TERM": "xterm"}, "text": True}
        command = [sys.executable, "-c", code, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as waiter:
            os.close(theirs)
            shown = b""
            while b"Measuring rows" not in shown:
                os.utime(cache / "scan.lock")
                shown += terminal.read(4096)
            waiter.send_signal(signal.SIGINT)
            assert waiter.stdout.read() == "interrupted\n"


def test_documents_on_slow_storage_are_read_ahead(tmp_path, faulty):
    records = (example(tokens=[n] * (1 + n % 5), filler=bytes(9000)) for n in range(900))
    code = """
        import json
        packs = fr.tfrecords(sys.argv[1], {"tokens": fr.Int64((None,))}).pack(6).select("tokens")
        def rows():
            return np.concatenate(list(fr.Loader(packs, 50, shuffle=True, seed=1, threads=2)))
        warm = rows()
        time.sleep(0.2)
        read_delay_us.value = 30_000
        same = bool((rows() == warm).all())
        print(json.dumps([same, most_slow_reads_at_once.value, slow_reads_by_workers.value]))
    """
    same, at_once, by_workers = json.loads(faulty(code, write(tmp_path / "data", records)).stdout)
    assert (same, by_workers) == (True, 0)
    assert at_once > 16
