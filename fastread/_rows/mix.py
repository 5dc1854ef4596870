"""The order that `mix` gives to a concat of its sources."""

import bisect
import hashlib
import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastread._base.checks import whole_number
from fastread._base.numbers import as_array, holds_numbers
from fastread._rows.concat import Concat
from fastread._rows.orders import Order, digest_of
from fastread._rows.row_set import RowSet

_MOST_TOTAL = 2**62  # Of the weights, as in the engine.
_MOST_DEPTH = 16  # As in the engine.


class Member(NamedTuple):
    """One source of a mix."""

    name: str
    """What messages call it: its number, or its key in quotes."""
    base_rows: int
    """Its rows in the concat."""
    order: Order | None

    @property
    def rows(self) -> int:
        """The source's `len`."""
        return self.order.rows if self.order else self.base_rows


class Mix(Order, kind="mix"):
    """The sources of a concat, in fixed shares."""

    def __init__(self, members: Sequence[Member], weights: Any, rows: int | None) -> None:
        self.names = [member.name for member in members]
        self.depth: int = 1 + max(m.order.depth if isinstance(m.order, Mix) else 0 for m in members)
        if self.depth > _MOST_DEPTH:
            raise ValueError(
                f"mixes are nested over {_MOST_DEPTH} deep; give all the sources to one call of mix"
            )
        lengths = [member.rows for member in members]
        if not any(lengths):
            raise ValueError("every source of this mix is empty; check their paths and filters")
        shares = lengths if weights is None else _checked_weights(weights, members)
        self.node = {
            "kind": "mix",
            "rows": whole_number("rows", sum(lengths) if rows is None else rows, 1, 2**62),
            "members": [
                {"weight": weight, "base_rows": m.base_rows, "order": m.order and m.order.node}
                for weight, m in zip(_whole_weights(shares), members, strict=True)
            ],
        }

    @property
    def weights(self) -> list[int]:
        """The sources' shares, as whole numbers."""
        return [member["weight"] for member in self.node["members"]]

    def identities_of_sources(self, row_sets: Sequence[RowSet]) -> list[bytes]:
        """Returns a hash of each source's rows, which leaves out its weight."""
        members = self.node["members"]
        ends = list(itertools.accumulate(member["base_rows"] for member in members))
        hashes = [hashlib.sha256(digest_of({**member, "weight": None})) for member in members]
        for row_set in row_sets:
            assert isinstance(row_set, Concat)
            first = 0
            for view, rows in zip(row_set.members, row_set.node["base_rows"], strict=True):
                if rows:
                    hashes[bisect.bisect_right(ends, first)].update(view.identity)
                first += rows
        return [each.digest() for each in hashes]


def _checked_weights(weights: Any, members: Sequence[Member]) -> list[Fraction]:
    if isinstance(weights, str | bytes | set | frozenset) or not isinstance(weights, Iterable):
        raise TypeError(f"weights must be a list with a number for each source, not {weights!r}")
    given = list(itertools.islice(weights, len(members) + 1))
    if len(given) != len(members):
        count = len(given) if len(given) < len(members) else f"more than {len(members)}"
        raise ValueError(f"mix has {len(members)} sources and {count} weights; give one for each")
    exact = [_exact(weight, member) for weight, member in zip(given, members, strict=True)]
    if not any(exact):
        raise ValueError("all the weights of this mix are 0; give some source a weight above 0")
    return exact


def _exact(weight: Any, member: Member) -> Fraction:
    """Reads a float as the decimal that prints for it, so that 0.7 and 0.3 are as 7 and 3."""
    if not isinstance(weight, numbers.Rational):
        array = as_array(weight)
        if array.ndim or not holds_numbers(array):
            raise TypeError(f"the weight of source {member.name} is {weight!r}; give a number")
        weight = math.nan if np.ma.is_masked(weight) else float(array)
    if not 0 <= weight < math.inf:
        raise ValueError(
            f"the weight of source {member.name} is {weight}; give finite weights of 0 or more"
        )
    if weight and not member.rows:
        raise ValueError(
            f"source {member.name} is empty, but has the weight {weight}; check its paths and "
            "filters, or give it the weight 0"
        )
    if isinstance(weight, float):
        return Fraction(repr(weight))
    return Fraction(int(weight.numerator), int(weight.denominator))


def _whole_weights(shares: Sequence[Fraction | int]) -> list[int]:
    """Returns the smallest whole numbers in the same ratio, rounded up if they are too large."""
    scale = math.lcm(*(share.denominator for share in shares))
    whole = [int(share * scale) for share in shares]
    divisor = math.gcd(*whole)
    if (total := sum(whole)) // divisor <= _MOST_TOTAL:
        return [weight // divisor for weight in whole]
    return [-(-weight * (_MOST_TOTAL // 2) // total) for weight in whole]
