"""Counts records."""

import argparse

from fastread._base.redaction import redacted
from fastread._cli.data import add_paths, open_data
from fastread._cli.output import add_json_flag, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--sidecar", action="store_true", help="keep each count in FILE.json")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    data = open_data(args.paths, args.split, all_splits=True)
    files, counts = data.files, data.counts(sidecar=args.sidecar)
    if args.json:
        each = [{"path": redacted(f), "records": n} for f, n in zip(files, counts, strict=True)]
        print_json({"records": sum(counts), "files": each})
    else:
        print(sum(counts))
    return 0
