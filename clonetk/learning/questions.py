"""What `predict` and `attention` are asked about: examples, or plain lines that hold a mask."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from clonetk.core import DataError, UsageError, counted, log
from clonetk.core.files import Paths, open_inputs
from clonetk.idioms.examples import usage_of
from clonetk.idioms.labels import LITERAL
from clonetk.idioms.sets import missing_examples
from clonetk.models.blanks import Blank
from clonetk.records import (
    MASK,
    SPLITS,
    Record,
    Row,
    kind_of,
    parts,
    records_of,
    require,
    text_field,
    where,
)
from clonetk.records.digests import data_digest
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.records.schemas.results import AttentionMapRecord, PredictionRecord, ResultFields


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
    records: Iterable[Record], split: str
) -> tuple[list[tuple[Record, Blank]], ResultFields]:
    """The records of a split with their blanks, and the fields that identify them in results."""
    rows = list(records)
    asked = _of_split(rows, split)
    _warn_of_literal_uses([record for record, _ in asked])
    fields = ResultFields(test_data=data_digest(record for record, _ in asked))
    if missing := missing_examples(rows):
        fields["missing_examples"] = missing
    return asked, fields


def _warn_of_literal_uses(records: list[Record]) -> None:
    literal = sum(usage_of(record) == LITERAL for record in records)
    if 0 < literal < len(records):
        log.warning(
            "The input has %s beside %s, and scores will pool them. CLoNE is defined on figurative "
            "uses; `clonetk select --where usage=figurative` keeps those.",
            counted(literal, "literal use"),
            counted(len(records) - literal, "figurative use"),
        )


def _of_split(records: Iterable[Record], split: str) -> list[tuple[Record, Blank]]:
    """The records of a split, or of "all", with their blanks. Those with no split are kept."""
    if split not in (*SPLITS, "all"):
        raise UsageError(f"--split cannot be {split}", "Give train, dev, test or all.")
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
