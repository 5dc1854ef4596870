"""Mixup and CutMix, against arithmetic on the same loader without them."""

import io
import math
import pickle
from collections import namedtuple

import ml_dtypes
import numpy as np
import PIL.Image
import pytest
import scipy.stats
import tensorflow as tf
from support import INTEGERS, assert_same, derive, example, write

import fastread as fr

ROWS, CLASSES = 23, 30
LABEL = fr.Int64(key="label")
FLOATS = fr.Image(key="image", dtype="float32")
BLEND, PASTE = fr.Mixup(CLASSES, alpha=0.8), fr.Mixup(CLASSES, cutmix=1.0)
BOTH = fr.Mixup(CLASSES, alpha=0.8, cutmix=1.0, smoothing=0.1)


def png(pixels):
    PIL.Image.fromarray(pixels).save(out := io.BytesIO(), "PNG")
    return out.getvalue()


def picture(n, height=9, width=14):
    """No two rows' pictures have a value in common."""
    levels = np.random.default_rng(n).integers(11, size=(height, width, 3))
    return png((11 * n + levels).astype(np.uint8))


def records(path, labels=range(ROWS), compression="", **size):
    rows = (example(image=picture(n, **size), label=y, n=n) for n, y in enumerate(labels))
    return write(path, rows, compression)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return records(tmp_path_factory.mktemp("mixup") / "data")


@pytest.fixture
def source(path):
    return fr.tfrecords(path, (FLOATS, LABEL))


def partners(rows):
    """timm reverses the batch. In an odd one, the middle three rows form a ring."""
    others = np.arange(rows)[::-1].copy()
    if rows % 2 and rows > 1:
        middle = rows // 2
        others[middle - 1 : middle + 2] = middle, middle + 1, middle - 1
    return others


def one_hot(labels, mixup):
    """As timm smooths them."""
    off = mixup.smoothing / mixup.classes
    return np.where(np.arange(mixup.classes) == labels[:, None], 1 - mixup.smoothing + off, off)


def own_share(targets, labels, mixup):
    return (float(targets[0, labels[0]]) - mixup.smoothing / mixup.classes) / (1 - mixup.smoothing)


def check_batch(images, targets, plain, labels, mixup, *, planar=False):
    """Checks a batch against the unmixed one, whose labels differ. Returns how it was mixed."""
    assert (images.dtype, images.shape) == (plain.dtype, plain.shape)
    assert (targets.dtype, targets.shape) == (np.float32, (len(labels), mixup.classes))
    others, share = partners(len(labels)), own_share(targets, labels, mixup)
    hot = one_hot(labels, mixup)
    np.testing.assert_allclose(targets, share * hot + (1 - share) * hot[others], atol=3e-7)
    own, other, mixed = (a.astype(np.float64) for a in (plain, plain[others], images))
    pasted = mixed != own
    if not pasted.any() and share > 1 - 1e-6:
        return "whole"
    exact = share * own + (1 - share) * other
    rounding = 0.5 if plain.dtype.kind == "u" else abs(exact) * ml_dtypes.finfo(plain.dtype).eps / 2
    if mixup.alpha and (abs(mixed - exact) <= rounding + 4e-7 * abs(own).max()).all():
        return "blended"
    assert mixup.cutmix
    pasted = pasted if planar else np.moveaxis(pasted, -1, -3)
    box = pasted.reshape(-1, *pasted.shape[-2:]).any(0)
    assert (box == np.outer(box.any(1), box.any(0))).all()
    for axis in (0, 1):
        assert np.ptp(np.flatnonzero(box.any(axis))) + 1 == box.any(axis).sum()
    assert box.mean() == pytest.approx(1 - share, abs=1e-6)
    inside = box if planar else box[..., None]
    np.testing.assert_array_equal(mixed, np.where(inside, other, own))
    return "pasted"


