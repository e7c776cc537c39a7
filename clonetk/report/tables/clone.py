"""CLoNE's Tables 5 to 7 (wrong generations, attention, sizes), confusions, and scores of usage."""

from collections import Counter
from itertools import chain
from statistics import mode

from clonetk.core import DataError, counted
from clonetk.records import (
    MASK,
    SPLITS,
    Record,
    checked,
    located,
    number_field,
    parts,
    require,
    wrong_kind,
)
from clonetk.records.grouping import (
    AnyRecord,
    check_fields,
    differ_in,
    file_names,
    grouped,
    source_of,
    value_of,
)
from clonetk.records.runs import join_results, subset_fields
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord, UsageScoreRecord
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    PredictionRecord,
)
from clonetk.report.settings import TableArguments
from clonetk.report.setups import label_of, setups
from clonetk.report.tables.grid import Cell, Column, Grid, Numeric, cell_of, listing
from clonetk.scoring.accuracy import targets_of
from clonetk.scoring.checkpoints import group_runs
from clonetk.scoring.evaluation import verdicts
from clonetk.scoring.usage import RESAMPLES, evaluate_usage, is_use, labels_of

_WRONG_SHOWN = 10
_USAGE_COLUMNS = ("n", "accuracy", "macro_f1", "majority_accuracy", "majority_macro_f1")
_FRACTIONS = UsageScoreRecord.__optional_keys__ - {"n", "signature"}
_SHARES = {
    "decoder_context": ("Decoder", "Context"),
    "decoder_phrase": ("Decoder", "Phrase"),
    "cross_context": ("Cross-attention", "Context"),
    "cross_mask": ("Cross-attention", "Mask"),
}


def wrong_table(asked: TableArguments) -> Grid:
    """Table 5: wrong answers at each run's last step, taken from each task in turn."""
    predictions = asked.results.needing(PredictionRecord, AttentionMapRecord)
    limit = _WRONG_SHOWN if asked.build_limit is None else asked.build_limit
    runs = group_runs(predictions, asked)
    shown, total = [], 0
    for run in runs:
        wrong = [row for row in run.final if not run.checker.is_right(row)]
        total += len(wrong)
        turns = [(turn, row) for task in grouped(wrong, "task") for turn, row in enumerate(task)]
        shown += [
            {
                "run": run.fields["run"] or run.fields.get("file"),
                "usage": run.fields.get("usage"),
                "input": _masked(row),
                "generation": row["prediction"],
                "truth": targets_of(row),
                "most_attended": row.get("top_words"),
            }
            for _, row in sorted(turns, key=lambda pair: pair[0])[: limit or None]
        ]
    fields = ["run"] if len(grouped((run.fields for run in runs), "run", "file")) > 1 else []
    fields += ["usage"] if any(run.fields.get("usage") == "literal" for run in runs) else []
    fields += ["input", "generation", "truth"]
    fields += ["most_attended"] if "top_words" in predictions[0] else []
    note = f"{len(shown):,} of {counted(total, 'wrong generation')}."
    return listing(shown, fields[:1], fields, [note])


def _masked(prediction: PredictionRecord) -> object:
    if prediction.get("input") is None and prediction.get("span") and "sentence" in prediction:
        before, _, after = parts(prediction)
        return before + MASK + after
    return prediction.get("input")


def confusion_table(asked: TableArguments) -> Grid:
    """Which idiom is written for which at the last step, summed over each setup's repeats."""
    results = asked.results
    for prediction in results.needing(PredictionRecord):
        require(prediction, ["task"], PredictionRecord)
    answers = dict(verdicts(results.runs))
    ends = [
        located({**run.fields, "step": run.last, "_predictions": run}, run.final[-1])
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
    notes = [
        f"{len(rows):,} of {counted(total, 'confusion')}.",
        "Share is of the idiom's examples. A dash is an answer that is no idiom of the run.",
    ]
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
        share = Numeric(len(alike) / sizes[task])
        phrase = mode(row["prediction"] for row in alike)
        rows.append([*map(cell_of, [task, written, len(alike)]), share, cell_of(phrase)])
    return rows


def attention_table(asked: TableArguments) -> Grid:
    """Table 6: where the words of the phrase attend."""
    records = asked.results.needing(AttentionSummaryRecord)
    labels = [*(field for field in ("run", "usage") if differ_in(records, field)), "generation"]
    grid = listing(records, labels, ["n", *_SHARES], styles=dict.fromkeys(_SHARES, ".2f"))
    grid.columns[-len(_SHARES) :] = [Column(name, *titles) for name, titles in _SHARES.items()]
    return grid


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
    labels = list(asked.rows)
    if len(grouped(scores, *labels)) < len(scores):
        labels += [field for field in _usage_labels(scores) if field not in labels]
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
    fields = dict.fromkeys(
        chain(["file"], *map(labels_of, scores), ["task"], *map(subset_fields, scores))
    )
    labels = [field for field in fields if differ_in(scores, field)]
    return [field for field in labels if field != "detection_signature"] or labels


def _usage_cell(score: AnyRecord, field: str, intervals: bool) -> Cell:
    if field not in _FRACTIONS or (value := number_field(score, field)) is None:
        return cell_of(value_of(score, field))
    if not intervals:
        return Numeric(value, ".3f")
    low, high = number_field(score, f"{field}_low"), number_field(score, f"{field}_high")
    return Numeric(value, ".3f", low=low, high=high) if low != high else Numeric(value, ".3f")
