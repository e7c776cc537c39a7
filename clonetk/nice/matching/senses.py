"""Which word a token is where it stands: "Reden" or "reden", a form of "leaf" or of "leave".

The vocabulary says which tokens can be a word of an expression. `Senses.check` tests those of a
plain word, by the corpus's own lemma and tag, or in German by the capital.

`Senses.queried` does so for a query by part of a word, by lemma or by class. The corpus's lemma or
tag decides, or else a tagger, which reads only the sentences in which the rest of the pattern
stands. With no tagger, the word before tells a verb from a noun of the same form.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.core import UsageError, excerpt, track
from clonetk.corpus.arrays import FIRST_WORD, SENTENCE_END, Longs, Mask
from clonetk.nice.matching.sequences import Check, FixedWord, Lexicon
from clonetk.text.folding import folded
from clonetk.text.function_words import (
    ARTICLES_AND_POSSESSIVES,
    FUNCTION_WORDS,
    GRAMMARS,
    OBJECTS,
    OWNERS,
    SELVES,
)
from clonetk.text.languages import is_english
from clonetk.text.lemmas import (
    dictionary_form,
    headwords,
    knows_forms,
    past_forms,
    readings,
    spellings,
    word_classes,
)
from clonetk.text.patterns.notation import Query, fits
from clonetk.text.patterns.terms import words_of
from clonetk.text.tags import (
    TAG_SETS,
    TAGGERS,
    class_at,
    classes_of,
    german_class,
    lemma_at,
    parts_of,
    possible_classes,
)
from clonetk.text.tokens import normalise

_LOOK_BACK = 40
# In set phrases, one spelling or another gives these no capital: "recht haben", "heute abend".
_EITHER_CASE = re.compile(
    "abend|acht|angst|bange|bankrott|ernst|feind|freund|leid|mal|(?:vor|nach)?mittag|morgen|nacht"
    "|not|pleite|(?:un)?recht|schuld|weh"
)
_ENGLISH_FUNCTION_WORDS = FUNCTION_WORDS | OWNERS | OBJECTS | SELVES

_MOST_UNTAGGED = 0.2
"""Even a tagged corpus has no tag for a token that is only a part of one of its words."""
_MOST_UNKNOWN_TAGS = 0.05
_MOST_OF_ONE_FORM = 0.5
"""A spelling with more uses than this share of a verb's other forms is mostly another word."""
_FRENCH_SUBJECTS = "je tu il elle on ils elles qui"


