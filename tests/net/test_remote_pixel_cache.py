"""`Loader(cache=)` for images that are downloaded."""

import numpy as np
from pictures import encoded, picture

import fastread as fr


def test_a_url_gives_cached_pixels_only_while_its_content_is_the_same(server):
    pictures = [picture(seed=seed) for seed in range(2)]
    loader = fr.Loader(fr.files([server.add("a.png")], fr.Image()), 1, threads=1, cache=2**20)
    for step, each in enumerate(pictures * 2):
        server.add("a.png", encoded(each, "PNG"))
        with loader:
            loader.set_epoch(step)
            assert np.array_equal(next(iter(loader))[0], each)
    assert loader.stats()["cache_hits"] >= 2
    assert loader.stats()["cache_bytes"] // len(pictures[0].tobytes()) == 2
