"""The table for `--lemmas`: the candidates that do not vary, then pooled entries and frames.

An entry pools the forms of an expression: "made up his mind" and "make up your minds" are one.
A frame has a slot: "take X for granted", where a verb keeps its distance, and "from X to X".
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Arrays, Floats, Ids, Longs, Mask, Phrases
from clonetk.corpus.index import spelled
from clonetk.nice.expressions import Entry
from clonetk.nice.matching import Matcher
from clonetk.nice.mining.candidates import Candidates, MinedText, Phrase, form_arrays, unpacked
from clonetk.nice.mining.contexts import PARTS, example_among, signals_of_uses
from clonetk.nice.mining.neighbours import substitution_counts
from clonetk.nice.mining.ranking import SIGNALS, residuals
from clonetk.nice.mining.text import TextShard
from clonetk.nice.mining.types import ADVERBIAL, FORMULA, VERBAL
from clonetk.nice.mining.vectors import Vectors
from clonetk.text.function_words import CLOSED_CLASSES, WordClass
from clonetk.text.lemmas import infinitive, lemmas
from clonetk.text.patterns.notation import parse

_LEAST_FILLERS = 3
_LONGEST_FILLER = 3
_LEAST_SHARE_OF_TAIL = 0.25
_LEAST_SHARE_OF_PREPOSITION = 0.001

_VERBS = (WordClass.VERB, WordClass.AUXILIARY, WordClass.COPULA)
_NOUNS = (WordClass.OPEN, WordClass.VERB)
_REFLEXIVES = {"en": "oneself", "fr": "se", "de": "sich"}
_OBJECTS = ("me", "you", "him", "her", "us", "them")
# A citation form keeps a word that hardly ever varies, as in "had better".
_FIXED_SHARE, _LEAST_USES_TO_BE_FIXED = 0.9, 20

_UNIT_SIGNALS = ("pmi", "mdl_gain", "distance", "residual")
_LONGEST_TAIL = 3
_VOWELS = "aeiouyàâéèêîôh"


def pooled_table(text: MinedText, plain: Candidates) -> Arrays:
    """The arrays of `Candidates`. One that is a form of a pooled entry loses its own row."""
    listed = unpacked(plain.phrases)
    pools: list[_PooledRow] = []
    matcher = Matcher(text.index, "inflect", text.language)
    frames = [
        _frame_row(text, matcher, frame, {"type": ADVERBIAL, "resistance": 1})
        for frame in _repeating_frames(text)
    ]
    if text.language in CLOSED_CLASSES:
        inflector = _Inflector(text, text.language)
        pools = list(_pooled_rows(text, plain, listed, inflector))
        frames += _verb_frames(text, matcher, plain, listed, inflector)
    absorbed = {form for row in pools for form in row.forms}
    absorbed.update(text.index.encode(text.index.forms(row.citation)) for row in pools)
    kept = [number for number, phrase in enumerate(listed) if phrase not in absorbed]
    rows = pools + [row for row in frames if row]
    columns = {
        name: np.append(plain.arrays[name][kept], [row.values.get(name, np.nan) for row in rows])
        for name in (*SIGNALS, "type", "example")
        if name in plain.arrays
    }
    unpooled = [listed[number] for number in kept]
    phrases = Phrases.of(unpooled + [next(iter(row.forms)) for row in rows])
    vectors = text.contexts_of(Phrases.of(unpooled))[1] if kept else text.context_vectors.zeros(0)
    vectors = np.vstack([vectors, *(row.vector for row in rows)])
    capitals = [*map(plain.capitals, kept), *(row.capitals for row in rows)]
    word_vectors, uses = text.context_vectors.of_words(phrases.words), columns["count"].astype(int)
    return {
        **columns,
        **form_arrays([row.citation for row in rows], [row.forms for row in rows]),
        "type": columns["type"].astype(np.int8),
        "context_residual": residuals(vectors, phrases, *word_vectors, uses),
        "words": phrases.words,
        "edges": phrases.edges,
        "capitals": np.concatenate(capitals),
    }


class _PooledRow(NamedTuple):
    citation: str
    forms: dict[Phrase, int]
    values: dict[str, float]
    vector: Vectors
    capitals: Floats


class _Place(NamedTuple):
    """The words that may stand in one place, and what the citation form has there.

    With no `name`, it has the commonest of the words.
    """

    words: tuple[int, ...]
    name: str | None = None


class _Inflector:
    """Finds the other forms of a phrase, in a language that has closed classes."""

    def __init__(self, text: MinedText, language: str) -> None:
        self._text, self._language = text, language
        self._vocabulary = text.index.vocabulary
        self.infinitives: dict[int, str] = {}
        forms = defaultdict(list)
        for word, spelling in enumerate(self._vocabulary[FIRST_WORD:], FIRST_WORD):
            if lemma := infinitive(spelling, language):
                self.infinitives[word] = lemma = text.index.spellings(lemma)[0]
                forms[lemma].append(word)
        self._verbs = {lemma: _Place(tuple(words), lemma) for lemma, words in forms.items()}
        self._selves = self._whole_class(WordClass.REFLEXIVE, _REFLEXIVES[language])
        self._owners = self._whole_class(WordClass.POSSESSIVE, "one's")
        self._objects = _Place(self._known(*_OBJECTS), "someone")

    def places(self, phrase: Phrase, is_verbal: bool) -> tuple[_Place, ...]:
        """What may vary: a verbal expression's verb, pronouns, and the number of what is owned."""
        shape = self._text.shape(phrase)
        places = [_Place((word,)) for word in phrase]
        verbs = [at for at, word_class in enumerate(shape) if word_class in _VERBS]
        if is_verbal and verbs:
            head = verbs[-1] if self._language == "de" and verbs[0] else verbs[0]
            if phrase[head] in self.infinitives:
                places[head] = self._verbs[self.infinitives[phrase[head]]]
        for at, word_class in enumerate(shape):
            following = shape[at + 1 : at + 2]
            if word_class == WordClass.REFLEXIVE:
                places[at] = self._selves
            elif self._language != "en" or not following:
                continue
            elif word_class == WordClass.POSSESSIVE and following in _NOUNS:
                places[at : at + 2] = self._owners, self._either_number(phrase[at + 1])
            elif is_verbal and phrase[at] in self._objects.words:
                places[at] = self._objects
        return tuple(places)

    def forms(self, places: tuple[_Place, ...]) -> dict[Phrase, int]:
        """The count of each form that occurs, commonest first."""
        counts: dict[Phrase, int] = {(word,): 1 for word in places[0].words}
        for place in places[1:]:
            longer = [(*start, word) for start, word in product(counts, place.words)]
            uses = self._text.ngrams.counts(Phrases.of(longer)).tolist()
            counts = {form: count for form, count in zip(longer, uses, strict=True) if count}
        return dict(Counter(counts).most_common())

    def citation(self, places: tuple[_Place, ...], forms: dict[Phrase, int]) -> Iterator[str]:
        """The words of the citation form."""
        total = sum(forms.values())
        for at, place in enumerate(places):
            uses: Counter[int] = Counter()
            for form, count in forms.items():
                uses[form[at]] += count
            [(commonest, most)] = uses.most_common(1)
            is_fixed = most >= _FIXED_SHARE * total and total >= _LEAST_USES_TO_BE_FIXED
            yield place.name if place.name and not is_fixed else self._vocabulary[commonest]

    def _either_number(self, noun: int) -> _Place:
        word = self._vocabulary[noun]
        singular = word[:-1] if word.endswith("s") and word[:-1] in lemmas(word) else word
        return _Place(self._known(singular, f"{singular}s"))

    def _whole_class(self, word_class: WordClass, name: str) -> _Place:
        words = [word for word, own in CLOSED_CLASSES[self._language].items() if own == word_class]
        return _Place(self._known(*words), name)

    def _known(self, *words: str) -> tuple[int, ...]:
        return tuple(word for word in self._text.index.encode(words) if word >= 0)


