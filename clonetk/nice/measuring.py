"""`measure`: how often expressions occur, and how strongly their words belong together.

The corpus is divided into the parts that `--by` asks for (`Subcorpora`). In each part, the
contingency table of an expression's words is counted (`TableCounter`). The formulas over that
table are in `scoring/association.py`.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from clonetk.core import DataError, counted, excerpt, fold, log, signature, track
from clonetk.core.settings import called_with
from clonetk.corpus.arrays import FIRST_WORD, Ids, Longs, Mask, compiled
from clonetk.corpus.index import Index, Stretches
from clonetk.corpus.metadata import FILE
from clonetk.nice.expressions import Entry, expression_id, first_few
from clonetk.nice.indexes import Search, reading_settings
from clonetk.nice.matching.sequences import Fixed
from clonetk.nice.provenance import without_stale_measures
from clonetk.nice.settings import MeasureArguments
from clonetk.records import Record, extended
from clonetk.records.schemas.expressions import (
    ASSOCIATION_FIELDS,
    AssociationRecord,
    ExpressionRecord,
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
    With no `corpus`, the folder `index` is used, or else the index that the records name.
    """
    search = Search(asked, "measure")
    stored, given, strictness, by = search.index, search.entries, search.strictness, asked.by
    parts = Subcorpora(stored, by, search.kept)
    counter = TableCounter(stored, parts)
    stamp = signature(**reading_settings(stored, asked), **search.matching_settings(), by=by)
    is_plain_count = strictness == "exact" and by is None and search.kept is None
    words = sum(parts.words)
    missing: list[ExpressionRecord] = []
    unmeasured: list[ExpressionRecord] = []
    for entry in track(given, "measuring"):
        starts = search.matcher.matches(entry).first
        counts, documents = parts.counts(starts), parts.document_counts(starts)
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
            record = extended(fields, AssociationRecord())
            if by is not None:
                record["subcorpus"] = parts.names[part]
            record |= AssociationRecord(
                count=count,
                per_million=1e6 * count / size if size else None,
                documents=documents[part],
                corpus_words=size,
            )
            record |= _association(tables[part]) if tables and count else _UNMEASURED
            if by is not None:
                record |= _keyness(count, size, total - count, words - size)
            record["signature"] = stamp
            yield record
    divided = "" if by is None else f" and {counted(len(parts.names), 'part')}"
    log.info(
        "Measured %s in %s%s.", counted(len(given), "expression"), counted(words, "word"), divided
    )
    _report_nulls(missing, unmeasured)


def _tables(
    places: list[Fixed], counts: list[int], counter: "TableCounter"
) -> list[Contingency] | None:
    """The table in each part, provided that the words in their places make all the matches."""
    if not all(place.ids for place in places) or not 2 <= sum(map(_is_word, places)) <= _MOST_WORDS:
        return None
    tables = counter.tables(places)
    return tables if [table.observed for table in tables] == counts else None


def _fields_to_copy(entry: Entry, record: Record) -> Record:
    """The fields that go on, with the signature of those that another command measured."""
    if "span" in record or "offsets" in record:
        # The record is about one use of the expression.
        return {"id": expression_id(entry.key), "expression": record["expression"]}
    fields = dict(record)
    earlier = fields.pop("signature", None)
    if "per_million" in entry.record:
        return {name: value for name, value in fields.items() if name not in ASSOCIATION_FIELDS}
    if earlier is not None:
        fields.setdefault("mining_signature", earlier)
    return fields


def _association(table: Contingency) -> AssociationRecord:
    return AssociationRecord(
        mi=association.mutual_information(table),
        t_score=association.t_score(table),
        log_likelihood=association.log_likelihood(table),
        log_dice=association.log_dice(table),
        delta_p_left=association.delta_p(table, 0),
        delta_p_right=association.delta_p(table, len(table.word_counts) - 1),
    )


def _keyness(count: int, words: int, other_count: int, other_words: int) -> AssociationRecord:
    if not (words and other_words and count + other_count):
        return AssociationRecord(keyness=None, log_ratio=None)
    ratio = association.log_ratio(count, words, other_count, other_words)
    return AssociationRecord(
        keyness=association.keyness(count, words, other_count, other_words),
        # Beside a count of 0, a ratio of 0 only says that that side is too small to tell.
        log_ratio=ratio if ratio or (count and other_count) else None,
    )


def _report_nulls(missing: list[ExpressionRecord], unmeasured: list[ExpressionRecord]) -> None:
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


