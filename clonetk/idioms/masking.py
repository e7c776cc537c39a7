"""Masking (CLoNE, section 3.2): each figurative use becomes an example with one mask."""

import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, cast

import orjson

from clonetk.core import DataError, UsageError, counted, log
from clonetk.core.json_text import dumps, loads
from clonetk.core.settings import called_with
from clonetk.idioms.sets import (
    ANSWER,
    SENTENCE,
    example_digest,
    holds_answer,
    leaked_sentences,
    precedence,
    report_leaks,
    sentence_letters,
    set_fields,
)
from clonetk.idioms.settings import MaskArguments
from clonetk.idioms.splits import Splitter
from clonetk.idioms.uses import Use, UseReader
from clonetk.records import MASK, SPLITS
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL, ExampleRecord
from clonetk.text.tokens import WORD, segment

_OCCURRENCE_WORDS = 4, 80
_BATCH_SIZE = 64


@called_with(MaskArguments)
def mask(asked: MaskArguments) -> Iterator[ExampleRecord]:
    """Turn rows with a sentence and an idiom into examples.

    A row without a split gets `split`, or else a seeded one; `resplit` treats every row so. The
    examples wait in a temporary file until all rows are read, since each gives its idiom's counts.
    `language` is that in which idioms are located, and overrules a row's own `language`.
    """
    reader = UseReader(asked)
    uses = _of_length(reader, asked.min_words, asked.max_words)
    return _examples(_with_given_splits(uses, asked.split, asked.resplit), reader.counts, asked)


def _of_length(uses: Iterable[Use], least: int | None, most: int | None) -> Iterator[Use]:
    """The uses within the bounds. A lower bound also asks for a word beside the idiom."""
    unfit = 0
    found, others = _bounds(*_OCCURRENCE_WORDS, least, most), _bounds(0, 0, least, most)
    for use in uses:
        low, high = found if use.is_found else others
        if low or high:
            words = len(WORD.findall(segment(use.sentence)))
            start, end = use.span
            is_alone = not WORD.search(use.sentence[:start] + use.sentence[end:])
            if words < low or (low and is_alone) or 0 < high < words:
                unfit += 1
                continue
        yield use
    if unfit:
        log.info(
            "Left out %s in sentences too short or too long; see --min-words and --max-words.",
            counted(unfit, "use"),
        )


def _bounds(low: int, high: int, least: int | None, most: int | None) -> tuple[int, int]:
    """A bound that is given overrules a default, `low` or `high`, that it contradicts."""
    low = least if least is not None else min(low, most or low)
    return low, most if most is not None else high if high >= low else 0


def _with_given_splits(uses: Iterable[Use], default: str | None, resplit: bool) -> Iterator[Use]:
    """Each use with its split, or None if it is to be drawn. Predicted labels go to train."""
    held_out = moved = 0
    for use in uses:
        given = None if resplit else use.split
        split = given or default
        if use.is_predicted and given in ("dev", "test"):
            held_out += 1
            continue
        if use.is_predicted and split != "train":
            if split:
                cause = f"a label that `detect` predicted cannot be {split} data"
                fix = "Give --split train, or have the uses labelled with `clonetk sheet`."
                raise UsageError(cause, fix)
            split, moved = "train", moved + 1
        yield use if split == use.split else use._replace(split=split)
    if moved:
        log.info("Put %s with a predicted label in the train split.", counted(moved, "use"))
    if held_out:
        log.info("Left out %s with a predicted label.", counted(held_out, "held-out use"))


