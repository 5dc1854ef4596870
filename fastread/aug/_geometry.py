"""Steps that move pixels. They resample bilinearly, and fill with the Image's `fill`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastread._base.checks import flag
from fastread.aug._amounts import Amount, Scale, amount_node
from fastread.aug._step import Effect, Outline, Step

_ANGLE = Scale(-360, 360, "an angle in degrees")
_SHEAR_ANGLE = Scale(-80, 80, "an angle in degrees, and at 90 the image would become a line")
_SHEAR_SLOPE = Scale(-5, 5, "the tangent of the angle, because slope=True")
_FRACTION = Scale(-1, 1, "a fraction of the image's side; for pixels, pass pixels=True")
_PIXELS = Scale(-(2**16), 2**16, "a number of pixels")


@dataclass(frozen=True, repr=False)
class Rotate(Step):
    """Turns the image anticlockwise about its centre, by -360 to 360 `degrees`.

    >>> step = fr.aug.Rotate((-30, 30))
    """

    degrees: Amount

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("degrees", _ANGLE.checked(self._title("degrees"), self.degrees))

    def _outline(self) -> Outline:
        return Outline(Effect.MOVES)

    def _fields(self) -> dict[str, Any]:
        return {"kind": "rotate", "amount": amount_node(self.degrees)}


@dataclass(frozen=True, repr=False)
class _StepWithAxes(Step):
    x: Amount | None = None
    y: Amount | None = None

    def _check_flags(self, *names: str) -> None:
        for name in names:
            self._set_field(name, flag(self._title(name), getattr(self, name)))

    def _check_axes(self, scale: Scale) -> None:
        if self.x is None and self.y is None:
            raise ValueError(f"{type(self).__name__} needs x=(low, high), y=(low, high) or both")
        for name in ("x", "y"):
            if (amount := getattr(self, name)) is not None:
                self._set_field(name, scale.checked(self._title(name), amount))

    def _outline(self) -> Outline:
        return Outline(Effect.MOVES)

    def _axes(self) -> dict[str, Any]:
        return {"x": amount_node(self.x), "y": amount_node(self.y)}


@dataclass(frozen=True, repr=False)
class Shear(_StepWithAxes):
    """Slants the image about its centre, as torchvision's `affine` does.

    Args:
        x: From -80 to 80 degrees. A positive angle moves lower rows to the left.
        y: From -80 to 80 degrees. A positive angle moves columns further right upwards.
        slope: Whether `x` and `y` are the angles' tangents instead, from -5 to 5.
        corner: Whether the top left corner stays in place, instead of the centre.

    >>> step = fr.aug.Shear(x=(-15, 15))
    """

    _: KW_ONLY
    slope: bool = False
    corner: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags("slope", "corner")
        self._check_axes(_SHEAR_SLOPE if self.slope else _SHEAR_ANGLE)

    def _fields(self) -> dict[str, Any]:
        return {"kind": "shear", **self._axes(), "slope": self.slope, "corner": self.corner}


@dataclass(frozen=True, repr=False)
class Translate(_StepWithAxes):
    """Shifts the image.

    Args:
        x: To the right, as a fraction of the width, from -1 to 1.
        y: Downwards, as a fraction of the height.
        pixels: Whether `x` and `y` count pixels instead.
        whole: Whether to cut each shift to whole pixels, towards zero, so that nothing is blurred.

    >>> step = fr.aug.Translate(x=(-0.1, 0.1), y=(-0.1, 0.1))
    """

    _: KW_ONLY
    pixels: bool = False
    whole: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags("pixels", "whole")
        self._check_axes(_PIXELS if self.pixels else _FRACTION)

    def _fields(self) -> dict[str, Any]:
        return {"kind": "translate", **self._axes(), "pixels": self.pixels, "whole": self.whole}
