"""Writes scikit-learn's handwritten digits as TFRecords, trains on them, and times the reading.

The digits are E. Alpaydin and C. Kaynak's, from the UCI Machine Learning Repository.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastread as fr

SHARDS = 4
# Pixels are stored as bytes from 0 to 16, and arrive as floats from -1 to 1.
FEATURES = (fr.Raw("uint8", (8, 8, 1), key="image", mean=8, std=8), fr.Int64(key="label"))


def write_shards(stem: Path, images: Any, labels: Any, copies: int = 1) -> list[str]:
    """Deals the digits into `stem-00000-of-00004` and so on, and returns the files."""
    paths = [f"{stem}-{shard:05}-of-{SHARDS:05}" for shard in range(SHARDS)]
    for shard, path in enumerate(paths):
        rows = list(zip(images[shard::SHARDS], labels[shard::SHARDS], strict=True))
        with fr.Writer(path) as writer:
            for image, label in rows * copies:
                writer.write({"image": image.astype("uint8").tobytes(), "label": label})
    return paths


def train(train_files: list[str], test_files: list[str], epochs: int) -> float:
    """Returns a small network's accuracy on digits that it has not seen."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(64, activation="relu"),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    training = fr.Loader(fr.tfrecords(train_files, FEATURES), 32, shuffle=True)
    model.fit(fr.tf.dataset(training), epochs=epochs, verbose=2, shuffle=False)
    testing = fr.Loader(fr.tfrecords(test_files, FEATURES), 128)
    batches = fr.tf.dataset(testing, reshuffle_each_iteration=False)
    return float(model.evaluate(batches, verbose=0)[1])


def tuned_tf_data(files: list[str], batch_size: int) -> list[Any]:
    """The same job in tf.data's two fastest forms: parallel parsing, and parallel pipelines."""
    specs = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def parse(records: Any) -> tuple[Any, Any]:
        batch = tf.io.parse_example(records, specs)
        images = tf.reshape(tf.io.decode_raw(batch["image"], tf.uint8), (-1, 8, 8, 1))
        return (tf.cast(images, tf.float32) - 8) / 8, batch["label"]

    def pipeline(paths: Any, parallel_calls: Any = None) -> Any:
        records = tf.data.TFRecordDataset(paths, buffer_size=8 << 20).repeat().shuffle(10_000)
        return records.batch(batch_size).map(parse, num_parallel_calls=parallel_calls)

    ways = min(SHARDS, len(os.sched_getaffinity(0)))
    split = tf.data.Dataset.range(ways).interleave(
        lambda way: pipeline(tf.constant(files)[way::ways]), ways, num_parallel_calls=ways
    )
    options = tf.data.Options()
    options.deterministic = False
    options.threading.private_threadpool_size = 0
    forms = (pipeline(files, tf.data.AUTOTUNE), split)
    return [form.prefetch(tf.data.AUTOTUNE).with_options(options) for form in forms]


def rows_per_second(dataset: Any, seconds: float) -> float:
    """Warms up for `seconds`, then counts rows for as long again."""
    batches = iter(dataset)
    next(batches)
    for _ in range(2):
        start, rows = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            rows += next(batches)[1].shape[0]
    return rows / elapsed


def race(files: list[str], batch_size: int, seconds: float) -> tuple[float, float]:
    """Returns the median rates of fastread and of the faster form of tf.data, over 3 rounds."""
    loader = fr.Loader(fr.tfrecords(files, FEATURES), batch_size, shuffle=True, epochs=None)
    datasets = [fr.tf.dataset(loader), *tuned_tf_data(files, batch_size)]
    rounds = [[rows_per_second(dataset, seconds) for dataset in datasets] for _ in range(3)]
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    return ours, max(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    args = parser.parse_args()

    digits = load_digits()
    train_x, test_x, train_y, test_y = train_test_split(
        digits.images, digits.target, random_state=0
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FASTREAD_CACHE"] = folder  # The files are temporary, so their indexes are too.
        print(f"Writing {len(train_y)} training and {len(test_y)} test digits as TFRecords")
        train_files = write_shards(Path(folder, "train"), train_x, train_y)
        test_files = write_shards(Path(folder, "test"), test_x, test_y)
        accuracy = train(train_files, test_files, args.epochs)
        print(f"\nTest accuracy: {accuracy:.1%}")

        copies, batch_size = 40, 2048
        print(
            f"\nReading {copies} copies of the training set, shuffled, in batches of {batch_size}"
        )
        many = write_shards(Path(folder, "many"), train_x, train_y, copies)
        ours, theirs = race(many, batch_size, args.seconds)
        print(f"{'rows a second:':<15}{'fastread':>12}{'tuned tf.data':>16}{'ratio':>8}")
        print(f"{'':<15}{ours:>12,.0f}{theirs:>16,.0f}{ours / theirs:>7.1f}x")


if __name__ == "__main__":
    main()
