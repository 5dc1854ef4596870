"""Sources: numbered collections of rows."""

from __future__ import annotations

import functools
import hashlib
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.checks import whole_number
from fastread._base.lazy import lazy
from fastread._base.redaction import redacted, redacts_errors
from fastread._errors import DataWarning
from fastread._gpu.pool import Decoders
from fastread._layout.binding import rebind, row_sets_of
from fastread._layout.chain import Chain
from fastread._layout.concat import Part
from fastread._layout.layout import Layout, lacks_image
from fastread._layout.lengths import lengths_of
from fastread._layout.nests import MappedTree, Selection, map_tree, select
from fastread._layout.pack import Pack, packed
from fastread._pickles import Pickled
from fastread._plan import encode_plan
from fastread._plan.position import Position
from fastread._rows.chosen import Chosen
from fastread._rows.damage import Damage
from fastread._rows.file_sets import FileSet
from fastread._rows.orders import Order, Sample
from fastread._rows.row_numbers import row_array, rows_asked_for
from fastread._rows.row_set import RowSet
from fastread._rows.view import View
from fastread._sources.default_seed import seed_without_loader
from fastread._sources.filter import kept_rows
from fastread._stages.gpu_stage import GpuStage
from fastread._stages.iterator import Begun, LoopIterator
from fastread._stages.loop_progress import LoopProgress
from fastread._stages.map_stage import map_row, rows_of
from fastread._stages.stacking import stack_rows

_Self = TypeVar("_Self", bound="Source")
_LONGEST_REPR = 300  # Characters of the features that `repr` shows.


