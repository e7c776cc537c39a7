"""The units that merging has formed."""

import math
from dataclasses import dataclass, field

from clonetk.corpus.arrays import Phrases


@dataclass
class Lexicon:
    """The merged units. Ids below `types` are single tokens, and unit i has the id `types + i`.

    Each unit has its words, the two units that first formed it, and that merge's PMI in bits.
    """

    types: int
    words: list[tuple[int, ...]] = field(default_factory=list)
    parts: list[tuple[int, int]] = field(default_factory=list)
    pmi: list[float] = field(default_factory=list)
    _ids: dict[tuple[int, ...], int] = field(default_factory=dict)
    _packed: Phrases = field(default_factory=lambda: Phrases.of([]))

    def __len__(self) -> int:
        return self.types + len(self.words)

    def packed(self) -> Phrases:
        """`words`, laid end to end."""
        if self._packed.size != len(self.words):
            self._packed = Phrases.of(self.words)
        return self._packed

    def spelling(self, unit: int) -> tuple[int, ...]:
        """The words of any unit."""
        return (unit,) if unit < self.types else self.words[unit - self.types]

    def join(self, left: int, right: int, pmi: float) -> int:
        """The id of two units joined. The same words get the same id by any path."""
        words = self.spelling(left) + self.spelling(right)
        new = self.types + len(self.words)
        unit = self._ids.setdefault(words, new)
        if unit == new:
            self.words.append(words)
            self.parts.append((left, right))
            self.pmi.append(pmi)
        elif math.isnan(self.pmi[unit - self.types]):
            self.pmi[unit - self.types] = pmi
        return unit
