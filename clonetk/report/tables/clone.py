"""CLoNE's Tables 1 to 7: scores, factors, wrong generations, attention, and sizes of data sets."""

from collections import Counter
from statistics import mode

from clonetk.core import DataError, counted
from clonetk.records import MASK, SPLITS, Record, located, number_field, parts, require
from clonetk.records.grouping import check_fields, differ_in, file_names, grouped, source_of
from clonetk.records.runs import Result, join_results
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    FactorRecord,
    PredictionRecord,
)
from clonetk.report.settings import TableArguments
from clonetk.report.setups import label_of, setups
from clonetk.report.tables.grid import Cell, Column, Grid, cell_of, number_cell
from clonetk.report.tables.scores import OVERLAP_MEASURES, ScoreTable
from clonetk.scoring.accuracy import targets_of, verdicts
from clonetk.scoring.checkpoints import group_runs

_WRONG_SHOWN = 10
_SHARES = {
    "decoder_context": ("Decoder", "Context"),
    "decoder_phrase": ("Decoder", "Phrase"),
    "cross_context": ("Cross-attention", "Context"),
    "cross_mask": ("Cross-attention", "Mask"),
}


def scores_table(asked: TableArguments, by_task: bool = False) -> Grid:
    """Tables 1 to 3: a row for each setup, with its scores and its forgetting."""
    by = {"step"} if "step" in asked.rows else set()
    if by_task:
        by.add("task")
    chosen = [s for s in asked.results.scores(by, forgetting=True) if ("task" in s) == by_task]
    if not chosen and by_task:
        raise DataError("the scores are not by task", "Make them with --by task.")
    if not chosen:
        raise DataError("the scores are by task", "Give --kind tasks.")
    rows = [*asked.rows, "task"] if by_task and asked.rows else asked.rows
    results, metric = join_results(chosen, asked.columns), asked.metric
    if metric != "accuracy" and any(result.get("metric") == "accuracy" for result in results):
        cause = f"some forgetting is of accuracy, and the table is of {metric}"
        raise DataError(cause, f"Give `clonetk forget` --metric {metric} too, or give predictions.")
    table = ScoreTable(results, list(dict.fromkeys(rows)))
    check_fields(results, asked.columns, "--columns")
    for field in asked.columns or _default_columns(results, metric):
        table.add_measure(field, asked.intervals)
    if asked.baseline is not None:
        from clonetk.report.tables.baseline import add_baseline  # It imports scipy.stats.

        add_baseline(table, asked.results, asked.baseline, asked.pair_by, asked.intervals)
    table.add_fault_counts()
    return table.grid


def tasks_table(asked: TableArguments) -> Grid:
    """The same, with a row for each setup and task."""
    return scores_table(asked, by_task=True)


def factors_table(asked: TableArguments) -> Grid:
    """Table 4: a row for each setup, and a column for each factor's coefficient."""
    records, fields = [], {}
    for record in asked.results.typed(FactorRecord):
        value, error = record.get("coefficient"), record.get("standard_error")
        if asked.standardised:
            value, error = record.get("standardised"), record.get("standardised_error")
        # A run may have a field of its own that is named like a factor, such as "size".
        field = fields[str(record["factor"])] = f"{record['factor']}_coefficient"
        records.append(located({**record, field: value, f"{field}_se": error}, record))
    measures = [field + suffix for field in fields.values() for suffix in ("", "_se")]
    table = ScoreTable(join_results(records, measures), asked.rows)
    for factor, field in fields.items():
        table.add_field(field, asked.intervals, ".2f" if asked.standardised else ".4f", factor)
    table.add_field("r_squared")
    table.add_field("tasks", style="g")
    kind = "Standardised" if asked.standardised else "Raw"
    spread = ", with a single seed's standard errors in parentheses" if asked.intervals else ""
    table.grid.notes.insert(0, f"{kind} coefficients of each task's final accuracy{spread}.")
    return table.grid


