"""CLoNE's Tables 4 to 7: factors, wrong generations, attention, and the sizes of data sets."""

from collections import Counter
from typing import cast

from clonetk.core import DataError, counted
from clonetk.records import MASK, SPLITS, Record, number_field, parts
from clonetk.records.runs import (
    differ_in,
    file_names,
    grouped,
    identified,
    joined,
    source_of,
    value_of,
)
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    FactorRecord,
    PredictionRecord,
)
from clonetk.report.tables.concordance import VERDICT
from clonetk.report.tables.grid import Cell, Column, Grid, TableRequest, cell_of, number_cell
from clonetk.report.tables.scores import ScoreTable, check_fields
from clonetk.scoring.checkpoints import group_runs
from clonetk.scoring.judge import targets_of

_WRONG_SHOWN = 10
# `records_table` shows the first of these sets of fields that the records have, or else all.
_LISTED = (
    ("input", "prediction"),
    ("task", "sentence", "predicted_usage"),
    ("expression", "language", "sentence", "translation"),
    ("expression", "sentence", "source"),
    ("rank", "expression", "count", "score", "distance", "example"),
)
_SHARES = {
    "decoder_context": ("Decoder", "Context"),
    "decoder_phrase": ("Decoder", "Phrase"),
    "cross_context": ("Cross-attention", "Context"),
    "cross_mask": ("Cross-attention", "Mask"),
}


def factors_table(request: TableRequest) -> Grid:
    """Table 4: a row for each setup, and a column for each factor's coefficient."""
    records = request.results.typed(FactorRecord)
    results = identified(records)
    for result, record in zip(results, records, strict=True):
        value, error = record.get("coefficient"), record.get("standard_error")
        if request.standardised:
            value, error = record.get("standardised"), record.get("standardised_error")
        cast(Record, result).update({str(record["factor"]): value, f"{record['factor']}_se": error})
    table = ScoreTable(joined(results), request.rows)
    for factor in dict.fromkeys(str(record["factor"]) for record in records):
        table.add_field(factor, request.intervals, ".2f" if request.standardised else ".4f")
    table.add_field("r_squared")
    table.add_field("tasks", style="g")
    kind = "Standardised" if request.standardised else "Raw"
    spread = ", with a single seed's standard errors in parentheses" if request.intervals else ""
    table.grid.notes.insert(0, f"{kind} coefficients of each task's final accuracy{spread}.")
    return table.grid


def wrong_table(request: TableRequest) -> Grid:
    """Table 5: wrong answers at each run's last step, taken from each task in turn."""
    predictions = request.results.needing(PredictionRecord, AttentionMapRecord)
    limit = _WRONG_SHOWN if request.limit is None else request.limit
    runs = group_runs(predictions, request.results.partial)
    rows: list[list[Cell]] = []
    total = 0
    for run in runs:
        judge = request.results.judge.of(run)
        wrong = [row for row in run.steps[run.last] if not judge.is_right(row)]
        total += len(wrong)
        name = run.fields["run"] or run.fields.get("file")
        turns = [(turn, row) for task in grouped(wrong, "task") for turn, row in enumerate(task)]
        for _, row in sorted(turns, key=lambda pair: pair[0])[: limit or None]:
            texts = [
                name,
                run.fields.get("usage"),
                _masked(row),
                row["prediction"],
                targets_of(row),
            ]
            rows.append(list(map(cell_of, [*texts, row.get("top_words")])))
    names = ["run", "usage", "input", "generation", "truth", "most_attended"]
    is_shown = {
        "run": any(differ_in((run.fields for run in runs), field) for field in ("run", "file")),
        "usage": any(run.fields.get("usage") == "literal" for run in runs),
        "most_attended": "top_words" in predictions[0],
    }
    kept = [place for place, name in enumerate(names) if is_shown.get(name, True)]
    note = f"{len(rows):,} of {counted(total, 'wrong generation')}."
    columns = [Column.of(names[place]) for place in kept]
    return Grid(columns, [[row[place] for place in kept] for row in rows], 1, [note])


def attention_table(request: TableRequest) -> Grid:
    """Table 6: where the words of the phrase attend."""
    records = request.results.needing(AttentionSummaryRecord)
    labels = [*(field for field in ("run", "usage") if differ_in(records, field)), "generation"]
    columns = [*map(Column.of, [*labels, "n"]), *(Column(f, *at) for f, at in _SHARES.items())]
    rows = [
        [cell_of(record.get(field)) for field in [*labels, "n"]]
        + [number_cell(number_field(record, share)) for share in _SHARES]
        for record in records
    ]
    return Grid(columns, rows, len(labels))


def sizes_table(request: TableRequest) -> Grid:
    """Table 7: a row for each file, or for each value of a field `dataset`."""
    rows: list[list[Cell]] = []
    examples = request.results.needing(ExampleRecord, StreamRecord)
    files = file_names({source_of(example) for example in examples})
    for group in grouped(examples, "dataset", "file"):
        sizes = Counter(str(example.get("split")) for example in group)
        if not sizes.keys() <= set(SPLITS):
            cause = "some examples have no split, or another than train, dev and test"
            raise DataError(cause, "Put `clonetk mask` before this command.")
        name = group[0].get("dataset") or group[0].get("file") or files[source_of(group[0])] or None
        counts = [*(sizes[split] for split in SPLITS), len(grouped(group, "task"))]
        rows.append(list(map(cell_of, [name, *counts])))
    return Grid(list(map(Column.of, ["dataset", *SPLITS, "tasks"])), rows)


def records_table(request: TableRequest) -> Grid:
    """Any records as they are, one a row."""
    records = request.results.having(*request.results.by_kind)
    every = list(dict.fromkeys(field for record in records for field in record))
    if not every:
        raise DataError("the records have no fields", "Give what another clonetk command wrote.")
    usual = next((some for some in _LISTED if set(some) <= set(every)), every)
    verdict = [field for field in VERDICT if field in every and field not in usual]
    fields = request.columns or [*usual, *verdict]
    check_fields(records, fields, "--columns")
    shown = records[: request.limit or None]
    rows = [[cell_of(value_of(record, field)) for field in fields] for record in shown]
    notes = [f"The first {len(shown):,} of {len(records):,}."] if len(shown) < len(records) else []
    return Grid(list(map(Column.of, fields)), rows, 1, notes)


def _masked(prediction: PredictionRecord) -> object:
    if prediction.get("input") is None and prediction.get("span") and "sentence" in prediction:
        before, _, after = parts(prediction)
        return before + MASK + after
    return prediction.get("input")
