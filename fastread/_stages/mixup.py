"""The public `Mixup`, which holds the options of that stage."""

import math
import numbers
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from fastread._base.checks import fraction, whole_number
from fastread._base.redaction import redacts_errors
from fastread._pickles import Pickled

_MOST_CLASSES = 2**24


@dataclass(frozen=True, repr=False)
class Mixup(Pickled):
    """Mixup and CutMix, for `Loader(mixup=...)`.

    Each image is blended with another of its batch, or has a box of that one pasted in. The label
    becomes float32 targets `[batch, classes]` that match the shares. Other entries are unmixed.

    Args:
        classes: How many there are, from 2 to 2**24. A label outside `range(classes)` is a bad row.
        alpha: Blends, with a share that each batch draws from Beta(alpha, alpha).
        cutmix: Pastes a box, whose share is drawn from Beta(cutmix, cutmix). With `alpha` too, half
            of the batches get each.
        smoothing: The part of each target that is spread evenly over all classes.
        p: The chance that a batch is mixed. The others get targets too.
        label: The label's dict key, position in a tuple, or path such as `"left/label"`. It is
            needed only if the row has more than one integer scalar.

    >>> source = fr.image_folder("pets", fr.Image(8, dtype="float32"))
    >>> images, targets = next(iter(fr.Loader(source, 3, mixup=fr.Mixup(2, alpha=0.8, cutmix=1.0))))
    >>> images.shape, targets.shape, targets.sum(axis=1)
    ((3, 8, 8, 3), (3, 2), array([1., 1., 1.], dtype=float32))
    """

    classes: int
    _: KW_ONLY
    alpha: float = 0.0
    cutmix: float = 0.0
    smoothing: float = 0.0
    p: float = 1.0
    label: str | int | tuple[str | int, ...] | None = None

    @redacts_errors
    def __post_init__(self) -> None:
        vars(self).update(
            classes=whole_number("classes", self.classes, 2, _MOST_CLASSES),
            alpha=_concentration("alpha", self.alpha),
            cutmix=_concentration("cutmix", self.cutmix),
            smoothing=fraction("smoothing", self.smoothing, zero=True),
            p=fraction("p", self.p, zero=True),
        )
        if not (self.alpha or self.cutmix):
            raise ValueError(
                "Mixup needs alpha to blend, cutmix to paste, or both, as in "
                f"Mixup({self.classes}, alpha=0.8, cutmix=1.0)"
            )
        if isinstance(self.label, bool) or not isinstance(self.label, str | int | tuple | None):
            raise TypeError(
                "label must be a dict key, a position in a tuple or a path such as 'left/label', "
                f"not {self.label!r}"
            )

    def __repr__(self) -> str:
        given = (item.name for item in fields(self)[1:] if getattr(self, item.name) != item.default)
        options = "".join(f", {name}={getattr(self, name)!r}" for name in given)
        return f"fr.Mixup({self.classes}{options})"


def _concentration(name: str, value: Any) -> float:
    """Checks the parameter of a Beta distribution, where 0 turns that kind of mixing off."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number such as 1.0, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, such as 1.0: got {value}")
    return float(value)
