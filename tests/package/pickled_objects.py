"""One of each kind of object that can be pickled. Run as a program, it writes a new fixture.

It uses only what release 0.1.0 has, which wrote v1-every-kind.pickle. Give a later kind of object
a fixture of its own.
"""

import collections
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np

import fastread as fr

Pair = collections.namedtuple("Pair", "first second")


def with_double(row, rng):
    return {**row, "double": 2 * row["n"]}


def copy_data_to(folder):
    """Record n of six has "n", "name" ("row n"), "pixels" (n, n) and "tokens" (range(n % 3))."""
    fixtures = Path(__file__).parents[1] / "fixtures"
    shutil.copy(fixtures / "v1.tfrecord", folder)
    for pet in ("cat", "dog"):
        Path(folder, "pets", pet).mkdir(parents=True)
        shutil.copy(fixtures / "v1.png", Path(folder, "pets", pet, "1.png"))


def features():
    return [
        fr.Int64((None,), pad=-1, key="a"),
        fr.Float((2,), default=1.5),
        fr.Bytes(default="none"),
        fr.Raw("uint8", (2,), mean=3),
        fr.Sequence(fr.Int64()),
        fr.Record(),
        fr.Origin(),
        fr.Index(),
        fr.Image(8, crop="random"),
        fr.Mask(fill=7, upright=False),
        fr.Boxes(labels=fr.Int64(key="class"), max_boxes=3, upright=True),
    ]


def objects():
    """They read from the current folder, which `copy_data_to` has filled."""
    records = fr.tfrecords("v1.tfrecord", {"n": fr.Int64(), "name": fr.Bytes()})
    pets = ["pets/cat/1.png", "pets/dog/1.png"]
    files = fr.files(pets, {"image": fr.Image()}, columns={"age": [3, 9]})
    loader = fr.Loader(records.select("n"), 2)
    loader.set_step(4)
    return {
        "features": features(),
        "classes": [fr.Int64, fr.Image, fr.Mask, fr.Source, fr.Loader, fr.Http, fr.Ragged],
        "records": records,
        "view": records.take([4, 1]).repeat(2),
        "named_tuple": records.select(Pair("n", "name")),
        "selected_after_map": records.map(with_double).select({"twice": "double"}),
        "files": files,
        "zip": fr.zip(left=files, right=fr.files(pets, fr.Mask())),
        "folder": fr.image_folder("pets", fr.Image()).take([1, 0]),
        "loader": loader,
        "torch": fr.torch.dataset(fr.Loader(records.select("n"), 4)),
        "tf": fr.tf.batches(fr.Loader(records.select("n"), 4)),
        "http": fr.Http(8, timeout=5),
        "ragged": fr.Ragged(np.array([5, 6, 7]), np.array([0, 2, 3])),
        "damage": fr.Damage("file", 1, 2, "problem"),
        "error": fr.DataError("message", "file", 1, 2, "key"),
    }


if __name__ == "__main__":
    import pickled_objects  # So that the pickle names this module, and not __main__.
    from support import fixture_scratch

    with open(sys.argv[1], "wb") as out, fixture_scratch() as scratch:
        copy_data_to(scratch)
        pickle.dump(pickled_objects.objects(), out, 4)