def _pooled_rows(
    text: MinedText, plain: Candidates, listed: list[Phrase], inflector: _Inflector
) -> Iterator[_PooledRow]:
    """An entry for each set of forms. Signals that need a unit are its commonest candidate's."""
    types, number_of = plain.arrays["type"], {phrase: n for n, phrase in enumerate(listed)}
    commonest: dict[tuple[_Place, ...], int] = {}
    for number in np.argsort(-plain.arrays["count"], kind="stable").tolist():
        if types[number] != FORMULA:
            places = inflector.places(listed[number], types[number] == VERBAL)
            if any(place.name for place in places):
                commonest.setdefault(places, number)
    nearest = text.nearest(np.flatnonzero(text.word_counts).astype(np.int32))
    nearest_rows = np.cumsum(text.word_counts > 0) - 1
    cited: set[str] = set()
    for places, number in commonest.items():
        forms = inflector.forms(places)
        # "according to" is no form of "accorded to", nor the formula "come on" of "came on".
        if types[number_of.get(next(iter(forms)), number)] != types[number]:
            continue
        citation = _spelled(tuple(inflector.citation(places, forms)), text.language)
        if citation in cited:
            continue
        cited.add(citation)
        packed = Phrases.of(list(forms))
        starts = np.concatenate([text.ngrams.positions(form) for form in forms])
        parts = text.from_index(starts) * PARTS // text.size
        values, vector = _signals_and_vector(text, starts, starts + len(places), parts)
        others = nearest[nearest_rows[packed.words]]
        substituted = _substitution_uses(text, packed, places, others)
        members = [number_of[form] for form in forms if form in number_of]
        values |= {
            name: plain.arrays[name][number] for name in (*_UNIT_SIGNALS, "type", "boundness")
        }
        values |= {
            "resistance": len(starts) / (len(starts) + substituted),
            "segmented_count": plain.arrays["segmented_count"][members].sum(),
        }
        yield _PooledRow(citation, forms, values, vector, plain.capitals(number))


