"""What the images of one row share: the decoding of a value, and the grid of their patches."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from fastread._base.checks import as_bytes
from fastread._features.sequence import image_of
from fastread._layout.binding import BoundFeature


class SharedImages:
    """Gives the fields that an image's column needs because of the row's other images."""

    def __init__(self, images: Sequence[BoundFeature]) -> None:
        self._readers = Counter(
            _value_read(bound, variant)
            for bound in images
            for variant, feature in enumerate(bound.features)
            if image_of(feature)
        )
        self._patch_heights: dict[Any, dict[BoundFeature, int]] = defaultdict(dict)
        for bound in images:
            for image in map(image_of, bound.distinct_features):
                if image and image.crop == "patch":
                    self._patch_heights[image._draws][bound] = image._output_size[0] or 0
        self._grid_heights = {
            draws: math.gcd(*heights.values())
            for draws, heights in self._patch_heights.items()
            if len(heights) > 1
        }

    def fields(self, bound: BoundFeature, variant: int) -> dict[str, Any]:
        """Returns the fields for the feature that reads one of a concat's file sets."""
        fields: dict[str, Any] = {}
        if image := image_of(bound.features[variant]):
            if self._readers[_value_read(bound, variant)] > 1:
                fields["shared"] = True
            if image.crop == "patch" and image._draws in self._grid_heights:
                height = self._patch_heights[image._draws][bound]
                fields["patch_step"] = height // self._grid_heights[image._draws]
        return fields


def _value_read(bound: BoundFeature, variant: int) -> tuple[Any, ...]:
    """Returns the same for two images that read one value of one record, on one kind of device."""
    feature = bound.features[variant]
    image = image_of(feature)
    assert image is not None
    key: str | bytes = ""
    if bound.set_read(variant).record_kind.has_keys:
        key = feature.key or image.key or "/".join(map(str, bound.names_in(variant)))
    return bound.row_set, variant, as_bytes(key), image.device == "cpu"
