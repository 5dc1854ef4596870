"""What the keys of a WebDataset sample give: members, numbers in text, and fields of JSON."""

import gzip
import io
import json
import random
import tarfile

import numpy as np
import PIL.Image
import pytest
from pictures import encoded
from processes import run_python
from support import rows_of
from tars import CLS, KEY, save, tar_of

import fastread as fr


@pytest.fixture
def source_of(tmp_path):
    def source_of(members, features):
        return fr.webdataset(save(tmp_path / "a.tar", tar_of(members, "pax")), features)

    return source_of


@pytest.fixture
def field(source_of):
    """Reads one feature from a sample whose only member is this JSON."""
    return lambda text, feature: source_of({"a.json": text.encode()}, feature)[0]


def test_an_image_with_no_key_reads_the_samples_only_image(source_of):
    def shade(level, kind):
        return encoded(PIL.Image.new("L", (2, 2), level), kind)

    members = {"1.JPG": shade(10, "JPEG"), "2.png": shade(20, "PNG"), "2.txt": b"no image"}
    members |= {"3.tif": shade(30, "TIFF"), "3.png": shade(1, "PNG")}
    source = source_of(members, (fr.Image(1), KEY))
    assert source[[0, 1]][0][:, 0, 0, 0].tolist() == [10, 20]
    with pytest.raises(fr.DataError, match=r'a.tar.*several images.*Image\(key="jpg"\)'):
        source[2]


def test_a_key_is_an_extension_in_any_case_or_the_first_of_several(source_of):
    members = {"d/1.JPG": b"one", "d/2.png": b"two", "d/3.png": b"no", "d/3.jpg": b"", "d/4.x": b""}
    features = {
        "__key__": fr.Bytes(),
        "jpg;png": fr.Bytes(default=b"none"),
        ".PNG; .jpg": fr.Bytes(default=b"none"),
    }
    batch = source_of(members, features)[:]
    assert {name: values.tolist() for name, values in batch.items()} == {
        "__key__": [b"d/1", b"d/2", b"d/3", b"d/4"],
        "jpg;png": [b"one", b"two", b"", b"none"],
        ".PNG; .jpg": [b"one", b"two", b"no", b"none"],
    }


def test_numbers_are_read_from_text(source_of):
    members = {"007.cls": b"-12\n", "007.txt": b"0.5 1e3\r\n", "007.ids": b"[1, 2, 3]"}
    features = (fr.Int64(key="__key__"), CLS, fr.Float(2, key="txt"), fr.Int64((None,), key="ids"))
    name, label, scores, ids = source_of(members, features)[0]
    assert (name, label, scores.tolist(), ids.tolist()) == (7, -12, [0.5, 1000], [1, 2, 3])
    with pytest.raises(fr.DataError, match=r'record 0 at byte 0: "cls" holds "cat", which is no'):
        source_of({"a.cls": b"cat"}, CLS)[0]


def test_one_member_is_read_by_several_features(source_of):
    pixels = np.random.default_rng(0).integers(5, size=(6, 8), dtype=np.uint8)
    PIL.Image.fromarray(pixels).save(out := io.BytesIO(), "PNG")
    png = out.getvalue()
    features = {
        "image": fr.Image(key="png"),
        "mask": fr.Mask(key="png"),
        "raw": fr.Raw("uint8", (None,), key="png"),
        "bytes": fr.Bytes(key="png"),
        "length": fr.Length("png"),
    }
    row = source_of({"a.png": png}, features)[0]
    assert (row["image"] == pixels[..., None]).all()
    assert (row["mask"].reshape(6, 8) == pixels).all()
    assert (row["raw"].tobytes(), row["bytes"], row["length"]) == (png, png, 1)


