"""What makes two runs the same. Only records' fields decide it; names and signatures are opaque.

A *run* is one training or prediction. A *setup* is a model, a strategy, every setting in effect
and the data. Runs of one setup that differ in seed or in task order are its *repeats*. Each split,
and each of literal and figurative usage, counts as a run of its own.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from pathlib import PurePath
from typing import Any, cast

from clonetk.core import DataError, counted, digest, excerpt, log
from clonetk.records.fields import MASK
from clonetk.records.kinds import Schema, checked, kind_of
from clonetk.records.rows import Record, Row, located, where
from clonetk.records.schemas.results import (
    DATA_FIELDS,
    RUN_FIELDS,
    SETTING_PREFIX,
    PredictionRecord,
    SummaryFields,
    is_own_field,
)

AnyRecord = Mapping[str, Any]
Predictions = list[PredictionRecord]

STREAMS = {"boundary": "B", "no-boundary": "N"}
"""The streams that one setup may be run on. Any other (offline, or none) makes another setup."""
PREDICTION_LABELS = (*RUN_FIELDS, *DATA_FIELDS, "stream", "signature")
"""Predictions that differ in one of these are of different runs."""

_RESULT_LABELS = (*RUN_FIELDS, "stream", "stream_seed", "split", "run_signature", "dataset")
_SETTINGS_WITH_A_FIELD = ("model", "strategy", "memory", "seed")
# Runs that differ in one of these are not comparable, but a record may leave it unstated.
_OPTIONAL = ("test_data", "train_data", "metric", "full_checkpoints")
# A setup is always labelled by those of the first fields that vary, and by the others as needed.
_METHOD = ("model", "strategy", "memory", "settings", "training", "usage", "counts_untaught")
_SETUP_LABELS = ("dataset", *_METHOD, "split", "held_out", "task")
_EXTRA_LABELS = ("total_steps", "step")
_LAST_LABELS = ("file", "run", "run_signature")
_MUST_AGREE = ("n", "accuracy", "forgetting")
_LONGEST_NAME = 200  # The seed comes last in a run's name, and must not be cut off.


class Result(SummaryFields, total=False):
    """A run's measures at one step. Users choose among them by name, with `number_field`."""

    settings: str | None  # Those in which the results differ.
    training: object  # None on one of the STREAMS; otherwise "offline", "none" or the like.
    only_name: object  # The run's name, if it gives neither a model nor a strategy.
    task_orders: str  # Which orders its setup had, if the setups differ in that.
    _run_number: int
    _own_fields: Record  # The user's own fields that describe the run.
    _predictions: Any  # The `scoring.checkpoints.Run`, where the input held it.


# Comparing records by their fields.


def source_of(record: AnyRecord) -> str:
    """The path that a record was read from, or "" if it was made in Python."""
    return record.source if isinstance(record, Row) else ""


def file_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path's name without folders and ending, or the whole path where two would be alike."""
    names = {path: PurePath(path).name.removesuffix(".gz").removesuffix(".jsonl") for path in paths}
    uses = Counter(names.values())
    return {path: name if uses[name] == 1 else path for path, name in names.items()}


def value_of(record: AnyRecord, field: str) -> Any:
    """A field, or None. "file" is the name of the record's file, if it has no such field."""
    if field == "file" and field not in record and isinstance(record, Row):
        return file_names([record.source])[record.source]
    return record.get(field)


def key_of(record: AnyRecord, fields: Iterable[str]) -> tuple[str, ...]:
    """Some fields' values, in a form that can be hashed whatever they are."""
    # Files in two folders may have one name, so a file is known by its whole path.
    return tuple(
        repr(record.get(field, source_of(record)) if field == "file" else record.get(field))
        for field in fields
    )


def grouped(records: Iterable[Schema], *fields: str) -> list[list[Schema]]:
    """The records that agree on `fields`, in order of first appearance."""
    groups: dict[tuple[str, ...], list[Schema]] = {}
    for record in records:
        groups.setdefault(key_of(record, fields), []).append(record)
    return list(groups.values())


def differ_in(records: Iterable[AnyRecord], field: str) -> bool:
    return len(grouped(records, field)) > 1


