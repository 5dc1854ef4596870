"""Sources one after another."""

from collections.abc import Sequence
from typing import Any

from fastread._base.redaction import redacts_errors
from fastread._layout.chain import Chain
from fastread._layout.concat import concat_parts
from fastread._sources.source import Source

_LONG_CHAIN = 16  # A concat that extends one of this many sources is joined at its first use.


@redacts_errors
def concat(*sources: Source) -> Source:
    """Returns the rows of the first source, then those of the second, and so on.

    The sources' features must give the same structure, dtypes and shapes. Their keys, their other
    options and their kinds of file may differ. Each row is what its own source would give, so
    `Index` counts within that source. Image folders with the same classes give an `ImageFolder`.
    A loader streams the sources that are compressed or remote.

    >>> labels = fr.tfrecords("train.tfrecord", fr.Int64(key="label")).take([7, 8])
    >>> lengths = fr.tfrecords("train.tfrecord", fr.Length("tokens")).take([1, 2])
    >>> fr.concat(labels, lengths)[:]
    array([7, 8, 1, 2])
    """
    if not sources:
        raise TypeError("concat takes at least one source")
    for source in sources:
        if not isinstance(source, Source):
            raise TypeError(f"concat takes sources, each as an argument of its own, not {source!r}")
        source._expect_fixed_rows("concat")
    chain = Chain([source._chain or source._trees_on_views() for source in sources])
    kind, attributes = _kind_of(sources)
    features = sources[0].features
    if all(source._chain is None or source._chain.length < _LONG_CHAIN for source in sources):
        return kind._from_tree(*chain.join(), features, {**attributes, "_chain": chain})
    # Joining all the sources at each step of a loop would take quadratic time.
    Source._from_tree(*chain.join_samples(), features, {})  # Raises if their features differ.
    return kind._from_chain(chain, features, attributes)


def joined(sources: Sequence[Source], **own: Any) -> Source:
    """Returns the concat of the rows beneath the sources' orders, with the attributes in `own`."""
    binder, tree = concat_parts([source._trees_on_views() for source in sources])
    kind, attributes = _kind_of(sources)
    return kind._from_tree(binder, tree, sources[0].features, {**attributes, **own})


def _kind_of(sources: Sequence[Source]) -> tuple[type[Source], dict[str, Any]]:
    """Returns the class of the sources' concat, and the attributes that the class adds."""
    shared = sources[0]._shared_with(sources)
    return type(sources[0]) if shared else Source, shared
