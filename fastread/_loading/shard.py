"""Finding this process's rank and world size, from a framework or the environment."""

import contextlib
import os
import sys
from typing import Any

from fastread._base.checks import whole_number


def resolve_shard(shard: Any) -> tuple[int, int]:
    """Returns the rank and the size of the world."""
    if isinstance(shard, str) and shard == "auto":
        shard = _from_torch() or _from_jax() or _from_environment()
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise TypeError(f"shard must be (rank, world) or 'auto', not {shard!r}")
    world = whole_number("shard's world", shard[1], 1, 2**31)
    return whole_number("shard's rank", shard[0], 0, world - 1), world


def joined_group() -> tuple[int, int] | None:
    """Returns this process's rank and world, if it is one of a group. It starts no framework."""
    jax = sys.modules.get("jax._src.distributed")
    if jax is not None and jax.global_state.client is not None:
        return _from_torch() or (jax.global_state.process_id, jax.global_state.num_processes)
    with contextlib.suppress(RuntimeError):
        return _from_torch() or _from_environment()
    return None


def tensorflow_cluster() -> Any:
    """Returns TensorFlow's context in a worker of a multi-worker strategy, and otherwise `None`."""
    module = sys.modules.get("tensorflow.python.eager.context")
    context = module.context_safe() if module else None
    return context if context is not None and context.coordination_service else None


def _from_torch() -> tuple[int, int] | None:
    group = sys.modules.get("torch.distributed")
    if group is None or not (group.is_available() and group.is_initialized()):
        return None
    return group.get_rank(), group.get_world_size()


def _from_jax() -> tuple[int, int] | None:
    jax = sys.modules.get("jax")
    if jax is None:
        return None
    # TPU pods have several processes without being told.
    joined = getattr(jax.distributed, "is_initialized", bool)() or jax.process_count() > 1
    return (jax.process_index(), jax.process_count()) if joined else None


def _from_environment() -> tuple[int, int]:
    try:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    except (KeyError, ValueError):
        raise RuntimeError(
            "shard='auto' found neither torch.distributed nor JAX set up, and no RANK and "
            "WORLD_SIZE; make the loader after joining the group, or pass shard=(rank, world)"
        ) from None
