"""concat: each row is what its own source gives, whatever is built on top."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from painted import painted
from pictures import encoded, picture
from support import N, example, numbered, rows_of, write

import fastread as fr
from fastread._rows.concat import Concat


def folder_of(root, classes):
    for name in classes:
        (root / name).mkdir(parents=True)
        picture(8, 8).save(root / name / "0.png")
    return root


@pytest.fixture
def mixed(tmp_path, access):
    """Rows 0 to 59 from plain records, GZIP records under other keys, and whole files."""
    rows = [{"n": n, "list": np.arange(n % 5), "name": b"row %d" % n} for n in range(60)]
    plain = write(tmp_path / "plain", [example(**row) for row in rows[:25]])
    renamed = [example(id=r["n"] - 1, values=r["list"], text=r["name"]) for r in rows[25:45]]
    for row in rows[45:]:
        (tmp_path / f"{row['n']}").write_bytes(row["list"].tobytes())
    columns = {key: [row[key] for row in rows[45:]] for key in ("n", "name")}
    other_keys = {
        "name": fr.Bytes(key="text"),
        "n": fr.Int64(key="id", offset=1),
        "list": fr.Int64((None,), key="values"),
    }
    return fr.concat(
        fr.tfrecords(plain, {"n": fr.Int64(), "list": fr.Int64((None,)), "name": fr.Bytes()}),
        fr.tfrecords(write(tmp_path / "gzip", renamed, "GZIP"), other_keys),
        fr.files(
            [tmp_path / f"{n}" for n in range(45, 60)],
            {"list": fr.Raw("int64", (None,))},
            columns=columns,
        ),
    )


def checked_numbers(batches):
    numbers = []
    for batch in batches:
        own = np.asarray(batch["n"]).tolist()
        assert batch["list"].to_list() == [list(range(n % 5)) for n in own]
        assert np.asarray(batch["name"]).tolist() == [b"row %d" % n for n in own]
        numbers += own
    return numbers


def test_sources_with_other_keys_and_containers_give_one_run_of_rows(mixed):
    assert len(mixed) == 60
    assert checked_numbers([mixed[[59, 0, 25, 44, 45, 24, 25]]]) == [59, 0, 25, 44, 45, 24, 25]
    assert checked_numbers(fr.Loader(mixed, 7)) == list(range(60))
    assert checked_numbers([pickle.loads(pickle.dumps(mixed))[:]]) == list(range(60))
    assert [int(row["n"]) for row in mixed] == list(range(60))


@pytest.mark.parametrize("threads", [1, 5])
def test_it_shuffles_and_shards_as_one_source_of_the_same_length_does(mixed, tmp_path, threads):
    whole = fr.tfrecords(numbered(tmp_path, [60]), N)
    options = {"shuffle": True, "epochs": 2, "shard": (1, 2), "threads": threads}
    expected = rows_of(fr.Loader(whole, 11, **options))
    assert sorted(checked_numbers(fr.Loader(mixed, 11, shuffle=True))) == list(range(60))
    mixed = mixed.take(slice(None))  # Otherwise the GZIP file is streamed.
    assert checked_numbers(fr.Loader(mixed, 11, **options)) == expected
    assert checked_numbers(fr.tf.dataset(fr.Loader(mixed, 11, **options))) == expected


def test_a_saved_model_reads_it_with_no_python_source(mixed, tmp_path):
    source = mixed.take(range(0, 60, 7)).select("n")
    model = tf.Module()
    model.first = tf.function(lambda: next(iter(fr.tf.dataset(fr.Loader(source, 9)))), [])
    tf.saved_model.save(model, tmp_path / "model")
    del model
    assert rows_of([tf.saved_model.load(tmp_path / "model").first()]) == list(range(0, 60, 7))


@pytest.mark.parametrize("seed", range(20))
def test_any_nest_of_concat_take_repeat_and_zip_gives_the_rows_of_a_list(tmp_path, seed):
    rng = np.random.default_rng(seed)
    paths = numbered(tmp_path, [3, 0, 5, 1], "GZIP" if seed % 4 == 0 else "")
    counts = np.cumsum([0, 3, 0, 5, 1])

    def build(depth):
        """Returns a source of pairs, and its rows."""
        step = rng.integers(4) if depth else None
        if step is None:
            file, offset = rng.integers(4), int(rng.integers(2)) * 100
            source = fr.tfrecords(paths[file], (N, fr.Int64(key="n", offset=offset)))
            return source, [(n, n + offset) for n in range(counts[file], counts[file + 1])]
        source, rows = build(depth - 1)
        picks = rng.integers(len(rows) or 1, size=len(rows))
        if step == 0:
            return source.take(picks).repeat(2), [rows[n] for n in picks] * 2
        if step == 1:
            zipped = fr.zip(source.select(1), source.take(picks).select(0))
            return zipped, [(row[1], rows[n][0]) for row, n in zip(rows, picks, strict=True)]
        others = [build(depth - 1) for _ in range(step - 1)]
        more = [row for _, each in others for row in each]
        return fr.concat(source, *(other for other, _ in others)), rows + more

    source, expected = build(4)
    assert list(zip(*source[:], strict=True)) == expected
    found = [
        pair for batch in fr.Loader(source, 7, shuffle=True) for pair in zip(*batch, strict=True)
    ]
    assert sorted(found) == sorted(expected)


def test_with_features_binds_each_source_again_and_keeps_a_take(tmp_path):
    paths = numbered(tmp_path, [2, 3])
    source = fr.concat(*(fr.tfrecords(path, N) for path in paths)).take([4, 0, 2])
    index, origin = source.with_features((fr.Index(), fr.Origin()))[:]
    assert index.tolist() == [2, 0, 0]
    assert [path.decode() for path in origin] == [paths[1], paths[0], paths[1]]
    assert source.paths == paths


def test_one_that_is_built_up_in_a_loop_can_be_put_in_a_graph(tmp_path):
    one = fr.tfrecords(numbered(tmp_path, [2]), N)
    source = one
    for _ in range(120):
        source = fr.concat(source, one)
    assert rows_of(fr.tf.dataset(fr.Loader(source, 100))) == [0, 1] * 121
    with pytest.raises(ValueError, match="give all the sources to one call"):  # noqa: PT012
        for _ in range(60):
            source = fr.concat(source.take([0]), one)


@pytest.mark.parametrize("rebinds", [False, True])
def test_one_that_is_built_up_in_a_loop_is_like_one_of_a_single_call(tmp_path, rebinds):
    parts = [fr.tfrecords(path, N) for path in numbered(tmp_path, [1, 2, 3])] * 100
    source = parts[0]
    for part in parts[1:]:
        source = fr.concat(source.with_features(N) if rebinds else source, part)
    copied = pickle.loads(pickle.dumps(source))
    assert source[:].tolist() == copied[:].tolist() == list(range(6)) * 100
    assert source.with_features(fr.Index())[:].tolist() == [0, 0, 1, 0, 1, 2] * 100
    assert source.filter(N, lambda n: n > 3)[:].tolist() == [4, 5] * 100
    assert fr.Loader(source, 1).state_dict() == fr.Loader(fr.concat(*parts), 1).state_dict()


def test_each_step_of_a_loop_checks_its_new_source_but_does_not_join_the_old_ones_again(
    tmp_path, monkeypatch
):
    joined, join = [], Concat.__init__

    def counting(self, members):
        join(self, members)
        joined.append(len(self.members))

    monkeypatch.setattr(Concat, "__init__", counting)
    cat, dog = (
        fr.image_folder(folder_of(tmp_path / name, [name]), fr.Image(4), classes=["cat", "dog"])
        for name in ("cat", "dog")
    )
    source = cat
    for _ in range(1000):
        source = fr.concat(source, dog)
    with pytest.raises(ValueError, match="the same dtype and shape"):
        fr.concat(source, dog.with_features(fr.Image(5)))
    assert source.labels.tolist() == source[:][1].tolist() == [0] + [1] * 1000
    assert source.take([1000, 0]).labels.tolist() == [1, 0]
    assert sum(joined) < 5000


def test_a_state_refuses_the_sources_in_another_order(tmp_path):
    a, b = (fr.tfrecords(path, N) for path in numbered(tmp_path, [2, 2]))
    state = fr.Loader(fr.concat(a, b), 1).state_dict()
    fr.Loader(fr.concat(a, b), 1).load_state_dict(state)
    with pytest.raises(ValueError, match="from other data"):
        fr.Loader(fr.concat(b, a), 1).load_state_dict(state)


def test_each_source_keeps_its_own_image_options_and_its_masks_follow(tmp_path):
    path = painted(tmp_path / "painted", "PNG", 6)

    def source(**options):
        boxes = fr.Boxes(labels="class", upright=False)
        image = fr.Image((40, 56), **options)
        return fr.tfrecords(path, {"mask": fr.Mask(upright=False), "boxes": boxes, "image": image})

    parts = source(crop="center"), source(crop="pad"), source()
    order = np.random.default_rng(0).permutation(18)
    batch = fr.concat(*parts)[order]
    for place, row in enumerate(order):
        expected = parts[row // 6][row % 6]
        for key in ("image", "mask"):
            np.testing.assert_array_equal(batch[key][place], expected[key])
        np.testing.assert_array_equal(batch["boxes"]["boxes"][place], expected["boxes"]["boxes"])


def test_zipped_images_need_one_random_crop_wherever_their_sources_meet(tmp_path):
    picture(8, 8).save(path := tmp_path / "a.png")

    def joined(*counts):
        images = (fr.Image(4, crop="random", area=(least, 1)) for least in (0.1, 0.9))
        return fr.concat(*map(fr.files, ([path] * count for count in counts), images))

    np.testing.assert_array_equal(*fr.zip(joined(2, 1), joined(2, 1))[:])
    for other in (joined(1, 2), joined(2, 1).take([2, 1, 0])):
        with pytest.raises(ValueError, match="need the same area and aspect"):
            fr.zip(joined(2, 1), other)


def test_records_that_are_no_examples_can_stand_beside_files(tmp_path):
    content = encoded(picture(8, 8), "PNG")
    (tmp_path / "image").write_bytes(content)
    records = fr.tfrecords(write(tmp_path / "records", [content]), fr.Record())
    assert (
        fr.concat(records, fr.files([tmp_path / "image"], fr.Bytes()))[:].tolist() == [content] * 2
    )


def test_a_bad_row_and_a_wrong_key_name_their_own_file(tmp_path):
    good = write(tmp_path / "good", [example(n=0, tokens=[1])] * 3)
    bad = write(tmp_path / "bad", [example(n=1), example(m=2)])
    source = fr.concat(fr.tfrecords(good, N), fr.tfrecords(bad, N))
    with pytest.raises(fr.DataError, match=r'bad: record 1 .* "n" is missing .* which has "m"'):
        list(fr.Loader(source, 5))
    with pytest.warns(fr.DataWarning, match="bad: record 1"):
        assert rows_of(fr.Loader(source, 5, on_error="skip")) == [0, 0, 0, 1]
    with pytest.raises(fr.DataError, match=r'bad: "tokens" is in none of 2 records'):
        list(fr.Loader(source.with_features(fr.Int64((None,), key="tokens")), 5))


@pytest.mark.parametrize("feature", [fr.Int64((None,), key="n"), fr.Length("n")])
def test_a_source_with_no_records_is_not_blamed_for_lacking_a_key(tmp_path, feature):
    source = fr.concat(*(fr.tfrecords(path, feature) for path in numbered(tmp_path, [0, 3, 0])))
    assert [len(batch) for batch in fr.Loader(source, 2)] == [2, 1]


def test_each_source_names_its_shape_by_its_own_keys(tmp_path):
    first = write(tmp_path / "first", [example(a=b"ab", size=2)])
    second = write(tmp_path / "second", [example(b=b"cde", length=3)])
    source = fr.concat(
        fr.tfrecords(first, fr.Raw("uint8", ("size",), key="a")),
        fr.tfrecords(second, fr.Raw("uint8", ("length",), key="b")),
    )
    assert [batch.tobytes() for batch in fr.Loader(source, 1)] == [b"ab", b"cde"]


def test_damage_that_a_loader_meets_in_a_later_source_is_warned_of(tmp_path):
    paths = numbered(tmp_path, [2, 2], "GZIP")
    with open(paths[1], "ab") as file:
        file.write(b"other bytes")
    source = fr.concat(*(fr.tfrecords(path, N, salvage=True) for path in paths))
    with pytest.warns(fr.DataWarning, match="part-001: lost"):
        assert rows_of(fr.Loader(source, 3)) == [0, 1, 2, 3]


def test_a_change_to_any_of_its_files_is_noticed(tmp_path):
    paths = numbered(tmp_path, [2, 2])
    loader = fr.Loader(fr.concat(*(fr.tfrecords(path, N) for path in paths)), 4)
    list(loader)
    write(paths[1], [example(n=7)] * 3)
    with pytest.raises(fr.DataError, match="part-001: the file has changed"):
        list(loader)


def test_one_map_may_come_before_or_after_but_two_maps_are_refused(tmp_path):
    a, b = (fr.tfrecords(path, N) for path in numbered(tmp_path, [2, 2]))

    def double(n, _):
        return 2 * n

    for source in (fr.concat(a, b).map(double), fr.concat(a.map(double), b.map(double))):
        assert rows_of(fr.Loader(source, 3)) == [0, 2, 4, 6]
    for other in (b, b.map(lambda n, _: n)):
        with pytest.raises(ValueError, match="concat the sources first, and map the result"):
            fr.concat(a.map(double), other)


def test_image_folders_join_only_if_their_labels_mean_the_same(tmp_path):
    image = fr.Image(4)
    pets = fr.image_folder(folder_of(tmp_path / "pets", ["cat", "dog"]), image)
    wild = folder_of(tmp_path / "wild", ["dog", "fox"])
    with pytest.raises(ValueError, match=r"label 0 is 'dog' .* 'cat' .* same classes="):
        fr.concat(pets, fr.image_folder(wild, image))
    assert len(fr.concat(pets.select(0), fr.image_folder(wild, image).select(0))) == 4

    both = fr.concat(pets, fr.image_folder(wild, image, classes=["cat", "dog", "fox"]))
    assert (both.classes, both.labels.tolist()) == (["cat", "dog", "fox"], [0, 1, 1, 2])
    assert both.take([3, 0]).labels.tolist() == both.take([3, 0])[:][1].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        ({"m": fr.Int64(key="n")}, r"row is a dict of 'n' in source 0 and a dict of 'm'"),
        ({"n": (N, N)}, r"row\['n'\] is one feature in source 0 and a tuple of 2 in source 1"),
        ({"n": fr.Int64(dtype="int32")}, r"int64 of shape \(\) for .* int32 of shape \(\)"),
        ({"n": fr.Int64(1)}, r"int64 of shape \(1,\) for '.*part-001'"),
        ({"n": fr.Int64((None,))}, "ragged"),
    ],
)
def test_features_that_disagree_are_named(tmp_path, theirs, message):
    first, second = numbered(tmp_path, [1, 1])
    with pytest.raises(ValueError, match=message):
        fr.concat(fr.tfrecords(first, {"n": fr.Int64()}), fr.tfrecords(second, theirs))


def test_two_paddings_are_refused_since_a_batch_has_one(tmp_path):
    path = numbered(tmp_path, [1])
    with pytest.raises(ValueError, match=r"padded with 0 .* padded with -1"):
        fr.concat(*(fr.tfrecords(path, fr.Int64((None,), key="n", pad=pad)) for pad in (0, -1)))


def test_it_takes_sources_as_arguments_of_their_own(tmp_path):
    source = fr.tfrecords(numbered(tmp_path, [1]), N)
    for arguments in ((), ([source, source],)):
        with pytest.raises(TypeError, match="concat takes"):
            fr.concat(*arguments)
