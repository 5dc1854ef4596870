"""Races fastread against tuned tf.data on a whole ImageNet recipe, from TFRecords of JPEGs.

Both sides shuffle, check checksums, decode, take a random resized crop, flip, jitter the colours,
normalise, erase, and apply Mixup. tf.data does a little less: it shuffles in a buffer, draws
slightly smaller crops, and resizes with no antialiasing. It is the fastest of the other readers in
docs/performance.md at cropping JPEGs from TFRecords.

The JPEGs are cut from the two photos that ship with scikit-learn, which credits them to the Flickr
user danielbuechele, under CC BY 2.0.
"""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import PIL.Image
import tensorflow as tf
from sklearn.datasets import load_sample_images

import fastread as fr

SIDE, CLASSES, SHARDS = 224, 1000, 8
PIPELINES = min(SHARDS, len(os.sched_getaffinity(0)))
FACTORS = (0.6, 1.4)
ERASE = fr.aug.Erase(p=0.25)
STEPS = [fr.aug.Brightness(FACTORS), fr.aug.Contrast(FACTORS), fr.aug.Saturation(FACTORS), ERASE]
MEAN, STD = fr.IMAGENET_MEAN, fr.IMAGENET_STD
IMAGE = fr.Image(SIDE, crop="random", flip=True, augment=STEPS, dtype="float32", mean=MEAN, std=STD)
MIXUP = fr.Mixup(CLASSES, alpha=0.2)


def with_fastread(files: list[str], batch_size: int) -> Any:
    source = fr.tfrecords(files, {"image": IMAGE, "label": fr.Int64()})
    return fr.tf.dataset(fr.Loader(source, batch_size, shuffle=True, epochs=None, mixup=MIXUP))


# The same recipe in tf.data. XLA compiles the work on the pixels, which takes each line of an image
# as one flat run of samples. That is several times as fast as tf.image and broadcasting are.


def jittered(pixels: Any, factors: Any) -> Any:
    def blended(samples: Any, base: Any, factor: Any) -> Any:
        return tf.clip_by_value(samples * factor + base * (1 - factor), 0, 255)

    luma = (0.299, 0.587, 0.114)
    lines = blended(tf.reshape(pixels, (SIDE, -1)), 0, factors[0])
    mean_gray = 3 * tf.reduce_mean(tf.reduce_mean(lines, 0) * (luma * SIDE))
    rgb = tf.reshape(blended(lines, mean_gray, factors[1]), (-1, 3))
    gray = rgb[:, :1] * luma[0] + rgb[:, 1:2] * luma[1] + rgb[:, 2:] * luma[2]
    return tf.cast(blended(rgb, gray, factors[2]) + 0.5, tf.uint8)


def erased_spans(count: int) -> tuple[Any, Any]:
    """Marks the lines, and the samples of a line, that each image's erased rectangle covers."""
    area = tf.random.uniform((count, 1), *ERASE.area) * SIDE**2
    aspect = tf.exp(tf.random.uniform((count, 1), *np.log(ERASE.aspect)))
    chosen = tf.random.uniform((count, 1)) < ERASE.p

    def span(length: Any, places: Any) -> Any:
        start = tf.random.uniform((count, 1)) * (SIDE - length)
        return chosen & (start <= places) & (places < start + length)

    places = np.arange(SIDE, dtype=np.float32)
    return span(tf.sqrt(area * aspect), places), span(tf.sqrt(area / aspect), places.repeat(3))


def normalised_and_mixed(pixels: Any, lines: Any, samples: Any, share: Any) -> Any:
    def finished(step: int) -> Any:
        flat = tf.cast(tf.reshape(pixels[::step], (-1, SIDE, SIDE * 3)), tf.float32)
        erased = lines[::step, :, None] & samples[::step, None]
        return tf.where(erased, 0.0, (flat - MEAN * SIDE) * (1 / np.array(STD * SIDE, np.float32)))

    return tf.reshape(finished(1) * share + finished(-1) * (1 - share), (-1, SIDE, SIDE, 3))


def mixup_share() -> Any:
    own, other = tf.unstack(tf.random.gamma([2], MIXUP.alpha))
    return own / (own + other)


