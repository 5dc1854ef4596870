"""Writer("name@N"): the shards appear together, or not at all."""

import contextlib
import errno
import fcntl
import itertools
import os
import shutil

import pytest
import tensorflow as tf
from processes import peak_mib_of, run_python
from support import ROOT

import fastread as fr

OLD, NEW = list(range(6)), list(range(100, 106))


def write(spec, numbers, **options):
    with fr.Writer(spec, **options) as writer:
        writer.write_batch({"n": numbers})


def read(spec):
    return sorted(fr.tfrecords(spec, fr.Int64(key="n"))[:].tolist())


def whole_readings(folder, *specs):
    """What each way to name a set reads, of those that do not refuse."""
    found = []
    for spec in ("", "a-*", "**/*", *specs):
        with contextlib.suppress(FileNotFoundError, ValueError):
            found.append(fr.tfrecords(folder / spec, fr.Int64(key="n")))
    return [sorted(source[:].tolist()) for source in found]


@pytest.mark.parametrize(
    ("spec", "name", "compression"),
    [
        ("a@3", "a-0000{}-of-00003", ""),
        ("a@3.tfrecord.gz", "a-0000{}-of-00003.tfrecord.gz", "GZIP"),
        ("a.tfrecord@3", "a.tfrecord-0000{}-of-00003", ""),
        ("me@a.zlib@003", "me@a.zlib-0000{}-of-00003", "ZLIB"),
    ],
)
@pytest.mark.parametrize("count", [0, 2, 7])
def test_records_are_dealt_in_turn(tmp_path, spec, name, compression, count):
    records = [b"%d" % n for n in range(count)]
    with fr.Writer(tmp_path / spec) as writer:
        for record in records:
            writer.write(record)
        assert all(name.startswith(".") for name in os.listdir(tmp_path))
    assert sorted(os.listdir(tmp_path)) == [name.format(n) for n in range(3)]
    for n in range(3):
        shard = tf.data.TFRecordDataset(str(tmp_path / name.format(n)), compression)
        assert list(shard.as_numpy_iterator()) == records[n::3]
    assert fr.count(tmp_path / spec) == fr.count(tmp_path) == count


def test_other_names_with_an_at_sign_are_one_file(tmp_path):
    (tmp_path / "run@2").mkdir()
    for name in ("me@example.org", "a@2x.tfrecord", "a@0", "run@2/a"):
        write(tmp_path / name, OLD)
        assert (tmp_path / name).is_file()
    write(tmp_path / "b@2", OLD, sharded=False)
    write(tmp_path / "b@2", NEW)
    assert (read(tmp_path / "b@2"), list(tmp_path.glob("b-*"))) == (NEW, [])
    with pytest.raises(ValueError, match=r"over 99,999 shards.*sharded=False"):
        fr.Writer(tmp_path / "c@20240131")
    with pytest.raises(ValueError, match="no number of shards"):
        fr.Writer(tmp_path / "c", sharded=True)


@pytest.mark.parametrize(("old", "how"), [(0, "rename"), (3, "rename"), (2, "rename"), (0, "copy")])
def test_a_writer_that_is_killed_at_any_step_leaves_no_set_that_looks_whole(tmp_path, old, how):
    for name in ("tries", "tmp"):
        (tmp_path / name).mkdir()
    program = (ROOT / "tests/programs/killed_writer.py").read_text()
    run_python(program, tmp_path / "tries", old, how, imports=False, TMPDIR=str(tmp_path / "tmp"))
    outcomes = []
    for folder in sorted((tmp_path / "tries").iterdir()):
        readings = whole_readings(folder, "a@3", "a@2")
        assert readings in ([], [OLD] * 4, [NEW] * 4), folder
        outcomes.append(readings[0] if readings else None)
        if how == "rename":  # The next writer brings the old set back, and clears the rest away.
            fr.Writer(folder / "a@5").discard()
            expected = readings or ([OLD] * 4 if old else [])
            assert whole_readings(folder, "a@3", "a@2") == expected
            assert not [p for p in folder.glob(".*") if p.is_dir() or p.suffix == ".lock"]
    assert [key for key, _ in itertools.groupby(outcomes)] == [OLD] * bool(old) + [None, NEW]


@pytest.mark.parametrize("call", ["replace", "fsync"])
def test_an_error_at_any_step_of_the_swap_brings_the_old_set_back(tmp_path, monkeypatch, call):
    write(tmp_path / "a@3", OLD)
    real = getattr(os, call)
    for step in itertools.count():
        calls = itertools.count()

        def failing(*args, step=step, calls=calls):
            if next(calls) == step:
                raise OSError(errno.EIO, "the disk failed")
            real(*args)

        monkeypatch.setattr(os, call, failing)
        with contextlib.suppress(OSError):
            write(tmp_path / "a@3", NEW)
            break
        assert (read(tmp_path), len(os.listdir(tmp_path))) == (OLD, 3)
    assert (step > 3, read(tmp_path), len(os.listdir(tmp_path))) == (True, NEW, 3)


