"""The image workloads in DALI's own readers and operators, on the CPU or a GPU."""

import itertools
import os
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from bench.photos import ENCODED, LABEL
from bench.recipes import CLASSES, TorchRecipe
from bench.workloads import CORES, Workload


def jpegs(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """On the CPU, with a thread for each core."""
    pipeline = _jpeg_pipeline(workload, CORES, shard=(0, 1), decoding={})
    for _ in _steps(workload, epochs):
        yield dict(zip(("image", "label"), pipeline.run(), strict=False))


def pngs(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """On the CPU, with a thread for each core."""
    from nvidia.dali import Pipeline, fn

    pipeline = Pipeline(workload.batch_size, CORES, device_id=None)
    with pipeline:
        encoded, _ = fn.readers.file(files=workload.files(), shuffle_after_epoch=True)
        pipeline.set_outputs(fn.decoders.image(encoded))
    pipeline.build()
    for _ in _steps(workload, epochs):
        yield {"image": pipeline.run()[0]}


def tars(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """WebDataset shards on the CPU. DALI gives a label's text, which Python makes a number."""
    from nvidia.dali import Pipeline, fn

    image, files = workload.features["image"], workload.files()
    pipeline = Pipeline(workload.batch_size, CORES, device_id=None)
    with pipeline:
        jpeg, text = fn.readers.webdataset(
            paths=files, ext=["jpg", "cls"], random_shuffle=True, initial_fill=workload.peer_buffer
        )
        pixels = _random_crop(jpeg, image, decoding={})
        pipeline.set_outputs(_normalised(pixels, image, mirror=fn.random.coin_flip()), text)
    pipeline.build()
    for _ in _steps(workload, epochs):
        images, texts = pipeline.run()
        labels = [int(texts.at(row).tobytes()) for row in range(len(texts))]
        yield {"image": images, "label": np.array(labels)}


def on_gpu() -> bool:
    """Says whether DALI runs on a GPU, for fastread and for the peers, or on the CPU as a trial."""
    return os.environ.get("FASTREAD_DALI_DEVICE") != "cpu"


def dali_gpu(
    ways: int, load: float, workload: Workload, epochs: int | None
) -> Iterator[dict[str, Any]]:
    """`ways` pipelines on GPU 0 that share the cores and the records, and are read in turn.

    Chroma is not smoothed, which is the default of both DALI and fastread.
    """
    threads = -(-CORES // ways)
    decoding = {"device": "mixed", "hw_decoder_load": load, "affine": ways == 1} if on_gpu() else {}
    make = _rand_augment_pipeline if isinstance(workload, TorchRecipe) else _jpeg_pipeline
    pipelines = [make(workload, threads, (way, ways), decoding) for way in range(ways)]
    for pipeline, _ in zip(itertools.cycle(pipelines), _steps(workload, epochs)):
        yield {"image": pipeline.run()[0]}


def _steps(workload: Workload, epochs: int | None) -> Iterator[int]:
    """Counts the batches of that many epochs, since a DALI pipeline never ends."""
    steps = None if epochs is None else -(-epochs * workload.records // workload.batch_size)
    return itertools.islice(itertools.count(), steps)


def _jpeg_pipeline(
    workload: Workload, threads: int, shard: tuple[int, int], decoding: dict[str, Any]
) -> Any:
    """Gives images, and labels if there are any. `decoding` is empty for the CPU."""
    from nvidia.dali import Pipeline, fn, tfrecord

    image, files = workload.features["image"], workload.files()
    reading = {"random_shuffle": True, "shard_id": shard[0], "num_shards": shard[1]}
    pipeline = Pipeline(workload.batch_size, threads, device_id=0 if decoding else None)
    with pipeline:
        labels, placing = [], {}
        if image.size is None:
            pixels = fn.decoders.image(fn.readers.file(files=files, **reading)[0], **decoding)
        else:
            features = {
                ENCODED: tfrecord.FixedLenFeature((), tfrecord.string, ""),
                LABEL: tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
            }
            indexes = [_index_of(file) for file in files]
            row = fn.readers.tfrecord(path=files, index_path=indexes, features=features, **reading)
            labels, placing["crop"] = [row[LABEL]], image.size
            if image.crop == "random":
                pixels = _random_crop(row[ENCODED], image, decoding)
                placing["mirror"] = fn.random.coin_flip()
            else:
                whole = fn.decoders.image(row[ENCODED], **decoding)
                pixels = fn.resize(whole, resize_shorter=image.size[0] / image.crop_fraction)
        pipeline.set_outputs(_normalised(pixels, image, **placing), *labels)
    pipeline.build()
    return pipeline


def _rand_augment_pipeline(
    workload: Workload, threads: int, shard: tuple[int, int], decoding: dict[str, Any]
) -> Any:
    """The recipe as far as DALI has it. Unlike fastread, it neither erases nor mixes."""
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.auto_aug import rand_augment

    image, files = workload.features["image"], workload.files()
    labels = [row % CLASSES for row in range(len(files))]

    def outputs() -> tuple[Any, Any]:
        jpeg, label = fn.readers.file(
            files=files, labels=labels, random_shuffle=True, shard_id=shard[0], num_shards=shard[1]
        )
        pixels = _random_crop(jpeg, image, decoding, interp_type=types.INTERP_CUBIC)
        pixels = rand_augment.rand_augment(pixels, n=2, m=9, shape=image.size, fill_value=0)
        return _normalised(pixels, image, mirror=fn.random.coin_flip()), label

    # DALI warns of the deprecated operators in its own RandAugment, whatever the filters say.
    with warnings.catch_warnings(record=True):
        pipeline = pipeline_def(outputs, enable_conditionals=True)(
            batch_size=workload.batch_size, num_threads=threads, device_id=0 if decoding else None
        )
    pipeline.build()
    return pipeline


def _random_crop(jpeg: Any, image: fr.Image, decoding: dict[str, Any], **resizing: Any) -> Any:
    from nvidia.dali import fn

    region = fn.decoders.image_random_crop(jpeg, random_area=list(image.area), **decoding)
    return fn.resize(region, size=image.size, **resizing)


def _normalised(pixels: Any, image: fr.Image, **placing: Any) -> Any:
    from nvidia.dali import fn, types

    output = {"dtype": types.FLOAT, "output_layout": image.layout}
    return fn.crop_mirror_normalize(pixels, mean=image.mean, std=image.std, **output, **placing)


def _index_of(file: str) -> str:
    """DALI needs a list of each record's offset and size, which is made once and not timed."""
    index = Path(f"{file}.idx")
    if not index.exists():
        data, offset, lines = Path(file).read_bytes(), 0, ""
        while offset < len(data):
            size = 16 + struct.unpack_from("<Q", data, offset)[0]
            lines += f"{offset} {size}\n"
            offset += size
        index.write_text(lines)
    return str(index)
