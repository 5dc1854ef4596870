"""Four small datasets in every container. All that a row holds follows from its id."""

import contextlib
import functools
import gzip
import io
import itertools
import json
import os
from typing import NamedTuple
from unittest import mock

import numpy as np
import PIL.Image
import pyarrow as pa
from array_files import write_array
from net.servers import Faulty
from support import example, write
from tars import save, tar_of

import fastread as fr

IDS = 80
WORDS = ["red", "green", "blue"]
LEFT, RIGHT = 40, 200  # The green of each half of a picture.
BOX = [0.25, 0.0, 0.75, 0.5]  # Within the left half.
_FILE_LENGTHS = [(5, 1, 7), (9,), (4, 4, 3, 6), (2, 9)]


class Dataset(NamedTuple):
    container: str
    number: int
    damaged: bool
    """Whether the rows for which `is_bad` holds have a broken image and too large a "check"."""

    @property
    def files(self):
        """The ids in each file."""
        ends = itertools.accumulate(_FILE_LENGTHS[self.number], initial=20 * self.number)
        return [range(*pair) for pair in itertools.pairwise(ends)]

    @property
    def ids(self):
        return [n for file in self.files for n in file]

    def is_bad(self, n):
        return self.damaged and n % 7 in (3, 4)


def colour_of(n):
    """The red and blue of a picture."""
    return np.array([3 * n, 37 * n % 256])


def values_of(n):
    return {
        "id": n,
        "check": 1,
        "score": n / 4,
        "name": f"röw {n}".encode(),
        "raw": np.uint16([n, 1, 2, 300 * n]).tobytes(),
        "tokens": [100 * (n + 1) + at for at in range(n % 5 + 9 * (n % 11 == 0))],
        "word": [*WORDS, "pink"][n % 4].encode(),
        "twice": 2 * n,
        "boxes": BOX * (n % 3),
        "kinds": [n + box for box in range(n % 3)],
    }


@functools.cache
def _pictures_of(n):
    def encoded(pixels, kind, **options):
        PIL.Image.fromarray(np.uint8(pixels)).save(out := io.BytesIO(), kind, **options)
        return out.getvalue()

    red, blue = colour_of(n)
    left = np.broadcast_to(np.arange(32) < 16, (24, 32))
    pixels = np.where(left[..., None], [red, LEFT, blue], [red, RIGHT, blue])
    return {
        "image": encoded(pixels, "JPEG", quality=100, subsampling=0),
        "mask": encoded(np.where(left, n, RIGHT), "PNG"),
    }


def _row(dataset, n):
    damage = {"check": 300, "image": b"no picture"} if dataset.is_bad(n) else {}
    return values_of(n) | _pictures_of(n) | damage


def _example(dataset, n):
    row = _row(dataset, n)
    lists = {key: np.int64(row[key]) for key in ("tokens", "kinds")}
    return example(**row | lists | {"boxes": np.float32(row["boxes"])})


def _columns(dataset):
    rows = [_row(dataset, n) for n in dataset.ids]
    return {key: [row[key] for row in rows] for key in rows[0]}


def _served(server, path):
    return server.add(f"{path.parent.name}/{path.name}", path.read_bytes())


def _record_files(dataset, folder, write_file):
    paths = [folder / f"part-{number}" for number in range(len(dataset.files))]
    for path, ids in zip(paths, dataset.files, strict=True):
        write_file(path, [_example(dataset, n) for n in ids])
    return paths


def _tfrecords(dataset, folder, _server, compression=""):
    paths = _record_files(dataset, folder, functools.partial(write, compression=compression))
    return functools.partial(fr.tfrecords, paths)


def _remote_tfrecords(dataset, folder, server):
    urls = [_served(server, path) for path in _record_files(dataset, folder, write)]
    return functools.partial(fr.tfrecords, urls)


def _array_records(dataset, folder, _server):
    write_file = functools.partial(write_array, options="group_size:3")
    return functools.partial(fr.array_records, _record_files(dataset, folder, write_file))


def _tars(dataset, folder, _server, compress=bytes):
    def member(value):
        return value if isinstance(value, bytes) else " ".join(map(str, np.ravel(value))).encode()

    paths = []
    for number, ids in enumerate(dataset.files):
        members = {f"{n}.{k}": member(value) for n in ids for k, value in _row(dataset, n).items()}
        paths.append(save(folder / f"part-{number}", compress(tar_of(members))))
    return functools.partial(fr.webdataset, paths)


def _tfds(dataset, folder, _server):
    """The dataset is a slice of a split, which has two more rows at its start."""
    shards = [[IDS - 1, IDS - 1, *dataset.files[0]], *dataset.files[1:]]
    for number, ids in enumerate(shards):
        name = f"set-train.tfrecord-{number:05}-of-{len(shards):05}"
        write(folder / name, [_example(dataset, n) for n in ids])
    splits = [{"name": "train", "shardLengths": list(map(len, shards))}]
    features = {"featuresDict": {"features": {"id": {"tensor": {"dtype": "int64"}}}}}
    (folder / "dataset_info.json").write_text(json.dumps({"name": "set", "splits": splits}))
    (folder / "features.json").write_text(json.dumps(features))
    return functools.partial(fr.tfds, folder, "train[2:]")


