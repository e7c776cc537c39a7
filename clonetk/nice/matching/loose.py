"""Interrupted and passive uses: the index proposes stretches, and the locator judges them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Longs
from clonetk.nice.matching.senses import Senses
from clonetk.nice.matching.sequences import Lexicon, Matches
from clonetk.text.lemmas import readings
from clonetk.text.patterns.locate import (
    best_match,
    cost_limit,
    extent,
    inserted,
    keeps_its_phrases,
    widest_gap,
)
from clonetk.text.patterns.notation import Slot, Variant
from clonetk.text.patterns.terms import Order, Pattern, PatternTerm, Word, words_of

# Tokens on each side of a stretch, for the idiom's optional words at its ends.
_MARGIN = 2
_SHORTEST_COMPOUND = 7
_LONGEST_STRETCH = 200
# More than any stretch's length, so that its start and length make one number.
_KEY_BASE = 1024

# "lui avait-il pas tendu"
_CLITIC_REACH = 4


class _Found(NamedTuple):
    """A match's first and last position, and those of each of its fillers and gaps."""

    span: tuple[int, int]
    fillers: list[tuple[int, int]]
    gaps: list[tuple[int, int]]


def can_vary(pattern: Pattern, variants: Sequence[Variant]) -> bool:
    """Whether an idiom may be interrupted or reordered. A frame such as "from X to Y" may not,
    nor may a pattern with a class of words, which many a word nearby would fit.
    """
    slots = [part for variant in variants for part in variant if isinstance(part, Slot)]
    if any(slot.query and (slot.query.upos or slot.query.tag) for slot in slots):
        return False
    letters = [slot.letter for slot in slots if slot.letter]
    if len(letters) > len(set(letters)) * len(variants) or any(slot.only for slot in slots):
        return False
    if not pattern.orders or len(pattern.orders[0].terms) < 2:
        return False
    return pattern.verbal or not any(slot.wildcard and not slot.query for slot in slots)


def match_loosely(
    senses: Senses, pattern: Pattern, known: Matches, classes: dict[str, str]
) -> Matches:
    """The matches that the locator finds, apart from those that overlap `known` ones."""
    lexicon, terms = senses.lexicon, pattern.orders[0].terms
    # Only the last order may have other terms: the two parts of a separable verb.
    term_tokens = _term_tokens(lexicon, pattern.orders[-1].terms) | _term_tokens(lexicon, terms)
    for term in terms:
        term_tokens[term.form] |= senses.queried(term.query).ids if term.query else frozenset()
    aliases = _aliases(lexicon, pattern)
    for token, form in aliases.items():
        term_tokens[form] |= {token}
    renamed = {lexicon.index.vocabulary[token]: form for token, form in aliases.items()}
    limit = cost_limit(pattern)
    stretches = np.concatenate([_stretches(lexicon, o, term_tokens, limit) for o in pattern.orders])
    merged = _merged(stretches[~known.overlap(stretches[:, 0], stretches[:, 1])])
    others = _other_senses(senses, classes, term_tokens, merged) if senses.can_tell else set()
    found: list[_Found] = []
    for first, last in merged:
        words = _renamed(_words(lexicon, first, last), renamed)
        # No word of the idiom is spelled so.
        words = [w._replace(form="?") if w.start in others else w for w in words]
        # The margins of two stretches may hold the same words.
        reached = found[-1].span[1] if found else -1
        located = _located(lexicon, pattern, renamed, words)
        found += sorted(match for match in located if match.span[0] > reached)
    spans = np.array([match.span for match in found], dtype=np.int64).reshape(-1, 2)
    slots = sum(term.slot + _is_open(term) for term in terms)
    fillers = _padded([match.fillers for match in found], slots)
    gaps = _padded([match.gaps for match in found], max((len(m.gaps) for m in found), default=0))
    matches = Matches(spans[:, 0], spans[:, 1], fillers, gaps)
    return matches[~known.overlap(matches.first, matches.last)]


def _padded(rows: list[list[tuple[int, int]]], size: int) -> Longs:
    filled = [row + [(-1, -1)] * (size - len(row)) for row in rows]
    return np.array(filled, dtype=np.int64).reshape(len(rows), size, 2)


