"""What the metadata of a TFDS folder says: its splits, shards, container and features."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fastread._errors import DataError
from fastread._net.names import is_url
from fastread._net.network import Network
from fastread._tfds.folder import (
    INFO,
    bad_metadata,
    file_in,
    find_dataset,
    member,
    parse_json,
    read_file,
    whole,
)
from fastread._tfds.schema import Schema, Undescribed, schema_of

CONTAINER_OF_FORMAT = {"tfrecord": "tfrecords", "array_record": "array_records"}

_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_MOST_SHARDS = 1_000_000  # Of all splits together.
_LONGEST_NAME = 1024


@dataclass(frozen=True)
class Split:
    """One split, as dataset_info.json describes it."""

    name: str
    shards: int
    lengths: list[int] | None
    """Each shard's number of records. The oldest folders do not say."""
    rows: int | None
    template: str


@dataclass(frozen=True)
class Dataset:
    """A prepared dataset. `read_dataset` makes it."""

    folder: str
    """The path or URL of the version's folder."""
    name: str
    splits: dict[str, Split]
    file_format: str
    """That of the shards to read, which is a key of `CONTAINER_OF_FORMAT`."""
    schema: Schema
    target: str | None
    """The key that `as_supervised` gives as the label."""

    @property
    def container(self) -> str:
        """The `kind` of the shards' node in a plan."""
        return CONTAINER_OF_FORMAT[self.file_format]

    @property
    def info_path(self) -> str:
        """The path or URL of dataset_info.json."""
        return file_in(self.folder, INFO)

    def shard_path(self, split: str, shard: int) -> str:
        """Returns the path or URL of one shard."""
        name = _shard_name(self.name, self.splits[split], self.file_format, shard)
        return file_in(self.folder, name)

    def shard_paths(self, split: str) -> list[str]:
        """Returns the paths or URLs of a split's shards, in order."""
        return [self.shard_path(split, shard) for shard in range(self.splits[split].shards)]

    def existing_paths(self, shards: Iterable[tuple[str, int]]) -> list[str]:
        """Returns the path of each (split, shard). A missing local one raises FileNotFoundError."""
        paths, local = [], not is_url(self.folder)
        for split, shard in shards:
            paths.append(path := self.shard_path(split, shard))
            if local and not os.path.exists(path):
                raise FileNotFoundError(
                    f"{path!r} is missing, though {self.info_path!r} lists that shard; copy or "
                    "prepare the dataset again, or ask only for the shards that are there"
                )
        return paths


def read_dataset(folder: str, network: Network, file_format: str | None = None) -> Dataset:
    """Reads the metadata of the one dataset at or below `folder`, and opens no shard.

    A features.json that is absent or broken raises nothing: the schema is then `Undescribed`.
    """
    folder, text = find_dataset(folder, network)
    path = file_in(folder, INFO)
    info = parse_json(text, path)
    if "name" not in info and isinstance(info.get("features"), dict):
        raise bad_metadata(path, "this is Hugging Face's file, not TFDS's; use fr.table")
    try:
        name = _text(info, "name")
        splits = _splits(member(info, "splits", []))
        formats = [_text(info, "file_format", "tfrecord")]
        formats += map(str, member(info, "alternative_file_formats", []))
        for split in splits.values():
            _check_template(name, split)
    except (ValueError, TypeError, AttributeError) as error:
        problem = error if isinstance(error, ValueError) else "a field has the wrong type"
        raise bad_metadata(path, f"{problem}; copy or prepare the dataset again") from None

    def is_here(each: str) -> bool:
        firsts = (_shard_name(name, split, each, 0) for split in splits.values())
        return not is_url(folder) and any(os.path.exists(file_in(folder, n)) for n in firsts)

    readable = _readable_formats(formats, file_format, path)
    chosen = next(filter(is_here, readable), readable[0])
    return Dataset(folder, name, splits, chosen, _read_schema(folder, network), _target(info))