@pytest.mark.parametrize(
    ("key", "name", "content"),
    [
        ("txt", "a.txt", "0 0 0.5 0.25\n0.5 0.5 1 1\n"),
        ("json/boxes", "a.json", '{"boxes": [[0, 0, 0.5, 0.25], [0.5, 0.5, 1, 1]]}'),
        (
            "json/box",
            "a.json",
            '{"box": {"ymin": [0, 0.5], "xmin": [0, 0.5], "ymax": [0.5, 1], "xmax": [0.25, 1]}}',
        ),
        (
            "json/objects/box",
            "a.json",
            '{"objects": [{"box": [0, 0, 0.5, 0.25]}, {"box": [0.5, 0.5, 1, 1]}]}',
        ),
    ],
)
def test_boxes_are_read_from_text_and_from_json(source_of, key, name, content):
    PIL.Image.new("RGB", (8, 8)).save(out := io.BytesIO(), "PNG")
    members = {"a.png": out.getvalue(), name: content.encode(), "a.cls": b"3 4"}
    _, found = source_of(members, (fr.Image(key="png"), fr.Boxes(key=key, labels="cls")))[0]
    assert found["boxes"].tolist() == [[0, 0, 0.5, 0.25], [0.5, 0.5, 1, 1]]
    assert found["labels"].tolist() == [3, 4]


def test_record_gives_a_tar_of_the_sample_and_sequence_is_refused(source_of):
    members = {"a.cls": b"1", "b.cls": b"2", "b.txt": b"two", "c.cls": b"3"}
    with tarfile.open(fileobj=io.BytesIO(source_of(members, fr.Record())[1])) as archive:
        found = {member.name: archive.extractfile(member).read() for member in archive}
    assert found == {"b.cls": b"2", "b.txt": b"two"}
    with pytest.raises(TypeError, match="needs a SequenceExample, not a WebDataset sample"):
        source_of(members, fr.Sequence(CLS))


@pytest.mark.parametrize("feature", [fr.Int64, fr.Image, lambda key: fr.Bytes((None,), key=key)])
@pytest.mark.parametrize("key", ["jpeg", "json/widht", "cls/x"])
def test_a_misspelt_key_lists_the_keys_of_the_sample(source_of, feature, key):
    members = {"a.cls": b"1", "a.json": b'{"width": 3, "exif": {"iso": 1}}', "a.bad.json": b"{"}
    listed = '"__key__", "bad.json", "cls", "json", "json/exif/iso", "json/width"'
    with pytest.raises(fr.DataError, match=f'"{key}" is .* {listed}; check the key'):
        list(fr.Loader(source_of(members, feature(key=key)), 1))


def test_a_bad_sample_is_one_bad_row(source_of):
    members = [
        *[("a.cls", b"0"), ("a.json", b'{"n": 0}')],
        *[("twice.cls", b"1"), ("twice.json", b'{"n": 1}'), ("twice.CLS", b"1")],
        *[("broken.cls", b"2"), ("broken.json", b'{"n": ')],
        ("lacking.json", b'{"n": 3}'),
        *[("b.cls", b"4"), ("b.json", b'{"n": 4}')],
    ]
    source = source_of(members, (CLS, fr.Int64(key="json/n")))
    loader = fr.Loader(source, 5, on_error="skip", max_errors=3)
    with pytest.warns(fr.DataWarning):
        assert rows_of(labels for labels, _ in loader) == [0, 4]
    twice, broken, lacking = map(str, loader.errors)
    assert 'the sample "twice" has two members with the extension "cls"' in twice
    assert '"json" is not valid JSON at its byte 6' in broken
    assert '"cls" is missing' in lacking
    with pytest.raises(fr.DataError, match="record 1 at byte 4096: the sample"):
        source[1]


def test_a_gz_member_is_inflated_unless_the_key_names_its_gz(source_of):
    text = b"words " * 50_000
    stored = gzip.compress(text)
    members = {"a.txt.gz": stored, "a.json.gz": gzip.compress(b'{"n": 5}'), "b.txt.gz": stored[:-9]}
    features = (fr.Bytes(key="txt"), fr.Bytes(key="txt.gz"), fr.Int64(key="json/n"))
    source = source_of(members, features)
    assert source[0] == (text, stored, 5)
    with pytest.raises(fr.DataError, match=r'"txt\.gz" cannot be inflated: .* cut short'):
        source[1]


