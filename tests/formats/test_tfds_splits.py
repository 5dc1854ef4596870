"""Splits and slices of TFDS folders are TFDS's, however they are read."""

import pickle

import numpy as np
import pytest
from support import ORDERS, N, flipped, rows_of
from tfds_folders import edit_json, numbered_folder, rows_by_tfds, tfds

import fastread as fr

LENGTHS = {"train": [7, 0, 13, 1, 29], "test": [10], "extra-2": [2, 3]}
SLICED = "train[3:24]+test[-4:]+train[40:45]"
ROWS = [*range(3, 24), *range(56, 60), *range(40, 45)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return numbered_folder(tmp_path_factory.mktemp("tfds"), **LENGTHS)


def random_spec(rng):
    def bound(unit):
        if unit == "%":
            return f"{rng.choice([rng.integers(-104, 105), rng.integers(-200, 200) / 2])}"
        return str(rng.integers(-1, 2) * rng.integers(2 if unit else 55))

    def part():
        name, unit = rng.choice([*LENGTHS, "train", "train"]), rng.choice(["", "%", "shard"])
        first, last = bound(unit), bound(unit)
        if unit == "shard" and name == "train":
            first, last = rng.integers(-7, 6), rng.integers(-5, 8)
        forms = [f"{first}{unit}:{last}{unit}", f"{first}:{last}{unit}", f"{first}{unit}:"]
        forms += [f":{last}{unit}", f"{bound('shard')}shard"]
        return rng.choice([name, "all", *(f"{name}[{form}]" for form in forms * 2)])

    return rng.choice(["+", " + "]).join(part() for _ in range(rng.integers(1, 3)))


def test_random_splits_have_the_rows_of_the_instructions_of_tfds(folder):
    splits = tfds.builder_from_directory(folder).info.splits
    first_rows = {}
    for name, lengths in LENGTHS.items():
        start = sum(sum(LENGTHS[other]) for other in list(LENGTHS)[: list(LENGTHS).index(name)])
        starts = start + np.cumsum([0, *lengths[:-1]])
        first_rows |= dict(zip(map(str, splits[name].filepaths), starts, strict=True))
    rng, read = np.random.default_rng(0), 0
    for spec in (random_spec(rng) for _ in range(600)):
        try:
            runs = tfds.core.splits.AbstractSplit.from_spec(spec).to_absolute(splits)
            # TFDS takes a slice that ends one row before it starts for the rest of the shard.
            if any(run.to is not None and run.to == (run.from_ or 0) - 1 for run in runs):
                continue
            pieces = [each for each in splits[spec].file_instructions if each.take > 0]
        except ValueError:
            pieces = []
        expected = [first_rows[p.filename] + p.skip + n for p in pieces for n in range(p.take)]
        if not expected:
            with pytest.raises(ValueError, match=r"goes past|has no rows"):
                fr.tfds(folder, spec, N)
            continue
        source = fr.tfds(folder, spec, N)
        assert source.paths == [piece.filename for piece in pieces], spec
        assert (len(source), source[:].tolist()) == (len(expected), expected), spec
        read += 1
    assert read > 300


def test_a_slice_has_the_rows_that_tfds_reads(folder):
    assert [row["n"] for row in rows_by_tfds(folder, SLICED)] == ROWS
    source = fr.tfds(folder, SLICED, (N, fr.Index()))
    (rows, indices), *_ = fr.Loader(source, 99)
    assert (rows.tolist(), indices.tolist()) == (ROWS, list(range(len(ROWS))))
    assert source.splits == {name: sum(lengths) for name, lengths in LENGTHS.items()}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("world", [1, 3])
def test_the_ranks_of_a_slice_get_each_row_once_and_resume_at_every_step(folder, order, world):
    def loader(rank):
        return fr.Loader(fr.tfds(folder, SLICED, N), 4, shard=(rank, world), **order)

    assert sorted(n for rank in range(world) for n in rows_of(loader(rank))) == sorted(ROWS)
    whole, running = [batch.tolist() for batch in loader(0)], loader(0)
    for step, _ in enumerate(running, 1):
        if step < len(whole):
            resumed = loader(0)
            resumed.load_state_dict(running.state_dict())
            assert [batch.tolist() for batch in resumed] == whole[step:]


def test_a_state_of_one_slice_is_refused_by_another_of_the_same_length(folder):
    state = fr.Loader(fr.tfds(folder, "test[1:5]", N), 2).state_dict()
    with pytest.raises(ValueError, match="state"):
        fr.Loader(fr.tfds(folder, "test[2:6]", N), 2).load_state_dict(state)


def test_slices_go_into_views_mixes_and_pickles(folder):
    source, other = fr.tfds(folder, SLICED, N), fr.tfds(folder, "extra-2[1:4]", N)
    assert pickle.loads(pickle.dumps(source.take([0, 22])))[:].tolist() == [3, 57]
    for order in ORDERS:
        found = rows_of(fr.Loader(fr.concat(source, other), 4, **order))
        assert sorted(found) == sorted([*ROWS, 61, 62, 63])
    assert fr.mix([source, other]).splits == source.splits
    assert fr.zip(other, fr.tfds(folder, "test[2:5]", N))[2] == (63, 54)


def test_a_slice_within_a_shard_that_many_threads_read(tmp_path):
    source = fr.tfds(numbered_folder(tmp_path, filler=20_000, a=[400]), "a[70:333]", N)
    assert rows_of(fr.Loader(source, 16, threads=8)) == list(range(70, 333))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("val", r"no split 'val'; choose from \['train', 'test', 'extra-2'\]"),
        ("all[:5]", "'all' takes no slice"),
        ("test[:11]", "goes past the split's 10 rows"),
        ("test[101%:]", "goes past the split's 100 percent"),
        ("test[2shard]", "goes past the split's 1 shards"),
        ("test[:1%]", "has no rows"),
        *(
            (spec, "cannot be understood; write it like 'train'")
            for spec in ("", "test[3]", "test[:]", "test[1:2:3]", "test[1.5:]", "test[1%:1shard]")
        ),
    ],
)
def test_a_bad_split_is_refused_with_its_cure(folder, spec, message):
    with pytest.raises(ValueError, match=message):
        fr.tfds(folder, spec)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("spec", ["a", "a[:7]", "a[6:]"])
