"""The public `Loader`, which orders and batches a source."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from fastread import _native
from fastread._base.checks import flag, whole_number
from fastread._base.redaction import redacts_errors
from fastread._errors import DataError
from fastread._loading.cursor import Cursor
from fastread._loading.engine_handle import EngineHandle
from fastread._loading.grouping import USUAL_GROUP_BLOCK, USUAL_GROUP_ROWS, GroupValues, group_sizes
from fastread._loading.options import FIRST_INTERLEAVE, plan_fields
from fastread._loading.rank_check import RankCheck
from fastread._loading.shard import resolve_shard
from fastread._loading.state import (
    DAMAGED,
    counts_of,
    describe_order,
    from_state,
    interleave_of,
    to_state,
)
from fastread._loading.stats import summarize
from fastread._loading.steps import position_after, steps_of_loop
from fastread._pickles import Pickled
from fastread._plan.position import Position
from fastread._sources.source import Source
from fastread._stages.collate_stage import plan_collate
from fastread._stages.gpu_stage import decoders_for
from fastread._stages.iterator import Begin, LoopIterator
from fastread._stages.loop_progress import LoopProgress
from fastread._stages.mixup import Mixup
from fastread._stages.mixup_plan import plan_mixup


class Loader(Pickled):
    """Orders and batches a source, on native threads. Iterating it yields NumPy batches.

    The order depends only on the data, these options, the seed and the epoch. Each loop runs
    `epochs` passes, from the first epoch that no loop has read from. A batch spans two epochs only
    with `remainder="carry"`, and stays valid for as long as it is held.

    Args:
        source: What to read.
        batch_size: Rows in a batch. An epoch's last batch may have fewer.
        shuffle: Whether to permute all rows anew each epoch. Compressed and remote TFRecords are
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
        on_error: What becomes of a bad row. `"raise"` raises `DataError` at its batch. `"skip"`
            leaves it out, so batches may be short or missing. `"replace"` puts a good row in its
            place, so shapes and step counts hold. A damaged TFRecord file raises whatever this is.
        max_errors: How many of an epoch's rows may be skipped or replaced: a count, a fraction
            (judged from 1,000 rows on, and at the epoch's end), or `None` for no limit.
        mixup: A `Mixup`, which mixes the images of each batch and turns the label into targets.
        collate: `collate(rows, rng)` makes each batch from a list of rows, in the background.
            Images with no `size` may then differ in size. `rng` depends only on the seed, the epoch
            and the batch's position.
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
        on_error: str = "raise",
        max_errors: int | float | None = 0.5,
        mixup: Mixup | None = None,
        collate: Callable[[list[Any], Any], Any] | None = None,
        collate_threads: int = 1,
        group_by: Any = None,
        group_rows: int = USUAL_GROUP_ROWS,
        group_block: int = USUAL_GROUP_BLOCK,
    ) -> None:
        if not isinstance(source, Source):
            raise TypeError(
                f"expected a source, as from fr.tfrecords(paths, features), not {source!r}"
            )
        shuffle, drop_remainder = flag("shuffle", shuffle), flag("drop_remainder", drop_remainder)
        group_rows, group_block = group_sizes(group_by, group_rows, group_block)
        values = None if group_by is None else GroupValues.of(group_by, source)
        self._source = source
        self._options = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "window": window,
            "interleave": interleave,
            "seed": seed,
            "epochs": epochs,
            "drop_remainder": drop_remainder,
            "remainder": remainder,
            "shard": None if shard is None else resolve_shard(shard),
            "threads": threads,
            "memory": memory,
            "on_error": on_error,
            "max_errors": max_errors,
            "mixup": mixup,
            "collate": collate,
            "collate_threads": collate_threads,
            "group_by": values,
            "group_rows": group_rows,
            "group_block": group_block,
        }
        if values is not None:
            source = values.grouped(source, group_rows, group_block)
        self._row_sets = source._row_sets  # Those that the plan reads.
        self._epochs = None if epochs is None else whole_number("epochs", epochs, 1)
        self._plan: dict[str, Any] = {**source._plan, **plan_fields(self._options)}
        self._layout, reader = source._layout, source._reader
        if mixup is not None:
            self._layout, self._plan["mixup"] = plan_mixup(mixup, source._tree, source._layout)
        self._layout = plan_collate(collate, collate_threads, self._layout, self._plan.get("mixup"))
        if self._layout is not source._layout:
            self._plan["columns"] = self._layout.columns
            reader = source._make_reader({**self._plan, "source": None})
        if remainder == "pad":
            self._layout = self._layout.for_padding()
        self._cursor = Cursor()
        self._replicas: dict[tuple[int, ...], Loader] = {}  # Made by fr.tf.distribute.
        self._ranks = RankCheck(self._source, self._plan, self._options)
        if remainder is None:
            reader.expect_batches_fit(self.batch_size, self.shard[1])
        else:  # A batch may have more rows than an epoch.
            reader.expect_batch_fits(self.batch_size)
        self._decoders = None
        if source._layout.gpu_images:
            self._decoders = decoders_for(source._layout, self.batch_size, self._plan["threads"])
        self._handle = EngineHandle(self._plan, reader, source._fallback_reader)
        if self.shard[1] > 1:
            self._expect_split(Position())

    @property
    def source(self) -> Source:
        """What is read."""
        return self._source

    @property
    def batch_size(self) -> int:
        """Rows in a full batch."""
        return int(self._plan["batch_size"])

    @property
    def epochs(self) -> int | None:
        """Passes in one loop, or `None` for no end."""
        return self._epochs

    @property
    def epoch(self) -> int:
        """The epoch at which the next loop starts."""
        return self._upcoming().epoch

    @property
    def shard(self) -> tuple[int, int]:
        """The rank and the size of the world."""
        return self._plan["rank"], self._plan["world"]

    @property
    def steps_per_epoch(self) -> int:
        """Batches in one pass, rounded up with `remainder="carry"`. The files are counted first."""
        return self._engine().steps_in_epoch()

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
        return f"<fastread.Loader({', '.join(given)}) at {start}, of {self._source._summary()}>"

    def __len__(self) -> int:
        if self._epochs is None:
            raise TypeError("a loader with epochs=None has no length; use steps_per_epoch")
        if self._plan["remainder"] == "carry":
            return len(range(*steps_of_loop(self, Position())))
        return self.steps_per_epoch * self._epochs

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> LoopIterator:
        return self._begin(self._layout.batch)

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
        self._move_to(position_after(self, Position(), step), step)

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
        position = self._wrap_loop(latest.position())
        counts = self._engine().counts_for_state(position[:2]) if position.row else []
        return to_state(position, self._order(), counts)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Has the next loop give the rest of the loop that `state` is from.

        The batch size and the number of ranks may differ, unless several ranks streamed. A state
        from other data or another order raises `ValueError`.
        """
        order, follows_state = self._order(), self._options["interleave"] is None
        position = from_state(state, order, self._source, any_interleave=follows_state)
        position = self._wrap_loop(position)
        if self.shard[1] > 1:
            self._expect_split(position)
        counts = counts_of(state)
        self._cursor.stop_loops("load_state_dict() has moved its loader; begin another loop")
        if "interleave" in order:
            self._set_interleave(interleave_of(state))
        if counts and not self._handle.learn_counts(position[:2], counts):
            self._set_interleave(order.get("interleave"))
            raise ValueError(DAMAGED)
        self._move_to(position)

    def stats(self) -> dict[str, Any]:
        """Returns what has been delivered so far, where the time went, and the bottleneck.

        The keys are `rows`, `batches`, `bytes` and `errors`; `stage_seconds`, summed over threads;
        `wait_seconds` and `consumer_seconds`, which the consumer spent waiting and working;
        `batches_ahead`, the most in flight at once; `cpu_decoded`, the images for a GPU that the
        CPU had to decode; and `bottleneck`, which is a stage's name, `"consumer"`, or `None`
        before the first batch.
        """
        return summarize([each._engine().stats() for each in (self, *self._replicas.values())])

    def close(self) -> None:
        """Stops the threads. A loop that is read on raises; a new one starts them again."""
        self._cursor.stop_loops("its loader was closed; finish the loop within the `with` block")
        for replica in self._replicas.values():
            replica.close()
        self._engine().stop()
        if self._decoders is not None:
            self._decoders.clear()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        position, step = tuple(self._upcoming()), self._cursor.upcoming_step()
        stream = {"interleave": self._plan["interleave"], "counts": self._handle.learnt}
        return self._source, self._options, position, step, stream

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
            self._handle.learn_counts(*stream["counts"])
        self._move_to(Position(*position), step)

    @property
    def _id(self) -> int:
        return self._handle.id

    @property
    def _reorders(self) -> bool:
        """Whether the rows' order depends on the seed and the epoch."""
        return bool(self._plan["shuffle"] or self._plan["order"])

    def _engine(self) -> _native.Loader:
        return self._handle.get()

    def _expect_split(self, start: Position) -> None:
        """Raises ValueError unless the rows from `start` on can be divided among the ranks."""
        if self._plan["remainder"] != "carry":
            self._engine().steps_from(start.row)
        elif self._engine().streams():
            raise ValueError(
                "ranks that stream divide each epoch's files anew, so remainder='carry' cannot "
                "join their epochs; give each source of files random access with "
                "source.take(slice(None)), or use drop_remainder=True"
            )
        else:
            steps_of_loop(self, start)

    def _copy(self, **changes: Any) -> Loader:
        options: dict[str, Any] = {**self._options, **changes}
        copy = Loader(self._source, **options)
        if options["shuffle"]:
            copy._set_interleave(self._plan["interleave"])
        return copy

    def _set_interleave(self, files: int | None) -> None:
        if files is not None and files != self._plan["interleave"]:
            self._plan["interleave"] = files
            self._handle.set_interleave(files)
            for replica in self._replicas.values():
                replica._set_interleave(files)

    def _replica(self, rank: int, world: int, threads: int) -> Loader:
        """Returns the copy that reads a shard for fr.tf.distribute. It moves with this loader."""
        if (rank, world, threads) not in self._replicas:
            replica = self._copy(shard=(rank, world), threads=threads)
            replica._ranks.disagreement = ""  # `distribute` has compared the workers already.
            self._move_replica(replica)
            self._replicas[rank, world, threads] = replica
        return self._replicas[rank, world, threads]

    def _move_replica(self, replica: Loader) -> None:
        if (step := self._cursor.upcoming_step()) is not None:
            replica.set_step(step)
        else:
            replica.load_state_dict(to_state(self._upcoming(), self._order()))

    def _order(self) -> dict[str, Any]:
        return describe_order(
            self._source, self._plan, self._options, streams=self._engine().streams()
        )

    def _wrap_loop(self, position: Position) -> Position:
        """Returns the position, as the start of a new loop if it lies past the end of its own."""
        within = self._epochs is not None and position.epochs_done < self._epochs
        return position if within else position._replace(epochs_done=0)

    def _upcoming(self) -> Position:
        """Returns where the next loop starts."""
        return self._cursor.upcoming()

    def _move_to(self, position: Position, step: int | None = None) -> None:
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
        build: Callable[[Any], Any],
        *,
        for_framework: bool = False,
        stops_at_last_batch: bool = False,
        prepare: Callable[[], None] = lambda: None,
    ) -> LoopIterator:
        """Returns an iterator over the next loop, which advances this loader's position.

        `build` makes a batch of the engine's outputs. `prepare` runs at the first read, and may
        still move the loader. `for_framework` says that Keras may shard the batches.
        """

        def begin(iterator: LoopIterator) -> tuple[_native.Loop, LoopProgress]:
            self._ranks.check(for_framework=for_framework)
            prepare()
            progress = self._cursor.begin_loop(iterator)
            return self._loop_at(progress.start, stops_at_last_batch=stops_at_last_batch), progress

        self._cursor.announce_loop()
        self._datasets_have_read(forget=True)
        return self._iterator(begin, build)

    def _iterator(self, begin: Begin, build: Callable[[Any], Any]) -> LoopIterator:
        threads = self._plan["threads"]
        return LoopIterator(begin, self._layout, build, decoders=self._decoders, threads=threads)

    def _loop_at(self, start: Position, *, stops_at_last_batch: bool) -> _native.Loop:
        """Starts a native loop. `stops_at_last_batch` is for a consumer that never reads past that
        batch, so the checks of an epoch must not wait for its end.
        """
        epochs = None if self._epochs is None else self._epochs - start.epochs_done
        loop = _native.Loop(self._engine(), (start.epoch, start.row), epochs)
        if stops_at_last_batch and epochs is not None:
            loop.check_epochs_at_last_batch()
        return loop


@redacts_errors
def expect_loader(loader: Any) -> Loader:
    """Returns `loader`, or raises TypeError if it is not a `Loader`."""
    if not isinstance(loader, Loader):
        raise TypeError(f"expected a Loader, as from fr.Loader(source, batch_size), not {loader!r}")
    return loader
