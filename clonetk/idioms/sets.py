"""Reading a set of examples, and checking that all of it is there and that its splits are apart.

Every example carries the `set_id` and `set_size` of the set that it was written in, so any later
step can tell that some are missing, even where several sets were joined.

An example leaks if its input still holds its answer, or if its sentence is also held out in another
split. `mask` and `stream` drop it, or under `--keep-leaks` mark it with `kept_leak`.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, cast

import regex

from clonetk.core import DataError, counted, digest, excerpt, fold, log
from clonetk.core.strings import normalize
from clonetk.records import SPLITS, checked, extended, kind_of, located, parts, where
from clonetk.records.fields import cuts_a_word
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL, ExampleRecord, usage_of
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    ForgettingRecord,
    PredictionRecord,
    ScoreRecord,
)
from clonetk.scoring.usage import has_predicted_label
from clonetk.text.tokens import normalise

SET_FIELDS = ("set_size", "set_id")
BOOKKEEPING_FIELDS = (*SET_FIELDS, "stream_seed", "stream_order", "kept_leak")
"""They say where examples came from, and have no effect on what is learned from them."""

ANSWER, SENTENCE = "answer", "sentence"
"""What a leaking example gives away: its own answer, or the sentence of a held-out example."""

_ASCII_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_PUNCTUATION = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_MOST_REPEATS_CHECKED = 100
_RESULTS = (PredictionRecord, AttentionMapRecord, ScoreRecord, ForgettingRecord)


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


def split_sizes(examples: Iterable[ExampleRecord]) -> str:
    """Such as "280 train, 20 dev, 150 test"."""
    sizes = Counter(example["split"] for example in examples)
    return ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS)


def example_digest(task: str, split: str, sentence: object, span: object) -> int:
    text = f"{task}\0{split}\0{sentence}\0{span}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=6).digest())


def set_fields(digests: Collection[int], missing: int = 0) -> ExampleRecord:
    """The size and name of the set whose examples have these digests, in whatever order."""
    # The letter keeps pandas and spreadsheets from reading the name as a number.
    return ExampleRecord(set_size=len(digests) + missing, set_id=f"s{sum(digests) % 2**48:012x}")


def as_a_set(rows: Sequence[ExampleRecord], missing: Mapping[str, int]) -> list[ExampleRecord]:
    """The rows of each usage as a new set, which still counts what its source lacked."""
    digests = defaultdict(list)
    for row in rows:
        content = row["task"], row["split"], row.get("sentence"), row.get("span")
        digests[usage_of(row)].append(example_digest(*content))
    fields = {usage: set_fields(digests[usage], missing[usage]) for usage in digests}
    return [extended(row, fields[usage_of(row)]) for row in rows]


def missing_by_usage(rows: Sequence[ExampleRecord]) -> dict[str, int]:
    return {
        usage: missing_examples(row for row in rows if usage_of(row) == usage)
        for usage in (FIGURATIVE, LITERAL)
    }


def missing_examples(records: Iterable[Mapping[str, Any]]) -> int:
    """How many examples the records' sets lack. Records that name no set count as whole."""
    found: Counter[tuple[str, int]] = Counter()
    for record in records:
        name, size = record.get("set_id"), record.get("set_size")
        # pandas writes 450 as 450.0.
        if isinstance(name, str) and isinstance(size, int | float) and size % 1 == 0:
            found[name, int(size)] += 1
    missing = sum(max(size - count, 0) for (_, size), count in found.items())
    if missing:
        log.warning(
            "The input is a part of a set: it lacks %s of its %s. Results give that number as "
            "`missing_examples`, unless `clonetk mask` makes the part a set of its own.",
            f"{missing:,}",
            counted(sum(size for _, size in found), "example"),
        )
    return missing


def holds_answer(before: str, answer: str, after: str) -> bool:
    """Whether the answer also stands in its context, as whole words in any case and spacing."""
    context = f"{before}\0{after}"
    # Most contexts lack even the answer's longest word, which is quick to see.
    word = max(answer.lower().split(" "), key=len)
    if word.isascii() and word.isalpha() and word not in context.lower():
        return False
    answer, context = (" ".join(normalise(text).split()) for text in (answer, context))
    start = -1
    for _ in range(_MOST_REPEATS_CHECKED if answer else 0):
        if (start := context.find(answer, start + 1)) < 0:
            break
        if not cuts_a_word(context, (start, start + len(answer))):
            return True
    return False


