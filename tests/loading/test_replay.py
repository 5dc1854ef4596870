"""loader.batch(step) and loader.origins(step) give what was delivered."""

import itertools
import pickle

import numpy as np
import pytest
from pictures import encoded, picture
from processes import bytes_read
from support import N, example, numbered, offsets_of, rows_of, write

import fastread as fr

pytestmark = pytest.mark.filterwarnings("ignore::fastread.DataWarning")

ROWS = 22
BAD = {4, 5, 6, 7, 13, 20, 21}
FEATURES = {"n": N, "image": fr.Image(4, crop="random", key="image"), "valid": fr.Valid()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two files of 11 rows for each compression. The BAD rows have no image."""
    folder = tmp_path_factory.mktemp("replay")
    images = [b"?" if n in BAD else encoded(picture(9, 9, seed=n), "PNG") for n in range(ROWS)]
    records = [example(n=n, image=image) for n, image in enumerate(images)]
    return {
        kind: [write(folder / f"{kind}-{at}", records[at : at + 11], kind) for at in (0, 11)]
        for kind in ("", "GZIP")
    }


def bits(batch):
    return {name: (array.shape, array.tobytes()) for name, array in batch.items()}


def noisy(row, rng):
    return {**row, "noise": rng.random()}


def collated(rows, rng):
    return {name: np.array([row[name] for row in rows]) for name in FEATURES} | {
        "noise": rng.random(1)
    }


SOURCES = {
    "plain": lambda source: source,
    "mix": lambda source: fr.mix([source, source.take([0, 1])], [3, 1]),
    "sample": lambda source: source.sample(np.ones(ROWS), rows=15),
    "take(fn)": lambda source: source.take(lambda epoch, rng: rng.permutation(ROWS)[: 19 - epoch]),
    "take(fn, rows)": lambda source: source.take(lambda _, rng: rng.permutation(ROWS), rows=ROWS),
    "map": lambda source: source.map(noisy),
}
OPTIONS = {
    "ordered": {},
    "window": {"shuffle": True, "window": 5},
    "skipping": {"on_error": "skip"},
    "shuffled skipping": {"on_error": "skip", "shuffle": True},
    "shard": {"shuffle": True, "shard": (1, 3)},
    "pad": {"shuffle": True, "shard": (4, 5), "remainder": "pad"},
    "carry": {"shuffle": True, "remainder": "carry", "batch_size": 7},
    "drop": {"drop_remainder": True, "batch_size": 4},
    "group": {"group_by": np.arange(ROWS) % 3, "group_rows": 8, "group_block": 2},
    "collate": {"collate": collated},
}


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize(
    ("kind", "way"),
    [
        (kind, way)
        for kind, way in itertools.product(SOURCES, OPTIONS)
        if not (way == "carry" and "take" in kind) and (way, kind) != ("group", "mix")
    ],
)
def test_every_step_comes_again_with_its_origins(files, compression, kind, way):
    def make():
        options = {"batch_size": 2, "on_error": "replace", "max_errors": None, **OPTIONS[way]}
        return fr.Loader(source, epochs=2, threads=1, **options)

    source = SOURCES[kind](fr.tfrecords(files[compression], FEATURES))
    loader, fresh = make(), make()
    delivered = [*loader, *loader]
    before = loader.stats(), loader.state_dict(), len(loader.errors)
    for step, batch in enumerate(delivered):
        assert bits(loader.batch(step)) == bits(batch)
        if step % 3 == 0:
            assert bits(fresh.batch(step)) == bits(batch)
            found = [(*origin[:3], origin.valid) for origin in loader.origins(step)]
            rows = zip(batch["n"], batch["valid"], strict=True)
            assert found == [(files[compression][n // 11], n % 11, n, valid) for n, valid in rows]
    after = loader.stats(), loader.state_dict(), len(loader.errors)
    assert before[1:] == after[1:]
    assert all(before[0][name] == after[0][name] for name in ("rows", "batches", "errors"))
    assert (loader.step, fresh.step, fresh.epoch) == (len(delivered), 0, 0)


def test_mixup_and_its_bad_labels_come_again(files):
    source = fr.tfrecords(files[""], {"n": N, "image": fr.Image(4, dtype="float32")})
    mixup = fr.Mixup(18, alpha=1.0, cutmix=1.0)
    loader = fr.Loader(source, 5, shuffle=True, mixup=mixup, on_error="replace")
    for step, batch in enumerate(loader):
        assert bits(loader.batch(step)) == bits(batch)
        indices = {origin.index for origin in loader.origins(step)}
        assert indices == set(np.flatnonzero(batch["n"].sum(0)))


def test_steps_count_the_batches_of_loops_that_were_left_early_and_survive_a_resume(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [30]), N)
    loader, delivered = fr.Loader(source, 4, shuffle=True), []
    for epoch in range(3):
        loader.set_epoch(epoch)
        delivered += itertools.islice(loader, 3)
    assert rows_of(map(loader.batch, range(9))) == rows_of(delivered)
    later = fr.Loader(source, 4, shuffle=True)
    later.load_state_dict(loader.state_dict())
    assert (later.step, pickle.loads(pickle.dumps(later)).step) == (9, 9)
    delivered += later
    assert rows_of(map(later.batch, range(6, 14))) == rows_of(delivered[6:])
    with pytest.raises(ValueError, match="load a state that was saved before it"):
        later.batch(5)


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("options", [{}, {"remainder": "carry"}, {"shard": (1, 2)}])
def test_a_resumed_loader_numbers_its_steps_as_the_unbroken_run(tmp_path, compression, options):
    def make():
        return fr.Loader(fr.tfrecords(paths, N), 3, shuffle=True, epochs=2, **options)

    paths = numbered(tmp_path, [3, 7], compression)
    loader = make()
    states, delivered = zip(
        *((loader.state_dict(), batch) for _ in range(2) for batch in loader), strict=True
    )
    for step, state in list(enumerate(states, 1))[::3]:
        loaded, stepped = make(), make()
        loaded.load_state_dict(state)
        stepped.set_step(step)
        for each in (loaded, stepped):
            assert (each.step, "step" in state) == (step, False)
            list(each)
            assert rows_of(map(each.batch, range(len(delivered)))) == rows_of(delivered)


def test_a_step_that_was_rolled_back_is_still_the_one_that_was_delivered(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [10]), N)
    loader = fr.Loader(source, 4)
    saved = loader.state_dict()
    list(loader)
    loader.set_source(source.take([7]))
    list(loader)
    loader.set_source(source)
    loader.load_state_dict(saved)
    assert (loader.step, loader.batch(3).tolist()) == (0, [7])


def test_a_replay_reads_one_batch_and_leaves_a_loop_under_way_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTREAD_MMAP", "0")
    source = fr.tfrecords(numbered(tmp_path, [100], filler=50_000), N)
    loader = fr.Loader(source, 2, shuffle=True)
    expected = list(fr.Loader(source, 2, shuffle=True))
    before = bytes_read()
    assert loader.batch(31).tolist() == expected[31].tolist()
    assert bytes_read() - before < 4 * 50_000
    assert rows_of(loader.batch(loader.step - 1) for _ in loader) == rows_of(expected)


def test_origins_name_each_side_of_a_zip_and_each_document_of_a_pack(tmp_path):
    records = [example(tokens=[n] * (1 + n % 3)) for n in range(9)]
    path = write(tmp_path / "a", records)
    source = fr.tfrecords(path, {"tokens": fr.Int64((None,))})
    (tmp_path / "b").write_bytes(b"whole")
    zipped = fr.zip(source.take([8]), fr.files([tmp_path / "b"], fr.Record()))
    (origin,) = fr.Loader(zipped, 1).origins(0)
    sides = [(path, 8, 8, offsets_of(records)[8]), (str(tmp_path / "b"), 0, 0, None)]
    assert ([part[:4] for part in origin.parts], origin[:4]) == (sides, sides[0])
    assert pickle.loads(pickle.dumps(origin)) == origin

    loader = fr.Loader(source.pack(4, split=True), 2, shuffle=True)
    for step, batch in enumerate(loader):
        starts = (batch["positions"] == 0) & (batch["segment_ids"] != 0)
        documents = [
            row[first].tolist() for row, first in zip(batch["tokens"], starts, strict=True)
        ]
        assert [[part.record for part in o.parts] for o in loader.origins(step)] == documents
        assert bits(loader.batch(step)) == bits(batch)


def test_a_step_that_cannot_be_made_is_an_error(files):
    loader = fr.Loader(fr.tfrecords(files[""], FEATURES), 2)
    with pytest.raises(fr.DataError, match="record 4"):
        loader.batch(2)
    for wrong, error in ((-1, ValueError), (1.5, TypeError)):
        with pytest.raises(error, match="step"):
            loader.origins(wrong)
    for rows, on_error in (([], "raise"), ([4, 5], "skip")):
        with pytest.raises(ValueError, match="no batch"):
            fr.Loader(loader.source.take(rows), 2, on_error=on_error).batch(0)
