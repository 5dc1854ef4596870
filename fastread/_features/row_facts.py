"""Record, Origin, Index and Valid: the features that read no key, and so suit any source."""

from dataclasses import dataclass

from fastread._features.context import Context
from fastread._features.feature import Feature
from fastread._plan.leaf import Leaf
from fastread._rows.record_kind import TABLE_ROW


@dataclass(frozen=True, repr=False)
class Record(Feature):
    """The whole record as `bytes`. It need not be an Example.

    >>> b"row 7" in fr.tfrecords("train.tfrecord", fr.Record())[7]
    True
    """

    def _leaves(self, context: Context) -> Leaf:
        if context.record_kind is TABLE_ROW:
            raise TypeError("a table's row is not stored as one record; read a column with Bytes()")
        return Leaf(({"kind": "record"},), "bytes")


@dataclass(frozen=True, repr=False)
class Origin(Feature):
    """The path of the row's file, as `bytes`.

    >>> fr.tfrecords("train.tfrecord", fr.Origin())[0]
    b'train.tfrecord'
    """

    def _leaves(self, context: Context) -> Leaf:
        return Leaf(({"kind": "origin"},), "bytes")


@dataclass(frozen=True, repr=False)
class Index(Feature):
    """The row's number in the source, as int64. The files are counted first.

    >>> fr.tfrecords("train.tfrecord", fr.Index())[[4, -1]]
    array([4, 9])
    """

    def _leaves(self, context: Context) -> Leaf:
        return Leaf(({"kind": "index"},), "int64")


@dataclass(frozen=True, repr=False)
class Valid(Feature):
    """A bool that is False for a row that only fills a place.

    Such a row is the padding of `remainder="pad"`, or a replacement under `on_error="replace"`.

    >>> source = fr.tfrecords("train.tfrecord", fr.Valid())
    >>> list(fr.Loader(source, 4, remainder="pad"))[-1]
    array([ True,  True, False, False])
    """

    def _leaves(self, context: Context) -> Leaf:
        return Leaf(({"kind": "valid"},), "bool")
