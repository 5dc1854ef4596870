import gc
import itertools
import os

import numpy as np
import pytest
import tensorflow as tf
from processes import NO_KERAS, engine_threads, eventually, no_engine_threads, run_python
from support import (
    FIXTURES,
    NUMBER_TYPES,
    N,
    assert_same,
    example,
    numbered,
    rows_of,
    rows_of_each_epoch,
    write,
)

import fastread as fr

MODES = {
    "global": ("", {"shuffle": True}),
    "window": ("", {"shuffle": True, "window": 20}),
    "gzip": ("GZIP", {"shuffle": True}),
}


@pytest.fixture(params=MODES)
def make(request, tmp_path):
    """Makes shuffled loaders of 100 rows."""
    compression, options = MODES[request.param]
    paths = numbered(tmp_path, [60, 40], compression)
    return lambda features=N, **more: fr.Loader(
        fr.tfrecords(paths, features), 16, **options, **more
    )


@pytest.fixture
def indexed(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [60, 40]), N)
    return lambda **options: fr.Loader(source, 16, **{"shuffle": True, **options})


def graph_of(dataset):
    graph = tf.raw_ops.DatasetToGraphV2(
        input_dataset=dataset._variant_tensor, external_state_policy=1
    )
    return tf.compat.v1.GraphDef.FromString(graph.numpy())


def test_each_iterator_takes_the_next_epochs_and_the_loader_stays_put(make):
    loader, twin = make(epochs=2), make(epochs=2)
    assert rows_of(loader) == rows_of(twin)
    dataset = fr.tf.dataset(loader)
    iter(dataset)  # Never read, so it takes none.
    loops = [rows_of(twin) for _ in range(3)]
    assert [rows_of(dataset), rows_of(dataset.repeat(2))] == [loops[0], loops[1] + loops[2]]
    assert rows_of(loader) == loops[0]
    assert loader.stats()["rows"] == 1_000


def test_iterators_are_alike_when_asked_and_may_run_side_by_side(make):
    dataset = fr.tf.dataset(make(), reshuffle_each_iteration=False)
    for side in zip(*tf.data.Dataset.zip(dataset, dataset), strict=True):
        assert rows_of(side) == rows_of(make())


def test_an_endless_loader_makes_an_infinite_dataset(make):
    dataset = fr.tf.dataset(make(epochs=None))
    assert dataset.cardinality() == tf.data.INFINITE_CARDINALITY
    assert rows_of(dataset.take(21)) == rows_of(make(epochs=3)) != rows_of(dataset.take(21))


def test_the_cardinality_is_known_once_the_files_are_counted(make):
    loader = make(epochs=2)
    assert len(loader) == 14
    assert len(fr.tf.dataset(loader)) == len(list(fr.tf.dataset(loader))) == 14


def test_a_dataset_with_no_rows_is_empty(tmp_path):
    loader = fr.Loader(fr.tfrecords(numbered(tmp_path, [0]), N), 4, shuffle=True)
    assert list(fr.tf.dataset(loader)) == []


def test_the_graph_has_native_ops_and_no_python(make):
    read = tf.function(lambda: next(iter(fr.tf.dataset(make()))), autograph=False)
    graph = read.get_concrete_function().graph.as_graph_def()
    ops = {node.op for function in graph.library.function for node in function.node_def}
    assert ops & {"FastreadBatchOfPass", "FastreadNext"}
    assert not [op for op in ops if "PyFunc" in op]


def test_it_works_inside_tf_function_and_outlives_its_loader(make):
    dataset = fr.tf.dataset(make()).map(lambda n: 2 * n).prefetch(2)
    gc.collect()

    def total(batches):
        return batches.reduce(np.int64(0), lambda so_far, n: so_far + tf.reduce_sum(n))

    assert tf.function(total)(dataset) == 9_900
    assert tf.function(lambda: total(fr.tf.dataset(make())), autograph=False)() == 4_950