def wrong_table(asked: TableArguments) -> Grid:
    """Table 5: wrong answers at each run's last step, taken from each task in turn."""
    predictions = asked.results.needing(PredictionRecord, AttentionMapRecord)
    limit = _WRONG_SHOWN if asked.build_limit is None else asked.build_limit
    runs = group_runs(predictions, asked.results.partial)
    rows: list[list[Cell]] = []
    total = 0
    for run in runs:
        checker = asked.results.checker.of(run)
        wrong = [row for row in run.steps[run.last] if not checker.is_right(row)]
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


def confusion_table(asked: TableArguments) -> Grid:
    """Which idiom is written for which at the last step, summed over each setup's repeats."""
    results = asked.results
    for prediction in results.needing(PredictionRecord):
        require(prediction, ["task"], PredictionRecord)
    answers = dict(verdicts(results.runs, results.checker))
    ends = [
        located({**run.fields, "step": run.last, "_predictions": run}, run.steps[run.last][-1])
        for run in results.runs
    ]
    found, labels = setups(join_results(ends))
    groups = [runs for setup in found for runs in grouped(setup, "stream")]
    labels = [field for field in (*labels, "stream") if differ_in((g[0] for g in groups), field)]
    rows: list[list[Cell]] = []
    total = 0
    for runs in groups:
        confusions = _confusions([row for run in runs for row in answers[run["_predictions"]]])
        name = [cell_of(label_of(runs[0], field)) for field in labels]
        rows += [name + cells for cells in confusions[: asked.build_limit or None]]
        total += len(confusions)
    columns = [Column("task", "Idiom"), Column("predicted_task", "Written")]
    columns += map(Column.of, ["count", "share", "commonest_answer"])
    notes = [f"{len(rows):,} of {counted(total, 'confusion')}."]
    notes.append(
        "Share is of the idiom's examples. A dash is an answer that is no idiom of the run."
    )
    if any(len(runs) > 1 for runs in groups):
        notes.append("Counts are summed over orders and seeds.")
    return Grid([*map(Column.of, labels), *columns], rows, len(labels) + 2, notes)


def _confusions(answers: list[Record]) -> list[list[Cell]]:
    """A row for each idiom and each other that was written for it, the commonest first."""
    sizes = Counter(answer["task"] for answer in answers)
    wrong = [row for row in answers if row["predicted_task"] != row["task"] and not row["correct"]]
    rows: list[list[Cell]] = []
    for alike in sorted(grouped(wrong, "task", "predicted_task"), key=len, reverse=True):
        task, written = alike[0]["task"], alike[0]["predicted_task"]
        share = number_cell(len(alike) / sizes[task])
        phrase = mode(row["prediction"] for row in alike)
        rows.append([*map(cell_of, [task, written, len(alike)]), share, cell_of(phrase)])
    return rows


def attention_table(asked: TableArguments) -> Grid:
    """Table 6: where the words of the phrase attend."""
    records = asked.results.needing(AttentionSummaryRecord)
    labels = [*(field for field in ("run", "usage") if differ_in(records, field)), "generation"]
    columns = [*map(Column.of, [*labels, "n"]), *(Column(f, *at) for f, at in _SHARES.items())]
    rows = [
        [cell_of(record.get(field)) for field in [*labels, "n"]]
        + [number_cell(number_field(record, share)) for share in _SHARES]
        for record in records
    ]
    return Grid(columns, rows, len(labels))


def sizes_table(asked: TableArguments) -> Grid:
    """Table 7: a row for each file, or for each value of a field `dataset`."""
    rows: list[list[Cell]] = []
    examples = asked.results.needing(ExampleRecord, StreamRecord)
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


def _default_columns(results: list[Result], metric: str) -> list[str]:
    """BLEU and ROUGE would crowd out accuracy, so they stand in only where no run has it."""

    def present(*fields: str) -> list[str]:
        return [f for f in fields if any(result.get(f) is not None for result in results)]

    return (present(metric) or present(*OVERLAP_MEASURES)) + present("forgetting", "train_seconds")


def _masked(prediction: PredictionRecord) -> object:
    if prediction.get("input") is None and prediction.get("span") and "sentence" in prediction:
        before, _, after = parts(prediction)
        return before + MASK + after
    return prediction.get("input")
