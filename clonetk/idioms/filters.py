"""Keeping the examples of named tasks, or those with given values in their fields."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from clonetk.core import DataError, UsageError, excerpt
from clonetk.core.accents import normalize
from clonetk.idioms.examples import task_key
from clonetk.records.schemas.examples import ExampleRecord


def of_tasks(examples: list[ExampleRecord], names: Iterable[str]) -> list[ExampleRecord]:
    """The examples of these tasks, in any case and spacing; all of them if none is named."""
    wanted = {task_key(name): name for name in _listed(names)}
    if not wanted:
        return examples
    keys = {task: task_key(task) for task in {example["task"] for example in examples}}
    for key, name in wanted.items():
        if key not in keys.values():
            near = get_close_matches(name, sorted(keys), n=3)
            fix = f"The nearest are {', '.join(map(excerpt, near))}." if near else "Check --task."
            raise DataError(f"there is no task {excerpt(name)}", fix)
    return [example for example in examples if keys[example["task"]] in wanted]


def matching(examples: list[ExampleRecord], conditions: Iterable[str]) -> list[ExampleRecord]:
    """The examples that have, for each KEY, one of the values given as KEY=VALUE."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for condition in _listed(conditions):
        key, equals, value = condition.partition("=")
        if not (equals and key.strip()):
            raise UsageError(f"--where {excerpt(condition)} is not KEY=VALUE")
        wanted[key.strip()].add(_text(value))
    kept = examples
    for key, values in wanted.items():
        present = Counter(value for example in examples for value in _values(example, key))
        if not present:
            fields = ", ".join(dict.fromkeys(field for example in examples for field in example))
            fix = f"The fields are {excerpt(fields, 300)}."
            raise DataError(f"no example has the field {excerpt(key)}", fix)
        if absent := values - present.keys():
            commonest = ", ".join(excerpt(value) for value, _ in present.most_common(8))
            cause = f"no example has {excerpt(min(absent))} as its {excerpt(key)}"
            raise DataError(cause, f"The commonest values are {commonest}.")
        kept = [example for example in kept if not values.isdisjoint(_values(example, key))]
    if not kept:
        raise DataError("no example meets every --where", "Leave one out.")
    return kept


def _listed(texts: Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


def _values(example: ExampleRecord, key: str) -> list[str]:
    """A field's value as text, or each item of a list. A missing field has none."""
    if key not in example:
        return []
    value = example.get(key)
    return list(map(_text, value)) if isinstance(value, list) else [_text(value)]


def _text(value: object) -> str:
    """A value as it is typed on a command line, without its case. pandas writes 3 as 3.0."""
    text = "null" if value is None else normalize("NFC", str(value)).strip().casefold()
    whole = text.removesuffix(".0")
    return whole if whole.lstrip("-").isdecimal() else text
