"""Reading one judge's filled sheet, as a spreadsheet saved it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from clonetk.core import DataError, excerpt, fold
from clonetk.core.accents import normalize
from clonetk.core.files import Input
from clonetk.judging import sheets
from clonetk.judging.answers import (
    SCALES,
    UNSURE,
    USAGE_YES_AND_NO,
    Conventions,
    check_marks,
    normalised,
)
from clonetk.judging.corrections import typed_expression
from clonetk.judging.predictions import CarriedPredictions, Question, share_in
from clonetk.judging.usages import OCCURRENCE, UsageQuestion, question_about
from clonetk.records import BadRows, reject
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.records.spreadsheet import one_line, unpack
from clonetk.records.tables import NoHeaderError, TableRow, read_table


@dataclass
class Judgement:
    """One row. It was written at `position` of `total`. `value` is 1 or 0, a rating, or None."""

    position: int
    total: int
    record: sheets.Judged
    value: int | None
    comment: str
    row: int
    is_unsure: bool = False
    """The answer was "?", so `value` is None."""
    correction: str = ""
    is_added: bool = False
    """The judge added this row, so it has no `position` or `total`."""
    has_evidence: bool = False


@dataclass
class FilledSheet:
    name: str
    question: str = ""
    """Which column was to be filled: "verdict" or "rating"."""
    judgements: dict[str, Judgement] = field(default_factory=dict)
    predictions: CarriedPredictions = field(default_factory=CarriedPredictions)
    """Empty, unless it is a sheet of predictions."""

    @property
    def written(self) -> list[Judgement]:
        """The rows that `sheet` wrote."""
        return [row for row in self.judgements.values() if not row.is_added]

    @property
    def has_occurrences(self) -> bool:
        """Whether it asks if uses are figurative (1) or literal (0)."""
        return any(OCCURRENCE in row.record for row in self.judgements.values())


def read_sheet(source: Input, conventions: Conventions, bad: BadRows | None = None) -> FilledSheet:
    """The sheet's judgements by `item_key`. Its rows and columns may be in any order."""
    if source.is_json:
        fix = "Put `clonetk sheet` before it, and have people fill that in."
        raise DataError("these are records, and this command reads sheets", fix, source.name)
    filled, columns, cell_of = FilledSheet(source.name), dict[str, str](), dict[str, str]()
    try:
        for row in read_table(source, _is_header, bad):
            if not columns:
                columns = _columns(row)
                filled.question = "verdict" if "verdict" in columns else "rating"
            try:
                judgement = _judgement(row, columns, filled, conventions)
            except DataError as error:
                reject(bad, error, dict(row))
                continue
            if judgement is None:
                continue
            key = sheets.item_key(judgement.record, filled.predictions.total > 0)
            earlier = filled.judgements.setdefault(key, judgement)
            if earlier is not judgement:
                fix = "Remove one. Each judge's sheet is a file of its own."
                raise DataError(f"row {row.number} repeats row {earlier.row}", fix, source.name)
            answer = columns[filled.question]
            if not judgement.is_added:
                cell_of.setdefault(normalised(row[answer]), row.cell(answer))
    except NoHeaderError as error:
        fix = 'A sheet from `clonetk sheet` has "record", and "verdict" or "rating".'
        raise DataError(error.cause, fix, error.where) from None
    values = {row.value for row in filled.written}
    if not values and filled.judgements:
        fix = "Copy that column from the blank sheet."
        raise DataError('every "record" cell is empty', fix, source.name)
    check_marks(source.name, cell_of, conventions)
    if values <= {None}:
        fix = "Fill it in and save it, or leave this sheet out."
        raise DataError(f"no {filled.question or 'row'} is filled in", fix, source.name)
    if filled.has_occurrences:
        _check_occurrences(filled)
    _check_added_rows(filled)
    return filled


def _check_occurrences(filled: FilledSheet) -> None:
    for row in filled.judgements.values():
        if OCCURRENCE not in row.record:
            cause = f'row {row.row} does not have an occurrence in its "record" cell'
            raise DataError(cause, "Copy it from the blank sheet, or remove the row.", filled.name)


def _check_added_rows(filled: FilledSheet) -> None:
    """A row that lost its record must not pass for one that the judge added."""
    if len(filled.written) >= max(row.total for row in filled.written):
        return
    for row in filled.judgements.values():
        if row.is_added and row.has_evidence:
            cause = f'row {row.row} seems to have lost its "record" cell'
            fix = "Copy it from the blank sheet. If the row was added, clear its examples."
            raise DataError(cause, fix, filled.name)


def _role(heading: str) -> str:
    """People add hints to a heading: "Rating (0-2)" is still the rating."""
    if re.match("citation.?form", heading):
        return sheets.CORRECTION
    asked = re.match(r"(verdict|rating)s?(?![a-z])", heading)
    return asked[1] if asked else {"comments": "comment"}.get(heading, heading)


