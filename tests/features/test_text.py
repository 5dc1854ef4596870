"""fr.Text. Python's own decoder says what UTF-8 is."""

import itertools
import pickle

import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, picture
from support import example, sequence_example, write
from tars import save, tar_of

import fastread as fr

TEXTS = ["a dog", "", "é\0ß", "犬が走る" * 200, "🐕\U0010ffff\ud7ff\ue000", "\ufeffkept", " x\r\n"]
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "texts", [example(t=text.encode()) for text in TEXTS])


def is_utf8(data):
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def test_it_gives_str_in_numpy_and_pytorch_and_strings_in_tensorflow(path):
    loader = pickle.loads(pickle.dumps(fr.Loader(fr.tfrecords(path, fr.Text("t")), 9)))
    for (batch,) in (loader, fr.torch.dataset(loader)):
        assert (batch.dtype, batch.tolist()) == (object, TEXTS)
    assert type(loader.source[2]) is str
    for (batch,) in (fr.tf.dataset(loader), fr.tf.batches(loader)):
        assert batch.dtype == tf.string
        assert [text.decode() for text in batch.numpy()] == TEXTS


@pytest.mark.filterwarnings("ignore::fastread.DataWarning")
def test_it_refuses_exactly_what_python_refuses(tmp_path):
    edges = bytes.fromhex("41 80 8f 90 9f a0 bf c0 c2 e0 ed ef f0 f4 f5")
    strings = [bytes(each) for n in (1, 2, 3) for each in itertools.product(edges, repeat=n)]
    strings += [each + b"\x80" for each in strings if len(each) == 3 and each[0] >= 0xF0]
    strings += ["é".encode() * n + end for n in (255, 256, 512) for end in (b"", b"\xc3", b"\x80")]
    source = fr.tfrecords(write(tmp_path / "t", [example(t=s) for s in strings]), fr.Text("t"))
    (batch,) = fr.Loader(source, len(strings), on_error="skip", max_errors=None)
    assert batch.tolist() == [string.decode() for string in filter(is_utf8, strings)]


def test_other_bytes_are_a_bad_row_that_names_the_byte_and_the_cure(tmp_path):
    path = write(tmp_path / "t", [example(t=text) for text in (b"a", b"caf\xe9 au lait", b"c")])
    source = fr.tfrecords(path, {"t": fr.Text()})
    message = r'record 1 .*"t" is not UTF-8 at byte 3, which is \\xe9; .* Bytes\(\)'
    with pytest.raises(fr.DataError, match=message):
        list(fr.Loader(source, 3))
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        list(fr.tf.dataset(fr.Loader(source, 3)))
    with pytest.warns(fr.DataWarning, match=message):
        (batch,) = fr.Loader(source, 3, on_error="replace")
    assert batch["t"].tolist() in (["a", "a", "c"], ["a", "c", "c"])


def test_defaults_shapes_padding_stacks_and_sequences_are_those_of_bytes(read):
    lists = [["é".encode(), b"b"], []]
    records = [sequence_example({"w": words, "one": b"1"}, {"s": [words]}) for words in lists]
    features = {
        "absent": fr.Text("other", "ø"),
        "ragged": fr.Text("w", shape=(None,)),
        "padded": fr.Text("w", shape=(None,), pad="·"),
        "cut": fr.Text("w", shape=1, pad=b"", truncate=True),
        "stack": fr.Stack({"one": fr.Text(), "two": fr.Text(default="")}),
        "s": fr.Sequence(fr.Text(shape=(None,))),
    }
    batch = read(records, features)
    assert {
        n: v.to_list() if isinstance(v, fr.Ragged) else v.tolist() for n, v in batch.items()
    } == {
        "absent": ["ø", "ø"],
        "ragged": [["é", "b"], []],
        "padded": [["é", "b"], ["·", "·"]],
        "cut": [["é"], [""]],
        "stack": [["1", ""], ["1", ""]],
        "s": [[["é", "b"]], [[]]],
    }


def test_it_labels_boxes(read):
    record = example(image=encoded(picture(), "PNG"), b=[0.0, 0.0, 1.0, 1.0], name="é".encode())
    boxes = fr.Boxes(labels=fr.Text("name"), max_boxes=2)
    assert read([record], {"image": fr.Image(4), "b": boxes})["b"]["labels"].tolist() == [["é", ""]]


def test_a_whole_file_or_a_member_loses_only_its_byte_order_mark(tmp_path):
    contents = [BOM + "é\r\n".encode(), BOM + BOM, b"", b"a" + BOM]
    paths = [save(tmp_path / f"{n}.txt", content) for n, content in enumerate(contents)]
    tar = save(tmp_path / "t.tar", tar_of([(f"{n}.txt", c) for n, c in enumerate(contents)]))
    expected = [content.decode("utf-8-sig") for content in contents]
    assert fr.files(paths, fr.Text())[:].tolist() == expected
    assert fr.webdataset(tar, fr.Text("txt"))[:].tolist() == expected
    with pytest.raises(fr.DataError, match=r"wide.txt \(row 0\): the file is UTF-16, not UTF-8"):
        fr.files([save(tmp_path / "wide.txt", "a".encode("utf-16"))], fr.Text())[0]


def test_it_stays_str_through_map_filter_and_concat(path, tmp_path):
    source = fr.tfrecords(path, {"t": fr.Text(), "l": fr.Text("t", shape=(None,), pad="·")})
    mapped = source.map(lambda row, _: {"t": row["t"].upper(), "l": row["t"].split(), "b": b"b"})
    batch = mapped[[0, 2]]
    assert {name: array.tolist() for name, array in batch.items()} == {
        "t": ["A DOG", "É\0SS"],
        "l": [["a", "dog"], ["é\0ß", "·"]],
        "b": [b"b", b"b"],
    }
    assert next(iter(fr.tf.dataset(fr.Loader(mapped, 1))))["t"].numpy().tolist() == [b"A DOG"]
    dogs = source.select("t").filter(fr.Text("t"), lambda texts: ["犬" in text for text in texts])
    file = fr.files([save(tmp_path / "1.txt", BOM + b"file")], fr.Text())
    assert fr.concat(dogs, file)[:].tolist() == [TEXTS[3], "file"]
    with pytest.raises(ValueError, match=r"is str of shape .* and bytes of shape"):
        fr.concat(dogs, fr.tfrecords(path, fr.Bytes(key="t")))
    assert source.lengths("l").tolist() == [1] * len(TEXTS)


def test_arguments_are_checked(read):
    assert repr(fr.Text("t", b"x")) == "fr.Text(key='t', default='x')"
    with pytest.raises(TypeError, match=r"use Text\(shape=\(None,\)\)"):
        fr.Text((None,))
    with pytest.raises(ValueError, match="default must be valid UTF-8"):
        fr.Text(default=b"\xff")
    with pytest.raises(fr.DataError, match=r"holds Int64 values, but is read as Text"):
        read([example(t=np.int64(1))], fr.Text("t"))
