"""CLoNE's Tables 1 to 4, of scores and factors: a row for each setup, figures for each stream."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from clonetk.core import DataError, counted, excerpt, log
from clonetk.records import located, number_field
from clonetk.records.grouping import check_fields, differ_in, disagree_on, grouped, key_of
from clonetk.records.runs import (
    STREAMS,
    Result,
    differing_settings,
    join_results,
    order_field,
    subset_fields,
)
from clonetk.records.schemas.results import SETTING_PREFIX, FactorRecord
from clonetk.report.settings import TableArguments
from clonetk.report.setups import chosen_setups, label_of, own_fields, setups
from clonetk.report.tables.baseline import against_baseline
from clonetk.report.tables.grid import (
    Cell,
    Column,
    Grid,
    Numeric,
    cell_of,
    present_fields,
    title_of,
)
from clonetk.scoring.intervals import Interval, mean_interval, mean_interval_from_errors
from clonetk.scoring.significance import holm

Figures = list[list[Numeric | None]]
"""A measure's figure for each row and stream."""

_OVERLAP_MEASURES = ("phrase_bleu", "total_bleu", "phrase_rouge", "total_rouge")
_SHARES = ("accuracy", "idiom_accuracy", "any_reference_accuracy", "recall_at_5", "mrr")
_OTHER_MEASURES = ("phrase_corpus_bleu", "backward_transfer", "anytime_accuracy")
_BEST = dict.fromkeys(_SHARES + _OVERLAP_MEASURES + _OTHER_MEASURES, max) | {"forgetting": min}
# A figure can be the best only among runs that agree on these, and on what its measure depends on.
_SAME_TEST = ["dataset", "split", "usage", "held_out", "task", "task_orders"]
_SAME_TEST += ["tasks_per_group", "scored_by"]
_DEPENDS_ON = {
    "forgetting": ("metric", "full_checkpoints"),
    "anytime_accuracy": ("metric", "full_checkpoints"),
    "backward_transfer": ("metric",),
}
# The highest value of each measure that is a mean over examples, and so has an interval.
_MAXIMA = dict.fromkeys(_SHARES, 1) | {"phrase_bleu": 100, "phrase_rouge": 100}
_CHANGES = ("forgetting", "backward_transfer")
_FAULT_COUNTS = {
    "cut_off": "Cut off counts the answers that reached their token limit.",
    "refused": "Refused counts the questions that the model would not answer.",
    "leaks": "Leaks counts the examples that leak an answer, and that --keep-leaks kept.",
    "missing_examples": "Missing examples counts those of its set that a run's data lacked.",
}
_NOTED_IF_SHARED = ("dataset", "model", "memory", "usage", "split", "held_out", "step")


def scores_table(asked: TableArguments, by_task: bool = False) -> Grid:
    """Tables 1 to 3: a row for each setup, or each of its tasks, with scores and forgetting."""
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
        table.add_tests(asked.baseline, asked)
    table.add_fault_counts()
    return table.grid


def _default_columns(results: list[Result], metric: str) -> list[str]:
    """BLEU and ROUGE would crowd out accuracy, so they stand in only where no run has it."""
    scores = present_fields(results, metric) or present_fields(results, *_OVERLAP_MEASURES)
    return scores + present_fields(results, "forgetting", "train_seconds")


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


