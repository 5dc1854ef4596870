"""Loops that overlap, are interrupted, or skip whole batches."""

import itertools
import pickle

import numpy as np
import pytest
from processes import run_python
from support import FIXTURES, ORDERS, N, example, numbered, rows_of, write

import fastread as fr

pytestmark = pytest.mark.filterwarnings("ignore::fastread.DataWarning")


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [12, 8]), N)


def with_bad_rows(folder, count, bad):
    return fr.tfrecords(
        write(folder / "a", [example(n=0.5 if n in bad else n) for n in range(count)]), N
    )


@pytest.mark.parametrize("mapped", [False, True])
def test_a_batch_that_an_interrupt_keeps_from_the_caller_comes_after_a_resume(source, mapped):
    source = source.map(lambda n, _: n) if mapped else source
    loader, later = (fr.Loader(source, 4, shuffle=True) for _ in range(2))
    calls = itertools.count()

    def interrupt(layout, outputs):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return layout.batch(outputs)

    seen = []
    with pytest.raises(KeyboardInterrupt):
        seen.extend(loader._begin(interrupt))
    later.load_state_dict(loader.state_dict())
    assert (len(seen), rows_of([*seen, *later])) == (2, rows_of(fr.Loader(source, 4, shuffle=True)))


@pytest.mark.parametrize("order", ORDERS)
def test_loops_over_one_loader_each_run_an_epoch_of_their_own(source, order):
    loader = fr.Loader(source, 4, **order)
    first, second = zip(*zip(loader, loader, strict=True), strict=True)
    assert rows_of([*first, *second, *loader]) == rows_of(fr.Loader(source, 4, epochs=3, **order))
    assert sum(1 for _ in loader for _ in loader) == 25


def test_a_state_is_of_the_loop_that_delivered_last_and_no_other_goes_on(source):
    loader = fr.Loader(source, 4)
    outer = iter(loader)
    next(outer)
    next(iter(loader))
    next(outer)
    assert (loader.state_dict()["epoch"], loader.state_dict()["row"]) == (0, 8)
    next(outer)
    next(iter(loader))
    assert loader.state_dict()["epoch"] == 2
    with pytest.raises(RuntimeError, match="saved another loop's position"):
        next(outer)


def test_a_loop_does_not_go_on_after_a_state_is_loaded(source):
    loader = fr.Loader(source, 4)
    batches = iter(loader)
    next(batches)
    loader.load_state_dict(loader.state_dict())
    with pytest.raises(RuntimeError, match="load_state_dict"):
        next(batches)
    assert rows_of(loader) == list(range(4, 20))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("size", "bad"), [(2, range(0, 21, 3)), (2, range(4, 12)), (10, [20]), (3, [])]
)
def test_set_step_counts_only_the_batches_that_skipping_leaves(tmp_path, order, size, bad):
    source = with_bad_rows(tmp_path, 21, bad)
    loader = fr.Loader(source, size, epochs=None, on_error="skip", **order)
    expected = [batch.tolist() for batch in itertools.islice(loader, 45)]
    for step in range(0, 44, 3):
        loader.set_step(step)
        assert [batch.tolist() for batch in itertools.islice(loader, 2)] == expected[
            step : step + 2
        ]


def test_set_step_reads_nothing_where_no_batch_can_be_missing(tmp_path):
    loader = fr.Loader(with_bad_rows(tmp_path, 128, [3]), 64, shuffle=True, on_error="skip")
    loader.set_step(2 * 10**12 + 1)
    assert (loader.epoch, len(list(iter(loader)))) == (10**12, 1)


def test_short_loops_add_up_against_max_errors_but_a_row_counts_once(tmp_path):
    source = with_bad_rows(tmp_path, 40, range(0, 40, 8))

    def peeks(max_errors):
        loader = fr.Loader(source, 4, shuffle=True, on_error="replace", max_errors=max_errors)
        return len([next(iter(loader)) for _ in range(60)])

    assert peeks(5) == 60
    with pytest.raises(fr.DataError, match="more than max_errors allows"):
        peeks(4)


def test_a_rank_that_would_skip_a_step_says_so(tmp_path):
    source = with_bad_rows(tmp_path, 10, [1, 9])
    assert rows_of(fr.Loader(source, 4, shard=(0, 2), on_error="skip")) == [0, 2, 3, 8]
    with pytest.raises(fr.DataError, match=r'on_error="replace".*record 9'):
        rows_of(fr.Loader(source, 4, shard=(1, 2), on_error="skip"))


@pytest.mark.parametrize("sampled", [False, True])
def test_a_launcher_s_variables_make_a_random_order_need_a_shard(source, monkeypatch, sampled):
    rows = source.sample(np.ones(20)) if sampled else source
    loader = fr.Loader(rows, 4, shuffle=not sampled)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for unsharded in (loader, pickle.loads(pickle.dumps(loader))):
        with pytest.raises(ValueError, match="all 2 ranks would train on the same batches"):
            next(iter(unsharded))
    assert len(rows_of(fr.Loader(rows, 4, shuffle=not sampled, shard=(0, 1)))) == 20
    assert len(rows_of(fr.Loader(source, 4))) == 20


def test_pickles_of_version_1_give_the_rows_that_they_gave(monkeypatch):
    monkeypatch.chdir(FIXTURES)
    stored = pickle.loads((FIXTURES / "v1.pickle").read_bytes())
    assert [batch["n"].tolist() for batch in stored["loader"]] == [[3, 5, 5], [2, 3]]
    left, mask = stored["pair"][0]
    pixels = np.arange(24).reshape(4, 6)
    assert (left["image"][..., 0] == np.pad(pixels, ((1, 1), (0, 0)))).all()
    assert (mask == np.pad(pixels, ((1, 1), (0, 0)), constant_values=255)).all()
    assert (left["age"], stored["folder"].classes, stored["http"]) == (3, ["cat"], fr.Http(8))


@pytest.mark.parametrize("view", ["", ".filter(N, lambda n: n > 3)", ".map(lambda n, _: n)"])
def test_a_dropped_source_lets_go_of_its_files_with_the_garbage_collector_off(tmp_path, view):
    code = f"""
        import gc, glob, time
        def holds_file():
            opened = map(os.path.realpath, glob.glob("/proc/self/fd/*"))
            return sys.argv[1] in opened or sys.argv[1] in open("/proc/self/maps").read()
        gc.disable()
        N = fr.Int64(key="n")
        loader = fr.Loader(fr.tfrecords(sys.argv[1], N){view}, 4, shuffle=True)
        assert list(loader) and holds_file()
        del loader
        deadline = time.monotonic() + 30
        while holds_file():
            assert time.monotonic() < deadline
            time.sleep(0.01)
    """
    run_python(code, *numbered(tmp_path, [12]))
