"""Training and evaluation batches for inpainting or extrapolation, from records of images.

Each record has a `path` and an encoded `image`, and may have an encoded `target`.
"""

import argparse
import hashlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import samples
from numpy.typing import NDArray

import fastread as fr


class Inpainting:
    """Hides the middle of each image. A mask is 1 where the model must make pixels up."""

    def __init__(self, size: int, *, training: bool, targets: bool) -> None:
        image = {"dtype": "float32", "mean": 127.5, "std": 127.5, "flip": training}
        options: dict[str, Any] = {**image, "crop": "random" if training else "center"}
        self.features: dict[str, fr.Feature] = {"paths": fr.Bytes(key="path")}
        # An input and its target share their crop and flip.
        keys = {"inputs": "image", **({"targets": "target"} if targets else {})}
        self.features |= {name: fr.Image(size, key=key, **options) for name, key in keys.items()}
        self.mask = self.make_mask(size)

    @staticmethod
    def make_mask(size: int) -> NDArray[Any]:
        mask = np.zeros((size, size, 1), np.float32)
        mask[size // 4 : -(size // 4), size // 4 : -(size // 4)] = 1
        return mask

    def transform(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Works on a whole batch, in place, so no Python runs for each row."""
        batch["inputs"] *= 1 - self.mask
        masks = np.broadcast_to(self.mask, (len(batch["inputs"]), *self.mask.shape))
        return {"targets": None, **batch, "masks": masks}

    @staticmethod
    def inverse_image(images: NDArray[Any]) -> NDArray[np.uint8]:
        """Turns inputs, targets or a model's outputs back into pixels."""
        return np.asarray(np.rint(images * 127.5 + 127.5).clip(0, 255), np.uint8)

    @staticmethod
    def inverse_mask(masks: NDArray[Any]) -> NDArray[np.uint8]:
        """Turns masks into black and white pixels."""
        return np.asarray(masks * 255, np.uint8)


class Extrapolation(Inpainting):
    """Hides all but the middle."""

    @staticmethod
    def make_mask(size: int) -> NDArray[Any]:
        return np.asarray(1 - Inpainting.make_mask(size))


class RandomRectangle(Inpainting):
    """Hides another rectangle of each image. The target is the whole image, or the record's own."""

    def __init__(self, size: int, *, training: bool, targets: bool) -> None:
        super().__init__(size, training=training, targets=targets)
        self._size = size
        # Evaluation hides the same rectangle of an image each time.
        self._rng = np.random.default_rng(0) if training else None

    def transform(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Each side of a rectangle is a quarter to a half of the image's."""
        if self._rng is None:
            digests = b"".join(hashlib.sha256(path).digest()[:4] for path in batch["paths"])
            draws = np.frombuffer(digests, np.uint8).reshape(-1, 2, 2, 1) / 256
        else:
            draws = self._rng.random((len(batch["paths"]), 2, 2, 1))
        sides = np.ceil(self._size * (1 + draws[:, 0]) / 4)
        starts = np.floor((self._size - sides + 1) * draws[:, 1])
        pixels = np.arange(self._size)
        inside = (starts <= pixels) & (pixels < starts + sides)  # For each image, down and across.
        masks = (inside[:, 0, :, None] & inside[:, 1, None, :])[..., None].astype(np.float32)
        whole = batch["inputs"]
        return {"targets": whole, **batch, "inputs": whole * (1 - masks), "masks": masks}


READERS = {"inpainting": Inpainting, "extrapolation": Extrapolation, "rectangle": RandomRectangle}


class DataProvider:
    """Endless batches: shuffled and augmented for training, and in order for evaluation.

    `records` is a comma-separated list. Its counts are kept in `<file>.json`, unless `num_samples`
    is given.
    """

    def __init__(
        self,
        records: str,
        reader: str,
        batch_size: int,
        *,
        training: bool,
        size: int = 64,
        targets: bool = False,
        num_samples: int | None = None,
    ) -> None:
        self.reader = READERS[reader](size, training=training, targets=targets)
        counts = "sidecar" if num_samples is None else None
        source = fr.tfrecords(records, self.reader.features, counts=counts)
        self.num_samples = len(source) if num_samples is None else num_samples
        self.steps_per_epoch = math.ceil(self.num_samples / batch_size)
        # A window streams the files, so that the shuffle needs no scan of them.
        window = 2000 if training else None
        self._loader = fr.Loader(source, batch_size, shuffle=training, window=window, epochs=None)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.reader.transform, self._loader)


def sample_records() -> str:
    folder, paths = samples.scratch_folder(), []
    for numbers in (range(12), range(12, 21)):
        paths.append(str(folder / f"from-{numbers.start}.tfrecord"))
        with fr.Writer(paths[-1]) as writer:
            for number in numbers:
                image = samples.jpeg(number)
                writer.write({"path": f"{number}.jpg", "image": image, "target": image})
    return ",".join(paths)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", help="a comma-separated list of files")
    parser.add_argument("--reader", choices=READERS, default="inpainting")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--num-samples", type=int, help="spares counting the records")
    parser.add_argument("--targets", action="store_true", help="read each record's target too")
    parser.add_argument("--evaluate", action="store_true")
    args = parser.parse_args(argv)
    try:
        provider = DataProvider(
            args.records or sample_records(),
            args.reader,
            args.batch_size,
            training=not args.evaluate,
            size=args.size,
            targets=args.targets,
            num_samples=args.num_samples,
        )
    except FileNotFoundError as error:
        parser.error(str(error))
    print(f"{provider.num_samples} samples, {provider.steps_per_epoch} steps an epoch")
    for _, batch in zip(range(provider.steps_per_epoch), provider, strict=False):
        print(batch["inputs"].shape, "from", batch["paths"][0].decode())


if __name__ == "__main__":
    main()
