"""How words behave in a corpus: what stands beside them, and whether they have a capital."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Floats, Ids
from clonetk.corpus.index import Index

_COMMON_TOKENS = 100
_USES_FOR_CAPITALS = 50
_LEAST_SHARE_OF_CHANCE = 0.1


class Company:
    """The company that an index's words keep. It needs no tagger, so it suits any language."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.counts = index.ngrams.token_counts()
        self.common = np.argsort(-self.counts, kind="stable")[:_COMMON_TOKENS].astype(np.int32)
        self.has_capital = cache(self._mostly_has_capital)

    def overlap(self, word: int, others: Ids) -> Floats:
        """How far the same common tokens stand beside `word` and each of `others`, from 0 to 1.

        It is the Bhattacharyya coefficient, on the side of the words where that is less.
        """
        before, after = (side[others] @ side[word] for side in self._root_shares)
        overlaps: Floats = np.minimum(before, after)
        return overlaps

    def closure(self, phrase: Sequence[int]) -> float:
        """The share of a phrase's uses that punctuation follows; 0 if it has no uses."""
        uses, *closed = self._index.counts([phrase, [*phrase, PAUSE], [*phrase, SENTENCE_END]])
        return float(sum(closed) / max(uses, 1))

    def can_adjoin(self, first: int, second: int) -> bool:
        """False for a pair that is far rarer than by chance, such as "a hour" or "le maison".

        Only the absence of a pair with a very common word tells anything.
        """
        if first not in self.common and second not in self.common:
            return True
        by_chance = int(self.counts[first]) * int(self.counts[second]) / len(self._index.tokens)
        return bool(self._index.counts([(first, second)])[0] > _LEAST_SHARE_OF_CHANCE * by_chance)

    def _mostly_has_capital(self, word: int) -> bool:
        """Within a sentence, as a name has. The English "I" is no name."""
        if not self._index.is_cased or self._index.vocabulary[word].partition("'")[0] == "i":
            return False
        positions = self._index.ngrams.spread_sample(word, _USES_FOR_CAPITALS)
        inside = positions[self._index.tokens[positions - 1] >= FIRST_WORD]
        return bool(2 * self._index.capitals[inside].sum() > len(inside))

    @cached_property
    def _root_shares(self) -> list[Floats]:
        """For each side of each word, the roots of the shares of the common tokens and the rest."""
        columns = np.full(len(self.counts), -1)
        columns[self.common] = np.arange(len(self.common))
        before, after = np.zeros((2, len(self.counts), len(self.common)), dtype=np.uint32)
        for shard in self._index.shards.in_turn():
            firsts, seconds, uses = shard.ngrams.bigrams()
            for beside, words, others in ((before, seconds, firsts), (after, firsts, seconds)):
                kept = np.flatnonzero(columns[others] >= 0)
                beside[words[kept], columns[others[kept]]] += uses[kept].astype(np.uint32)
        sides = []
        for beside in (before, after):
            counts = np.column_stack([beside, self.counts - beside.sum(axis=1, dtype=np.int64)])
            sides.append(np.sqrt(counts / np.maximum(self.counts, 1)[:, None], dtype=np.float32))
        return sides