def test_the_old_shards_are_gone_from_the_disk_before_a_new_one_arrives(tmp_path, monkeypatch):
    write(tmp_path / "a@2", OLD)
    events, replace = [], os.replace

    def replacing(source, target):
        if str(tmp_path) in map(os.path.dirname, (source, target)):
            events.append("in" if os.path.dirname(target) == str(tmp_path) else "out")
        replace(source, target)

    def syncing(descriptor):
        if os.path.samestat(os.fstat(descriptor), tmp_path.stat()):
            events.append("sync")

    monkeypatch.setattr(os, "replace", replacing)
    monkeypatch.setattr(os, "fsync", syncing)
    write(tmp_path / "a@2", NEW)
    assert events == ["out", "out", "sync", "in", "in", "sync"]
    events.clear()
    write(tmp_path / "a@2", OLD, durable=False)
    assert (events, read(tmp_path)) == (["out", "out", "in", "in"], OLD)


def test_a_second_writer_of_one_name_is_refused(tmp_path):
    with fr.Writer(tmp_path / "a@2") as writer:
        writer.write_batch({"n": OLD})
        with pytest.raises(FileExistsError, match=r"another Writer.*a@3"):
            fr.Writer(tmp_path / "a@3")
        other = run_python("fr.Writer(sys.argv[1])", tmp_path / "a@2", check=False)
        assert "another Writer" in other.stderr
        write(tmp_path / "b@2", NEW)
    assert (read(tmp_path / "a@2"), read(tmp_path / "b@2")) == (OLD, NEW)


def test_without_locks_the_earlier_of_two_writers_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: os.close(-1))  # It raises OSError.
    first = fr.Writer(tmp_path / "a@2")
    first.write_batch({"n": OLD})
    with fr.Writer(tmp_path / "a@2") as second:
        second.write_batch({"n": NEW})
        with pytest.raises(OSError, match="a@2"):
            first.close()
    assert (read(tmp_path), len(os.listdir(tmp_path))) == (NEW, 2)


def test_a_set_with_another_count_is_removed_only_when_asked(tmp_path):
    write(tmp_path / "a@2", OLD)
    write(tmp_path / "a@2.gz", OLD)
    write(tmp_path / "a@3", NEW)
    assert (read(tmp_path / "a@2"), read(tmp_path / "a@3")) == (OLD, NEW)
    with pytest.raises(ValueError, match="two sets of one name"):
        read(tmp_path / "a-*")
    write(tmp_path / "a@1", NEW, remove_stale=True)
    shutil.move(tmp_path / "a-00000-of-00001", tmp_path / "kept")
    assert sorted(os.listdir(tmp_path)) == ["a-00000-of-00002.gz", "a-00001-of-00002.gz", "kept"]


def test_replaced_shards_keep_their_permissions(tmp_path):
    write(tmp_path / "a@2", OLD)
    for path, mode in zip(sorted(tmp_path.iterdir()), (0o600, 0o640), strict=True):
        path.chmod(mode)
    write(tmp_path / "a@2", NEW)
    assert [path.stat().st_mode & 0o777 for path in sorted(tmp_path.iterdir())] == [0o600, 0o640]


@pytest.mark.parametrize(
    "script",
    [
        "w = fr.Writer(sys.argv[1]); w.write(b'new')",
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "with fr.Writer(sys.argv[1], threads=3) as w:\n"
        "    try: w.write_batch({'x': np.zeros((9000, 100))})\n"
        "    except OSError: pass",
    ],
)
def test_a_set_that_is_never_closed_or_fills_the_disk_leaves_the_old_one(tmp_path, script):
    write(tmp_path / "a@2", OLD)
    done = run_python(script, tmp_path / "a@2", check=False)
    assert (done.returncode, "a@2' was not written" in done.stderr) == (1, True)
    assert (read(tmp_path), len(os.listdir(tmp_path))) == (OLD, 2)


def test_an_interrupted_batch_fails_the_writer_and_leaves_nothing(tmp_path):
    code = """
        import signal
        rows = np.broadcast_to(np.arange(100_000), (100_000, 100_000))
        writer = fr.Writer(sys.argv[1], threads=2)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            writer.write_batch({"x": rows})
        except KeyboardInterrupt:
            writer.close()
    """
    assert "earlier error" in run_python(code, tmp_path / "a@2.gz", check=False).stderr
    assert not os.listdir(tmp_path)


def test_thousands_of_compressed_shards_need_few_descriptors_and_little_memory(tmp_path):
    setup = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))"
    work = """
        with fr.Writer(sys.argv[1], threads=2) as writer:
            writer.write_batch({"n": np.arange(4000), "filler": [bytes(20_000)] * 4000})
    """
    assert peak_mib_of(setup, work, tmp_path / "a@2000.gz") < 100
    assert read(tmp_path) == list(range(4000))
