"""Finding DALI, the driver and the GPU, or saying which is missing."""

import ctypes
import os
from importlib.util import find_spec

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
    number = int(device.partition(":")[2] or 0)
    if problem := _problem_with(number):
        raise RuntimeError(f"Image(device={device!r}) {problem}, {_INSTEAD}")
    return number


def _problem_with(number: int) -> str | None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return (
            "needs the NVIDIA driver, and libcuda.so.1 was not found; install the driver, start "
            "the container with --gpus"
        )
    status = driver.cuInit(0)
    if status == _NOT_INITIALIZED:
        return "cannot use CUDA in a forked child of a process that did; start it with 'spawn'"
    if status not in (0, _NO_DEVICE):
        return f"could not start the NVIDIA driver (CUDA error {status}); check nvidia-smi"
    count, version = ctypes.c_int(0), ctypes.c_int(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    driver.cuDriverGetVersion(ctypes.byref(version))
    if number >= count.value:
        seen = f"only {count.value}" if count.value else "no GPU"
        return (
            f"needs GPU {number}, but the driver sees {seen}; check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES"
        )
    import nvidia.dali

    has, needs = version.value // 1000, int(str(nvidia.dali.__cuda_version__)[:2])
    if has < needs:
        return (
            f"has DALI for CUDA {needs}, but the driver supports CUDA {has}; upgrade the driver, "
            "install the matching extra"
        )
    return None
