"""The cases for TensorFlow, Keras and PyTorch."""

from collections.abc import Callable
from typing import Any

import fastread as fr
from bench.growth.case import BOTH, case, drain
from bench.growth.inputs import joined, numbers, picture, wide_source, with_table


def in_tensorflow(make: Callable[[int], fr.Source]) -> Callable[[int], fr.Source]:
    """Starts TensorFlow's runtime too, which no case should be charged for."""

    def started(size: int) -> fr.Source:
        first_of_dataset(numbers(4))
        return make(size)

    return started


def first_of_dataset(source: fr.Source) -> Any:
    return next(iter(fr.tf.dataset(fr.Loader(source, 8, shuffle=True))))


def distributed(source: fr.Source) -> None:
    import tensorflow as tf

    drain(fr.tf.distribute(fr.Loader(source, 4096), tf.distribute.get_strategy()))


def shuffled_again(source: fr.Source) -> None:
    shuffle = fr.tf.shuffle_batch(1024, min_after_dequeue=len(source) // 2, enqueue_many=True)
    drain(fr.tf.dataset(fr.Loader(source, 1024)).apply(shuffle))


def add_framework_cases() -> None:
    def tf_case(name: str, size: int, unit: str, make: Any, use: Any, flat: str = "") -> None:
        case(name, size, unit, in_tensorflow(make), use, flat, "tensorflow")

    tf_case("tf.dataset, wide", 500, "features", wide_source, first_of_dataset)
    tf_case("tf.dataset, concat", 300, "sources", joined, first_of_dataset)
    tf_case("tf.dataset, columns=", 5000, "rows", with_table, first_of_dataset)
    tf_case(
        "tf.dataset, take of columns=",
        2000,
        "rows",
        lambda n: with_table(n).take(range(10)),
        first_of_dataset,
        BOTH,
    )
    tf_case(
        "tf.batches",
        50_000,
        "rows",
        numbers,
        lambda s: drain(fr.tf.batches(fr.Loader(s, 256))),
        "memory",
    )
    tf_case(
        "tf.decode_image",
        2000,
        "images",
        lambda n: [picture()] * n,
        lambda each: fr.tf.decode_image(each, fr.Image(4)),
    )
    tf_case("tf.distribute", 50_000, "rows", numbers, distributed)
    tf_case(
        "keras.dataset",
        50_000,
        "rows",
        numbers,
        lambda s: drain(fr.keras.dataset(fr.Loader(s, 256)).get_numpy_iterator()),
        "memory",
    )
    tf_case("tf.shuffle_batch", 50_000, "rows", numbers, shuffled_again)
    case(
        "torch.dataset, wide",
        500,
        "features",
        wide_source,
        lambda s: drain(fr.torch.dataset(fr.Loader(s, 256))),
        module="torch",
    )
