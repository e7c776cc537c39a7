"""What makes a run: its data, order and settings, and which predictions and results are its own.

A *run* is one training or prediction. Each split, and each of literal and figurative usage, counts
as a run of its own. Only records' fields decide it; names and signatures are opaque. clonetk labels
all that it writes. Another system's records may have no label, and then their file and the user's
own fields tell the runs apart.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, cast

from clonetk.core import DataError, counted, digest, excerpt, log
from clonetk.records.fields import MASK, label_field
from clonetk.records.grouping import (
    AnyRecord,
    constant_fields,
    file_names,
    group_by,
    grouped,
    key_of,
    source_of,
)
from clonetk.records.kinds import checked, kind_of
from clonetk.records.rows import Record, located, where
from clonetk.records.schemas.results import (
    DATA_FIELDS,
    RUN_FIELDS,
    SETTING_PREFIX,
    PredictionRecord,
    SummaryFields,
    is_own_field,
)

Predictions = list[PredictionRecord]

STREAMS = {"boundary": "B", "no-boundary": "N"}
"""The streams of continual runs, each with its letter in the paper's tables."""
PREDICTION_LABELS = (*RUN_FIELDS, *DATA_FIELDS, "stream", "signature")
"""Predictions that differ in one of these are of different runs."""
OPTIONAL_LABELS = ("test_data", "train_data", "metric", "full_checkpoints")
"""Results that differ in one of these are not comparable, but may leave it unstated."""

_STREAM_LABELS = ("stream", "stream_seed", "tasks_per_group")
_RESULT_LABELS = (*RUN_FIELDS, *_STREAM_LABELS, "split", "run_signature", "dataset", "scored_by")
_SETTINGS_WITH_A_FIELD = ("model", "strategy", "memory", "seed")
_MUST_AGREE = ("n", "accuracy", "forgetting")
_LONGEST_NAME = 200  # The seed comes last in a run's name, and must not be cut off.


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


def is_grouped(record: AnyRecord) -> bool:
    """Whether tasks arrive in groups. If not, any `group` is the user's own field."""
    return bool(record.get("tasks_per_group"))


def group_name(record: AnyRecord) -> str:
    group = label_field(record, "group")
    return "untaught" if group is None else f"group {group}"


def unit_of(record: AnyRecord) -> str:
    """The name of what arrives together: the record's task, or its group of tasks."""
    return group_name(record) if is_grouped(record) else str(record.get("task"))


def largest_group(records: Iterable[AnyRecord]) -> int:
    """The most tasks that share a `group`. It is 0 unless each task has exactly one group."""
    pairs = {(record.get("task"), group_name(record)) for record in records}
    sizes = Counter(group for _, group in pairs)
    if "untaught" in sizes or len(pairs) > len({task for task, _ in pairs}):
        return 0
    return max(sizes.values(), default=0)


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


def names_a_run(field: str) -> bool:
    """Whether a field's name alone shows that it describes a run, and not one example."""
    return field in ("dataset", "system") or field.startswith(SETTING_PREFIX)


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


def _runs_with_one_label(
    rows: Predictions, join_steps: bool
) -> list[tuple[Predictions, str | None]]:
    first = rows[0]
    is_labelled = first.get("run") is not None or first.get("signature") is not None
    sizes = Counter((str(row.get("split")), row.get("step")) for row in rows)
    fits_held_out = max(sizes.values()) <= (first.get("held_out") or 0)
    if fits_held_out and (is_labelled or first.get("total_steps") is not None):
        return [(rows, None)]
    files = group_by(rows, source_of)
    pieces = [block for file in files.values() for block in _blocks(file)]
    if len(pieces) == 1:
        return [(rows, None)]
    if is_labelled or (join_steps and _separates_pieces(pieces, "step")):
        return [(run, None) for run in _joined_pieces(pieces)]
    if len(files) == 1:
        return [(piece, None) for piece in pieces]
    log.info('%s are scored apart. A "run" in common would join them.', counted(len(files), "file"))
    names = file_names(files)
    return [(piece, names[source_of(piece[0])]) for piece in pieces]


