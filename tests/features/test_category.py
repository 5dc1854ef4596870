"""Category, against TensorFlow's hash and Keras's lookup layers."""

import gzip
import json
import pickle

import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, example, sequence_example, write
from tars import save, tar_of

import fastread as fr

WORDS = ["the", "New York", "été", "0", "x" * 200]
EDGES = [0, 1, -1, 10, -(2**63), 2**63 - 1, 2**31, -999]


def any_strings():
    rng = np.random.default_rng(0)
    lengths = [*range(400), 1023, 1024, 1025, 70_000]
    return [*map(rng.bytes, lengths), b"\0", b"\0\0", b"a\0", b"a\n", b"\xff\xfe", b"[UNK]"]


def hashed(values, buckets):
    words = [value if isinstance(value, bytes | str) else str(value) for value in values]
    return tf.strings.to_hash_bucket_fast(tf.constant(words, tf.string), buckets).numpy().tolist()


def each(values):
    return [example(w=value.encode() if isinstance(value, str) else value) for value in values]


@pytest.mark.parametrize("buckets", [1, 7, 1_000_000, 2**32 + 1, 2**63 - 1])
def test_buckets_are_those_of_to_hash_bucket_fast(read, buckets):
    values = [*any_strings(), *EDGES]
    ids = read(each(values), fr.Category(buckets=buckets, key="w"))
    assert (ids.dtype, ids.tolist()) == (np.int64, hashed(values, buckets))


@pytest.mark.parametrize("oov_buckets", [1, 5])
def test_a_vocabulary_gives_the_ids_of_string_lookup(read, oov_buckets):
    values = any_strings()
    words = values[:-1:3]
    # Keras makes an array of a list, which would drop the NULs at the end of a word.
    table = np.array(words, object)
    layer = tf.keras.layers.StringLookup(vocabulary=table, num_oov_indices=oov_buckets)
    feature = fr.Category(vocabulary=words, oov_buckets=oov_buckets, key="w")
    assert_same(read(each(values), feature), layer(tf.constant(values)))
    assert feature.num_ids == layer.vocabulary_size()


@pytest.mark.parametrize("oov_buckets", [1, 3])
def test_a_vocabulary_of_ints_gives_the_ids_of_integer_lookup(read, oov_buckets):
    values = [*EDGES, *range(-9, 9)]
    words = np.array([7, -(2**63), 2**63 - 1, -4, 0])
    layer = tf.keras.layers.IntegerLookup(vocabulary=words, num_oov_indices=oov_buckets)
    for given in (words, words.tolist(), layer.get_vocabulary(), tf.constant(words)):
        feature = fr.Category(vocabulary=given, oov_buckets=oov_buckets, key="w")
        assert_same(read(each(values), feature), layer(tf.constant(values, tf.int64)))


def test_ints_are_looked_up_in_a_vocabulary_of_strings_as_their_text(read):
    layer = tf.keras.layers.StringLookup(vocabulary=["10", "-999"], num_oov_indices=4)
    feature = fr.Category(vocabulary=["10", "-999"], oov_buckets=4, key="w")
    assert_same(read(each(EDGES), feature), layer(list(map(str, EDGES))))


