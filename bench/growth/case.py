"""What a case is, and the uses that many cases measure."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import fastread as fr
from fastread._cli.main import main

Call = Callable[[], object]
BOTH = "time memory"


class Case(NamedTuple):
    prepare: Callable[[int], Call]
    size: int
    unit: str
    flat: str
    """Which of "time" and "memory" must not grow with the size at all."""
    module: str
    """A framework that the case imports."""


CASES: dict[str, Case] = {}


def case(
    name: str,
    size: int,
    unit: str,
    make: Callable[[int], Any],
    use: Callable[[Any], object],
    flat: str = "",
    module: str = "",
) -> None:
    """Adds a case that measures `use(make(size))`, without `make`."""

    def prepare(size: int) -> Call:
        made = make(size)
        return lambda: use(made)

    CASES[name] = Case(prepare, size, unit, flat, module)


def drain(items: Iterable[Any]) -> None:
    deque(items, 0)


def epoch(source: fr.Source, batch_size: int = 256, **options: Any) -> None:
    drain(fr.Loader(source, batch_size, threads=2, **options))


def times(count: int, use: Callable[[Any], object]) -> Callable[[Any], object]:
    """Keeps the results, so that their memory adds up."""
    return lambda made: [use(made) for _ in range(count)]


def refused(error: type[Exception], use: Callable[[Any], object]) -> Callable[[Any], None]:
    def run(made: Any) -> None:
        with contextlib.suppress(error):
            use(made)
            raise AssertionError(f"no {error.__name__} was raised")

    return run


def command(line: str, status: int = 0) -> Callable[[Any], None]:
    def run(made: Any) -> None:
        if (got := main(line.format(made, out=f"out-{os.getpid()}").split())) != status:
            raise AssertionError(f"fastread {line} exited with {got}")

    return run
