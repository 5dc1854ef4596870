"""fastread for Keras 3, on any back end."""

from fastread.keras._dataset import dataset

__all__ = ["dataset"]
