"""The costly part of mining, whose results the index keeps: units, vectors and signals."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from clonetk.core import DataError, UsageError, progress
from clonetk.corpus.arrays import Arrays, Floats, Ids, Longs, Phrases
from clonetk.corpus.ngrams import Ngrams
from clonetk.nice.mining import repeats, vectors
from clonetk.nice.mining.contexts import context_signals
from clonetk.nice.mining.mdl import prune
from clonetk.nice.mining.merging import Lexicon, count_units, merge
from clonetk.nice.mining.neighbours import nearest_words, substitution_counts
from clonetk.nice.mining.triples import find_triples

VECTORS = ("word2vec", "counts")
DEFAULT_VECTORS = "word2vec"
_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30
_WORDS_TO_SEE = 3_000_000
NEIGHBOURS_TRIED = 20
_LEAST_COUNT = 5
_WORDS_PER_COUNT = 4_000_000


@dataclass(frozen=True)
class MiningSettings:
    """What decides the candidates and their vectors. None leaves a value to the corpus's size."""

    theta: float = 10.0
    min_count: int | None = None
    max_words: int = 8
    triples: bool = True
    epochs: int | None = None
    seed: int = 0
    vectors: str = DEFAULT_VECTORS

    def __post_init__(self) -> None:
        if not 1 <= self.theta < math.inf:
            raise UsageError("--theta is a ratio of probabilities", "Give 1 or more, such as 10.")
        if self.max_words < 2 or (self.min_count is not None and self.min_count < 2):
            raise UsageError("--min-count and --max-words must be 2 or more")
        if self.epochs is not None and self.epochs < 1:
            raise UsageError("--epochs must be 1 or more")
        if self.vectors not in VECTORS:
            raise UsageError(f"there are no vectors {self.vectors!r}", "Give word2vec or counts.")

    def recorded(self, workers: int) -> dict[str, object]:
        """What decides the result, for an index's manifest and a signature.

        Settings that name no `vectors` are word2vec's, so that indexes of any release are reused.
        """
        settings = asdict(self)
        if self.vectors == "counts":
            del settings["epochs"], settings["seed"]
            return settings
        del settings["vectors"]
        return settings | {"repeatable": workers == 1}

    def min_count_for(self, words: int) -> int:
        """By default 5, or once in four million words, since chance repeats grow with a corpus."""
        return self.min_count or max(_LEAST_COUNT, round(words / _WORDS_PER_COUNT))

    def epochs_for(self, words: int) -> int:
        """By default 3 passes over a million words or more, and up to 30 over less."""
        return self.epochs or min(max(round(_WORDS_TO_SEE / words), _LEAST_EPOCHS), _MOST_EPOCHS)


def segment(ngrams: Ngrams, settings: MiningSettings, workers: int) -> tuple[Ids, Lexicon, Floats]:
    """Everything before the vectors: the segmented corpus, its units, and each unit's MDL gain."""
    word_counts = ngrams.word_counts()
    min_count = settings.min_count_for(int(word_counts.sum()))
    triples = settings.triples and settings.max_words >= 3
    units, lexicon = merge(
        ngrams.tokens,
        len(word_counts),
        theta=settings.theta,
        min_count=min_count,
        max_words=settings.max_words,
        triples=find_triples(ngrams, settings.theta, min_count) if triples else None,
        workers=workers,
    )
    units, gains = prune(units, lexicon, word_counts, min_count)
    return units, lexicon, gains


def discover(ngrams: Ngrams, corpus: Arrays, settings: MiningSettings, workers: int) -> Arrays:
    """The arrays that mining adds to an index: words' vectors, and a column for each signal.

    A passage that repeats an earlier document is left out first.
    """
    spans = repeats.repeated_spans(corpus)
    if len(spans):
        corpus = repeats.without(corpus, spans)
        ngrams = Ngrams.of(corpus["tokens"], len(ngrams.bigram_edges) - 1)
    arrays = _discover(ngrams, corpus, settings, workers)
    if "candidate_example" in arrays:
        examples = arrays["candidate_example"].astype(np.int64)
        arrays["candidate_example"] = repeats.restored(examples, spans)
    return arrays | {
        "repeated_spans": spans,
        "mined_words": ngrams.word_counts().sum(keepdims=True),
    }


def _discover(ngrams: Ngrams, corpus: Arrays, settings: MiningSettings, workers: int) -> Arrays:
    units, lexicon, gains = segment(ngrams, settings, workers)
    counts = count_units(units, len(lexicon))
    word_counts = ngrams.word_counts()
    words = int(word_counts.sum())
    min_count = settings.min_count_for(words)
    if counts.max() < min_count:
        cause = f"the corpus is too small: no word of it occurs {min_count} times"
        raise DataError(cause, "Give more text, or lower --min-count.")
    unit_vectors = _unit_vectors(units, counts, lexicon, settings, words, workers)
    del units
    arrays = unit_vectors.of_words(lexicon.types)
    kept = np.flatnonzero(counts[lexicon.types :])
    phrases = Phrases.of([lexicon.words[unit] for unit in kept])
    arrays |= {"candidate_words": phrases.words, "candidate_edges": phrases.edges}
    if not len(kept):
        return arrays
    uses = counts[lexicon.types + kept]
    with progress("signals", 3) as advance:
        columns, capitals = context_signals(ngrams, phrases, corpus, workers)
        advance(1)
        columns |= unit_vectors.signals(lexicon.types + kept, phrases, uses)
        advance(1)
        nearest = nearest_words(
            phrases.words, arrays["vectors"], arrays["vector_rows"], word_counts, NEIGHBOURS_TRIED
        )
        substituted = substitution_counts(ngrams, phrases, nearest, workers).sum(axis=1)
        total = columns["count"] + np.add.reduceat(substituted, phrases.edges[:-1])
        columns["resistance"] = columns["count"] / total
    columns |= {
        "segmented_count": uses.astype(np.float64),
        "pmi": np.array(lexicon.pmi)[kept],
        "mdl_gain": gains[lexicon.types + kept],
        "capitals": capitals,
    }
    return arrays | {f"candidate_{name}": column for name, column in columns.items()}


def _unit_vectors(
    units: Ids, counts: Longs, lexicon: Lexicon, settings: MiningSettings, words: int, workers: int
) -> vectors.UnitVectors:
    min_count = settings.min_count_for(words)
    if settings.vectors == "word2vec":
        epochs = settings.epochs_for(words)
        return vectors.train(
            units, counts, min_count=min_count, epochs=epochs, seed=settings.seed, workers=workers
        )
    with progress("vectors", 2) as advance:
        axes = vectors.choose_axes(counts, Phrases.of(lexicon.words), min_count)
        table = vectors.count_contexts(units, axes)
        advance(1)
        return vectors.reduce_table(table, axes, workers)
