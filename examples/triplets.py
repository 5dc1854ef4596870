"""Batches of (sketch, positive photo, negative photo), by random access into two record files.

The JSON file has the parts `train` and `test`. Each lists its `images` and `sketches` in the order
of their records, and `triplets`, which has [positive, negative] photo numbers for each sketch.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import samples

import fastread as fr

BATCH_SIZE, SIDE = 128, 256
FEATURES = {"image_raw": fr.Raw("uint8", (SIDE, SIDE, 3)), "image_label": fr.Int64()}


def triplets(sketches: Path, photos: Path, listing: Path, part: str) -> fr.Source:
    """Only the row numbers are held in memory. Each row is read straight into its batch."""
    listed = json.loads(listing.read_text())[part]
    sources = {
        "sketches": fr.tfrecords(sketches, FEATURES),
        "images": fr.tfrecords(photos, FEATURES),
    }
    for name, source in sources.items():
        if len(source) != len(listed[name]):
            raise ValueError(
                f"{source.paths[0]} has {len(source)} records, but the {part} part of {listing} "
                f"lists {len(listed[name])} {name}; pass the record files of that part"
            )
    rows = [(n, *pair) for n, pairs in enumerate(listed["triplets"]) for pair in pairs]
    sketch, positive, negative = np.array(rows, np.int64).reshape(-1, 3).T
    images = sources["images"]
    return fr.zip(sources["sketches"].take(sketch), images.take(positive), images.take(negative))


def sample_files(folder: Path, count: int = 12, each: int = 25) -> tuple[Path, Path, Path]:
    """Sketch n is photo n in gray, and both have the label n."""
    paths = folder / "sketches.tfrecord", folder / "photos.tfrecord", folder / "triplets.json"
    with fr.Writer(paths[0]) as sketches, fr.Writer(paths[1]) as photos:
        for number in range(count):
            photo = samples.disc(number, SIDE)[0]
            photos.write({"image_label": number, "image_raw": photo.tobytes()})
            gray = photo.convert("L").convert("RGB")
            sketches.write({"image_label": number, "image_raw": gray.tobytes()})
    rng, names = np.random.default_rng(0), [f"{number}.png" for number in range(count)]
    pairs = [
        [[n, int(n + step) % count] for step in rng.integers(1, count, each)] for n in range(count)
    ]
    part = {"images": names, "sketches": names, "triplets": pairs}
    paths[2].write_text(json.dumps({"train": part, "test": part}))
    return paths


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=Path, nargs=3, metavar=("SKETCHES", "PHOTOS", "JSON"))
    parser.add_argument("--part", choices=("train", "test"), default="train")
    args = parser.parse_args(argv)
    sketches, photos, listing = args.files or sample_files(samples.scratch_folder())
    source = triplets(sketches, photos, listing, args.part)
    print(f"{len(source)} triplets")
    for batch in fr.Loader(source, BATCH_SIZE, shuffle=args.part == "train"):
        print(
            batch[0]["image_raw"].shape,
            "first labels:",
            *(side["image_label"][0] for side in batch),
        )


if __name__ == "__main__":
    main()
