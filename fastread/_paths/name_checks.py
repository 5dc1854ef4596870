"""Checks on file names, for signs that a pattern or folder found other files than were meant.

Each problem is the rest of a sentence that begins with the pattern.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

# Some writers put a hash of the content after the count.
_NUMBERED = re.compile(
    r"(?P<stem>.*?)(?<!\d)(?P<number>\d{1,6})(?P<of>[-_]of[-_])(?P<count>\d{1,6})(?!\d)"
    r"(?:-[0-9a-f]{8,})?(?P<suffix>.*)",
    re.DOTALL,
)
_COPY_ENDINGS = (".gz", ".zlib", ".bak", ".old", ".orig", ".tmp", ".part", "~")
_SPLIT = re.compile(
    r"(?<![a-z])(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?|dev|eval(?:uation)?|holdout)"
    r"(?:set|data)?(?![a-z])"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CURE = "use a narrower pattern, or list the files"


def splits_in(name: str) -> set[str]:
    """Returns the words in a name that stand for a split of a dataset, such as "train" or "val"."""
    return {"train" if word == "training" else word for word in _SPLIT.findall(_snake_case(name))}


def without_split(name: str) -> str:
    """Returns the name with `*` for its split, and so the same for all of a dataset's splits."""
    return _SPLIT.sub("*", _snake_case(name))


def mixed_splits(paths: list[str]) -> Iterator[str]:
    """Yields a problem if most files are named for a split, and `train` is mixed with another."""
    start = _common_start(paths).rfind("/") + 1
    if not any("train" in path[start:].lower() for path in paths):
        return
    named = {path: words for path in paths if (words := splits_in(path[start:]))}
    if 2 * len(named) < len(paths):
        return
    common = set.intersection(*named.values())
    train = next((path for path in named if "train" in named[path] - common), None)
    other = next((path for path in named if named[path] - common and "train" not in named[path]), 0)
    if train and other:
        yield f"finds several splits, as in {train!r} and {other!r}; {_CURE}"


def copies(paths: list[str]) -> Iterator[str]:
    """Yields a problem for a file that comes again under a link, a backup's name or compressed."""
    known = set(paths)
    for path in paths:
        if path.endswith(_COPY_ENDINGS) and (first := re.sub(r"(~|\.\w+)$", "", path)) in known:
            yield f"finds both {first!r} and {path!r}, which seems to be a copy; {_CURE}"
            return
    if links := set(filter(os.path.islink, paths)):
        files = {os.path.realpath(path): path for path in known - links}
        for link in sorted(links):
            if target := files.get(os.path.realpath(link)):
                yield f"finds both {target!r} and {link!r}, which is a link to it; {_CURE}"
                return


def unfinished_mark(first_shard: str) -> str:
    """Returns the path of the file that lies beside a set while a writer copies the set there."""
    folder, name = os.path.split(first_shard)
    return os.path.join(folder, f".{name}.unfinished")


def unfinished_sets(paths: list[str]) -> Iterator[str]:
    """Yields a problem for each set that has all of its names, but perhaps not all of its bytes."""
    for path in paths:
        if "-00000-of-" in path and os.path.exists(mark := unfinished_mark(path)):
            yield (
                f"finds a set whose writer has not finished, as {mark!r} shows; wait for the "
                "writer, or delete the shards and write them again"
            )


def broken_sets(paths: list[str], would_find: Callable[[str], bool], digits: int) -> Iterator[str]:
    """Yields a problem for each set such as `x-00001-of-00004` that lacks a file or has two counts.

    A missing file counts only if the pattern `would_find` it. A count must have `digits` digits.
    """
    sets: dict[tuple[str, str, str], list[re.Match[str]]] = defaultdict(list)
    anywhere: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for path in paths:
        folder, slash, name = path.rpartition("/")
        shard = _NUMBERED.fullmatch(name) if "of" in name else None
        if shard and len(shard["count"]) >= digits and int(shard["number"]) <= int(shard["count"]):
            sets[folder + slash, shard["stem"], shard["suffix"]].append(shard)
            anywhere[shard.group("stem", "count", "suffix")].append(int(shard["number"]))
    # One set may be spread over several folders, which then share no number.
    spread = {key: set(found) for key, found in anywhere.items() if len(set(found)) == len(found)}
    for (folder, stem, suffix), shards in sets.items():
        first, count = shards[0], int(shards[0]["count"])
        if other := next((shard for shard in shards if int(shard["count"]) != count), None):
            yield (
                f"finds two sets of one name, as in {folder + first[0]!r} and {other[0]!r}; "
                f"remove the stale one, {_CURE}"
            )
            continue
        here = {int(shard["number"]) for shard in shards}
        numbers = spread.get(first.group("stem", "count", "suffix"), here)
        lowest = int(count in numbers and 0 not in numbers)
        lacking = (
            f"{folder}{stem}{n:0{len(first['number'])}}{first['of']}{first['count']}{suffix}"
            for n in range(lowest, lowest + count)
            if n not in numbers
        )
        if missing := next(filter(would_find, lacking), None):
            yield f"finds a numbered set that lacks {missing!r}; restore it, or list the files"


def wrong_pairs(left: list[str], right: list[str]) -> str | None:
    """Describes a pair whose names show that the files do not belong together, if there is one."""
    ours, theirs = _distinctive_parts(left), _distinctive_parts(right)
    if ours == theirs or 2 * len(set(ours) & set(theirs)) < len(ours):
        return None
    row = next(row for row in range(len(ours)) if ours[row] != theirs[row])
    return f"row {row} would pair {left[row]!r} with {right[row]!r}"


def _distinctive_parts(paths: list[str]) -> list[str]:
    """Returns each path without its ending, leading zeros, and what all of them have in common."""
    stems = [os.path.splitext(path)[0].casefold() for path in paths]
    start = len(_common_start(stems).rstrip("0123456789"))
    backwards = [stem[start:][::-1] for stem in stems]
    end = len(_common_start(backwards).rstrip("0123456789"))
    zeros = re.compile(r"(?<!\d)0+(?=\d)")
    return [zeros.sub("", stem[start : len(stem) - end]) for stem in stems]


def _snake_case(name: str) -> str:
    return _CAMEL_HUMP.sub("_", name).lower()


def _common_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071