@pytest.mark.parametrize("drop_remainder", [False, True])
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_shapes_are_static_and_every_dtype_arrives(tmp_path, compression, drop_remainder):
    features = {
        **{dtype: fr.Int64((2, 1), key="x", dtype=dtype) for dtype in NUMBER_TYPES},
        "text": fr.Bytes(key="s"),
        "ragged": fr.Int64((None, 2), key="x"),
        "nothing": fr.Float((None,), pad=0, default=()),
        "named": fr.Raw("uint8", ("n", 25), key="s"),
        "sparse": tf.io.VarLenFeature(tf.int64),
        "steps": fr.Sequence(fr.Bytes((None,)), default=()),
    }
    path = write(
        tmp_path / "data", [example(x=[0, 1], s=b"\0\xff" * 25, n=2, sparse=3)] * 4, compression
    )
    loader = fr.Loader(fr.tfrecords(path, features), 4, shuffle=True, drop_remainder=drop_remainder)
    dataset = fr.tf.dataset(loader)
    rows = 4 if drop_remainder else None
    assert dataset.element_spec == {
        **{dtype: tf.TensorSpec([rows, 2, 1], dtype) for dtype in NUMBER_TYPES},
        "text": tf.TensorSpec([rows], tf.string),
        "ragged": tf.RaggedTensorSpec([rows, None, 2], tf.int64, 1),
        "nothing": tf.TensorSpec([rows, None], tf.float32),
        "named": tf.TensorSpec([rows, None, 25], tf.uint8),
        "sparse": tf.SparseTensorSpec([rows, None], tf.int64),
        "steps": tf.RaggedTensorSpec([rows, None, None], tf.string, 2),
    }
    assert_same(next(iter(loader)), next(iter(dataset)))


def test_tensors_that_are_held_never_change(make):
    held = [
        (batch, batch.numpy().tolist())
        for batch in itertools.islice(fr.tf.dataset(make(epochs=None)), 0, 900, 3)
    ]
    assert all(batch.numpy().tolist() == copy for batch, copy in held)


@pytest.mark.parametrize("counted", [False, True])
def test_model_fit_sees_every_row_in_three_different_orders(make, counted):
    loader = make()
    assert not counted or len(loader) == 7
    seen = rows_of(rows_of_each_epoch(fr.tf.dataset(loader), 3))
    assert seen == rows_of(make(epochs=3))
    assert len({tuple(seen[start : start + 100]) for start in (0, 100, 200)}) == 3


@pytest.mark.parametrize(
    "options", [{"epochs": None}, {"epochs": 3}, {"epochs": 3, "shuffle": False}]
)
def test_an_iterator_can_be_checkpointed(indexed, tmp_path, options):
    def iterator():
        return iter(fr.tf.dataset(indexed(**options), reshuffle_each_iteration=False))

    first, second = iterator(), iterator()
    before = rows_of(itertools.islice(first, 9))
    tf.train.Checkpoint(data=second).read(
        tf.train.Checkpoint(data=first).write(str(tmp_path / "saved"))
    )
    assert before + rows_of(itertools.islice(second, 12)) == rows_of(
        indexed(**{**options, "epochs": 3})
    )


def test_the_op_answers_any_steps_at_once(indexed):
    from fastread.tf._library import ops

    loader = indexed(epochs=3)
    graph = graph_of(fr.tf.dataset(loader, reshuffle_each_iteration=False))
    (node,) = (n for f in graph.library.function for n in f.node_def if n.op == "FastreadBatchAt")
    steps = np.random.default_rng(0).integers(21, size=100)
    batches = tf.data.Dataset.from_tensor_slices(steps).map(
        lambda step: ops.fastread_batch_at(
            step, plan=node.attr["plan"].s, loader=5, dtypes=[tf.int64]
        )[0],
        4,
    )
    expected = list(loader)
    assert rows_of(batches) == rows_of(expected[step] for step in steps)


def test_a_bad_row_is_counted_in_a_step_that_is_read_out_of_turn(tmp_path):
    path = write(tmp_path / "data", [example(n=0.5 if n == 9 else n) for n in range(12)])
    loader = fr.Loader(fr.tfrecords(path, N), 4, on_error="skip")
    len(loader)
    loader.set_step(2)
    assert rows_of(fr.tf.dataset(loader)) == [8, 10, 11]
    assert [error.index for error in loader.errors] == [9]


