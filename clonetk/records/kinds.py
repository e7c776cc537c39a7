"""Telling the kinds of record apart, and checking a record against its schema on entry."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, TypeVar, cast, get_type_hints

from clonetk.core import DataError, excerpt
from clonetk.records.fields import Label, Name, NumberLabel
from clonetk.records.rows import located, where
from clonetk.records.schemas import examples, expressions, results

Schema = TypeVar("Schema", bound=Mapping[str, object])


class Kind(NamedTuple):
    """A record that has all the `marks` is of this kind. `command` makes it out of `sources`."""

    name: str
    marks: str
    command: str = ""
    sources: tuple[str, ...] = ()


# A record keeps the fields of what it was made from, so the later steps of a pipe come first.
KINDS: dict[type, Kind] = {
    results.FactorRecord: Kind("factors", "r_squared factor", "factors", ("predictions",)),
    expressions.RatingRecord: Kind("ratings", "rated_0 language", "tally"),
    results.AttentionSummaryRecord: Kind(
        "attention shares (--summary)", "cross_mask generation", "attention --summary"
    ),
    results.AttentionMapRecord: Kind("attention maps", "cross_attention", "attention"),
    results.PredictionRecord: Kind(
        "predictions", "prediction target", "train", ("examples in a stream",)
    ),
    results.ForgettingRecord: Kind(
        "forgetting measures", "forgetting step", "forget", ("predictions",)
    ),
    examples.UsageScoreRecord: Kind(
        "scores of usage", "macro_f1 majority_accuracy", "evaluate", ("detected uses",)
    ),
    expressions.SpanScoreRecord: Kind("scores of tags", "mwe_f1 token_f1", "evaluate --gold"),
    results.ScoreRecord: Kind("scores", "accuracy n", "evaluate", ("predictions",)),
    examples.StreamRecord: Kind(
        "examples in a stream", "stream task span", "stream", ("examples",)
    ),
    examples.ExampleRecord: Kind(
        "examples", "span task target", "mask", ("rows of a data set", "occurrences")
    ),
    expressions.MeasureRecord: Kind(
        "expressions with measures",
        "naturalness expression",
        "substitute",
        ("expressions", "expressions with association measures"),
    ),
    expressions.TranslationRecord: Kind(
        "translations", "translation language sentence", "translate", ("occurrences",)
    ),
    expressions.OccurrenceRecord: Kind(
        "occurrences",
        "sentence expression",
        "find CORPUS",
        ("expressions", "expressions with measures", "expressions with association measures"),
    ),
    expressions.CollocateRecord: Kind("collocates", "collocate expression", "measure --collocates"),
    expressions.FillerRecord: Kind("fillers", "filler slot expression", "measure --fillers"),
    expressions.AssociationRecord: Kind(
        "expressions with association measures",
        "per_million expression",
        "measure CORPUS",
        ("expressions",),
    ),
    expressions.ExpressionRecord: Kind("expressions", "expression", "mine-nice"),
    examples.DataRecord: Kind("rows of a data set", "idiom sentence"),
    results.LogRecord: Kind("losses", "loss step", "train --log FILE"),
    # Last, because an example or an occurrence stays one after `detect`.
    examples.DetectionRecord: Kind(
        "detected uses", "predicted_usage", "detect", ("examples", "occurrences")
    ),
}
# Another system's records may have just one of the marks. It counts if no kind fits in full.
_LONE_MARKS = {
    "forgetting": results.ForgettingRecord,
    "accuracy": results.ScoreRecord,
    "prediction": results.PredictionRecord,
    "idiom": examples.DataRecord,
}
_MARKS = [(set(kind.marks.split()), schema) for schema, kind in KINDS.items()]
_MARKS += [({mark}, schema) for mark, schema in _LONE_MARKS.items()]
_MARKS.sort(key=lambda pair: pair[1] is results.LogRecord)  # Such scores may state a loss too.


def kind_of(record: Mapping[str, Any]) -> type | None:
    """The schema that a record's fields show it to have, if any."""
    fields = record.keys()
    return next((schema for marks, schema in _MARKS if marks <= fields), None)


def checked(record: Mapping[str, Any], schema: type[Schema], *needed: str) -> Schema:
    """The record as a `schema`: it has the `needed` fields, and each known field has its type.

    Unknown fields are kept. The record is copied only if a value has to be tidied.
    """
    require(record, needed, schema)
    for field, check, accepted in _checks(schema):
        if type(record.get(field)) in accepted or field not in record:
            continue
        if (value := check(record, field)) is not record[field]:
            record = located({**record, field: value}, record)
    return cast(Schema, record)


def extended(record: Mapping[str, Any], fields: Schema) -> Schema:
    """A new record: all that `record` has, unknown fields too, and then `fields`."""
    return cast(Schema, {**record, **fields})


def require(record: Mapping[str, Any], fields: Iterable[str], schema: type) -> None:
    """Refuse a record that lacks any of `fields`, naming the commands that would add them."""
    if missing := [field for field in fields if field not in record]:
        raise wrong_kind(record, schema, f"the record has no {' or '.join(map(excerpt, missing))}")


def wrong_kind(record: Mapping[str, Any], schema: type, cause: str) -> DataError:
    """The error for a record that should be a `schema`, with the commands that would make one."""
    found, wanted = kind_of(record), KINDS[schema]
    fix = f"This command reads {wanted.name}, as `clonetk {wanted.command}` writes them."
    if found is not None and found is not schema:
        cause += f": these are {KINDS[found].name}, and this command reads {wanted.name}"
        fix = f"Check the order of the pipe. `clonetk {wanted.command}` writes those."
        if pipe := _pipe(KINDS[found].name, wanted):
            fix = f"Put `{pipe}` before it."
    return DataError(cause, fix, where(record))


@cache
def _checks(schema: type) -> list[tuple[str, Callable[..., object], tuple[type, ...]]]:
    """Each field that has a check, with the check and the types of value that can skip it."""
    accepted: dict[object, tuple[type, ...]] = {
        Label: (str, int, NoneType),
        Name: (str, NoneType),
        NumberLabel: (int, NoneType),
    }
    return [
        (field, check, accepted.get(hint, ()))
        for field, hint in get_type_hints(schema, include_extras=True).items()
        for check in getattr(hint, "__metadata__", ())
        if callable(check)
    ]


def _pipe(start: str, goal: Kind) -> str:
    """The commands that lead from records of the kind `start` to `goal`, or "" if none do."""
    if start in goal.sources:
        return f"clonetk {goal.command}"
    earlier = (_pipe(start, kind) for kind in KINDS.values() if kind.name in goal.sources)
    shortest = min(filter(None, earlier), key=len, default="")
    return f"{shortest} | clonetk {goal.command}" if shortest else ""
