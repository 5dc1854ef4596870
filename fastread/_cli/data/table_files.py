"""Opening the files that users turn into a `table`, and the code with which they do so."""

import contextlib
import os
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastread as fr
from fastread._cli.data.base import ROWS_LOOKED_AT

_ROWS_IN_A_PART = 1024
_ROW_OF_TOKENS = 1024
_MEGATRON_HEADER = struct.Struct("<9xQBQQ")  # Version, dtype, sequences and documents.
_MEGATRON_TYPES = dict(enumerate(["u1", "i1", "<i2", "<i4", "<i8", "<f8", "<f4", "<u2"], 1))


class TableFile:
    """One local file of a format that `container_of` has named."""

    description: str
    imports = "import numpy as np"

    def __init__(self, path: str) -> None:
        self.path = path

    def code(self) -> str:
        """Returns the body of a function of `path`, which returns what `read` does."""
        raise NotImplementedError

    def read(self) -> Any:
        """Returns the whole file, as `fr.table` takes it."""
        raise NotImplementedError

    def parts(self) -> Iterator[tuple[int, Any]]:
        """Yields the file in pieces that `fr.table` takes, each after its number of rows."""
        columns = self.read()
        yield len(next(iter(columns.values()))), columns

    def rows(self) -> int:
        """Returns the number of rows."""
        return sum(rows for rows, _ in self.parts())

    def compression(self) -> str:
        """Returns the name of the file's compression, as far as its metadata tells."""
        return "none"

    @contextlib.contextmanager
    def faults_named(self) -> Iterator[None]:
        """Turns what the format's own library raises for a damaged file into DataError."""
        try:
            yield
        except fr.DataError:
            raise
        except (OSError, ValueError, EOFError, NotImplementedError, struct.error) as error:
            problem = str(error).strip().rstrip(".")
            raise fr.DataError(
                f"{self.path}: cannot be read as {self.description}: {problem}; copy it again",
                self.path,
            ) from None


class _NpyFile(TableFile):
    description = "a NumPy array"

    def code(self) -> str:
        loaded = "np.load(path, mmap_mode='r')"
        return f"return {{'array': {loaded}}}" if "array" in self.read() else f"return {loaded}"

    def read(self) -> Any:
        array = np.load(self.path, mmap_mode="r")
        return {name: array[name] for name in array.dtype.names or ()} or {"array": array}


class _LlmcFile(TableFile):
    description = "llm.c tokens"

    def code(self) -> str:
        return (
            f"tokens = np.memmap(path, {self._header()[0]!r}, 'r', offset=1024)\n"
            f"length = {_ROW_OF_TOKENS}\n"
            "return {'tokens': tokens[: len(tokens) // length * length].reshape(-1, length)}"
        )

    def read(self) -> Any:
        dtype, count = self._header()
        if (size := os.path.getsize(self.path) - 1024) != count * np.dtype(dtype).itemsize:
            raise ValueError(f"its header says {count:,} tokens, but {size:,} bytes follow")
        rows = count // _ROW_OF_TOKENS
        return {"tokens": np.memmap(self.path, dtype, "r", 1024, (rows, _ROW_OF_TOKENS))}

    def _header(self) -> tuple[str, int]:
        _, version, count = np.fromfile(self.path, "<u4", 3).tolist()
        return "uint16" if version == 1 else "uint32", count


class _MegatronFile(TableFile):
    """The path is that of the `.idx`."""

    description = "Megatron tokens"

    def code(self) -> str:
        return (
            "sequences = int(np.fromfile(path, '<u8', 1, offset=18)[0])\n"
            "lengths = np.fromfile(path, '<i4', sequences, offset=34)\n"
            f"tokens = np.memmap(path.removesuffix('.idx') + '.bin', {self._header()[0]!r}, 'r')\n"
            "return {'tokens': fr.Ragged(tokens, np.append(0, lengths.cumsum(dtype='int64')))}"
        )

    def read(self) -> Any:
        dtype, sequences = self._header()
        if _MEGATRON_HEADER.size + 12 * sequences > os.path.getsize(self.path):
            raise ValueError(f"it is too short for its {sequences:,} sequences")
        lengths = np.fromfile(self.path, "<i4", sequences, offset=_MEGATRON_HEADER.size)
        tokens = np.memmap(self.path.removesuffix(".idx") + ".bin", dtype, "r")
        splits = np.append(0, lengths.cumsum(dtype="int64"))
        if splits[-1] != len(tokens):
            raise ValueError(f"it lists {splits[-1]:,} tokens, but the .bin has {len(tokens):,}")
        return {"tokens": fr.Ragged(tokens, splits)}

    def _header(self) -> tuple[str, int]:
        with open(self.path, "rb") as file:
            version, dtype, sequences, _ = _MEGATRON_HEADER.unpack(file.read(_MEGATRON_HEADER.size))
        if version != 1 or dtype not in _MEGATRON_TYPES:
            raise ValueError(f"its version {version} or its dtype {dtype} is not known")
        return np.dtype(_MEGATRON_TYPES[dtype]).name, sequences


class _ArrowStream(TableFile):
    description = "Arrow"
    imports = "import pyarrow as pa"
    _opener = "open_stream"

    def code(self) -> str:
        return f"return pa.ipc.{self._opener}(pa.memory_map(path)).read_all()"

    def read(self) -> Any:
        pa = _pyarrow()
        return getattr(pa.ipc, self._opener)(pa.memory_map(self.path)).read_all()

    def parts(self) -> Iterator[tuple[int, Any]]:
        for batch in self.read().to_batches(_ROWS_IN_A_PART):
            batch.validate(full=True)
            yield len(batch), batch

    def rows(self) -> int:
        return len(self.read())


class _ArrowFile(_ArrowStream):
    _opener = "open_file"


class _ParquetFile(TableFile):
    description = "Parquet"
    imports = "import pyarrow.parquet as pq"

    def code(self) -> str:
        return "return pq.ParquetFile(path).read()"

    def read(self) -> Any:
        return self._open().read()

    def parts(self) -> Iterator[tuple[int, Any]]:
        # Small parts, since a row may hold a photo.
        return ((len(batch), batch) for batch in self._open().iter_batches(8 * ROWS_LOOKED_AT))

    def rows(self) -> int:
        return int(self._open().metadata.num_rows)

    def compression(self) -> str:
        metadata = self._open().metadata
        if not (metadata.num_row_groups and metadata.num_columns):
            return "none"
        name: str = metadata.row_group(0).column(0).compression.lower()
        return name.replace("uncompressed", "none")

    def _open(self) -> Any:
        return _pyarrow().parquet.ParquetFile(self.path, page_checksum_verification=True)


def _pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError("Parquet and Arrow files need pyarrow; pip install pyarrow") from None
    return pyarrow


TABLE_FILES: dict[str, type[TableFile]] = {
    "npy": _NpyFile,
    "llmc": _LlmcFile,
    "megatron": _MegatronFile,
    "arrow_stream": _ArrowStream,
    "arrow_file": _ArrowFile,
    "parquet": _ParquetFile,
}
