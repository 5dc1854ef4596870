"""The least that a client can do: it asks for ranges on raw sockets, and discards the bytes."""

import itertools
import os
import select
import socket
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from bench.measure import warm_up_seconds


def _requests(urls: list[str], sizes: list[int], range_bytes: int) -> Iterator[tuple[bytes, int]]:
    """Yields each request with the size of its reply's body, for ever."""
    for url, size in itertools.cycle(zip(urls, sizes, strict=True)):
        for first in range(0, size, range_bytes):
            end = min(first + range_bytes, size)
            lines = f"GET {urlsplit(url).path} HTTP/1.1\r\nRange: bytes={first}-{end - 1}\r\n\r\n"
            yield lines.encode(), end - first


class _Connection:
    def __init__(self, url: str, requests: Iterator[tuple[bytes, int]]) -> None:
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port))
        self._requests = requests
        self._ask()

    def _ask(self) -> None:
        request, self._left = next(self._requests)
        self._has_head = False
        self.socket.sendall(request)

    def receive(self, buffer: bytearray, flags: int) -> int:
        """Returns how many bytes of a body were received."""
        if not self._has_head:
            head = self.socket.recv(512, socket.MSG_PEEK)
            self.socket.recv(head.index(b"\r\n\r\n") + 4)
            self._has_head = True
            return 0
        count = self.socket.recv_into(buffer, min(self._left, len(buffer)), flags)
        if count == 0:
            raise ConnectionError("the server closed a connection")
        self._left -= count
        if self._left == 0:
            self._ask()
        return count


def bare_bytes_per_second(
    base: str, paths: list[str], connections: int, range_bytes: int, seconds: float, *, copy: bool
) -> float:
    """Downloads `paths` from the server at `base` again and again, and returns the rate.

    With `copy`, the bytes are received into one buffer, which stays in the CPU's cache. Without,
    the kernel drops them, so that nothing ever touches them.
    """
    urls = [f"{base}/{os.path.basename(path)}" for path in paths]
    requests = _requests(urls, [os.path.getsize(path) for path in paths], range_bytes)
    opened = [_Connection(base, requests) for _ in range(connections)]
    by_descriptor = {connection.socket.fileno(): connection for connection in opened}
    buffer, flags = bytearray(2**20 if copy else 2**24), 0 if copy else socket.MSG_TRUNC
    with select.epoll() as poller:
        for descriptor in by_descriptor:
            poller.register(descriptor, select.EPOLLIN)
        for duration in (warm_up_seconds(seconds), seconds):
            start, received = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < duration:
                for descriptor, _ in poller.poll(0.01):
                    received += by_descriptor[descriptor].receive(buffer, flags)
    for connection in opened:
        connection.socket.close()
    return received / elapsed
