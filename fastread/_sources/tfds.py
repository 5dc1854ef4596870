"""Sources with one row for each example of a prepared TFDS dataset."""

import functools
import os
from collections.abc import Sequence
from typing import Any, TypeVar

from fastread._base.checks import flag
from fastread._base.lazy import lazy
from fastread._base.redaction import redacted, redacts_errors
from fastread._layout.binding import FeatureBinder, dict_key_of
from fastread._layout.nests import flattened
from fastread._net.http import Http
from fastread._net.names import encode_name
from fastread._net.network import Network
from fastread._paths.expand import OnePath, absolute_path
from fastread._rows.file_sets import RecordFiles, checked_record_limit, record_files
from fastread._sources.source import Source
from fastread._sources.tfds_features import DefaultFeatures
from fastread._tfds.dataset import Dataset, read_dataset
from fastread._tfds.folder import bad_metadata
from fastread._tfds.labels import class_names
from fastread._tfds.schema import Labels
from fastread._tfds.slices import ShardSlice, shard_slices

_Self = TypeVar("_Self", bound="TfdsSource")


class TfdsSource(Source):
    """What `tfds` returns.

    Attributes:
        splits: Each split's number of rows, by name. It is `None` for a split that is not read, in
            a folder so old that it has no counts.

    >>> fr.tfds("digits", "test").splits
    {'train': 8, 'test': 2}
    """

    def __init__(
        self, dataset: Dataset, splits: dict[str, int | None], files: RecordFiles, features: Any
    ) -> None:
        self.splits = splits
        self._folder, self._target = absolute_path(dataset.folder), dataset.target
        self._schema = dataset.schema
        defaults = DefaultFeatures(self._schema.features, files)
        super().__init__(FeatureBinder(files), defaults.completed(features))

    @property
    def classes(self) -> list[str]:
        """The names of the label's classes, or `[]` if the dataset has no ClassLabel.

        Of several ClassLabels, it is the only one that the features read, or else the supervised
        target, or else `"label"`. Classes with no names are `"0"`, `"1"` and so on.

        >>> fr.tfds("digits", "train").classes
        ['even', 'odd']
        """
        bound = flattened(self._tree)
        read = {getattr(each.feature, "key", None) or dict_key_of(each.names) for each in bound}
        keys = [key for key, labels in self._labels.items() if not labels.of_pixels]
        keys = keys or list(self._labels)
        keys = [key for key in keys if key in read] or keys
        if len(keys) > 1:
            usual = [key for key in (self._target, "label") if key in keys]
            if not usual:
                raise AttributeError(
                    f"the dataset has several ClassLabels; use classes_of(key), with one of {keys}"
                )
            keys = usual
        return self.classes_of(keys[0]) if keys else []

    @redacts_errors
    def classes_of(self, key: str) -> list[str]:
        """Returns the names of the classes of one ClassLabel, such as `"objects/label"`.

        >>> fr.tfds("digits", "train").classes_of("label")
        ['even', 'odd']
        """
        if key not in self._labels:
            raise KeyError(f"{key!r} is no ClassLabel; choose from {list(self._labels)}")
        if key not in self._class_names:
            network = Network(self._row_sets[0].file_sets[0]._http)
            self._class_names[key] = class_names(self._folder, self._labels[key], network)
        return self._class_names[key]

    def with_features(self: _Self, features: Any) -> _Self:
        """Returns the same rows, read another way. It takes what `tfds` takes as `features`.

        >>> fr.tfds("digits", "test").with_features({"label": ...})[:]
        {'label': array([0, 1])}
        """
        defaults = DefaultFeatures(self._schema.features, self._row_sets[0].file_sets[0])
        return super().with_features(defaults.completed(... if features is None else features))

    @lazy
    def _class_names(self) -> dict[str, list[str]]:
        return {}

    @property
    def _labels(self) -> dict[str, Labels]:
        if isinstance(self._schema.features, dict):
            return self._schema.labels
        return {"label": Labels("label.labels.txt", None)}  # Older than features.json.

    def _shared_with(self, others: Sequence[Source]) -> dict[str, Any]:
        if all(isinstance(each, TfdsSource) and each._folder == self._folder for each in others):
            return {name: vars(self)[name] for name in ("splits", "_folder", "_target", "_schema")}
        return {}


