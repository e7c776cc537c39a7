"""Masking (CLoNE, section 3.2): each figurative use becomes an example with one mask."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, log, track
from clonetk.idioms.columns import Columns
from clonetk.idioms.labels import FIGURATIVE, LITERAL, Labels
from clonetk.idioms.masking.doubts import Doubts
from clonetk.idioms.masking.label_columns import with_unlabelled_columns
from clonetk.idioms.masking.spool import Spool
from clonetk.idioms.masking.uses import Use, UseReader
from clonetk.idioms.spans import Span
from clonetk.records import MASK, SPLITS, BadRows, kind_of, reject, require, where
from clonetk.records.schemas.association import AssociationRecord
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.records.schemas.expressions import ExpressionRecord, MeasureRecord, OccurrenceRecord
from clonetk.text.patterns.locators import locator_named

_EXPRESSION_KINDS = (ExpressionRecord, MeasureRecord, AssociationRecord)


def mask(
    rows: Iterable[Mapping[str, Any]],
    *,
    columns: Columns | None = None,
    figurative: Iterable[str] = (),
    literal: Iterable[str] = (),
    keep_literal: bool = False,
    locator: str = "rules",
    language: str | None = None,
    split: str | None = None,
    resplit: bool = False,
    test_share: float = 0.1,
    dev_share: float = 0.1,
    seed: int = 0,
    bad: BadRows | None = None,
) -> Iterator[ExampleRecord]:
    """Turn rows with a sentence and an idiom into examples.

    A row without a split gets `split`, or else a seeded one; `resplit` treats every row so. The
    examples wait in a temporary file until all rows are read, since each gives its idiom's counts.
    `language` is that in which idioms are located, and overrules a row's own `language`.
    `keep_literal` also writes the literal uses, and gives every example its `usage`.
    """
    if split not in (None, *SPLITS):
        raise UsageError(f"the split {excerpt(split)} is not train, dev or test")
    if min(test_share, dev_share) < 0 or not test_share + dev_share < 1:
        raise UsageError("--test-share and --dev-share must leave a share to train on")
    columns, labels = columns or Columns(), Labels(figurative, literal)
    locate = _locating(locator, language)
    counts: Counter[tuple[str, str]] = Counter()
    inspected = with_unlabelled_columns(track(rows, "Masking"), columns, labels)
    uses = _located_uses(inspected, UseReader(columns, labels, keep_literal), locate, counts, bad)
    return _examples(uses, counts, keep_literal, split, resplit, (test_share, dev_share, seed))


def _located_uses(
    rows: Iterable[tuple[Mapping[str, Any], tuple[str, ...]]],
    reader: UseReader,
    locate: Callable[[Use], Span],
    counts: Counter[tuple[str, str]],
    bad: BadRows | None,
) -> Iterator[Use]:
    """The uses, each with a span. `counts` gathers how often each task has each label."""
    doubts = Doubts()
    for number, (row, not_labels) in enumerate(rows, 1):
        if number == 1 and "rank" in row and kind_of(row) in _EXPRESSION_KINDS:
            require(row, ("sentence",), OccurrenceRecord)
        try:
            task, meaning, use = reader.read(row, number, not_labels)
            span = None if use is None else use.span or locate(use)
        except DataError as error:
            reject(bad, DataError(error.cause, error.fix, where(row) or f"row {number}"), row)
            continue
        counts[task, meaning] += 1
        if use and span:
            doubts.check(use, span, row, number)
            yield use if use.span else use._replace(span=span)
    doubts.report()
    reader.report_assumptions()


def _locating(locator: str, language: str | None) -> Callable[[Use], Span]:
    """What finds a use's idiom: in `language`, or else first in the row's own."""
    if language is not None:
        from clonetk.text.languages import language_code

        language = language_code(language)
    locate = locator_named(locator, language)

    def span_of(use: Use) -> Span:
        span = None
        # The nltk locator knows only English, whatever the row says.
        if language is None and use.language not in (None, "en") and locator != "nltk":
            span = locator_named(locator, use.language)(use.sentence, use.task)
        if span := span or locate(use.sentence, use.task):
            return span
        cause = f"{excerpt(use.task)} was not found in {excerpt(use.sentence, 200)}"
        fix = "Check the idiom and --language, or give its place in a `span` column."
        raise DataError(cause, fix)

    return span_of


def _examples(
    uses: Iterable[Use],
    counts: Counter[tuple[str, str]],
    keep_literal: bool,
    default_split: str | None,
    resplit: bool,
    splitting: tuple[float, float, int],
) -> Iterator[ExampleRecord]:
    kept = (FIGURATIVE, LITERAL) if keep_literal else (FIGURATIVE,)
    sizes: Counter[str] = Counter()
    predicted_held_out = 0
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        spool.add(uses, default_split, resplit)
        if not counts:
            raise DataError("the input has no rows that can be used")
        if not spool.sizes:
            fix = "--figurative names the labels to keep."
            raise DataError(f"there is no {' or '.join(kept)} use. {_left_out(counts, kept)}", fix)
        spool.draw_splits(*splitting)
        sets = {usage: (size, str(spool.set_ids[usage])) for usage, size in spool.sizes.items()}
        for name, task, sentence, (start, end), split, others, usage, is_predicted in spool:
            sizes[split] += 1
            if is_predicted and split != "train":
                predicted_held_out += 1
            set_size, set_id = sets[usage]
            example: ExampleRecord = {
                "id": name,
                "task": task,
                "split": split,
                "sentence": sentence,
                "span": [start, end],
                "target": sentence[start:end],
                "input": f"{sentence[:start]}{MASK}{sentence[end:]}",
                "figurative_uses": counts[task, FIGURATIVE],
                "literal_uses": counts[task, LITERAL],
                "set_size": set_size,
                "set_id": set_id,
            }
            if keep_literal:
                example["usage"] = usage
            example.update(others)
            yield example
    if predicted_held_out:
        log.warning(
            "The label of %s is only a prediction, so scores on them are not scores on labelled "
            "data. --split train keeps harvested text for training alone.",
            counted(predicted_held_out, "held-out example"),
        )
    tasks = len({task for task, meaning in counts if meaning in kept})
    shares = ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS)
    summary = f"{counted(sizes.total(), 'example')} of {counted(tasks, 'idiom')}: {shares}."
    if keep_literal:
        summary += f" {spool.sizes[FIGURATIVE]:,} figurative, {spool.sizes[LITERAL]:,} literal."
    if spool.unsplit:
        summary += f" The split of {spool.unsplit.total():,} was drawn with seed {splitting[2]}."
    log.info("%s", f"{summary} {_left_out(counts, kept)}".strip())


def _left_out(counts: Counter[tuple[str, str]], kept: tuple[str, ...]) -> str:
    meanings: Counter[str] = Counter()
    for (_, meaning), count in counts.items():
        if meaning not in kept:
            meanings[meaning if meaning == LITERAL else f"labelled {meaning}"] += count
    listed = [f"{count:,} {meaning}" for meaning, count in meanings.most_common(8)]
    if rest := meanings.total() - sum(count for _, count in meanings.most_common(8)):
        listed.append(f"{rest:,} with other labels")
    return f"Left out: {', '.join(listed)}." if listed else ""
