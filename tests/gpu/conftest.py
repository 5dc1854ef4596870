"""These tests need no TensorFlow. Most run twice: with DALI on the CPU, and on a GPU."""

import functools
import shutil
import subprocess

import pytest


@functools.cache
def has_gpu():
    command = [shutil.which("nvidia-smi") or "false", "--list-gpus"]
    return b"GPU 0" in subprocess.run(command, capture_output=True).stdout


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """So that `-m needs_gpu` picks the tests that a machine with no GPU skips."""
    for item in items:
        back_end = getattr(item, "callspec", None) and item.callspec.params.get("back_end")
        if back_end == "gpu" or "gpu" in getattr(item, "fixturenames", ()):
            item.add_marker("needs_gpu")


@pytest.fixture
def gpu(monkeypatch):
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU")
    monkeypatch.delenv("FASTREAD_DALI_DEVICE", raising=False)
    return "gpu:0"


@pytest.fixture
def no_gpu(monkeypatch):
    """Hides any GPU from new processes, and says whether there is a driver."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("FASTREAD_DALI_DEVICE", raising=False)
    return has_gpu()


@pytest.fixture
def dali_on_cpu(monkeypatch):
    monkeypatch.setenv("FASTREAD_DALI_DEVICE", "cpu")
    return "cpu"


@pytest.fixture(params=["dali_on_cpu", "gpu"])
def back_end(request):
    """Where the arrays will be."""
    return request.getfixturevalue(request.param)
