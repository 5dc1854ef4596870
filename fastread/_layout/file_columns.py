"""Which features of `files(columns=)` read a column, and which read the file."""

from collections.abc import Container, Iterable
from typing import Any

from fastread._base.checks import as_bytes
from fastread._features.boxes import USUAL_KEYS, Boxes
from fastread._features.feature import KeyedFeature
from fastread._features.sequence import Sequence
from fastread._features.stack import Stack
from fastread._features.tf_specs import is_tf_spec
from fastread._rows.file_sets import FileSet
from fastread._rows.files_with_table import FilesWithTable


def keys_of(feature: Any, dict_key: str | bytes | None) -> list[str]:
    """Returns the keys that the feature would read in a table, spelt as its columns are."""
    if isinstance(feature, Stack):
        return [key for member in feature.features for key in keys_of(member, None)]
    if isinstance(feature, Sequence) and feature.key is None:
        return keys_of(feature.feature, dict_key)
    keys: list[Any] = []
    if isinstance(feature, KeyedFeature):
        keys.append(dict_key if feature.key is None else feature.key)
    elif is_tf_spec(feature):
        keys.append(getattr(feature, "value_key", None) or dict_key)
    if isinstance(feature, Boxes):
        keys += USUAL_KEYS if feature.key is None else ()
        keys += [label.key for label in feature._label_features().values()]
    return [as_bytes(key).decode(errors="surrogateescape") for key in keys if key]


def reads_a_column(feature: Any, dict_key: str | None, columns: Container[str]) -> bool:
    """Says whether the feature names one of the columns, or has a key and cannot read a file."""
    keys = keys_of(feature, dict_key)
    may_read_file = isinstance(feature, KeyedFeature) and feature._can_read_a_file
    return keys[0] in columns if keys and may_read_file else bool(keys)


def set_read_by(feature: Any, dict_key: str | None, files: FileSet) -> FileSet:
    """Returns the table that comes with the files if the feature reads it, and else the files."""
    if isinstance(files, FilesWithTable) and reads_a_column(feature, dict_key, files.table.columns):
        return files.table
    return files


def named_columns(columns: Iterable[Any], keys: Iterable[str]) -> list[str]:
    """Returns the columns that the keys name. The key of a struct names all of its fields."""
    named = set(keys)
    return [n for n in columns if isinstance(n, str) and not named.isdisjoint(_outer_names(n))]


def _outer_names(name: str) -> list[str]:
    """Returns "a" and "a/b" for "a/b"."""
    parts = name.split("/")
    return ["/".join(parts[: count + 1]) for count in range(len(parts))]
