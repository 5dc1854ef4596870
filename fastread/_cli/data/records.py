"""TFRecords, WebDataset tars and ArrayRecord files, for the commands."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import fastread as fr
from fastread import _native
from fastread._base.lazy import lazy
from fastread._base.progress_bar import progress_bar
from fastread._base.redaction import redacted
from fastread._cli.data.base import ROWS_LOOKED_AT, Data, FileFacts, Glimpse
from fastread._layout.binding import FeatureBinder
from fastread._net.network import Network
from fastread._rows.file_sets import FileSet, record_files
from fastread._sources.counts import count_each
from fastread._sources.infer import Surveyed, key_name, survey
from fastread._sources.infer_members import under_usual_keys
from fastread._writing.writer import COMPRESSIONS

_DESCRIPTIONS = {
    "tfrecords": "TFRecords",
    "webdataset": "WebDataset",
    "array_records": "ArrayRecord",
}


class RecordData(Data):
    """Files of one container. `specs` are the arguments that named them."""

    def __init__(self, container: str, specs: list[str], files: list[str], network: Network):
        self.container, self.files = container, files
        self.description = _DESCRIPTIONS[container]
        self._specs, self._network = specs, network

    def records_of(self, files: list[str]) -> FileSet:
        """Returns the records of some of the files."""
        return record_files(self.container, files, self._network, verify=True)

    @lazy
    def _records(self) -> FileSet:
        return self.records_of(self.files)

    def file_facts(self, *, count: bool) -> list[FileFacts]:
        native = self._records.native
        with progress_bar("Counting records", native.progress):
            counts = native.counts() if count else [None] * len(self.files)
        return [
            FileFacts(path, compression, size, records)
            for path, (size, compression), records in zip(
                self.files, native.files(), counts, strict=True
            )
        ]

    def counts(self, *, sidecar: bool) -> list[int]:
        return count_each(self.files, self._network, sidecar=sidecar, container=self.container)

    def survey(self, samples: int) -> Surveyed:
        if not self.glimpses and list(next(self.plain_rows(1), ())) == ["record"]:
            return Surveyed(0, {}, {}, {})  # The records are no Examples.
        return survey(self._records, samples)

    def source(self, features: Any) -> fr.Source:
        return fr.Source(FeatureBinder(self._records), features)

    def code(self) -> str:
        specs = list(map(redacted, self._specs))
        return f"source = fr.{self.container}({specs[0] if len(specs) == 1 else specs!r}, features)"

    def is_read_by_tensorflow(self) -> bool:
        compressions = {compression for _, compression in self._records.native.files()}
        return self.container == "tfrecords" and compressions.issubset(COMPRESSIONS)

    def plain_rows(self, count: int) -> Iterator[dict[str, Any]]:
        for path in self.files:
            records = self.records_of([path])
            is_tar = self.container == "webdataset"
            yield from _samples_of(records, count) if is_tar else self._examples_of(records)

    def _examples_of(self, records: FileSet) -> Iterator[dict[str, Any]]:
        for record in fr.Source(FeatureBinder(records), fr.Record()):
            try:
                features, lists = _features_of(record)
            except ValueError:
                features, lists = {}, {}
            shown = {"features": features, "feature_lists": lists} if lists else features
            yield shown if shown or not record else {"record": record}

    @lazy
    def glimpses(self) -> list[dict[str, Glimpse]]:
        rows: list[_native.Glimpses] = []
        for path in self.files:
            # The command reports the fault when it reads all the records.
            with contextlib.suppress(fr.DataError):
                rows += self.records_of([path]).native.glimpse(ROWS_LOOKED_AT - len(rows))
            if len(rows) == ROWS_LOOKED_AT:
                break
        rows = under_usual_keys(rows) if self.container == "webdataset" else rows
        return [{key_name(key): Glimpse(*own) for key, own in row.items()} for row in rows]

    def _heads_of_lists(self) -> dict[str, bytes]:
        heads = super()._heads_of_lists()
        # A glimpse leaves out feature lists, so the first record is parsed whole.
        with contextlib.suppress(OSError, fr.DataError):
            first = next(self.plain_rows(1), {})
            lists = first.get("feature_lists")
            for key, steps in lists.items() if isinstance(lists, dict) else ():
                if steps and len(steps[0]) == 1 and isinstance(steps[0][0], bytes):
                    heads[key] = steps[0][0]
        return heads


def _features_of(record: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns an Example's features and feature lists. Another record raises ValueError."""
    features, lists = (
        {key_name(key): values for key, values in entries.items()}
        for entries in _native.decode_example(record)
    )
    return features, lists


def _samples_of(records: FileSet, count: int) -> Iterator[dict[str, Any]]:
    """Yields the members of a tar's first samples."""
    keys = {key_name(key) for row in records.native.glimpse(count) for key in row}
    members = sorted({"__key__", *(key.removesuffix(".gz") for key in keys if "/" not in key)})
    features = dict.fromkeys(members, fr.Bytes((None,), default=()))
    for sample in itertools.islice(fr.Source(FeatureBinder(records), features), count):
        yield {key: content[0] for key, content in sample.items() if len(content)}
