"""An index's shards: runs of whole sentences, as chunks, as tokens, and with bigrams' positions.

Positions within a shard count from its start, and fit in 32 bits. Token ids are those of the
corpus's one vocabulary. A document is listed in the shard in which it ends. `Shards` numbers
positions, sentences and documents through them all.

If the corpus gives them, a shard has the metadata of each sentence's `passage`, and each token's
`annotation`: its lemma and its tag. Both are ids into a table of JSON values.
"""

import os
import weakref
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from clonetk.core import DataError
from clonetk.corpus.arrays import (
    FIRST_WORD,
    Arrays,
    Ids,
    Joined,
    Longs,
    by_part,
    map_bundle,
    open_bundle,
)
from clonetk.corpus.ngrams import Ngrams

NO_LINE = -1
"""In `sentence_lines`, for a line that is not known."""


@dataclass
class ShardFile:
    """Where a shard is stored, and how much it holds. Any worker can open it."""

    path: Path
    tokens: int
    sentences: int
    documents: int
    checksum: int = 0
    arrays: Arrays | None = None
    """The shard itself, if it is held in memory and has no file of its own."""
    _descriptor: int | None = None

    def hold(self) -> None:
        """Keep the file open, so that it can be read even if the index is replaced or deleted."""
        self._descriptor = os.open(self.path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_descriptor": None}

    def open(self) -> "Shard":
        if self.arrays:
            return Shard(self.arrays)
        if self._descriptor is not None:
            return Shard(map_bundle(self._descriptor, self.path.name).arrays)
        with suppress(FileNotFoundError):
            if (bundle := open_bundle(self.path)).checksum == self.checksum:
                return Shard(bundle.arrays)
        cause = "the index was replaced or deleted while it was being read"
        raise DataError(cause, "Give each corpus an --index of its own.", str(self.path.parent))


class Shard:
    """An open shard. `shard["tokens"]` is one of its arrays."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.ngrams = Ngrams(*(arrays[name] for name in Ngrams._fields))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    def sentence_numbers(self, positions: NDArray[Any]) -> Longs:
        """The sentence in which each token stands."""
        starts = self["sentence_tokens"]
        return np.searchsorted(starts, positions.astype(starts.dtype), side="right") - 1

    def documents_before(self, sentences: NDArray[Any]) -> Longs:
        """How many of the shard's documents end before each sentence."""
        edges = self["document_sentences"]
        return np.searchsorted(edges, sentences.astype(edges.dtype), side="right") - 1

    def value(self, table: str, number: int) -> Any:
        """An item of one of its tables, or None if that is empty."""
        start, end = self[f"{table}_edges"][number : number + 2]
        return orjson.loads(self[f"{table}_text"][start:end].data) if start < end else None

    def passage_metadata(self, position: int) -> dict[str, str]:
        """The metadata of the passage in which a token stands, without its document's."""
        if "passage_ids" not in self.arrays:
            return {}
        [sentence] = self.sentence_numbers(np.array([position]))
        return dict(self.value("passage", self["passage_ids"][sentence]))

    def sentence(self, number: int) -> str:
        """A sentence as written, with each run of white space as one space."""
        return b"".join(self._written(self._chunks(number))).decode().removesuffix(" ")

    def use(self, number: int, position: int, length: int) -> tuple[str, tuple[int, int]] | None:
        """A sentence, and the span of the tokens at a position in it. None if they pass its end."""
        start, end = self["sentence_tokens"][number : number + 2]
        if position + length > end:
            return None
        is_word = self["tokens"][start : position + length] >= FIRST_WORD
        first, last = int(is_word[: position - start].sum()), int(is_word.sum()) - 1
        chunks = self._chunks(number)
        written = self._written(chunks)
        sentence = b"".join(written).decode().removesuffix(" ")
        ends = self["chunk_words"][chunks + 1]
        words_so_far = (ends - self["chunk_words"][chunks]).cumsum()

        def offset(word: int, side: int) -> int:
            at = words_so_far.searchsorted(word, side="right")
            in_chunk = self["word_spans"][ends[at] - (words_so_far[at] - word), side]
            return len(b"".join(written[:at]).decode()) + int(in_chunk)

        return sentence, (offset(first, 0), offset(last, 1))

    def _chunks(self, number: int) -> Ids:
        start, end = self["sentence_chunks"][number : number + 2]
        return self["chunks"][start:end]

    def _written(self, chunks: Ids) -> list[memoryview]:
        text, edges = self["chunk_text"].data, self["chunk_edges"]
        return [
            text[part] for part in map(slice, edges[chunks].tolist(), edges[chunks + 1].tolist())
        ]


def words_at_ends(arrays: Arrays) -> Longs:
    """A shard's words up to the end of each document, and up to its own end."""
    ends = arrays["sentence_tokens"][np.append(arrays["document_sentences"][1:], -1)]
    marks = np.flatnonzero(arrays["tokens"] < FIRST_WORD)
    words: Longs = ends - np.searchsorted(marks, ends)
    return words


class Shards:
    """Each shard is opened when it is first read. `starts` has each one's first position."""

    def __init__(self, files: Sequence[ShardFile]) -> None:
        self.files = files
        self.starts = list(accumulate((file.tokens for file in files), initial=0))
        self.first_sentences = list(accumulate((file.sentences for file in files), initial=0))
        self.first_documents = list(accumulate((file.documents for file in files), initial=0))
        self._open = lru_cache(open_shard_limit())(lambda number: files[number].open())

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, number: int) -> Shard:
        return self._open(number)

    def __iter__(self) -> Iterator[Shard]:
        return map(self._open, range(len(self)))

    def release(self) -> None:
        """Let the pages that look-ups have touched leave this process's memory."""
        self._open.cache_clear()

    def in_turn(self) -> Iterator[Shard]:
        """For reading much of every shard: each leaves memory once it is dropped."""
        return (file.open() for file in self.files)

    def joined(self, name: str) -> Joined:
        """An array that has an item for each token."""
        opened = self._open
        return Joined(self.starts, lambda number: opened(number)[name])

    def sentence_numbers(self, positions: Longs) -> Longs:
        """The sentence in which each token stands."""
        return by_part(
            self.starts,
            positions,
            lambda part, own: self[part].sentence_numbers(own) + self.first_sentences[part],
        )

    def documents_of(self, positions: Longs) -> Longs:
        """The document in which each token stands."""

        def read(part: int, own: Longs) -> Longs:
            before = self[part].documents_before(self[part].sentence_numbers(own))
            return before + self.first_documents[part]

        return by_part(self.starts, positions, read)

    def sentence_lengths(self, numbers: Longs, unit: str = "sentence_chunks") -> Longs:
        """The length of sentences in chunks, or with "sentence_tokens" in tokens."""

        def read(part: int, own: Longs) -> Longs:
            edges = self[part][unit]
            lengths: Longs = edges[own + 1] - edges[own]
            return lengths

        return by_part(self.first_sentences, numbers, read)

    def sentence_edges(self, numbers: Longs) -> tuple[Longs, Longs]:
        """The position of each sentence's first token, and the one after its last."""

        def read(part: int, own: Longs) -> Longs:
            return self[part]["sentence_tokens"][own].astype(np.int64) + self.starts[part]

        starts = by_part(self.first_sentences, numbers, read)
        return starts, starts + self.sentence_lengths(numbers, "sentence_tokens")

    def annotations(self, positions: Longs, read: Callable[[str, str], str]) -> NDArray[Any]:
        """`read(lemma, tag)` for each token, or "" where the corpus gives neither."""

        def read_part(part: int, own: Longs) -> NDArray[Any]:
            shard = self[part]
            if "annotation_ids" not in shard.arrays:
                return np.full(own.shape, "", dtype=object)
            distinct, uses = np.unique(shard["annotation_ids"][own], return_inverse=True)
            found = [read(*shard.value("annotation", number)) for number in distinct.tolist()]
            return np.array(found, dtype=object)[uses].reshape(own.shape)

        return by_part(self.starts, positions, read_part)

    def tag_counts(self) -> Counter[str]:
        """How many tokens have each tag."""
        counts: Counter[str] = Counter()
        for shard in self.in_turn():
            if "annotation_ids" in shard.arrays:
                for number, count in enumerate(np.bincount(shard["annotation_ids"]).tolist()):
                    counts[shard.value("annotation", number)[1]] += count
        return counts

    def passage_changes(self) -> Longs:
        """Three rows: each position at which the passages' metadata may change, the number of
        words before it, and the id of the metadata in its shard."""
        found, before = [], 0
        for shard, start in zip(self.in_turn(), self.starts, strict=False):
            rows = np.zeros((3, 1), dtype=np.int64)
            if "passage_ids" in shard.arrays:
                changes = np.flatnonzero(np.diff(shard["passage_ids"], prepend=-1))
                own = shard["sentence_tokens"][changes].astype(np.int64)
                words = own - np.flatnonzero(shard["tokens"] < FIRST_WORD).searchsorted(own)
                rows = np.stack([own, words, shard["passage_ids"][changes]])
            found.append(rows + np.array([[start], [before], [0]]))
            before += int(shard["words_at_ends"][-1])
        return np.concatenate(found, axis=1)

    def document_edges(self) -> Longs:
        """The position at which each document starts, and then the end of the last."""
        ends = [
            shard["sentence_tokens"][shard["document_sentences"][1:]].astype(np.int64) + start
            for shard, start in zip(self.in_turn(), self.starts, strict=False)
        ]
        return np.concatenate([[0], *ends])

    def document_words(self) -> Longs:
        """The number of words in each document."""
        ends: list[Longs] = []
        before = 0
        for shard in self.in_turn():
            words = shard["words_at_ends"] + before
            ends.append(words[:-1])
            before = words[-1]
        return np.diff(np.concatenate(ends), prepend=0).astype(np.int64)


def part_of(edges: Sequence[int], number: int) -> tuple[int, int]:
    """The shard that has a position, sentence or document, and its number within that shard."""
    part = bisect_right(edges, number, hi=len(edges) - 1) - 1
    return part, number - edges[part]


def open_shard_limit() -> int:
    """A shard takes a file descriptor to be held, and one to be mapped. A third stay free."""
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 512
    return limit // 3 if 0 < limit < 2**16 else 2**14
