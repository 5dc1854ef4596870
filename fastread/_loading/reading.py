"""One source as a loader's options read it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fastread import _native
from fastread._base.checks import whole_number
from fastread._gpu.pool import Decoders
from fastread._loading.engine_handle import EngineHandle
from fastread._loading.epoch_lists import EpochLists
from fastread._loading.listed_loop import ListedLoop
from fastread._loading.options import memory_bound, plan_fields
from fastread._loading.rank_check import RankCheck
from fastread._loading.state import describe_order
from fastread._plan import Node
from fastread._plan.position import Position
from fastread._rows.chosen import Chosen, RowList
from fastread._sources.source import Source
from fastread._stages.collate_stage import plan_collate
from fastread._stages.iterator import Begun
from fastread._stages.loop_progress import LoopProgress
from fastread._stages.mixup_plan import plan_mixup
from fastread._stages.stage import EngineLoop


class Reading:
    """The plan, layout and engine for one source. It has no position.

    A loader has one at a time, and `set_source` makes another. A loop keeps the one it began with.
    """

    def __init__(
        self, source: Source, options: Mapping[str, Any], counted_with: Reading | None = None
    ) -> None:
        """`options` are `Loader`'s, with `shard` resolved and `group_by` checked."""
        self.source, self.options = source, options
        if (values := options["group_by"]) is not None:
            source = values.grouped(source, options["group_rows"], options["group_block"])
        self._read = source  # As the plan reads it.
        self.row_sets = source._row_sets
        epochs = options["epochs"]
        self.epochs = None if epochs is None else whole_number("epochs", epochs, 1)
        self.plan: dict[str, Any] = {**source._plan, **plan_fields(options)}
        self.lists = self._lists_of(self.source)
        self._listed: RowList | None = None
        layout, self.reader = source._layout, source._reader
        if options["mixup"] is not None:
            layout, self.plan["mixup"] = plan_mixup(options["mixup"], source._tree, layout)
        collating = options["collate"], options["collate_threads"]
        layout = plan_collate(*collating, layout, self.plan.get("mixup"))
        if layout is not source._layout:
            self.plan["columns"] = layout.columns
            self.reader = self.reader_of(layout.columns)
        self.layout = layout.for_padding() if options["remainder"] == "pad" else layout
        self.ranks = RankCheck(self.source, self.plan, options)
        self._expect_batches_fit()
        self.decoders, self.fallback = None, None
        budget = memory_bound("gpu_memory", options["gpu_memory"])
        if images := layout.gpu_images:
            threads, mixes = self.plan["threads"], options["mixup"] is not None
            self.decoders = Decoders(images, self.batch_size, threads, mixes=mixes, budget=budget)
            unchanged = layout is source._layout
            self.fallback = (
                source._fallback_reader if unchanged else self.reader_of(layout.fallback_columns())
            )
        earlier = None if counted_with is None else counted_with.engine()
        self.handle = EngineHandle(self.plan, self.reader, self.fallback, earlier)
        if self.plan["world"] > 1:
            self.expect_split(Position())

    @property
    def batch_size(self) -> int:
        """Rows in a full batch."""
        return int(self.plan["batch_size"])

    @property
    def rows(self) -> int:
        """Rows in an epoch."""
        return len(self.source) if self._listed is None else self._listed.rows

    @property
    def is_sized(self) -> bool:
        """Whether all epochs are equally long."""
        return self.lists is None or self.lists.order.is_sized

    @property
    def may_lose_steps(self) -> bool:
        """Whether a step whose rows are all bad gives no batch."""
        return bool(self.plan["on_error"] == "skip" and self.plan["world"] == 1)

    def engine(self) -> _native.Loader:
        """Returns this process's native loader. That of `take(fn)` can count, but not read."""
        return self.handle.get()

    def steps_per_epoch(self) -> int:
        """Returns the batches in one pass. Raises TypeError unless `is_sized`."""
        if not self.is_sized:
            len(self.source)  # Raises, and names the cure.
        return self.engine().steps_in_epoch()

    def order(self) -> dict[str, Any]:
        """Returns all that the order of the rows depends on, as a state stores it."""
        return describe_order(self.source, self.plan, self.options, streams=self.engine().streams())

    def reader_of(self, columns: Sequence[Node]) -> _native.Reader:
        """Returns a reader of these columns, with the same rows in the same order."""
        return self._read._make_reader({**self.plan, "source": None, "columns": columns})

    def with_list(self, listed: RowList) -> Reading:
        """For `take(fn)`, returns a copy in which every epoch has this list."""
        assert self.lists is not None
        order, own = self.plan["order"], self.lists.order.node_of(listed)
        other = copy.copy(self)
        other.lists, other._listed = None, listed
        grouped = order["kind"] == "group"
        other.plan = {**self.plan, "order": {**order, "order": own} if grouped else own}
        other.reader = other.reader_of(self.plan["columns"])
        other.fallback = self.fallback and other.reader_of(self.layout.fallback_columns())
        other._expect_batches_fit()
        other.handle = EngineHandle(other.plan, other.reader, other.fallback, self.engine())
        return other

    def for_counting(self) -> Reading:
        """Returns a copy with counters of its own, which passes over any number of bad rows."""
        other = copy.copy(self)
        other.epochs = 1
        other.plan = {**self.plan, "max_errors": None, "max_error_share": None, "endless": False}
        other.handle = EngineHandle(other.plan, self.reader, self.fallback)
        return other

    def set_interleave(self, files: int | None) -> None:
        """Changes how many files a streamed shuffle reads in turn."""
        if files is not None and files != self.plan["interleave"]:
            self.plan["interleave"] = files
            self.handle.set_interleave(files)

    def expect_split(self, start: Position) -> None:
        """Raises ValueError unless the rows from `start` on can be divided among the ranks."""
        if self.plan["remainder"] != "carry":
            self.engine().steps_from(start.row)
        elif self.engine().streams():
            raise ValueError(
                "ranks that stream divide each epoch's files anew, so remainder='carry' cannot "
                "join their epochs; give each source of files random access with "
                "source.take(slice(None)), or use drop_remainder=True"
            )
        else:
            self.steps_of_loop(start)

    def ends_epoch(self, position: Position) -> bool:
        """Says whether the position is known to lie after its epoch's last step."""
        if not position.row or self.plan["remainder"] == "carry":
            return False
        if self.lists is not None and (known := self.lists.known(position.epoch)):
            return self.with_list(known).ends_epoch(position)
        return self.is_sized and not self.engine().steps_from(position.row)

    def steps_of_loop(self, start: Position) -> tuple[int, int]:
        """Returns the range of a loop's step numbers, which count from the start of epoch 0."""
        return self.engine().steps_of_loop(start[:2], self._epochs_left(start))

    def begin(self, progress: LoopProgress, *, stops_at_last_batch: bool) -> Begun:
        """Starts a loop.

        `stops_at_last_batch` is for a consumer that never reads past that batch, so the checks of
        an epoch must not wait for its end.
        """
        start, epochs = progress.start, self._epochs_left(progress.start)
        checks_early = stops_at_last_batch and epochs is not None
        loop: EngineLoop
        if self.lists is None:
            loop = self._native_loop(start, epochs, checks_early=checks_early)
        else:
            open_epoch = self._epoch_opener(progress, checks_early=checks_early)
            loop = ListedLoop(self.engine(), open_epoch, start, epochs)
        return Begun(loop, progress, self.layout, self.decoders, self.plan["threads"])

    def stop(self) -> None:
        """Ends the threads and decoders that no loop is using."""
        self.engine().stop()
        if self.decoders is not None:
            self.decoders.clear()

    def _lists_of(self, source: Source) -> EpochLists | None:
        if not isinstance(source._order, Chosen):
            return None
        if self.plan["remainder"] == "carry":
            raise ValueError(
                "remainder='carry' fills a batch from the next epoch, whose rows take(fn) does not "
                "know yet; return a multiple of the batch size, or use drop_remainder=True"
            )
        return EpochLists(source._order, self.plan["seed"])

    def _expect_batches_fit(self) -> None:
        if self.plan["remainder"] is None:
            self.reader.expect_batches_fit(self.batch_size, self.plan["world"])
        else:  # A batch may have more rows than an epoch.
            self.reader.expect_batch_fits(self.batch_size)

    def _epochs_left(self, start: Position) -> int | None:
        return None if self.epochs is None else self.epochs - start.epochs_done

    def _native_loop(
        self, start: Position, epochs: int | None, *, checks_early: bool
    ) -> _native.Loop:
        loop = _native.Loop(self.engine(), start[:2], epochs)
        if checks_early:
            loop.check_epochs_at_last_batch()
        return loop

    def _epoch_opener(
        self, progress: LoopProgress, *, checks_early: bool
    ) -> Callable[[Position], tuple[_native.Loader, _native.Loop] | None]:
        def open_epoch(start: Position) -> tuple[_native.Loader, _native.Loop] | None:
            assert self.lists is not None
            if self.ends_epoch(start):
                return None
            listed = self.lists.for_loop(start.epoch, start.row, self.ranks.compare_list)
            if not listed.rows and self.epochs is None:
                raise ValueError(
                    f"epochs=None needs at least one batch, but take's function gave no index for "
                    f"epoch {start.epoch}; return some rows, or give the loader a number of epochs"
                )
            progress.record_list(start, listed)
            reading = self.with_list(listed)
            return reading.engine(), reading._native_loop(start, 1, checks_early=checks_early)

        return open_epoch
