"""Working out features for the members of WebDataset samples, which have no stated types."""

import io
import re
from collections import defaultdict

import numpy as np

from fastread import _native
from fastread._features.feature import Feature
from fastread._features.stored_array import Array

_Seen = list[tuple[str, int, bytes]]
"""A key's kind, number of values and first bytes, in each sample that has the key."""

# These hold text, even if it happens to be digits.
_TEXT_KEY = re.compile(r"__key__|(.*\.)?(txt|text|transcript)")
_ID_WITH_ZEROS = re.compile(rb"0\d")


def under_usual_keys(samples: "list[_native.Glimpses]") -> "list[_native.Glimpses]":
    """Returns the samples with the keys that a user would read their members by.

    A `.txt.gz` member is "txt". If each sample has one image, in either of two formats, that image
    is "jpg;png".
    """
    samples = [{key.removesuffix(b".gz"): own for key, own in each.items()} for each in samples]
    images = [
        [key for key, own in each.items() if _native.image_format(own[2])] for each in samples
    ]
    if any(len(keys) != 1 for keys in images):
        return samples
    either = b";".join(sorted({key for (key,) in images}))
    for sample, (key,) in zip(samples, images, strict=True):
        sample[either] = sample.pop(key)
    return samples


def survey_members(samples: "list[_native.Glimpses]") -> "_native.Survey":
    """Returns what a survey of Examples would. A member with fields is listed by its fields."""
    survey = {}
    for key, seen in _by_key(samples).items():
        kinds = {kind for kind, _, _ in seen} - {""}
        is_id = b"/" in key and any(_ID_WITH_ZEROS.match(head) for _, _, head in seen)
        if "Bytes" in kinds or is_id or _TEXT_KEY.fullmatch(key.decode("latin-1")):
            kind, counts = "Bytes", [n if own in ("Bytes", "") else 1 for own, n, _ in seen]
        else:
            kind, counts = min(kinds, default=""), [n for _, n, _ in seen]  # Float holds Int64 too.
        fewest = min(counts) if len(seen) == len(samples) else 0
        survey[key] = (kind, fewest, max(counts), sum(bool(own) for own, _, _ in seen))
    return survey


def array_features(samples: "list[_native.Glimpses]") -> dict[bytes, Feature]:
    """Returns an `Array` for each key that always holds `.npy` bytes which can share a batch."""
    features: dict[bytes, Feature] = {}
    for key, seen in _by_key(samples).items():
        try:
            shapes, types = map(set, zip(*(_array_type(head) for _, _, head in seen), strict=True))
            if len(types) > 1 or len({(len(shape), shape[1:]) for shape in shapes}) > 1:
                continue
            varies = len(shapes) > 1 or len(seen) < len(samples)
            shape = shapes.pop()
            features[key] = Array((None, *shape[1:]) if varies else shape, dtype=types.pop())
        except (ValueError, TypeError):  # No .npy file, or one of a type that is no number.
            continue
    return features


def _array_type(head: bytes) -> tuple[tuple[int, ...], str]:
    file = io.BytesIO(head)
    is_first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype.name


def _by_key(samples: "list[_native.Glimpses]") -> dict[bytes, _Seen]:
    keys: dict[bytes, _Seen] = defaultdict(list)
    for sample in samples:
        for key, glimpse in sample.items():
            keys[key].append(glimpse)
    with_fields = {key.partition(b"/")[0] for key in keys if b"/" in key}
    return {key: keys[key] for key in sorted(keys) if key not in with_fields}
