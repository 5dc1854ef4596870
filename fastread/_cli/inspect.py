"""Shows the files, what each key holds, and the code that reads them."""

import argparse
from typing import Any

import fastread as fr
from fastread._base.redaction import redacted
from fastread._cli.data import add_paths, open_data
from fastread._cli.data.base import Data
from fastread._cli.output import add_json_flag, at_least_one, print_json, print_table
from fastread._sources.infer import key_name

_FILES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    about = "records to learn the keys from (default: 10,000)"
    parser.add_argument("--samples", type=at_least_one, default=10_000, help=about)
    parser.add_argument("--no-count", action="store_true", help="do not read every file through")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    report = _report(open_data(args.paths, args.split), args.samples, count=not args.no_count)
    if args.json:
        print_json(report)
        return 0
    files, counted = report["files"], report["records"] is not None
    columns = ["path", "compression", "bytes", *(["records"] if counted else [])]
    rows = ([file[name] if file[name] is not None else "" for name in columns] for file in files)
    print_table([name.title() for name in columns], list(rows)[:_FILES_SHOWN])
    shown = f", of which {_FILES_SHOWN} are shown" if len(files) > _FILES_SHOWN else ""
    records = f"{report['records']:,} records in " if counted else ""
    print(f"{records}{len(files):,} files{shown} ({report['container']})\n")
    if splits := report.get("splits"):
        print_table(["Split", "Records"], ([name, rows or ""] for name, rows in splits.items()))
        print()
    if not report["keys"]:
        print("There is no Example feature here. Read other kinds of record with fr.Record().")
    else:
        print_table(["Key", "Type", "Values", "Present", "Image"], map(_row, report["keys"]))
        print(f"From {report['sampled']:,} records.")
    print(f"\n{report['code']}")
    return 0


def _report(data: Data, samples: int, *, count: bool) -> dict[str, Any]:
    files = data.file_facts(count=count)
    counts = [file.records for file in files if file.records is not None]
    surveyed, formats = data.survey(samples), data.clip_formats | data.image_formats
    features = data.features_to_batch(surveyed, 224, annotations=True) or fr.Record()
    features_code = f"features = {_as_code(features)}"
    return {
        "container": data.description,
        "files": [{**file._asdict(), "path": redacted(file.path)} for file in files],
        "records": sum(counts) if len(counts) == len(files) else None,
        **data.notes(),
        "sampled": surveyed.records,
        "keys": [
            {
                "key": key_name(key),
                "type": kind or None,
                "sequence": entries is surveyed.list_keys,
                "fewest": fewest,
                "most": most,
                "present": present / surveyed.records,
                "image_formats": formats.get(key_name(key), []),
            }
            for entries in (surveyed.keys, surveyed.list_keys)
            for key, (kind, fewest, most, present) in entries.items()
        ],
        "features": features_code,
        "code": f"import fastread as fr\n\n{features_code}\n{data.code()}",
    }


def _as_code(features: Any, indent: str = "") -> str:
    if not isinstance(features, dict):
        return repr(features)
    inner = f"{indent}    "
    lines = (f"{inner}{name!r}: {_as_code(own, inner)},\n" for name, own in features.items())
    return f"{{\n{''.join(lines)}{indent}}}"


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