def check_loader(source, batch_size, mixup, *, planar=False, **options):
    pairs = zip(
        fr.Loader(source, batch_size, mixup=mixup, **options),
        fr.Loader(source, batch_size, **options),
        strict=True,
    )
    return [check_batch(*mixed, *plain, mixup, planar=planar) for mixed, plain in pairs]


def assert_same_batches(ours, theirs):
    ours, theirs = list(ours), list(theirs)
    assert len(ours) == len(theirs) > 0
    for own, other in zip(ours, theirs, strict=True):
        for array, expected in zip(own, other, strict=True):
            assert_same(array, expected)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "uint8", "uint16"])
def test_the_targets_match_the_true_shares_of_the_pixels(path, dtype, layout):
    scaling = {"mean": fr.IMAGENET_MEAN, "std": fr.IMAGENET_STD} if "float" in dtype else {}
    source = fr.tfrecords(
        path, (fr.Image(key="image", dtype=dtype, layout=layout, **scaling), LABEL)
    )
    kinds = check_loader(source, 6, BOTH, planar=layout == "CHW", shuffle=True, epochs=5)
    assert {"pasted", "blended"} <= set(kinds)


@pytest.mark.parametrize(("mixup", "kind"), [(BLEND, "blended"), (PASTE, "pasted")])
@pytest.mark.parametrize("rows", [2, 3, 4, 5, 23])
def test_each_row_is_mixed_with_another_in_a_batch_of_any_size(source, rows, mixup, kind):
    assert (partners(rows) != np.arange(rows)).all()
    assert set(check_loader(source.take(range(rows)), rows, mixup, epochs=8)) - {"whole"} == {kind}


def test_a_batch_of_one_is_whole_and_has_a_smoothed_one_hot_target(source):
    assert check_loader(source, 1, BOTH) == ["whole"] * ROWS
    assert check_loader(source, ROWS - 1, BLEND) == ["blended", "whole"]


@pytest.mark.parametrize("channels", [1, 4])
def test_gray_images_and_those_with_alpha_are_mixed(path, channels):
    source = fr.tfrecords(path, (fr.Image(key="image", channels=channels, dtype="float32"), LABEL))
    assert {"pasted", "blended"} <= set(check_loader(source, 5, BOTH, epochs=3))


@pytest.mark.parametrize("rows", [22, 23])
def test_a_large_batch_is_the_same_on_any_number_of_threads(path, rows):
    source = fr.tfrecords(path, (fr.Image((150, 203), key="image", dtype="float32"), LABEL))
    source = source.take(range(rows))
    assert {"pasted", "blended"} <= set(check_loader(source, rows, BOTH, epochs=4, threads=3))
    one, many = (fr.Loader(source, rows, mixup=BOTH, epochs=12, threads=n) for n in (1, 16))
    assert_same_batches(many, one)
    assert many.stats()["stage_seconds"]["mixup"] > 0


def test_all_images_of_a_row_take_the_same_partner_and_share(path):
    planar = fr.Image((9, 14), key="image", dtype="float16", layout="CHW")
    features = {
        "tokens": fr.Int64((None,), key="n"),
        "a": fr.Image((9, 14), key="image"),
        "label": fr.Int64(),
        "b": planar,
    }
    source = fr.tfrecords(path, features)
    loaders = fr.Loader(source, 7, mixup=BOTH, epochs=3), fr.Loader(source, 7, epochs=3)
    for mixed, plain in zip(*loaders, strict=True):
        assert mixed["tokens"].to_list() == plain["tokens"].to_list()
        for name in "ab":
            arrays = mixed[name], mixed["label"], plain[name], plain["label"]
            check_batch(*arrays, BOTH, planar=name == "b")


def test_images_of_different_sizes_can_be_blended_but_not_pasted(path):
    source = fr.tfrecords(path, (FLOATS, fr.Image(5, key="image", dtype="float32"), LABEL))
    *images, targets = next(iter(fr.Loader(source, 4, mixup=BLEND)))
    *plain, labels = source[:4]
    for mixed, unmixed in zip(images, plain, strict=True):
        assert check_batch(mixed, targets, unmixed, labels, BLEND) == "blended"
    with pytest.raises(ValueError, match=r"all of \[0, 1\].*the same size, or use alpha alone"):
        fr.Loader(source, 4, mixup=BOTH)


