"""The corpus as mining sees it, with what both tables need to know about its words."""

from functools import cached_property

import numpy as np

from clonetk.corpus.arrays import Floats, Ids, Phrases
from clonetk.corpus.index import Index
from clonetk.corpus.parallel.workers import Workers
from clonetk.nice.mining.candidates.classes import word_classes
from clonetk.nice.mining.candidates.table import Phrase
from clonetk.nice.mining.signals.contexts import Contexts, context_signals
from clonetk.nice.mining.signals.neighbours import NEIGHBOURS_TRIED, nearest_words
from clonetk.nice.mining.signals.samples import sampled
from clonetk.nice.mining.signals.surroundings import Surroundings
from clonetk.nice.mining.text import Text
from clonetk.nice.mining.vectors import Vectors
from clonetk.text.closed_classes import INFINITIVE_MARKS, WordClass

_BEFORE_NOUNS = (WordClass.ARTICLE, WordClass.POSSESSIVE, WordClass.PREPOSITION)


class MinedText(Text):
    """A mined index's text. Verbs are told only among the words that have `rarest` uses."""

    def __init__(
        self, index: Index, workers: Workers, language: str | None, min_count: int, rarest: int
    ) -> None:
        super().__init__(index, workers, index["repeated_spans"])
        self.language, self.min_count, self._rarest = language, min_count, rarest
        self.ngrams = index.ngrams.without(self.skipped)
        self.surroundings = Surroundings(self, index["vectors"], index["vector_rows"])

    @cached_property
    def classes(self) -> list[str]:
        """The `WordClass` of each token id."""
        return word_classes(self, self.language, self._rarest)

    def described(self, phrases: Phrases) -> tuple[Contexts, Vectors]:
        """What the uses of distinct phrases show, with an `example` too, and their vectors."""
        before_nouns = {word_class.value for word_class in _BEFORE_NOUNS}
        marks_noun = np.fromiter(map(before_nouns.__contains__, self.classes), np.bool_)
        if (mark := INFINITIVE_MARKS.get(self.language or "")) in self.index.ids:
            marks_noun[self.index.ids[mark]] = False
        contexts = context_signals(self, phrases, marks_noun)
        contexts.columns["example"], vectors = sampled(self, phrases, contexts, self.surroundings)
        self.workers.discard(contexts.stored)
        return contexts, vectors

    def shape(self, phrase: Phrase) -> str:
        """The class of each word, as a letter."""
        return "".join(map(self.classes.__getitem__, phrase))

    def nearest(self, words: Ids) -> Ids:
        """The words that `resistance` puts in the place of each."""
        vectors = self.index["vectors"], self.index["vector_rows"]
        return nearest_words(
            words, *vectors, self.word_counts, NEIGHBOURS_TRIED, self.workers.threads
        )

    def boundness(self, phrases: Phrases, counts: Floats) -> Floats:
        """The share of its rarest word's uses that each phrase takes."""
        rarest = np.minimum.reduceat(self.word_counts[phrases.words], phrases.edges[:-1])
        shares: Floats = np.minimum(counts / rarest, 1)
        return shares
