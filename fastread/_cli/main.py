"""Looks inside training data, checks it, packs it and times it."""

import argparse
import io
import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from fastread import DataError, __version__
from fastread._cli import bench, count, head, inspect, pack, preview, verify
from fastread._cli.output import note

_COMMANDS = (inspect, head, count, verify, preview, pack, bench)
_MISTAKES = (DataError, OSError, ValueError, TypeError, ImportError, MemoryError, RuntimeError)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"{message}; see {self.prog} --help")
        sys.exit(2)


def main(argv: list[str] | None = None) -> int:
    """Returns 0, 1 if `verify` found a fault, or 2 if the command could not be carried out."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may lack a character.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(prog="fastread", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        own = commands.add_parser(name, help=about, description=about)
        own.set_defaults(run=module.run)
        module.configure(own)
    args = parser.parse_args(argv)
    # So that a job that is told to end cleans up as it does on Ctrl-C.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        note("interrupted")
        return 128 + signal.SIGINT
    except _MISTAKES as error:
        note(str(error) or type(error).__name__)
        return 2
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(str(message))