def _text(node: dict[str, Any], field: str, default: str | None = None) -> str:
    value = member(node, field) or default
    if not isinstance(value, str) or len(value) > _LONGEST_NAME:
        raise ValueError(f"{field!r} is missing, or is no name")
    return value


def _splits(nodes: list[Any]) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    all_shards = 0
    for node in nodes:
        name = _text(node, "name")
        lengths = member(node, "shard_lengths", [])
        try:
            if name in splits or not isinstance(lengths, list):
                raise ValueError("it comes twice, or its shardLengths are no list")
            shards = len(lengths) or whole(member(node, "num_shards", 0))
            if (all_shards := all_shards + shards) > _MOST_SHARDS:
                raise ValueError(f"there are over {_MOST_SHARDS:,} shards")
            lengths = list(map(whole, lengths)) if lengths or not shards else None
            stated = member(member(node, "statistics", {}), "num_examples")
            rows = sum(lengths) if lengths is not None else stated and whole(stated)
            if (rows or 0) > 2**48:
                raise ValueError("it has over 2**48 records")
        except ValueError as error:
            raise ValueError(f"in the split {name!r}, {error}") from None
        template = _text(node, "filepath_template", _TEMPLATE)
        splits[name] = Split(name, shards, lengths, rows, template)
    if not splits:
        raise ValueError("there are no splits")
    return splits


def _shard_name(dataset: str, split: Split, file_format: str, shard: int) -> str:
    digits = max(len(str(split.shards)), 5)
    index, count = f"{shard:0{digits}}", f"{split.shards:0{digits}}"
    values = {
        "DATASET": dataset,
        "SPLIT": split.name,
        "FILEFORMAT": file_format,
        "SHARD_INDEX": index,
        "NUM_SHARDS": count,
        "SHARD_X_OF_Y": f"{index}-of-{count}",
    }
    return re.sub(r"\{(\w+)\}", lambda found: values[found[1]], split.template)


def _check_template(dataset: str, split: Split) -> None:
    where = f"the filepathTemplate {split.template!r} of the split {split.name!r}"
    try:
        first, second = (_shard_name(dataset, split, "tfrecord", shard) for shard in (0, 1))
    except KeyError as error:
        raise ValueError(f"{where} has the unknown variable {error}") from None
    if first == second and split.shards > 1:
        raise ValueError(f"{where} gives all shards one name")
    if first.startswith("/") or ".." in first.split("/") or "\0" in first:
        raise ValueError(f"{where} names {first!r}, which is outside the folder")
    if len(first) > _LONGEST_NAME:
        raise ValueError(f"{where} gives names of over {_LONGEST_NAME} characters")


def _readable_formats(formats: list[str], wanted: str | None, path: str) -> list[str]:
    if wanted is not None:
        if wanted not in CONTAINER_OF_FORMAT:
            raise ValueError(f"file_format must be 'tfrecord' or 'array_record', not {wanted!r}")
        return [wanted]
    if readable := [each for each in CONTAINER_OF_FORMAT if each in formats]:
        return sorted(readable, key=formats.index)
    raise bad_metadata(
        path,
        f"the shards have the file format {formats[0]!r}, which fastread does not read; convert "
        "them with `tfds convert_format --out_file_format=tfrecord`, or prepare the dataset again "
        "with file_format='tfrecord' or 'array_record'",
    )


def _read_schema(folder: str, network: Network) -> Schema:
    path = file_in(folder, "features.json")
    try:
        return schema_of(parse_json(read_file(path, network), path), path)
    except FileNotFoundError:
        return Schema(Undescribed(), {})
    except DataError as error:
        return Schema(Undescribed(str(error), error.path), {})


def _target(info: dict[str, Any]) -> str | None:
    try:
        keys = member(info, "supervised_keys")
        target = member(keys, "output") or member(keys["tuple"]["items"][1], "feature_key")
    except (AttributeError, LookupError, TypeError):
        return None
    return target if isinstance(target, str) else None
