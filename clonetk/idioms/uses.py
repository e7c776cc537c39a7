"""The uses of idioms in the rows of any data set, each with its task, its label and its span."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log, track
from clonetk.core.json_text import dumps
from clonetk.core.strings import normalize
from clonetk.idioms.columns import (
    ColumnValues,
    refuse_literal_mark,
    refuse_unread_labels,
    refuse_unread_splits,
    unused_name,
    with_unlabelled_columns,
)
from clonetk.idioms.formats.published import magpie_label, magpie_sentence, magpie_span
from clonetk.idioms.labels import Labels
from clonetk.idioms.sets import SET_FIELDS
from clonetk.idioms.settings import MaskArguments, as_list
from clonetk.idioms.splits import split_named
from clonetk.records import Record, kind_of, reject, require, text_field, where
from clonetk.records.fields import Span, cuts_a_word, fit_span, read_span, whole_number
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL, ExampleRecord, StreamRecord
from clonetk.records.schemas.expressions import (
    AssociationRecord,
    ExpressionRecord,
    MeasureRecord,
    OccurrenceRecord,
    TranslationRecord,
)
from clonetk.records.schemas.results import (
    SETTING_PREFIX,
    ForgettingRecord,
    ResultFields,
    ScoreRecord,
)
from clonetk.scoring.usage import detected_only, has_predicted_label
from clonetk.text.languages import known_language
from clonetk.text.patterns.locate import locator_named
from clonetk.text.patterns.notation import check_notation

_COUNTS = ("figurative_uses", "literal_uses")
# A user's column is renamed if `mask` or a later command writes a field of that name.
_WRITTEN = ("id", "task", "split", "sentence", "span", "target", "input", "kept_leak", *SET_FIELDS)
_WRITTEN_LATER = (
    # The counts may be the user's own, and a `signature` is that of the command before.
    *(field for field in ResultFields.__annotations__ if field not in (*_COUNTS, "signature")),
    *("prediction", "predicted_task", "alternatives", "alternative_scores"),
    *("accuracy", "forgetting"),
)
_PREDICTED = "predicted_usage"
_DETECTED = {_PREDICTED, "label_predicted", "detected_only", "detection_signature"}
_ANNOTATOR = re.compile(r"(annotator|worker|judge|rater|coder|participant)_?(id|name)?")
_EXPRESSION_KINDS = (ExpressionRecord, MeasureRecord, AssociationRecord)
_USUAL_LABELS = Labels()
_STRAIGHT = str.maketrans("’‘", "''", "\u200b\ufeff")
_MOST_EXTRA_WORDS = 5

_Row = Mapping[str, Any]


class Use(NamedTuple):
    """`split` is None where the data set does not give it."""

    id: str
    task: str
    sentence: str
    span: Span
    split: str | None
    others: Record
    usage: str
    is_predicted: bool
    """Whether `usage` is what `detect` predicted, and not a label."""
    is_found: bool
    """Whether it is an occurrence from `find` that nobody has labelled."""


class _RowLayout:
    """What a row's fields are for. It is worked out once for all the rows that have these fields.

    `not_labels` are columns that only have a label's header.
    """

    def __init__(
        self, asked: MaskArguments, fields: tuple[str, ...], not_labels: tuple[str, ...]
    ) -> None:
        columns, kind = asked.columns, kind_of(dict.fromkeys(fields))
        if lacking := columns.lacking(fields):
            present = excerpt(", ".join(fields), 120)
            cause = f"the record has no {' or '.join(lacking)}, only {present}"
            if kind in (ScoreRecord, ForgettingRecord):
                raise DataError(cause, "These are results: check the order of the pipe.")
            raise DataError(cause, columns.advice(lacking))
        self.fields = fields
        self.roles = columns.among(field for field in fields if field not in not_labels)
        self.is_example = kind in (ExampleRecord, StreamRecord)
        is_occurrence = kind in (OccurrenceRecord, TranslationRecord)
        self.is_found = is_occurrence and {"span", "source"} <= set(fields)
        """Whether the rows are occurrences that `find` wrote."""
        self.was_detected = not _DETECTED.isdisjoint(fields)
        # Examples are figurative already. Other rows take what `detect` made of them.
        self.needs_label = not (self.is_example or columns.has_no_labels)
        if self.needs_label and _PREDICTED in fields:
            self.roles.setdefault("label", _PREDICTED)
        self.label = self.roles.get("label")
        self.offsets = next((field for field in fields if fold(field) == "offsets"), None)
        # A translation's `language` is not that of its sentence.
        languages = (field for field in fields if fold(field) in ("language", "lang"))
        self.language = None if kind is TranslationRecord else next(languages, None)
        named = [field for role, field in self.roles.items() if role != "label"]
        self.identity = itemgetter(*named, *([self.offsets] if self.offsets else []))
        """Gives the cells that tell one use from another: id, idiom, sentence, span and split."""
        self.has_annotators = any(_ANNOTATOR.fullmatch(fold(field)) for field in fields)
        self.others = _passed_through(fields, {*self.roles.values(), self.offsets})
        if asked.keep_literal and "usage" in self.others:
            self.others["usage"] = unused_name("usage", fields)
        self.counts = [name for name in _COUNTS if name in self.others]
        self.is_tagged = "mwe_category" in self.others
        self.overrules_prediction = _PREDICTED in self.others and not columns.has_no_labels

    def span_in(self, row: _Row) -> Span | None:
        if "start" in self.roles:
            return read_span((row[self.roles["start"]], row[self.roles["end"]]))
        if "span" in self.roles:
            return read_span(row[self.roles["span"]])
        return magpie_span(row[self.offsets]) if self.offsets and row[self.offsets] else None

    def is_predicted(self, row: _Row) -> bool:
        """Whether `detect` gave the row its label, or chose a row that has none."""
        if self.label is None and not self.is_example and detected_only(row):
            return True
        if self.label in (None, "usage"):
            return has_predicted_label(row)
        return self.label == _PREDICTED


def _passed_through(fields: tuple[str, ...], read: set[str | None]) -> dict[str, str]:
    """Each field that an example copies from its row, with the name that it has there."""
    others = [field for field in fields if field not in read]
    if "expression" in read:
        others.append("expression")
    # An example may have gained fields since, or lost some, but only `mask` writes the counts.
    written = dict.fromkeys(field for field in fields if field in _WRITTEN)
    if kind_of(written) is ExampleRecord or "figurative_uses" in fields:
        return {field: field for field in others if field not in _WRITTEN}
    reserved = {f for f in others if f in _WRITTEN + _WRITTEN_LATER or f.startswith(SETTING_PREFIX)}
    return {field: unused_name(field, fields) if field in reserved else field for field in others}


class UseReader:
    """Reads rows as uses. Spellings of an idiom that differ in case or spacing are one task."""

    def __init__(self, asked: MaskArguments) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        """How often each task has each meaning of a label, in the uses that are left out too."""
        self._asked = asked
        self._labels = Labels(as_list(asked.figurative), as_list(asked.literal))
        self._locator = locator_named(asked.locator, asked.language)
        self._layout = lru_cache(maxsize=256)(partial(_RowLayout, asked))
        self._task = lru_cache(maxsize=2**14)(self._name_task)
        self._tasks: dict[str, str] = {}
        self._seen: set[int] = set()
        self._first_labels: dict[int, str] = {}
        """In a table that names annotators, the first label of each use, by the use's hash."""
        # The rest is for `_finish`.
        self._beside_no_label, self._beside_no_split = ColumnValues(), ColumnValues()
        self._unlabelled = self._predicted = self._repeats = 0
        self._has_labels = False
        self._first_blind = ""
        """Where the first row stands that is held out and has no label."""
        self._loose_spans: list[str] = []
        self._overruled: Counter[str | None] = Counter()
        """Rows whose prediction is not used, by their column of labels. Examples may have none."""

    def __iter__(self) -> Iterator[Use]:
        asked = self._asked
        rows = with_unlabelled_columns(track(asked.rows, "Masking"), asked.columns, self._labels)
        for number, (row, not_labels) in enumerate(rows, 1):
            if number == 1 and "rank" in row and kind_of(row) in _EXPRESSION_KINDS:
                require(row, ("sentence",), OccurrenceRecord)
            try:
                if use := self._use(row, number, self._layout(tuple(row), not_labels)):
                    yield use
            except DataError as error:
                reject(asked.bad, DataError(error.cause, error.fix, _place(row, number)), row)
        self._finish()

    def _use(self, row: _Row, number: int, layout: _RowLayout) -> Use | None:
        """None for a row that has been read before, or whose label is not one to keep."""
        roles = layout.roles
        cell = row[roles["id"]] if "id" in roles else None
        given_id = "" if cell is None else str(cell).strip()
        use_id = given_id or str(number)
        task = self._task(text_field(row, roles["idiom"]))
        label = self._label(row, layout, task)
        usage = label or FIGURATIVE
        if self._is_repeat(row, layout, usage, has_id=bool(given_id)):
            self._repeats += 1
            return None
        if usage != FIGURATIVE and not (self._asked.keep_literal and usage == LITERAL):
            self.counts[task, usage] += 1
            return None
        sentence, span = self._sentence_and_span(row, layout)
        others = {name: row[field] for field, name in layout.others.items()}
        is_predicted = layout.was_detected and layout.is_predicted(row)
        if is_predicted or (layout.was_detected and has_predicted_label(row)):
            others["label_predicted"] = is_predicted
        if label is None and self._asked.keep_literal:
            others["usage"] = None
        for name in layout.counts:
            others[name] = whole_number(others[name], name)
        split = split_named(row[roles["split"]]) if "split" in roles else None
        if not (split or self._asked.split or self._asked.resplit):
            self._beside_no_split.add(row, layout.others, task)
        if label is None and split in ("dev", "test") and not layout.is_example:
            self._first_blind = self._first_blind or _place(row, number)
        if span is None:
            span = self._located(task, sentence, row[layout.language] if layout.language else None)
            phrase = sentence[slice(*span)]
            if _count_parts(phrase) - _count_parts(task) > _MOST_EXTRA_WORDS:
                self._loose_spans.append(f"{_place(row, number)}: {excerpt(phrase)}")
        self.counts[task, usage] += 1
        is_found = layout.is_found and (is_predicted or layout.label is None)
        return Use(use_id, task, sentence, span, split, others, usage, is_predicted, is_found)

    def _is_repeat(self, row: _Row, layout: _RowLayout, usage: str, has_id: bool) -> bool:
        """Whether an earlier row has this use and label. With no id, all its cells must be alike.

        In a table with a row for each annotator, any one of them could make a use figurative.
        """
        if has_id or layout.has_annotators:
            use = hash((layout.fields, dumps(layout.identity(row), default=str)))
            first = self._first_labels.setdefault(use, usage) if layout.has_annotators else usage
            if first != usage:  # It is no bad row: to skip it would let the first annotator decide.
                cause = f"this use is {usage} here, and {first} in an earlier row"
                raise UsageError(cause, "Give it one row, with the agreed label.", where(row))
            key = hash((use, usage))
        elif self._asked.keep_leaks:
            return False  # A data set as published may have two rows that are alike.
        else:
            cells = dict(row)
            # A tagged file that names no sentence has them numbered as they are read.
            if layout.is_tagged and str(cells.get("sentence_id")).isdecimal():
                del cells["sentence_id"]
            key = hash(dumps(cells, default=str))
        known = len(self._seen)
        self._seen.add(key)
        return len(self._seen) == known

    def _name_task(self, idiom: str) -> str:
        name = " ".join(normalize("NFC", idiom).translate(_STRAIGHT).split())
        if not fold(name):
            raise DataError("the idiom is empty", "Name it on every row.")
        return self._tasks.setdefault(fold(name), name)

    def _label(self, row: _Row, layout: _RowLayout, task: str) -> str | None:
        """The meaning of the row's label, or None if it has none."""
        column = layout.label
        if layout.overrules_prediction:
            self._overruled[column] += 1
        if column is None:
            if layout.needs_label and not layout.is_found:
                refuse_literal_mark(row, layout.others)
                self._beside_no_label.add(row, layout.others, task)
                self._unlabelled += 1
            return None if layout.needs_label else FIGURATIVE
        label, self._has_labels = row[column], True
        if column == _PREDICTED:
            self._predicted += 1
            return _USUAL_LABELS.meaning(label, column)
        if label is None and layout.is_example and "figurative_votes" not in row:
            return None
        is_magpie = type(row[layout.roles["sentence"]]) is list
        return self._labels.meaning(magpie_label(label) if is_magpie else label, column)

    def _sentence_and_span(self, row: _Row, layout: _RowLayout) -> tuple[str, Span | None]:
        given = row[layout.roles["sentence"]]
        given = magpie_sentence(given) if type(given) is list else given
        sentence = text_field({"sentence": given}, "sentence")
        if (span := layout.span_in(row)) is None:
            return sentence, None
        # The span of a tagged word is exact, even where it is only a part of "don't".
        is_exact = self._asked.exact_spans or layout.is_tagged
        sentence, span = fit_span(sentence, span, is_exact)
        if not (is_exact or layout.is_example or layout.is_found) and cuts_a_word(sentence, span):
            cause = f"the span {excerpt(sentence[slice(*span)])} begins or ends inside a word"
            fix = "A span is [start, end) in characters, from 0. --exact-spans accepts it."
            raise DataError(cause, fix)
        return sentence, span

    def _located(self, task: str, sentence: str, row_language: object) -> Span:
        """Where the idiom stands. Without --language, the row's own language is tried first."""
        check_notation(task)
        span, asked = None, self._asked
        own = known_language(row_language) if isinstance(row_language, str) else None
        # The nltk locator knows only English, whatever the row says.
        if asked.language is None and own not in (None, "en") and asked.locator != "nltk":
            span = locator_named(asked.locator, own)(sentence, task)
        if span := span or self._locator(sentence, task):
            return span
        cause = f"{excerpt(task)} was not found in {excerpt(sentence, 200)}"
        fix = "Check the idiom and --language, or give its place in a `span` column."
        raise DataError(cause, fix)

    def _finish(self) -> None:
        """Refuse labels and splits that were not read. Say what was passed over or assumed."""
        refuse_unread_labels(self._beside_no_label, self._labels)
        if self._unlabelled and self._labels.are_named and not self._has_labels:
            cause = "labels are named, but no column has a label's header"
            raise UsageError(cause, "Name theirs with --label-column.")
        has_literal = any(usage == LITERAL for _, usage in self.counts)
        if self._first_blind and has_literal and not self._asked.keep_literal:
            cause = "this held-out row has no label, and the labelled rows include literal uses"
            fix = "Add the gold labels. If all are figurative, mask its file alone, with --split."
            raise DataError(cause, fix, self._first_blind)
        refuse_unread_splits(self._beside_no_split)
        if self._loose_spans:
            log.warning(
                "The mask takes in many words between the idiom's in %s, first %s.",
                counted(len(self._loose_spans), "located span"),
                self._loose_spans[0],
            )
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


def _place(row: _Row, number: int) -> str:
    return where(row) or f"row {number}"


def _count_parts(text: str) -> int:
    return len(re.findall(r"[^\s_-]+", text))
