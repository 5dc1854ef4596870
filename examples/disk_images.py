"""Endless batches from a list of image files, behind a small class."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

import samples
from numpy.typing import NDArray

import fastread as fr


class DiskImages:
    """Gives batches of `shape`, which is (height, width, channels), for ever.

    `preprocess` takes one float32 image and returns another. Without `smaller_last_batch`, each
    pass leaves out the images that do not fill a batch. The threads stop when this is dropped.
    """

    def __init__(
        self,
        paths: Sequence[str] | str,
        shape: tuple[int, int, int],
        batch_size: int,
        *,
        preprocess: Callable[[NDArray[Any]], NDArray[Any]] | None = None,
        shuffle: bool = True,
        smaller_last_batch: bool = True,
    ) -> None:
        self._source = fr.files(paths, fr.Image(shape[:2], channels=shape[2], dtype="float32"))
        source = (
            self._source.map(lambda image, _: preprocess(image)) if preprocess else self._source
        )
        loader = fr.Loader(
            source, batch_size, shuffle=shuffle, epochs=None, drop_remainder=not smaller_last_batch
        )
        self._batches = iter(loader)

    def __len__(self) -> int:
        return len(self._source)

    def batch(self) -> Any:
        """Returns the next batch."""
        return next(self._batches)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", help="image files")
    parser.add_argument("--shape", type=int, nargs=3, default=(64, 64, 3), metavar=("H", "W", "C"))
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--batches", type=int, default=4, help="how many to read")
    parser.add_argument("--in-order", action="store_true")
    parser.add_argument("--smaller-last-batch", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args(argv)

    images = DiskImages(
        args.paths or str(samples.image_folder(20) / "*/*"),
        tuple(args.shape),
        args.batch_size,
        preprocess=lambda image: image / 127.5 - 1,
        shuffle=not args.in_order,
        smaller_last_batch=args.smaller_last_batch,
    )
    print(f"{len(images)} images")
    for _ in range(args.batches):
        batch = images.batch()
        print(f"{batch.shape}, from {batch.min():.2f} to {batch.max():.2f}")


if __name__ == "__main__":
    main()
