"""Tables with a row for each record: any records, those of `measure`, and scores of usage."""

from itertools import chain

from clonetk.core import DataError
from clonetk.records import checked, number_field, wrong_kind
from clonetk.records.grouping import AnyRecord, check_fields, differ_in, value_of
from clonetk.records.runs import subset_fields
from clonetk.records.schemas.examples import UsageScoreRecord
from clonetk.records.schemas.expressions import ASSOCIATION_MEASURES, AssociationRecord
from clonetk.report.settings import TableArguments
from clonetk.report.tables.concordance import VERDICT
from clonetk.report.tables.grid import Cell, Column, Grid, Numeric, cell_of, field_cell, limited
from clonetk.scoring.usage import LABELS, RESAMPLES, evaluate_usage, is_use

# `records_table` shows the first of these sets of fields that the records have, or else all.
_LISTED = (
    ("input", "target", "prediction", "correct", "predicted_task"),
    ("input", "prediction"),
    ("task", "sentence", "predicted_usage"),
    ("expression", "language", "sentence", "translation"),
    ("expression", "sentence", "source"),
    ("rank", "expression", "count", "score", "distance", "example"),
)
_FREQUENCY = ("count", "per_million", "documents")
_KEYNESS = ("keyness", "log_ratio")
_STYLES = dict.fromkeys(("per_million", *ASSOCIATION_MEASURES, *_KEYNESS), ".2f")
_STYLES |= {"delta_p_left": ".3f", "delta_p_right": ".3f"}
_KEYNESS_NOTE = (
    "Keyness is G² against the other parts, and has no sign. "
    "A log ratio above 0 means that the expression is commoner in this part."
)
_USAGE_COLUMNS = ("n", "accuracy", "macro_f1", "majority_accuracy", "majority_macro_f1")
_FRACTIONS = UsageScoreRecord.__optional_keys__ - {"n", "signature"}


def records_table(asked: TableArguments) -> Grid:
    """Any records as they are, one a row."""
    records = asked.results.every()
    every = list(dict.fromkeys(field for record in records for field in record))
    if not every:
        raise DataError("the records have no fields", "Give what another clonetk command wrote.")
    usual = next((some for some in _LISTED if set(some) <= set(every)), every)
    verdict = [field for field in VERDICT if field in every and field not in usual]
    fields = asked.columns or [*usual, *verdict]
    check_fields(records, fields, "--columns")
    shown, notes = limited(records, asked.build_limit)
    rows = [[cell_of(value_of(record, field)) for field in fields] for record in shown]
    return Grid(list(map(Column.of, fields)), rows, 1, notes)


def association_table(asked: TableArguments) -> Grid:
    """The records of `measure`, in their order: association in a corpus, or keyness in parts."""
    given = asked.results.every()
    records = [checked(record, AssociationRecord) for record in given if "per_million" in record]
    if not records:
        raise wrong_kind(given[0], AssociationRecord, "the input holds no association measures")
    check_fields(records, asked.columns, "--columns")
    labels, measures = ["expression"], [*_FREQUENCY, *ASSOCIATION_MEASURES]
    if any("subcorpus" in record for record in records):
        labels, measures = ["expression", "subcorpus"], [*_FREQUENCY, *_KEYNESS]
    if differ_in(records, "file"):
        labels.append("file")
    present = [name for name in measures if any(r.get(name) is not None for r in records)]
    fields = list(dict.fromkeys([*labels, *(asked.columns or present)]))
    shown, notes = limited(records, asked.build_limit)
    rows = [[field_cell(record, field, _STYLES) for field in fields] for record in shown]
    if "keyness" in fields:
        notes.append(_KEYNESS_NOTE)
    return Grid(list(map(Column.of, fields)), rows, len(labels), notes)


def usage_table(asked: TableArguments) -> Grid:
    """The scores that were given and those of the detected uses, beside the majority baseline."""
    given = asked.results.every()
    scores: list[AnyRecord] = [
        checked(record, UsageScoreRecord) for record in asked.results.of_kinds(UsageScoreRecord)
    ]
    if uses := [record for record in given if is_use(record)]:
        scores += evaluate_usage(uses, {"task"}.intersection(asked.rows), RESAMPLES, seed=0)
    if not scores:
        raise wrong_kind(given[0], UsageScoreRecord, "the input holds no scores of usage")
    check_fields(scores, asked.rows, "--rows")
    check_fields(scores, asked.columns, "--columns")
    labels = list(asked.rows) or _usage_labels(scores)
    fields = list(dict.fromkeys([*labels, *(asked.columns or _USAGE_COLUMNS)]))
    rows = [[_usage_cell(score, field, asked.intervals) for field in fields] for score in scores]
    notes = []
    if any(isinstance(cell, Numeric) and cell.interval for row in rows for cell in row):
        notes.append("Brackets hold 95% intervals over uses.")
    if any(field.startswith("majority") for field in fields):
        notes.append("The majority baseline always gives the commoner usage.")
    return Grid(list(map(Column.of, fields)), rows, len(labels), notes)


def _usage_labels(scores: list[AnyRecord]) -> list[str]:
    """The labels that tell the rows apart. The long signature is shown only if no other does."""
    fields = dict.fromkeys(chain(["file", *LABELS, "task"], *map(subset_fields, scores)))
    labels = [field for field in fields if differ_in(scores, field)]
    return [field for field in labels if field != "detection_signature"] or labels


def _usage_cell(score: AnyRecord, field: str, intervals: bool) -> Cell:
    if field not in _FRACTIONS or (value := number_field(score, field)) is None:
        return cell_of(value_of(score, field))
    if not intervals:
        return Numeric(value, ".3f")
    low, high = number_field(score, f"{field}_low"), number_field(score, f"{field}_high")
    return Numeric(value, ".3f", low=low, high=high) if low != high else Numeric(value, ".3f")
