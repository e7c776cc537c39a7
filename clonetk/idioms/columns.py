"""Which column of a data set holds what."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple

from clonetk.core import UsageError, excerpt, fold, log
from clonetk.idioms.labels import Labels
from clonetk.idioms.sets import SET_FIELDS
from clonetk.records import kind_of
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord
from clonetk.records.schemas.expressions import OccurrenceRecord, TranslationRecord
from clonetk.records.schemas.results import SETTING_PREFIX, ResultFields

# MERGED columns:
# Which column of a data set holds what.

# Each role's usual headers, after `fold`. Of several in one file, the earliest here is taken.
_HEADERS = {
    "sentence": ("sentence", "sentences", "text", "context", "example", "passage", "utterance"),
    "idiom": ("idiom", "idioms", "expression", "mwe", "verb_noun", "vnc", "pie", "phrase", "task"),
    "label": (
        *("label", "labels", "usage", "sense", "annotation", "class"),
        *("idiomatic", "is_idiomatic", "figurative", "is_figurative", "is_idiom"),
        *("is_literal", "literal"),
    ),
    "id": ("id",),
    "split": ("split", "partition"),
    "span": ("span",),
    "start": ("start", "span_start", "char_start"),
    "end": ("end", "span_end", "char_end"),
}


@dataclass(frozen=True)
class Columns:
    """The name of the column or field for each role. None leaves it to the usual headers.

    `label="none"` says that the data has no labels.
    """

    sentence: str | None = None
    idiom: str | None = None
    label: str | None = None
    id: str | None = None
    split: str | None = None
    span: str | None = None
    start: str | None = None
    end: str | None = None

    @property
    def has_no_labels(self) -> bool:
        return self.label is not None and fold(self.label) == "none"

    def among(self, headers: Iterable[str]) -> dict[str, str]:
        """Each role that one of `headers` fills, with that header as written."""
        free = {fold(header): header for header in headers}
        found = {}
        for role, name in self._named().items():
            if fold(name) in free:
                found[role] = free.pop(fold(name))
        for role, usual in _HEADERS.items():
            # An example that `mask` wrote may still carry the `expression` it was made from.
            if role == "idiom" and {"task", "figurative_uses"} <= free.keys():
                usual = ("task",)
            # The `usage` that `mask` or `tally` wrote is newer than any other label.
            if role == "label" and free.keys() & {"figurative_uses", "figurative_votes"}:
                usual = ("usage", *usual)
            if getattr(self, role) is None and (key := next((h for h in usual if h in free), None)):
                found[role] = free.pop(key)
        if "span" in found or not {"start", "end"} <= found.keys():
            unasked = {"start", "end"} - self._named().keys()
            found = {role: header for role, header in found.items() if role not in unasked}
        return found

    def lacking(self, headers: Iterable[str]) -> list[str]:
        """The roles that are needed or were asked for, and that none of `headers` fills."""
        found = self.among(headers)
        needed = ["sentence", "idiom", *self._named()]
        if self.has_no_labels:
            needed.remove("label")
        if "start" in needed or "end" in needed:
            needed += ["start", "end"]
        return [role for role in dict.fromkeys(needed) if role not in found]

    def advice(self, roles: Sequence[str]) -> str:
        """How to supply columns that are lacking."""
        named = self._named()
        if wrong := [f"--{role}-column {excerpt(named[role])}" for role in roles if role in named]:
            return f"Check {' and '.join(wrong)}."
        flags = " and ".join(f"--{role}-column" for role in roles)
        return f"Say where the {' and the '.join(roles)} can be found with {flags}."

    def _named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}


# MERGED layouts:
# What each field of a row is for, and the names under which the others pass through.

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


class Layout(NamedTuple):
    """What the fields of a row are for. `others` maps those that pass through to their names."""

    roles: dict[str, str]
    others: dict[str, str]
    counts: list[str]
    offsets: str | None
    language: str | None
    is_example: bool
    is_found: bool
    """Whether the rows are occurrences that `find` wrote."""
    needs_label: bool
    is_predicted: bool
    overrules_prediction: bool
    is_tagged: bool


def layout_of(
    columns: Columns, keep_literal: bool, fields: tuple[str, ...], not_labels: tuple[str, ...]
) -> Layout | None:
    """None if the fields lack a column that is needed."""
    if columns.lacking(fields):
        return None
    roles = columns.among(field for field in fields if field not in not_labels)
    kind = kind_of(dict.fromkeys(fields))
    # Examples are figurative already. Other rows take what `detect` made of them.
    is_example = kind in (ExampleRecord, StreamRecord)
    needs_label = not (is_example or columns.has_no_labels)
    if needs_label and _PREDICTED in fields:
        roles.setdefault("label", _PREDICTED)
    offsets = next((field for field in fields if fold(field) == "offsets"), None)
    others = {field: field for field in fields if field not in (*roles.values(), offsets)}
    if "expression" in fields:
        others["expression"] = "expression"
    # An example may have gained fields since, or lost some, but only `mask` writes the counts.
    written = dict.fromkeys(field for field in fields if field in _WRITTEN)
    if kind_of(written) is ExampleRecord or "figurative_uses" in fields:
        others = {field: field for field in others if field not in _WRITTEN}
    else:
        others |= {f: _renamed(f, fields) for f in others if _is_reserved(f)}
    if keep_literal and "usage" in others:
        others["usage"] = _renamed("usage", fields)
    found = kind in (OccurrenceRecord, TranslationRecord) and {"span", "source"} <= set(fields)
    # A translation's `language` is not that of its sentence.
    languages = (field for field in fields if fold(field) in ("language", "lang"))
    language = None if kind is TranslationRecord else next(languages, None)
    return Layout(
        roles=roles,
        others=others,
        counts=[name for name in _COUNTS if name in others],
        offsets=offsets,
        language=language,
        is_example=is_example,
        is_found=found,
        needs_label=needs_label,
        is_predicted=roles.get("label") == _PREDICTED,
        overrules_prediction=_PREDICTED in others and not columns.has_no_labels,
        is_tagged="mwe_category" in others,
    )


def _is_reserved(field: str) -> bool:
    return field in _WRITTEN + _WRITTEN_LATER or field.startswith(SETTING_PREFIX)


def _renamed(field: str, taken: tuple[str, ...]) -> str:
    while field in taken:
        field = f"original_{field}"
    return field


# MERGED label_columns:
# Telling a column of labels by its values, where its header does not settle it.
#
# "Sense" may hold figurative or literal, or what the idiom means. So may "Usage", "Class",
# "Annotation" and "Literal". And labels may stand under any header, such as "gold".

_AMBIGUOUS_HEADERS = ("sense", "usage", "class", "annotation", "literal")
_LITERAL = re.compile(
    r"no[nt]_?idiomatic|(sens(o|e)?_|sentido_|used_)?"
    r"(litt?[eé]ral(e|ly)?|propre|letterale|wörtlich|letterlijk)"
)
_LONGEST_LABEL = 20
_ROWS_SAMPLED = 1000
_MOST_LABELS = 8
_MOST_WORDS_IN_A_LABEL = 2

_Row = Mapping[str, Any]


def with_unlabelled_columns(
    rows: Iterable[_Row], columns: Columns, labels: Labels
) -> Iterator[tuple[_Row, tuple[str, ...]]]:
    """Each row, with the columns of its file that have a label's header and hold something else."""
    for _, file in groupby(rows, key=lambda row: getattr(row, "source", None)):
        sample = list(islice(file, 1))
        ignored: tuple[str, ...] = ()
        while columns.label is None and not labels.are_named:
            roles = columns.among(field for field in sample[0] if field not in ignored)
            if "idiom" not in roles or fold(roles.get("label", "")) not in _AMBIGUOUS_HEADERS:
                break
            column = roles["label"]
            # `mask` gives an unlabelled example a null `usage`.
            if "figurative_uses" in sample[0] and sample[0][column] is None:
                break
            sample += islice(file, _ROWS_SAMPLED - len(sample))  # noqa: B031
            if _may_hold_labels(sample, column, roles["idiom"], labels):
                break
            log.warning(
                "The column %s holds no labels (its first value is %s), so it is only passed "
                "through. If it does hold them, name them with --figurative and --literal.",
                excerpt(column),
                excerpt(sample[0][column]),
            )
            ignored += (column,)
        for row in sample:
            yield row, ignored
        for row in file:  # noqa: B031
            yield row, ignored


