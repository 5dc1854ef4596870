"""Turning the engine's counters into the result of `Loader.stats`."""

from typing import Any

from fastread._loading.advice import ADVICE

# Below this share of the consumer's own time, waiting for data is not the bottleneck.
_NEGLIGIBLE_WAIT = 0.1
# These stages count the time that one thread waited. The others count work, summed over threads.
_WAITS = ("map", "collate", "gpu", "upload", "download", "storage")
_COUNTS = ("rows", "batches", "bytes", "errors", "batches_ahead", "cpu_decoded")
_CACHE_COUNTS = ("cache_hits", "cache_misses")
# The recent past has at least this many batches, or else begins with an epoch that has a few.
_RECENT_BATCHES = 48
_FEW_BATCHES = 4


def summarize(engines: list[dict[str, Any]]) -> dict[str, Any]:
    """Adds up these engines' counters, converts times to seconds, and names the bottleneck."""
    counts = {name: sum(each[name] for each in engines) for name in (*_COUNTS, *_CACHE_COUNTS)}
    whole = _seconds(engines)
    bottleneck = None
    if counts["batches"]:
        earlier = _seconds([_start_of_recent_past(each) for each in engines])
        bottleneck = _bottleneck({name: whole[name] - earlier[name] for name in whole}, whole)
    return {
        **counts,
        "cache_bytes": engines[0]["cache_bytes"],  # They all share one cache.
        "stage_seconds": {name: whole[name] for name in engines[0]["stage_ns"]},
        "wait_seconds": whole["wait"],
        "consumer_seconds": whole["consumer"],
        "bottleneck": bottleneck,
        "advice": bottleneck and ADVICE[bottleneck],
    }


def _seconds(counters: list[dict[str, Any]]) -> dict[str, float]:
    """Returns the time of each stage, and the consumer's as "wait" and "consumer"."""
    times = [
        {**c["stage_ns"], "wait": c["wait_ns"], "consumer": c["consumer_ns"]} for c in counters
    ]
    return {name: sum(each[name] for each in times) / 1e9 for name in times[0]}


def _start_of_recent_past(engine: dict[str, Any]) -> dict[str, Any]:
    """Returns one of the engine's snapshots of its counters."""
    snapshots: list[dict[str, Any]] = engine["snapshots"]
    for snapshot in snapshots[::-1]:
        least = _FEW_BATCHES if snapshot["starts_epoch"] else _RECENT_BATCHES
        if engine["batches"] - snapshot["batches"] >= least:
            return snapshot
    zeros = {"stage_ns": dict.fromkeys(engine["stage_ns"], 0), "wait_ns": 0, "consumer_ns": 0}
    return snapshots[0] if snapshots and snapshots[0]["starts_epoch"] else zeros


def _bottleneck(recent: dict[str, float], whole: dict[str, float]) -> str:
    if recent["wait"] < _NEGLIGIBLE_WAIT * recent["consumer"]:
        return "consumer"
    if slow := [name for name in _WAITS if recent[name] > recent["wait"] / 2]:
        return slow[0]
    # Indexing happens once, so it says nothing about the steady rate.
    working = [name for name in recent if name not in ("index", "wait", "consumer", *_WAITS)]
    # Recent batches may all have been made earlier, by prefetching.
    times = recent if any(recent[name] for name in working) else whole
    return max(working, key=times.__getitem__)
