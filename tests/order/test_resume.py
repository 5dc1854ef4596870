"""state_dict, load_state_dict, set_step and pickling."""

import itertools
import json
import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, picture
from processes import bytes_read
from support import FIXTURES, N, example, numbered, rows_of, write

import fastread as fr

IMAGE = fr.Image(6, key="image", crop="random", flip=True)


def jitter(row, rng):
    return row[0], row[1] + rng.random()


def pictures(folder, compression=""):
    records = [example(n=n, image=encoded(picture(20, 14, n), "PNG")) for n in range(11)]
    parts = (records[:2], [], records[2:])
    return [write(folder / f"part-{n}", part, compression) for n, part in enumerate(parts)]


def listed(folder):
    for n in range(11):
        picture(20, 14, n).save(folder / f"{n:02}.png")
    return fr.files(folder / "*.png", (fr.Index(), IMAGE))


def records(folder, compression=""):
    return fr.tfrecords(pictures(folder, compression), (N, IMAGE))


KINDS = {
    "in order": (records, {}),
    "shuffled": (records, {"shuffle": True}),
    "dropping": (records, {"shuffle": True, "drop_remainder": True}),
    "window": (records, {"shuffle": True, "window": 4}),
    "gzip": (lambda folder: records(folder, "GZIP"), {}),
    "shard": (records, {"shuffle": True, "shard": (1, 2)}),
    "streamed shard": (lambda folder: records(folder, "GZIP"), {"shuffle": True, "shard": (1, 2)}),
    "files": (listed, {"shuffle": True}),
    "zip": (
        lambda f: fr.zip(records(f).select(0), listed(f).select(1)).repeat(2),
        {"shuffle": True},
    ),
    "map": (lambda folder: records(folder).map(jitter), {"shuffle": True}),
}


@pytest.fixture(params=KINDS)
def make(request, tmp_path):
    source, options = KINDS[request.param]
    pickled = pickle.dumps(source(tmp_path))
    return lambda **more: fr.Loader(pickle.loads(pickled), 3, seed=7, **options, **more)


def plain(batches):
    return [[np.array(part).tolist() for part in batch] for batch in batches]


def test_restoring_at_every_step_gives_the_rest_of_the_loop_and_then_the_next(make):
    loader, batches = make(epochs=2), []
    states = [loader.state_dict()]
    for batch in loader:
        batches += plain([batch])
        states.append(json.loads(json.dumps(loader.state_dict())))
    finished, following = loader.state_dict(), plain(loader)
    assert len(json.dumps(finished)) < 300
    for step, state in enumerate(states):
        restored = make(epochs=2, threads=1 + step % 3)
        restored.load_state_dict(state)
        assert restored.state_dict() == state
        assert plain(restored) == batches[step:]
        assert plain(restored) == following
        restored.set_step(step)
        assert plain(restored) == (batches[step:] or following)
    restored.load_state_dict(finished)
    assert plain(restored) == following


def test_a_dataset_starts_at_the_loaders_position(make):
    expected = plain(make(epochs=4))
    steps = len(expected) // 4
    for step in (1, steps - 1, steps + 1):
        loader = make(epochs=2)
        loader.set_step(step)
        alike = fr.tf.dataset(loader, reshuffle_each_iteration=False)
        assert (len(alike), plain(alike)) == (2 * steps - step, expected[step : 2 * steps])
    fresh = fr.tf.dataset(loader)
    assert plain(fresh) + plain(fresh) == expected[step:]


def test_set_epoch_keeps_a_restored_position_within_its_epoch_only(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [10]), N)
    first = fr.Loader(source, 4)
    first.set_epoch(3)
    states = [first.state_dict() for _ in first]
    for state, epoch, rows in [(0, 3, range(4, 10)), (0, 4, range(10)), (2, 3, [])]:
        loader = fr.Loader(source, 4)
        loader.load_state_dict(states[state])
        loader.set_epoch(epoch)
        assert [n for batch in loader for n in batch] == list(rows)
        assert loader.epoch == epoch + 1


