"""Tars as GNU tar and bsdtar write them, with the webdataset library as the oracle."""

import contextlib
import os
import random
import subprocess
import tarfile
from pathlib import Path

import pytest
from tars import assert_reads_as_the_library, entry, members_of, save, tar_of

import fastread as fr

pytestmark = pytest.mark.usefixtures("samples")
NAMES = ["d/a.cls", "d/a.txt", "d/link.txt", "d/é.cls", "d/z.cls", "d/z.raw"]
LONG_NAMES = [f"d/{'long' * 40}.{extension}" for extension in ("cls", "raw")]


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """The .raw files have more holes than fit in one header, and end in a hole."""
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    for name in NAMES + LONG_NAMES:
        save(name, rng.randbytes(700))
        with open(name, "r+b") as file:
            for piece in range(1, 31) if name.endswith("raw") else ():
                file.seek(piece * 16384 + 5)
                file.write(rng.randbytes(100))
            file.truncate(600_000 if name.endswith("raw") else 700)
        with contextlib.suppress(OSError):
            os.setxattr(name, "user.origin", b"\0binary\n=")
    os.remove("d/link.txt")
    os.symlink("a.txt", "d/link.txt")


def packed(command, names):
    return subprocess.run([*command.split(), "-cf", "-", *names], check=True, stdout=-1).stdout


@pytest.mark.parametrize("program", ["tar", "bsdtar"])
@pytest.mark.parametrize("kind", ["v7", "ustar", "gnu", "pax"])
def test_each_format_of_each_program_is_read(program, kind):
    kind = "gnutar" if (program, kind) == ("bsdtar", "gnu") else kind
    names = NAMES if kind in ("v7", "ustar") else NAMES + LONG_NAMES
    content = packed(f"{program} --format={kind} {'--xattrs' * (kind == 'pax')}", names)
    assert_reads_as_the_library(save("a.tar", content), 3 if names is NAMES else 4)


@pytest.mark.parametrize(
    "command",
    [
        "bsdtar",
        "tar --sparse --format=gnu",
        *(f"tar --sparse --format=pax --sparse-version={v}" for v in ("0.0", "0.1", "1.0")),
    ],
)
def test_the_holes_of_sparse_members_are_filled(command, access):
    content = packed(command, NAMES + LONG_NAMES)
    if not any(member.issparse() for member in members_of(content)):
        pytest.skip("this file system has no holes")
    source = fr.webdataset(save("a.tar", content), fr.Bytes(key="raw", default=b""))
    files = [Path(name).read_bytes() for name in ("d/z.raw", LONG_NAMES[1])]
    assert list(source) == [b"", b"", *files]
    assert_reads_as_the_library(save("b.tar", packed(command, NAMES)), 3)


@pytest.mark.parametrize("option", ["--gzip", "--bzip2", "--xz", "--zstd"])
def test_the_padding_that_bsdtar_puts_after_compressed_data_is_no_damage(option):
    source = fr.webdataset(save("a", packed(f"bsdtar {option}", NAMES[:2])), fr.Bytes(key="txt"))
    assert list(source) == [Path("d/a.txt").read_bytes()]


@pytest.mark.parametrize(
    ("size", "pieces", "message"),
    [
        (2**50, "0,3", "over the limit"),
        (9, "7,3", "map is damaged"),
        (9, "4,2,0,1", "map is damaged"),
        (9, "0,2", "map is damaged"),
        (9, "0,x", "map is damaged"),
    ],
)
def test_a_sparse_map_that_lies_is_a_bad_row(size, pieces, message):
    fields = {"GNU.sparse.size": str(size), "GNU.sparse.map": pieces}
    content = tar_of([(entry("a.raw", tarfile.REGTYPE, pax_headers=fields), b"abc")], "pax")
    with pytest.raises(fr.DataError, match=f'record 0 at byte 0: "raw" .*{message}'):
        fr.webdataset(save("a.tar", content), fr.Bytes(key="raw"))[0]
