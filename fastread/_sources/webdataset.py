"""Sources with one row for each sample of WebDataset tar shards."""

import os
from collections.abc import Iterable
from typing import Any

from fastread._base.checks import flag
from fastread._base.redaction import redacts_errors
from fastread._layout.binding import FeatureBinder
from fastread._net.http import Http
from fastread._net.network import Network
from fastread._paths.expand import Paths, expand_paths
from fastread._paths.shard_lists import expand_shard_lists
from fastread._paths.side_files import Wanted
from fastread._rows.file_sets import checked_record_limit, record_files
from fastread._sources.counts import known_counts
from fastread._sources.source import Source
from fastread._sources.tar_ends import expect_no_cut_shard


@redacts_errors
def webdataset(
    paths: Paths,
    features: Any,
    *,
    counts: Iterable[int] | str | None = None,
    salvage: bool = False,
    http: Http | None = None,
    max_record_bytes: int | None = None,
) -> Source:
    """Returns the samples of tar shards, each plain or in GZIP, bzip2, XZ or Zstandard.

    A sample is a run of members whose paths are the same up to the first dot of the file name.

    Args:
        paths: As for `tfrecords`, and also with `{0000..0127}`, `{a,b}` and `::`. Globs and folders
            pass over the files that are not tars. A local shard that seems cut between two members
            raises `DataError`; a list is taken as meant.
        features: As for `tfrecords`. A key is an extension, `"__key__"` for the sample's name, a
            field of JSON or MessagePack as in `"json/width"`, an array as in `"npz/depth"`, or
            numbered members as in `"*.jpg"`. Of `"jpg;png"`, the first that a sample has is read.
            `Int64` and `Float` read numbers that are written as text.
        counts: Each shard's number of samples, which spares counting them; or `"sidecar"`, as for
            `count`. A wrong one raises `DataError` when its shard is read.
        salvage: Whether to pass over damage. The rows are then the samples that cannot have lost a
            member, whatever `counts` says. It warns of each loss, and `damage` lists them.
        http: The options for URLs.
        max_record_bytes: A larger sample is refused. The default is `FASTREAD_MAX_RECORD_BYTES` in
            the environment, or else 1 GiB.

    >>> import tarfile
    >>> with tarfile.open("pets-0.tar", "w") as shard:
    ...     shard.add("pets")
    >>> source = fr.webdataset("pets-{0..0}.tar", (fr.Image(8, key="bmp"), fr.Bytes(key="__key__")))
    >>> image, name = source[2]
    >>> len(source), image.shape, name
    (3, (8, 8, 3), b'pets/dog/1')
    """
    max_record_bytes = checked_record_limit(max_record_bytes)
    salvage, network = flag("salvage", salvage), Network(http)
    files = expand_paths(expand_shard_lists(paths), network, Wanted.TARS)
    if not salvage and isinstance(paths, str | bytes | os.PathLike):
        expect_no_cut_shard(files, network)
    # With salvage, only a scan can tell how many samples are whole.
    counts = (
        None if salvage else known_counts(counts, "webdataset", files, network, max_record_bytes)
    )
    samples = record_files(
        "webdataset",
        files,
        network,
        counts=counts,
        salvage=salvage,
        max_record_bytes=max_record_bytes,
    )
    return Source(FeatureBinder(samples), features)
