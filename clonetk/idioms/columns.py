"""Which column of a data set holds what, told by its header and checked by its values.

A header does not always settle it. "Sense" may hold figurative or literal, or what the idiom means.
So may "Usage", "Class", "Annotation" and "Literal". And labels or splits may stand under any
header, such as "gold" or "set".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any

from clonetk.core import UsageError, excerpt, fold, log
from clonetk.core.files import Input
from clonetk.core.settings import setting
from clonetk.idioms.labels import YES_AND_NO, Labels, label_key
from clonetk.idioms.splits import SPLIT_NAMES
from clonetk.records.tables import has_header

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
_AMBIGUOUS_HEADERS = ("sense", "usage", "class", "annotation", "literal")
_LITERAL_IN_ANY_LANGUAGE = re.compile(
    r"no[nt]_?idiomatic|(sens(o|e)?_|sentido_|used_)?"
    r"(litt?[eé]ral(e|ly)?|propre|letterale|wörtlich|letterlijk)"
)
_PAIRS_OF_LABELS = (("i", "l"), ("f", "l"), ("fig", "lit"), *YES_AND_NO.items())
_ONLY_LABELS = {"idiomatic", "idiomatically", "figurative", "figuratively"}
_LONGEST_LABEL = 20
_ROWS_SAMPLED = 1000
_MOST_LABELS = 8
_MOST_WORDS_IN_A_LABEL = 2
_MOST_VALUES = 50

_Row = Mapping[str, Any]
_Values = dict[str, Counter[str]]


def _column(what: str) -> Any:
    return setting(None, f"The column or field that holds {what}.", metavar="NAME")


@dataclass(frozen=True)
class Columns:
    """The name of the column or field for each role. None leaves it to the usual headers.

    `label="none"` says that the data has no labels.
    """

    sentence: str | None = _column("the sentence")
    idiom: str | None = _column("the idiom")
    label: str | None = _column("figurative or literal; `none` keeps every row")
    id: str | None = _column("the row's id")
    split: str | None = _column("train, dev or test")
    span: str | None = _column("the idiom's [start, end)")
    start: str | None = _column("the idiom's first offset")
    end: str | None = _column("the offset after the idiom")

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

    def are_in(self, source: Input) -> bool:
        """Whether a file is a table with a sentence and an idiom, whatever else it looks like."""
        return has_header(source, lambda cells: not self.lacking(cells))

    def advice(self, roles: Sequence[str]) -> str:
        """How to supply columns that are lacking."""
        named = self._named()
        if wrong := [f"--{role}-column {excerpt(named[role])}" for role in roles if role in named]:
            return f"Check {' and '.join(wrong)}."
        flags = " and ".join(f"--{role}-column" for role in roles)
        return f"Say where the {' and the '.join(roles)} can be found with {flags}."

    def _named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}


def unused_name(field: str, taken: Container[str]) -> str:
    """The name under which a user's field is kept, where a command writes one of its own."""
    while field in taken:
        field = f"original_{field}"
    return field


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
        for row in chain(sample, file):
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


# A row with no label counts as figurative, and one with no split has it drawn. Both would be wrong
# if a column that only passes through held the answer.


class ColumnValues:
    """For each column that has few distinct values, how often each task has each value."""

    def __init__(self) -> None:
        self._columns: dict[str, _Values] = defaultdict(lambda: defaultdict(Counter))

    def add(self, row: _Row, columns: Iterable[str], task: str) -> None:
        for column in columns:
            values = self._columns[column]
            if len(values) <= _MOST_VALUES and row[column] is not None:
                values[label_key(str(row[column]))][task] += 1

    def __iter__(self) -> Iterator[tuple[str, _Values]]:
        for column, values in self._columns.items():
            if len(values) <= _MOST_VALUES:
                yield column, {value: tasks for value, tasks in values.items() if value}


def refuse_literal_mark(row: _Row, columns: Iterable[str]) -> None:
    for column in columns:
        value = str(row[column]).strip()
        if len(value) <= _LONGEST_LABEL and _LITERAL_IN_ANY_LANGUAGE.fullmatch(fold(value)):
            raise _unread_labels(column, value)


def refuse_unread_labels(columns: ColumnValues, labels: Labels) -> None:
    for column, values in columns:
        # pandas numbers the rows in a column with no header.
        is_index = list(values) == ["0", "1"] and _rows_with(values, values) == 2
        if _are_labels(values, labels) and (fold(column).isalpha() or not is_index):
            raise _unread_labels(column, max(values, key=labels.knows))


def refuse_unread_splits(columns: ColumnValues) -> None:
    for column, values in columns:
        names = values.keys() & SPLIT_NAMES
        if len({SPLIT_NAMES[name] for name in names}) > 1 and _fill_most_rows(names, values):
            cause = f"the column {excerpt(column)} seems to hold splits, such as {min(names)}"
            fix = f"Give --split-column {excerpt(column)}, or --resplit to draw new ones."
            raise UsageError(cause, fix)


def _are_labels(values: _Values, labels: Labels) -> bool:
    """Whether all are labels, or a pair such as I and L or a word such as "idiomatic" is.

    Beside other values, they must tell one idiom's uses apart. A property of idioms does not.
    """
    if len(values) > 1 and all(map(labels.knows, values)):
        return True
    if any(re.fullmatch(r"-?[\d.]+", value) for value in values.keys() - {"0", "1"}):
        return False  # These are counts or scores.
    for yes, no in _PAIRS_OF_LABELS:
        if yes in values and no in values and _fill_most_rows((yes, no), values):
            return not values[yes].keys().isdisjoint(values[no])
    values_of_task = Counter(task for tasks in values.values() for task in tasks)
    words = values.keys() & _ONLY_LABELS
    return any(values_of_task[task] > 1 for word in words for task in values[word])


def _fill_most_rows(some: Iterable[str], values: _Values) -> bool:
    return 2 * _rows_with(some, values) > _rows_with(values, values)


def _rows_with(some: Iterable[str], values: _Values) -> int:
    return sum(values[value].total() for value in some)


def _unread_labels(column: str, value: str) -> UsageError:
    cause = f"the column {excerpt(column)} seems to hold labels, such as {excerpt(value)}"
    fix = f"Give --label-column {excerpt(column)}, or --label-column none to keep every row."
    return UsageError(cause, fix)
