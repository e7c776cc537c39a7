"""Occurrences as marked-up text: PARSEME's .cupt, BIO tags, or XML.

A format is a function from marked sentences to lines, and one entry in `MARKUPS`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from xml.sax.saxutils import escape, quoteattr

from clonetk.core import DataError, counted, log
from clonetk.idioms.formats.bio import DOCUMENT, PREDICTED_DOCUMENT, bio_tags
from clonetk.idioms.formats.cupt import COLUMNS, NAME_KEY, PREDICTED_KEY, cupt_cells
from clonetk.idioms.formats.tagged import Marked
from clonetk.records import Span
from clonetk.records.conllu import CUPT_COLUMNS, MWE
from clonetk.report.export.marks import Mark, MarkedSentence, PlacedWord, outermost_first
from clonetk.text.spacing import running_text
from clonetk.text.tokens import places, segment, split_words

_NOT_IN_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser would read a bare carriage return as a line feed, and a terminal obeys the others.
_REFERRED_TO = re.compile("[\r\n\x7f-\x9f]")
_OUR_COMMENT = re.compile("|".join(key.format("[0-9]+") for key in (NAME_KEY, PREDICTED_KEY)))
_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


def _cupt_lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    """PARSEME's .cupt. It can mark any expressions: overlapping, nested or with gaps."""
    _warn_of_changes(sentences)
    yield f"# global.columns = {' '.join(COLUMNS)}"
    for number, sentence in enumerate(sentences, 1):
        words = _words(sentence)
        yield from _comments(sentence, number)
        for code, mark in enumerate(sentence.marks, 1):
            if name := _one_line(mark.expression).strip():
                yield f"# {NAME_KEY.format(code)} = {name}"
            if mark.is_predicted:
                yield f"# {PREDICTED_KEY.format(code)} = true"
        codes = cupt_cells(len(words), _marked(sentence, words))
        yield from map("\t".join, _rows(sentence, words, codes))
        yield ""


def _comments(sentence: MarkedSentence, number: int) -> Iterator[str]:
    """Those of a CoNLL-U corpus stay, but for the names of an earlier export's expressions."""
    own = sentence.conllu.comments if sentence.conllu else []
    needed = {"source_sent_id": _source_id(sentence, number), "text": _one_line(sentence.text)}
    for key, value in [*own, *(pair for pair in needed.items() if pair[0] not in dict(own))]:
        if not _OUR_COMMENT.fullmatch(key):
            yield f"# {key} = {value.strip()}" if value else f"# {key}"


def _rows(
    sentence: MarkedSentence, words: list[PlacedWord], codes: list[str]
) -> Iterator[list[str]]:
    """The ten columns of CoNLL-U for each line, and then its `codes`."""
    if sentence.conllu:
        by_line = {word.line: own for word, own in zip(words, codes, strict=True)}
        for place, (number, line) in enumerate(sentence.conllu.lines, 1):
            given = zip(sentence.conllu.columns, line.split("\t"), strict=False)
            cells = {"id": str(place), **dict(given), MWE: by_line.get(number, "*")}
            yield [cells.get(name) or "_" for name in CUPT_COLUMNS]
        return
    text = _one_line(sentence.text)
    for place, ((start, end), lemma, tag, _) in enumerate(words):
        misc = "SpaceAfter=No" if text[end : end + 1].strip() else "_"
        tags = [tag, ""] if tag in _UPOS.split() else ["", tag]
        known = [_one_line(cell) or "_" for cell in (lemma, *tags)]
        yield [str(place + 1), text[start:end], *known, *["_"] * 4, misc, codes[place]]


def _source_id(sentence: MarkedSentence, number: int) -> str:
    """Three words: the corpus's address, the file and the sentence. A dot is for none."""
    given = _one_line(sentence.place.get("sentence_id", "")).split()
    if len(given) == 3:
        return " ".join(given)
    source = "_".join(_one_line(sentence.place.get("source", "")).split())
    return f". {source or '.'} {'_'.join(given) or number}"


