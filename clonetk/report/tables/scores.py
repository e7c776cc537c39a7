"""CLoNE's Tables 1 to 3: a row for each setup, and each measure on streams B and N."""

from collections.abc import Sequence
from statistics import fmean, stdev

from clonetk.core import UsageError, counted, excerpt, log
from clonetk.records import number_field
from clonetk.records.schemas.results import SETTING_PREFIX
from clonetk.report.identity import STREAMS, Result
from clonetk.report.results import AnyRecord, differ_in, grouped, key_of, value_of
from clonetk.report.setups import label_of, setups
from clonetk.report.tables.grid import Cell, Column, Grid, Numeric, cell_of, title_of

MEASURES = ("accuracy", "phrase_bleu", "total_bleu", "phrase_rouge", "total_rouge", "forgetting")
_OTHER_MEASURES = ("idiom_accuracy", "phrase_corpus_bleu", "backward_transfer", "anytime_accuracy")
_LIST_MEASURES = ("any_reference_accuracy", "recall_at_5", "mrr")
_BEST = dict.fromkeys(MEASURES + _OTHER_MEASURES + _LIST_MEASURES, max) | {"forgetting": min}
_NOTED_IF_SHARED = ("dataset", "model", "memory", "settings", "split", "held_out", "step")


class ScoreTable:
    """The rows and streams of a table of runs, to which measures are added one by one."""

    def __init__(self, records: Sequence[Result], rows: Sequence[str] = ()) -> None:
        records = list(records) if "step" in rows else _last_steps(records)
        rows = [_field_or_setting(records, name) for name in rows]
        check_fields(records, rows, "--rows")
        self.groups, labels = setups(records, rows)
        self.labels = labels
        present = {str(record.get("stream")) for record in records}
        self.streams = [stream for stream in STREAMS if stream in present] or [""]
        cells = [[cell_of(label_of(group[0], f)) for f in labels] for group in self.groups]
        self.grid = Grid(list(map(Column.of, labels)), cells, len(labels))
        shared = [f for f in _NOTED_IF_SHARED if f not in labels and not differ_in(records, f)]
        if said := [f"{f} {records[0].get(f)}" for f in shared if records[0].get(f)]:
            self.grid.notes.append(f"All rows: {', '.join(said).replace('held_out', 'held out')}.")
        if len(self.streams) > 1:
            both = "; a run on neither stands under both" if present - STREAMS.keys() else ""
            self.grid.notes.append(f"B is the boundary stream and N the no-boundary one{both}.")
        elif self.streams[0]:
            self.grid.notes.append(f"Continual runs are on the {self.streams[0]} stream.")
        if "metric" not in labels and any(r.get("metric") == "idiom_accuracy" for r in records):
            self.grid.notes.append("Forgetting and factors are of idiom accuracy.")
        self._count_repeats()
        if "stream_seed" not in labels:
            self._warn_of_unlike_orders()

    def _warn_of_unlike_orders(self) -> None:
        """An order can move a score more than a strategy does, and no column names the orders."""
        orders: dict[tuple[str, ...], set[frozenset[object]]] = {}
        for runs in (runs for row in self.cells() for runs in row):
            if runs and not runs[0]["training"]:
                stated = frozenset(key_of(run, ["stream_seed"]) for run in runs)
                if all(run.get("stream_seed") is not None for run in runs):
                    orders.setdefault(key_of(runs[0], ["train_data"]), set()).add(stated)
        if any(len(sets) > 1 for sets in orders.values()):
            log.warning(
                "The setups were not all run on the same orders (stream_seed), which may itself "
                "explain their differences."
            )

    def _count_repeats(self) -> None:
        cells = self.cells()
        if all(len(runs) < 2 for row in cells for runs in row):
            return
        counts = {"seeds": ["seed"]}
        if any(differ_in(runs, "stream_seed") for row in cells for runs in row):
            counts |= {"orders": ["stream_seed"], "runs": ["seed", "stream_seed"]}
        for name, fields in counts.items():
            sizes = [
                [cell_of(len(grouped(runs, *fields)) or None) for runs in row] for row in cells
            ]
            self.add(name, title_of(name), sizes)
        over = "runs" if "runs" in counts else "seeds"
        self.grid.notes.append(f"Figures are means ± standard deviations over {over}.")

    def cells(self) -> list[list[list[Result]]]:
        """For each row and stream, the runs that are averaged there."""
        return [[_on_stream(group, stream) for stream in self.streams] for group in self.groups]

    def add(self, name: str, title: str, figures: Sequence[Sequence[Cell]]) -> None:
        """Add a measure: a figure for each row and stream."""
        for stream in self.streams:
            part = STREAMS[stream] if len(self.streams) > 1 else ""
            self.grid.columns.append(Column(f"{name}_{part}" if part else name, title, part))
        for row, group, own in zip(self.grid.rows, self.groups, figures, strict=True):
            row += [own[0]] * len(own) if group[0]["training"] else own

    def add_field(self, field: str, intervals: bool = False, style: str = ".2f") -> None:
        figures = [[_figure(runs, field, intervals, style) for runs in row] for row in self.cells()]
        if field in _BEST:
            self._mark_best(field, figures)
        self.add(field, title_of(field), figures)
        shown = [figure for row in figures for figure in row if figure]
        notes = []
        if any(figure.low is not None for figure in shown):
            notes.append("Brackets hold 95% bootstrap intervals over examples.")
        if any(figure.ci_low is not None for figure in shown):
            notes.append("After a deviation, brackets hold the 95% t interval over runs.")
        self.grid.notes += [note for note in notes if note not in self.grid.notes]

    def _mark_best(self, field: str, figures: list[list[Numeric | None]]) -> None:
        """Continual runs compete with each other on the same test, and so do the others."""
        tests = {group[0].get("test_data") for group in self.groups} - {None}
        same_test = ["dataset", "split", "held_out", "task"]
        if len(tests) > 1:
            same_test.append("test_data")
        for stream in range(len(self.streams)):
            rivals: dict[tuple[object, ...], list[Numeric]] = {}
            for group, row in zip(self.groups, figures, strict=True):
                test = key_of(group[0], same_test)
                if figure := row[stream]:
                    rivals.setdefault((*test, not group[0]["training"]), []).append(figure)
            for same in rivals.values():
                values = [round(figure.value, 9) for figure in same]
                for figure, value in zip(same, values, strict=True):
                    figure.best = len(set(values)) > 1 and value == _BEST[field](values)


