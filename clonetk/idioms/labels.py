"""The many spellings of a use's label, and telling a column of labels by its values.

A header does not always settle it. "Sense" may hold figurative or literal, or what the idiom means.
So may "Usage", "Class", "Annotation" and "Literal". And labels may stand under any header, such as
"gold".
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from clonetk.core import DataError, UsageError, excerpt, fold, log
from clonetk.idioms.columns import Columns
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL

_FIGURATIVE = (
    "i idiom idiomatic idiomatically fig figurative figuratively metaphorical non_literal "
    "nonliteral"
)
LITERAL_WORDS = ("lit", "literal", "literally", "non_idiomatic", "nonidiomatic", "not_idiomatic")
_LITERAL = (*LITERAL_WORDS, "l")
_NEITHER = "q ? o other both unknown unclear unsure ambiguous undecided false_extraction"
# Answers to a question that the label itself does not state: "is it idiomatic?" or "is it literal?"
_YES_AND_NO = {"1": "0", "true": "false", "yes": "no", "y": "n"}
_OPPOSITES = _YES_AND_NO | {no: yes for yes, no in _YES_AND_NO.items()}
_AMBIGUOUS_HEADERS = ("sense", "usage", "class", "annotation", "literal")
_LITERAL_IN_ANY_LANGUAGE = re.compile(
    r"no[nt]_?idiomatic|(sens(o|e)?_|sentido_|used_)?"
    r"(litt?[eé]ral(e|ly)?|propre|letterale|wörtlich|letterlijk)"
)
_LONGEST_LABEL = 20
_ROWS_SAMPLED = 1000
_MOST_LABELS = 8
_MOST_WORDS_IN_A_LABEL = 2

_Row = Mapping[str, Any]


class FormatLabel(str):
    """A label in plain words, where a format settles what the file's own label means.

    A user who names the labels names them as they are `written`.
    """

    written: str

    def __new__(cls, meaning: str, written: str = "") -> "FormatLabel":
        label = super().__new__(cls, meaning)
        label.written = written
        return label


class Labels:
    """Reads a label as FIGURATIVE, as LITERAL, or as itself where it is neither.

    Naming the `figurative` labels replaces the usual ones, and makes every unknown label neither.
    A bare label, such as 0 or 1, means something only if one of the pair is named, or if its header
    asks the question that it answers, as `is_literal` does.
    """

    def __init__(self, figurative: Iterable[str] = (), literal: Iterable[str] = ()) -> None:
        figurative, literal = set(map(label_key, figurative)), set(map(label_key, literal))
        if both := figurative & literal:
            raise UsageError(f"{excerpt(min(both))} is named by both --figurative and --literal")
        self.are_named = bool(figurative or literal)
        self._allows_unknown = bool(figurative)
        self._named = figurative | literal
        implied = {_OPPOSITES[label]: LITERAL for label in figurative if label in _OPPOSITES}
        if not figurative:
            implied = {_OPPOSITES[label]: FIGURATIVE for label in literal if label in _OPPOSITES}
        elif literal:
            implied = {}
        self._meanings = {
            **{label: f'"{label}"' for label in _NEITHER.split()},
            **dict.fromkeys(() if figurative else _FIGURATIVE.split(), FIGURATIVE),
            **dict.fromkeys(literal or _LITERAL, LITERAL),
            **{label: meaning for label, meaning in implied.items() if label not in self._named},
            **dict.fromkeys(figurative, FIGURATIVE),
        }

    def knows(self, label: object) -> bool:
        key = label_key(str(label))
        return key in self._meanings or key in _OPPOSITES

    def meaning(self, label: object, header: str = "") -> str:
        if self.are_named and isinstance(label, FormatLabel):
            return self._meanings.get(label_key(label.written)) or self._unnamed(label)
        key = "" if label is None else label_key(str(label))
        if key in self._meanings:
            return self._meanings[key]
        if not key:
            raise DataError("the label is empty", "Label it, with ? if it is unclear.")
        if self._allows_unknown:
            return excerpt(key)
        if key in _OPPOSITES:
            return _answer(key, header)
        fix = (
            "Name the labels of this data set with --figurative and --literal, or give "
            "--label-column none if it has none."
        )
        raise DataError(f"the label {excerpt(label)} is not one that clonetk knows", fix)

    def _unnamed(self, label: FormatLabel) -> str:
        return excerpt(label.written) if self._allows_unknown else self.meaning(str(label))


def _answer(label: str, header: str) -> str:
    """The meaning of a bare label. No row's is known if one's is not, so this is no bad row."""
    yes, no = (label, _OPPOSITES[label]) if label in _YES_AND_NO else (_OPPOSITES[label], label)
    question = re.sub("^is_?", "", fold(header))
    if len(question) > 1 and question in (*_FIGURATIVE.split(), *LITERAL_WORDS):
        return LITERAL if (label == yes) == (question in LITERAL_WORDS) else FIGURATIVE
    cause = f"the column {excerpt(header)} does not say whether {yes} or {no} is figurative"
    fix = f"Data sets differ in this: give --figurative {yes} or --figurative {no}."
    raise UsageError(cause, fix)


@lru_cache(maxsize=1024)
def label_key(label: str) -> str:
    # pandas writes 1 as 1.0. `fold` drops a minus sign, and -1 is not 1.
    label = re.sub(r"^(-?\d+)\.0+$", r"\1", label.strip())
    return label if label.startswith("-") else fold(label)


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


class LabelColumnCheck:
    """Rows with no label count as figurative, so none of their other columns may be of labels."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._known: dict[str, list[str]] = defaultdict(list)
        self._other_columns: set[str] = set()

    def add(self, row: _Row, columns: Iterable[str]) -> None:
        for column in columns:
            value = "" if row[column] is None else str(row[column]).strip()
            if len(value) <= _LONGEST_LABEL and _LITERAL_IN_ANY_LANGUAGE.fullmatch(fold(value)):
                raise _unread_labels(column, value)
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
                raise _unread_labels(column, values[0])


def _unread_labels(column: str, value: str) -> UsageError:
    cause = f"the column {excerpt(column)} seems to hold labels, such as {excerpt(value)}"
    fix = f"Give --label-column {excerpt(column)}, or --label-column none to keep every row."
    return UsageError(cause, fix)
