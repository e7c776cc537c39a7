"""Matching words and slots that follow one another, outwards from the rarest word.

A `Lexicon` says which tokens of an index may stand for a word of an expression, and `Matches` holds
what is found as arrays of token positions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Longs, Mask, Phrase
from clonetk.corpus.index import Index
from clonetk.text.function_words import (
    ARTICLES_AND_POSSESSIVES,
    CONJUNCTIONS,
    CONTRACTED,
    GRAMMARS,
    OWNERS,
    POSSESSIVES,
    PREPOSITIONS,
    grammar_of,
)
from clonetk.text.languages import is_english
from clonetk.text.lemmas import other_forms, past_forms, possible_forms, readings
from clonetk.text.patterns.locate import can_open_object
from clonetk.text.patterns.notation import Slot
from clonetk.text.patterns.terms import words_of

_LONGEST_FILLER = 4
_MOST_TOKENS = 2 * _LONGEST_FILLER + 1
_MOST_LOOKED_UP = 1000
# A quotation that opens within a clause or on the last word, as in "say 'yes" and "'Bliss".
_OPEN_QUOTATION = re.compile(r"\w ['‘][^'‘’]*$|(?<!\w)['‘]\S+$")


Check = Callable[[Longs], Mask]
"""Says at which of some positions a token is the word that is meant."""


class FixedWord(NamedTuple):
    """The tokens that may stand in one place. If it `is_open`, the one there is a filler."""

    ids: frozenset[int]
    check: Check | None = None
    is_open: bool = False


Step = FixedWord | Slot


@dataclass(frozen=True)
class Matches:
    """The positions of each match's first and last token.

    `fillers[match, slot]` is the first and last position of what stood in a slot, or -1 twice if
    nothing did. `gaps[match]` has the same for each run of words that are not the expression's.
    """

    first: Longs
    last: Longs
    fillers: Longs
    gaps: Longs

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: Mask | Longs) -> "Matches":
        return Matches(
            self.first[chosen], self.last[chosen], self.fillers[chosen], self.gaps[chosen]
        )

    @classmethod
    def unfilled(cls, first: Longs, last: Longs) -> "Matches":
        none = np.empty((len(first), 0, 2), dtype=np.int64)
        return cls(first, last, none, none)

    @classmethod
    def joined(cls, groups: Sequence["Matches"]) -> "Matches":
        """All of them in corpus order, the longer first of two that start together."""
        fillers = _stacked([group.fillers for group in groups])
        gaps = _stacked([group.gaps for group in groups])
        first = np.concatenate([group.first for group in groups])
        last = np.concatenate([group.last for group in groups])
        return cls(first, last, fillers, gaps)[np.lexsort((-last, first))]

    def phrases(self, index: Index) -> Counter[Phrase]:
        """How many of the matches are each sequence of tokens."""
        spans = zip(self.first.tolist(), self.last.tolist(), strict=True)
        return Counter(tuple(index.tokens[first : last + 1].tolist()) for first, last in spans)

    def outermost(self) -> "Matches":
        """Of matches in corpus order, those that do not lie within another."""
        reach = np.maximum.accumulate(np.concatenate([[-1], self.last]))[:-1]
        return self[self.last > reach]

    def overlap(self, first: Longs, last: Longs) -> Mask:
        """Whether each stretch shares a token with any of these, which are in corpus order."""
        reach = np.maximum.accumulate(np.concatenate([[-1], self.last]))
        return np.asarray(reach[np.searchsorted(self.first, last, side="right")] >= first)


def _stacked(groups: Sequence[Longs]) -> Longs:
    """Each group's stretches, filled up with -1 to the most that any match has."""
    most = max(group.shape[1] for group in groups)
    return np.concatenate(
        [np.pad(g, ((0, 0), (0, most - g.shape[1]), (0, 0)), constant_values=-1) for g in groups]
    )