def constant_fields(records: Sequence[AnyRecord]) -> Record:
    """The fields on which all the records agree."""
    first, *rest = records
    return {k: v for k, v in first.items() if all(record.get(k) == v for record in rest)}


# A run's data, order and settings.


def data_digest(records: Iterable[AnyRecord]) -> str:
    """Eight hex digits that depend only on each example's task, target and masked sentence.

    Order, ids and other fields do not count, so examples have the same digest as one
    checkpoint's predictions of them.
    """
    return digest(sorted(map(example_content, records)), 8)


def example_content(record: AnyRecord) -> tuple[str, str, str]:
    """The task, the target and the masked sentence; "" for any that the record lacks."""
    match record.get("sentence"), record.get("span"):
        case str(sentence), [int(start), int(end)]:
            masked = sentence[:start] + MASK + sentence[end:]
        case _:
            masked = str(record.get("input") or record.get("sentence") or "")
    task = record.get("task")
    return "" if task is None else str(task), str(record.get("target") or ""), masked


def task_order(tasks: Iterable[str]) -> str:
    """The field `task_order`: a digest of the tasks, in the order in which they were taught."""
    return digest(list(map(str, tasks)), 8)


def order_field(results: Sequence[AnyRecord]) -> str:
    """The field that tells these runs' orders apart. The stream's seed is the last resort."""
    stated = (f for f in ("task_order", "stream_order") if all(r.get(f) for r in results))
    return next(stated, "stream_seed")


def settings_of(record: AnyRecord) -> dict[str, str]:
    """Each setting in effect, as text, less those that are fields of the record themselves."""
    settings = {}
    for field, value in record.items():
        name = field.removeprefix(SETTING_PREFIX)
        if name == field or value is None:
            continue
        if name not in _SETTINGS_WITH_A_FIELD or record.get(name) is None:
            # pandas and jq write 8 as 8.0, and 0.0 as 0.
            settings[name] = str(value).removesuffix(".0") if type(value) is float else str(value)
    if record.get("case_sensitive") is True:
        settings["case_sensitive"] = "True"
    return settings


def differing_settings(records: Iterable[AnyRecord], alike: str = "model") -> list[str]:
    """The settings in which the records differ.

    To lack a setting is to differ only from records with the same `alike` field: a frozen encoder
    has no learning rate to compare.
    """
    values: dict[str, set[str]] = {}
    uneven = set()
    for group in grouped(records, alike):
        settings = list(map(settings_of, group))
        for name in dict.fromkeys(chain.from_iterable(settings)):
            values.setdefault(name, set()).update(own[name] for own in settings if name in own)
            if not all(name in own for own in settings):
                uneven.add(name)
    return [name for name in values if len(values[name]) > 1 or name in uneven]


def settings_label(record: AnyRecord, names: Iterable[str]) -> str | None:
    own = settings_of(record)
    return " ".join(f"{name}={own[name]}" for name in names if name in own) or None


def setup_digest(record: AnyRecord) -> str:
    """Six hex digits that stand for what a run learned and how, whatever its seed and order."""
    method = [record.get(field) for field in ("model", "strategy", "memory", "train_data")]
    return digest([method, settings_of(record)], 6)


def run_name(record: AnyRecord) -> str:
    """How a message names a record's run."""
    if record.get("run") is not None:
        return f"run {excerpt(record['run'], _LONGEST_NAME)}"
    return "the run" if record.get("file") is None else f"the run in {excerpt(record['file'])}"


# Which predictions are one run's.


def separate_runs(rows: Predictions, join_steps: bool) -> list[tuple[Predictions, str | None]]:
    """Each run's predictions, with the name of its file if only that sets it apart.

    With `join_steps`, files that each hold another step are one run even without a label.
    """
    alike: dict[str, Predictions] = {}
    # A run's rows usually come together, so its key is made once for each such stretch.
    for labels, stretch in groupby(rows, key=lambda row: list(map(row.get, PREDICTION_LABELS))):
        alike.setdefault(repr(labels), []).extend(stretch)
    return [run for same in alike.values() for run in _runs_with_one_label(same, join_steps)]


