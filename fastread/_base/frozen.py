"""The base of the frozen dataclasses that users make: features, and the steps of `fr.aug`."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from fastread._pickles import Pickled


@dataclass(frozen=True, repr=False)
class Frozen(Pickled):
    """A value whose `repr` can be pasted into a program."""

    _namespace: ClassVar[str] = "fr"

    def __repr__(self) -> str:
        """Gives the call that makes this value, after `import fastread as fr`."""
        given = (
            f"{item.name}={_source_text(getattr(self, item.name))}"
            for item in sorted(fields(self), key=lambda item: item.kw_only is True)
            if getattr(self, item.name) != item.default
        )
        return f"{self._namespace}.{type(self).__name__}({', '.join(given)})"

    def _set_field(self, name: str, value: Any) -> None:
        """Replaces a field with its checked form."""
        object.__setattr__(self, name, value)


def _source_text(value: Any) -> str:
    """Returns Python source for the value, which `repr` does not for nan and inf."""
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)
