"""The one way in which commands look an expression up in an index."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import regex

from clonetk.corpus.arrays import PAUSE
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Entry, entry_named
from clonetk.nice.matching.loose import can_vary, match_loosely
from clonetk.nice.matching.senses import Senses
from clonetk.nice.matching.sequences import FixedWord, Lexicon, Matches, Step, match_sequence
from clonetk.text.function_words import grammar_of
from clonetk.text.languages import UNDETERMINED
from clonetk.text.lemmas import other_persons
from clonetk.text.patterns.notation import (
    Parts,
    Slot,
    Text,
    Variant,
    is_plain,
    parse,
    places_in,
    variants,
)
from clonetk.text.patterns.terms import LONGEST_IDIOM, narrowed, pattern_of, wordings, words_of
from clonetk.text.tokens import has_unspaced

Strictness = Literal["exact", "inflect", "loose"]

_MARK = regex.compile(r"[^\p{L}\p{M}\p{N}'’]")


class Matcher:
    """Finds expressions in an index. Make one for a whole list, since it keeps its tables.

    `language` gives the lemmas, and is the index's by default. Where neither is known, the only
    lemmas are those that the corpus brought.
    """

    def __init__(
        self, index: Index, strictness: Strictness = "exact", language: str | None = None
    ) -> None:
        self._index = index
        self._strictness = strictness
        self._lexicon = Lexicon(index, language or index.language or UNDETERMINED)
        self._senses = Senses(self._lexicon)

    def matches(self, entry: Entry) -> Matches:
        """An expression's matches in corpus order. `len` of them is its count.

        A pooled entry matches its listed forms under any name, and a mined frame any inflection.
        """
        if entry.aliases:
            names = (entry._replace(aliases=()), *entry.aliases)
            return Matches.joined([self.matches(name) for name in names[::-1]]).outermost()
        text = entry.record["expression"]
        exact = self._strictness == "exact" and not entry.is_frame
        if entry.pooled and not entry.is_frame:
            groups = [self._as_written(form) for form in entry.pooled]
            if not exact and (named := entry_named(text)):
                groups.append(self.matches(named))
            return Matches.joined(groups[::-1]).outermost()
        if exact and is_plain(entry.parts):
            return self._as_written(text)
        language = self._lexicon.language
        texts = [text] if exact or entry.pooled else wordings(text, language)
        readings = [entry.parts or (Text(text),), *map(parse, texts[1:])]
        classes = {} if exact else self._senses.classes(text)
        groups = [group for parts in readings for group in self._variants(parts, exact, classes)]
        if has_unspaced(text) and not entry.parts:
            groups.append(self._as_written(text))
        found = Matches.joined(groups).outermost()
        if entry.is_frame and text.split(" ").count("X") > 1:
            # Mining lists the words that make such a frame an expression, and not mere grammar.
            listed = Matches.joined([self._as_written(form) for form in entry.pooled])
            return found[np.isin(found.first, listed.first)]
        if self._strictness == "loose" and len(words_of(text)) <= LONGEST_IDIOM:
            spelled_out = [narrowed(v, language) for parts in readings for v in variants(parts)]
            for pattern in (pattern_of(wording, language) for wording in reversed(texts)):
                if can_vary(pattern, spelled_out):
                    more = match_loosely(self._senses, pattern, found, classes)
                    found = Matches.joined([found, more])
        return found

    def matches_of(self, pattern: str) -> Matches:
        """The same for a pattern that needs no checking, and has no record."""
        return self.matches(Entry({"expression": pattern}, (), "", parse(pattern)))

    def places(self, entry: Entry) -> list[FixedWord]:
        """What may stand in each of an expression's places. Slots and choices leave none fixed."""
        text, lexicon = entry.record["expression"], self._lexicon
        if self._strictness == "exact" and is_plain(entry.parts):
            return [FixedWord(lexicon.ids([form])) for form in self._index.forms(text)]
        if self._strictness == "exact" and entry.pooled and not entry.is_frame:
            pooled = list(map(self._index.forms, entry.pooled))
            if not _are_aligned(pooled):
                return []
            return [FixedWord(lexicon.ids(words)) for words in zip(*pooled, strict=True)]
        parts = narrowed(entry.parts, lexicon.language)
        words = tuple(p for p in parts if isinstance(p, Text) or (isinstance(p, Slot) and p.query))
        queries = [word.query for word in words if isinstance(word, Slot) and word.query]
        # To count a class of words, all of an untagged corpus would have to be tagged.
        is_countable = self._index.is_annotated or not any(query.upos for query in queries)
        if self._strictness != "loose" and len(words) == len(parts) and is_countable:
            exact = self._strictness == "exact"
            classes = {} if exact else self._senses.classes(text)
            steps = self._steps(words if queries else (Text(text),), exact, classes)
            return [step for step in steps if isinstance(step, FixedWord)]
        return []

    def _variants(self, parts: Parts, exact: bool, classes: dict[str, str]) -> list[Matches]:
        """The matches of each way of making the choices, with a slot's fillers in one column."""
        spelled_out = [narrowed(variant, self._lexicon.language) for variant in variants(parts)]
        filled = [
            [place for place, part in zip(places, own, strict=True) if _is_open(part, own, exact)]
            for places, own in zip(places_in(parts), spelled_out, strict=True)
        ]
        columns = sorted(set().union(*filled))
        groups = []
        for variant, places in zip(spelled_out, filled, strict=True):
            found = match_sequence(self._lexicon, self._steps(variant, exact, classes))
            fillers = np.full((len(found), len(columns), 2), -1)
            fillers[:, list(map(columns.index, places))] = found.fillers
            groups.append(replace(found, fillers=fillers))
        return groups

    def _as_written(self, text: str) -> Matches:
        groups = []
        for forms in self._index.tokenisations(text):
            first = self._index.ngrams.positions(self._index.encode(forms))
            groups.append(Matches.unfilled(first, first + len(forms) - 1))
        return groups[0] if len(groups) == 1 else Matches.joined(groups).outermost()

    def _steps(self, variant: Variant, exact: bool, classes: dict[str, str]) -> list[Step]:
        lexicon, language = self._lexicon, self._lexicon.language
        pause = FixedWord(frozenset([PAUSE]))
        steps: list[Step] = []
        for part, following in zip(variant, (*variant[1:], None), strict=True):
            if isinstance(part, Slot) and part.query:
                steps.append(self._senses.queried(part.query))
                continue
            if isinstance(part, Slot) and _is_open(part, variant, exact):
                steps.append(part)
                continue
            if steps and steps[-1] != pause and _MARK.match(part.written):
                steps.append(pause)
            forms = self._index.forms(part.written)
            is_before_noun_phrase = isinstance(following, Slot) and not (
                following.wildcard or (following.is_spelled and exact)
            )
            for at, form in enumerate(forms, 1):
                # "sa" may be any possessive, and the "à" of "à qn" joined to an article.
                others: set[str] = set()
                if not exact and (following or at < len(forms)):
                    others |= other_persons(form, language)
                if at == len(forms) and is_before_noun_phrase:
                    others.update(grammar_of(language).fused.get(form, ()))
                ids = lexicon.ids([form, *others])
                if exact:
                    steps.append(FixedWord(ids))
                else:
                    check = self._senses.check(form, classes)
                    steps.append(FixedWord(ids | lexicon.inflections(form), check))
            if forms and _MARK.match(part.written[-1]):
                steps.append(pause)
        return steps[:-1] if steps[-1] == pause else steps


def _is_open(part: Text | Slot, variant: Variant, exact: bool) -> bool:
    """Whether a part has a filler. "something" alone can only mean the word."""
    if isinstance(part, Text) or part.query:
        return isinstance(part, Slot) and not (part.query and part.query.headword)
    is_alone = not any(isinstance(other, Text) or other.query for other in variant)
    return not (part.is_spelled and (exact or is_alone))


def _are_aligned(forms: Sequence[tuple[str, ...]]) -> bool:
    """Whether forms differ only in the words that stand in each place, and not in their order."""
    firsts = {(word, form.index(word)) for form in forms for word in form}
    return len(set(map(len, forms))) == 1 and len(firsts) == len(dict(firsts))
