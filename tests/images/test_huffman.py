"""Our JPEG decoder gives libjpeg-turbo's pixels. tests/cpp has files of every sampling."""

import pytest
from pictures import encoded, picture
from processes import run_python

HASH_ALL = """
    import zlib
    # Each reading of a file uses the entry points of those before it, and may add to them.
    crops = [fr.Image(size, crop="random") for size in (64, 99)]
    for image in (crops[0], fr.Image(), crops[1], fr.Image(9)):
        source = fr.files(sys.argv[1:], image)
        for row in range(len(source)):
            try:
                print(zlib.crc32(source[row]))
            except fr.DataError as error:
                print(error)
"""


def assert_all_ways_agree(paths):
    theirs, ours, portable = (
        run_python(HASH_ALL, *paths, FASTREAD_HUFFMAN=way, FASTREAD_KERNELS=kernels).stdout
        for way, kernels in (("libjpeg", ""), ("fastread", ""), ("fastread", "portable"))
    )
    assert sum(line.isdigit() for line in theirs.splitlines()) > 1.5 * len(paths)
    assert ours == portable == theirs


def test_photos_and_the_corpus(shared):
    files = (path for name in ("photos", "corpus") for path in (shared / name).rglob("*"))
    jpegs = [path for path in files if path.is_file() and path.read_bytes()[:2] == b"\xff\xd8"]
    assert len(jpegs) > 100
    assert_all_ways_agree(sorted(jpegs))


def test_sound_and_damaged_files_that_pillow_wrote(tmp_path):
    for n in range(30):
        options = {"quality": 100 - 3 * n, "subsampling": n % 3, "optimize": n % 2 == 0}
        content = encoded(picture(200 + n, 150, n), "JPEG", progressive=n == 7, **options)
        middle = len(content) * 2 // 3
        (tmp_path / str(n)).write_bytes(content[:middle] + content[middle + (n % 5 == 0) * 99 :])
    assert_all_ways_agree(sorted(tmp_path.iterdir()))


# Prints a checksum of its pixels and the ids of its shared segments, and may start another rank.
RANK = """
    import os, subprocess, zlib
    pixels = fr.files(sys.argv[1:], fr.Image(64, crop="center"))[:]
    maps = open("/proc/self/maps").read().splitlines()
    segments = [line.split()[4] for line in maps if "/SYSV" in line]
    print(zlib.crc32(pixels), *segments, flush=True)
    if port := os.environ.pop("NEXT_PORT", None):
        subprocess.run(sys.orig_argv, env={**os.environ, "MASTER_PORT": port}, check=True)
"""


@pytest.mark.parametrize(("next_port", "shared"), [("29500", True), ("29501", False)])
def test_the_ranks_of_one_job_share_entry_points(tmp_path, next_port, shared):
    paths = [tmp_path / f"{seed}.jpg" for seed in range(4)]
    for seed, path in enumerate(paths):
        path.write_bytes(encoded(picture(300, 200, seed=seed), "JPEG", quality=95))
    job = {"MASTER_ADDR": str(tmp_path), "MASTER_PORT": "29500", "NEXT_PORT": next_port}
    first, second = map(str.split, run_python(RANK, *paths, **job).stdout.splitlines())
    expected = run_python(RANK, *paths, FASTREAD_HUFFMAN="libjpeg").stdout.split()[0]
    assert first[0] == second[0] == expected
    assert len(first) == len(second) == 2
    assert (first[1] == second[1]) == shared


@pytest.mark.parametrize(
    "name", ["FASTREAD_HUFFMAN", "FASTREAD_ENTRY_POINT_BYTES", "FASTREAD_MAX_NESTING"]
)
def test_a_setting_that_means_nothing_fails_at_import(name):
    assert f'{name} is "off"' in run_python("", check=False, **{name: "off"}).stderr
