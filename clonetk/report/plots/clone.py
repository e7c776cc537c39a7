"""CLoNE's figures: the stream (1), learning curves (2), and others of runs and of attention."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from clonetk.core import DataError, UsageError, counted, excerpt, log
from clonetk.records import MASK, located, number_field, where
from clonetk.records.grouping import AnyRecord, check_fields, differ_in, grouped, key_of, value_of
from clonetk.records.runs import (
    Result,
    differing_settings,
    group_name,
    join_results,
    run_name,
    settings_label,
    subset_fields,
)
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import AttentionMapRecord, PredictionRecord, ScoreRecord
from clonetk.report.plots.drawing import COLOURS, MARKERS, STEPS, evenly_spaced, label
from clonetk.report.settings import PlotArguments
from clonetk.report.setups import label_of, own_fields, setups
from clonetk.report.tables.grid import Numeric, title_of
from clonetk.report.tables.scores import Figures, ScoreTable, interval_of

_MOST_MATRICES = 12
_MOST_STREAM_ROWS = 30
_MOST_MATRIX_ROWS = 40
_MOST_WORDS = 60
_LONGEST_NAME = 120


def stream(asked: PlotArguments) -> Figure:
    """For each stream, a line for each task with a stroke wherever one of its examples comes."""
    records = asked.results.needing(StreamRecord)
    examples = [record for record in records if record.get("split", "train") == "train"]
    if not examples:
        raise DataError("the stream has no training examples", "Give it whole.")
    streams = grouped(examples, "file", "stream")
    heights = [0.9 + 0.17 * min(len(grouped(each, "task")), _MOST_STREAM_ROWS) for each in streams]
    figure = Figure((7.5, sum(heights)))
    grid = figure.subplots(len(streams), sharex=True, squeeze=False, height_ratios=heights)
    colours: dict[str, object] = {}
    for [axes], ordered in zip(grid, streams, strict=True):
        places: dict[str, list[int]] = {}
        for place, example in enumerate(ordered, 1):
            places.setdefault(str(example["task"]), []).append(place)
        tasks = sorted(places, key=lambda task: np.mean(places[task]))
        for row, task in enumerate(tasks):
            colour = colours.setdefault(task, colormaps["tab10"](len(colours) % 10))
            width = min(max(300 / len(ordered), 0.4), 4)
            axes.vlines(places[task], row - 0.42, row + 0.42, colors=[colour], linewidth=width)
        named = evenly_spaced(_MOST_STREAM_ROWS, range(len(tasks)))
        axes.set_yticks(named, [label(tasks[row], 28) for row in named])
        axes.set_ylim(len(tasks) - 0.4, -0.6)
        axes.margins(x=0.01)
        name = label(ordered[0]["stream"]).capitalize()
        alike = sum(each[0]["stream"] == ordered[0]["stream"] for each in streams)
        axes.set_title(f"{name} ({label(value_of(ordered[0], 'file'))})" if alike > 1 else name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Place in the stream")
    return figure


# Scores at each checkpoint.


def curves(asked: PlotArguments) -> Figure:
    """A panel for the first, the middle and the last task, and a line for each setup."""
    metric = asked.metric or "phrase_bleu"
    scores = _by_step(asked, metric)
    if by_task := [score for score in scores if "task" in score]:
        scores = by_task
    groups, labels = setups(scores, by_step=True)
    tasks = [asked.tasks] if isinstance(asked.tasks, str) else asked.tasks
    panels, streams = _panels(scores, tasks), grouped(scores, "stream")
    figure = Figure((max(2.6 * len(panels), 5), 2.3 * len(streams) + 0.7))
    grid = figure.subplots(len(streams), len(panels), sharex=True, sharey=True, squeeze=False)
    for row, stream in zip(grid, streams, strict=True):
        for axes, (field, value) in zip(row, panels, strict=True):
            shown = {id(score): score for score in stream if score.get(field) == value}
            for number, group in enumerate(groups):
                _curve(axes, [score for score in group if id(score) in shown], metric, number)
            _title_panel(axes, list(shown.values()), _values(scores, "task_position"))
            axes.set_ylim(*_limits(metric, scores))
        name = f"\n{label(stream[0]['stream'])}" if stream[0].get("stream") else ""
        row[0].set_ylabel(title_of(metric) + name)
    figure.supxlabel(STEPS, fontsize="medium")
    keys = [Line2D([], [], **_line_style(number)) for number in range(len(groups))]
    names = _setup_names([group[0] for group in groups], labels)
    figure.legend(keys, names, loc="outside right center")
    figure.set_figwidth(figure.get_figwidth() + 0.5 + 0.07 * max(map(len, names)))
    return figure


def matrix(asked: PlotArguments) -> Figure:
    """For each run, its tasks or groups against its checkpoints, with a dot where each ends."""
    metric = asked.metric or "accuracy"
    scores = [score for score in _by_step(asked, metric, by_group=True) if "task" in score]
    if not scores:
        raise DataError("the scores are not by task", "Give predictions, or use --by task,step.")
    runs = grouped(scores, "_run_number")
    if len(runs) > _MOST_MATRICES:
        cause = f"there are {len(runs)} runs, and a figure holds {_MOST_MATRICES} matrices"
        raise DataError(cause, "Give fewer.")
    across, most = min(len(runs), 2), max(len(grouped(run, "task")) for run in runs)
    most = max(most, 6)  # The colour bar's label needs that height.
    down = math.ceil(len(runs) / across)
    figure = Figure((5.2 * across + 0.8, down * (1.3 + 0.2 * min(most, _MOST_MATRIX_ROWS))))
    low, high = (round(limit, 1) for limit in _limits(metric, scores, margin=0))
    for number, run in enumerate(runs, 1):
        axes = figure.add_subplot(down, across, number, facecolor="0.88")
        tasks = sorted(grouped(run, "task"), key=lambda t: number_field(t[0], "task_position") or 0)
        steps = _values(run, "step")
        column_of = {step: column for column, step in enumerate(steps)}
        cells = np.full((len(tasks), len(steps)), np.nan)
        for row, task in enumerate(tasks):
            for score in task:
                cells[row, column_of[score["step"]]] = number_field(score, metric)
            if len(tasks) <= _MOST_MATRIX_ROWS and (end := task[0].get("task_end")) in steps:
                axes.plot(column_of[end], row, "o", color="white", mec="black", ms=3, mew=0.5)
        image = axes.imshow(cells, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
        full = np.flatnonzero(~np.isnan(cells).any(0)).tolist()
        columns = evenly_spaced(12, full if len(full) > 1 else range(len(steps)))
        axes.set_xticks(columns, [str(steps[column]) for column in columns], rotation=90)
        rows = evenly_spaced(_MOST_MATRIX_ROWS, range(len(tasks)))
        axes.set_yticks(rows, [label(tasks[row][0]["task"], 28) for row in rows])
        name = run[0].get("run") or run[0].get("strategy") or run[0].get("file") or ""
        lines = [name, *(f"{field} {run[0].get(field)}" for field in subset_fields(run[0]))]
        lines += [f"{run[0]['usage']} uses"] if run[0].get("usage") else []
        axes.set(xlabel=STEPS, title="\n".join(label(line, 60) for line in lines))
    figure.colorbar(image, ax=figure.axes, label=f"{title_of(metric)} (grey: not predicted)")
    return figure


def _by_step(asked: PlotArguments, metric: str, by_group: bool = False) -> list[Result]:
    results = asked.results
    by_task = all("task" in prediction for prediction in results.of_kinds(PredictionRecord))
    by = {"task", "step"} if by_task else {"step"}
    found = [_group_as_task(s) for s in results.scores(by, by_group=by_group) if "n" in s]
    found = found or results.needing(ScoreRecord)
    scores = join_results([s for s in found if number_field(s, "step") is not None], [metric])
    if len(grouped(scores, "step")) < 2:
        fix = "Give what `clonetk train` wrote, or scores from `clonetk evaluate --by task,step`."
        raise DataError("this figure needs several checkpoints", fix)
    check_fields(scores, [metric], "--metric")
    return scores


def _group_as_task(score: AnyRecord) -> AnyRecord:
    """A score of a whole group, as if that were one task."""
    if "task" in score or score.get("scored_by") != "group":
        return score
    place = score.get("group") if isinstance(score.get("group"), int) else None
    task = {"task": group_name(score), "task_position": place}
    return located({**score, **task, "group": None, "scored_by": None}, score)


def _panels(scores: list[Result], tasks: Sequence[str]) -> list[tuple[str, object]]:
    """Each panel's field and value. Position is preferred, since orders move the tasks."""
    names = list(dict.fromkeys(str(score["task"]) for score in scores if "task" in score))
    if unknown := [task for task in tasks if task not in names]:
        fix = f"There are: {', '.join(names[:20])}." if names else "These scores are not by task."
        raise UsageError(f"no task is called {excerpt(unknown[0])}", fix)
    if tasks or not names:
        return [("task", task) for task in tasks] or [("task", None)]
    places = _values(scores, "task_position")
    field, values = ("task_position", places) if places else ("task", names)
    chosen = dict.fromkeys([0, (len(values) - 1) // 2, len(values) - 1])
    return [(field, values[place]) for place in chosen]


def _values(scores: list[Result], field: str) -> list[Any]:
    """The numbers that a field takes, in rising order."""
    return sorted({value for score in scores if (value := number_field(score, field)) is not None})


def _curve(axes: Axes, scores: list[Result], metric: str, number: int) -> None:
    """The mean over runs at the steps that they share, in the band of its 95% interval."""
    runs = len(grouped(scores, "_run_number"))
    points = sorted(
        (step[0]["step"], fmean(values), *(interval_of(step, metric) or [fmean(values)] * 2))
        for step in grouped(scores, "step")
        if len(values := [v for s in step if (v := number_field(s, metric)) is not None]) == runs
    )
    if points:
        steps, means, lows, highs = np.array(points).T
        axes.plot(steps, means, **_line_style(number))
        axes.fill_between(steps, lows, highs, color=_line_style(number)["color"], alpha=0.15, lw=0)
    elif scores:
        cause = f"{counted(runs, 'repeat')} of {run_name(scores[0])} share no step, so have no mean"
        raise DataError(cause, "Draw each by itself, or give --kind matrix.")


def _title_panel(axes: Axes, scores: list[Result], positions: list[float]) -> None:
    """Name a panel's task, and mark its end, as far as the runs agree on them."""

    def agreed(field: str) -> object:
        return scores[0].get(field) if len(grouped(scores, field)) == 1 else None

    place, task, end = agreed("task_position"), agreed("task"), agreed("task_end")
    words = [f"Task {n} of {len(positions)}" for n, at in enumerate(positions, 1) if at == place]
    if task is not None:
        words.append(label(task, 24))
    axes.set_title(": ".join(words))
    if isinstance(end, int):
        axes.axvline(end, color="0.6", linestyle=":", linewidth=1, zorder=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.update_datalim([(0, 0)])


def _limits(metric: str, scores: list[Result], margin: float = 0.04) -> tuple[float, float]:
    values = [number_field(score, metric) or 0 for score in scores]
    top = 100 if metric.endswith(("bleu", "rouge")) else max(1, *values)
    return min(0, *values) - margin * top, top + margin * top


# Scores at the last checkpoint.


def final_scores(asked: PlotArguments) -> Figure:
    """A bar for each cell of the table of scores, with its 95% interval."""
    table, metric, figures = _final_figures(asked)
    count = len(table.streams)
    figure = Figure((6.4, 1.1 + (0.12 + 0.2 * count) * min(len(figures), 150)))
    axes, keys = figure.add_subplot(), dict[str, Any]()
    for place, (row, group) in enumerate(zip(figures, table.groups, strict=True)):
        # A run on neither stream has one bar. Its -1 picks the last column and the grey colour.
        own = [-1] if group[0]["training"] else range(count)
        for turn, stream in enumerate(own):
            if number := row[stream]:
                value = number.value
                low, high = number.interval or (value, value)
                bar = axes.barh(
                    place + (turn - (len(own) - 1) / 2) * 0.8 / count,
                    value,
                    0.76 / count,
                    xerr=[[max(value - low, 0)], [max(high - value, 0)]],
                    color=COLOURS[stream],
                    error_kw={"linewidth": 1},
                )
                if stream >= 0:
                    keys[table.streams[stream]] = bar
    names = _setup_names([group[0] for group in table.groups], table.labels)
    axes.set_yticks(range(len(figures)), names)
    axes.invert_yaxis()
    axes.set_xlabel(title_of(metric))
    if keys:
        figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=count)
    return figure


def by_memory(asked: PlotArguments) -> Figure:
    """A panel for each stream, and a line for each setup. One with no memory is a level line."""
    table, metric, figures = _final_figures(asked)
    count = len(table.streams)
    sizes = sorted({size for group in table.groups if (size := number_field(group[0], "memory"))})
    if not sizes:
        raise DataError("no run has a memory", "Give runs of `clonetk train --memory N`.")
    labels = _memory_labels([group[0] for group in table.groups], table.labels)
    lines: dict[tuple[object, ...], list[int]] = {}
    for place, (first, *_) in enumerate(table.groups):
        lines.setdefault((*key_of(first, labels), not first.get("memory")), []).append(place)
    firsts = [table.groups[places[0]][0] for places in lines.values()]
    names = _setup_names(firsts, labels)
    figure = Figure((3.4 * count + 1.2 + 0.07 * max(map(len, names)), 3.2))
    panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for column, (axes, stream) in enumerate(zip(panels, table.streams, strict=True)):
        for number, places in enumerate(lines.values()):
            points = [
                (number_field(table.groups[place][0], "memory") or 0, cell)
                for place in places
                if (cell := figures[place][column])
            ]
            _memory_line(axes, sorted(points, key=lambda point: point[0]), number)
        if sizes[-1] >= 20 * sizes[0] > 0:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
        axes.set(xlabel="Examples in memory", title=label(stream).capitalize())
    panels[0].set_ylabel(title_of(metric))
    keys = [_memory_key(first, number) for number, first in enumerate(firsts)]
    figure.legend(keys, names, loc="outside right center")
    return figure


def _final_figures(asked: PlotArguments) -> tuple[ScoreTable, str, Figures]:
    """The table of the runs, the one measure to draw, and its figures."""
    found = asked.results.scores(set(), forgetting=True)
    overall = [score for score in found if "task" not in score] or found
    scores = join_results(overall, [asked.metric] if asked.metric else [])
    metric = asked.metric or ("accuracy" if "accuracy" in scores[0] else "forgetting")
    check_fields(scores, [metric], "--metric")
    table = ScoreTable(scores)
    return table, metric, table.add_measure(metric, intervals=True)


def _memory_labels(points: list[Result], row_labels: list[str]) -> list[str]:
    """A line joins setups that differ in memory alone. Any other difference names the line."""
    labels = [field for field in row_labels if field != "memory"]
    for field in ("total_steps", "train_data", "test_data", *own_fields(points)):
        if any(differ_in(line, field) for line in grouped(points, *labels)):
            labels.append(field)
    return labels


def _memory_line(axes: Axes, points: list[tuple[float, Numeric]], number: int) -> None:
    if not points:
        return
    sizes, values = [size for size, _ in points], [cell.value for _, cell in points]
    intervals = [cell.interval or (cell.value, cell.value) for _, cell in points]
    colour = _line_style(number)["color"]
    if sizes[0]:
        axes.plot(sizes, values, **_line_style(number))
        lows, highs = zip(*intervals, strict=True)
        axes.vlines(sizes, lows, highs, colors=colour, linewidth=1)
    else:
        axes.axhline(values[0], color=colour, linestyle="--", linewidth=1.3)
        axes.axhspan(*intervals[0], color=colour, alpha=0.1, linewidth=0)


def _memory_key(first: Result, number: int) -> Line2D:
    if first.get("memory"):
        return Line2D([], [], **_line_style(number))
    return Line2D([], [], color=_line_style(number)["color"], linestyle="--")


# Legends.


def _line_style(number: int) -> dict[str, Any]:
    colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.3}


def _setup_names(firsts: list[Result], labels: Sequence[str]) -> list[str]:
    """A name for each setup. For brevity it omits a setting that just comes with a strategy."""
    shown = differing_settings(firsts, alike="strategy")

    def word(first: Result, field: str) -> str | None:
        value = settings_label(first, shown) if field == "settings" else label_of(first, field)
        if isinstance(value, int) or (value and field == "task_orders"):
            return f"{field.replace('_', ' ')} {value}"
        return None if value is None else str(value)

    names = (", ".join(filter(None, (word(first, f) for f in labels))) for first in firsts)
    return [label(name or "run", _LONGEST_NAME) for name in names]


# Attention.


def attention_map(asked: PlotArguments) -> Figure:
    """What each word of one generation attends to in the source."""
    record = _chosen_example(asked.results.typed(AttentionMapRecord), asked.example)
    try:
        source, output = list(record["source_words"]), list(record["output_words"])
        weights = np.array(record["cross_attention"], dtype=float)
        if not output or weights.shape != (len(output), len(source)):
            raise ValueError
    except (KeyError, TypeError, ValueError):
        cause = "the record has no weight for each pair of an output word and a source word"
        raise DataError(cause, "Choose another with --id.", where(record)) from None
    mask = source.index(MASK) if MASK in source else 0
    across, down = _window(len(source), mask), _window(len(output), mask)
    if max(len(source), len(output)) > _MOST_WORDS:
        log.info("Only the %d words around the mask are drawn.", _MOST_WORDS)
    source, output, weights = source[across], output[down], weights[down, across]
    figure = Figure((max(2.6 + 0.2 * len(source), 5), max(1.7 + 0.2 * len(output), 3)))
    axes = figure.add_subplot()
    image = axes.imshow(weights, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    axes.set_xticks(range(len(source)), [label(word, 20) for word in source], rotation=90)
    axes.set_yticks(range(len(output)), [label(word, 20) for word in output])
    for tick in axes.get_xticklabels():
        tick.set_fontweight("bold" if tick.get_text() == MASK else "normal")
    title = f"Wrote “{label(record.get('prediction'))}”\nfor “{label(record.get('target'))}”"
    axes.set(xlabel="Source", ylabel="Output", title=title)
    figure.colorbar(image, label="Cross-attention")
    return figure


def _chosen_example(records: list[AttentionMapRecord], example: str | None) -> AttentionMapRecord:
    if example is None:
        record = next((record for record in records if record.get("prediction")), records[0])
        log.info("Drawing example %s; --id chooses another.", excerpt(record.get("id")))
        return record
    for record in records:
        if str(record.get("id")) == example:
            return record
    some = ", ".join(str(record.get("id")) for record in records[:5])
    raise UsageError(f"no example has the id {excerpt(example)}", f"The first are: {some}.")


def _window(length: int, centre: int) -> slice:
    start = max(min(centre - _MOST_WORDS // 2, length - _MOST_WORDS), 0)
    return slice(start, start + _MOST_WORDS)
