"""The names under which the engine keeps secrets. Plans hold these in their place."""

import secrets
from collections.abc import Hashable

_names: dict[Hashable, str] = {}


def secret_name(*identity: Hashable) -> str:
    """Returns a random name, which tells nothing of `identity`, and is the same at each call."""
    return _names.setdefault(identity, secrets.token_hex(8))
