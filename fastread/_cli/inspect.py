"""Shows the files, what each key holds, and the features that read them."""

import argparse
from typing import Any

import fastread as fr
from fastread._base.progress_bar import progress_bar
from fastread._base.redaction import redacted
from fastread._cli.data import (
    add_paths,
    clip_formats,
    files_of,
    first_examples,
    image_formats,
    looks_like_mask,
)
from fastread._cli.output import add_json_flag, at_least_one, print_json, print_table
from fastread._sources.infer import features_from

_FILES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    about = "records to learn the keys from (default: 10,000)"
    parser.add_argument("--samples", type=at_least_one, default=10_000, help=about)
    parser.add_argument("--no-count", action="store_true", help="do not read every file through")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    report = _report(files_of(args.paths), args.samples, count=not args.no_count)
    if args.json:
        print_json(report)
        return 0
    files, counted = report["files"], report["records"] is not None
    columns = ["path", "compression", "bytes", *(["records"] if counted else [])]
    rows = ([file[name] if file[name] is not None else "" for name in columns] for file in files)
    print_table([name.title() for name in columns], list(rows)[:_FILES_SHOWN])
    shown = f", of which {_FILES_SHOWN} are shown" if len(files) > _FILES_SHOWN else ""
    records = f"{report['records']:,} records in " if counted else ""
    print(f"{records}{len(files):,} files{shown}\n")
    if not report["keys"]:
        print("There is no Example feature here. Read other kinds of record with fr.Record().")
        return 0
    print_table(["Key", "Type", "Values", "Present", "Image"], map(_row, report["keys"]))
    print(f"From {report['sampled']:,} records.\n\n{report['features']}")
    return 0


def _report(paths: list[str], samples: int, *, count: bool) -> dict[str, Any]:
    native = fr.tfrecords(paths, fr.Record())._row_sets[0].native
    with progress_bar("Counting records", native.progress):
        counts = native.counts() if count else None
    sampled, keys, list_keys = native.survey(samples)
    examples = first_examples(paths)
    formats, clips = image_formats(examples), clip_formats(paths, examples)
    features = features_from(keys, list_keys)
    has_image = not all(map(looks_like_mask, formats))
    for key in formats:
        if features.get(key) == fr.Bytes():
            features[key] = fr.Mask() if has_image and looks_like_mask(key) else fr.Image(224)
    features |= {key: fr.Sequence(fr.Image(224)) for key in clips if key in features}
    formats = clips | formats
    lines = "".join(f"    {key!r}: {feature!r},\n" for key, feature in features.items())
    return {
        "files": [
            {
                "path": redacted(path),
                "compression": compression,
                "bytes": size,
                "records": None if counts is None else counts[n],
            }
            for n, (path, (size, compression)) in enumerate(zip(paths, native.files(), strict=True))
        ],
        "records": None if counts is None else sum(counts),
        "sampled": sampled,
        "keys": [
            {
                "key": (name := key.decode("utf-8", "surrogateescape")),
                "type": kind or None,
                "sequence": entries is list_keys,
                "fewest": fewest,
                "most": most,
                "present": present / sampled,
                "image_formats": formats.get(name, []),
            }
            for entries in (keys, list_keys)
            for key, (kind, fewest, most, present) in entries.items()
        ],
        "features": f"features = {{\n{lines}}}",
    }


def _row(key: dict[str, Any]) -> list[str]:
    values = (
        str(key["most"]) if key["fewest"] == key["most"] else f"{key['fewest']} to {key['most']}"
    )
    share = key["present"]
    return [
        key["key"],
        f"{key['type'] or 'unset'}{' sequence' * key['sequence']}",
        f"{values}{' a step' * key['sequence']}",
        "all" if share == 1 else f"{100 * share:.4g}%",
        ", ".join(key["image_formats"]),
    ]
