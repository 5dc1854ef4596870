"""fr.webdataset over HTTP."""

from functools import partial
from pathlib import Path

import pytest
from servers import Handler
from support import rows_of
from tars import CLS, COMPRESSORS, numbered_members, numbered_tars, tar_of

import fastread as fr


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("ranges", [False, True])
def test_remote_shards_give_the_rows_of_local_ones(server, tmp_path, ranges, compressed):
    server.default = partial(Handler.serve, ranges=ranges)
    paths = numbered_tars(tmp_path, [30, 0, 7], size=200_000, compressed=compressed)
    for path in map(Path, paths):
        server.add(path.name, path.read_bytes())
    remote = fr.webdataset(f"{server.url}/shard-{{000..002}}.tar", CLS)
    assert rows_of(fr.Loader(remote, 8)) == list(range(37))
    options = {"shuffle": True, "window": 9, "seed": 1}
    local = fr.webdataset(paths, CLS)
    assert rows_of(fr.Loader(remote, 8, **options)) == rows_of(fr.Loader(local, 8, **options))
    assert (len(remote), remote[33], list(remote.take([36, 2]))) == (37, 33, [36, 2])


def test_a_missing_or_cut_remote_shard_is_an_error(server, tmp_path):
    (path,) = numbered_tars(tmp_path, [3], "gnu", size=5000)
    server.add("0.tar", Path(path).read_bytes()[:10_000])
    with pytest.raises(fr.DataError, match=r"0\.tar: record 1 .* cut short"):
        list(fr.webdataset(f"{server.url}/0.tar", CLS))
    with pytest.raises(fr.DataError, match=r"1\.tar.* 404"):
        list(fr.webdataset(f"{server.url}/{{0..1}}.tar", CLS))


@pytest.mark.parametrize("name", COMPRESSORS)
def test_remote_compressed_shards_are_read_and_salvaged(server, tmp_path, name):
    (path,) = numbered_tars(tmp_path, [30], size=20_000)
    content, compress = Path(path).read_bytes(), COMPRESSORS[name]
    server.add("whole.tar", compress(content))
    server.add("cut.tar", compress(content[:300_000]) + compress(content[300_000:])[:20])
    assert list(fr.webdataset(f"{server.url}/whole.tar", CLS)) == list(range(30))
    with pytest.warns(fr.DataWarning, match=f"{name} data is damaged"):
        assert list(fr.webdataset(f"{server.url}/cut.tar", CLS, salvage=True)) == list(range(11))


def test_count_and_the_commands_tell_a_remote_tar_by_its_content(server, command):
    content = tar_of(numbered_members(range(5)))
    server.default = lambda handler: handler.serve(body=content)
    assert fr.count(f"{server.url}/shard") == 5
    assert fr.infer_features(f"{server.url}/shard")["cls"] == fr.Int64()
    assert command("inspect", f"{server.url}/shard", "--json").json["container"] == "WebDataset"
