"""Reading one judge's filled sheet, as a spreadsheet saved it.

People sort rows, add columns and write yes in many ways, and all of that is accepted. What could
give an answer to the wrong row, or the wrong meaning to a mark, is refused.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.files import Input
from clonetk.core.settings import CheckedSettings, setting
from clonetk.core.strings import normalize
from clonetk.judging.predictions import CarriedPredictions, share_in
from clonetk.judging.sheets import CORRECTION, Question, SheetKind, question_in
from clonetk.nice.expressions import checked_entries
from clonetk.records import BadRows, reject
from clonetk.records.spreadsheet import one_line, unpack
from clonetk.records.tables import NoHeaderError, TableRow, read_table

_UNSURE = "?"
_TICKS = {"✓", "✔", "✅", "☑", "√"}
_YES = {"y", "yes", "x", "1", "t", "true", "ok", "accept", "accepted", "nice", *_TICKS}
_YES |= {"oui", "vrai", "ja", "wahr", "si", "sí", "sì", "verdadero", "हाँ", "हां", "అవును"}
_NO = {"n", "no", "0", "f", "false", "reject", "rejected", "not_nice", "✗", "✘", "❌"}
_NO |= {"non", "faux", "nein", "falsch", "falso", "नहीं", "కాదు"}
# For each answer column: the value of each allowed answer, and how an error lists them.
_SCALES = {
    "verdict": (dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0), "yes, no or ?"),
    "rating": ({"0": 0, "1": 1, "2": 2}, "0, 1, 2 or ?"),
}
_FIGURATIVE = {"figurative", "figuratively", "fig", "f", "idiomatic", "idiom", "i", "non-literal"}
_LITERAL = {"literal", "literally", "lit", "l"}
# In a sheet of occurrences "f" is figurative, so "t" is no answer.
_USAGE_WORDS = dict.fromkeys(_FIGURATIVE, 1) | dict.fromkeys(_LITERAL, 0)
_USAGE_YES_AND_NO = dict.fromkeys(_YES - {"t"}, 1) | dict.fromkeys(_NO - {"f"}, 0)


@dataclass(frozen=True, kw_only=True)
class MarkMeanings(CheckedSettings):
    """What the user has said about marks whose meaning a sheet does not show."""

    blank_is_no: bool = setting(
        False, "Judges marked only what they accept, or the figurative uses."
    )
    figurative: str | None = setting(
        None, "What judges of occurrences wrote for figurative.", metavar="yes|no"
    )
    partial: bool = setting(False, "Go on without the rows that are left undecided.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.figurative is not None and _normalised(self.figurative) not in _USAGE_YES_AND_NO:
            raise UsageError(f"--figurative cannot be {self.figurative}", "Give yes or no.")

    @cached_property
    def usage_scale(self) -> tuple[dict[str, int], str]:
        """As in `_SCALES`. Yes and no are answers only once it is known which is figurative."""
        marks = {}
        if self.figurative is not None or self.blank_is_no:
            figurative = _USAGE_YES_AND_NO[_normalised(self.figurative or "yes")]
            marks = {mark: int(value == figurative) for mark, value in _USAGE_YES_AND_NO.items()}
        return marks | _USAGE_WORDS, "figurative, literal or ?"


@dataclass
class Judgement:
    """One row. It was written at `position` of `total`. `value` is 1 or 0, a rating, or None."""

    position: int
    total: int
    question: Question
    value: int | None
    comment: str
    row: int
    is_unsure: bool = False
    """The answer was "?", so `value` is None."""
    correction: str = ""
    is_added: bool = False
    """The judge added this row, so it has no `position` or `total`."""
    has_evidence: bool = False
    """It was added, but shows a marked sentence, as the rows of `sheet` do."""

    @property
    def is_blank(self) -> bool:
        return self.value is None and not self.is_unsure


class FilledSheet(NamedTuple):
    """The rows that `sheet` wrote, those that the judge added, and any predictions they carry."""

    name: str
    kind: SheetKind
    written: list[Judgement]
    added: list[Judgement]
    predictions: CarriedPredictions


def read_sheet(source: Input, meanings: MarkMeanings, bad: BadRows | None = None) -> FilledSheet:
    """One judge's answers. The sheet's rows and columns may be in any order."""
    judgements: dict[str, Judgement] = {}
    predictions, answer, cell_of = CarriedPredictions(), "row", dict[str, str]()
    for row, columns in _table_rows(source, bad):
        reader = _RowReader(row, columns, meanings)
        answer = reader.answer
        try:
            judgement = reader.judgement(predictions)
        except DataError as error:
            reject(bad, error, dict(row))
            continue
        if judgement is None:
            continue
        if (earlier := judgements.setdefault(judgement.question.key, judgement)) is not judgement:
            fix = "Remove one. Each judge's sheet is a file of its own."
            raise DataError(f"row {row.number} repeats row {earlier.row}", fix, source.name)
        if not judgement.is_added:
            cell_of.setdefault(_normalised(row[columns[answer]]), row.cell(columns[answer]))
    written = [each for each in judgements.values() if not each.is_added]
    added = [each for each in judgements.values() if each.is_added]
    if added and not written:
        fix = "Copy that column from the blank sheet."
        raise DataError('every "record" cell is empty', fix, source.name)
    _check_marks(source.name, cell_of, meanings)
    if all(each.value is None for each in written):
        fix = "Fill it in and save it, or leave this sheet out."
        raise DataError(f"no {answer} is filled in", fix, source.name)
    sheet = FilledSheet(source.name, written[0].question.kind, written, added, predictions)
    _check_rows_belong(sheet)
    if meanings.blank_is_no:
        _read_blanks_as_no(sheet)
    if blank := [each.row for each in written if each.is_blank]:
        what = counted(len(blank), f"blank {answer}")
        log.info("%s has %s, first in row %d.", sheet.name, what, blank[0])
    if unsure := sum(each.is_unsure for each in judgements.values()):
        log.info('%s has "?" in %s.', sheet.name, counted(unsure, "row"))
    return sheet


def _table_rows(source: Input, bad: BadRows | None) -> Iterator[tuple[TableRow, dict[str, str]]]:
    """Each row, with the heading of each role's column."""
    if source.is_json:
        fix = "Put `clonetk sheet` before it, and have people fill that in."
        raise DataError("these are records, and this command reads sheets", fix, source.name)
    columns: dict[str, str] = {}
    try:
        for row in read_table(source, _is_header, bad):
            columns = columns or _columns(row)
            yield row, columns
    except NoHeaderError as error:
        fix = 'A sheet from `clonetk sheet` has "record", and "verdict" or "rating".'
        raise DataError(error.cause, fix, error.where) from None


