"""A final score against the size of the replay memory."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clonetk.core import DataError
from clonetk.records import number_field
from clonetk.records.runs import Result, differ_in, grouped, key_of, own_fields
from clonetk.report.plots.drawing import PlotRequest, label
from clonetk.report.plots.training import final_table, line_style, setup_names
from clonetk.report.tables.grid import Numeric, title_of


def by_memory(request: PlotRequest) -> Figure:
    """A panel for each stream, and a line for each setup. One with no memory is a level line."""
    table, metric = final_table(request)
    grid, count = table.grid, len(table.streams)
    sizes = sorted({size for group in table.groups if (size := number_field(group[0], "memory"))})
    if not sizes:
        raise DataError("no run has a memory", "Give runs of `clonetk train --memory N`.")
    labels = _line_labels([group[0] for group in table.groups], table.labels)
    lines: dict[tuple[object, ...], list[int]] = {}
    for place, (first, *_) in enumerate(table.groups):
        lines.setdefault((*key_of(first, labels), not first.get("memory")), []).append(place)
    firsts = [table.groups[places[0]][0] for places in lines.values()]
    names = setup_names(firsts, labels)
    figure = Figure((3.4 * count + 1.2 + 0.07 * max(map(len, names)), 3.2))
    panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for column, (axes, stream) in enumerate(zip(panels, table.streams, strict=True), -count):
        for number, places in enumerate(lines.values()):
            points = [
                (number_field(table.groups[place][0], "memory") or 0, cell)
                for place in places
                if isinstance(cell := grid.rows[place][column], Numeric)
            ]
            _draw(axes, sorted(points, key=lambda point: point[0]), number)
        if sizes[-1] >= 20 * sizes[0] > 0:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
        axes.set(xlabel="Examples in memory", title=label(stream).capitalize())
    panels[0].set_ylabel(title_of(metric))
    keys = [_key(first, number) for number, first in enumerate(firsts)]
    figure.legend(keys, names, loc="outside right center")
    return figure


def _line_labels(points: list[Result], row_labels: list[str]) -> list[str]:
    """A line joins setups that differ in memory alone. Any other difference names the line."""
    labels = [field for field in row_labels if field != "memory"]
    for field in ("total_steps", "train_data", "test_data", *own_fields(points)):
        if any(differ_in(line, field) for line in grouped(points, *labels)):
            labels.append(field)
    return labels


def _draw(axes: Axes, points: list[tuple[float, Numeric]], number: int) -> None:
    if not points:
        return
    sizes, values = [size for size, _ in points], [cell.value for _, cell in points]
    intervals = [cell.interval or (cell.value, cell.value) for _, cell in points]
    colour = line_style(number)["color"]
    if sizes[0]:
        axes.plot(sizes, values, **line_style(number))
        lows, highs = zip(*intervals, strict=True)
        axes.vlines(sizes, lows, highs, colors=colour, linewidth=1)
    else:
        axes.axhline(values[0], color=colour, linestyle="--", linewidth=1.3)
        axes.axhspan(*intervals[0], color=colour, alpha=0.1, linewidth=0)


def _key(first: Result, number: int) -> Line2D:
    if first.get("memory"):
        return Line2D([], [], **line_style(number))
    return Line2D([], [], color=line_style(number)["color"], linestyle="--")
