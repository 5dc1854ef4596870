"""The notation `train@8.gz`, which stands for `train-00000-of-00008.gz` and seven more."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SPEC = re.compile(r"(?P<stem>.*)@(?P<count>\d{1,100})(?P<suffix>\.[^/@]*)?", re.DOTALL)


class ShardSpec(NamedTuple):
    """A numbered set of files."""

    stem: str
    shards: int
    suffix: str = ""

    def names(self) -> Iterator[str]:
        """Yields the name of each shard, in order."""
        for number in range(self.shards):
            yield f"{self.stem}-{number:05}-of-{self.shards:05}{self.suffix}"


def shard_spec(text: str) -> ShardSpec | None:
    """Returns the set that the text names, or `None` if it is not in this notation."""
    found = _SPEC.fullmatch(text)
    if not found or not int(found["count"]):
        return None
    return ShardSpec(found["stem"], int(found["count"]), found["suffix"] or "")
