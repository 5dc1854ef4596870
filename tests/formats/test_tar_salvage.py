"""salvage=True on tars: every row is a whole sample, and every loss is listed."""

import pickle
import random

import pytest
from support import ORDERS, flipped, rows_of
from tars import CLS, COMPRESSORS, members_of, save, tar_of

import fastread as fr

pytestmark = [
    pytest.mark.usefixtures("in_scratch"),
    pytest.mark.filterwarnings("ignore::fastread.DataWarning"),
]
EXTENSIONS = ("bin", "cls", "txt")
FEATURES = {key: fr.Bytes(default=b"lost") for key in ("__key__", *EXTENSIONS)}


class Shard:
    def __init__(self, count, kind="gnu", folder="", size=600):
        rng = random.Random(0)
        self.samples = [
            {"__key__": f"{folder}{n}".encode(), "cls": b"%d" % n, "txt": b"text"}
            | {"bin": rng.randbytes(size)}
            for n in range(count)
        ]
        members = [
            (f"{sample['__key__'].decode()}.{extension}", sample[extension])
            for sample in self.samples
            for extension in EXTENSIONS
        ]
        self.content = tar_of(members, kind)
        self.members = members_of(self.content)

    def salvaged(self, content, **options):
        """Returns the numbers of the rows, which must be whole samples, and the damage."""
        source = fr.webdataset(save("a.tar", content), FEATURES, salvage=True, **options)
        rows = list(source)
        numbers = [self.samples.index(row) for row in rows]
        assert [source[row] for row in range(len(source))] == rows
        assert source.damage or len(rows) == len(self.samples)
        return numbers, source.damage


@pytest.mark.parametrize("name", [None, *COMPRESSORS])
def test_a_sound_shard_loses_nothing(name):
    shard = Shard(5, "pax")
    assert shard.salvaged(COMPRESSORS.get(name, bytes)(shard.content)) == ([*range(5)], [])


@pytest.mark.parametrize("kind", ["gnu", "pax"])
def test_a_cut_keeps_the_samples_that_a_later_header_shows_to_be_whole(kind):
    shard = Shard(3, kind)
    for size in range(256, shard.members[-1].offset_data + 513, 256):
        numbers, ((_, offset, lost, _),) = shard.salvaged(shard.content[:size])
        whole = sum(member.offset_data <= size for member in shard.members[3::3])
        assert numbers == [*range(whole)]
        assert (offset, offset + lost) == (shard.members[3 * whole].offset, size)


@pytest.mark.parametrize("folder", ["", "long/" * 30, "é/"])
@pytest.mark.parametrize("kind", ["gnu", "pax"])
def test_a_damaged_header_costs_only_the_samples_beside_it(kind, folder):
    shard = Shard(5, kind, folder)
    for member in shard.members[6:9]:
        for header in {member.offset, member.offset_data - 512}:
            numbers, (damage,) = shard.salvaged(flipped(shard.content, header + 1))
            assert {0, 4} <= set(numbers) <= {0, 1, 3, 4}
            assert f"the header at byte {header} does not match" in damage.problem
            assert damage.offset + damage.size in (shard.members[n].offset for n in (9, 12))


@pytest.mark.parametrize(("removed", "added"), [(5000, bytes(5000)), (77, b""), (0, b"x" * 77)])
def test_samples_are_found_again_after_a_hole_or_a_shift(removed, added, access):
    shard = Shard(10)
    at = shard.members[9].offset_data + 10
    numbers, _ = shard.salvaged(shard.content[:at] + added + shard.content[at + removed :])
    assert {0, 1, 2, 6, 7, 8, 9} <= set(numbers)


def test_a_sample_over_the_limit_is_the_only_one_lost():
    members = {"0.cls": b"0", "1.bin": tar_of({"9.cls": b"9"}) * 9, "1.cls": b"1", "2.cls": b"2"}
    source = fr.webdataset(save("a", tar_of(members)), CLS, salvage=True, max_record_bytes=9999)
    assert list(source) == [0, 2]
    assert "over the limit of 9999" in source.damage[0].problem


@pytest.mark.parametrize("name", COMPRESSORS)
def test_cut_compressed_data_gives_the_samples_before_the_cut(name):
    shard = Shard(12, size=50_000)
    stored = COMPRESSORS[name](shard.content)
    numbers, (damage,) = shard.salvaged(stored[: len(stored) * 3 // 4])
    assert numbers == [*range(len(numbers))]
    assert 5 <= len(numbers) <= 9
    assert (damage.size, f"{name} data is damaged" in damage.problem) == (None, True)


@pytest.mark.parametrize("name", COMPRESSORS)
def test_no_row_comes_from_compressed_data_that_fails_its_checksum(name):
    shard = Shard(15, size=5000)
    parts = [shard.content[at : at + 20_001] for at in range(0, len(shard.content), 20_001)]
    stored = list(map(COMPRESSORS[name], parts))
    for part in (1, 4):
        stored[part] = flipped(stored[part], len(stored[part]) // 2)
    numbers, damage = shard.salvaged(b"".join(stored))
    assert {0, 1, 6, 7, 8, 14} <= set(numbers)
    assert [span.size for span in damage] == [None, None]


@pytest.mark.parametrize("name", [None, "Zstandard"])
@pytest.mark.parametrize("order", ORDERS)
def test_a_salvaged_loop_warns_and_resumes(name, order, access):
    shard = Shard(30)
    content = COMPRESSORS.get(name, bytes)(flipped(shard.content, shard.members[31].offset))
    source = fr.webdataset(save("a.tar", content), CLS, salvage=True)
    first = fr.Loader(source, 4, seed=1, **order)
    with pytest.warns(fr.DataWarning, match=r"a\.tar: lost \d+ bytes"):
        whole = rows_of(fr.Loader(source, 4, seed=1, **order))
    assert sorted(whole) == [n for n in range(30) if n != 10]
    batches = iter(first)
    start = rows_of(next(batches) for _ in range(4))
    second = fr.Loader(pickle.loads(pickle.dumps(source)), 4, seed=1, **order)
    second.load_state_dict(first.state_dict())
    assert start + rows_of(second) == whole
