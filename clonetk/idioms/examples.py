"""Reading examples, for the commands that only reorder or choose among them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from clonetk.core import DataError, log, look_alikes
from clonetk.idioms.labels import FIGURATIVE, LITERAL
from clonetk.records import SPLITS, checked, kind_of, parts, where
from clonetk.records.schemas import results
from clonetk.records.schemas.examples import ExampleRecord

_PREDICTIONS = (results.PredictionRecord, results.AttentionMapRecord)
_RESULTS = {*_PREDICTIONS, results.ScoreRecord, results.ForgettingRecord}


def checked_examples(records: Iterable[Mapping[str, Any]]) -> list[ExampleRecord]:
    """All the records, each with a task and a split, and with a span that fits if it has one."""
    examples: list[ExampleRecord] = []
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
        examples.append(example)
    if not examples:
        raise DataError("there are no examples", "`clonetk mask` writes them.")
    if twins := look_alikes(example["task"] for example in examples):
        log.warning("%s count as two tasks. `clonetk mask` would make them one.", twins)
    return examples


def usage_of(example: Mapping[str, object]) -> str:
    """FIGURATIVE or LITERAL. A user's own `usage` may hold anything."""
    return LITERAL if example.get("usage") == LITERAL else FIGURATIVE


def split_sizes(examples: Iterable[ExampleRecord], splits: Sequence[str] = SPLITS) -> str:
    """Such as "280 train, 20 dev, 150 test"."""
    sizes = Counter(example["split"] for example in examples)
    return ", ".join(f"{sizes[split]:,} {split}" for split in splits)
