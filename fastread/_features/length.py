"""Length: how many values a record has under a key."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastread._base.redaction import redacts_errors
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class Length(KeyedFeature):
    """The number of values under a key, as int64, before any padding or truncation.

    For a feature list it is the number of steps. A byte string is one value, however long it is. A
    record that lacks the key has length 0. A key that no record has is an error, unless
    `default=()` is given.

    >>> tokens = fr.Int64((1,), pad=-1, truncate=True)
    >>> fr.tfrecords("train.tfrecord", {"tokens": tokens, "n": fr.Length("tokens")})[:3]["n"]
    array([0, 1, 2])
    """

    _reads_any_bytes = True

    key: str | bytes | None = None
    _: KW_ONLY
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_empty_default()

    def _leaves(self, context: Context) -> Leaf:
        context.expect_keys(self, "give each file's size with columns=")
        key = context.key_for(self, self.key)
        return Leaf(({"kind": "length", "key": key, "required": self.default is None},), "int64")