def test_data_errors_keep_their_text_and_come_in_their_place(tmp_path):
    path = write(tmp_path / "data", [example(n=n if n != 9 else 0.5) for n in range(16)])
    loader = fr.Loader(fr.tfrecords(path, N), 4)
    for fresh in (True, False):
        dataset = fr.tf.dataset(loader, reshuffle_each_iteration=fresh)
        batches = iter(dataset)
        assert rows_of([next(batches), next(batches)]) == list(range(8))
        with pytest.raises(
            tf.errors.InvalidArgumentError, match=f'{path}: record 9 at byte .*"n" holds Float'
        ):
            next(batches)
        assert rows_of(dataset.ignore_errors()) == [*range(8), *range(12, 16)]


def test_a_damaged_file_is_data_loss_and_ignoring_it_does_not_hang(tmp_path):
    paths = numbered(tmp_path, [10, 10])
    os.truncate(paths[0], os.path.getsize(paths[0]) - 1)
    dataset = fr.tf.dataset(fr.Loader(fr.tfrecords(paths, N), 4))
    with pytest.raises(tf.errors.DataLossError, match=r"part-000: record 9 .*cut short"):
        rows_of(dataset)
    assert rows_of(dataset.ignore_errors()) == [*range(9), *range(10, 20)]


def test_abandoned_iterators_leave_few_threads_and_closing_leaves_none(make):
    assert eventually(no_engine_threads)
    loader = make(threads=1)
    dataset = fr.tf.dataset(loader)
    for _ in range(20):
        next(iter(dataset))
    assert eventually(lambda: engine_threads().count("fastread-work") <= 3)
    loader.close()
    assert eventually(lambda: not engine_threads())


def test_a_saved_model_runs_in_a_process_that_has_only_the_op_library(tmp_path):
    module = tf.Module()
    plain, packed = tmp_path / "plain", tmp_path / "packed"
    for folder, compression in ((plain, ""), (packed, "GZIP")):
        folder.mkdir()
        numbered(folder, [30], compression)
    loaders = [fr.Loader(fr.tfrecords(folder, N), 30, shuffle=True) for folder in (plain, packed)]
    module.first = tf.function(
        lambda: [next(iter(fr.tf.dataset(loader))) for loader in loaders],
        input_signature=[],
        autograph=False,
    )
    source = loaders[1].source
    views = fr.Loader(fr.zip(source.take([5, 28]).repeat(2), source.take([1, 2, 3, 4])), 4)
    module.views = fr.tf.dataset(views, reshuffle_each_iteration=False)
    module.pairs = tf.function(
        lambda: tf.stack(module.views.get_single_element()), input_signature=[], autograph=False
    )
    tf.saved_model.save(module, str(tmp_path / "model"))
    code = """
        import sys, tensorflow as tf
        tf.load_op_library(sys.argv[1])
        model = tf.saved_model.load(sys.argv[2])
        for _ in range(2):
            print([batch.numpy().tolist() for batch in model.first()])
        assert model.pairs().numpy().tolist() == [[5, 28, 5, 28], [1, 2, 3, 4]]
        assert "fastread" not in sys.modules
    """
    result = run_python(code, fr.tf.library_path(), tmp_path / "model", imports=False, **NO_KERAS)
    assert result.stdout.splitlines() == [
        str([rows_of(loader) for loader in loaders]) for _ in range(2)
    ]


def test_tensorflow_may_be_imported_last_and_exit_is_clean_with_live_iterators(tmp_path):
    code = """
        sources = [fr.tfrecords(path, fr.Int64(key="n")) for path in sys.argv[1:]]
        loaders = [fr.Loader(source, 4, epochs=None) for source in sources]
        iterators = [iter(fr.tf.dataset(loader).prefetch(4)) for loader in loaders]
        print([next(batches).numpy().tolist() for batches in iterators])
    """
    paths = [write(tmp_path / f"x{kind}", [example(n=7)], kind) for kind in ("", "GZIP")]
    assert run_python(code, *paths, FASTREAD_INFLATE="zlib").stdout == "[[7], [7]]\n"


def test_a_graph_refuses_files_that_now_hold_another_number_of_rows(tmp_path):
    def built():
        source = fr.tfrecords(numbered(tmp_path, [10]), N)
        return graph_of(fr.tf.dataset(fr.Loader(source, 5, shuffle=True))).SerializeToString()

    graph = built()
    gc.collect()
    numbered(tmp_path, [12])
    dataset = tf.data.experimental.from_variant(
        tf.raw_ops.DatasetFromGraph(graph_def=graph), tf.TensorSpec(None, tf.int64)
    )
    with pytest.raises(
        tf.errors.DataLossError, match="now hold 12 records, but the dataset was built for 10"
    ):
        rows_of(dataset)


