"""Processes share one `Loader(cache=)`, survive each other's death, and leave nothing behind."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pictures import picture
from PIL import Image
from processes import eventually, run_python

import fastread as fr

IMAGES, SIDE = 24, 300
IMAGE_BYTES = SIDE * SIDE * 3

# For each line of its input, it reads one loop and prints its statistics.
RANK = """
import json, sys, fastread as fr
folder, options = sys.argv[1], json.loads(sys.argv[2])
source = fr.files(folder + "/*.bmp", fr.Image())
print("{}", flush=True)
sys.stdin.readline()
loader = fr.Loader(source, 2, **options)
while True:
    with loader:
        list(loader)
    print(json.dumps(loader.stats()), flush=True)
    if not sys.stdin.readline():
        break
"""


@pytest.fixture(scope="module")
def pictures():
    first = np.array(picture(SIDE, SIDE))
    return np.stack([first + np.uint8(n) for n in range(IMAGES)])


@pytest.fixture
def folder(tmp_path, pictures):
    for number, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(tmp_path / f"{number:02}.bmp")
    return tmp_path


@pytest.fixture
def size():
    """A size that no other segment on this machine has."""
    return 2**25 + int.from_bytes(os.urandom(3), "little")


def segments(size):
    """The kernel's rows for the System V segments of that size."""
    names, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
    found = [dict(zip(names, row, strict=True)) for row in rows]
    return [each for each in found if int(each["size"]) == size]


@pytest.fixture
def start():
    """Starts a process for each of these dicts of options. None has made its loader yet."""
    with contextlib.ExitStack() as stack:

        def start(folder, *options, **environment):
            ranks = []
            for each in options:
                rank = subprocess.Popen(
                    [sys.executable, "-c", RANK, folder, json.dumps(each)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={**os.environ, **environment},
                    bufsize=0,
                )
                ranks.append(stack.enter_context(rank))
                stack.callback(rank.kill)
            for rank in ranks:
                rank.stdout.readline()
            return ranks

        yield start


def run_loops(*ranks):
    for rank in ranks:
        rank.stdin.write(b"\n")
    return [json.loads(rank.stdout.readline()) for rank in ranks]


def whole_loader(folder, size):
    return fr.Loader(fr.files(f"{folder}/*.bmp", fr.Image()), IMAGES, threads=1, cache=size)


def test_ranks_that_start_at_once_fill_one_cache_that_ends_with_the_last(
    start, folder, pictures, size
):
    ranks = start(folder, *({"cache": size, "shard": (rank, 3)} for rank in range(3)))
    run_loops(*ranks)
    (segment,) = segments(size)
    assert (segment["nattch"], segment["perms"][-3:]) == ("3", "600")

    ranks[0].stdin.close()
    ranks[1].kill()
    assert (ranks[0].wait(), ranks[1].wait()) == (0, -signal.SIGKILL)
    loader = whole_loader(folder, size)
    ranks[2].kill()
    ranks[2].wait()
    assert np.array_equal(*loader, pictures)
    assert loader.stats()["cache_misses"] == 0
    # Ranks prefetch each other's rows of the next epoch, and two may add one image at once.
    assert IMAGES <= loader.stats()["cache_bytes"] // IMAGE_BYTES < 2 * IMAGES
    del loader
    assert eventually(lambda: not segments(size))


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_nothing_is_left_when_the_only_process_ends(start, folder, size, ending):
    (rank,) = start(folder, {"cache": size})
    run_loops(rank)
    assert int(segments(size)[0]["rss"]) > IMAGES * IMAGE_BYTES
    rank.kill() if ending == "kill" else rank.stdin.close()
    rank.wait()
    assert not segments(size)


def test_a_rank_that_is_killed_while_it_writes_spoils_nothing(start, folder, pictures, size):
    for attempt in range(20):
        loader = whole_loader(folder, size + attempt)
        (rank,) = start(folder, {"cache": size + attempt})
        rank.stdin.write(b"\n")
        # Room is taken just before an image is written.
        while not (taken := loader.stats()["cache_bytes"]) and rank.poll() is None:
            time.sleep(1e-5)
        rank.kill()
        assert taken
        rank.wait()
        with loader:
            assert np.array_equal(*loader, pictures)
        assert np.array_equal(*loader, pictures)
        if loader.stats()["cache_bytes"] // IMAGE_BYTES > IMAGES:
            return  # An entry was left unfinished.
    pytest.skip("no kill came in the middle of a write")


def test_other_files_or_another_size_get_a_cache_of_their_own(folder, size):
    loader = whole_loader(folder, size)
    list(loader)
    some = fr.files(f"{folder}/0*.bmp", fr.Image())
    assert fr.Loader(some, 1, cache=size).stats()["cache_bytes"] == 0
    assert whole_loader(folder, size + 1).stats()["cache_bytes"] == 0
    part = loader.source.take(slice(5)).with_features(fr.Image(8))
    assert fr.Loader(part, 1, cache=size).stats()["cache_bytes"] > 0


def test_ranks_with_files_of_their_own_share_too(folder, size, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    loaders = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        loaders.append(fr.Loader(fr.files(f"{folder}/{rank}*.bmp", fr.Image()), 1, cache=size))
    assert len(segments(size)) == 1


def test_a_forked_child_fills_its_parents_cache(folder, size):
    code = """
        loader = fr.Loader(fr.files(sys.argv[1] + "/*.bmp", fr.Image(8)), 4, cache=int(sys.argv[2]))
        if os.fork() == 0:
            list(loader)
            os._exit(0)
        assert os.wait()[1] == 0
        assert np.array_equal(list(loader), list(fr.Loader(loader.source, 4)))
        print(loader.stats()["cache_misses"])
    """
    assert run_python(code, folder, size).stdout == "0\n"


def in_own_namespaces(setup, code, *args):
    """Runs Python after a shell command that changes /dev/shm or the limits for it alone."""
    shell = ["unshare", "--map-root-user", "--mount", "--ipc", "sh", "-ec"]
    with contextlib.suppress(FileNotFoundError):
        if subprocess.run([*shell, setup], capture_output=True).returncode == 0:
            command = [*shell, f'{setup}; exec "$@"', "sh", sys.executable, "-c", code, *args]
            return subprocess.run(list(map(str, command)), capture_output=True, text=True)
    pytest.skip("this process may not make such namespaces")


READ_TWICE = """
import sys, fastread as fr
loader = fr.Loader(fr.files(sys.argv[1] + "/*.bmp", fr.Image()), 4, epochs=2, cache=2**25)
list(loader)
print(loader.stats()["cache_bytes"])
"""


def test_a_small_dev_shm_is_no_limit(folder):
    result = in_own_namespaces("mount -t tmpfs -o size=64k tmpfs /dev/shm", READ_TWICE, folder)
    assert int(result.stdout) > IMAGES * IMAGE_BYTES


def test_a_limit_on_shared_memory_is_named(folder):
    result = in_own_namespaces("echo 99999 > /proc/sys/kernel/shmmax", READ_TWICE, folder)
    assert "ValueError: the system refuses 33554432 bytes of shared memory" in result.stderr
    assert "ipcs -lm" in result.stderr