def names_a_run(field: str) -> bool:
    """Whether a field's name alone shows that it describes a run, and not one example."""
    return field in ("dataset", "system") or field.startswith(SETTING_PREFIX)


def _runs_with_one_label(
    rows: Predictions, join_steps: bool
) -> list[tuple[Predictions, str | None]]:
    first = rows[0]
    is_labelled = first.get("run") is not None or first.get("signature") is not None
    sizes = Counter((str(row.get("split")), row.get("step")) for row in rows)
    fits_held_out = max(sizes.values()) <= (first.get("held_out") or 0)
    if fits_held_out and (is_labelled or first.get("total_steps") is not None):
        return [(rows, None)]
    files: dict[str, Predictions] = {}
    for row in rows:
        files.setdefault(source_of(row), []).append(row)
    pieces = [block for file in files.values() for block in _blocks(file)]
    if len(pieces) == 1:
        return [(rows, None)]
    if is_labelled or (join_steps and _each_has_its_own(pieces, "step")):
        return [(run, None) for run in _joined_pieces(pieces)]
    if len(files) == 1:
        return [(piece, None) for piece in pieces]
    log.info('%s are scored apart. A "run" in common would join them.', counted(len(files), "file"))
    names = file_names(files)
    return [(piece, names[source_of(piece[0])]) for piece in pieces]


def _blocks(rows: Predictions) -> list[Predictions]:
    """One file's rows, cut where a field shows that several runs were concatenated."""
    for field in filter(is_own_field, {**rows[0], **rows[-1]}):
        blocks = _rows_by_value(rows, field)
        if len(blocks) > 1 and (names_a_run(field) or _hold_same_examples(blocks)):
            log.info("Predictions that differ in %s are scored apart.", excerpt(field))
            return [inner for block in blocks for inner in _blocks(block)]
    return [rows]


def _rows_by_value(rows: Predictions, field: str) -> list[Predictions]:
    """The rows of each value of a field, if they may be those of runs.

    A field whose values alternate describes examples, as `dataset` does in a mixed test set. But
    systems and their settings alternate too, in a table that is sorted by example.
    """
    may_alternate = names_a_run(field) and field != "dataset"
    blocks: dict[str, Predictions] = {}
    for value, stretch in groupby(rows, key=lambda row: row.get(field)):
        if repr(value) in blocks and not may_alternate:
            return []
        blocks.setdefault(repr(value), []).extend(stretch)
    return list(blocks.values())


def _hold_same_examples(blocks: list[Predictions]) -> bool:
    """Counts must agree too, since two parts of one test set may have the same targets."""
    first, *rest = (Counter((r.get("step"), example_content(r)) for r in rows) for rows in blocks)
    return len(first) > 1 and all(examples == first for examples in rest)


def _joined_pieces(pieces: list[Predictions]) -> list[Predictions]:
    """Pieces of a labelled run join, unless a field is constant in each and differs."""
    # In such pieces, a constant field may describe only a step, a task or an example.
    only_by_name = min(map(len, pieces)) == 1 or any(
        _each_has_its_own(pieces, field) for field in ("step", "task")
    )
    constants = list(map(constant_fields, pieces))
    fields = [
        field
        for field in dict.fromkeys(chain.from_iterable(constants))
        if is_own_field(field)
        and (names_a_run(field) or not only_by_name)
        and all(
            field in constant or not any(field in row for row in piece)
            for piece, constant in zip(pieces, constants, strict=True)
        )
    ]
    runs: dict[tuple[str, ...], Predictions] = {}
    for piece, constant in zip(pieces, constants, strict=True):
        runs.setdefault(key_of(constant, fields), []).extend(piece)
    return list(runs.values())


def _each_has_its_own(pieces: list[Predictions], field: str) -> bool:
    """Whether each piece has one value of a field, and no two have the same."""
    values = [{row.get(field) for row in piece} for piece in pieces]
    return all(len(own) == 1 for own in values) and len(set().union(*values)) == len(pieces)


# Which scores, forgetting measures and factors are one run's.