def _is_header(cells: Sequence[str]) -> bool:
    return "record" in cells and any(_role(cell) in SCALES for cell in cells)


def _columns(row: TableRow) -> dict[str, str]:
    answers = [name for name in row.columns if _role(fold(name)) in SCALES]
    if len(answers) > 1:
        cause = f"several columns hold answers ({', '.join(map(excerpt, answers))})"
        raise DataError(cause, "Give each judge a file of their own.", row.source)
    return {_role(fold(name)): name for name in row.columns}


def _judgement(
    row: TableRow, columns: dict[str, str], filled: FilledSheet, conventions: Conventions
) -> Judgement | None:
    """The row's judgement, or None if it only holds predictions. Those are added to `filled`."""
    question = filled.question

    def fault(role: str, cause: str, fix: str) -> DataError:
        return DataError(cause, fix, f"{row.source}, cell {row.cell(columns[role])}")

    def typed(role: str) -> str:
        return row[columns[role]].strip() if role in columns else ""

    def answered(record: sheets.Judged, position: int, total: int) -> Judgement:
        answer, (scale, allowed) = normalised(typed(question)), SCALES[question]
        if OCCURRENCE in record:
            scale, allowed = conventions.usage_scale
            if answer in USAGE_YES_AND_NO and answer not in scale:
                cause = f"{excerpt(typed(question))} may mean figurative or literal"
                raise fault(question, cause, "Give --figurative yes, or --figurative no.")
        if answer not in (*scale, UNSURE, ""):
            fix = f"Write {allowed}, or leave it blank."
            raise fault(question, f"{excerpt(typed(question))} is not a {question}", fix)
        judgement = Judgement(
            position, total, record, scale.get(answer), typed("comment"), row.number
        )
        judgement.is_unsure = answer == UNSURE
        return judgement

    def phrase(role: str) -> str:
        try:
            return typed_expression(typed(role))
        except DataError as error:
            raise fault(role, error.cause, error.fix) from None

    is_added = typed("expression") and not typed("record") and "[[" not in typed("sentence")
    if question == "verdict" and is_added:
        added = answered(ExpressionRecord(expression=phrase("expression")), 0, 0)
        if not typed(question):
            added.value = 1
        added.is_added = True
        added.has_evidence = any("[[" in cell for cell in row.values())
        added.correction = phrase(sheets.CORRECTION)
        return added
    try:
        position, total, fields = unpack(row[columns["record"]])
    except ValueError as error:
        fix = "Copy it from the blank sheet. Only an expression may be added without one."
        raise fault("record", f"the cell {error}", fix) from None
    is_use = OCCURRENCE in fields
    if is_use:
        fields = dict(question_about(fields[OCCURRENCE]))
    if share := share_in(fields):
        filled.predictions.add(share, row.where)
        if not fields:
            return None
    elif filled.predictions.total:
        raise fault("record", "this row is not of the sheet's predictions", "Remove it.")
    if sheets.is_translation(fields) != (question == "rating") or "expression" not in fields:
        raise fault("record", f"this record takes no {question}", "Restore the sheet's headings.")
    # Sorting some columns without the rest would give each answer to another row's record.
    expected = {"expression": fields["expression"]}
    record: sheets.Judged
    if question == "rating":
        record = sheets.as_translation(fields)
        expected |= {"language": record["language"], "sentence": sheets.shown_sentence(record)}
    elif share:
        record = cast(Question, fields)
        expected = {"sentence": fields["blank"], "prediction": fields["expression"]}
    elif is_use:
        record = cast(UsageQuestion, fields)
        expected = {"sentence": fields["blank"]}
    else:
        record = sheets.as_candidate(fields)
    is_candidate = question == "verdict" and not (share or is_use)
    for role, text in expected.items():
        if role in columns and not _shows(row[columns[role]], text):
            cause = f"{excerpt(row[columns[role]])} stands where the record has {excerpt(text)}"
            fix = "Undo the edit, or the sort that left out some columns."
            if is_candidate:
                fix += f' A correction goes in the column "{sheets.CORRECTION}".'
            raise fault(role, cause, fix)
    judgement = answered(record, position, total)
    if is_candidate:
        judgement.correction = phrase(sheets.CORRECTION)
    return judgement


def _shows(cell: str, text: str) -> bool:
    """Whether a cell still shows `text`. A code page writes "?" for the letters that it lacks."""
    shown, meant = (
        "".join(filter(str.isalnum, normalize("NFKD", string).casefold()))
        for string in (cell, one_line(text))
    )
    if shown == meant or text.isascii():
        return shown == meant
    if re.search("[Â-ð][^\x00-\x7f]", cell):  # UTF-8 that was opened as a code page.
        return re.findall("[A-Za-z0-9]", cell) == re.findall("[A-Za-z0-9]", text)
    letters = iter(meant)
    return "?" in cell and all(letter in letters for letter in shown)
