"""A file that appears whole, or not at all."""

import contextlib
import errno
import functools
import os
import secrets
import shutil
import stat
import tempfile
from typing import BinaryIO

_ACCESS_LIST = "system.posix_acl_access"
_NOT_SUPPORTED = (errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM, errno.EXDEV, errno.EINVAL)


class StagedFile:
    """A file that is written out of sight, and put at its path by `commit`.

    Until then it has no name, so even a process that is killed leaves nothing behind. On a file
    system with no nameless files, such as NFS, it has a hidden name. On one that cannot rename, it
    lies in the temporary folder, and `commit` copies it. It takes the permissions of the file that
    it replaces.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        folder = os.path.dirname(path) or "."
        self._hidden = _hidden_name(folder)
        self._renames = can_rename(folder)
        self._nameless = True
        # The file is unbuffered, so that a forked child has nothing to flush when it exits.
        if not self._renames:
            expect_absent(path)
            self._file: BinaryIO = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            return
        mode = 0o600 if os.path.exists(path) else 0o666
        try:
            os.stat("/proc/self/fd")  # `commit` names a nameless file through this folder.
            descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
        except OSError:
            descriptor = os.open(self._hidden, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode)
            self._nameless = False
        self._file = open(descriptor, "wb", buffering=0)  # noqa: SIM115
        self.take_permissions(path)

    def take_permissions(self, model: str) -> None:
        """Gives the file the permissions of `model`, if that exists."""
        copy_permissions(model, self._file.fileno())

    def descriptor(self) -> int:
        """Returns the open file's descriptor, for native code to write to."""
        return self._file.fileno()

    def write(self, pending: bytearray) -> None:
        """Writes all of `pending`, and empties it."""
        while pending:
            del pending[: self._file.write(pending)]

    def commit(self, *, durable: bool = True) -> None:
        """Puts the file in its place. A `durable` one is on the disk first."""
        if not self._renames:
            with self._file:
                self._file.seek(0)
                copy_into_place(self._file, self._path)
            return
        self.take_permissions(self._path)  # The old file's may have changed since __init__.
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


@functools.lru_cache(maxsize=1024)
def can_rename(folder: str) -> bool:
    """Says whether files in the folder can be renamed, by trying. A mounted bucket may refuse."""
    names = [_hidden_name(folder), _hidden_name(folder)]
    os.close(os.open(names[0], os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    try:
        os.replace(*names)
    except OSError as error:
        if error.errno not in _NOT_SUPPORTED:
            raise
        return False
    finally:
        for name in names:
            with contextlib.suppress(OSError):
                os.remove(name)
    return True


def can_delete(folder: str) -> bool:
    """Says whether files in the folder can be deleted, by trying."""
    name = _hidden_name(folder)
    open(name, "xb").close()
    try:
        os.remove(name)
    except OSError:
        return False
    return True


def expect_file(path: str) -> None:
    """Refuses to replace a folder, a device or a pipe."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"cannot write {path!r}: it is not a file; give a file's name")


def expect_absent(path: str) -> None:
    """Refuses to replace a file where there is no rename, since a failed copy would lose both."""
    if os.path.lexists(path):
        raise FileExistsError(
            f"cannot replace {path!r} safely, since its file system cannot rename files; delete it "
            "first, or choose another name"
        )


def copy_into_place(content: BinaryIO, path: str) -> None:
    """Writes a new file from its start to its end, which is all that a mounted bucket allows."""
    file = open(path, "xb")  # noqa: SIM115
    try:
        with file:
            shutil.copyfileobj(content, file, 1 << 20)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(path)
        raise


def copy_permissions(model: str, file: int | str) -> None:
    """Lets nobody read `file` who cannot read `model`. It does nothing if there is no `model`."""
    try:
        wanted = os.stat(model)
    except FileNotFoundError:
        return
    # Only root may give a file away, and some file systems have no owners, lists or modes at all.
    for owner in (wanted.st_uid, -1):
        with contextlib.suppress(OSError):
            os.chown(file, owner, wanted.st_gid)
            break
    mode = stat.S_IMODE(wanted.st_mode) & 0o777
    with contextlib.suppress(OSError):
        os.removexattr(file, _ACCESS_LIST)  # The folder may have given it one.
    if os.stat(file).st_gid != wanted.st_gid:  # Its own group gets no more than everyone does.
        mode &= ~0o070 | (mode & 0o007) << 3
    else:
        with contextlib.suppress(OSError):
            os.setxattr(file, _ACCESS_LIST, os.getxattr(model, _ACCESS_LIST))
    with contextlib.suppress(OSError):
        os.chmod(file, mode)


def _hidden_name(folder: str) -> str:
    return os.path.join(folder, f".fastread-{secrets.token_hex(8)}.tmp")
