"""Which runs are averaged in one row or line, and the fields that label it.

A *setup* is a model, a strategy, every setting in effect and the data. Runs of one setup that
differ in seed or in task order are its *repeats*. A setup may be run on both continual streams;
any other training (offline, or none) makes another setup.
"""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from clonetk.core import DataError, excerpt
from clonetk.records import where
from clonetk.records.grouping import differ_in, disagree_on, group_by, grouped, key_of, value_of
from clonetk.records.runs import OPTIONAL_LABELS, Result, differing_settings, order_field
from clonetk.records.schemas.results import SETTING_PREFIX

Setup = list[Result]
"""The results of a setup's repeats."""

_TRAINING = ("model", "strategy", "memory", "settings", "training", "tasks_per_group")
_METHOD = (*_TRAINING, "usage", "counts_untaught")
# A setup is labelled by all of the first fields that vary, and by the others only as needed.
_MAIN_LABELS = ("dataset", *_METHOD, "split", "held_out", "scored_by", "task")
_STEP_LABELS = ("total_steps", "step")
_NAME_LABELS = ("file", "run", "run_signature")


def setups(results: Sequence[Result], by_step: bool = False) -> tuple[list[Setup], list[str]]:
    """Group results into setups, and name the fields that label them.

    With `by_step`, a run's steps and tasks stay together.
    """
    within = ("step", "task") if by_step else ()
    shared = [field for field in (*_MAIN_LABELS, *_STEP_LABELS) if field not in within]
    own = own_fields(results)

    def key(result: Result) -> object:
        return key_of(result, shared), repr(_bare_name(result)), key_of(result["_own_fields"], own)

    groups = [
        repeats
        for alike in group_by(results, key).values()
        for comparable in grouped(alike, *_disagreeing_labels(alike))
        for repeats in _without_duplicates(comparable, within)
    ]
    return groups, _labels(groups, own, within)


def chosen_setups(
    results: Sequence[Result], fields: Sequence[str]
) -> tuple[list[Setup], list[str]]:
    """`setups` by the user's `fields`. Runs that differ only in other own fields are pooled."""
    groups, labels = grouped(results, *fields), list(fields)
    is_shown = {f"{SETTING_PREFIX}{name}" for name in differing_settings(results)} <= set(fields)
    for field in (*_MAIN_LABELS, *_STEP_LABELS, *OPTIONAL_LABELS):
        if field in _METHOD:
            is_needed = differ_in(results, field) and not (field == "settings" and is_shown)
        else:
            is_needed = any(disagree_on(group, field) for group in groups)
        if is_needed:
            groups = [part for group in groups for part in grouped(group, field)]
            labels.append(field)
    for runs in filter(None, map(_duplicates, groups)):
        differ = [f for f in (*own_fields(results), *_NAME_LABELS) if differ_in(runs, f)]
        first, second = (excerpt(run.get("run") or run.get("file")) for run in runs[:2])
        cause = f"{first} and {second} share a row, a stream, an order and a seed"
        fix = f"Add {' or '.join(differ[:3]) or 'a field that differs'} to --rows."
        raise DataError(cause, fix, where(runs[1]))
    labels += _data_labels([group[0] for group in groups], labels)
    if {"stream_seed", "task_order"}.isdisjoint(labels):
        labels += _number_orders(groups)
    return groups, list(dict.fromkeys(labels))


def own_fields(results: Iterable[Result]) -> list[str]:
    """The user's own fields that describe any of the runs."""
    return list(dict.fromkeys(field for result in results for field in result["_own_fields"]))


def label_of(record: Result, field: str) -> object:
    """A labelling field as it is shown: a model by its last name, and no memory as nothing."""
    value = value_of(record, field)
    if field == "model" and isinstance(value, str):
        return PurePath(value).name
    return None if field == "memory" and not value else value


def _bare_name(result: Result) -> object:
    """The run's name, if it gives neither a model nor a strategy."""
    is_described = result.get("model") is not None or result.get("strategy") is not None
    return None if is_described else result.get("run")


def _disagreeing_labels(results: list[Result]) -> list[str]:
    """A run that does not name its data is taken to share the only data that the others name."""
    return [field for field in OPTIONAL_LABELS if disagree_on(results, field)]