@redacts_errors
def tfds(
    folder: OnePath,
    split: str,
    features: Any = None,
    *,
    file_format: str | None = None,
    verify: bool = True,
    salvage: bool = False,
    http: Http | None = None,
    max_record_bytes: int | None = None,
) -> TfdsSource:
    """Returns a split of a dataset that TensorFlow Datasets has prepared. TFDS is not needed.

    Args:
        folder: The path or URL of the folder with `dataset_info.json`, or of one above it that
            holds only that dataset.
        split: As in TFDS: `"train"`, `"train[:90%]"`, `"train[10:20]"`, `"train[3shard]"`,
            `"train+test"` or `"all"`. Only the shards that it touches are opened.
        features: As for `tfrecords`; by default, those of `features.json`. Within a dict, `...`
            stands for the default feature of that name.
        file_format: `"tfrecord"` or `"array_record"`, for a folder that has both.
        verify: Whether to check each record's checksum.
        salvage: Whether to pass over damage. The rows are then the sound records, whatever the
            metadata says.
        http: The options for URLs.
        max_record_bytes: As for `tfrecords`.

    >>> source = fr.tfds("digits", "train[:50%]")
    >>> len(source), source.features
    (4, {'label': fr.Int64(), 'n': fr.Int64(dtype='uint8')})
    >>> fr.tfds("digits", "train[-2:]+test", {"n": fr.Int64()})[:]
    {'n': array([6, 7, 8, 9])}
    """
    if not isinstance(split, str):
        raise TypeError(f"split must be one string, such as 'train' or 'train+test', not {split!r}")
    max_record_bytes = checked_record_limit(max_record_bytes)
    options = {
        "verify": flag("verify", verify),
        "salvage": flag("salvage", salvage),
        "max_record_bytes": max_record_bytes,
    }
    network = Network(http)
    dataset = read_dataset(os.fsdecode(folder), network, file_format)
    splits = {name: each.rows for name, each in dataset.splits.items()}

    @functools.cache
    def lengths_of(name: str) -> list[int]:
        if (lengths := dataset.splits[name].lengths) is None:
            paths = dataset.existing_paths((name, n) for n in range(dataset.splits[name].shards))
            lengths = record_files(dataset.container, paths, network, **options).native.counts()
            _expect_stated_rows(dataset, name, sum(lengths), salvage)
            splits[name] = sum(lengths)
        return lengths

    slices = shard_slices(split, dataset.splits, lengths_of)
    files = shard_records(dataset, slices, network, **options)
    return TfdsSource(dataset, splits, files, ... if features is None else features)


def shard_records(
    dataset: Dataset, slices: list[ShardSlice], network: Network, **options: Any
) -> RecordFiles:
    """Returns the records of these pieces of shards. `options` go into the plan's node."""
    paths = dataset.existing_paths((each.split, each.shard) for each in slices)
    if not options.get("salvage"):  # Otherwise only a scan can tell how many are sound.
        options["counts"] = [each.records for each in slices]
        options["counts_from"] = encode_name(redacted(dataset.info_path))
    if any(each.take != each.records for each in slices):
        options["skips"] = [each.skip for each in slices]
        options["takes"] = [-1 if s.skip + s.take == s.records else s.take for s in slices]
    return record_files(dataset.container, paths, network, **options)


def _expect_stated_rows(dataset: Dataset, name: str, rows: int, salvage: bool) -> None:
    if not salvage and (stated := dataset.splits[name].rows) not in (None, rows):
        raise bad_metadata(
            dataset.info_path,
            f"the split {name!r} is said to have {stated:,} records, but its shards hold {rows:,}; "
            "copy or prepare the dataset again, or read what is there with salvage=True",
        )
