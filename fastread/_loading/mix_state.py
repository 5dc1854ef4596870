"""What a state holds about a mix, so that it can say what has changed. Its size is bounded."""

import base64
import hashlib
from collections.abc import Mapping
from typing import Any

from fastread._rows.mix import Mix
from fastread._sources.source import Source

_MOST_HASHES = 100
_HASH_BYTES = 3  # Four characters of Base64.
_LONGEST_WEIGHTS = 64  # Characters. Longer ones are stored as a hash.
_MOST_NAMED = 5


def describe_mix(source: Source) -> dict[str, Any] | None:
    """Returns the state's `mix`, or `None` for any other source."""
    if not isinstance(mix := source._order, Mix):
        return None
    identities = mix.identities_of_sources(source._row_sets)
    hashes = [
        hashlib.sha256(b"".join(identities[run.start : run.stop])).digest()[:_HASH_BYTES]
        for run in _runs(len(identities))
    ]
    weights = ":".join(map(str, mix.weights))
    if len(weights) > _LONGEST_WEIGHTS:
        weights = "#" + hashlib.sha256(weights.encode()).hexdigest()[:8]
    data = base64.b64encode(b"".join(hashes)).decode()
    return {"sources": len(identities), "rows": mix.rows, "weights": weights, "data": data}


def change_of_mix(saved: Any, source: Source) -> str | None:
    """Completes "this state ..." for a state of other rows, if its `mix` shows the difference."""
    own = describe_mix(source)
    if not isinstance(saved, Mapping):
        return "is from other data: it is not of a mix, and this loader reads one" if own else None
    if own is None or not isinstance(source._order, Mix):
        return "is from other data: it is of a mix, and this loader reads none"
    if saved.get("sources") != own["sources"]:
        return f"is from a mix of {saved.get('sources')} sources, and this one has {own['sources']}"
    changes = []
    if (data := str(saved.get("data"))) != own["data"]:
        changes.append(_changed_sources(data, own["data"], source._order.names))
    if (weights := str(saved.get("weights"))) != own["weights"]:
        hashed = "#" in weights + own["weights"]
        both = f"the weights were {weights} and are now {own['weights']}"
        changes.append("the weights are not the same" if hashed else both)
    if saved.get("rows") != own["rows"]:
        changes.append(f"rows was {saved.get('rows')} and is now {own['rows']}")
    return f"is from another mix: {'; '.join(changes)}" if changes else None


def _runs(sources: int) -> list[range]:
    """Returns the runs of sources that share a hash."""
    size = -(-sources // _MOST_HASHES)
    return [range(first, min(first + size, sources)) for first in range(0, sources, size)]


def _changed_sources(saved: str, own: str, names: list[str]) -> str:
    width = _HASH_BYTES * 4 // 3
    changed = [
        f"source {names[run[0]]}"
        if len(run) == 1
        else f"one of the sources {names[run[0]]} to {names[run[-1]]}"
        for n, run in enumerate(_runs(len(names)))
        if saved[n * width : (n + 1) * width] != own[n * width : (n + 1) * width]
    ]
    listed = ", ".join(changed[:_MOST_NAMED]) + " and more" * (len(changed) > _MOST_NAMED)
    return f"the files, their order or the rows taken are not the same in {listed}"
