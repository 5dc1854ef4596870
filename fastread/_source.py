"""Sources: numbered collections of rows."""

from __future__ import annotations

import functools
import hashlib
import textwrap
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._checks import whole_number
from fastread._cursor import Progress
from fastread._damage import Damage
from fastread._draws import seed_without_loader
from fastread._errors import DataWarning
from fastread._gpu.decoder import Decoders
from fastread._gpu.loop import decoders_for, gather
from fastread._iterator import LoopIterator
from fastread._layout import Layout
from fastread._lazy import lazy
from fastread._mapping import map_row, stack_rows
from fastread._parts import Part, View
from fastread._plan import encode_plan
from fastread._redaction import redacted, redacts_errors
from fastread._state import Position
from fastread._tree import Mapped, map_tree, rebind, select

_Self = TypeVar("_Self", bound="Source")
_LONGEST_REPR = 300  # Of the features.


class Source:
    """A numbered collection of rows. `tfrecords`, `files`, `image_folder` and `zip` make them.

    `len` and indexing count the files first, or take their counts from the cache. An int gives a
    row; a list, array or slice gives a batch. A compressed or remote TFRecord file is read from its
    start each time. Random draws are those of seed 0, or within a PyTorch `DataLoader`, new ones.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64(), "name": fr.Bytes()})
    >>> len(source), source[-1]["name"], source[[4, 2, 4]]["label"]
    (10, b'row 9', array([4, 2, 4]))
    """

    def __init__(self, binders: Any, features: Any) -> None:
        self._binders = binders
        self._tree = rebind(binders, features)
        self._features = features
        self._settle()

    @property
    def paths(self) -> list[str]:
        """The files, in the order of their rows. For a zip, those of each source in turn."""
        parts = self._parts
        return parts[0].paths if len(parts) == 1 else [p for part in parts for p in part.paths]

    @property
    def features(self) -> Any:
        """The features, as they were given."""
        return self._features

    @property
    def damage(self) -> list[Damage]:
        """The spans that `salvage=True` passes over, for which the files are read through once."""
        bases = dict.fromkeys(part.base for part in self._parts)
        spans = [span for base in bases for span in base.damage()]
        self._warn_of_damage()
        return spans

    def take(self: _Self, indices: Any) -> _Self:
        """Returns the rows at `indices`: a list, array or slice, in which rows may repeat.

        >>> fr.tfrecords("train.tfrecord", fr.Int64(key="label")).take([7, 7, -1])[:]
        array([7, 7, 9])
        """
        rows = self._row_numbers(indices)
        if not rows.ndim:
            raise TypeError(f"take needs row numbers; for the first rows, use range({indices})")
        return self._moved(lambda view: view.take(rows))

    def repeat(self: _Self, times: int) -> _Self:
        """Returns the rows `times` times over, as one epoch. Each time has its own random draws.

        >>> len(fr.tfrecords("train.tfrecord", fr.Record()).repeat(3))
        30
        """
        times = whole_number("times", times, 0, 2**62 // max(len(self), 1))
        return self._moved(lambda view: view.repeat(times))

    def with_features(self: _Self, features: Any) -> _Self:
        """Returns the same rows, read another way, with no new scan.

        It takes what the source was made with: labels and columns are added again, and a zip needs
        an entry for each of its sources.

        >>> names = fr.tfrecords("train.tfrecord", fr.Bytes(key="name")).take([3])
        >>> names.with_features({"label": fr.Int64()})[:]
        {'label': array([3])}
        """
        if self._binders is None:
            raise ValueError("this source has a map, which may not suit other features; map last")
        return self._with(self._binders, rebind(self._binders, features), features)

    def select(self: _Self, names: Any) -> _Self:
        """Returns the entries that `names` asks for, in its structure. The others are not read.

        A name is a dict key, a position in a tuple, or a path such as `"left/image"`.

        >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64(), "name": fr.Bytes()})
        >>> source.select(("name", {"y": "label"}))[[2]]
        (array([b'row 2'], dtype=object), {'y': array([2])})
        """
        if isinstance(self._tree, Mapped):
            return self.map(functools.partial(select, names))
        tree = select(names, self._tree)
        return self._with(self._binders, tree, map_tree(lambda bound: bound.feature, tree))

    def map(self: _Self, function: Callable[[Any, np.random.Generator], Any]) -> _Self:
        """Returns the rows that `function(row, rng)` makes of these, on background threads.

        `rng` depends only on the seed, the epoch and the row's position. Images with no `size`
        may differ in size until `function` has run. Python runs for each row, so this is slow
        beside the native options, and a graph that has it cannot be exported.

        >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
        >>> source.map(lambda n, rng: {"square": n * n})[[2, 3]]
        {'square': array([4, 9])}
        """
        if not callable(function):
            raise TypeError(f"map takes a function of (row, rng), not {function!r}")
        return self._with(None, Mapped(self._tree, function), self._features)

    def __repr__(self) -> str:
        """It reads nothing, so the number of rows is shown only once it is known."""
        mapped = ", then a map" if self._binders is None else ""
        features = textwrap.shorten(repr(self._features), _LONGEST_REPR, placeholder=" ...")
        return f"<fastread.{type(self).__name__} of {self._summary()}, as {features}{mapped}>"

    def __len__(self) -> int:
        rows = self._parts[0].native.rows()
        self._warn_of_damage()
        return rows

    def __getitem__(self, rows: Any) -> Any:
        numbers = self._row_numbers(rows)
        flat = numbers.astype(np.uint64).ravel()
        threads = _native.usable_cpus() if numbers.size > 1 else 1
        layout = self._layout
        seed = seed_without_loader() if layout.random else 0
        if layout.mapped:
            made = [map_row(layout, row) for row in self._reader.gather_apart(flat, seed, threads)]
            return stack_rows(layout, made) if numbers.ndim else made[0].value
        if layout.gpu_images:
            outputs = gather(self._reader, layout, self._decoders_for(flat.size), flat, seed)
        else:
            outputs, _ = self._reader.gather(flat, seed, threads, False)
        return layout.batch(outputs) if numbers.ndim else layout.row(outputs)

    def __iter__(self) -> Iterator[Any]:
        """Yields each row in order, in one pass. A `Loader` is much faster."""
        layout = self._layout
        seed = seed_without_loader() if layout.random else 0
        options = {"batch_size": 1, "seed": seed, "threads": 1, "rows_apart": layout.mapped}
        engine = _native.Loader(0, encode_plan({**self._plan, **options}), self._reader)
        return LoopIterator(
            lambda _: (_native.Loop(engine, (0, 0), 1), Progress(Position())),
            layout,
            (lambda batch: map_tree(lambda rows: rows[0], batch)) if layout.mapped else layout.row,
            decoders=self._decoders_for(1) if layout.gpu_images else None,
            threads=1,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._settle()

    @lazy
    def _layout(self) -> Layout:
        return Layout(self._tree)

    @lazy
    def _plan(self) -> dict[str, Any]:
        return {"source": [part.node for part in self._parts], "columns": self._layout.columns}

    @lazy
    def _reader(self) -> _native.Reader:
        plan = encode_plan({"columns": self._layout.columns})
        return _native.Reader(plan, [part.native for part in self._parts])

    def _settle(self) -> None:
        """Checks the features, unless they may yet be zipped with the image that they follow."""
        self._decoders: Decoders | None = None
        self._parts, complete = Layout.survey(self._tree)
        if complete:
            _ = self._reader

    def _summary(self) -> str:
        def files_of(paths: list[str]) -> str:
            more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
            return f"{redacted(paths[0])!r}{more}"

        first = self._parts[0].native
        rows = f"{first.rows():,} row{'s' * (first.rows() != 1)} in " if first.counted() else ""
        bases = dict.fromkeys(part.base for part in self._parts)
        return rows + ", zipped with ".join(files_of(base.paths) for base in bases)

    def _warn_of_damage(self) -> None:
        for part in self._parts:
            for message in part.native.take_warnings():
                warnings.warn(message, DataWarning, stacklevel=3)

    def _identity(self) -> str:
        return hashlib.sha256(b"".join(part.identity for part in self._parts)).hexdigest()[:32]

    def _queries(self) -> str | None:
        hashes = b"".join(part.base.queries for part in self._parts)
        return hashlib.sha256(hashes).hexdigest()[:16] if hashes else None

    def _with(self: _Self, binders: Any, tree: Any, features: Any) -> _Self:
        state = {**self.__getstate__(), "_binders": binders, "_tree": tree, "_features": features}
        made = object.__new__(type(self))
        made.__setstate__(state)
        return made

    def _moved(self: _Self, move: Callable[[View], View]) -> _Self:
        return self._with(*self._moved_trees(move), self._features)

    def _moved_trees(self, move: Callable[[View], View]) -> tuple[Any, Any]:
        moved: Callable[[Part], View] = functools.cache(lambda part: move(part.view()))

        def with_moved_part(holder: Any) -> Any:
            return holder and replace(holder, part=moved(holder.part))

        return map_tree(with_moved_part, self._binders), map_tree(with_moved_part, self._tree)

    def _decoders_for(self, rows: int) -> Decoders:
        if self._decoders is None or self._decoders.most_rows < rows:
            self._decoders = decoders_for(self._layout, max(rows, 64), None)
        return self._decoders

    @redacts_errors
    def _row_numbers(self, rows: Any) -> NDArray[np.int64]:
        count = len(self)
        if isinstance(rows, slice):
            return np.arange(*rows.indices(count), dtype=np.int64)
        numbers = np.asarray(rows)
        huge = isinstance(rows, int) and numbers.dtype == object
        if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "iu" and not huge):
            raise TypeError(f"a source takes an int, a slice or a flat list of ints, not {rows!r}")
        outside = np.asarray((numbers < -count) | (numbers >= count), dtype=bool)
        if outside.any():
            raise IndexError(f"row {numbers[outside][0]} is out of range for {count} rows")
        return np.asarray(numbers.astype(np.int64) % max(count, 1))


_DERIVED = ("_parts", "_layout", "_plan", "_reader", "_decoders")
