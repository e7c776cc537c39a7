"""Good dictionary examples, in the manner of GDEX (Kilgarriff et al. 2008).

A sentence's score is a product of factors from 0 to 1. Those for its length and its words are
worked out for all uses at once. Its text is read only if it could still be among the best.
"""

import heapq
from collections import Counter

import numpy as np
import regex

from clonetk.corpus.arrays import FIRST_WORD, Floats, Longs
from clonetk.corpus.index import Index
from clonetk.nice.matching import Matches
from clonetk.text.tags import is_german_name

_FITTING_LENGTH = (10, 25)
_MOST_TOKENS, _MOST_USES = 60, 20_000
_COMMON_SHARE, _LEAST_COMMON_COUNT = 50e-6, 5
_SHARED_WORDS_OF_DUPLICATES = 0.6

_FRAGMENT, _UNPAIRED, _DEPENDENT_OPENING, _SAME_DOCUMENT = 0.2, 0.4, 0.5, 0.5
_EACH_ANAPHOR, _EACH_NAME, _EACH_MARK, _EACH_SYMBOL = 0.9, 0.85, 0.85, 0.6

_WHOLE = regex.compile(
    r"(?V1)[\p{Quotation_Mark}¿¡—–\s]*[\p{L}--\p{Ll}\p{Georgian}].*"
    r"(?<![.…])\p{Sentence_Terminal}[\p{Quotation_Mark}\s]*"
)
_PAIRS = ('["“”„«»「」]', r"[()\[\]（）]", r"(?<![\w,.!?])['‘](?=\w)|(?<=[,.!?])['’]")
# A comma is no fault, nor is an apostrophe or a hyphen within a word.
_MARK = regex.compile(r"(?V1)[\p{P}--[,，、،'’¿¡-]]|(?<!\w)['’-]|['’-](?!\w)")
_SYMBOL = regex.compile(r"[\p{S}\p{N}@#*/\\_]+|\p{Lu}{2,}")

# For each language: words that point to something outside the sentence, and words that join a
# sentence to the one before.
_ANAPHORS_AND_LINKS = {
    "en": (
        "he she they him her them his their this these those such former latter",
        "it its that and but or nor for so yet then thus however therefore besides also still now",
    ),
    "fr": (
        "il elle ils elles lui eux cela ça ceci cet cette ces celui-ci celle-ci ceux-ci",
        "ce son sa ses leur leurs et mais ou car or donc puis alors ainsi aussi cependant enfin",
    ),
    "de": (
        "er sie ihn ihm ihnen dies diese dieser dieses diesen diesem jene jener derselbe",
        "es sein seine ihr ihre und aber oder denn doch dann da so also auch darauf dabei daher",
    ),
    "nl": ("hij zij ze hem haar hen hun dit deze", "dat en maar of want dus toen toch ook daarom"),
    "es": (
        "él ella ellos ellas esto eso este esta ese esa aquel aquella aquello",
        "su sus le y pero o pues entonces luego así además también",
    ),
    "pt": (
        "ele ela eles elas elle ella dele dela lhe isto isso este esta esse essa aquele aquela",
        "seu sua e mas ou pois então depois assim porém também",
    ),
    "it": (
        "egli ella lui lei essi esse loro ciò questo questa quello quella costui",
        "e ed ma o poi allora dunque così però anche",
    ),
    "ru": ("он она они его её ее их ему ей им это этот эта эти", "и а но или потом тогда однако"),
    "zh": ("他 她 它 他们 她们 这 那 这个 那个", "但 但是 可是 而 而且 所以 于是 然后"),
    "ja": ("彼 彼女 彼ら これ それ この その あの", "しかし そして だから でも また"),
}