class _RowReader:
    """One row's cells, by the role of their column. `answer` is the role that judges fill."""

    def __init__(self, row: TableRow, columns: dict[str, str], meanings: MarkMeanings) -> None:
        self._row, self._columns, self._meanings = row, columns, meanings
        self.answer = "verdict" if "verdict" in columns else "rating"

    def judgement(self, predictions: CarriedPredictions) -> Judgement | None:
        """None if the row only holds predictions. Any that it holds are added to `predictions`."""
        is_added = self._typed("expression") and not self._typed("record")
        if self.answer == "verdict" and is_added and "[[" not in self._typed("sentence"):
            return self._added()
        try:
            position, total, packed = unpack(self._row[self._columns["record"]])
        except ValueError as error:
            fix = "Copy it from the blank sheet. Only an expression may be added without one."
            raise self._fault("record", f"the cell {error}", fix) from None
        if share := share_in(packed):
            predictions.add(share, self._row.where)
            if not packed:
                return None
        question = question_in(packed, is_prediction_row=bool(share))
        self._check_cells(question)
        return self._answered(question, position, total)

    def _added(self) -> Judgement:
        """A row that the judge added. With no verdict, it is accepted."""
        added = self._answered(question_in({"expression": self._expression("expression")}), 0, 0)
        if added.is_blank:
            added.value = 1
        added.is_added = True
        added.has_evidence = any("[[" in cell for cell in self._row.values())
        return added

    def _check_cells(self, question: Question) -> None:
        """Sorting some columns without the rest would give each answer to another row's record."""
        if (question.kind == "translations") != (self.answer == "rating"):
            cause = f"this record takes no {self.answer}"
            raise self._fault("record", cause, "Restore the sheet's headings.")
        fix = "Undo the edit, or the sort that left out some columns."
        if question.kind == "candidates":
            fix += f' A correction goes in the column "{CORRECTION}".'
        for role, text in question.cells.items():
            if role in self._columns and not _shows(cell := self._row[self._columns[role]], text):
                cause = f"{excerpt(cell)} stands where the record has {excerpt(text)}"
                raise self._fault(role, cause, fix)

    def _answered(self, question: Question, position: int, total: int) -> Judgement:
        typed = self._typed(self.answer)
        mark, (scale, allowed) = _normalised(typed), _SCALES[self.answer]
        if question.kind == "occurrences":
            scale, allowed = self._meanings.usage_scale
            if mark in _USAGE_YES_AND_NO and mark not in scale:
                cause = f"{excerpt(typed)} may mean figurative or literal"
                raise self._fault(self.answer, cause, "Give --figurative yes, or --figurative no.")
        if mark not in (*scale, _UNSURE, ""):
            fix = f"Write {allowed}, or leave it blank."
            raise self._fault(self.answer, f"{excerpt(typed)} is not a {self.answer}", fix)
        return Judgement(
            position,
            total,
            question,
            value=scale.get(mark),
            comment=self._typed("comment"),
            row=self._row.number,
            is_unsure=mark == _UNSURE,
            correction=self._expression(CORRECTION) if question.kind == "candidates" else "",
        )

    def _expression(self, role: str) -> str:
        """An expression that the judge typed, checked as `find` will check it, or a blank."""
        text = self._typed(role)
        try:
            return checked_entries([text])[0].record["expression"] if text else ""
        except DataError as error:
            raise self._fault(role, error.cause, error.fix) from None

    def _typed(self, role: str) -> str:
        return self._row[self._columns[role]].strip() if role in self._columns else ""

    def _fault(self, role: str, cause: str, fix: str) -> DataError:
        cell = self._row.cell(self._columns[role])
        return DataError(cause, fix, f"{self._row.source}, cell {cell}")


