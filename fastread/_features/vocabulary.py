"""The words of a Category, from a list, an array or a file."""

import codecs
import itertools
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from fastread import _native
from fastread._base.checks import as_bytes
from fastread._base.redaction import redacted
from fastread._pickles import Pickled
from fastread._plan.shared_words import SharedWords

_MOST_WORDS_SHOWN = 20
_CHUNK = 65_536  # How many of an array's items become Python objects at a time.
# UTF-32's little-endian mark starts with that of UTF-16, and so comes first.
_WIDE_ENCODINGS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


class Vocabulary(Pickled, kind="vocabulary"):
    """Words that the engine holds once, however many features use them.

    A pickle holds the words themselves, so a later change to their file cannot change an id.
    """

    def __init__(self, words: bytes, *, integers: bool = False, shown: str | None = None) -> None:
        """Takes the result of `encode_words`. `shown` is Python source that gives the words."""
        self.integers = integers
        self.words = SharedWords.of(words)
        self.shown = shown

    def __len__(self) -> int:
        return len(self.words.native)

    def __repr__(self) -> str:
        return self.shown or f"<{len(self):,} {'ints' if self.integers else 'words'}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return False
        return (self.words.name, self.integers) == (other.words.name, other.integers)

    def __hash__(self) -> int:
        return hash(self.words.name)


def checked_vocabulary(given: Any, oov_buckets: int) -> Vocabulary:
    """Returns the vocabulary for what a user gave."""
    if isinstance(given, Vocabulary):
        return given
    if isinstance(given, str | bytes | os.PathLike):
        return _from_file(os.fsdecode(given))
    if isinstance(given, Set | Mapping) or not isinstance(given, Iterable):
        raise TypeError(
            "vocabulary must be a list of words in the order of their ids, or the path of a file, "
            f"not a {type(given).__name__}"
        )
    return _from_words(_items(given), oov_buckets)


def _from_file(path: str) -> Vocabulary:
    where = f"{redacted(path)}:"
    try:
        with open(path, "rb") as file:
            text = file.read()
    except FileNotFoundError:
        raise FileNotFoundError(
            f"there is no vocabulary file {redacted(path)!r}; give the path of a local file, or "
            "the words as a list"
        ) from None
    try:
        for encoding, marks in _WIDE_ENCODINGS.items():
            if text.startswith(marks):
                text = text.decode(encoding).encode()
        words = _native.encode_lines(text)
        del text
        vocabulary = Vocabulary(words, shown=repr(path))
    except UnicodeError as error:
        raise ValueError(f"{where} {error}; save the file as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{where} {error}") from None
    return _expect_usable(vocabulary, f"{where} the vocabulary", "on lines", first_number=1)


def _items(words: Iterable[Any]) -> Iterator[Any]:
    if not hasattr(words, "__array__"):
        return iter(words)
    array = np.asarray(words)
    if array.ndim != 1:
        raise ValueError(f"vocabulary must have one dimension, not the shape {array.shape}")
    chunks = (array[start : start + _CHUNK].tolist() for start in range(0, len(array), _CHUNK))
    return itertools.chain.from_iterable(chunks)


def _from_words(items: Iterator[Any], oov_buckets: int) -> Vocabulary:
    head = list(itertools.islice(items, min(oov_buckets, 2**31) + _MOST_WORDS_SHOWN + 1))
    integers = bool(head) and not isinstance(head[0], str | bytes)
    encode = _decimal_text if integers else _word
    # Keras's get_vocabulary() starts with a token for each bucket, and Keras takes that list back.
    token = b"-1" if integers else b"[UNK]"
    skipped = (
        oov_buckets if list(map(encode, head[:oov_buckets])).count(token) == oov_buckets else 0
    )
    head = head[skipped:]
    plain = [item.item() if isinstance(item, np.generic) else item for item in head]
    try:
        vocabulary = Vocabulary(
            _native.encode_words(map(encode, itertools.chain(head, items))),
            integers=integers,
            shown=repr(plain) if len(head) <= _MOST_WORDS_SHOWN else None,
        )
    except ValueError as error:
        raise ValueError(f"the vocabulary {error}") from None
    return _expect_usable(vocabulary, "the vocabulary", "at indices", first_number=skipped)


def _word(item: Any) -> bytes:
    if not isinstance(item, str | bytes):
        raise TypeError(f"vocabulary must hold all strings or all ints, but it has {item!r}")
    return as_bytes(item)


def _decimal_text(item: Any) -> bytes:
    if isinstance(item, bool) or not hasattr(item, "__index__"):
        raise TypeError(f"vocabulary must hold all strings or all ints, but it has {item!r}")
    if not -(2**63) <= (number := operator.index(item)) < 2**63:
        raise ValueError(f"has {number}, which no int64 equals; give it as the records store it")
    return b"%d" % number


def _expect_usable(
    vocabulary: Vocabulary, subject: str, places: str, *, first_number: int
) -> Vocabulary:
    if not vocabulary:
        raise ValueError(f"{subject} has no words; add some, or use buckets= to hash every word")
    if repeat := vocabulary.words.native.first_repeat():
        first, second, word = repeat
        shown = int(word) if vocabulary.integers else word.decode(errors="backslashreplace")[:100]
        raise ValueError(
            f"{subject} has {shown!r} twice, {places} {first + first_number} and "
            f"{second + first_number}; remove one"
        )
    return vocabulary