class _Spool:
    """Uses that wait in a temporary file, until their idioms are counted and their splits drawn.

    The figurative uses make one set and the literal ones another, so the figurative examples are
    the same whether or not the literal ones are kept. Labelled ones are likewise the same whether
    or not uses with predicted labels are added.
    """

    def __init__(self, file: IO[bytes], keep_leaks: bool) -> None:
        self._file, self._keep_leaks = file, keep_leaks
        # These have an item for each use, by its place.
        self._sentences, self._digests = array("q"), array("q")
        self._usages: list[str] = []
        self._splits: list[str] = []
        self._precedences: list[int | None] = []
        self.unsplit: Counter[str] = Counter()
        self.leaks: dict[int, str] = {}
        """The kind of each leaking use, by its place."""

    def add(self, uses: Iterator[Use]) -> None:
        while batch := list(islice(uses, _BATCH_SIZE)):
            for place, use in enumerate(batch, len(self._splits)):
                sentence, (start, end) = use.sentence, use.span
                self._sentences.append(hash(sentence_letters(sentence)))
                self._digests.append(0)
                self._usages.append(use.usage)
                self._splits.append("")
                self._precedences.append(None)
                if holds_answer(sentence[:start], sentence[start:end], sentence[end:]):
                    self.leaks[place] = ANSWER
                if use.split:
                    self._assign(place, use, use.split)
                elif self._is_kept(place):
                    self.unsplit[use.usage] += 1
            self._file.write(dumps(list(map(list, batch)), orjson.OPT_APPEND_NEWLINE, default=str))

    def draw_splits(self, test_share: float, dev_share: float, seed: int) -> None:
        """Split the figurative uses, and then the literal ones around them."""
        for wanted in (FIGURATIVE, LITERAL):
            if not self.unsplit[wanted]:
                continue
            known = (
                (use.task, use.sentence, split)
                for _, use, split in self
                if (split or use.usage == wanted) and not use.is_predicted
            )
            splitter = Splitter(known, test_share, dev_share, seed)
            for place, use, split in self:
                if use.usage == wanted and not split:
                    self._assign(place, use, splitter.split_of(use.task, use.sentence))

    def find_leaked_sentences(self) -> None:
        self.leaks |= dict.fromkeys(leaked_sentences(self._sentences, self._precedences), SENTENCE)

    def sets(self) -> dict[str, ExampleRecord]:
        """The size and name of each usage's set."""
        digests: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for place in filter(self._is_kept, range(len(self._usages))):
            digests[self._usages[place]].append(self._digests[place])
        return {usage: set_fields(digests[usage]) for usage in digests}

    def __iter__(self) -> Iterator[tuple[int, Use, str]]:
        """The place and the split of each use that is kept. The split is "" until it is drawn."""
        self._file.seek(0)
        for place, fields in enumerate(chain.from_iterable(map(loads, self._file))):
            if self._is_kept(place):
                yield place, Use._make(fields), self._splits[place]

    def _is_kept(self, place: int) -> bool:
        return self._keep_leaks or place not in self.leaks

    def _assign(self, place: int, use: Use, split: str) -> None:
        self._splits[place] = split
        self._digests[place] = example_digest(use.task, split, use.sentence, list(use.span))
        if place not in self.leaks:
            self._precedences[place] = precedence(split, use.usage, use.is_predicted)


def _examples(
    uses: Iterator[Use], counts: Counter[tuple[str, str]], asked: MaskArguments
) -> Iterator[ExampleRecord]:
    kept = (FIGURATIVE, LITERAL) if asked.keep_literal else (FIGURATIVE,)
    sizes: Counter[str] = Counter()
    usages: Counter[str] = Counter()
    tasks = set()
    with tempfile.TemporaryFile() as file:
        spool = _Spool(file, asked.keep_leaks)
        spool.add(uses)
        spool.draw_splits(asked.test_share, asked.dev_share, asked.seed)
        spool.find_leaked_sentences()
        report_leaks(Counter(spool.leaks.values()), asked.keep_leaks)
        if not (sets := spool.sets()):
            raise _no_examples(counts, kept, bool(spool.leaks))
        for place, use, split in spool:
            sizes[split] += 1
            usages[use.usage] += 1
            tasks.add(use.task)
            sentence, (start, end) = use.sentence, use.span
            example: ExampleRecord = {
                "id": use.id,
                "task": use.task,
                "split": split,
                "sentence": sentence,
                "span": [start, end],
                "target": sentence[start:end],
                "input": f"{sentence[:start]}{MASK}{sentence[end:]}",
                "figurative_uses": counts[use.task, FIGURATIVE],
                "literal_uses": counts[use.task, LITERAL],
            }
            example.update(sets[use.usage])
            if asked.keep_literal:
                example["usage"] = use.usage
            if place in spool.leaks:
                example["kept_leak"] = spool.leaks[place]
            example.update(cast(ExampleRecord, use.others))
            yield example
    shares = ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS)
    summary = f"{counted(sizes.total(), 'example')} of {counted(len(tasks), 'idiom')}: {shares}."
    if asked.keep_literal:
        summary += f" {usages[FIGURATIVE]:,} figurative, {usages[LITERAL]:,} literal."
    if spool.unsplit:
        summary += f" The split of {spool.unsplit.total():,} was drawn with seed {asked.seed}."
    log.info("%s", f"{summary} {_left_out(counts, kept)}".strip())


def _no_examples(counts: Counter[tuple[str, str]], kept: tuple[str, ...], leaks: bool) -> DataError:
    if not counts:
        return DataError("the input has no rows that can be used")
    if leaks:
        return DataError("every input holds its answer", "--keep-leaks keeps such examples.")
    if any(meaning in kept for _, meaning in counts):
        fix = "Check --min-words and --max-words, and that no held-out label is a prediction."
        return DataError("every use was left out", fix)
    fix = "--figurative names the labels to keep."
    return DataError(f"there is no {' or '.join(kept)} use. {_left_out(counts, kept)}", fix)


def _left_out(counts: Counter[tuple[str, str]], kept: tuple[str, ...]) -> str:
    meanings: Counter[str] = Counter()
    for (_, meaning), count in counts.items():
        if meaning not in kept:
            meanings[meaning if meaning == LITERAL else f"labelled {meaning}"] += count
    listed = [f"{count:,} {meaning}" for meaning, count in meanings.most_common(8)]
    if rest := meanings.total() - sum(count for _, count in meanings.most_common(8)):
        listed.append(f"{rest:,} with other labels")
    return f"Left out: {', '.join(listed)}." if listed else ""
