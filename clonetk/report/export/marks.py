"""Occurrences joined into sentences, and sentences repeated for occurrences that overlap."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.strings import normalize
from clonetk.idioms.labels import FIGURATIVE, LITERAL, LITERAL_WORDS, Labels
from clonetk.idioms.spans import Span, cuts_a_word, fit_span
from clonetk.records import checked, number_field, parts, where
from clonetk.records.schemas.expressions import OccurrenceRecord
from clonetk.scoring.usage import has_predicted_label

_PLACE_FIELDS = ("source", "line", "sentence_id")
_LABELS = Labels()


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


Clash = Callable[[Span, Span], bool]
"""Says whether a format is unable to mark both of two spans."""


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def cross(one: Span, other: Span) -> bool:
    """Whether they overlap, and neither holds the other."""
    return one[0] < other[0] < one[1] < other[1] or other[0] < one[0] < other[1] < one[1]


def marked_sentences(records: Iterable[Mapping[str, Any]]) -> list[MarkedSentence]:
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


def without_clashes(sentences: Iterable[MarkedSentence], clash: Clash) -> list[MarkedSentence]:
    """The sentences, each repeated until every mark stands in a copy where it clashes with none.

    The first copy gets a figurative use before a literal one, then the longer, then the earlier.
    """
    written, repeated = [], 0
    for sentence in sentences:
        copies: list[list[Mark]] = []
        for mark in sorted(sentence.marks, key=_rank):
            for copy in copies:
                if not any(clash(mark.span, other.span) for other in copy):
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


def _outermost_first(mark: Mark) -> tuple[int, int, bool, str]:
    return mark.span[0], -mark.span[1], mark.is_literal, mark.expression


def _meaning(usage: str) -> str | None:
    """FIGURATIVE or LITERAL. None for a bare 0 or 1, or for another value, such as "informal"."""
    try:
        meaning = _LABELS.meaning(usage)
    except (DataError, UsageError):
        return None
    return meaning if meaning in (FIGURATIVE, LITERAL) else None


def _rank(mark: Mark) -> tuple[bool, int, int, str]:
    start, end = mark.span
    return mark.is_literal, start - end, start, mark.expression


def _mark(record: Mapping[str, Any]) -> Mark:
    parts(record)
    is_tagged = "mwe_category" in record
    try:
        span = _span(record["sentence"], tuple(record["span"]), is_tagged)
        gaps = _gaps(record.get("gaps"), span) if is_tagged else ()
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
