"""ArrayRecord files: their own library writes and reads them, and `forged` makes bad ones."""

import ctypes
import struct
from typing import NamedTuple

from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

BLOCK = 65536
CODECS = ["uncompressed", "zstd:3", "brotli:1", "snappy"]
MAGIC = 0x71930E704FDAE05E


def write_array(path, records, options="group_size:1"):
    writer = ArrayRecordWriter(str(path), options)
    for record in records:
        writer.write(record)
    writer.close()
    return str(path)


def read_array(path):
    reader = ArrayRecordReader(str(path))
    return reader.read_all() if reader.num_records() else []


def varint(n):
    return bytes([n]) if n < 0x80 else bytes([n & 0x7F | 0x80]) + varint(n >> 7)


def hashed(data):
    """The hash that comes before a header's other bytes."""
    function = ctypes.CDLL("libhighwayhash.so.0").HighwayHash64
    function.restype = ctypes.c_uint64
    key = b"Riegeli/records\n" * 2
    return struct.pack("<Q", function(key, data, ctypes.c_uint64(len(data))))


class Chunk(NamedTuple):
    data: bytes
    records: int = 1
    payload_bytes: int = 0
    kind: bytes = b"r"


def plain_chunk(records):
    sizes = b"".join(varint(len(record)) for record in records)
    payloads = b"".join(records)
    return Chunk(b"\0" + varint(len(sizes)) + sizes + payloads, len(records), len(payloads))


def numbers(*values):
    """A protobuf message with these numbers in fields 1, 2 and so on."""
    return b"".join(bytes([8 * field]) + varint(n) for field, n in enumerate(values, 1))


class Forge:
    """Lays chunks out as a Riegeli file, with every hash right."""

    def __init__(self):
        self.data = b""
        self.add(Chunk(b"", 0, kind=b"s"))

    def add(self, chunk):
        """Appends the chunk, and returns its offset."""
        header = struct.pack("<Q", len(chunk.data)) + hashed(chunk.data) + chunk.kind
        header += chunk.records.to_bytes(7, "little") + struct.pack("<Q", chunk.payload_bytes)
        rest, start, pieces = hashed(header) + header + chunk.data, len(self.data), []
        at = start
        while rest:
            block = at if at % BLOCK == 0 else None
            at += 24 * (block is not None)
            pieces.append((block, rest[: BLOCK - at % BLOCK]))
            rest, at = rest[len(pieces[-1][1]) :], at + len(pieces[-1][1])
        for block, piece in pieces:
            if block is not None:
                distances = struct.pack("<QQ", block - start, at - block)
                self.data += hashed(distances) + distances
            self.data += piece
        return start

    def pad(self):
        self.add(Chunk(bytes(-(len(self.data) + 40) % BLOCK), 0, kind=b"p"))


def forged(chunks, change_entries=lambda entries: entries, records=None):
    """A whole file. Each entry of its footer is an offset, a payload size and a count."""
    forge = Forge()
    entries = change_entries([(forge.add(c), c.payload_bytes, c.records) for c in chunks])
    total = sum(entry[2] for entry in entries) if records is None else records
    counts = numbers(1, len(entries), total)
    first = b"\n" + varint(len(counts)) + counts
    footer = forge.add(plain_chunk([first, *(numbers(*entry) for entry in entries)]))
    forge.pad()
    forge.add(plain_chunk([numbers(footer, MAGIC)] * 3))
    forge.pad()
    return forge.data


def chunk_offsets(data):
    """Where each chunk of a file starts. No chunk may have more records than bytes."""
    offsets, at = [], 0
    while at < len(data):
        offsets.append(at)
        header = bytes(data[i] for i in range(at, at + 64) if i % BLOCK >= 24)
        left = 40 + int.from_bytes(header[8:16], "little")
        while left:
            at += 24 * (at % BLOCK == 0)
            step = min(left, BLOCK - at % BLOCK)
            at, left = at + step, left - step
    return offsets
