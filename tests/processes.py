"""Watching this process, and running others."""

import gc
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

# For the environment of a program that imports TensorFlow, which then starts much sooner.
NO_KERAS = {"PYTHONPATH": str(Path(__file__).parent / "programs/no_keras")}


def run_python(code, *args, check=True, cwd=None, imports=True, **environment):
    """Runs a program in a new interpreter, with `fr`, `np`, `os` and `sys` if `imports`."""
    program = "import os, sys, numpy as np, fastread as fr\n" * imports + textwrap.dedent(code)
    result = subprocess.run(
        [sys.executable, "-c", program, *map(str, args)],
        env={**os.environ, **environment},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def engine_threads(kinds=("work", "feed", "idle", "read")):
    """The names of these threads of fastread's. TensorFlow keeps read_url's "http" for good."""
    names = []
    for task in Path("/proc/self/task").iterdir():
        try:
            names.append((task / "comm").read_text().strip())
        except OSError:
            continue
    return sorted(name for name in names if name in [f"fastread-{kind}" for kind in kinds])


def no_engine_threads():
    """Whether there are none, once the loaders of earlier tests have been collected."""
    gc.collect()
    return not engine_threads()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def bytes_read():
    """By this process's read calls so far."""
    return int(Path("/proc/self/io").read_text().split()[1])


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def peak_mib_of(setup, work, *args):
    """How far a new interpreter's resident memory rises during `work`, which follows `setup`."""
    measuring = """
        def mib(field):
            lines = open("/proc/self/status").read().splitlines()
            return next(int(line.split()[1]) >> 10 for line in lines if line.startswith(field))
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")  # Resets the peak.
        before = mib("VmRSS")
    """
    parts = (setup, measuring, work, 'print(mib("VmHWM") - before)')
    return int(run_python("\n".join(map(textwrap.dedent, parts)), *args).stdout.split()[-1])
