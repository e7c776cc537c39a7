"""`measure`: how often expressions occur, and how strongly their words belong together.

The corpus is divided into the parts that `--by` asks for (`Subcorpora`). In each part, the
contingency table of an expression's words is counted (`TableCounter`). The formulas over that
table are in `scoring/association.py`. `--collocates` and `--fillers` are in `collocations.py`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from clonetk.core import counted, log, signature, track
from clonetk.core.settings import called_with
from clonetk.corpus.arrays import FIRST_WORD, Ids, Longs, compiled
from clonetk.corpus.index import Index
from clonetk.nice.collocations import Collocations, Window, parse_window
from clonetk.nice.expressions import Entry, expression_id, first_few
from clonetk.nice.indexes import Search, reading_settings, without_stale_measures
from clonetk.nice.matching.sequences import FixedWord
from clonetk.nice.settings import MeasureArguments
from clonetk.nice.subcorpora import Subcorpora
from clonetk.records import Record, extended
from clonetk.records.schemas.expressions import (
    ASSOCIATION_FIELDS,
    AssociationRecord,
    Dropped,
    ExpressionRecord,
    without,
)
from clonetk.scoring import association
from clonetk.scoring.association import Contingency

_MOST_WORDS = 63
"""A cell has a bit for each word."""

_UNMEASURED = AssociationRecord(
    mi=None, t_score=None, log_likelihood=None, log_dice=None, delta_p_left=None, delta_p_right=None
)


@called_with(MeasureArguments)
def measure(asked: MeasureArguments) -> Iterator[AssociationRecord]:
    """Each expression with its frequency and association measures, in the order given.

    `by` is a key of the corpus's metadata, and gives a record for each expression and part.
    `collocates` gives one for each word in a `window` such as (5, 5), and `fillers` for what
    fills each slot. With no `corpus`, the folder `index` is used, or else the index that the
    records name.
    """
    window = parse_window(asked.window) if asked.collocates else None
    search = Search(asked, "measure")
    parts = Subcorpora(search.index, asked.by, search.kept, asked.bin)
    stamp = signature(
        **reading_settings(search.index, asked),
        **search.matching_settings(),
        by=asked.by,
        bin=asked.bin,
        window=window and f"{window[0]},{window[1]}",
    )
    if asked.collocates or asked.fillers:
        yield from _collocate_records(search, parts, window, stamp)
    else:
        yield from _expression_records(search, parts, asked.by, stamp)


def _expression_records(
    search: Search, parts: Subcorpora, by: str | None, stamp: str
) -> Iterator[AssociationRecord]:
    stored, given, strictness = search.index, search.entries, search.strictness
    counter = TableCounter(stored, parts)
    is_plain_count = strictness == "exact" and by is None and search.kept is None
    words = sum(parts.words)
    missing: list[ExpressionRecord] = []
    unmeasured: list[ExpressionRecord] = []
    for entry in track(given, "measuring"):
        starts = search.matcher.matches(entry).first
        frequencies = parts.frequencies(starts)
        counts = [frequency["count"] for frequency in frequencies]
        total = sum(counts)
        tables = _tables(search.matcher.places(entry), counts, counter) if total else None
        if not total:
            missing.append(entry.record)
        elif tables is None:
            unmeasured.append(entry.record)
        fields = _fields_to_copy(
            entry, without_stale_measures(entry.record, stored, is_plain_count)
        )
        if entry.record.get("index") == str(stored.folder):
            fields["index"] = str(stored.folder)
        for part, (count, size) in enumerate(zip(counts, parts.words, strict=True)):
            record = extended(fields, frequencies[part])
            record |= association.measures(tables[part]) if tables and count else _UNMEASURED
            if by is not None:
                record |= _keyness(count, size, total - count, words - size)
            record["signature"] = stamp
            yield record
    divided = "" if by is None else f" and {counted(len(parts.names), 'part')}"
    log.info(
        "Measured %s in %s%s.", counted(len(given), "expression"), counted(words, "word"), divided
    )
    if missing:
        found = counted(len(missing), "expression")
        log.warning(
            "The count is 0 and the measures are null for %s: %s", found, first_few(missing)
        )
    if unmeasured:
        log.warning(
            "Association needs two or more words in fixed places (no slot, choice or --loose), "
            "so it is null for %s: %s",
            counted(len(unmeasured), "expression"),
            first_few(unmeasured),
        )


def _collocate_records(
    search: Search, parts: Subcorpora, window: Window | None, stamp: str
) -> Iterator[AssociationRecord]:
    """Each expression's collocates, or with no `window` its fillers."""
    noun = "collocate" if window else "filler"
    near = Collocations(search, parts)
    missing: list[ExpressionRecord] = []
    written = 0
    for entry in track(search.entries, f"counting {noun}s"):
        matches, before = search.matcher.matches(entry), written
        fields = _fields_to_copy(entry, without_stale_measures(entry.record, search.index, False))
        fields = without(fields, Dropped.BY_FIND)
        for record in near.collocates(matches, window) if window else near.fillers(matches):
            written += 1
            yield extended({**fields, **record}, AssociationRecord(signature=stamp))
        if written == before:
            missing.append(entry.record)
    log.info("Wrote %s.", counted(written, noun))
    if missing:
        why = "" if window else ' (they need a use, and a slot as in "by X")'
        none = counted(len(missing), "expression")
        log.warning("Found no %ss for %s%s: %s", noun, none, why, first_few(missing))


