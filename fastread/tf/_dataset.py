"""A loader as a tf.data.Dataset."""

from typing import Any

from fastread import _native
from fastread._base.call_stack import callers
from fastread._base.checks import flag
from fastread._base.lazy import lazy
from fastread._base.redaction import redacts_errors
from fastread._loading.loader import Loader, expect_loader
from fastread._loading.rank_check import expect_not_sharded_again
from fastread._rows.table_rows import TableRows
from fastread._trainers.keras_fit import FitFollower
from fastread.tf._cardinality import with_cardinality
from fastread.tf._graph import DatasetOps
from fastread.tf._in_order import HAS_SYNCHRONOUS_MAP, map_in_order, no_autograph
from fastread.tf._iterator import EagerIterator, without_autotuning
from fastread.tf._library import tf
from fastread.tf._native_stream import native_stream
from fastread.tf._tensors import has_rows, output_dtypes, to_batch
from fastread.tf._through_python import collated_batches, flat_outputs, mapped_batches


@redacts_errors
def dataset(loader: Loader, *, reshuffle_each_iteration: bool = True) -> Any:
    """Returns a `tf.data.Dataset` of the loader's batches, fed by a native op.

    Each iterator takes fresh epochs at its first read, after those of all the loader's datasets.
    The first starts at the loader's position, and so does the next after the loader is moved. With
    `reshuffle_each_iteration=False`, all start where the loader stands now. That form, and the one
    of a loader with `epochs=None`, can be checkpointed unless the loader streams.

    The cardinality is known if the files have been counted, as by `len(loader)`. They are counted
    here wherever the dataset needs that. It is an upper bound for an iterator that is resumed, or
    that skips bad rows.

    A `map`, `collate` or `take(fn)` goes through Python, and so do images with `device="gpu"`,
    which are copied back to the host. For those, use `fr.tf.batches`. After `set_source`, the
    dataset raises, and must be built again.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64()})
    >>> batches = fr.tf.dataset(fr.Loader(source, 5, shuffle=True, drop_remainder=True))
    >>> len(batches), batches.element_spec["label"].shape
    (2, TensorShape([5]))
    """
    fresh = flag("reshuffle_each_iteration", reshuffle_each_iteration)
    expect_loader(loader)._reading.ranks.check(for_framework=True)
    if any(callers("tensorflow.python.saved_model", "save_and_return_nodes")):
        _expect_exportable(loader, "a SavedModel")
    steps = _steps_if_counted(loader, fresh=fresh)
    if steps == 0 and loader.epochs is None:
        raise ValueError(
            "epochs=None needs at least one batch, but an epoch of this loader has none; check the "
            "files"
        )
    _native.note_dataset(loader._id, loader._upcoming())
    batches = _sized(_batches(loader, steps, fresh=fresh), loader, steps, fresh=fresh)
    if loader.shard[1] > 1:  # tf.distribute would shard it again, and lose the rest.
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        batches = batches.with_options(options)
    if loader._reading.lists:  # Prefetching would call take's function before its epoch.
        options = tf.data.Options()
        options.experimental_optimization.inject_prefetch = False
        batches = batches.with_options(options)
    follower = FitFollower(loader, tf_data=True, fixed=not fresh)
    return _LoaderDataset(batches, loader, follower, loader._id, native=not _needs_python(loader))


class _LoaderDataset(tf.data.Dataset):  # type: ignore[misc]
    """Wraps a dataset, and moves its loader when Keras's `fit` starts or resumes.

    `map`, `prefetch`, `with_options` and an endless `repeat` keep the wrapper, since they keep the
    batches one for one. Any other transformation gives an ordinary dataset. `native` says that the
    engine does all the work of `batches`.
    """

    def __init__(
        self, batches: Any, loader: Loader, follower: FitFollower, loader_id: int, *, native: bool
    ) -> None:
        self._batches, self._native = batches, native
        # While the loader lives, the ops use its engine, which has its files open and counted.
        self._loader, self._loader_id = loader, loader_id
        self._follower = follower
        super().__init__(batches._variant_tensor)

    def __iter__(self) -> Any:
        _native.expect_more_passes(self._loader_id)
        self._follower.follow(self)
        if not tf.executing_eagerly():
            return super().__iter__()
        # The options must reach no transformation that is added later, so only iterators get them.
        # Without a synchronous map, tf.data may add no prefetch that a fixed one could replace.
        return EagerIterator(self._untuned if self._native and HAS_SYNCHRONOUS_MAP else self)

    @lazy
    def _untuned(self) -> Any:
        return self._following(without_autotuning(self._batches))

    def cardinality(self) -> Any:
        self._follower.follow(self)
        return super().cardinality()

    @property
    def element_spec(self) -> Any:
        return self._batches.element_spec

    def map(self, *args: Any, **options: Any) -> Any:
        return self._following(super().map(*args, **options))

    def prefetch(self, *args: Any, **options: Any) -> Any:
        return self._following(super().prefetch(*args, **options))

    def with_options(self, *args: Any, **options: Any) -> Any:
        return self._following(super().with_options(*args, **options))

    def repeat(self, count: Any = None, name: str | None = None) -> Any:
        repeated = super().repeat(count, name)
        return self._following(repeated) if count is None else repeated

    def rebatch(self, *args: Any, **options: Any) -> Any:
        """Checks for double sharding here, since Keras rebatches just before it shards."""
        if self._loader.shard[1] > 1:
            expect_not_sharded_again()
        return super().rebatch(*args, **options)

    def options(self) -> Any:
        if any(callers("tensorflow", "_register_dataset")):
            _expect_exportable(self._loader, "the tf.data service")
        return super().options()

    def _trace_variant_creation(self) -> Any:
        _expect_exportable(self._loader, "a SavedModel")
        return super()._trace_variant_creation()

    def _following(self, batches: Any) -> Any:
        return _LoaderDataset(batches, self._loader, self._follower, self._loader_id, native=False)

    def _inputs(self) -> list[Any]:
        return [self._batches]


