"""Telling a column of labels by its values, where its header does not settle it.

"Sense" may hold figurative or literal, or what the idiom means. So may "Usage", "Class",
"Annotation" and "Literal". And labels may stand under any header, such as "gold".
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

from clonetk.core import UsageError, excerpt, fold, log
from clonetk.idioms.columns import Columns
from clonetk.idioms.labels import Labels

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
