"""Which words may stand for one another: a determiner for a determiner, a plural for a plural."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import compress, islice, pairwise

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Floats, Ids, Phrases
from clonetk.corpus.index import Index
from clonetk.nice.mining.filters import Names
from clonetk.nice.mining.neighbours import nearest_words
from clonetk.text.function_words import CLOSED_CLASSES
from clonetk.text.languages import UNDETERMINED
from clonetk.text.lemmas import infinitive, lemmas, respelled
from clonetk.text.tags import likeliest_tags, tag

_SEARCHED = 1000
"""Words of the same kind are looked for among this many nearest neighbours."""
_MOST_TIMES_RARER = 100
"""A much rarer word is no fair substitute, as "amongst" is none for "of"."""
_USES_TAGGED = 5
_LEAST_USES = 3
_WINDOW = 3
_LEAST_OVERLAP = 0.7
_OFTEN_CLOSES, _HARDLY_CLOSES = 0.1, 0.02
_COMMON_TOKENS = 100
_USES_FOR_CAPITALS = 50
_LEAST_SHARE_OF_CHANCE = 0.1

# BNC tags that make one kind. Any other tag is a kind by itself.
_KIND_OF_TAG = {
    **dict.fromkeys(["AT0", "DT0", "DPS"], "determiner"),
    **dict.fromkeys(["PRP", "PRF"], "preposition"),
    **dict.fromkeys(["CJS", "CJT"], "subordinator"),
    **dict.fromkeys(["NN0", "NN1"], "singular noun"),
    **dict.fromkeys(["VVB", "VVI", "VHB", "VHI", "VDB", "VDI", "VBI"], "base verb"),
    **dict.fromkeys(["VVD", "VHD", "VDD", "VBD"], "past verb"),
    **dict.fromkeys(["VVZ", "VHZ", "VDZ", "VBZ"], "-s verb"),
    **dict.fromkeys(["VVG", "VHG", "VDG", "VBG"], "-ing verb"),
    **dict.fromkeys(["VVN", "VHN", "VDN", "VBN"], "past participle"),
}
_FUNCTION_WORDS = {"determiner", "preposition", "subordinator", "CJC", "PNP", "AVP"}


class WordKinds:
    """Finds words of the same kind in a mined index.

    In English a tagger says what kind a word is in the expression. In other languages, two words
    are of a kind if much the same common words stand just before them, and just after them.
    """

    def __init__(self, index: Index, english: bool) -> None:
        self._index = index
        self._english = english
        self._names = Names(index)
        self._counts = index.ngrams.token_counts()
        self._common = np.argsort(-self._counts, kind="stable")[:_COMMON_TOKENS].astype(np.int32)
        self._has_capital = cache(self._mostly_has_capital)

    def spell(self, phrase: Sequence[int]) -> str:
        """A phrase as it is written, outside English with the capitals that its words have."""
        words = [] if self._english else compress(phrase, self._capitals(phrase))
        capitalised = [self._index.vocabulary[word] for word in words]
        return self._index.with_capitals(self._index.spell(phrase), capitalised)

    def _capitals(self, phrase: Sequence[int]) -> list[bool]:
        """Whether each word mostly has a capital there: "im Leben", but "zu leben"."""
        starts = self._index.ngrams.positions(phrase)[:_USES_FOR_CAPITALS]
        inner = (self._index.capitals[starts + at].sum() for at in range(1, len(phrase)))
        return [self._has_capital(phrase[0]), *(bool(2 * n > len(starts)) for n in inner)]

    def nearest(self, phrases: Phrases, k: int) -> Ids:
        """For each word of each phrase, the `k` nearest of its kind; -1 where there are fewer."""
        index = self._index
        neighbours = nearest_words(index, phrases.words, index.word_counts, max(k, _SEARCHED))
        nearest = np.full((len(phrases.words), k), -1, dtype=np.int32)
        for number, start in enumerate(phrases.edges[:-1].tolist()):
            phrase = phrases.phrase(number)
            if not phrase or min(phrase) < 0:
                continue
            kinds = self._kinds_in(phrase) if self._english else [None] * len(phrase)
            for place, (word, kind) in enumerate(zip(phrase, kinds, strict=True), start):
                if word < FIRST_WORD:
                    continue
                alike = list(islice(self._alike(word, kind, neighbours[place]), k))
                nearest[place, : len(alike)] = alike
        return nearest

    def is_plausible(self, phrase: Sequence[int], changed: Sequence[int], uses: int) -> bool:
        """Whether a substitution with so many uses is likely to be a grammatical whole."""
        at = next(at for at, word in enumerate(phrase) if word != changed[at])
        # "one the" occurs, but only as a fragment, so it is no substitute for "one another".
        may_be_cut = at == len(phrase) - 1 and self._closure(changed[at:]) < _HARDLY_CLOSES
        if not self._english:
            # Only the corpus can vouch for gender, case and number, and chance joins any two words.
            if uses < _LEAST_USES or self._capitals(phrase) != self._capitals(changed):
                return False
            may_be_cut = self._closure(changed) < _HARDLY_CLOSES
        if may_be_cut and self._closure(phrase) >= _OFTEN_CLOSES:
            return False
        if uses:
            return True
        if self._overlap(phrase[at], np.array([changed[at]]))[0] < _LEAST_OVERLAP:
            return False
        return all(self._can_adjoin(*pair) for pair in pairwise(changed[max(at - 1, 0) : at + 2]))

    def _alike(self, word: int, kind: str | None, neighbours: Ids) -> Iterator[int]:
        """The words of `word`'s kind, nearest first. With no tagger, `kind` is None."""
        vocabulary = self._index.vocabulary
        near = neighbours[neighbours >= 0]
        if kind in _FUNCTION_WORDS or (kind is None and word in self._common):
            # Vectors say little of function words: the nearest preposition to "at" is "opposite".
            near = np.union1d(near, self._common)
            near = near[(near >= FIRST_WORD) & (near != word)]
            near = near[np.argsort(-self._overlap(word, near), kind="stable")]
        near = near[_MOST_TIMES_RARER * self._counts[near] >= self._counts[word]]
        # The tagger knows no contractions, and has one tag for both "he" and "him".
        is_contraction = "'" in vocabulary[word]
        if kind in (None, "PNP") or is_contraction:
            near = near[self._overlap(word, near) >= _LEAST_OVERLAP]
        for other in near.tolist():
            if kind and ("'" in vocabulary[other]) != is_contraction:
                continue
            if kind and not is_contraction and kind not in _usual_kinds(vocabulary[other]):
                continue
            if not kind and not self._is_other_word_of_class(word, other):
                continue
            if self._has_capital(word) or not self._has_capital(other):
                yield other

    def _is_other_word_of_class(self, word: int, other: int) -> bool:
        """Outside English: not the word in another form or spelling, nor a name for a noun."""
        language, has_capital = self._index.language or UNDETERMINED, self._has_capital
        one, two = (self._index.vocabulary[token] for token in (word, other))
        closed = CLOSED_CLASSES.get(language, {})
        if closed.get(one) != closed.get(two) or has_capital(word) != has_capital(other):
            return False
        if has_capital(word) and self._names.is_name(two) and not self._names.is_name(one):
            return False
        if language == "de":
            one, two = respelled(one), respelled(two)
            if not has_capital(word) and bool(infinitive(one, "de")) != bool(infinitive(two, "de")):
                return False
        return one in closed or lemmas(one, language).isdisjoint(lemmas(two, language))

    def _kinds_in(self, phrase: tuple[int, ...]) -> list[str]:
        """The commonest kind of each word over a few of the phrase's uses, or in it alone."""
        tokens, positions = self._index.tokens, self._index.ngrams.positions(phrase)
        windows = []
        for position in positions[:: len(positions) // _USES_TAGGED + 1].tolist():
            start = max(0, position - _WINDOW)
            windows.append((tokens[start : position + len(phrase) + _WINDOW], position - start))
        tagged = [
            tag(list(map(self._written, window)))[start : start + len(phrase)]
            for window, start in windows or [(np.array(phrase), 0)]
        ]
        return [
            Counter(_KIND_OF_TAG.get(name, name) for name in names).most_common(1)[0][0]
            for names in zip(*tagged, strict=True)
        ]

    def _written(self, token: int) -> str:
        if token >= FIRST_WORD:
            return self._index.vocabulary[token]
        return "." if token == SENTENCE_END else ","

    def _overlap(self, word: int, others: Ids) -> Floats:
        """How far the same common tokens stand beside `word` and each of `others`, from 0 to 1.

        It is the Bhattacharyya coefficient, on the side of the words where that is less.
        """
        before, after = (side[others] @ side[word] for side in self._root_shares)
        overlaps: Floats = np.minimum(before, after)
        return overlaps

    def _closure(self, phrase: Sequence[int]) -> float:
        """The share of a phrase's uses that punctuation follows; 0 if it has no uses."""
        uses, *closed = self._index.counts([phrase, [*phrase, PAUSE], [*phrase, SENTENCE_END]])
        return float(sum(closed) / max(uses, 1))

    def _can_adjoin(self, first: int, second: int) -> bool:
        """False for a pair that is far rarer than by chance, such as "a hour" or "le maison".

        Only the absence of a pair with a very common word tells anything.
        """
        if first not in self._common and second not in self._common:
            return True
        by_chance = int(self._counts[first]) * int(self._counts[second]) / len(self._index.tokens)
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
        columns = np.full(len(self._counts), -1)
        columns[self._common] = np.arange(len(self._common))
        before, after = np.zeros((2, len(self._counts), len(self._common)), dtype=np.uint32)
        for shard in self._index.shards.in_turn():
            firsts, seconds, uses = shard.ngrams.bigrams()
            for beside, words, others in ((before, seconds, firsts), (after, firsts, seconds)):
                kept = np.flatnonzero(columns[others] >= 0)
                beside[words[kept], columns[others[kept]]] += uses[kept].astype(np.uint32)
        sides = []
        for beside in (before, after):
            counts = np.column_stack([beside, self._counts - beside.sum(axis=1, dtype=np.int64)])
            sides.append(np.sqrt(counts / np.maximum(self._counts, 1)[:, None], dtype=np.float32))
        return sides


@cache
def _usual_kinds(word: str) -> frozenset[str]:
    return frozenset(_KIND_OF_TAG.get(name, name) for name in likeliest_tags(word))
