"""Uses of idioms: from a data set to a stream, and as literal or figurative."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from clonetk.core import DataError, excerpt
from clonetk.records.fields import Label, Name, Number, Text, number_field
from clonetk.records.rows import where

FIGURATIVE, LITERAL = USAGES = ("figurative", "literal")


class DataRecord(TypedDict, total=False):
    """A row of a data set. `mask` also takes other names and spellings for these."""

    id: object
    idiom: str
    sentence: str
    label: object
    span: object
    split: object


class ExampleRecord(TypedDict, total=False):
    """Commands read `sentence` and `span`; `input` is only for display."""

    id: object
    task: Text
    split: str
    sentence: Text
    span: list[int]
    target: str
    input: str
    figurative_uses: int
    literal_uses: int
    set_size: Label
    set_id: Label
    mwe_category: str | None
    gaps: list[list[int]]
    """The stretches of the span that are not words of the expression."""
    sentence_id: object
    usage: str | None
    """From `mask --keep-literal`, and null if the row had no label. See `usage_of`."""
    label_predicted: bool
    """Whether the usage is only what `detect` predicted."""
    kept_leak: str
    """From `--keep-leaks`, on an example that gives away its "answer" or a held-out "sentence"."""


class StreamRecord(ExampleRecord, total=False):
    stream: Text
    stream_seed: Label
    stream_order: Label
    """Only where the tasks' order is not random. It keeps such runs apart from replicates."""
    tasks_per_group: Label
    group: object
    """With `tasks_per_group`, the place of the task's group from 0, or null if it is not taught."""


def _usage(record: Mapping[str, Any], field: str) -> str:
    value = record[field]
    if value in USAGES:
        return str(value)
    if isinstance(value, str) and (tidied := value.strip().lower()) in USAGES:
        return tidied
    cause = f'"{field}" must be figurative or literal, not {excerpt(value)}'
    fix = "Mend the record. `clonetk mask --keep-literal` reads other labels."
    raise DataError(cause, fix, where(record))


def _usage_if_known(record: Mapping[str, Any], field: str) -> str | None:
    return None if record[field] in (None, "") else _usage(record, field)


def _probability(record: Mapping[str, Any], field: str) -> float | None:
    value = number_field(record, field)
    if value is not None and not 0 <= value <= 1:
        cause = f'"{field}" must be from 0 to 1, not {value}'
        raise DataError(cause, "Mend the record.", where(record))
    return value


class UseRecord(TypedDict, total=False):
    """An expression in its sentence. `usage` is null where people could not tell."""

    sentence: Text
    span: list[int]
    usage: Annotated[str | None, _usage_if_known]
    label_predicted: bool


class JudgedUseRecord(UseRecord, total=False):
    figurative_votes: int
    literal_votes: int
    unsure: int
    kappa: float | None
    comments: list[str]
    tally_signature: str


class DetectionRecord(UseRecord, total=False):
    predicted_usage: Annotated[str, _usage]
    figurative_probability: Annotated[float | None, _probability]
    detector: Name
    detection_signature: str
    detected_only: str | None
    sentence_learnt: bool


class UsageScoreRecord(TypedDict, total=False):
    """The `majority` scores are those of always giving the commoner true usage."""

    n: Number
    accuracy: Number
    accuracy_low: Number
    accuracy_high: Number
    macro_f1: Number
    macro_f1_low: Number
    macro_f1_high: Number
    figurative_f1: Number
    literal_f1: Number
    majority_accuracy: Number
    majority_macro_f1: Number
    brier: Number
    calibration_error: Number
    signature: str


def idiom_of(record: Mapping[str, Any]) -> object:
    """What names a use's idiom: an example's `task`, or an occurrence's `expression`."""
    return record.get("task") or record.get("expression") or record.get("idiom")


def usage_of(example: Mapping[str, object]) -> str:
    """FIGURATIVE or LITERAL. A user's own `usage` may hold anything, and null is figurative."""
    return LITERAL if str(example.get("usage")).strip().lower() == LITERAL else FIGURATIVE
