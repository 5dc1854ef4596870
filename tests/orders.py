"""The orders of docs/formats.md, written out again in plain Python."""

import collections
import heapq
import itertools

import numpy as np
from support import derive, mix


def permute(size, key, x):
    bits = max(8, (size - 1).bit_length())
    lows, highs = 2 ** (bits // 2), 2 ** (bits - bits // 2)
    while True:
        high, low = divmod(x, lows)
        for step in (0, 2, 4):
            low = (low + mix(high + derive(key, step))) % lows
            high = (high + mix(low + derive(key, step + 1))) % highs
        if (x := high * lows + low) < size:
            return x


def epoch_key(seed, epoch):
    return derive(derive(seed, 0), epoch)


def shuffled_files(counts, key):
    """Returns the rows of each file, in the epoch's order of files."""
    starts = np.cumsum([0, *counts])
    order = [permute(len(counts), derive(key, 1), n) for n in range(len(counts))]
    return [range(starts[file], starts[file + 1]) for file in order]


def interleaved(files, width, on_end=lambda file: None):
    lanes = [(file, iter(file)) for file in files]
    lanes, waiting, turn = lanes[:width], lanes[width:], 0
    while lanes:
        turn = turn if turn < len(lanes) else 0
        if (row := next(lanes[turn][1], None)) is None:
            on_end(lanes[turn][0])
            lanes[turn : turn + 1], waiting = waiting[:1], waiting[1:]
        else:
            yield row
            turn += 1


def through_buffer(rows, key, window, first_draw=0):
    rows, held = collections.deque(rows), []
    for n in range(first_draw, first_draw + len(rows)):
        while rows and len(held) < window:
            held.append(rows.popleft())
        at = derive(key, n) * len(held) >> 64
        held[at], held[-1] = held[-1], held[at]
        yield held.pop()


def through_window(files, window_key, window, width=128):
    return through_buffer(interleaved(files, width), window_key, window)


def streamed(counts, key, window, width=128):
    return through_window(shuffled_files(counts, key), derive(key, 2), window, width)


def streamed_shard(counts, key, window, width, rank, rows_of_ranks):
    """`rows_of_ranks` is how many rows each rank's steps hold."""
    rows = [(file, row) for file, own in enumerate(shuffled_files(counts, key)) for row in own]
    laps = [((lap, file), row) for lap in range(2) for file, row in rows]
    first = (derive(derive(key, 1), 2**64 - 2) * len(rows) >> 64) + sum(rows_of_ranks[:rank])
    runs = itertools.groupby(laps[first : first + rows_of_ranks[rank]], key=lambda pair: pair[0])
    pieces = [[row for _, row in run] for _, run in runs]
    return through_window(pieces, derive(derive(key, 2), 2**64 - 2 - rank), window, width)


def in_rounds(files, stored_bytes, key, window, width):
    """The default window, where it has room for `window` rows. `stored_bytes` takes a file."""
    ended, rounds, length = [], [[]], 400_000
    for row in interleaved(files, width, ended.append):
        rounds[-1].append(row)
        if records := sum(map(len, ended)):
            mean = max(sum(map(stored_bytes, ended)) // records, 1)
            length = min(max(2**31 // mean, 16), 400_000)
        if len(rounds[-1]) >= length:
            rounds.append([])
    firsts = np.cumsum([0, *map(len, rounds)]).tolist()
    pairs = zip(rounds, firsts, strict=False)
    return [row for rows, first in pairs for row in through_buffer(rows, key, window, first)]


def mix_tree(weights):
    """Returns a source's number, or (left, right, left's weight, whole weight)."""
    heap = [(weight, n, n) for n, weight in enumerate(weights) if weight]
    heapq.heapify(heap)
    for age in range(len(weights), len(weights) + len(heap) - 1):
        (a, _, left), (b, _, right) = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, (a + b, age, (left, right, a, a + b)))
    return heap[0][2]


def mix_source(tree, position):
    """Returns the source at a position of all epochs, and how many rows it has given before."""
    while isinstance(tree, tuple):
        left, right, share, whole = tree
        before, after = ((n * share + whole // 2) // whole for n in (position, position + 1))
        tree, position = (left, before) if after > before else (right, position - before)
    return tree, position


def mix_seed(seed, source):
    return derive(derive(epoch_key(seed, 0), 5), source)


def mixed(lengths, weights, positions, seed=None):
    """Returns (source, row) at each position of all epochs. `weights` are whole numbers.

    With a `seed`, the loader shuffles.
    """
    tree, pairs = mix_tree(weights), []
    for position in positions:
        source, count = mix_source(tree, position)
        lap, row = divmod(count, lengths[source])
        if seed is not None:
            key = derive(epoch_key(mix_seed(seed, source), lap % 2**64), 0)
            row = permute(lengths[source], key, row)
        pairs.append((source, row))
    return pairs


def mix_count(tree, source, position):
    """Returns how many of the positions before this one go to the source."""
    if not isinstance(tree, tuple):
        return position if tree == source else 0
    left, right, share, whole = tree
    before = (position * share + whole // 2) // whole
    return mix_count(left, source, before) + mix_count(right, source, position - before)


def streamed_pass(counts, key, begin, end, window, width):
    """Rows [begin, end) of one shuffled pass over a source of a mix."""
    files = shuffled_files(counts, key)
    if end - begin < sum(counts):
        laps = [((lap, n), row) for lap in range(2) for n, own in enumerate(files) for row in own]
        first = derive(derive(key, 1), 2**64 - 2) * sum(counts) >> 64
        runs = itertools.groupby(laps[first + begin : first + end], key=lambda pair: pair[0])
        files = [[row for _, row in run] for _, run in runs]
    return through_window(files, derive(derive(key, 2), begin), window, width)


def streamed_mix(sources, weights, positions, seed, window, width):
    """Returns (source, row) for one rank's run of positions, in a shuffle.

    A streamed source is a list of its files' counts, and any other is its length.
    """
    tree, streams = mix_tree(weights), {}
    for source, counts in enumerate(sources):
        if isinstance(counts, list):
            ends = (positions.start, positions.stop, window, width)
            begin, end, *shares = (mix_count(tree, source, n) for n in ends)
            size, rows = sum(counts), []
            for lap in range(begin // size, -(-end // size)):
                run = max(begin - lap * size, 0), min(end - lap * size, size)
                key = epoch_key(mix_seed(seed, source), lap % 2**64)
                rows += streamed_pass(counts, key, *run, *(max(n, 1) for n in shares))
            streams[source] = iter(rows)
    lengths = [sum(each) if isinstance(each, list) else each for each in sources]
    pairs = mixed(lengths, weights, positions, seed)
    return [(source, next(streams[source]) if source in streams else row) for source, row in pairs]


def grouped(rows, values, run, block, key):
    """Returns an epoch's `rows` under group_by. `key` is the epoch's."""
    out = []
    for number, first in enumerate(range(0, len(rows), run)):
        own = derive(derive(key, 8), number)
        ranked = sorted(rows[first : first + run], key=lambda row: values[row])
        full, short = divmod(len(ranked), block)
        cut = (derive(own, 0) * (full + 1) >> 64) * block
        tail, rest = ranked[cut : cut + short], ranked[:cut] + ranked[cut + short :]
        starts = [permute(full, derive(own, 1), place) * block for place in range(full)]
        blocks = [rest[start : start + block] for start in starts] + [tail] * bool(tail)
        for place, each in enumerate(blocks):
            turn, parts = derive(own, 2 + place), len(each) & -len(each)
            length = len(each) // parts
            swaps, shift = derive(turn, 0) * parts >> 64, derive(turn, 1) * length >> 64
            for part, i in itertools.product(range(parts), range(length)):
                out.append(each[(part ^ swaps) * length + (i + shift) % length])
    return out


def split_model(documents, length, seed=0):
    """Returns the segments of each row of `pack(split=True)`."""
    key = derive(epoch_key(seed, 0), 12)
    rows, room = [], 0
    for position in range(len(documents)):
        rest = documents[permute(len(documents), key, position)]
        while rest:
            if not room:
                rows.append([])
                room = length
            rows[-1].append(rest[:room])
            rest, room = rest[room:], max(room - len(rest), 0)
    return rows


def pieces_of(documents, length):
    return [each[at : at + length] for each in documents for at in range(0, len(each), length)]


def whole_model(documents, length, seed=0):
    """Returns the segments of each row of `pack(split=False)`."""
    key = derive(epoch_key(seed, 0), 12)
    cut, tails = [], collections.defaultdict(list)
    for *full, tail in (pieces_of([each], length) for each in documents if each):
        cut += [[piece] for piece in full]
        tails[len(tail)].append(tail)
    groups = []  # The room, the number of packs and their sizes, from the oldest.
    for size in sorted(tails, reverse=True):
        left = len(tails[size])
        while left:
            if not any(room >= size and packs for room, packs, _ in groups):
                groups.append([length, -(-left // (length // size)), []])
            group = min((g for g in groups if g[0] >= size and g[1]), key=lambda g: g[0])
            each = min(group[0] // size, left)
            packs = min(group[1], left // each)
            group[1] -= packs
            groups.append([group[0] - each * size, packs, group[2] + [size] * each])
            left -= packs * each
    places = collections.defaultdict(itertools.count)

    def next_tail(size):
        return tails[size][permute(len(tails[size]), derive(key, size), next(places[size]))]

    groups.sort(key=lambda group: group[0])
    packs = [list(map(next_tail, sizes)) for _, count, sizes in groups for _ in range(count)]
    return cut + [packs[permute(len(packs), derive(key, 0), n)] for n in range(len(packs))]


def drawn_list(_epoch, rng):
    """A function for take(fn), which a stored pickle names. NumPy never changes the raw bits."""
    return rng.bit_generator.random_raw(5) % 6
