"""Reading ahead of the workers, from files whose every read waits."""

import json
import os
from pathlib import Path

import pytest
from array_files import write_array
from processes import run_python
from support import example, numbered

SOURCES = """
    import json, threading
    folder, kind = sys.argv[1:3]
    number = fr.Raw("int64", ())
    files = fr.files([f"{folder}/files/{n}" for n in range(600)], number)
    records = fr.tfrecords(f"{folder}/part-*", fr.Int64(key="n"))
    source = {
        "files": files,
        "records": records,
        "chunks": fr.array_records(f"{folder}/chunks", fr.Int64(key="n")),
        "concat": fr.concat(files.take(range(300)), records.take(range(300, 600))),
        "zip": fr.zip(files, records).map(lambda row, _: row[0] + 1000 * (row[0] - row[1])),
    }[kind]
    len(source)
    def rows(**options):
        global loader
        loader = fr.Loader(source, 50, shuffle=True, threads=2, **options)
        return np.concatenate(list(loader)).tolist()
    def read_threads():
        tasks = os.listdir("/proc/self/task")
        return sum(open(f"/proc/self/task/{t}/comm").read() == "fastread-read\\n" for t in tasks)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    numbered(folder, [250, 350], filler=20_000)
    write_array(folder / "chunks", (example(n=n) for n in range(600)))
    (folder / "files").mkdir()
    for n in range(600):
        (folder / f"files/{n}").write_bytes(n.to_bytes(8, "little"))
    return folder


@pytest.fixture
def run(faulty, folder):
    def run(code, kind="records"):
        indented = "".join(f"    {line}" for line in SOURCES.splitlines(keepends=True))
        return json.loads(faulty(indented + code, folder, kind).stdout)

    return run


@pytest.mark.parametrize("kind", ["files", "records", "chunks", "concat", "zip"])
def test_many_reads_are_in_flight_and_no_worker_makes_one(run, kind):
    code = """
        warm = rows(epochs=2)
        loader.close()
        time.sleep(0.2)
        read_delay_us.value = 30_000
        slow = rows(epochs=2)
        counts = most_slow_reads_at_once.value, slow_reads_by_workers.value
        print(json.dumps([warm, slow, *counts, loader.stats()["bottleneck"]]))
    """
    warm, slow, at_once, by_workers, bottleneck = run(code, kind)
    assert sorted(slow) == sorted([*range(600)] * 2)
    assert slow == warm
    assert at_once > 32
    assert (by_workers, bottleneck) == (0, "storage")


def test_storage_that_turns_slow_is_noticed_and_so_is_its_end(run):
    code = """
        loader = fr.Loader(source, 50, shuffle=True, threads=2, epochs=None)
        batches = iter(loader)
        def waits_over(steps):
            before = loader.stats()["stage_seconds"]["storage"]
            for _ in range(steps):
                next(batches)
            return loader.stats()["stage_seconds"]["storage"] != before
        next(batches)
        read_delay_us.value = 1_000
        noticed = any(waits_over(1) for _ in range(2_000))
        read_delay_us.value = 0
        print(json.dumps([noticed, any(not waits_over(24) for _ in range(2_000))]))
    """
    assert run(code) == [True, True]


@pytest.mark.parametrize("threads_left", [3, 8])
def test_a_limit_on_threads_only_slows_the_read(run, threads_left):
    code = f"""
        loader = fr.Loader(source, 50, threads=1)
        batches = iter(loader)
        read_delay_us.value = 200
        threads_left.value = {threads_left}
        found = [int(n) for _ in range(12) for n in next(batches)]
        print(json.dumps([found, read_threads()]))
    """
    found, threads = run(code, "files")
    assert found == list(range(600))
    assert threads < threads_left


def test_a_batch_that_is_larger_than_memory_is_still_read(run):
    code = """
        read_delay_us.value = 200
        loader = fr.Loader(source, 300, shuffle=True, memory=2**20)  # A batch reads 6 MB.
        print(json.dumps(sorted(np.concatenate(list(loader)).tolist())))
    """
    assert run(code) == list(range(600))


def test_a_file_that_cannot_be_read_ahead_is_reported_at_its_row(run):
    code = """
        paths = [f"{folder}/files/{n}" for n in range(90, 150)] + [f"{folder}/files/absent"]
        read_delay_us.value = 500
        batches, found = iter(fr.Loader(fr.files(paths, number), 10)), []
        try:
            for batch in batches:
                found += batch.tolist()
        except fr.DataError as error:
            print(json.dumps([found, str(error)]))
    """
    found, message = run(code)
    assert found == list(range(90, 150))
    assert "files/absent" in message
    assert "No such file" in message


def test_workers_take_no_page_fault_that_goes_to_storage(tmp_path):
    (path,) = numbered(tmp_path, [400], filler=200_000)
    code = """
        import glob, time
        def major_faults(kind):
            tasks = [open(path).read() for path in glob.glob("/proc/self/task/*/stat")]
            return sum(int(task.split(")")[1].split()[9]) for task in tasks if kind in task)
        def bytes_from_storage():
            return int(open("/proc/self/io").read().split("\\nread_bytes:")[1].split()[0])
        list(fr.Loader(fr.tfrecords(sys.argv[1], fr.Int64(key="n")), 20, shuffle=True))
        while sys.argv[1] in open("/proc/self/maps").read():
            time.sleep(0.01)  # That loader has paged the engine in, and is about to unmap the file.
        file = os.open(sys.argv[1], os.O_RDONLY)
        os.fsync(file)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        before = bytes_from_storage()
        loader = fr.Loader(fr.tfrecords(sys.argv[1], fr.Int64(key="n")), 20, shuffle=True)
        assert sorted(np.concatenate(list(loader))) == list(range(400))
        print(bytes_from_storage() - before, major_faults("fastread-work"))
    """
    read, faults = map(int, run_python(code, path, FASTREAD_MMAP="1").stdout.split())
    if read < os.path.getsize(path) / 2:
        pytest.skip(f"the file system of {Path(path).parent} keeps its files in memory")
    assert faults < 10  # Without reading ahead, each of the 400 rows takes one.
