"""The few calls into CUDA's driver that fastread makes itself."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

_NOT_READY = 600
_SLEEPING_EVENT_WITHOUT_TIMING = 1 | 2


@functools.cache
def driver() -> ctypes.CDLL:
    """Raises OSError if there is none."""
    return ctypes.CDLL("libcuda.so.1")


def fences_block() -> bool:
    """Says whether making a `Fence` waits for the GPU, as with drivers before CUDA 12.5."""
    return not hasattr(driver(), "cuCtxRecordEvent")


class Fence:
    """Marks the work that is queued on all of a GPU's streams.

    Making one would spoil a CUDA graph capture that is under way on that GPU.
    """

    def __init__(self, device: int) -> None:
        self._context, self._event = _primary_context(device), ctypes.c_void_p()
        with self._in_context():
            if fences_block():
                _call("cuCtxSynchronize")
            else:
                _call("cuEventCreate", ctypes.byref(self._event), _SLEEPING_EVENT_WITHOUT_TIMING)
                _call("cuCtxRecordEvent", self._context, self._event)

    def has_passed(self, *, wait: bool) -> bool:
        """Says whether the GPU has finished the work. With `wait`, it always has."""
        if self._event:
            with self._in_context():
                if _call("cuEventSynchronize" if wait else "cuEventQuery", self._event):
                    _call("cuEventDestroy_v2", self._event)
                    self._event = ctypes.c_void_p()
        return not self._event

    @contextlib.contextmanager
    def _in_context(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


@functools.cache
def _primary_context(number: int) -> ctypes.c_void_p:
    """Returns the context that DALI and the frameworks share."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuDeviceGet", ctypes.byref(device), number)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


def _call(name: str, *arguments: object) -> bool:
    """Returns False if the GPU is not ready, and raises for any other failure."""
    if (status := getattr(driver(), name)(*arguments)) not in (0, _NOT_READY):
        raise RuntimeError(f"{name} failed with CUDA error {status}; check nvidia-smi")
    return bool(status == 0)
