"""copies=, frames= and Sequence(Image)."""

import dataclasses
import pickle

import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, gap, picture
from PIL import Image
from support import derive, example, sequence_example, write

import fastread as fr

RANDOM = fr.Image(12, key="clip", crop="random", flip=True)
FRAMES = [encoded(picture(30, 20, seed), "PNG") for seed in range(9)]
STORES = {
    "a list": lambda frames: example(clip=frames),
    "a feature list": lambda frames: sequence_example({}, {"clip": frames}),
}


def shade(number):
    return encoded(Image.new("L", (6, 4), number), "PNG")


def test_copies_have_the_draws_that_the_manual_gives(read):
    pixels = np.arange(200, dtype=np.uint8).reshape(1, 200)
    feature = fr.Image(1, key="image", raw=(1, 200), channels=1, crop="patch", copies=5, view=2)
    batch = read([example(image=pixels.tobytes())] * 3, feature)
    for row, copy in np.ndindex(3, 5):
        key = derive(derive(derive(derive(derive(0, 0), 0), 3), row), 2)
        key = derive(derive(derive(key, 47), 5), copy)
        assert batch[row, copy].item() == derive(key, 44) * 200 >> 64


@pytest.mark.parametrize(
    ("kind", "size", "options"),
    [
        ("JPEG", (200, 150), {}),
        ("JPEG", (1100, 900), {}),  # Its crops are decoded at several scales.
        ("PNG", (90, 70), {"channels": 4}),
        ("PNG", (90, 70), {"background": 90}),
        ("TIFF", (90, 70), {"channels": 1}),
    ],
)
def test_views_that_share_a_decoding_equal_those_read_alone(read, kind, size, options):
    image = picture(*size, channels=3 if kind == "JPEG" else 4)
    records = [example(image=encoded(image, kind, 1 + n)) for n in range(8)]
    views = [
        fr.Image(size, key="image", crop=crop, view=view, area=(0.01, 1), **options)
        for view, (size, crop) in enumerate(
            [(24, "random"), (24, "random"), (8, "random"), (9, "patch")]
        )
    ]
    views.append(fr.Image(16, key="image", channels=4))
    for together, view in zip(read(records, tuple(views)), views, strict=True):
        np.testing.assert_array_equal(together, read(records, view))


def test_a_shared_decoding_is_never_given_to_another_row(tmp_path):
    paths = [tmp_path / f"{n}.bmp" for n in range(200)]
    for n, path in enumerate(paths):
        Image.new("L", (9, 9), n).save(path)
    source = fr.files(paths, fr.Image(2, copies=3, crop="random"))
    for threads in (1, 4):
        batches = np.concatenate(list(fr.Loader(source, 50, threads=threads)))
        assert (batches.reshape(200, -1) == np.arange(200)[:, None]).all()


def test_images_share_their_draws_only_with_the_same_view_and_copies(read):
    records = [example(clip=FRAMES[0], twin=FRAMES[0])] * 4
    two = dataclasses.replace(RANDOM, copies=2)
    others = (
        dataclasses.replace(two, key="twin"),
        dataclasses.replace(two, copies=3, area=(0.1, 0.2)),
    )
    first, twin, small = read(records, (two, *others))
    np.testing.assert_array_equal(first, twin)
    assert small.shape == (4, 3, 12, 12, 3)
    assert len({image.tobytes() for image in first.reshape(8, -1)}) == 8


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_each_frame_is_framed_as_it_would_be_alone(read, store, layout):
    image = dataclasses.replace(RANDOM, layout=layout)
    records = [STORES[store](FRAMES[:4])] * 5
    alone = np.stack([read([example(clip=frame)] * 5, image) for frame in FRAMES[:4]], 1)
    np.testing.assert_array_equal(read(records, dataclasses.replace(image, frames=4)), alone)
    np.testing.assert_array_equal(np.stack(list(read(records, fr.Sequence(image)))), alone)