class Examples:
    """Chooses among an expression's uses. Make one for a whole list, since it keeps its tables."""

    def __init__(self, index: Index, language: str | None) -> None:
        self._index, self._language = index, language
        anaphors, links = _ANAPHORS_AND_LINKS.get(language or "", ("", ""))
        self._anaphors = set(index.encode(anaphors.split()))
        self._dependent_openers = self._anaphors.union(index.encode(links.split()))
        common = max(_COMMON_SHARE * index.word_count, _LEAST_COMMON_COUNT)
        self._commonness = np.log(np.clip(index.word_counts, 1, common)) / np.log(common)

    def best(self, matches: Matches, most: int) -> tuple[Matches, list[float]]:
        """Up to `most` uses with their scores, best first, none nearly the same as another.

        In the choice, a use counts for less with each one that its document has given already.
        """
        index = self._index
        numbers, rows = np.unique(index.sentence_numbers(matches.first), return_index=True)
        step = len(rows) // max(_MOST_USES, most) + 1
        numbers, matches = numbers[::step], matches[rows[::step]]
        positions, tokens = self._other_words(numbers, matches)
        bounds = self._length_and_words(index.sentence_lengths(numbers), tokens).tolist()
        documents = index.documents_of(matches.first).tolist()
        queue = sorted((-bound, row) for row, bound in enumerate(bounds))
        scores: dict[int, float] = {}
        chosen: dict[int, set[int]] = {}
        given: Counter[int] = Counter()
        while queue and len(chosen) < most:
            _, row = heapq.heappop(queue)
            is_word = tokens[row] >= FIRST_WORD
            if row not in scores:
                sentence = index.sentence(int(numbers[row]))
                independence = self._independence(positions[row], tokens[row], matches.first[row])
                scores[row] = bounds[row] * self._well_formedness(sentence) * independence
            place = (-scores[row] * _SAME_DOCUMENT ** given[documents[row]], row)
            words = set(tokens[row, is_word].tolist())
            if queue and queue[0] < place:
                heapq.heappush(queue, place)
            elif not any(_are_alike(words, other) for other in chosen.values()):
                chosen[row] = words
                given[documents[row]] += 1
        best = sorted(chosen, key=lambda row: -scores[row])
        return matches[np.array(best, dtype=np.int64)], [round(scores[row], 4) for row in best]

    def _other_words(self, numbers: Longs, matches: Matches) -> tuple[Longs, Longs]:
        """A row of positions for each sentence, and their tokens, with 0 for the match's own."""
        starts, ends = self._index.shards.sentence_edges(numbers)
        positions = np.minimum(starts[:, None] + np.arange(_MOST_TOKENS), ends[:, None] - 1)
        is_other = (positions < matches.first[:, None]) | (positions > matches.last[:, None])
        is_other[:, 1:] &= np.diff(positions) > 0
        return positions, self._index.tokens[positions] * is_other

    def _length_and_words(self, lengths: Longs, tokens: Longs) -> Floats:
        shortest, longest = _FITTING_LENGTH
        fit = np.minimum(np.minimum(lengths / shortest, longest / lengths), 1) ** 2
        # Of two fitting sentences, the shorter is better.
        fit *= 1 - 0.005 * np.clip(lengths - shortest, 0, longest)
        is_word = tokens >= FIRST_WORD
        commonness = self._commonness[tokens]
        mean = commonness.sum(axis=1, where=is_word) / np.maximum(is_word.sum(axis=1), 1)
        rarest = commonness.min(axis=1, where=is_word, initial=1)
        return np.asarray(fit * (0.3 + 0.7 * mean) * (0.6 + 0.4 * rarest))

    def _well_formedness(self, sentence: str) -> float:
        """Less than 1 for a fragment, and for quotation marks, brackets, digits and the like."""
        if not self._index.is_cased:
            sentence = sentence.capitalize()
        score = 1 if _WHOLE.fullmatch(sentence) else _FRAGMENT
        if any(len(regex.findall(pair, sentence)) % 2 for pair in _PAIRS):
            score *= _UNPAIRED
        marks, symbols = len(_MARK.findall(sentence[:-1])), len(_SYMBOL.findall(sentence))
        return score * _EACH_MARK**marks * _EACH_SYMBOL**symbols

    def _independence(self, positions: Longs, tokens: Longs, match: int) -> float:
        """Less than 1 for what a reader would need the sentences around it for."""
        is_word = tokens >= FIRST_WORD
        places, words = positions[is_word], tokens[is_word].tolist()
        opens = int(bool(words) and places[0] < match)
        score = _DEPENDENT_OPENING if opens and words[0] in self._dependent_openers else 1
        capitals = self._index.capitals[places] if self._index.is_cased else [False] * len(words)
        for word, has_capital in zip(words[opens:], capitals[opens:], strict=True):
            if word in self._anaphors:
                score *= _EACH_ANAPHOR
            elif has_capital and self._is_name(self._index.vocabulary[word]):
                score *= _EACH_NAME
        return score

    def _is_name(self, word: str) -> bool:
        """Whether a word that has a capital within a sentence is a name."""
        return is_german_name(word) if self._language == "de" else word.partition("'")[0] != "i"


def _are_alike(one: set[int], other: set[int]) -> bool:
    return len(one & other) >= _SHARED_WORDS_OF_DUPLICATES * len(one | other)
