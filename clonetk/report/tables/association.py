"""The records of `measure` as a table: association in a corpus, or keyness in its parts."""

from clonetk.records import checked, wrong_kind
from clonetk.records.runs import AnyRecord, differ_in, value_of
from clonetk.records.schemas.expressions import ASSOCIATION_MEASURES, AssociationRecord
from clonetk.report.tables.grid import Cell, Column, Grid, Numeric, TableRequest, cell_of
from clonetk.report.tables.scores import check_fields

_FREQUENCY = ("count", "per_million", "documents")
_KEYNESS = ("keyness", "log_ratio")
_STYLES = dict.fromkeys(("per_million", *ASSOCIATION_MEASURES, *_KEYNESS), ".2f")
_STYLES |= {"delta_p_left": ".3f", "delta_p_right": ".3f"}
_KEYNESS_NOTE = (
    "Keyness is G² against the other parts, and has no sign. "
    "A log ratio above 0 means that the expression is commoner in this part."
)


def association_table(request: TableRequest) -> Grid:
    """A row for each record, in the order given."""
    given = request.results.having(*request.results.by_kind)
    records = [checked(record, AssociationRecord) for record in given if "per_million" in record]
    if not records:
        raise wrong_kind(given[0], AssociationRecord, "the input holds no association measures")
    check_fields(records, request.columns, "--columns")
    labels, measures = ["expression"], [*_FREQUENCY, *ASSOCIATION_MEASURES]
    if any("subcorpus" in record for record in records):
        labels, measures = ["expression", "subcorpus"], [*_FREQUENCY, *_KEYNESS]
    if differ_in(records, "file"):
        labels.append("file")
    present = [name for name in measures if any(r.get(name) is not None for r in records)]
    fields = list(dict.fromkeys([*labels, *(request.columns or present)]))
    shown = records[: request.limit or None]
    rows = [[_cell(record, field) for field in fields] for record in shown]
    notes = [f"The first {len(shown):,} of {len(records):,}."] if len(shown) < len(records) else []
    if "keyness" in fields:
        notes.append(_KEYNESS_NOTE)
    return Grid(list(map(Column.of, fields)), rows, len(labels), notes)


def _cell(record: AnyRecord, field: str) -> Cell:
    value = value_of(record, field)
    if field in _STYLES and value is not None:
        return Numeric(value, _STYLES[field])
    return cell_of(value)
