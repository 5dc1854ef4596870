"""A leaf: one array of a batch, and the plan's columns that produce it."""

from dataclasses import dataclass
from typing import Any

from fastread._plan.encoding import Node

_OUTPUTS_FOR_GPU = 5  # cpp/columns/gpu_picture.h lists them.


@dataclass(frozen=True)
class Leaf:
    """One dense or ragged array in a batch. Most features have one leaf; `Boxes` has several."""

    columns: tuple[Node, ...]
    """The leaf's entries in the plan's list of columns."""
    dtype: str
    """NumPy's name for the type of the values, or "bytes" or "str"."""
    cell: tuple[int | None, ...] = ()
    """The shape of the values, without the first dimension."""
    levels: tuple[int | None, ...] = ()
    """For each ragged level, innermost first, the length of its rows, or `None` if that varies."""
    outputs: int = 1
    """How many arrays the engine gives: the values first, and the levels' row splits last."""
    gives_dims: bool = False
    """Whether each row is a plain array by itself, though a batch has several ragged levels. The
    second output then has the running sums of each row's dimensions at those levels."""
    tf_sparse: bool = False
    tf_splits_dtype: str = "int64"
    pad: Any = None
    """The padding value, if rows are padded to the longest in their batch."""
    pad_side: str = "right"
    pad_multiple: int = 1
    gpu_image: Any = None
    """The `Image`, if a GPU decodes it. The GPU stage turns its outputs into one."""

    @property
    def engine_outputs(self) -> int:
        """`outputs`, as they are before the GPU stage."""
        return _OUTPUTS_FOR_GPU if self.gpu_image else self.outputs

    @property
    def holds_strings(self) -> bool:
        """Whether the values are `bytes` or `str`."""
        return self.dtype in ("bytes", "str")
