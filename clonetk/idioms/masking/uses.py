"""One use of an idiom, out of a row of any data set."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.accents import normalize
from clonetk.idioms.columns import Columns
from clonetk.idioms.formats import magpie
from clonetk.idioms.labels import FIGURATIVE, LITERAL, Labels, split_named
from clonetk.idioms.masking.layouts import Layout, layout_of
from clonetk.idioms.spans import Span, fit_span, read_span, whole_number
from clonetk.records import Record, kind_of, text_field, where
from clonetk.records.schemas.results import ForgettingRecord, ScoreRecord

_UNAMBIGUOUS_HEADERS = ("idiomatic", "is_idiomatic", "figurative", "is_figurative")
_USUAL_LABELS = Labels()
_STRAIGHT = str.maketrans("’‘", "''", "\u200b\ufeff")


class Use(NamedTuple):
    """`span`, `split` and `language` are None where the data set does not give them."""

    id: str
    task: str
    sentence: str
    span: Span | None
    split: str | None
    others: Record
    language: str | None
    usage: str
    is_predicted: bool
    """Whether `usage` is what `detect` predicted, and not a label."""


class UseReader:
    """Reads rows as uses. Spellings of an idiom that differ in case or spacing are one task."""

    def __init__(self, columns: Columns, labels: Labels, keep_literal: bool = False) -> None:
        self._keep_literal = keep_literal
        self._unlabelled = self._predicted = 0
        self._overruled: Counter[str | None] = Counter()
        """Rows whose prediction is not used, by their column of labels. Examples may have none."""
        self._assumed: dict[tuple[str, str, str], dict[str, str]] = {}
        """For each column and pair of bare labels, the first row with each meaning."""
        self._columns, self._labels = columns, labels
        self._tasks: dict[str, str] = {}
        self._task = lru_cache(maxsize=2**14)(self._name_task)
        self._text_label = lru_cache(maxsize=256)(self._read_label)
        self._layout = lru_cache(maxsize=256)(partial(layout_of, columns, keep_literal))

    def read(
        self, row: Mapping[str, Any], number: int, not_labels: tuple[str, ...] = ()
    ) -> tuple[str, str, Use | None]:
        """The row's task, the meaning of its label, and the use if it is to be kept.

        `not_labels` are columns that only have a label's header.
        """
        layout = self._layout(tuple(row), not_labels)
        if layout is None:
            raise self._not_a_use(row)
        roles = layout.roles
        task = self._task(text_field(row, roles["idiom"]))
        sentence = row[roles["sentence"]]
        is_magpie = type(sentence) is list
        meaning = FIGURATIVE
        if layout.is_predicted:
            meaning = _USUAL_LABELS.meaning(row[roles["label"]])
            self._predicted += 1
        elif "label" in roles:
            label = row[roles["label"]]
            # Text is hashable, and a data set has only a few labels.
            read_label = self._text_label if type(label) is str else self._read_label
            meaning, pair = read_label(label, is_magpie)
            if pair:
                examples = self._assumed.setdefault((roles["label"], *pair), {})
                if meaning not in examples:
                    place = where(row) or f"row {number}"
                    examples[meaning] = f"{place}, {excerpt(task)} in {excerpt(sentence, 200)}"
        elif layout.needs_label:
            self._unlabelled += 1
        if layout.overrules_prediction:
            self._overruled[roles.get("label")] += 1
        if meaning != FIGURATIVE and not (self._keep_literal and meaning == LITERAL):
            return task, meaning, None
        if is_magpie:
            sentence = magpie.middle_sentence(sentence)
        sentence = text_field({"sentence": sentence}, "sentence")
        if span := _span(row, layout):
            # The span of a tagged word is exact, even where it is only a part of "don't".
            sentence, span = fit_span(sentence, span, layout.is_tagged)
        others = {name: row[field] for field, name in layout.others.items()}
        for name in layout.counts:
            others[name] = whole_number(others[name], name)
        given_id = row[roles["id"]] if "id" in roles else None
        use_id = ("" if given_id is None else str(given_id).strip()) or str(number)
        split = split_named(row[roles["split"]]) if "split" in roles else None
        language = None
        if layout.language and not span and isinstance(row[layout.language], str):
            language = _known_language(row[layout.language])
        use = Use(
            use_id, task, sentence, span, split, others, language, meaning, layout.is_predicted
        )
        return task, meaning, use

    def report_assumptions(self) -> None:
        """Say what was taken as figurative where the data does not say so in words."""
        if self._unlabelled:
            rows = counted(self._unlabelled, "unlabelled row")
            log.warning("Took %s as figurative. --label-column names a column of labels.", rows)
        if self._predicted:
            log.info("Took `predicted_usage` as the label of %s.", counted(self._predicted, "row"))
        for labelled_by, count in self._overruled.items():
            reason = "an example with no `usage` counts as figurative"
            if labelled_by:
                reason = f"the label is in the column {excerpt(labelled_by)}"
            log.info(
                "Did not use the `predicted_usage` of %s, since %s. "
                "--label-column predicted_usage uses it.",
                counted(count, "row"),
                reason,
            )
        for (column, yes, no), examples in self._assumed.items():
            meaning = FIGURATIVE if FIGURATIVE in examples else LITERAL
            log.log(
                logging.INFO if fold(column) in _UNAMBIGUOUS_HEADERS else logging.WARNING,
                "%s",
                f"In the column {excerpt(column)}, {yes} is read as figurative and {no} as "
                f"literal. So this use is {meaning}: {examples[meaning]}. If your data means the "
                f"reverse, give --figurative {no}; --figurative {yes} confirms this reading.",
            )

    def _read_label(self, label: object, is_magpie: bool) -> tuple[str, tuple[str, str] | None]:
        meaning = self._labels.meaning(magpie.plain_label(label) if is_magpie else label)
        return meaning, self._labels.assumed_pair(label)

    def _not_a_use(self, row: Mapping[str, Any]) -> DataError:
        lacking = self._columns.lacking(row)
        cause = f"the record has no {' or '.join(lacking)}, only {excerpt(', '.join(row), 120)}"
        if kind_of(row) in (ScoreRecord, ForgettingRecord):
            return DataError(cause, "These are results: check the order of the pipe.")
        return DataError(cause, self._columns.advice(lacking))

    def _name_task(self, idiom: str) -> str:
        name = " ".join(normalize("NFC", idiom).translate(_STRAIGHT).split())
        if not fold(name):
            raise DataError("the idiom is empty", "Name it on every row.")
        return self._tasks.setdefault(fold(name), name)


@lru_cache(maxsize=256)
def _known_language(name: str) -> str | None:
    """A row's own language. The column may hold anything, so an unknown one is no error."""
    from clonetk.text.languages import language_code

    try:
        return language_code(name) if name.strip() else None
    except UsageError:
        return None


def _span(row: Mapping[str, Any], layout: Layout) -> Span | None:
    if "start" in layout.roles:
        return read_span((row[layout.roles["start"]], row[layout.roles["end"]]))
    if "span" in layout.roles:
        return read_span(row[layout.roles["span"]])
    return magpie.span_of(row[layout.offsets]) if layout.offsets and row[layout.offsets] else None
