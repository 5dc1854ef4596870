"""Sources, epochs, bad images and stopping, with DALI in the loop."""

import gc
import os
import pickle
import threading

import numpy as np
import pytest
from albums import album, assert_close, assert_same_batches, features, jpeg, loaders, undecodable
from processes import eventually, no_engine_threads, run_python

import fastread as fr

pytestmark = [
    pytest.mark.usefixtures("back_end"),
    pytest.mark.filterwarnings("ignore::fastread.DataWarning"),
]
IMAGE = fr.Image(32, crop="random", flip=True)


@pytest.fixture
def path(tmp_path):
    return album(tmp_path / "album", map(jpeg, range(30)))


@pytest.mark.parametrize(
    ("compression", "options"),
    [(None, {}), (None, {"shuffle": True}), (None, {"shuffle": True, "window": 7}), ("GZIP", {})],
)
def test_records_arrive_in_step_however_they_are_read(tmp_path, access, compression, options):
    small = [jpeg(n, (40, 40)) for n in range(20)]
    path = album(tmp_path / "a", [*map(jpeg, range(10)), *small], compression)
    ours, theirs = loaders(path, IMAGE, 4, epochs=2, **options)
    for _ in range(2):
        assert_same_batches(ours, theirs)
    assert ours.epoch == 4


def test_folders_indexing_and_iterating_a_source_work(tmp_path, back_end):
    for n in range(6):
        (tmp_path / "root" / str(n % 2)).mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / str(n % 2) / f"{n}.jpg").write_bytes(jpeg(n))
    ours, theirs = (
        fr.image_folder(
            tmp_path / "root", fr.Image(24, crop="random", device=device, smooth_chroma=True)
        )
        for device in ("gpu", "cpu")
    )
    expected, labels = theirs[:]
    ((images, our_labels),) = fr.Loader(ours, 6)
    assert our_labels.tolist() == labels.tolist()
    assert_close(images, expected)
    assert_close(ours[[5, 0] * 40][0], expected[[5, 0] * 40])
    assert ours[4][0].device == back_end
    assert_close([ours[4][0].numpy()], expected[4:5])
    assert_close([image.numpy() for image, _ in ours], expected)
    assert ours[[]][0].shape == (0, 24, 24, 3)


def test_only_delivered_batches_count(path):
    loader = loaders(path, IMAGE, 16, epochs=3)[0]
    batches = iter(loader)
    next(batches), next(batches)
    assert (loader.epoch, loader.stats()["rows"]) == (1, 30)


def test_a_shard_resumes_after_the_batches_that_were_delivered(path):
    options = {"shuffle": True, "epochs": 2, "shard": (1, 2)}
    loader = loaders(path, IMAGE, 4, **options)[0]
    states = [loader.state_dict() for _ in loader]
    expected = list(loaders(path, IMAGE, 4, **options)[1])
    for step in (0, 3, 5):
        restored = pickle.loads(pickle.dumps(loader))
        restored.load_state_dict(states[step])
        assert_same_batches(restored, expected[step + 1 :])


def test_views_and_zips_work(tmp_path):
    path = album(tmp_path / "a", map(jpeg, range(9)), "GZIP")
    ours, theirs = (loader.source.take([8, 1, 1]).repeat(3) for loader in loaders(path, IMAGE, 4))
    assert_same_batches(*zip(*fr.Loader(fr.zip(ours, theirs), 4, shuffle=True), strict=True))


def test_a_concat_reads_each_source_s_own_key(tmp_path):
    first = album(tmp_path / "a", [jpeg(0), undecodable(1), jpeg(2)])
    with fr.Writer(tmp_path / "b") as writer:
        for n in range(3, 6):
            writer.write({"photo": jpeg(n)})

    def loader(device):
        parts = ((first, "image"), (tmp_path / "b", "photo"))
        sources = [fr.tfrecords(p, {"image": fr.Image(32, key=k, device=device)}) for p, k in parts]
        return fr.Loader(fr.concat(*sources), 4, shuffle=True, on_error="skip")

    for ours, theirs in zip(loader("gpu"), loader("cpu"), strict=True):
        assert_close(ours["image"], theirs["image"])


def test_batches_that_are_kept_outlast_later_ones_and_the_loader(path):
    ours, theirs = loaders(path, IMAGE, 5, shuffle=True, epochs=10)
    kept = list(ours)
    ours.close()
    del ours
    gc.collect()
    assert_same_batches(kept, theirs)


def test_a_loop_that_is_left_early_leaves_nothing_behind_for_the_next(path):
    ours, theirs = loaders(path, IMAGE, 4, shuffle=True)
    for loader in (ours, theirs):
        next(iter(loader))
    assert_same_batches(ours, theirs)


