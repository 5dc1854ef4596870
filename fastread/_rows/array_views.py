"""Pickling an array that views a mapped file, or views the same memory many times over."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._errors import DataError


def reach_of(array: NDArray[Any]) -> tuple[int, int]:
    """Returns how far the first element lies past the lowest byte, and the bytes that it spans."""
    if not array.size:
        return 0, 0
    reaches = [stride * (size - 1) for size, stride in zip(array.shape, array.strides, strict=True)]
    return -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + array.itemsize


class ArrayPickler:
    """Turns arrays into plain data for `restored_array`. It lists the process's mappings once."""

    def __init__(self) -> None:
        self._mappings = _shared_mappings()

    def stored(self, array: NDArray[Any]) -> dict[str, Any]:
        """Returns the array's place in its file, or else the least memory that holds it."""
        start, size = reach_of(array)
        view = {"shape": array.shape, "dtype": array.dtype, "strides": array.strides}
        lowest = array.__array_interface__["data"][0] - start
        for begin, end, offset, path in self._mappings:
            if begin <= lowest < lowest + size <= end and os.path.isfile(path):
                place = {"path": path, "file_size": os.path.getsize(path)}
                return {**view, **place, "offset": offset + lowest - begin + start}
        if size >= array.nbytes:
            return {"array": array}
        return {**view, "memory": np.asarray(_Memory(array, lowest, size)), "offset": start}


def restored_array(stored: dict[str, Any]) -> NDArray[Any]:
    """Returns the array that `ArrayPickler.stored` was given, mapped again if it was mapped."""
    if "array" in stored:
        return np.asarray(stored["array"])
    if path := stored.get("path"):
        if not os.path.isfile(path) or os.path.getsize(path) != stored["file_size"]:
            raise DataError(
                f"{path}: the file is gone or has changed since a table that maps it was pickled; "
                "make the table again",
                path,
            )
        memory = np.memmap(path, mode="r")
    else:
        memory = stored["memory"]
    return np.ndarray(stored["shape"], stored["dtype"], memory, stored["offset"], stored["strides"])


class _Memory:
    """Bytes of `owner`'s memory, for `np.asarray` to view."""

    def __init__(self, owner: object, address: int, size: int) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "shape": (size,),
            "typestr": "|u1",
        }


def _shared_mappings() -> list[tuple[int, int, int, str]]:
    """Returns the addresses, offset and path of each mapping that shows its file as it is.

    The kernel's list is right for any view of a mapping, and after a file has been renamed. It
    marks a deleted file by a path that does not exist.
    """
    try:
        with open("/proc/self/maps", "rb") as lines:
            rows = [os.fsdecode(line.rstrip(b"\n")).split(maxsplit=5) for line in lines]
    except OSError:
        return []
    found = []
    for addresses, permissions, offset, _, _, *path in rows:
        if path and permissions.endswith("s"):
            begin, end = (int(address, 16) for address in addresses.split("-"))
            found.append((begin, end, int(offset, 16), path[0]))
    return found
