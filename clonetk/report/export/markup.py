"""Occurrences as marked-up text: PARSEME's .cupt, BIO tags, or XML.

Occurrences are first joined into sentences. A format is a function from those sentences to lines,
and one entry in `MARKUPS`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.strings import normalize, without_surrogates
from clonetk.idioms.formats.bio import DOCUMENT, PREDICTED_DOCUMENT
from clonetk.idioms.formats.cupt import COLUMNS, NAME_KEY, PREDICTED_KEY
from clonetk.idioms.labels import LITERAL_WORDS, Labels
from clonetk.idioms.spans import Span, cuts_a_word, fit_span
from clonetk.records import checked, number_field, parts, where
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL
from clonetk.records.schemas.expressions import OccurrenceRecord
from clonetk.scoring.usage import has_predicted_label
from clonetk.text.spacing import running_text
from clonetk.text.tokens import places, segment, split_words

_PLACE_FIELDS = ("source", "line", "sentence_id")
_LABELS = Labels()
_NOT_IN_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser would read a bare carriage return as a line feed, and a terminal obeys the others.
_REFERRED_TO = re.compile("[\r\n\x7f-\x9f]")


class Mark(NamedTuple):
    """One occurrence. What its record does not say is empty, or None."""

    span: Span
    gaps: tuple[Span, ...]
    expression: str
    category: str
    usage: str
    predicted_usage: str
    figurative_probability: float | None
    where: str

    @property
    def is_literal(self) -> bool:
        return (_meaning(self.usage) or _meaning(self.predicted_usage)) == LITERAL

    @property
    def is_predicted(self) -> bool:
        """Whether only a detector says that it is literal or figurative."""
        return not _meaning(self.usage) and bool(_meaning(self.predicted_usage))

    @property
    def tag(self) -> str:
        """Its category, in a form that cannot disturb a file of columns."""
        if self.is_literal:
            return "LITERAL"
        if fold(self.category) in LITERAL_WORDS and _meaning(self.usage) == FIGURATIVE:
            return "IDIOM"
        return re.sub(r"[^\w.-]+", "_", self.category) or "IDIOM"


class MarkedSentence(NamedTuple):
    """`place` has whichever of `source`, `line` and `sentence_id` the records give."""

    text: str
    place: dict[str, str]
    marks: list[Mark]


def marked_up(records: Iterable[Mapping[str, Any]], to: str) -> str:
    sentences = _marked_sentences(records)
    text = without_surrogates("".join(f"{line}\n" for line in MARKUPS[to](sentences)))
    kept = [mark for sentence in sentences for mark in sentence.marks]
    summary = f"Marked {counted(len(kept), 'occurrence')} in {counted(len(sentences), 'sentence')}"
    if literal := sum(mark.is_literal for mark in kept):
        summary += f", {literal:,} of them as literal"
    log.info("%s.", summary)
    return text


def _marked_sentences(records: Iterable[Mapping[str, Any]]) -> list[MarkedSentence]:
    """Each sentence once, in corpus order if all have a line, and otherwise as they first come."""
    sentences: dict[tuple[object, ...], MarkedSentence] = {}
    seen, repeats = set(), 0
    for record in records:
        text = checked(record, OccurrenceRecord, "sentence", "span")["sentence"]
        mark = _mark(record)
        place = {field: value for field in _PLACE_FIELDS if (value := _text(record, field))}
        key = (text, *place.items())
        sentence = sentences.setdefault(key, MarkedSentence(text, place, []))
        identity = (key, mark.span, mark.gaps, mark.expression, mark.tag)
        if identity in seen:
            repeats += 1
        else:
            seen.add(identity)
            sentence.marks.append(mark)
    if not sentences:
        raise DataError("there are no occurrences", "`clonetk find` or `clonetk mask` writes them.")
    if repeats:
        log.warning("Passed over %s of an occurrence already marked.", counted(repeats, "repeat"))
    joined = list(sentences.values())
    for sentence in joined:
        sentence.marks.sort(key=_outermost_first)
    if cut := [mark for each in joined for mark in each.marks if cuts_a_word(each.text, mark.span)]:
        first = cut[0].where or excerpt(cut[0].expression)
        log.warning("%s began or ended inside a word, first %s.", counted(len(cut), "span"), first)
    if all(re.fullmatch("[0-9]{1,18}", each.place.get("line", "")) for each in joined):
        joined.sort(key=lambda each: (each.place.get("source", ""), int(each.place["line"])))
    return joined


def _mark(record: Mapping[str, Any]) -> Mark:
    parts(record)
    is_tagged = "mwe_category" in record
    try:
        span = _span(record["sentence"], tuple(record["span"]), is_tagged)
        # A data set of the user's own may mean something else by `gaps`.
        given = record.get("gaps") if is_tagged or "expression_id" in record else None
        gaps = _gaps(given, record["span"])
        if not is_tagged:
            gaps = tuple(_span(record["sentence"], gap, is_tagged) for gap in gaps)
    except DataError as error:
        raise DataError(error.cause, error.fix, where(record)) from None
    usage, predicted = _text(record, "usage"), _text(record, "predicted_usage")
    if has_predicted_label(record):
        # An example with no `usage` is figurative.
        usage, predicted = "", predicted or usage or FIGURATIVE
    return Mark(
        span=span,
        gaps=gaps,
        expression=_text(record, "task") or _text(record, "expression") or _text(record, "idiom"),
        category=_text(record, "mwe_category"),
        usage=usage,
        predicted_usage=predicted,
        figurative_probability=number_field(record, "figurative_probability"),
        where=where(record),
    )


def _span(text: str, given: Span, is_tagged: bool) -> Span:
    """The span in `text` as it stands, even if it was counted before its accents were composed."""
    counted_in, (start, end) = fit_span(text, given, is_exact=is_tagged)
    if counted_in == text:
        return start, end
    for form in ("NFC", "NFD"):
        if normalize(form, text) == text:
            return len(normalize(form, counted_in[:start])), len(normalize(form, counted_in[:end]))
    return fit_span(text, given, is_exact=True)[1]


def _gaps(given: Any, span: Span) -> tuple[Span, ...]:
    try:
        gaps = tuple((int(start), int(end)) for start, end in given or ())
        if all(span[0] < start < end < span[1] for start, end in gaps):
            return gaps
    except (TypeError, ValueError, OverflowError):
        pass
    cause = f"the gaps {excerpt(given)} are not pairs of offsets inside the span"
    raise DataError(cause, "If the span was edited, mend `gaps` or remove it.")


def _text(record: Mapping[str, Any], field: str) -> str:
    value = record.get(field)
    # pandas writes 3 as 3.0.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _meaning(usage: str) -> str | None:
    """FIGURATIVE or LITERAL. None for a bare 0 or 1, or for another value, such as "informal"."""
    try:
        meaning = _LABELS.meaning(usage)
    except (DataError, UsageError):
        return None
    return meaning if meaning in (FIGURATIVE, LITERAL) else None


def _outermost_first(mark: Mark) -> tuple[int, int, bool, str]:
    return mark.span[0], -mark.span[1], mark.is_literal, mark.expression


def _cupt_lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    """PARSEME's .cupt. It can mark any expressions: overlapping, nested or with gaps."""
    _warn_of_changes(sentences)
    yield f"# global.columns = {' '.join(COLUMNS)}"
    for number, sentence in enumerate(sentences, 1):
        text, words = _one_line(sentence.text), _word_spans(sentence)
        yield f"# source_sent_id = {_source_id(sentence, number)}"
        yield f"# text = {text.strip()}"
        codes: list[list[str]] = [[] for _ in words]
        for code, mark in enumerate(sentence.marks, 1):
            if name := _one_line(mark.expression).strip():
                yield f"# {NAME_KEY.format(code)} = {name}"
            if mark.is_predicted:
                yield f"# {PREDICTED_KEY.format(code)} = true"
            first, *rest = _marked_words(mark, words)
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
    given = _one_line(sentence.place.get("sentence_id", "")).split()
    if len(given) == 3:
        return " ".join(given)
    source = "_".join(_one_line(sentence.place.get("source", "")).split())
    return f". {source or '.'} {'_'.join(given) or number}"