def test_a_vocabulary_from_keras_or_in_a_file_gives_the_ids_that_keras_does(read, tmp_path):
    values = [*WORDS, "other", "[UNK]"]
    layer = tf.keras.layers.StringLookup(vocabulary=WORDS, num_oov_indices=2)
    path = save(tmp_path / "words", "\n".join(["[UNK]", *WORDS]).encode())
    for given in (layer.get_vocabulary(), np.array(WORDS), iter(WORDS), path):
        theirs = tf.keras.layers.StringLookup(vocabulary=path, num_oov_indices=2)
        feature = fr.Category(vocabulary=given, oov_buckets=2, key="w")
        assert_same(read(each(values), feature), (theirs if given is path else layer)(values))


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(WORDS).encode(),
        "\r\n".join([*WORDS, ""]).encode(),
        "\n".join([*WORDS, "", "", ""]).encode(),
        "\r\n".join([*WORDS, "", ""]).encode("utf-8-sig"),
        "\r\n".join([*WORDS, ""]).encode("utf-16"),
        ("\ufeff" + "\n".join(WORDS)).encode("utf-16-be"),
        "\n".join(WORDS).encode("utf-32"),
    ],
    ids=["no-last-newline", "crlf", "blank-end", "mark", "utf-16", "utf-16-be", "utf-32"],
)
def test_a_file_gives_the_same_ids_however_it_was_saved(read, tmp_path, content):
    (tmp_path / "words").write_bytes(content)
    feature = fr.Category(vocabulary=tmp_path / "words", key="w")
    assert read(each([*WORDS, ""]), feature).tolist() == [1, 2, 3, 4, 5, 0]
    assert feature == fr.Category(vocabulary=WORDS, key="w")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\nc\r\nb\n", "has 'b' twice, on lines 2 and 4"),
        (b"a\n\nb\n", "line 2 is blank"),
        (b"a\nb \n", "line 2 starts or ends with a space"),
        (b"a\t12\n", "line 1 has a tab"),
        (b"a\rb\r", "line 1 has a carriage return"),
        (b"a\n\xef\xbb\xbfb", "line 2 starts with a byte-order mark"),
        ("a\nb".encode("utf-16-le"), "line 1 has a NUL byte; save the file as uncompressed UTF-8"),
        (gzip.compress(b"a\nb", mtime=0), "line 1 has a NUL byte"),
        ("ab".encode("utf-16")[:-1], "save the file as UTF-8"),
        (b"\n", "has no words"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(tmp_path, content, message):
    path = save(tmp_path / "words.txt", content)
    with pytest.raises(ValueError, match=f"words.txt: .*{message}"):
        fr.Category(vocabulary=path)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "either buckets="),
        ({"buckets": 3, "vocabulary": ["a"]}, ValueError, "either buckets="),
        ({"buckets": 0}, ValueError, "at least 1"),
        ({"buckets": 3, "oov_buckets": 2}, ValueError, "oov_buckets is for a vocabulary"),
        ({"buckets": 257, "dtype": "uint8"}, ValueError, "from 0 to 256.* not uint8"),
        ({"buckets": 2, "dtype": "float32"}, ValueError, "integer type"),
        ({"vocabulary": range(128), "dtype": "int8"}, ValueError, "from 0 to 128"),
        ({"vocabulary": "abc"}, FileNotFoundError, "no vocabulary file 'abc'.* as a list"),
        ({"vocabulary": {"a", "b"}}, TypeError, "in the order of their ids"),
        ({"vocabulary": {"a": 5}}, TypeError, "not a dict"),
        ({"vocabulary": []}, ValueError, "has no words"),
        ({"vocabulary": ["a", "b", b"a"]}, ValueError, "'a' twice, at indices 0 and 2"),
        ({"vocabulary": [-1, 5, 5]}, ValueError, "has 5 twice, at indices 1 and 2"),
        ({"vocabulary": ["a", 1]}, TypeError, "all strings or all ints"),
        ({"vocabulary": np.array([1.0])}, TypeError, "all strings or all ints"),
        ({"vocabulary": [2**63]}, ValueError, "no int64 equals"),
        ({"vocabulary": np.array([["a"]])}, ValueError, "one dimension"),
        ({"vocabulary": [1], "default": "a"}, ValueError, "must be an id"),
        ({"vocabulary": ["a"], "oov_buckets": 0, "pad": "b"}, ValueError, 'pad has "b", which'),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fr.Category(**options)


def test_every_shape_holds_the_ids_of_its_words(read):
    rows = [[b"a", b"", b"c", b"d"], [], [b"e", b"f"]]
    a, empty, c, d, e, f = hashed([*rows[0], *rows[2]], 200)
    features = {
        "ragged": ((None,), {}, [[a, empty, c, d], [], [e, f]]),
        "pairs": ((None, 2), {}, [[[a, empty], [c, d]], [], [[e, f]]]),
        "padded": ((None,), {"pad": 255}, [[a, empty, c, d], [255] * 4, [e, f, 255, 255]]),
        "cut": (3, {"pad": "d", "truncate": True}, [[a, empty, c], [d] * 3, [e, f, d]]),
        "first": ((), {"default": "", "truncate": True}, [a, empty, e]),
        "two": (2, {"default": [7, 8], "truncate": True}, [[a, empty], [7, 8], [e, f]]),
    }
    for dtype in ("int64", "uint8"):
        for shape, options, expected in features.values():
            batch = read(
                each(rows), fr.Category(shape, buckets=200, dtype=dtype, key="w", **options)
            )
            assert (batch.to_list() if isinstance(batch, fr.Ragged) else batch.tolist()) == expected
            assert getattr(batch, "values", batch).dtype == dtype


def test_a_lone_empty_string_has_an_id_in_a_narrow_type(read):
    ids = read(each([b""]), fr.Category((None,), buckets=99, dtype="int8", key="w"))
    assert ids.to_list() == [hashed([b""], 99)]


def test_it_reads_the_steps_of_a_sequence(read):
    records = [sequence_example({}, {"w": steps}) for steps in ([[b"b"], [b"a", b"z"]], [])]
    words = fr.Sequence(fr.Category((None,), vocabulary=["a", "b"]), key="w")
    assert read(records, words).to_list() == [[[2], [1, 0]], []]


