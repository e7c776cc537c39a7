"""NICE's figures as tables: the measures of each group, tested, and the ratings of translations."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from clonetk.core import DataError, excerpt, log
from clonetk.records import number_field, where
from clonetk.records.schemas.expressions import MeasureRecord, RatingRecord
from clonetk.report.results import AnyRecord, differ_in, grouped
from clonetk.report.tables import grid
from clonetk.report.tables.grid import (
    Cell,
    Column,
    Grid,
    Numeric,
    TableRequest,
    cell_of,
    number_cell,
)
from clonetk.report.tables.scores import check_fields

MEASURES = ("naturalness", "semantic_similarity")


def by_group(records: Sequence[AnyRecord], measure: str) -> dict[str, list[float | None]]:
    """A measure's values for each group, NICEs first."""
    groups: dict[str, list[float | None]] = {group: [] for group in grid.GROUPS}
    seen = set()
    for record in records:
        group, expression = str(record.get("group") or "nice"), str(record["expression"])
        if (group, expression) in seen:
            cause = f"{excerpt(expression)} is in the group {excerpt(group)} twice"
            raise DataError(cause, "Give the output of one `clonetk substitute`.", where(record))
        seen.add((group, expression))
        groups.setdefault(group, []).append(number_field(record, measure))
    return {group: values for group, values in groups.items() if values}


def measures_table(request: TableRequest) -> Grid:
    """Each group's quartiles, and the NICEs against each other group."""
    from clonetk.scoring.stats.significance import holm, mann_whitney

    records = request.results.needing(MeasureRecord)
    check_fields(records, request.columns, "--columns")
    present = [m for m in MEASURES if any(record.get(m) is not None for record in records)]
    rows: list[list[Cell]] = []
    tested: list[tuple[list[Cell], float]] = []
    for measure in request.columns or present or ["naturalness"]:
        groups = by_group(records, measure)
        known = {name: [v for v in values if v is not None] for name, values in groups.items()}
        for name, values in known.items():
            row = [cell_of(grid.title_of(measure)), cell_of(grid.GROUPS.get(name, name))]
            row += [cell_of(len(values)), cell_of(len(groups[name]) - len(values))]
            summary = [fmean(values), *np.quantile(values, (0.25, 0.5, 0.75))] if values else []
            row += [Numeric(float(v), ".3g" if v < 100 else ".0f") for v in summary] or [None] * 4
            if name != "nice" and values and known.get("nice"):
                test = mann_whitney(known["nice"], values)
                row += [Numeric(test.u, ".1f"), Numeric(test.effect, "+.2f"), Numeric(test.p, "p")]
                tested.append((row, test.p))
            else:
                row += [None] * 4
            rows.append(row)
    for (row, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
        row.append(Numeric(p, "p"))
    if not tested:
        log.warning("Nothing is tested: that needs NICEs and a comparison group, with values.")
    columns = [Column.of(name) for name in ("measure", "group", "n", "null", "mean")]
    titles = {"q1": "Q1", "median": "Median", "q3": "Q3", "u": "U", "effect": "Cliff's δ"}
    columns += [Column(*pair) for pair in (titles | {"p": "p", "p_holm": "p (Holm)"}).items()]
    note = (
        "Two-sided Mann-Whitney tests of the NICEs against each group, without null values. "
        "Cliff's δ runs from -1 (the NICEs are always lower) to +1 (always higher)."
    )
    return Grid(columns, rows, 2, [note])


def language_totals(records: Sequence[RatingRecord]) -> list[RatingRecord]:
    """The records of `tally` that cover a whole language; failing those, the expressions'."""
    return [record for record in records if record.get("expression") is None] or list(records)


def ratings_table(request: TableRequest) -> Grid:
    """A row for each language, or each expression with its score in each language."""
    records = request.results.typed(RatingRecord)
    labels = ["language", "system"] if differ_in(records, "system") else ["language"]
    detailed = [record for record in records if record.get("expression") is not None]
    note = "A score is the mean of the 0/1/2 ratings, over 2, as a percentage."
    if detailed and ("expression" in request.rows or len(detailed) == len(records)):
        if twice := [same for same in grouped(detailed, *labels, "expression") if len(same) > 1]:
            cause = f"{excerpt(twice[0][0]['expression'])} has two scores in one language"
            fix = "Give all the sheets to one `clonetk tally`."
            raise DataError(cause, fix, where(twice[0][1]))
        languages = grouped(detailed, *labels)
        names = [" ".join(str(group[0].get(label)) for label in labels) for group in languages]
        scores = [{str(record["expression"]): _score(record) for record in g} for g in languages]
        expressions = dict.fromkeys(str(record["expression"]) for record in detailed)
        columns = [Column.of("expression"), *(Column(name, str(cell_of(name))) for name in names)]
        rows = [[cell_of(text), *(each.get(text) for each in scores)] for text in expressions]
        return Grid(columns, rows, 1, [note])
    counts = ["n", "rated_0", "rated_1", "rated_2", "blank", "expressions", "imperfect"]
    rows = [
        [
            *(cell_of(record.get(label)) for label in labels),
            _score(record),
            *(cell_of(record.get(count)) for count in counts),
            number_cell(record.get("kappa")),
        ]
        for record in language_totals(records)
    ]
    columns = list(map(Column.of, [*labels, "score", *counts, "kappa"]))
    return Grid(columns, rows, len(labels), [note, "Imperfect expressions score below 100."])


def _score(record: RatingRecord) -> Cell:
    return number_cell(record.get("score"), ".1f")
