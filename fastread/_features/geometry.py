"""Geometry: the matrix by which a row's image was framed and warped."""

from dataclasses import dataclass

from fastread._base.redaction import redacts_errors
from fastread._features.annotation import Follower
from fastread._features.context import Context
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class Geometry(Follower):
    """The float32 3x3 matrix that takes `(x, y, 1)` in the row's upright image to the output.

    It covers the resize, crop, padding and flip, and every geometric step of `augment`. Points are
    in pixels whose corners are whole numbers, so the first pixel's center is (0.5, 0.5).

    Args:
        view: The view of the image to follow, if the row's images differ.

    >>> fr.files("pets/cat/*", (fr.Image(8), fr.Geometry()))[0][1].shape
    (3, 3)
    """

    view: int | None = None

    @redacts_errors
    def __post_init__(self) -> None:
        self._check_view()

    def _leaves(self, context: Context) -> Leaf:
        copies = context.image.copies
        column = {"kind": "geometry", "follows": context.image_number, "copies": copies}
        return Leaf((column,), "float32", (copies, 3, 3) if copies else (3, 3))
