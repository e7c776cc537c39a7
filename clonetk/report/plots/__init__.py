"""`plot`: choosing the figure that some results call for, and saving it."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from clonetk.core import DataError, UsageError, excerpt, log
from clonetk.core.outputs import Output
from clonetk.core.settings import called_with
from clonetk.records.runs import run_key
from clonetk.records.schemas import expressions
from clonetk.records.schemas.examples import DataRecord, ExampleRecord, StreamRecord
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionSummaryRecord,
    LogRecord,
    PredictionRecord,
    ScoreRecord,
)
from clonetk.report.plots import clone, loss, nice
from clonetk.report.plots.drawing import FORMATS, is_our_figure, label, rendered, styled
from clonetk.report.results import SCORED, Results
from clonetk.report.settings import PlotArguments


class PlotKind(NamedTuple):
    """`options` are the flags that change it. It is the default for records of the `schemas`."""

    draw: Callable[[PlotArguments], Figure]
    options: tuple[str, ...]
    schemas: tuple[type, ...] = ()


# A plot also lists the kinds that come before its own in a pipe, to name the missing command.
PLOTS = {
    "stream": PlotKind(
        clone.stream, (), (StreamRecord, ExampleRecord, DataRecord, expressions.OccurrenceRecord)
    ),
    "curves": PlotKind(clone.curves, ("metric", "task")),
    "matrix": PlotKind(clone.matrix, ("metric",)),
    "scores": PlotKind(clone.final_scores, ("metric",), SCORED),
    "memory": PlotKind(clone.by_memory, ("metric",)),
    "loss": PlotKind(loss.losses, (), (LogRecord,)),
    "attention": PlotKind(
        clone.attention_map, ("id",), (AttentionMapRecord, AttentionSummaryRecord)
    ),
    "measures": PlotKind(
        nice.boxes, ("metric",), (expressions.MeasureRecord, expressions.ExpressionRecord)
    ),
    "frequency": PlotKind(nice.frequencies, (), (expressions.AssociationRecord,)),
    "ratings": PlotKind(
        nice.ratings, (), (expressions.RatingRecord, expressions.TranslationRecord)
    ),
}
_MOST_PIXELS = 10**8


@called_with(PlotArguments)
def plot(asked: PlotArguments) -> Figure:
    """Draw the records, and save the figure if `out` names a PNG, SVG or PDF.

    `example` is the id of an attention map's example, and `size` is in inches. Only with `force`
    does it replace a file that it did not draw, or an edited one.
    """
    kind, out, size = asked.kind, asked.out, asked.size
    if kind not in (None, *PLOTS):
        raise UsageError(f"--kind cannot be {excerpt(kind)}", f"Give {', '.join(PLOTS)}.")
    ending = Path(out or "").suffix[1:].lower()
    if out is not None and ending not in FORMATS:
        raise UsageError(f"{out} names no format", "End it in .png, .svg or .pdf.")
    if size is not None and not all(1 <= inches <= 200 for inches in size):
        raise UsageError("--size is in inches", "Give two numbers from 1 to 200.")
    output = None if out is None else Output(out, partial(is_our_figure, kind=ending), asked.force)
    with output or nullcontext():
        if output:
            output.check()
        results = asked.results
    kind = kind or _default_plot(results)
    for option, value in {"metric": asked.metric, "task": asked.tasks, "id": asked.example}.items():
        if value and option not in PLOTS[kind].options:
            users = " or ".join(name for name, each in PLOTS.items() if option in each.options)
            raise UsageError(f"--{option} does nothing for {kind}", f"It is for --kind {users}.")
    with styled():
        figure = PLOTS[kind].draw(asked)
        if asked.title:
            figure.suptitle(label(asked.title, 200))
        if size:
            figure.set_size_inches(size)
        if output:
            if figure.get_size_inches().prod() * asked.dpi**2 > _MOST_PIXELS:
                cause = f"the figure would have over {_MOST_PIXELS:,} pixels"
                raise UsageError(cause, "Lower --size or --dpi, or give fewer results.")
            output.write(rendered(figure, ending, asked.dpi))
            log.info("Drew the %s in %s.", kind, out)
    return figure


def _default_plot(results: Results) -> str:
    figures = [name for name, each in PLOTS.items() if results.by_kind.keys() & each.schemas]
    if not figures:
        raise DataError("there is no figure of these records", "`clonetk table` lays them out.")
    if figures[1:]:
        cause = f"these results make several figures ({', '.join(figures)})"
        raise UsageError(cause, "Choose one with --kind.")
    records = results.of_kinds(PredictionRecord, ScoreRecord)
    # Without a label, each file is a run of its own.
    steps = {
        (run_key(record, "task", "run" if record.get("run") else "file"), repr(record.get("step")))
        for record in records
    }
    return "curves" if len(steps) > len({run for run, _ in steps}) else figures[0]
