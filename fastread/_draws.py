"""The seed of the random draws of a source that is read with no Loader."""

import sys
from types import FrameType

_STASH = "fastread seed"  # No variable can have this name.


def seed_without_loader() -> int:
    """Returns 0, except within a PyTorch DataLoader, which would repeat the draws in each epoch.

    There the seed comes from PyTorch's generator, as those of its own transforms do. All reads for
    one batch share it, so that sources that are indexed side by side keep their crops in step.
    """
    torch = sys.modules.get("torch")
    frame: FrameType | None = sys._getframe() if torch else None
    while frame is not None and frame.f_globals.get("__name__") != "torch.utils.data._utils.fetch":
        frame = frame.f_back
    if torch is None or frame is None:
        return 0
    # Before Python 3.12, a list comprehension has a frame of its own.
    if frame.f_code.co_name == "<listcomp>" and frame.f_back is not None:
        frame = frame.f_back
    stash = frame.f_locals
    if _STASH not in stash:
        stash[_STASH] = int(torch.randint(2**62, (), device="cpu"))
    return int(stash[_STASH])
