"""`table`: choosing the tables that some results call for, and writing them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from clonetk.core import UsageError, excerpt
from clonetk.records.grouping import AnyRecord
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord, UsageScoreRecord
from clonetk.records.schemas.expressions import (
    AssociationRecord,
    CollocateRecord,
    FillerRecord,
    MeasureRecord,
    RatingRecord,
)
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    FactorRecord,
    PredictionRecord,
)
from clonetk.report.results import SCORED, Results
from clonetk.report.tables import clone, listings, nice
from clonetk.report.tables.concordance import SORTS, concordance_table
from clonetk.report.tables.formats import as_csv, as_latex, as_markdown, as_terminal
from clonetk.report.tables.grid import Grid, TableRequest, limited
from clonetk.scoring.accuracy import AnswerChecker
from clonetk.scoring.usage import can_be_scored


class TableKind(NamedTuple):
    """`options` are the flags that change it. It is the default for records of the `schemas`."""

    build: Callable[[TableRequest], Grid]
    options: tuple[str, ...] = ()
    schemas: tuple[type, ...] = ()


_SCORE_OPTIONS = ("rows", "columns", "baseline")
TABLES = {
    "scores": TableKind(clone.scores_table, _SCORE_OPTIONS, SCORED),
    "tasks": TableKind(clone.tasks_table, _SCORE_OPTIONS),
    "usage": TableKind(listings.usage_table, ("rows", "columns"), (UsageScoreRecord,)),
    "factors": TableKind(clone.factors_table, ("rows", "standardised"), (FactorRecord,)),
    "wrong": TableKind(clone.wrong_table, ("limit",)),
    "confusion": TableKind(clone.confusion_table, ("limit",)),
    "attention": TableKind(clone.attention_table, (), (AttentionSummaryRecord, AttentionMapRecord)),
    "sizes": TableKind(clone.sizes_table, (), (ExampleRecord, StreamRecord)),
    "measures": TableKind(nice.measures_table, ("columns",), (MeasureRecord,)),
    "ratings": TableKind(nice.ratings_table, ("rows",), (RatingRecord,)),
    "association": TableKind(
        listings.association_table, ("columns", "limit"), (AssociationRecord,)
    ),
    "collocates": TableKind(
        nice.collocates_table, ("columns", "limit"), (CollocateRecord, FillerRecord)
    ),
    "concordance": TableKind(concordance_table, ("columns", "limit", "context")),
    "records": TableKind(listings.records_table, ("columns", "limit")),
}
FORMATS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}


def table(
    records: Iterable[AnyRecord],
    *,
    kind: str | None = None,
    format: str = "terminal",
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    baseline: str | None = None,
    pair_by: str = "example",
    metric: str = "accuracy",
    intervals: bool = True,
    standardised: bool = False,
    limit: int | None = None,
    sort: str | None = None,
    ascending: bool = False,
    context: int | None = None,
    case_sensitive: bool = False,
    language: str | None = None,
    partial: bool = False,
    width: int | None = None,
) -> str:
    """The text of a table for each kind of result, or for `kind` alone.

    `rows` and `columns` are fields, listed or joined by commas. `width` is the terminal's.
    `metric` says what counts as right: "accuracy" or "idiom_accuracy". `sort` names a column, whose
    highest value comes first unless `ascending`. A concordance is also sorted by its "left" or
    "right" context, from A to Z, and shows `context` columns of each (0 for all).
    """
    choices = {"kind": [*TABLES], "format": ["terminal", *FORMATS], "pair-by": ["example", "task"]}
    for (flag, allowed), value in zip(choices.items(), (kind, format, pair_by), strict=True):
        if value is not None and value not in allowed:
            raise UsageError(f"--{flag} cannot be {excerpt(value)}", f"Give {', '.join(allowed)}.")
    if min(limit or 0, context or 0) < 0:
        raise UsageError("--limit and --context cannot be negative", "Give 0 for all.")
    if ascending and not sort:
        raise UsageError("--ascending needs a column", "Name it with --sort.")
    by_context = kind == "concordance" and sort in SORTS
    results = Results(records, AnswerChecker(metric, case_sensitive, language), partial)
    request = TableRequest(
        results,
        _fields(rows),
        _fields(columns),
        baseline,
        pair_by,
        intervals,
        standardised,
        limit,
        sort if by_context else None,
        context,
        width,
    )
    kinds = [kind] if kind else _default_tables(results, "task" in request.rows)
    _refuse_unused_options(request, kinds)
    if format == "csv" and len(kinds) > 1:
        cause = f"a CSV holds one table, and these results make {' and '.join(kinds)}"
        raise UsageError(cause, "Choose one with --kind.")
    if sort and not by_context:
        # The limit keeps the first rows of the sorted table.
        whole = request._replace(limit=None if limit is None else 0)
        grids = [TABLES[each].build(whole) for each in kinds]
        _sort(grids, sort, ascending)
        for grid, each in zip(grids, kinds, strict=True):
            grid.rows, notes = limited(grid.rows, limit if "limit" in TABLES[each].options else 0)
            grid.notes += notes
    else:
        grids = [TABLES[each].build(request) for each in kinds]
    if format == "terminal":
        return "\n".join(as_terminal(grid, width) for grid in grids)
    return "\n".join(map(FORMATS[format], grids))


def _sort(grids: list[Grid], name: str, ascending: bool) -> None:
    """Sort each table that has the column."""
    places = [(grid, place) for grid in grids if (place := grid.place_of(name)) is not None]
    if not places:
        names = dict.fromkeys(column.name for grid in grids for column in grid.columns)
        fix = f"Give {', '.join(names)}, or add it to --columns."
        raise UsageError(f"--sort cannot be {excerpt(name)}, which is no column of the table", fix)
    for grid, place in places:
        grid.sort(place, ascending)


def _refuse_unused_options(request: TableRequest, kinds: list[str]) -> None:
    """Refuse a flag that would change none of these tables."""
    for option in ("rows", "columns", "baseline", "standardised", "limit", "context"):
        users = {name for name, each in TABLES.items() if option in each.options}
        if getattr(request, option) and not users.intersection(kinds):
            cause = f"--{option} does nothing for a table of {' or '.join(kinds)}"
            raise UsageError(cause, f"It is for --kind {', '.join(sorted(users))}.")
    metric = request.results.checker.metric
    if metric != "accuracy" and not {"scores", "tasks", "wrong"}.intersection(kinds):
        cause = f"--metric does nothing for a table of {' or '.join(kinds)}"
        raise UsageError(cause, "It is for --kind scores, tasks, wrong. `factors` has its own.")


def _default_tables(results: Results, by_task: bool) -> list[str]:
    found = []
    for kind, records in results.by_kind.items():
        if kind is PredictionRecord:
            found.append("tasks" if by_task else "scores")
        elif kind in SCORED:
            found += ["tasks" if "task" in record else "scores" for record in records]
        elif any(map(can_be_scored, records)):
            found.append("usage")
        elif any("predicted_usage" in record for record in records):
            found.append("records")
        else:
            found.append(next((n for n, each in TABLES.items() if kind in each.schemas), "records"))
    return list(dict.fromkeys(found))


def _fields(names: str | Sequence[str]) -> list[str]:
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))
