"""Keeping DALI's batches until no tensor and no queued GPU work can read them.

DALI's own DLPack capsules do that by synchronising the GPU from a thread of their own, at any
time, which spoils a CUDA graph capture. Here nothing touches CUDA but `reclaim`.
"""

import itertools
import os
import threading
from collections import defaultdict, deque
from typing import Any

from fastread import _native
from fastread._gpu.driver import Fence, fences_block

# The most batches that are no longer used, but whose memory is not yet free.
_MOST_UNUSED = 8

_numbers = itertools.count()
_lock = threading.Lock()
_lent: dict[int, tuple[Any, int | None]] = {}  # Each batch, and its GPU.
_unfenced: defaultdict[int, list[Any]] = defaultdict(list)
_fenced: deque[tuple[Fence, list[Any]]] = deque()
_of_parent: list[Any] = []


def lend(batch: Any, device: int | None) -> _native.Loan:
    """Keeps the batch alive for as long as the result, or any capsule that it makes."""
    number = next(_numbers)
    _lent[number] = batch, device
    return _native.Loan(number)


def reclaim(*, wait: bool = False) -> None:
    """Frees the batches that the GPU has done with. With `wait`, that is all unused ones."""
    with _lock:
        for number in _native.take_ended_loans():
            batch, device = _lent.pop(number, (None, None))
            if device is not None:
                _unfenced[device].append(batch)
        for device in list(_unfenced):
            if wait or not fences_block() or len(_unfenced[device]) >= _MOST_UNUSED:
                _fenced.append((Fence(device), _unfenced.pop(device)))
        while _fenced and _fenced[0][0].has_passed(wait=wait or len(_fenced) > _MOST_UNUSED):
            _fenced.popleft()


def _leave_to_parent() -> None:
    """A forked child can use neither CUDA nor the lock."""
    global _lock
    _lock = threading.Lock()
    for held in (_lent, _unfenced, _fenced):
        _of_parent.append(held.copy())
        held.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