def _bio_lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    """BIO: a word and its tag on each line. A word has one tag, so an overlap needs a repeat."""
    _warn_of_changes(sentences)
    for is_predicted, stretch in groupby(_without_clashes(sentences, _overlap), _is_predicted):
        if is_predicted:
            yield from (f"{PREDICTED_DOCUMENT}\tO", "")
        for sentence in stretch:
            yield from _bio_sentence(sentence)
        if is_predicted:
            yield from (f"{DOCUMENT}\tO", "")


def _is_predicted(sentence: MarkedSentence) -> bool:
    return any(mark.is_predicted for mark in sentence.marks)


def _bio_sentence(sentence: MarkedSentence) -> Iterator[str]:
    text, words = _one_line(sentence.text), _word_spans(sentence)
    tags = ["O"] * len(words)
    for mark in sentence.marks:
        first, *rest = _marked_words(mark, words)
        # Lower case marks a gap, as in DiMSUM.
        for place in range(first, max(rest, default=first)):
            tags[place] = "o"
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
    return f"<mwe{_attributes({field: getattr(mark, field) for field in fields})}>"


def _attributes(values: Mapping[str, object]) -> str:
    given = {name: str(value) for name, value in values.items() if value not in ("", None)}
    return "".join(f" {name}={quoteattr(value)}" for name, value in given.items())


MARKUPS = {"cupt": _cupt_lines, "bio": _bio_lines, "xml": _xml_lines}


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


def _marked_words(mark: Mark, words: list[Span]) -> list[int]:
    """The places of the words in a mark's span, less those in its gaps."""
    marked = [
        place
        for place, (start, _) in enumerate(words)
        if mark.span[0] <= start < mark.span[1] and not any(a <= start < b for a, b in mark.gaps)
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
        copies: list[list[Mark]] = []
        for mark in sorted(sentence.marks, key=_rank):
            for copy in copies:
                if not any(clash(mark, other) for other in copy):
                    copy.append(mark)
                    break
            else:
                copies.append([mark])
        written += [sentence._replace(marks=sorted(copy, key=_outermost_first)) for copy in copies]
        repeated += len(copies) > 1
    if repeated:
        message = "Repeated %s to mark occurrences that overlap. --to cupt needs no repeats."
        log.warning(message, counted(repeated, "sentence"))
    return written


def _overlap(one: Mark, other: Mark) -> bool:
    return one.span[0] < other.span[1] and other.span[0] < one.span[1]


def _cross(one: Mark, other: Mark) -> bool:
    """Whether they overlap, and neither can stand inside the other's element."""
    return _overlap(one, other) and not (_holds(one, other) or _holds(other, one))


def _holds(outer: Mark, inner: Mark) -> bool:
    """Whether a mark lies within one of another's gaps, or within its span and clear of them."""
    start, end = inner.span
    touched = [gap for gap in outer.gaps if gap[0] < end and start < gap[1]]
    if inner.span == outer.span and inner.gaps:
        return False
    return all(first <= start and end <= last for first, last in (outer.span, *touched))


def _rank(mark: Mark) -> tuple[bool, int, int, str]:
    start, end = mark.span
    return mark.is_literal, start - end, start, mark.expression
