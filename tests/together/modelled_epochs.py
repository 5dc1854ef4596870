"""The batches that a loader must give, by the rules of docs/formats.md."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import orders
from expected_rows import Batch, Expected, is_bad
from modelled_sources import BAD_ROW, Joined, Listed, Plain, Sample
from support import derive, drawn

_DEFAULT_WINDOW, _DEFAULT_INTERLEAVE = 100_000, 128


class RefusalError(Exception):
    """The loader must raise an error that matches this pattern."""


class Step(NamedTuple):
    batches: list[Batch]
    """One for each rank."""
    end: tuple[int, int]
    """The epoch and the row of the position after the step."""


def group_values(model):
    return [number * 7 % 5 for number in range(len(model.rows))]


def _leaves(order):
    if not isinstance(order, Joined):
        return [order]
    return [leaf for _, member in order.members for leaf in _leaves(member)]


def _grafted(tree, subtrees):
    if not isinstance(tree, tuple):
        return subtrees[tree]
    return _grafted(tree[0], subtrees), _grafted(tree[1], subtrees), *tree[2:]


class Epochs:
    """One source, as a loader with these options reads it."""

    def __init__(self, model, options):
        self.model, self.options = model, options
        self.seed, self.shuffle = options["seed"], options.get("shuffle", False)
        self.window = options.get("window", _DEFAULT_WINDOW)
        self.interleave = options.get("interleave", _DEFAULT_INTERLEAVE)
        can_stream = not model.zipped and "group_rows" not in options
        self.streams = can_stream and any(map(self._is_streamed, _leaves(model.order)))
        self._rows = functools.cache(self._rows_of_epoch)

    def size(self, epoch):
        return self.model.order.size or len(self._rows(epoch))

    def steps(self, epoch, row, end_epoch, batch_size, world):
        """Yields the steps from that position to the end of its loop."""
        epochs = range(epoch, end_epoch)
        runs = [
            [(each, at) for at in range(row if each == epoch else 0, self.size(each))]
            for each in epochs
        ]
        if self.options.get("remainder") == "carry":
            runs = [list(itertools.chain(*runs))]
        for positions in runs:
            counts = self._counts(len(positions), batch_size, world)
            if (
                positions
                and not self._counts(self.size(positions[0][0]), batch_size, world) + counts
            ):
                raise RefusalError("would drop all")
            streamed = None
            if self.streams and world > 1 and positions:
                streamed = self._streamed_ranks(*positions[0], batch_size, world)
            done = 0
            for own_counts in counts:
                batches = []
                for rank, count in enumerate(own_counts):
                    own, done = positions[done : done + count], done + count
                    numbers = [
                        next(streamed[rank]) if streamed else self._rows(e)[p] for e, p in own
                    ]
                    batches.append(self._batch(numbers, own, batch_size))
                last_epoch, last_row = positions[done - 1]
                if all(batch.rows for batch in batches):
                    yield Step(batches, (last_epoch, last_row + 1))
                elif world > 1:
                    raise RefusalError("every row of this rank")

    def _counts(self, left, batch_size, world):
        """Returns the rows of each rank in each step."""
        whole, steps = batch_size * world, []
        pads, drops = self.options.get("remainder") == "pad", self.options.get("drop_remainder")
        while left >= (whole if drops else 1):
            halves = whole < left < whole + world and not (pads or drops)
            rows = -(-left // 2) if halves else min(left, whole)
            if rows < world and not pads:
                raise RefusalError("ranks")
            steps.append([rows // world + (rank < rows % world) for rank in range(world)])
            left -= rows
        return steps

    def _batch(self, numbers, positions, batch_size):
        keys = [derive(derive(orders.epoch_key(self.seed, e), 3), at) for e, at in positions]
        rows = [Expected(self.model.rows[n], key) for n, key in zip(numbers, keys, strict=True)]
        good = [not is_bad(row.entries) for row in rows]
        policy = self.options.get("on_error", "raise")
        if policy == "skip":
            return Batch(list(itertools.compress(rows, good)), keys[0])
        if policy == "raise" and not all(good):
            raise RefusalError(BAD_ROW)

        def replacement(row):
            tries = (derive(derive(row.key, 2**64 - 2), n) * len(rows) >> 64 for n in range(16))
            return Expected(next((rows[at].entries for at in tries if good[at]), None), None, False)

        batch = [row if fine else replacement(row) for row, fine in zip(rows, good, strict=True)]
        if self.options.get("remainder") == "pad":
            repeated = itertools.cycle(batch or [Expected(None, None)])
            padding = itertools.islice(repeated, batch_size - len(batch))
            batch = batch + [row._replace(valid=False, padding=True) for row in padding]
        return Batch(batch, keys[0] if keys else None)

    def _is_streamed(self, leaf):
        if not isinstance(leaf, Plain) or leaf.files is None:
            return False
        return leaf.always_streamed or "window" in self.options

    def _rows_of_epoch(self, epoch):
        """Returns the row at each position, unless several ranks stream."""
        order, key = self.model.order, orders.epoch_key(self.seed, epoch)
        if isinstance(order, Joined) and (order.weights or (self.streams and self.shuffle)):
            rows = self._mixed(range(epoch * order.size, (epoch + 1) * order.size))
        elif self.streams and self.shuffle:
            rows = list(orders.streamed(order.files, key, self.window, self.interleave))
        else:
            rows = self._pass(order, self.seed, epoch)
        if "group_rows" not in self.options:
            return rows
        key = key if self.shuffle else orders.epoch_key(self.seed, 0)
        sizes = self.options["group_rows"], self.options["group_block"]
        return orders.grouped(rows, group_values(self.model), *sizes, key)

    def _pass(self, order, seed, epoch):
        """Returns one epoch of a source that has random access, and is no mix."""
        if isinstance(order, Sample):
            return drawn(order.weights, order.size, seed, epoch)
        if isinstance(order, Listed):
            rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch,)))
            rows = order.function(epoch, rng).tolist()
        else:
            rows = list(range(order.size))
        if not self.shuffle:
            return rows
        key = derive(orders.epoch_key(seed, epoch), 0)
        return [rows[orders.permute(len(rows), key, at)] for at in range(len(rows))]

    def _streamed_ranks(self, epoch, row, batch_size, world):
        """Returns an iterator over each rank's rows from that position on."""
        order = self.model.order
        counts = self._counts(order.size, batch_size, world)
        totals = np.sum(counts, axis=0).tolist()
        done = [0] * world
        for step in counts:
            done = np.add(done, step).tolist() if sum(done) < row else done
        ranks = []
        for rank in range(world):
            first = sum(totals[:rank])
            if not self.shuffle:
                rows = self._rows(epoch)[first : first + totals[rank]]
            elif isinstance(order, Joined):
                first += epoch * order.size
                rows = self._mixed(range(first, first + totals[rank]))
            else:
                key, sizes = orders.epoch_key(self.seed, epoch), (self.window, self.interleave)
                rows = list(orders.streamed_shard(order.files, key, *sizes, rank, totals))
            ranks.append(iter(rows[done[rank] :]))
        return ranks

    def _tree(self, order, first, sources):
        """Returns the tree of a mix, and adds each source with its first row to `sources`."""
        if isinstance(order, Joined) and (order.weights or (self.streams and self.shuffle)):
            members = list(_spliced(order, first))
            weights = order.weights or [member.size for _, member in members]
            subtrees = [self._tree(member, at, sources) for at, member in members]
            return _grafted(orders.mix_tree(weights), subtrees)
        sources.append((first, order))
        return len(sources) - 1

    def _mixed(self, positions):
        """Returns the rows at a run of the positions of all epochs."""
        sources = []
        tree = self._tree(self.model.order, 0, sources)
        runs = []
        for number, (first, order) in enumerate(sources):
            ends = positions.start, positions.stop, self.window, self.interleave
            begin, end, *shares = (orders.mix_count(tree, number, n) for n in ends)
            seed, rows = orders.mix_seed(self.seed, number), []
            for lap in range(begin // order.size, -(-end // order.size)):
                run = max(begin - lap * order.size, 0), min(end - lap * order.size, order.size)
                if self.streams and self.shuffle and self._is_streamed(order):
                    key, sizes = orders.epoch_key(seed, lap), (max(n, 1) for n in shares)
                    rows += orders.streamed_pass(order.files, key, *run, *sizes)
                else:
                    rows += self._pass(order, seed, lap)[slice(*run)]
            runs.append(iter([first + row for row in rows]))
        return [next(runs[orders.mix_source(tree, at)[0]]) for at in positions]


def _spliced(order, first):
    """Yields the members of a mix or a concat. A concat within a concat gives its own."""
    for at, member in order.members:
        if order.weights is None and isinstance(member, Joined):
            yield from _spliced(member, first + at)
        else:
            yield first + at, member
