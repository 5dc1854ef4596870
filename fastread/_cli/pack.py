"""Packs an image folder, or a list of paths or URLs with labels, into shuffled TFRecord shards."""

import argparse
import os
import signal
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from fastread._base.progress_bar import progress_bar
from fastread._base.redaction import redacted
from fastread._cli.data import MEMORY
from fastread._cli.labels import given_classes, numbered
from fastread._cli.lists import DELIMITERS, read_list
from fastread._cli.output import add_json_flag, at_least_one, print_json, safe
from fastread._net.names import is_url
from fastread._paths.class_folders import list_classes
from fastread._paths.shard_specs import ShardSpec
from fastread._writing.staged_set import shards_of

_ROWS_IN_A_SHARD = 1250
_ROWS_IN_A_BATCH = 4  # Each is a whole file, which may be large.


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
    add("--delimiter", choices=DELIMITERS, help="of the list")
    add("--path-column", metavar="COLUMN", help="its name, or its number from 1")
    add("--label-column", metavar="COLUMN", help="the same, or none")
    add("--named-labels", action="store_true", help="take labels as names, even if numbers")
    about = "the classes in label order: NAME,NAME,..., a file of names, or a folder of classes"
    add("--classes", help=about)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if is_url(args.out):
        raise ValueError(f"OUT is the URL {args.out!r}; pack into a local folder, and upload that")
    if not os.path.basename(args.out) or os.path.isdir(args.out):
        raise ValueError(
            f"OUT starts the shards' names; give one, as in {os.path.join(args.out, 'train')}"
        )
    folder, stem = os.path.split(args.out)
    if not args.force and os.path.isdir(folder or "."):
        for name in shards_of(folder or ".", stem, ""):
            raise FileExistsError(
                f"{os.path.join(folder, name)} exists; choose another OUT, or pass --force"
            )
    paths, labels, classes = _rows(args)
    count = args.shards or -(-len(paths) // _ROWS_IN_A_SHARD)
    if count > min(len(paths), 99_999):
        raise ValueError(f"{len(paths)} rows do not fill {count} shards; ask for fewer")
    shards = list(ShardSpec(args.out, count).names())
    os.makedirs(folder or ".", exist_ok=True)
    spec = os.path.join(os.getcwd(), f"{args.out}@{count}")  # A leading ~ stays as it is.
    with fr.Writer(spec, compression="none", sharded=True, remove_stale=args.force) as writer:
        written = _write(writer, count, paths, labels, classes, args)
        _close_despite_signals(writer)

    skipped = len(paths) - written
    if args.json:
        print_json({"shards": shards, "records": written, "skipped": skipped, "classes": classes})
    else:
        more = f", with {len(classes):,} classes" if classes else ""
        print(
            f"{written:,} records{more} are in {safe(args.out)}@{count}; {skipped:,} were skipped"
        )
    return 0


def _write(
    writer: fr.Writer,
    shards: int,
    paths: list[str],
    labels: list[int] | None,
    classes: list[str] | None,
    args: argparse.Namespace,
) -> int:
    """Writes the rows to the shards in shuffled order, and returns the number of records."""
    # Decoding is what tells an image from an error page. With alpha, no sound image is refused.
    source = fr.files(paths, (fr.Record(), fr.Index(), fr.Image(8, channels=4)))
    order = np.random.default_rng(args.seed % 2**64).permutation(len(paths))
    options: dict[str, Any] = {"on_error": "skip", "max_errors": None} if args.skip_bad else {}
    # The writer deals rows in turn. This gives each shard one run of the shuffled order.
    runs = np.array_split(np.arange(len(paths)), shards)
    order = order[np.argsort(np.concatenate([run - run[0] for run in runs]), kind="stable")]
    written = 0
    with (
        progress_bar("Packing", lambda: (written, len(paths))),
        fr.Loader(source.take(order), _ROWS_IN_A_BATCH, memory=MEMORY, **options) as loader,
    ):
        for contents, numbers, _ in loader:
            for content, row in zip(contents, numbers, strict=True):
                label = None if labels is None else labels[row]
                writer.write(_record(content, paths[row], label, classes))
            written += len(numbers)
    if not written:
        raise ValueError("no row could be read; check the paths in the list")
    return written


def _close_despite_signals(writer: fr.Writer) -> None:
    """Puts the shards in place, so that a run that reports an interruption has changed nothing."""
    handlers = {how: signal.signal(how, signal.SIG_IGN) for how in (signal.SIGINT, signal.SIGTERM)}
    try:
        writer.close()
    finally:
        for how, handler in handlers.items():
            signal.signal(how, handler)


def _rows(args: argparse.Namespace) -> tuple[list[str], list[int] | None, list[str] | None]:
    """Returns the paths, their labels, and the classes' names."""
    classes = None if args.classes is None else given_classes(args.classes)
    if args.input.is_dir():
        found = list_classes(str(args.input), classes, "--classes")
        labels = [label for label, paths in enumerate(found.values()) for _ in paths]
        return [path for paths in found.values() for path in paths], labels, list(found)
    paths, names = read_list(args.input, args.delimiter, args.path_column, args.label_column)
    if names is None and classes is not None:
        raise ValueError(f"{args.input} has no labels for --classes to number; leave it out")
    if names is None:
        return paths, None, None
    return paths, *numbered(names, paths, str(args.input), classes, named=args.named_labels)


def _record(content: bytes, path: str, label: int | None, classes: list[str] | None) -> Any:
    name = redacted(path) if is_url(path) else os.path.basename(path)
    record: dict[str, Any] = {"image/encoded": content, "image/filename": name}
    if label is not None:
        record["image/class/label"] = label
        if classes:
            record["image/class/text"] = classes[label]
    return record
