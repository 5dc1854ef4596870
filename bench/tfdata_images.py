"""The image workloads in tf.data."""

from typing import Any

from bench.photos import ENCODED, LABEL, SMALL_SIZE, PhotoWorkload
from bench.png import Pngs
from bench.recipes import CIFAR_PADDING, CIFAR_SIDE, Cifar


def jpegs(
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


def pngs(workload: Pngs, files: Any, epochs: int | None, parallel_calls: Any) -> Any:
    import tensorflow as tf

    def decode(path: Any) -> dict[str, Any]:
        return {"image": tf.io.decode_png(tf.io.read_file(path), 3)}

    paths = tf.data.Dataset.from_tensor_slices(files).repeat(epochs).shuffle(workload.peer_buffer)
    return paths.map(decode, parallel_calls).batch(workload.batch_size)


def cifar(workload: Cifar, files: Any, epochs: int | None, parallel_calls: Any) -> Any:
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
