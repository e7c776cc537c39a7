"""One use of an idiom, out of a row of any data set."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.json_text import dumps
from clonetk.core.strings import normalize
from clonetk.idioms.columns import RowLayout, layout_of
from clonetk.idioms.formats.rows import magpie_label, magpie_sentence, magpie_span
from clonetk.idioms.labels import LabelColumnCheck, Labels
from clonetk.idioms.settings import MaskArguments
from clonetk.idioms.spans import Span, cuts_a_word, fit_span, read_span, whole_number
from clonetk.idioms.splits import split_named
from clonetk.records import Record, kind_of, text_field
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL
from clonetk.records.schemas.results import ForgettingRecord, ScoreRecord
from clonetk.scoring.usage import detected_only, has_predicted_label
from clonetk.text.languages import known_language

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
    is_found: bool
    """Whether it is an occurrence from `find` that nobody has labelled."""


class UseReader:
    """Reads rows as uses. Spellings of an idiom that differ in case or spacing are one task."""

    def __init__(self, asked: MaskArguments, labels: Labels) -> None:
        self._asked, self._labels = asked, labels
        self._unlabelled = self._predicted = self._repeats = 0
        self._seen: set[int] = set()
        self._overruled: Counter[str | None] = Counter()
        """Rows whose prediction is not used, by their column of labels. Examples may have none."""
        self._label_columns = LabelColumnCheck(labels)
        self._has_labels = False
        self._tasks: dict[str, str] = {}
        self._task = lru_cache(maxsize=2**14)(self._name_task)
        self._text_label = lru_cache(maxsize=256)(self._read_label)
        self._layout = lru_cache(maxsize=256)(partial(layout_of, asked.columns, asked.keep_literal))

    def read(
        self, row: Mapping[str, Any], number: int, not_labels: tuple[str, ...]
    ) -> tuple[str, str, Use | None] | None:
        """The row's task, the meaning of its label, and the use if it is to be kept.

        None for a row that has been read before. `not_labels` are columns that only have a label's
        header.
        """
        layout = self._layout(tuple(row), not_labels)
        if layout is None:
            raise self._not_a_use(row)
        if self._is_repeat(row, layout):
            self._repeats += 1
            return None
        roles = layout.roles
        task = self._task(text_field(row, roles["idiom"]))
        sentence = row[roles["sentence"]]
        is_magpie = type(sentence) is list
        label = self._label(row, layout, is_magpie)
        meaning = label or FIGURATIVE
        if meaning != FIGURATIVE and not (self._asked.keep_literal and meaning == LITERAL):
            return task, meaning, None
        if is_magpie:
            sentence = magpie_sentence(sentence)
        sentence = text_field({"sentence": sentence}, "sentence")
        if span := _span(row, layout):
            # The span of a tagged word is exact, even where it is only a part of "don't".
            is_exact = self._asked.exact_spans or layout.is_tagged
            sentence, span = fit_span(sentence, span, is_exact)
            may_cut = is_exact or layout.is_example or layout.is_found
            if not may_cut and cuts_a_word(sentence, span):
                cause = f"the span {excerpt(sentence[slice(*span)])} begins or ends inside a word"
                fix = "A span is [start, end) in characters, from 0. --exact-spans accepts it."
                raise DataError(cause, fix)
        others = {name: row[field] for field, name in layout.others.items()}
        is_predicted = layout.was_detected and _is_predicted(row, layout)
        if is_predicted or (layout.was_detected and has_predicted_label(row)):
            others["label_predicted"] = is_predicted
        if label is None and self._asked.keep_literal:
            others["usage"] = None
        for name in layout.counts:
            others[name] = whole_number(others[name], name)
        given_id = row[roles["id"]] if "id" in roles else None
        use_id = ("" if given_id is None else str(given_id).strip()) or str(number)
        split = split_named(row[roles["split"]]) if "split" in roles else None
        language = None
        if layout.language and not span and isinstance(row[layout.language], str):
            language = known_language(row[layout.language])
        is_found = layout.is_found and (is_predicted or "label" not in roles)
        use = Use(
            use_id, task, sentence, span, split, others, language, meaning, is_predicted, is_found
        )
        return task, meaning, use

    def _is_repeat(self, row: Mapping[str, Any], layout: RowLayout) -> bool:
        """Without ids, a data set as published may have two rows that are alike."""
        if self._asked.keep_leaks and "id" not in layout.roles:
            return False
        # A tagged file that names no sentence has them numbered as they are read.
        if layout.is_tagged and str(row.get("sentence_id")).isdecimal():
            row = {field: row[field] for field in row if field != "sentence_id"}
        known = len(self._seen)
        self._seen.add(hash(dumps(row if isinstance(row, dict) else dict(row), default=str)))
        return len(self._seen) == known

    def _label(self, row: Mapping[str, Any], layout: RowLayout, is_magpie: bool) -> str | None:
        """The meaning of the row's label, or None if it has none."""
        column = layout.roles.get("label")
        if layout.overrules_prediction:
            self._overruled[column] += 1
        if column is None:
            if layout.needs_label and not layout.is_found:
                self._label_columns.add(row, layout.others)
                self._unlabelled += 1
            return None if layout.needs_label else FIGURATIVE
        label, self._has_labels = row[column], True
        if layout.is_predicted:
            self._predicted += 1
            return _USUAL_LABELS.meaning(label, column)
        if label is None and layout.is_example and "figurative_votes" not in row:
            return None
        # Text is hashable, and a data set has only a few labels.
        read_label = self._text_label if type(label) is str else self._read_label
        return read_label(label, column, is_magpie)

    def finish(self) -> None:
        """Refuse labels that were not read. Say what was passed over, and what had no label."""
        self._label_columns.check()
        if self._unlabelled and self._labels.are_named and not self._has_labels:
            cause = "labels are named, but no column has a label's header"
            raise UsageError(cause, "Name theirs with --label-column.")
        if self._repeats:
            log.info("Passed over %s of an earlier row.", counted(self._repeats, "repeat"))
        if self._unlabelled:
            rows = counted(self._unlabelled, "unlabelled row")
            log.warning("Kept all of %s. --label-column names a column of labels.", rows)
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

    def _read_label(self, label: object, column: str, is_magpie: bool) -> str:
        return self._labels.meaning(magpie_label(label) if is_magpie else label, column)

    def _not_a_use(self, row: Mapping[str, Any]) -> DataError:
        lacking = self._asked.columns.lacking(row)
        cause = f"the record has no {' or '.join(lacking)}, only {excerpt(', '.join(row), 120)}"
        if kind_of(row) in (ScoreRecord, ForgettingRecord):
            return DataError(cause, "These are results: check the order of the pipe.")
        return DataError(cause, self._asked.columns.advice(lacking))

    def _name_task(self, idiom: str) -> str:
        name = " ".join(normalize("NFC", idiom).translate(_STRAIGHT).split())
        if not fold(name):
            raise DataError("the idiom is empty", "Name it on every row.")
        return self._tasks.setdefault(fold(name), name)


def _is_predicted(row: Mapping[str, Any], layout: RowLayout) -> bool:
    """Whether `detect` gave the row its label, or chose a row that has none."""
    column = layout.roles.get("label")
    was_chosen = column is None and not layout.is_example and detected_only(row) is not None
    return (
        layout.is_predicted
        or was_chosen
        or (column in (None, "usage") and has_predicted_label(row))
    )


def _span(row: Mapping[str, Any], layout: RowLayout) -> Span | None:
    if "start" in layout.roles:
        return read_span((row[layout.roles["start"]], row[layout.roles["end"]]))
    if "span" in layout.roles:
        return read_span(row[layout.roles["span"]])
    return magpie_span(row[layout.offsets]) if layout.offsets and row[layout.offsets] else None
