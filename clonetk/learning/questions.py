"""What `predict` and `attention` are asked about: examples, or plain lines that hold a mask."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from clonetk.core import DataError, counted, log
from clonetk.core.files import Paths, open_inputs
from clonetk.core.folders import MANIFEST
from clonetk.idioms.sets import find_leaks, kept_leaks, missing_examples
from clonetk.learning.arguments import QuestionArguments
from clonetk.models.blanks import Blank
from clonetk.records import (
    MASK,
    Record,
    Row,
    kind_of,
    parts,
    records_of,
    require,
    text_field,
    where,
)
from clonetk.records.runs import data_digest
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.records.schemas.results import AttentionMapRecord, PredictionRecord, ResultFields

_LEARNED = "learned-hashes.bin"
"""A saved run's file with a hash of each sentence that it learned, one after another."""
_HASH_BYTES = 8


def read_questions(paths: Paths) -> Iterator[Record]:
    """Records as they are, and each plain line as the `input` of one."""
    count = 0
    for source in open_inputs(paths):
        if source.is_json:
            yield from records_of(source)
            continue
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                count += 1
                yield Row({"id": str(count), "input": line.strip()}, source.name, number)


def idiom_names(idioms: Iterable[str | Record]) -> list[str]:
    """The entries of a list: text, expressions, or examples, which are named by their task."""
    names = []
    for entry in idioms:
        record = {"expression": entry} if isinstance(entry, str) else entry
        field = "task" if "task" in record else "expression"
        if field not in record:
            cause = "an entry of --idioms has neither an expression nor a task"
            raise DataError(cause, "Give one idiom a line.", where(record))
        names.append(text_field(record, field))
    if not names:
        raise DataError("the list of --idioms is empty", "Give one idiom a line.")
    return names


def is_prediction(record: Mapping[str, object]) -> bool:
    return kind_of(record) in (PredictionRecord, AttentionMapRecord)


def _blank_of(record: Record) -> Blank:
    if is_prediction(record):
        cause = "these are predictions, and this command reads examples"
        raise DataError(cause, "Give it what `clonetk mask` wrote.", where(record))
    if "span" in record or "input" not in record:
        require(record, ("sentence", "span"), ExampleRecord)
        left, _, right = parts(record)
        return Blank(left, right)
    sides = text_field(record, "input").split(MASK)
    if len(sides) != 2:
        cause = f"the text holds {MASK} {counted(len(sides) - 1, 'time')}"
        fix = "It needs exactly one. A data set goes through `clonetk mask` first."
        raise DataError(cause, fix, where(record))
    return Blank(*sides)


def questions_of(
    asked: QuestionArguments, model: Path | None
) -> tuple[list[tuple[Record, Blank]], ResultFields]:
    """The records of a split with their blanks, and the fields that identify them in results.

    Examples whose answer the `model` has seen are refused, unless `keep_leaks`.
    """
    rows, keep_leaks = list(asked.records), asked.keep_leaks
    questions = _of_split(rows, asked.split)
    chosen = [record for record, _ in questions]
    fields = ResultFields(test_data=data_digest(chosen))
    if missing := missing_examples(rows):
        fields["missing_examples"] = missing
    # A saved run is likely to have learned the input's training split.
    is_run = model is not None and (model / MANIFEST).is_file()
    examples = [record for record in (rows if is_run else chosen) if "target" in record]
    leaks = len(find_leaks(examples)) if keep_leaks else kept_leaks(examples)
    if model:
        leaks = max(leaks, count_learned(chosen, model, keep_leaks))
    if leaks:
        fields["leaks"] = leaks
    return questions, fields


def count_learned(examples: Iterable[Mapping[str, Any]], run: Path, keep_leaks: bool) -> int:
    """How many held-out examples have a sentence that the run learned. Any is refused unasked."""
    learned = _learned(run)
    held_out = (row for row in examples if "target" in row and row.get("split") != "train")
    seen = [row for row in held_out if learned and _hash(row) in learned]
    if seen and not keep_leaks:
        cause = f"the run was trained on the sentence of {counted(len(seen), 'held-out example')}"
        fix = "Give the examples with the split that it was trained on, or --keep-leaks."
        raise DataError(cause, fix, where(seen[0]))
    return len(seen)


def save_learned(folder: Path, training: Iterable[Mapping[str, Any]], start: Path) -> None:
    """Note the sentences of a run, and of the one in `start`. Leaks kept on purpose are not."""
    hashes = _learned(start) | {_hash(row) for row in training if not row.get("kept_leak")}
    (folder / _LEARNED).write_bytes(b"".join(sorted(hashes)))


def _learned(run: Path) -> set[bytes]:
    data = (run / _LEARNED).read_bytes() if (run / _LEARNED).is_file() else b""
    return {data[start : start + _HASH_BYTES] for start in range(0, len(data), _HASH_BYTES)}


def _hash(example: Mapping[str, Any]) -> bytes:
    """Of the sentence's letters and digits. Saved runs hold these, so it must never change."""
    sentence = example.get("sentence") or example["input"].replace(MASK, str(example["target"]))
    folded = unicodedata.normalize("NFKC", str(sentence)).casefold()
    letters = "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LMN")
    return hashlib.blake2b(letters.encode(), digest_size=_HASH_BYTES).digest()


def _of_split(records: Iterable[Record], split: str) -> list[tuple[Record, Blank]]:
    """The records of a split, or of "all", with their blanks. Those with no split are kept."""
    kept, others = [], Counter[str]()
    for record in records:
        blank = _blank_of(record)
        if split == "all" or record.get("split") in (split, None):
            kept.append((record, blank))
        else:
            others[str(record["split"])] += 1
    passed = ", ".join(f"{count:,} {name}" for name, count in others.items())
    if not kept:
        cause = f"there are no {split} examples" + (f", only {passed}" if others else "")
        raise DataError(cause, "Choose others with --split, such as --split all.")
    if others:
        log.info("Taking the %s split, and passing over %s.", split, passed)
    return kept