def _spelled(words: tuple[str, ...], language: str | None) -> str:
    """The corpus may lack a citation form, so a French word is elided before any vowel."""
    return spelled(words, language, lambda at: words[at + 1][0] in _VOWELS)


def _substitution_uses(
    text: MinedText, forms: Phrases, places: tuple[_Place, ...], nearest: Ids
) -> int:
    """The uses of all the forms' substitutions, less those that are forms themselves."""
    for at, place in enumerate(places):
        if len(place.words) > 1:
            others = nearest[at :: len(places)]
            others[np.isin(others, place.words)] = -1
    return int(substitution_counts(text.ngrams, forms, nearest).sum())


def _repeating_frames(text: MinedText) -> Iterator[str]:
    """Frames with the same word on both sides of a preposition, and perhaps another before."""
    vocabulary = text.index.vocabulary
    classes = np.array(text.classes)
    is_preposition = classes == WordClass.PREPOSITION
    is_filler = np.isin(classes, (WordClass.OPEN, WordClass.VERB, WordClass.ADVERB))
    is_filler[:FIRST_WORD] = False
    fillers: defaultdict[tuple[int, int | None], Counter[int]] = defaultdict(Counter)
    found = text.map(partial(_repetitions, is_filler, is_preposition), "finding frames")
    for before, word, middle in chain.from_iterable(rows.tolist() for rows in found):
        fillers[middle, before if is_preposition[before] else None][word] += 1
    uses: Counter[int] = Counter()
    for (middle, _), own in fillers.items():
        uses[middle] += own.total()
    for (middle, before), own in fillers.items():
        # Any common word now and then has one word on both sides by chance.
        by_chance = _LEAST_SHARE_OF_PREPOSITION * text.word_counts[middle]
        least = max(text.min_count, by_chance, uses[middle] / 2)
        if own.total() >= least and len(own) >= _LEAST_FILLERS:
            frame = f"X {vocabulary[middle]} X"
            yield frame if before is None else f"{vocabulary[before]} {frame}"