def _blocks(rows: Predictions) -> list[Predictions]:
    """One file's rows, cut where a field shows that they are of several runs."""
    for field in filter(is_own_field, {**rows[0], **rows[-1]}):
        blocks = grouped(rows, field)
        if len(blocks) > 1 and _are_runs(blocks, field, rows):
            log.info("Predictions that differ in %s are scored apart.", excerpt(field))
            return [inner for block in blocks for inner in _blocks(block)]
    return [rows]


def _are_runs(blocks: list[Predictions], field: str, rows: Predictions) -> bool:
    """Whether the rows of each value of a field are a run, and not a part of one test set.

    Runs predict the same examples, though one may lack some. Their rows may alternate, in a table
    that is sorted by example. But so does `dataset` in a mixed test set.
    """
    do_alternate = list(chain.from_iterable(blocks)) != rows
    if names_a_run(field) and not (field == "dataset" and do_alternate):
        return True
    if 2 * len(blocks) > len(rows):
        return False
    examples = [Counter((r.get("step"), *example_content(r)) for r in block) for block in blocks]
    most = max(examples, key=Counter.total)
    if len(most) == 1:
        return False
    if not all(sentence for *_, sentence in most):
        # Two parts of one test set may have the same targets, so all must agree.
        return not do_alternate and all(own == most for own in examples)
    if do_alternate:
        # So do right and wrong answers to the same examples. A run has nearly all, each once.
        return all(len(own.keys() & most.keys()) >= 0.9 * most.total() for own in examples)
    return all(2 * (own & most).total() > most.total() for own in examples)


