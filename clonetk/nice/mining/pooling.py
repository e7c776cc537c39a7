"""The table for `--lemmas`: the candidates that do not vary, then pooled entries and frames.

An entry pools the forms of an expression: "made up his mind" and "make up your minds" are one.
A frame has a slot: "take X for granted", where a verb keeps its distance, and "from X to X".
Where no rule gives a sure citation form, an entry is named by its commonest form.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Arrays, Floats, Ids, Longs, Mask, Phrase, Phrases
from clonetk.nice.matching import Matcher
from clonetk.nice.mining.candidates import Candidates, MinedText, form_arrays
from clonetk.nice.mining.contexts import PARTS, example_among, signals_of_uses
from clonetk.nice.mining.neighbours import substitution_counts
from clonetk.nice.mining.ranking import SIGNALS, residuals
from clonetk.nice.mining.text import TextShard
from clonetk.nice.mining.types import (
    ADVERBIAL,
    FORMULA,
    VERBAL,
    VerbPhrase,
    german_shape,
    german_verb_phrase,
)
from clonetk.nice.mining.vectors import Vectors
from clonetk.text.function_words import CLOSED_CLASSES, GRAMMARS, WordClass
from clonetk.text.lemmas import infinitive, lemmas, other_persons, respelled
from clonetk.text.tokens import spelled

_LEAST_FILLERS = 3
_LONGEST_FILLER = 3
_LEAST_SHARE_OF_TAIL = 0.25
_LEAST_CLOSURE = 0.1
_LEAST_SHARE_OF_PREPOSITION = 0.001
_LEAST_SHARE_OF_INFINITIVE = 0.05

_VERBS = (WordClass.VERB, WordClass.AUXILIARY, WordClass.COPULA)
_NOUNS = (WordClass.OPEN, WordClass.VERB)
_REFLEXIVES = {"en": "oneself", "fr": "se", "de": "sich"}
# Auxiliaries, and the verbs that simplemma takes the Portuguese "uma" and "pelo" for.
_NEVER_POOLED = ("ser", "estar", "haber", "haver", "essere", "umar", "pelar")
_OBJECTS = ("me", "you", "him", "her", "us", "them")
# A citation form keeps a word that hardly ever varies, as in "had better".
_FIXED_SHARE, _LEAST_USES_TO_BE_FIXED = 0.9, 20

_OF_COMMONEST = ("pmi", "mdl_gain", "distance", "residual", "type", "boundness")
_LONGEST_TAIL = 3
_VOWELS = "aeiouyàâéèêîô"


def pooled_table(text: MinedText, plain: Candidates) -> Arrays:
    """The arrays of `Candidates`. One that is a form of a pooled entry loses its own row."""
    inflector = _Inflector(text, str(text.language or text.index.language))
    pools = list(_pooled_rows(text, plain, inflector))
    rows = [*pools, *_repeating_frames(text)]
    # A German dictionary puts the verb last, where it stands beside its phrase.
    if text.language in ("en", "fr"):
        rows += _verb_frames(text, plain, inflector)
    absorbed = {form for row in pools for form in row.forms}
    if text.language == "fr":
        absorbed |= {form[1:] for form in absorbed if text.classes[form[0]] == WordClass.REFLEXIVE}
    absorbed.update(text.index.encode(text.index.forms(row.citation)) for row in pools)
    kept = [number for number, phrase in enumerate(plain.listed) if phrase not in absorbed]
    columns = {
        name: np.append(plain.arrays[name][kept], [row.values.get(name, np.nan) for row in rows])
        for name in (*SIGNALS, "type", "example")
        if name in plain.arrays
    }
    unpooled = [plain.listed[number] for number in kept]
    phrases = Phrases.of(unpooled + [row.phrase for row in rows])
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
    phrase: Phrase
    """The form that the filters look at, and that `capitals` is of."""
    capitals: Floats


class _Place(NamedTuple):
    """The words that may stand in one place, and what the citation form has there.

    With no `name`, it has the commonest of the words.
    """

    words: tuple[int, ...]
    name: str | None = None


_Layout = tuple[_Place, ...]


class _Pool(NamedTuple):
    """The orders in which an expression's words may stand. The first is its citation form's."""

    layouts: tuple[_Layout, ...]
    is_sure: bool = True
    """Whether the names in the first order make a grammatical phrase."""


class _Inflector:
    """Finds the other forms of a phrase."""

    def __init__(self, text: MinedText, language: str) -> None:
        self._text, self._language = text, language
        self._vocabulary = text.index.vocabulary
        self.infinitives: dict[int, str] = {}
        forms = defaultdict(list)
        self._spellings: dict[int, tuple[int, ...]] = {}
        for word, spelling in enumerate(self._vocabulary[FIRST_WORD:], FIRST_WORD):
            if language == "de" and (modern := respelled(spelling)) != spelling:
                both = self._known(modern, spelling)
                self._spellings |= dict.fromkeys(both, both)
            if lemma := infinitive(spelling, language):
                self.infinitives[word] = lemma = text.index.spellings(lemma)[0]
                forms[lemma].append(word)
        self._verbs = {lemma: _Place(tuple(words), lemma) for lemma, words in forms.items()}
        self._selves = self._whole_class(WordClass.REFLEXIVE, _REFLEXIVES.get(language))
        self._owners = self._whole_class(
            WordClass.POSSESSIVE, "one's" if language == "en" else None
        )
        self._objects = _Place(self._known(*_OBJECTS), "someone")
        self._variable = {*self._selves.words, *self._owners.words, *self._spellings}

    def may_vary(self, phrase: Phrase, own_type: int) -> bool:
        """A quick test, which most candidates fail."""
        if self._language not in CLOSED_CLASSES:
            return phrase[0] in self.infinitives
        return own_type == VERBAL or not self._variable.isdisjoint(phrase)

    def pool(self, plain: Candidates, number: int) -> _Pool:
        """How a candidate may vary. A formula does so only in its spelling."""
        phrase, own_type = plain.phrases.phrase(number), int(plain.arrays["type"][number])
        places = tuple(_Place(self._spellings.get(word, (word,))) for word in phrase)
        if own_type == FORMULA:
            return _Pool((places,))
        if self._language not in CLOSED_CLASSES:
            return self._first_verb_pool(phrase, places)
        places = self._places(phrase, places, own_type == VERBAL)
        if own_type == VERBAL and self._language == "de":
            words = [self._vocabulary[word] for word in phrase]
            shape = german_shape(words, plain.capitals(number).tolist())
            parts = german_verb_phrase(words, shape, *plain.opening_and_closure(number))
            if parts and phrase[parts.verb] in self.infinitives:
                return _Pool(self._german_layouts(phrase, places, parts), parts.has_object)
            return _Pool((places,), is_sure=False)
        if own_type == VERBAL and self._language == "fr" and places[0] != self._selves:
            # "dirigea vers" is part of "se diriger vers".
            reflexive = (_Place(self._known("se")), *places)
            if 2 * sum(self.forms(reflexive).values()) > sum(self.forms(places).values()):
                places = (self._selves, *places)
            # The "ne" of "ne faut pas" is outside the phrase.
            is_negated = self._vocabulary[phrase[1]] in GRAMMARS["fr"].negations
            return _Pool((places,), is_sure=not is_negated)
        return _Pool((places,))

    def _first_verb_pool(self, phrase: Phrase, fixed: _Layout) -> _Pool:
        """With no word classes, a verb varies before a content word, so not in "visto que".

        The infinitive is sure only if the corpus has it there fairly often.
        """
        shape, verb = self._text.shape(phrase), self._verbs[self.infinitives[phrase[0]]]
        if verb.name in _NEVER_POOLED or WordClass.OPEN not in shape[1:]:
            return _Pool((fixed,))
        forms = self.forms(places := (verb, *fixed[1:]))
        cited = forms.get((*self._known(str(verb.name)), *phrase[1:]), 0)
        return _Pool((places,), cited >= _LEAST_SHARE_OF_INFINITIVE * sum(forms.values()))

    def _places(self, phrase: Phrase, fixed: _Layout, is_verbal: bool) -> _Layout:
        """What may vary: a verbal expression's verb, pronouns, and the number of what is owned."""
        shape, places, is_english = self._text.shape(phrase), list(fixed), self._language == "en"
        verbs = [at for at, word_class in enumerate(shape) if word_class in _VERBS]
        if is_verbal and verbs:
            head = verbs[-1] if self._language == "de" and verbs[0] else verbs[0]
            if phrase[head] in self.infinitives:
                places[head] = self._verbs[self.infinitives[phrase[head]]]
        for at, word_class in enumerate(shape):
            following = shape[at + 1 : at + 2]
            if word_class == WordClass.REFLEXIVE:
                # Elsewhere "me" may be a plain object, and it must agree with any subject.
                is_cited = self._vocabulary[phrase[at]] == self._selves.name
                if is_english or (is_verbal and is_cited):
                    places[at] = self._selves
            elif word_class == WordClass.POSSESSIVE and following and following in _NOUNS:
                if is_english:
                    places[at : at + 2] = self._owners, self._either_number(phrase[at + 1])
                elif at:
                    places[at] = self._owners
            elif is_english and following and is_verbal and phrase[at] in self._objects.words:
                places[at] = self._objects
        return tuple(places)

    def _german_layouts(
        self, phrase: Phrase, places: _Layout, parts: VerbPhrase
    ) -> tuple[_Layout, ...]:
        """The verb last, with or without "zu", and first. Last, it is joined to its particle."""
        verb = last = self._verbs[self.infinitives[phrase[parts.verb]]]
        rest = tuple(places[at] for at in parts.complement)
        tail = places[-1:] if parts.particle or parts.preposition else ()
        if parts.particle:
            whole = f"{self._vocabulary[phrase[-1]]}{verb.name}"
            last = self._verbs.get(whole, _Place((), whole))
        after = tail if parts.preposition else ()
        with_mark = ((*rest, _Place(self._known("zu")), last, *after),) if rest else ()
        return tuple(dict.fromkeys([(*rest, last, *after), (verb, *rest, *tail), *with_mark]))

    def forms(self, places: _Layout) -> dict[Phrase, int]:
        """The count of each form that occurs, commonest first."""
        counts: dict[Phrase, int] = {(): 1}
        for at, place in enumerate(places):
            longer = [(*start, word) for start, word in product(counts, place.words)]
            counts = dict.fromkeys(longer, 1)
            if longer and (at or len(places) == 1):
                uses = self._text.ngrams.counts(Phrases.of(longer)).tolist()
                counts = {form: count for form, count in zip(longer, uses, strict=True) if count}
        return dict(Counter(counts).most_common())

    def citation(self, pool: _Pool, forms: dict[Phrase, int]) -> str:
        """The citation form, or outside English the commonest form if no other is sure."""
        index, is_english, total = self._text.index, self._language == "en", sum(forms.values())
        commonest = max(forms, key=lambda form: (len(form) > 1, forms[form]))

        def is_fixed(uses: int) -> bool:
            return uses >= _FIXED_SHARE * total and total >= _LEAST_USES_TO_BE_FIXED

        # What does not vary may be no verb: "envie de pleurer", "offen gestanden".
        is_in_order = commonest[0] in pool.layouts[0][0].words
        is_rigid = is_in_order and (len(forms) == 1 or is_fixed(forms[commonest]))
        if not is_english and (is_rigid or not pool.is_sure):
            return index.spell(commonest)
        words = []
        for at, place in enumerate(pool.layouts[0]):
            uses: Counter[str] = Counter()
            for form, count in forms.items():
                # Among several orders, a place is known by its words.
                for word in [form[at]] if len(pool.layouts) == 1 else {*form} & {*place.words}:
                    uses[self._vocabulary[word]] += count
            ranked = [word for word, _ in uses.most_common()]
            # A dictionary has the third person: "faire de son mieux".
            usual = [word for word in ranked if other_persons(word, self._language)] + ranked
            stays = is_english and is_fixed(uses[ranked[0]])
            words.append(place.name if place.name and not stays else usual[0])
        if not is_english and (attested := index.encode(words)) in forms:
            return index.spell(attested)

        def is_elided(at: int) -> bool:
            """The corpus may lack the form, but it tells "s'habiller" from "se hâter"."""
            first = words[at + 1][0]
            return first in _VOWELS or (first == "h" and "'h" in index.spell(commonest))

        return spelled(tuple(words), self._language, is_elided)

    def _either_number(self, noun: int) -> _Place:
        word = self._vocabulary[noun]
        singular = word[:-1] if word.endswith("s") and word[:-1] in lemmas(word) else word
        return _Place(self._known(singular, f"{singular}s"))

    def _whole_class(self, word_class: WordClass, name: str | None) -> _Place:
        closed = CLOSED_CLASSES.get(self._language, {})
        return _Place(self._known(*(word for word in closed if closed[word] == word_class)), name)

    def _known(self, *words: str) -> tuple[int, ...]:
        return tuple(word for word in self._text.index.encode(words) if word >= 0)


