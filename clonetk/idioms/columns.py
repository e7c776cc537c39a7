"""Which column of a data set holds what, and the names under which the others pass through."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clonetk.core import excerpt, fold
from clonetk.core.files import Input
from clonetk.core.settings import setting
from clonetk.idioms.sets import SET_FIELDS
from clonetk.records import kind_of
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord
from clonetk.records.schemas.expressions import OccurrenceRecord, TranslationRecord
from clonetk.records.schemas.results import SETTING_PREFIX, ResultFields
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


class RowLayout(NamedTuple):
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
    was_detected: bool
    """Whether the rows have been through `detect`."""
    is_tagged: bool


def layout_of(
    columns: Columns, keep_literal: bool, fields: tuple[str, ...], not_labels: tuple[str, ...]
) -> RowLayout | None:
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
        others |= {f: unused_name(f, fields) for f in others if _is_reserved(f)}
    if keep_literal and "usage" in others:
        others["usage"] = unused_name("usage", fields)
    found = kind in (OccurrenceRecord, TranslationRecord) and {"span", "source"} <= set(fields)
    # A translation's `language` is not that of its sentence.
    languages = (field for field in fields if fold(field) in ("language", "lang"))
    language = None if kind is TranslationRecord else next(languages, None)
    return RowLayout(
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
        was_detected=not _DETECTED.isdisjoint(fields),
        is_tagged="mwe_category" in others,
    )


def _is_reserved(field: str) -> bool:
    return field in _WRITTEN + _WRITTEN_LATER or field.startswith(SETTING_PREFIX)


def unused_name(field: str, taken: Container[str]) -> str:
    """The name under which a user's field is kept, where a command writes one of its own."""
    while field in taken:
        field = f"original_{field}"
    return field
