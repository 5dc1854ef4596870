import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("expected_rows", "running", "support")


@pytest.fixture(scope="session")
def shared():
    """Other people's files, which are not part of the project."""
    folder = Path(
        os.environ.get("FASTREAD_SHARED") or Path(__file__).resolve().parents[2] / "shared"
    )
    if not (folder / "corpus").is_dir():
        pytest.skip("the corpus is in neither ../shared nor $FASTREAD_SHARED")
    return folder


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    """Makes the test's own folder the current one."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def beside_v1_records(in_scratch):
    """Stored pickles and graphs name this file by a relative path."""
    shutil.copy(Path(__file__).parent / "fixtures/v1.tfrecord", ".")


@pytest.fixture(params=["mapped", "read"])
def access(request, monkeypatch):
    """Each way of getting at a plain file's bytes."""
    monkeypatch.setenv("FASTREAD_MMAP", "1" if request.param == "mapped" else "0")
    return request.param


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """Runs a program that can set the variables of programs/faulty_system.c."""
    from processes import run_python

    library = tmp_path_factory.mktemp("faulty") / "faulty.so"
    source = Path(__file__).parent / "programs/faulty_system.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    start = """
        import ctypes, signal, time
        system = ctypes.CDLL(os.environ["LD_PRELOAD"])
        stall_reads = ctypes.c_int.in_dll(system, "stall_reads")
        threads_left = ctypes.c_int.in_dll(system, "threads_left")
        reads_to_gather = ctypes.c_int.in_dll(system, "reads_to_gather")
        read_delay_us = ctypes.c_int.in_dll(system, "read_delay_us")
        most_slow_reads_at_once = ctypes.c_int.in_dll(system, "most_slow_reads_at_once")
        slow_reads_by_workers = ctypes.c_int.in_dll(system, "slow_reads_by_workers")
    """
    return lambda code, *args: run_python(
        start + code, *args, LD_PRELOAD=str(library), FASTREAD_MMAP="0"
    )


@pytest.fixture
def decode(tmp_path):
    """Decodes one file's bytes with these options of Image."""
    import fastread as fr

    def decode(content, *size, **options):
        (tmp_path / "picture").write_bytes(content)
        return fr.files([tmp_path / "picture"], fr.Image(*size, **options))[0]

    return decode


@pytest.fixture
def read(tmp_path):
    """Writes records with TensorFlow, and returns them as one batch."""
    from support import write

    import fastread as fr

    def read(records, features):
        path = write(tmp_path / "data.tfrecord", records)
        (batch,) = fr.Loader(fr.tfrecords(path, features), len(records))
        return batch

    return read


@pytest.fixture
def command(capsys):
    """Runs the fastread command in this process, and checks its exit status."""
    from fastread._cli.main import main

    def command(*arguments, status=0):
        try:
            found = main(list(map(str, arguments)))
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        one_json_line = out.startswith("{") and out.count("\n") == 1
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if one_json_line else None)

    return command


@pytest.fixture(scope="session")
def v2():
    import oracles

    return oracles.torchvision_v2()


@pytest.fixture(scope="session")
def timm():
    import oracles

    return oracles.timm_data("auto_augment")