def _repetitions(is_filler: Mask, is_preposition: Mask, shard: TextShard) -> Ids:
    """Rows of a token, a word after it, and a preposition after which that word comes again."""
    tokens = shard.tokens()
    starts = np.flatnonzero(tokens[:-2] == tokens[2:])
    starts = starts[is_filler[tokens[starts]] & is_preposition[tokens[starts + 1]]]
    rows: Ids = tokens[starts[:, None] + np.arange(-1, 2)]
    return rows


def _verb_frames(
    text: MinedText,
    matcher: Matcher,
    plain: Candidates,
    listed: list[Phrase],
    inflector: _Inflector,
) -> Iterator[_PooledRow | None]:
    for number in np.flatnonzero(plain.arrays["type"] == ADVERBIAL).tolist():
        tail = listed[number]
        if len(tail) > _LONGEST_TAIL or text.classes[tail[0]] != WordClass.PREPOSITION:
            continue
        if plain.capitals(number).max() > 0.5 and text.language != "de":
            continue
        if verb := _verb_before(text, tail, inflector.infinitives):
            frame = f"{verb} X {text.index.spell(tail)}"
            of_tail = {name: plain.arrays[name][number] for name in ("resistance", "pmi")}
            yield _frame_row(text, matcher, frame, {"type": VERBAL, **of_tail})


def _verb_before(text: MinedText, tail: Phrase, infinitives: Mapping[int, str]) -> str | None:
    """The verb that stands a few words before a quarter or more of a phrase's uses, if any does."""
    starts = text.ngrams.positions(tail)
    windows = text.index.tokens[np.maximum(starts[:, None] - np.arange(1, _LONGEST_FILLER + 2), 0)]
    fillers: defaultdict[str, Counter[Phrase]] = defaultdict(Counter)
    for before in windows.tolist():
        for gap, word in enumerate(before):
            if word < FIRST_WORD:
                break
            if text.classes[word] == WordClass.VERB:
                if gap:
                    fillers[infinitives[word]][tuple(before[:gap])] += 1
                break
    least = max(text.min_count, _LEAST_SHARE_OF_TAIL * len(starts))
    varied = {verb: own.total() for verb, own in fillers.items() if len(own) >= _LEAST_FILLERS}
    return max(
        (verb for verb in varied if varied[verb] >= least), key=varied.__getitem__, default=None
    )


def _frame_row(
    text: MinedText, matcher: Matcher, frame: str, known: dict[str, float]
) -> _PooledRow | None:
    """A frame's row. The matcher finds its uses, so that `find` will agree with its count."""
    index = text.index
    found = matcher.matches(Entry({"expression": frame}, (), "", parse(frame)))
    found = found[np.searchsorted(index["repeated_spans"].ravel(), found.first, "right") % 2 == 0]
    if len(found) < text.min_count:
        return None
    starts, ends = found.first, found.last + 1
    uses = Counter(
        tuple(index.tokens[a:b].tolist())
        for a, b in zip(starts.tolist(), ends.tolist(), strict=True)
    )
    forms = dict(uses.most_common())
    values, vector = _signals_and_vector(text, starts, ends, starts * PARTS // len(index.tokens))
    values |= known | {"segmented_count": 0, "boundness": 0}
    return _PooledRow(frame, forms, values, vector, np.zeros(len(next(iter(forms)))))


def _signals_and_vector(
    text: MinedText, starts: Longs, ends: Longs, parts: Longs
) -> tuple[dict[str, float], Vectors]:
    """An entry's signals and vector, from where in the index its uses start and stop."""
    before, after = text.index.tokens[np.stack([starts - 1, ends])]
    values = signals_of_uses(before, after, parts) | {"example": example_among(text.index, starts)}
    return values, text.context_vectors.of_uses(before, after)
