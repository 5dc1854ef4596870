"""Loader(collate=)."""

import collections
import functools
import pickle
import threading
import time
import traceback

import keras
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
import torch
from pictures import picture
from processes import eventually
from support import N, assert_same, derive, example, numbered, sequence_example, write

import fastread as fr


@pytest.fixture
def source(tmp_path):
    return fr.tfrecords(numbered(tmp_path, [13, 27]), N)


def with_draw(rows, rng):
    return [int(row) for row in rows], rng.random()


def draw_at(position, seed=0, epoch=0):
    """A generator's first number, by the arithmetic of docs/formats.md."""
    row_key = derive(derive(derive(derive(seed, 0), epoch), 3), position)
    return np.random.Generator(np.random.PCG64(derive(row_key, 2**64 - 5))).random()


@pytest.mark.parametrize(("threads", "callers"), [(1, 1), (5, 1), (3, 4)])
@pytest.mark.parametrize("mapped", [False, True])
def test_draws_depend_only_on_seed_epoch_and_position(source, threads, callers, mapped):
    source = source.map(lambda n, _: n) if mapped else source
    options = {"threads": threads, "collate_threads": callers, "epochs": 2, "seed": 5}
    assert list(fr.Loader(source, 16, collate=with_draw, **options)) == [
        (list(range(first, min(first + 16, 40))), draw_at(first, 5, epoch))
        for epoch in range(2)
        for first in (0, 16, 32)
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": True},
        {"shuffle": True, "window": 7},
        {"shuffle": True, "shard": (1, 3)},
        {"remainder": "carry", "epochs": 2},
        {"drop_remainder": True},
        {"shuffle": True, "group_by": np.arange(40) % 3, "group_rows": 12, "group_block": 6},
    ],
)
def test_it_gets_the_rows_of_a_plain_loader_and_resumes_at_any_step(source, options):
    def loader():
        return fr.Loader(source, 6, collate=with_draw, **options)

    whole = list(loader())
    assert [rows for rows, _ in whole] == [b.tolist() for b in fr.Loader(source, 6, **options)]
    first = loader()
    for step, _ in enumerate(first):
        if step + 1 < len(whole):
            later = loader()
            later.load_state_dict(first.state_dict())
            assert list(pickle.loads(pickle.dumps(later))) == whole[step + 1 :]


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_bad_rows_and_padding_do_not_change_the_draws(tmp_path):
    path = write(tmp_path / "t", [example(n=b"bad" if n in (0, 2, 3) else n) for n in range(7)])
    source = fr.tfrecords(path, N)
    assert list(fr.Loader(source, 2, collate=with_draw, on_error="skip")) == [
        ([1], draw_at(0)),
        ([4, 5], draw_at(4)),
        ([6], draw_at(6)),
    ]
    with pytest.raises(fr.DataError, match="record 0"):
        list(fr.Loader(source, 2, collate=with_draw))

    def marks(rows, rng):
        return [bool(valid) for _, valid in rows], rng.random()

    marked = source.with_features((N, fr.Valid()))
    assert list(fr.Loader(marked, 4, collate=marks, on_error="replace", remainder="pad")) == [
        ([False, True, False, False], draw_at(0)),
        ([True, True, True, False], draw_at(4)),
    ]
    last_rank = fr.Loader(marked.take([1]), 2, collate=marks, remainder="pad", shard=(1, 2))
    assert [valid for valid, _ in last_rank] == [[False, False]]


def test_a_row_is_what_indexing_gives(tmp_path):
    records = [
        sequence_example(
            {"n": n, "ints": np.arange(n), "t": "é".encode() * n, "raw": bytes(range(2 * n))},
            {"steps": [np.arange(step) for step in range(n)]},
        )
        for n in range(5)
    ]
    features = {
        "n": (N, fr.Text("t")),
        "ints": fr.Int64((None,)),
        "padded": fr.Int64((None,), key="ints", pad=-1),
        "cut": fr.Int64(2, key="ints", pad=-1, truncate=True),
        "raw": fr.Raw("uint8", ("n", 2)),
        "steps": fr.Sequence(fr.Int64((None,))),
        "padded steps": fr.Sequence(fr.Int64((None,), pad=-1), key="steps"),
    }
    source = fr.tfrecords(write(tmp_path / "t", records), features)
    (rows,) = fr.Loader(source, 5, collate=lambda rows, _: rows)
    for n, row in enumerate(rows):
        assert row["n"] == (n, "é" * n)
        assert row["ints"].tolist() == row["padded"].tolist() == list(range(n))
        assert row["cut"].tolist() == [*range(n), -1, -1][:2]
        assert_same(row["raw"], np.arange(2 * n, dtype=np.uint8).reshape(n, 2))
        assert row["steps"].to_list() == [list(range(step)) for step in range(n)]
        assert row["padded steps"].shape == (n, max(n - 1, 0))
    assert rows[0]["cut"].base is rows[4]["cut"].base is not None


