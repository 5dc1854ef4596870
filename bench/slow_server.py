"""A server on loopback that answers each request after a delay, with ranges."""

import asyncio
import contextlib
import functools
import multiprocessing
import os
import re
import socket
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def slow_server(folder: str, delay: float) -> Iterator[str]:
    """Serves `folder` from another process, and yields its URL. Queries are ignored."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=_run, args=(listener, folder, delay), daemon=True
        )
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


class _Connection(asyncio.Protocol):
    def __init__(self, folder: str, delay: float) -> None:
        self._folder, self._delay, self._received = folder, delay, b""
        self._sending: Any = None

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        *requests, self._received = (self._received + data).split(b"\r\n\r\n")
        for request in requests:
            asyncio.get_running_loop().call_later(self._delay, self._answer, request.decode())

    def _answer(self, request: str) -> None:
        if self._transport.is_closing():
            return
        path = os.path.join(self._folder, os.path.basename(request.split(" ", 2)[1].split("?")[0]))
        if wanted := re.search(r"Range: bytes=(\d+)-(\d+)", request):
            self._sending = asyncio.create_task(self._send(path, int(wanted[1]), int(wanted[2])))
        else:
            self._transport.write(_whole_reply(path))

    async def _send(self, path: str, first: int, last: int) -> None:
        with open(path, "rb") as file, contextlib.suppress(OSError, RuntimeError):
            size = os.path.getsize(path)
            count = min(last + 1, size) - first
            self._transport.write(
                f"HTTP/1.1 206 Partial Content\r\nContent-Length: {count}\r\n"
                f"Content-Range: bytes {first}-{first + count - 1}/{size}\r\n\r\n".encode()
            )
            await asyncio.get_running_loop().sendfile(self._transport, file, first, count)


@functools.cache
def _whole_reply(path: str) -> bytes:
    if not os.path.isfile(path):
        return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
    with open(path, "rb") as file:
        body = file.read()
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def _run(listener: socket.socket, folder: str, delay: float) -> None:
    loop = asyncio.new_event_loop()
    connection = functools.partial(_Connection, folder, delay)
    loop.run_until_complete(loop.create_server(connection, sock=listener, backlog=2048))
    loop.run_forever()
