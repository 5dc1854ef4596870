"""Sources side by side."""

import itertools
from typing import Any

from fastread._base.redaction import redacts_errors
from fastread._paths.name_checks import wrong_pairs
from fastread._rows.row_set import RowSet
from fastread._sources.source import Source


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
        member._expect_fixed_rows("zip")
    lengths = [len(member) for member in members]
    if len(set(lengths)) > 1:
        raise ValueError(f"zip needs sources of one length, not {lengths}; use take to match them")
    _check_pairs([row_set for member in members for row_set in member._row_sets])

    def nest(items: list[Any]) -> Any:
        return {name: items[n] for n, name in enumerate(named)} if named else tuple(items)

    on_views = [member._trees_on_views() for member in members]
    mapped = any(binders is None for binders, _ in on_views)
    return Source._from_tree(
        None if mapped else nest([binders for binders, _ in on_views]),
        nest([tree for _, tree in on_views]),
        nest([member.features for member in members]),
        {},
    )


def _check_pairs(row_sets: list[RowSet]) -> None:
    """Raises ValueError if files that patterns have found do not pair up by name."""
    searched = [
        (row_set.file_sets[0].paths, row_set.node.get("picks"))
        for row_set in row_sets
        if len(row_set.file_sets) == 1 and row_set.file_sets[0].found_by_search
    ]
    # A zip of many views of one source has only one list of files to compare.
    distinct = {(id(paths), picks): (paths, picks) for paths, picks in searched}.values()
    for (left, left_picks), (right, right_picks) in itertools.combinations(distinct, 2):
        # A user who takes different rows of the two sides pairs them on purpose.
        in_step = left is not right and left_picks == right_picks and len(left) == len(right)
        if in_step and (problem := wrong_pairs(left, right)):
            raise ValueError(
                f"the files' names do not pair up: {problem}; give fr.files lists of paths in "
                "matching order"
            )