def _numpy_table(dataset, *_):
    columns = _columns(dataset)
    for key in ("id", "check", "score", "twice"):
        columns[key] = np.array(columns[key])
    for key in ("tokens", "boxes", "kinds"):
        splits = np.cumsum([0, *map(len, columns[key])])
        columns[key] = fr.Ragged(np.array([x for row in columns[key] for x in row]), splits)
    return functools.partial(fr.table, columns)


def _arrow_table(dataset, *_):
    whole = pa.table(_columns(dataset))
    return functools.partial(fr.table, pa.concat_tables([whole.slice(0, 4), whole.slice(4)]))


def _image_files(dataset, folder, name="part-{}.jpg"):
    for n in dataset.ids:
        save(folder / name.format(n), _row(dataset, n)["image"])
    return [folder / name.format(n) for n in dataset.ids]


def _files(dataset, folder, server, remote=False):
    paths = [_served(server, path) if remote else path for path in _image_files(dataset, folder)]
    http = fr.Http(connections=4) if remote else None  # Which keeps prefetching short.
    columns = {key: column for key, column in _columns(dataset).items() if key != "image"}
    return lambda features: fr.files(paths, features, columns=columns, http=http).select(
        {name: name for name in features}
    )


def _beside_table(dataset, features, own, names):
    """Zips a source that has the entries `names` with a table that has the other features."""
    rest = {name: feature for name, feature in features.items() if name not in names}
    both = fr.zip(own, _numpy_table(dataset)(rest)) if rest else fr.zip(own)
    return both.select(
        {name: f"0/{names[name]}" if name in names else f"1/{name}" for name in features}
    )


READ_BY_IMAGE_FOLDER = {"id", "valid", "image", "index", "origin"}
READ_BY_COCO = READ_BY_IMAGE_FOLDER | {"boxes"}


def _image_folder(dataset, folder, _server):
    """Each row is a class of its own, so that its label is its id."""
    _image_files(dataset, folder, "{0:02}/part-{0}.jpg")
    classes = [f"{n:02}" for n in range(IDS)]

    def source(features):
        own = {name: features[name] for name in features if name in READ_BY_IMAGE_FOLDER - {"id"}}
        images = fr.image_folder(folder, own, classes=classes)
        return _beside_table(dataset, features, images, {"id": 1} | {n: f"0/{n}" for n in own})

    return source


def _coco(dataset, folder, _server):
    paths = zip(dataset.ids, _image_files(dataset, folder), strict=True)
    document = {
        "images": [{"id": n, "file_name": p.name, "width": 32, "height": 24} for n, p in paths],
        "annotations": [
            {"image_id": n, "category_id": kind, "bbox": [0, 6, 16, 12]}
            for n in dataset.ids
            for kind in values_of(n)["kinds"]
        ],
        "categories": [{"id": n, "name": str(n)} for n in range(IDS)],
    }
    (folder / "all.json").write_text(json.dumps(document))
    boxes = fr.Boxes(key="bbox", labels="labels", stored="xywh", stored_pixels=True)

    def source(features):
        own = {"image": fr.Image(8)} | {n: features[n] for n in features if n in READ_BY_COCO}
        own |= {"id": fr.Int64(key="image_id")} | ({"boxes": boxes} if "boxes" in own else {})
        images = fr.coco(folder / "all.json", folder, own)
        return _beside_table(dataset, features, images, {name: f"0/{name}" for name in own})

    return source


_WRITERS = {
    "TFRecords": _tfrecords,
    "GZIP TFRecords": functools.partial(_tfrecords, compression="GZIP"),
    "remote TFRecords": _remote_tfrecords,
    "tars": _tars,
    "GZIP tars": functools.partial(_tars, compress=gzip.compress),
    "ArrayRecord": _array_records,
    "TFDS": _tfds,
    "NumPy": _numpy_table,
    "Arrow": _arrow_table,
    "files": _files,
    "URLs": functools.partial(_files, remote=True),
    "image folder": _image_folder,
    "COCO": _coco,
}
CONTAINERS = list(_WRITERS)
ALWAYS_STREAMED = {"GZIP TFRecords", "remote TFRecords", "GZIP tars"}
RECORD_FILES = ALWAYS_STREAMED | {"TFRecords", "tars", "ArrayRecord", "TFDS"}
DATASETS = len(_FILE_LENGTHS)


class Store:
    """Writes each dataset when it is first opened."""

    def __init__(self, folder, server):
        self._folder, self._server, self._openers = folder, server, {}

    def open(self, dataset, features):
        if dataset not in self._openers:
            folder = self._folder / f"dataset-{len(self._openers)}"
            folder.mkdir()
            self._openers[dataset] = _WRITERS[dataset.container](dataset, folder, self._server)
        return self._openers[dataset](features)


@contextlib.contextmanager
def temporary_store(folder):
    """Yields a store with a server on loopback. Meanwhile DALI runs on the CPU."""
    with Faulty() as server, mock.patch.dict(os.environ, FASTREAD_DALI_DEVICE="cpu"):
        yield Store(folder, server)