class ScoreTable:
    """The rows and streams of a table of runs, to which measures are added one by one."""

    def __init__(self, records: Sequence[Result], rows: Sequence[str] = ()) -> None:
        self._given = records
        records = list(records) if "step" in rows else _last_steps(records)
        rows = [_field_or_setting(records, name) for name in rows]
        check_fields(records, rows, "--rows")
        self.groups, self.labels = chosen_setups(records, rows) if rows else setups(records)
        present = {str(record.get("stream")) for record in records}
        self.streams = [stream for stream in STREAMS if stream in present] or [""]
        self.cells = [[_on_stream(group, name) for name in self.streams] for group in self.groups]
        """For each row and stream, the runs that are averaged there."""
        names = [[cell_of(label_of(group[0], f)) for f in self.labels] for group in self.groups]
        self.grid = Grid(list(map(Column.of, self.labels)), names, len(self.labels))
        self._note_shared_fields(records)
        self._note_how_measured(records)
        self._count_repeats()

    def add_measure(self, field: str, intervals: bool) -> Figures:
        """Add a field in the style that suits its values."""
        if field == "train_seconds":
            return self.add_field(field, style=".0f")
        is_whole = all(isinstance(record.get(field), int | None) for record in self._given)
        return self.add_field(field, intervals, "g" if is_whole and field not in _BEST else ".2f")

    def add_field(
        self, field: str, intervals: bool = False, style: str = ".2f", name: str | None = None
    ) -> Figures:
        """Add a field's mean in each cell. Its columns are named after it, or after `name`."""
        figures = [[_figure(runs, field, intervals, style) for runs in row] for row in self.cells]
        if field in _BEST:
            self._mark_best(field, figures)
        self._add(name or field, title_of(name or field), figures)
        shown = [figure for row in figures for figure in row if figure]
        notes = []
        if any(figure.low is not None for figure in shown):
            notes.append("Brackets hold 95% intervals over examples.")
        if any(figure.ci_low is not None for figure in shown):
            notes.append(
                "After a deviation, brackets hold the 95% interval over examples and runs."
            )
        self.grid.notes += [note for note in notes if note not in self.grid.notes]
        return figures

    def add_tests(self, baseline: str, asked: TableArguments) -> None:
        """Add each cell's gain in accuracy over the runs called `baseline`, and its p-value."""
        # A run on neither stream has one list of runs in all the cells of its row.
        distinct = {id(runs): runs for row in self.cells for runs in row if runs}
        tests, notes = against_baseline(distinct, self.labels, baseline, asked)

        def add(name: str, title: str, values: list[Numeric]) -> None:
            figures = dict(zip(tests, values, strict=True))
            self._add(name, title, [[figures.get(id(runs)) for runs in row] for row in self.cells])

        gains = [Numeric(test.gain, "+.2f") for test in tests.values()]
        for gain, test in zip(gains, tests.values(), strict=True):
            if test.interval and asked.intervals:
                gain.ci_low, gain.ci_high = test.interval
        add(f"{asked.metric}_gain", f"Δ {title_of(asked.metric).lower()}", gains)
        ps = [test.p for test in tests.values()]
        add("p", "p", [Numeric(p, "p") for p in ps])
        if len(ps) > 1:
            add("p_holm", "p (Holm)", [Numeric(p, "p") for p in holm(ps)])
        self.grid.notes += notes

    def add_fault_counts(self) -> None:
        """Add each count that bears on the scores, if any run has some and it is not shown yet."""
        titles = {column.title for column in self.grid.columns}
        for field, note in _FAULT_COUNTS.items():
            if any(number_field(run, field) for group in self.groups for run in group):
                if title_of(field) not in titles:
                    self.add_field(field, style="g")
                self.grid.notes.append(note)

    def _add(self, name: str, title: str, figures: Sequence[Sequence[Cell]]) -> None:
        """Add a measure: a figure for each row and stream."""
        for stream in self.streams:
            part = STREAMS[stream] if len(self.streams) > 1 else ""
            self.grid.columns.append(Column(f"{name}_{part}" if part else name, title, part))
        for row, group, own in zip(self.grid.rows, self.groups, figures, strict=True):
            row += [own[0]] * len(own) if group[0]["training"] else own

    def _note_shared_fields(self, records: Sequence[Result]) -> None:
        said = [
            f"{field.replace('_', ' ')} {records[0].get(field)}"
            for field in (*_NOTED_IF_SHARED, "tasks_per_group", "changed_settings")
            if field not in self.labels and records[0].get(field) and not differ_in(records, field)
        ]
        if all(record.get("case_sensitive") for record in records):
            said.append("case-sensitive")
        if said:
            self.grid.notes.append(f"All rows: {', '.join(said)}.")
        # A changed setting that only some models have tells no rows apart, so no label shows it.
        shown = differing_settings(records)
        changed = " ".join(run.get("changed_settings") or "" for run in records).split()
        unshown = dict.fromkeys(word for word in changed if word.partition("=")[0] not in shown)
        if unshown and differ_in(records, "changed_settings"):
            self.grid.notes.append(f"Changed, where they apply: {' '.join(unshown)}.")

    def _note_how_measured(self, records: Sequence[Result]) -> None:
        notes = self.grid.notes
        if len(self.streams) > 1:
            has_other = any(record["training"] for record in records)
            both = "; a run on neither stands under both" if has_other else ""
            notes.append(f"B is the boundary stream and N the no-boundary one{both}.")
        elif self.streams[0]:
            notes.append(f"Continual runs are on the {self.streams[0]} stream.")
        metrics = [record.get("metric") for record in records]
        if "metric" not in self.labels and "idiom_accuracy" in metrics:
            notes.append("Forgetting and factors are of idiom accuracy.")
        if any(record.get("counts_untaught") for record in records):
            notes.append(
                "Forgetting that counts untaught tasks takes a task's best accuracy at any step."
            )
        own = own_fields(records)
        if pooled := [f for f in own if any(differ_in(group, f) for group in self.groups)]:
            notes.append(f"A row averages runs that differ in {', '.join(pooled)}.")

    def _count_repeats(self) -> None:
        if all(len(runs) < 2 for row in self.cells for runs in row):
            return
        counts: dict[str, Callable[[list[Result]], int]] = {
            "seeds": lambda runs: len(grouped(runs, "seed"))
        }
        fields = ("stream_seed", "task_order")
        if any(differ_in(runs, field) for row in self.cells for runs in row for field in fields):
            counts |= {"orders": _count_orders, "runs": len}
        for name, count in counts.items():
            sizes = [[cell_of(count(runs) or None) for runs in row] for row in self.cells]
            self._add(name, title_of(name), sizes)
        over = "runs" if "runs" in counts else "seeds"
        self.grid.notes.append(f"Figures are means ± standard deviations over {over}.")

    def _mark_best(self, field: str, figures: Figures) -> None:
        """Continual runs compete with each other on the same test, and so do the others."""
        firsts = [group[0] for group in self.groups]
        stated = ("test_data", *_DEPENDS_ON.get(field, ()))
        same_test = [*_SAME_TEST, *(name for name in stated if disagree_on(firsts, name))]
        rivals: dict[object, list[Numeric]] = {}
        for first, row in zip(firsts, figures, strict=True):
            test = key_of(first, [*same_test, *subset_fields(first)])
            flags = tuple(bool(first.get(name)) for name in ("training", "leaks", "case_sensitive"))
            for stream, figure in enumerate(row):
                if figure:
                    rivals.setdefault((test, flags, stream), []).append(figure)
        for same in rivals.values():
            values = [round(figure.value, 9) for figure in same]
            for figure, value in zip(same, values, strict=True):
                figure.best = len(set(values)) > 1 and value == _BEST[field](values)


