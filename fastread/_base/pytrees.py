"""Makes `Ragged` a pytree of JAX and of PyTorch, without importing either."""

import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from fastread._base.ragged import Ragged

_FIELDS = ("values", "row_splits")


def _register_with_jax() -> None:
    trees = sys.modules["jax.tree_util"]
    trees.register_pytree_with_keys(
        Ragged,
        lambda ragged: ([(trees.GetAttrKey(n), getattr(ragged, n)) for n in _FIELDS], None),
        lambda _, children: Ragged(*children),
    )


def _register_with_torch() -> None:
    trees = sys.modules["torch.utils._pytree"]
    trees.register_pytree_node(
        Ragged,
        lambda ragged: ([getattr(ragged, name) for name in _FIELDS], None),
        lambda children, _: Ragged(*children),
        serialized_type_name="fastread.Ragged",
        flatten_with_keys_fn=lambda ragged: (
            [(trees.GetAttrKey(name), getattr(ragged, name)) for name in _FIELDS],
            None,
        ),
    )


_unregistered: dict[str, Callable[[], None]] = {
    "jax": _register_with_jax,
    "torch": _register_with_torch,
}


class _ImportHook:
    """A finder for `sys.meta_path`, which registers `Ragged` right after a library is imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _unregistered:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        loader: Any = spec and spec.loader
        # Each module has a SourceFileLoader of its own, which is therefore safe to patch.
        if isinstance(loader, importlib.machinery.SourceFileLoader):
            run = loader.exec_module

            def run_and_register(module: ModuleType) -> None:
                run(module)
                _register(name)

            vars(loader)["exec_module"] = run_and_register
        return spec


def _register(library: str) -> None:
    # A folder or a stand-in can have a library's name, and none of its modules.
    loaded = {"jax": "jax.tree_util", "torch": "torch.utils._pytree"}[library] in sys.modules
    if loaded and (register := _unregistered.pop(library, None)):
        register()


def register_pytrees() -> None:
    """Registers `Ragged` with each library now, or else when the library is imported."""
    for library in list(_unregistered):
        _register(library)
    if _unregistered:
        sys.meta_path.insert(0, _ImportHook())
