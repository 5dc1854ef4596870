"""take, repeat, zip, select and with_features, against NumPy's indexing."""

import os
import pickle

import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, picture
from support import FIXTURES, N, example, numbered, rows_of, write

import fastread as fr

BOTH = {"n": fr.Int64(), "filler": fr.Bytes()}


@pytest.fixture(params=["", "GZIP"])
def source(request, tmp_path):
    return fr.tfrecords(numbered(tmp_path, [7, 0, 30, 3], request.param, filler=3), N)


def other_source(tmp_path, values):
    path = write(tmp_path / "other", [example(n=value) for value in values])
    return fr.tfrecords(path, N)


def test_any_chain_of_takes_and_repeats_gives_numpys_rows(source, access):
    rng = np.random.default_rng(0)
    for _ in range(12):
        view, expected = source, np.arange(40)
        for _ in range(rng.integers(1, 4)):
            if rng.random() < 0.3:
                view, expected = view.repeat(3), np.tile(expected, 3)
            else:
                picks = rng.integers(-len(expected), len(expected), rng.integers(1, 50))
                view, expected = view.take(picks), expected[picks]
        assert len(view) == len(expected)
        assert view[::-1].tolist() == expected[::-1].tolist()
        assert rows_of(fr.Loader(view, 7)) == list(view) == expected.tolist()
        assert sorted(rows_of(fr.Loader(view, 7, shuffle=True))) == sorted(expected)
        assert view[[0, -1]].tolist() == expected[[0, -1]].tolist()


def test_an_empty_view_has_no_batch(source):
    for empty in (source.take([]), source.repeat(0), source.take([]).repeat(2)):
        assert (len(empty), list(fr.Loader(empty, 4, shuffle=True))) == (0, [])


def test_an_index_out_of_range_is_refused_when_the_view_is_made(source):
    with pytest.raises(IndexError, match="row 40 is out of range for 40 rows"):
        source.take([0, 40])
    with pytest.raises(IndexError, match="row 2 is out of range for 2 rows"):
        source.take(slice(2)).take([2])
    with pytest.raises(TypeError, match=r"use range\(5\)"):
        source.take(5)


def test_zipped_rows_stay_together_through_a_shuffle_and_tensorflow(source, tmp_path):
    paths = [tmp_path / f"{n}.txt" for n in range(40)]
    for n, path in enumerate(paths):
        path.write_text(str(3 * n))
    zipped = fr.zip(
        a=source.with_features((N, fr.Index())),
        pair=fr.zip(other_source(tmp_path, range(100, 140)), fr.files(paths, fr.Record())),
    ).take(range(39, 4, -1))
    loader = fr.Loader(zipped, 8, shuffle=True)
    for batches in (fr.tf.dataset(loader), loader):
        seen = []
        for batch in batches:
            (n, index), (more, text) = (map(np.array, batch[name]) for name in ("a", "pair"))
            assert n.tolist() == index.tolist() == (more - 100).tolist()
            assert [int(content) for content in text] == (3 * n).tolist()
            seen += n.tolist()
        assert sorted(seen) == list(range(5, 40)) != seen


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("batch_size", [1, 16])
def test_a_bad_row_on_either_side_of_a_zip_takes_the_whole_row_with_it(
    source, tmp_path, on_error, batch_size
):
    other = other_source(tmp_path, [0.5 if n in (0, 9) else n for n in range(40)])
    loader = fr.Loader(fr.zip(source, other), batch_size, on_error=on_error)
    left, right = map(np.concatenate, zip(*loader, strict=True))
    assert left.tolist() == right.tolist()
    assert (len(left), set(left)) == (38 if on_error == "skip" else 40, set(range(40)) - {0, 9})
    assert [(e.path, e.index) for e in loader.errors] == [(other.paths[0], n) for n in (0, 9)]