def _expect_exportable(loader: Loader, target: str) -> None:
    """Raises ValueError for a table. Where TensorFlow asks nothing here, the engine does later."""
    stored = (getattr(files, "table", files) for files in loader.source._file_sets())
    if any(isinstance(rows, TableRows) and not rows.embedded for rows in stored):
        raise ValueError(
            f"a table lives only in the process that made it, so it cannot go into {target}; "
            "write the rows to files with fr.Writer, and read those"
        )


def _steps_if_counted(loader: Loader, *, fresh: bool) -> int | None:
    """Returns the steps in an epoch, or `None` if the dataset can do without counting the files."""
    if not loader._reading.is_sized:
        return None
    start, endless, plan = loader._upcoming(), loader.epochs is None, loader._plan
    by_index = not loader._engine().streams() and (plan["shuffle"] or endless or not fresh)
    # Keras takes the length of an uncounted dataset's first pass for that of all.
    uneven = start.row or start.epochs_done or (plan["shuffle"] and plan["on_error"] == "skip")
    needed = by_index or (uneven and not endless) or plan["remainder"] == "carry"
    return loader.steps_per_epoch if needed or loader.source._reader.counted() else None


def _all_full(loader: Loader) -> bool:
    """Says whether every batch has `batch_size` rows."""
    plan = loader._plan
    if plan["remainder"]:
        return plan["remainder"] == "pad" or loader.epochs is None
    return bool(plan["drop_remainder"] and plan["on_error"] != "skip")


def _needs_python(loader: Loader) -> bool:
    layout = loader._reading.layout
    return bool(layout.collate or layout.mapped or layout.gpu_images or loader._reading.lists)


def _batches(loader: Loader, steps: int | None, *, fresh: bool) -> Any:
    layout = loader._reading.layout
    dtypes = output_dtypes(layout)
    skips = loader._plan["on_error"] == "skip"
    rows = loader.batch_size if _all_full(loader) else None

    def batch(*outputs: Any) -> Any:
        return to_batch(layout, outputs, rows)

    if layout.collate:
        return collated_batches(loader, fresh=fresh)
    if layout.mapped:
        return mapped_batches(loader, rows, fresh=fresh)
    if _needs_python(loader):
        return map_in_order(flat_outputs(loader, dtypes, fresh=fresh), batch)
    dataset_ops = DatasetOps(loader, steps)
    if steps is None or loader._engine().streams():
        return native_stream(
            dataset_ops.open_pass if fresh else dataset_ops.open_fixed, dtypes, batch
        )
    batches = (dataset_ops.indexed_passes if fresh else dataset_ops.indexed_fixed)(dtypes, batch)
    return batches.filter(no_autograph(has_rows)) if skips else batches


def _sized(batches: Any, loader: Loader, steps: int | None, *, fresh: bool) -> Any:
    """Gives the dataset its cardinality. Only a fresh one's passes differ in length."""
    if loader.epochs is None:
        count = int(tf.data.INFINITE_CARDINALITY)
    elif steps is None or (not fresh and loader._plan["on_error"] == "skip"):
        return batches
    elif fresh:
        count = len(loader)
    else:
        first, stop = loader._reading.steps_of_loop(loader._upcoming())
        count = stop - first
    if fresh:
        return with_cardinality(batches, count)
    known = tf.get_static_value(batches.cardinality()) == count
    return batches if known else batches.apply(tf.data.experimental.assert_cardinality(count))
