"""What a feature is told about its place in a source."""

from dataclasses import dataclass
from typing import Any

from fastread._features.member_keys import member_key
from fastread._rows.record_kind import TAR_SAMPLE, RecordKind


class NoKeyError(ValueError):
    """A feature needs a key, and was given none."""


@dataclass(frozen=True)
class Context:
    """The argument of `Feature._leaves`."""

    record_kind: RecordKind
    dict_key: str | None = None
    """The dict keys under which the feature was given, joined with "/", if all are strings."""
    image: Any = None
    """For a mask or boxes, the `Image` that they follow."""
    image_number: int | None = None
    """The position of `image` among the row's images."""

    def key_for(self, feature: object, *given: str | bytes | None) -> str | bytes:
        """Returns the first key that was given, or else the dict key; "" if records have none."""
        key = next((key for key in (*given, self.dict_key) if key is not None), None)
        if key is not None and self.record_kind.refuses_keys:
            raise ValueError(
                f"{feature!r} reads the key {key!r}, but this source reads whole records, with no "
                "keys; make the source again with that feature"
            )
        if not self.record_kind.has_keys:
            return ""
        if key is None:
            raise NoKeyError(
                f"{feature!r} has no key; pass key=, or put it in a dict under its key"
            )
        if self.record_kind is TAR_SAMPLE:
            return member_key(feature, key, as_stored=getattr(feature, "_reads_any_bytes", True))
        return key

    def expect_keys(self, feature: object, cure: str = "give labels with columns=") -> None:
        """Raises TypeError unless the records hold named values."""
        if not self.record_kind.has_keys:
            raise TypeError(
                f"{feature!r} needs an Example, not {self.record_kind.description}; {cure}"
            )
