"""Writing TFRecord files."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from collections.abc import Mapping
from typing import Any

from fastread import _native
from fastread._base.checks import flag, whole_number
from fastread._base.redaction import redacts_errors
from fastread._net.names import is_url
from fastread._paths.expand import OnePath
from fastread._paths.shard_specs import ShardSpec, shard_spec
from fastread._writing.columns import native_columns
from fastread._writing.staged_file import StagedFile, expect_file
from fastread._writing.staged_set import StagedSet
from fastread._writing.values import simplified

COMPRESSIONS = ("none", "gzip", "zlib")
"""Those that TensorFlow reads, and that a Writer writes."""

_COMPRESSION_OF_ENDING = {".gz": "gzip", ".gzip": "gzip", ".zlib": "zlib", ".zz": "zlib"}
_FOREIGN_ENDINGS = (".zst", ".zstd", ".bz2", ".xz", ".lz4", ".snappy", ".zip")
_MOST_SHARDS = 99_999
_MOST_THREADS = 1024
_abandoned_paths: set[str] = set()  # Those of Writers that were never closed.
_this_pid = os.getpid()  # A system call would double the time that a small record takes.


class Writer:
    """Writes a TFRecord file or a set of shards, which appears whole when closed, or not at all.

    If the `with` block raises, or a write fails, `path` is left as it was. So it is if the writer
    is never closed, and the program then exits with status 1. A writer belongs to one process.
    A file that is replaced keeps its permissions.

    Args:
        path: The file to make or replace. A name such as `"train@64"` or `"train@64.gz"` deals the
            records in turn to `train-00000-of-00064` and on.
        compression: `"gzip"`, `"zlib"` or `"none"`. By default, a name that ends in `.gz` or
            `.zlib` decides.
        sharded: `False` writes one file, even if its name has `@` and a number. By default, such a
            name is a set unless a file has that very name.
        remove_stale: Whether a set also replaces the shards of its name that have another count.
        durable: Whether `close` waits until the records are on the disk. Without that, a killed
            process still leaves whole files or none, but a power cut may not.
        threads: For encoding batches, and for compressing. By default, one for each usable CPU.
            The files are the same with any number.

    >>> with fr.Writer("pets.tfrecord.gz") as writer:
    ...     writer.write({"name": "Rex", "age": 3, "weights": [7.5, 8.25]})
    >>> fr.infer_features("pets.tfrecord.gz")
    {'age': fr.Int64(), 'name': fr.Bytes(), 'weights': fr.Float(shape=(2,))}
    """

    @redacts_errors
    def __init__(
        self,
        path: OnePath,
        *,
        compression: str | None = None,
        sharded: bool | None = None,
        remove_stale: bool = False,
        durable: bool = True,
        threads: int | None = None,
    ) -> None:
        if is_url(os.fsdecode(path)):
            raise ValueError(f"cannot write to the URL {path!r}; write a local file, and upload it")
        if threads is None:
            threads = _native.usable_cpus()
        threads = whole_number("threads", threads, 1, _MOST_THREADS)
        remove_stale = flag("remove_stale", remove_stale)
        self._durable = flag("durable", durable)
        given = os.path.expanduser(os.fsdecode(path))
        stem, count, suffix = _shards(given, sharded) or (given, 0, "")
        compression = _compression(stem + suffix, compression)
        if count:
            folder = os.path.realpath(os.path.dirname(given))
            self._path = os.path.join(folder, os.path.basename(given))
        else:
            self._path = os.path.realpath(given)
            folder = os.path.dirname(self._path)
            expect_file(self._path)
        if not os.path.isdir(folder):
            raise FileNotFoundError(
                f"cannot write {self._path!r}: make the folder {folder!r} first"
            )
        self._staged: StagedFile | StagedSet
        place: bytes | int
        try:
            if count:
                stem = os.path.basename(stem)
                self._staged = StagedSet(folder, stem, count, suffix, remove_stale=remove_stale)
                place = os.fsencode(self._staged.stage)
            else:
                self._staged = StagedFile(self._path)
                place = self._staged.descriptor()
        except OSError as error:
            if error.filename is not None:  # The user does not know the staged file's name.
                error.filename = self._path
            raise
        self._pid = _this_pid
        self._open = weakref.finalize(self, _abandon, self._staged, self._path, self._pid)
        self._lock = threading.Lock()
        self._failed = False
        self._records: _native.RecordWriter | None = None
        try:
            self._records = _native.RecordWriter(
                place, count, compression, threads, self._durable, simplified
            )
        except BaseException as error:
            self._fail(error)
            raise

    def write(self, record: Mapping[str, Any] | bytes | bytearray | memoryview) -> None:
        """Adds a record: bytes as they are, or a dict as a tf.train.Example.

        A value is an int, bool, float, bytes or str, or a list or array of them, which is
        flattened. Floats are stored as float32, and str as UTF-8. `None` and an empty list leave
        the feature's type unset. The keys of nested dicts are joined with "/".

        A key keeps its number type. Integers become floats where the key holds floats, and floats
        where it holds integers raise ValueError.
        """
        if self._pid != _this_pid:
            raise self._fork_error()
        with self._lock:
            try:
                (self._records or self._open_records()).write(record)
            except BaseException as error:
                self._fail_if_broken(error)
                raise

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Adds a record for each row of the columns, just as `write` would, but on native threads.

        A column is an array or tensor, a `Ragged` or a list, with one entry for each row. The keys
        of nested dicts are joined with "/". If any value is refused, no row is written.

        >>> with fr.Writer("numbers@2") as writer:
        ...     writer.write_batch({"n": np.arange(3), "factors": [[], [1], [1, 2]]})
        >>> fr.tfrecords("numbers@2", fr.Int64(key="n"))[:]
        array([0, 2, 1])
        """
        if self._pid != _this_pid:
            raise self._fork_error()
        prepared = native_columns(columns)
        with self._lock:
            try:
                self._open_records().write_batch(prepared)
            except BaseException as error:
                self._fail_if_broken(error)
                raise

    def close(self) -> None:
        """Finishes the file or the shards, and puts them in place."""
        if self._pid != _this_pid:
            raise self._fork_error()
        with self._lock:
            if self._failed:
                raise OSError(f"{self._path!r} was not written, because of an earlier error")
            if not self._open.alive:
                return
            try:
                self._open_records().finish()
                self._records = None
                self._staged.commit(durable=self._durable)
            except BaseException as error:
                self._fail(error)
                raise
            self._open.detach()
            _abandoned_paths.discard(self._path)
            _native.fail_at_exit(bool(_abandoned_paths))

    def discard(self) -> None:
        """Drops the records, and leaves `path` as it was."""
        if self._pid == _this_pid and self._open.detach():
            self._records = None
            self._staged.discard()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.close()
        else:
            self.discard()

    def _open_records(self) -> _native.RecordWriter:
        if self._records is None:
            raise ValueError(f"the Writer of {self._path!r} is closed")
        return self._records

    def _fork_error(self) -> RuntimeError:
        return RuntimeError(
            f"the Writer of {self._path!r} was made before a fork; give each process a Writer and "
            "a file of its own"
        )

    def _fail_if_broken(self, error: BaseException) -> None:
        """Fails unless the error refused a record before any of it was written."""
        if self._records is not None and self._records.is_broken():
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self._failed = True
        self.discard()
        if isinstance(error, OSError) and error.errno is not None:
            error.filename = self._path