@pytest.fixture(scope="module")
def two_colours(tmp_path_factory):
    """A black row with label 0 and a white one with label 1."""
    rows = [example(image=png(np.full((1, 1), 255 * n, np.uint8)), label=n) for n in (0, 1)]
    return write(tmp_path_factory.mktemp("colours") / "data", rows)


def black_rows(path, mixup, batches, size=1, **options):
    """Returns the pixels and own shares of that many black rows, each mixed with a white one."""
    source = fr.tfrecords(path, (fr.Image(size, key="image", channels=1), LABEL)).repeat(batches)
    images, targets = zip(*fr.Loader(source, 2, mixup=mixup, **options), strict=True)
    return np.array(images)[:, 0, ..., 0], np.array(targets)[:, 0, 0].astype(np.float64)


@pytest.mark.parametrize("alpha", [0.01, 0.2, 0.5, 1, 8, 1e3, 1e8])
def test_the_share_has_a_beta_distribution(two_colours, alpha):
    _, shares = black_rows(two_colours, fr.Mixup(2, alpha=alpha), 5000)
    beta = scipy.stats.beta(alpha, alpha)
    # float32 cannot tell apart the shares that are closer to 0 or 1.
    points = np.clip(beta.ppf(np.linspace(0.01, 0.99, 99)), 1e-5, 1 - 1e-5)
    distance = abs((shares[:, None] <= points).mean(0) - beta.cdf(points)).max()
    assert distance < scipy.stats.kstwo(len(shares)).isf(1e-3)


def test_an_extreme_alpha_gives_the_limit_of_the_distribution(two_colours):
    assert set(black_rows(two_colours, fr.Mixup(2, alpha=5e-324), 99)[1].round(9)) == {0, 1}
    assert set(black_rows(two_colours, fr.Mixup(2, alpha=1e308), 99)[1]) == {0.5}


@pytest.mark.parametrize("cutmix", [0.3, 1.0])
def test_boxes_are_distributed_as_those_of_timm_and_torchvision(two_colours, cutmix):
    size, count, rng = (24, 37), 4000, np.random.default_rng(0)
    images, _ = black_rows(two_colours, fr.Mixup(2, cutmix=cutmix), count, size)
    ratio, inside = np.sqrt(1 - rng.beta(cutmix, cutmix, count)), []
    for side in size:
        middle, half = rng.integers(side, size=(count, 1)), (side * ratio[:, None]).astype(int) // 2
        inside.append((middle - half <= np.arange(side)) & (np.arange(side) < middle + half))
    ours, theirs = images > 0, inside[0][:, :, None] & inside[1][:, None, :]
    assert scipy.stats.ks_2samp(ours.sum((1, 2)), theirs.sum((1, 2))).pvalue > 1e-3
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.045)


def test_p_is_the_share_of_mixed_batches_and_half_of_those_are_pasted(source):
    mixup = fr.Mixup(CLASSES, alpha=50, cutmix=50, smoothing=0.2, p=0.6)
    kinds = check_loader(source.take(range(22)), 2, mixup, epochs=60)
    for kind, chance in {"whole": 0.4, "blended": 0.3, "pasted": 0.3}.items():
        assert scipy.stats.binomtest(kinds.count(kind), len(kinds), chance).pvalue > 1e-3
    assert set(check_loader(source, 4, fr.Mixup(CLASSES, alpha=1, smoothing=0.1, p=0))) == {"whole"}