class Lexicon:
    """Look-ups in an index's vocabulary. Each table is made when it is first needed."""

    def __init__(self, index: Index, language: str) -> None:
        self.index, self.language, self.grammar = index, language, grammar_of(language)
        self.tokens = index.tokens
        self.counts = index.ngrams.token_counts()
        self._inflections: dict[str, frozenset[int]] = {}
        self._by_reading: dict[str, frozenset[int]] = {}
        self._words: dict[int, tuple[str, ...]] = {}

    def ids(self, forms: Iterable[str]) -> frozenset[int]:
        spellings = (spelling for form in forms for spelling in self.index.spellings(form))
        return frozenset(self.index.ids.get(spelling, -1) for spelling in spellings) - {-1}

    def table(self, ids: Iterable[int]) -> Mask:
        """For each token id, whether it is one of these."""
        table = np.zeros(len(self.counts), dtype=bool)
        table[list(ids)] = True
        return table

    def among(self, forms: Iterable[str]) -> Mask:
        """For each token id, whether it is one of these words."""
        return self.table(self.ids(forms))

    def count(self, ids: Iterable[int]) -> int:
        return int(self.counts[list(ids)].sum())

    def positions(self, ids: Collection[int]) -> Longs:
        """Where any of these tokens stands, in corpus order."""
        if len(ids) > _MOST_LOOKED_UP:
            table, shards = self.table(ids), self.index.shards
            own = zip(shards.in_turn(), shards.starts, strict=False)
            return np.concatenate([np.flatnonzero(table[s["tokens"]]) + at for s, at in own])
        found = [self.index.ngrams.positions((token,)) for token in ids]
        return np.sort(np.concatenate([np.empty(0, dtype=np.int64), *found]))

    def at(self, positions: Longs) -> Longs:
        """The tokens at positions. The last token ends a sentence, and stands for all outside."""
        found: Longs = self.tokens[np.clip(positions, -1, len(self.tokens) - 1)]
        return found

    def inflections(self, form: str) -> frozenset[int]:
        """The tokens that are a form of a word, by the language's lemmas or the corpus's own."""
        if form not in self._inflections:
            own = self.ids([form])
            wanted = {form}.union(*map(self.index.lemmas_of, own))
            if is_english(self.language):
                own |= self.ids(other_forms(form, self.index.ids))
            else:
                wanted |= readings(form, self.language)
                own |= self.ids(past_forms(form, self.language))
            if self.language == "de" and form in self.grammar.prepositions:
                own |= self.ids([re.sub("s$", "'s", form)])
            self._inflections[form] = own.union(*(self._by_lemma.get(w, ()) for w in wanted))
        return self._inflections[form]

    def tokens_with(self, reading: str) -> frozenset[int]:
        """The tokens in which the locator sees a word with this reading, as "ice" in "ice-cold"."""
        if reading not in self._by_reading:
            if is_english(self.language):
                known = [
                    f for f in possible_forms(reading) if f in self.index.ids or f in self._by_word
                ]
                forms = {reading, *(form for form in known if reading in readings(form))}
                found = self.ids(forms)
            else:
                forms, found = {reading}, self.ids([reading]).union(self._by_lemma.get(reading, ()))
            self._by_reading[reading] = found.union(
                *(self._by_word.get(form, ()) for form in forms)
            )
        return self._by_reading[reading]

    def words(self, token: int) -> tuple[str, ...]:
        """A token's words, as the locator cuts them."""
        if token not in self._words:
            words = words_of(self.index.vocabulary[token], self.language)
            self._words[token] = tuple(word.form for word in words)
        return self._words[token]

    @cached_property
    def possessive_pronouns(self) -> Mask:
        return self.among(self.grammar.possessives or POSSESSIVES)

    @cached_property
    def possessive_nouns(self) -> Mask:
        words = self.index.vocabulary
        if function_words := self.grammar.function_words:
            return np.array([w.endswith("s") and w not in function_words for w in words])
        return np.array([word.endswith("'s") and word[:-2] not in CONTRACTED for word in words])

    @cached_property
    def compounds(self) -> Mask:
        """Which tokens may hold several of the locator's words."""
        return self.table(token for tokens in self._by_word.values() for token in tokens)

    @cached_property
    def _by_lemma(self) -> dict[str, list[int]]:
        """English forms are generated from their lemma instead, which is far quicker."""
        tokens = defaultdict(list)
        for token, word in enumerate(self.index.vocabulary[FIRST_WORD:], FIRST_WORD):
            for lemma in self.index.lemmas_of(token):
                tokens[lemma].append(token)
            if not is_english(self.language):
                for lemma in readings(word, self.language):
                    tokens[lemma].append(token)
        return tokens

    @cached_property
    def _by_word(self) -> dict[str, list[int]]:
        """The tokens that the locator cuts up or spells differently, by each of their words.

        Outside English a word's lemmas count too, so that "prit-il" is under "prendre".
        """
        tokens = defaultdict(list)
        for token, word in enumerate(self.index.vocabulary[FIRST_WORD:], FIRST_WORD):
            if not (word.isascii() and word.isalpha()):
                for form in self.words(token):
                    is_cut = form != word and not is_english(self.language)
                    for reading in readings(form, self.language) if is_cut else (form,):
                        tokens[reading].append(token)
        return tokens