def test_rows_batch_has_the_rows_stacked_with_no_copy(tmp_path):
    path = write(tmp_path / "t", [example(pair=[n, -n], ints=np.arange(n)) for n in range(3)])
    features = {"pair": fr.Int64(2), "ints": fr.Int64((None,))}
    source = fr.tfrecords(path, {**features, "padded": fr.Int64((None,), key="ints", pad=9)})
    (rows,) = fr.Loader(source, 3, collate=lambda rows, _: rows)
    assert rows.batch["pair"].tolist() == [[0, 0], [1, -1], [2, -2]]
    assert np.shares_memory(rows.batch["pair"], rows[1]["pair"])
    lists = [row.tolist() for row in rows.batch["padded"]]
    assert rows.batch["ints"].to_list() == lists == [[], [0], [0, 1]]
    assert type(pickle.loads(pickle.dumps(rows))) is list
    mapped = source.map(lambda row, _: row["pair"] * 2)
    (batch,) = fr.Loader(mapped, 3, collate=lambda rows, _: rows.batch)
    assert batch.tolist() == [[0, 0], [2, -2], [4, -4]]


@pytest.fixture
def pictures(tmp_path):
    """Three files of different sizes."""
    for n in range(3):
        picture(9 + n, 7, n).save(tmp_path / f"{n}.png")
    return [tmp_path / f"{n}.png" for n in range(3)]


@pytest.mark.parametrize("mapped", [False, True])
def test_images_of_any_size_reach_pytorch_as_torchvision_s_lists(pictures, mapped):
    source = fr.files(pictures, (fr.Image(), {"id": fr.Index()}))
    source = source.map(lambda row, _: row) if mapped else source
    loader = fr.Loader(source, 3, collate=lambda rows, _: tuple(map(list, zip(*rows, strict=True))))
    ((images, targets),) = fr.torch.dataset(loader)
    assert type(images) is type(targets) is list
    for n, (image, target) in enumerate(zip(images, targets, strict=True)):
        assert torch.equal(image, torch.tensor(np.array(PIL.Image.open(pictures[n]))))
        assert torch.equal(target["id"], torch.tensor(n))


@pytest.mark.parametrize("size", [6, None])
def test_the_rows_come_after_mixup(pictures, size):
    source = fr.files([pictures[0]] * 4, (fr.Image(size, flip=True), fr.Index()))
    mixup = fr.Mixup(4, alpha=1.0)
    (rows,) = fr.Loader(source, 4, mixup=mixup, collate=lambda rows, _: rows)
    (batch,) = fr.Loader(source, 4, mixup=mixup)
    for ours, whole in zip(zip(*rows, strict=True), batch, strict=True):
        assert_same(np.stack(ours), whole)


def test_pytorch_gets_numpy_s_numbers_as_tensors_and_all_else_untouched(source):
    class Encoding(collections.UserDict):
        pass

    Pair = collections.namedtuple("Pair", "left right")
    untouched = [Encoding(ids=torch.ones(2)), [[1, 2], [3]], object(), np.array(["a"]), None, {4}]

    def collate(rows, _):
        backwards = np.array(rows)[::-1]
        return Pair(Encoding(n=backwards, wide=np.broadcast_to(1, (2,))), untouched)

    batch = next(iter(fr.torch.dataset(fr.Loader(source, 2, collate=collate))))
    assert (type(batch), type(batch.left)) == (Pair, Encoding)
    assert torch.equal(torch.stack(list(batch.left.values())), torch.tensor([[1, 0], [1, 1]]))
    assert batch.right is untouched
    assert next(iter(fr.Loader(source, 2, collate=lambda *_: untouched))) is untouched
    assert list(fr.Loader(source, 20, collate=lambda *_: [])) == [[], []]


def test_tensorflow_gets_tensors_whose_sizes_may_vary(source):
    def collate(rows, _):
        ids = [[int(row)] * int(rows[0] + 1) for row in rows]
        ragged = fr.Ragged(np.array(rows), np.array([0, 1, len(rows)]))
        return collections.UserDict(ids=ids, t=torch.tensor(ids).T), ["é"] * len(rows), ragged, 0.5

    loader = fr.Loader(source.take(range(5)), 3, collate=collate)
    dataset = fr.tf.dataset(loader)
    assert dataset.element_spec[0]["ids"] == tf.TensorSpec([None, None], tf.int64)
    for _, (tokens, texts, ragged, share) in (dataset, fr.tf.batches(loader)):
        assert (
            tokens["ids"].numpy().tolist() == tokens["t"].numpy().T.tolist() == [[3] * 4, [4] * 4]
        )
        assert texts.numpy().tolist() == ["é".encode()] * 2
        assert (ragged.to_list(), float(share)) == ([[3], [4]], 0.5)
    uneven = fr.Loader(source, 2, collate=lambda rows, _: [np.ones(row) for row in rows])
    with pytest.raises(TypeError, match="gave a list that is not one array"):
        fr.tf.dataset(uneven)