def test_the_draws_follow_the_arithmetic_of_the_manual(two_colours):
    mixup, height, width = fr.Mixup(2, alpha=0.8, cutmix=1.5, p=0.9), 24, 37
    images, shares = black_rows(two_colours, mixup, 60, (height, width), seed=7)
    for step, (image, share) in enumerate(zip(images, shares, strict=True)):
        key = derive(derive(derive(derive(derive(7, 0), 0), 3), 2 * step), 2**64 - 4)
        u = [(derive(key, n) >> 11) / 2**53 for n in range(4)]
        alpha = mixup.cutmix if u[1] < 0.5 else mixup.alpha
        t = math.sqrt((1 - u[2]) ** (-1 / alpha) - 1) * math.cos(2 * math.pi * u[3])
        expected = (1 + t / math.hypot(1, t)) / 2 if u[0] < mixup.p else 1
        if u[1] < 0.5:
            box, spans = np.zeros((height, width), bool), []
            for side, n in ((height, 5), (width, 4)):
                middle, half = derive(key, n) * side >> 64, int(side * (1 - expected) ** 0.5) // 2
                spans.append(slice(max(middle - half, 0), middle + half))
            box[tuple(spans)] = True
            np.testing.assert_array_equal(image > 0, box)
            expected = 1 - box.mean()
        assert share == pytest.approx(expected, abs=1e-7)
    assert shares[:4].round(4).tolist() == [0.9009, 1.0, 0.9879, 0.5946]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_each_step_epoch_rank_and_seed_has_its_own_share(tmp_path, compression):
    source = fr.tfrecords(records(tmp_path / "data", compression=compression), (FLOATS, LABEL))
    shares = [
        float(targets[0].max())
        for rank in (0, 1)
        for seed in (0, 1)
        for _, targets in fr.Loader(source, 3, seed=seed, epochs=2, shard=(rank, 2), mixup=BLEND)
    ]
    assert len(set(shares)) == len(shares) == 32


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle": True, "window": 5}])
def test_a_resumed_or_pickled_loader_gives_the_same_batches(source, order):
    def make(**options):
        return fr.Loader(source, 5, epochs=2, mixup=BOTH, **order, **options)

    expected, loader = list(make(threads=1)), make()
    for step, _ in zip(range(1, len(expected)), loader, strict=False):
        by_state, by_step = make(threads=4), make()
        by_state.load_state_dict(loader.state_dict())
        by_step.set_step(step)
        pickled = pickle.loads(pickle.dumps(by_step))
        for resumed in (by_state, by_step, pickled):
            assert_same_batches(resumed, expected[step:])


def test_a_state_fits_a_loader_with_another_mixup_or_none(source):
    loader, later = fr.Loader(source, 20, mixup=BOTH), fr.Loader(source, 20)
    next(iter(loader))
    later.load_state_dict(loader.state_dict())
    assert next(iter(later))[1].tolist() == [20, 21, 22]
    assert source[3][1] == 3


def test_the_repr_is_the_call_and_a_pickle_holds_no_private_class(source):
    assert repr(BOTH) == "fr.Mixup(30, alpha=0.8, cutmix=1.0, smoothing=0.1)"
    assert f"mixup={BOTH!r}" in repr(fr.Loader(source, 2, mixup=BOTH))
    assert pickle.loads(pickle.dumps(BOTH)) == BOTH
    assert b"_stages" not in pickle.dumps(fr.Loader(source, 2, mixup=BOTH))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_label_may_have_any_integer_type(path, dtype):
    source = fr.tfrecords(path, (FLOATS, fr.Int64(key="label", dtype=dtype, offset=2)))
    assert check_loader(source, ROWS, BLEND) == ["blended"]


@pytest.fixture
def folder(tmp_path):
    for n in range(5):
        (tmp_path / f"classes/{n}").mkdir(parents=True)
        (tmp_path / f"classes/{n}/0.png").write_bytes(picture(n))
    return fr.image_folder(tmp_path / "classes", fr.Image(dtype="float32"))