def test_copies_come_before_frames_and_after_a_sequences_steps(read):
    image = dataclasses.replace(RANDOM, copies=3)
    records = [example(clip=FRAMES[:4])] * 2
    alone = np.stack([read([example(clip=frame)] * 2, image) for frame in FRAMES[:4]], 1)
    clips = read(records, dataclasses.replace(image, frames=4))
    np.testing.assert_array_equal(clips, alone.swapaxes(1, 2))
    np.testing.assert_array_equal(np.stack(list(read(records, fr.Sequence(image)))), alone)


@pytest.mark.parametrize(
    ("crop", "starts"), [("random", range(6)), ("patch", range(6)), ("center", [2]), (None, [2])]
)
def test_a_longer_clip_gives_a_random_run_or_the_middle_one(read, crop, starts):
    records = [example(clip=[shade(n) for n in range(9)])] * 60
    numbers = read(records, fr.Image(2, key="clip", crop=crop, frames=4))[:, :, 0, 0, 0]
    assert set(numbers[:, 0]) == set(starts)
    assert (np.diff(numbers) == 1).all()


def test_a_shorter_clip_is_a_bad_row_unless_it_may_be_padded(read):
    records = [example(clip=[shade(1), shade(2)])]
    with pytest.raises(fr.DataError, match=r'"clip" has 2 frames.*frames=4; pass pad_frames=True'):
        read(records, fr.Image(key="clip", frames=4))
    padded = fr.Image(key="clip", frames=4, pad_frames=True)
    assert read(records, padded)[0, :, 0, 0, 0].tolist() == [1, 2, 2, 2]
    with pytest.raises(fr.DataError, match="has 0 frames"):
        read([example(clip=[])], padded)


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        ([FRAMES[0], b"text", FRAMES[0]], r"has a frame \(number 1\) that is not a JPEG"),
        ([*FRAMES[:2], shade(0)], r"\(number 2\) that is 6 by 4 pixels, but frame 0 is 30 by 20"),
        ([1, 2, 3], "holds Int64 values, not images"),
    ],
)
@pytest.mark.parametrize("feature", [dataclasses.replace(RANDOM, frames=3), fr.Sequence(RANDOM)])
def test_a_bad_frame_is_named_and_its_row_can_be_skipped(tmp_path, feature, clip, message):
    good = example(clip=FRAMES[:3])
    source = fr.tfrecords(write(tmp_path / "data", [good, example(clip=clip), good]), feature)
    with pytest.raises(fr.DataError, match=f"record 1 .*{message}"):
        list(fr.Loader(source, 3))
    with pytest.warns(fr.DataWarning):
        (batch,) = fr.Loader(source, 3, on_error="skip", max_errors=1)
    np.testing.assert_array_equal(np.stack(list(batch)), np.stack([source[0], source[2]]))


def test_a_list_that_is_read_as_one_image_names_the_cure(read):
    with pytest.raises(fr.DataError, match=r"Image\(frames=\) or Sequence\(Image\(\)\)"):
        read([example(clip=FRAMES)], RANDOM)


def test_a_sequence_has_every_step_and_an_absent_one_has_none(read):
    records = [example(other=1), example(clip=FRAMES[:1]), STORES["a feature list"](FRAMES)]
    clips = read(records, {"clip": fr.Sequence(fr.Image((20, 30)))})["clip"]
    assert clips.row_splits.tolist() == [0, 0, 1, 10]
    assert gap(clips[2][8], np.array(picture(30, 20, 8))).max() == 0
    with pytest.raises(fr.DataError, match='"clop"'):
        read(records, {"clop": fr.Sequence(fr.Image(8))})


def test_a_sequence_with_no_size_takes_that_of_its_first_row(read):
    records = [example(clip=FRAMES[:2]), example(clip=FRAMES[:1]), example(other=1)]
    assert read(records, fr.Sequence(fr.Image(key="clip"))).values.shape == (3, 20, 30, 3)
    with pytest.raises(fr.DataError, match=r"first row .* has none .*; give Image a size"):
        read(records[::-1], fr.Sequence(fr.Image(key="clip")))


