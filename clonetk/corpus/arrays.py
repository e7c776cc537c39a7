"""What the compiled loops share: array types, the compiler's settings and a thread pool."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ids = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

SENTENCE_END, PAUSE, FIRST_WORD = 0, 1, 2
"""Token ids: the end of a sentence, any other punctuation, and the lowest id of a word."""

P = ParamSpec("P")
T = TypeVar("T")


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
    """As `np.bincount`, which would first copy the ids at twice their size."""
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


def even_edges(size: int, parts: int) -> list[int]:
    """The edges that cut `range(size)` into nearly equal parts."""
    return [size * part // parts for part in range(parts + 1)]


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

    def phrase(self, number: int) -> tuple[int, ...]:
        """One sequence."""
        return tuple(self.words[self.edges[number] : self.edges[number + 1]].tolist())
