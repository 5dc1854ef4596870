"""What a source's decoders keep from one loop to the next."""

import contextlib
import os
from collections.abc import Sequence

from fastread import _native
from fastread._features.image import Image
from fastread._gpu.decoder import Decoder, Setup, can_use_regions
from fastread._gpu.loans import reclaim
from fastread._gpu.requirements import device_number

DECODERS_IN_LOOP = 2
"""One alone leaves the GPU's decoders idle between its batches."""

_MOST_FAILURES_IN_A_ROW = 3


class Decoders:
    """Keeps idle decoders, since they are slow to build, and how DALI has fared."""

    def __init__(
        self,
        images: Sequence[Image],
        most_rows: int,
        threads: int | None = None,
        *,
        mixes: bool = False,
        budget: int | None = None,
    ) -> None:
        """`threads` and `budget` are the loader's `threads` and `gpu_memory`."""
        each = -(-(threads or _native.usable_cpus()) // DECODERS_IN_LOOP)
        regions = any(map(can_use_regions, images))
        self.setup = Setup(tuple(images), most_rows, each, mixes, regions, gpus=())
        self.budget = budget
        self.most_bytes = 0
        """The most GPU memory that a loop has counted at one time."""
        self._failures = 0
        self._idle: list[Decoder] = []
        self._pid = os.getpid()

    @property
    def has_given_up(self) -> bool:
        """Whether DALI keeps failing on sound JPEGs."""
        return self._failures >= _MOST_FAILURES_IN_A_ROW

    def prepare(self) -> None:
        """Picks the GPUs as of now. Raises if DALI, the driver or a GPU is missing."""
        gpus = tuple(device_number(image.device) for image in self.setup.images)
        self.setup = self.setup._replace(gpus=gpus)
        if _native.environment_flag("FASTREAD_DALI_REGIONS") is False:
            self.setup = self.setup._replace(regions=False)
        if self._pid != os.getpid():
            self._pid, self._idle = os.getpid(), []

    def take(self) -> Decoder:
        """Returns a decoder that nothing else is using."""
        with contextlib.suppress(IndexError):  # Another thread may take the last one.
            while True:
                if (decoder := self._idle.pop()).setup == self.setup:
                    return decoder
        return Decoder(self.setup)

    def give_back(self, decoder: Decoder) -> None:
        """Keeps a decoder that has no batch."""
        self._idle.append(decoder)

    def note_success(self) -> None:
        """DALI has decoded some JPEGs."""
        self._failures = 0

    def note_failure(self, setup: Setup) -> None:
        """A decoder with this setup has failed on a batch that has no bad image."""
        if setup.regions:
            self.setup = self.setup._replace(regions=False)
        else:
            self._failures += 1

    def clear(self) -> None:
        """Stops the idle decoders' threads, and frees their memory."""
        self._idle = []
        reclaim(wait=True)