def _tables(
    places: list[FixedWord], counts: list[int], counter: "TableCounter"
) -> list[Contingency] | None:
    """The table in each part, provided that the words in their places make all the matches."""
    if not all(place.ids for place in places) or not 2 <= sum(map(_is_word, places)) <= _MOST_WORDS:
        return None
    tables = counter.tables(places)
    return tables if [table.observed for table in tables] == counts else None


def _fields_to_copy(entry: Entry, record: Record) -> Record:
    """The fields that go on, with the signature of those that another command measured."""
    if entry.record.keys() & {"span", "offsets", "collocate", "filler"}:
        # The record is about one use of the expression, or one word that goes with it.
        return {"id": expression_id(entry.key), "expression": record["expression"]}
    fields = dict(record)
    earlier = fields.pop("signature", None)
    if "per_million" in entry.record:
        return {name: value for name, value in fields.items() if name not in ASSOCIATION_FIELDS}
    if earlier is not None:
        fields.setdefault("mining_signature", earlier)
    return fields


def _keyness(count: int, words: int, other_count: int, other_words: int) -> AssociationRecord:
    if not (words and other_words and count + other_count):
        return AssociationRecord(keyness=None, log_ratio=None)
    ratio = association.log_ratio(count, words, other_count, other_words)
    return AssociationRecord(
        keyness=association.keyness(count, words, other_count, other_words),
        # Beside a count of 0, a ratio of 0 only says that that side is too small to tell.
        log_ratio=ratio if ratio or (count and other_count) else None,
    )


def _is_word(place: FixedWord) -> bool:
    return all(token >= FIRST_WORD for token in place.ids)