def _duplicates(group: Sequence[Result], within: Sequence[str] = ()) -> list[Result]:
    """Results with one stream and the same seeds, which are therefore not repeats."""
    for same_seed in grouped(group, "stream", "seed", *within):
        # A run that does not state its stream's seed may have had any other run's.
        all_stated = all(result.get("stream_seed") is not None for result in same_seed)
        for cell in grouped(same_seed, "stream_seed") if all_stated else [same_seed]:
            if len(cell) > 1:
                return cell
    return []


def _without_duplicates(group: list[Result], within: Sequence[str]) -> list[Setup]:
    """The group, cut by file, by name or by run until each part holds only repeats."""
    for fields in ((), ("file",), ("run", "run_signature")):
        parts = grouped(group, *fields)
        if not any(_duplicates(part, within) for part in parts):
            return parts
    return grouped(group, "_run_number")


def _labels(groups: list[Setup], own: list[str], within: Sequence[str]) -> list[str]:
    """All that makes the setups differ, and then whatever else it takes to tell them apart."""
    firsts = [group[0] for group in groups]
    stated = (f for f in ("strategy", "model", "run") if any(r.get(f) is not None for r in firsts))
    varying = [field for field in _MAIN_LABELS if field not in within and differ_in(firsts, field)]
    shown = {*varying, next(stated, None)}
    labels = [field for field in (*_MAIN_LABELS, "run") if field in shown]
    labels += [field for field in own if disagree_on(firsts, field)]
    labels += [field for field in _data_labels(firsts, labels) if field not in within]
    distinct = len(grouped(firsts, *labels))
    for field in (*_STEP_LABELS, *own, *OPTIONAL_LABELS, *_NAME_LABELS):
        if distinct == len(firsts):
            break
        is_constant = not any(differ_in(group, field) for group in groups)
        if is_constant and (more := len(grouped(firsts, *labels, field))) > distinct:
            labels, distinct = [*labels, field], more
    # A digest alone says little, so the file is shown too where it stands for one.
    has_digest = "test_data" in labels or "train_data" in labels
    results = (result for group in groups for result in group)
    if has_digest and len(grouped(firsts, "file")) == len(grouped(results, "file")) > 1:
        labels.insert(0, "file")
    if distinct < len(firsts) or any(map(_bare_name, firsts)):
        labels.append("run")
    return list(dict.fromkeys(labels + _number_orders(groups)))


def _data_labels(firsts: list[Result], labels: list[str]) -> list[str]:
    """What shows that setups had other data or were measured otherwise, unless a label does."""
    shown = [field for field in ("dataset", "split", "usage", "held_out") if field in labels]
    found = {field for alike in grouped(firsts, *shown) for field in _disagreeing_labels(alike)}
    is_early = any(first.get("total_steps") not in (None, first.get("step")) for first in firsts)
    if is_early and differ_in(firsts, "step"):
        found.add("step")
    return [field for field in (*OPTIONAL_LABELS, "step") if field in found]


def _number_orders(groups: list[Setup]) -> list[str]:
    """If the setups had unlike orders, number these in the field `task_orders`, and return it.

    An order can move a score more than a strategy does.
    """
    continual = [result for group in groups for result in group if not result["training"]]
    field, numbers = order_field(continual), dict[str, int]()
    orders: dict[tuple[str, ...], set[str]] = {}
    names: dict[int, dict[str, None]] = {}
    for place, group in enumerate(groups):
        for runs in grouped(group, "stream"):
            if not runs[0]["training"] and all(run.get(field) is not None for run in runs):
                own = {numbers.setdefault(repr(run.get(field)), len(numbers) + 1) for run in runs}
                name = " ".join(f"#{number}" for number in sorted(own))
                data = key_of(runs[0], ("stream", "tasks_per_group", "train_data"))
                orders.setdefault(data, set()).add(name)
                names.setdefault(place, {})[name] = None
    if all(len(same_data) == 1 for same_data in orders.values()):
        return []
    for place, by_stream in names.items():
        for result in groups[place]:
            result["task_orders"] = " / ".join(by_stream)
    return ["task_orders"]
