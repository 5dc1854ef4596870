"""The network options."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fastread import _native
from fastread._base.checks import flag, whole_number
from fastread._base.redaction import redacts_errors
from fastread._net.headers import checked_headers, checked_hosts, headers_node
from fastread._net.names import is_url

_USUAL_RETRIES = 3
_WHOLE_NUMBERS = (
    ("connections", 1, 2**16),
    ("host_connections", 1, 2**16),
    ("redirects", 0, 2**16),
    ("max_bytes", 0, 2**48),
    ("buffer_bytes", 1, 2**48),
)


@dataclass(frozen=True)
class Http:
    """How a source uses the network.

    Args:
        connections: The most requests in flight. A quarter of the open-file limit caps it.
        timeout: Seconds for one URL of `files`, with its retries and redirects. For files of
            records, the longest that a transfer may stall.
        retries: Further tries after a broken connection, 408, 429 or 5xx. By default there are 3,
            but throttling, and an outage of a bucket or of an open file of records, are waited
            out for as long as `timeout`.
        headers: Sent with each request. But for `User-Agent`, `Accept`, `Accept-Language` and
            `x-amz-request-payer`, they count as secret: they go to one host, and into no graph.
        max_bytes: The largest file of `files`, once any content encoding is undone.
        cache: A folder that keeps downloads for later epochs and runs.
        host_connections: The most requests in flight to one host.
        redirects: The most that are followed.
        buffer_bytes: The most memory for downloads, in flight or waiting to be read.
        anonymous: Whether to read buckets with no credentials, even if there are some.
        header_hosts: The hosts that get the secret headers, which URLs on several hosts need:
            `"example.com"`, `"*.example.com:8443"`, a bucket's name, or `"*"` for all that are
            listed. Only a host that is named gets them after a redirect from another.
        export_urls: Whether a TensorFlow graph, and so a SavedModel, may hold URLs that have
            passwords, tokens or signatures. Otherwise it reads them only in this process.

    >>> fr.Http(64, timeout=5, headers={"Authorization": "Bearer 123"})  # doctest: +ELLIPSIS
    Http(connections=64, timeout=5.0, retries=None, max_bytes=67108864, cache=None, ...)
    """

    connections: int = 256
    timeout: float = 30
    retries: int | None = None
    headers: Mapping[str, str] | None = field(default=None, repr=False, hash=False)
    max_bytes: int = 64 * 2**20
    cache: "str | os.PathLike[str] | None" = None
    host_connections: int = field(default=256, kw_only=True)
    redirects: int = field(default=10, kw_only=True)
    buffer_bytes: int = field(default=256 * 2**20, kw_only=True)
    anonymous: bool = field(default=False, kw_only=True)
    header_hosts: Sequence[str] | None = field(default=None, kw_only=True)
    export_urls: bool = field(default=False, kw_only=True)

    @redacts_errors
    def __post_init__(self) -> None:
        def replace(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        for name, value in vars(self).items():
            # A dict here is probably misplaced headers, which the errors below would show.
            if isinstance(value, Mapping) and name != "headers":
                raise TypeError(f"{name} must be no dict; give headers as Http(headers=...)")
        for name, least, most in _WHOLE_NUMBERS:
            replace(name, whole_number(name, getattr(self, name), least, most))
        if self.retries is not None:
            replace("retries", whole_number("retries", self.retries, 0, 2**16))
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout < 1e9:
            raise ValueError(f"timeout must be a positive number of seconds, not {self.timeout!r}")
        replace("timeout", float(self.timeout))
        for name in ("anonymous", "export_urls"):
            replace(name, flag(name, getattr(self, name)))
        if self.cache is not None:
            if is_url(os.fsdecode(self.cache)):
                raise ValueError(f"cache must be a local folder, not the URL {self.cache!r}")
            replace("cache", os.path.abspath(os.path.expanduser(self.cache)))
        if self.headers is not None:
            replace("headers", checked_headers(self.headers))
        if self.header_hosts is not None:
            replace("header_hosts", checked_hosts(self.header_hosts))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of version 1 has no header_hosts, and holds the default of `retries` as a number.
        by_default = "header_hosts" not in state and state["retries"] == _USUAL_RETRIES
        vars(self).update(state, **({"retries": None} if by_default else {}))


def retries_of(http: Http) -> int:
    """Returns the number of retries after a failure that is not waited out."""
    return _USUAL_RETRIES if http.retries is None else http.retries


def http_node(http: Http) -> dict[str, Any]:
    """Returns the options as part of a plan, and gives the engine the secret ones."""
    if not _native.HAS_LIBCURL:
        raise RuntimeError(
            "this build of fastread cannot read URLs; install libcurl4-openssl-dev and libssl-dev "
            "(or libcurl-devel and openssl-devel), then install fastread again"
        )
    if http.cache is not None:
        os.makedirs(http.cache, exist_ok=True)
    return {
        **{name: getattr(http, name) for name, _, _ in _WHOLE_NUMBERS},
        **headers_node(http.headers or {}),
        "header_hosts": http.header_hosts,
        "retries": retries_of(http),
        "patient": http.retries is None,
        "timeout": http.timeout,
        "cache": None if http.cache is None else os.fsencode(http.cache),
    }
