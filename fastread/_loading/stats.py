"""Turning the engine's counters into the result of `Loader.stats`."""

from typing import Any

from fastread._loading.advice import ADVICE

# Below this share of the consumer's own time, waiting for data is not the bottleneck.
_NEGLIGIBLE_WAIT = 0.1
# These stages count the time that one thread waited. The others count work, summed over threads.
_WAITS = ("map", "collate", "gpu", "download", "storage")
_COUNTS = ("rows", "batches", "bytes", "errors", "batches_ahead", "cpu_decoded")


def summarize(engines: list[dict[str, Any]]) -> dict[str, Any]:
    """Adds up these engines' counters, converts times to seconds, and names the bottleneck."""
    counters = {n: sum(each[n] for each in engines) for n in (*_COUNTS, "wait_ns", "consumer_ns")}
    stages = {n: sum(each["stage_ns"][n] for each in engines) / 1e9 for n in engines[0]["stage_ns"]}
    waited, worked = counters["wait_ns"] / 1e9, counters["consumer_ns"] / 1e9
    if not counters["batches"]:
        bottleneck = None
    elif waited < _NEGLIGIBLE_WAIT * worked:
        bottleneck = "consumer"
    elif slow := [name for name in _WAITS if stages[name] > waited / 2]:
        bottleneck = slow[0]
    else:
        # Indexing happens once, so it says nothing about the steady rate.
        working = (name for name in stages if name not in ("index", *_WAITS))
        bottleneck = max(working, key=stages.__getitem__)
    return {
        **{name: counters[name] for name in _COUNTS},
        "stage_seconds": stages,
        "wait_seconds": waited,
        "consumer_seconds": worked,
        "bottleneck": bottleneck,
        "advice": bottleneck and ADVICE[bottleneck],
    }
