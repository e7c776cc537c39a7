"""Figures of expressions.

NICE's are box plots of the measures by group (1 and 2), and ratings by language (3). The other has
their frequencies over the parts of a corpus.
"""

import math
import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from clonetk.core import DataError, excerpt, log
from clonetk.judging.votes import translation_score
from clonetk.records import number_field, where
from clonetk.records.grouping import check_fields, grouped
from clonetk.records.schemas.expressions import AssociationRecord, MeasureRecord, RatingRecord
from clonetk.report.plots.drawing import COLOURS, evenly_spaced, label
from clonetk.report.settings import PlotArguments
from clonetk.report.tables.grid import title_of
from clonetk.report.tables.nice import GROUPS, MEASURES, by_group, is_circular, language_totals

_RATINGS = {
    "0: wrong or literal": COLOURS[1],
    "1: partly right": COLOURS[4],
    "2: right and natural": COLOURS[0],
}
_MOST_PANELS = 12
_MOST_LABELS = 120
_HIGHEST_BAR = 4
"""In multiples of a panel's highest point. A longer interval runs off the top."""


def boxes(asked: PlotArguments) -> Figure:
    """Quartiles, whiskers to 1.5 times their range, and every value as a dot."""
    records = asked.results.needing(MeasureRecord)
    wanted = [asked.metric] if asked.metric else MEASURES
    check_fields(records, wanted if asked.metric else (), "--metric")
    measures = [m for m in wanted if any(number_field(record, m) is not None for record in records)]
    if not measures:
        raise DataError(f"every {wanted[0]} is null", "`clonetk substitute` said why.")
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
        scale = _use_log_scale_if_wide(axes, [value for values in known for value in values])
        axes.set_ylabel(label(title_of(measure)) + scale)
    return figure


def ratings(asked: PlotArguments) -> Figure:
    """How many translations into each language got each rating."""
    totals = grouped(language_totals(asked.results.typed(RatingRecord)), "language", "system")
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
        score = translation_score(*row)
        ticks.append("\n".join([*lines, "unrated" if score is None else f"{score:.1f}%"]))
    axes.set_xticks(range(len(totals)), ticks)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(y=0.1)
    axes.set_ylabel("Ratings")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _counts(record: RatingRecord) -> list[float]:
    return [record.get("rated_0") or 0, record.get("rated_1") or 0, record.get("rated_2") or 0]


def _use_log_scale_if_wide(axes: Axes, values: list[float]) -> str:
    """Put values that span orders of magnitude on a logarithmic axis, with a place for 0."""
    positive = [value for value in values if value > 0]
    if min(values) < 0 or not positive or max(positive) < 30 * np.median(positive):
        return ""
    floor = 10 ** np.floor(np.log10(min(positive)))
    axes.set_yscale("symlog", linthresh=floor, linscale=0.6)
    axes.set_ylim(-0.2 * floor if 0 in values else floor, 1.5 * max(positive))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    return " (log scale)"


def frequencies(asked: PlotArguments) -> Figure:
    """A panel for each expression, with its uses per million words in each part of a corpus."""
    records = asked.results.typed(AssociationRecord)
    if whole := [record for record in records if "subcorpus" not in record]:
        fix = "Divide it: `clonetk measure --by year --bin 10`, or --by any other key."
        raise DataError("the frequency is that of a whole corpus", fix, where(whole[0]))
    if twice := [same for same in grouped(records, "expression", "subcorpus") if len(same) > 1]:
        cause = f"{excerpt(twice[0][0]['expression'])} has two frequencies in one part"
        raise DataError(cause, "Give the output of one `clonetk measure`.", where(twice[0][1]))
    places, is_scale = _places(records)
    drawn = [r for r in records if r["subcorpus"] in places and r["per_million"] is not None]
    if not drawn:
        raise DataError("every frequency is null", "Measure parts that have words.")
    if len(drawn) < len(records):
        log.info("Not drawn: %d of %d, with no number.", len(records) - len(drawn), len(records))
    expressions = grouped(drawn, "expression")
    if len(expressions) > _MOST_PANELS:
        log.warning("Drew only the first %d of %d expressions.", _MOST_PANELS, len(expressions))
    panels = min(len(expressions), _MOST_PANELS)
    width = 5 if is_scale else max(5, 0.14 * min(len(places), _MOST_LABELS))
    columns = 1 if width > 5 else round(math.sqrt(panels))
    rows = math.ceil(panels / columns)
    figure = Figure((width * columns + 0.6, (2.6 if is_scale else 3.4) * rows + 0.6))
    for number, own in enumerate(expressions[:panels], 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(label(own[0]["expression"]))
        own.sort(key=lambda record: places[record["subcorpus"]])
        _draw_frequencies(axes, own, [places[record["subcorpus"]] for record in own], is_scale)
        if not is_scale:
            names = [label("(none)" if name is None else name, 24) for name in places]
            ticks = evenly_spaced(_MOST_LABELS, range(len(names)))
            rotation = 90 if len(names) * max(map(len, names)) > 60 else 0
            axes.set_xticks(ticks, [names[at] for at in ticks], rotation=rotation)
            axes.set_xlim(-0.5, len(names) - 0.5)
    figure.supylabel("Per million words", fontsize="medium")
    marks = {
        text: handle
        for axes in figure.axes
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=2)
    return figure


def _places(records: list[AssociationRecord]) -> tuple[dict[str | None, float], bool]:
    """Where each part stands, and whether that is on a scale: a range stands at its middle."""
    numbers: dict[str | None, float] = {}
    for record in records:
        name, start = record["subcorpus"], record.get("bin_start")
        if start is not None:
            numbers[name] = start + ((record.get("bin_width") or 1) - 1) / 2
        elif re.fullmatch(r"-?(0|[1-9]\d{0,3})", name or ""):
            numbers[name] = int(str(name))
    names = dict.fromkeys(record["subcorpus"] for record in records)
    if len(numbers) > 1 and names.keys() <= {*numbers, None}:
        return numbers, True
    return {name: place for place, name in enumerate(names)}, False


def _draw_frequencies(
    axes: Axes, records: list[AssociationRecord], places: list[float], is_scale: bool
) -> None:
    fields = ("per_million", "per_million_low", "per_million_high")
    rates, lows, highs = (np.array([r.get(name) for r in records], float) for name in fields)
    at, colour, is_bounded = np.array(places), COLOURS[0], ~np.isnan(lows + highs)
    if is_scale:
        axes.plot(at, rates, color=colour, linewidth=0.8, alpha=0.5)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if is_bounded.any():
        axes.vlines(at, lows, highs, color=colour)
        text = "With its 95% interval over documents"
        axes.plot(at[is_bounded], rates[is_bounded], "o", color=colour, clip_on=False, label=text)
    if not is_bounded.all():
        alone = at[~is_bounded], rates[~is_bounded]
        axes.plot(*alone, "o", color=colour, mfc="white", clip_on=False, label="One document")
    top = np.nanmax([*rates, *highs])
    axes.set_ylim(0, 1.05 * min(top, _HIGHEST_BAR * rates.max() or top) or 1)
