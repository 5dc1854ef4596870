"""The cases for values, augmentation and Mixup."""

import itertools
import zlib
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from bench.growth.case import case, command, epoch
from bench.growth.inputs import keys, names, photos, picture, repeated, rows, wide, written


def zlib_grid(rows: int) -> str:
    record = {"grid/shape": [rows, 64], "grid/value": zlib.compress(bytes(rows * 64))}
    return written(f"grid-{rows}", [record])


def clips(frames: int) -> str:
    return repeated(f"clips-{frames}", ({"video": [picture()] * frames}, 16))


def augmented(rows: int = 64, **options: Any) -> fr.Source:
    image = fr.Image(16, crop="random", flip=True, dtype="float32", **options)
    return fr.files(names(rows), {"image": image}, columns={"label": [0] * rows})


def annotated(copies: int) -> fr.Source:
    record = {"image": picture(), "mask": picture(), "boxes": [0, 0, 0.5, 0.5]}
    image = fr.Image(16, crop="random", augment=[fr.aug.Rotate((-30, 30))], copies=copies)
    features = {"image": image, "mask": fr.Mask(), "boxes": fr.Boxes(), "matrix": fr.Geometry()}
    return fr.tfrecords(repeated("annotated", (record, 64)), features)


def many_steps(count: int) -> list[Any]:
    kinds = [fr.aug.Contrast((0.9, 1.1)), fr.aug.Rotate((-1, 1)), fr.aug.Blur((0.1, 1))]
    return list(itertools.islice(itertools.cycle(kinds), count))


def add_value_cases() -> None:
    def words(count: int) -> list[str]:
        return [f"word {number}" for number in range(count)]

    def word_file(count: int) -> str:
        Path(path := f"words-{count}").write_text("\n".join(words(count)))
        return path

    def look_up(vocabulary: Any) -> None:
        epoch(fr.tfrecords(rows(1000), fr.Category(vocabulary=vocabulary, key="n")))

    def fortran_array(count: int) -> list[str]:
        np.save(path := f"array-{count}.npy", np.zeros((count, 64), ">f4", order="F"))
        return [path]

    case("Category, a file", 200_000, "words", word_file, look_up)
    case("Category, a list", 200_000, "words", words, look_up)
    case(
        "Stack",
        500,
        "features",
        lambda n: (wide(n), keys(n)),
        lambda a: epoch(fr.tfrecords(a[0], fr.Stack(a[1]))),
    )
    grid = fr.Tensor("uint8", (None, None), encoding="zlib", key="grid")
    case("Tensor", 100_000, "rows", zlib_grid, lambda p: fr.tfrecords(p, grid)[0])
    case("Array", 20_000, "rows", fortran_array, lambda p: fr.files(p, fr.Array((None, 64)))[0])


def add_recipe_cases() -> None:
    def clip_epoch(path: str, frames: int) -> None:
        epoch(fr.tfrecords(path, fr.Image(16, key="video", crop="random", frames=frames)))

    def mixed_epoch(classes: int) -> None:
        epoch(augmented(), mixup=fr.Mixup(classes, alpha=1, cutmix=1, smoothing=0.1))

    every_frame = fr.Sequence(fr.Image(16), key="video")
    case("copies", 100, "copies", lambda n: augmented(copies=n), epoch)
    case("copies, masks and boxes", 100, "copies", annotated, epoch)
    case("frames", 400, "frames", lambda n: (clips(n), n), lambda a: clip_epoch(*a))
    case("frames, 4 of a long clip", 4000, "frames", clips, lambda p: clip_epoch(p, 4))
    case("frames, a Sequence", 400, "frames", clips, lambda p: epoch(fr.tfrecords(p, every_frame)))
    case("augment", 6, "steps", many_steps, lambda s: epoch(augmented(4096, augment=s)), "memory")
    case(
        "augment, OneOf",
        100,
        "steps",
        many_steps,
        lambda s: epoch(augmented(512, augment=[fr.aug.OneOf(s, 2)])),
    )
    case("Mixup", 100_000, "classes", int, mixed_epoch)
    case(
        "Mixup, batch_size",
        2000,
        "rows",
        augmented,
        lambda s: epoch(s, len(s), mixup=fr.Mixup(10, alpha=1, cutmix=1)),
    )
    case(
        "fastread preview --copies",
        20,
        "copies",
        lambda n: f"{photos(10)} --copies {n}",
        command("preview {} --size 32 --crop random --augment randaugment"),
    )
