"""`table`: choosing the tables that some results call for, and writing them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from clonetk.core import DataError, UsageError, excerpt
from clonetk.records.runs import AnyRecord, identified, joined
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord, UsageScoreRecord
from clonetk.records.schemas.expressions import AssociationRecord, MeasureRecord, RatingRecord
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    FactorRecord,
    PredictionRecord,
)
from clonetk.report.results import SCORED, Results
from clonetk.report.tables import clone, nice
from clonetk.report.tables.association import association_table
from clonetk.report.tables.concordance import SORTS, concordance_table
from clonetk.report.tables.formats import as_csv, as_latex, as_markdown, as_terminal
from clonetk.report.tables.grid import Grid, TableRequest
from clonetk.report.tables.scores import scores_table
from clonetk.report.tables.usage import can_be_scored, usage_table
from clonetk.scoring.judge import Judge


def _scores(request: TableRequest, by_task: bool = False) -> Grid:
    by = {"step"} if "step" in request.rows else set()
    if by_task:
        by.add("task")
    chosen = [s for s in request.results.scores(by, forgetting=True) if ("task" in s) == by_task]
    if not chosen and by_task:
        raise DataError("the scores are not by task", "Make them with --by task.")
    if not chosen:
        raise DataError("the scores are by task", "Give --kind tasks.")
    rows = [*request.rows, "task"] if by_task and request.rows else request.rows
    results, metric = joined(identified(chosen, request.columns)), request.results.judge.metric
    if metric != "accuracy" and any(result.get("metric") == "accuracy" for result in results):
        cause = f"some forgetting is of accuracy, and the table is of {metric}"
        raise DataError(cause, f"Give `clonetk forget` --metric {metric} too, or give predictions.")
    built = scores_table(
        results, [*dict.fromkeys(rows)], request.columns, request.intervals, metric
    )
    if request.baseline is not None:
        from clonetk.report.tables.baseline import add_baseline

        add_baseline(built, request.results, request.baseline, request.pair_by)
    built.add_fault_counts()
    return built.grid


class Table(NamedTuple):
    """`options` are the flags that change it. It is the default for records of the `schemas`."""

    build: Callable[[TableRequest], Grid]
    options: tuple[str, ...] = ()
    schemas: tuple[type, ...] = ()


_SCORE_OPTIONS = ("rows", "columns", "baseline")
TABLES = {
    "scores": Table(_scores, _SCORE_OPTIONS, SCORED),
    "tasks": Table(lambda request: _scores(request, by_task=True), _SCORE_OPTIONS),
    "usage": Table(usage_table, ("rows", "columns"), (UsageScoreRecord,)),
    "factors": Table(clone.factors_table, ("rows", "standardised"), (FactorRecord,)),
    "wrong": Table(clone.wrong_table, ("limit",)),
    "attention": Table(clone.attention_table, (), (AttentionSummaryRecord, AttentionMapRecord)),
    "sizes": Table(clone.sizes_table, (), (ExampleRecord, StreamRecord)),
    "measures": Table(nice.measures_table, ("columns",), (MeasureRecord,)),
    "ratings": Table(nice.ratings_table, ("rows",), (RatingRecord,)),
    "association": Table(association_table, ("columns", "limit"), (AssociationRecord,)),
    "concordance": Table(concordance_table, ("columns", "limit", "sort", "context")),
    "records": Table(clone.records_table, ("columns", "limit")),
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
    context: int | None = None,
    case_sensitive: bool = False,
    language: str | None = None,
    partial: bool = False,
    width: int | None = None,
) -> str:
    """The text of a table for each kind of result, or for `kind` alone.

    `rows` and `columns` are fields, listed or joined by commas. `width` is the terminal's.
    `metric` says what counts as right: "accuracy" or "idiom_accuracy". A concordance is sorted by
    its "left" or "right" context, of which it shows `context` columns on each side (0 for all).
    """
    choices = {"kind": [*TABLES], "format": ["terminal", *FORMATS], "pair-by": ["example", "task"]}
    choices["sort"] = [*SORTS]
    for (flag, allowed), value in zip(choices.items(), (kind, format, pair_by, sort), strict=True):
        if value is not None and value not in allowed:
            raise UsageError(f"--{flag} cannot be {excerpt(value)}", f"Give {', '.join(allowed)}.")
    if min(limit or 0, context or 0) < 0:
        raise UsageError("--limit and --context cannot be negative", "Give 0 for all.")
    results = Results(records, Judge(metric, case_sensitive, language), partial)
    request = TableRequest(
        results,
        _fields(rows),
        _fields(columns),
        baseline,
        pair_by,
        intervals,
        standardised,
        limit,
        sort,
        context,
        width,
    )
    kinds = [kind] if kind else _default_tables(results, "task" in request.rows)
    for option in ("rows", "columns", "baseline", "standardised", "limit", "sort", "context"):
        users = {name for name, each in TABLES.items() if option in each.options}
        if getattr(request, option) and not users.intersection(kinds):
            cause = f"--{option} does nothing for a table of {' or '.join(kinds)}"
            raise UsageError(cause, f"It is for --kind {', '.join(sorted(users))}.")
    if metric != "accuracy" and not {"scores", "tasks", "wrong"}.intersection(kinds):
        cause = f"--metric does nothing for a table of {' or '.join(kinds)}"
        raise UsageError(cause, "It is for --kind scores, tasks, wrong. `factors` has its own.")
    if format == "csv" and len(kinds) > 1:
        cause = f"a CSV holds one table, and these results make {' and '.join(kinds)}"
        raise UsageError(cause, "Choose one with --kind.")
    grids = [TABLES[each].build(request) for each in kinds]
    if format == "terminal":
        return "\n".join(as_terminal(grid, width) for grid in grids)
    return "\n".join(map(FORMATS[format], grids))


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
