"""Reads JPEGs with random crops and flips, and saves a picture of one batch.

By default they are the two photos that ship with scikit-learn, which credits them to the Flickr
user danielbuechele, under CC BY 2.0.
"""

import argparse
from pathlib import Path

import PIL.Image

import fastread as fr

ROWS, COLUMNS, SIDE = 4, 6, 160


def sample_photos() -> str:
    import sklearn.datasets

    return str(Path(sklearn.datasets.__file__).parent / "images/*.jpg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", help="a folder or glob of your own")
    parser.add_argument("--out", default="augmented.png")
    args = parser.parse_args()

    count = ROWS * COLUMNS
    paths = fr.files(args.images or sample_photos(), fr.Origin()).paths
    # A few photos are listed several times over, and each row gets a crop of its own.
    source = fr.files(paths * -(-count // len(paths)), fr.Image(SIDE, crop="random", flip=True))
    with fr.Loader(source, count, shuffle=True) as loader:
        batch = next(iter(loader))

    sheet = batch.reshape(ROWS, COLUMNS, SIDE, SIDE, 3).swapaxes(1, 2)
    PIL.Image.fromarray(sheet.reshape(ROWS * SIDE, COLUMNS * SIDE, 3)).save(args.out)
    print(f"Saved one augmented batch of {count} crops, from {len(paths)} photos, as {args.out}")


if __name__ == "__main__":
    main()