def test_it_reads_text_members_and_json_fields(tmp_path):
    fields = {"word": "cat", "number": -17, "words": ["dog", "emu"], "numbers": [3, -17]}
    members = {"0.txt": b"dog\r\n", "0.cls": b"3\n", "0.json": json.dumps(fields).encode()}
    features = {
        "txt": fr.Category(vocabulary=["cat", "dog"]),
        "cls": fr.Category(vocabulary=[5, 3]),
        "json/word": fr.Category(1, buckets=1000),
        "json/number": fr.Category(buckets=1000),
        "json/words": fr.Category((None,), buckets=1000),
        "json/numbers": fr.Category((None,), buckets=1000),
    }
    row = fr.webdataset(save(tmp_path / "a.tar", tar_of(members)), features)[0]
    assert (row.pop("txt"), row.pop("cls")) == (2, 2)
    assert np.hstack([*row.values()]).tolist() == hashed(["cat", -17, "dog", "emu", 3, -17], 1000)


def test_an_unknown_word_with_no_bucket_is_a_bad_row(tmp_path):
    path = write(tmp_path / "data", each([b"a", b"q\xff", b"b"]))
    source = fr.tfrecords(path, fr.Category(vocabulary=["a", "b"], oov_buckets=0, key="w"))
    with pytest.raises(fr.DataError, match=r'record 1 .*"w" has "q\\xff", which is not in the voc'):
        source[:]
    with pytest.warns(fr.DataWarning):
        assert next(iter(fr.Loader(source, 3, on_error="skip"))).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (1.5, {"buckets": 9}, "holds Float values"),
        (b"1", {"vocabulary": [1]}, "the vocabulary holds ints"),
        ([1, 2], {"buckets": 9}, r"use Category\(shape=\(None,\)\)"),
        (None, {"buckets": 9}, "is missing"),
    ],
)
def test_a_value_with_no_id_is_a_bad_row(read, value, options, message):
    with pytest.raises(fr.DataError, match=message):
        read(each([value]), fr.Category(key="w", **options))


def test_it_can_be_the_label_of_boxes_and_of_mixup(tmp_path):
    record = example(pixels=bytes(4), boxes=[0.0, 0, 1, 1], w=b"dog")
    path = write(tmp_path / "data", [record] * 2)
    image = fr.Image(key="pixels", raw=(2, 2), channels=1, dtype="float32")
    label = fr.Category(vocabulary=["cat", "dog"], key="w")
    boxes = fr.Boxes(key="boxes", labels=label, max_boxes=2)
    assert fr.tfrecords(path, (image, boxes))[0][1]["labels"].tolist() == [2, -1]
    source = fr.tfrecords(path, (image, label))
    ((_, targets),) = fr.Loader(source, 2, mixup=fr.Mixup(label.num_ids, alpha=1))
    np.testing.assert_allclose(targets, [[0, 0, 1]] * 2, atol=1e-6)
    with pytest.raises(ValueError, match="has 3 ids, but Mixup has 2"):
        fr.Loader(source, 2, mixup=fr.Mixup(2, alpha=1))


def test_a_graph_and_a_pickle_hold_one_copy_of_words_that_features_share(tmp_path):
    words = [np.random.default_rng(n).bytes(100) for n in range(1000)]
    members = {f"w{n}": fr.Category(vocabulary=words, default=0) for n in range(8)}
    source = fr.tfrecords(write(tmp_path / "data", [example(w7=words[5])]), fr.Stack(members))
    dataset = fr.tf.dataset(fr.Loader(source, 1, shuffle=True))
    assert next(iter(dataset)).numpy().tolist() == [[0] * 7 + [6]]
    assert len(dataset._as_serialized_graph().numpy()) < 150_000
    assert len(pickle.dumps(source)) < 150_000


def test_a_pickle_keeps_its_words_when_their_file_changes(tmp_path):
    path = save(tmp_path / "words", b"a\nb\n")
    data = write(tmp_path / "data", each([b"a", b"b"]))
    pickled = pickle.dumps(fr.tfrecords(data, fr.Category(vocabulary=path, key="w")))
    save(path, b"b\na\n")
    assert fr.tfrecords(data, fr.Category(vocabulary=path, key="w"))[:].tolist() == [2, 1]
    assert pickle.loads(pickled)[:].tolist() == [1, 2]


def test_its_repr_gives_the_feature_back():
    for options in ({"buckets": 5, "default": "a"}, {"vocabulary": np.array([4, 2])}):
        assert eval(repr(fr.Category(**options))) == fr.Category(**options)
    assert repr(fr.Category(vocabulary=range(5000))) == "fr.Category(vocabulary=<5,000 ints>)"
