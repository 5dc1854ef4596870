"""Finding out what the user's paths hold. Each kind of data has a subclass of `Data`."""

import argparse
import contextlib
import os
from collections.abc import Callable

import fastread as fr
from fastread._cli.data.base import Data
from fastread._cli.data.coco import coco_at
from fastread._cli.data.records import RecordData
from fastread._cli.data.tables import TableData
from fastread._cli.data.tfds import TfdsData, dataset_at, dataset_below
from fastread._cli.output import note
from fastread._net.network import Network
from fastread._paths.class_folders import list_images
from fastread._paths.expand import expand_paths
from fastread._paths.side_files import Wanted, begins_as_records, is_image_file
from fastread._sources.containers import RECORD_CONTAINERS, container_of, find_files
from fastread._sources.tar_ends import expect_no_cut_shard

MEMORY = 128 * 2**20
"""The `memory=` of the loaders of commands that check or copy data."""
_FILES_TRIED = 8


def add_paths(
    parser: argparse.ArgumentParser, *, images: bool = False, recipes: bool = False
) -> None:
    """Adds the PATH arguments. Their help mentions image files and Python files, if asked to."""
    more = "; or images, or a folder of them" if images else ""
    more += "; or FILE.py:NAME, which runs the file for its source or loader" if recipes else ""
    about = (
        "files, globs, folders, name@N or URLs of TFRecords, WebDataset tars or ArrayRecord; a "
        f"TFDS or COCO folder; or Parquet, Arrow, .npy or token files{more}"
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help=about)
    parser.add_argument("--split", help="of a TFDS or COCO folder: train, or 'train[:10%%]'")


def open_data(
    specs: list[str],
    split: str | None,
    *,
    all_splits: bool = False,
    on_cut_tar: Callable[[fr.DataError], None] = lambda fault: note(str(fault)),
) -> Data:
    """Returns what the arguments name, and warns if the files look unintended.

    With no `split`, a TFDS folder gives its training split, or with `all_splits` every split.
    """
    if annotated := coco_at(specs, split):
        return annotated
    network = Network(None)
    if len(specs) == 1 and (dataset := dataset_at(specs[0], network)):
        return TfdsData(dataset, split, network, all_splits=all_splits)
    try:
        container, files = find_files(specs, network, note, each_alone=True)
    except FileNotFoundError:
        if len(specs) == 1 and (dataset := dataset_below(specs[0], network)):
            return TfdsData(dataset, split, network, all_splits=all_splits)
        raise
    if split is not None:
        raise ValueError("--split is for TFDS folders; for other data, name the split's files")
    if container == "webdataset":
        try:
            expect_no_cut_shard(files, network)
        except fr.DataError as fault:
            on_cut_tar(fault)
    if container == "tfrecords" and _may_be_bare_tokens(files[0]):
        note(
            f"if {files[0]} holds bare tokens, as nanoGPT's files do, only you know their type; "
            "read it with fr.table({'tokens': np.memmap(path, dtype, 'r')})"
        )
    if container in RECORD_CONTAINERS:
        return RecordData(container, specs, files, network)
    return TableData(container, specs, files)


def _may_be_bare_tokens(path: str) -> bool:
    return path.endswith(".bin") and os.path.isfile(path) and not begins_as_records(path)


def images_of(specs: list[str]) -> list[str]:
    """Returns the image files that the arguments name, or none if they name other data."""
    found: list[str] = []
    for spec in specs:
        if os.path.isdir(spec):
            paths = _images_in_folder(spec)
        else:
            paths = _found(spec, Wanted.IMAGES)
            paths = paths if paths and is_image_file(paths[0]) else []
        if not paths:
            return []
        found += paths
    return found


def _images_in_folder(folder: str) -> list[str]:
    others = _found(folder, Wanted.RECORDS)
    for path in others[:_FILES_TRIED]:
        with contextlib.suppress(OSError, fr.DataError):
            if any(True for _ in fr.tfrecords(path, fr.Origin())):
                return []
    # Shards may have a picture beside them, and images an archive or an array of labels.
    images, network = list_images(folder), Network(None)
    tried = others[:_FILES_TRIED] if len(others) >= len(images) else ()
    return [] if any(container_of(path, network) != "tfrecords" for path in tried) else images


def _found(spec: str, wanted: Wanted) -> list[str]:
    try:
        return expand_paths(spec, Network(None), wanted, on_problem=lambda _: None)
    except FileNotFoundError:
        return []
