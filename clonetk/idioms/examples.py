"""Reading examples, for the commands that only reorder or choose among them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from clonetk.core import DataError, counted, excerpt, fold, log
from clonetk.idioms.labels import FIGURATIVE, LITERAL
from clonetk.records import SPLITS, checked, kind_of, located, parts, where
from clonetk.records.schemas import results
from clonetk.records.schemas.examples import ExampleRecord

_PREDICTIONS = (results.PredictionRecord, results.AttentionMapRecord)
_RESULTS = {*_PREDICTIONS, results.ScoreRecord, results.ForgettingRecord}


def checked_examples(records: Iterable[Mapping[str, Any]]) -> list[ExampleRecord]:
    """The examples, each with a task and a split, and with a span that fits if it has one.

    An example that comes again is taken once. Spellings of a task are one task, as in `mask`.
    """
    examples: list[ExampleRecord] = []
    seen: set[tuple[object, ...]] = set()
    repeats = 0
    for record in records:
        example = checked(record, ExampleRecord, "task", "split")
        has_new_fields = not examples or example.keys() != examples[-1].keys()
        if has_new_fields and kind_of(example) in _RESULTS:
            cause = "these are a run's results, and this command reads examples"
            raise DataError(cause, "Give it what `clonetk mask` writes.", where(example))
        if example["split"] not in SPLITS:
            cause = f"the split {example['split']!r:.60} is not train, dev or test"
            raise DataError(cause, "Put `clonetk mask` before this command.", where(example))
        if "sentence" in example and "span" in example:
            parts(example)
        if example.get("id") is not None:
            key = (str(example["id"]), *map(example.get, ("task", "split", "sentence")))
            if (key := (*key, str(example.get("span")))) in seen:
                repeats += 1
                continue
            seen.add(key)
        examples.append(example)
    if not examples:
        raise DataError("there are no examples", "`clonetk mask` writes them.")
    if repeats:
        log.info("Passed over %s of an earlier example.", counted(repeats, "repeat"))
    return _with_one_name_a_task(examples)


def _with_one_name_a_task(examples: list[ExampleRecord]) -> list[ExampleRecord]:
    firsts: dict[str, str] = {}
    spellings = dict.fromkeys(example["task"] for example in examples)
    names = {task: firsts.setdefault(task_key(task), task) for task in spellings}
    if len(firsts) == len(names):
        return examples
    other = next(task for task, name in names.items() if task != name)
    log.info(
        "Tasks spelled alike are one, such as %s and %s.", excerpt(names[other]), excerpt(other)
    )
    return [cast(ExampleRecord, located({**e, "task": names[e["task"]]}, e)) for e in examples]


def task_key(name: str) -> str:
    """What the spellings of one task share."""
    return fold(name).replace("’", "'")


def usage_of(example: Mapping[str, object]) -> str:
    """FIGURATIVE or LITERAL. A user's own `usage` may hold anything."""
    return LITERAL if example.get("usage") == LITERAL else FIGURATIVE


def split_sizes(examples: Iterable[ExampleRecord], splits: Sequence[str] = SPLITS) -> str:
    """Such as "280 train, 20 dev, 150 test"."""
    sizes = Counter(example["split"] for example in examples)
    return ", ".join(f"{sizes[split]:,} {split}" for split in splits)