class Subcorpora:
    """The stretches that share a value of `key`, or with no key all of them as one part.

    Parts are numbered in the order of `names`, where None is the part that lacks the key. The
    stretches that `kept` leaves out have the next number, and are counted nowhere.
    """

    def __init__(self, index: Index, key: str | None, kept: Mask | None) -> None:
        self._stretches = stretches = index.stretches
        chosen = np.arange(len(stretches)) if kept is None else np.flatnonzero(kept)
        self.names: list[str | None] = [None]
        numbers = [0] * len(chosen)
        if key is not None:
            self.names, numbers = _divided(stretches, key, chosen.tolist())
        self._parts = np.full(len(stretches), len(self.names), dtype=np.int64)
        self._parts[chosen] = numbers
        words = np.bincount(self._parts, stretches.words, len(self.names))
        self.words: list[int] = words[: len(self.names)].astype(np.int64).tolist()

    def parts_of(self, positions: Longs) -> Longs:
        """The part in which each token stands."""
        return self._parts[self._stretches.of(positions)]

    def counts(self, positions: Longs) -> list[int]:
        """How many of these tokens each part has."""
        return self._tally(self.parts_of(positions))

    def document_counts(self, positions: Longs) -> list[int]:
        """In how many documents each part has any of these tokens."""
        found, parts = self._stretches.of(positions), len(self.names) + 1
        pairs = np.unique(self._stretches.documents[found] * parts + self._parts[found])
        return self._tally(pairs % parts)

    def _tally(self, parts: Longs) -> list[int]:
        return list(np.bincount(parts, minlength=len(self.names))[: len(self.names)].tolist())


def _divided(
    stretches: Stretches, key: str, chosen: list[int]
) -> tuple[list[str | None], list[int]]:
    """The parts' names in sorted order, and each stretch's part. Case does not count."""
    values = _values(stretches, key, chosen)
    spellings = {value.casefold(): value for value in reversed(values) if value}
    if not spellings:
        keys = {FILE}.union(*map(stretches.metadata, chosen))
        fix = f"The keys are {', '.join(map(excerpt, sorted(keys)))}. --metadata FILE adds more."
        raise DataError(f"--by: no document has the key {excerpt(key)}", fix)
    order = sorted(spellings)
    names: list[str | None] = [spellings[value] for value in order]
    if lacking := [stretch for stretch, value in zip(chosen, values, strict=True) if not value]:
        names.append(None)
        log.warning(
            "There is no %s for %s%s of %s, first in %s. They make a part whose subcorpus is null.",
            excerpt(key),
            "" if len(stretches) == stretches.documents[-1] + 1 else "passages in ",
            f"{len(np.unique(stretches.documents[lacking])):,}",
            counted(len(np.unique(stretches.documents[chosen])), "document"),
            stretches.source_of(lacking[0]),
        )
    if len(names) == 1:
        log.warning("All documents have the same %s, so keyness is null.", excerpt(key))
    numbers = {value: number for number, value in enumerate([*order, ""])}
    return names, [numbers[value.casefold()] for value in values]


def _values(stretches: Stretches, key: str, chosen: list[int]) -> list[str]:
    """Each stretch's value, or "" if it has none."""
    wanted, folded = fold(key), cache(fold)
    values = [
        next((value for name, value in fields.items() if folded(name) == wanted), "")
        for fields in map(stretches.metadata, chosen)
    ]
    if wanted == FILE:
        sources = list(map(stretches.source_of, chosen))
        files = _file_names(set(sources))
        values = [value or files[source] for value, source in zip(values, sources, strict=True)]
    return [" ".join(unicodedata.normalize("NFC", value).split()) for value in values]


def _file_names(paths: set[str]) -> dict[str, str]:
    """Each file's name, or its path if names do not tell them all apart."""
    names = {path: PurePath(path).name for path in paths}
    are_distinct = len({name.casefold() for name in names.values()}) == len(paths)
    return names if are_distinct else {path: path for path in paths}


def _is_word(place: Fixed) -> bool:
    return all(token >= FIRST_WORD for token in place.ids)


class TableCounter:
    """Makes contingency tables. Make one for a whole list, since it keeps each word's counts."""

    def __init__(self, index: Index, subcorpora: Subcorpora) -> None:
        self._index, self._subcorpora = index, subcorpora
        self._word_counts: dict[Fixed, list[int]] = {}
        # For each token id, the words that it may be, as a cell. It is all 0 between calls.
        self._bits = np.zeros(len(index.vocabulary), dtype=np.int64)

    def tables(self, places: Sequence[Fixed]) -> list[Contingency]:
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

    def _joint_windows(self, places: Sequence[Fixed], counts: list[int]) -> tuple[Longs, Longs]:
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

    def _counts(self, word: Fixed) -> list[int]:
        if word not in self._word_counts:
            in_shards = (own.astype(np.int64) + start for _, start, own in self._positions(word))
            kept = (own[word.check(own)] if word.check else own for own in in_shards)
            counts = map(self._subcorpora.counts, kept)
            self._word_counts[word] = list(map(sum, zip(*counts, strict=True)))
        return self._word_counts[word]

    def _positions(self, word: Fixed) -> Iterator[tuple[Ids, int, Ids]]:
        """Each shard's tokens, its first position, and where in it the word stands."""
        shards = self._index.shards
        for shard, start in zip(shards, shards.starts, strict=False):
            postings = list(map(shard.ngrams.postings_of, word.ids))
            yield shard["tokens"], start, np.concatenate(postings)


def _checked(windows: Longs, places: Sequence[Fixed], offset: int, bits: Longs) -> Longs:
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