def interval_of(runs: list[Result], field: str) -> Interval | None:
    """The 95% interval of a measure's mean, over both examples and runs.

    It is None unless the results say how the measure varies over examples.
    """
    orders = [
        [number_field(run, field) or 0 for run in order]
        for order in grouped(runs, order_field(runs))
    ]
    values = [value for order in orders for value in order]
    if field in _MAXIMA:
        top = _MAXIMA[field]
        sizes = [n for run in runs if isinstance(n := run.get("n"), int | float) and n > 0]
        if len(sizes) < len(runs) or not all(0 <= round(value, 9) <= top for value in values):
            return None
        shares = [[min(abs(value) / top, 1) for value in order] for order in orders]
        low, high = (top * end for end in mean_interval(shares, fmean(sizes)))
    else:
        errors = [e for run in runs if (e := number_field(run, f"{field}_se")) is not None]
        if len(errors) < len(runs):
            return None
        freedom = _residual_freedom(runs[0]) if field.endswith("_coefficient") else None
        low, high = mean_interval_from_errors(orders, errors, freedom)
        if field in _CHANGES:
            low, high = max(low, -1.0), min(high, 1.0)
    # The interval weighs orders alike, and the mean weighs runs alike.
    return min(low, fmean(values)), max(high, fmean(values))


def _residual_freedom(run: Result) -> float | None:
    """A regression's degrees of freedom, which are what adjusts its R²."""
    tasks, plain, adjusted = (
        number_field(run, field) for field in ("tasks", "r_squared", "adjusted_r_squared")
    )
    if tasks is None or plain is None or adjusted is None or adjusted == 1:
        return None
    return round((tasks - 1) * (1 - plain) / (1 - adjusted))


def _count_orders(runs: list[Result]) -> int:
    """0 if the runs do not say in what order their tasks came."""
    field = order_field(runs)
    return 0 if field == "stream_seed" else len(grouped(runs, field))


def _on_stream(group: list[Result], stream: str) -> list[Result]:
    return group if group[0]["training"] else [run for run in group if run["stream"] == stream]


def _field_or_setting(records: Sequence[Result], name: str) -> str:
    """Take "lr" to mean "setting_lr", unless a record has "lr" itself."""
    fields = set().union(*records)
    return SETTING_PREFIX + name if name not in fields and SETTING_PREFIX + name in fields else name


def _last_steps(records: Sequence[Result]) -> list[Result]:
    last: dict[tuple[str, ...], Result] = {}
    for record in records:
        key = key_of(record, ("_run_number", "task"))
        if (number_field(record, "step") or 0) >= (number_field(last.get(key, {}), "step") or 0):
            last[key] = record
    if earlier := len(records) - len(last):
        log.info("Left out %s from earlier steps; see --rows.", counted(earlier, "result"))
    return list(last.values())


def _figure(runs: list[Result], field: str, intervals: bool, style: str) -> Numeric | None:
    values = [value for run in runs if (value := number_field(run, field)) is not None]
    if not values:
        return None
    if len(values) < len(runs) and field not in _FAULT_COUNTS:
        name = excerpt(runs[0].get("run"))
        message = "Only %d of the %d runs of %s have %s, so it is left out of their row."
        log.warning(message, len(values), len(runs), name, field)
        return None
    values += [0] * (len(runs) - len(values))
    # A count on which all seeds agree, such as the number of tasks, shows no deviation.
    no_spread = len(values) == 1 or (style == "g" and len(set(values)) == 1)
    style = ".1f" if style == "g" and not no_spread else style
    figure = Numeric(fmean(values), style, None if no_spread else stdev(values))
    if not intervals:
        return figure
    interval = interval_of(runs, field)
    if len(runs) > 1:
        figure.ci_low, figure.ci_high = interval or (None, None)
    elif interval and _MAXIMA.get(field) == 1:
        figure.low, figure.high = interval
    elif field not in _CHANGES:
        figure.error = number_field(runs[0], f"{field}_se")
        figure.low, figure.high = (number_field(runs[0], f"{field}_{e}") for e in ("low", "high"))
    return figure
