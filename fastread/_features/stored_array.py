"""Array: a byte string that holds an array with its own type and shape."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from fastread._base.checks import number_type
from fastread._base.redaction import redacts_errors
from fastread._features.array import Shape, as_tuples
from fastread._features.value_lists import ValueList


@dataclass(frozen=True, repr=False)
class Array(ValueList):
    """One byte string that holds a `.npy` file, or the result of `tf.io.serialize_tensor`.

    Nothing is ever unpickled. `default`, `pad` and `truncate` are as in `Int64`.

    Args:
        shape: That of each stored array. It may start with `None`, for `Ragged`.
        dtype: The type in the batch: a number type, or `"bytes"` for a tensor of strings. A value
            that it cannot hold is an error. By default it is `stored`.
        stored: The type that every array must be stored with. If neither type is given, the source
            takes this one from its first array, when it is made.

    >>> np.save("points.npy", np.arange(6, dtype="int16").reshape(3, 2))
    >>> fr.files(["points.npy"], fr.Array((None, 2)))[0][-1]
    array([4, 5], dtype=int16)
    """

    _can_read_a_file = True

    shape: Shape | int = field()
    _: KW_ONLY
    dtype: Any = None
    stored: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        for name in ("dtype", "stored"):
            if (given := getattr(self, name)) is not None:
                is_text = given is bytes or getattr(given, "name", given) in ("bytes", "string")
                self._set_field(name, "bytes" if is_text else number_type(name, given))
        super().__post_init__()
        if None in self._dimensions and 0 in self._dimensions:
            raise ValueError(f"the shape {self.shape} has no elements; give a length for None")

    @property
    def _dtype(self) -> str | None:
        dtype: str | None = self.dtype or self.stored
        return dtype

    def _checked_filler(self, name: str, shape: Any) -> Any:
        if self._dtype:
            return super()._checked_filler(name, shape)
        # The check comes when the source makes a copy that has a type.
        return as_tuples(np.array(getattr(self, name), object).tolist())

    def _needs_keys(self) -> bool:
        return False

    def _type_fields(self) -> dict[str, Any]:
        return {"kind": "array", "dtype": self._dtype, "stored": self.stored}
