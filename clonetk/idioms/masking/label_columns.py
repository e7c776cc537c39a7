"""Telling a column of labels from one that only has such a header.

"Sense" may hold figurative or literal, or what the idiom means. So may "Usage", "Class",
"Annotation" and "Literal".
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

from clonetk.core import excerpt, fold, log
from clonetk.idioms.columns import Columns
from clonetk.idioms.labels import Labels

_AMBIGUOUS_HEADERS = ("sense", "usage", "class", "annotation", "literal")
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
