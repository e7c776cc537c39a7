"""Uses that wait in a temporary file, until their idioms are counted and their splits drawn."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

import orjson

from clonetk.core.json_text import dumps, loads
from clonetk.idioms.labels import FIGURATIVE, LITERAL
from clonetk.idioms.masking.uses import Use
from clonetk.idioms.sets import (
    ANSWER,
    SENTENCE,
    holds_answer,
    leaked_sentences,
    precedence,
    sentence_hash,
)

_BATCH_SIZE = 64


class Spool:
    """The figurative uses make one set and the literal ones another.

    So the figurative examples are the same whether or not the literal ones are kept. Labelled ones
    are likewise the same whether or not uses with predicted labels are added.
    """

    def __init__(self, file: IO[bytes], keep_leaks: bool) -> None:
        self._file, self._keep_leaks = file, keep_leaks
        self._hashes = array("q")
        self._precedences: list[int | None] = []
        self._splits: list[str | None] = []
        self.unsplit: Counter[str] = Counter()
        self.leaks: dict[int, str] = {}
        """The kind of each leaking use, by its place."""

    def add(self, uses: Iterable[Use]) -> None:
        uses = iter(uses)
        while batch := list(islice(uses, _BATCH_SIZE)):
            for use in batch:
                sentence, (start, end), place = use.sentence, use.span or (0, 0), len(self._splits)
                self._hashes.append(sentence_hash(sentence))
                self._splits.append(None)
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
            from clonetk.idioms.splits import Splitter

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
        self.leaks |= dict.fromkeys(leaked_sentences(self._hashes, self._precedences), SENTENCE)

    def __iter__(self) -> Iterator[tuple[int, Use, str]]:
        """The place and the split of each use that is kept. The split is "" until it is drawn."""
        self._file.seek(0)
        for place, fields in enumerate(chain.from_iterable(map(loads, self._file))):
            if self._is_kept(place):
                yield place, Use._make(fields), self._splits[place] or ""

    def _is_kept(self, place: int) -> bool:
        return self._keep_leaks or place not in self.leaks

    def _assign(self, place: int, use: Use, split: str) -> None:
        self._splits[place] = split
        if place not in self.leaks:
            self._precedences[place] = precedence(split, use.usage, use.is_predicted)