def match_sequence(lexicon: Lexicon, steps: Sequence[Step]) -> Matches:
    """The matches in corpus order. Slots take as few words as they can."""
    letters = Counter(step.letter for step in steps if isinstance(step, Slot))
    # A letter that stands only once is a wildcard like any other.
    steps = [
        s._replace(written="*") if isinstance(s, Slot) and s.letter and letters[s.letter] < 2 else s
        for s in steps
    ]
    fixed = {at: step for at, step in enumerate(steps) if isinstance(step, FixedWord)}
    counts = {at: lexicon.count(step.ids) for at, step in fixed.items()}
    slots = {at: step for at, step in enumerate(steps) if isinstance(step, Slot)}
    rarest = min(counts, key=counts.__getitem__)
    anchors = lexicon.positions(fixed[rarest].ids)
    # In each row, step k takes the tokens from edges[k] up to edges[k + 1].
    edges = np.zeros((len(anchors), len(steps) + 1), dtype=np.int64)
    edges[:, rarest], edges[:, rarest + 1] = anchors, anchors + 1
    for at in range(rarest + 1, len(steps)):
        edges = _extended(lexicon, edges, steps, at, 1)
    for at in reversed(range(rarest)):
        edges = _extended(lexicon, edges, steps, at, -1)
    for at, step in fixed.items():
        if step.check:
            edges = edges[step.check(edges[:, at])]
    for (one, slot), (other, second) in combinations(slots.items(), 2):
        if slot.letter and slot.letter == second.letter:
            edges = edges[
                _same_words(lexicon, edges[:, one : one + 2], edges[:, other : other + 2])
            ]
    if slots:
        edges = _shortest(edges, min(counts), max(counts))
    filled = [at for at in range(len(steps)) if at in slots or fixed[at].is_open]
    fillers = np.empty((len(edges), len(filled), 2), dtype=np.int64)
    for number, at in enumerate(filled):
        first, last = edges[:, at], edges[:, at + 1] - 1
        fillers[:, number, 0] = first + (lexicon.at(first) == PAUSE)
        fillers[:, number, 1] = last - (lexicon.at(last) == PAUSE)
    # A noun phrase between the expression's words is no part of it, but "her" for "one's" is.
    gaps = fillers.copy()
    for number, at in enumerate(filled):
        own = slots.get(at)
        if not own or own.wildcard or own.only or not min(fixed) < at < max(fixed):
            gaps[:, number] = -1
        elif own.owner:
            first, last = fillers[:, number].T
            pronouns = lexicon.possessive_pronouns | lexicon.among(OWNERS)
            gaps[(first == last) & pronouns[lexicon.at(first)], number] = -1
    # The object for a "jdn." or "qn" at an edge is no part of the match, wherever it stands.
    objects = {at for at, slot in slots.items() if slot.names and not slot.owner}
    inner = [at for at in range(len(steps)) if at not in objects]
    return Matches(edges[:, inner[0]], edges[:, inner[-1] + 1] - 1, fillers, gaps)


