"""BIO: a word and its tag on each line. A word has one tag, so an overlap needs a repeat."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from clonetk.idioms.formats.bio import DOCUMENT, PREDICTED_DOCUMENT
from clonetk.report.export.marks import MarkedSentence, overlap, without_clashes
from clonetk.report.export.words import one_line, warn_of_changes, word_spans, words_of
from clonetk.text.spacing import running_text


def lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    warn_of_changes(sentences)
    for is_predicted, stretch in groupby(without_clashes(sentences, overlap), _is_predicted):
        if is_predicted:
            yield from (f"{PREDICTED_DOCUMENT}\tO", "")
        for sentence in stretch:
            yield from _sentence_lines(sentence)
        if is_predicted:
            yield from (f"{DOCUMENT}\tO", "")


def _is_predicted(sentence: MarkedSentence) -> bool:
    return any(mark.is_predicted for mark in sentence.marks)


def _sentence_lines(sentence: MarkedSentence) -> Iterator[str]:
    text, words = one_line(sentence.text), word_spans(sentence)
    tags = ["O"] * len(words)
    for mark in sentence.marks:
        first, *rest = words_of(mark, words, with_gaps=True)
        tags[first] = f"B-{mark.tag}"
        for place in rest:
            tags[place] = f"I-{mark.tag}"
    forms = [text[start:end] for start, end in words]
    if running_text(forms)[0] != text.strip():
        # The usual spacing would change the text, so each word keeps its own, as in ID10M.
        starts = [start for start, _ in words]
        forms = [text[start:end] for start, end in pairwise(starts)] + [f"{forms[-1]} "]
    for form, tag in zip(forms, tags, strict=True):
        yield f"{form}\t{tag}"
    yield ""
