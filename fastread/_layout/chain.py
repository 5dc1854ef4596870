"""The sources of a concat, kept so that one more can be added in constant time."""

from __future__ import annotations

from collections.abc import Sequence

from fastread._layout.concat import Part, concat_parts


class Chain:
    """The arguments of one call of `concat`: parts, and the chains of earlier calls."""

    def __init__(self, links: Sequence[Chain | Part]) -> None:
        self._links = links
        self.length: int = sum(link.length if isinstance(link, Chain) else 1 for link in links)
        """How many parts there are, at any depth."""
        self.last: Part = _last_of(links[-1])

    def join_samples(self) -> Part:
        """Joins only the last part of each link, which is enough to compare their features."""
        return concat_parts([_last_of(link) for link in self._links])

    def join(self) -> Part:
        """Returns the binder and the tree of all the parts."""
        parts: list[Part] = []
        waiting: list[Chain | Part] = [self]
        while waiting:  # A chain may be too deep for recursion.
            if isinstance(link := waiting.pop(), Chain):
                waiting += reversed(link._links)
            else:
                parts.append(link)
        return concat_parts(parts)


def _last_of(link: Chain | Part) -> Part:
    return link.last if isinstance(link, Chain) else link
