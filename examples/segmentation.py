"""Trains a small segmentation network in Keras, from a folder of images and one of masks."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import samples
import tensorflow as tf

import fastread as fr

keras = tf.keras
IGNORED = 255


def pairs(images: Path, masks: Path, size: int, *, training: bool) -> fr.Source:
    """Each image goes with the PNG of its name. The mask follows its crop, padding and flip."""
    image = fr.Image(
        size,
        crop="random" if training else "pad",
        flip=training,
        area=(0.4, 1),
        dtype="float32",
        std=255,
    )
    pictures = fr.files(images, image)
    mask_paths = [masks / f"{Path(path).stem}.png" for path in pictures.paths]
    return fr.zip(pictures, fr.files(mask_paths, fr.Mask(fill=IGNORED)))


def mean_iou(model: Any, loader: fr.Loader, classes: int) -> float:
    counts = np.zeros(classes * classes, np.int64)
    for images, masks in loader:
        guesses, known = np.argmax(model(images), -1), masks != IGNORED
        counts += np.bincount(masks[known] * classes + guesses[known], minlength=len(counts))
    table = counts.reshape(classes, classes)
    unions = table.sum(0) + table.sum(1) - table.diagonal()
    return float(np.mean(table.diagonal()[unions > 0] / unions[unions > 0]))


def sample_folders(count: int) -> tuple[Path, Path]:
    images, masks = samples.scratch_folder(), samples.scratch_folder()
    for number in range(count):
        image, mask = samples.disc(number)
        image.save(images / f"{number}.jpg", quality=90)
        mask.save(masks / f"{number}.png")
    return images, masks


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folders", type=Path, nargs=2, metavar=("IMAGES", "MASKS"))
    parser.add_argument("--classes", type=int, default=4, help=f"class {IGNORED} is ignored")
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args(argv)

    images, masks = args.folders or sample_folders(200)
    training = pairs(images, masks, args.size, training=True)
    cut = len(training) * 4 // 5
    order = np.random.default_rng(0).permutation(len(training))
    validation = pairs(images, masks, args.size, training=False).take(order[cut:])

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv2D(16, 3, padding="same", activation="relu") for _ in range(2)]
    model = keras.Sequential([*layers, keras.layers.Conv2D(args.classes, 1)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=IGNORED)
    model.compile(keras.optimizers.Adam(1e-2), loss)
    batches = fr.tf.dataset(fr.Loader(training.take(order[:cut]), args.batch_size, shuffle=True))
    model.fit(batches, epochs=args.epochs, shuffle=False, verbose=1 if sys.stdout.isatty() else 2)
    score = mean_iou(model, fr.Loader(validation, args.batch_size), args.classes)
    print(f"Mean IoU on {len(validation)} held-out images: {score:.1%}")


if __name__ == "__main__":
    main()
