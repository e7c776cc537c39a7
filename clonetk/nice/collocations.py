"""`measure --collocates` and `--fillers`: the words near an expression, and those in its slots.

Both count pairs of a use and a word, as NLTK does, so a word in the windows of two uses counts
twice. A slot is a window of one place.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from clonetk.core import UsageError, excerpt
from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Ids, Longs, Mask, count_ids
from clonetk.corpus.index import Index
from clonetk.corpus.shards import Shard
from clonetk.corpus.tallies import Tally, pair_keys
from clonetk.nice.indexes import Search
from clonetk.nice.matching import Matches
from clonetk.nice.subcorpora import Subcorpora
from clonetk.records import Record, extended
from clonetk.records.schemas.expressions import CollocateRecord, FillerRecord
from clonetk.scoring.association import window_measures
from clonetk.text.lemmas import dictionary_form
from clonetk.text.tags import parts_of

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
        if parts.is_whole and not self._words.in_context:
            counts = self._index.word_counts
            words = self._words.of_tokens[counts > 0]
            totals = Tally.of(np.zeros_like(words), words, counts[counts > 0])
        else:
            totals = self._tally(shard["tokens"] >= FIRST_WORD for shard in self._index.shards)
        totals = totals.in_order()
        self._keys, self._totals = pair_keys(totals.lefts, totals.rights), totals.counts

    def collocates(self, matches: Matches, window: Window) -> Iterator[CollocateRecord]:
        """The words in the windows around these matches."""
        rows = self._rows(matches.first, matches.last, window)
        for row, fields in self._ranked(rows, matches.first, sum(window)):
            yield extended(
                {"collocate": row.name} | fields, CollocateRecord(collocate_count=row.total)
            )

    def fillers(self, matches: Matches) -> Iterator[FillerRecord]:
        """What stands in each slot. Only a filler of one word is given by its lemma."""
        for slot in range(matches.fillers.shape[1]):
            spans = matches.fillers[:, slot]
            first, last = np.unique(spans[spans[:, 0] >= 0], axis=0).T
            words = first[first == last]
            rows = self._rows(words, words, None)
            for part, row in self._phrase_rows(first[first < last], last[first < last]):
                rows[part].append(row)
            for row, fields in self._ranked(rows, first, 1):
                filler = {"slot": slot + 1, "filler": row.name}
                yield extended(filler | fields, FillerRecord(filler_count=row.total))

    def _ranked(
        self, rows: dict[int, list[_Row]], starts: Longs, span: int
    ) -> Iterator[tuple[_Row, Record]]:
        """Each part's rows with their measures, for the uses that start at these positions."""
        for part, uses in enumerate(self._parts.counts(starts)):
            words, label = self._parts.words[part], self._parts.label(part)
            # logDice rises with the first of these.
            rows[part].sort(key=lambda r: (-r.together / (uses + r.total), -r.together, r.name))
            for row in rows[part]:
                counts = {"count": row.together, "expression_count": uses, "corpus_words": words}
                measures = window_measures(row.together, uses, row.total, words, span)
                yield row, {**label, **counts, **measures}

    def _rows(self, first: Longs, last: Longs, window: Window | None) -> dict[int, list[_Row]]:
        """For each part, the words in the windows, or with no `window` those at `first`."""

        def times_counted(shard: Shard, start: int) -> Longs:
            tokens = shard["tokens"]
            own = (start <= first) & (first < start + len(tokens))
            if window:
                return _windows_over(tokens, first[own] - start, last[own] - start, window)
            return np.bincount(first[own] - start)

        tally = self._tally(map(times_counted, self._index.shards, self._index.shards.starts))
        totals = self._totals[np.searchsorted(self._keys, pair_keys(tally.lefts, tally.rights))]
        rows = defaultdict(list)
        for part, word, count, total in np.transpose([*tally, totals]).tolist():
            rows[part].append(_Row(self._words.names[word], count, total))
        return rows

    def _tally(self, weights: Iterable[Longs | Mask]) -> Tally:
        """How often each part has each word, given how often each token of each shard counts."""
        tallies = []
        for shard, times in enumerate(weights):
            positions = np.flatnonzero(times)
            parts = self._parts.parts_of(positions + self._index.shards.starts[shard])
            words = self._words.at(shard, positions)
            # The copy frees the room for a row at every position.
            tallies.append(
                Tally.joined([Tally.of(parts.astype(np.int32), words, times[positions])])
            )
        return Tally.of(*Tally.joined(tallies))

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


def _windows_over(tokens: Ids, first: Longs, last: Longs, window: Window) -> Longs:
    """In how many windows each token is. Punctuation takes no place, and a sentence ends a window.

    A shard's last token ends a sentence, so it also stands for what comes before the first.
    """
    times = np.zeros(len(tokens), dtype=np.int64)
    for positions, way, reach in ((first, -1, window[0]), (last, 1, window[1])):
        for _ in range(reach):
            positions = positions + way
            positions += way * (tokens[positions] == PAUSE)
            positions = positions[tokens[positions] != SENTENCE_END]
            if not len(positions):
                break
            np.add.at(times, positions, 1)
    return times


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
            if index.is_lemmatised:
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


def _lemmas_in(shard: Shard) -> list[str]:
    """The lemma of each of a shard's annotations, or "" if it has several."""
    size = len(shard.arrays.get("annotation_edges", [0])) - 1
    lemmas = (shard.value("annotation", number)[0] for number in range(size))
    return [lemma if len(parts_of(lemma)) == 1 else "" for lemma in lemmas]