def _joined_pieces(pieces: list[Predictions]) -> list[Predictions]:
    """Pieces of a labelled run join, unless a field is constant in each and differs."""
    # In such pieces, a constant field may describe only a step, a task or an example.
    only_by_name = min(map(len, pieces)) == 1 or any(
        _separates_pieces(pieces, field) for field in ("step", "task")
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


def _separates_pieces(pieces: list[Predictions], field: str) -> bool:
    """Whether each piece has one value of a field, and no two have the same."""
    values = [{row.get(field) for row in piece} for piece in pieces]
    return all(len(own) == 1 for own in values) and len(set().union(*values)) == len(pieces)


# Which scores, forgetting measures and factors are one run's.


class Result(SummaryFields, total=False):
    """A run's measures at one step. Users choose among them by name, with `number_field`."""

    settings: str | None  # Those in which the results differ.
    training: object  # None on one of the STREAMS; otherwise "offline", "none" or the like.
    task_orders: str  # Which orders its setup had, if the setups differ in that.
    _run_number: int
    _own_fields: Record  # The user's own fields that describe the run.
    _predictions: Any  # The `scoring.checkpoints.Run`, where the input held it.


@dataclass(eq=False)
class _RunPart:
    """Results of one run, and the `traits` that they all have besides the run's labels."""

    results: list[Result]
    traits: Record

    @property
    def source(self) -> str:
        return source_of(self.results[0])

    def agrees_with(self, other: "_RunPart") -> bool:
        return all(other.traits.get(field, value) == value for field, value in self.traits.items())

    def add(self, other: "_RunPart") -> None:
        self.results += other.results
        self.traits |= other.traits


def join_results(records: Iterable[AnyRecord], measures: Sequence[str] = ()) -> list[Result]:
    """One result for each run, step and task, such as its scores together with its forgetting.

    `measures` are fields of the user's own that hold results, and so do not describe a run.
    """
    results = [checked(located(dict(record), record), Result) for record in records]
    runs = []
    for alike in group_by(results, run_key).values():
        files = group_by(alike, source_of).values()
        parts = [part for file in files for part in _parts(file, measures)]
        is_labelled = alike[0].get("run") is not None or alike[0].get("run_signature") is not None
        runs += _joined_if_agreeing(parts) if is_labelled else _joined_in_pairs(parts)
    for number, run in enumerate(runs):
        traits = run.traits.items()
        own = {k: v for k, v in traits if is_own_field(k) and not k.startswith(SETTING_PREFIX)}
        own |= {field: run.results[0].get(field) for field in subset_fields(run.results[0])}
        for result in run.results:
            cast(Record, result).update(traits, _run_number=number, _own_fields=own)
    _add_labels(results, differing_settings(run.results[0] for run in runs))
    return _one_for_each_step(results)


def run_key(record: AnyRecord, *more: str) -> tuple[object, ...]:
    """The labels of a result's run, how it was scored, and then `more` fields."""
    scoring = record.get("usage") == "literal", record.get("case_sensitive") is True
    return (*scoring, *key_of(record, [*_RESULT_LABELS, *subset_fields(record), *more]))


def subset_fields(record: AnyRecord) -> list[str]:
    """The fields whose values chose a result's examples, if it is of only some of a run's."""
    return str(record["scored_by"]).split(",") if record.get("scored_by") else []


def _parts(file: list[Result], measures: Sequence[str]) -> list[_RunPart]:
    """One file's results with the same labels, cut by what else describes their run."""
    cells = {(kind_of(result), key_of(result, ("task", "step", "factor"))) for result in file}
    parts = [_RunPart([result], _descriptive_fields(result, measures)) for result in file]

    def key(part: _RunPart) -> str:
        # In another system's scores, a field may describe only a step or a task.
        is_of_run = part.results[0].get("signature") is not None or len(cells) < len(file)
        return repr(sorted(part.traits.items())) if is_of_run else ""

    return [
        _RunPart([part.results[0] for part in alike], constant_fields([p.traits for p in alike]))
        for alike in group_by(parts, key).values()
    ]


def _descriptive_fields(result: Result, measures: Sequence[str]) -> Record:
    """The fields, besides its labels, that describe a result's run."""
    traits = {}
    for field, value in result.items():
        if value is None or field in measures:
            continue
        if field in (*OPTIONAL_LABELS, "file", "task_order") or field.startswith(SETTING_PREFIX):
            traits[field] = value
        elif is_own_field(field) and field not in Result.__annotations__:
            # A signed result repeats only what a whole run shared. Elsewhere a number is a measure.
            is_measure = isinstance(value, int | float) and result.get("signature") is None
            if not is_measure:
                traits[field] = value
    return traits


def _joined_if_agreeing(parts: list[_RunPart]) -> list[_RunPart]:
    runs: list[_RunPart] = []
    for part in parts:
        if run := next(filter(part.agrees_with, runs), None):
            run.add(part)
        else:
            runs.append(part)
    return runs


def _joined_in_pairs(parts: list[_RunPart]) -> list[_RunPart]:
    """Without a label, scores join forgetting only where each is the other's one partner."""
    by_kinds = group_by(parts, lambda part: frozenset(map(kind_of, part.results)))
    partners = {}
    for kinds, alike in by_kinds.items():
        others = [part for own in by_kinds if own.isdisjoint(kinds) for part in by_kinds[own]]
        for part in alike:
            found = list(filter(part.agrees_with, others))
            partners[part] = [other for other in found if other.source == part.source] or found
    runs: list[_RunPart] = []
    for part in parts:
        match partners[part]:
            case [other] if other in runs and partners[other] == [part]:
                other.add(part)
            case _:
                runs.append(part)
    return runs


def _add_labels(results: list[Result], settings: list[str]) -> None:
    """Add the fields by which a table may have to tell these runs apart."""
    names = file_names(set(map(source_of, results)))
    has_literal = any(result.get("usage") == "literal" for result in results)
    for result in results:
        stream = result.get("stream")
        result["settings"] = settings_label(result, settings)
        result["training"] = None if str(stream) in STREAMS else stream or "none"
        if result.get("usage") != "literal":
            result["usage"] = "figurative" if has_literal else None
        if source := source_of(result):
            result.setdefault("file", names[source])


def _one_for_each_step(results: list[Result]) -> list[Result]:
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
            elif value is not None and _conflict(field, known[field], value):
                cause = f'two results of one run differ in "{field}" ({known[field]} and {value})'
                raise DataError(cause, 'Keep one, or give each a "run" of its own.', where(result))
    return cast(list[Result], list(cells.values()))


def _conflict(field: str, first: object, second: object) -> bool:
    """Whether one run has two values of a main measure. pandas rounds to ten decimals."""
    if field not in _MUST_AGREE and not field.endswith("_coefficient"):
        return False
    if isinstance(first, float) and isinstance(second, float):
        return not math.isclose(first, second, abs_tol=1e-9)
    return first != second
