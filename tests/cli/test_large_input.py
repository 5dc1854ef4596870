"""The commands hold few records at once, however large those are."""

import gzip

import pytest
from pictures import encoded, picture
from processes import peak_mib_of
from support import example, numbered, write

RECORD_MIB = 8


@pytest.fixture(scope="module")
def small_then_large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    image = encoded(picture(), "PNG")
    write(folder / "small", [example(image=image)])
    write(folder / "large", [example(image=image, x=[0.0] * (RECORD_MIB << 18))])
    small, large = (gzip.compress((folder / n).read_bytes()) for n in ("small", "large"))
    (folder / "data.gz").write_bytes(small * 3 + large * 48)
    return folder / "data.gz"


@pytest.mark.parametrize(
    ("line", "most_records"),
    [("inspect", 3), ("verify", 3), ("verify --images", 24), ("verify --repair {}", 24)],
)
def test_a_command_holds_few_large_records(tmp_path, small_then_large, line, most_records):
    setup, work = "from fastread._cli.main import main", "assert main(sys.argv[1:]) == 0"
    peak = peak_mib_of(setup, work, *line.format(tmp_path).split(), small_then_large)
    assert peak < most_records * RECORD_MIB


def test_verify_opens_each_file_a_few_times_however_many_links_are_broken(
    tmp_path, command, monkeypatch
):
    from fastread._cli.data import records

    (good,) = numbered(tmp_path, [2])
    (folder := tmp_path / "links").mkdir()
    for n in range(300):
        (folder / f"{n:03}").symlink_to("gone" if n % 3 == 0 and n > 100 else good)
    opened, real = [], records.record_files
    monkeypatch.setattr(
        records,
        "record_files",
        lambda kind, paths, *rest, **options: (
            opened.extend(paths) or real(kind, paths, *rest, **options)
        ),
    )
    report = command("verify", folder, "--json", status=1).json
    assert [fault["path"][-3:] for fault in report["faults"]] == list(map(str, range(102, 300, 3)))
    assert report["sound"] == 2 * (300 - 66)
    assert len(opened) <= 4 * 300
