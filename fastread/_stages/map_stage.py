"""The stage that runs the user's function on each row."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from fastread._base.notes import noted
from fastread._layout.layout import Layout
from fastread._stages.pool_stage import PoolStage
from fastread._stages.stacking import MappedRow, stack_rows
from fastread._stages.stage import Outputs

# A row's arrays, each as a batch of one; the seed of its generator; and its file and record.
EngineRow = tuple[Any, int, bytes]


def rows_of(outputs: Outputs) -> list[EngineRow]:
    """Splits the outputs of `Layout.columns` for a source with a map into rows."""
    *lists, seeds, places = outputs
    return list(zip(zip(*lists, strict=True), seeds.tolist(), places, strict=True))


def map_row(layout: Layout, row: EngineRow) -> MappedRow:
    """Calls the function. An exception from it gains a note that names the row."""
    outputs, key, place = row[0], row[1], row[2].decode()
    inputs = layout.first_values(outputs)
    try:
        return MappedRow(
            layout.nest(inputs, np.random.Generator(np.random.PCG64(key))), place, inputs
        )
    except Exception as error:
        raise noted(error, "map's function", place)  # noqa: B904


class MapStage(PoolStage):
    """Gives the batch of the function's results, which it computes on a pool of threads."""

    name = "map"
    depth = 3

    def __init__(self, layout: Layout, threads: int) -> None:
        super().__init__()
        self._layout, self._threads = layout, threads
        self._pool = ThreadPoolExecutor(threads, "fastread-map")

    def start(self, outputs: Outputs) -> Future[Any]:
        runs = self.start_rows(outputs)
        # This task waits only for tasks that are ahead of it in the pool's queue.
        return self._pool.submit(self._stack, runs)

    def start_rows(self, outputs: Outputs) -> list[Future[list[MappedRow]]]:
        """Begins to map a batch's rows, in a run for each thread. `cancel` makes runs short."""
        rows = rows_of(outputs)
        size = -(-len(rows) // self._threads)
        return [
            self._pool.submit(self._map, rows[at : at + size]) for at in range(0, len(rows), size)
        ]

    def close(self, jobs: list[Future[Any]]) -> None:
        self._pool.shutdown(wait=False)

    def _map(self, rows: list[EngineRow]) -> list[MappedRow]:
        return [map_row(self._layout, row) for row in rows if not self._cancelled]

    def _stack(self, runs: list[Future[list[MappedRow]]]) -> Any:
        rows = [row for run in runs for row in run.result()]
        return None if self._cancelled else stack_rows(self._layout, rows)
