"""A table before it has a format: columns, and cells that are text or numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from clonetk.core import fold
from clonetk.records import number_field
from clonetk.records.grouping import AnyRecord, value_of
from clonetk.records.spreadsheet import one_line

_TITLES = {
    "accuracy": "Accuracy",
    "idiom_accuracy": "Idiom accuracy",
    "phrase_bleu": "Phrase BLEU",
    "phrase_corpus_bleu": "Phrase corpus BLEU",
    "total_bleu": "Total BLEU",
    "phrase_rouge": "Phrase ROUGE",
    "total_rouge": "Total ROUGE",
    "forgetting_as_printed": "Forgetting (as printed)",
    "train_seconds": "Training (s)",
    "held_out": "Held out",
    "mdl_gain": "MDL gain",
    "pmi": "PMI",
    "mi": "MI",
    "t_score": "t-score",
    "log_likelihood": "G²",
    "log_dice": "logDice",
    "delta_p_left": "ΔP left",
    "delta_p_right": "ΔP right",
    "mrr": "MRR",
    "macro_f1": "Macro F1",
    "figurative_f1": "Figurative F1",
    "literal_f1": "Literal F1",
    "majority_macro_f1": "Majority macro F1",
    "n": "n",
    "r_squared": "R²",
}

_Item = TypeVar("_Item")


def limited(items: list[_Item], limit: int | None) -> tuple[list[_Item], list[str]]:
    """The first `limit` items, or all for 0 or None, with a note if any are left out."""
    shown = items[: limit or None]
    notes = [f"The first {len(shown):,} of {len(items):,}."] if len(shown) < len(items) else []
    return shown, notes


def present_fields(records: Sequence[AnyRecord], *fields: str) -> list[str]:
    """Those of the fields in which any record has a value."""
    return [name for name in fields if any(record.get(name) is not None for record in records)]


def title_of(name: str) -> str:
    """A field's name as a heading."""
    return _TITLES.get(name) or name.replace("_", " ").capitalize()


@dataclass
class Numeric:
    """A number. `style` is a format such as ".2f", or "p" for a p-value.

    `low` and `high` bound one run's interval over examples. `ci_low` and `ci_high` bound the
    interval of a mean, over examples and runs.
    """

    value: float
    style: str = ".2f"
    deviation: float | None = None
    low: float | None = None
    high: float | None = None
    error: float | None = None
    best: bool = False
    ci_low: float | None = None
    ci_high: float | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        for low, high in ((self.low, self.high), (self.ci_low, self.ci_high)):
            if low is not None and high is not None:
                return low, high
        return None

    def __str__(self) -> str:
        text = self._written(self.value)
        if self.deviation is not None:
            text += f" ± {self._written(self.deviation).lstrip('+')}"
        if self.error is not None:
            text += f" ({self._written(self.error)})"
        if self.interval:
            text += f" [{', '.join(map(self._written, self.interval))}]"
        return text

    def _written(self, value: float) -> str:
        if self.style == "p":
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        text = format(value, self.style)
        return text.lstrip("+-") if not text.strip("+-0.") else text


Cell = str | Numeric | None


def cell_of(value: object) -> Cell:
    """Any JSON value as a cell."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return Numeric(value, "d" if isinstance(value, int) else ".4g" if value < 1e3 else ".0f")
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return None if value is None else one_line(str(value))


def field_cell(record: AnyRecord, name: str, styles: Mapping[str, str]) -> Cell:
    """A record's field, as a number if it has one of the `styles`."""
    if name in styles:
        value = number_field(record, name)
        return None if value is None else Numeric(value, styles[name])
    return cell_of(value_of(record, name))


@dataclass(frozen=True)
class Column:
    """A CSV shows `name`. Other formats show `title`, and under a shared title each `part`.

    With `align`, each cell stays on one line. Without, text wraps at the left and numbers go right.
    """

    name: str
    title: str
    part: str = ""
    align: Literal["left", "right"] | None = None

    @classmethod
    def of(cls, name: str) -> "Column":
        return cls(name, one_line(title_of(name)))


@dataclass
class Grid:
    """The first `labels` columns name the rows. One Numeric in adjacent cells spans them."""

    columns: list[Column]
    rows: list[list[Cell]]
    labels: int = 1
    notes: list[str] = field(default_factory=list)

    def place_of(self, name: str) -> int | None:
        """The column with this name, or else the first with it as its title."""
        titles = (name.casefold(), title_of(name).casefold())
        named = [at for at, column in enumerate(self.columns) if column.name == name]
        titled = [at for at, column in enumerate(self.columns) if column.title.casefold() in titles]
        return next(iter(named + titled), None)

    def sort(self, column: int, ascending: bool) -> None:
        """Ties keep their order, and rows with no value there come last."""

        def key(row: list[Cell]) -> tuple[float, str]:
            cell = row[column]
            return (cell.value, "") if isinstance(cell, Numeric) else (math.inf, fold(str(cell)))

        self.rows.sort(key=key, reverse=not ascending)
        self.rows.sort(key=lambda row: row[column] is None)

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def is_flush_left(self, column: int) -> bool:
        align = self.columns[column].align
        return align == "left" if align else self.is_text(column)

    def headings(self) -> list[list[int]]:
        """The columns under each title."""
        spans: list[list[int]] = []
        for place, column in enumerate(self.columns):
            if not (place and column.part and column.title == self.columns[place - 1].title):
                spans.append([])
            spans[-1].append(place)
        return spans


def listing(
    records: Iterable[AnyRecord],
    labels: Sequence[str],
    fields: Iterable[str],
    notes: Iterable[str] = (),
    styles: Mapping[str, str] | None = None,
) -> Grid:
    """A row for each record: its `labels`, and then its other `fields`, each in any `styles`."""
    names = list(dict.fromkeys([*labels, *fields]))
    rows = [[field_cell(record, name, styles or {}) for name in names] for record in records]
    return Grid(list(map(Column.of, names)), rows, len(labels), list(notes))
