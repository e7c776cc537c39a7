"""An index's shards in order. Positions, sentences and documents are numbered through them all."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from clonetk.corpus.arrays import Longs
from clonetk.corpus.shards.joined import Joined, by_part
from clonetk.corpus.shards.shard import Shard, ShardFile


class Shards:
    """Each shard is opened when it is first read. `starts` has each one's first position."""

    def __init__(self, files: Sequence[ShardFile]) -> None:
        self.files = files
        self.starts = list(accumulate((file.tokens for file in files), initial=0))
        self.first_sentences = list(accumulate((file.sentences for file in files), initial=0))
        self.first_documents = list(accumulate((file.documents for file in files), initial=0))
        self._open = lru_cache(most_open())(lambda number: files[number].open())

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
            words = shard.words_at_ends() + before
            ends.append(words[:-1])
            before = words[-1]
        return np.diff(np.concatenate(ends), prepend=0).astype(np.int64)


def part_of(edges: Sequence[int], number: int) -> tuple[int, int]:
    """The shard that has a position, sentence or document, and its number within that shard."""
    part = bisect_right(edges, number, hi=len(edges) - 1) - 1
    return part, number - edges[part]


def most_open() -> int:
    """A shard takes a file descriptor to be held, and one to be mapped. A third stay free."""
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 512
    return limit // 3 if 0 < limit < 2**16 else 2**14
