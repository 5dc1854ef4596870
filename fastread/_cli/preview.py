"""Draws rows as the model would get them, with their labels, masks and boxes, into a PNG file."""

import argparse
import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastread as fr
from fastread._cli.data import add_paths, images_of, open_data
from fastread._cli.data.base import Data, looks_like_mask
from fastread._cli.data.coco import coco_at
from fastread._cli.output import at_least_one, safe
from fastread._cli.recipe import load_recipe, loader_of, split_recipe
from fastread._cli.scenes import BACKGROUND, SceneReader
from fastread._cli.sheet import sheet_of

_AUGMENTATIONS = {
    "autoaugment": fr.aug.AutoAugment,
    "randaugment": fr.aug.RandAugment,
    "trivialaugment": fr.aug.TrivialAugment,
}
_IMAGE_FLAGS = ("size", "resize", "crop", "flip", "augment", "copies", "frames")
_DATA_FLAGS = (
    *("split", "image", "label", "mask", "boxes", "box_labels"),
    *("masks", "upright", "mask_channel", "mask_threshold"),
)
# Mixup draws once for a batch, so small batches show more of what it does.
_MIXED_BATCH_SIZE = 4
_USUAL_FRAMES = 8
_LABEL_ENDINGS = ("label", "text", "class", "caption", "cls", "txt")


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, images=True, recipes=True)
    add = parser.add_argument
    add("-o", "--out", type=Path, default="preview.png", help="(default: preview.png)")
    add("-n", type=at_least_one, default=16, help="rows to draw (default: 16)")
    add("--seed", type=int, help="shuffle with this seed (default: the first rows, in order)")
    add = parser.add_argument_group("the image, if no FILE.py:NAME gives it").add_argument
    add("--size", type=at_least_one, help="(default: 224)")
    add("--resize", type=at_least_one, metavar="SIDE", help="before a center or patch crop")
    add("--crop", choices=("stretch", "center", "random", "patch", "pad"), help="(default: pad)")
    add("--flip", action="store_true", help="mirror half of the images")
    add("--augment", choices=_AUGMENTATIONS, help="a policy of fr.aug, with its defaults")
    add("--copies", type=at_least_one, metavar="N", help="draw each image this many times")
    add("--frames", type=at_least_one, metavar="N", help="of each list of images (default: 8)")
    add = parser.add_argument_group("reading the paths").add_argument
    for name in ("image", "label", "mask", "boxes", "box-labels"):
        add(
            f"--{name}",
            metavar="KEY",
            help=f"the key of the {name.replace('-', ' ')}, if it is not found",
        )
    add("--masks", type=Path, metavar="FOLDER", help="for image files: a PNG of each one's name")
    about = "masks and boxes were drawn on EXIF-turned photos as shown, not as stored"
    add("--upright", action="store_true", help=about)
    add("--mask-channel", choices=["alpha"], help="for masks that lie in the alpha channel")
    add("--mask-threshold", type=at_least_one, metavar="LEVEL", help="for JPEG or soft masks")


def run(args: argparse.Namespace) -> int:
    recipe = _recipe(args)
    reader = SceneReader(recipe.source if isinstance(recipe, fr.Loader) else recipe)
    batch_size = 1 if reader.sizes_may_differ else args.n
    options: dict[str, Any] = {} if args.seed is None else {"shuffle": True, "seed": args.seed}
    if not isinstance(recipe, fr.Loader):
        options |= {"on_error": "skip", "window": 1000 if options else None}
    elif recipe._options["mixup"] is not None:
        batch_size = _MIXED_BATCH_SIZE
    # Rows are drawn as a collate function gets them, since it may return anything.
    with loader_of(
        recipe, batch_size, epochs=1, collate=None, collate_threads=1, **options
    ) as loader:
        rows = itertools.chain.from_iterable(map(reader.scenes, loader))
        scenes = list(itertools.islice(rows, args.n))
    if not scenes:
        raise ValueError("there is no row to show; check the path")
    sheet_of(scenes).save(args.out, "PNG")
    print(f"{len(scenes)} rows, with {', '.join(reader.names())}, are in {safe(args.out)}")
    return 0


