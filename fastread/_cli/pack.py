"""Packs an image folder, or a list of paths or URLs with labels, into shuffled TFRecord shards."""

import argparse
import glob
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from fastread._cli.lists import read_list
from fastread._cli.output import add_json_flag, at_least_one, print_json, safe
from fastread._listing import list_classes
from fastread._net.network import redacted
from fastread._progress import progress_bar

_ROWS_IN_A_SHARD = 1250
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}([.,]00?)?")  # 1,000 is not 1.


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "input",
        type=Path,
        help="a folder with a sub-folder for each class, or a text, CSV or TSV list",
    )
    add("out", help="the shards are OUT-00000-of-0000N, and are read as OUT@N")
    add("--shards", type=at_least_one, help=f"(default: one for each {_ROWS_IN_A_SHARD:,} rows)")
    add("--seed", type=int, default=0, help="for the shuffle (default: 0)")
    add("--skip-bad", action="store_true", help="leave out dead links and damaged images")
    add("--force", action="store_true", help="replace the shards that OUT has")
    add("--delimiter", choices=("comma", "semicolon", "tab", "space"), help="of the list")
    add("--path-column", metavar="COLUMN", help="its name, or its number from 1")
    add("--label-column", metavar="COLUMN", help="the same, or none")
    add("--named-labels", action="store_true", help="take labels as names, even if numbers")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if not os.path.basename(args.out) or os.path.isdir(args.out):
        raise ValueError(
            f"OUT starts the shards' names; give one, as in {os.path.join(args.out, 'train')}"
        )
    earlier = sorted(glob.glob(f"{glob.escape(args.out)}-{'[0-9]' * 5}-of-{'[0-9]' * 5}"))
    if earlier and not args.force:
        raise FileExistsError(f"{earlier[0]} exists; choose another OUT, or pass --force")
    paths, labels, classes = _rows(args)
    count = args.shards or -(-len(paths) // _ROWS_IN_A_SHARD)
    if count > min(len(paths), 99_999):
        raise ValueError(f"{len(paths)} rows do not fill {count} shards; ask for fewer")
    os.makedirs(os.path.dirname(args.out) or ".", exist_ok=True)

    # Decoding is what tells an image from an error page.
    source = fr.files(paths, (fr.Record(), fr.Index(), fr.Image(8)))
    order = np.random.default_rng(args.seed % 2**64).permutation(len(paths))
    shards = [f"{args.out}-{n:05}-of-{count:05}" for n in range(count)]
    options: dict[str, Any] = {"on_error": "skip", "max_errors": None} if args.skip_bad else {}
    written = 0
    with progress_bar("Packing", lambda: (written, len(paths))):
        for shard, rows in zip(shards, np.array_split(order, count), strict=True):
            with fr.Writer(shard) as writer, fr.Loader(source.take(rows), 32, **options) as loader:
                for contents, numbers, _ in loader:
                    for content, row in zip(contents, numbers, strict=True):
                        label = None if labels is None else labels[row]
                        writer.write(_record(content, paths[row], label, classes))
                    written += len(numbers)
                if not written and shard == shards[-1]:
                    raise ValueError("no row could be read; check the paths in the list")
    for path in set(earlier) - set(shards):
        os.remove(path)

    skipped = len(paths) - written
    if args.json:
        print_json({"shards": shards, "records": written, "skipped": skipped, "classes": classes})
    else:
        more = f", with {len(classes):,} classes" if classes else ""
        print(
            f"{written:,} records{more} are in {safe(args.out)}@{count}; {skipped:,} were skipped"
        )
    return 0


def _rows(args: argparse.Namespace) -> tuple[list[str], list[int] | None, list[str] | None]:
    """Returns the paths, their labels, and the classes' names. Labels that are numbers stay."""
    if args.input.is_dir():
        found = list_classes(str(args.input))
        labels = [label for label, paths in enumerate(found.values()) for _ in paths]
        return [path for paths in found.values() for path in paths], labels, list(found)
    delimiter = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " "}.get(args.delimiter)
    paths, names = read_list(args.input, delimiter, args.path_column, args.label_column)
    if names is None:
        return paths, None, None
    names = [" ".join(unicodedata.normalize("NFKC", name).split()) for name in names]
    odd = [row for row, name in enumerate(names) if not _WHOLE_NUMBER.fullmatch(name)]
    if len(odd) < len(names) and not args.named_labels:
        if odd:
            raise ValueError(
                f"{args.input}: some labels are whole numbers, but {names[odd[0]]!r}, for "
                f"{redacted(paths[odd[0]])}, is not; mend it, or pass --named-labels"
            )
        return paths, [int(re.split("[.,]", name)[0]) for name in names], None
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return paths, [numbers[name] for name in names], list(numbers)


def _record(content: bytes, path: str, label: int | None, classes: list[str] | None) -> Any:
    name = redacted(path) if "://" in path else os.path.basename(path)
    record: dict[str, Any] = {"image/encoded": content, "image/filename": name}
    if label is not None:
        record["image/class/label"] = label
        if classes:
            record["image/class/text"] = classes[label]
    return record