@pytest.mark.parametrize("claimed", [4, 6])
def test_a_wrong_shard_length_is_an_error_that_names_both_files(tmp_path, order, spec, claimed):
    numbered_folder(tmp_path, a=[5, 5])
    info = tmp_path / "dataset_info.json"
    edit_json(info, lambda root: root["splits"][0].update(shardLengths=[5, claimed]))
    message = f"00001-of-00002: .* the {claimed} records that {info} says; copy or prepare"
    with pytest.raises(fr.DataError, match=message):
        list(fr.Loader(fr.tfds(tmp_path, spec, N), 3, **order))


def test_a_missing_shard_is_an_error_only_for_a_slice_that_touches_it(tmp_path):
    (numbered_folder(tmp_path, a=[5, 5]) / "set-a.tfrecord-00001-of-00002").unlink()
    with pytest.raises(FileNotFoundError, match=r"00001-of-00002' is missing, though .*info.json"):
        fr.tfds(tmp_path, "a[:6]")
    assert len(fr.tfds(tmp_path, "a[:5]")[:]["n"]) == 5


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_salvaged_slices_stay_apart_and_have_all_the_sound_rows(tmp_path):
    shard = numbered_folder(tmp_path, a=[10]) / "set-a.tfrecord-00000-of-00001"
    shard.write_bytes(flipped(shard.read_bytes(), 20))
    with pytest.raises(fr.DataError, match="record 0"):
        fr.tfds(tmp_path, "a[:50%]", N)[:]
    halves = [fr.tfds(tmp_path, spec, N, salvage=True) for spec in ("a[:50%]", "a[50%:]")]
    assert [rows_of(fr.Loader(half, 4)) for half in halves] == [[1, 2, 3, 4, 5], [6, 7, 8, 9]]
    assert len(halves[0].damage) == 1