def test_keras_takes_collated_lists(source):
    def collate(rows, _):
        return [[float(row)] for row in rows], [[2.0 * row] for row in rows]

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile("sgd", "mae", run_eagerly=True)
    dataset = fr.keras.dataset(fr.Loader(source, 8, collate=collate))
    assert model.evaluate(dataset, verbose=0) == pytest.approx(np.arange(40).mean())
    assert next(dataset.get_numpy_iterator())[1].tolist() == [[2 * n] for n in range(8)]


def test_calls_come_in_order_in_the_background_and_never_at_once_even_from_two_loaders(source):
    busy, calls = threading.Lock(), collections.defaultdict(list)

    def collate(name, rows, _):
        assert busy.acquire(blocking=False), "Already borrowed"
        time.sleep(0.001)
        calls[name].append((rows[0], threading.current_thread().name))
        busy.release()
        return rows

    loaders = [fr.Loader(source, 2, collate=functools.partial(collate, n)) for n in range(2)]
    assert len(list(zip(*loaders, strict=True))) == 20
    assert calls[0] == calls[1] == [(n, "fastread-collate_0") for n in range(0, 40, 2)]
    assert eventually(lambda: not any("collate" in each.name for each in threading.enumerate()))


def test_collate_threads_run_at_once(source):
    together = threading.Barrier(3, timeout=30)
    loader = fr.Loader(
        source.take(range(6)), 2, collate=lambda *_: together.wait(), collate_threads=3
    )
    assert sorted(loader) == [0, 1, 2]
    assert loader.stats()["stage_seconds"]["collate"] > 0


@pytest.mark.parametrize(
    ("raised", "seen"), [(KeyError, KeyError), (StopIteration, RuntimeError), (None, TypeError)]
)
def test_an_exception_arrives_at_its_batch_with_its_traceback(source, raised, seen):
    def fails_at_eight(rows, _):
        if rows[0] == 8 and raised:
            raise raised
        return None if rows[0] == 8 else rows

    loader = fr.Loader(source, 4, collate=fails_at_eight, on_error="skip")
    batches = iter(loader)
    assert [next(batches)[0], next(batches)[0]] == [0, 4]
    with pytest.raises(seen) as caught:
        next(batches)
    shown = "".join(traceback.format_exception(caught.value))
    assert f"the batch that starts with {source.paths[0]}: record 8" in shown
    assert raised is None or "in fails_at_eight" in shown
    assert loader.state_dict()["row"] == 8


def test_closing_does_not_wait_for_the_function_or_give_it_a_short_batch(source):
    release, sizes = threading.Event(), []

    def slow(n, _):
        return n if n < 6 or release.wait(30) else None

    def collate(rows, _):
        sizes.append(len(rows))
        return rows

    with fr.Loader(source.map(slow), 4, collate=collate, threads=1) as loader:
        next(iter(loader))
    release.set()
    assert eventually(lambda: not any("collate" in each.name for each in threading.enumerate()))
    assert sizes == [4]


def test_it_goes_with_replays_changing_rows_and_another_source(source):
    chosen = source.take(lambda epoch, _: range(epoch, 9))
    loader = fr.Loader(chosen, 4, collate=with_draw, epochs=2)
    assert [rows for rows, _ in loader] == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
        [8],
        [1, 2, 3, 4],
        [5, 6, 7, 8],
    ]
    loader = fr.Loader(source, 4, collate=with_draw)
    assert loader.batch(11) == ([4, 5, 6, 7], draw_at(4, epoch=1))
    loader.set_source(source.take([7, 3]))
    assert list(loader) == [([7, 3], draw_at(0))]


def test_what_cannot_work_is_refused(source, pictures):
    with pytest.raises(TypeError, match=r"function of \(rows, rng\)"):
        fr.Loader(source, 2, collate="stack")
    with pytest.raises(ValueError, match="pass collate= too"):
        fr.Loader(source, 2, collate_threads=2)
    with pytest.raises(ValueError, match="use device='cpu'"):
        fr.Loader(fr.files(pictures, fr.Image(8, device="gpu")), 2, collate=with_draw)
