"""Comparing and grouping records by their fields, or by the file that they were read from."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeVar

from clonetk.core import UsageError, excerpt
from clonetk.records.fields import label_field
from clonetk.records.kinds import Schema
from clonetk.records.rows import Record, Row

AnyRecord = Mapping[str, Any]

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The items of each key, in order of first appearance."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def grouped(records: Iterable[Schema], *fields: str) -> list[list[Schema]]:
    """The records that agree on `fields`, in order of first appearance."""
    return list(group_by(records, lambda record: key_of(record, fields)).values())


def subsets(records: Iterable[Schema], fields: Sequence[str]) -> list[tuple[Record, list[Schema]]]:
    """The records that agree on `fields`, each lot with the fields that name it in a result.

    8 and 8.0 are one value, and so are null and a field that is absent. Numbers are in order.
    """

    def values(record: AnyRecord) -> Record:
        return {f: value_of(record, f) if f == "file" else label_field(record, f) for f in fields}

    def order(lot: list[Schema]) -> list[float]:
        return [v if isinstance(v, int | float) else math.inf for v in values(lot[0]).values()]

    lots = group_by(records, lambda record: repr(values(record))).values()
    named = {"scored_by": ",".join(fields)} if fields else {}
    return [(values(lot[0]) | named, lot) for lot in sorted(lots, key=order)]


def check_fields(records: Sequence[AnyRecord], fields: Sequence[str], flag: str) -> None:
    """Refuse a field that no record has."""
    for field in fields:
        if not any(field in record or value_of(record, field) for record in records):
            names = dict.fromkeys(name for record in records[:999] for name in record)
            known = ", ".join(name for name in names if not name.startswith("_"))
            raise UsageError(f"{flag}: no result has {excerpt(field)}", f"They have: {known}.")


def key_of(record: AnyRecord, fields: Iterable[str]) -> tuple[str, ...]:
    """Some fields' values, in a form that can be hashed whatever they are."""
    # Files in two folders may have one name, so a file is known by its whole path.
    return tuple(
        repr(record.get(field, source_of(record)) if field == "file" else record.get(field))
        for field in fields
    )


def differ_in(records: Iterable[AnyRecord], field: str) -> bool:
    return len(grouped(records, field)) > 1


def disagree_on(records: Iterable[AnyRecord], field: str) -> bool:
    """Whether they differ in a field, leaving aside those that do not state it."""
    return differ_in((record for record in records if record.get(field) is not None), field)


def constant_fields(records: Sequence[AnyRecord]) -> Record:
    """The fields on which all the records agree."""
    first, *rest = records
    return {k: v for k, v in first.items() if all(record.get(k) == v for record in rest)}


def value_of(record: AnyRecord, field: str) -> Any:
    """A field, or None. "file" is the name of the record's file, if it has no such field."""
    if field == "file" and field not in record and isinstance(record, Row):
        return file_names([record.source])[record.source]
    return record.get(field)


def source_of(record: AnyRecord) -> str:
    """The path that a record was read from, or "" if it was made in Python."""
    return record.source if isinstance(record, Row) else ""


def file_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path's name without folders and ending, or the whole path where two would be alike."""
    names = {path: PurePath(path).name.removesuffix(".gz").removesuffix(".jsonl") for path in paths}
    uses = Counter(names.values())
    return {path: name if uses[name] == 1 else path for path, name in names.items()}


def field_names(names: str | Iterable[str]) -> list[str]:
    """Fields that are listed or joined by commas, each once."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))
