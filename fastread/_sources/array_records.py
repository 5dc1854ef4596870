"""Sources with one row for each record of ArrayRecord files."""

import contextlib
from collections.abc import Iterable
from typing import Any

from fastread._base.checks import flag
from fastread._base.redaction import redacts_errors
from fastread._features.context import NoKeyError
from fastread._layout.binding import FeatureBinder
from fastread._net.http import Http
from fastread._net.network import Network
from fastread._paths.expand import Paths, expand_paths
from fastread._rows.file_sets import checked_record_limit, record_files
from fastread._sources.counts import given_counts
from fastread._sources.source import Source


@redacts_errors
def array_records(
    paths: Paths,
    features: Any,
    *,
    counts: Iterable[int] | None = None,
    verify: bool = True,
    salvage: bool = False,
    http: Http | None = None,
    max_record_bytes: int | None = None,
) -> Source:
    """Returns the records of ArrayRecord files, with any compression and group size.

    Args:
        paths: As for `tfrecords`.
        features: As for `tfrecords`. Records need not be Examples: `Record()` gives their bytes,
            and if no feature has a key, `Image`, `Raw`, `Array` and `Bytes` read the whole record.
        counts: Each file's number of records, which spares downloading the files of a server that
            has no ranges to count them. A wrong one raises `DataError`.
        verify: Whether to check each chunk's hash. Those of its header and the footer are always
            checked.
        salvage: Whether to pass over damage, and read files with no footer. The rows are then the
            records of the chunks whose hashes hold, whatever `verify` and `counts` say. It warns of
            each loss, and `damage` lists them.
        http: The options for URLs.
        max_record_bytes: A record that claims more is refused. The default is
            `FASTREAD_MAX_RECORD_BYTES` in the environment, or else 1 GiB.

    >>> from array_record.python.array_record_module import ArrayRecordWriter
    >>> writer = ArrayRecordWriter("words.array_record")
    >>> for word in (b"one", b"two", b"three"):
    ...     writer.write(word)
    >>> writer.close()
    >>> source = fr.array_records("words.array_record", fr.Record())
    >>> len(source), source[2]
    (3, b'three')
    """
    max_record_bytes = checked_record_limit(max_record_bytes)
    verify, salvage = flag("verify", verify), flag("salvage", salvage)
    network = Network(http)
    files = expand_paths(paths, network)
    counts = None if salvage or counts is None else given_counts(counts, len(files))

    def source(**more: Any) -> Source:
        records = record_files(
            "array_records",
            files,
            network,
            counts=counts,
            verify=verify,
            salvage=salvage,
            max_record_bytes=max_record_bytes,
            **more,
        )
        return Source(FeatureBinder(records), features)

    try:
        return source()
    except NoKeyError:
        # Unless all the features can read whole records, the missing key is the mistake.
        with contextlib.suppress(TypeError, ValueError):
            return source(keyless=True)
        raise
