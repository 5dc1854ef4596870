"""Naming tar shards: braces, `::`, and folders that hold other files too."""

import gzip
from pathlib import Path

import pytest
from braceexpand import braceexpand
from tars import save, tar_of

import fastread as fr
from fastread._paths.shard_lists import expand_shard_lists

pytestmark = pytest.mark.usefixtures("in_scratch")

SHARD = tar_of({"a.cls": b"1"})


def found(paths):
    return [origin.decode() for origin in fr.webdataset(paths, fr.Origin())]


def make(*names, content=SHARD):
    return [save(name, content) for name in names]


@pytest.mark.parametrize(
    "spec",
    [
        "a-{008..011}.tar",
        "a-{8..11}.tar",
        "{0..010}",
        "{3..1}-{0..10..5}",
        "{a,b}/{,x}{00..01}",
        "{a,b{1..2},{c,d}e}.tar",
        "{x}-{{1,2}}-{0..1}",
        "https://[::1]:80/a,b-{0..1}.tar?role=arn::1",
        "s3://bucket/a,b-{0..1}.tar",
    ],
)
def test_braces_expand_as_in_the_webdataset_library(spec):
    assert expand_shard_lists([spec]) == list(braceexpand(spec))


def test_lists_are_split_before_their_braces_are_expanded():
    a0, a1, b = make("a-0.tar", "a-1.tar", "b.tar")
    for paths in ("a-{0..1}.tar::b.tar", "a-{0,1}.tar, b.tar", [Path("a-{0..1}.tar"), b"b.tar"]):
        assert found(paths) == [a0, a1, b]
    assert found("{b,a-}*") == [b, a0, a1]
    assert found({"b.tar", "a-{1..0}.tar"}) == [a1, a0, b]
    urls = expand_shard_lists("http://[::1]/{a,b}::gs://bucket/c::/d")
    assert urls == ["http://[::1]/a", "http://[::1]/b", "gs://bucket/c", "/d"]


def test_a_name_that_exists_is_taken_literally():
    names = make("a-{0..1}.tar", "b::c.tar", "pipe:d", "e{.tar")
    assert found(names) == [found(name)[0] for name in names] == names


def test_a_missing_shard_is_named_at_once():
    make("a-00.tar", "a-02.tar")
    with pytest.raises(FileNotFoundError, match=r"'a-01\.tar'"):
        fr.webdataset("a-{00..02}.tar", fr.Origin())


@pytest.mark.parametrize(
    "spec", ["{0..99999999999}", "{0..9999}{0..9999}", "{a,b}" * 40, "{" * 999]
)
def test_braces_cannot_give_endless_names(spec):
    with pytest.raises(ValueError, match=r"over (1,000,000 names|100 braces)"):
        fr.webdataset(spec, fr.Origin())


def test_a_pipe_is_refused_and_neither_run_nor_shown():
    with pytest.raises(ValueError, match=r"runs no pipe: commands; give the path") as caught:
        fr.webdataset("pipe:touch ran-{0..1}", fr.Origin())
    assert "touch" not in str(caught.value)
    assert not list(Path().iterdir())


def test_a_folder_or_glob_finds_the_tars_among_other_files():
    tars = make("d/00000.tar", "d/00001") + make("d/00002.gz", content=gzip.compress(SHARD))
    others = ["00000.parquet", "00000_stats.json", "00000.tar.idx", "README.md", "sizes.pkl"]
    make(*(f"d/{name}" for name in others), content=b"PAR1")
    make("d/labels.csv.gz", content=gzip.compress(b"a,b"))
    assert found("d") == found("d/*") == found("**") == tars


def test_a_damaged_shard_in_a_folder_is_reported_and_not_passed_over():
    make("named/0.tar", "bare/0")
    make("named/1.tar", "bare/1", content=b"<html>Not found</html>")
    for folder in ("named", "bare"):
        with pytest.raises(fr.DataError, match=f"{folder}/1.* HTML"):
            found(folder)


def test_a_folder_that_seems_to_hold_other_files_than_were_meant_is_refused():
    make("splits/train-0.tar", "splits/val-0.tar", "copies/0.tar", "copies/0.tar.bak")
    make("deep/0.tar", "deep/more/1.tgz", "none/0.parquet")
    problems = {"splits": "several splits", "copies": "a copy", "deep": "in its sub-folders"}
    for folder, problem in problems.items():
        with pytest.raises(ValueError, match=problem):
            found(folder)
    with pytest.raises(FileNotFoundError, match="is no tar archive"):
        found("none")
