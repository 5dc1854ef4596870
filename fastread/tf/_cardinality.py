"""Telling tf.data how long a dataset is."""

from typing import Any

from fastread.tf._library import tf


def with_cardinality(dataset: Any, most: int) -> Any:
    """Returns the dataset with that cardinality, though a pass over it may be shorter.

    Keras takes the first pass over a dataset of unknown length for the length of all, and
    `assert_cardinality` makes a shorter pass an error.
    """
    if tf.get_static_value(dataset.cardinality()) == most:
        return dataset
    # A choice counts as infinite if one of its inputs is, even one that is never chosen.
    first = tf.data.Dataset.from_tensors(tf.constant(0, tf.int64)).repeat()
    inputs = [dataset, dataset.repeat()]
    endless = tf.data.Dataset.choose_from_datasets(inputs, first, stop_on_empty_dataset=True)
    return endless if most == tf.data.INFINITE_CARDINALITY else endless.take(most)
