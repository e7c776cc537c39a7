"""A pandas DataFrame as the records that it was made of. pandas itself is never imported."""

import sys
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, wraps
from types import NoneType
from typing import Any, get_args, get_type_hints

from clonetk.core import DataError, excerpt
from clonetk.records.fields import Count, Name
from clonetk.records.kinds import kind_of
from clonetk.records.rows import Record
from clonetk.records.schemas.examples import DataRecord

# Fields whose null says something, each with a field that shows that a record should have it.
_NULL_BESIDE = {
    "prediction": "target",
    "forgetting": "forgetting_as_printed",
    "r_squared": "factor",
    "naturalness": "substitutions",
    "cross_mask": "generation",
    "group": "tasks_per_group",
    **dict.fromkeys(("task_position", "task_start", "task_end"), "task_size"),
}


def taking_frames(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, given records in place of any argument that is a DataFrame."""

    def converted(value: object) -> object:
        is_frame = isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))
        return list(records_in(value)) if is_frame else value

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*map(converted, args), **{k: converted(v) for k, v in kwargs.items()})

    return wrapper


def records_in(frame: Any) -> Iterator[Record]:
    """Each row, in plain Python values. A named index is a field too.

    pandas has one mark for a null and for a field that a record lacked. It is read as null in a
    data set, and where the record's kind allows one. Otherwise the field is left out.
    """
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"the DataFrame has two columns {excerpt(name)}", "Rename or drop one.")
    columns = {str(name): _values(column) for name, column in frame.items()}
    # One gap turns a column's whole numbers into floats, and in JSON its booleans too.
    widened = {name for name, values in columns.items() if _is_widened(values)}
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        present = {name for name, value in row.items() if value is not None}
        present |= {name for name in row.keys() & _NULL_BESIDE if _NULL_BESIDE[name] in present}
        kind = kind_of(dict.fromkeys(present))
        types = _types(kind) if kind else {}
        record = {}
        for name, value in row.items():
            own = types.get(name, ())
            if value is not None and name in widened and float not in own:
                value = bool(value) if bool in own else int(value)
            if name in present or NoneType in own or kind in (None, DataRecord):
                record[name] = value
        yield record


def _values(column: Any) -> list[Any]:
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_missing else _plain(value) for value, is_missing in pairs]


def _plain(value: Any) -> Any:
    """numpy's scalars and arrays as Python's, at any depth, and a date as text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return value.isoformat() if isinstance(value, date) else value


def _is_widened(values: list[Any]) -> bool:
    given = [value for value in values if value is not None]
    are_whole = all(type(v) is float and v.is_integer() and abs(v) < 2**53 for v in given)
    return are_whole and len(given) < len(values)


@cache
def _types(kind: type) -> dict[str, tuple[object, ...]]:
    """The types that each field may have. Labels and counts are left out: they may be absent."""
    written = get_type_hints(kind, include_extras=True)
    return {
        field: get_args(hint) or (hint,)
        for field, hint in get_type_hints(kind).items()
        if written[field] not in (Name, Count) and field != "n"
    }
