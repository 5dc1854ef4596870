"""DALI's own pipelines on a GPU, or on the CPU to try the benchmark without one."""

import itertools
import os
import warnings
from collections.abc import Iterator
from typing import Any

from bench.image_peers import dali_pipeline, dali_steps
from bench.recipes import CLASSES, TorchRecipe
from bench.workloads import Workload


def on_gpu() -> bool:
    """Says whether DALI runs on a GPU, for fastread and for the peers."""
    return os.environ.get("FASTREAD_DALI_DEVICE") != "cpu"


def dali_gpu(
    ways: int, load: float, workload: Workload, epochs: int | None
) -> Iterator[dict[str, Any]]:
    """Pipelines that share the cores and the records, and are read in turn.

    Chroma is not smoothed, which is the default of both DALI and fastread.
    """
    threads = -(-len(os.sched_getaffinity(0)) // ways)
    make = _rand_augment_pipeline if isinstance(workload, TorchRecipe) else dali_pipeline
    pipelines = [
        make(workload, threads, hw_decoder_load=load if on_gpu() else None, shard=(way, ways))
        for way in range(ways)
    ]
    for pipeline, _ in zip(itertools.cycle(pipelines), dali_steps(workload, epochs)):
        yield {"image": pipeline.run()[0]}


def _rand_augment_pipeline(
    workload: Workload, threads: int, *, hw_decoder_load: float | None, shard: tuple[int, int]
) -> Any:
    """The recipe as far as DALI has it. Unlike fastread, it neither erases nor mixes."""
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.auto_aug import rand_augment

    image, files = workload.features["image"], workload.files()
    labels = [row % CLASSES for row in range(len(files))]
    decoding: dict[str, Any] = {}
    if hw_decoder_load is not None:
        decoding = {"device": "mixed", "hw_decoder_load": hw_decoder_load, "affine": shard[1] == 1}

    def outputs() -> tuple[Any, Any]:
        jpeg, label = fn.readers.file(
            files=files, labels=labels, random_shuffle=True, shard_id=shard[0], num_shards=shard[1]
        )
        region = fn.decoders.image_random_crop(jpeg, random_area=list(image.area), **decoding)
        pixels = fn.resize(region, size=image.size, interp_type=types.INTERP_CUBIC)
        pixels = fn.crop_mirror_normalize(
            rand_augment.rand_augment(pixels, n=2, m=9, shape=image.size, fill_value=0),
            mirror=fn.random.coin_flip(),
            mean=image.mean,
            std=image.std,
            dtype=types.FLOAT,
        )
        return pixels, label

    # DALI warns of the deprecated operators in its own RandAugment, whatever the filters say.
    with warnings.catch_warnings(record=True):
        pipeline = pipeline_def(outputs, enable_conditionals=True)(
            batch_size=workload.batch_size, num_threads=threads, device_id=0 if decoding else None
        )
    pipeline.build()
    return pipeline