def _pooled_rows(text: MinedText, plain: Candidates, inflector: _Inflector) -> Iterator[_PooledRow]:
    """An entry for each set of forms. Signals that need a unit are its commonest candidate's."""
    types, number_of = plain.arrays["type"], {phrase: n for n, phrase in enumerate(plain.listed)}
    pools: dict[_Layout, tuple[_Pool, int]] = {}
    for number in np.argsort(-plain.arrays["count"], kind="stable").tolist():
        if not inflector.may_vary(plain.listed[number], types[number]):
            continue
        pool = inflector.pool(plain, number)
        if any(place.name or len(place.words) > 1 for place in pool.layouts[0]):
            known, commonest = pools.get(pool.layouts[0], (pool, number))
            layouts = tuple(dict.fromkeys(known.layouts + pool.layouts))
            pools[layouts[0]] = _Pool(layouts, known.is_sure or pool.is_sure), commonest
    nearest = text.nearest(np.flatnonzero(text.word_counts).astype(np.int32))
    nearest_rows = np.cumsum(text.word_counts > 0) - 1
    cited: set[str] = set()
    for pool, number in pools.values():
        by_layout = {layout: own for layout in pool.layouts if (own := inflector.forms(layout))}
        counts = {form: count for own in by_layout.values() for form, count in own.items()}
        forms = dict(Counter(counts).most_common())
        # "according to" is no form of "accorded to", nor the formula "come on" of "came on".
        usual = number_of.get(next(iter(forms), ()), number)
        if not forms or (types[usual] != types[number] and len(pool.layouts) == 1):
            continue
        citation = inflector.citation(pool, forms)
        if citation in cited:
            continue
        cited.add(citation)
        uses, substituted = sum(forms.values()), 0
        for layout, own in by_layout.items():
            packed = Phrases.of(list(own))
            others = nearest[nearest_rows[packed.words]]
            substituted += _substitution_uses(text, packed, layout, others)
        members = [number_of[form] for form in forms if form in number_of]
        values = {name: plain.arrays[name][number] for name in _OF_COMMONEST}
        values["resistance"] = uses / (uses + substituted)
        values["segmented_count"] = plain.arrays["segmented_count"][members].sum()
        row = _row(text, citation, forms, values, *_uses_of(text, forms))
        phrase = row.phrase if text.language == "en" else plain.listed[number]
        yield row._replace(phrase=phrase, capitals=plain.capitals(number))


