"""Text: strings that are checked to be UTF-8."""

from dataclasses import dataclass, field, replace
from typing import Any

from fastread._base.checks import as_bytes
from fastread._base.redaction import redacts_errors
from fastread._features.array import Shape
from fastread._features.context import Context
from fastread._features.value_lists import ValueList
from fastread._plan.leaf import Leaf
from fastread._rows.record_kind import TAR_SAMPLE, WHOLE_FILE


@dataclass(frozen=True, repr=False)
class Text(ValueList):
    """UTF-8 text, as an object array of `str`, or as `tf.string`. Any other bytes are a bad row.

    A whole file, or a member of a tar, loses the byte-order mark at its start. Nothing else is
    changed, so a last newline stays. The arguments are as in `Int64`, but `key` comes first.

    >>> fr.tfrecords("train.tfrecord", {"name": fr.Text(), "note": fr.Text(default="none")})[[1]]
    {'name': array(['row 1'], dtype=object), 'note': array(['none'], dtype=object)}
    """

    _can_read_a_file = True

    key: str | bytes | None = None
    default: Any = None
    shape: Shape | int = field(default=(), kw_only=True)

    @redacts_errors
    def __post_init__(self) -> None:
        if isinstance(self.key, tuple | list | int):
            raise TypeError(f"Text's first argument is its key; use Text(shape={self.key!r})")
        super().__post_init__()

    @property
    def _dtype(self) -> str:
        return "str"

    def _type_fields(self) -> dict[str, Any]:
        return {"kind": "bytes", "dtype": "str"}

    def _needs_keys(self) -> bool:
        return False

    def _leaves(self, context: Context) -> Leaf:
        leaf = super()._leaves(context)
        (column,) = leaf.columns
        is_member = context.record_kind is TAR_SAMPLE and b"/" not in as_bytes(column["key"])
        if is_member or context.record_kind is WHOLE_FILE:
            return replace(leaf, columns=({**column, "skip_bom": True},))
        return leaf
