"""Random Arrow tables, and what pyarrow says that each of their columns holds."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from support import NUMBER_TYPES

import fastread as fr

TEXTS = [pa.string(), pa.large_string(), pa.string_view()]
BINARIES = [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3)]
TIMES = [pa.date32(), pa.time32("s"), pa.time64("us"), pa.timestamp("us", "UTC"), pa.duration("s")]
NESTINGS = ["list", "large", "view", "large_view", "fixed", "struct", "map", "dictionary", "runs"]


def random_array(rng, rows, nulls, depth=3):
    """An array of a random type, which is a slice of a longer one, as all its children are."""
    before, after = rng.integers(0, 10, 2).tolist()
    total = before + rows + after
    mask = rng.random(total) < (rng.choice([0, 0.2]) if nulls else 0)
    if depth == 0 or rng.random() < 0.25:
        return _random_leaf(rng, total, mask).slice(before, rows)

    def child(length):
        return random_array(rng, int(length), nulls, depth - 1)

    kind, gaps = rng.choice(NESTINGS), pa.array(mask)
    lengths = rng.integers(0, 4, total)
    ends = np.cumsum([0, *lengths])
    if kind in ("list", "large"):
        maker = pa.ListArray if kind == "list" else pa.LargeListArray
        array = maker.from_arrays(ends, child(ends[-1]), mask=gaps)
    elif kind in ("view", "large_view"):
        maker = pa.ListViewArray if kind == "view" else pa.LargeListViewArray
        array = maker.from_arrays(rng.integers(0, 9, total), lengths, child(12), mask=gaps)
    elif kind == "fixed":
        width = int(rng.integers(1, 4))
        array = pa.FixedSizeListArray.from_arrays(child(total * width), width, mask=gaps)
    elif kind == "struct":
        array = pa.StructArray.from_arrays([child(total), child(total)], ["a", "b"], mask=gaps)
    elif kind == "map":
        keys = pa.array(np.arange(ends[-1]))
        array = pa.MapArray.from_arrays(
            pa.array(ends, pa.int32()), keys, child(ends[-1]), mask=gaps
        )
    elif kind == "dictionary":
        picks = rng.integers(0, 5, total).astype(rng.choice(["int8", "uint16", "int32", "int64"]))
        array = pa.DictionaryArray.from_arrays(pa.array(picks, mask=mask), child(5))
    else:
        run_ends = np.unique([*rng.integers(1, total + 2, 5), total + 1]).astype("int32")
        values = _random_leaf(rng, len(run_ends), rng.random(len(run_ends)) < 0.2 * nulls)
        array = pa.RunEndEncodedArray.from_arrays(run_ends, values)
    return array.slice(before, rows)


def _random_leaf(rng, rows, mask):
    kind = rng.choice(["number", "text", "binary", "time"], p=[0.55, 0.2, 0.15, 0.1])
    if kind == "number":
        dtype = np.dtype(rng.choice(NUMBER_TYPES))
        values = np.frombuffer(rng.bytes(rows * dtype.itemsize), dtype)
        if dtype.kind in "fb":
            values = rng.integers(-1, 2, rows) * rng.standard_normal(rows)
        return pa.array(values.astype(dtype), mask=mask)
    if kind == "time":
        own = TIMES[rng.integers(len(TIMES))]
        return pa.array(rng.integers(0, 80000, rows, f"int{own.bit_width}"), mask=mask).view(own)
    choices = TEXTS if kind == "text" else BINARIES
    own = choices[rng.integers(len(choices))]
    sizes = [3] * rows if own == pa.binary(3) else rng.integers(0, 30, rows)
    values = [rng.bytes(size).hex() + "é" if kind == "text" else rng.bytes(size) for size in sizes]
    return pa.array([None if gap else v for v, gap in zip(values, mask, strict=True)], own)


def random_table(rng, nulls):
    """A table whose chunks are slices of one array for each column, some of them empty."""
    rows = int(rng.integers(1, 25))
    columns = {}
    for name in "xyz":
        array = random_array(rng, rows, nulls)
        cuts = [0, *sorted(rng.integers(0, rows + 1, rng.integers(3))), rows]
        columns[name] = pa.chunked_array([array[a:b] for a, b in pairwise(cuts)])
    return pa.table(columns)


def _is_list(kind):
    return hasattr(kind, "value_field") or pa.types.is_map(kind)


def leaves(kind, name, path=()):
    """Yields each column's name, the steps that lead to it (`None` for a list), and its type."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        yield from leaves(kind.value_type, name, path)
    elif pa.types.is_map(kind):
        yield from leaves(kind.key_type, f"{name}/key", (*path, None, 0))
        yield from leaves(kind.item_type, f"{name}/value", (*path, None, 1))
    elif _is_list(kind):
        yield from leaves(kind.value_type, name, (*path, None))
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from leaves(field.type, f"{name}/{field.name}", (*path, field.name))
    else:
        yield name, path, kind


def dtype_of(kind):
    if pa.types.is_temporal(kind):
        return f"int{kind.bit_width}"
    if kind in (*TEXTS, *BINARIES, pa.null()):
        return "bytes"
    return np.dtype(kind.to_pandas_dtype()).name


def default_of(kind):
    return b"null" if dtype_of(kind) == "bytes" else 1


def expected(value, path, kind):
    """One row of `to_pylist()` as its column gives it, with a default in place of each null."""
    if value is None:
        return [] if None in path else default_of(kind)
    if path and path[0] is None:
        return [expected(item, path[1:], kind) for item in value]
    if path:
        return expected(value[path[0]], path[1:], kind)
    if pa.types.is_temporal(kind):
        return pc.cast(pa.scalar(value, kind), dtype_of(kind)).as_py()
    return value.encode() if isinstance(value, str) else value


def columns_of(table):
    """Yields each column's name, path, type and expected rows."""
    for field in table.schema:
        rows = table[field.name].to_pylist()
        for name, path, kind in leaves(field.type, field.name):
            yield name, path, kind, [expected(row, path, kind) for row in rows]


def feature_for(kind, *args, **options):
    dtype = dtype_of(kind)
    if dtype == "bytes":
        return fr.Bytes(*args, **options)
    return (fr.Float if "float" in dtype else fr.Int64)(*args, dtype=dtype, **options)


def forgiving_feature(path, kind):
    """A feature that reads every null."""
    feature = feature_for(kind, default=default_of(kind))
    for _ in range(path.count(None)):
        feature = fr.Sequence(feature, default=())
    return feature


def as_lists(batch):
    return batch.to_list() if isinstance(batch, fr.Ragged) else batch.tolist()
