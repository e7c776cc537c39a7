"""`sheet`: a table for people to judge, of candidates, translations, predictions or occurrences.

The NICE paper has the first two, in sections 4 and 6. Each row carries its whole record in its last
cell, so that `tally` needs nothing but the filled sheets.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

from clonetk.core import DataError, UsageError, counted, digest, excerpt, log
from clonetk.core.files import PathLike
from clonetk.core.settings import CheckedSettings, called_with, setting
from clonetk.judging.evidence import evidence_for, forms_of, marked, shown_forms
from clonetk.judging.predictions import is_prediction, prediction_rows
from clonetk.records import Record, checked, kind_of, located, parts, require, text_field, where
from clonetk.records.schemas.examples import idiom_of
from clonetk.records.schemas.expressions import (
    COMPARISON_GROUPS,
    ExpressionRecord,
    MeasureRecord,
    OccurrenceRecord,
    TranslationRecord,
)
from clonetk.records.spreadsheet import pack, to_csv

Judged = ExpressionRecord | TranslationRecord
_Judged = TypeVar("_Judged", ExpressionRecord, TranslationRecord)

CORRECTION = "citation form"
"""The heading of the column in which a judge corrects an expression."""
OCCURRENCE = "occurrence_to_judge"
"""The field under which a row carries an occurrence."""

_TRANSLATION_FIELDS = ("expression", "sentence", "language", "translation")
# What a spreadsheet might turn into a date, a number or a truth value, such as "may 1".
_CONVERTIBLE = re.compile(r"(?i)true|false|(?=.*\d).{1,20}")


class UsageQuestion(ExpressionRecord, total=False):
    """Is what is marked in `blank` figurative?"""

    blank: str
    occurrence_to_judge: Record


@dataclass(frozen=True)
class SheetArguments(CheckedSettings):
    records: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    examples: int = setting(3, "Sentences to show for each candidate.", least=0, most=50)
    substitutions: int = setting(5, "Substitutions to show for each candidate.", least=0)
    index: PathLike | None = setting(
        None, "Where to look those up.", metavar="DIR", shown="the records' index"
    )
    language: str | None = setting(
        None, "Only the translations into this language.", metavar="CODE"
    )
    separator: str = setting(",", "Give ';' where Excel writes decimal commas.", metavar="MARK")


@called_with(SheetArguments)
def sheet(asked: SheetArguments) -> str:
    """The text of a CSV with a row for each candidate, occurrence, translation or wrong answer.

    Save it as UTF-8. Without its byte order mark, Excel would take it for a local code page.
    Sentences and substitutions come from the records, and from `index` or the one that they name.
    """
    if asked.separator not in (",", ";"):
        raise UsageError(f"the separator is {excerpt(asked.separator)}", "Give , or ; in quotes.")
    given = list(asked.records)
    if not given:
        fix = "Give candidates, occurrences, translations or predictions."
        raise DataError("there are no records", fix)
    if is_translation(given[0]):
        rows = _translation_rows(list(map(as_translation, given)), asked.language)
    elif asked.language is not None:
        raise UsageError("--language picks among translations, and these are not translations")
    elif is_prediction(given[0]) and not _is_candidate(given[0]):
        rows = prediction_rows(given)
    elif _is_occurrence(given[0]):
        rows = _occurrence_rows(given)
    else:
        rows = _candidate_rows(list(map(as_candidate, given)), asked)
    return "\ufeff" + to_csv(rows, asked.separator)


def is_translation(record: Mapping[str, Any]) -> bool:
    """Goes by the fields that a sheet shows, since a record may carry any others of the user's."""
    shown = {field: record[field] for field in _TRANSLATION_FIELDS if field in record}
    return kind_of(shown) is TranslationRecord


def _is_candidate(record: Mapping[str, Any]) -> bool:
    """A user's list may have any columns, but only predictions have a sentence with a blank."""
    return "expression" in record and "span" not in record and "input" not in record


def _is_occurrence(record: Mapping[str, Any]) -> bool:
    """A measured expression is a candidate, even if the user's list gave it a sentence."""
    return "sentence" in record and "span" in record and kind_of(record) is not MeasureRecord


def as_translation(record: Mapping[str, Any]) -> TranslationRecord:
    translation = checked(record, TranslationRecord, *_TRANSLATION_FIELDS)
    text_field(record, "expression")
    return translation


def as_candidate(record: Mapping[str, Any]) -> ExpressionRecord:
    candidate = checked(record, ExpressionRecord, "expression")
    if kind_of(record) in (OccurrenceRecord, TranslationRecord):
        cause = 'this record has a "sentence", and the sheet is one of candidates'
        fix = 'Give the candidates alone, or only occurrences, each with its "span".'
        raise DataError(cause, fix, where(record))
    return candidate


