"""The parts into which `--by` and `--bin` divide a corpus, and the frequencies in each."""

import math
import re
import unicodedata
from functools import cache, cached_property
from pathlib import PurePath

import numpy as np

from clonetk.core import DataError, counted, excerpt, fold, log
from clonetk.corpus.arrays import Longs, Mask
from clonetk.corpus.index import Index, Stretches
from clonetk.corpus.metadata import FILE
from clonetk.records.schemas.expressions import AssociationRecord
from clonetk.scoring.association import FrequencyIntervals

_NUMBER = re.compile(
    r"(\d{4})[-/]\d\d?(?:[-/]\d\d?(?:[T ].*)?)?|(?:\d\d?[-/.]){2}(\d{4})|([-+]?\d{1,15}(?:\.\d+)?)"
)
"""A date, which stands for its year, or a number."""


class Subcorpora:
    """The stretches that share a value of `key`, or with no key all of them as one part.

    With `bin`, the values are numbers, and a part is a range of that width. Parts are numbered in
    the order of `names`, where None is the part that lacks the key. The stretches that `kept`
    leaves out have the next number, and are counted nowhere.
    """

    def __init__(
        self, index: Index, key: str | None, kept: Mask | None, bin: int | None = None
    ) -> None:
        self._stretches = stretches = index.stretches
        self._key, self._bin = key, bin
        self.is_whole = key is None and kept is None
        chosen = np.arange(len(stretches)) if kept is None else np.flatnonzero(kept)
        self._values: list[str | None] = [None]
        numbers = [0] * len(chosen)
        if key is not None:
            self._values, numbers = _divided(stretches, key, chosen.tolist(), bin)
        self.names = [_range_name(int(v), bin) if v and bin else v for v in self._values]
        self._parts = np.full(len(stretches), len(self.names), dtype=np.int64)
        self._parts[chosen] = numbers
        words = np.bincount(self._parts, stretches.words, len(self.names))
        self.words: list[int] = words[: len(self.names)].astype(np.int64).tolist()
        # A document that lies in several parts, as a play does by speaker, is one in each.
        pairs = stretches.documents * (len(self.names) + 1) + self._parts
        pairs, self._documents = np.unique(pairs, return_inverse=True)
        self._document_parts = pairs % (len(self.names) + 1)

    def parts_of(self, positions: Longs) -> Longs:
        """The part in which each token stands."""
        return self._parts[self._stretches.of(positions)]

    def counts(self, positions: Longs) -> list[int]:
        """How many of these tokens each part has."""
        return self._tally(self.parts_of(positions))

    def label(self, part: int) -> AssociationRecord:
        """The fields that say which part a record is about."""
        fields = AssociationRecord(subcorpus=self.names[part]) if self._key is not None else {}
        if self._bin and (start := self._values[part]):
            fields |= AssociationRecord(bin_start=int(start), bin_width=self._bin)
        return fields

    def frequencies(self, positions: Longs) -> list[AssociationRecord]:
        """For each part, the frequency of an expression whose uses start at these positions."""
        found = self._documents[self._stretches.of(positions)]
        documents, uses = np.unique(found, return_counts=True)
        columns = self.counts(positions), self._tally(self._document_parts[documents]), self.words
        records = [
            self.label(part)
            | AssociationRecord(
                count=count,
                per_million=1e6 * count / size if size else None,
                documents=having,
                corpus_words=size,
            )
            for part, (count, having, size) in enumerate(zip(*columns, strict=True))
        ]
        if self._key is not None:
            bounds = (1e6 * self._intervals.bounds(documents, uses)).tolist()
            for part, record in enumerate(records):
                low, high = (None if math.isnan(bound) else bound for bound in bounds[part])
                record["corpus_documents"] = int(self._intervals.documents[part])
                record |= AssociationRecord(per_million_low=low, per_million_high=high)
        return records

    @cached_property
    def _intervals(self) -> FrequencyIntervals:
        """The text that is left out has no words here, so that its uses weigh nothing."""
        parts, left_out = self._document_parts, len(self.names)
        words = np.bincount(self._documents, self._stretches.words).astype(np.int64)
        return FrequencyIntervals(words * (parts < left_out), parts, left_out + 1)

    def _tally(self, parts: Longs) -> list[int]:
        return list(np.bincount(parts, minlength=len(self.names))[: len(self.names)].tolist())


def _divided(
    stretches: Stretches, key: str, chosen: list[int], bin: int | None
) -> tuple[list[str | None], list[int]]:
    """The parts' values in sorted order, and each stretch's part. Case does not count."""
    values = _values(stretches, key, chosen)
    if bin and any(values):
        values = _range_starts(values, key, bin)
    spellings = {value.casefold(): value for value in reversed(values) if value}
    if not spellings:
        keys = {FILE}.union(*map(stretches.metadata, chosen))
        fix = f"The keys are {', '.join(map(excerpt, sorted(keys)))}. --metadata FILE adds more."
        raise DataError(f"--by: no document has the key {excerpt(key)}", fix)
    order = sorted(spellings, key=int) if bin else sorted(spellings)
    names: list[str | None] = [spellings[value] for value in order]
    if lacking := [stretch for stretch, value in zip(chosen, values, strict=True) if not value]:
        names.append(None)
        log.warning(
            "There is no %s for %s%s of %s, first in %s. They make a part whose subcorpus is null.",
            f"number as {excerpt(key)}" if bin else excerpt(key),
            "" if len(stretches) == stretches.documents[-1] + 1 else "passages in ",
            f"{len(np.unique(stretches.documents[lacking])):,}",
            counted(len(np.unique(stretches.documents[chosen])), "document"),
            stretches.source_of(lacking[0]),
        )
    if len(names) == 1:
        log.warning("All documents have the same %s, so keyness is null.", excerpt(key))
    numbers = {value: number for number, value in enumerate([*order, ""])}
    return names, [numbers[value.casefold()] for value in values]


def _range_starts(values: list[str], key: str, width: int) -> list[str]:
    """The multiple of `width` at which each value's range starts, or "" if it is no number."""
    numbers = [found and found[found.lastindex or 0] for found in map(_NUMBER.fullmatch, values)]
    if not any(numbers):
        cause = f"--bin needs numbers, but {excerpt(key)} has values such as {excerpt(max(values))}"
        raise DataError(cause, "Leave out --bin, or add numbers with --metadata FILE.")
    return [str(int(float(number) // width) * width) if number else "" for number in numbers]


def _range_name(start: int, width: int) -> str:
    """Both ends are in the range.

    >>> _range_name(1850, 10), _range_name(1850, 1), _range_name(-50, 50)
    ('1850-1859', '1850', '-50 to -1')
    """
    return str(start) if width == 1 else f"{start}{' to ' if start < 0 else '-'}{start + width - 1}"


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
