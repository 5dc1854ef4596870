"""A concat or mix streams its remote sources."""

import itertools
from pathlib import Path

import pytest
from orders import streamed_mix
from processes import eventually, no_engine_threads
from servers import Handler
from support import N, numbered, rows_of

import fastread as fr

FILES, ROWS = 60, 10


@pytest.fixture
def urls(server, tmp_path):
    paths = numbered(tmp_path, [ROWS] * FILES)
    return [server.add(str(n), Path(path).read_bytes()) for n, path in enumerate(paths)]


def downloaded(server):
    """The files of which more was asked for than the first bytes, which identify a file."""
    return [int(seen.path[1:]) for seen in server.seen if seen.headers["Range"] != "bytes=0-63"]


def remote(urls, features=N):
    return fr.tfrecords(urls, features, counts=[ROWS] * len(urls))


@pytest.mark.parametrize("ranges", [True, False])
def test_remote_and_local_sources_are_mixed_in_the_documented_order(server, urls, tmp_path, ranges):
    server.default = lambda handler: Handler.serve(handler, ranges=ranges)
    local = fr.tfrecords([tmp_path / "part-058", tmp_path / "part-059"], N)
    source = fr.mix([fr.tfrecords(urls[:5], N), fr.tfrecords(urls[5:8], N), local], [5, 4, 1])
    pairs = [
        pair
        for run in (range(100), range(100, 200))
        for pair in streamed_mix([[ROWS] * 5, [ROWS] * 3, 20], [5, 4, 1], run, 3, 100_000, 128)
    ]
    loader = fr.Loader(source, 7, shuffle=True, seed=3, epochs=2)
    assert rows_of(loader) == [(0, 50, 580)[member] + row for member, row in pairs]


def test_a_batch_of_urls_does_not_wait_while_a_stream_is_read_far_ahead(server, urls):
    listed = fr.files([server.add("one", b"1")], fr.Index(), http=fr.Http(connections=8))
    source = fr.mix([remote(urls[:1]), listed], [7, 1], rows=8)
    with fr.Loader(source, 8, epochs=None) as loader:
        next(iter(loader))
    assert len(server.requests("one")) < 1000  # Each epoch has one, and 64 are prefetched.


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "window": 12, "interleave": 6}])
@pytest.mark.parametrize("steps", [31, 55])
def test_a_resume_downloads_only_the_files_that_still_have_rows_to_give(
    server, urls, options, steps
):
    def make():
        source = fr.concat(remote(urls[:10]), remote(urls[10:40]), remote(urls[40:]))
        return fr.Loader(source, 10, **options)

    with make() as loader:
        batches = iter(loader)
        rows_of(itertools.islice(batches, steps))
        state, rest = loader.state_dict(), rows_of(batches)
    assert eventually(no_engine_threads)
    server.seen.clear()
    loader = make()
    loader.load_state_dict(state)
    assert rows_of(iter(loader)) == rest
    # The first file of a source may be opened to see that it has the keys.
    assert set(downloaded(server)) - {0, 10, 40} == {row // ROWS for row in rest} - {0, 10, 40}


def test_an_ordered_concat_opens_its_sources_only_shortly_before_their_turn(server, urls):
    source = fr.concat(*(remote([url], fr.Index()) for url in urls))
    with fr.Loader(source, 1) as loader:
        assert rows_of(itertools.islice(loader, 5)) == list(range(5))
    assert len(downloaded(server)) < FILES // 3
    assert rows_of(fr.Loader(source, 64)) == list(range(ROWS)) * FILES


def test_a_list_of_urls_is_downloaded_beside_a_stream(server, urls):
    pages = [server.add(f"page-{n}", b"page %d" % n) for n in range(30)]
    source = fr.concat(fr.files(pages, fr.Record()), remote(urls[:4], fr.Record()))
    rows = [row for batch in fr.Loader(source, 8, shuffle=True, epochs=2) for row in batch]
    assert sorted(rows[:70]) == sorted(rows[70:]) == sorted(source[:])


def test_closing_the_loader_does_not_wait_for_a_stalled_stream(server, urls):
    pages = fr.files([server.add("page", b"page")] * 9, fr.Index(), http=fr.Http(connections=1))
    loader = fr.Loader(fr.concat(pages, remote(urls[1:2], fr.Index())), 1)
    loader.state_dict()  # Opens the files.
    server.faults["/1"] = [Handler.stall]
    with loader:
        batches = iter(loader)
        assert next(batches).tolist() == [0]
        assert eventually(lambda: not server.faults["/1"])
    assert eventually(no_engine_threads)
