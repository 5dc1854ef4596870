"""Category: ids for strings or ints, by a hash or a vocabulary."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.checks import as_bytes, number_type, whole_number
from fastread._base.redaction import redacts_errors
from fastread._features.value_lists import ValueList
from fastread._features.vocabulary import checked_vocabulary
from fastread._plan import encode_plan


@dataclass(frozen=True, repr=False)
class Category(ValueList):
    """Ids for a list of strings or ints. Give either `buckets` or `vocabulary`.

    The other arguments are those of `Int64`. A `default` or `pad` that is a number is an id, and
    one that is a string gets that word's id.

    Args:
        buckets: Gives the ids of `tf.strings.to_hash_bucket_fast`. An int is hashed as its decimal
            text.
        vocabulary: A list or array of words, or the path of a file with one on each line. It gives
            the ids of Keras's `StringLookup`, or for a list of ints those of `IntegerLookup`.
        oov_buckets: How many ids, from 0, are for words that the vocabulary lacks. With 0, such a
            word is a bad row.
        dtype: An integer type that holds every id.

    >>> names = fr.Category(vocabulary=["row 2", "row 0"], key="name")
    >>> fr.tfrecords("train.tfrecord", names)[:3], names.num_ids
    (array([2, 0, 1]), 3)
    """

    _: KW_ONLY
    buckets: int | None = None
    vocabulary: Any = None
    oov_buckets: int = 1
    dtype: Any = "int64"

    @redacts_errors
    def __post_init__(self) -> None:
        if (self.buckets is None) == (self.vocabulary is None):
            raise ValueError("Category needs either buckets= to hash, or vocabulary= to look up")
        self._set_field("oov_buckets", whole_number("oov_buckets", self.oov_buckets, 0, 2**62))
        if self.buckets is None:
            self._set_field("vocabulary", checked_vocabulary(self.vocabulary, self.oov_buckets))
        elif self.oov_buckets != 1:
            raise ValueError("oov_buckets is for a vocabulary; with buckets=, leave it out")
        else:
            self._set_field("buckets", whole_number("buckets", self.buckets, 1))
        self._set_field("dtype", dtype := number_type("dtype", self.dtype))
        if "int" not in dtype or np.iinfo(dtype).max < self.num_ids - 1:
            raise ValueError(
                f"Category's ids run from 0 to {self.num_ids - 1:,}, so its dtype must be an "
                f"integer type that holds those, not {dtype}"
            )
        super().__post_init__()

    @property
    def num_ids(self) -> int:
        """How many ids there are, and so how many rows an embedding table needs."""
        return self.buckets or self.oov_buckets + len(self.vocabulary)

    def _checked_filler(self, name: str, shape: Any) -> Any:
        ids = super()._checked_filler(name, shape)
        given = getattr(self, name)
        return as_bytes(given) if isinstance(given, str | bytes) else ids

    def _elements(self, name: str, value: Any) -> NDArray[Any]:
        if isinstance(value, str | bytes):
            value = self._id_of(name, value)
        return super()._elements(name, value)

    def _id_of(self, name: str, word: str | bytes) -> int:
        if self.vocabulary and self.vocabulary.integers:
            raise ValueError(f"with a vocabulary of ints, {name} must be an id, not {word!r}")
        try:
            return _native.category_id(
                encode_plan({**self._type_fields(), "key": ""}), as_bytes(word)
            )
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None

    def _type_fields(self) -> dict[str, Any]:
        return {
            "kind": "category",
            "dtype": self.dtype,
            "buckets": self.buckets or self.oov_buckets,
            "vocabulary": self.vocabulary and self.vocabulary.words,
            "integers": self.vocabulary and self.vocabulary.integers,
        }