def test_a_clips_masks_are_taken_from_the_same_frames(read):
    shades = [shade(n) for n in range(9)]
    image = fr.Image(3, key="clip", crop="random", frames=4, copies=2)
    clips, masks = read([example(clip=shades, masks=shades)] * 8, (image, fr.Mask(key="masks")))
    np.testing.assert_array_equal(masks, clips[..., 0])
    with pytest.raises(fr.DataError, match=r'"masks" has 1 mask, but its clip .* has 9 frames'):
        read([example(clip=shades, masks=shades[0])], (image, fr.Mask(key="masks")))


def test_what_cannot_hold_a_clip_is_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(FRAMES[0])
    with pytest.raises(TypeError, match="list of images in TFRecords"):
        fr.files([tmp_path / "a.png"], fr.Image(8, frames=2))
    with pytest.raises(ValueError, match="leave out either it or frames="):
        fr.Sequence(fr.Image(8, frames=2))
    with pytest.raises(ValueError, match="cannot do a Sequence; use device='cpu'"):
        fr.Sequence(fr.Image(8, device="gpu"))


@pytest.fixture
def everything(tmp_path):
    """A source with each new kind of array."""
    records = [
        example(clip=FRAMES[: 3 + n % 6], image=FRAMES[n % 9], boxes=[0.1, 0.2, 0.6, 0.7] * (n % 3))
        for n in range(23)
    ]
    patches = fr.Image(8, crop="patch", resize=(10, 20), padding=1, flip="all", copies=3, view=1)
    features = {
        "clip": dataclasses.replace(RANDOM, frames=3, copies=2),
        "steps": fr.Sequence(RANDOM),
        "image": patches,
        "matrix": fr.Geometry(view=1),
        "boxes": fr.Boxes(view=1),
    }
    return fr.tfrecords(write(tmp_path / "data", records), features)


def arrays_of(value):
    """Every array of a batch from any framework, with the row splits of ragged ones."""
    if isinstance(value, dict):
        return [array for key in sorted(value) for array in arrays_of(value[key])]
    if hasattr(value, "row_splits"):
        return [np.asarray(value.row_splits), *arrays_of(value.values)]
    return [np.asarray(value)]


def assert_same_batches(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        for a, b in zip(arrays_of(one), arrays_of(other), strict=True):
            np.testing.assert_array_equal(a, b, strict=True)


def test_batches_are_the_same_at_any_thread_count_and_after_a_resume(everything):
    def loader(threads):
        return fr.Loader(everything, 5, shuffle=True, seed=3, threads=threads)

    expected = list(loader(1))
    assert_same_batches(loader(5), expected)
    assert_same_batches(pickle.loads(pickle.dumps(loader(2))), expected)
    first, resumed = loader(2), loader(3)
    batches = iter(first)
    next(batches)
    resumed.load_state_dict(first.state_dict())
    assert_same_batches(resumed, expected[1:])


def test_batches_reach_tensorflow_a_saved_model_and_pytorch(everything, tmp_path):
    def loader():
        return fr.Loader(everything, 5, shuffle=True, seed=3)

    expected = list(loader())
    assert_same_batches(fr.torch.dataset(loader()), expected)
    dataset = fr.tf.dataset(loader())
    assert dataset.element_spec["clip"].shape[1:] == (2, 3, 12, 12, 3)
    assert dataset.element_spec["steps"].shape.as_list()[1:] == [None, 12, 12, 3]
    assert dataset.element_spec["boxes"]["boxes"].shape.as_list()[1:] == [3, None, 4]
    assert_same_batches(dataset, expected)
    model, saved = tf.Module(), loader()
    model.first = tf.function(lambda: next(iter(fr.tf.dataset(saved))), input_signature=[])
    tf.saved_model.save(model, tmp_path / "model")
    assert_same_batches([tf.saved_model.load(tmp_path / "model").first()], expected[:1])


def test_a_map_gets_the_same_rows(everything):
    mapped = fr.Loader(everything.map(lambda row, _: row), 5)
    assert_same_batches(mapped, fr.Loader(everything, 5))


def test_the_serving_op_gives_copies():
    images = fr.tf.decode_image(FRAMES[:2], fr.Image((20, 30), copies=3))
    assert images.shape == (2, 3, 20, 30, 3)
    assert gap(images[1, 2].numpy(), np.array(picture(30, 20, 1))).max() == 0