@dataclass(eq=False)
class _Part:
    """Results of one run, and the `traits` that they all have besides the run's labels."""

    results: list[Result]
    traits: Record
    kinds: frozenset[type | None]

    def agrees_with(self, other: "_Part") -> bool:
        return all(other.traits.get(field, value) == value for field, value in self.traits.items())


def run_key(record: AnyRecord, *more: str) -> tuple[object, ...]:
    """The labels of a result's run, how it was scored, and then `more` fields."""
    scoring = record.get("usage") == "literal", record.get("case_sensitive") is True
    return (*scoring, *key_of(record, [*_RESULT_LABELS, *more]))


def identified(records: Iterable[AnyRecord], measures: Sequence[str] = ()) -> list[Result]:
    """Checked copies, in order, that share a `_run_number` where they are of one run.

    `measures` are fields of the user's own that hold results, and so do not describe a run.
    """
    results = [checked(located(dict(record), record), Result) for record in records]
    alike: dict[tuple[object, ...], list[Result]] = {}
    for result in results:
        alike.setdefault(run_key(result), []).append(result)
    runs = [run for same in alike.values() for run in _joined_parts(_parts(same, measures))]
    names = file_names(set(map(source_of, results)))
    for number, run in enumerate(runs):
        traits = run.traits.items()
        own = {k: v for k, v in traits if is_own_field(k) and not k.startswith(SETTING_PREFIX)}
        for result in run.results:
            cast(Record, result).update(traits, _run_number=number, _own_fields=own)
    settings = differing_settings(run.results[0] for run in runs)
    has_literal = any(result.get("usage") == "literal" for result in results)
    for result in results:
        stream = result.get("stream")
        is_named = result.get("model") is not None or result.get("strategy") is not None
        result["settings"] = settings_label(result, settings)
        result["training"] = None if str(stream) in STREAMS else stream or "none"
        result["only_name"] = None if is_named else result.get("run")
        if result.get("usage") != "literal":
            result["usage"] = "figurative" if has_literal else None
        if source := source_of(result):
            result.setdefault("file", names[source])
    return results


def _parts(results: list[Result], measures: Sequence[str]) -> list[_Part]:
    """Results with the same labels, cut by file and by what else describes their run."""
    files: dict[str, list[Result]] = {}
    for result in results:
        files.setdefault(source_of(result), []).append(result)
    parts = []
    for file in files.values():
        cells = {(kind_of(result), key_of(result, ("task", "step", "factor"))) for result in file}
        groups: dict[str, list[tuple[Result, Record]]] = {}
        for result in file:
            traits = _traits(result, measures)
            # In another system's scores, a field may describe only a step or a task.
            describe_a_run = result.get("signature") is not None or len(cells) < len(file)
            key = repr(sorted(traits.items())) if describe_a_run else ""
            groups.setdefault(key, []).append((result, traits))
        for group in groups.values():
            members = [result for result, _ in group]
            shared = constant_fields([traits for _, traits in group])
            parts.append(_Part(members, shared, frozenset(map(kind_of, members))))
    return parts


def _traits(result: Result, measures: Sequence[str]) -> Record:
    """The fields, besides its labels, that describe a result's run."""
    traits = {}
    for field, value in result.items():
        if value is None or field in measures:
            continue
        if field in (*_OPTIONAL, "file", "task_order") or field.startswith(SETTING_PREFIX):
            traits[field] = value
        elif is_own_field(field) and field not in Result.__annotations__:
            # A signed result repeats only what a whole run shared. Elsewhere a number is a measure.
            is_measure = isinstance(value, int | float) and result.get("signature") is None
            if not is_measure:
                traits[field] = value
    return traits