class TableCounter:
    """Makes contingency tables. Make one for a whole list, since it keeps each word's counts."""

    def __init__(self, index: Index, subcorpora: Subcorpora) -> None:
        self._index, self._subcorpora = index, subcorpora
        self._word_counts: dict[FixedWord, list[int]] = {}
        # For each token id, the words that it may be, as a cell. It is all 0 between calls.
        self._bits = np.zeros(len(index.vocabulary), dtype=np.int64)

    def tables(self, places: Sequence[FixedWord]) -> list[Contingency]:
        """The table in each part. One pass over the words' own positions serves all parts."""
        counts = [self._counts(place) for place in places if _is_word(place)]
        starts, cells = self._joint_windows(places, [sum(each) for each in counts])
        distinct, numbers = np.unique(cells, return_inverse=True)
        keys = self._subcorpora.parts_of(starts) * len(distinct) + numbers
        joint: dict[int, dict[int, int]] = {}
        for key, count in np.transpose(np.unique(keys, return_counts=True)).tolist():
            part, number = divmod(key, len(distinct))
            joint.setdefault(part, {})[int(distinct[number])] = count
        return [
            Contingency(joint.get(part, {}), [each[part] for each in counts], words)
            for part, words in enumerate(self._subcorpora.words)
        ]

    def _joint_windows(self, places: Sequence[FixedWord], counts: list[int]) -> tuple[Longs, Longs]:
        """A position in each window that has two words or more in place, and the window's cell."""
        offsets = [offset for offset, place in enumerate(places) if _is_word(place)]
        marks = np.array([-1 if _is_word(place) else min(place.ids) for place in places])
        bits = np.zeros(len(places), dtype=np.int64)
        for number, offset in enumerate(offsets):
            bits[offset] = 1 << number
            self._bits[list(places[offset].ids)] |= bits[offset]
        found, done = [], 0
        # Each such window has a word other than the commonest, whose positions are never read.
        for _, offset in sorted(zip(counts, offsets, strict=True))[:-1]:
            for tokens, start, anchors in self._positions(places[offset]):
                windows = _windows(tokens, anchors, offset, marks, bits, self._bits, done)
                windows[0] += start
                found.append(_checked(windows, places, offset, bits))
            done |= int(bits[offset])
        for place in places:
            self._bits[list(place.ids)] = 0
        starts, cells = np.concatenate(found, axis=1)
        return starts, cells

    def _counts(self, word: FixedWord) -> list[int]:
        if word not in self._word_counts:
            in_shards = (own.astype(np.int64) + start for _, start, own in self._positions(word))
            kept = (own[word.check(own)] if word.check else own for own in in_shards)
            counts = map(self._subcorpora.counts, kept)
            self._word_counts[word] = list(map(sum, zip(*counts, strict=True)))
        return self._word_counts[word]

    def _positions(self, word: FixedWord) -> Iterator[tuple[Ids, int, Ids]]:
        """Each shard's tokens, its first position, and where in it the word stands."""
        shards = self._index.shards
        for shard, start in zip(shards, shards.starts, strict=False):
            postings = list(map(shard.ngrams.postings_of, word.ids))
            yield shard["tokens"], start, np.concatenate(postings)


def _checked(windows: Longs, places: Sequence[FixedWord], offset: int, bits: Longs) -> Longs:
    """The windows that still have two words without the tokens that only look like one."""
    anchors, cells = windows
    for at, place in enumerate(places):
        if place.check:
            rows = np.flatnonzero(cells & bits[at])
            cells[rows[~place.check(anchors[rows] + at - offset)]] -= bits[at]
    return windows[:, (cells & (cells - 1)) != 0]


@compiled
def _windows(
    tokens: Ids, anchors: Ids, offset: int, marks: Longs, bits: Longs, token_bits: Longs, done: int
) -> NDArray[np.int64]:
    """The anchors whose window has another word in place and no word of `done`, over their cells.

    An anchor stands at `offset` in its window. `marks` has the punctuation that the expression
    has at each offset, or -1 for a word. A window stops where the text's punctuation differs.
    """
    found = np.empty((2, len(anchors)), dtype=np.int64)
    size = 0
    for anchor in anchors:
        cell = bits[offset]
        for step in (-1, 1):
            at, position = offset + step, anchor + step
            while 0 <= at < len(marks) and 0 <= position < len(tokens):
                token = tokens[position]
                if marks[at] != (token if token < FIRST_WORD else -1):
                    break
                cell |= token_bits[token] & bits[at]
                at, position = at + step, position + step
        if cell != bits[offset] and not cell & done:
            found[0, size], found[1, size] = anchor, cell
            size += 1
    return found[:, :size]