def test_a_saved_model_with_plans_of_version_1_gives_the_batches_that_it_gave(monkeypatch):
    # It has a global and a streamed shuffle of v1.tfrecord, by a relative path.
    monkeypatch.chdir(FIXTURES)
    tf.load_op_library(fr.tf.library_path())
    batches = tf.saved_model.load("v1-model").first()
    orders = [[3, 5, 4, 2, 1, 0], [2, 3, 1, 4, 5, 0]]
    for (numbers, pixels, names, tokens), order in zip(batches, orders, strict=True):
        assert numbers.numpy().tolist() == [n + 1 for n in order]
        assert pixels.numpy().tolist() == [[(n - 1) / 2] * 2 for n in order]
        assert names.numpy().tolist() == [[f"row {n}".encode(), b"-"] for n in order]
        assert tokens.to_list() == [list(range(n % 3)) for n in order]


def test_a_saved_model_of_version_1_reads_images_and_columns_as_it_did(monkeypatch):
    # It lists v1.png, whose pixels count up from 0 in 4 rows of 6, and then a missing file.
    monkeypatch.chdir(FIXTURES)
    tf.load_op_library(fr.tf.library_path())
    batch = tf.saved_model.load("v1-image-model").first()
    middle = np.arange(24, dtype=np.float32).reshape(1, 1, 4, 6)[..., 1:5]
    assert_same(batch, {"image": (middle - 1) / 2, "label": np.array([7])})


@pytest.mark.parametrize("takes", [2, 40])
def test_a_graph_holds_a_list_of_files_once_however_many_takes_read_it(tmp_path, takes):
    numbers = np.random.default_rng(0).integers(2**62, size=5000).tolist()  # 39 KB of noise.
    for number in numbers[:takes]:
        (tmp_path / str(number)).write_bytes(b"%d" % number)
    files = fr.files([tmp_path / str(number) for number in numbers], fr.Bytes())
    records = fr.tfrecords(numbered(tmp_path, [takes], "GZIP"), N)
    source = fr.zip(
        fr.concat(*(files.take([n]) for n in range(takes))),
        fr.concat(*(records.take([n]) for n in range(takes))),
        files.take(range(takes)[::-1]),
    )
    dataset = fr.tf.dataset(fr.Loader(source, takes), reshuffle_each_iteration=False)
    graph, spec = dataset._as_serialized_graph(), dataset.element_spec
    assert len(graph.numpy()) < 100_000
    del dataset
    gc.collect()  # With its loader gone, the graph is read from its plan.
    (batch,) = tf.data.experimental.from_variant(tf.raw_ops.DatasetFromGraph(graph_def=graph), spec)
    forwards, rows, backwards = (each.numpy().tolist() for each in batch)
    assert forwards == backwards[::-1] == [b"%d" % number for number in numbers[:takes]]
    assert rows == list(range(takes))


def test_a_graph_holds_only_the_columns_of_the_rows_that_it_can_read(tmp_path):
    (tmp_path / "file").touch()
    noise = np.random.default_rng(0).integers(2**62, size=(2, 1000, 100))
    one, other = (
        fr.files([tmp_path / "file"] * 1000, {}, columns={"e": e, "t": list(map(str, e[:, 0]))})
        for e in noise
    )
    source = fr.concat(one.take([900, 3, 4]).repeat(2), other, one).take([1005, 3, 1, 6, 1007])
    expected = noise[[1, 0, 0, 1, 0], [999, 900, 3, 0, 1]]
    graph = fr.tf.dataset(
        fr.Loader(source, 5), reshuffle_each_iteration=False
    )._as_serialized_graph()
    assert len(graph.numpy()) < noise.nbytes / 20
    spec = fr.tf.dataset(fr.Loader(source, 5)).element_spec
    del one, other, source
    gc.collect()  # With its loader gone, the graph is read from its plan.
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    (batch,) = tf.data.experimental.from_variant(variant, spec)
    assert batch["e"].numpy().tolist() == expected.tolist()
    assert list(map(int, batch["t"].numpy())) == expected[:, 0].tolist()
