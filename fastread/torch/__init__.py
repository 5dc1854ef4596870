"""fastread for PyTorch."""

from fastread.torch._dataset import dataset

__all__ = ["dataset"]
