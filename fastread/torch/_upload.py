"""Copying batches into pinned memory and on to a device, while the training step runs."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import torch

from fastread._gpu.rank_gpu import gpu_of_rank
from fastread._layout.layout import Layout
from fastread._stages.pool_stage import PoolStage
from fastread._stages.stage import Outputs
from fastread.torch._tensors import tensors_of


class Sent(NamedTuple):
    """A batch whose copies to a GPU may still be under way."""

    batch: Any
    copies: list[Any]
    done: Any
    """The CUDA event that follows the copies."""


class Uploader:
    """Sends the batches of one loop. Any thread may call `send`."""

    def __init__(self, device: Any) -> None:
        """With no device, batches are only pinned."""
        self._device, self._gpu, self._stream = device, None, None
        if device is None or device.type == "cuda":
            named = None if device is None else device.index
            self._gpu = gpu_of_rank(torch.cuda.device_count()) if named is None else named
        if device is not None and device.type == "cuda":
            self._device = torch.device("cuda", self._gpu)
            self._stream = torch.cuda.Stream(self._gpu)

    def send(self, layout: Layout, outputs: Any) -> Sent:
        """Queues the batch's copies on a stream of their own."""
        if self._gpu is None:
            return Sent(tensors_of(layout, outputs, lambda each: each.to(self._device)), [], None)
        copies = []

        def place(value: Any) -> Any:
            if not getattr(value, "is_cuda", False):
                value = value.pin_memory()
            if self._device is None or not torch.is_tensor(value) or value.device == self._device:
                return value
            copies.append(value.to(self._device, non_blocking=True))
            return copies[-1]

        # Pinning on a new thread would otherwise start CUDA on GPU 0, in every rank.
        with torch.cuda.device(self._gpu), torch.cuda.stream(self._stream):
            batch = tensors_of(layout, outputs, place)
            return Sent(batch, copies, self._stream and self._stream.record_event())

    def receive(self, sent: Sent) -> Any:
        """Has the caller's stream wait for the copies, and returns the batch."""
        if sent.copies:
            stream = torch.cuda.current_stream(self._gpu)
            stream.wait_event(sent.done)
            for tensor in sent.copies:
                tensor.record_stream(stream)  # Or a later copy could reuse memory that it reads.
        return sent.batch


class UploadStage(PoolStage):
    """Sends the next batches on background threads."""

    name = "upload"
    # One thread pins at a fraction of the rate at which a GPU takes the bytes.
    depth = 3

    def __init__(self, uploader: Uploader, layout: Layout) -> None:
        super().__init__()
        self._uploader, self._layout = uploader, layout
        self._threads = ThreadPoolExecutor(self.depth, "fastread-upload")

    def start(self, outputs: Outputs) -> Future[Sent]:
        return self._threads.submit(self._uploader.send, self._layout, outputs)

    def close(self, jobs: list[Any]) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
