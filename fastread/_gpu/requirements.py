"""Finding DALI, the driver and the GPU, or saying which is missing."""

import ctypes
import os
from importlib.util import find_spec

from fastread._gpu.driver import driver
from fastread._gpu.rank_gpu import gpu_of_rank

_INSTEAD = 'or decode with Image(device="cpu")'
_NOT_INITIALIZED, _NO_DEVICE = 3, 100


def device_number(device: str) -> int | None:
    """Returns the CUDA device that `device` names, or `None` if DALI is to run on the CPU."""
    back_end = os.environ.get("FASTREAD_DALI_DEVICE") or "gpu"
    if back_end not in ("cpu", "gpu"):
        raise ValueError(f"FASTREAD_DALI_DEVICE must be 'cpu' or 'gpu', not {back_end!r}")
    if find_spec("nvidia") is None or find_spec("nvidia.dali") is None:
        raise ModuleNotFoundError(
            f"Image(device={device!r}) needs NVIDIA DALI, which is not installed; install "
            f"fastread with its extra [cuda12] or [cuda13], as nvidia-smi shows, {_INSTEAD}",
            name="nvidia.dali",
        )
    if back_end == "cpu":
        return None
    if problem := _driver_problem():
        raise RuntimeError(f"Image(device={device!r}) {problem}, {_INSTEAD}")
    count = ctypes.c_int(0)
    driver().cuDeviceGetCount(ctypes.byref(count))
    named = device.partition(":")[2]
    number = int(named) if named else gpu_of_rank(count.value)
    if problem := _problem_with(number, count.value):
        raise RuntimeError(f"Image(device={device!r}) {problem}, {_INSTEAD}")
    return number


def _driver_problem() -> str | None:
    try:
        status = driver().cuInit(0)
    except OSError:
        return (
            "needs the NVIDIA driver, and libcuda.so.1 was not found; install the driver, start "
            "the container with --gpus"
        )
    if status == _NOT_INITIALIZED:
        return "cannot use CUDA in a forked child of a process that did; start it with 'spawn'"
    if status not in (0, _NO_DEVICE):
        return f"could not start the NVIDIA driver (CUDA error {status}); check nvidia-smi"
    return None


def _problem_with(number: int, count: int) -> str | None:
    if number >= count:
        seen = f"only {count}" if count else "no GPU"
        return (
            f"needs GPU {number}, but the driver sees {seen}; check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES"
        )
    import nvidia.dali

    version = ctypes.c_int(0)
    driver().cuDriverGetVersion(ctypes.byref(version))
    has, needs = version.value // 1000, int(str(nvidia.dali.__cuda_version__)[:2])
    if has < needs:
        return (
            f"has DALI for CUDA {needs}, but the driver supports CUDA {has}; upgrade the driver, "
            "install the matching extra"
        )
    return None
