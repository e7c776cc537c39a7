"""NICE's figures: box plots of the measures by group (1 and 2), and ratings by language (3)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from clonetk.core import DataError, log
from clonetk.records import number_field
from clonetk.records.grouping import grouped
from clonetk.records.schemas.expressions import MeasureRecord, RatingRecord
from clonetk.report.plots.drawing import COLOURS, PlotRequest, label
from clonetk.report.results import check_fields
from clonetk.report.tables.grid import title_of
from clonetk.report.tables.nice import GROUPS, MEASURES, by_group, is_circular, language_totals
from clonetk.scoring.agreement import score_of_counts

_RATINGS = {
    "0: wrong or literal": COLOURS[1],
    "1: partly right": COLOURS[4],
    "2: right and natural": COLOURS[0],
}


def boxes(request: PlotRequest) -> Figure:
    """Quartiles, whiskers to 1.5 times their range, and every value as a dot."""
    records = request.results.needing(MeasureRecord)
    asked = [request.metric] if request.metric else MEASURES
    check_fields(records, asked if request.metric else (), "--metric")
    measures = [m for m in asked if any(number_field(record, m) is not None for record in records)]
    if not measures:
        raise DataError(f"every {asked[0]} is null", "`clonetk substitute` said why.")
    is_selected = is_circular(records)
    figure = Figure((4.4 * len(measures), 3.3))
    [row] = figure.subplots(1, len(measures), squeeze=False)
    for axes, measure in zip(row, measures, strict=True):
        groups = by_group(records, measure)
        known = [[value for value in values if value is not None] for values in groups.values()]
        if nulls := len(records) - sum(map(len, known)):
            log.info("Not drawn: %d of %d, whose %s is null.", nulls, len(records), measure)
        black = {"color": "black"}
        axes.boxplot(known, widths=0.6, showfliers=False, medianprops=black | {"linewidth": 2})
        for place, (name, values) in enumerate(zip(groups, known, strict=True), 1):
            spread = np.random.default_rng(0).uniform(-0.22, 0.22, len(values))
            colour = COLOURS[1] if name == "nice" else COLOURS[0]
            axes.scatter(place + spread, values, s=7, color=colour, alpha=0.45, linewidths=0)
        names = [label(GROUPS.get(name, name), 14) for name in groups]
        if is_selected:
            axes.set_title("No test: the ranking selected for this", fontsize="medium")
        ticks = [f"{name}\nn = {len(values)}" for name, values in zip(names, known, strict=True)]
        axes.set_xticks(range(1, len(known) + 1), ticks)
        scale = _spread_out(axes, [value for values in known for value in values])
        axes.set_ylabel(label(title_of(measure)) + scale)
    return figure


def ratings(request: PlotRequest) -> Figure:
    """How many translations into each language got each rating."""
    totals = grouped(language_totals(request.results.typed(RatingRecord)), "language", "system")
    counts = np.array([np.sum(list(map(_counts, group)), axis=0) for group in totals])
    figure = Figure((max(1.5 * len(totals) + 0.8, 5), 3.3))
    axes = figure.add_subplot()
    for rating, (meaning, colour) in enumerate(_RATINGS.items()):
        places = np.arange(len(totals)) + (rating - 1) * 0.27
        axes.bar_label(axes.bar(places, counts[:, rating], 0.26, color=colour, label=meaning))
    ticks = []
    for [first, *_], row in zip(totals, counts, strict=True):
        lines = [label(first["language"])]
        if len({str(group[0].get("system")) for group in totals}) > 1:
            lines.append(label(str(first.get("system")).rpartition("/")[2], 22))
        score = score_of_counts(*row)
        ticks.append("\n".join([*lines, "unrated" if score is None else f"{score:.1f}%"]))
    axes.set_xticks(range(len(totals)), ticks)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(y=0.1)
    axes.set_ylabel("Ratings")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _counts(record: RatingRecord) -> list[float]:
    return [record.get("rated_0") or 0, record.get("rated_1") or 0, record.get("rated_2") or 0]


def _spread_out(axes: Axes, values: list[float]) -> str:
    """Put values that span orders of magnitude on a logarithmic axis, with a place for 0."""
    positive = [value for value in values if value > 0]
    if min(values) < 0 or not positive or max(positive) < 30 * np.median(positive):
        return ""
    floor = 10 ** np.floor(np.log10(min(positive)))
    axes.set_yscale("symlog", linthresh=floor, linscale=0.6)
    axes.set_ylim(-0.2 * floor if 0 in values else floor, 1.5 * max(positive))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    return " (log scale)"