def _recipe(args: argparse.Namespace) -> fr.Source | fr.Loader:
    """Returns what the user's program has, or else a source of the paths."""
    spec, paths = split_recipe(args.paths)
    if spec is None:
        return _from_paths(paths, _image_from_flags(args), args)
    _expect_unused(args, _IMAGE_FLAGS, spec)
    recipe = load_recipe(spec)
    if isinstance(recipe, fr.Image):
        if not paths:
            raise ValueError(f"{spec} is an Image; add the path of the data to read with it")
        return _from_paths(paths, recipe, args)
    if paths:
        raise ValueError(f"{spec} has its own data; leave out {paths[0]}, or name an Image")
    _expect_unused(args, _DATA_FLAGS, spec)
    return recipe


def _expect_unused(args: argparse.Namespace, flags: tuple[str, ...], spec: str) -> None:
    if given := [name.replace("_", "-") for name in flags if getattr(args, name)]:
        raise ValueError(f"{spec} sets what --{given[0]} would; leave the flag out")


def _image_from_flags(args: argparse.Namespace) -> fr.Image:
    crop = args.crop or ("center" if args.resize else "pad")
    return fr.Image(
        args.size or 224,
        resize=args.resize,
        crop=None if crop == "stretch" else crop,
        flip=args.flip,
        augment=[_AUGMENTATIONS[args.augment]()] if args.augment else (),
        copies=args.copies,
        frames=args.frames,
        pad_frames=bool(args.frames),
        background=BACKGROUND,
    )


def _from_paths(paths: list[str], image: fr.Image, args: argparse.Namespace) -> fr.Source:
    if coco := coco_at(paths, args.split):
        boxes = fr.Boxes(order="xyxy", normalized=False, upright=args.upright or None)
        return coco.with_boxes(replace(image, key=None), boxes)
    if files := images_of(paths):
        return _from_files(files, replace(image, key=None), args)
    return _from_rows(open_data(paths, args.split), image, args)


def _mask(args: argparse.Namespace, key: str | None) -> fr.Mask:
    """Returns the mask feature. Class 0 is not drawn, so it serves as padding."""
    reading = {"channel": args.mask_channel, "threshold": args.mask_threshold}
    return fr.Mask(key=key, fill=0, upright=args.upright, **reading)


def _from_files(files: list[str], image: fr.Image, args: argparse.Namespace) -> fr.Source:
    folders = [os.path.basename(os.path.dirname(path)) for path in files]
    source = fr.files(files, {"image": image}, columns={"label": folders})
    if args.masks is None:
        return source
    own = fr.files([args.masks / f"{Path(path).stem}.png" for path in files], _mask(args, None))
    return fr.zip(source, own).select({"image": "0/image", "label": "0/label", "mask": 1})


def _from_rows(data: Data, image: fr.Image, args: argparse.Namespace) -> fr.Source:
    kinds, pictures, clips = data.kinds(), data.image_formats, data.clip_formats
    kinds |= dict.fromkeys(clips, "Bytes")

    def find(given: str | None, fits: Any) -> str | None:
        if given is not None and not any(
            given in (key, key.removesuffix("/xmin")) for key in kinds
        ):
            raise ValueError(f"the first records have no key {given!r}; see fastread inspect")
        # Names come before numbers.
        return given or min(filter(fits, kinds), key=lambda k: kinds[k] != "Bytes", default=None)

    def is_label(key: str) -> bool:
        return key not in pictures | clips and key.endswith(_LABEL_ENDINGS)

    def values(key: str) -> Any:
        return getattr(fr, kinds[key])((None,), key=key, default=())

    given = args.image or (image.key and os.fsdecode(image.key))
    wanted = clips if (image.frames and clips) or not pictures else pictures
    key = find(given or None, lambda key: key in wanted and not looks_like_mask(key))
    if key is None:
        raise ValueError("the first records hold no encoded image; name its key with --image")
    if key in clips and not image.frames:
        image = replace(image, frames=_USUAL_FRAMES, pad_frames=True)
    masks = clips if image.frames else pictures
    features: dict[str, Any] = {"image": replace(image, key=key)}
    if label := find(args.label, lambda key: is_label(key) and "object" not in key):
        features["label"] = values(label)
    if mask := find(args.mask, lambda key: key in masks and looks_like_mask(key)):
        features["mask"] = _mask(args, mask)
    if boxes := find(args.boxes, lambda key: key.endswith(("/xmin", "bbox", "boxes"))):
        names = find(args.box_labels, lambda key: is_label(key) and "object" in key)
        labels = values(names) if names else None
        key = boxes.removesuffix("/xmin")
        features["boxes"] = fr.Boxes(
            key=key, labels=labels, order="xyxy", normalized=False, upright=args.upright
        )
    return data.source(features)
