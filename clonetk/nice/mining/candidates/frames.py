"""Frames with a slot: "take X for granted", where a verb keeps its distance, and "from X to X"."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Ids, Mask
from clonetk.nice.mining.candidates.mined_text import MinedText
from clonetk.nice.mining.candidates.table import Phrase
from clonetk.nice.mining.text import TextShard
from clonetk.text.closed_classes import WordClass

LEAST_FILLERS = 3
_LONGEST_FILLER = 3
_LEAST_SHARE_OF_TAIL = 0.25
_LEAST_SHARE_OF_PREPOSITION = 0.001


def verb_before(text: MinedText, tail: Phrase, infinitives: Mapping[int, str]) -> str | None:
    """The verb that stands a few words before a quarter or more of a phrase's uses, if any does."""
    starts = text.ngrams.positions(tail)
    windows = text.index.tokens[np.maximum(starts[:, None] - np.arange(1, _LONGEST_FILLER + 2), 0)]
    fillers: defaultdict[str, Counter[Phrase]] = defaultdict(Counter)
    for before in windows.tolist():
        for gap, word in enumerate(before):
            if word < FIRST_WORD:
                break
            if text.classes[word] == WordClass.VERB:
                if gap:
                    fillers[infinitives[word]][tuple(before[:gap])] += 1
                break
    least = max(text.min_count, _LEAST_SHARE_OF_TAIL * len(starts))
    varied = {verb: own.total() for verb, own in fillers.items() if len(own) >= LEAST_FILLERS}
    return max(
        (verb for verb in varied if varied[verb] >= least), key=varied.__getitem__, default=None
    )


def repeating_frames(text: MinedText) -> Iterator[str]:
    """Frames with the same word on both sides of a preposition, and perhaps another before."""
    vocabulary = text.index.vocabulary
    classes = np.array(text.classes)
    is_preposition = classes == WordClass.PREPOSITION
    is_filler = np.isin(classes, (WordClass.OPEN, WordClass.VERB, WordClass.ADVERB))
    is_filler[:FIRST_WORD] = False
    fillers: defaultdict[tuple[int, int | None], Counter[int]] = defaultdict(Counter)
    found = text.map(partial(_repetitions, is_filler, is_preposition), "finding frames")
    for before, word, middle in chain.from_iterable(rows.tolist() for rows in found):
        fillers[middle, before if is_preposition[before] else None][word] += 1
    uses: Counter[int] = Counter()
    for (middle, _), own in fillers.items():
        uses[middle] += own.total()
    for (middle, before), own in fillers.items():
        # Any common word now and then has one word on both sides by chance.
        by_chance = _LEAST_SHARE_OF_PREPOSITION * text.word_counts[middle]
        least = max(text.min_count, by_chance, uses[middle] / 2)
        if own.total() >= least and len(own) >= LEAST_FILLERS:
            frame = f"X {vocabulary[middle]} X"
            yield frame if before is None else f"{vocabulary[before]} {frame}"


def _repetitions(is_filler: Mask, is_preposition: Mask, shard: TextShard) -> Ids:
    """Rows of a token, a word after it, and a preposition after which that word comes again."""
    tokens = shard.tokens()
    starts = np.flatnonzero(tokens[:-2] == tokens[2:])
    starts = starts[is_filler[tokens[starts]] & is_preposition[tokens[starts + 1]]]
    rows: Ids = tokens[starts[:, None] + np.arange(-1, 2)]
    return rows
