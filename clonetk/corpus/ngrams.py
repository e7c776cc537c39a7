"""Exact n-gram counts and positions in one shard, from its positions sorted by bigram."""

from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Ids, Longs, Mask, compiled, count_ids

NO_SPANS = np.empty((0, 2), dtype=np.int64)


class Ngrams(NamedTuple):
    """A shard's tokens, and where each bigram stands in it.

    `leaders` has the ids that occur, in order. The bigrams that begin with `leaders[k]` are
    numbered from `bigram_edges[k]` up to `bigram_edges[k + 1]`, in the order of their second
    tokens, `followers`. Bigram b stands at `postings[posting_edges[b]:posting_edges[b + 1]]`.
    The last token, which ends a sentence, is taken to be followed by the first.
    """

    tokens: Ids
    leaders: Ids
    bigram_edges: Ids
    followers: Ids
    posting_edges: Ids
    postings: Ids

    @classmethod
    def of(cls, places: Ids, leaders: Ids) -> "Ngrams":
        """Index the tokens `leaders[places]`."""
        edges = np.append(0, np.cumsum(count_ids(places, len(leaders)))).astype(np.int32)
        postings, is_first = np.empty_like(places), np.ones(len(places) + 1, dtype=np.bool_)
        # numpy's large arrays come in huge pages, which numba's own do not.
        _sort_positions(places, edges, np.empty((len(places), 2), np.int32), postings, is_first)
        tokens, posting_edges = leaders[places], np.flatnonzero(is_first).astype(np.int32)
        bigram_edges = np.searchsorted(posting_edges, edges).astype(np.int32)
        followers = tokens.take(postings[posting_edges[:-1]] + 1, mode="wrap")
        return cls(tokens, leaders, bigram_edges, followers, posting_edges, postings)

    def leader_counts(self) -> Longs:
        """How often each of `leaders` occurs."""
        return np.diff(self.posting_edges[self.bigram_edges]).astype(np.int64)

    def bigrams(self) -> tuple[Ids, Ids, Ids]:
        """The first token, the second token and the count of each bigram."""
        firsts = np.repeat(self.leaders, np.diff(self.bigram_edges))
        return firsts, self.followers, np.diff(self.posting_edges)

    def bigrams_of(self, token: int) -> slice:
        """The numbers of the bigrams that begin with a token."""
        low, high = self.leaders.searchsorted(np.array([token, token + 1], dtype=np.int32))
        return slice(int(self.bigram_edges[low]), int(self.bigram_edges[high]))

    def postings_of(self, token: int) -> Ids:
        """Where a token stands, in the order of the tokens that follow it."""
        bigrams = self.bigrams_of(token)
        return self.postings[self.posting_edges[bigrams.start] : self.posting_edges[bigrams.stop]]


def spans_within(spans: Longs, start: int, end: int) -> Longs:
    """What lies between two positions of some sorted spans, counted from `start`."""
    low = np.searchsorted(spans[:, 1], start, side="right")
    high = np.searchsorted(spans[:, 0], end)
    within: Longs = np.clip(spans[low:high], start, end) - start
    return within


@compiled
def _sort_positions(tokens: Ids, edges: Ids, scratch: Ids, postings: Ids, is_first: Mask) -> None:
    """Counting sort by the second token, then by the first: several times as fast as `argsort`.

    `edges` has the running counts of the tokens. `is_first` marks each bigram's first posting.
    """
    free, before = edges.copy(), len(tokens) - 1
    for at in range(len(tokens)):
        token = np.uint32(tokens[at])  # An unsigned index needs no test of its sign.
        row = np.uint32(free[token])
        scratch[row, 0], scratch[row, 1] = before, tokens[before]
        free[token], before = row + 1, at
    free, latest = edges.copy(), np.full(len(edges), -1, dtype=np.int32)
    for follower in range(len(edges) - 1):
        for at in range(edges[follower], edges[follower + 1]):
            token = np.uint32(scratch[at, 1])
            place = np.uint32(free[token])
            postings[place], is_first[place] = scratch[at, 0], latest[token] != follower
            free[token], latest[token] = place + 1, follower


@compiled
def _first_from(values: Ids | Longs, low: int, high: int, wanted: int) -> int:
    """The first place from `low` at which sorted values reach `wanted`, or else `high`."""
    while low < high:
        middle = (low + high) // 2
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _rarest_bigram(ngrams: Ngrams, words: Ids) -> tuple[int, int, int]:
    """The range in `postings` of a phrase's rarest bigram, and that bigram's place in it."""
    leaders, followers, edges = ngrams.leaders, ngrams.followers, ngrams.posting_edges
    low, high, offset = 0, len(ngrams.tokens), 0
    for at in range(max(len(words) - 1, 1)):
        leader = word = words[at] + 0
        # Ids go by frequency, so a shard lacks none of the lowest.
        if not (0 <= word < len(leaders) and leaders[word] == word):
            leader = _first_from(leaders, 0, len(leaders), word)
            if leader == len(leaders) or leaders[leader] != word:
                return 0, 0, 0
        first, end = ngrams.bigram_edges[leader] + 0, ngrams.bigram_edges[leader + 1] + 0
        if len(words) == 1:
            return edges[first], edges[end], 0
        bigram = _first_from(followers, first, end, words[at + 1] + 0)
        if bigram == end or followers[bigram] != words[at + 1]:
            return 0, 0, 0
        if edges[bigram + 1] - edges[bigram] <= high - low:
            low, high, offset = edges[bigram], edges[bigram + 1], at
    return low, high, offset


@compiled
def occurrences(ngrams: Ngrams, words: Ids, skipped: Longs) -> Ids:
    """Where `words` start, found by checking the occurrences of their rarest bigram.

    `skipped` has the start and then the end of each span to pass over, so a position counts if an
    even number of those lie at or before it.
    """
    low, high, offset = _rarest_bigram(ngrams, words)
    tokens, postings = ngrams.tokens, ngrams.postings
    found = np.empty(high - low, dtype=np.int32)
    size = 0
    for posting in range(low, high):
        start = postings[posting] - offset
        if start >= 0 and start + len(words) <= len(tokens):
            same = True
            for at in range(len(words)):
                same &= tokens[start + at] == words[at]
            found[size] = start
            size += same and _first_from(skipped, 0, len(skipped), start + 1) % 2 == 0
    return found[:size]


@compiled
def counts(ngrams: Ngrams, words: Ids, edges: Longs, skipped: Longs) -> Longs:
    """How often each phrase occurs. Its first token must be a word, and not punctuation."""
    found = np.empty(len(edges) - 1, dtype=np.int64)
    for number in range(len(found)):
        phrase = words[edges[number] : edges[number + 1]]
        low, high, _ = _rarest_bigram(ngrams, phrase)
        found[number] = high - low
        if len(phrase) == 2 and len(skipped) < high - low:
            for at in range(0, len(skipped), 2):
                first = _first_from(ngrams.postings, low, high, skipped[at])
                found[number] -= _first_from(ngrams.postings, first, high, skipped[at + 1]) - first
        elif low < high and (len(phrase) > 2 or len(skipped)):
            found[number] = len(occurrences(ngrams, phrase, skipped))
    return found
