"""Arrays: their types, compiled loops over them, files that hold several, and several read as one.

A *bundle* is several arrays in one file, which is mapped into memory and takes one file descriptor.
It has the length of its header, the CRC-32 of all that follows, the header in JSON, and then the
arrays, each starting at a multiple of 64 bytes.
"""

import json
import math
import mmap
import os
import secrets
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32  # zlib's own takes eight times as long.

Bytes = NDArray[np.uint8]
Ids = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
Phrase = tuple[int, ...]

SENTENCE_END, PAUSE, FIRST_WORD = 0, 1, 2
"""Token ids: the end of a sentence, any other punctuation, and the lowest id of a word."""

P = ParamSpec("P")
T = TypeVar("T")

_START = struct.Struct("<QQ")
_ALIGNMENT = 64
_BLOCK = 2**22


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """Compile a loop on first use, to run without the GIL, and keep the code for later runs."""
    try:
        return cast("Callable[P, T]", numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # numba found no folder that it may write to
        return cast("Callable[P, T]", numba.njit(nogil=True)(function))


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """A view like a stored array. A loop is compiled once for those, and once for any others."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def count_ids(ids: Ids, size: int) -> Longs:
    """As `np.bincount`, which takes twice as long, and copies the ids at twice their size."""
    counts = np.zeros(size, dtype=np.int64)
    _count_ids(read_only(ids), counts)
    return counts


@compiled
def _count_ids(ids: Ids, counts: Longs) -> None:
    for each in ids:
        counts[each] += 1


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parts(work: Callable[[int, int], T], edges: Iterable[int], workers: int) -> list[T]:
    """Call `work(low, high)` on each two neighbouring edges, on several threads."""
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda part: work(*part), pairwise(edges)))


class Phrases(NamedTuple):
    """Sequences of ids laid end to end: number i is `words[edges[i]:edges[i + 1]]`."""

    words: Ids
    edges: Longs

    @classmethod
    def of(cls, phrases: Sequence[Sequence[int]]) -> "Phrases":
        """Pack sequences of ids."""
        words = np.fromiter(chain.from_iterable(phrases), dtype=np.int32)
        return cls(words, np.cumsum([0, *map(len, phrases)], dtype=np.int64))

    @property
    def size(self) -> int:
        """How many sequences there are."""
        return len(self.edges) - 1

    def unpacked(self) -> list[Phrase]:
        words = self.words.tolist()
        return [tuple(words[start:end]) for start, end in pairwise(self.edges.tolist())]

    def phrase(self, number: int) -> Phrase:
        """One sequence."""
        return tuple(self.words[self.edges[number] : self.edges[number + 1]].tolist())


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
            checksum = crc32(part, checksum)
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
            checksum = crc32(block, checksum)
    return len(start) == _START.size and _START.unpack(start)[1] == checksum != 0


def by_part(
    edges: Sequence[int], places: NDArray[Any], read: Callable[[int, Longs], NDArray[Any]]
) -> NDArray[Any]:
    """`read(part, places within it)` for each part that has any, in the shape of `places`.

    Part p has the places from `edges[p]` up to `edges[p + 1]`.
    """
    if len(edges) == 2 or not places.size:
        return read(0, places)
    flat = places.ravel()
    parts = np.searchsorted(edges[1:-1], flat, side="right")
    order = np.argsort(parts.astype(np.min_scalar_type(len(edges))), kind="stable")
    ends = [0, *np.bincount(parts).cumsum().tolist()]
    found = np.concatenate(
        [
            read(part, flat[order[low:high]] - edges[part])
            for part, (low, high) in enumerate(pairwise(ends))
            if low < high
        ]
    )
    values = np.empty_like(found)
    values[order] = found
    return values.reshape(places.shape)


def overlaps(edges: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, slice]]:
    """Each part that has any of `range(start, stop)`, and which of its own places those are."""
    part = bisect_right(edges, start) - 1
    while part + 1 < len(edges) and edges[part] < stop:
        low, high = max(start, edges[part]), min(stop, edges[part + 1])
        if low < high:
            yield part, slice(low - edges[part], high - edges[part])
        part += 1


class Joined:
    """Arrays laid end to end. Index it by a number, a slice with no step, or an array of numbers.

    `part(p)` gives the array that has the places from `edges[p]` up to `edges[p + 1]`.
    """

    def __init__(self, edges: Sequence[int], part: Callable[[int], NDArray[Any]]) -> None:
        self._edges, self._part = edges, part

    def __len__(self) -> int:
        return self._edges[-1]

    def __getitem__(self, key: int | slice | NDArray[Any]) -> NDArray[Any]:
        if len(self._edges) == 2:
            return self._part(0)[key]
        if isinstance(key, slice):
            start, stop, _ = key.indices(len(self))
            parts = [self._part(p)[own] for p, own in overlaps(self._edges, start, stop)]
            return np.concatenate(parts or [self._part(0)[:0]])
        places = np.asarray(key, dtype=np.int64)
        places = np.where(places < 0, places + len(self), places)
        return by_part(self._edges, places, lambda part, own: self._part(part)[own])[()]
