"""Reading several arrays as one."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import Longs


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
