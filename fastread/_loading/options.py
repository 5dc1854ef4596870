"""Checking a loader's options, and turning them into fields of its plan."""

from collections.abc import Mapping
from typing import Any

from fastread._base.checks import byte_count, fraction, signed_seed, whole_number

USUAL_INTERLEAVE = 128
FIRST_INTERLEAVE = 16
"""That of the plans, pickles and states that record none."""
MOST_INTERLEAVE = 4096

_MOST_THREADS = 4096
_LEAST_MEMORY = 2**20


def plan_fields(options: Mapping[str, Any]) -> dict[str, Any]:
    """Takes `Loader`'s arguments by name, with flags as bools, and `shard` and `cache` resolved."""
    window, threads, on_error = options["window"], options["threads"], options["on_error"]
    if window is not None and not options["shuffle"]:
        raise ValueError("window is the size of a shuffle window; pass shuffle=True too")
    if on_error not in ("raise", "skip", "replace"):
        raise ValueError(f"on_error must be 'raise', 'skip' or 'replace', not {on_error!r}")
    rank, world = options["shard"] or (0, 1)
    return {
        **_error_limit(options["max_errors"]),
        "on_error": on_error,
        "endless": options["epochs"] is None,
        "batch_size": whole_number("batch_size", options["batch_size"], 1),
        "shuffle": options["shuffle"],
        "window": None if window is None else whole_number("window", window, 1),
        "interleave": _interleave(options["interleave"], shuffle=options["shuffle"]),
        "seed": signed_seed(options["seed"]),
        "rank": rank,
        "world": world,
        "drop_remainder": options["drop_remainder"],
        **_remainder(options),
        "threads": None if threads is None else whole_number("threads", threads, 1, _MOST_THREADS),
        "memory": memory_bound("memory", options["memory"]),
        "cache": options["cache"] and options["cache"].node(),
    }


def _remainder(options: Mapping[str, Any]) -> dict[str, Any]:
    if (remainder := options["remainder"]) is None:
        return {"remainder": None}
    if not isinstance(remainder, str) or remainder not in ("pad", "carry"):
        raise ValueError(
            f"remainder must be 'pad', 'carry' or None, not {remainder!r}; to leave a short batch "
            "out, pass drop_remainder=True"
        )
    if options["drop_remainder"]:
        raise ValueError(
            f"remainder={remainder!r} keeps the rows that drop_remainder=True leaves out; pass "
            "only one of the two"
        )
    if options["on_error"] == "skip":
        raise ValueError(
            f"remainder={remainder!r} gives full batches, which on_error='skip' would make short; "
            "use on_error='replace', whose replacements fr.Valid() marks"
        )
    if remainder == "pad" or options["epochs"] is None:
        return {"remainder": remainder}
    if (epochs := whole_number("epochs", options["epochs"], 1)) == 1:
        raise ValueError(
            "remainder='carry' fills a batch from the loop's next epoch, and epochs=1 has none; "
            "pass the number of epochs, or epochs=None"
        )
    return {"remainder": remainder, "carried_epochs": epochs}


def _interleave(files: Any, *, shuffle: bool) -> int | None:
    if files is None:
        return USUAL_INTERLEAVE if shuffle else None
    if not shuffle:
        raise ValueError("interleave is how many files a shuffle mixes; pass shuffle=True too")
    return whole_number("interleave", files, 1, MOST_INTERLEAVE)


def memory_bound(name: str, memory: Any) -> int | None:
    """Checks an option that is a number of bytes."""
    if memory is None:
        return None
    bound = byte_count(name, memory, 1)
    if bound < _LEAST_MEMORY:
        raise ValueError(
            f"{name} is in bytes, and {bound} is under 1 MiB; for 4 GiB pass 4 * 2**30"
        )
    return bound


def _error_limit(max_errors: Any) -> dict[str, Any]:
    if max_errors is None:
        return {}
    if hasattr(max_errors, "__index__"):
        return {"max_errors": whole_number("max_errors", max_errors, 0)}
    return {"max_error_share": fraction("max_errors, unless it is an int,", max_errors, zero=True)}