def test_labels_may_come_from_a_folder_a_column_a_zip_or_a_concat(path, source, folder):
    columns = {"y": np.arange(5, dtype=np.uint8)}
    listed = fr.files(folder.paths, {"x": folder.features}, columns=columns).select(("x", "y"))
    zipped = fr.zip(folder.select(0), fr.tfrecords(path, LABEL).take(range(9, 14)))
    joined = fr.concat(source.take(range(5, 12)), folder)
    by_spec = fr.tfrecords(path, {"image": FLOATS, "label": tf.io.FixedLenFeature([], tf.int64)})
    for each in (folder, listed, zipped, joined, by_spec.select(("image", "label"))):
        assert set(check_loader(each, 12, BLEND, shuffle=True)) == {"blended"}
        batches = fr.tf.dataset(fr.Loader(each, 12, mixup=BLEND))
        assert_same_batches(batches, fr.Loader(each, 12, mixup=BLEND))


Pair = namedtuple("Pair", "first second")


@pytest.mark.parametrize(
    ("label", "place"),
    [
        ("top", 0),
        ("left/label", 1),
        (("left", "label"), 1),
        ("pair/1", 3),
        ("pair/first", 2),
        (("pair", 1), 3),
    ],
)
def test_label_names_an_entry_and_the_other_integers_stay(path, label, place):
    features = {"top": LABEL, "left": {"x": FLOATS, "label": LABEL}, "pair": Pair(LABEL, LABEL)}
    loader = fr.Loader(fr.tfrecords(path, features), 4, mixup=fr.Mixup(30, alpha=1, label=label))
    batch = next(iter(loader))
    arrays = [batch["top"], batch["left"]["label"], *batch["pair"]]
    assert arrays.pop(place).shape == (4, 30)
    assert [array.tolist() for array in arrays] == [[0, 1, 2, 3]] * 3


def test_label_may_be_a_position_in_a_tuple(path):
    source = fr.tfrecords(path, (fr.Index(), FLOATS, LABEL))
    rows, _, targets = next(iter(fr.Loader(source, 4, mixup=fr.Mixup(30, alpha=1, label=2))))
    assert (rows.tolist(), targets.shape) == ([0, 1, 2, 3], (4, 30))


@pytest.mark.parametrize(
    ("label", "cure"),
    [(30, "if labels count from 1, pass offset=-1"), (-1, "check the label"), (2**62, "check")],
)
def test_a_label_outside_the_classes_names_its_file_and_record(tmp_path, label, cure):
    source = fr.tfrecords(records(tmp_path / "data", [0, 1, 2, label, 4]), (FLOATS, LABEL))
    message = (
        rf'data: record 3 at byte \d+: "label" has the label {label}, but .* from 0 to 29; {cure}'
    )
    with pytest.raises(fr.DataError, match=message) as caught:
        list(fr.Loader(source, 5, mixup=BLEND))
    assert (caught.value.index, caught.value.key) == (3, "label")
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        list(fr.tf.dataset(fr.Loader(source, 5, mixup=BLEND)))


def test_a_column_s_label_outside_the_classes_names_its_file(folder):
    source = fr.files(folder.paths, {"x": folder.features}, columns={"y": range(1, 6)})
    with pytest.raises(
        fr.DataError, match=r"4/0.png \(row 4\): the file has the label 5.*subtract 1"
    ):
        list(fr.Loader(source, 5, mixup=fr.Mixup(5, alpha=1)))


@pytest.mark.parametrize("bad", [[0], [4], [0, 1, 7, 8], [2, 3, 4, 5, 6, 7, 8, 9]])
def test_skipped_rows_are_left_out_before_the_others_are_mixed(tmp_path, bad):
    labels = [CLASSES if n in bad else n for n in range(10)]
    source = fr.tfrecords(records(tmp_path / "data", labels), (FLOATS, LABEL))
    loader = fr.Loader(source, 10, mixup=BOTH, on_error="skip", max_errors=None, epochs=6)
    good = source[[n for n in range(10) if n not in bad]]
    with pytest.warns(fr.DataWarning, match="classes run from"):
        kinds = {check_batch(*batch, *good, BOTH) for batch in loader}
    assert {"pasted", "blended"} <= kinds
    assert loader.stats()["errors"] == 6 * len(bad)


