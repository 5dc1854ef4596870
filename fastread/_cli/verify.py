"""Checks every checksum, and with --images decodes every image. It exits with 1 at a fault."""

import argparse
import contextlib
from dataclasses import replace
from typing import Any

import fastread as fr
from fastread import _native
from fastread._base.progress_bar import progress_bar
from fastread._base.redaction import redacted
from fastread._cli.data import MEMORY, add_paths, images_of, open_data
from fastread._cli.data.base import Data
from fastread._cli.data.coco import coco_at
from fastread._cli.data.records import RecordData
from fastread._cli.data.tables import TableData, parts_of
from fastread._cli.output import add_json_flag, note, print_json, safe
from fastread._cli.repair import destinations, repair
from fastread._layout.binding import FeatureBinder
from fastread._rows.file_sets import FileSet

# A JPEG is decoded down to the bottom of its crop, and with no crop that is all of it. With
# alpha, no sound image is refused.
_IMAGE = fr.Image(8, channels=4)
_FILES_OPENED_AT_ONCE = 64


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, images=True)
    parser.add_argument("--images", action="store_true", help="decode the images in records too")
    about = "a key that holds images (default: those that do in the first records)"
    parser.add_argument("--key", action="append", help=about)
    about = "a folder in which to write each file's sound records, under the file's name"
    parser.add_argument("--repair", metavar="OUT", help=about)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    faults: list[fr.DataError] = []
    repaired: list[dict[str, Any]] = []
    coco = coco_at(args.paths, args.split)
    if coco or (files := images_of(args.paths)):
        if args.repair is not None:
            raise ValueError("--repair is for TFRecords; for images, use pack --skip-bad")
        source = coco.with_boxes(_IMAGE, fr.Boxes()) if coco else fr.files(files, _IMAGE)
        what, files = "images", source.paths
        good = _decode(source, 256, ("rows", len(files)), faults)
    else:
        data = open_data(args.paths, args.split, all_splits=True, on_cut_tar=faults.append)
        what, files = "records", data.files
        images = _images_in(data, args.key) if args.images or args.key else ()
        if args.repair is not None and not (
            isinstance(data, RecordData) and data.container == "tfrecords"
        ):
            raise ValueError(
                f"--repair writes TFRecords, and this is {data.description}; to read what is "
                "sound in tars or ArrayRecord files, pass salvage=True to their function"
            )
        if isinstance(data, RecordData):
            records = _opened(data, faults)
            readable = [] if records is None or args.repair is None else records.paths
            targets = destinations(records, args.repair) if records and readable else []
            good = 0 if records is None else _check_records(records, images, faults)
            repaired = repair(readable, targets, images)
        elif isinstance(data, TableData):
            good = _check_tables(data, images, faults)
    place = {redacted(path): number for number, path in enumerate(files)}
    faults.sort(key=lambda fault: (place.get(fault.path or "", -1), fault.offset or 0))
    if args.json:
        fields = ("path", "offset", "index", "key")
        listed = [{**{n: getattr(f, n) for n in fields}, "message": str(f)} for f in faults]
        print_json({"files": len(files), "sound": good, "faults": listed, "repaired": repaired})
    else:
        for fault in faults:
            print(safe(fault))
        print(f"{good:,} sound {what} in {len(files):,} files; faults: {len(faults):,}")
        if repaired:
            _show_repairs(repaired, args.repair)
    return 1 if faults else 0


def _images_in(data: Data, keys: list[str] | None) -> tuple[fr.Feature, ...]:
    """Returns a feature that decodes each of the keys, or by default each single image."""
    clips = data.clip_formats
    if not keys:
        keys = [key for key in data.image_formats if key not in clips]
        if len(keys) == 1 and isinstance(data, RecordData) and data.container == "webdataset":
            keys = [f"{keys[0]};jpg;jpeg;png;webp"]  # Later samples may have another format.
        # A sound list may have images of several sizes, which a clip may not.
        for key in clips:
            note(f"{key!r} holds lists of images; to check each as a clip, name it with --key")
    if not keys:
        raise ValueError("the first records hold no image; name its key with --key")
    return tuple(
        fr.Sequence(_IMAGE, key=key) if key in clips else replace(_IMAGE, key=key) for key in keys
    )


