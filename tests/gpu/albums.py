"""Numbered pictures, and the same loader on both devices."""

from dataclasses import replace

import numpy as np
from pictures import encoded, picture

import fastread as fr


def jpeg(n, size=None, **options):
    size = size or (120 + n * 37 % 90, 100 + n * 53 % 110)
    return encoded(
        picture(*size, seed=n), "JPEG", **{"quality": 90, "subsampling": n % 3, **options}
    )


def undecodable(n):
    """A JPEG that looks sound until it is decoded: its frame names a table that is not there."""
    content = bytearray(jpeg(n))
    content[content.index(b"\xff\xc0") + 12] = 3
    return bytes(content)


def album(path, contents, compression=None):
    with fr.Writer(path, compression=compression) as writer:
        for n, content in enumerate(contents):
            writer.write({"image": content, "n": n, "name": f"row {n}", "list": [n] * (n % 3)})
    return path


def features(image):
    return {"image": image, "n": fr.Int64(), "name": fr.Bytes(), "list": fr.Int64((None,))}


def loaders(path, image, batch_size, smooth_chroma=True, **options):
    """For the GPU, and for the CPU. The pictures' colours change too fast for blocky chroma."""
    image = replace(image, smooth_chroma=smooth_chroma)
    return [
        fr.Loader(
            fr.tfrecords(path, features(replace(image, device=device))), batch_size, **options
        )
        for device in ("gpu", "cpu")
    ]


def assert_close(ours, theirs, std=1, levels=2):
    """Each image is, on average, within this many of the 255 levels."""
    ours = np.asarray(ours)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    gaps = np.abs(ours.astype(np.float32) - theirs).mean(axis=(-3, -2, -1)) * np.mean(std)
    assert gaps.max() <= levels, gaps.round(1)


def assert_same_batches(ours, theirs, std=1, levels=2):
    count = 0
    for count, (batch, expected) in enumerate(zip(ours, theirs, strict=True), 1):  # noqa: B007
        assert batch["n"].tolist() == expected["n"].tolist()
        assert batch["name"].tolist() == expected["name"].tolist()
        assert batch["list"].to_list() == expected["list"].to_list()
        assert_close(batch["image"], expected["image"], std, levels)
    assert count > 0
