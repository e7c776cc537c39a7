"""`sheet`: a table for people to judge, of candidates, translations, predictions or occurrences.

The NICE paper has the first two, in sections 4 and 6. Each row carries its whole record in its last
cell, so that `tally` needs nothing but the filled sheets.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, cast

from clonetk.core import DataError, UsageError, counted, digest, excerpt, log
from clonetk.core.files import PathLike
from clonetk.core.settings import CheckedSettings, called_with, setting
from clonetk.judging.evidence import evidence_for, forms_of, marked, shown_forms
from clonetk.judging.predictions import is_prediction, prediction_rows
from clonetk.records import Record, checked, kind_of, located, parts, text_field, where
from clonetk.records.grouping import group_by, key_of
from clonetk.records.schemas.examples import idiom_of
from clonetk.records.schemas.expressions import (
    COMPARISON_GROUPS,
    ExpressionRecord,
    MeasureRecord,
    OccurrenceRecord,
    TranslationRecord,
)
from clonetk.records.spreadsheet import pack, to_csv

SheetKind = Literal["candidates", "occurrences", "predictions", "translations"]

CORRECTION = "citation form"
"""The heading of the column in which a judge corrects an expression."""
_OCCURRENCE = "occurrence_to_judge"
"""The field under which a row carries an occurrence."""

_TRANSLATION_FIELDS = ("expression", "sentence", "language", "translation")
# What a spreadsheet might turn into a date, a number or a truth value, such as "may 1".
_CONVERTIBLE = re.compile(r"(?i)true|false|(?=.*\d).{1,20}")


class Question(NamedTuple):
    """What a row asks about a `record`. Rows with one `key`, on any judges' sheets, ask the same.

    `cells` show it to a judge, by their headings. A filled row must still have them.
    """

    kind: SheetKind
    record: Record
    key: str
    expression: str
    cells: dict[str, str]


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
    if _is_translation(given[0]):
        rows = _translation_rows(list(map(_of_translation, given)), asked.language)
    elif asked.language is not None:
        raise UsageError("--language picks among translations, and these are not translations")
    elif is_prediction(given[0]) and not _is_candidate(given[0]):
        rows = prediction_rows(given)
    elif _is_occurrence(given[0]):
        rows = _occurrence_rows(list(map(_of_occurrence, given)))
    else:
        rows = _candidate_rows(list(map(_of_candidate, given)), asked)
    return "\ufeff" + to_csv(rows, asked.separator)


def question_in(packed: Record, is_prediction_row: bool = False) -> Question:
    """The question of a row whose last cell holds this record."""
    if is_prediction_row:
        cells = {"sentence": packed["blank"], "prediction": packed["expression"]}
        return Question("predictions", packed, digest(cells, 32), packed["expression"], cells)
    if _OCCURRENCE in packed:
        return _of_occurrence(packed[_OCCURRENCE])
    return _of_translation(packed) if _is_translation(packed) else _of_candidate(packed)


def refuse_shared_names(translations: Iterable[Question]) -> None:
    """Two runs of a translator with other settings would get one score if they had one name."""
    first_signatures: dict[tuple[str, ...], object] = {}
    for question in translations:
        record = question.record
        if signature := record.get("translation_signature"):
            task = key_of(record, ("system", "language", "sentence", "span"))
            if first_signatures.setdefault(task, signature) != signature:
                cause = f"{excerpt(record.get('system'))} translated a sentence under two settings"
                fix = "Name each with `clonetk translate --system`, or judge and tally them apart."
                raise DataError(cause, fix, where(record))


def _is_translation(record: Mapping[str, Any]) -> bool:
    """Goes by the fields that a sheet shows, since a record may carry any others of the user's."""
    shown = {field: record[field] for field in _TRANSLATION_FIELDS if field in record}
    return kind_of(shown) is TranslationRecord


def _is_candidate(record: Mapping[str, Any]) -> bool:
    """A user's list may have any columns, but only predictions have a sentence with a blank."""
    return "expression" in record and "span" not in record and "input" not in record


def _is_occurrence(record: Mapping[str, Any]) -> bool:
    """A measured expression is a candidate, even if the user's list gave it a sentence."""
    return "sentence" in record and "span" in record and kind_of(record) is not MeasureRecord


