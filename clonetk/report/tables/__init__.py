"""`table`: choosing the tables that some results call for, and writing them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from clonetk.core import DataError, UsageError, excerpt
from clonetk.core.settings import called_with
from clonetk.records.grouping import check_fields
from clonetk.records.schemas import expressions
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord, UsageScoreRecord
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    FactorRecord,
    PredictionRecord,
)
from clonetk.report.results import SCORED, Results
from clonetk.report.settings import TableArguments
from clonetk.report.tables import clone, nice, scores
from clonetk.report.tables.concordance import VERDICT, concordance_table
from clonetk.report.tables.formats import as_csv, as_latex, as_markdown, as_terminal
from clonetk.report.tables.grid import Grid, limited, listing
from clonetk.scoring.usage import can_be_scored

# A table of records shows the first of these sets of fields that the records have, or else all.
_LISTED = (
    ("input", "target", "prediction", "correct", "predicted_task"),
    ("input", "prediction"),
    ("task", "sentence", "predicted_usage"),
    ("expression", "language", "sentence", "translation"),
    ("expression", "sentence", "source"),
    ("rank", "expression", "count", "score", "distance", "example"),
)


def _records_table(asked: TableArguments) -> Grid:
    """Any records as they are, one a row."""
    records = asked.results.every()
    every = list(dict.fromkeys(field for record in records for field in record))
    if not every:
        raise DataError("the records have no fields", "Give what another clonetk command wrote.")
    usual = next((some for some in _LISTED if set(some) <= set(every)), every)
    fields = asked.columns or [*usual, *(field for field in VERDICT if field in every)]
    check_fields(records, fields, "--columns")
    shown, notes = limited(records, asked.build_limit)
    return listing(shown, fields[:1], fields, notes)


class TableKind(NamedTuple):
    """`options` are the flags that change it. It is the default for records of the `schemas`."""

    build: Callable[[TableArguments], Grid]
    options: tuple[str, ...] = ()
    schemas: tuple[type, ...] = ()


_SCORE_OPTIONS = ("rows", "columns", "baseline")
TABLES = {
    "scores": TableKind(scores.scores_table, _SCORE_OPTIONS, SCORED),
    "tasks": TableKind(partial(scores.scores_table, by_task=True), _SCORE_OPTIONS),
    "usage": TableKind(clone.usage_table, ("rows", "columns"), (UsageScoreRecord,)),
    "factors": TableKind(scores.factors_table, ("rows", "standardised"), (FactorRecord,)),
    "wrong": TableKind(clone.wrong_table, ("limit",)),
    "confusion": TableKind(clone.confusion_table, ("limit",)),
    "attention": TableKind(clone.attention_table, (), (AttentionSummaryRecord, AttentionMapRecord)),
    "sizes": TableKind(clone.sizes_table, (), (ExampleRecord, StreamRecord)),
    "measures": TableKind(nice.measures_table, ("columns",), (expressions.MeasureRecord,)),
    "ratings": TableKind(nice.ratings_table, ("rows",), (expressions.RatingRecord,)),
    "association": TableKind(
        nice.association_table, ("columns", "limit"), (expressions.AssociationRecord,)
    ),
    "collocates": TableKind(
        nice.collocates_table,
        ("columns", "limit"),
        (expressions.CollocateRecord, expressions.FillerRecord),
    ),
    "concordance": TableKind(concordance_table, ("columns", "limit", "context")),
    "records": TableKind(_records_table, ("columns", "limit")),
}
FORMATS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}


@called_with(TableArguments)
def table(asked: TableArguments) -> str:
    """The text of a table for each kind of result, or for `kind` alone.

    `rows` and `columns` are fields, listed or joined by commas. `width` is the terminal's.
    """
    if asked.kind not in (None, *TABLES):
        raise UsageError(f"--kind cannot be {excerpt(asked.kind)}", f"Give {', '.join(TABLES)}.")
    kinds = [asked.kind] if asked.kind else _default_tables(asked.results, "task" in asked.rows)
    _refuse_unused_options(asked, kinds)
    if asked.format == "csv" and len(kinds) > 1:
        cause = f"a CSV holds one table, and these results make {' and '.join(kinds)}"
        raise UsageError(cause, "Choose one with --kind.")
    grids = [TABLES[kind].build(asked) for kind in kinds]
    if asked.sort and not asked.sorted_context:
        _sort(grids, asked.sort, asked.ascending)
        for grid, kind in zip(grids, kinds, strict=True):
            if "limit" in TABLES[kind].options:
                grid.rows, notes = limited(grid.rows, asked.limit)
                grid.notes += notes
    if asked.format == "terminal":
        return "\n".join(as_terminal(grid, asked.width) for grid in grids)
    return "\n".join(map(FORMATS[asked.format], grids))


def _sort(grids: list[Grid], name: str, ascending: bool) -> None:
    """Sort each table that has the column."""
    places = [(grid, place) for grid in grids if (place := grid.place_of(name)) is not None]
    if not places:
        names = dict.fromkeys(column.name for grid in grids for column in grid.columns)
        fix = f"Give {', '.join(names)}, or add it to --columns."
        raise UsageError(f"--sort cannot be {excerpt(name)}, which is no column of the table", fix)
    for grid, place in places:
        grid.sort(place, ascending)


def _refuse_unused_options(asked: TableArguments, kinds: list[str]) -> None:
    """Refuse a flag that would change none of these tables."""
    for option in ("rows", "columns", "baseline", "standardised", "limit", "context"):
        users = {name for name, each in TABLES.items() if option in each.options}
        if getattr(asked, option) and not users.intersection(kinds):
            cause = f"--{option} does nothing for a table of {' or '.join(kinds)}"
            raise UsageError(cause, f"It is for --kind {', '.join(sorted(users))}.")
    if asked.metric != "accuracy" and not {"scores", "tasks", "wrong"}.intersection(kinds):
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
