"""The native ops of a dataset, and where each pass over it starts."""

import secrets
import zlib
from typing import Any

from fastread._layout.graph_columns import columns_for_graph
from fastread._loading.grouping import order_for_graph
from fastread._loading.loader import Loader
from fastread._plan import encode_plan
from fastread._rows.graph_sources import sources_for_graph
from fastread.tf._in_order import map_in_order, no_autograph
from fastread.tf._library import ops, tf


class DatasetOps:
    """Builds the ops of one dataset.

    A pass is what one iterator reads. A fixed dataset starts every pass where the loader stands
    now; any other gives each pass fresh epochs.
    """

    def __init__(self, loader: Loader, steps: int | None) -> None:
        self._loader = loader
        self._start = start = loader._upcoming()
        self._epochs = loader.epochs or -1
        self._carries = loader._plan["remainder"] == "carry"
        self._position = {
            "loader": loader._id,
            "resume_epoch": start.epoch,
            "resume_row": start.row,
        }
        self._pass = {
            **self._position,
            "epochs": self._epochs,
            "epochs_done": start.epochs_done,
            "whole_only": int(steps is None and loader.epochs is not None),
        }
        sources = sources_for_graph(loader._reading.row_sets)
        rows = None if steps is None else len(loader.source)
        columns = columns_for_graph(loader._plan["columns"], loader._reading.row_sets)
        order = order_for_graph(loader._plan["order"])
        plan = encode_plan(
            {**loader._plan, "source": sources, "columns": columns, "order": order, "rows": rows}
        )
        # TensorFlow copies attributes many times for each iterator, and file lists can be long.
        self._reading = {**self._position, "plan": zlib.compress(plan, 1)}

    def open_fixed(self) -> Any:
        """Returns the handle of a streamed loop."""
        first = self._start.epoch - self._start.epochs_done
        return ops.fastread_open(first, epochs=self._epochs, **self._reading)

    def open_pass(self) -> Any:
        """Returns the handle of a streamed loop over the next pass."""
        epoch, row, done = ops.fastread_begin_pass(**self._pass)
        return ops.fastread_open_pass(
            epoch - done, epoch, row, epochs=self._epochs, **self._reading
        )

    def indexed_fixed(self, dtypes: list[Any], batch: Any) -> Any:
        """Returns a dataset of `batch(*outputs)`, by step number."""
        numbers = tf.data.Dataset.range(*self._loader._reading.steps_of_loop(self._start))
        done = self._start.epochs_done if self._carries else 0
        attributes = {**self._reading, "dtypes": dtypes, "epochs_done": done}
        return map_in_order(numbers, lambda step: batch(*ops.fastread_batch_at(step, **attributes)))

    def indexed_passes(self, dtypes: list[Any], batch: Any) -> Any:
        """Returns a dataset of `batch(*outputs)`, whose iterators each take the next pass."""

        def one_pass(epoch: Any, row: Any, done: Any) -> Any:
            def batch_at(step: Any) -> Any:
                attributes = {**self._reading, "dtypes": dtypes}
                if self._carries:
                    return batch(
                        *ops.fastread_batch_of_carried_pass(step, epoch, row, done, **attributes)
                    )
                return batch(*ops.fastread_batch_of_pass(step, epoch, row, **attributes))

            return map_in_order(self._steps_of_pass(epoch, row, done), batch_at)

        # Keras makes iterators that it never reads, and these run only for those that are.
        return self._starts().flat_map(no_autograph(one_pass))

    def _starts(self) -> Any:
        """A dataset of one element: where this iterator's pass starts."""

        def scalars(start: Any) -> Any:
            return tuple(tf.reshape(number, []) for number in start)

        once = tf.data.Dataset.range(1)
        if self._epochs > 0:
            return map_in_order(once, lambda _: scalars(ops.fastread_begin_pass(**self._pass)))
        # A checkpoint takes no stateful op, but does keep the state of a dataset of random numbers.
        own = secrets.randbits(63)
        tokens = tf.data.Dataset.random(own, rerandomize_each_iteration=True)
        # A tf.function makes that dataset again at each call, with the same numbers.
        call = tf.reshape(ops.fastread_count_iterator(dataset=own), [])
        return map_in_order(
            tf.data.Dataset.zip((once, tokens)),
            lambda _, token: scalars(ops.fastread_pass_of_token(token + call, **self._pass)),
        )

    def _steps_of_pass(self, epoch: Any, row: Any, done: Any) -> Any:
        """Returns a dataset of the numbers of the steps in the pass that starts there."""
        options = ("batch_size", "world", "drop_remainder")
        batching: dict[str, Any] = {name: int(self._loader._plan[name]) for name in options}
        batching["remainder"] = self._loader._plan["remainder"] or ""
        ends = ops.fastread_steps_of_pass(
            epoch, row, done, rows=len(self._loader.source), epochs=self._epochs, **batching
        )
        return tf.data.Dataset.range(*(tf.reshape(end, []) for end in ends))