def test_two_threads_share_a_loop_without_mixing_rows_up(path):
    ours, theirs = loaders(path, fr.Image(32), 3, epochs=5)
    expected = theirs.source[:]["image"]
    batches, found = iter(ours), []
    threads = [threading.Thread(target=lambda: found.extend(batches)) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert len(found) == 50
    for batch in found:
        assert_close(batch["image"], expected[batch["n"]])


def damaged(n):
    content = jpeg(n)
    middle = len(content) // 2
    noise = np.random.default_rng(n).bytes(1500)
    return {
        3: content[:middle],
        9: undecodable(n),
        10: b"<html>404</html>",
        17: content[:middle] + noise + content[middle + 1500 :],
        21: undecodable(n),
        22: content[:middle] + bytes(2000) + content[middle + 2000 :],
    }.get(n, content)


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_images_are_dealt_with_as_on_the_cpu(tmp_path, on_error, batch_size):
    path = album(tmp_path / "a", map(damaged, range(30)))
    ours, theirs = loaders(path, fr.Image(32), batch_size, on_error=on_error)
    assert_same_batches(ours, theirs)
    assert [str(error) for error in ours.errors] == [str(error) for error in theirs.errors]
    assert {3, 9, 10, 17, 21} <= {error.index for error in ours.errors}


@pytest.mark.parametrize("batch_size", [1, 4])
def test_an_image_that_fails_in_dali_is_skipped_in_each_epochs_first_batch(tmp_path, batch_size):
    path = album(tmp_path / "a", [undecodable(0), *map(jpeg, range(1, 6))])
    loader = loaders(path, IMAGE, batch_size, on_error="skip", epochs=3)[0]
    assert [n for batch in loader for n in batch["n"]] == [1, 2, 3, 4, 5] * 3


def test_an_image_that_fails_in_dali_is_named_at_its_batch(tmp_path):
    path = album(tmp_path / "a", [undecodable(n) if n == 13 else jpeg(n) for n in range(20)])
    loader = loaders(path, IMAGE, 4)[0]
    for _ in range(2):
        seen = []
        with pytest.raises(fr.DataError, match=r'record 13 .* "image" is a damaged JPEG'):
            seen.extend(n for batch in loader for n in batch["n"])
        assert seen == list(range(12))
    with pytest.raises(fr.DataError, match="record 13"):
        loader.source[[2, 13]]


def test_images_that_fail_in_dali_count_against_max_errors(tmp_path):
    path = album(tmp_path / "a", [undecodable(n) if n % 4 == 1 else jpeg(n) for n in range(12)])
    with pytest.raises(fr.DataError, match="more than max_errors"):
        list(loaders(path, IMAGE, 4, on_error="skip", max_errors=2)[0])


def test_a_row_of_weight_zero_never_replaces_an_image_that_fails_in_dali(tmp_path):
    path = album(tmp_path / "a", [jpeg(0), undecodable(1), jpeg(2)])
    source = loaders(path, IMAGE, 1)[0].source.sample([0, 1, 1], rows=8)
    loader = fr.Loader(source, 1, on_error="replace", max_errors=None)
    assert [n for batch in loader for n in batch["n"]] == [2] * 8
    assert loader.errors


def test_a_file_that_is_cut_after_its_checksums_were_checked_is_an_error(path, monkeypatch):
    monkeypatch.setenv("FASTREAD_MMAP", "1")
    loader = loaders(path, IMAGE, 2, on_error="skip")[0]
    batches = iter(loader)
    next(batches)
    os.truncate(path, path.stat().st_size // 4)
    with pytest.raises(fr.DataError, match="album"):
        list(batches)


def test_closing_stops_the_threads_of_both_the_engine_and_dali(path):
    def threads():
        return len(os.listdir("/proc/self/task"))

    def run():
        with loaders(path, IMAGE, 4, epochs=None)[0] as loader:
            batches = iter(loader)
            next(batches)
            running = threads()
        with pytest.raises(RuntimeError, match="was closed"):
            next(batches)
        return loader, running

    run()  # CUDA and DALI start some threads for good.
    assert eventually(no_engine_threads)
    before = threads()
    _loader, running = run()
    assert running > before
    assert eventually(lambda: threads() <= before)


PROGRAM = """
source = fr.tfrecords(sys.argv[1], fr.Image(32, key="image", device="gpu"))
loader = fr.Loader(source, 4, epochs=None)
batches = iter(loader)
kept = next(batches)
"""


def test_a_program_can_end_in_mid_loop_and_needs_no_tensorflow(path):
    result = run_python(PROGRAM + "print('tensorflow' in sys.modules, kept.shape)", path)
    assert result.stdout == "False (4, 32, 32, 3)\n"
    assert "Traceback" not in result.stderr


def test_a_forked_child_reads_or_says_why_it_cannot(path, back_end):
    # A child inherits any lock that one of DALI's threads holds, so those get time to finish.
    child = """
import time
time.sleep(1)
if os.fork() == 0:
    try:
        print(next(iter(loader)).shape, flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
print(os.wait()[1], next(batches).shape)
"""
    first, second = run_python(PROGRAM + child, path).stdout.splitlines()
    assert first == "(4, 32, 32, 3)" if back_end == "cpu" else "start it with 'spawn'" in first
    assert second == "0 (4, 32, 32, 3)"


def test_counting_a_source_needs_no_dali(path):
    code = "len(fr.tfrecords(sys.argv[1], {'image': fr.Image(device='gpu')}))\n"
    assert run_python(code + "print('nvidia.dali' in sys.modules)", path).stdout == "False\n"
    assert len(fr.tfrecords(path, features(fr.Image(device="gpu:7")))) == 30
