"""The image workloads in tf.data, and the JPEG ones in DALI on the CPU."""

import itertools
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.photos import ENCODED, LABEL, SMALL_SIZE, PhotoWorkload
from bench.recipes import CIFAR_PADDING, CIFAR_SIDE, Cifar, TarRecipe
from bench.workloads import Workload


def tfdata(
    workload: PhotoWorkload, files: Any, epochs: int | None, parallel_calls: Any, reads: int | None
) -> Any:
    """Decodes only the crop, with TensorFlow's default, faster IDCT and no antialiasing."""
    import tensorflow as tf

    image = workload.features["image"]

    def decode_small(jpeg: Any) -> Any:
        return tf.ensure_shape(tf.io.decode_jpeg(jpeg, 3), (*SMALL_SIZE[::-1], 3))

    def scale_small(images: Any) -> dict[str, Any]:
        return {"image": tf.cast(images, tf.float32) / image.std - image.mean / image.std}

    if workload.in_folder:
        paths = (
            tf.data.Dataset.from_tensor_slices(files).repeat(epochs).shuffle(workload.peer_buffer)
        )
        if reads:
            images = paths.map(tf.io.read_file, reads).map(decode_small, parallel_calls)
        else:
            images = paths.map(lambda path: decode_small(tf.io.read_file(path)), parallel_calls)
        return images.batch(workload.batch_size).map(scale_small, parallel_calls)

    def window(shape: Any) -> Any:
        if image.crop == "center":
            side = tf.reduce_min(shape[:2]) * 7 // 8
            return tf.concat([(shape[:2] - side) // 2, [side, side]], 0)
        corner, size, _ = tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=image.aspect,
            area_range=image.area,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        return tf.concat([corner[:2], size[:2]], 0)

    specs = {
        ENCODED: tf.io.FixedLenFeature([], tf.string),
        LABEL: tf.io.FixedLenFeature([], tf.int64),
    }

    def decode(record: Any) -> dict[str, Any]:
        row = tf.io.parse_single_example(record, specs)
        jpeg = row[ENCODED]
        pixels = tf.io.decode_and_crop_jpeg(
            jpeg, window(tf.io.extract_jpeg_shape(jpeg)), channels=3
        )
        pixels = tf.image.random_flip_left_right(pixels) if image.flip else pixels
        pixels = (tf.image.resize(pixels, image.size) - image.mean) / image.std
        return {"image": pixels, "label": row[LABEL]}

    records = tf.data.TFRecordDataset(files, buffer_size=8 << 20, num_parallel_reads=reads)
    return (
        records.repeat(epochs)
        .shuffle(workload.peer_buffer)
        .map(decode, parallel_calls)
        .batch(workload.batch_size)
    )


def tfdata_cifar(workload: Cifar, files: Any, epochs: int | None, parallel_calls: Any) -> Any:
    """Works on a batch at a time, and has XLA make one loop of all the work on the pixels."""
    import tensorflow as tf

    image, count, side = workload.features["image"], workload.batch_size, CIFAR_SIDE
    specs = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def cropped(pixels: Any, rows: Any, columns: Any) -> Any:
        padded = tf.pad(pixels, [[0, 0], [CIFAR_PADDING] * 2, [CIFAR_PADDING] * 2, [0, 0]])
        strips = tf.gather(padded, rows, axis=1, batch_dims=1)
        windows = tf.gather(strips, columns, axis=2, batch_dims=1)
        flat = tf.cast(tf.reshape(windows, (count, -1)), tf.float32)
        return tf.reshape((flat - image.mean * side**2) / (image.std * side**2), windows.shape)

    compiled = tf.function(cropped, jit_compile=True)

    def augment(records: Any) -> dict[str, Any]:
        batch = tf.io.parse_example(records, specs)
        pixels = tf.reshape(tf.io.decode_raw(batch["image"], tf.uint8), (count, side, side, 3))
        corners = tf.random.uniform((2, count, 1), 0, 2 * CIFAR_PADDING + 1, tf.int32)
        rows, columns = tf.unstack(corners + tf.range(side))
        columns = tf.where(tf.random.uniform((count, 1)) < 0.5, columns, columns[:, ::-1])
        return {"image": compiled(pixels, rows, columns), "label": batch["label"]}

    records = tf.data.TFRecordDataset(files, buffer_size=8 << 20)
    shuffled = records.repeat(epochs).shuffle(workload.peer_buffer)
    return shuffled.batch(count, drop_remainder=True).map(augment, parallel_calls)


def dali(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """DALI's own readers and operators on the CPU, with a thread for each core."""
    pipeline = dali_pipeline(workload, len(os.sched_getaffinity(0)))
    for _ in dali_steps(workload, epochs):
        yield dict(zip(("image", "label"), pipeline.run(), strict=False))


def dali_tars(workload: Workload, epochs: int | None) -> Iterator[dict[str, Any]]:
    """The same for WebDataset shards. DALI gives a label's text, which Python makes a number."""
    from nvidia.dali import Pipeline, fn, types

    assert isinstance(workload, TarRecipe)
    image, files = workload.features["image"], workload.files()
    pipeline = Pipeline(workload.batch_size, len(os.sched_getaffinity(0)), device_id=None)
    with pipeline:
        jpeg, text = fn.readers.webdataset(
            paths=files, ext=["jpg", "cls"], random_shuffle=True, initial_fill=workload.peer_buffer
        )
        region = fn.decoders.image_random_crop(jpeg, random_area=list(image.area))
        pixels = fn.crop_mirror_normalize(
            fn.resize(region, size=image.size),
            mirror=fn.random.coin_flip(),
            mean=image.mean,
            std=image.std,
            dtype=types.FLOAT,
        )
        pipeline.set_outputs(pixels, text)
    pipeline.build()
    for _ in dali_steps(workload, epochs):
        images, texts = pipeline.run()
        labels = [int(texts.at(row).tobytes()) for row in range(len(texts))]
        yield {"image": images, "label": np.array(labels)}


def dali_steps(workload: Workload, epochs: int | None) -> Iterator[int]:
    """Counts the batches of that many epochs, since a DALI pipeline never ends."""
    steps = None if epochs is None else -(-epochs * workload.records // workload.batch_size)
    return itertools.islice(itertools.count(), steps)


def dali_pipeline(
    workload: Workload,
    threads: int,
    *,
    hw_decoder_load: float | None = None,
    shard: tuple[int, int] = (0, 1),
) -> Any:
    """Gives images, and labels if there are any. With `hw_decoder_load`, it decodes on GPU 0."""
    from nvidia.dali import Pipeline, fn, tfrecord, types

    image, files = workload.features["image"], workload.files()
    reading = {"random_shuffle": True, "shard_id": shard[0], "num_shards": shard[1]}
    decoding: dict[str, Any] = {}
    if hw_decoder_load is not None:
        decoding = {"device": "mixed", "hw_decoder_load": hw_decoder_load, "affine": shard[1] == 1}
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
            indexes = [_dali_index(file) for file in files]
            row = fn.readers.tfrecord(path=files, index_path=indexes, features=features, **reading)
            labels, placing["crop"] = [row[LABEL]], image.size
            if image.crop == "random":
                area = list(image.area)
                region = fn.decoders.image_random_crop(row[ENCODED], random_area=area, **decoding)
                pixels = fn.resize(region, size=image.size)
                placing["mirror"] = fn.random.coin_flip()
            else:
                whole = fn.decoders.image(row[ENCODED], **decoding)
                pixels = fn.resize(whole, resize_shorter=image.size[0] / image.crop_fraction)
        pixels = fn.crop_mirror_normalize(
            pixels,
            mean=image.mean,
            std=image.std,
            dtype=types.FLOAT,
            output_layout="HWC",
            **placing,
        )
        pipeline.set_outputs(pixels, *labels)
    pipeline.build()
    return pipeline


def _dali_index(file: str) -> str:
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
