"""`measure --collocates` and `--fillers`: the words near an expression, and those in its slots.

Both count a two-by-two table over the words of the corpus. A word lies in a window of the
expression or not (in a slot or not), and it is the collocate or not. A word in several windows
counts once, so no cell of the table can be negative.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clonetk.core import UsageError, excerpt
from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Ids, Longs, count_ids
from clonetk.corpus.index import Index
from clonetk.corpus.shards import Shard
from clonetk.corpus.tallies import Tally, pair_keys
from clonetk.nice.indexes import Search
from clonetk.nice.matching import Matches
from clonetk.nice.subcorpora import Subcorpora
from clonetk.records import Record, extended
from clonetk.records.schemas.expressions import (
    CollocateRecord,
    FillerRecord,
)
from clonetk.scoring import association
from clonetk.scoring.association import Contingency
from clonetk.text.lemmas import dictionary_form

Window = tuple[int, int]
"""How many words count to the left of an expression, and to its right."""

DEFAULT_WINDOW = (5, 5)


class _Row(NamedTuple):
    """A collocate or filler, with its count beside the expression and in the whole part."""

    name: str
    together: int
    total: int


def parse_window(given: str | Window | None) -> Window:
    """One number stands for both sides.

    >>> parse_window("0,2"), parse_window(3)
    ((0, 2), (3, 3))
    """
    if given is None:
        return DEFAULT_WINDOW
    text = ",".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    sides = re.fullmatch(r"\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?", text)
    window = (int(sides[1]), int(sides[2] or sides[1])) if sides else (0, 0)
    if window == (0, 0):
        fix = "Give the numbers of words to the left and right, such as 5,5 or 0,1."
        raise UsageError(f"--window cannot be {excerpt(text)}", fix)
    return window


class Collocations:
    """Ranks by falling logDice, part by part. Make one for a whole list: it counts every word."""

    def __init__(self, search: Search, parts: Subcorpora) -> None:
        self._index, self._parts = search.index, parts
        self._words = WordTypes(search.index, search.language)
        totals = self._count_words().in_order()
        self._keys, self._totals = pair_keys(totals.lefts, totals.rights), totals.counts

    def collocates(self, matches: Matches, window: Window) -> Iterator[CollocateRecord]:
        """The words in the windows around these matches."""
        shards, tallies = self._index.shards, []
        for number, (start, end) in enumerate(pairwise(shards.starts)):
            own = (start <= matches.first) & (matches.first < end)
            first, last = matches.first[own] - start, matches.last[own] - start
            near = _in_windows(shards[number]["tokens"], first, last, window)
            tallies.append(self._tally(number, near))
        rows = self._rows(Tally.of(*Tally.joined(tallies)))
        for part, uses in enumerate(self._parts.counts(matches.first)):
            size = sum(row.together for row in rows[part])
            for row, fields in self._ranked(rows[part], part, uses, size):
                record = CollocateRecord(collocate_count=row.total, window_words=size)
                yield extended({"collocate": row.name} | fields, record)

    def fillers(self, matches: Matches) -> Iterator[FillerRecord]:
        """What stands in each slot. Only a filler of one word is given by its lemma."""
        for slot in range(matches.fillers.shape[1]):
            spans = matches.fillers[:, slot]
            first, last = np.unique(spans[spans[:, 0] >= 0], axis=0).T
            words = first[first == last]
            tallies = [
                self._tally(number, words[(start <= words) & (words < end)] - start)
                for number, (start, end) in enumerate(pairwise(self._index.shards.starts))
            ]
            rows = self._rows(Tally.of(*Tally.joined(tallies)))
            for part, row in self._phrase_rows(first[first < last], last[first < last]):
                rows[part].append(row)
            for part, uses in enumerate(self._parts.counts(first)):
                for row, fields in self._ranked(rows[part], part, uses, uses):
                    filler = {"slot": slot + 1, "filler": row.name}
                    yield extended(filler | fields, FillerRecord(filler_count=row.total))

    def _ranked(
        self, rows: list[_Row], part: int, uses: int, size: int
    ) -> Iterator[tuple[_Row, Record]]:
        """Each row with its measures. The windows, or the slots, have `size` places."""
        words, label = self._parts.words[part], self._parts.label(part)
        dice = {row: association.window_log_dice(row.together, uses, row.total) for row in rows}
        for row in sorted(rows, key=lambda row: (-dice[row], -row.together, row.name)):
            table = Contingency({0b11: row.together}, [size, row.total], words)
            counts = {"count": row.together, "expression_count": uses, "corpus_words": words}
            yield row, {**label, **counts, **association.measures(table), "log_dice": dice[row]}

    def _count_words(self) -> Tally:
        """How often each part has each word."""
        if self._parts.is_whole and not self._words.in_context:
            tokens = np.flatnonzero(counts := self._index.word_counts)
            words = self._words.of_tokens[tokens]
            return Tally.of(np.zeros_like(words), words, counts[tokens])
        tallies = [
            self._tally(number, np.flatnonzero(shard["tokens"] >= FIRST_WORD))
            for number, shard in enumerate(self._index.shards)
        ]
        return Tally.of(*Tally.joined(tallies))

    def _tally(self, shard: int, positions: Longs) -> Tally:
        """How often each part has each word at these positions of a shard."""
        parts = self._parts.parts_of(positions + self._index.shards.starts[shard])
        tally = Tally.of(parts.astype(np.int32), self._words.at(shard, positions))
        # The copy frees the room for a row at every position.
        return Tally.joined([tally])

    def _rows(self, tally: Tally) -> dict[int, list[_Row]]:
        totals = self._totals[np.searchsorted(self._keys, pair_keys(tally.lefts, tally.rights))]
        rows = defaultdict(list)
        for part, word, count, total in np.transpose([*tally, totals]).tolist():
            rows[part].append(_Row(self._words.names[word], count, total))
        return rows

    def _phrase_rows(self, first: Longs, last: Longs) -> Iterator[tuple[int, _Row]]:
        """The phrases that stand between these positions, each with its part."""
        index, parts = self._index, self._parts
        places = first[:, None] + np.arange((last - first).max(initial=0) + 1)
        tokens = index.tokens[np.minimum(places, last[:, None])].tolist()
        columns = parts.parts_of(first).tolist(), tokens, (last - first + 1).tolist()
        found = Counter((part, tuple(row[:size])) for part, row, size in zip(*columns, strict=True))
        phrases = list({phrase for _, phrase in found})
        if parts.is_whole:
            totals = index.counts(phrases)[:, None].tolist()
        else:
            totals = [parts.counts(index.ngrams.positions(phrase)) for phrase in phrases]
        totals_of = dict(zip(phrases, totals, strict=True))
        for (part, phrase), count in found.items():
            if part < len(parts.names):
                yield part, _Row(index.spell(phrase), count, totals_of[phrase][part])


def _in_windows(tokens: Ids, first: Longs, last: Longs, window: Window) -> Longs:
    """The positions of the words in any window. Punctuation takes no place, and a sentence ends it.

    A shard's last token ends a sentence, so it also stands for what comes before the first.
    """
    is_near = np.zeros(len(tokens), dtype=bool)
    for positions, way, reach in ((first, -1, window[0]), (last, 1, window[1])):
        for _ in range(reach):
            positions = positions + way
            positions += way * (tokens[positions] == PAUSE)
            positions = positions[tokens[positions] != SENTENCE_END]
            if not len(positions):
                break
            is_near[positions] = True
    return np.flatnonzero(is_near)


class WordTypes:
    """Numbers the words that count as one: each spelling, or with a `language` each lemma.

    A lemma is the one that the corpus gives a token `in_context`, or else the dictionary's.
    """

    def __init__(self, index: Index, language: str | None) -> None:
        self._index, self.names = index, index.vocabulary
        self.of_tokens = np.arange(len(self.names), dtype=np.int32)
        self._of_annotations: list[Ids] = []
        if language:
            self._numbers: dict[str, int] = {}
            lemmas = (w and dictionary_form(w, language) for w in self._in_usual_case(language))
            self.of_tokens = self._numbered(lemmas)
            if self._is_lemmatised():
                self._of_annotations = [self._numbered(_lemmas_in(s)) for s in index.shards]
            self.names = list(self._numbers)
        self.in_context = bool(self._of_annotations)

    def at(self, shard: int, positions: Longs) -> Ids:
        """The number of the word at each position of a shard."""
        arrays = self._index.shards[shard].arrays
        words: Ids = self.of_tokens[arrays["tokens"][positions]]
        if not self.in_context or "annotation_ids" not in arrays:
            return words
        given = self._of_annotations[shard][arrays["annotation_ids"][positions]]
        return np.where(given < 0, words, given)

    def _numbered(self, lemmas: Iterable[str]) -> Ids:
        """A lemma is spelled as the corpus spells it. An empty one has the number -1."""
        known = self._numbers
        spelled = (lemma and self._index.spellings(lemma)[0] for lemma in lemmas)
        return np.array([known.setdefault(w, len(known)) if w else -1 for w in spelled], np.int32)

    def _in_usual_case(self, language: str) -> list[str]:
        """Outside English, the dictionary tells nouns or names from other words by a capital."""
        index = self._index
        if language == "en":
            return index.vocabulary
        size = len(index.vocabulary)
        capitals = sum(count_ids(s["tokens"][s["capitals"]], size) for s in index.shards.in_turn())
        words = zip(index.vocabulary, (2 * capitals > index.word_counts).tolist(), strict=True)
        return [word.capitalize() if has_capital else word for word, has_capital in words]

    def _is_lemmatised(self) -> bool:
        """Some files only repeat each word in the column for its lemma."""
        index = self._index
        return index.is_annotated and any(
            lemma != word
            for token, word in enumerate(index.vocabulary)
            for lemma in index.lemmas_of(token)
        )


def _lemmas_in(shard: Shard) -> list[str]:
    """The lemma of each of a shard's annotations."""
    size = len(shard.arrays.get("annotation_edges", [0])) - 1
    return [shard.value("annotation", number)[0] for number in range(size)]