def _other_senses(
    senses: Senses,
    classes: dict[str, str],
    term_tokens: dict[str, frozenset[int]],
    stretches: list[list[int]],
) -> set[int]:
    """The positions in some stretches at which a word only looks like one of the idiom's."""
    around = [at for first, last in stretches for at in range(first - _MARGIN, last + _MARGIN + 1)]
    lexicon, positions = senses.lexicon, np.array(around, dtype=np.int64)
    tokens = lexicon.at(positions)
    right, wrong = set(), set()
    for form, ids in term_tokens.items():
        own = positions[lexicon.table(ids & lexicon.inflections(form))[tokens]]
        check = senses.check(form, classes)
        agrees = check(own) if check else np.ones(len(own), dtype=bool)
        right.update(own[agrees].tolist())
        wrong.update(own[~agrees].tolist())
    return wrong - right


def _term_tokens(lexicon: Lexicon, terms: Sequence[PatternTerm]) -> dict[str, frozenset[int]]:
    """For each term's form, the tokens of which one must be there."""
    term_tokens: dict[str, frozenset[int]] = {}
    # "onboard" stands for both words of "on board".
    solid = [one.form + other.form for one, other in pairwise(terms)]
    for at, term in enumerate(terms):
        wanted = term.readings.union(solid[max(at - 1, 0) : at + 1])
        found = term_tokens.get(term.form, frozenset()).union(*map(lexicon.tokens_with, wanted))
        term_tokens[term.form] = found.union(_split_compounds(lexicon, term.form))
    return term_tokens


def _aliases(lexicon: Lexicon, pattern: Pattern) -> dict[int, str]:
    """The tokens that are a form of a term only by the corpus's own lemmas, with that term."""
    index, aliases = lexicon.index, {}
    for term in pattern.orders[0].terms:
        wanted = term.readings.union(*map(index.lemmas_of, lexicon.ids([term.form])))
        for token in lexicon.inflections(term.form):
            known = readings(index.vocabulary[token], pattern.language)
            if wanted.intersection(index.lemmas_of(token)) and known.isdisjoint(term.readings):
                aliases[token] = term.form
    return aliases


def _renamed(words: list[Word], renamed: dict[str, str]) -> list[Word]:
    return [w._replace(form=renamed[w.form]) if w.form in renamed else w for w in words]


def _split_compounds(lexicon: Lexicon, form: str) -> Iterator[int]:
    """The first token of "goal posts", if the corpus writes "goalposts" so."""
    for cut in range(3, len(form) - 2) if len(form) >= _SHORTEST_COMPOUND else ():
        pair = lexicon.index.encode((form[:cut], form[cut:]))
        if min(pair) >= 0 and len(lexicon.index.ngrams.positions(pair)):
            yield pair[0]


def _stretches(
    lexicon: Lexicon, order: Order, term_tokens: dict[str, frozenset[int]], limit: float
) -> Longs:
    """The first and last position of each stretch that has the terms in order, and near enough."""
    ids = [term_tokens[term.form] for term in order.terms]
    rarest = min(range(len(ids)), key=lambda at: lexicon.count(ids[at]))
    anchors = lexicon.positions(ids[rarest])
    rows = np.stack([anchors, anchors], axis=1)
    for at in (*range(rarest + 1, len(ids)), *reversed(range(rarest))):
        if not len(rows):
            break
        side, way = (1, 1) if at > rarest else (0, -1)
        gap = widest_gap(order, at if at > rarest else at + 1, limit)
        # Punctuation is a token too, and one token may hold two terms.
        positions = rows[:, side, None] + way * np.arange(2 * gap + 3)
        tokens = lexicon.at(positions)
        fits = lexicon.table(ids[at])[tokens]
        if order.terms[at].form == order.terms[at - way].form:
            fits[:, 0] &= lexicon.compounds[tokens[:, 0]]
        fits &= np.cumsum(tokens == SENTENCE_END, axis=1) == 0
        fits &= np.cumsum(tokens >= FIRST_WORD, axis=1) <= gap + 2
        kept, offsets = np.nonzero(fits)
        rows = rows[kept]
        rows[:, side] = positions[kept, offsets]
        rows = rows[
            np.unique(rows[:, 0] * _KEY_BASE + rows[:, 1] - rows[:, 0], return_index=True)[1]
        ]
    return rows


def _merged(stretches: Longs) -> list[list[int]]:
    """Stretches in corpus order, with those that overlap made one."""
    merged: list[list[int]] = []
    for first, last in sorted(stretches.tolist()):
        if merged and first <= merged[-1][1] and last - merged[-1][0] < _LONGEST_STRETCH:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged


