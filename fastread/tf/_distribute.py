"""A loader under tf.distribute."""

from typing import Any

from fastread import _native
from fastread._loading.loader import Loader, expect_loader
from fastread.tf._cardinality import with_cardinality
from fastread.tf._dataset import dataset
from fastread.tf._library import tf


def distribute(loader: Loader, strategy: Any, *, reshuffle_each_iteration: bool = True) -> Any:
    """Returns a distributed dataset in which each worker reads only its own replicas' rows.

    Each replica is one rank of a shard, so the loader's `batch_size` is per replica, and all take
    the same number of steps, with no empty batch. It starts at the loader's position.

    >>> loader = fr.Loader(fr.tfrecords("train.tfrecord", fr.Int64(key="label")), 4)
    >>> [len(batch) for batch in fr.tf.distribute(loader, tf.distribute.get_strategy())]
    [4, 4, 2]
    """
    if expect_loader(loader).shard != (0, 1):
        raise ValueError("distribute shards the loader itself; make it without shard=")

    def make(context: Any) -> Any:
        world = context.num_replicas_in_sync
        own = world // context.num_input_pipelines
        if not own:
            raise ValueError(
                "this strategy's workers do not step together; give each a Loader with shard="
            )
        if context.num_input_pipelines > 1:
            loader._reading.ranks.compare(context.input_pipeline_id, context.num_input_pipelines)
        threads = -(-(loader._plan["threads"] or _native.usable_cpus()) // own)
        datasets = [
            dataset(
                loader._replica(context.input_pipeline_id * own + replica, world, threads),
                reshuffle_each_iteration=reshuffle_each_iteration,
            )
            for replica in range(own)
        ]
        return datasets[0] if own == 1 else _in_turn(datasets)

    return strategy.distribute_datasets_from_function(make)


def _in_turn(datasets: list[Any]) -> Any:
    turns = tf.data.Dataset.range(len(datasets)).repeat()
    batches = tf.data.Dataset.choose_from_datasets(datasets, turns, stop_on_empty_dataset=False)
    steps = int(datasets[0].cardinality())
    if steps == tf.data.UNKNOWN_CARDINALITY:
        return batches
    total = steps if steps == tf.data.INFINITE_CARDINALITY else steps * len(datasets)
    return with_cardinality(batches, total)
