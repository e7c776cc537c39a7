"""Occurrences as marks in their sentences: what every format of marked-up text is made from."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.strings import normalize
from clonetk.idioms.labels import LITERAL_WORDS, Labels
from clonetk.records import checked, number_field, parts, where
from clonetk.records.conllu import ConlluSentence
from clonetk.records.fields import Span, cuts_a_word, fit_span, label_field
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL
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
    probability: float | None
    where: str

    def moved(self, shift: int) -> "Mark":
        span, *gaps = ((start + shift, end + shift) for start, end in (self.span, *self.gaps))
        return self._replace(span=span, gaps=tuple(gaps))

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


class PlacedWord(NamedTuple):
    """A token of a sentence. `line` is the one that it has in a CoNLL-U file."""

    span: Span
    lemma: str = ""
    tag: str = ""
    line: int = 0

    def moved(self, shift: int) -> "PlacedWord":
        return self._replace(span=(self.span[0] + shift, self.span[1] + shift))


class MarkedSentence(NamedTuple):
    """`place` has whichever of `source`, `line` and `sentence_id` are known.

    The fields after `marks` are what only the corpus itself can tell.
    """

    text: str
    place: dict[str, str]
    marks: list[Mark]
    words: Sequence[PlacedWord] = ()
    conllu: ConlluSentence | None = None
    opens_paragraph: bool = True
    title: str = ""
    speaker: str = ""


def marked_sentences(records: Iterable[Mapping[str, Any]]) -> list[MarkedSentence]:
    """Each sentence once, in corpus order if all have a line, and otherwise as they first come."""
    sentences: dict[tuple[object, ...], MarkedSentence] = {}
    for record in records:
        mark, place, text = mark_of(record), place_of(record), record["sentence"]
        empty = MarkedSentence(text, place, [], title=os.path.basename(place.get("source", "")))
        sentences.setdefault((text, *place.items()), empty).marks.append(mark)
    if not sentences:
        raise DataError("there are no occurrences", "`clonetk find` or `clonetk mask` writes them.")
    joined = without_repeated_marks(list(sentences.values()))
    if all(re.fullmatch("[0-9]{1,18}", each.place.get("line", "")) for each in joined):
        joined.sort(key=lambda each: (each.place.get("source", ""), int(each.place["line"])))
    return joined


def without_repeated_marks(sentences: list[MarkedSentence]) -> list[MarkedSentence]:
    """The sentences with each mark once, and the outermost first."""
    repeats = 0
    for sentence in sentences:
        kept: dict[object, Mark] = {}
        for mark in sentence.marks:
            kept.setdefault((mark.span, mark.gaps, mark.expression, mark.tag), mark)
        repeats += len(sentence.marks) - len(kept)
        sentence.marks[:] = sorted(kept.values(), key=outermost_first)
    if repeats:
        log.warning("Passed over %s of an occurrence already marked.", counted(repeats, "repeat"))
    if cut := [m for each in sentences for m in each.marks if cuts_a_word(each.text, m.span)]:
        first = cut[0].where or excerpt(cut[0].expression)
        log.warning("%s began or ended inside a word, first %s.", counted(len(cut), "span"), first)
    return sentences


def place_of(record: Mapping[str, Any]) -> dict[str, str]:
    return {field: value for field in _PLACE_FIELDS if (value := _text(record, field))}


def mark_of(record: Mapping[str, Any]) -> Mark:
    parts(checked(record, OccurrenceRecord, "sentence", "span"))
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
    # A corpus's own column of this name reaches the records of `find` as text.
    is_scored = "expression_id" in record and not isinstance(record.get("probability"), str)
    return Mark(
        span=span,
        gaps=gaps,
        expression=_text(record, "task") or _text(record, "expression") or _text(record, "idiom"),
        category=_text(record, "mwe_category"),
        usage=usage,
        predicted_usage=predicted,
        figurative_probability=number_field(record, "figurative_probability"),
        probability=number_field(record, "probability") if is_scored else None,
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
    value = label_field(record, field)
    return "" if value is None else str(value)


def _meaning(usage: str) -> str | None:
    """FIGURATIVE or LITERAL. None for a bare 0 or 1, or for another value, such as "informal"."""
    try:
        meaning = _LABELS.meaning(usage)
    except (DataError, UsageError):
        return None
    return meaning if meaning in (FIGURATIVE, LITERAL) else None


def outermost_first(mark: Mark) -> tuple[int, int, bool, str]:
    return mark.span[0], -mark.span[1], mark.is_literal, mark.expression
