"""A numbered set of shards that appear together, or not at all.

No call renames many files at once. But readers refuse a set that lacks a shard. So all old shards
leave before any new one arrives, and a set is whole only before the first move and after the last.
"""

import contextlib
import errno
import fcntl
import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable

from fastread._paths.name_checks import unfinished_mark
from fastread._paths.shard_specs import ShardSpec
from fastread._writing.staged_file import (
    can_delete,
    can_rename,
    copy_into_place,
    copy_permissions,
    expect_absent,
    expect_file,
)

# In a stage folder, the new shards are named by their numbers. These are its other entries.
_OLD = "old"  # The old shards, for as long as the swap can be undone.
_PLACING = "placing"  # Says that all old shards have left, and that new ones may have arrived.

_held_locks: set[int] = set()


def shards_of(folder: str, stem: str, suffix: str) -> list[str]:
    """Returns the names in the folder that are shards of this stem and suffix, with any count."""
    shard = re.compile(rf"{re.escape(stem)}-[0-9]{{5}}-of-[0-9]{{5}}{re.escape(suffix)}")
    return sorted(filter(shard.fullmatch, os.listdir(folder)))


class StagedSet:
    """Shards that are written in a hidden folder, `stage`, and put in place by `commit`.

    A lock keeps other writers from the same name. Its next holder clears away what a killed writer
    has left. Where the file system cannot rename, the stage lies in the temporary folder.
    """

    def __init__(
        self, folder: str, stem: str, count: int, suffix: str, *, remove_stale: bool
    ) -> None:
        self._folder, self._stem, self._count, self._suffix = folder, stem, count, suffix
        self._remove_stale = remove_stale
        self._renames = can_rename(folder)
        name = os.path.join("" if self._renames else f"{os.getuid()}{folder}", f"{stem}/{suffix}")
        home = folder if self._renames else tempfile.gettempdir()
        start = f".fastread-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"
        # Where locks do not reach, a second writer takes this stage for a leftover. The token then
        # makes the first writer fail, where it would otherwise write into the second's shards.
        self.stage = os.path.join(home, f"{start}-{count}-{secrets.token_hex(8)}.tmp")
        self._lock_path = os.path.join(home, f"{start}.lock")
        self._lock: int | None = _take_lock(self._lock_path)
        try:
            for entry in os.listdir(home):
                if leftover := re.fullmatch(rf"\{start}-([0-9]{{1,5}})-[0-9a-f]+\.tmp", entry):
                    self._clear_leftover(os.path.join(home, entry), int(leftover[1]))
            self._replaced_names()
            os.mkdir(self.stage, 0o700)
        except BaseException:
            self.discard()
            raise

    def take_permissions(self, model: str) -> None:
        """Gives every shard the permissions of `model`, if that exists."""
        for number in range(self._count):
            copy_permissions(model, os.path.join(self.stage, str(number)))

    def commit(self, *, durable: bool) -> None:
        """Puts the shards in place. After an error, call `discard`.

        If `durable`, the shards must be on the disk, and each step gets there before the next.
        """
        if self._renames:
            self._swap(_sync_folders if durable else lambda *_: None)
        else:
            self._copy()
        self.discard()

    def discard(self) -> None:
        """Undoes an unfinished `commit`, removes the stage, and gives up the lock."""
        try:
            with contextlib.suppress(OSError):  # The stage then stays, for the next writer.
                self._undo(self.stage, self._count)
                shutil.rmtree(self.stage)
        finally:
            if self._lock is not None:
                with contextlib.suppress(OSError):
                    os.remove(self._lock_path)
                _held_locks.discard(self._lock)
                os.close(self._lock)
                self._lock = None

    def _names(self, count: int) -> list[str]:
        return list(ShardSpec(self._stem, count, self._suffix).names())

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _replaced_names(self) -> list[str]:
        """Returns the shards that must leave, those of this count first. Raises if one cannot."""
        found = shards_of(self._folder, self._stem, self._suffix)
        own = set(self._names(self._count))
        names = [name for name in found if name in own]
        if self._remove_stale:
            names += [name for name in found if name not in own]
        for name in names:
            (expect_file if self._renames else expect_absent)(self._path(name))
        return names

    def _swap(self, sync: Callable[..., None]) -> None:
        replaced, names = self._replaced_names(), self._names(self._count)
        models = replaced or shards_of(self._folder, self._stem, self._suffix)
        if models:
            self.take_permissions(self._path(models[0]))
        for number, name in enumerate(names):
            copy_permissions(self._path(name), os.path.join(self.stage, str(number)))
        old = os.path.join(self.stage, _OLD)
        os.mkdir(old)
        for name in replaced:
            os.replace(self._path(name), os.path.join(old, name))
        # After a power cut, the disk must not have a new shard beside an old one.
        sync(old, self._folder)
        os.mkdir(os.path.join(self.stage, _PLACING))
        sync(self.stage)
        for number, name in enumerate(names):
            os.replace(os.path.join(self.stage, str(number)), self._path(name))
        sync(self._folder)
        os.replace(old, os.path.join(self.stage, "replaced"))

    def _undo(self, stage: str, count: int) -> None:
        """Brings back the shards that a swap has moved away. It can be run again if cut short."""
        old, placing = os.path.join(stage, _OLD), os.path.join(stage, _PLACING)
        if not os.path.isdir(old):
            return
        if os.path.exists(placing):
            for number, name in enumerate(self._names(count)):
                if not os.path.exists(os.path.join(stage, str(number))):
                    with contextlib.suppress(FileNotFoundError):
                        os.remove(self._path(name))
            _sync_folders(self._folder)
            os.rmdir(placing)
            _sync_folders(stage)
        # Shards of this count come back last, since a whole set of it means that all is done.
        own = set(self._names(count))
        for name in sorted(os.listdir(old), key=own.__contains__):
            if not os.path.lexists(self._path(name)):
                os.replace(os.path.join(old, name), self._path(name))
        _sync_folders(self._folder)

    def _clear_leftover(self, stage: str, count: int) -> None:
        with contextlib.suppress(PermissionError):  # Another user's.
            if not all(os.path.lexists(self._path(name)) for name in self._names(count)):
                self._undo(stage, count)
        shutil.rmtree(stage, ignore_errors=True)

    def _copy(self) -> None:
        """Copies the shards. A mark tells readers of a copy that was cut short in the last one."""
        self._replaced_names()
        paths = [self._path(name) for name in self._names(self._count)]
        mark = unfinished_mark(paths[0])
        with contextlib.ExitStack() as always, contextlib.ExitStack() as on_failure:
            if can_delete(self._folder):
                with contextlib.suppress(FileExistsError):
                    open(mark, "xb").close()
                always.callback(os.remove, mark)
            for number, path in enumerate(paths):
                with open(os.path.join(self.stage, str(number)), "rb") as content:
                    copy_into_place(content, path)
                on_failure.callback(_remove_if_possible, path)
            on_failure.pop_all()


def _take_lock(path: str) -> int:
    """Returns a descriptor that holds the file's lock, where the file system has locks."""
    while True:
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise FileExistsError(
                errno.EEXIST,
                "another Writer is writing shards of this name; close or discard that one first, "
                "or give each Writer a name of its own",
                path,
            ) from None
        except OSError:
            pass
        # The last holder may have removed the file since it was opened.
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                _held_locks.add(descriptor)
                return descriptor
        os.close(descriptor)


def _close_inherited_locks() -> None:
    """Keeps a forked child from holding a lock after its parent has died."""
    while _held_locks:
        with contextlib.suppress(OSError):
            os.close(_held_locks.pop())


def _sync_folders(*folders: str) -> None:
    for folder in folders:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
        finally:
            os.close(descriptor)


def _remove_if_possible(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


os.register_at_fork(after_in_child=_close_inherited_locks)
