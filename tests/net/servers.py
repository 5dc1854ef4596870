"""Servers on loopback: nginx, and a small one that misbehaves on request."""

import contextlib
import os
import re
import shutil
import socket
import ssl
import struct
import subprocess
import threading
import zlib
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from processes import eventually, free_port

import fastread as fr

Seen = namedtuple("Seen", "path headers port")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.name = unquote(urlsplit(self.path).path)
        with self.server.lock:
            self.server.seen.append(Seen(self.name, self.headers, self.client_address[1]))
            faults = self.server.faults.get(self.name)
            act = faults.pop(0) if faults else self.server.default
        try:
            act(self)
        except OSError:
            self.close_connection = True

    do_HEAD = do_POST = do_GET

    def reply(self, status, body=b"", headers=(), *, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut])
        self.close_connection |= cut is not None

    def serve(self, *, ranges=True, cut=None, body=None, version=None):
        body = body or self.server.files.get(self.name)
        if body is None:
            return self.reply(404, b"<html>not here</html>")
        headers = dict(version or {"ETag": f'"{zlib.crc32(body)}"'})
        wanted = ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if not wanted:
            return self.reply(200, body, headers, cut=cut)
        first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
        if first >= len(body):
            return self.reply(416)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return self.reply(206, body[first : last + 1], headers, cut=cut)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        self.rfile.close()
        self.connection.close()

    def stall(self):
        self.server.released.wait(60)
        self.serve()

    def endless(self, piece=bytes(65536), pause=0):
        self.reply(200, headers={"Content-Length": None})
        while not self.server.released.wait(pause):
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


class Faulty(ThreadingHTTPServer):
    """Serves `files`, after each function in `faults[path]` has answered one request for it."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.seen = {}, {}, []
        self.default = Handler.serve
        self.lock, self.released = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, content=None, *faults):
        self.files[f"/{name}"], self.faults[f"/{name}"] = content, list(faults)
        return f"{self.url}/{name}"

    def requests(self, name):
        return [seen for seen in self.seen if seen.path == f"/{name}"]

    def handle_error(self, *_):
        pass

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


def fetch(url, **options):
    return fr.files([url], fr.Record(), http=fr.Http(**options))[0]


def status(code, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.reply(code, b"<html>no</html>", named)


def s3_error(code, name):
    body = f"<Error><Code>{name}</Code><Message>TOKEN</Message></Error>".encode()
    return lambda handler: handler.reply(code, body)


CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{ worker_connections 1000; }}
http {{
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  log_format short '$connection $server_protocol $status $body_bytes_sent $uri';
  access_log access.log short;
  server {{
    listen 127.0.0.1:{plain}; listen 127.0.0.1:{tls} ssl http2;
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    root www;
    location = /bucket {{ return 200; }}
    location /gzip/ {{ alias www/; gzip on; gzip_types *; }}
    location /whole/ {{ alias www/; max_ranges 0; }}
    location ~ ^/moved/(.*) {{ return 301 https://127.0.0.1:{tls}/$1; }}
  }}
}}
"""


class Nginx:
    def __init__(self, folder):
        self.www, self.certificate = folder / "www", folder / "cert.pem"
        self.www.mkdir()
        self._log = folder / "access.log"
        plain, tls = free_port(), free_port()
        self.http, self.https = f"http://127.0.0.1:{plain}", f"https://127.0.0.1:{tls}"
        (folder / "nginx.conf").write_text(CONFIGURATION.format(plain=plain, tls=tls))
        subprocess.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
                "-subj",
                "/CN=test",
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-keyout",
                "key.pem",
                "-out",
                "cert.pem",
            ],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        self._process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf"])
        assert eventually(lambda: self._answers(tls))

    def _answers(self, port):
        context = ssl.create_default_context(cafile=self.certificate)
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as plain:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()
            return True
        return False

    def log(self, least):
        """Waits for `least` requests; returns (connection, protocol, status, bytes, path) each."""
        assert eventually(lambda: self._log.read_text().count("\n") >= least)
        return [line.split(" ", 4) for line in self._log.read_text().splitlines()]

    def stop(self):
        self._process.kill()
        self._process.wait()
