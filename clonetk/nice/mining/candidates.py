"""The table of candidates, which an index keeps: a row for each, with its words and signals.

The word-for-word table has the paper's merged units, and then the frequent runs of words that
merging passes over, such as "so that" and "and so on". `pooling` makes the table for `--lemmas`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from clonetk.core import DataError
from clonetk.corpus import tallies
from clonetk.corpus.arrays import Arrays, Floats, Ids, Longs, Phrase, Phrases, open_bundle
from clonetk.corpus.index import Index
from clonetk.corpus.tallies import Tally
from clonetk.corpus.workers import Workers
from clonetk.nice.mining.contexts import (
    ContextSignals,
    ContextVectors,
    context_signals,
    examples_and_vectors,
)
from clonetk.nice.mining.neighbours import NEIGHBOURS_TRIED, Substitutions, nearest_words
from clonetk.nice.mining.pairs import PairTable, found_rows, take_ids
from clonetk.nice.mining.ranking import residuals
from clonetk.nice.mining.text import ShardedText, TextShard
from clonetk.nice.mining.types import shapes_of, types_of, word_classes
from clonetk.nice.mining.vectors import Vectors, one_blas_thread
from clonetk.text.function_words import INFINITIVE_MARKS, WordClass

SLOT = "X"
NO_CANDIDATES = "no candidate was found", "Give more text, or lower --min-count or --theta."

_BEFORE_NOUNS = (WordClass.ARTICLE, WordClass.POSSESSIVE, WordClass.PREPOSITION)

_LEAST_RATIO = 1.5
"""How many times as often as chance a run must occur, wherever it is cut in two."""

_WORDS_PER_USE = 350_000
_COUNTING = "counting runs"

_NEVER_LAST = (WordClass.ARTICLE, WordClass.POSSESSIVE, WordClass.COORDINATOR)


@dataclass(frozen=True)
class Candidates:
    """`arrays` has a column for each signal, and `type` and `example`.

    `words`, `edges` and `capitals` give each candidate's words: for a pooled one, those of its
    commonest form. A table with pooled candidates also has their forms and citation forms.
    """

    arrays: Arrays

    def __len__(self) -> int:
        return len(self.arrays["count"])

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.arrays["words"], self.arrays["edges"])

    @cached_property
    def listed(self) -> list[Phrase]:
        return self.phrases.unpacked()

    def capitals(self, number: int) -> Floats:
        """For each of a candidate's words, the share of uses with a capital."""
        start, end = self.arrays["edges"][number : number + 2]
        return self.arrays["capitals"][start:end]

    @cached_property
    def citations(self) -> dict[int, str]:
        """The citation form of each pooled candidate. These are the table's last rows."""
        if "citations" not in self.arrays:
            return {}
        texts = self.arrays["citations"].tobytes().decode().splitlines()
        return dict(enumerate(texts, len(self) - len(texts)))

    def is_frame(self, number: int) -> bool:
        return SLOT in self.citations.get(number, "").split(" ")

    def opening_and_closure(self, number: int) -> tuple[float, float]:
        return self.arrays["opening"][number], self.arrays["closure"][number]

    def forms(self, number: int) -> dict[Phrase, int]:
        """The count of each form of a candidate, commonest first."""
        if number not in self.citations:
            return {self.phrases.phrase(number): int(self.arrays["count"][number])}
        place = number - (len(self) - len(self.citations))
        forms = Phrases(self.arrays["form_words"], self.arrays["form_edges"])
        own = range(*self.arrays["first_forms"][place : place + 2])
        return {forms.phrase(form): int(self.arrays["form_counts"][form]) for form in own}


def form_arrays(citations: Sequence[str], forms: Sequence[dict[Phrase, int]]) -> Arrays:
    """What `Candidates.citations` and `Candidates.forms` read."""
    packed = Phrases.of([form for own in forms for form in own])
    counts: Longs = np.array([count for own in forms for count in own.values()], dtype=np.int64)
    return {
        "citations": np.frombuffer("\n".join(citations).encode(), dtype=np.uint8),
        "first_forms": np.cumsum([0, *map(len, forms)]),
        "form_words": packed.words,
        "form_edges": packed.edges,
        "form_counts": counts,
    }


class MinedText(ShardedText):
    """A mined index's text, with what both tables need to know about its words.

    A word with under `rarest` uses is never classed as a verb.
    """

    def __init__(
        self, index: Index, workers: Workers, language: str | None, min_count: int, rarest: int
    ) -> None:
        super().__init__(index, workers, index["repeated_spans"])
        self.language, self.min_count, self._rarest = language, min_count, rarest
        self.ngrams = index.ngrams.without(self.skipped)
        self.context_vectors = ContextVectors(self)

    @cached_property
    def classes(self) -> list[str]:
        """The `WordClass` of each token id."""
        return word_classes(self, self.language, self._rarest)

    def contexts_of(self, phrases: Phrases) -> tuple[ContextSignals, Vectors]:
        """What the uses of distinct phrases show, with an `example` too, and their vectors."""
        classes = {word_class.value for word_class in _BEFORE_NOUNS}
        before_nouns = np.fromiter(map(classes.__contains__, self.classes), np.bool_)
        if (mark := INFINITIVE_MARKS.get(self.language or "")) in self.index.ids:
            before_nouns[self.index.ids[mark]] = False
        contexts = context_signals(self, phrases, before_nouns)
        contexts.columns["example"], vectors = examples_and_vectors(
            self, phrases, contexts, self.context_vectors
        )
        self.workers.discard(contexts.stored)
        return contexts, vectors

    def shape(self, phrase: Phrase) -> str:
        """The class of each word, as a letter."""
        return "".join(map(self.classes.__getitem__, phrase))

    def nearest(self, words: Ids) -> Ids:
        """The words that `resistance` puts in the place of each."""
        threads = self.workers.threads
        return nearest_words(self.index, words, self.word_counts, NEIGHBOURS_TRIED, threads)


