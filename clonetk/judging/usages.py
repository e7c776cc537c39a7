"""Asking people whether each occurrence is figurative or literal."""

from collections.abc import Iterable, Mapping
from typing import Any

from clonetk.core import counted, digest, log
from clonetk.judging.evidence import marked
from clonetk.records import Record, checked, kind_of, located, parts, require
from clonetk.records.schemas.examples import idiom_of
from clonetk.records.schemas.expressions import ExpressionRecord, MeasureRecord, OccurrenceRecord
from clonetk.records.spreadsheet import pack

OCCURRENCE = "occurrence_to_judge"


class UsageQuestion(ExpressionRecord, total=False):
    """Is what is marked in `blank` figurative?"""

    blank: str
    occurrence_to_judge: Record


def is_occurrence(record: Mapping[str, Any]) -> bool:
    """A measured expression is a candidate, even if the user's list gave it a sentence."""
    return "sentence" in record and "span" in record and kind_of(record) is not MeasureRecord


def question_about(record: Mapping[str, Any]) -> UsageQuestion:
    require(record, ("sentence", "span"), OccurrenceRecord)
    before, phrase, after = parts(checked(record, OccurrenceRecord))
    return UsageQuestion(
        expression=str(idiom_of(record) or phrase),
        blank=marked(before, phrase, after),
        occurrence_to_judge=dict(record),
    )


def usage_rows(occurrences: Iterable[Mapping[str, Any]]) -> list[list[str]]:
    """A row for each occurrence. What a detector or an earlier judge said is not shown."""
    given = list(occurrences)
    distinct = list({digest(record, 32): record for record in given}.values())
    if repeats := len(given) - len(distinct):
        log.info("Passed over %s of a row already listed.", counted(repeats, "repeat"))
    rows = [["expression", "sentence", "verdict", "comment", "record"]]
    for position, record in enumerate(distinct):
        question = question_about(record)
        packed = pack(position, len(distinct), located({OCCURRENCE: dict(record)}, record))
        rows.append([question["expression"], question["blank"], "", "", packed])
    log.info(
        "%s. Each judge fills `verdict` with figurative, literal or ?, for the marked words.",
        counted(len(distinct), "occurrence"),
    )
    return rows
