"""Which GPU is this process's, if the user has named none."""

import os
import sys

# As torchrun and DeepSpeed, Open MPI, MVAPICH, Intel MPI and MPICH, and Slurm set them. A launcher
# that runs inside a Slurm task comes before Slurm.
_LOCAL_RANKS = (
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "SLURM_LOCALID",
)


def gpu_of_rank(gpus: int) -> int:
    """Returns the framework's current GPU, or else the local rank's, of that many visible ones."""
    # Ranks may outnumber the GPUs that each sees, as when each is given only its own.
    by_rank = _local_rank() % max(gpus, 1)
    choices = (_of_torch(by_rank), _of_jax(), _of_tensorflow(), by_rank)
    return next(number for number in choices if number is not None)


def _local_rank() -> int:
    for name in _LOCAL_RANKS:
        # Hugging Face and DeepSpeed write -1 for a job that is not distributed.
        if (text := os.environ.get(name, "").strip()) not in ("", "-1"):
            if not text.isdecimal():
                raise ValueError(f"{name} must be a number, not {text!r}; unset it")
            return int(text)
    return 0


def _of_torch(by_rank: int) -> int | None:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda is None or not cuda.is_initialized():
        return None
    if current := int(cuda.current_device()):
        return current
    # GPU 0 is also current in a rank that has only called model.to(local_rank).
    return 0 if cuda.memory_reserved(0) and not cuda.memory_reserved(by_rank) else None


def _of_jax() -> int | None:
    # Asking for JAX's devices would start it, and it would take most of the GPU's memory.
    device = getattr(getattr(sys.modules.get("jax"), "config", None), "jax_default_device", None)
    if getattr(device, "platform", None) != "gpu":
        return None
    return int(getattr(device, "local_hardware_id", 0))


def _of_tensorflow() -> int | None:
    config = getattr(sys.modules.get("tensorflow"), "config", None)
    visible = [] if config is None else config.get_visible_devices("GPU")
    return int(visible[0].name.rpartition(":")[2]) if len(visible) == 1 else None