def scores_table(
    records: Sequence[Result],
    rows: Sequence[str],
    columns: Sequence[str],
    intervals: bool,
    metric: str = "accuracy",
) -> ScoreTable:
    """`records` are `merged`. Without `columns`, the paper's measures that any run has."""
    table = ScoreTable(records, rows)
    check_fields(records, columns, "--columns")
    usual = (metric, *MEASURES[1:], "train_seconds")
    for field in columns or [f for f in usual if any(r.get(f) is not None for r in records)]:
        whole = all(isinstance(record.get(field), int | None) for record in records)
        if field == "train_seconds":
            table.add_field(field, style=".0f")
        else:
            table.add_field(field, intervals, "g" if whole and field not in _BEST else ".2f")
    return table


def check_fields(records: Sequence[AnyRecord], fields: Sequence[str], flag: str) -> None:
    """Refuse a field that no record has."""
    for field in fields:
        if not any(field in record or value_of(record, field) for record in records):
            names = dict.fromkeys(name for record in records[:999] for name in record)
            known = ", ".join(name for name in names if not name.startswith("_"))
            raise UsageError(f"{flag}: no result has {excerpt(field)}", f"They have: {known}.")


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
    if len(values) < len(runs):
        name = excerpt(runs[0].get("run"))
        log.warning("Only %d of the %d runs of %s have %s.", len(values), len(runs), name, field)
    # A count on which all seeds agree, such as the number of tasks, shows no deviation.
    no_spread = len(values) == 1 or (style == "g" and len(set(values)) == 1)
    figure = Numeric(fmean(values), style, None if no_spread else stdev(values))
    if intervals and figure.deviation is not None and style != "g":
        from clonetk.scoring.stats.significance import t_margin

        margin = t_margin(figure.deviation, len(values))
        figure.ci_low, figure.ci_high = figure.value - margin, figure.value + margin
    if intervals and len(runs) == 1:
        figure.error = number_field(runs[0], f"{field}_se")
        low, high = number_field(runs[0], f"{field}_low"), number_field(runs[0], f"{field}_high")
        if low is not None and high is not None:
            figure.low, figure.high = low, high
    return figure
