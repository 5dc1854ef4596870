"""The row sets that read a list of files: a row for each record, or for each whole file."""

from __future__ import annotations

import hashlib
import os
from typing import Any

from fastread import _native
from fastread._base.checks import whole_number
from fastread._base.lazy import lazy
from fastread._base.redaction import redacted
from fastread._net.names import encode_name, joined_names
from fastread._net.network import Network
from fastread._net.secret_names import secret_name
from fastread._paths.expand import absolute_path
from fastread._plan import encode_plan
from fastread._rows.damage import Damage
from fastread._rows.record_kind import KEYLESS, RECORD_KIND_OF_CONTAINER
from fastread._rows.row_set import RowSet


class FileSet(RowSet):
    """The rows of a list of paths or URLs."""

    found_by_search = False
    """Whether a pattern or folder found the files, and so chose their order."""

    def __init__(self, paths: list[str], node: dict[str, Any], network: Network) -> None:
        self.record_kind = (
            KEYLESS if node.get("keyless") else RECORD_KIND_OF_CONTAINER[node["kind"]]
        )
        self._paths, self._http = paths, network.http
        self.node = {**node, "http": network.node(self._joined_names(node))}
        self.native = _native.Source(encode_plan(self.node), [])

    def __getstate__(self) -> dict[str, Any]:
        # The process that loads a pickle looks for credentials itself.
        return {"paths": self._paths, "node": {**self.node, "http": None}, "http": self._http}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FileSet.__init__(self, state["paths"], state["node"], Network(state["http"]))

    @property
    def file_sets(self) -> tuple[FileSet, ...]:
        return (self,)

    @property
    def stored_sets(self) -> tuple[FileSet, ...]:
        """The sets that are really files: this one, or those that a pack's documents lie in."""
        return (self,)

    @lazy
    def paths(self) -> list[str]:
        return self._paths

    @lazy
    def query_hash(self) -> bytes:
        """A hash of the URL queries that say which file is meant. `identity` leaves those out."""
        if not self.node["http"]:
            return b""
        queries = _native.identifying_queries(self._joined_names(self.node))
        return queries and hashlib.sha256(queries).digest()

    @lazy
    def node_for_graph(self) -> dict[str, Any]:
        node = self._whole_node()
        if not (http := node["http"]) or self._http.export_urls:
            return node
        endpoints = joined_names([bucket["base"] for bucket in http["buckets"]])
        if not any(map(_native.has_secret_url, (self._joined_names(node), endpoints))):
            return node
        # The engine keeps the real node for good, since a graph can outlive its source. Naming the
        # node by its hash keeps one copy, however many graphs are built.
        plan = encode_plan(node)
        name = secret_name("source", hashlib.sha256(plan).digest())
        _native.set_secret_source(name, plan)
        return {"kind": "secret", "secret": name}

    def damage(self) -> list[Damage]:
        """Returns the spans that salvaging passes over, in the order of the files."""
        if not self.node.get("salvage"):
            return []
        order = {path: number for number, path in enumerate(self.node["paths"])}
        spans = sorted(self.native.damage(), key=lambda span: order[span[0]])
        return [Damage(redacted(self.paths[order[span[0]]]), *span[1:]) for span in spans]

    def _whole_node(self) -> dict[str, Any]:
        """Returns `node`, with a copy of anything that it only names."""
        return self.node

    @staticmethod
    def _joined_names(node: dict[str, Any]) -> bytes:
        """Returns the node's paths and URLs, with zero bytes between them."""
        raise NotImplementedError


class RecordFiles(FileSet, kind="record_files"):
    """A row for each record in files of one container format."""

    @lazy
    def identity(self) -> bytes:
        salvage = b"salvage" if self.node.get("salvage") else b""
        cuts = repr([self.node["skips"], self.node["takes"]]) if "skips" in self.node else ""
        return self.native.fingerprint().to_bytes(8, "little") + salvage + cuts.encode()

    @staticmethod
    def _joined_names(node: dict[str, Any]) -> bytes:
        return b"\0".join(node["paths"])


class WholeFiles(FileSet, kind="whole_files"):
    """A row for each file."""

    @lazy
    def identity(self) -> bytes:
        names = self.paths
        if self.node["http"]:
            names = [os.fsdecode(_native.stable_name(encode_name(name))) for name in names]
        first, last = min(filter(None, names), default=""), max(names)
        common = first.rfind("/") + 1  # The length of the folder that holds all the files.
        while not last.startswith(first[:common]):
            common = first.rfind("/", 0, common - 1) + 1
        return hashlib.sha256(os.fsencode("\0".join(name[common:] for name in names))).digest()

    @staticmethod
    def _joined_names(node: dict[str, Any]) -> bytes:
        names: bytes = node["names"]
        return names[:-1]


def checked_record_limit(max_record_bytes: Any) -> int | None:
    """Checks a user's `max_record_bytes=`."""
    if max_record_bytes is None:
        return None
    return whole_number("max_record_bytes", max_record_bytes, 1, 2**62)


def record_files(container: str, paths: list[str], network: Network, **options: Any) -> RecordFiles:
    """Returns the records of these files. `container` and `options` go into the plan's node."""
    node = {
        "kind": container,
        "names": [encode_name(path) for path in paths],
        "paths": [encode_name(absolute_path(path)) for path in paths],
    }
    return RecordFiles(paths, {**node, **options}, network)


def whole_files(names: list[str], network: Network) -> WholeFiles:
    """Returns a row for each of these paths or URLs. No file is opened yet."""
    if not names:
        raise FileNotFoundError("paths is an empty list; give at least one file")
    joined = joined_names(names) + b"\0"
    if joined.count(0) != len(names):
        raise ValueError("a path holds a zero byte; check how the list was read")
    folder = os.path.join(os.getcwdb(), b"")
    return WholeFiles(names, {"kind": "files", "names": joined, "folder": folder}, network)
