"""Sources in fixed shares."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastread._base.redaction import redacts_errors
from fastread._layout.concat import expect_same_arrays, expect_same_structure
from fastread._rows.chosen import Chosen
from fastread._rows.mix import Member, Mix
from fastread._sources.concat import joined
from fastread._sources.source import Source


@redacts_errors
def mix(
    sources: Iterable[Source] | Mapping[Any, Source],
    weights: Iterable[float] | Mapping[Any, float] | None = None,
    *,
    rows: int | None = None,
) -> Source:
    """Returns rows of several sources, each of which has a fixed share of any run of positions.

    Each source goes through all its rows before any comes again, and goes on from epoch to epoch.
    With `shuffle=True` it has a new order on each pass. Since its rows change, the result cannot
    be indexed, and takes no `take`, `repeat`, `zip` or `concat`.

    Args:
        sources: A list or dict of sources, whose features agree as for `concat`.
        weights: The sources' shares of the rows, on any scale: a list, or for a dict of sources
            also a dict. By default, their lengths.
        rows: How many an epoch has. By default, as many as the sources have together.

    >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
    >>> mixed = fr.mix([source.take([0, 1]), source.take([7, 8, 9])], weights=[2, 1], rows=6)
    >>> list(fr.Loader(mixed, 6, epochs=2))
    [array([0, 7, 1, 0, 8, 1]), array([0, 9, 1, 0, 7, 1])]
    """
    named = _named(sources)
    if isinstance(weights, Source):
        raise TypeError("mix takes its sources as one list, as in fr.mix([a, b])")
    if isinstance(weights, Mapping):
        weights = _in_order_of(sources, weights)
    names, each = [repr(key) for key in named], list(named.values())
    expect_same_structure([source._tree for source in each], "mix", names)
    members = [
        Member(name, source._row_sets[0].native.rows(), source._order)
        for name, source in zip(names, each, strict=True)
    ]
    order = Mix(members, weights, rows)
    try:
        return joined(each, _order=order)
    except ValueError:
        # The concat knows only the files, which two sources may share.
        expect_same_arrays([source._layout.leaf_at for source in each], "mix", names)
        raise


def _named(sources: Any) -> dict[Any, Source]:
    """Returns the sources by their keys, or else by their numbers."""
    if isinstance(sources, Source):
        raise TypeError("mix takes its sources as one list, as in fr.mix([a, b])")
    if isinstance(sources, set | frozenset):
        raise TypeError("a set has another order in each process; give mix a list of sources")
    if isinstance(sources, str | bytes) or not isinstance(sources, Iterable):
        raise TypeError(f"mix takes a list or dict of sources, not {sources!r}")
    named = {}
    for key, source in sources.items() if isinstance(sources, Mapping) else enumerate(sources):
        if not isinstance(source, Source):
            raise TypeError(
                f"source {key!r} of this mix is {source!r}; give a source, as from fr.tfrecords"
            )
        if isinstance(source._order, Chosen):
            raise TypeError(
                f"source {key!r} of this mix is a take(fn), whose lists end with each epoch, while "
                "a mix goes on across epochs; use fr.concat(...).take(fn), and list the rows of all"
            )
        named[key] = source
    if not named:
        raise ValueError("mix takes at least one source")
    return named


def _in_order_of(sources: Any, weights: Mapping[Any, float]) -> list[float]:
    if not isinstance(sources, Mapping):
        raise TypeError("weights is a dict, but the sources have no names; give a list of weights")
    if missing := [key for key in sources if key not in weights]:
        raise ValueError(f"source {missing[0]!r} has no weight; give it one, or 0 to leave it out")
    if extra := [key for key in weights if key not in sources]:
        raise ValueError(f"{extra[0]!r} has a weight, but is no source of this mix; remove it")
    return [weights[key] for key in sources]
