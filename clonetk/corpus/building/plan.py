"""Which files each task reads, and about how much text goes into a shard."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clonetk.corpus.sources import Corpus

SHARD_BYTES = 64 * 2**20
"""Of UTF-8 text. In English that is about 12 million words."""

_SMALLEST_SHARD_BYTES = 2 * 2**20
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".parquet")
_PACKING = 2.7
_LEEWAY = 1.25


class Plan(NamedTuple):
    """No result depends on the plan, so rough guesses serve."""

    file_edges: list[int]
    piece_bytes: int
    """A task that reads more text than this cuts it into several pieces."""

    @classmethod
    def of(cls, corpus: Corpus, slots: int) -> "Plan":
        """Aim for shards of equal size, as many as keep all slots busy to the end."""
        sizes = [
            path.stat().st_size * (_PACKING if name.lower().endswith(_PACKED) else 1)
            for name, path in zip(corpus.names, corpus.paths, strict=True)
        ]
        total = max(sum(sizes), 1)
        needed = math.ceil(total / SHARD_BYTES)
        shards = max(min(slots * math.ceil(needed / slots), total // _SMALLEST_SHARD_BYTES), needed)
        middles = np.cumsum(sizes) - np.array(sizes) / 2
        groups = np.minimum(middles * shards // total, shards - 1)
        cuts = (np.flatnonzero(np.diff(groups)) + 1).tolist()
        size = max(total / shards, min(_SMALLEST_SHARD_BYTES * 2, SHARD_BYTES))
        return cls([0, *cuts, len(sizes)], math.ceil(_LEEWAY * size))

    def groups(self) -> list[range]:
        return [range(*edges) for edges in pairwise(self.file_edges)]