def test_a_gz_member_cannot_inflate_past_the_limit_on_records(tmp_path):
    members = {f"{size}.txt.gz": gzip.compress(bytes(size)) for size in (9000, 9001)}
    code = """
        for (text,) in fr.Loader(fr.webdataset(sys.argv[1], fr.Bytes(key="txt")), 1):
            print(len(text))
    """
    path = save(tmp_path / "a.tar", tar_of(members))
    result = run_python(code, path, check=False, FASTREAD_MAX_RECORD_BYTES="9000")
    assert result.stdout == "9000\n"
    assert '"txt.gz" inflates to over the limit of 9000 bytes' in result.stderr


def test_json_fields_are_those_that_python_reads(source_of):
    rng = random.Random(0)

    def text():
        return "".join(rng.choices('ab "\\/\n\0é😀', k=rng.choice([0, 3, 200])))

    rows = [
        {
            "decoy": {"n": -1, "meta": [{"score": "no"}]},
            "n": rng.choice([-(2**63), 2**63 - 1, 2**53 + 1, 0, True, False]),
            "meta": {"score": rng.choice([rng.gauss(0, 1e9), 1e-60, 3, np.nan, np.inf, -np.inf])},
            "a/b": text(),
            "words": [text() for _ in range(rng.randrange(3))],
            "grid": [[rng.randrange(99), -1] for _ in range(rng.randrange(3))],
            "maybe": rng.choice([None, 4]),
        }
        for _ in range(100)
    ]
    members = {
        f"{n}.json": json.dumps(row, ensure_ascii=n % 2, indent=n % 3 or None).encode(
            "utf-8" if n % 5 else "utf-8-sig"
        )
        for n, row in enumerate(rows)
    }
    features = {
        "n": fr.Int64(),
        "meta": {"score": fr.Float()},
        "a/b": fr.Bytes(),
        "words": fr.Bytes((None,)),
        "grid": fr.Int64((None, 2)),
        "maybe": fr.Int64(default=-1),
        "either": fr.Int64(key="json/maybe;json/n"),
        "count": fr.Length("json/words"),
    }
    batch = source_of(members, {"json": features})[:]["json"]
    assert batch["n"].tolist() == [row["n"] for row in rows]
    scores = np.float32([row["meta"]["score"] for row in rows])
    np.testing.assert_array_equal(batch["meta"]["score"], scores)
    assert batch["a/b"].tolist() == [row["a/b"].encode() for row in rows]
    assert batch["words"].to_list() == [[word.encode() for word in row["words"]] for row in rows]
    assert batch["grid"].to_list() == [row["grid"] for row in rows]
    assert batch["maybe"].tolist() == [row["maybe"] or -1 for row in rows]
    assert batch["either"].tolist() == [row["maybe"] or row["n"] for row in rows]
    assert batch["count"].tolist() == [len(row["words"]) for row in rows]


def test_json_as_people_save_it_is_read(field):
    number, text = fr.Int64(key="json/a"), fr.Bytes(key="json/a")
    assert field('{"a": 1, "a": 2}', number) == 2
    assert field('{"a": "17"}', number) == field('{"a": 17.0}', number) == 17
    cut = json.dumps({"a": "\ud83d \\ud83d 😀\ude00\ud83d"})
    assert field(cut, text).decode() == "� \\ud83d 😀��"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": {"b": 1}}', '"json/a" is a JSON object; name one of its fields'),
        ('{"a": [1, "x"]}', '"json/a" is a list with nulls, or with items of several types'),
        ('{"a": [1, null]}', '"json/a" is a list with nulls'),
        ('[{"a": null}]', '"json/a" is a list with nulls'),
        ('{"a": null}', '"json/a" is missing'),
        ('{"a": 9223372036854775808}', "does not fit an int64"),
        ('{"a": 1.5}', "is no integer"),
        ("", '"json" is not valid JSON at its byte 0'),
        ('{"a": 1}\n{"a": 2}', '"json" is not valid JSON at its byte 9'),
        ('{"a": 1}\0{"a": 2}', '"json" is not valid JSON at its byte 8'),
        ("[" * 100_000, "nested over 256 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_json_that_holds_no_such_value_is_an_error(field, text, message):
    with pytest.raises(fr.DataError, match=message):
        field(text, fr.Int64(key="json/a"))
    assert field(text, (KEY, fr.Bytes(key="json"))) == (b"a", text.encode())
