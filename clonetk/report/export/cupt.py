"""PARSEME's .cupt. It can mark any expressions: overlapping, nested or with gaps."""

from collections.abc import Iterator, Sequence

from clonetk.idioms.formats.cupt import COLUMNS, NAME_KEY, PREDICTED_KEY
from clonetk.report.export.marks import MarkedSentence
from clonetk.report.export.words import one_line, warn_of_changes, word_spans, words_of


def lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    warn_of_changes(sentences)
    yield f"# global.columns = {' '.join(COLUMNS)}"
    for number, sentence in enumerate(sentences, 1):
        text, words = one_line(sentence.text), word_spans(sentence)
        yield f"# source_sent_id = {_source_id(sentence, number)}"
        yield f"# text = {text.strip()}"
        codes: list[list[str]] = [[] for _ in words]
        for code, mark in enumerate(sentence.marks, 1):
            if name := one_line(mark.expression).strip():
                yield f"# {NAME_KEY.format(code)} = {name}"
            if mark.is_predicted:
                yield f"# {PREDICTED_KEY.format(code)} = true"
            first, *rest = words_of(mark, words, with_gaps=False)
            codes[first].append(f"{code}:{mark.tag}")
            for place in rest:
                codes[place].append(str(code))
        for place, (start, end) in enumerate(words):
            misc = "SpaceAfter=No" if text[end : end + 1].strip() else "_"
            cells = [str(place + 1), text[start:end], *["_"] * 7, misc]
            yield "\t".join([*cells, ";".join(codes[place]) or "*"])
        yield ""


def _source_id(sentence: MarkedSentence, number: int) -> str:
    """Three words: the corpus's address, the file and the sentence. A dot is for none."""
    given = one_line(sentence.place.get("sentence_id", "")).split()
    if len(given) == 3:
        return " ".join(given)
    source = "_".join(one_line(sentence.place.get("source", "")).split())
    return f". {source or '.'} {'_'.join(given) or number}"
