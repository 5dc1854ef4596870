"""A file that appears whole, or not at all."""

import contextlib
import os
import secrets


class StagedFile:
    """Until `commit` it has no name, so even a process that is killed leaves nothing behind.

    On a file system with no nameless files, such as NFS, it has a hidden name meanwhile.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        folder = os.path.dirname(path) or "."
        self._hidden = os.path.join(folder, f".fastread-{secrets.token_hex(8)}.tmp")
        try:
            os.stat("/proc/self/fd")  # Through which it gets its name.
            descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
            self._nameless = True
        except OSError:
            descriptor = os.open(self._hidden, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)
            self._nameless = False
        # Unbuffered, so that a forked child has nothing of ours to flush when it exits.
        self._file = open(descriptor, "wb", buffering=0)  # noqa: SIM115

    def write(self, pending: bytearray) -> None:
        """Writes all of `pending`, and empties it."""
        while pending:
            del pending[: self._file.write(pending)]

    def commit(self, *, durable: bool = True) -> None:
        """Puts the file in its place. A `durable` one is on the disk first."""
        descriptor = self._file.fileno()
        if durable:
            os.fsync(descriptor)
        if self._nameless:
            # Any src_dir_fd makes Python call linkat, which alone can follow this link.
            os.link(f"/proc/self/fd/{descriptor}", self._hidden, src_dir_fd=descriptor)
        self._file.close()
        os.replace(self._hidden, self._path)

    def discard(self) -> None:
        """Removes what has been written."""
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            os.remove(self._hidden)
