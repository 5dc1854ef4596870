"""The public `Loader`, which orders and batches a source."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from fastread import _native
from fastread._base.checks import flag, whole_number
from fastread._base.redaction import redacts_errors
from fastread._errors import DataError
from fastread._layout.layout import Layout
from fastread._loading.cursor import Cursor
from fastread._loading.grouping import USUAL_GROUP_BLOCK, USUAL_GROUP_ROWS, GroupValues, group_sizes
from fastread._loading.history import CountedLoop, History
from fastread._loading.new_source import next_reading
from fastread._loading.options import FIRST_INTERLEAVE
from fastread._loading.pixel_cache import PixelCache
from fastread._loading.reading import Reading
from fastread._loading.replay import RowOrigin, Step, batch_of, find_step, origins_of
from fastread._loading.shard import resolve_shard
from fastread._loading.state import (
    DAMAGED,
    counts_of,
    from_state,
    interleave_of,
    progress_fields,
    progress_of,
    to_state,
)
from fastread._loading.stats import summarize
from fastread._loading.steps import position_after
from fastread._pickles import Pickled
from fastread._plan.position import Position
from fastread._rows.chosen import RowList
from fastread._sources.source import Source
from fastread._stages.iterator import Begun, Build, LoopIterator
from fastread._stages.mixup import Mixup
from fastread._stages.stage import Stage


class Loader(Pickled):
    """Orders and batches a source, on native threads. Iterating it yields NumPy batches.

    The order depends only on the data, these options, the seed and the epoch. Each loop runs
    `epochs` passes, from the first epoch that no loop has read from. A batch spans two epochs only
    with `remainder="carry"`, and stays valid for as long as it is held.

    Args:
        source: What to read.
        batch_size: Rows in a batch. An epoch's last batch may have fewer.
        shuffle: Whether to permute all rows anew each epoch. Compressed and remote records are
            streamed through a window instead.
        window: Streams plain files too: in random order, several at once, through a window of
            this many rows. That suits small records on slow storage. It needs `shuffle=True`.
        interleave: How many files a streamed shuffle reads in turn: by default 128, or as many as
            a loaded state says. It needs `shuffle=True`.
        seed: Picks the orders.
        epochs: Passes in one loop, or `None` for no end.
        drop_remainder: Whether to leave out an epoch's last batch if it is short. Leaving out all
            rows is an error.
        remainder: `"pad"` fills an epoch's last step to a full batch on every rank, with rows whose
            `Valid()` feature is False. `"carry"` lets batches run across the ends of a loop's
            epochs, so that only the loop's end is short. Neither goes with `on_error="skip"`.
        shard: `(rank, world)` gives this rank its part of each step, with `batch_size` per rank.
            Every row goes to one rank, and all take the same number of steps. `"auto"` asks
            torch.distributed, then JAX, then `RANK` and `WORLD_SIZE`. In a group of ranks, a
            shuffled loader must have one; `(0, 1)` gives each rank all rows.
        threads: By default, as many as the CPU affinity and cgroup quota allow.
        memory: The most bytes that a loop holds in prefetched batches, reads and downloads. The
            default is 1 GiB, or three batches if that is more. A shuffle window is extra.
        gpu_memory: The most bytes of GPU memory that a loop counts for the batches that it is
            decoding. The default is 4 GiB, or one batch if that is more.
        cache: Bytes of memory in which decoded images are kept for later epochs. The batches stay
            the same, and images that do not fit are decoded each time. The ranks of a machine
            share that memory. It is extra to `memory`.
        on_error: What becomes of a bad row. `"raise"` raises `DataError` at its batch. `"skip"`
            leaves it out, so batches may be short or missing. `"replace"` puts a good row in its
            place, so shapes and step counts hold. A damaged file raises whatever this is.
        max_errors: How many of an epoch's rows may be skipped or replaced: a count, a fraction
            (judged from 1,000 rows on, and at the epoch's end), or `None` for no limit.
        mixup: A `Mixup`, which mixes the images of each batch and turns the label into targets.
        collate: `collate(rows, rng)` makes each batch from a list of rows, in the background.
            Images with no `size` may then differ in size. `rng` depends only on the seed, the epoch
            and the batch's position. `rows.batch` has the rows stacked, with no copy.
        collate_threads: How many threads call `collate` at once. With 1 the calls come in order, so
            a Hugging Face tokenizer is safe.
        group_by: A number for each row, such as `source.lengths(key)`. Rows of like values then
            share a batch, which needs little padding. For a mix, it may be a list with an array
            for each source. The loader reads by random access, as after `take`.
        group_rows: How many consecutive positions are sorted by `group_by` at a time.
        group_block: How many sorted rows stay together when the blocks of such a run are shuffled.
            It is best a divisor of `group_rows`, and a multiple of `batch_size`.

    >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
    >>> with fr.Loader(source, 4, shuffle=True) as loader:
    ...     batches = list(loader)
    >>> [len(batch) for batch in batches], sorted(np.concatenate(batches).tolist())
    ([4, 4, 2], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    """

    @redacts_errors
    def __init__(
        self,
        source: Source,
        batch_size: int,
        *,
        shuffle: bool = False,
        window: int | None = None,
        interleave: int | None = None,
        seed: int = 0,
        epochs: int | None = 1,
        drop_remainder: bool = False,
        remainder: str | None = None,
        shard: tuple[int, int] | str | None = None,
        threads: int | None = None,
        memory: int | None = None,
        gpu_memory: int | None = None,
        cache: int | None = None,
        on_error: str = "raise",
        max_errors: int | float | None = 0.5,
        mixup: Mixup | None = None,
        collate: Callable[[Any, Any], Any] | None = None,
        collate_threads: int = 1,
        group_by: Any = None,
        group_rows: int = USUAL_GROUP_ROWS,
        group_block: int = USUAL_GROUP_BLOCK,
    ) -> None:
        _expect_source(source)
        shuffle, drop_remainder = flag("shuffle", shuffle), flag("drop_remainder", drop_remainder)
        group_rows, group_block = group_sizes(group_by, group_rows, group_block)
        values = None if group_by is None else GroupValues.of(group_by, source)
        shard = None if shard is None else resolve_shard(shard)
        options = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "window": window,
            "interleave": interleave,
            "seed": seed,
            "epochs": epochs,
            "drop_remainder": drop_remainder,
            "remainder": remainder,
            "shard": shard,
            "threads": threads,
            "memory": memory,
            "gpu_memory": gpu_memory,
            "cache": PixelCache.of(cache, source, shard),
            "on_error": on_error,
            "max_errors": max_errors,
            "mixup": mixup,
            "collate": collate,
            "collate_threads": collate_threads,
            "group_by": values,
            "group_rows": group_rows,
            "group_block": group_block,
        }
        self._reading = Reading(source, options)
        self._cursor, self._history = Cursor(), History()
        self._replicas: dict[tuple[int, ...], Loader] = {}  # Made by fr.tf.distribute.

    @property
    def source(self) -> Source:
        """What is read."""
        return self._reading.source

    @property
    def batch_size(self) -> int:
        """Rows in a full batch."""
        return self._reading.batch_size

    @property
    def epochs(self) -> int | None:
        """Passes in one loop, or `None` for no end."""
        return self._reading.epochs

    @property
    def epoch(self) -> int:
        """The epoch at which the next loop starts."""
        return self._upcoming().epoch

    @property
    def step(self) -> int:
        """The number of the next batch, which is how many have come since training began."""
        return self._history.step

    @property
    def shard(self) -> tuple[int, int]:
        """The rank and the size of the world."""
        return self._plan["rank"], self._plan["world"]

    @property
    def steps_per_epoch(self) -> int:
        """Batches in one pass, rounded up with `remainder="carry"`. The files are counted first."""
        return self._reading.steps_per_epoch()

    @property
    def errors(self) -> list[DataError]:
        """The latest 100 rows that were skipped or replaced. `stats()` counts them all."""
        loaders = (self, *self._replicas.values())
        return [error for each in loaders for error in each._engine().errors()]

    def __repr__(self) -> str:
        defaults = inspect.signature(Loader).parameters
        given = (f"{n}={v!r}" for n, v in self._options.items() if v != defaults[n].default)
        epoch, row, _ = self._upcoming()
        start = f"epoch {epoch}, row {row:,}" if row else f"epoch {epoch}"
        return f"<fastread.Loader({', '.join(given)}) at {start}, of {self.source._summary()}>"

    def __len__(self) -> int:
        if self.epochs is None:
            raise TypeError("a loader with epochs=None has no length; use steps_per_epoch")
        if self._plan["remainder"] == "carry":
            return len(range(*self._reading.steps_of_loop(Position())))
        return self.steps_per_epoch * self.epochs

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> LoopIterator:
        return self._begin(Layout.batch)

    def set_epoch(self, epoch: int) -> None:
        """Picks the epoch at which the next loop starts. A restored position in it is kept."""
        epoch = whole_number("epoch", epoch, 0, 2**62)
        start, step = self._cursor.start, self._cursor.step
        if epoch == start.epoch and self._upcoming() == start:
            self._move_to(start, step)
        else:
            self._move_to(Position(epoch))

    def set_step(self, step: int) -> None:
        """Has the next loop go on as if `step` batches had come since the start of epoch 0.

        This is how to resume a TensorFlow dataset, which reads ahead and so has no state. With
        `on_error="skip"`, it reads again any batches that may have been left with no row.

        >>> loader = fr.Loader(fr.tfrecords("train.tfrecord", fr.Int64(key="label")), 4)
        >>> loader.set_step(5)
        >>> loader.epoch, list(loader)
        (1, [array([8, 9])])
        """
        step = whole_number("step", step, 0, 2**62)
        self._move_to(position_after(self._reading, Position(), step), step)
        self._history.count_from(step, irregular=False)

    @redacts_errors
    def set_source(self, source: Source, *, group_by: Any = None) -> None:
        """Has later loops read `source`, as for progressive resizing. Epochs and steps count on.

        A loop under way keeps its source. A dataset from `fr.tf.dataset` must be built again.

        Args:
            source: What to read. Its features and its length may differ.
            group_by: For a loader that groups, the new rows' values, unless the rows are the same.

        >>> source = fr.files("pets/*/*.bmp", fr.Image(8))
        >>> loader = fr.Loader(source, 3)
        >>> for size in (8, 16):
        ...     loader.set_source(source.with_features(fr.Image(size)))
        ...     print(loader.epoch, [batch.shape for batch in loader])
        0 [(3, 8, 8, 3)]
        1 [(3, 16, 16, 3)]
        """
        old, start = self._reading, self._upcoming()
        loaders = (self, *self._replicas.values())
        read = [each._id for each in loaders if _native.datasets_have_read(each._id, False)]
        passes_end = max((Position(*_native.next_pass(each)) for each in read), default=start)
        new, position = next_reading(old, _expect_source(source), group_by, passes_end)
        for replica in self._replicas.values():
            replica.set_source(source, group_by=new.options["group_by"])
        self._reading = new
        _native.end_passes(old.handle.id)
        old.stop()
        if read and self.epochs is not None:
            self._history.add_passes(old, start, passes_end)
        if position != start:
            self._cursor.move_to(position, None)
            for replica in self._replicas.values():
                self._move_replica(replica)
        elif not self._cursor.has_loop_under_way():
            self._cursor.announce_loop()
        self._history.note_new_source(old, new)

    @redacts_errors
    def batch(self, step: int) -> Any:
        """Returns the batch of that step again, bit for bit. The loader does not move.

        Steps count this rank's batches from 0, across loops, sources and resumes, as `step` does.
        One that has not come yet is what the loader would give if no loop were left early. It costs
        one batch, or for a loader that streams, as much as resuming there.

        >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
        >>> loader = fr.Loader(source, 4, shuffle=True, epochs=2)
        >>> delivered = list(loader)
        >>> np.array_equal(loader.batch(4), delivered[4])
        True
        """
        return batch_of(self._find(step))

    @redacts_errors
    def origins(self, step: int) -> list[RowOrigin]:
        """Returns the file, record and index of each row of `batch(step)`, at the same cost.

        >>> loader = fr.Loader(fr.tfrecords("train.tfrecord", fr.Int64(key="label")), 4)
        >>> [(origin.file, origin.record) for origin in loader.origins(2)]
        [('train.tfrecord', 8), ('train.tfrecord', 9)]
        """
        return origins_of(self._find(step))

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the batches delivered so far, as a small dict for JSON.

        It is the same on all ranks, and still fits after the files have moved together. It is of
        the loop that delivered last, and any other unfinished loop then raises if it is read on.

        >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
        >>> loader, later = fr.Loader(source, 4), fr.Loader(source, 3)
        >>> _ = next(iter(loader))
        >>> later.load_state_dict(loader.state_dict())
        >>> list(later)
        [array([4, 5, 6]), array([7, 8, 9])]
        """
        if self._datasets_have_read(forget=False):
            raise RuntimeError(
                "a tf.data.Dataset reads ahead, so its loader cannot know how far training has "
                "got; resume with set_step(step), or read through fr.tf.batches(loader)"
            )
        latest = self._cursor.latest()
        reason = "state_dict() has saved another loop's position; give each loop its own Loader"
        self._cursor.stop_rivals_of(latest, reason)
        return self._state_at(latest.position())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Has the next loop give the rest of the loop that `state` is from.

        The batch size and the number of ranks may differ, unless several ranks streamed. A state
        from other data or another order raises `ValueError`.
        """
        reading, follows_state = self._reading, self._options["interleave"] is None
        order = reading.order()
        position = from_state(state, order, self.source, any_interleave=follows_state)
        position = self._wrap_loop(position)
        if self.shard[1] > 1:
            reading.expect_split(position)
        counts, progress = counts_of(state), progress_of(state)
        self._cursor.stop_loops("load_state_dict() has moved its loader; begin another loop")
        if "interleave" in order:
            self._set_interleave(interleave_of(state))
        if counts and not reading.handle.learn_counts(position[:2], counts):
            self._set_interleave(order.get("interleave"))
            raise ValueError(DAMAGED)
        self._restore(position, None, *progress)

    def stats(self) -> dict[str, Any]:
        """Returns what has been delivered so far, where the time went, and the bottleneck.

        The keys are `rows`, `batches`, `bytes` and `errors`; `stage_seconds`, summed over threads;
        `wait_seconds` and `consumer_seconds`, which the consumer spent waiting and working;
        `batches_ahead`, the most in flight at once; `cpu_decoded`, the images for a GPU that the
        CPU decoded, and `gpu_bytes`, the most GPU memory that decoding has counted; `cache_hits`
        and `cache_misses`, the images that `cache=` had and lacked, and `cache_bytes`, how full it
        is; `bottleneck`, which is a stage's name, `"consumer"`, or `None` before the first batch;
        and `advice`, which says what to try. The bottleneck is that of the last 48 to 64 batches,
        or of the current epoch if that has had fewer.
        """
        readings = [each._reading for each in (self, *self._replicas.values())]
        gpu_bytes = sum(each.decoders.most_bytes for each in readings if each.decoders)
        return {**summarize([each.engine().stats() for each in readings]), "gpu_bytes": gpu_bytes}

    def close(self) -> None:
        """Stops the threads. A loop that is read on raises; a new one starts them again."""
        self._cursor.stop_loops("its loader was closed; finish the loop within the `with` block")
        for replica in self._replicas.values():
            replica.close()
        for reading in {self._reading, *self._history.readings()}:
            reading.stop()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        reading, position = self._reading, self._upcoming()
        stream = {"interleave": self._plan["interleave"], "counts": reading.handle.learnt}
        stream |= progress_fields(*self._progress_at(reading, position))
        return self.source, self._options, tuple(position), self._cursor.upcoming_step(), stream

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        source, options, position, step, *more = state
        flags = {name: bool(options[name]) for name in ("shuffle", "drop_remainder")}
        # A pickle of version 1 may hold any truthy value as a flag.
        Loader.__init__(self, source, **{**options, **flags})
        stream: dict[str, Any] = (
            more[0] if more else {"interleave": FIRST_INTERLEAVE, "counts": None}
        )
        if flags["shuffle"]:
            self._set_interleave(stream["interleave"])
        if stream["counts"] is not None:
            self._reading.handle.learn_counts(*stream["counts"])
        self._restore(Position(*position), step, *progress_of(stream))

    @property
    def _id(self) -> int:
        return self._reading.handle.id

    @property
    def _options(self) -> Mapping[str, Any]:
        return self._reading.options

    @property
    def _plan(self) -> dict[str, Any]:
        return self._reading.plan

    def _engine(self) -> _native.Loader:
        return self._reading.engine()

    def _copy(self, **changes: Any) -> Loader:
        options: dict[str, Any] = {"source": self.source, **self._options, **changes}
        copy = Loader(**options)
        if options["shuffle"]:
            copy._set_interleave(self._plan["interleave"])
        return copy

    def _set_interleave(self, files: int | None) -> None:
        for each in (self, *self._replicas.values()):
            each._reading.set_interleave(files)

    def _replica(self, rank: int, world: int, threads: int) -> Loader:
        """Returns the copy that reads a shard for fr.tf.distribute. It moves with this loader."""
        if (rank, world, threads) not in self._replicas:
            replica = self._copy(shard=(rank, world), threads=threads)
            replica._reading.lists = self._reading.lists
            self._move_replica(replica)
            self._replicas[rank, world, threads] = replica
        own, theirs = self._reading, self._replicas[rank, world, threads]._reading
        # `distribute` has compared the workers already.
        theirs.ranks.disagreement, theirs.ranks.place, theirs.lists = "", own.ranks.place, own.lists
        return self._replicas[rank, world, threads]

    def _move_replica(self, replica: Loader) -> None:
        if (step := self._cursor.upcoming_step()) is not None:
            replica.set_step(step)
        else:
            replica.load_state_dict(to_state(self._upcoming(), self._reading.order()))

    def _state_at(self, position: Position, unseen: int = 0) -> dict[str, Any]:
        """Returns the state of a position of the latest loop, `unseen` batches before its own."""
        position = self._wrap_loop(position)
        reading = self._reading_at(position)
        counts = reading.engine().counts_for_state(position[:2]) if position.row else []
        step, listed = self._progress_at(reading, position, unseen)
        return to_state(position, reading.order(), counts, step=step, listed=listed)

    def _reading_at(self, position: Position) -> Reading:
        """Returns the latest loop's reading for a position within it, and else the next loop's."""
        latest = self._cursor.latest()
        within = position.row or position.epochs_done
        return latest.reading if within and isinstance(latest, CountedLoop) else self._reading

    def _progress_at(
        self, reading: Reading, position: Position, unseen: int = 0
    ) -> tuple[int | None, RowList | None]:
        listed = reading.lists.known(position.epoch) if reading.lists and position.row else None
        return self._history.step_to_save(reading, position, unseen), listed

    def _restore(
        self, position: Position, set_step: int | None, step: int | None, listed: RowList | None
    ) -> None:
        """Moves to a saved position. `set_step` is its number, if that method chose it."""
        if self._reading.lists is not None and listed is not None:
            self._reading.lists.expect(position.epoch, listed)
        self._move_to(position, set_step)
        if step is None:
            self._history.count_from_position(self._reading, position)
        else:
            self._history.count_from(step, irregular=True)

    def _find(self, step: int) -> Step:
        step = whole_number("step", step, 0, 2**62)
        position = self._wrap_loop(self._cursor.latest().position())
        return find_step(self._history, step, self._reading_at(position), position, self._reading)

    def _wrap_loop(self, position: Position) -> Position:
        """Returns the position, as the start of a new loop if it lies past the end of its own."""
        within = self.epochs is not None and position.epochs_done < self.epochs
        return position if within else position._replace(epochs_done=0)

    def _upcoming(self) -> Position:
        """Returns where the next loop starts."""
        return self._cursor.upcoming()

    def _move_to(self, position: Position, step: int | None = None) -> None:
        if position[:2] != self._upcoming()[:2]:
            self._history.move_to(self._reading, position)
        self._cursor.move_to(position, step)
        _native.move_passes(self._id, position)
        for replica in self._replicas.values():
            self._move_replica(replica)

    def _datasets_have_read(self, *, forget: bool) -> bool:
        """Says whether a TensorFlow dataset has read from this loader. `forget` clears the mark."""
        loaders = (self, *self._replicas.values())
        return any([_native.datasets_have_read(each._id, forget) for each in loaders])  # noqa: C419

    def _begin(
        self,
        build: Build,
        *,
        for_framework: bool = False,
        stops_at_last_batch: bool = False,
        prepare: Callable[[], None] = lambda: None,
        stage: Callable[[Layout], Stage] | None = None,
    ) -> LoopIterator:
        """Returns an iterator over the next loop, which advances this loader's position.

        `prepare` runs at the first read, and may still move the loader. `for_framework` says that
        Keras may shard the batches. `stage` makes the loop's stage, if it needs no other.
        """

        def begin(iterator: LoopIterator) -> Begun:
            reading = self._reading
            reading.ranks.check(for_framework=for_framework)
            prepare()
            progress = self._cursor.begin_loop(
                iterator, lambda at: self._history.begin(reading, at)
            )
            return reading.begin(progress, stops_at_last_batch=stops_at_last_batch)

        self._cursor.announce_loop()
        self._datasets_have_read(forget=True)
        return LoopIterator(begin, build, stage)


def _expect_source(source: Any) -> Source:
    if not isinstance(source, Source):
        raise TypeError(f"expected a source, as from fr.tfrecords(paths, features), not {source!r}")
    return source


@redacts_errors
def expect_loader(loader: Any) -> Loader:
    """Returns `loader`, or raises TypeError if it is not a `Loader`."""
    if not isinstance(loader, Loader):
        raise TypeError(f"expected a Loader, as from fr.Loader(source, batch_size), not {loader!r}")
    return loader