class Senses:
    """Tests the tokens of an expression's words. Make one for a whole list: it keeps its tests."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self._index, self._language = lexicon, lexicon.index, lexicon.language
        self._function_words = lexicon.grammar.function_words or _ENGLISH_FUNCTION_WORDS
        # Each is made once, so that a caller can keep what it has counted with it.
        self._checks: dict[tuple[str, str], Check] = {}
        self._queried: dict[Query, FixedWord] = {}
        self.can_tell = self._index.is_annotated or lexicon.language == "de"

    def classes(self, expression: str) -> dict[str, str]:
        """NOUN or VERB for those of an expression's words whose class its spelling shows."""
        if not self.can_tell:
            return {}
        if self._language == "de":
            return self._german_classes(expression)
        first, second, *_ = [word.form for word in words_of(expression)] + ["", ""]
        has_object = second in ARTICLES_AND_POSSESSIVES and "VERB" in word_classes(first)
        return {first: "VERB"} if has_object and is_english(self._language) else {}

    def _german_classes(self, expression: str) -> dict[str, str]:
        words = words_of(expression, "de")
        written = [expression[word.start : word.end] for word in words]
        # Capitals throughout say nothing, unless the one word is a noun.
        if len(words) > 1 and not any(word.islower() for word in written):
            return {}
        classes = {}
        for at, (word, spelling) in enumerate(zip(words, written, strict=True)):
            # A list may begin each entry with a capital, and an adjective may have one in a name.
            if _EITHER_CASE.fullmatch(word.form):
                continue
            if spelling.istitle() and german_class(spelling) == "NN":
                classes[folded(word.form)] = "NOUN"
            elif at == len(words) - 1 and spelling.islower() and german_class(spelling)[:2] == "VV":
                classes.setdefault(folded(word.form), "VERB")
        return classes

    def check(self, form: str, classes: dict[str, str]) -> Check | None:
        """The test for a word's tokens, or None if all of them pass."""
        wanted = classes.get(folded(form), "")
        if not self.can_tell or (form in self._function_words and not wanted):
            return None
        return self._checks.setdefault((form, wanted), partial(self._agree, form, wanted))

    def _agree(self, form: str, wanted: str, positions: Longs) -> Mask:
        """Whether each of these tokens, which can be a form of a word, is one where it stands.

        The word as the expression spells it always is, unless it must be a German noun.
        """
        agrees = np.ones(len(positions), dtype=bool)
        is_same = np.isin(self.lexicon.at(positions), list(self.lexicon.ids([form])))
        untagged = agrees.copy()
        if self._index.is_annotated:
            tags = self._index.classes_at(positions)
            untagged = np.asarray(tags == "")
            agrees &= untagged | (tags == wanted) | (not wanted)
        if wanted and self._language == "de":
            agrees[untagged] = self._has_its_case(wanted, positions[untagged])
        if wanted == "VERB":
            agrees |= is_same
        if self._index.is_lemmatised:
            agrees &= is_same | self._has_its_lemma(form, positions)
        return agrees

    def _has_its_lemma(self, form: str, positions: Longs) -> Mask:
        given = (own for token in self.lexicon.ids([form]) for own in self._index.lemmas_of(token))
        lemmas = readings(form, self._language).union(*map(parts_of, given))
        wanted = {"", *(folded(spelling) for lemma in lemmas for spelling in spellings(lemma))}
        found = (parts_of(folded(lemma)) for lemma in self._index.lemmas_at(positions))
        return np.array([not wanted.isdisjoint(each) for each in found], dtype=bool)

    def _has_its_case(self, wanted: str, positions: Longs) -> Mask:
        """A sentence that is so far all in lower case, or all in capitals, says nothing."""
        before = np.maximum(positions[:, None] - np.arange(1, _LOOK_BACK), -1)
        tokens = self.lexicon.at(before)
        is_word = (tokens >= FIRST_WORD) & (np.cumsum(tokens == SENTENCE_END, axis=1) == 0)
        earlier, own = self._index.capitals[before], self._index.capitals[positions]
        if wanted == "NOUN":
            return np.asarray(own | ~(is_word & earlier).any(axis=1))
        return np.asarray(~own | ~is_word[:, 0] | ~(is_word & ~earlier).any(axis=1))

    def queried(self, query: Query) -> FixedWord:
        """The tokens that may fit a query, with their test."""
        if query not in self._queried:
            vocabulary = self._index.vocabulary
            ids = frozenset(range(FIRST_WORD, len(vocabulary)))
            checks: list[Check] = []
            if query.tag:
                checks.append(self._tag_check(query.tag))
            if query.lemma:
                ids = self._forms_of(query.lemma)
                checks.append(partial(self._has_lemma, query.lemma, ids))
            if query.upos:
                checks.append(self._class_check(frozenset(query.upos)))
            if query.word:
                # The index has "qu'" as "que", and may spell a word in another way.
                cuts = (self._index.forms(word) for word in query.word if "*" not in word)
                words = (*query.word, *(forms[0] for forms in cuts if len(forms) == 1))
                fitting = (t for t in ids if fits(words, vocabulary[t], self._language))
                ids = ids.intersection(self.lexicon.ids(words)).union(fitting)
            check = partial(_passes_all, checks) if checks else None
            self._queried[query] = FixedWord(ids, check, is_open=not query.headword)
        return self._queried[query]

    def _forms_of(self, lemmas: tuple[str, ...]) -> frozenset[int]:
        """The tokens that have one of the lemmas somewhere in the corpus, or by the dictionary."""
        index, language, lexicon = self._index, self._language, self.lexicon
        is_lemmatised = self._index.is_lemmatised
        if not (is_lemmatised or knows_forms(language)):
            cause = f"the corpus gives no lemmas, and there are none for its language ({language})"
            raise UsageError(cause, "Check --language, or list the forms as choices (a/b).")
        tokens = range(FIRST_WORD, len(index.vocabulary))
        near = set(tokens if any("*" in lemma for lemma in lemmas) else ())
        for lemma in map(partial(normalise, language=language), lemmas):
            near |= lexicon.tokens_with(lemma) | lexicon.inflections(lemma)
        own = (t for t in tokens if is_lemmatised and self._any(lemmas, *index.lemmas_of(t)))
        past = lexicon.ids(form for lemma in lemmas for form in past_forms(lemma, language))
        listed = (t for t in near if is_lemmatised or self._any(lemmas, *self._headwords(t)))
        return past.union(own, listed)

    def _any(self, choices: tuple[str, ...], *lemmas: str) -> bool:
        return any(fits(choices, one, self._language) for own in lemmas for one in parts_of(own))

    def _headwords(self, token: int) -> frozenset[str]:
        return headwords(self._index.vocabulary[token], self._language)

    def _has_lemma(self, lemmas: tuple[str, ...], ids: frozenset[int], positions: Longs) -> Mask:
        """A form of several lemmas, as "left" is, counts unless the tagger says it is another's."""
        found = np.ones(len(positions), dtype=bool)
        unknown = np.arange(len(positions))
        if self._index.is_lemmatised:
            given = self._index.lemmas_at(positions)
            found = np.isin(given, [each for each in set(given) if self._any(lemmas, each)])
            unknown = np.flatnonzero(given == "")
        tokens = self.lexicon.at(positions[unknown])
        options = {token: self._headwords(token) for token in np.unique(tokens).tolist()}
        others = {t: {w for w in own if not self._any(lemmas, w)} for t, own in options.items()}
        if self._index.is_lemmatised:
            found[unknown] = np.isin(tokens, [t for t in options if options[t] != others[t]])
        if self._language in TAGGERS:
            unsure = np.isin(tokens, [t for t in options if others[t] and options[t] != others[t]])
            chosen = self._by_tagger(lemma_at, positions[unknown[unsure]])
            pairs = zip(chosen, tokens[unsure].tolist(), strict=True)
            found[unknown[unsure]] = [folded(lemma) not in others[token] for lemma, token in pairs]
        elif self._language in GRAMMARS:
            found[unknown] &= self._by_word_before(lemmas, ids, positions[unknown])
        return found

    def _by_word_before(self, lemmas: tuple[str, ...], ids: frozenset[int], at: Longs) -> Mask:
        """Tells "il porte" from "la porte". The dictionary gives only one of the two lemmas."""
        lexicon, words, language = self.lexicon, self._index.vocabulary, self._language
        tokens, before = lexicon.at(at), lexicon.at(at - 1)
        after_article, after_pronoun, after_auxiliary = (cue[before] for cue in self._cues)
        usual = {token: dictionary_form(words[token], language) for token in ids}
        sure = lexicon.count(token for token in ids if self._any(lemmas, usual[token]))
        is_infinitive = re.compile(f".+(?:{lexicon.grammar.infinitive})").fullmatch
        found = np.ones(len(at), dtype=bool)
        for token in np.unique(tokens).tolist():
            word, lemma, own = words[token], usual[token], tokens == token
            if "-" in word:  # "porte-t-il"
                continue
            if lemma != word and is_infinitive(lemma):  # "été", which is a noun after an article
                found[own] = self._any(lemmas, lemma) | self._any(lemmas, word) & after_article[own]
            elif not self._any(lemmas, lemma, word):  # "porte", for "porter"
                is_likely = lexicon.counts[token] <= _MOST_OF_ONE_FORM * sure
                found[own] = (after_pronoun | after_auxiliary | is_likely & ~after_article)[own]
            elif any(map(is_infinitive, self._headwords(token) - {folded(lemma), folded(word)})):
                found[own] = ~after_pronoun[own]
        return found

    @cached_property
    def _cues(self) -> list[Mask]:
        """The articles, with other words before nouns; a verb's pronouns; and the auxiliaries."""
        lexicon, grammar = self.lexicon, self.lexicon.grammar
        articles = lexicon.ids(grammar.articles | grammar.prepositions | grammar.possessives)
        subjects = _FRENCH_SUBJECTS.split() if self._language == "fr" else ()
        pronouns = lexicon.ids([*subjects, *grammar.clitics, *grammar.negations]) - articles
        verbs = frozenset().union(*map(lexicon.inflections, grammar.auxiliaries)) - articles
        return list(map(lexicon.table, (articles, pronouns, verbs)))

    def _tag_check(self, tags: tuple[str, ...]) -> Check:
        if not (wanted := [name for name in self._tags if fits(tags, name)]):
            cause = f"the corpus has no tag {excerpt('|'.join(tags))}"
            raise UsageError(cause, self._own_tags() if self._tags else "Use [upos=...].")
        if self._is_partly_untagged:
            raise UsageError("a part of the corpus has no tags", "Search the parts one by one.")
        return lambda positions: _have_any(self._index.tags_at(positions), wanted)

    def _class_check(self, wanted: frozenset[str]) -> Check:
        if self._is_partly_untagged and self._language not in TAGGERS:
            lacking = "a part of the corpus" if self._tags else "the corpus"
            cause = f"{lacking} has no tags, and there are taggers only for English and German"
            raise UsageError(cause, "Check --language, or tag the corpus and give it as CoNLL-U.")

        def unknown(tag_set: str) -> int:
            return sum(n for name, n in self._tags.items() if not classes_of(name, tag_set))

        tag_set = min(TAG_SETS, key=unknown)
        if unknown(tag_set) > _MOST_UNKNOWN_TAGS * self._tags.total():
            cause = f"[upos=...] needs tags of one of the sets {', '.join(TAG_SETS)}"
            raise UsageError(cause, self._own_tags())
        fitting = [name for name in self._tags if classes_of(name, tag_set) & wanted]
        for name in fitting:
            if not (classes := classes_of(name, tag_set)) <= wanted:
                cause = f"the corpus's tag {name} stands for both {' and '.join(sorted(classes))}"
                raise UsageError(cause, f"Write [upos={'|'.join(sorted(classes))}], or [tag=...].")
        return partial(self._has_class, wanted, fitting)

    def _has_class(self, wanted: frozenset[str], tags: list[str], positions: Longs) -> Mask:
        given = self._index.tags_at(positions)
        found = _have_any(given, tags)
        if self._language in TAGGERS:
            untagged = np.flatnonzero((given == "") | (given == "_"))
            tokens, words = self.lexicon.at(positions[untagged]), self._index.vocabulary
            distinct = track(np.unique(tokens).tolist(), "looking words up")
            classes = {token: possible_classes(words[token], self._language) for token in distinct}
            found[untagged] = np.isin(tokens, [t for t, own in classes.items() if own & wanted])
            unsure = np.isin(tokens, [t for t, own in classes.items() if own - wanted])
            rows = untagged[unsure & found[untagged]]
            found[rows] = [name in wanted for name in self._by_tagger(class_at, positions[rows])]
        return found

    def _by_tagger(self, read: Callable[[str, int, str], str], positions: Longs) -> list[str]:
        found = {}
        for position in track(np.unique(positions).tolist(), "tagging"):
            use = self._index.occurrence(position, 1)
            assert use
            found[position] = read(use.sentence, use.span[0], self._language)
        return [found[position] for position in positions.tolist()]

    @cached_property
    def _tags(self) -> Counter[str]:
        """How many words have each of the corpus's own tags."""
        counts: Counter[str] = Counter()
        for tags, count in self._index.shards.tag_counts().items():
            counts.update(dict.fromkeys(parts_of(tags), count))
        del counts[""], counts["_"]
        return counts

    @property
    def _is_partly_untagged(self) -> bool:
        return self._tags.total() < (1 - _MOST_UNTAGGED) * self._index.word_count

    def _own_tags(self) -> str:
        commonest = ", ".join(name for name, _ in self._tags.most_common(12))
        return f"[tag=...] takes the corpus's own tags, of which the commonest are {commonest}."


def _have_any(given: NDArray[Any], tags: list[str]) -> Mask:
    return np.isin(given, [each for each in set(given) if set(parts_of(each)).intersection(tags)])


def _passes_all(checks: list[Check], positions: Longs) -> Mask:
    passes = np.ones(len(positions), dtype=bool)
    for check in checks:
        passes[passes] = check(positions[passes])
    return passes
