"""The loss at each update of a run, from `train --log`, with the boundaries between its tasks."""

import math
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clonetk.core import DataError, counted, log
from clonetk.records import number_field, where
from clonetk.records.grouping import differ_in, grouped, value_of
from clonetk.records.runs import group_name
from clonetk.records.schemas.results import LogRecord
from clonetk.report.plots.drawing import COLOURS, STEPS, label
from clonetk.report.settings import PlotArguments

_MOST_RUNS = 60
_MOST_NAMES = 25
_MOST_BOUNDARIES = 200
_UPDATES_TO_SMOOTH = 500


def losses(asked: PlotArguments) -> Figure:
    """A panel for each run. A loss that is null leaves a gap."""
    updates = asked.results.typed(LogRecord)
    if odd := next((update for update in updates if update["step"] is None), None):
        raise DataError('"step" is null', "Mend the record.", where(odd))
    given = grouped(updates, "file", "run")
    runs = [run for run in given if any(update["loss"] is not None for update in run)]
    if not runs:
        raise DataError("no update has a loss", "Only a strategy that fine-tunes has one.")
    if left_out := len(given) - len(runs):
        log.info("Left out %s with no loss.", counted(left_out, "run"))
    if len(runs) > _MOST_RUNS:
        raise DataError(
            f"there are {len(runs)} runs, and a figure holds {_MOST_RUNS}", "Give fewer."
        )
    across = math.ceil(len(runs) / 5)
    down = math.ceil(len(runs) / across)
    figure = Figure((max(7.5, 4.5 * across), 0.5 + 2.8 * down))
    names = ["file", "run"] if differ_in(updates, "file") else ["run"]
    for number, run in enumerate(runs, 1):
        axes = figure.add_subplot(down, across, number, sharey=next(iter(figure.axes), None))
        _draw_loss(axes, run)
        _mark_tasks(axes, run)
        axes.set_title("\n".join(label(v, 64) for f in names if (v := value_of(run[0], f))))
    return figure


def _draw_loss(axes: Axes, run: list[LogRecord]) -> None:
    steps = np.array([update["step"] for update in run], dtype=float)
    loss = np.array([update["loss"] for update in run], dtype=float)
    is_long = len(run) >= _UPDATES_TO_SMOOTH
    axes.plot(steps, loss, ".-", color=COLOURS[0], lw=0.9, ms=1.5, alpha=0.3 if is_long else 1)
    axes.set(xlabel=STEPS, ylabel="Loss")
    if is_long:
        width = len(run) // 100
        means = [np.convolve(values, np.ones(width) / width, "valid") for values in (steps, loss)]
        axes.plot(*means, color=COLOURS[1], lw=1.2)
        axes.set_ylabel(f"Loss, and its mean\nover {width} updates")
    axes.set_xlim(0, max(steps[-1], 1))
    axes.update_datalim([(0, 0)])
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))


def _mark_tasks(axes: Axes, run: list[LogRecord]) -> None:
    """A dotted line where each task or group ends, and above the panel its name."""
    ends = _task_ends(run)
    last = run[-1]["step"] or 0
    if len(ends) <= _MOST_BOUNDARIES:
        for end in {end for end in ends.values() if end < last}:
            axes.axvline(end, color="0.6", linestyle=":", linewidth=1, zorder=0)
    if 0 < len(ends) <= _MOST_NAMES:
        edges = np.minimum([0, *ends.values()], last)
        top = axes.secondary_xaxis("top")
        names = [label(name, 18) for name in ends]
        top.set_ticks((edges[:-1] + edges[1:]) / 2, names, rotation=40, ha="left", size="small")
        top.tick_params(length=0)
        top.spines["top"].set_visible(False)


def _task_ends(run: list[LogRecord]) -> dict[str, float]:
    """In rising order. A log with no `task_end` shows them only if no task comes back."""
    if run[0].get("stream") == "offline" or run[0].get("task") is None:
        return {}
    unit_of = group_name if "group" in run[0] else lambda update: str(update.get("task"))
    ends = {unit_of(u): end for u in run if (end := number_field(u, "task_end")) is not None}
    if not ends:
        stretches = [(name, list(own)[-1]["step"] or 0) for name, own in groupby(run, unit_of)]
        ends = dict(stretches) if len(dict(stretches)) == len(stretches) else {}
    return dict(sorted(ends.items(), key=lambda pair: pair[1]))
