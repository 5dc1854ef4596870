"""The PNG workload, and how tf.data and DALI read it."""

import io
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image

import fastread as fr
from bench.image_peers import dali_steps
from bench.photos import PhotoWorkload
from bench.workloads import Workload

SIZE = (512, 512)


@dataclass(frozen=True)
class Pngs(PhotoWorkload):
    """The photos at one size, as Pillow writes PNG files. Every side gives the same pixels."""

    def _names(self) -> tuple[str, list[str]]:
        return f"png-{self._tag()}", [f"{n:05}.png" for n in range(self.records)]

    def _write(self, paths: list[Path]) -> None:
        for path, content in zip(paths, itertools.cycle(map(_as_png, self.photos))):
            path.write_bytes(content)


def _as_png(photo: Path) -> bytes:
    out = io.BytesIO()
    picture = PIL.Image.open(photo).convert("RGB").resize(SIZE, PIL.Image.Resampling.LANCZOS)
    picture.save(out, "PNG", icc_profile=None)  # The peers would spend time on warnings about some.
    return out.getvalue()


PNG = Pngs(
    "png",
    batch_size=32,
    target=2,
    make_row=None,
    distinct=512,
    copies=1,
    features={"image": fr.Image()},
    peer_buffer=512,
    in_folder=True,
)


def tfdata(workload: Pngs, files: Any, epochs: int | None, parallel_calls: Any) -> Any:
    import tensorflow as tf

    def decode(path: Any) -> dict[str, Any]:
        return {"image": tf.io.decode_png(tf.io.read_file(path), 3)}

    paths = tf.data.Dataset.from_tensor_slices(files).repeat(epochs).shuffle(workload.peer_buffer)
    return paths.map(decode, parallel_calls).batch(workload.batch_size)


def dali(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """DALI's reader and decoder on the CPU, with a thread for each core."""
    from nvidia.dali import Pipeline, fn

    pipeline = Pipeline(workload.batch_size, len(os.sched_getaffinity(0)), device_id=None)
    with pipeline:
        encoded, _ = fn.readers.file(files=workload.files(), shuffle_after_epoch=True)
        pipeline.set_outputs(fn.decoders.image(encoded))
    pipeline.build()
    for _ in dali_steps(workload, epochs):
        yield {"image": pipeline.run()[0]}
