"""A sentence as words, for the formats that have one word on each line."""

import re
from collections.abc import Iterable
from itertools import accumulate, pairwise

import regex

from clonetk.core import DataError, counted, log
from clonetk.idioms.spans import Span
from clonetk.report.export.marks import Mark, MarkedSentence
from clonetk.text.tokens import WORD, segment

_TOKEN = regex.compile(rf"{WORD.pattern}|\.+|-+|\X")
_NOT_IN_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]")


def one_line(text: str) -> str:
    """The text with a space for each tab, line break or control character, so offsets hold."""
    return _NOT_IN_A_LINE.sub(" ", text)


def warn_of_changes(sentences: Iterable[MarkedSentence]) -> None:
    if changed := sum(one_line(sentence.text) != sentence.text for sentence in sentences):
        message = "Wrote a space for each tab, line break or control character in %s."
        log.warning(message, counted(changed, "sentence"))


def word_spans(sentence: MarkedSentence) -> list[Span]:
    """Where each word or punctuation mark stands. A word is cut where a mark begins or ends."""
    edges = {edge for mark in sentence.marks for span in (mark.span, *mark.gaps) for edge in span}
    spans: list[Span] = []
    for run in re.finditer(r"\S+", one_line(sentence.text)):
        tokens = (token for part in segment(run[0]).split() for token in _TOKEN.findall(part))
        cuts = set(accumulate(map(len, tokens), initial=run.start()))
        cuts.update(edges.intersection(range(*run.span())))
        spans += pairwise(sorted(cuts))
    return spans


def words_of(mark: Mark, words: list[Span], with_gaps: bool) -> list[int]:
    """The places of the words in a mark's span."""
    left_out = () if with_gaps else mark.gaps
    places = [
        place
        for place, (start, _) in enumerate(words)
        if mark.span[0] <= start < mark.span[1] and not any(a <= start < b for a, b in left_out)
    ]
    if not places:
        raise DataError("the span holds no word", "Mend the record.", mark.where)
    return places
