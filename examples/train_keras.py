"""Trains a classifier in Keras on ImageNet-style records, and goes on where it was stopped."""

import argparse
import sys
from pathlib import Path
from typing import Any

import samples
import tensorflow as tf

import fastread as fr

keras = tf.keras


def source_of(paths: str, size: int, label_offset: int, *, training: bool) -> fr.Source:
    image = fr.Image(
        size,
        key="image/encoded",
        crop="random" if training else "center",
        flip=training,
        dtype="float32",
        mean=fr.IMAGENET_MEAN,
        std=fr.IMAGENET_STD,
    )
    return fr.tfrecords(paths, (image, fr.Int64(key="image/class/label", offset=label_offset)))


def build_model(name: str, size: int, classes: int) -> Any:
    if name == "resnet50":
        model = keras.applications.ResNet50(
            weights=None, input_shape=(size, size, 3), classes=classes
        )
    else:
        convolutions = [keras.layers.Conv2D(width, 3, 2, activation="relu") for width in (16, 32)]
        head = [keras.layers.GlobalMaxPooling2D(), keras.layers.Dense(classes, "softmax")]
        model = keras.Sequential([keras.Input((size, size, 3)), *convolutions, *head])
    model.compile(
        keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    return model


def sample_records(numbers: range) -> str:
    path = str(samples.scratch_folder() / "discs.tfrecord")
    with fr.Writer(path) as writer:
        for number in numbers:
            writer.write(
                {"image/encoded": samples.jpeg(number), "image/class/label": 1 + number % 3}
            )
    return path


def main(argv: list[str] | None = None) -> Any:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", help="record files with image/encoded and image/class/label")
    parser.add_argument("--validation", help="more of them")
    parser.add_argument("--classes", type=int, help="(default: 1,000, or 3 for the samples)")
    parser.add_argument("--label-offset", type=int, default=-1, help="ImageNet's labels start at 1")
    parser.add_argument("--model", choices=("small", "resnet50"), default="small")
    parser.add_argument("--size", type=int, help="(default: 224, or 32 for the samples)")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--checkpoint", type=Path, help="a .keras file to save to and resume from")
    args = parser.parse_args(argv)
    if args.train is None:
        args.train, args.validation = sample_records(range(320)), sample_records(range(320, 380))
        args.classes, args.size = args.classes or 3, args.size or 32
    size = args.size or 224

    if args.checkpoint and args.checkpoint.exists():
        model = keras.models.load_model(args.checkpoint)
    else:
        model = build_model(args.model, size, args.classes or 1000)
    training = source_of(args.train, size, args.label_offset, training=True)
    loader = fr.Loader(training, args.batch_size, shuffle=True, epochs=None, on_error="replace")
    loader.set_step(int(model.optimizer.iterations))
    validation = None
    if args.validation:
        held_out = source_of(args.validation, size, args.label_offset, training=False)
        validation = fr.tf.dataset(
            fr.Loader(held_out, args.batch_size), reshuffle_each_iteration=False
        )

    model.fit(
        fr.tf.dataset(loader, reshuffle_each_iteration=False),  # Starts exactly at that step.
        steps_per_epoch=loader.steps_per_epoch,
        initial_epoch=loader.epoch,
        epochs=args.epochs,
        validation_data=validation,
        callbacks=[keras.callbacks.ModelCheckpoint(args.checkpoint)] if args.checkpoint else [],
        shuffle=False,
        verbose=1 if sys.stdout.isatty() else 2,
    )
    print(f"The bottleneck was: {loader.stats()['bottleneck']}")
    return model


if __name__ == "__main__":
    main()
