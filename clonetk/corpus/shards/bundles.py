"""Several arrays in one file, which is mapped into memory and takes one file descriptor.

The file has the length of its header, the CRC-32 of all that follows, the header in JSON, and then
the arrays, each starting at a multiple of 64 bytes.
"""

import json
import math
import mmap
import os
import secrets
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clonetk.corpus.arrays import Arrays

_START = struct.Struct("<QQ")
_ALIGNMENT = 64
_BLOCK = 2**22


class Bundle(NamedTuple):
    """The arrays are read-only. The file stays mapped until the last of them is dropped."""

    arrays: Arrays
    about: dict[str, Any]
    checksum: int


def save_bundle(path: Path, arrays: Arrays, about: Any = None, *, summed: bool = True) -> None:
    """Write the file whole or not at all. One that is never checked need not be `summed`."""
    places, size = {}, 0
    parts: list[bytes | memoryview] = []
    for name, values in arrays.items():
        places[name] = [values.dtype.str, values.shape, size]
        parts += [np.ravel(values).view(np.uint8).data, bytes(-values.nbytes % _ALIGNMENT)]
        size += values.nbytes + len(parts[-1])
    header = json.dumps({"arrays": places, "about": about or {}}).encode()
    header += b" " * (-(_START.size + len(header)) % _ALIGNMENT)
    checksum = 0
    if summed:
        for part in (header, *parts):
            checksum = zlib.crc32(part, checksum)
    # A cluster may run a task twice at once, if it takes a worker for dead.
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(partial, "wb") as file:
            file.writelines([_START.pack(len(header), checksum), header, *parts])
        os.replace(partial, path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def open_bundle(path: Path) -> Bundle:
    """Raises ValueError if the file is cut short."""
    with open(path, "rb") as file:
        return map_bundle(file.fileno(), path.name)


def map_bundle(descriptor: int, name: str) -> Bundle:
    """The same for a file that is open."""
    if os.fstat(descriptor).st_size < _START.size:
        raise ValueError(f"{name} is cut short")
    data = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    length, checksum = _START.unpack_from(data)
    first = _START.size + length
    if first % _ALIGNMENT:  # The checksum does not cover the length.
        raise ValueError(f"{name} has changed")
    header = json.loads(data[_START.size : first])
    arrays: Arrays = {
        name: np.frombuffer(data, kind, math.prod(shape), first + place).reshape(shape)
        for name, (kind, shape, place) in header["arrays"].items()
    }
    return Bundle(arrays, header["about"], checksum)


def is_whole(path: Path) -> bool:
    """Whether the file is there, and is as it was written."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        start, checksum = file.read(_START.size), 0
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return len(start) == _START.size and _START.unpack(start)[1] == checksum != 0
