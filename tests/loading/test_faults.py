"""When the machine fails under a loader, it ends in the right data or a clear error."""

import os
from pathlib import Path

import pytest
import tensorflow as tf
from processes import run_python
from support import ORDERS, N, example, numbered, rows_of, write

import fastread as fr


@pytest.mark.parametrize("options", ORDERS)
@pytest.mark.parametrize("framework", [iter, lambda loader: iter(fr.tf.dataset(loader))])
@pytest.mark.parametrize("fate", ["deleted", "renamed over", "overwritten"])
def test_a_file_that_is_replaced_while_read_fails_by_the_end_of_the_epoch(
    tmp_path, access, options, framework, fate
):
    (path,) = numbered(tmp_path, [100], filler=200_000)
    other = write(tmp_path / "other", (example(n=1, filler=bytes(200_000)) for _ in range(100)))
    assert os.path.getsize(other) == os.path.getsize(path)
    batches = framework(fr.Loader(fr.tfrecords(path, N), 4, threads=2, **options))
    next(batches)
    if fate == "overwritten":  # Every checksum still holds.
        with open(path, "r+b") as file:
            file.write(Path(other).read_bytes())
    else:
        os.remove(path) if fate == "deleted" else os.replace(other, path)
    with pytest.raises((fr.DataError, tf.errors.DataLossError), match="part-000"):
        rows_of(batches)


@pytest.mark.parametrize("mapped", "01")
def test_ten_thousand_shards_need_few_descriptors(tmp_path, mapped):
    for n in range(10_000):
        write(tmp_path / f"part-{n:05}", [b"%d" % n])
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        def check(source, **options):
            rows = [int(row) for batch in fr.Loader(source, 500, **options) for row in batch]
            assert sorted(rows) == list(range(10_000))
        source = fr.tfrecords(".", fr.Record())
        check(source)
        check(source, shuffle=True, window=100, threads=64)
        check(source, shuffle=True, threads=64)
        check(fr.tfrecords(".", fr.Record(), salvage=True))
    """
    run_python(code, cwd=tmp_path, FASTREAD_MMAP=mapped)


@pytest.mark.parametrize("stage", ["opening", "counting", "reading", "reading ahead"])
def test_ctrl_c_close_and_exit_do_not_wait_for_a_stalled_disk(tmp_path, faulty, stage):
    code = """
        source = fr.tfrecords(sys.argv[1], fr.Record())
        loader = fr.Loader(source, 2, shuffle=True, threads=2)
        stage = sys.argv[2]
        if stage != "opening":
            loader._engine().streams()
        batches = iter(loader)
        if stage.startswith("reading"):
            next(batches)
        time.sleep(0.3)
        stall_reads.value = 1
        if stage == "reading ahead":
            next(batches)
            loader.close()
            sys.exit(print("stopped"))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            for _ in batches:
                pass
        except KeyboardInterrupt:
            print("stopped")
    """
    assert faulty(code, *numbered(tmp_path, [100], filler=300_000), stage).stdout == "stopped\n"


def test_whichever_thread_cannot_start_the_result_is_right_or_a_clear_error(tmp_path, faulty):
    code = """
        outcomes = set()
        for options in ({}, {"shuffle": True}, {"shuffle": True, "window": 2}):
            for allowed in range(24):
                threads_left.value = allowed
                try:
                    source = fr.tfrecords(sys.argv[1:], fr.Int64(key="n"))
                    if allowed % 2:
                        assert source[[29, 0]].tolist() == [29, 0]
                    with fr.Loader(source, 7, threads=2, **options) as loader:
                        assert sorted(n for batch in loader for n in batch) == list(range(30))
                    outcomes.add("right")
                except RuntimeError as error:
                    assert "cannot start a thread" in str(error) and "ulimit" in str(error)
                    outcomes.add("refused")
        print(sorted(outcomes))
    """
    assert faulty(code, *numbered(tmp_path, [10, 20])).stdout == "['refused', 'right']\n"


def test_counting_fails_without_threads_leaves_none_running_and_works_later(tmp_path, faulty):
    code = """
        source = fr.tfrecords(sys.argv[1:], fr.Int64(key="n"))
        before = len(os.listdir("/proc/self/task"))
        for allowed in range(3):  # Two files are opened on three threads.
            threads_left.value = allowed
            try:
                len(source)
            except RuntimeError as error:
                print("cannot start a thread" in str(error))
        while len(os.listdir("/proc/self/task")) > before:  # A joined thread is listed briefly.
            time.sleep(0.01)
        threads_left.value = 100
        print(len(source))
    """
    assert faulty(code, *numbered(tmp_path, [10, 20])).stdout.split() == [*["True"] * 3, "30"]


def test_a_batch_that_memory_cannot_hold_is_refused_and_a_smaller_one_works(tmp_path):
    code = """
        import resource
        source = fr.tfrecords(sys.argv[1], fr.Int64((2**21,), key="n", pad=0))
        resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
        try:
            next(iter(fr.Loader(source, 260, threads=2)))
        except MemoryError as error:
            print(error)
        print(next(iter(fr.Loader(source, 2, threads=2)))[:, 0])
    """
    out = run_python(code, *numbered(tmp_path, [1000]), OPENBLAS_NUM_THREADS="1").stdout
    assert "of memory; use a smaller batch" in out
    assert out.endswith("[0 1]\n")


def test_forks_while_threads_are_busy_leave_both_sides_with_the_right_rows(tmp_path):
    code = """
        import threading, warnings
        warnings.simplefilter("ignore")
        source = fr.tfrecords(sys.argv[1:], fr.Int64(key="n"), salvage=True)
        def whole(loader):
            return sorted(n for batch in loader for n in batch) == list(range(600))
        results, stop = [], threading.Event()
        busy = fr.Loader(source, 7, shuffle=True, threads=4)
        def read():
            while not stop.is_set():
                results.append(whole(busy))
        thread = threading.Thread(target=read)
        thread.start()
        for _ in range(30):
            if (child := os.fork()) == 0:
                os._exit(0 if whole(busy) else 1)
            assert os.waitpid(child, 0)[1] == 0
        stop.set()
        thread.join()
        assert results and all(results)
    """
    run_python(code, *numbered(tmp_path, [200] * 3, "GZIP"))