def test_a_batch_whose_labels_are_all_bad_is_no_step(tmp_path):
    source = fr.tfrecords(records(tmp_path / "data", [0, 1, 99, 99, 4, 5]), (FLOATS, LABEL))
    loader, resumed = (fr.Loader(source, 2, mixup=BLEND, on_error="skip") for _ in range(2))
    resumed.set_step(1)
    with pytest.warns(fr.DataWarning):
        batches, rest = list(loader), list(resumed)
    assert len(batches) == 2
    assert_same_batches(rest, batches[1:])


def test_a_replaced_row_is_mixed_as_its_replacement(tmp_path):
    path = records(tmp_path / "data", [0, 1, 2, 99, 4, 5, 6, 7])
    source = fr.tfrecords(path, (FLOATS, LABEL, fr.Int64(key="n")))
    mixup = fr.Mixup(CLASSES, alpha=1, label=1)
    with pytest.warns(fr.DataWarning, match="record 3"):
        ((images, targets, rows),) = fr.Loader(source, 8, mixup=mixup, on_error="replace")
    assert rows[3] != 3
    assert check_batch(images, targets, *source[rows][:2], mixup) == "blended"


def test_targets_count_towards_the_memory_of_a_batch(source):
    with pytest.raises(MemoryError, match="give Mixup fewer classes"):
        fr.Loader(source.repeat(10**6), 10**6, mixup=fr.Mixup(2**24, alpha=1))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"alpha": 0}, ValueError, r"needs alpha to blend, cutmix to paste.*Mixup\(10, alpha=0.8"),
        ({"alpha": -1}, ValueError, "alpha must be finite and not negative"),
        ({"alpha": math.nan}, ValueError, "alpha must be finite"),
        ({"cutmix": math.inf}, ValueError, "cutmix must be finite"),
        ({"cutmix": True}, TypeError, "cutmix must be a number such as 1.0"),
        ({"smoothing": 1.5}, ValueError, "smoothing must be from 0 to 1"),
        ({"smoothing": math.nan}, ValueError, "smoothing must be from 0 to 1"),
        ({"p": -0.1}, ValueError, "p must be from 0 to 1"),
        ({"classes": 1}, ValueError, "classes must be at least 2"),
        ({"classes": 2**24 + 1}, ValueError, "classes must be at most 16777216"),
        ({"classes": ["cat", "dog"]}, TypeError, "classes must be a whole number"),
        ({"label": LABEL}, TypeError, "label must be a dict key"),
    ],
)
def test_a_bad_option_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        fr.Mixup(**{"classes": 10, "alpha": 1, **options})


SIZED = fr.Image(4, key="image")


@pytest.mark.parametrize(
    ("features", "label", "message"),
    [
        ({"y": LABEL}, None, r"needs an Image.*Image\(raw="),
        ({"x": fr.Raw("uint8", (8, 8)), "y": LABEL}, None, r"needs an Image.*Image\(raw="),
        ({"x": SIZED, "z": fr.Raw("uint8", (8, 8, 3)), "y": LABEL}, None, r"'z'.*Image\(raw="),
        (SIZED, None, r"needs a label.*fr.Int64\(\)"),
        ({"x": SIZED, "y": fr.Float()}, None, "needs a label"),
        ({"x": SIZED, "y": LABEL, "z": LABEL}, None, r"any of \['y', 'z'\].*label='y'"),
        ({"x": SIZED, "y": LABEL}, "z", r"no feature 'z'.*choose from \['y'\]"),
        ({"x": SIZED, "y": LABEL}, "x", "'x' is not an integer scalar"),
        ({"x": SIZED, "y": fr.Int64((1,))}, "y", r"not an integer scalar.*shape \(\)"),
        ({"x": SIZED, "y": fr.Int64((None,))}, "y", "not an integer scalar"),
        ({"x": SIZED, "y": fr.Int64(dtype="bool")}, "y", "not an integer scalar"),
        ({"x": SIZED, "y": LABEL, "m": fr.Mask()}, None, "Mask at 'm'.*leave it out"),
        ({"x": SIZED, "y": LABEL, "b": fr.Boxes()}, None, "Boxes at 'b'.*leave it out"),
        ({"x": SIZED, "y": LABEL, "g": fr.Geometry()}, None, "Geometry at 'g'.*leave it out"),
        ({"x": fr.Sequence(SIZED), "y": LABEL}, None, r"Sequence of images.*Image\(frames="),
    ],
)
def test_a_row_that_cannot_be_mixed_is_refused_with_the_cure(path, features, label, message):
    source = fr.tfrecords(path, features)
    with pytest.raises(ValueError, match=message):
        fr.Loader(source, 4, mixup=fr.Mixup(CLASSES, alpha=1, label=label))


