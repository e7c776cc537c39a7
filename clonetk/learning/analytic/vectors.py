"""Encoding a stream's blanks in large batches, however few the learner needs at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from clonetk.learning.distributed.world import World
from clonetk.models.blanks import Blank

_AHEAD = 512


class StreamVectors:
    """A vector depends on its own sentence alone, so encoding it early tells the learner nothing.

    Each process encodes a share of the blanks, and gets the vectors of all.
    """

    def __init__(self, encode: Callable[[Sequence[Blank]], Tensor], world: World) -> None:
        self._encode, self._world = encode, world
        self.expect([], [])

    def expect(self, training: Sequence[Blank], held_out: Sequence[Blank]) -> None:
        self._coming, self._taken, self._to_hold = training, 0, held_out
        self._ready: dict[Blank, Tensor] = {}
        self._held: dict[Blank, Tensor] = {}

    def of_training(self, blanks: Sequence[Blank]) -> Tensor:
        """The vectors of the stream's next blanks."""
        self._taken += len(blanks)
        if not all(blank in self._ready for blank in blanks):
            ahead = self._coming[self._taken : self._taken + _AHEAD * self._world.size]
            self._ready = self._completed([*blanks, *ahead], self._ready)
        return torch.stack([self._ready[blank] for blank in blanks])

    def of_held_out(self, blanks: Sequence[Blank]) -> Tensor:
        """These are kept, since the same blanks come again at every checkpoint."""
        if not all(blank in self._held for blank in blanks):
            self._held |= self._completed([*blanks, *self._to_hold], self._held)
        return torch.stack([self._held[blank] for blank in blanks])

    def _completed(
        self, blanks: Iterable[Blank], known: Mapping[Blank, Tensor]
    ) -> dict[Blank, Tensor]:
        distinct = dict.fromkeys(blanks)
        vectors = {blank: known[blank] for blank in distinct if blank in known}
        new, size = [blank for blank in distinct if blank not in known], 2 * _AHEAD
        for start in range(0, len(new), size):
            chunk = new[start : start + size]
            mine = list(self._encode(self._world.share(chunk)))
            if self._world.size > 1:
                # A row that is sent as a view would take its whole batch along.
                mine = [row.clone() for row in mine]
            vectors.update(zip(chunk, self._world.join(mine), strict=True))
        return vectors