def _of_candidate(record: Mapping[str, Any]) -> Question:
    candidate = cast(Record, checked(record, ExpressionRecord, "expression"))
    if kind_of(record) in (OccurrenceRecord, TranslationRecord):
        cause = 'this record has a "sentence", and the sheet is one of candidates'
        fix = 'Give the candidates alone, or only occurrences, each with its "span".'
        raise DataError(cause, fix, where(record))
    expression = candidate["expression"]
    return Question("candidates", candidate, expression, expression, {"expression": expression})


def _of_translation(record: Mapping[str, Any]) -> Question:
    translation = cast(Record, checked(record, TranslationRecord, *_TRANSLATION_FIELDS))
    expression = text_field(record, "expression")
    sentence = marked(*parts(record)) if "span" in record else record["sentence"]
    key = digest([translation.get(field) for field in (*_TRANSLATION_FIELDS, "span", "system")], 32)
    cells = {"expression": expression, "language": record["language"], "sentence": sentence}
    return Question("translations", translation, key, expression, cells)


def _of_occurrence(record: Mapping[str, Any]) -> Question:
    before, phrase, after = parts(checked(record, OccurrenceRecord, "sentence", "span"))
    expression, cells = str(idiom_of(record) or phrase), {"sentence": marked(before, phrase, after)}
    occurrence = located(dict(record), record)
    return Question("occurrences", occurrence, digest(record, 32), expression, cells)


def _candidate_rows(given: list[Question], asked: SheetArguments) -> list[list[str]]:
    chosen = [each for each in given if each.record.get("group") not in COMPARISON_GROUPS]
    if not chosen:
        raise DataError("every expression is from a comparison group", "Give the candidates.")
    if controls := len(given) - len(chosen):
        log.info("Left out %s of the comparison groups.", counted(controls, "expression"))
    candidates = [cast(ExpressionRecord, each.record) for each in _distinct(chosen)]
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
        expression, packed = _as_text(record["expression"]), pack(position, len(candidates), record)
        rows.append([expression, "", "", "", *uses, " | ".join(nearest), packed])
    log.info(
        "%s. Each judge fills `verdict` with yes, no or ?, and may correct the `citation form` or "
        "add rows. A number in brackets is a count in the corpus.",
        counted(len(candidates), "candidate"),
    )
    return rows


def _translation_rows(given: list[Question], language: str | None) -> list[list[str]]:
    chosen = [each for each in given if language in (None, each.record["language"])]
    if not chosen:
        present = ", ".join(dict.fromkeys(each.record["language"] for each in given))
        raise UsageError(f"no translation is in {excerpt(language)}", f"There are: {present}.")
    if others := len(given) - len(chosen):
        log.info("Left out %s in other languages.", counted(others, "translation"))
    chosen = _distinct(chosen)
    refuse_shared_names(chosen)
    rows = [["expression", "language", "sentence", "translation", "rating", "comment", "record"]]
    for position, (_, record, _, expression, cells) in enumerate(chosen):
        mark = "(cut off) " if record.get("status") == "truncated" else ""
        texts = [cells["language"], cells["sentence"], mark + record["translation"]]
        rows.append([_as_text(expression), *texts, "", "", pack(position, len(chosen), record)])
    log.info(
        "%s. Each judge fills `rating` for the marked expression alone: 0 (wrong or literal), "
        "1 (partly right or unnatural) or 2 (right and natural).",
        counted(len(chosen), "translation"),
    )
    return rows


def _occurrence_rows(given: list[Question]) -> list[list[str]]:
    """A row for each occurrence. What a detector or an earlier judge said is not shown."""
    chosen = _distinct(given)
    rows = [["expression", "sentence", "verdict", "comment", "record"]]
    for position, (_, record, _, expression, cells) in enumerate(chosen):
        packed = pack(position, len(chosen), located({_OCCURRENCE: record}, record))
        rows.append([expression, cells["sentence"], "", "", packed])
    log.info(
        "%s. Each judge fills `verdict` with figurative, literal or ?, for the marked words.",
        counted(len(chosen), "occurrence"),
    )
    return rows


def _as_text(expression: str) -> str:
    return f"'{expression}" if _CONVERTIBLE.fullmatch(expression) else expression


def _distinct(questions: list[Question]) -> list[Question]:
    firsts = [first for first, *_ in group_by(questions, lambda each: each.key).values()]
    if repeats := len(questions) - len(firsts):
        log.info("Passed over %s of a row already listed.", counted(repeats, "repeat"))
    return firsts