def test_a_map_too_many_folders_or_a_bare_number_is_refused(source, folder):
    with pytest.raises(ValueError, match="in place of the map"):
        fr.Loader(source.map(lambda row, _: row), 4, mixup=BLEND)
    with pytest.raises(ValueError, match=r"has 5 classes, but Mixup has 4.*len\(source.classes\)"):
        fr.Loader(folder, 4, mixup=fr.Mixup(4, alpha=1))
    with pytest.raises(TypeError, match=r"such as fr.Mixup\(1000, alpha=0.8\), not 0.2"):
        fr.Loader(source, 4, mixup=0.2)


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle": True, "window": 5}])
def test_every_framework_gets_the_same_batches(path, order):
    source = fr.tfrecords(path, (fr.Image((9, 14), key="image", dtype="float32"), LABEL))

    def make():
        return fr.Loader(source, 5, drop_remainder=True, mixup=BOTH, **order)

    specs = tf.TensorSpec([5, 9, 14, 3]), tf.TensorSpec([5, CLASSES])
    assert fr.tf.dataset(make()).element_spec == specs
    for adapter in (fr.tf.dataset, fr.tf.batches, fr.torch.dataset, fr.keras.dataset):
        assert_same_batches(adapter(make()), make())


def test_keras_trains_on_the_targets(path):
    source = fr.tfrecords(path, (fr.Image(4, key="image", dtype="float32", std=255), LABEL))
    model = tf.keras.Sequential([tf.keras.layers.Flatten(), tf.keras.layers.Dense(CLASSES)])
    model.compile("sgd", tf.keras.losses.CategoricalCrossentropy(from_logits=True))
    loader = fr.Loader(source, 8, mixup=BOTH)
    (loss,) = model.fit(fr.keras.dataset(loader), verbose=0).history["loss"]
    assert loss == pytest.approx(math.log(CLASSES), abs=1)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("more", [{"copies": 2}, {"frames": 3}, {"copies": 2, "frames": 3}])
def test_copies_and_frames_are_all_mixed_alike(tmp_path, more, layout):
    rows = (example(image=[picture(n)] * more.get("frames", 1), label=n) for n in range(ROWS))
    image = fr.Image((7, 10), key="image", crop="patch", flip=True, layout=layout, **more)
    source = fr.tfrecords(write(tmp_path / "data", rows), (image, LABEL))
    kinds = check_loader(source, 6, BOTH, planar=layout == "CHW", epochs=3)
    assert {"pasted", "blended"} <= set(kinds)


def test_raw_pixels_are_mixed_after_they_are_augmented(tmp_path):
    rows = (example(image=bytes([10 * n]) * 8 * 8 * 3, label=n) for n in range(ROWS))
    steps = [fr.aug.Brightness((0.99, 1.01))]
    image = fr.Image(key="image", raw=(8, 8, 3), augment=steps, dtype="float32")
    source = fr.tfrecords(write(tmp_path / "data", rows), (image, LABEL))
    assert {"pasted", "blended"} <= set(check_loader(source, 6, BOTH, epochs=3))
