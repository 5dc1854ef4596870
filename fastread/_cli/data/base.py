"""What the commands ask of any kind of data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import fastread as fr
from fastread import _native
from fastread._base.lazy import lazy
from fastread._sources.infer import Surveyed

ROWS_LOOKED_AT = 32


class Glimpse(NamedTuple):
    """The start of one value of a row."""

    kind: str
    """The name of the class that reads the value, or "" if the value has no type."""
    values: int
    head: bytes
    """The first bytes of the first string."""


class FileFacts(NamedTuple):
    """One line of `inspect`'s list of files."""

    path: str
    compression: str
    bytes: int | None
    records: int | None


class Data:
    """The rows in some files, before any features are chosen for them."""

    description: str
    """The kind of data, as `inspect` names it."""
    files: list[str]

    def file_facts(self, *, count: bool) -> list[FileFacts]:
        """Describes each file. Without `count`, no file is read through."""
        raise NotImplementedError

    def counts(self, *, sidecar: bool) -> list[int]:
        """Returns each file's number of rows."""
        raise NotImplementedError

    def survey(self, samples: int) -> Surveyed:
        """Returns what up to `samples` rows hold."""
        raise NotImplementedError

    def source(self, features: Any) -> fr.Source:
        """Returns the source that `code` would."""
        raise NotImplementedError

    def code(self) -> str:
        """Returns Python code that makes `source` from `features`, with `fr` imported."""
        raise NotImplementedError

    def plain_rows(self, count: int) -> Iterator[dict[str, Any]]:
        """Yields at least the first `count` rows, as dicts and lists of Python's own values."""
        raise NotImplementedError

    def is_read_by_tensorflow(self) -> bool:
        """Says whether the files are TFRecords that `TFRecordDataset` reads as they are."""
        return False

    def notes(self) -> dict[str, Any]:
        """Returns any further facts for `inspect`, by name."""
        return {}

    @lazy
    def glimpses(self) -> list[dict[str, Glimpse]]:
        """A glimpse of each value of the first rows that can be read, by key."""
        raise NotImplementedError

    def kinds(self) -> dict[str, str]:
        """Returns the name of the class that reads each key which has values in the first rows."""
        seen = [(key, own.kind) for row in self.glimpses for key, own in row.items() if own.values]
        # Of several, the last counts: Bytes reads any text, and Float any number.
        kinds = dict(sorted(seen, key=lambda each: each[1], reverse=True))
        return {key: kinds[key] for key, _ in seen}

    @lazy
    def image_formats(self) -> dict[str, list[str]]:
        """The formats under each key that holds one encoded image, the commonest first."""
        formats: dict[str, Counter[str]] = {}
        for row in self.glimpses:
            for key, glimpse in row.items():
                if glimpse.values == 1 and (name := _native.image_format(glimpse.head)):
                    formats.setdefault(key, Counter())[name] += 1
        return {key: [name for name, _ in seen.most_common()] for key, seen in formats.items()}

    @lazy
    def clip_formats(self) -> dict[str, list[str]]:
        """The format under each key that holds a list of images."""
        heads = self._heads_of_lists().items()
        return {key: [name] for key, head in heads if (name := _native.image_format(head))}

    def _heads_of_lists(self) -> dict[str, bytes]:
        return {k: own.head for row in self.glimpses for k, own in row.items() if own.values > 1}

    def features_to_batch(self, surveyed: Surveyed, size: int, *, annotations: bool) -> Any:
        """Returns a feature for each key. Images are resized to `size`.

        With `annotations`, masks follow their image, and lists of images are decoded too.
        """
        features = dict(surveyed.features)
        has_masks = annotations and not all(map(looks_like_mask, self.image_formats))
        for key in self.image_formats:
            if features.get(key) == fr.Bytes() or self.image_formats[key] == ["pixels"]:
                features[key] = fr.Mask() if has_masks and looks_like_mask(key) else fr.Image(size)
        clips = self.clip_formats if annotations else ()
        return features | {key: fr.Sequence(fr.Image(size)) for key in clips if key in features}


def looks_like_mask(key: str) -> bool:
    """Says whether a key's name suggests a segmentation mask."""
    return any(word in key.lower() for word in ("mask", "segmentation", "seg."))