def _show_repairs(repaired: list[dict[str, Any]], folder: str) -> None:
    for span in (span for report in repaired for span in report["lost"]):
        size = "data" if span["size"] is None else f"{span['size']:,} bytes"
        print(safe(f"{span['path']}: left out {size} at byte {span['offset']}"))
    records = sum(report["records"] for report in repaired)
    print(safe(f"wrote {records:,} sound records to {len(repaired):,} files in {folder}"))


def _opened(data: RecordData, faults: list[fr.DataError]) -> FileSet | None:
    """Returns the records of the files that can be opened, and adds the others to `faults`."""
    files = data.files

    def open_all(paths: list[str]) -> FileSet | fr.DataError:
        try:
            records = data.records_of(paths)
            records.native.files()
        except FileNotFoundError as error:  # A shard that a TFDS folder lacks.
            return fr.DataError(str(error), redacted(paths[0]))
        except fr.DataError as fault:
            return fault
        return records

    def that_open(paths: list[str]) -> list[str]:
        """Opening stops at the first fault, so a group that has one is tried a file at a time."""
        if isinstance(result := open_all(paths), FileSet):
            return paths
        if len(paths) > 1:
            return [own for path in paths for own in that_open([path])]
        faults.append(result)
        return []

    if isinstance(result := open_all(files), FileSet):
        return result
    starts = range(0, len(files), _FILES_OPENED_AT_ONCE)
    files = [path for at in starts for path in that_open(files[at : at + _FILES_OPENED_AT_ONCE])]
    if files and isinstance(result := open_all(files), fr.DataError):
        raise result  # The file has gone just now.
    return result if isinstance(result, FileSet) else None


def _plain_bytes(records: FileSet) -> int:
    """Returns the size of the files, or 0 if that is not the size of their records."""
    files = records.native.files()
    plain = all(size is not None and kind == "none" for size, kind in files)
    return sum(size or 0 for size, _ in files) if plain else 0


def _check_records(
    records: FileSet, images: tuple[fr.Feature, ...], faults: list[fr.DataError]
) -> int:
    """Returns the number of sound records."""
    total = _plain_bytes(records)
    if images:
        # A batch holds its records, which may have any size.
        return _decode(fr.Source(FeatureBinder(records), images), 1, ("bytes", total), faults)
    check = _native.Check()
    with progress_bar("Checking", lambda: (check.bytes_read(), total)):
        sound, found = check.run(records.native)
    faults += found
    return sound


def _check_tables(
    data: TableData, images: tuple[fr.Feature, ...], faults: list[fr.DataError]
) -> int:
    """Returns the number of sound rows."""
    sound = files_done = 0
    with progress_bar("Checking", lambda: (files_done, len(data.files))):
        for table in data.tables:
            try:
                first_row = 0
                for rows, part in parts_of(table):
                    found: list[fr.DataError] = []
                    sound += _decode(fr.table(part, images), 1, None, found) if images else rows
                    faults += (_in_file(fault, table.path, first_row) for fault in found)
                    first_row += rows
            except fr.DataError as fault:
                faults.append(fault)
            files_done += 1
    return sound


def _in_file(fault: fr.DataError, path: str, first_row: int) -> fr.DataError:
    """Returns the fault of a part of a table as a fault of the file."""
    row = first_row + (fault.index or 0)
    problem = str(fault).split(": ", 2)[-1]
    return fr.DataError(f"{path}: row {row}: {problem}", path, None, row, fault.key)


def _decode(
    source: fr.Source, batch_size: int, work: tuple[str, int] | None, faults: list[fr.DataError]
) -> int:
    """Returns the number of sound rows. `work` is a statistic for a bar, and its end."""
    loader = fr.Loader(source, batch_size, memory=MEMORY, on_error="skip", max_errors=None)
    engine = loader._engine()
    engine.keep_all_errors()
    loop = _native.Loop(engine, (0, 0), 1)  # Unlike an iterator, it goes on after a damaged file.
    bar = work and progress_bar("Checking", lambda: (loader.stats()[work[0]], work[1]))
    with loader, bar or contextlib.nullcontext():
        while True:
            try:
                if loop.next() is None:
                    break
            except fr.DataError as fault:
                faults.append(fault)
    faults += loader.errors
    return int(loader.stats()["rows"])
