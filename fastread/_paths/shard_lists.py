"""WebDataset's notation for lists of shards: `{0000..0127}`, `{a,b}` and `::`."""

import os
import re
from collections.abc import Iterable

from fastread._net.names import is_url
from fastread._paths.expand import WEB_URL, Paths

_MOST_NAMES = 1_000_000
_MOST_BRACES = 100
_RANGE = re.compile(r"(\d{1,18})\.\.(\d{1,18})(?:\.\.(0*[1-9]\d{0,17}))?", re.ASCII)
_SCHEME = re.compile(r"\s*[a-zA-Z][a-zA-Z0-9+.-]*://")


def expand_shard_lists(paths: Paths) -> Paths:
    """Returns `paths` with its braces and `::` written out, for `expand_paths` to go on with."""
    if isinstance(paths, str | bytes | os.PathLike):
        specs = _expand(os.fsdecode(paths))
        return specs[0] if len(specs) == 1 else specs
    if not isinstance(paths, Iterable):
        return paths
    specs = [os.fsdecode(path) for path in paths]
    if isinstance(paths, set | frozenset):
        specs.sort()
    return [name for spec in specs for name in _expand(spec)]


def _expand(spec: str) -> list[str]:
    if _exists(spec):
        return [spec]
    if re.search(r"(^|::)\s*pipe:", spec):  # The command may hold secrets, so it is not shown.
        raise ValueError(
            "fastread runs no pipe: commands; give the path, or the http://, https://, s3:// or "
            "gs:// URL that the command reads, with any headers in http="
        )
    if "{" not in spec and "::" not in spec:
        return [spec]
    names: list[str] = []
    for part in _parts(spec):
        if _exists(part):
            names.append(part)
        elif part.count("{") > _MOST_BRACES:
            raise ValueError(f"{part!r} has over {_MOST_BRACES} braces; give a list of the files")
        else:
            names += _expand_braces(part, _MOST_NAMES - len(names))
    return names or [spec]


def _exists(spec: str) -> bool:
    return os.path.exists(spec) or os.path.exists(os.path.expanduser(spec))


def _parts(spec: str) -> list[str]:
    """Splits at each `::` and comma outside braces, unless that would cut a URL in two."""
    parts, start = [], 0
    for separator in _outside_braces("::|,", spec):
        part, rest = spec[start : separator.start()], separator.end()
        url_follows = _SCHEME.match(spec, rest) is not None
        if separator[0] == ",":
            splits = not is_url(part) or (url_follows and not WEB_URL.match(part))
        else:  # An IPv6 address or a query can hold "::".
            splits = not is_url(part) or url_follows or spec.startswith("/", rest)
        if splits:
            parts.append(part)
            start = separator.end()
    return [part.strip() for part in (*parts, spec[start:]) if part.strip()]


def _outside_braces(pattern: str, text: str) -> Iterable[re.Match[str]]:
    """Yields the matches of `pattern` that no pair of braces encloses."""
    depth = 0
    for found in re.finditer(f"{pattern}|[{{}}]", text):
        if depth == 0 and re.fullmatch(pattern, found[0]):
            yield found
        else:
            depth = max(depth + (found[0] == "{") - (found[0] == "}"), 0)


def _expand_braces(text: str, most: int) -> list[str]:
    """Expands braces as a shell does. Those with no range or comma inside stay as they are."""
    before, _, rest = text.partition("{")
    if not (closing := next(iter(_outside_braces("}", rest)), None)):
        return [text]
    inside, after = rest[: closing.start()], rest[closing.end() :]
    choices, endings = _choices(inside, most), _expand_braces(after, most)
    _expect_few(len(choices) * len(endings), most)
    return [before + choice + ending for choice in choices for ending in endings]


def _choices(inside: str, most: int) -> list[str]:
    """Returns what one pair of braces stands for."""
    if bounds := _RANGE.fullmatch(inside):
        first, last, step = int(bounds[1]), int(bounds[2]), int(bounds[3] or 1)
        numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
        _expect_few(len(numbers), most)
        padded = any(len(bound) > 1 and bound[0] == "0" for bound in bounds.group(1, 2))
        width = max(len(bounds[1]), len(bounds[2])) if padded else 1
        return [f"{number:0{width}}" for number in numbers]
    commas = [comma.start() for comma in _outside_braces(",", inside)]
    if not commas:
        return [f"{{{text}}}" for text in _expand_braces(inside, most)]
    choices: list[str] = []
    for start, end in zip([-1, *commas], [*commas, len(inside)], strict=True):
        choices += _expand_braces(inside[start + 1 : end], most - len(choices))
    return choices


def _expect_few(count: int, most: int) -> None:
    if count > most:
        raise ValueError(f"the braces in paths give over {_MOST_NAMES:,} names; check their ranges")