def _joined_parts(parts: list[_Part]) -> list[_Part]:
    """Join the parts that agree.

    Without a label, scores join forgetting only where each is the other's one possible partner.
    """
    first = parts[0].results[0]
    is_labelled = first.get("run") is not None or first.get("run_signature") is not None

    @cache
    def of_other_kinds(kinds: frozenset[type | None]) -> list[_Part]:
        return [part for part in parts if kinds.isdisjoint(part.kinds)]

    @cache
    def partners(part: _Part) -> list[_Part]:
        found = [other for other in of_other_kinds(part.kinds) if part.agrees_with(other)]
        source = source_of(part.results[0])
        return [other for other in found if source_of(other.results[0]) == source] or found

    runs: dict[_Part, _Part] = {}
    for part in parts:
        if is_labelled:
            fitting = [run for run in runs.values() if part.agrees_with(run)]
        else:
            only = partners(part) if len(partners(part)) == 1 else []
            fitting = [runs[other] for other in only if other in runs and partners(other) == [part]]
        if fitting:
            fitting[0].results += part.results
            fitting[0].traits |= part.traits
        else:
            runs[part] = _Part(list(part.results), dict(part.traits), part.kinds)
    return list(runs.values())


def joined(results: Iterable[Result]) -> list[Result]:
    """One of the `identified` results for each run, step and task: scores with their forgetting."""
    cells: dict[tuple[str, ...], Record] = {}
    steps: dict[tuple[str, ...], object] = {}
    for result in results:
        key = key_of(result, ("_run_number", "task"))
        # Forgetting from elsewhere may name no step; it belongs with the last.
        if result.get("step") is not None:
            steps[key] = result["step"]
        known = cells.setdefault((*key, repr(steps.get(key))), located({}, result))
        for field, value in result.items():
            if known.get(field) is None:
                known[field] = value
            elif field in _MUST_AGREE and value is not None and not _agree(known[field], value):
                cause = f'two results of one run differ in "{field}" ({known[field]} and {value})'
                raise DataError(cause, 'Keep one, or give each a "run" of its own.', where(result))
    return cast(list[Result], list(cells.values()))


def _agree(first: object, second: object) -> bool:
    """Whether two figures are the same, though pandas rounds to ten decimals."""
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, abs_tol=1e-9)
    return first == second


# Which runs are repeats of one setup.


def setups(
    results: Sequence[Result], by_step: bool = False
) -> tuple[list[list[Result]], list[str]]:
    """Group `joined` results into setups, and name the fields that label them.

    With `by_step`, a run's steps and tasks stay together.
    """
    own = own_fields(results)
    within = ("step", "task") if by_step else ()
    shared = [field for field in (*_SETUP_LABELS, *_EXTRA_LABELS) if field not in within]
    alike: dict[tuple[object, ...], list[Result]] = {}
    for result in results:
        key = (key_of(result, [*shared, "only_name"]), key_of(result["_own_fields"], own))
        alike.setdefault(key, []).append(result)
    groups = [
        repeats
        for group in alike.values()
        for comparable in grouped(group, *_conflicting(group))
        for repeats in _without_clashes(comparable, within)
    ]
    firsts = [group[0] for group in groups]
    labels = [field for field in _SETUP_LABELS if field in shared and differ_in(firsts, field)]
    for name in ("strategy", "model", "run"):
        if any(first.get(name) is not None for first in firsts):
            labels = [f for f in (*_SETUP_LABELS, "run") if f in labels or f == name]
            break
    labels += [field for field in own if len(_stated(firsts, field)) > 1]
    labels += [field for field in _labels_of_data(firsts, labels) if field not in within]
    told = len(grouped(firsts, *labels))
    for field in (*_EXTRA_LABELS, *own, *_OPTIONAL, *_LAST_LABELS):
        if told == len(firsts):
            break
        steady = not any(differ_in(group, field) for group in groups)
        if steady and (more := len(grouped(firsts, *labels, field))) > told:
            labels, told = [*labels, field], more
    # A digest alone says little, so the file is shown too where it stands for one.
    has_digest = "test_data" in labels or "train_data" in labels
    if has_digest and len(grouped(firsts, "file")) == len(grouped(results, "file")) > 1:
        labels.insert(0, "file")
    if told < len(firsts) or any(first["only_name"] for first in firsts):
        labels.append("run")
    return groups, list(dict.fromkeys(labels + _label_of_orders(groups)))