def plain_table(text: MinedText, max_words: int) -> Arrays:
    """The arrays of `Candidates`."""
    index = text.index
    # A run needs about three uses in a million words, and three times what a merged unit needs.
    least = max(3 * text.min_count, int(text.word_counts.sum()) // _WORDS_PER_USE)
    with text.workers.in_background(lambda: text.classes) as classed:
        runs, classes = frequent_runs(text, least, max_words), classed()
    merged = Phrases(index["candidate_words"], index["candidate_edges"]).unpacked()
    runs = {run: pmi for run, pmi in runs.items() if classes[run[-1]] not in _NEVER_LAST}
    for phrase in merged:
        runs.pop(phrase, None)
    if not merged and not runs:
        raise DataError(*NO_CANDIDATES)
    # A run was never a unit, so it lacks some of a unit's signals.
    columns: Arrays = {
        "pmi": np.array(list(runs.values())),
        "segmented_count": np.zeros(len(runs)),
        **dict.fromkeys(("mdl_gain", "distance", "residual"), np.full(len(runs), np.nan)),
    }
    if merged:
        columns = {name: np.append(index[f"candidate_{name}"], c) for name, c in columns.items()}
    phrases = Phrases.of([*merged, *runs])
    columns |= _scanned_signals(text, phrases)
    rarest = np.minimum.reduceat(text.word_counts[phrases.words], phrases.edges[:-1])
    columns["boundness"] = np.minimum(columns["count"] / rarest, 1)
    shapes = shapes_of(phrases, text.classes, columns["capitals"], text.language)
    columns["type"] = types_of(shapes, columns, columns.pop("as_noun"), text.language)
    return columns | {"words": phrases.words, "edges": phrases.edges}


@one_blas_thread()
def _scanned_signals(text: MinedText, phrases: Phrases) -> Arrays:
    """Each step that only this process can do runs beside a scan of the text."""
    in_background = text.workers.in_background
    with in_background(lambda: Substitutions(phrases, text.nearest(phrases.words))) as prepared:
        contexts, vectors = text.contexts_of(phrases)
        word_vectors = text.context_vectors.of_words(phrases.words)
        substitutions = prepared()
    counts = contexts.columns["count"]
    uses = counts.astype(np.int64)
    with in_background(partial(residuals, vectors, phrases, *word_vectors, uses)) as regressed:
        resistance = substitutions.resistance(text, counts)
        residual = regressed()
    others = {"resistance": resistance, "context_residual": residual, "capitals": contexts.capitals}
    return contexts.columns | others


def frequent_runs(text: ShardedText, least: int, max_words: int) -> dict[Phrase, float]:
    """Each run with `least` uses that passes `_LEAST_RATIO`, and the PMI of its weakest cut."""
    total = int(text.word_counts.sum())
    common = np.flatnonzero(text.word_counts >= least).tolist()
    counts: dict[Phrase, int] = {(word,): int(text.word_counts[word]) for word in common}
    found = {}
    for run, uses in _counted_runs(text, least, max_words):
        counts[run] = uses
        apart = max(counts[run[:cut]] * counts[run[cut:]] for cut in range(1, len(run)))
        if uses * total > _LEAST_RATIO * apart:
            found[run] = float(np.log2(uses * total / apart))
    return found


def _counted_runs(text: ShardedText, least: int, max_words: int) -> Iterator[tuple[Phrase, int]]:
    """The runs with `least` uses, shortest first. Only such a run can begin a longer one."""
    workers, common = text.workers, text.common_ids(least)
    longest = text.frequent(partial(_count_pairs, common), least, _COUNTING).in_order()
    paths: list[Path] = []
    runs = np.stack([longest.lefts, longest.rights], axis=1)
    while len(runs):
        yield from zip(map(tuple, runs.tolist()), longest.counts.tolist(), strict=True)
        if runs.shape[1] == max_words:
            break
        table = PairTable(longest.lefts, longest.rights)
        task = partial(_count_longer, table, table.numbers(), runs.shape[1], common)
        earlier, paths = paths, workers.new_paths(len(text.shards))
        workers.run(task, list(zip_longest(text.shards, earlier, paths)), _COUNTING)
        workers.discard(earlier)
        longest = tallies.frequent(workers, paths, least, _COUNTING)
        runs = np.column_stack([runs[longest.lefts], longest.rights])
    workers.discard(paths)


def _count_pairs(common: Ids, shard: TextShard) -> Tally:
    pairs = shard.bigrams()
    is_common = (common[pairs.lefts] >= 0) & (common[pairs.rights] >= 0)
    return pairs.rows(np.flatnonzero(is_common & (pairs.counts > 0)))


def _count_longer(
    table: PairTable, numbers: Ids, length: int, common: Ids, item: tuple[TextShard, Path, Path]
) -> None:
    """Store what follows each frequent run of `length`, and where those runs start."""
    shard, earlier, path = item
    tokens = shard.tokens()
    if length == 2:
        starts = np.arange(len(tokens[1:]), dtype=np.int32)
        slots = table.find(tokens[:-1], tokens[1:])
    else:
        shorter = open_bundle(earlier).arrays
        starts = shorter["starts"]
        slots = table.find(shorter["runs"], take_ids(tokens[length - 1 :], starts))
    starts, slots = found_rows(starts, slots)
    runs, following = take_ids(numbers, slots), take_ids(tokens[length:], starts)
    Tally.of(runs, take_ids(common, following)).save(path, starts=starts, runs=runs)