def _may_hold_labels(rows: Sequence[_Row], column: str, idiom: str, labels: Labels) -> bool:
    """Labels that clonetk does not know are still few and short, and tell an idiom's uses apart."""
    by_idiom: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        value = row.get(column)
        if value is not None and str(value).strip():
            by_idiom[str(row.get(idiom))].add(str(value).strip())
    values = set().union(*by_idiom.values())
    if any(map(labels.knows, values)):
        return True
    if len(values) > _MOST_LABELS or any(len(v.split()) > _MOST_WORDS_IN_A_LABEL for v in values):
        return False
    # A letter or a number is a code, even where each idiom has only one.
    is_code = any(len(value) == 1 for value in values)
    return is_code or any(len(found) > 1 for found in by_idiom.values())


class UnnamedLabels:
    """Rows with no label count as figurative, so none of their other columns may be of labels."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._known: dict[str, list[str]] = defaultdict(list)
        self._other_columns: set[str] = set()

    def add(self, row: _Row, columns: Iterable[str]) -> None:
        for column in columns:
            value = "" if row[column] is None else str(row[column]).strip()
            if len(value) <= _LONGEST_LABEL and _LITERAL.fullmatch(fold(value)):
                raise _unnamed(column, value)
            if not value or column in self._other_columns:
                continue
            if self._labels.knows(value):
                self._known[column].append(value)
            else:
                self._other_columns.add(column)

    def check(self) -> None:
        """Refuse a column that holds two or more labels, such as I and L, and nothing else."""
        for column, values in self._known.items():
            # pandas numbers the rows in a column with no header.
            numbers_the_rows = values == ["0", "1"] and not fold(column).isalpha()
            if len(set(values)) > 1 and not (column in self._other_columns or numbers_the_rows):
                raise _unnamed(column, values[0])


def _unnamed(column: str, value: str) -> UsageError:
    cause = f"the column {excerpt(column)} seems to hold labels, such as {excerpt(value)}"
    fix = f"Give --label-column {excerpt(column)}, or --label-column none to keep every row."
    return UsageError(cause, fix)
