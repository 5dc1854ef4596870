"""Raw: a byte string that holds packed numbers."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import exact_array, expect_pixel_scale, number_type
from fastread._base.redaction import redacts_errors
from fastread._features.array import (
    ArrayFeature,
    Shape,
    as_tuples,
    broadcast,
    checked_shape,
    float_type,
)


@dataclass(frozen=True, repr=False)
class Raw(ArrayFeature):
    """One byte string, viewed as little-endian numbers.

    Args:
        stored: The numbers' type in the record.
        shape: Of one row. It may start with `None`, for `Ragged`. A dimension may be the key of
            an int64 feature, whose value must then be the same throughout a batch.
        dtype: Their type in the batch: by default `stored`, or float32 with `mean` or `std`.
        mean: Subtracted from each value. A number, or an array that broadcasts against `shape`.
        std: Divides each value, after `mean`.
        default: `()`, if the shape varies and the key may be absent from all records.
        key: The stored key, if it is not the feature's dict key.

    >>> fr.tfrecords("train.tfrecord", fr.Raw("uint8", (2, 2), key="pixels", std=2))[3].tolist()
    [[1.5, 1.5], [1.5, 1.5]]
    """

    _can_read_a_file = True

    stored: Any
    shape: Shape | int
    _: KW_ONLY
    dtype: Any = None
    mean: Any = None
    std: Any = None
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_empty_default()
        self._set_field("stored", number_type("stored", self.stored))
        self._set_field("shape", checked_shape(self.shape, names=True))
        for name in ("mean", "std"):
            if getattr(self, name) is not None:
                values = exact_array(name, getattr(self, name), "float64")
                if not np.isfinite(values).all() or (name == "std" and not values.all()):
                    raise ValueError(f"mean and std must be finite, and std not 0: got {values}")
                self._set_field(name, as_tuples(values.tolist()))
        scaled = self._scaling() is not None
        if scaled and self.stored == "uint8":
            expect_pixel_scale(self.mean, self.std, pixels=False)
        if self.default is not None and None not in self._dimensions:
            raise ValueError("Raw takes default=() only with shape=(None, ...)")
        if self.dtype is not None:
            check = float_type if scaled or "float" in self.stored else number_type
            self._set_field("dtype", check("the dtype of floats or normalised values", self.dtype))

    def _scaling(self) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """Returns `mean` and `std` as flat arrays that repeat along a row, if either is given."""
        if self.mean is None and self.std is None:
            return None
        mean, std = np.broadcast_arrays(self.mean or 0.0, self.std or 1.0)
        if mean.size > 1:
            last = self._dimensions[-mean.ndim :]
            if mean.ndim == 1 and last and isinstance(last[0], str):
                last = mean.shape  # The engine checks each record's last dimension against this.
            mean, std = (broadcast("mean and std", array, last) for array in (mean, std))
        return mean.ravel(), std.ravel()

    def _needs_keys(self) -> bool:
        return any(isinstance(dim, str) for dim in self._dimensions)

    def _value_fields(self) -> dict[str, Any]:
        scaling = self._scaling()
        dtype = self.dtype or ("float32" if scaling else self.stored)
        fields = {"kind": "raw", "stored": self.stored, "dtype": dtype}
        if scaling:
            fields["mean"], fields["std"] = scaling
            if len(scaling[0]) > 1 and isinstance(self._dimensions[-1], str):
                fields["channels"] = len(scaling[0])
        return fields
