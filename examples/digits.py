"""Writes scikit-learn's handwritten digits as TFRecords, and trains a Keras model on them.

The digits are E. Alpaydin and C. Kaynak's, from the UCI Machine Learning Repository.
"""

import argparse
import os
import tempfile
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastread as fr

# Pixels are stored as bytes from 0 to 16, and arrive as floats from -1 to 1.
FEATURES = (fr.Raw("uint8", (8, 8, 1), key="image", mean=8, std=8), fr.Int64(key="label"))


def written(path: str, images: Any, labels: Any) -> fr.Source:
    """Writes the digits to `path`, and returns them as a source."""
    with fr.Writer(path) as writer:
        for image, label in zip(images, labels, strict=True):
            writer.write({"image": image.astype("uint8").tobytes(), "label": label})
    return fr.tfrecords(path, FEATURES)


def train(training: fr.Source, testing: fr.Source, epochs: int) -> float:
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
    batches = fr.keras.dataset(fr.Loader(training, 32, shuffle=True))
    model.fit(batches, epochs=epochs, verbose=2, shuffle=False)
    return float(model.evaluate(fr.keras.dataset(fr.Loader(testing, 128)), verbose=0)[1])


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args(argv)

    digits = load_digits()
    train_x, test_x, train_y, test_y = train_test_split(
        digits.images, digits.target, random_state=0
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FASTREAD_CACHE"] = folder  # The files are temporary, so their indexes are too.
        print(f"Writing {len(train_y)} training and {len(test_y)} test digits as TFRecords")
        training = written(f"{folder}/train@4", train_x, train_y)
        testing = written(f"{folder}/test@4", test_x, test_y)
        print(f"\nTest accuracy: {train(training, testing, args.epochs):.1%}\n")


if __name__ == "__main__":
    main()