def chosen_setups(
    results: Sequence[Result], fields: Sequence[str]
) -> tuple[list[list[Result]], list[str]]:
    """`setups` by the user's `fields`. Runs that differ only in other own fields are pooled."""
    groups, labels = grouped(results, *fields), list(fields)
    is_shown = {f"{SETTING_PREFIX}{name}" for name in differing_settings(results)} <= set(fields)
    for field in (*_SETUP_LABELS, *_EXTRA_LABELS, *_OPTIONAL):
        if field in _METHOD:
            is_needed = differ_in(results, field) and not (field == "settings" and is_shown)
        else:
            is_needed = any(len(_stated(group, field)) > 1 for group in groups)
        if is_needed:
            groups = [part for group in groups for part in grouped(group, field)]
            labels.append(field)
    for clash in filter(None, map(_clash, groups)):
        differ = [f for f in (*own_fields(results), *_LAST_LABELS) if differ_in(clash, f)]
        first, second = (excerpt(run.get("run") or run.get("file")) for run in clash[:2])
        cause = f"{first} and {second} share a row, a stream, an order and a seed"
        fix = f"Add {' or '.join(differ[:3]) or 'a field that differs'} to --rows."
        raise DataError(cause, fix, where(clash[1]))
    labels += _labels_of_data([group[0] for group in groups], labels)
    if {"stream_seed", "task_order"}.isdisjoint(labels):
        labels += _label_of_orders(groups)
    return groups, list(dict.fromkeys(labels))


def own_fields(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(field for result in results for field in result["_own_fields"]))


def _stated(group: list[Result], field: str) -> set[str]:
    return {repr(result.get(field)) for result in group if result.get(field) is not None}


def _conflicting(group: list[Result]) -> list[str]:
    """A run that does not name its data is taken to share the only data that the others name."""
    return [field for field in _OPTIONAL if len(_stated(group, field)) > 1]


def _clash(group: Sequence[Result], within: Sequence[str] = ()) -> list[Result]:
    """Two results with one stream and the same seeds, which are therefore not repeats."""
    for same_seed in grouped(group, "stream", "seed", *within):
        # A run that does not state its stream's seed may have had any other run's.
        all_stated = all(result.get("stream_seed") is not None for result in same_seed)
        for cell in grouped(same_seed, "stream_seed") if all_stated else [same_seed]:
            if len(cell) > 1:
                return cell
    return []


def _without_clashes(group: list[Result], within: Sequence[str]) -> list[list[Result]]:
    for fields in ((), ("file",), ("run", "run_signature")):
        parts = grouped(group, *fields)
        if not any(_clash(part, within) for part in parts):
            return parts
    return grouped(group, "_run_number")


def _labels_of_data(firsts: list[Result], labels: list[str]) -> list[str]:
    """What shows that setups had other data or were measured otherwise, unless a label does."""
    shown = [field for field in ("dataset", "split", "usage", "held_out") if field in labels]
    found = {field for alike in grouped(firsts, *shown) for field in _conflicting(alike)}
    is_early = any(first.get("total_steps") not in (None, first.get("step")) for first in firsts)
    if is_early and differ_in(firsts, "step"):
        found.add("step")
    return [field for field in (*_OPTIONAL, "step") if field in found]


def _label_of_orders(groups: list[list[Result]]) -> list[str]:
    """An order can move a score more than a strategy does, so unlike orders are named."""
    continual = [result for group in groups for result in group if not result["training"]]
    field, numbers = order_field(continual), dict[str, int]()
    orders: dict[tuple[str, ...], set[str]] = {}
    names: dict[int, dict[str, None]] = {}
    for place, group in enumerate(groups):
        for runs in grouped(group, "stream"):
            if not runs[0]["training"] and all(run.get(field) is not None for run in runs):
                own = {numbers.setdefault(repr(run.get(field)), len(numbers) + 1) for run in runs}
                name = " ".join(f"#{number}" for number in sorted(own))
                orders.setdefault(key_of(runs[0], ("stream", "train_data")), set()).add(name)
                names.setdefault(place, {})[name] = None
    if all(len(same_data) == 1 for same_data in orders.values()):
        return []
    for place, by_stream in names.items():
        for result in groups[place]:
            result["task_orders"] = " / ".join(by_stream)
    return ["task_orders"]
