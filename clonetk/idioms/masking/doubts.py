"""Examples that `mask` writes, but that their author should look at."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from clonetk.core import counted, excerpt, log
from clonetk.idioms.masking.uses import Use
from clonetk.idioms.spans import Span, cuts_a_word
from clonetk.records import where

_MOST_EXTRA_WORDS = 5
_MOST_REPEATS_CHECKED = 100
_LOOSE = "%s located with many words between, first %s. A `span` column settles such rows."
_CUT = "%s began or ended inside a word, first %s. A span is [start, end) in characters, from 0."
_REPEATED = (
    "The input still holds the answer for %s, first %s. The phrase occurs twice in the sentence, "
    "so a model can copy it."
)


class Doubts:
    """Counts each kind of doubtful span, for one warning that shows the first."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._firsts: dict[str, str] = {}

    def check(self, use: Use, span: Span, row: Mapping[str, Any], number: int) -> None:
        for warning in _warnings(use, span):
            self._counts[warning] += 1
            if warning not in self._firsts:
                phrase = excerpt(use.sentence[slice(*span)])
                self._firsts[warning] = f"{where(row) or f'row {number}'}: {phrase}"

    def report(self) -> None:
        for warning, count in self._counts.items():
            log.warning(warning, counted(count, "span"), self._firsts[warning])


def _warnings(use: Use, span: Span) -> Iterator[str]:
    sentence, phrase = use.sentence, use.sentence[span[0] : span[1]]
    if use.span:
        if cuts_a_word(sentence, span):
            yield _CUT
    elif _count_words(phrase) - _count_words(use.task) > _MOST_EXTRA_WORDS:
        yield _LOOSE
    answer = phrase.lower()
    if sentence.lower().count(answer) > 1:
        context = f"{sentence[: span[0]]}\n{sentence[span[1] :]}".lower()
        if _holds(context, answer):
            yield _REPEATED


def _count_words(text: str) -> int:
    return len(re.findall(r"[^\s_-]+", text))


def _holds(text: str, phrase: str) -> bool:
    """Whether `phrase` stands in `text` as whole words."""
    start = -1
    for _ in range(_MOST_REPEATS_CHECKED):
        if (start := text.find(phrase, start + 1)) < 0:
            break
        if not cuts_a_word(text, (start, start + len(phrase))):
            return True
    return False