def _bio_lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    """BIO: a word and its tag on each line. A word has one tag, so an overlap needs a repeat."""
    _warn_of_changes(sentences)
    copies = _without_clashes(map(_in_whole_words, sentences), _overlap)
    for is_predicted, stretch in groupby(copies, _is_predicted):
        if is_predicted:
            yield from (f"{PREDICTED_DOCUMENT}\tO", "")
        for sentence in stretch:
            yield from _bio_sentence(sentence)
        if is_predicted:
            yield from (f"{DOCUMENT}\tO", "")


def _in_whole_words(sentence: MarkedSentence) -> MarkedSentence:
    """Widen each mark to the corpus's own tokens, so that two which share one overlap."""
    if not sentence.words:
        return sentence
    words, marks = _words(sentence), []
    for mark in sentence.marks:
        own = _marked_words(mark, words)
        marks.append(mark._replace(span=(words[own[0]].span[0], words[own[-1]].span[1])))
    return sentence._replace(marks=marks)


def _is_predicted(sentence: MarkedSentence) -> bool:
    return any(mark.is_predicted for mark in sentence.marks)


def _bio_sentence(sentence: MarkedSentence) -> Iterator[str]:
    text = _one_line(sentence.text)
    words = list({word.span: word for word in _words(sentence) if word.span[1]}.values())
    tags = bio_tags(len(words), _marked(sentence, words))
    forms = [text[slice(*word.span)] for word in words]
    if running_text(forms)[0] != text.strip():
        # The usual spacing would change the text, so each word keeps its own, as in ID10M.
        starts = [word.span[0] for word in words]
        forms = [text[start:end] for start, end in pairwise(starts)] + [f"{forms[-1]} "]
    for form, tag in zip(forms, tags, strict=True):
        yield f"{form}\t{tag}"
    yield ""


def _xml_lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    """XML with an <mwe> element around each occurrence. Elements can nest, but cannot cross."""
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield "<corpus>"
    changed = 0
    for number, sentence in enumerate(_without_clashes(sentences, _cross), 1):
        element = f"<s{_attributes({'n': number, **sentence.place})}>{_xml_content(sentence)}</s>"
        element, replaced = _NOT_IN_XML.subn("\ufffd", element)
        if replaced:
            changed += 1
        yield _REFERRED_TO.sub(lambda found: f"&#{ord(found[0])};", element)
    yield "</corpus>"
    if changed:
        message = "Wrote \ufffd for the control characters that XML forbids, in %s."
        log.warning(message, counted(changed, "sentence"))


def _xml_content(sentence: MarkedSentence) -> str:
    elements = []
    for mark in sentence.marks:
        elements.append((mark.span, _opening_tag(mark), "</mwe>"))
        elements += [(gap, "<gap>", "</gap>") for gap in mark.gaps]
    # At one offset, elements close before others open. The marks come outermost first.
    tags = [(span[1], closing) for span, _, closing in reversed(elements)]
    tags += [(span[0], opening) for span, opening, _ in elements]
    pieces, done = [], 0
    for offset, tag in sorted(tags, key=lambda pair: pair[0]):
        pieces += [escape(sentence.text[done:offset]), tag]
        done = offset
    return "".join([*pieces, escape(sentence.text[done:])])


def _opening_tag(mark: Mark) -> str:
    fields = ("expression", "category", "usage", "predicted_usage", "figurative_probability")
    return f"<mwe{_attributes({name: getattr(mark, name) for name in (*fields, 'probability')})}>"


def _attributes(values: Mapping[str, object]) -> str:
    given = {name: str(value) for name, value in values.items() if value not in ("", None)}
    return "".join(f" {name}={quoteattr(value)}" for name, value in given.items())


MARKUPS = {"cupt": _cupt_lines, "bio": _bio_lines, "xml": _xml_lines}


