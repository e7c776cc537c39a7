"""Figures of examples: the stream (CLoNE's Figure 1), and one generation's attention."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clonetk.core import DataError, UsageError, excerpt, log
from clonetk.records import MASK, where
from clonetk.records.runs import grouped, value_of
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import AttentionMapRecord
from clonetk.report.plots.drawing import PlotRequest, at_most, label

_MOST_NAMED = 30
_MOST_WORDS = 60


def stream(request: PlotRequest) -> Figure:
    """For each stream, a line for each task with a stroke wherever one of its examples comes."""
    records = request.results.needing(StreamRecord)
    examples = [record for record in records if record.get("split", "train") == "train"]
    if not examples:
        raise DataError("the stream has no training examples", "Give it whole.")
    streams = grouped(examples, "file", "stream")
    heights = [0.9 + 0.17 * min(len(grouped(each, "task")), _MOST_NAMED) for each in streams]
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
        named = at_most(_MOST_NAMED, range(len(tasks)))
        axes.set_yticks(named, [label(tasks[row], 28) for row in named])
        axes.set_ylim(len(tasks) - 0.4, -0.6)
        axes.margins(x=0.01)
        name = label(ordered[0]["stream"]).capitalize()
        alike = sum(each[0]["stream"] == ordered[0]["stream"] for each in streams)
        axes.set_title(f"{name} ({label(value_of(ordered[0], 'file'))})" if alike > 1 else name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Place in the stream")
    return figure


def attention_map(request: PlotRequest) -> Figure:
    """What each word of one generation attends to in the source."""
    record = _chosen(request.results.typed(AttentionMapRecord), request.example)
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


def _chosen(records: list[AttentionMapRecord], example: str | None) -> AttentionMapRecord:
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
