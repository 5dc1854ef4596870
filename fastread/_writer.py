"""Writing TFRecord files."""

from __future__ import annotations

import contextlib
import os
import secrets
import threading
import warnings
import weakref
import zlib
from collections.abc import Mapping
from typing import IO, Any

from fastread import _native
from fastread._encode import encode_example
from fastread._paths import OnePath

_WINDOW_BITS = {"": None, "GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}


class Writer:
    """Writes a TFRecord file, which appears whole when it is closed, or not at all.

    Records go to a hidden file in the same folder, which `close` renames over `path`. If the
    `with` block raises, or a write fails, that file is removed and `path` is left as it was.

    Args:
        path: The file to make or replace.
        compression: `None`, `"gzip"` or `"zlib"`.

    >>> with fr.Writer("pets.tfrecord.gz", compression="gzip") as writer:
    ...     writer.write({"name": "Rex", "age": 3, "weights": [7.5, 8.25]})
    >>> fr.infer_features("pets.tfrecord.gz")
    {'age': fr.Int64(), 'name': fr.Bytes(), 'weights': fr.Float(shape=(2,))}
    """

    def __init__(self, path: OnePath, *, compression: str | None = None) -> None:
        name = str(compression or "").upper()
        if name not in _WINDOW_BITS:
            raise ValueError(f"compression must be None, 'gzip' or 'zlib', not {compression!r}")
        bits = _WINDOW_BITS[name]
        self._deflate = None if bits is None else zlib.compressobj(wbits=bits)
        self._path = os.path.realpath(os.path.expanduser(os.fsdecode(path)))
        folder = os.path.dirname(self._path)
        if not os.path.isdir(folder):
            raise FileNotFoundError(
                f"cannot write {self._path!r}: make the folder {folder!r} first"
            )
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise ValueError(f"cannot write {self._path!r}: it is not a file; give a file's name")
        self._temporary = os.path.join(folder, f".fastread-{secrets.token_hex(8)}.tmp")
        # Unbuffered, so that a forked child has nothing of ours to flush when it exits.
        self._file = open(self._temporary, "xb", buffering=0)  # noqa: SIM115
        self._pending = bytearray()
        self._lock = threading.Lock()
        self._failed = False
        self._open = weakref.finalize(
            self, _abandon, self._file, self._temporary, self._path, os.getpid()
        )

    def write(self, record: Mapping[str, Any] | bytes | bytearray | memoryview) -> None:
        """Adds a record: bytes as they are, or a dict as a tf.train.Example.

        A value is an int, bool, float, bytes or str, or a list or array of them, which is
        flattened. Floats are stored as float32, and str as UTF-8. `None` and an empty list leave
        the feature's type unset. The keys of nested dicts are joined with "/".
        """
        if isinstance(record, Mapping):
            record = encode_example(record)
        elif not isinstance(record, bytes | bytearray | memoryview):
            raise TypeError(
                f"write takes a dict or bytes, not {type(record).__name__}; for a protobuf "
                "message, pass message.SerializeToString()"
            )
        frame = _native.frame(bytes(record))
        with self._lock:
            if not self._open.alive:
                raise ValueError(f"the Writer of {self._path!r} is closed")
            try:
                self._pending += self._deflate.compress(frame) if self._deflate else frame
                if len(self._pending) >= 1 << 18:
                    self._flush()
            except BaseException as error:
                self._fail(error)
                raise

    def close(self) -> None:
        """Finishes the file and puts it in place."""
        with self._lock:
            if self._failed:
                raise OSError(f"{self._path!r} was not written, because of an earlier error")
            if not self._open.alive:
                return
            try:
                if self._deflate:
                    self._pending += self._deflate.flush()
                self._flush()
                os.fsync(self._file.fileno())
                self._file.close()
                os.replace(self._temporary, self._path)
            except BaseException as error:
                self._fail(error)
                raise
            self._open.detach()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.close()
        elif self._open.detach():
            _remove(self._file, self._temporary)

    def _flush(self) -> None:
        while self._pending:
            del self._pending[: self._file.write(self._pending)]

    def _fail(self, error: BaseException) -> None:
        self._failed = True
        self._open.detach()
        _remove(self._file, self._temporary)
        if isinstance(error, OSError):
            error.filename = self._path


def _remove(file: IO[bytes], temporary: str) -> None:
    with contextlib.suppress(OSError):
        file.close()
    with contextlib.suppress(OSError):
        os.remove(temporary)


def _abandon(file: IO[bytes], temporary: str, path: str, pid: int) -> None:
    if pid == os.getpid():
        _remove(file, temporary)
        message = f"{path!r} was not written, because its Writer was never closed; use `with`"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
