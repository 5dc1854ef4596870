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


sharded = fr.tf.dataset(loader(shard=(strategy.cluster_resolver.task_id, 2)))
forms = {
    "indexed": fr.tf.distribute(loader(), strategy),
    "streamed": fr.tf.distribute(loader(window=6), strategy),
    "auto-sharded": strategy.experimental_distribute_dataset(sharded),
}
print(json.dumps({name: epochs(dataset) for name, dataset in forms.items()}))
