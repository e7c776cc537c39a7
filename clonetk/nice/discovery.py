"""The costly part of mining, whose results the index keeps: units, vectors and signals."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from clonetk.core.errors import DataError, UsageError
from clonetk.core.progress import progress
from clonetk.nice import vectors
from clonetk.nice.arrays import Floats, Ids, Phrases
from clonetk.nice.contexts import context_signals
from clonetk.nice.mdl import prune
from clonetk.nice.merging import Lexicon, count_units, merge
from clonetk.nice.neighbours import NEIGHBOURS, nearest_words, substitution_counts
from clonetk.nice.ngrams import Ngrams
from clonetk.nice.store import Arrays

log = logging.getLogger(__name__)

_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30
_WORDS_TO_SEE = 3_000_000


@dataclass(frozen=True)
class Settings:
    """What decides the candidates and their vectors. `epochs=None` suits them to the corpus."""

    theta: float = 10
    min_count: int = 5
    max_words: int = 8
    epochs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.theta < math.inf:
            raise UsageError("--theta is a ratio of probabilities", "Give 1 or more, such as 10.")
        if min(self.min_count, self.max_words) < 2 or (self.epochs is not None and self.epochs < 1):
            raise UsageError(
                "--min-count and --max-words must be 2 or more, and --epochs 1 or more"
            )


def default_epochs(words: int) -> int:
    """3 passes over a million words or more, and up to 30 over less."""
    return min(max(round(_WORDS_TO_SEE / words), _LEAST_EPOCHS), _MOST_EPOCHS)


def segment(ngrams: Ngrams, settings: Settings, workers: int) -> tuple[Ids, Lexicon, Floats]:
    """Everything before word2vec: the segmented corpus, its units, and each unit's MDL gain."""
    word_counts = count_units(ngrams.tokens, len(ngrams.bigram_edges) - 1)
    units, lexicon = merge(
        ngrams.tokens,
        len(word_counts),
        theta=settings.theta,
        min_count=settings.min_count,
        max_words=settings.max_words,
        workers=workers,
    )
    units, gains = prune(units, lexicon, word_counts, settings.min_count)
    return units, lexicon, gains


def discover(ngrams: Ngrams, corpus: Arrays, settings: Settings, workers: int) -> Arrays:
    """The arrays that mining adds to an index: words' vectors, and a column for each signal."""
    units, lexicon, gains = segment(ngrams, settings, workers)
    counts = count_units(units, len(lexicon))
    word_counts = count_units(ngrams.tokens, lexicon.types)
    if counts.max() < settings.min_count:
        cause = f"no word of the corpus occurs {settings.min_count} times"
        raise DataError(cause, "Give more text, or lower --min-count.")
    all_vectors, rows = vectors.train(
        units,
        counts,
        min_count=settings.min_count,
        epochs=settings.epochs or default_epochs(int(word_counts.sum())),
        seed=settings.seed,
        workers=workers,
    )
    del units
    # Rows follow unit ids, so the words' vectors come first.
    word_rows = rows[: lexicon.types]
    arrays: Arrays = {"vectors": all_vectors[: word_rows.max() + 1], "vector_rows": word_rows}
    kept = np.flatnonzero(counts[lexicon.types :])
    phrases = Phrases.of([lexicon.words[unit] for unit in kept])
    arrays |= {"candidate_words": phrases.words, "candidate_edges": phrases.edges}
    if not len(kept):
        return arrays
    own, uses = all_vectors[rows[lexicon.types + kept]], counts[lexicon.types + kept]
    with progress("signals", 3) as advance:
        columns, capitals = context_signals(ngrams, phrases, corpus, workers)
        advance(1)
        columns["distance"] = vectors.distances(own, phrases, all_vectors, rows)
        columns["residual"] = vectors.residuals(own, phrases, all_vectors, rows, uses)
        advance(1)
        nearest = nearest_words(phrases.words, all_vectors, word_rows, word_counts, NEIGHBOURS)
        rivals = substitution_counts(ngrams, phrases, nearest, workers).sum(axis=1)
        total = columns["count"] + np.add.reduceat(rivals, phrases.edges[:-1])
        columns["resistance"] = columns["count"] / total
    columns |= {
        "segmented_count": uses.astype(np.float64),
        "pmi": np.array(lexicon.pmi)[kept],
        "mdl_gain": gains[lexicon.types + kept],
        "capitals": capitals,
    }
    return arrays | {f"candidate_{name}": column for name, column in columns.items()}
