"""Members with parts, as the webdataset library writes them: MessagePack, .npz, .ten and frames."""

import io
import pickle

import msgpack
import numpy as np
import PIL.Image
import pytest
import webdataset
from pictures import encoded
from support import flipped
from tars import library_samples, save, tar_of

import fastread as fr


@pytest.fixture
def read(tmp_path):
    """Reads a sample whose members the library encodes, unless they are bytes."""

    def read(members, features):
        with open(tmp_path / "a.tar", "wb") as file, webdataset.TarWriter(file) as writer:
            writer.write({"__key__": "a", **members})
        return fr.webdataset(tmp_path / "a.tar", features)[0]

    return read


def test_other_peoples_messagepack_gives_what_msgpack_reads(shared):
    path = shared / "corpus/webdataset/wds_mpdata.tar"
    rows = fr.webdataset(path, {"mp": {"x": fr.Int64(), "y": fr.Int64()}})
    assert list(rows) == [{"mp": msgpack.unpackb(row["mp"])} for row in library_samples(path)]


@pytest.mark.parametrize("extension", ["mp", "msg", "meta.msgpack", "mp.gz"])
@pytest.mark.parametrize(
    ("value", "feature", "expected"),
    [
        ([-(2**63), 2**63 - 1, 0, -3, True, 1e6], fr.Int64, None),
        (
            [0.1, -1e-30, 3e38, float("inf"), 7],
            fr.Float,
            np.float32([0.1, -1e-30, 3e38, np.inf, 7]),
        ),
        ([[1, 2], [3, 4]], fr.Int64, [1, 2, 3, 4]),
        (["é", b"\0\xff", msgpack.ExtType(3, b"ext")], fr.Bytes, ["é".encode(), b"\0\xff", b"ext"]),
        (list(range(3000)), fr.Int64, None),
        ([], fr.Float, None),
    ],
)
def test_messagepack_fields_are_read_as_json_fields_are(read, extension, value, feature, expected):
    document = {"before": {"x": None}, 7: [{b"inner": value}], "after": 1}
    name = extension.removesuffix(".gz")
    features = (
        feature((None,), key=f"{name}/7/inner"),
        fr.Int64(key=f"{name}/before/x", default=9),
    )
    found, absent = read({extension: document}, features)
    assert (list(found), absent) == (list(value if expected is None else expected), 9)


def test_a_number_reads_the_value_in_messagepack_and_bytes_reads_the_member(read):
    assert read({"mp": 53}, (fr.Int64(key="cls;mp"), fr.Bytes(key="mp"))) == (53, b"5")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short"),
        (b"\x81\xa1x\xdb\xff\xff\xff\xff", "cut short"),
        (b"\x81\xa1x\xc1", "not valid MessagePack at its byte"),
        (b"\x81\xa1x\x01\x01", "more bytes after its MessagePack value, from its byte 4"),
        (b"\x91" * 100_000, "nested over 256 deep"),
        (b"\xdd\xff\xff\xff\xff", "claims over 67108864 items"),
        (b"\x81\x90\x01", "a list or a map as the key"),
        (b"\x81\xa1x\x80", "is a MessagePack map; name one of its fields"),
    ],
    ids=range(8),
)
def test_bad_messagepack_is_a_bad_row(read, content, message):
    with pytest.raises(fr.DataError, match=f'record 0 at byte 0: "mp.*{message}'):
        read({"mp": content}, fr.Int64(key="mp/x"))


ARRAYS = {
    "depth": np.arange(12, dtype="float32").reshape(3, 4),
    "Ids/all": np.asfortranarray(np.arange(6, dtype="int16").reshape(2, 3)),
    "none": np.zeros((0, 2), "uint8"),
}


class Unseekable(io.BytesIO):
    def seek(self, *_):
        raise OSError


def npz_of(arrays, saver=np.savez, file=io.BytesIO):
    saver(out := file(), **arrays)
    return out.getvalue()


