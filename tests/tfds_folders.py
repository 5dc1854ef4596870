"""Writing and reading TFDS folders with TFDS itself, and comparing its rows with fastread's."""

import itertools
import json

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from support import write

import fastread as fr

tfds.core.utils.gcs_utils._is_gcs_disabled = True
tfds.disable_progress_bar()
F = tfds.features


def prepare(folder, features, **splits):
    """Each split is a list of shards, each of which is a list of rows."""
    features = F.FeaturesDict(features) if isinstance(features, dict) else features
    folder.mkdir(parents=True, exist_ok=True)
    template = tfds.core.ShardedFileTemplate(folder, dataset_name="set", filetype_suffix="tfrecord")
    infos = []
    for name, shards in splits.items():
        own = template.replace(split=name)
        for path, rows in zip(own.sharded_filepaths(len(shards)), shards, strict=True):
            write(path, map(features.serialize_example, rows))
        lengths = list(map(len, shards))
        infos.append(tfds.core.SplitInfo(name, lengths, num_bytes=0, filename_template=own))
    identity = tfds.core.DatasetIdentity("set", tfds.core.Version("1.0.0"), str(folder), "tests")
    info = tfds.core.DatasetInfo(builder=identity, features=features)
    info.set_file_format("tfrecord")
    info.set_splits(tfds.core.SplitDict(infos))
    info.write_to_directory(folder)
    return folder


def numbered_folder(folder, filler=0, **splits):
    """Each split has shards of these lengths. The rows' "n" counts up through all."""
    numbers = itertools.count()
    rows = {
        name: [[{"n": next(numbers), "filler": bytes(filler)} for _ in range(n)] for n in lengths]
        for name, lengths in splits.items()
    }
    return prepare(folder, {"n": np.int64, "filler": F.Text()}, **rows)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def rows_by_tfds(folder, split):
    in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    return list(tfds.builder_from_directory(folder).as_dataset(split, read_config=in_order))


def assert_same_row(ours, theirs, where=""):
    """Compares types, shapes and bits. A Dataset of steps counts as a Sequence of them."""
    if isinstance(theirs, tf.data.Dataset):
        theirs = _Steps(list(theirs), theirs.element_spec)
    if isinstance(theirs, _Steps) and isinstance(theirs.spec, dict):
        assert ours.keys() == theirs.spec.keys(), where
        for key, spec in theirs.spec.items():
            assert_same_row(ours[key], _Steps([step[key] for step in theirs], spec), where + key)
    elif isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_same_row(ours[key], theirs[key], f"{where}{key}/")
    elif isinstance(theirs, _Steps | tf.RaggedTensor) or isinstance(ours, fr.Ragged):
        parts = list(theirs)
        assert len(ours) == len(parts), where
        for number, part in enumerate(parts):
            assert_same_row(ours[number], part, where)
    else:
        ours = np.asarray(ours, object if isinstance(ours, bytes) else None)
        theirs = np.asarray(theirs.numpy(), theirs.dtype.as_numpy_dtype)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
        as_bits = np.ndarray.tolist if ours.dtype == object else np.ndarray.tobytes
        assert as_bits(ours) == as_bits(theirs), where


class _Steps(list):
    def __init__(self, steps, spec):
        super().__init__(steps)
        self.spec = spec


def row_of(batch, number):
    if isinstance(batch, dict):
        return {name: row_of(entry, number) for name, entry in batch.items()}
    return batch[number]


def in_numpy(batch):
    """A batch of TensorFlow or PyTorch, as a loader gives it."""
    if isinstance(batch, dict):
        return {name: in_numpy(entry) for name, entry in batch.items()}
    if isinstance(batch, tf.RaggedTensor | fr.Ragged):
        return fr.Ragged(in_numpy(batch.values), in_numpy(batch.row_splits))
    return batch.numpy() if hasattr(batch, "numpy") else batch


def assert_same_rows(batches, theirs):
    done = 0
    for batch in map(in_numpy, batches):
        first = batch
        while isinstance(first, dict):
            first = next(iter(first.values()))
        for number in range(len(first)):
            assert_same_row(row_of(batch, number), theirs[done + number])
        done += len(first)
    assert done == len(theirs)


def random_row(feature, rng, sizes=None):
    """A value for TFDS to encode. With `sizes`, an unknown dimension has the same size again."""
    if isinstance(feature, F.TranslationVariableLanguages):
        return {language: f"in {language}" for language in feature.languages[rng.integers(2) :]}
    if isinstance(feature, F.FeaturesDict):
        return {name: random_row(each, rng, sizes) for name, each in feature.items()}
    if isinstance(feature, F.Sequence):
        is_dataset = isinstance(feature, F.Dataset)
        sizes = {} if sizes is None and not is_dataset else sizes
        length = feature._length or rng.integers(1 if isinstance(feature, F.Video) else 0, 4)
        return [random_row(feature.feature, rng, sizes) for _ in range(length)]
    if isinstance(feature, F.ClassLabel):
        return int(rng.integers(feature.num_classes))
    if isinstance(feature, F.BBoxFeature):
        return F.BBox(*np.sort(rng.random(4)).tolist())
    if getattr(feature, "_optional", False) and rng.random() < 0.5:
        return None
    is_image = isinstance(feature, F.Image)
    shape = [dim or (5 if is_image else int(rng.integers(1, 4))) for dim in feature.shape]
    shape = shape if sizes is None else sizes.setdefault(id(feature), shape)
    return random_array(np.dtype(feature.np_dtype), shape, rng)


def random_array(dtype, shape, rng):
    if dtype.kind == "O":
        words = np.char.mod("wörd %d", rng.integers(99, size=shape)).astype(object)
        return words if shape else str(words)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))
    return np.asarray(rng.normal(size=shape) * 100).astype(dtype)


def random_folder(folder, features, rows=6, seed=0):
    features = F.FeaturesDict(features) if isinstance(features, dict) else features
    rng = np.random.default_rng(seed)
    made = [random_row(features, rng) for _ in range(rows)]
    return prepare(folder, features, train=[made[:2], made[2:]])