def _is_header(cells: Sequence[str]) -> bool:
    return "record" in cells and any(_role(cell) in _SCALES for cell in cells)


def _columns(row: TableRow) -> dict[str, str]:
    """The heading of each role's column."""
    answers = [name for name in row.columns if _role(fold(name)) in _SCALES]
    if len(answers) > 1:
        cause = f"several columns hold answers ({', '.join(map(excerpt, answers))})"
        raise DataError(cause, "Give each judge a file of their own.", row.source)
    return {_role(fold(name)): name for name in row.columns}


def _role(heading: str) -> str:
    """People add hints to a heading: "Rating (0-2)" is still the rating."""
    if re.match("citation.?form", heading):
        return CORRECTION
    asked = re.match(r"(verdict|rating)s?(?![a-z])", heading)
    return asked[1] if asked else {"comments": "comment"}.get(heading, heading)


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


def _normalised(answer: str) -> str:
    """An answer in its standard form: " Yes. " is "yes", and "2,0" and "२" are "2"."""
    text = "_".join(normalize("NFKC", answer).casefold().split())
    text = re.sub(r"^['’]|[\u200b\ufe0f\ufeff]|(?<=\w)[.!]$", "", text)
    number = re.fullmatch(r"(\d)([.,]0+)?(e\+?0+)?", text)
    return str(int(number[1])) if number else text


def _check_marks(name: str, cell_of: Mapping[str, str], meanings: MarkMeanings) -> None:
    """Refuse marks that may not mean what they seem to.

    `cell_of` has the first cell of each normalised answer in the sheet.
    """
    marks = cell_of.keys() - {"", _UNSURE}
    if "x" in marks:
        where = f"{name}, cell {cell_of['x']}"
        if marks & _TICKS:
            cause = '"x" means yes, but beside ticks it may mean no'
            raise DataError(cause, "Write yes or no.", where)
        if len(marks) > 1 and marks <= _YES and not meanings.blank_is_no:
            cause = '"x" means yes, but in a sheet with another yes and without a no it may mean no'
            fix = "Write yes or no. If the judge marked only what to accept, give --blank-is-no."
            raise DataError(cause, fix, where)
    if _UNSURE in cell_of:
        where = f"{name}, cell {cell_of[_UNSURE]}"
        doubt = 'a tick turns into "?" in a file that is not saved as UTF-8'
        if not marks:
            fix = "Write yes or no, or leave this sheet out."
            raise DataError(f'the only answer is "?", and {doubt}', fix, where)
        if marks == {"x"}:
            cause = f'"x" means yes, but beside "?" it may mean no, since {doubt}'
            raise DataError(cause, "Write yes or no.", where)
        if marks <= _NO - {"f", "0"} and not meanings.partial:
            fix = 'Write yes for any tick. To count "?" as unsure, give --partial.'
            raise DataError(f'the sheet has "?" and no yes, and {doubt}', fix, where)


def _check_rows_belong(sheet: FilledSheet) -> None:
    """Refuse a row of another kind of sheet, and one that lost its record and seems added."""
    lacks_rows = len(sheet.written) < max(each.total for each in sheet.written)
    for each in sheet.written + sheet.added:
        if each.question.kind != sheet.kind:
            cause = f"row {each.row} is not one of the sheet's {sheet.kind}"
            fix = 'Copy its "record" cell from the blank sheet, or remove the row.'
            raise DataError(cause, fix, sheet.name)
        if each.has_evidence and lacks_rows:
            cause = f'row {each.row} seems to have lost its "record" cell'
            fix = "Copy it from the blank sheet. If the row was added, clear its examples."
            raise DataError(cause, fix, sheet.name)


def _read_blanks_as_no(sheet: FilledSheet) -> None:
    """A judge who marked only the literal uses did not mean that the others are literal too."""
    values = {each.value for each in sheet.written if not each.is_unsure}
    if sheet.kind == "occurrences" and values == {0, None}:
        cause = "--blank-is-no reads a blank as literal, and this sheet marks only literal uses"
        raise DataError(cause, "Fill in its blanks, or leave the flag out.", sheet.name)
    for each in sheet.written:
        if each.is_blank:
            each.value = 0