def sentence_letters(sentence: str) -> str:
    """What copies of a sentence share: their letters and digits.

    A model that has learned "Time won't tell." has seen the answer to "‘Time wo n't tell!’".
    """
    text = sentence.encode(errors="surrogatepass").translate(None, _ASCII_PUNCTUATION)
    letters = text.decode(errors="surrogatepass").lower()
    if not letters.isascii():
        # Without these marks most English is ASCII, and is spared the slow steps.
        for mark in "‘’“”—":
            letters = letters.replace(mark, "")
    if not letters.isascii():
        letters = _PUNCTUATION.sub("", normalise(normalize("NFKC", letters)).casefold())
    return letters or sentence


def sentence_digest(sentence: str) -> int:
    """What a head remembers of a sentence that it has learnt: 48 bits, which fit in a float."""
    return int(digest(sentence_letters(sentence), 12), 16)


def precedence(split: str, usage: str, is_predicted: bool) -> int:
    """Of the copies of a sentence, the highest decides in which split they may stand.

    Test comes before dev, and dev before train. Literal uses yield to figurative ones, so that
    keeping them changes no figurative example, and predicted labels yield to true ones.
    """
    tier = 0 if is_predicted else 1 if usage == LITERAL else 2
    return tier * len(SPLITS) + SPLITS.index(split)


def leaked_sentences(hashes: Sequence[int], precedences: Sequence[int | None]) -> list[int]:
    """The places of the examples whose sentence belongs to another split. None takes no part."""
    splits = len(SPLITS)
    highest = {
        key: 0 for key, rank in zip(hashes, precedences, strict=True) if (rank or 0) % splits
    }
    copies = [
        (place, key, rank)
        for place, key in enumerate(hashes)
        if key in highest and (rank := precedences[place]) is not None
    ]
    for _, key, rank in copies:
        highest[key] = max(highest[key], rank)
    return [place for place, key, rank in copies if rank % splits != highest[key] % splits]


def find_leaks(examples: Sequence[Mapping[str, Any]]) -> dict[int, str]:
    """The place of each leaking example, with ANSWER or SENTENCE."""
    leaks = {}
    hashes, precedences = [0] * len(examples), list[int | None]([None] * len(examples))
    for place, row in enumerate(examples):
        if not isinstance(row.get("sentence"), str):
            continue
        if row.get("span") and holds_answer(*parts(row)):
            leaks[place] = ANSWER
        elif row.get("split") in SPLITS:
            hashes[place] = hash(sentence_letters(row["sentence"]))
            precedences[place] = precedence(row["split"], usage_of(row), has_predicted_label(row))
    return leaks | dict.fromkeys(leaked_sentences(hashes, precedences), SENTENCE)


def is_predicted_and_held_out(example: Mapping[str, Any]) -> bool:
    return example.get("split") in ("dev", "test") and has_predicted_label(example)


def kept_leaks(examples: Iterable[Mapping[str, Any]]) -> int:
    """How many examples leak, for a command that learns, scores or publishes them as they are.

    A leak that `--keep-leaks` did not keep is refused, and so is a held-out predicted label.
    """
    rows = list(examples)
    if predicted := next(filter(is_predicted_and_held_out, rows), None):
        cause = f"the label of this {predicted['split']} example is only a prediction of `detect`"
        raise DataError(cause, "`clonetk mask` leaves such examples out.", where(predicted))
    leaks = find_leaks(rows)
    if unasked := {
        place: kind for place, kind in leaks.items() if not rows[place].get("kept_leak")
    }:
        cause = f"the data has {_described_leaks(Counter(unasked.values()))}"
        fix = "`clonetk mask` and `clonetk stream` drop these, or keep them with --keep-leaks."
        raise DataError(cause, fix, where(rows[min(unasked)]))
    return len(leaks)


def report_leaks(kinds: Counter[str], are_kept: bool) -> None:
    if kinds and are_kept:
        log.info("Kept %s. Each has the field `kept_leak`.", _described_leaks(kinds))
    elif kinds:
        log.info("Dropped %s. --keep-leaks keeps them.", _described_leaks(kinds))


def _described_leaks(kinds: Counter[str]) -> str:
    faults = {SENTENCE: "sentence is held out in another split", ANSWER: "input holds the answer"}
    return ", and ".join(
        f"{counted(kinds[kind], 'example')} whose {fault}"
        for kind, fault in faults.items()
        if kinds[kind]
    )
