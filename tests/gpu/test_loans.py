"""When a batch's memory is freed, and which calls into CUDA that takes."""

import functools
import weakref

import numpy as np
import pytest

from fastread._gpu import driver, loans
from fastread._gpu.array import GpuArray


class OldDriver:
    """Notes the calls of a GPU that finishes its work only when it is told to, or waited for."""

    def __init__(self):
        self.calls, self.events, self.passed, self.depth = [], 0, 0, 0

    def __getattr__(self, name):
        if name == "cuCtxRecordEvent" and type(self) is OldDriver:
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def call(self, name, *arguments):
        self.calls.append(name)
        self.depth += (name == "cuCtxPushCurrent_v2") - (name == "cuCtxPopCurrent_v2")
        assert self.depth or not name.startswith(("cuEvent", "cuCtxSync"))
        if name == "cuEventCreate":
            self.events += 1
            arguments[0]._obj.value = self.events
        if name == "cuEventSynchronize":
            self.passed = max(self.passed, arguments[0].value)
        return 600 if name == "cuEventQuery" and arguments[0].value > self.passed else 0


class NewDriver(OldDriver):
    pass


@pytest.fixture
def cuda(request, monkeypatch):
    loans.reclaim(wait=True)
    fake = getattr(request, "param", NewDriver)()
    monkeypatch.setattr(driver, "driver", lambda: fake)
    monkeypatch.setattr(driver, "_primary_context", driver._primary_context.__wrapped__)
    yield fake
    loans.reclaim(wait=True)
    assert fake.depth == 0
    assert fake.calls.count("cuEventCreate") == fake.calls.count("cuEventDestroy_v2")


def lent():
    """Returns an array whose loan is of GPU 0, and whether its memory is still held."""
    memory = np.arange(24, dtype=np.uint8)
    held = weakref.ref(memory)
    array = GpuArray(loans.lend(memory, 0), memory.ctypes.data, (2, 2, 2, 3), "uint8", None)
    return array, lambda: held() is not None


def test_memory_outlasts_its_tensors_and_then_the_work_that_was_queued(cuda):
    array, is_held = lent()
    row, unused_capsule = np.from_dlpack(array[1]), array.__dlpack__()
    del array, unused_capsule
    loans.reclaim()
    assert (is_held(), row.ravel().tolist()) == (True, list(range(12, 24)))
    del row
    assert cuda.calls == []  # So freeing a tensor is safe during a graph capture.
    loans.reclaim()
    assert is_held()
    cuda.passed = 1
    loans.reclaim()
    assert not is_held()
    assert not [name for name in cuda.calls if "Synchronize" in name]


@pytest.mark.parametrize("cuda", [OldDriver, NewDriver], indirect=True)
def test_a_gpu_that_lags_holds_only_a_few_batches(cuda):
    all_held = []
    for _ in range(40):
        all_held.append(lent()[1])
        loans.reclaim()
        assert sum(is_held() for is_held in all_held) <= 8
    assert cuda.calls.count("cuCtxSynchronize") == (5 if type(cuda) is OldDriver else 0)
    loans.reclaim(wait=True)
    assert not any(is_held() for is_held in all_held)


def test_a_fence_waits_for_every_stream(gpu):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(1_000_000_000)
    fence = driver.Fence(0)
    assert fence.has_passed(wait=False) == driver.fences_block()
    assert fence.has_passed(wait=True)
    assert stream.query()