def _located(
    lexicon: Lexicon, pattern: Pattern, renamed: dict[str, str], stretch: list[Word]
) -> Iterator[_Found]:
    """Each match among the words of a stretch."""
    limit = cost_limit(pattern)
    pending = [stretch]
    while pending:
        words = pending.pop()
        if not (found := best_match(words, pattern, limit)):
            continue
        order, match = found
        start, end = extent(words, pattern, order, match)
        pending += [s for s in (words[:start], words[end:]) if len(s) >= len(order.terms)]
        span = (words[start].start, words[end - 1].start)
        is_whole = not _cuts_compound(lexicon, words, start, end)
        if not (is_whole and keeps_its_phrases(words, pattern, order, match)):
            continue
        if pattern.clitics and not _has_its_object(lexicon, pattern, *span):
            continue
        if any(word.before != " " for word in words[start + 1 : end]):
            # It must still be a match with its punctuation as written.
            written = _renamed(_written_words(lexicon, *span), renamed)
            if not best_match(written, pattern, limit):
                continue
        ends = [start, *(after for _, after in match.places)]
        before = {
            term.form: words[ends[k] : match.places[k][0]]
            for k, term in enumerate(order.terms)
            if k != order.verb
        }
        own = {t.form: words[slice(*at)] for t, at in zip(order.terms, match.places, strict=True)}
        fillers = []
        for term in pattern.orders[0].terms:
            fillers += [before.get(term.form)] * term.slot + [own.get(term.form)] * _is_open(term)
        filled = [(each[0].start, each[-1].start) if each else (-1, -1) for each in fillers]
        yield _Found(span, filled, _gaps(words, range(start, end), inserted(words, order, match)))


def _is_open(term: PatternTerm) -> bool:
    return term.query is not None and not term.query.headword


def _gaps(words: Sequence[Word], match: range, others: list[int]) -> list[tuple[int, int]]:
    """The first and last position of each run of tokens that hold none of the idiom's words."""
    own = sorted({words[at].start for at in match if at not in others})
    rest = [words[at].start for at in others]
    runs = ([at for at in rest if before < at < after] for before, after in pairwise(own))
    return [(min(run), max(run)) for run in runs if run]


def _has_its_object(lexicon: Lexicon, pattern: Pattern, first: int, last: int) -> bool:
    """Whether the last preposition of "avoir peur de qc" is there, or else a pronoun for it."""

    def forms(positions: range) -> set[str]:
        tokens = takewhile(lambda token: token >= FIRST_WORD, lexicon.at(np.array(positions)))
        return {form for token in tokens for form in lexicon.words(int(token))}

    if not forms(range(last, last + _MARGIN + 1)).isdisjoint(pattern.after):
        return True
    near = forms(range(first, last + 1)) | forms(range(first, first - _CLITIC_REACH - 1, -1))
    near -= {term.form for term in pattern.orders[0].terms}
    # Spanish and Italian write the pronoun onto an infinitive or a gerund: "darle la lata".
    verb = lexicon.index.vocabulary[lexicon.tokens[first]]
    endings = tuple(stem + clitic for stem in ("r", "ndo") for clitic in pattern.clitics)
    is_joined = pattern.language in ("es", "it") and verb.endswith(endings)
    return is_joined or not near.isdisjoint(pattern.clitics)


def _cuts_compound(lexicon: Lexicon, words: Sequence[Word], start: int, end: int) -> bool:
    """Whether a match of several tokens takes only part of one, as in "on the card[-table]"."""
    return words[start].start != words[end - 1].start and any(
        0 < at < len(words)
        and words[at - 1].start == words[at].start
        and "-" in lexicon.index.vocabulary[lexicon.tokens[words[at].start]]
        for at in (start, end)
    )


def _words(lexicon: Lexicon, first: int, last: int) -> list[Word]:
    """The words of a stretch and its margins. `start` and `end` hold their token's position."""
    words: list[Word] = []
    begin, before = max(first - _MARGIN, 0), " "
    for position, token in enumerate(lexicon.tokens[begin : last + _MARGIN + 1].tolist(), begin):
        if token == SENTENCE_END and position > last:
            break
        if token == SENTENCE_END:
            words.clear()
        elif token == PAUSE:
            # The index does not say which mark it is. A quote, which costs nothing, stands in.
            before = '"'
        else:
            for form in lexicon.words(token):
                words.append(Word(form, position, position, before))
                before = " "
    return words


def _written_words(lexicon: Lexicon, first: int, last: int) -> list[Word]:
    found = lexicon.index.occurrence(first, last - first + 1)
    return words_of(found.sentence[slice(*found.span)], lexicon.language) if found else []
