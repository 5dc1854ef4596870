"""The workloads that decode JPEGs, and the photos that they are made from."""

import argparse
import io
import itertools
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import fastread as fr
from bench.workloads import SHARDS, Row, Workload, written_once

ENCODED, LABEL = "image/encoded", "image/class/label"
SMALL_SIZE = (178, 218)  # Width and height.


def add_photos_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs (default: ../shared/photos)")


def find_photos(folder: Path | None) -> tuple[tuple[Path, ...], str]:
    """Returns the photos to use, and a line that says which they are. Exits if there are none."""
    shared = Path(
        os.environ.get("FASTREAD_SHARED") or Path(__file__).resolve().parents[2] / "shared"
    )
    about = "from --photos" if folder else "from the shared folder"
    if folder is None and not (shared / "photos").is_dir():
        import sklearn.datasets

        folder = Path(sklearn.datasets.__file__).parent / "images"
        about = "that ship with scikit-learn, since there is no ../shared/photos and no --photos"
    folder = folder or shared / "photos"
    found = folder.rglob("*")
    photos = tuple(sorted(path for path in found if path.suffix.lower() in (".jpg", ".jpeg")))
    if not photos:
        raise SystemExit(f"there is no JPEG file in {folder}")
    return photos, f"{len(photos)} {about}"


@dataclass(frozen=True)
class PhotoWorkload(Workload):
    """The photos over and over: as they are in TFRecords, or made small in files of their own.

    Each row's file is unlike all others, so nothing that is remembered of one serves another.
    """

    in_folder: bool = False
    photos: tuple[Path, ...] = ()

    def source(self, files: list[str] | None = None) -> fr.Source:
        if self.in_folder:
            return fr.files(files or self.files(), self.features)
        return super().source(files)

    def photo_files(self) -> list[str]:
        """Returns a JPEG file for each row."""
        if self.in_folder:
            return self.files()
        label = f"photo-files-{self._tag()}"
        return written_once(label, _jpeg_names(self.records), partial(_write_each, self._photos()))

    def _tag(self) -> str:
        which = repr([(path.name, path.stat().st_size) for path in self.photos])
        return f"{self.records}-{zlib.crc32(which.encode()):x}"

    def _names(self) -> tuple[str, list[str]]:
        if self.in_folder:
            return f"small-photos-{self._tag()}", _jpeg_names(self.records)
        return f"photo-records-{self._tag()}", [f"shard-{n}.tfrecord" for n in range(SHARDS)]

    def _photos(self) -> Iterator[bytes]:
        return numbered(path.read_bytes() for path in self.photos)

    def rows(self) -> Iterator[Row]:
        for row, photo in zip(range(self.distinct), self._photos(), strict=False):
            yield {ENCODED: [photo], LABEL: [row % len(self.photos)]}

    def _write(self, paths: list[Path]) -> None:
        if not self.in_folder:
            self._write_with_fastread(paths)
        else:
            _write_each(numbered(map(_made_small, self.photos[:256])), paths)


def numbered(jpegs: Iterable[bytes]) -> Iterator[bytes]:
    """Repeats the files for ever, each with its number in a comment before its scan."""
    for number, jpeg in enumerate(itertools.cycle(jpegs)):
        first_end = 4 + int.from_bytes(jpeg[4:6], "big")  # JFIF or EXIF must stay first.
        yield jpeg[:first_end] + b"\xff\xfe\x00\x0c%010d" % number + jpeg[first_end:]


def _jpeg_names(count: int) -> list[str]:
    return [f"{n:05}.jpg" for n in range(count)]


def _write_each(contents: Iterator[bytes], paths: list[Path]) -> None:
    for path, content in zip(paths, contents, strict=False):
        path.write_bytes(content)


def _made_small(photo: Path) -> bytes:
    from PIL import Image

    out = io.BytesIO()
    small = Image.open(photo).convert("RGB").resize(SMALL_SIZE, Image.Resampling.LANCZOS)
    small.save(out, "JPEG", quality=75)
    return out.getvalue()


_EVAL_IMAGE = fr.Image(
    224, key=ENCODED, crop="center", dtype="float32", mean=fr.IMAGENET_MEAN, std=fr.IMAGENET_STD
)
_EVAL = PhotoWorkload(
    "imagenet-eval",
    batch_size=64,
    target=4,
    distinct=2048,
    features={"image": _EVAL_IMAGE, "label": fr.Int64(key=LABEL)},
    peer_buffer=1000,
)
_TRAIN_FEATURES = {**_EVAL.features, "image": replace(_EVAL_IMAGE, crop="random", flip=True)}

CACHED = replace(_EVAL, name="imagenet-cached", target=8, features=_TRAIN_FEATURES, cache=2 * 2**30)

PHOTO_WORKLOADS = {
    workload.name: workload
    for workload in (
        replace(_EVAL, name="imagenet-train", target=4.5, features=_TRAIN_FEATURES),
        _EVAL,
        replace(
            _EVAL,
            name="folder",
            target=3,
            distinct=8192,
            features={"image": fr.Image(dtype="float32", mean=127.5, std=127.5)},
            peer_buffer=8192,
            in_folder=True,
        ),
    )
}
