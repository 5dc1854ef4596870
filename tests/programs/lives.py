"""Runs parts of a program in forked children, which spares importing a framework for each."""

import gc
import json
import os
import signal
import sys
import tempfile
import traceback


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def in_child(function, *args, **options):
    """Returns the function's result, "killed", or the text of what it raised."""
    gc.freeze()  # A collection in the child would copy every page of the framework's objects.
    with tempfile.TemporaryFile("w+") as result:
        if (child := os.fork()) == 0:
            try:
                json.dump(function(*args, **options), result)
            except Exception as error:
                traceback.print_exc(file=sys.stderr)
                json.dump(str(error), result)
            result.flush()
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL:
            return "killed"
        result.seek(0)
        return json.load(result)
