"""Sources side by side."""

import itertools
from typing import Any

from fastread._doubts import wrong_pairs
from fastread._parts import Part
from fastread._redaction import redacts_errors
from fastread._source import Source


@redacts_errors
def zip(*sources: Source, **named: Source) -> Source:
    """Returns sources of one length side by side: as a tuple, or with names as a dict.

    The images of a row share their random crop and flip, and masks and boxes follow them. Files
    that patterns have found must pair up by name, if their names are alike at all.

    >>> labels = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
    >>> fr.zip(this=labels.take(range(9)), next=labels.take(range(1, 10)))[[0, 5]]
    {'this': array([0, 5]), 'next': array([1, 6])}
    """
    if bool(sources) == bool(named):
        raise TypeError("zip takes sources either all with names or all without, and at least one")
    members = list(sources or named.values())
    for member in members:
        if not isinstance(member, Source):
            raise TypeError(f"zip takes sources, each as an argument of its own, not {member!r}")
    lengths = [len(member) for member in members]
    if len(set(lengths)) > 1:
        raise ValueError(f"zip needs sources of one length, not {lengths}; use take to match them")
    _check_pairs([part for member in members for part in member._parts])

    def nest(items: list[Any]) -> Any:
        return {name: items[n] for n, name in enumerate(named)} if named else tuple(items)

    moved = [member._moved_trees(lambda view: view) for member in members]
    mapped = any(binders is None for binders, _ in moved)
    source = object.__new__(Source)
    source.__setstate__(
        {
            "_binders": None if mapped else nest([binders for binders, _ in moved]),
            "_tree": nest([tree for _, tree in moved]),
            "_features": nest([member.features for member in members]),
        }
    )
    return source


def _check_pairs(parts: list[Part]) -> None:
    searched = [part for part in parts if part.base.searched]
    for left, right in itertools.combinations(searched, 2):
        ours, theirs = left.base.paths, right.base.paths
        # Different rows of the two sides are taken on purpose.
        in_step = left.node.get("picks") == right.node.get("picks") and len(ours) == len(theirs)
        if in_step and (problem := wrong_pairs(ours, theirs)):
            raise ValueError(
                f"the files' names do not pair up: {problem}; give fr.files lists of paths in "
                "matching order"
            )
