"""Choosing the tasks of a continual data set (CLoNE, section 4.2 and Table 7)."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.settings import called_with
from clonetk.core.strings import normalize
from clonetk.idioms.sets import as_a_set, checked_examples, missing_by_usage, split_sizes, task_key
from clonetk.idioms.settings import SelectArguments, as_list
from clonetk.records import checked, located, require, where
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL, ExampleRecord, usage_of
from clonetk.records.schemas.results import ScoreRecord


@called_with(SelectArguments)
def select(asked: SelectArguments) -> list[ExampleRecord]:
    """The examples, in their order, of the tasks that meet every condition given.

    `scores` are the records of `evaluate(by="task")`. `where` and `task_names` apply before
    anything is counted. Each `max_` caps a task's examples in one split with a seeded sample.
    Literal uses follow their tasks. They meet no minimum, and are capped apart.
    """
    caps = {"train": asked.max_train, "dev": asked.max_dev, "test": asked.max_test}
    tasks, given = asked.tasks, checked_examples(asked.examples)
    missing = missing_by_usage(given)
    rows = _matching(_of_tasks(given, asked.task_names), asked.where)
    countable = [row for row in rows if usage_of(row) == FIGURATIVE] or rows
    sizes = Counter(row["task"] for row in countable)
    tested = Counter(row["task"] for row in countable if row["split"] == "test")
    # A task with only literal uses is never drawn, since it would add nothing to a stream.
    candidates = sorted({row["task"] for row in (rows if tasks is None else countable)})
    chosen = [
        t for t in candidates if sizes[t] >= asked.min_examples and tested[t] >= asked.min_test
    ]
    if not chosen:
        raise DataError("no task has that many examples", "Lower --min-examples or --min-test.")
    if asked.scores is not None:
        chosen = _learnable(chosen, _by_task(asked.scores, asked.allow_test_scores), asked)
    if tasks is not None:
        if tasks > len(chosen):
            cause = f"{tasks:,} tasks were asked for, but the conditions leave {len(chosen):,}"
            raise DataError(cause, "Lower --tasks, or loosen the conditions.")
        chosen = random.Random(asked.seed).sample(chosen, tasks)
    places: dict[str, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, row in enumerate(rows):
        places[row["task"]][row["split"], usage_of(row)].append(place)
    kept = []
    for task in chosen:
        for (split, _), found in places[task].items():
            # Each task has its own seed, so its sample does not depend on the other tasks.
            random.Random(f"{asked.seed} {split} {task}").shuffle(found)
            kept += found[: caps[split]]
    if not kept:
        raise DataError("the caps leave no example", "Raise --max-train or --max-test.")
    selected = as_a_set([rows[place] for place in sorted(kept)], missing)
    log.info(
        "%s: %s. Left out: %s, and %s in all.",
        counted(len(chosen), "task"),
        split_sizes(selected),
        counted(len({row["task"] for row in given}) - len(chosen), "task"),
        counted(len(given) - len(selected), "example"),
    )
    return selected


def _of_tasks(examples: list[ExampleRecord], names: Iterable[str]) -> list[ExampleRecord]:
    """The examples of these tasks, in any case and spacing; all of them if none is named."""
    wanted = {task_key(name): name for name in as_list(names)}
    if not wanted:
        return examples
    keys = {task: task_key(task) for task in {example["task"] for example in examples}}
    for key, name in wanted.items():
        if key not in keys.values():
            near = get_close_matches(name, sorted(keys), n=3)
            fix = f"The nearest are {', '.join(map(excerpt, near))}." if near else "Check --task."
            raise DataError(f"there is no task {excerpt(name)}", fix)
    return [example for example in examples if keys[example["task"]] in wanted]


def _matching(examples: list[ExampleRecord], conditions: Iterable[str]) -> list[ExampleRecord]:
    """The examples that have, for each KEY, one of the values given as KEY=VALUE."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for condition in as_list(conditions):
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


def _by_task(scores: Iterable[Mapping[str, Any]], allow_test: bool) -> dict[str, ScoreRecord]:
    found: dict[str, ScoreRecord] = {}
    for record in scores:
        require(record, ("accuracy", "n"), ScoreRecord)
        if usage_of(record) == LITERAL:
            continue
        # Scores from another system may hold anything in the fields that are not read here.
        read = {field: record.get(field) for field in ("task", "split", "accuracy", "n")}
        score = checked(located(read, record), ScoreRecord)
        if (task := score["task"]) is None:
            fix = "Make them with `clonetk evaluate --by task`."
            raise DataError("these scores are of whole runs, not of tasks", fix, where(record))
        if score["n"] is None or score["accuracy"] is None or not 0 <= score["accuracy"] <= 1:
            cause = '"accuracy" must be a number from 0 to 1, and "n" a number'
            raise DataError(cause, "Mend the record.", where(record))
        if not allow_test and fold(str(score["split"])).startswith(("test", "all")):
            cause = "these are test scores, and tasks chosen by them would score too well in a test"
            fix = "Score dev with `clonetk train --eval-split dev`, or give --allow-test-scores."
            raise DataError(cause, fix, where(record))
        if task in found:
            fix = "Give the scores of one run on one split, from `clonetk evaluate --by task`."
            raise DataError(f"{excerpt(task)} is scored more than once", fix, where(record))
        found[task] = score
    return found


def _learnable(
    tasks: list[str], scores: dict[str, ScoreRecord], asked: SelectArguments
) -> list[str]:
    min_accuracy, min_scored, best = asked.min_accuracy, asked.min_scored, asked.best
    scored = [task for task in tasks if task in scores]
    if not scored:
        raise DataError("the scores name none of these tasks", "Are they of another data set?")
    enough = [task for task in scored if (scores[task]["n"] or 0) >= min_scored]
    passed = [task for task in enough if (scores[task]["accuracy"] or 0) > min_accuracy]
    account = (
        f"{counted(len(tasks), 'task')}: {len(scored):,} scored, {len(enough):,} of them on at "
        f"least {counted(min_scored, 'example')}, and {len(passed):,} of those above {min_accuracy}"
    )
    if best is None:
        if not passed:
            fix = "Lower --min-accuracy or --min-scored, or take the best with --best N."
            raise DataError(f"no task qualifies. {account}", fix)
        log.info("%s.", account)
        return passed
    if best > len(enough):
        cause = f"the best {best:,} tasks were asked for. {account}"
        raise DataError(cause, "Lower --best or --min-scored.")
    # Of equal scores, that on more examples is the surer. After that, the names decide.
    ranked = sorted(enough, key=lambda t: (-(scores[t]["accuracy"] or 0), -(scores[t]["n"] or 0)))
    lowest = scores[ranked[best - 1]]["accuracy"]
    taken = f"Took the best {best:,}, down to an accuracy of {lowest:.3g}"
    if len(passed) < best:
        how_many = f"only {len(passed):,}" if passed else "none"
        log.warning("%s. %s, though %s passed --min-accuracy.", account, taken, how_many)
    else:
        log.info("%s. %s.", account, taken)
    return sorted(ranked[:best])