def _substitution_uses(text: MinedText, forms: Phrases, places: _Layout, nearest: Ids) -> int:
    """The uses of all the forms' substitutions, less those that are forms themselves."""
    for at, place in enumerate(places):
        if len(place.words) > 1:
            others = nearest[at :: len(places)]
            others[np.isin(others, place.words)] = -1
    return int(substitution_counts(text.ngrams, forms, nearest).sum())


def _repeating_frames(text: MinedText) -> Iterator[_PooledRow]:
    """Frames with the same word on both sides of a preposition, and perhaps another before.

    A function word that repeats is mostly grammar, as in "gave her by her own hand". It counts only
    where the phrase often ends a clause, as "one by one" does.
    """
    vocabulary, classes = text.index.vocabulary, np.array(text.classes)
    is_preposition = classes == WordClass.PREPOSITION
    is_content = np.isin(classes, (WordClass.OPEN, WordClass.VERB, WordClass.ADVERB))
    is_filler = is_content | np.isin(classes, (WordClass.ARTICLE, WordClass.DETERMINER))
    is_filler[:FIRST_WORD] = False
    found = text.map(partial(_repetitions, is_filler, is_preposition), "finding frames")
    rows = np.concatenate(list(found))
    closed = Counter(map(tuple, rows[rows[:, -1] < FIRST_WORD, 1:3].tolist()))
    pairs = Counter(map(tuple, rows[:, 1:3].tolist()))
    fillers: defaultdict[tuple[int, Phrase], Counter[int]] = defaultdict(Counter)
    uses: Counter[int] = Counter()
    for before, word, middle in rows[:, :3].tolist():
        least_closed = max(_LEAST_FILLERS, _LEAST_CLOSURE * pairs[word, middle])
        if is_content[word] or closed[word, middle] >= least_closed:
            fillers[middle, (before,) if is_preposition[before] else ()][word] += 1
            uses[middle] += 1
    for (middle, before), own in fillers.items():
        # Any common word now and then has one word on both sides by chance.
        by_chance = _LEAST_SHARE_OF_PREPOSITION * text.word_counts[middle]
        least = max(text.min_count, by_chance, uses[middle] / 2)
        if own.total() >= least and len(own) >= _LEAST_FILLERS:
            phrases = [(*before, word, middle, word) for word in own]
            counts = text.ngrams.counts(Phrases.of(phrases)).tolist()
            forms = dict(Counter(dict(zip(phrases, counts, strict=True))).most_common())
            frame = " ".join([*(vocabulary[word] for word in before), "X", vocabulary[middle], "X"])
            known = {"type": ADVERBIAL, "resistance": 1}
            yield _row(text, frame, forms, known, *_uses_of(text, forms))