def with_tf_data(files: list[str], batch_size: int) -> dict[str, Any]:
    """Returns tf.data's two fastest forms, by name."""
    jitter, mix = (tf.function(f, jit_compile=True) for f in (jittered, normalised_and_mixed))
    specs = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def load(record: Any) -> tuple[Any, Any]:
        row = tf.io.parse_single_example(record, specs)
        corner, size, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(row["image"]),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=IMAGE.aspect,
            area_range=IMAGE.area,
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(row["image"], tf.concat([corner[:2], size[:2]], 0), 3)
        pixels = tf.image.resize(tf.image.random_flip_left_right(crop), (SIDE, SIDE))
        return jitter(pixels, tf.random.uniform([3], *FACTORS)), row["label"]

    def finish(pixels: Any, labels: Any) -> dict[str, Any]:
        share, targets = mixup_share(), tf.one_hot(labels, CLASSES)
        images = mix(pixels, *erased_spans(batch_size), share)
        return {"image": images, "label": targets * share + targets[::-1] * (1 - share)}

    def pipeline(paths: Any, parallel_calls: Any = None) -> Any:
        records = tf.data.TFRecordDataset(paths, buffer_size=8 << 20).repeat().shuffle(1000)
        rows = records.map(load, parallel_calls)
        return rows.batch(batch_size, drop_remainder=True).map(finish, parallel_calls)

    forms = {
        "tf.data, parallel maps": pipeline(files, tf.data.AUTOTUNE),
        "tf.data, parallel pipelines": tf.data.Dataset.range(PIPELINES).interleave(
            lambda n: pipeline(tf.constant(files)[n::PIPELINES]),
            cycle_length=PIPELINES,
            num_parallel_calls=PIPELINES,
        ),
    }
    options = tf.data.Options()
    options.deterministic = False
    options.threading.private_threadpool_size = 0  # A pool of its own, with a thread for each core.
    return {name: f.prefetch(tf.data.AUTOTUNE).with_options(options) for name, f in forms.items()}


def sample_jpegs(count: int) -> Iterator[bytes]:
    """Yields photos of ImageNet's usual size. No two are alike, so no row gains from another."""
    photos, width, height = load_sample_images().images, 500, 375
    places = (len(photos), photos[0].shape[0] - height, photos[0].shape[1] - width)
    for place in np.random.default_rng(0).choice(np.prod(places), count, replace=False):
        photo, top, left = np.unravel_index(place, places)
        window = PIL.Image.fromarray(photos[photo][top : top + height, left : left + width])
        window.save(file := io.BytesIO(), "JPEG", quality=95)
        yield file.getvalue()


def write_records(folder: Path, jpegs: Iterator[bytes]) -> list[str]:
    with fr.Writer(folder / f"photos@{SHARDS}", durable=False) as writer:
        for number, jpeg in enumerate(jpegs):
            writer.write({"image": jpeg, "label": number % CLASSES})
    return sorted(map(str, folder.glob("photos-*")))


def epoch_rates(dataset: Any, steps: int) -> tuple[float, float]:
    """Returns the rows a second of the first epoch, and of the next two."""
    batches = iter(dataset)

    def rate(count: int) -> float:
        start = time.perf_counter()
        rows = sum(len(next(batches)["label"]) for _ in range(count))
        return rows / (time.perf_counter() - start)

    rate(PIPELINES)  # Not counted: tf.data traces and compiles before each pipeline's first batch.
    return rate(steps - PIPELINES), rate(2 * steps)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=64, help="an epoch has 32 batches")
    batch_size, steps = parser.parse_args(argv).batch_size, 32

    with tempfile.TemporaryDirectory() as folder:
        os.environ["FASTREAD_CACHE"] = folder  # The files are temporary, so their indexes are too.
        files = write_records(Path(folder), sample_jpegs(steps * batch_size))
        print(f"{steps * batch_size:,} JPEGs: shuffle, decode, crop to {SIDE}, flip, ", end="")
        print("jitter colours, normalise, erase, Mixup\n")
        print(f"{'Images a second':<28}{'first epoch':>14}{'later epochs':>14}")
        sides = {"fastread": with_fastread(files, batch_size), **with_tf_data(files, batch_size)}
        rates = []
        for name, dataset in sides.items():
            rates.append(epoch_rates(dataset, steps))
            print(f"{name:<28}{rates[-1][0]:>14,.0f}{rates[-1][1]:>14,.0f}", flush=True)
    first, later = np.array(rates[0]) / np.max(rates[1:], axis=0)
    print(f"{'fastread over the faster':<28}{first:>13.1f}x{later:>13.1f}x\n")
    print("In later epochs fastread has entry points into each JPEG, and decodes only the crop.")


if __name__ == "__main__":
    main()
