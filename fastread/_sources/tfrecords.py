"""Sources with one row for each TFRecord."""

from collections.abc import Iterable
from typing import Any

from fastread._base.checks import flag
from fastread._base.redaction import redacts_errors
from fastread._layout.binding import FeatureBinder
from fastread._net.http import Http
from fastread._net.network import Network
from fastread._paths.expand import Paths, expand_paths
from fastread._rows.file_sets import checked_record_limit, record_files
from fastread._sources.counts import known_counts
from fastread._sources.source import Source


@redacts_errors
def tfrecords(
    paths: Paths,
    features: Any,
    *,
    counts: Iterable[int] | str | None = None,
    verify: bool = True,
    salvage: bool = False,
    http: Http | None = None,
    max_record_bytes: int | None = None,
) -> Source:
    """Returns the records of TFRecord files, plain or in GZIP, ZLIB, bzip2, XZ or Zstandard.

    Args:
        paths: A path, glob, folder, `name@N` shard spec, comma-separated string of these, or a
            list. Any may be in an `s3://` or `gs://` bucket, and a path may be an `http(s)://`
            URL. Globs and folders are sorted, and pass over hidden files, READMEs and other side
            files. A part that names no file raises FileNotFoundError. One that finds an incomplete
            set of shards, or several splits, raises ValueError; a list of files is taken as meant.
        features: A feature, or a dict or tuple of them, nested at will. Batches have the same
            structure.
        counts: Each file's number of records, which spares counting them; or `"sidecar"`, as for
            `count`. A wrong one raises `DataError` when its file is read.
        verify: Whether to check each record's checksum. Those of headers are always checked.
        salvage: Whether to pass over damage. The rows are then the records whose checksums hold,
            whatever `verify` and `counts` say. It warns of each loss, and `damage` lists them.
        http: The options for URLs.
        max_record_bytes: A record that claims more is refused. The default is
            `FASTREAD_MAX_RECORD_BYTES` in the environment, or else 1 GiB.

    >>> source = fr.tfrecords("*.tfrecord", (fr.Float(key="score"), fr.Int64(key="label")))
    >>> source[2:4]
    (array([1. , 1.5], dtype=float32), array([2, 3]))
    """
    max_record_bytes = checked_record_limit(max_record_bytes)
    verify, salvage = flag("verify", verify), flag("salvage", salvage)
    network = Network(http)
    files = expand_paths(paths, network)
    # With salvage, only a scan can tell how many records are sound.
    counts = (
        None if salvage else known_counts(counts, "tfrecords", files, network, max_record_bytes)
    )
    records = record_files(
        "tfrecords",
        files,
        network,
        counts=counts,
        verify=verify,
        salvage=salvage,
        max_record_bytes=max_record_bytes,
    )
    return Source(FeatureBinder(records), features)
