"""Uses that wait in a temporary file, until their idioms are counted and their splits drawn."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import orjson

from clonetk.core.json_text import dumps, loads
from clonetk.idioms.labels import FIGURATIVE, LITERAL
from clonetk.idioms.masking.uses import Use
from clonetk.idioms.sets import SetId

_BATCH_SIZE = 64


class Spool:
    """The figurative uses make one set and the literal ones another.

    So the figurative examples are the same whether or not the literal ones are kept.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._drawn: dict[str, list[str]] = {FIGURATIVE: [], LITERAL: []}
        self.set_ids = {FIGURATIVE: SetId(), LITERAL: SetId()}
        self.sizes: Counter[str] = Counter()
        self.unsplit: Counter[str] = Counter()

    def add(self, uses: Iterable[Use], default_split: str | None, resplit: bool) -> None:
        uses = iter(uses)
        while batch := list(islice(uses, _BATCH_SIZE)):
            waiting = []
            for name, task, sentence, span, split, others, _, usage, is_predicted in batch:
                if split := (None if resplit else split) or default_split:
                    self.set_ids[usage].add(task, split, sentence, list(span or ()))
                else:
                    self.unsplit[usage] += 1
                waiting.append((name, task, sentence, span, split, others, usage, is_predicted))
            self.sizes.update([use.usage for use in batch])
            self._file.write(dumps(waiting, orjson.OPT_APPEND_NEWLINE, default=str))

    def draw_splits(self, test_share: float, dev_share: float, seed: int) -> None:
        """Split the figurative uses, and then the literal ones around them."""
        for wanted in (FIGURATIVE, LITERAL):
            if not self.unsplit[wanted]:
                continue
            from clonetk.idioms.splits import Splitter

            known = (
                (task, sentence, split)
                for _, task, sentence, _, split, _, usage, _ in self
                if split or usage == wanted
            )
            splitter = Splitter(known, test_share, dev_share, seed)
            drawn = []
            for _, task, sentence, span, split, _, usage, _ in self:
                if usage == wanted and not split:
                    drawn.append(splitter.split_of(task, sentence))
                    self.set_ids[usage].add(task, drawn[-1], sentence, span)
            self._drawn[wanted] = drawn

    def __iter__(self) -> Iterator[list[Any]]:
        """Each use's id, task, sentence, span, split, others, usage and is_predicted."""
        self._file.seek(0)
        uses = chain.from_iterable(map(loads, self._file))
        return self._with_drawn_splits(uses) if self.unsplit else uses

    def _with_drawn_splits(self, uses: Iterable[list[Any]]) -> Iterator[list[Any]]:
        drawn = {usage: iter(splits) for usage, splits in self._drawn.items()}
        for use in uses:
            if not use[4]:
                use[4] = next(drawn[use[6]], None)
            yield use
