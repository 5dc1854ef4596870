"""A table is a source like any other: in loaders, views, frameworks and other processes."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import torch
from processes import run_python
from support import FIXTURES, N, numbered, rows_of

import fastread as fr
from fastread._layout.binding import FeatureBinder
from fastread._layout.table_features import default_features
from fastread._rows.table_rows import TableRows

DOCUMENTS = [list(range(n, 2 * n)) for n in range(30)]
COLUMNS = {"n": np.arange(30), "tokens": DOCUMENTS}


def test_shuffled_shards_and_resumed_loops_are_those_of_a_tfrecord(tmp_path):
    records = fr.tfrecords(numbered(tmp_path, [30]), N)
    for shard in ((0, 2), (1, 2)):
        wanted = rows_of(fr.Loader(records, 4, shuffle=True, shard=shard))
        loader = fr.Loader(fr.table(COLUMNS, N), 4, shuffle=True, shard=shard)
        first = next(iter(loader))
        rechunked = pa.Table.from_batches(pa.table(COLUMNS).to_batches(7))
        later = fr.Loader(fr.table(rechunked, N), 4, shuffle=True, shard=shard)
        later.load_state_dict(loader.state_dict())
        assert rows_of([first, *later]) == wanted


@pytest.mark.parametrize(
    "change", [{"n": np.arange(30)[::-1]}, {"n": np.arange(30, dtype="u8")}, {"more": range(30)}]
)
def test_a_state_is_refused_by_another_table(change):
    state = fr.Loader(fr.table(COLUMNS, N), 4).state_dict()
    with pytest.raises(ValueError, match="state"):
        fr.Loader(fr.table({**COLUMNS, **change}, N), 4).load_state_dict(state)


def test_tables_are_filtered_joined_mixed_and_measured(tmp_path):
    table, records = fr.table(COLUMNS, N), fr.tfrecords(numbered(tmp_path, [30]), N)
    assert table.filter(fr.Length("tokens"), lambda n: n > 26)[:].tolist() == [27, 28, 29]
    other = fr.table({"m": np.array([7], "u1")}, fr.Int64(key="m"))
    assert fr.concat(table.take([2]), records.take([5]), other)[:].tolist() == [2, 5, 7]
    assert fr.zip(table, records)[9] == (9, 9)
    assert sorted(rows_of(fr.Loader(fr.mix([table, records]), 8))) == sorted([*range(30)] * 2)
    assert table.lengths("tokens").tolist() == list(range(30))
    nested = fr.table({"x": [[[[1], []]], []]}).map(lambda row, _: len(row["x"]))
    assert nested[:].tolist() == [1, 0]


@pytest.mark.parametrize("step", [1, -1])
def test_packs_hold_every_token_of_long_and_short_documents(step):
    tokens = np.arange(1, 40_001, dtype=np.uint16)[::step]
    source = fr.table({"tokens": fr.Ragged(tokens, [0, 3, 39_000, 40_000])})
    for split in (False, True):
        packs = source.pack(16, split=split)[:]
        kept, segments = packs["tokens"][packs["segment_ids"] > 0], packs["segment_ids"]
        np.testing.assert_array_equal(np.sort(kept), np.sort(tokens), strict=True)
        within = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] > 0)
        assert (np.diff(packs["tokens"].astype(int))[within] == step).all()


def test_tensorflow_and_forked_workers_read_a_table():
    source = fr.table({**COLUMNS, "deep": [[[[n]], []] for n in range(30)]})
    batch = next(iter(fr.tf.dataset(fr.Loader(source, 30)).take(1)))
    assert batch["tokens"].to_list() == DOCUMENTS
    assert batch["deep"].to_list()[3] == [[[3]], []]
    workers = torch.utils.data.DataLoader(
        fr.table(pa.table(COLUMNS), N), 7, num_workers=1, multiprocessing_context="fork"
    )
    assert rows_of(workers) == rows_of(fr.torch.dataset(fr.Loader(source.select("n"), 7)))


def test_a_table_cannot_leave_its_process_in_a_graph(tmp_path):
    loader = fr.Loader(fr.table(COLUMNS, N).take([1, 2]), 2)
    held, traced = tf.Module(), tf.Module()
    held.batches = fr.tf.dataset(loader).prefetch(1)
    traced.first = tf.function(
        lambda: fr.tf.dataset(loader).get_single_element(), input_signature=[]
    )
    for model in (held, traced):
        with pytest.raises(ValueError, match="cannot go into a SavedModel"):
            tf.saved_model.save(model, tmp_path / "model")
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    with pytest.raises(ValueError, match=r"cannot go into the tf\.data service"):
        service.register_dataset(dispatcher.target, held.batches)


def test_another_process_opens_pickles_refuses_plans_and_exits_while_reading(tmp_path):
    np.arange(30).tofile(tmp_path / "n")
    source = fr.table({"n": np.memmap(tmp_path / "n", int, "r"), "a": pa.array(range(30))}, N)
    loader = fr.Loader(source, 4, shuffle=True, epochs=None)
    (tmp_path / "p").write_bytes(
        pickle.dumps((loader, loader.state_dict(), loader._plan["source"]))
    )
    program = """
        import pickle
        loader, state, nodes = pickle.load(open(sys.argv[1], "rb"))
        loader.load_state_dict(state)
        try:
            fr._native.Source(fr._plan.encode_plan(nodes[0]), [])
        except ValueError as error:
            assert "cannot go into a SavedModel or the tf.data service" in str(error)
            batches = iter(loader)
            print(*next(batches))
    """
    assert run_python(program, tmp_path / "p").stdout.split() == list(map(str, next(iter(loader))))


STORED = {"n": np.array([3, 1], ">u2"), "lists": [[[1.5], []], []], "names": np.array(["é", ""])}


def stored_loader():
    rows = TableRows.of(STORED, embedded=True)
    return fr.Loader(fr.Source(FeatureBinder(rows), default_features(rows)), 2)


def test_stored_pickles_states_and_graphs_of_plain_columns_still_open():
    """`PYTHONPATH=tests python tests/tables/test_table_sources.py` writes the fixtures."""
    loader, state = pickle.loads((FIXTURES / "v2-table.pickle").read_bytes())
    stored_loader().load_state_dict(state)
    fr.tf.library_path()
    for batch in (*loader, tf.saved_model.load(FIXTURES / "v2-table-model").first()):
        assert np.asarray(batch["n"]).tolist() == [3, 1]
        assert np.asarray(batch["names"]).tolist() == ["é".encode(), b""]
        assert batch["lists"].to_list() == STORED["lists"]


if __name__ == "__main__":
    both = stored_loader(), stored_loader().state_dict()
    (FIXTURES / "v2-table.pickle").write_bytes(pickle.dumps(both, 4))
    model = tf.Module()
    model.first = tf.function(
        lambda: fr.tf.dataset(stored_loader()).get_single_element(), input_signature=[]
    )
    tf.saved_model.save(model, FIXTURES / "v2-table-model")