def as_usage_question(record: Mapping[str, Any]) -> UsageQuestion:
    require(record, ("sentence", "span"), OccurrenceRecord)
    before, phrase, after = parts(checked(record, OccurrenceRecord))
    return UsageQuestion(
        expression=str(idiom_of(record) or phrase),
        blank=marked(before, phrase, after),
        occurrence_to_judge=dict(record),
    )


def item_key(record: Judged, is_prediction_row: bool = False) -> str:
    """What makes two rows, on any judges' sheets, the same."""
    if OCCURRENCE in record:
        return digest(record, 32)
    if is_prediction_row:
        return digest([record.get("blank"), record["expression"]], 32)
    if not is_translation(record):
        return record["expression"]
    return digest([record.get(field) for field in (*_TRANSLATION_FIELDS, "span", "system")], 32)


def shown_sentence(record: TranslationRecord) -> str:
    """A translation's source sentence, with the expression marked."""
    return marked(*parts(record)) if "span" in record else record["sentence"]


def _candidate_rows(records: list[ExpressionRecord], asked: SheetArguments) -> list[list[str]]:
    candidates = [record for record in records if record.get("group") not in COMPARISON_GROUPS]
    if not candidates:
        raise DataError("every expression is from a comparison group", "Give the candidates.")
    if controls := len(records) - len(candidates):
        log.info("Left out %s of the comparison groups.", counted(controls, "expression"))
    candidates = _distinct(candidates)
    headings = [f"example {number}" for number in range(1, asked.examples + 1)]
    has_forms = any(map(forms_of, candidates))
    if has_forms:
        headings.insert(0, "forms")
    rows = [["expression", "verdict", "comment", CORRECTION, *headings, "substitutions", "record"]]
    shown = evidence_for(candidates, asked.examples, asked.substitutions, asked.index)
    for position, (record, (sentences, nearest)) in enumerate(zip(candidates, shown, strict=True)):
        uses = sentences + [""] * (asked.examples - len(sentences))
        if has_forms:
            uses.insert(0, shown_forms(record))
        packed = pack(position, len(candidates), record)
        rows.append([_expression_cell(record), "", "", "", *uses, " | ".join(nearest), packed])
    log.info(
        "%s. Each judge fills `verdict` with yes, no or ?, and may correct the `citation form` or "
        "add rows. A number in brackets is a count in the corpus.",
        counted(len(rows) - 1, "candidate"),
    )
    return rows


def _translation_rows(records: list[TranslationRecord], language: str | None) -> list[list[str]]:
    chosen = [record for record in records if language in (None, record["language"])]
    if not chosen:
        present = ", ".join(dict.fromkeys(record["language"] for record in records))
        raise UsageError(f"no translation is in {excerpt(language)}", f"There are: {present}.")
    if others := len(records) - len(chosen):
        log.info("Left out %s in other languages.", counted(others, "translation"))
    rows = [["expression", "language", "sentence", "translation", "rating", "comment", "record"]]
    chosen = _distinct(chosen)
    for position, record in enumerate(chosen):
        mark = "(cut off) " if record.get("status") == "truncated" else ""
        texts = [record["language"], shown_sentence(record), mark + record["translation"]]
        rows.append([_expression_cell(record), *texts, "", "", pack(position, len(chosen), record)])
    log.info(
        "%s. Each judge fills `rating` for the marked expression alone: 0 (wrong or literal), "
        "1 (partly right or unnatural) or 2 (right and natural).",
        counted(len(rows) - 1, "translation"),
    )
    return rows


def _occurrence_rows(occurrences: list[Mapping[str, Any]]) -> list[list[str]]:
    """A row for each occurrence. What a detector or an earlier judge said is not shown."""
    distinct = list({digest(record, 32): record for record in occurrences}.values())
    _report_repeats(len(occurrences) - len(distinct))
    rows = [["expression", "sentence", "verdict", "comment", "record"]]
    for position, record in enumerate(distinct):
        question = as_usage_question(record)
        packed = pack(position, len(distinct), located({OCCURRENCE: dict(record)}, record))
        rows.append([question["expression"], question["blank"], "", "", packed])
    log.info(
        "%s. Each judge fills `verdict` with figurative, literal or ?, for the marked words.",
        counted(len(distinct), "occurrence"),
    )
    return rows


def _expression_cell(record: Judged) -> str:
    expression = record["expression"]
    return f"'{expression}" if _CONVERTIBLE.fullmatch(expression) else expression


def _distinct(records: list[_Judged]) -> list[_Judged]:
    first: dict[str, _Judged] = {}
    for record in records:
        first.setdefault(item_key(record), record)
    _report_repeats(len(records) - len(first))
    return list(first.values())


def _report_repeats(repeats: int) -> None:
    if repeats:
        log.info("Passed over %s of a row already listed.", counted(repeats, "repeat"))