def _shards(path: str, sharded: bool | None) -> ShardSpec | None:
    """Returns the set that the path names, or `None` if it names one file."""
    if sharded is None:  # Readers too take the name of a file that exists as it is.
        spec = None if os.path.lexists(path) else shard_spec(path)
    elif not flag("sharded", sharded):
        spec = None
    elif (spec := shard_spec(path)) is None:
        raise ValueError(f"{path!r} has no number of shards; give one, as in 'train@64'")
    if spec and spec.shards > _MOST_SHARDS:
        raise ValueError(
            f"{path!r} names over {_MOST_SHARDS:,} shards; check the count, or pass sharded=False "
            "for one file of that name"
        )
    return spec


def _compression(path: str, compression: str | None) -> str:
    ending = os.path.splitext(path)[1].lower()
    if compression is None and ending in _FOREIGN_ENDINGS:
        raise ValueError(f"cannot write {path!r}: TFRecords have no {ending} compression; use .gz")
    name = _COMPRESSION_OF_ENDING.get(ending, "") if compression is None else compression
    if not isinstance(name, str) or name.lower() not in ("", *COMPRESSIONS):
        raise ValueError(f"compression must be 'gzip', 'zlib' or 'none', not {compression!r}")
    return name.lower()


def _abandon(staged: StagedFile | StagedSet, path: str, pid: int) -> None:
    """Discards the files of a Writer that was never closed, since records may be missing."""
    if pid == os.getpid():
        staged.discard()
        _abandoned_paths.add(path)
        _native.fail_at_exit(True)
        message = f"{path!r} was not written, because its Writer was never closed; use `with`"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def _after_fork() -> None:
    global _this_pid
    _this_pid = os.getpid()
    _abandoned_paths.clear()


os.register_at_fork(after_in_child=_after_fork)
