"""fr.count, counts= and sidecars."""

import json
import os
from pathlib import Path

import pytest
from support import N, numbered, rows_of

import fastread as fr


@pytest.fixture(params=["", "GZIP"])
def paths(request, tmp_path):
    return numbered(tmp_path, [5, 0, 12], request.param)


def sidecars(paths):
    return [json.loads(Path(f"{path}.json").read_text()) for path in paths]


def test_counting_writes_sidecars_only_when_asked_and_then_trusts_them(paths, tmp_path, capfd):
    assert fr.count(paths) == 17
    assert not list(tmp_path.glob("*.json"))
    assert fr.count(tmp_path, sidecar=True) == 17
    assert sidecars(paths) == [{"count": 5}, {"count": 0}, {"count": 12}]
    Path(f"{paths[0]}.json").write_text('{"count": 6}')
    assert (fr.count(tmp_path, sidecar=True), fr.count(tmp_path)) == (18, 17)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "text",
    ["", "{", "[5]", '{"count": "5"}', '{"count": -1}', '{"count": true}', "\udcff", "[" * 9999],
)
def test_a_malformed_sidecar_is_counted_again(paths, text):
    Path(f"{paths[0]}.json").write_bytes(os.fsencode(text))
    assert len(fr.tfrecords(paths, N, counts="sidecar")) == 17
    assert sidecars(paths)[0] == {"count": 5}


def test_a_stale_sidecar_is_counted_again_and_keeps_its_other_entries(paths):
    Path(f"{paths[2]}.json").write_text('{"count": 3, "note": "mine"}')
    os.utime(f"{paths[2]}.json", (0, 0))
    assert fr.count(paths, sidecar=True) == 17
    assert sidecars(paths)[2] == {"count": 12, "note": "mine"}


def test_a_sidecar_that_cannot_be_written_is_no_error(paths, tmp_path):
    os.mkdir(f"{paths[0]}.json")  # This stops root too, as a read-only folder would not.
    tmp_path.chmod(0o555)
    assert fr.count(paths, sidecar=True) == 17
    tmp_path.chmod(0o755)
    assert not list(tmp_path.glob(".*"))


def test_given_counts_spare_the_scan(paths, cache):
    source = fr.tfrecords(paths, (N, fr.Index()), counts=[5, 0, 12])
    loader = fr.Loader(source, 4, shuffle=True, window=3)
    assert len(fr.tf.dataset(loader)) == len(loader) == 5
    assert all((n == index).all() for n, index in loader)
    halves = [fr.Loader(source.select(0), 4, shuffle=True, window=3, shard=(r, 2)) for r in (0, 1)]
    assert sorted(rows_of(halves[0]) + rows_of(halves[1])) == list(range(17))
    assert list(cache.iterdir()) == []
    assert source[16] == (16, 16)


@pytest.mark.parametrize("count", [4, 6])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle": True, "window": 2}])
def test_a_wrong_count_is_an_error_that_names_the_file(paths, count, options):
    with pytest.raises(fr.DataError, match=f"part-000: .* not hold the {count} records"):
        list(fr.Loader(fr.tfrecords(paths, N, counts=[count, 0, 12]), 4, **options))


def test_counts_must_be_one_number_for_each_file(paths):
    with pytest.raises(ValueError, match="2 numbers, but there are 3 files"):
        fr.tfrecords(paths, N, counts=[5, 12])
    with pytest.raises(TypeError, match="list of numbers or 'sidecar'"):
        fr.tfrecords(paths, N, counts=17)


def test_progress_reaches_the_size_of_the_files(paths):
    native = fr.tfrecords(paths, N)._row_sets[0].native
    native.counts()
    assert native.progress() == (sum(map(os.path.getsize, paths)),) * 2


def test_counting_for_a_sidecar_has_the_sources_limit_on_a_record(paths, monkeypatch):
    monkeypatch.setenv("FASTREAD_MAX_RECORD_BYTES", "5")
    assert len(fr.tfrecords(paths, N, counts="sidecar", max_record_bytes=1000)) == 17
