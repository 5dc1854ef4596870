"""The rows of a source, apart from how they are read."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._damage import Damage
from fastread._lazy import lazy
from fastread._net.http import Http
from fastread._net.names import encode_name, joined_names
from fastread._net.network import Network
from fastread._net.secret_names import secret_name
from fastread._plan import encode_plan
from fastread._redaction import redacted


class Files:
    """The records of some files, or the files themselves. Sources that share it share its scan."""

    def __init__(self, paths: list[str], node: dict[str, Any], network: Network) -> None:
        self.paths = paths
        self.whole = node["kind"] == "files"
        self.salvaged = bool(node.get("salvage"))
        self.searched = False  # Whether a pattern or folder found them, and so chose their order.
        self._http = network.http
        self.node = {**node, "http": network.node(_names_in(node))}
        self.native = _native.Source(encode_plan(self.node), None)

    def __reduce__(self) -> tuple[Any, ...]:
        # Credentials are looked for anew, in the process that loads it.
        return _reopened, (self.paths, {**self.node, "http": None}, self._http)

    @lazy
    def identity(self) -> bytes:
        """Tells these rows from others, and stays the same when the files move together."""
        if not self.whole:
            return self.native.fingerprint().to_bytes(8, "little") + b"salvage" * self.salvaged
        names = self.paths
        if self.node["http"]:
            names = [os.fsdecode(_native.stable_name(encode_name(name))) for name in names]
        first, last = min(filter(None, names), default=""), max(names)
        common = first.rfind("/") + 1
        while not last.startswith(first[:common]):
            common = first.rfind("/", 0, common - 1) + 1
        return hashlib.sha256(os.fsencode("\0".join(name[common:] for name in names))).digest()

    @lazy
    def queries(self) -> bytes:
        """A hash of what the URLs' queries say is read, or nothing. `identity` leaves that out."""
        found = _native.identifying_queries(_names_in(self.node)) if self.node["http"] else b""
        return found and hashlib.sha256(found).digest()

    @lazy
    def node_for_graph(self) -> dict[str, Any]:
        """The node; or if it holds secrets, one that names it to this process's engine alone."""
        if not (http := self.node["http"]) or self._http.export_urls:
            return self.node
        endpoints = joined_names([bucket["base"] for bucket in http["buckets"]])
        if not any(map(_native.has_secret_url, (_names_in(self.node), endpoints))):
            return self.node
        # It is kept for good, since a graph can outlive its source, and so only once.
        plan = encode_plan(self.node)
        name = secret_name("source", hashlib.sha256(plan).digest())
        _native.set_secret_source(name, plan)
        return {"kind": "secret", "secret": name}

    @property
    def base(self) -> Files:
        """As for `View`."""
        return self

    def damage(self) -> list[Damage]:
        """Returns the spans that salvaging passes over, in the order of the files."""
        if not self.salvaged:
            return []
        order = {path: number for number, path in enumerate(self.node["paths"])}
        spans = sorted(self.native.damage(), key=lambda span: order[span[0]])
        return [Damage(redacted(self.paths[order[span[0]]]), *span[1:]) for span in spans]

    def view(self) -> View:
        """Returns all the rows, with random access. They are counted first."""
        return View(self, None, self.native.rows())


def _names_in(node: dict[str, Any]) -> bytes:
    names: bytes = node["names"][:-1] if node["kind"] == "files" else b"\0".join(node["paths"])
    return names


def _reopened(paths: list[str], node: dict[str, Any], http: Http) -> Files:
    if "header_hosts" not in vars(http):  # In a pickle of version 1, all the hosts get the headers.
        http = dataclasses.replace(http, header_hosts=["*"])
    return Files(paths, node, Network(http))


class View:
    """`rows` rows, from going through `picks`, or else all of `base`, again and again."""

    def __init__(self, base: Files, picks: NDArray[np.int64] | None, rows: int) -> None:
        self.base, self.whole = base, base.whole
        self._picks, self._rows = picks, rows
        own: dict[str, Any] = {
            "kind": "view",
            "rows": rows,
            "base_rows": base.native.rows(),
            "picks": None if picks is None else picks.astype("<i8").tobytes(),
        }
        self.node = {**own, "base": base.node}
        self.native = _native.Source(encode_plan(own), base.native)

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self.base, self._picks, self._rows)

    @lazy
    def paths(self) -> list[str]:
        """A path for each row if rows are files, and otherwise the files that they lie in."""
        if not self.whole:
            return self.base.paths
        return [self.base.paths[row] for row in self.in_base(np.arange(self._rows))]

    @lazy
    def identity(self) -> bytes:
        """As for `Files`."""
        digest = hashlib.sha256(self.base.identity + self._rows.to_bytes(8, "little"))
        digest.update(self.node["picks"] or b"")
        return digest.digest()

    @property
    def node_for_graph(self) -> dict[str, Any]:
        """As for `Files`."""
        return {**self.node, "base": self.base.node_for_graph}

    def in_base(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns the base's numbers for these rows."""
        if self._picks is None:
            return rows % max(self.base.native.rows(), 1)
        return self._picks[rows % max(len(self._picks), 1)]

    def view(self) -> View:
        """Returns itself."""
        return self

    def take(self, rows: NDArray[np.int64]) -> View:
        """Returns these rows, which are in range."""
        return View(self.base, self.in_base(rows), len(rows))

    def repeat(self, times: int) -> View:
        """Returns the rows that many times over."""
        return View(self.base, self._picks, self._rows * times)


Part = Files | View