@pytest.mark.parametrize("file", [io.BytesIO, Unseekable])
@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_the_arrays_of_an_npz_are_read_by_name(read, saver, file):
    features = {"npz": {name: fr.Array(array.shape) for name, array in ARRAYS.items()}}
    found = read({"npz": npz_of(ARRAYS, saver, file)}, features)["npz"]
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_the_arrays_of_a_ten_are_read_by_position(read):
    arrays = [ARRAYS["depth"], np.arange(100, dtype="uint8")]
    found = read({"ten": arrays}, (fr.Array((3, 4), key="ten/0"), fr.Array((None,), key="ten/1")))
    for own, array in zip(found, arrays, strict=True):
        np.testing.assert_array_equal(own, array, strict=True)


def test_a_files_only_array_needs_no_name(read):
    depth = ARRAYS["depth"]
    features = {"npz": fr.Array((3, 4)), "ten": fr.Array((3, 4))}
    assert np.array_equal(
        [*read({"npz": {"x": depth}, "ten": depth}, features).values()], [depth] * 2
    )
    with pytest.raises(fr.DataError, match='has 3 arrays; name one, as in "npz/depth"'):
        read({"npz": ARRAYS}, fr.Array((3, 4), key="npz", dtype="float32"))
    with pytest.raises(fr.DataError, match=r'missing .* "npz/depth", "npz/none"'):
        read({"npz": ARRAYS}, fr.Array((3, 4), key="npz/deep", dtype="float32"))


def test_a_damaged_file_of_arrays_is_a_bad_row(read):
    stored, deflated = npz_of(ARRAYS), npz_of(ARRAYS, np.savez_compressed)
    size = deflated.index(b"PK\1\2") + 24
    cases = [
        ("npz/depth", stored[:-30], "damaged or cut short"),
        ("npz/depth", flipped(stored, 200), "does not match its checksum"),
        ("npz/depth", flipped(deflated, size), "cannot be inflated"),
        ("npz/depth", flipped(deflated, size + 3), "claims an impossible size"),
        ("npz/depth", npz_of({"depth": np.array([{}])}), "pickle|object"),
        ("ten/0", webdataset.writer.tenbin_dumps(ARRAYS["depth"]).tobytes()[:120], "cut short"),
    ]
    for key, content, message in cases:
        with pytest.raises(fr.DataError, match=f'at byte 0: "{key[:3]}.*({message})'):
            read({key[:3]: content}, fr.Array((3, 4), key=key, dtype="float32"))


@pytest.mark.parametrize("extension", ["pkl", "pickle", "meta.PYD", "pth"])
def test_a_pickle_is_given_as_stored_or_refused(tmp_path, extension):
    path = save(tmp_path / "a.tar", tar_of({f"a.{extension}": pickle.dumps(1)}))
    assert fr.webdataset(path, fr.Bytes(key=extension))[0] == pickle.dumps(1)
    others = [fr.Int64(), fr.Array(()), fr.Raw("uint8", 1), fr.Image(8), {"field": fr.Bytes()}]
    for feature in others:
        with pytest.raises(ValueError, match=r"is a pickle, which fastread never loads.* Bytes\("):
            fr.webdataset(path, {extension: feature})


def test_a_star_reads_numbered_members_as_a_clip_in_the_order_of_their_numbers(read):
    levels = {"f10.png": 40, "f2.png": 30, "f001.png": 20, "f0.png": 10, "f.png": 1, "fx.png": 2}
    members = {name: encoded(PIL.Image.new("L", (2, 2), n), "PNG") for name, n in levels.items()}
    key = "f*.png"
    features = (fr.Sequence(fr.Image(1, key=key)), fr.Image(1, key=key, frames=2), fr.Length(key))
    steps, middle, length = read(members, features)
    assert np.asarray(steps)[:, 0, 0, 0].tolist() == [10, 20, 30, 40]
    assert (middle[:, 0, 0, 0].tolist(), length) == ([20, 30], 4)
    with pytest.raises(fr.DataError, match=r'"g\*\.png"'):
        read(members, fr.Image(1, key="g*.png", frames=2))
