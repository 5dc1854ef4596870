"""Policies: published recipes, each a step that is built from the public ones."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastread._base.checks import whole_number
from fastread._base.lazy import lazy
from fastread.aug._amounts import Amount, Scale
from fastread.aug._colour import FACTOR, HUE_SHIFT, Brightness, Contrast, Hue, Saturation
from fastread.aug._combining import Compose, OneOf, Shuffled
from fastread.aug._learned_pairs import LEARNED_PAIRS
from fastread.aug._lists import MOST_DRAWN
from fastread.aug._step import Outline, Step
from fastread.aug._timm_space import timm_steps
from fastread.aug._torchvision_space import (
    auto_augment_step,
    rand_augment_steps,
    trivial_augment_steps,
)
from fastread.aug._value import finite, is_number


@dataclass(frozen=True, repr=False)
class _Policy(Step):
    """A policy's `Saturation` is allowed on a gray image, where the engine leaves it out."""

    @abstractmethod
    def _build(self) -> list[Step]: ...

    @lazy
    def _composed(self) -> Compose:
        return Compose(self._build())

    @property
    def steps(self) -> tuple[Step, ...]:
        """What the policy does. `Compose(policy.steps, p=policy.p)` gives the same pixels."""
        return tuple(self._composed.steps)

    def _outline(self) -> Outline:
        return self._composed._outline()

    def _fields(self) -> dict[str, Any]:
        return self._composed._fields()


@dataclass(frozen=True, repr=False)
class ColorJitter(_Policy):
    """Changes brightness, contrast, saturation and hue in a random order, as torchvision's does.

    Each argument is an amount for the step of its name, or a number `x`. That means the factors
    `(max(0, 1 - x), 1 + x)`, or the hue shifts `(-x, x)`. `None` or 0 leaves a step out.

    >>> fr.aug.ColorJitter(0.5, hue=0.1).steps[0].steps
    (fr.aug.Brightness(factor=(0.5, 1.5)), fr.aug.Hue(shift=(-0.1, 0.1)))
    """

    brightness: Amount | float | None = None
    contrast: Amount | float | None = None
    saturation: Amount | float | None = None
    hue: Amount | float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, _, scale in _JITTERS:
            self._set_field(name, _jitter_amount(self._title(name), getattr(self, name), scale))

    def _build(self) -> list[Step]:
        amounts = ((step, getattr(self, name)) for name, step, _ in _JITTERS)
        return [Shuffled([step(amount) for step, amount in amounts if amount is not None])]

    def _check_image(self, channels: int, dtype: str) -> None:
        if channels == 1 and (self.saturation or self.hue):
            raise ValueError(
                "ColorJitter's saturation and hue need colour, but the Image has channels=1; "
                "give it only brightness and contrast, or pass channels=3"
            )


_JITTERS = (
    ("brightness", Brightness, FACTOR),
    ("contrast", Contrast, FACTOR),
    ("saturation", Saturation, FACTOR),
    ("hue", Hue, HUE_SHIFT),
)


def _jitter_amount(name: str, given: Any, scale: Scale) -> Amount | None:
    """Returns None for an amount that changes nothing."""
    if given is None:
        return None
    if is_number(given):
        if (spread := finite(name, given)) < 0:
            raise ValueError(f"{name} must be a spread of at least 0, or (low, high), not {spread}")
        low = scale.neutral - spread
        given = (max(low, 0) if scale is FACTOR else low, scale.neutral + spread)
    amount = scale.checked(name, given)
    return None if amount == (scale.neutral, scale.neutral) else amount


@dataclass(frozen=True, repr=False)
class RandAugment(_Policy):
    """Draws `ops` operations with replacement, all of one `magnitude`.

    Args:
        ops: How many to draw.
        magnitude: A whole number from 0 to 30, or to 10 with `style="timm"`.
        style: `"torchvision"` has its 14 operations, of which one does nothing. `"timm"` has its 15
            increasing ones (`inc1`), and each that is drawn runs with a chance of a half.
        spread: With `style="timm"`, the standard deviation of each operation's magnitude (`mstd`).

    >>> rand_m9_mstd05_inc1 = fr.aug.RandAugment(2, 9, style="timm", spread=0.5)
    >>> fr.aug.RandAugment(2, 9).steps[0].steps[5]
    fr.aug.Rotate(degrees=fr.aug.Choice(values=(-9.0, 9.0)))
    """

    ops: int = 2
    magnitude: int = 9
    _: KW_ONLY
    style: str = "torchvision"
    spread: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.style not in ("torchvision", "timm"):
            raise ValueError(
                f"RandAugment's style must be 'torchvision' or 'timm', not {self.style!r}"
            )
        self._set_field("ops", whole_number(self._title("ops"), self.ops, 0, MOST_DRAWN))
        name = f"with style={self.style!r}, RandAugment's magnitude"
        most = 10 if self.style == "timm" else 30
        self._set_field("magnitude", whole_number(name, self.magnitude, 0, most))
        self._set_field("spread", finite(self._title("spread"), self.spread))
        if not 0 <= self.spread <= 100:
            raise ValueError(f"RandAugment's spread must be from 0 to 100, not {self.spread}")
        if self.spread and self.style != "timm":
            raise ValueError("torchvision's RandAugment has no spread; pass style='timm' too")

    def _build(self) -> list[Step]:
        if self.ops == 0:
            return []
        if self.style == "timm":
            return [OneOf(timm_steps(self.magnitude, self.spread), self.ops)]
        return [OneOf(rand_augment_steps(self.magnitude), self.ops)]


@dataclass(frozen=True, repr=False)
class TrivialAugment(_Policy):
    """One of 14 operations, at one of 31 magnitudes: torchvision's `TrivialAugmentWide`.

    >>> len(fr.aug.TrivialAugment().steps[0].steps)
    14
    """

    def _build(self) -> list[Step]:
        return [OneOf(trivial_augment_steps())]


@dataclass(frozen=True, repr=False)
class AutoAugment(_Policy):
    """One of 25 learned pairs of operations, as in torchvision.

    Args:
        policy: The dataset that they were learned on: `"imagenet"`, `"cifar10"` or `"svhn"`.

    >>> fr.aug.AutoAugment().steps[0].steps[2]
    fr.aug.Compose(steps=(fr.aug.Equalize(p=0.8), fr.aug.Equalize(p=0.6)))
    """

    policy: str = "imagenet"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.policy, str) or self.policy not in LEARNED_PAIRS:
            raise ValueError(
                f"AutoAugment's policy must be one of {tuple(LEARNED_PAIRS)}, not {self.policy!r}"
            )

    def _build(self) -> list[Step]:
        pairs = LEARNED_PAIRS[self.policy]
        return [OneOf([Compose([auto_augment_step(*entry) for entry in pair]) for pair in pairs])]
