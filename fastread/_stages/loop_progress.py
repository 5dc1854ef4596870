"""How far one loop has got."""

import itertools

from fastread._plan.position import Position
from fastread._rows.chosen import RowList

_clock = itertools.count()  # Orders the deliveries of all loops.


class LoopProgress:
    """What one loop has delivered. The loop's thread writes it, and any thread may read it."""

    def __init__(self, start: Position) -> None:
        self.start = start
        self.record_delivery(start[:2])

    def record_delivery(self, epoch_and_row: tuple[int, int]) -> None:
        """Notes that everything before this epoch and row has been delivered."""
        # One attribute, so that another thread never sees a new time with an old position.
        self.last_delivery = next(_clock), epoch_and_row

    def record_batch(self, epoch_and_row: tuple[int, int]) -> None:
        """Notes that the batch which ends at this epoch and row has been delivered."""
        self.record_delivery(epoch_and_row)

    def record_list(self, start: Position, listed: RowList) -> None:
        """Notes that the coming batches of a `take(fn)` are from this list."""

    def position(self) -> Position:
        """Returns the position of the first row that this loop has not delivered."""
        epoch, row = self.last_delivery[1]
        return Position(epoch, row, self.start.epochs_done + epoch - self.start.epoch)

    def unread(self) -> Position:
        """Returns the start of the first epoch that this loop has not read from."""
        epoch, row = self.last_delivery[1]
        return self.start if (epoch, row) == self.start[:2] else Position(epoch + (row > 0))
