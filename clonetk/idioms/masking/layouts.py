"""What each field of a row is for, and the names under which the others pass through."""

from typing import NamedTuple

from clonetk.core import fold
from clonetk.idioms.columns import Columns
from clonetk.idioms.sets import SET_FIELDS
from clonetk.records import kind_of
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord
from clonetk.records.schemas.expressions import OccurrenceRecord, TranslationRecord
from clonetk.records.schemas.results import SETTING_PREFIX, ResultFields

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
