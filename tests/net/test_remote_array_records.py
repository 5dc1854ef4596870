"""fr.array_records over HTTP."""

import itertools
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from array_files import chunk_offsets, write_array
from servers import Handler
from support import N, example, flipped, rows_of

import fastread as fr


def written(path, numbers, options, size=100_000):
    rows = (example(n=n, filler=np.random.default_rng(n).bytes(size)) for n in numbers)
    return Path(write_array(path, rows, options)).read_bytes()


@pytest.fixture(params=[False, True], ids=["no ranges", "ranges"])
def either(request, server):
    server.default = partial(Handler.serve, ranges=request.param)
    return server


# The chunks are held whole, held compressed, and copied to a temporary file.
@pytest.mark.parametrize(
    "options", ["group_size:1", "group_size:9,pad_to_block_boundary", "group_size:50"]
)
def test_remote_files_give_the_rows_of_local_ones(either, tmp_path, options):
    shards = [range(53), range(0), range(53, 60)]
    paths = [tmp_path / f"{i}" for i in range(3)]
    urls = [either.add(p.name, written(p, s, options)) for p, s in zip(paths, shards, strict=True)]
    assert rows_of(fr.Loader(fr.array_records(urls, N), 8)) == list(range(60))
    order = {"shuffle": True, "window": 9, "seed": 1, "shard": (1, 2)}
    loader, resumed = (fr.Loader(fr.array_records(urls, N), 4, **order) for _ in range(2))
    first = rows_of(itertools.islice(loader, 3))
    resumed.load_state_dict(loader.state_dict())
    assert first + rows_of(resumed) == rows_of(fr.Loader(fr.array_records(paths, N), 4, **order))
    remote = fr.array_records(urls, N)
    assert (len(remote), remote[55], list(remote.take([59, 2]))) == (60, 55, [59, 2])


def test_counting_downloads_only_the_end(server, tmp_path):
    url = server.add("a", written(tmp_path / "a", range(40), "group_size:1"))
    assert len(fr.array_records(url, N, http=fr.Http(cache=tmp_path / "cache"))) == 40
    ranges = [re.findall(r"\d+", seen.headers["Range"]) for seen in server.requests("a")]
    assert sum(int(last) - int(first) for first, last in ranges) < 70_000
    for _ in range(2):
        source = fr.array_records(url, N, http=fr.Http(cache=tmp_path / "cache"))
        assert rows_of(fr.Loader(source, 8)) == list(range(40))


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_damage_is_refused_skipped_or_salvaged(either, tmp_path):
    data = written(tmp_path / "a", range(9), "group_size:2", size=10_000)
    offsets = chunk_offsets(data)
    for name, size in (("cut", offsets[3] + 99), ("unfinished", offsets[3])):
        url = either.add(name, data[:size])
        for use in (len, list):
            with pytest.raises(fr.DataError, match=f"{name}: .*cut short"):
                use(fr.array_records(url, N))
        assert list(fr.array_records(url, N, salvage=True)) == [0, 1, 2, 3]
    url = either.add("flipped", flipped(data, offsets[2] + 99))
    good = [0, 1, 4, 5, 6, 7, 8]
    assert rows_of(fr.Loader(fr.array_records(url, N), 4, on_error="skip")) == good
    salvaged = fr.array_records(url, N, salvage=True)
    assert (len(salvaged), list(salvaged), salvaged.damage[0].offset) == (7, good, offsets[2])
