"""`evaluate --gold`: PARSEME's measures of one tagged file against another.

They are those of Savary et al. (2017) and Ramisch et al. (2018). An expression is the set of its
words' places, so it may have gaps and share words with another.
"""

import os
from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import compress, zip_longest

from clonetk.core import DataError, digest, excerpt, signature
from clonetk.core.files import PathLike, Paths, open_inputs
from clonetk.idioms.formats import tagged_sentences
from clonetk.idioms.formats.tagged import Sentence, are_annotated
from clonetk.idioms.settings import DatasetOptions, TagGaps
from clonetk.idioms.tagging.features import lemma_key
from clonetk.records import extended
from clonetk.records.schemas.expressions import SpanScoreRecord
from clonetk.text.languages import UNDETERMINED, language_code, language_of

_SAME_FIX = "Both need the same sentences and tokens, which `clonetk tag --fill GOLD` keeps."
Expressions = Set[frozenset[int]]
"""Those of one sentence."""


def evaluate_tags(
    predicted: PathLike,
    gold: PathLike,
    *,
    seen: Paths = None,
    language: str | None = None,
    tags_column: str | None = None,
    tag_gaps: TagGaps = None,
) -> SpanScoreRecord:
    """Score a .cupt or BIO file against the `gold` one. Categories are ignored.

    An expression is unseen if the files `seen` mark none with the same lemmas, in any order.
    `language` is that of the lemmas, for files that have none.
    """
    options = DatasetOptions(tags_column=tags_column, tag_gaps=tag_gaps)
    rights, guesses = _read(gold, options), _read(predicted, options)
    for pair in zip_longest(rights, guesses):
        _require_same_words(*pair)
    if guesses and all(each.is_blank for each in guesses):
        cause = "it is a blind file, with _ for every tag"
        raise DataError(cause, "Score what `clonetk tag --fill` writes.", os.fspath(predicted))
    training = _read(seen, options) if seen else []
    language = language and language_code(language)
    if not seen or (_has_lemmas(rights) and _has_lemmas(training)):
        language = None
    else:
        language = language or language_of(each.text for each in training) or UNDETERMINED
    known = {_lemmas(each, words, language) for each in training for words in _marked(each)}
    exact, by_token, unseen = MatchCounts(), MatchCounts(), MatchCounts()
    count, checksum = 0, ""
    for right, guess in compress(zip(rights, guesses, strict=True), are_annotated(rights)):
        both = _marked(right), _marked(guess)
        exact.add_expressions(*both)
        by_token.add_tokens(*both)
        new = (
            {words for words in own if _lemmas(right, words, language) not in known} for own in both
        )
        unseen.add_expressions(*new)
        forms = [word.form for word in right.words]
        count, checksum = count + 1, digest([checksum, forms, sorted(map(sorted, both[0]))], 12)
    if not exact.gold:
        fix = "Give --gold the annotated file, and not the blind one."
        raise DataError("the gold file marks no expression", fix, str(gold))
    scores = exact.scores("mwe") | by_token.scores("token")
    if seen:
        scores |= unseen.scores("unseen") | {"unseen_expressions": unseen.gold}
    stamp = signature(gold=checksum, seen=digest(sorted(known), 12) if seen else None)
    counts = SpanScoreRecord(
        gold_expressions=exact.gold,
        predicted_expressions=exact.predicted,
        sentences=count,
        signature=stamp,
    )
    return extended({"file": os.fspath(predicted), **scores}, counts)


def _read(paths: Paths, options: DatasetOptions) -> list[Sentence]:
    return [each for source in open_inputs(paths) for each in tagged_sentences(source, options)]


def _has_lemmas(sentences: Iterable[Sentence]) -> bool:
    return any(word.lemma for each in sentences for word in each.words)


def _marked(sentence: Sentence) -> set[frozenset[int]]:
    return {frozenset(expression.words) for expression in sentence.expressions}


def _lemmas(sentence: Sentence, places: Iterable[int], language: str | None) -> tuple[str, ...]:
    """A dictionary's for the `language`, or else the file's. Their case counts, as in PARSEME."""
    words = (sentence.words[place] for place in places)
    return tuple(
        sorted(lemma_key(w.form, language) if language else w.lemma or w.form for w in words)
    )


def _require_same_words(right: Sentence | None, guess: Sentence | None) -> None:
    if right is None or guess is None:
        [extra] = filter(None, (right, guess))
        cause = f"the {'predicted' if right else 'gold'} file ends before this sentence"
        raise DataError(cause, _SAME_FIX, extra.fields.where)
    for pair in zip_longest(right.words, guess.words):
        forms = [excerpt(word.form) if word else "the sentence's end" for word in pair]
        if None in pair or pair[0].form != pair[1].form:
            gold, predicted = (
                f"{sentence.fields.source}, line {(word or sentence.words[-1]).line}"
                for word, sentence in zip(pair, (right, guess), strict=True)
            )
            raise DataError(f"it has {forms[1]}, where {gold} has {forms[0]}", _SAME_FIX, predicted)


@dataclass
class MatchCounts:
    """How many expressions, or words of them, are in the gold file, the prediction, and both."""

    gold: int = 0
    predicted: int = 0
    shared: int = 0

    def add_expressions(self, gold: Expressions, predicted: Expressions) -> None:
        """An expression counts only if it has exactly the right words."""
        self.gold += len(gold)
        self.predicted += len(predicted)
        self.shared += len(gold & predicted)

    def add_tokens(self, gold: Expressions, predicted: Expressions) -> None:
        """Expressions are paired one to one, in the way that shares the most words."""
        from scipy.optimize import linear_sum_assignment

        self.gold += sum(map(len, gold))
        self.predicted += sum(map(len, predicted))
        if gold and predicted:
            overlaps = [[len(right & guess) for guess in predicted] for right in gold]
            pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
            self.shared += sum(overlaps[row][column] for row, column in pairs)

    def scores(self, name: str) -> dict[str, float | None]:
        """Precision, recall and F1. One whose denominator is 0 is None."""
        ratios = {
            "precision": (self.shared, self.predicted),
            "recall": (self.shared, self.gold),
            "f1": (2 * self.shared, self.gold + self.predicted),
        }
        return {
            f"{name}_{k}": part / whole if whole else None for k, (part, whole) in ratios.items()
        }
