"""The lists that the function of a `take(fn)` has given to one loader."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from fastread._rows.chosen import Chosen, RowList

_MOST_EPOCHS = 10_000  # Whose count and hash are kept.
_MOST_BYTES = 2**27  # Of row numbers, beyond the latest two lists.


class EpochLists:
    """Calls the function once for each epoch, and keeps its lists for states and replays.

    The replicas of fr.tf.distribute share one, so any thread may use it.
    """

    def __init__(self, order: Chosen, seed: int) -> None:
        self.order, self._seed = order, seed
        self._known = OrderedDict[int, RowList]()
        self._whole = OrderedDict[int, RowList]()  # Those of `_known` that have their numbers.
        self._bytes = 0
        self._tried: tuple[int, RowList] | None = None  # For a replay, and never for a loop.
        self._lock = threading.RLock()

    def known(self, epoch: int) -> RowList | None:
        """Returns the epoch's list, which may lack its numbers, without calling the function."""
        return self._known.get(epoch)

    def expect(self, epoch: int, saved: RowList) -> None:
        """Has a loop that starts within the epoch refuse any other list than a state's."""
        with self._lock:
            if (own := self.known(epoch)) is None or own.digest != saved.digest:
                self._keep(epoch, RowList(saved.rows, saved.digest))

    def for_loop(self, epoch: int, row: int, compare: Callable[[int, str], None]) -> RowList:
        """Returns the list for a loop. `compare` checks a new list's hash against other ranks."""
        with self._lock:
            known = self.known(epoch)
            if known is not None and known.numbers is not None:
                return known
            listed = self.order.call(self._seed, epoch)
            if row and known is not None and listed.digest != known.digest:
                raise ValueError(
                    f"the state lies within epoch {epoch}, but take's function now gives other "
                    "indices for it; save the list with the checkpoint and have the function "
                    f"return it, or call set_epoch({epoch}) in place of load_state_dict to begin "
                    "the epoch anew"
                )
            compare(epoch, listed.digest)
            self._keep(epoch, listed)
            return listed

    def for_replay(self, epoch: int, delivered: RowList | None = None) -> RowList:
        """Returns the list that was `delivered`, or else the epoch's own.

        The function is called only for numbers that are not kept, and no loop gets that result.
        """
        with self._lock:
            known = delivered or self.known(epoch)
            if known is not None and known.numbers is not None:
                return known
            if self._tried is None or self._tried[0] != epoch:
                self._tried = epoch, self.order.call(self._seed, epoch)
            listed = self._tried[1]
            if known is not None and listed.digest != known.digest:
                self._tried = None
                raise ValueError(
                    f"the list of epoch {epoch} is not kept, and take's function now gives other "
                    "indices; restore the model as it was at the start of that epoch"
                )
            return listed

    def _keep(self, epoch: int, listed: RowList) -> None:
        self._drop_numbers(epoch)
        self._known[epoch] = listed
        self._known.move_to_end(epoch)
        if listed.numbers is not None:
            self._whole[epoch] = listed
            self._bytes += listed.numbers.array.nbytes
        if len(self._known) > _MOST_EPOCHS:
            self._drop_numbers(self._known.popitem(last=False)[0])
        while self._bytes > _MOST_BYTES and len(self._whole) > 2:
            self._drop_numbers(next(iter(self._whole)))

    def _drop_numbers(self, epoch: int) -> None:
        if (listed := self._whole.pop(epoch, None)) is not None:
            assert listed.numbers is not None
            self._bytes -= listed.numbers.array.nbytes
            listed.numbers = None