def _extended(lexicon: Lexicon, edges: Longs, steps: Sequence[Step], at: int, way: int) -> Longs:
    """Partial matches with one more step: rightwards if `way` is 1, leftwards if it is -1."""
    step = steps[at]
    known, new = (at, at + 1) if way > 0 else (at + 1, at)
    nearest = edges[:, known] if way > 0 else edges[:, known] - 1
    if isinstance(step, Slot):
        positions = nearest[:, None] + way * np.arange(_MOST_TOKENS)
        is_outer = at in (0, len(steps) - 1)
        fitting = list(_fits(lexicon, step, positions, way, is_outer))
        if lexicon.language in GRAMMARS and not step.wildcard and (is_outer or step.owner):
            nominal = _is_nominal(lexicon, step, positions, way)
            fitting = [fits & nominal[:, length] for length, fits in enumerate(fitting)]
        elif step.pronouns and not step.only and at == len(steps) - 1:
            opens = _opens_object(lexicon, nearest)
            fitting = [fits & opens for fits in fitting]
    else:
        fitting = [lexicon.table(step.ids)[lexicon.at(nearest)]]
    grown = [edges[fits] for fits in fitting]
    for length, rows in enumerate(grown, 1):
        rows[:, new] = rows[:, known] + way * length
    edges = np.concatenate(grown)
    slots = [other for other in steps if isinstance(other, Slot)]
    if isinstance(step, Slot) and len(slots) > 2 and not any(slot.letter for slot in slots):
        # Ways of filling earlier slots that have come to the same place need not all go on.
        ends = np.where(edges > 0, edges, edges.max(axis=1, keepdims=True, initial=0))
        reached = np.stack([ends.min(axis=1), ends.max(axis=1)], axis=1)
        edges = edges[np.unique(reached, axis=0, return_index=True)[1]]
    return edges


def _fits(lexicon: Lexicon, slot: Slot, positions: Longs, way: int, outer: bool) -> Iterator[Mask]:
    """For each length from 1 up, whether that many of each row's tokens can fill the slot."""
    tokens = lexicon.at(positions)
    if slot.only:
        yield lexicon.among(slot.only)[tokens[:, 0]]
        return
    english, grammar = is_english(lexicon.language), lexicon.grammar
    articles = ARTICLES_AND_POSSESSIVES if english else grammar.articles | grammar.possessives
    determiners = lexicon.among(articles)
    breaks = lexicon.among(PREPOSITIONS | CONJUNCTIONS)
    # Only a wildcard between words may hold punctuation, as in "the more [I read,] the more".
    punctuated = slot.wildcard and not outer and not slot.owner
    for length in range(1, (_MOST_TOKENS if punctuated else _LONGEST_FILLER) + 1):
        filler = tokens[:, :length][:, ::way]
        words = (filler >= FIRST_WORD).sum(axis=1)
        fits = (filler != SENTENCE_END).all(axis=1) & (words >= 1) & (words <= _LONGEST_FILLER)
        if not punctuated:
            fits &= words == length
        if slot.owner and (english or lexicon.language in GRAMMARS):
            is_phrase = ~breaks[filler].any(axis=1)
            noun = lexicon.possessive_nouns[filler[:, -1]] & is_phrase
            fits &= noun | (lexicon.possessive_pronouns[filler[:, 0]] & (length == 1))
            if english and length > 1:
                rows = is_phrase & (filler[:, -1] == PAUSE) & (words == length - 1)
                last_word = length - 2 if way > 0 else 1
                fits[rows] = _are_plural_owners(lexicon, positions[rows, last_word])
        elif outer and way > 0 and not slot.letter:
            # A last slot does not stop at "the", unless nothing follows, as after "her".
            fits &= ~determiners[filler[:, -1]] | (tokens[:, length] < FIRST_WORD)
        yield fits


