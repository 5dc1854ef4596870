"""A TFDS folder, for the commands."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import fastread as fr
from fastread._base.lazy import lazy
from fastread._base.redaction import redacted
from fastread._cli.data.base import FileFacts
from fastread._cli.data.records import RecordData
from fastread._cli.output import note
from fastread._net.names import is_url
from fastread._net.network import Network
from fastread._rows.file_sets import FileSet
from fastread._sources.counts import count_each
from fastread._sources.infer import Surveyed
from fastread._sources.tfds import shard_records
from fastread._tfds.dataset import Dataset, read_dataset
from fastread._tfds.folder import INFO, file_in, read_file
from fastread._tfds.slices import ShardSlice, shard_slices

_NAMES_A_FOLDER = re.compile(r"(/|/\d+\.\d+\.\d+)(\?|$)")


def dataset_at(spec: str, network: Network) -> Dataset | None:
    """Returns the dataset whose own folder or dataset_info.json `spec` is, if there is one."""
    if spec.partition("?")[0].endswith(INFO):
        return read_dataset(spec, network)
    if not (_NAMES_A_FOLDER.search(spec) if is_url(spec) else os.path.isdir(spec)):
        return None
    try:
        read_file(file_in(spec, INFO), network)
        return read_dataset(spec, network)
    except FileNotFoundError:
        return None
    except fr.DataError as error:
        # Other tools write files of this name too, but no features.json.
        if os.path.exists(file_in(spec, "features.json")):
            note(f"{error}. Reading the shards without their metadata.")
        return None


def dataset_below(spec: str, network: Network) -> Dataset | None:
    """Returns the one dataset in the sub-folders of `spec`, if there is one."""
    try:
        return read_dataset(spec, network) if os.path.isdir(spec) else None
    except FileNotFoundError:
        return None


class TfdsData(RecordData):
    """One split of a dataset. Its files are checked against the metadata."""

    def __init__(self, dataset: Dataset, split: str | None, network: Network, *, all_splits: bool):
        usual = "train" if "train" in dataset.splits else next(iter(dataset.splits))
        self._dataset, self._split = dataset, split or ("all" if all_splits else usual)

        def lengths_of(name: str) -> list[int]:
            return dataset.splits[name].lengths or count_each(
                dataset.shard_paths(name), network, sidecar=False, container=dataset.container
            )

        self._slices = shard_slices(self._split, dataset.splits, lengths_of)
        files = [dataset.shard_path(each.split, each.shard) for each in self._slices]
        super().__init__(dataset.container, [dataset.folder], files, network)
        self.description = f"TFDS in {self.description}"

    @lazy
    def _slice_of_file(self) -> dict[str, ShardSlice]:
        return dict(zip(self.files, self._slices, strict=True))

    def records_of(self, files: list[str]) -> FileSet:
        slices = self._slices if files is self.files else [self._slice_of_file[f] for f in files]
        return shard_records(self._dataset, slices, self._network, verify=True)

    def file_facts(self, *, count: bool) -> list[FileFacts]:
        facts = zip(super().file_facts(count=False), self._slices, strict=True)
        return [own._replace(records=each.take) for own, each in facts]

    def counts(self, *, sidecar: bool) -> list[int]:
        if sidecar:
            super().counts(sidecar=True)
        return [each.take for each in self._slices]

    def source(self, features: Any) -> fr.Source:
        return fr.tfds(self._dataset.folder, self._split, features)

    def code(self) -> str:
        return f"source = fr.tfds({redacted(self._dataset.folder)!r}, {self._split!r}, features)"

    def is_read_by_tensorflow(self) -> bool:
        return False  # TFDS would also decode the features.

    def plain_rows(self, count: int) -> Iterator[dict[str, Any]]:
        return self._examples_of(self._records)

    def notes(self) -> dict[str, Any]:
        return {"splits": {name: split.rows for name, split in self._dataset.splits.items()}}

    def features_to_batch(self, surveyed: Surveyed, size: int, *, annotations: bool) -> Any:
        return _with_sizes(self.source(None).features, size)


def _with_sizes(node: Any, size: int) -> Any:
    """Returns the features with a size for each image that has none, so that it can be batched."""
    if isinstance(node, dict):
        return {name: _with_sizes(child, size) for name, child in node.items()}
    if isinstance(node, fr.Sequence):
        return replace(node, feature=_with_sizes(node.feature, size))
    return replace(node, size=size) if isinstance(node, fr.Image) and node.size is None else node