def _repetitions(is_filler: Mask, is_preposition: Mask, shard: TextShard) -> Ids:
    """A word on both sides of a preposition, in a row with the token before and the one after."""
    tokens = shard.tokens()
    starts = np.flatnonzero(tokens[:-2] == tokens[2:])
    starts = starts[is_filler[tokens[starts]] & is_preposition[tokens[starts + 1]]]
    rows: Ids = tokens[starts[:, None] + np.arange(-1, 4)]
    return rows


def _verb_frames(text: MinedText, plain: Candidates, inflector: _Inflector) -> Iterator[_PooledRow]:
    """The matcher finds a frame's uses, so that `find` will agree with its count."""
    matcher = Matcher(text.index, "inflect", text.language)
    for number in np.flatnonzero(plain.arrays["type"] == ADVERBIAL).tolist():
        tail = plain.listed[number]
        if len(tail) > _LONGEST_TAIL or text.classes[tail[0]] != WordClass.PREPOSITION:
            continue
        if plain.capitals(number).max() > 0.5:
            continue
        if verb := _verb_before(text, tail, inflector.infinitives):
            frame = f"{verb} X {text.index.spell(tail)}"
            found = matcher.matches_of(frame)
            found = found[np.searchsorted(text.skipped.ravel(), found.first, "right") % 2 == 0]
            if len(found) >= text.min_count:
                forms = dict(found.phrases(text.index).most_common())
                known = {name: plain.arrays[name][number] for name in ("resistance", "pmi")}
                yield _row(
                    text, frame, forms, known | {"type": VERBAL}, found.first, found.last + 1
                )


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


def _uses_of(text: MinedText, forms: Iterable[Phrase]) -> tuple[Longs, Longs]:
    """Where in the index the uses of some forms start, and where they stop."""
    starts = {form: text.ngrams.positions(form) for form in forms}
    ends = [own + len(form) for form, own in starts.items()]
    return np.concatenate(list(starts.values())), np.concatenate(ends)


def _row(
    text: MinedText,
    citation: str,
    forms: dict[Phrase, int],
    known: Mapping[str, float],
    starts: Longs,
    ends: Longs,
) -> _PooledRow:
    """An entry with the signals that its uses give, and others that are `known`."""
    before, after = text.index.tokens[np.stack([starts - 1, ends])]
    values = signals_of_uses(before, after, text.from_index(starts) * PARTS // text.size)
    values |= {"example": example_among(text.index, starts), "segmented_count": 0, "boundness": 0}
    vector, phrase = text.context_vectors.of_uses(before, after), next(iter(forms))
    return _PooledRow(citation, forms, {**values, **known}, vector, phrase, np.zeros(len(phrase)))