def test_zipped_images_share_their_crop_and_flip_at_any_resolution(tmp_path):
    image = picture(120, 90)
    (tmp_path / "small").write_bytes(encoded(image, "PNG"))
    (tmp_path / "large").write_bytes(encoded(image.resize((240, 180)), "PNG"))
    feature = fr.Image(24, crop="random", flip=True)
    sides = (fr.files([tmp_path / name], feature).repeat(20) for name in ("small", "large"))
    small, large = fr.zip(*sides)[:]
    assert np.abs(small.astype(int) - large).mean() < 2
    assert len({row.tobytes() for row in small}) == 20


def test_a_zip_refuses_other_lengths(source):
    with pytest.raises(ValueError, match=r"one length, not \[40, 3\]"):
        fr.zip(source, source.take([1, 2, 3]))
    with pytest.raises(TypeError, match="each as an argument"):
        fr.zip([source, source])


def test_a_path_may_end_in_a_position(source):
    nested = fr.zip(pair=source.with_features((fr.Index(), fr.Valid())))
    assert nested.select(("pair/1", "pair/0"))[3] == (True, 3)


def test_select_keeps_the_keys_of_its_entries_and_reads_no_others(source, tmp_path):
    wrong = source.with_features({**BOTH, "absent": fr.Float()})
    assert wrong.select(("filler", "n"))[2] == (b"\2\2\2", 2)
    assert wrong.select({"x": "n"}).features == {"x": fr.Int64()}
    zipped = fr.zip(left=wrong, right=other_source(tmp_path, range(100, 140)))
    assert zipped.select(("right", "left/n"))[3] == (103, 3)
    assert zipped.select("right").take([1])[0] == 101
    with pytest.raises(KeyError, match="choose from"):
        wrong.select("m")


def test_with_features_needs_no_new_scan(source, cache):
    view = source.take([3, 39])
    for entry in cache.iterdir():
        entry.unlink()
    assert view.with_features(BOTH)[1] == {"n": 39, "filler": b"'''"}
    assert fr.zip(view, view).with_features((fr.Index(), BOTH))[0][0] == 3
    assert list(cache.iterdir()) == []


def test_a_folder_keeps_its_labels_and_classes_when_it_is_split(tmp_path):
    for n in range(6):
        (tmp_path / "ab"[n // 3]).mkdir(exist_ok=True)
        picture(seed=n).save(tmp_path / "ab"[n // 3] / f"{n}.png")
    held_out = fr.image_folder(tmp_path, fr.Image(8)).take([4, 0]).with_features(fr.Image())
    images, labels = held_out[:]
    assert labels.tolist() == held_out.labels.tolist() == [1, 0]
    assert (held_out.classes, os.path.basename(held_out.paths[0])) == (["a", "b"], "4.png")
    assert (images[0] == picture(seed=4)).all()
    assert pickle.loads(pickle.dumps(held_out)).labels.tolist() == [1, 0]


def test_an_error_in_an_unpacked_copy_names_the_original(tmp_path):
    path = write(tmp_path / "data", [example(n=n) for n in (1, 2, 0.5)], "GZIP")
    offset = 2 * (len(example(n=1)) + 16)
    with pytest.raises(fr.DataError, match=f"data: record 2 at byte {offset}"):
        list(fr.Loader(fr.tfrecords(path, N).take([2]), 1))


def test_with_nowhere_to_unpack_the_cure_is_named(tmp_path, monkeypatch):
    view = fr.tfrecords(numbered(tmp_path, [3], "GZIP"), N).take([2])
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(fr.DataError, match=r"absent: random access .* TMPDIR"):
        list(fr.Loader(view, 1))


def test_a_saved_model_of_version_1_with_views_masks_and_a_pool_still_runs(monkeypatch):
    # It zips v1.png, whose pixels count up from 0 in 4 rows of 6, with itself as a mask, twice.
    monkeypatch.chdir(FIXTURES)
    fr.tf.library_path()
    images, masks = tf.saved_model.load("v1-view-model").first()
    assert images[..., 0].numpy().tolist() == masks.numpy().tolist()
    assert masks.numpy().tolist() == [np.arange(24).reshape(4, 6).tolist()] * 2