class Source(Pickled):
    """A numbered collection of rows. `tfrecords`, `files`, `concat` and the like make them.

    `len` and indexing count the files first, or take their counts from the cache. An int gives a
    row; a list, array or slice gives a batch. A compressed or remote TFRecord file or tar is read
    from its start each time. Random draws are those of seed 0, or within a PyTorch `DataLoader`,
    new ones.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64(), "name": fr.Bytes()})
    >>> len(source), source[-1]["name"], source[[4, 2, 4]]["label"]
    (10, b'row 9', array([4, 2, 4]))
    """

    _order: Order | None = None
    _chain: Chain | None = None
    """For the direct result of `concat`, its sources."""
    _decoders: Decoders | None = None

    def __init__(self, binders: Any, features: Any) -> None:
        self._binders = binders
        self._tree = rebind(binders, features)
        self._features = features
        self._prepare()

    @property
    def paths(self) -> list[str]:
        """The files, in the order of their rows. For a zip, those of each source in turn."""
        return self._paths

    @property
    def features(self) -> Any:
        """The features, as they were given."""
        return self._features

    @property
    def damage(self) -> list[Damage]:
        """The spans that `salvage=True` passes over, for which the files are read through once."""
        spans = [span for files in self._salvaged for span in files.damage()]
        self._warn_of_damage()
        return spans

    def take(self: _Self, indices: Any, *, rows: int | None = None) -> _Self:
        """Returns the rows at `indices`: a list, array or slice, in which rows may repeat.

        A function `fn(epoch, rng)` gives each epoch's indices: a sampler, mined triplets or a
        curriculum. A loader calls it once, when the epoch's first batch is asked for, with the same
        `rng` on all ranks. The result cannot be indexed, and only `map` and a loader can take it.

        Args:
            indices: The row numbers, or a function that gives them.
            rows: How many indices the function gives for every epoch. Without it, epochs may differ
                in length, and neither the result nor its loader has a `len`.

        >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
        >>> source.take([7, 7, -1])[:]
        array([7, 7, 9])
        >>> growing = source.take(lambda epoch, rng: range(2 + epoch))
        >>> list(fr.Loader(growing, 4, epochs=2))
        [array([0, 1]), array([0, 1, 2])]
        """
        self._expect_fixed_rows("take")
        if callable(indices):
            return self._with_order(Chosen(indices, rows, len(self)))
        if rows is not None:
            raise TypeError("rows= is the length of a function's lists; leave it out for a list")
        numbers = row_array(*self._rows_asked_for(indices), "take")
        if not numbers.ndim:
            raise TypeError(f"take needs row numbers; for the first rows, use range({indices})")
        return self._with_views(lambda view: view.take(numbers))

    @redacts_errors
    def filter(self: _Self, features: Any, keep: Callable[[Any], Any]) -> _Self:
        """Returns the rows for which `keep(batch)` is true. It reads `features` once, now.

        The result is a `take` of those rows, with this source's own features and no function.

        Args:
            features: What `keep` is given, in batches of this structure. In place of a feature
                may stand a name, as `select` takes: one of the source's entries or `columns`, or
                `"label"` for an image folder's. For a zip, put features under their source's name.
            keep: Returns one bool for each row of a batch.

        >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
        >>> source.filter(fr.Length("tokens"), lambda lengths: lengths == 2)[:]
        array([2, 5, 8])
        """
        self._expect_fixed_rows("filter")
        return self.take(kept_rows(self, features, keep))

    def repeat(self: _Self, times: int) -> _Self:
        """Returns the rows `times` times over, as one epoch. Each time has its own random draws.

        >>> len(fr.tfrecords("train.tfrecord", fr.Record()).repeat(3))
        30
        """
        self._expect_fixed_rows("repeat")
        times = whole_number("times", times, 0, 2**62 // max(len(self), 1))
        return self._with_views(lambda view: view.repeat(times))

    @redacts_errors
    def sample(self: _Self, weights: Any, *, rows: int | None = None) -> _Self:
        """Returns rows drawn with replacement, anew each epoch, as for balancing classes.

        The draws depend only on the loader's seed, the epoch and the position. Since its rows
        change, the result cannot be indexed, and takes no `take`, `repeat`, `zip` or `concat`.

        Args:
            weights: One for each row, to which its chance is proportional. With 0 it never comes.
            rows: How many an epoch has. By default, as many as this source has.

        >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
        >>> odd = source.sample(np.arange(10) % 2, rows=100)
        >>> len(odd), sorted(set(next(iter(fr.Loader(odd, 100))).tolist()))
        (100, [1, 3, 5, 7, 9])
        """
        self._expect_fixed_rows("sample")
        return self._with_order(Sample(weights, rows, len(self)))

    @redacts_errors
    def lengths(self, key: str | bytes) -> NDArray[np.int64]:
        """Returns each row's number of values, before any padding. The scan is cached.

        `key` is the name of one of the features, or else a stored key. A `Raw` feature counts its
        elements, and a feature list its steps.

        >>> fr.tfrecords("train.tfrecord", fr.Record()).lengths("tokens")
        array([0, 1, 2, 0, 1, 2, 0, 1, 2, 0])
        """
        self._expect_fixed_rows("lengths")
        lengths = lengths_of(self._layout, self._row_sets, key)
        self._warn_of_damage()
        return lengths

    @redacts_errors
    def pack(
        self, length: int, *, split: bool = False, separator: Any = None, seed: int = 0
    ) -> Source:
        """Returns rows of `length` tokens, into which these rows are packed. No token is dropped.

        The features must be a dict of lists of numbers, which are equally long within a row. The
        result adds `"segment_ids"`, which count a row's segments from 1 and are 0 in the padding,
        and `"positions"`, which count from 0 in each segment. Padding is a feature's `pad`, or 0.
        A `Valid()` entry is not packed, and says whether a whole pack only fills a place.

        Args:
            length: Of every array of a row.
            split: Lays the documents end to end, and cuts them anywhere. Otherwise they stay whole
                in best-fit packs, and only one that is longer than `length` is cut.
            separator: A number to put after each document, or a dict with one for each feature.
            seed: Decides which documents meet.

        >>> source = fr.tfrecords("train.tfrecord", {"tokens": fr.Int64((None,))}).take([1, 2])
        >>> for name, array in source.pack(6, separator=9)[0].items():
        ...     print(name, array)
        tokens [0 1 9 0 9 0]
        segment_ids [1 1 1 2 2 0]
        positions [0 1 2 0 1 0]
        """
        self._expect_fixed_rows("pack")
        _, tree = self._trees_on_views()
        source = Source(*packed(tree, length, split, separator, seed))
        len(source)  # Any fault in the documents' lengths is reported now.
        return source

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
        if isinstance(self._tree, MappedTree):
            return self.map(Selection(names))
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
        return self._with(None, MappedTree(self._tree, function), self._features)

    def __repr__(self) -> str:
        """Reads no file, so the number of rows is shown only once it is known."""
        mapped = ", then a map" if self._binders is None else ""
        features = textwrap.shorten(repr(self._features), _LONGEST_REPR, placeholder=" ...")
        return f"<fastread.{type(self).__name__} of {self._summary()}, as {features}{mapped}>"

    def __len__(self) -> int:
        rows = self._order.rows if self._order else self._row_sets[0].native.rows()
        self._warn_of_damage()
        return rows

    def __getitem__(self, rows: Any) -> Any:
        self._expect_fixed_rows("indexing")
        asked, count = self._rows_asked_for(rows)
        self._reader.expect_batch_fits(len(asked) if isinstance(asked, range) else asked.size)
        numbers = row_array(asked, count, "indexing")
        flat = numbers.astype(np.uint64).ravel()
        threads = _native.usable_cpus() if numbers.size > 1 else 1
        layout = self._layout
        seed = seed_without_loader() if layout.random else 0
        outputs: Any = self._reader.gather(flat, seed, threads)
        if layout.mapped:
            mapped = [map_row(layout, row) for row in rows_of(outputs)]
            return stack_rows(layout, mapped) if numbers.ndim else mapped[0].value
        if fallback := self._fallback_reader:
            stage = GpuStage(layout, self._decoders_for(flat.size))
            try:
                job = stage.start(outputs)
                outputs = stage.finish(job, lambda: (fallback.gather(flat, seed, threads), False))
            finally:
                stage.close([])
        return layout.batch(outputs) if numbers.ndim else layout.row(outputs)

    def __iter__(self) -> Iterator[Any]:
        """Yields each row in order, in one pass. A `Loader` is much faster."""
        layout = self._layout
        seed = seed_without_loader() if layout.random or self._order else 0
        options = encode_plan({"batch_size": 1, "seed": seed, "threads": 1})
        if isinstance(self._order, Chosen):
            return self._rows_of_first_list(self._order, seed)
        engine = _native.Loader(0, options, self._reader, self._fallback_reader)
        decoders = self._decoders_for(1) if layout.gpu_images else None
        begun = Begun(
            _native.Loop(engine, (0, 0), 1), LoopProgress(Position()), layout, decoders, 1
        )
        return LoopIterator(lambda _: begun, _first_of_batch if layout.mapped else Layout.row)

    def _rows_of_first_list(self, order: Chosen, seed: int) -> Iterator[Any]:
        numbers = order.call(seed, 0).numbers
        assert numbers is not None
        yield from self._with_order(None).take(numbers.array)

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return {**own, "_binders": self._binders, "_tree": self._tree}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    @lazy
    def _joined(self) -> Part:
        """The binders and the tree of a source from `_from_chain`. Any other is given its own."""
        assert self._chain is not None
        return self._chain.join()

    @lazy
    def _binders(self) -> Any:
        return self._joined[0]

    @lazy
    def _tree(self) -> Any:
        return self._joined[1]

    @lazy
    def _row_sets(self) -> list[RowSet]:
        return row_sets_of(self._tree)

    @lazy
    def _paths(self) -> list[str]:
        if len(self._row_sets) == 1:
            return self._row_sets[0].paths
        return [path for row_set in self._row_sets for path in row_set.paths]

    @lazy
    def _salvaged(self) -> list[FileSet]:
        return [files for files in dict.fromkeys(self._file_sets()) if files.node.get("salvage")]

    @lazy
    def _layout(self) -> Layout:
        return Layout(self._tree)

    @lazy
    def _plan(self) -> dict[str, Any]:
        return {
            "source": [row_set.node for row_set in self._row_sets],
            "columns": self._layout.columns,
            "order": self._order and self._order.node,
        }

    @lazy
    def _reader(self) -> _native.Reader:
        return self._make_reader({**self._plan, "source": None})

    @lazy
    def _fallback_reader(self) -> _native.Reader | None:
        """For a batch that DALI has failed on. `None` if no image is for a GPU."""
        if not self._layout.gpu_images:
            return None
        columns = self._layout.fallback_columns()
        return self._make_reader({**self._plan, "source": None, "columns": columns})

    def _make_reader(self, plan: dict[str, Any]) -> _native.Reader:
        sources = [row_set.native for row_set in self._row_sets]
        return _native.Reader(encode_plan(plan), sources, self._layout.column_names)

    def _expect_fixed_rows(self, call: str) -> None:
        """Raises TypeError for a source whose rows change with the epoch."""
        if self._order is not None:
            made_by = self._order.made_by
            raise TypeError(
                f"the rows of {made_by} change with each epoch, so {call} cannot take them; use "
                f"{call} on the source beneath, before {made_by}"
            )

    def _prepare(self) -> None:
        """Has the engine check the features."""
        if not self._row_sets:
            raise ValueError(
                "features is empty; fr.infer_features(paths) shows what the files hold"
            )
        if not lacks_image(self._tree):  # A later zip may still supply the image.
            _ = self._reader

    def _file_sets(self) -> list[FileSet]:
        sets = (files for row_set in self._row_sets for files in row_set.file_sets)
        return [stored for files in sets for stored in files.stored_sets]

    def _has_packs(self) -> bool:
        return any(isinstance(files, Pack) for each in self._row_sets for files in each.file_sets)

    def _summary(self) -> str:
        def files_of(side: tuple[FileSet, ...]) -> str:
            others = sum(len(files.paths) for files in side) - 1
            return repr(redacted(side[0].paths[0])) + (f" and {others:,} more" if others else "")

        first = self._row_sets[0].native
        rows = f"{first.rows():,} row{'s' * (first.rows() != 1)} in " if first.counted() else ""
        if self._order:
            size = f" of {self._order.rows:,}" if self._order.is_sized else ""
            rows = f"a {self._order.made_by}{size} from {rows}"
        sides = dict.fromkeys(row_set.file_sets for row_set in self._row_sets)
        return rows + ", zipped with ".join(map(files_of, sides))

    def _warn_of_damage(self) -> None:
        for files in self._salvaged:
            for message in files.native.take_warnings():
                warnings.warn(message, DataWarning, stacklevel=3)

    def _identity(self) -> str:
        """Returns the hash by which a saved state, or another rank, recognises these rows."""
        parts = [row_set.identity for row_set in self._row_sets]
        parts += [self._order.identity()] if self._order else []
        return hashlib.sha256(b"".join(parts)).hexdigest()[:32]

    def _query_hash(self) -> str | None:
        """Returns a hash of the URLs' identifying queries, or `None` if there are none."""
        hashes = b"".join(files.query_hash for files in self._file_sets())
        return hashlib.sha256(hashes).hexdigest()[:16] if hashes else None

    def _with(self: _Self, binders: Any, tree: Any, features: Any) -> _Self:
        """Returns a source of this class, with any attributes of a subclass, and another tree."""
        return self._from_tree(binders, tree, features, self.__getstate__())

    @classmethod
    def _from_tree(
        cls: type[_Self], binders: Any, tree: Any, features: Any, attributes: dict[str, Any]
    ) -> _Self:
        """Makes a source of features that are bound already. `binders` is `None` after a map."""
        source = object.__new__(cls)
        own = {"_binders": binders, "_tree": tree, "_features": features}
        source.__setstate__({**attributes, **own})
        return source

    @classmethod
    def _from_chain(
        cls: type[_Self], chain: Chain, features: Any, attributes: dict[str, Any]
    ) -> _Self:
        """Makes a concat whose sources are joined when it is first used."""
        source = object.__new__(cls)
        vars(source).update(attributes, _chain=chain, _features=features)
        return source

    def _shared_with(self, others: Sequence[Source]) -> dict[str, Any]:
        """Returns a subclass's attributes for a concat of `others`, which begin with this source.

        With none, as when their classes differ, the concat is a plain `Source`.
        """
        return {}

    def _with_order(self: _Self, order: Order | None) -> _Self:
        """Returns the same rows, with random access, in another order."""
        attributes = {**self.__getstate__(), "_order": order}
        return self._from_tree(*self._trees_on_views(), self._features, attributes)

    def _with_views(self: _Self, change: Callable[[View], View]) -> _Self:
        return self._with(*self._trees_on_views(change), self._features)

    def _trees_on_views(self, change: Callable[[View], View] = lambda view: view) -> Part:
        """Returns the binders and the tree, with each row set replaced by a changed view of it."""
        changed = functools.cache(lambda row_set: change(View.of(row_set)))

        def on_view(holder: Any) -> Any:
            return replace(holder, row_set=changed(holder.row_set))

        return self._binders and map_tree(on_view, self._binders), map_tree(on_view, self._tree)

    def _decoders_for(self, rows: int) -> Decoders:
        if self._decoders is None or self._decoders.setup.most_rows < rows:
            self._decoders = Decoders(self._layout.gpu_images, max(rows, 64))
        return self._decoders

    @redacts_errors
    def _rows_asked_for(self, rows: Any) -> tuple[range | NDArray[np.int64], int]:
        """Returns the checked rows, and how many this source has."""
        count = len(self)
        return rows_asked_for(rows, count), count


def _first_of_batch(_: Layout, batch: Any) -> Any:
    return map_tree(lambda rows: rows[0], batch)


# The attributes that a pickle or a copy leaves out, since they follow from the tree.
_DERIVED = (
    *("_row_sets", "_layout", "_plan", "_reader", "_fallback_reader", "_decoders"),
    *("_paths", "_salvaged", "_row_labels", "_chain", "_joined"),
)
