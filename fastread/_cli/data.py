"""Finding out what the user's paths hold."""

import argparse
import contextlib
import os
from collections import Counter
from typing import Any, NamedTuple

import fastread as fr
from fastread import _native
from fastread._cli.output import note
from fastread._net.network import Network
from fastread._paths.class_folders import list_images
from fastread._paths.expand import expand_paths
from fastread._paths.side_files import Wanted, is_image_file
from fastread._rows.file_sets import record_files

MEMORY = 128 * 2**20
"""The `memory=` of the loaders of commands that check or copy data."""
_RECORDS_LOOKED_AT = 32
_FILES_TRIED = 8


def add_paths(
    parser: argparse.ArgumentParser, *, images: bool = False, recipes: bool = False
) -> None:
    """Adds the PATH arguments. Their help mentions image files and Python files, if asked to."""
    more = "; or images, or a folder of them" if images else ""
    more += "; or FILE.py:NAME, which runs the file for its source or loader" if recipes else ""
    about = f"TFRecords: files, globs, folders, name@N or URLs{more}"
    parser.add_argument("paths", nargs="+", metavar="PATH", help=about)


def files_of(specs: list[str]) -> list[str]:
    """Returns the TFRecord files that the arguments name, and warns if they look unintended."""
    return expand_paths(specs, Network(None), on_problem=note, each_alone=True)


def images_of(specs: list[str]) -> list[str]:
    """Returns the image files that the arguments name, or none if they name TFRecords."""
    found: list[str] = []
    for spec in specs:
        if os.path.isdir(spec) and not _starts_with_records(spec):
            paths = list_images(spec)
        else:
            paths = _found(spec, Wanted.IMAGES)
            paths = paths if paths and is_image_file(paths[0]) else []
        if not paths:
            return []
        found += paths
    return found


def _found(spec: str, wanted: Wanted) -> list[str]:
    try:
        return expand_paths(spec, Network(None), wanted, on_problem=lambda _: None)
    except FileNotFoundError:
        return []


def _starts_with_records(folder: str) -> bool:
    for path in _found(folder, Wanted.RECORDS)[:_FILES_TRIED]:
        with contextlib.suppress(OSError, fr.DataError):
            if any(True for _ in fr.tfrecords(path, fr.Origin())):
                return True
    return False


class Glimpse(NamedTuple):
    """The start of one feature of a record."""

    kind: str
    """The name of the class that reads the feature, or "" if the feature has no type."""
    values: int
    head: bytes
    """The first bytes of the first string."""


def first_examples(files: list[str], count: int = _RECORDS_LOOKED_AT) -> list[dict[str, Glimpse]]:
    """Returns a glimpse of each feature of the first records that can be read, by key."""
    examples: list[dict[bytes, tuple[str, int, bytes]]] = []
    network = Network(None)
    for path in files:
        # The command reports the fault when it reads all the records.
        with contextlib.suppress(fr.DataError):
            examples += record_files("tfrecords", [path], network).native.glimpse(
                count - len(examples)
            )
        if len(examples) == count:
            break
    return [{_key_name(key): Glimpse(*own) for key, own in each.items()} for each in examples]


def _key_name(key: bytes) -> str:
    return key.decode("utf-8", "surrogateescape")


def features_of(record: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns an Example's features and feature lists. Another record raises ValueError."""
    features, lists = (
        {_key_name(key): values for key, values in entries.items()}
        for entries in _native.decode_example(record)
    )
    return features, lists


def image_formats(examples: list[dict[str, Glimpse]]) -> dict[str, list[str]]:
    """Returns the formats under each key that holds one encoded image, the commonest first."""
    formats: dict[str, Counter[str]] = {}
    for example in examples:
        for key, glimpse in example.items():
            if glimpse.values == 1 and (name := _native.image_format(glimpse.head)):
                formats.setdefault(key, Counter())[name] += 1
    return {key: [name for name, _ in seen.most_common()] for key, seen in formats.items()}


def clip_formats(files: list[str], examples: list[dict[str, Glimpse]]) -> dict[str, list[str]]:
    """Returns the format under each key that holds a list of images, or a feature list of them."""
    heads = {key: own.head for each in examples for key, own in each.items() if own.values > 1}
    # A glimpse leaves out feature lists, so the first record is parsed whole.
    with contextlib.suppress(OSError, ValueError, fr.DataError):
        _, lists = features_of(next(iter(fr.tfrecords(files[:1], fr.Record())), b""))
        heads |= {key: steps[0][0] for key, steps in lists.items() if steps and len(steps[0]) == 1}
    strings = ((key, head) for key, head in heads.items() if isinstance(head, bytes))
    return {key: [name] for key, head in strings if (name := _native.image_format(head))}


def looks_like_mask(key: str) -> bool:
    """Says whether a key's name suggests a segmentation mask."""
    return any(word in key.lower() for word in ("mask", "segmentation"))
