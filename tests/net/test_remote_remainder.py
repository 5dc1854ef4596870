"""Padding and carrying, where rows are downloaded."""

import itertools
from pathlib import Path

import pytest
from support import N, numbered, rows_of

import fastread as fr


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
@pytest.mark.parametrize("rows", [3, 19])
def test_eight_ranks_count_each_url_once(server, rows):
    urls = [server.add(f"{n}", bytes([n])) for n in range(rows)]
    urls[0] += "-dead"
    source = fr.files(urls, (fr.Raw("uint8", ()), fr.Valid()))
    options = {"remainder": "pad", "on_error": "replace", "max_errors": 1, "epochs": None}
    ranks = [fr.Loader(source, 2, shard=(rank, 8), **options) for rank in range(8)]
    batches = [b for each in ranks for b in itertools.islice(each, 2 * each.steps_per_epoch)]
    assert {values.shape for values, _ in batches} == {(2,)}
    counted = rows_of(values[valid] for values, valid in batches)
    assert sorted(counted) == sorted([*range(1, rows)] * 2)
    assert sum(each.stats()["errors"] for each in ranks) == 2


def test_carried_batches_download_each_row_once_an_epoch(server):
    source = fr.files([server.add(f"{n}", bytes([n])) for n in range(5)], fr.Raw("uint8", ()))
    batches = [batch.tolist() for batch in fr.Loader(source, 7, epochs=3, remainder="carry")]
    assert batches == [[0, 1, 2, 3, 4, 0, 1], [2, 3, 4, 0, 1, 2, 3], [4]]
    assert len(server.seen) == 15


def test_remote_records_are_padded_and_filtered_as_streams(server, tmp_path, monkeypatch):
    url = server.add("records", Path(numbered(tmp_path, [3])[0]).read_bytes())
    source = fr.tfrecords(url, (N, fr.Valid()))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    batches = [b for r in range(4) for b in fr.Loader(source, 2, shard=(r, 4), remainder="pad")]
    assert [values[valid].tolist() for values, valid in batches] == [[0], [1], [2], []]
    assert len(source.filter(N, lambda n: n > 0)) == 2