def test_an_iterator_is_checkpointed_with_its_augmentation(tmp_path):
    def start():
        loader = fr.Loader(source, 3, shuffle=True, epochs=None, shard=(0, 2))
        return iter(fr.tf.dataset(loader))

    source = records(tmp_path)
    batches, saved, expected = start(), [], []
    for step in range(7):
        saved.append(tf.train.Checkpoint(batches=batches).write(str(tmp_path / f"at-{step}")))
        expected += plain([next(batches)])
    for step, path in enumerate(saved):
        restored = start()
        tf.train.Checkpoint(batches=restored).read(path).assert_consumed()
        assert plain(itertools.islice(restored, 7 - step)) == expected[step:]


@pytest.mark.parametrize("kind", ["shuffled", "gzip", "files", "zip"])
def test_a_state_fits_after_the_data_has_moved(tmp_path, kind):
    source, options = KINDS[kind]
    for name in ("old", "new/deeper"):
        (tmp_path / name).mkdir(parents=True)
    loader = fr.Loader(source(tmp_path / "old"), 3, **options)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), plain(batches)
    shutil.rmtree(tmp_path / "old")
    moved = fr.Loader(source(tmp_path / "new/deeper"), 3, **options)
    moved.load_state_dict(state)
    assert plain(moved) == rest


def test_a_state_from_other_data_or_another_order_is_refused(tmp_path):
    paths = numbered(tmp_path, [6, 6])
    source = fr.tfrecords(paths, N)
    state = fr.Loader(source, 4, shuffle=True).state_dict()
    others = {
        "other data": [fr.tfrecords(paths[::-1], N), source.take(range(11, -1, -1))],
        "seed=0, and this loader 1": [{"seed": 1}],
        "shuffle=True": [{"shuffle": False}],
        "window=None": [{"window": 5}],
    }
    for message, changes in others.items():
        for change in changes:
            given = change if isinstance(change, dict) else {"source": change}
            loader = fr.Loader(**{"source": source, "batch_size": 4, "shuffle": True, **given})
            with pytest.raises(ValueError, match=message):
                loader.load_state_dict(state)
    broken = {"not a fastread state": {}, "later release": {**state, "version": 4}}
    for message, wrong in {**broken, "damaged": {**state, "row": -1}}.items():
        with pytest.raises(ValueError, match=message):
            fr.Loader(source, 4, shuffle=True).load_state_dict(wrong)


@pytest.mark.parametrize(("options", "most_read"), [({}, 20_000), ({"window": 9}, 10**7)])
def test_what_is_passed_over_is_not_decoded_nor_with_an_index_read(
    tmp_path, monkeypatch, options, most_read
):
    monkeypatch.setenv("FASTREAD_MMAP", "0")
    rows = [example(n=n, filler=bytes(100), last=1 if n >= 9950 else 0.5) for n in range(10_000)]
    features = (N, fr.Int64(key="last")) if options else N
    loader = fr.Loader(
        fr.tfrecords(write(tmp_path / "a", rows), features), 1, shuffle=True, **options
    )
    loader.set_step(9_999)
    before = bytes_read()
    batch = next(iter(loader))
    assert loader.stats()["rows"] == 1
    assert bytes_read() - before < most_read
    whole = fr.Loader(loader.source.with_features(N), 1_000, shuffle=True, **options)
    assert rows_of([batch[0] if options else batch]) == rows_of(whole)[-1:]


def test_a_state_of_version_1_is_read():
    for case in json.loads((FIXTURES / "v1-states.json").read_text()):
        paths = [FIXTURES / name for name in case["files"]]
        source = getattr(fr, case["source"])(paths, fr.Index())
        loader = fr.Loader(
            source.take(case["take"]) if "take" in case else source, **case["options"]
        )
        loader.load_state_dict(case["state"])
        assert rows_of(loader) == case["rest"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_loaders_work_in_other_processes_from_their_position(tmp_path, method):
    loader = fr.Loader(records(tmp_path).take([1, 5, 7, 9]), 2, shuffle=True, epochs=2)
    loader.set_step(1)
    with multiprocessing.get_context(method).Pool(1) as pool:
        # `list` can be named in a new process without importing this module and TensorFlow.
        assert plain(pool.apply(list, (loader,))) == plain(loader)
