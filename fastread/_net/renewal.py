"""Keeping the engine's credentials fresh. Its threads never call into Python to ask for them."""

import os
import threading
import time
import warnings
from collections.abc import Callable

# Gives the engine the current credentials, and returns the seconds until it should run again, or
# `None` if they never change.
Renew = Callable[[], float | None]

_PAUSE_AFTER_FAILURE = 10.0
_renewals: dict[str, Renew] = {}


def keep_fresh(name: str, renew: Renew) -> None:
    """Runs `renew` now, and then whenever it asks, until another takes its `name`.

    That outlasts the source, since a TensorFlow graph may still be reading.
    """
    _renewals.pop(name, None)
    if (pause := renew()) is not None:
        _renewals[name] = renew
        _start(name, renew, pause)


def _start(name: str, renew: Renew, pause: float) -> None:
    arguments = (name, renew, pause)
    threading.Thread(target=_repeat, args=arguments, name="fastread-renew", daemon=True).start()


def _repeat(name: str, renew: Renew, pause: float | None) -> None:
    while pause is not None:
        time.sleep(pause)
        if _renewals.get(name) is not renew:
            return
        try:
            pause = renew()
        except Exception as error:  # The old ones may last until this passes.
            pause = _PAUSE_AFTER_FAILURE
            problem = f"the credentials for {name} could not be renewed ({type(error).__name__})"
            warnings.warn(f"{problem}; trying again", RuntimeWarning, stacklevel=1)


def _restart() -> None:
    for name, renew in _renewals.items():
        _start(name, renew, 1)


os.register_at_fork(after_in_child=_restart)
