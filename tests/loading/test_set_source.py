"""set_source: later loops read another source, and the epochs count on."""

import gc
import pickle
import time
import weakref

import numpy as np
import pytest
from pictures import encoded, picture
from processes import eventually, no_engine_threads
from support import N, example, numbered, rows_of, write

import fastread as fr


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [3, 7]), N)


def epoch_of(source, epoch, **options):
    loader = fr.Loader(source, 4, shuffle=True, **options)
    loader.set_epoch(epoch)
    return list(loader)


def test_each_epoch_has_the_size_of_its_source_and_its_own_crops(tmp_path):
    records = [example(image=encoded(picture(20, 20, seed=n), "PNG")) for n in range(6)]
    path = write(tmp_path / "a", records)
    sized = {n: fr.tfrecords(path, fr.Image(n, crop="random", key="image")) for n in (4, 8)}
    loader, delivered = fr.Loader(sized[4], 4, shuffle=True), []
    for epoch, size in enumerate([4, 8, 8]):
        loader.set_source(sized[size])
        assert (loader.epoch, loader.source) == (epoch, sized[size])
        delivered += (batches := list(loader))
        assert np.array_equal(np.concatenate(batches), np.concatenate(epoch_of(sized[size], epoch)))
    assert delivered[2].tobytes() != delivered[4].tobytes()
    assert all(np.array_equal(loader.batch(step), delivered[step]) for step in range(6))
    assert (loader.stats()["rows"], loader.step) == (18, 6)


def test_a_loop_under_way_keeps_its_source_and_its_states(source):
    other = source.with_features({"n": N}).take([1, 2])
    loader, seen = fr.Loader(source, 4, epochs=2), []
    for batch in loader:
        loader.set_source(other)
        later = fr.Loader(source, 4, epochs=2)
        later.load_state_dict(loader.state_dict())
        seen.append(batch)
        assert (loader.batch(5).tolist(), loader.batch(6)["n"].tolist()) == ([8, 9], [1, 2])
        assert rows_of([*seen, *later]) == [*range(10)] * 2
    later = fr.Loader(other, 4, epochs=2)
    later.load_state_dict(loader.state_dict())
    for each in (pickle.loads(pickle.dumps(loader)), loader, later):
        assert (each.epoch, each.step, rows_of(b["n"] for b in each)) == (2, 6, [1, 2, 1, 2])
        assert each.batch(7)["n"].tolist() == [1, 2]


def test_an_iterator_that_has_not_been_read_takes_the_new_source(source):
    loader = fr.Loader(source, 4)
    loops = [iter(each) for each in (loader, fr.torch.dataset(loader), fr.tf.batches(loader))]
    loader.set_source(source.with_features({"n": N}).take([5]))
    assert [rows_of(batch["n"] for batch in loop) for loop in loops] == [[5]] * 3


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_restored_position_holds_for_the_same_rows_and_refuses_others(tmp_path, compression):
    paths = numbered(tmp_path, [3, 7], compression)
    source = fr.tfrecords(paths, N)
    loader = fr.Loader(source, 4, shuffle=True)
    states = [loader.state_dict() for _ in loader]
    loader.load_state_dict(states[0])
    with pytest.raises(ValueError, match=r"set_epoch\(1\)"):
        loader.set_source(source.take([1]))
    loader.set_source(fr.tfrecords(paths, {"n": N}))
    assert rows_of(batch["n"] for batch in loader) == rows_of(epoch_of(source, 0)[1:])
    loader.load_state_dict(states[-1])
    loader.set_source(source.take([1]))
    assert (loader.epoch, loader.step, rows_of(loader)) == (1, 3, [1])


def test_a_state_after_a_break_and_a_change_is_of_the_new_source(source):
    loader = fr.Loader(source, 4)
    next(iter(loader))
    loader.set_source(source.take(range(5)))
    with pytest.raises(ValueError, match="set_source"):
        fr.Loader(source, 4).load_state_dict(loader.state_dict())
    later = fr.Loader(source.take(range(5)), 4)
    later.load_state_dict(loader.state_dict())
    assert (later.epoch, later.step, rows_of(later)) == (1, 1, [0, 1, 2, 3, 4])


def test_a_source_that_does_not_suit_leaves_the_loader_as_it_was(source):
    loader = fr.Loader(source, 4, drop_remainder=True, shard=(0, 2))
    with pytest.raises(TypeError, match="expected a source"):
        loader.set_source("train-*")
    with pytest.raises(ValueError, match="drop all"):
        loader.set_source(source.take([1]))
    assert rows_of(loader) == [0, 1, 2, 3]


def test_other_rows_need_their_own_values_to_group_by(source):
    loader = fr.Loader(source, 2, group_by=np.arange(10) % 5, group_block=2)
    loader.set_source(source.with_features({"n": N}))
    assert sorted(sorted(batch["n"]) for batch in loader) == [[n, n + 5] for n in range(5)]
    with pytest.raises(ValueError, match="group_by="):
        loader.set_source(source.take(range(4)))
    loader.set_source(source.take(range(4)), group_by=[0, 1, 1, 0])
    assert sorted(map(sorted, loader)) == [[0, 3], [1, 2]]


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_errors_are_kept_and_old_sources_are_let_go(tmp_path):
    source = fr.tfrecords(write(tmp_path / "a", [example(n=0), example(), example(n=2)]), N)
    loader, given = fr.Loader(source, 3, on_error="skip", max_errors=None), []
    assert eventually(no_engine_threads)
    for _ in range(20):
        loader.set_source(source.take([0, 1, 2]))
        given.append(weakref.ref(loader.source))
        assert rows_of(loader) == [0, 2]
    gc.collect()
    assert (len(loader.errors), given[0](), loader.batch(19).tolist()) == (20, None, [0, 2])
    with pytest.raises(ValueError, match="source of step 0 is not kept"):
        loader.batch(0)
    loader.close()
    assert eventually(no_engine_threads)


@pytest.mark.parametrize("one_epoch", [False, True])
def test_the_bottleneck_is_that_of_the_recent_past(source, one_epoch):
    def work(n, _):
        time.sleep(0.0005 * (slow == "map"))
        return n

    steps = 90 if one_epoch else 10
    loader = fr.Loader(source.repeat(18 if one_epoch else 1).map(work), 1, threads=1, epochs=None)
    batches = iter(loader)
    for slow in ("consumer", "map"):
        for _ in range(steps):
            next(batches)
            time.sleep(0.9 / steps * (slow == "consumer"))
    assert (loader.stats()["bottleneck"], "map" in loader.stats()["advice"]) == ("map", True)
    assert loader.stats()["consumer_seconds"] >= 0.9
