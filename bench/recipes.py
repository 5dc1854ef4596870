"""The workloads that are whole training recipes, and how fastread is asked to run each."""

import io
import itertools
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image

import fastread as fr
from bench.photos import PhotoWorkload
from bench.workloads import SHARDS, Row

CLASSES = 1000
CIFAR_SIDE, CIFAR_PADDING = 32, 4


@dataclass(frozen=True)
class Recipe(PhotoWorkload):
    """A workload whose sides agree only in distribution, and that has no floor."""


@dataclass(frozen=True)
class TorchRecipe(Recipe):
    """The photos as files, for PyTorch. With `mixup`, each row has a label."""

    def files(self) -> list[str]:
        return self.photo_files()

    def source(self, files: list[str] | None = None) -> fr.Source:
        labels = {"label": [row % CLASSES for row in range(self.records)]} if self.mixup else None
        return fr.files(self.photo_files(), self.features, columns=labels)


@dataclass(frozen=True)
class TarRecipe(TorchRecipe):
    """The photos and their labels in WebDataset shards, for PyTorch."""

    def files(self) -> list[str]:
        return PhotoWorkload.files(self)

    def source(self, files: list[str] | None = None) -> fr.Source:
        return fr.webdataset(files or self.files(), self.features)

    def _names(self) -> tuple[str, list[str]]:
        return f"{self.name}-{super()._names()[0]}", [f"shard-{n}.tar" for n in range(SHARDS)]

    def _write(self, paths: list[Path]) -> None:
        photos = list(itertools.islice(self._photos(), self.records))
        for number, path in enumerate(paths):
            with tarfile.open(path, "w") as shard:
                for row in range(number, self.records, len(paths)):
                    label = row % len(self.photos)
                    for extension, content in {"cls": b"%d" % label, "jpg": photos[row]}.items():
                        info = tarfile.TarInfo(f"{row:06}.{extension}")
                        info.size = len(content)
                        shard.addfile(info, io.BytesIO(content))


@dataclass(frozen=True)
class Cifar(Recipe):
    """The photos as raw pixels in TFRecords, at the size of CIFAR-10's, for TensorFlow."""

    def _names(self) -> tuple[str, list[str]]:
        label, names = super()._names()
        return f"{self.name}-{label}", names

    def rows(self) -> Iterator[Row]:
        size = (CIFAR_SIDE, CIFAR_SIDE)
        small = [
            PIL.Image.open(path).convert("RGB").resize(size).tobytes()
            for path in self.photos[: self.distinct]
        ]
        numbered = itertools.islice(itertools.cycle(enumerate(small)), self.distinct)
        return ({"image": [pixels], "label": [number % 10]} for number, pixels in numbered)


_NORMALISED: dict[str, Any] = {"dtype": "float32", "mean": fr.IMAGENET_MEAN, "std": fr.IMAGENET_STD}


def _cropped(size: int, augment: list[Any], **options: Any) -> fr.Image:
    framing: dict[str, Any] = {"crop": "random", "flip": True, "interpolation": "bicubic"}
    return fr.Image(size, augment=augment, layout="CHW", **framing, **_NORMALISED, **options)


def _dino_steps(blur: float) -> list[Any]:
    jitter = fr.aug.ColorJitter((0.6, 1.4), (0.6, 1.4), (0.8, 1.2), (-0.1, 0.1), p=0.8)
    return [jitter, fr.aug.Gray(p=0.2), fr.aug.Blur((0.1, 2), p=blur)]


RECIPE_WORKLOADS = {
    workload.name: workload
    for workload in (
        TorchRecipe(
            "recipe",
            batch_size=64,
            target=7,
            distinct=2048,
            features={"image": _cropped(224, [fr.aug.RandAugment(2, 9), fr.aug.Erase(p=0.25)])},
            peer_buffer=2048,
            mixup=fr.Mixup(CLASSES, alpha=0.8, cutmix=1.0),
        ),
        TorchRecipe(
            "multicrop",
            batch_size=32,
            target=8,
            distinct=2048,
            features={
                "first": _cropped(224, _dino_steps(1), area=(0.4, 1)),
                "second": _cropped(
                    224, [*_dino_steps(0.1), fr.aug.Solarize(128, p=0.2)], area=(0.4, 1), view=1
                ),
                "local": _cropped(96, _dino_steps(0.5), area=(0.05, 0.4), copies=8, view=2),
            },
            peer_buffer=2048,
        ),
        TarRecipe(
            "webdataset",
            batch_size=64,
            target=3,
            distinct=2048,
            features={
                "image": fr.Image(
                    224, key="jpg", crop="random", flip=True, layout="CHW", **_NORMALISED
                ),
                "label": fr.Int64(key="cls"),
            },
            peer_buffer=200,
        ),
        Cifar(
            "cifar",
            batch_size=512,
            target=8,
            distinct=50_000,
            features={
                "image": fr.Image(
                    CIFAR_SIDE,
                    raw=(CIFAR_SIDE, CIFAR_SIDE, 3),
                    crop="patch",
                    padding=CIFAR_PADDING,
                    flip=True,
                    **_NORMALISED,
                ),
                "label": fr.Int64(),
            },
            peer_buffer=10_000,
        ),
    )
}
