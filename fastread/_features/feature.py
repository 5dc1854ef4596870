"""The base classes of features."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from fastread._base.checks import flag
from fastread._base.frozen import Frozen
from fastread._base.redaction import redacts_errors
from fastread._features.context import Context
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class Feature(Frozen):
    """The base of all features.

    >>> isinstance(fr.Int64(), fr.Feature)
    True
    """

    _decodes_image: ClassVar[bool] = False
    """Whether a search for files to read with this feature should look for images."""
    _can_read_a_file: ClassVar[bool] = False
    """Whether it reads the whole file, in `files(columns=)`, if its key names no column."""
    _reads_any_bytes: ClassVar[bool] = False
    """Whether it takes a tar's member as stored, even a pickle or MessagePack."""

    def _leaves(self, context: Context) -> Leaf | dict[str, Leaf]:
        """Returns the feature's columns in the plan, with the type and shape of what they give.

        Raises TypeError if the feature cannot read the context's kind of record.
        """
        raise TypeError(f"{self!r} cannot be read; use a feature such as fr.Int64()")

    def _is_random(self) -> bool:
        """Says whether the values depend on the seed."""
        return False

    def _check_flags(self, *names: str) -> None:
        for name in names:
            self._set_field(name, flag(name, getattr(self, name)))

    def _check_empty_default(self) -> None:
        """Allows only `None` and `()`, which lets the key be absent from all records."""
        if (default := getattr(self, "default")) is not None:  # noqa: B009
            if np.shape(default) != (0,):
                raise ValueError(f"a feature of varying length takes only default=(): {default!r}")
            self._set_field("default", ())


@dataclass(frozen=True, repr=False)
class KeyedFeature(Feature):
    """A feature that reads one key: `key`, or else its own dict key."""

    key: str | bytes | None = field(default=None, kw_only=True)

    @redacts_errors
    def __post_init__(self) -> None:
        if not isinstance(self.key, str | bytes | None):
            raise TypeError(f"key must be a string, not {self.key!r}")
