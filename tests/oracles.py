"""torchvision's and timm's transforms, from the folder in which `make test` installs them.

Neither package's `__init__` is run. torchvision's fails unless its compiled operators match the
build of PyTorch, and timm's loads every model. The transforms are plain Python.
"""

import contextlib
import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

FOLDER = Path(sys.prefix) / "oracles"


def _installed(name):
    if not (FOLDER / name).is_dir():
        raise ImportError(f"{name} is not in {FOLDER}; run `make .venv/.oracles`")
    return FOLDER / name


@functools.cache
def torchvision_v2():
    """Returns `torchvision.transforms.v2`."""
    with bare_torchvision():
        return importlib.import_module("torchvision.transforms.v2")


@contextlib.contextmanager
def bare_torchvision():
    """Lets torchvision's modules be imported. They have no compiled operators."""
    package = ModuleType("torchvision")
    package.__path__ = [str(_installed("torchvision"))]
    package._is_tracing = lambda: False  # The detectors ask.
    before = _take_torchvision_modules()
    sys.modules["torchvision"] = package
    try:
        yield
    finally:
        # Other libraries would take the bare package for a whole torchvision.
        _take_torchvision_modules()
        sys.modules.update(before)


def _take_torchvision_modules():
    names = [name for name in sys.modules if name.partition(".")[0] == "torchvision"]
    return {name: sys.modules.pop(name) for name in names}


@functools.cache
def timm_data(name):
    """Returns the module `timm.data.<name>`, which must import nothing else of timm."""
    path = _installed("timm") / "data" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(f"timm_{name}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
