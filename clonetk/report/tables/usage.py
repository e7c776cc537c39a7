"""Scores of telling literal from figurative uses as a table, beside the majority baseline."""

from clonetk.records import checked, number_field, wrong_kind
from clonetk.records.runs import AnyRecord, differ_in, value_of
from clonetk.records.schemas.examples import UsageScoreRecord
from clonetk.report.tables.grid import Cell, Column, Grid, Numeric, TableRequest, cell_of
from clonetk.report.tables.scores import check_fields
from clonetk.scoring.usage import (
    LABELS,
    RESAMPLES,
    detected_only,
    evaluate_usage,
    has_gold_label,
    is_use,
)

_USUAL = ("n", "accuracy", "macro_f1", "majority_accuracy", "majority_macro_f1")
_FRACTIONS = UsageScoreRecord.__optional_keys__ - {"n", "signature"}


def can_be_scored(record: AnyRecord) -> bool:
    is_labelled = is_use(record) and has_gold_label(record)
    return is_labelled and "predicted_usage" in record and not detected_only(record)


def usage_table(request: TableRequest) -> Grid:
    """A row for each score that was given, and for each that the detected uses make."""
    given = request.results.having(*request.results.by_kind)
    scores: list[AnyRecord] = [
        checked(record, UsageScoreRecord) for record in request.results.having(UsageScoreRecord)
    ]
    if uses := [record for record in given if is_use(record)]:
        scores += evaluate_usage(uses, {"task"}.intersection(request.rows), RESAMPLES, seed=0)
    if not scores:
        raise wrong_kind(given[0], UsageScoreRecord, "the input holds no scores of usage")
    check_fields(scores, request.rows, "--rows")
    check_fields(scores, request.columns, "--columns")
    labels = list(request.rows) or _telling_labels(scores)
    fields = list(dict.fromkeys([*labels, *(request.columns or _USUAL)]))
    rows = [[_cell(score, field, request.intervals) for field in fields] for score in scores]
    notes = []
    if any(isinstance(cell, Numeric) and cell.interval for row in rows for cell in row):
        notes.append("Brackets hold 95% intervals over uses.")
    if any(field.startswith("majority") for field in fields):
        notes.append("The majority baseline always gives the commoner usage.")
    return Grid(list(map(Column.of, fields)), rows, len(labels), notes)


def _telling_labels(scores: list[AnyRecord]) -> list[str]:
    """The labels that tell the rows apart. The long signature is shown only if no other does."""
    labels = [field for field in ("file", *LABELS, "task") if differ_in(scores, field)]
    return [field for field in labels if field != "detection_signature"] or labels


def _cell(score: AnyRecord, field: str, intervals: bool) -> Cell:
    if field not in _FRACTIONS or (value := number_field(score, field)) is None:
        return cell_of(value_of(score, field))
    if not intervals:
        return Numeric(value, ".3f")
    low, high = number_field(score, f"{field}_low"), number_field(score, f"{field}_high")
    return Numeric(value, ".3f", low=low, high=high) if low != high else Numeric(value, ".3f")
