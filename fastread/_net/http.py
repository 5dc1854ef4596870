"""The network options."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fastread import _native
from fastread._checks import flag, whole_number

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_OPEN_HEADERS = frozenset(["user-agent", "accept", "accept-language"])
_WHOLE_NUMBERS = (
    ("connections", 1, 2**16),
    ("host_connections", 1, 2**16),
    ("retries", 0, 2**16),
    ("redirects", 0, 2**16),
    ("max_bytes", 0, 2**48),
    ("buffer_bytes", 1, 2**48),
)
_secret_names: dict[tuple[str, ...], str] = {}


@dataclass(frozen=True)
class Http:
    """How `files` and `tfrecords` use the network.

    Args:
        connections: The most requests in flight. A quarter of the open-file limit caps it.
        timeout: Seconds for one URL of `files`, with its retries and redirects. For TFRecords, the
            longest that a transfer may stall.
        retries: Further tries after a broken connection, 408, 429 or 5xx.
        headers: Sent with each request. But for `User-Agent`, `Accept` and `Accept-Language`, they
            count as secret: they follow no redirect to another host, and go into no graph.
        max_bytes: The largest file of `files`, once any content encoding is undone.
        cache: A folder that keeps downloads for later epochs and runs.
        host_connections: The most requests in flight to one host.
        redirects: The most that are followed.
        buffer_bytes: About the most memory that downloads take while they wait to be read.
        anonymous: Whether to read buckets with no credentials, even if there are some.

    >>> fr.Http(64, timeout=5, headers={"Authorization": "Bearer 123"})  # doctest: +ELLIPSIS
    Http(connections=64, timeout=5.0, retries=3, max_bytes=67108864, cache=None, ...)
    """

    connections: int = 256
    timeout: float = 30
    retries: int = 3
    headers: Mapping[str, str] | None = field(default=None, repr=False, hash=False)
    max_bytes: int = 64 * 2**20
    cache: "str | os.PathLike[str] | None" = None
    host_connections: int = field(default=256, kw_only=True)
    redirects: int = field(default=10, kw_only=True)
    buffer_bytes: int = field(default=256 * 2**20, kw_only=True)
    anonymous: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for name, least, most in _WHOLE_NUMBERS:
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least, most))
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout < 1e9:
            raise ValueError(f"timeout must be a positive number of seconds, not {self.timeout!r}")
        object.__setattr__(self, "timeout", float(self.timeout))
        object.__setattr__(self, "anonymous", flag("anonymous", self.anonymous))
        if self.cache is not None:
            object.__setattr__(self, "cache", os.path.abspath(os.path.expanduser(self.cache)))
        if self.headers is not None:
            object.__setattr__(self, "headers", _checked(self.headers))


def http_node(http: Http) -> dict[str, Any]:
    """Returns the options as part of a plan, and gives the engine the secret ones."""
    if not _native.HAS_LIBCURL:
        raise RuntimeError(
            "this build of fastread cannot read URLs; install libcurl4-openssl-dev (or "
            "libcurl-devel), then install fastread again"
        )
    if http.cache is not None:
        os.makedirs(http.cache, exist_ok=True)
    lines: dict[bool, list[str]] = {True: [], False: []}
    for name, value in (http.headers or {}).items():
        lines[name.lower() in _OPEN_HEADERS].append(f"{name}: {value}")
    secret = None
    if lines[False]:
        secret = _secret_names.setdefault(tuple(lines[False]), secrets.token_hex(8))
        _native.set_secret(secret, lines[False], "", "")
    return {
        **{name: getattr(http, name) for name, _, _ in _WHOLE_NUMBERS},
        "timeout": http.timeout,
        "headers": lines[True],
        "secret": secret,
        "cache": None if http.cache is None else os.fsencode(http.cache),
    }


def _checked(headers: Any) -> dict[str, str]:
    """No message shows a value, or a name that may have one in it."""
    if not isinstance(headers, Mapping):
        raise TypeError("headers must be a dict of names and values")
    for name, value in headers.items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name must be one word, with no colon or space")
        if not isinstance(value, str) or re.search(r"[\r\n\0]", value):
            raise ValueError(f"the header {name} must be a str of one line; strip() it")
    return dict(headers)