def _are_plural_owners(lexicon: Lexicon, positions: Longs) -> list[bool]:
    """Whether each word is written as "boys'" is. The index has that apostrophe as a pause."""
    index = lexicon.index

    def is_owner(position: int, token: int) -> bool:
        if not (index.vocabulary[token].endswith("s") and (use := index.occurrence(position, 1))):
            return False
        before, after = use.sentence[: use.span[1]], use.sentence[use.span[1] :]
        return bool(re.match(r"['’] \w", after)) and not _OPEN_QUOTATION.search(before)

    return list(map(is_owner, positions.tolist(), lexicon.at(positions).tolist()))


def _is_nominal(lexicon: Lexicon, slot: Slot, positions: Longs, way: int) -> Mask:
    """Outside English, whether a slot that reaches as far as each position holds a noun phrase.

    One that ends the pattern must begin with a determiner, a pronoun or a name, or after a
    preposition with any content word. One that begins the pattern must have a pronoun or a noun,
    and after it only adverbs, as in "[ihn nicht] im Stich lassen".
    """
    own, index = lexicon.grammar, lexicon.index
    tokens = lexicon.at(positions)
    capitals = index.capitals[np.clip(positions, 0, len(index.tokens) - 1)]
    is_content = ~lexicon.among(own.function_words)[tokens]
    is_nominal = lexicon.among(own.nominals)[tokens]
    nouns_have_capitals = lexicon.language == "de" and index.is_cased
    is_noun = is_content & (capitals | (not nouns_have_capitals))
    if slot.owner:
        is_owner = is_noun | lexicon.possessive_pronouns[tokens]
        return is_owner if way > 0 else np.broadcast_to(is_owner[:, :1], tokens.shape)
    if way > 0:
        is_bare = is_content & (capitals | slot.after_preposition)
        return np.broadcast_to((is_nominal | is_bare)[:, :1], tokens.shape)
    others = ~lexicon.among(own.adverbs)[tokens]
    return np.asarray((is_nominal | is_noun) & (np.cumsum(others, axis=1) == 1) & others)


def _opens_object(lexicon: Lexicon, positions: Longs) -> Mask:
    """Whether an object can begin at each position. Only English has a test of that."""
    if not is_english(lexicon.language):
        return np.ones(len(positions), dtype=bool)
    index, tokens = lexicon.index, lexicon.at(positions)
    openers = [t for t in np.unique(tokens).tolist() if can_open_object(index.vocabulary[t])]
    is_name = index.capitals[positions].astype(bool) & (tokens != index.ids.get("i"))
    return np.asarray(lexicon.table(openers)[tokens] | is_name)


def _same_words(lexicon: Lexicon, one: Longs, other: Longs) -> Mask:
    """Whether two stretches hold the same tokens, punctuation at their ends aside."""

    def trimmed(edges: Longs) -> Longs:
        start = edges[:, :1] + (lexicon.at(edges[:, :1]) == PAUSE)
        end = edges[:, 1:] - (lexicon.at(edges[:, 1:] - 1) == PAUSE)
        positions = start + np.arange(_MOST_TOKENS)
        return np.where(positions < end, lexicon.at(positions), -1)

    return np.asarray((trimmed(one) == trimmed(other)).all(axis=1))


def _shortest(edges: Longs, first_word: int, last_word: int) -> Longs:
    """Of matches that share their first or their last fixed word, the shortest."""
    for word in (first_word, last_word):
        edges = edges[np.argsort(edges[:, -1] - edges[:, 0], kind="stable")]
        edges = edges[np.unique(edges[:, word], return_index=True)[1]]
    return edges[np.argsort(edges[:, 0], kind="stable")]
