"""One epoch of raw input and output images, whose shape is stored beside them."""

import argparse
from typing import Any

import samples
import tensorflow as tf

import fastread as fr

BATCH_SIZE = 64


def pairs(paths: str) -> fr.Source:
    """Each record is checked against the shape that is stored beside its images."""
    stored_shape = ("height", "width", "depth")
    keys = ("image_raw_i", "image_raw_o")
    return fr.tfrecords(
        paths, tuple(fr.Raw("uint8", stored_shape, key=key, dtype="float32") for key in keys)
    )


def dataset_of(loader: fr.Loader) -> Any:
    """Gives the images the static shape that layers need. All must have the first record's."""
    shape = (None, *next(iter(loader.source))[0].shape)
    return fr.tf.dataset(loader).map(lambda *pair: tuple(tf.ensure_shape(x, shape) for x in pair))


def with_loader_shuffle(paths: str) -> Any:
    """Permutes all rows. This is the faster way, and mixes better."""
    return dataset_of(fr.Loader(pairs(paths), BATCH_SIZE, shuffle=True))


def with_shuffle_batch(paths: str) -> Any:
    """Reads in order and mixes through a pool, as `tf.train.shuffle_batch` did."""
    in_order = dataset_of(fr.Loader(pairs(paths), BATCH_SIZE))
    return in_order.apply(
        fr.tf.shuffle_batch(BATCH_SIZE, capacity=1000, min_after_dequeue=270, enqueue_many=True)
    )


def sample_records(count: int) -> str:
    """Each output is its input's negative."""
    path = str(samples.scratch_folder() / "pairs.tfrecord")
    with fr.Writer(path) as writer:
        for number in range(count):
            image = samples.pixels(number, 32)[:24]
            pair = {"image_raw_i": image.tobytes(), "image_raw_o": (255 - image).tobytes()}
            writer.write({"height": 24, "width": 32, "depth": 3, **pair})
    return path


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", help="a file, glob or comma-separated list")
    paths = parser.parse_args(argv).records or sample_records(500)
    for make in (with_loader_shuffle, with_shuffle_batch):
        shapes = [tuple(inputs.shape) for inputs, _outputs in make(paths)]
        rows = sum(shape[0] for shape in shapes)
        print(f"{make.__name__}: {rows} pairs in {len(shapes)} batches, first {shapes[:1]}")


if __name__ == "__main__":
    main()
