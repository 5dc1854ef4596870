"""Writes a set again and again, in a child that is killed one step later each time.

Arguments: a folder, the number of old shards, and "rename" or "copy". Each try has a sub-folder.
"""

import errno
import itertools
import os
import shutil
import signal
import sys

import fastread as fr

STEPS = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "shutil.copyfileobj")


def write(spec, first):
    with fr.Writer(spec, remove_stale=True) as writer:
        writer.write_batch({"n": range(first, first + 6)})


def refuse(*_):
    raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))


def copy(source, target, _):
    sys.audit("shutil.copyfileobj")
    target.write(source.read())


def die_at(step):
    steps = itertools.count()

    def hook(event, _):
        if event in STEPS and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


root, old_shards, how = sys.argv[1:]
if how == "copy":
    os.replace, shutil.copyfileobj = refuse, copy
for step in itertools.count():
    folder = f"{root}/{step:03}"
    os.mkdir(folder)
    if int(old_shards):
        write(f"{folder}/a@{old_shards}", 0)
    if not os.fork():
        die_at(step)
        write(f"{folder}/a@3", 100)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
