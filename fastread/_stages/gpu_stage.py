"""The stage that has DALI decode a batch's GPU images."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

from fastread._gpu.decoder import DaliError
from fastread._gpu.pool import Decoders
from fastread._gpu.queue import MOST_JOBS, DecodeQueue, Job
from fastread._gpu.work import Work
from fastread._layout.layout import Layout
from fastread._stages.stage import Outputs, Remake


class _Started(NamedTuple):
    outputs: Outputs
    job: Job


class GpuStage:
    """Gives the engine's outputs with one array of pixels in place of each GPU image's outputs."""

    name = "gpu"
    depth = MOST_JOBS

    def __init__(
        self,
        layout: Layout,
        decoders: Decoders,
        count_cpu_decoded: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._decoders, self._queue = decoders, DecodeQueue(decoders)
        self._count_cpu_decoded = count_cpu_decoded
        self._images = []  # Each GPU image, and which outputs are its own.
        for path, leaf in layout.leaf_at.items():
            if leaf.gpu_image:
                first = layout.first_output(path)
                self._images.append((leaf.gpu_image, slice(first, first + leaf.engine_outputs)))

    def start(self, outputs: Outputs, *, first: bool = False) -> _Started:
        work = [Work(image, outputs[own]) for image, own in self._images]
        return _Started(outputs, self._queue.add(work, first=first))

    def finish(self, started: _Started, remake: Remake) -> Outputs | None:
        try:
            return self._with_pixels(started)
        except DaliError as error:
            failure = str(error)
        # DALI does not say which image it failed on. Our own decoder does, and obeys on_error.
        outputs, found_bad_row = remake()
        if outputs is None:
            return None
        if not found_bad_row:
            if started.job.setup is not None:
                self._decoders.note_failure(started.job.setup)
            warnings.warn(
                f"a batch with no bad image was decoded on the CPU, because {failure}",
                RuntimeWarning,
                stacklevel=4,
            )
        return self._with_pixels(self.start(outputs, first=True))

    def cancel(self) -> None:
        """DALI cannot be stopped part-way through a batch."""

    def close(self, jobs: list[_Started]) -> None:
        self._queue.close()

    def _with_pixels(self, started: _Started) -> Outputs:
        pixels = self._queue.take()
        self._count_cpu_decoded(sum(each.cpu_decoded for each in started.job.work))
        outputs = list(started.outputs)
        for (_, own), array in zip(self._images[::-1], pixels[::-1], strict=True):
            outputs[own] = [array]
        return outputs
