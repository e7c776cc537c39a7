"""Which scores, forgetting measures and factors belong to one run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

from clonetk.records import Record, checked, kind_of, located
from clonetk.records.released import (
    changed_defaults,
    changed_settings,
    is_case_sensitive,
    metric_of,
)
from clonetk.records.schemas.results import SETTING_PREFIX, SummaryFields, is_own_field
from clonetk.report.results import AnyRecord, grouped, run_key
from clonetk.scoring.runs import Run
from clonetk.scoring.runs.separation import constant_fields, file_names, source_of

STREAMS = {"boundary": "B", "no-boundary": "N"}
"""The streams that stand side by side in a row. Others (offline, or none) get rows of their own."""

UNSTATED = ("test_data", "train_data", "metric")
"""Runs that differ in one of these are not comparable, but a record may leave it unstated."""


class Result(SummaryFields, total=False):
    """A run's measures at one step. Users choose among them by name, with `number_field`."""

    settings: str | None  # Those that are not at their defaults.
    training: object  # None on one of the STREAMS; otherwise "offline", "none" or the like.
    only_name: object  # The run's name, if it gives neither a model nor a strategy.
    _run_number: int
    _own_fields: Record  # The user's own fields that describe the run.
    _predictions: Run  # Only where the input held them.


@dataclass(eq=False)
class _Part:
    """Records of one run, and the `traits` that they all have besides the run's labels."""

    records: list[Result]
    traits: Record
    kinds: set[type | None]

    def agrees_with(self, other: "_Part") -> bool:
        return all(other.traits.get(field, value) == value for field, value in self.traits.items())


def identified(records: Iterable[AnyRecord], measures: Sequence[str] = ()) -> list[Result]:
    """Checked copies, in order, that share a `_run_number` where they are of one run.

    `measures` are fields of the user's own that hold results, and so do not describe a run.
    """
    given = list(records)
    results = list(map(_described, given))
    _label_changed_defaults(results)
    same_labels: dict[tuple[str, ...], list[Result]] = {}
    for result in results:
        same_labels.setdefault(run_key(result), []).append(result)
    runs = [run for same in same_labels.values() for run in _runs(_parts(same, measures))]
    names = file_names(set(map(source_of, given)))
    for number, run in enumerate(runs):
        own = {field: value for field, value in run.traits.items() if is_own_field(field)}
        for result in run.records:
            cast(Record, result).update(run.traits, _run_number=number, _own_fields=own)
            if source := source_of(result):
                result.setdefault("file", names[source])
    return results


def _described(record: AnyRecord) -> Result:
    settings = changed_settings(record)
    if is_case_sensitive(record):
        settings += " case-sensitive"
    added = Result(settings=settings.strip() or None, training=None, only_name=None)
    if str(record.get("stream")) not in STREAMS:
        added["training"] = record.get("stream") or "none"
    if record.get("model") is None and record.get("strategy") is None:
        added["only_name"] = record.get("run")
    if metric := metric_of(record):
        added["metric"] = metric
    return checked(located({**record, **added}, record), Result)


def _label_changed_defaults(results: list[Result]) -> None:
    """Where runs look alike but took other defaults, add those to their `settings`."""
    signed = [result for result in results if result.get("run_signature")]
    for alike in grouped(signed, "model", "strategy", "settings"):
        values = list(map(changed_defaults, alike))
        differing = [name for name in values[0] if len({own[name] for own in values}) > 1]
        for result, own in zip(alike, values, strict=True):
            words = [f"{name}={own[name]}" for name in differing if own[name] is not None]
            result["settings"] = " ".join([result["settings"] or "", *words]).strip() or None


def _parts(records: list[Result], measures: Sequence[str]) -> list[_Part]:
    """Records with the same labels, cut by file and by what else describes their run."""
    files: dict[str, list[Result]] = {}
    for record in records:
        files.setdefault(source_of(record), []).append(record)
    parts = []
    for file in files.values():
        cells = {(kind_of(r), repr([*map(r.get, ("task", "step", "factor"))])) for r in file}
        groups: dict[str, list[tuple[Result, Record]]] = {}
        for record in file:
            traits = _traits(record, measures)
            # In another system's scores, a field may describe only a step or a task.
            is_telling = _is_ours(record) or len(cells) < len(file)
            key = repr(sorted(traits.items())) if is_telling else ""
            groups.setdefault(key, []).append((record, traits))
        for group in groups.values():
            members = [record for record, _ in group]
            shared = constant_fields([traits for _, traits in group])
            parts.append(_Part(members, shared, set(map(kind_of, members))))
    return parts


def _traits(record: Result, measures: Sequence[str]) -> Record:
    """The fields, besides its labels, that describe a record's run."""
    traits = {}
    for field, value in record.items():
        if value is None or field in measures:
            continue
        if field in (*UNSTATED, "file"):
            traits[field] = value
        elif field.startswith(SETTING_PREFIX):
            if record.get("run_signature") is None:  # Otherwise `changed_settings` covers it.
                traits[field] = value
        elif is_own_field(field) and field not in Result.__annotations__:
            may_be_a_measure = isinstance(value, int | float) and not _is_ours(record)
            if not may_be_a_measure:
                traits[field] = value
    return traits


def _is_ours(record: Result) -> bool:
    """Whether clonetk wrote it, so that its unknown fields are those that a whole run shared."""
    return str(record.get("signature")).startswith("clonetk:")


def _runs(parts: list[_Part]) -> list[_Part]:
    """Join the parts that agree.

    Without a label, scores join forgetting only where each is the other's one possible partner.
    """
    first = parts[0].records[0]
    is_labelled = first.get("run") is not None or first.get("run_signature") is not None

    @cache
    def of_other_kinds(kinds: frozenset[type | None]) -> list[_Part]:
        return [part for part in parts if kinds.isdisjoint(part.kinds)]

    def partners(part: _Part) -> list[_Part]:
        found = [o for o in of_other_kinds(frozenset(part.kinds)) if part.agrees_with(o)]
        source = source_of(part.records[0])
        return [other for other in found if source_of(other.records[0]) == source] or found

    pairs = {} if is_labelled else {part: partners(part) for part in parts}
    runs: dict[_Part, _Part] = {}
    for part in parts:
        if is_labelled:
            fitting = [run for run in runs.values() if part.agrees_with(run)]
        elif len(pairs[part]) == 1:
            mutual = [other for other in pairs[part] if pairs[other] == [part]]
            fitting = [runs[other] for other in mutual if other in runs]
        else:
            fitting = []
        if fitting:
            fitting[0].records += part.records
            fitting[0].traits |= part.traits
        else:
            runs[part] = _Part(list(part.records), dict(part.traits), part.kinds)
    return list(runs.values())