def _words(sentence: MarkedSentence) -> list[PlacedWord]:
    """The corpus's own tokens and whatever stands between them, or else the usual ones."""
    if sentence.conllu:
        return list(sentence.words)
    if not sentence.words:
        return list(map(PlacedWord, _word_spans(sentence)))
    rest = list(_one_line(sentence.text))
    for start, end in (word.span for word in sentence.words):
        rest[start:end] = " " * (end - start)
    between = (PlacedWord(found.span()) for found in re.finditer(r"\w+|\S", "".join(rest)))
    return sorted([*sentence.words, *between])


def _word_spans(sentence: MarkedSentence) -> list[Span]:
    """Where each word or punctuation mark stands. A word is cut where a mark begins or ends."""
    edges = {edge for mark in sentence.marks for span in (mark.span, *mark.gaps) for edge in span}
    text = _one_line(sentence.text)
    spans: list[Span] = []
    for start, end in places(split_words(segment(text)), text):
        # "..." and "--" are one mark each.
        if text[start - 1 : end] in ("..", "--") and start not in edges:
            spans[-1] = (spans[-1][0], end)
        else:
            spans += pairwise([start, *sorted(edges.intersection(range(start + 1, end))), end])
    return spans


def _marked(sentence: MarkedSentence, words: list[PlacedWord]) -> Marked:
    return [(_marked_words(mark, words), mark.tag) for mark in sentence.marks]


def _marked_words(mark: Mark, words: list[PlacedWord]) -> list[int]:
    """The places of the words that a mark's span touches, less those in its gaps."""
    marked = [
        place
        for place, (start, end) in enumerate(word.span for word in words)
        if mark.span[0] < end and start < mark.span[1]
        if not any(a <= start and end <= b for a, b in mark.gaps)
    ]
    if not marked:
        raise DataError("the span holds no word", "Mend the record.", mark.where)
    return marked


def _one_line(text: str) -> str:
    """The text with a space for each tab, line break or control character, so offsets hold."""
    return _NOT_IN_A_LINE.sub(" ", text)


def _warn_of_changes(sentences: Iterable[MarkedSentence]) -> None:
    if changed := sum(_one_line(sentence.text) != sentence.text for sentence in sentences):
        message = "Wrote a space for each tab, line break or control character in %s."
        log.warning(message, counted(changed, "sentence"))


def _without_clashes(
    sentences: Iterable[MarkedSentence], clash: Callable[[Mark, Mark], bool]
) -> list[MarkedSentence]:
    """The sentences, each repeated until every mark stands in a copy where it clashes with none.

    `clash` says whether the format is unable to mark both of two. The first copy gets a
    figurative use before a literal one, then the longer, then the earlier.
    """
    written, repeated = [], 0
    for sentence in sentences:
        copies: list[list[Mark]] = [[]]
        for mark in sorted(sentence.marks, key=_priority):
            for copy in copies:
                if not any(clash(mark, other) for other in copy):
                    copy.append(mark)
                    break
            else:
                copies.append([mark])
        written += [sentence._replace(marks=sorted(copy, key=outermost_first)) for copy in copies]
        repeated += len(copies) > 1
    if repeated:
        message = "Repeated %s to mark occurrences that overlap. --to cupt needs no repeats."
        log.warning(message, counted(repeated, "sentence"))
    return written


def _overlap(one: Mark, other: Mark) -> bool:
    return one.span[0] < other.span[1] and other.span[0] < one.span[1]


def _cross(one: Mark, other: Mark) -> bool:
    """Whether they overlap, and neither can stand inside the other's element."""
    return _overlap(one, other) and not (_contains(one, other) or _contains(other, one))


def _contains(outer: Mark, inner: Mark) -> bool:
    """Whether a mark lies within one of another's gaps, or within its span and clear of them."""
    start, end = inner.span
    touched = [gap for gap in outer.gaps if gap[0] < end and start < gap[1]]
    if inner.span == outer.span and inner.gaps:
        return False
    return all(first <= start and end <= last for first, last in (outer.span, *touched))


def _priority(mark: Mark) -> tuple[bool, int, int, str]:
    start, end = mark.span
    return mark.is_literal, start - end, start, mark.expression
