"""The bases of the features that are cropped, flipped and warped along with an image."""

from dataclasses import KW_ONLY, dataclass

from fastread._base.checks import whole_number
from fastread._base.redaction import redacts_errors
from fastread._features.feature import Feature, KeyedFeature


class Follower(Feature):
    """A Mask, Boxes or Geometry. Its `Context` names the row's image that it follows."""

    view: int | None

    def _check_view(self) -> None:
        if self.view is not None:
            self._set_field("view", whole_number("view", self.view, 0))


@dataclass(frozen=True, repr=False)
class Annotation(KeyedFeature, Follower):
    """A Mask or Boxes: something stored that was drawn on the image."""

    _: KW_ONLY
    view: int | None = None
    upright: bool | None = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_view()
        if self.upright is not None:
            self._check_flags("upright")
