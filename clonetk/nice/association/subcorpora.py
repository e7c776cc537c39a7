"""The parts into which `--by` divides a corpus's documents."""

import unicodedata
from pathlib import PurePath

import numpy as np

from clonetk.core import DataError, counted, excerpt, fold, log
from clonetk.corpus.arrays import Longs, Mask
from clonetk.corpus.index import Index
from clonetk.corpus.selection import FILE


class Subcorpora:
    """The documents that share a value of `key`, or with no key all of them as one part.

    Parts are numbered in the order of `names`, where None is the part that lacks the key. The
    documents that `kept` leaves out have the next number, and are counted nowhere.
    """

    def __init__(self, index: Index, key: str | None, kept: Mask | None) -> None:
        self._starts = starts = index.shards.document_edges()
        documents = np.arange(len(starts) - 1) if kept is None else np.flatnonzero(kept)
        self.names: list[str | None] = [None]
        numbers = [0] * len(documents)
        if key is not None:
            self.names, numbers = _divided(index, key, documents.tolist())
        self._parts = np.full(len(starts) - 1, len(self.names), dtype=np.int64)
        self._parts[documents] = numbers
        words = np.bincount(self._parts, index.document_words, len(self.names))
        self.words: list[int] = words[: len(self.names)].astype(np.int64).tolist()

    def parts_of(self, positions: Longs) -> Longs:
        """The part in which each token stands."""
        return self._parts[self._documents_of(positions)]

    def counts(self, positions: Longs) -> list[int]:
        """How many of these tokens each part has."""
        return self._tally(self.parts_of(positions))

    def document_counts(self, positions: Longs) -> list[int]:
        """How many documents of each part have any of these tokens."""
        return self._tally(self._parts[np.unique(self._documents_of(positions))])

    def _documents_of(self, positions: Longs) -> Longs:
        return np.searchsorted(self._starts, positions, side="right") - 1

    def _tally(self, parts: Longs) -> list[int]:
        return list(np.bincount(parts, minlength=len(self.names))[: len(self.names)].tolist())


def _divided(index: Index, key: str, documents: list[int]) -> tuple[list[str | None], list[int]]:
    """The parts' names in sorted order, and each document's part. Case does not count."""
    values = _values(index, key, documents)
    spellings = {value.casefold(): value for value in reversed(values) if value}
    if not spellings:
        keys = {FILE}.union(*map(index.metadata, documents))
        fix = f"The keys are {', '.join(map(excerpt, sorted(keys)))}. --metadata FILE adds more."
        raise DataError(f"--by: no document has the key {excerpt(key)}", fix)
    order = sorted(spellings)
    names: list[str | None] = [spellings[value] for value in order]
    if lacking := values.count(""):
        names.append(None)
        log.warning(
            "There is no %s for %s of %s, first in %s. They make a part whose subcorpus is null.",
            excerpt(key),
            f"{lacking:,}",
            counted(len(documents), "document"),
            index.source_of(documents[values.index("")]),
        )
    if len(names) == 1:
        log.warning("All documents have the same %s, so keyness is null.", excerpt(key))
    numbers = {value: number for number, value in enumerate([*order, ""])}
    return names, [numbers[value.casefold()] for value in values]


def _values(index: Index, key: str, documents: list[int]) -> list[str]:
    """Each document's value, or "" if it has none."""
    wanted = fold(key)
    values = [
        next((value for name, value in fields.items() if fold(name) == wanted), "")
        for fields in map(index.metadata, documents)
    ]
    if wanted == FILE:
        files = _file_names({index.source_of(document) for document in documents})
        values = [v or files[index.source_of(d)] for v, d in zip(values, documents, strict=True)]
    return [" ".join(unicodedata.normalize("NFC", value).split()) for value in values]


def _file_names(paths: set[str]) -> dict[str, str]:
    """Each file's name, or its path if names do not tell them all apart."""
    names = {path: PurePath(path).name for path in paths}
    are_distinct = len({name.casefold() for name in names.values()}) == len(paths)
    return names if are_distinct else {path: path for path in paths}
