"""What the records of each container are like, which decides the features that can read them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RecordKind:
    """What a feature may ask of a record."""

    description: str
    """For errors, as in "needs an Example, not a whole file"."""
    has_keys: bool
    """Whether a record holds named values. Otherwise it is one byte string."""
    has_feature_lists: bool = False
    """Whether `Sequence` can read it."""
    refuses_keys: bool = False
    """Whether giving a key is an error. A record with no keys otherwise ignores them."""


EXAMPLE = RecordKind("an Example", has_keys=True, has_feature_lists=True)
TAR_SAMPLE = RecordKind("a WebDataset sample", has_keys=True)
KEYLESS = RecordKind("a record that is read whole", has_keys=False, refuses_keys=True)
WHOLE_FILE = RecordKind("a whole file", has_keys=False)
TABLE_ROW = RecordKind("a table's row", has_keys=True, has_feature_lists=True)
PACK = RecordKind("a pack", has_keys=True)

RECORD_KIND_OF_CONTAINER = {
    "tfrecords": EXAMPLE,
    "array_records": EXAMPLE,
    "webdataset": TAR_SAMPLE,
    "files": WHOLE_FILE,
}
"""By the `kind` of the source's node in the plan. A new container adds its line here."""
