"""The kinds of record, and checking that a command was given the kind it reads."""

from collections.abc import Iterable, Mapping
from typing import Any

from clonetk.core.errors import DataError
from clonetk.core.limits import MAX_FIELD
from clonetk.core.rows import where
from clonetk.core.strings import excerpt

MASK = "<mask>"
SPLITS = ("train", "dev", "test")
COMPARISON_GROUPS = ("an", "vn", "random", "matched")
RUN_FIELDS = ("run", "setup", "model", "strategy", "memory", "seed", "total_steps", "held_out")
"""What a prediction says about the run that made it. Scores repeat these.

Runs that differ only in seed and stream share a `setup`, such as "flan-t5-small er memory=50".
"""

# Kind -> the fields that show it. A record is of the first kind that fits.
_KINDS = {
    "forgetting": {"forgetting"},
    "scores": {"accuracy"},
    "predictions": {"prediction"},
    "stream": {"stream", "task", "span"},
    "examples": {"task", "span", "target"},
    "measures": {"expression", "naturalness"},
    "translations": {"translation"},
    "occurrences": {"expression", "sentence"},
    "expressions": {"expression"},
    "data": {"idiom"},
}
# (from, to) -> the command that makes one of the other.
_COMMANDS = {
    ("data", "examples"): "mask",
    ("occurrences", "examples"): "mask",
    ("examples", "stream"): "stream",
    ("stream", "predictions"): "train",
    ("predictions", "scores"): "evaluate",
    ("predictions", "forgetting"): "forget",
    ("expressions", "measures"): "substitute",
    ("expressions", "occurrences"): "find CORPUS",
    ("measures", "occurrences"): "find CORPUS",
    ("occurrences", "translations"): "translate",
}
_NAMES = {
    "data": "rows of a data set",
    "stream": "examples in a stream",
    "measures": "expressions with measures",
    "forgetting": "forgetting measures",
}


def kind_of(record: Mapping[str, Any]) -> str | None:
    """Which kind of record this is ("examples", "predictions", ...), if any."""
    return next((kind for kind, fields in _KINDS.items() if fields <= record.keys()), None)


def require(record: Mapping[str, Any], fields: Iterable[str], kind: str) -> None:
    """Refuse a record that lacks any of `fields`, naming the commands that would make a `kind`."""
    missing = [field for field in fields if field not in record]
    if not missing:
        return
    found, wanted = kind_of(record), _NAMES.get(kind, kind)
    cause = f"the record has no {' or '.join(map(excerpt, missing))}"
    if found is None or found == kind:
        maker = next((name for (_, made), name in _COMMANDS.items() if made == kind), "mine-nice")
        fix = f"This command reads {wanted}, as `clonetk {maker}` writes them."
    else:
        cause += f": these are {_NAMES.get(found, found)}, and this command reads {wanted}"
        pipe = " | ".join(f"clonetk {command}" for command in _route(found, kind))
        fix = f"Put `{pipe}` before it." if pipe else "Check the order of the pipe."
    raise DataError(cause, fix, where(record))


def text_field(record: Mapping[str, Any], field: str) -> str:
    """A field that must be a string."""
    value = record[field]
    if not isinstance(value, str):
        cause = f'"{field}" must be a string, not {"null" if value is None else excerpt(value)}'
        raise DataError(cause, "Mend the record.", where(record))
    if len(value) > MAX_FIELD:
        cause = f'"{field}" is longer than the limit of {MAX_FIELD:,} characters'
        raise DataError(cause, "Split the text into sentences.", where(record))
    return value


def parts(record: Mapping[str, Any]) -> tuple[str, str, str]:
    """The sentence before its span, in it, and after it."""
    sentence, span = text_field(record, "sentence"), record["span"]
    if not (
        isinstance(span, list | tuple) and len(span) == 2 and type(span[0]) is type(span[1]) is int
    ):
        cause = f"the span {excerpt(span)} is not a list of two integers"
        raise DataError(cause, "A span is [start, end) in characters.", where(record))
    if not 0 <= span[0] < span[1] <= len(sentence):
        cause = f"the span {excerpt(span)} is not in a sentence of {len(sentence)} characters"
        raise DataError(cause, "A span is [start, end) in characters.", where(record))
    return sentence[: span[0]], sentence[span[0] : span[1]], sentence[span[1] :]


def _route(start: str, goal: str) -> list[str]:
    routes: dict[str, list[str]] = {start: []}
    for _ in _KINDS:
        for (source, made), command in _COMMANDS.items():
            if source in routes:
                routes.setdefault(made, [*routes[source], command])
    return routes.get(goal, [])
