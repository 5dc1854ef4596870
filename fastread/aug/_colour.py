"""Steps that change levels, and leave each pixel in its place."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

from fastread.aug._amounts import Amount, Scale, amount_node, stated_values
from fastread.aug._step import Effect, Outline, Step
from fastread.aug._value import is_number

FACTOR = Scale(0, 100, "a factor, where 1 changes nothing", neutral=1)
HUE_SHIFT = Scale(-0.5, 0.5, "a share of the colour circle, so divide degrees by 360")


@dataclass(frozen=True, repr=False)
class _ColourStep(Step):
    _kind: ClassVar[str]

    def _outline(self) -> Outline:
        return Outline(Effect.RECOLOURS)

    def _fields(self) -> dict[str, Any]:
        return {"kind": self._kind}


@dataclass(frozen=True, repr=False)
class _StepWithAmount(_ColourStep):
    """A step whose last field is its amount."""

    _scale: ClassVar[Scale]
    _takes_number: ClassVar[bool] = False
    """Whether a bare number fixes the amount. No library reads it as a spread for such a step."""

    def __post_init__(self) -> None:
        super().__post_init__()
        name = fields(self)[-1].name
        amount = getattr(self, name)
        if self._takes_number and is_number(amount):
            amount = (amount, amount)
        self._set_field(name, self._scale.checked(self._title(name), amount))

    def _amount(self) -> Amount:
        amount: Amount = getattr(self, fields(self)[-1].name)
        return amount

    def _fields(self) -> dict[str, Any]:
        return {"kind": self._kind, "amount": amount_node(self._amount())}


def _expect_colour(step: Step, channels: int) -> None:
    if channels == 1:
        raise ValueError(
            f"{type(step).__name__} needs colour, but the Image has channels=1; "
            "leave it out, or pass channels=3"
        )


def _meant_for_unit_scale(step: _StepWithAmount) -> ValueError:
    return ValueError(
        f"{step!r} seems meant for levels from 0 to 1, but these run from 0 to 255; "
        "multiply it by 255"
    )


@dataclass(frozen=True, repr=False)
class Brightness(_StepWithAmount):
    """Multiplies each level by `factor`: 0 gives black, and 1 changes nothing.

    >>> step = fr.aug.Brightness((0.6, 1.4))
    """

    _kind, _scale = "brightness", FACTOR
    factor: Amount


@dataclass(frozen=True, repr=False)
class Contrast(_StepWithAmount):
    """Multiplies each level's distance from the image's mean gray by `factor`.

    >>> step = fr.aug.Contrast((0.6, 1.4))
    """

    _kind, _scale = "contrast", FACTOR
    factor: Amount


@dataclass(frozen=True, repr=False)
class Saturation(_StepWithAmount):
    """Multiplies each pixel's distance from its own gray by `factor`. It needs a colour image.

    >>> step = fr.aug.Saturation((0.8, 1.2))
    """

    _kind, _scale = "saturation", FACTOR
    factor: Amount

    def _check_image(self, channels: int, dtype: str) -> None:
        _expect_colour(self, channels)


@dataclass(frozen=True, repr=False)
class Hue(_StepWithAmount):
    """Turns each hue by `shift`, from -0.5 to 0.5 of the colour circle. It needs a colour image.

    >>> step = fr.aug.Hue((-0.1, 0.1))
    """

    _kind, _scale = "hue", HUE_SHIFT
    shift: Amount

    def _check_image(self, channels: int, dtype: str) -> None:
        _expect_colour(self, channels)


@dataclass(frozen=True, repr=False)
class Sharpness(_StepWithAmount):
    """Smooths with a `factor` below 1, and sharpens with one above.

    >>> step = fr.aug.Sharpness((0.5, 2))
    """

    _kind, _scale = "sharpness", FACTOR
    factor: Amount


@dataclass(frozen=True, repr=False)
class Posterize(_StepWithAmount):
    """Keeps the highest `bits` of each level, from 0 to 8. A range includes both its ends.

    >>> fr.aug.Posterize(4)
    fr.aug.Posterize(bits=(4, 4))
    """

    _kind, _takes_number = "posterize", True
    _scale = Scale(0, 8, "the number of bits to keep", whole=True)
    bits: Amount | int


@dataclass(frozen=True, repr=False)
class Solarize(_StepWithAmount):
    """Inverts the levels from `threshold` up. It runs from 0, for all levels, to 256, for none.

    >>> step = fr.aug.Solarize(128, p=0.2)
    """

    _kind, _takes_number = "solarize", True
    _scale = Scale(0, 256, "the lowest level to invert")
    threshold: Amount | float

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < max(stated_values(self._amount())) <= 1:
            raise _meant_for_unit_scale(self)


@dataclass(frozen=True, repr=False)
class SolarizeAdd(_StepWithAmount):
    """Adds a whole number of `levels`, up to 128, to the levels below 128, as timm does.

    >>> step = fr.aug.SolarizeAdd((0, 110))
    """

    _kind = "solarize_add"
    _scale = Scale(0, 128, "added to levels that run from 0 to 255", whole=True)
    levels: Amount


@dataclass(frozen=True, repr=False)
class AutoContrast(_ColourStep):
    """Stretches each channel, so that its darkest level becomes 0 and its lightest 255.

    >>> step = fr.aug.AutoContrast(p=0.5)
    """

    _kind = "auto_contrast"


@dataclass(frozen=True, repr=False)
class Equalize(_ColourStep):
    """Flattens the histogram of each channel.

    >>> step = fr.aug.Equalize(p=0.5)
    """

    _kind = "equalize"


@dataclass(frozen=True, repr=False)
class Invert(_ColourStep):
    """Subtracts each level from 255.

    >>> step = fr.aug.Invert(p=0.1)
    """

    _kind = "invert"


@dataclass(frozen=True, repr=False)
class Gray(_ColourStep):
    """Gives each colour channel the pixel's ITU-R 601 luma. The number of channels stays.

    >>> step = fr.aug.Gray(p=0.2)
    """

    _kind = "gray"


@dataclass(frozen=True, repr=False)
class Blur(_StepWithAmount):
    """A Gaussian blur, whose standard deviation is `sigma` pixels of the output, up to 32.

    >>> step = fr.aug.Blur((0.1, 2.0), p=0.5)
    """

    _kind = "blur"
    _scale = Scale(0, 32, "a standard deviation in pixels, not the size of a kernel")
    sigma: Amount


@dataclass(frozen=True, repr=False)
class Noise(_StepWithAmount):
    """Adds Gaussian noise to each sample. Its standard deviation is `sigma` levels, out of 255.

    >>> step = fr.aug.Noise((0, 25))
    """

    _kind = "noise"
    _scale = Scale(0, 255, "a standard deviation, in levels that run from 0 to 255")
    sigma: Amount

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < max(stated_values(self.sigma)) < 1:
            raise _meant_for_unit_scale(self)
