"""One worker of a MultiWorkerMirroredStrategy. It prints the batches of each of its replicas."""

import json
import sys

import tensorflow as tf

import fastread as fr

strategy = tf.distribute.MultiWorkerMirroredStrategy()


@tf.function(reduce_retracing=True)
def step(batch):
    """It waits for the other worker, so unequal step counts would hang."""
    return strategy.reduce("SUM", strategy.run(tf.reduce_sum, (batch,)), None)


def epochs(dataset):
    found = []
    for _ in range(2):
        batches, total = [], 0
        for batch in dataset:
            total += int(step(batch))
            batches += [
                part.numpy().tolist() for part in strategy.experimental_local_results(batch)
            ]
        found.append({"batches": batches, "total": total})
    return found


def loader(**options):
    return fr.Loader(fr.tfrecords(sys.argv[1], fr.Int64(key="n")), 4, shuffle=True, **options)


rank = strategy.cluster_resolver.task_id
for build in (
    lambda: fr.tf.distribute(loader(seed=rank), strategy),
    lambda: fr.tf.dataset(loader(seed=rank, shard=(rank, 2))),
):
    try:
        build()
    except ValueError as error:
        assert "same seed" in str(error)  # noqa: PT017
    else:
        sys.exit("ranks with different seeds were let through")


def mixed(many):
    files = tf.data.Dataset.list_files(f"{sys.argv[1]}/*")
    feature = {"n": tf.io.FixedLenFeature([], tf.int64)}
    rows = tf.data.TFRecordDataset(files).map(lambda r: tf.io.parse_single_example(r, feature)["n"])
    mix = fr.tf.shuffle_batch(8, min_after_dequeue=9, enqueue_many=many)
    return strategy.experimental_distribute_dataset((rows.batch(5) if many else rows).apply(mix))


sharded = fr.tf.dataset(loader(shard=(rank, 2)))
forms = {
    "indexed": fr.tf.distribute(loader(), strategy),
    "streamed": fr.tf.distribute(loader(window=6), strategy),
    "auto-sharded": strategy.experimental_distribute_dataset(sharded),
    "auto-sharded whole": strategy.experimental_distribute_dataset(fr.tf.dataset(loader())),
    "auto-sharded pool": mixed(False),
    "auto-sharded pool of batches": mixed(True),
}
print(json.dumps({name: epochs(dataset) for name, dataset in forms.items()}))
