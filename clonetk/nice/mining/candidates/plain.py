"""The table of word-for-word candidates: the paper's merged units, then the frequent runs."""

from functools import partial

import numpy as np

from clonetk.core import DataError
from clonetk.corpus.arrays import Arrays, Phrases
from clonetk.nice.mining.candidates.frequent import frequent_runs, least_uses
from clonetk.nice.mining.candidates.mined_text import MinedText
from clonetk.nice.mining.candidates.table import unpacked
from clonetk.nice.mining.candidates.types import types_of
from clonetk.nice.mining.signals.neighbours import Substitutions
from clonetk.nice.mining.vectors import one_blas_thread, residuals
from clonetk.text.closed_classes import WordClass

_NEVER_LAST = (WordClass.ARTICLE, WordClass.POSSESSIVE, WordClass.COORDINATOR)


def plain_table(text: MinedText, max_words: int) -> Arrays:
    """The arrays of a `Table`."""
    index = text.index
    least = least_uses(int(text.word_counts.sum()), text.min_count)
    with text.workers.meanwhile(lambda: text.classes) as classed:
        runs, classes = frequent_runs(text, least, max_words), classed()
    merged = unpacked(Phrases(index["candidate_words"], index["candidate_edges"]))
    runs = {run: pmi for run, pmi in runs.items() if classes[run[-1]] not in _NEVER_LAST}
    for phrase in merged:
        runs.pop(phrase, None)
    if not merged and not runs:
        fix = "Give more text, or lower --min-count or --theta."
        raise DataError("no candidate was found", fix)
    # A run was never a unit, so it lacks some of a unit's signals.
    columns: Arrays = {
        "pmi": np.array(list(runs.values())),
        "segmented_count": np.zeros(len(runs)),
        **dict.fromkeys(("mdl_gain", "distance", "residual"), np.full(len(runs), np.nan)),
    }
    if merged:
        columns = {name: np.append(index[f"candidate_{name}"], c) for name, c in columns.items()}
    listed = [*merged, *runs]
    phrases = Phrases.of(listed)
    columns |= _signals(text, phrases)
    counts, as_noun = columns["count"], columns.pop("as_noun")
    columns["boundness"] = text.boundness(phrases, counts)
    columns["type"] = types_of(list(map(text.shape, listed)), columns, as_noun, text.language)
    return columns | {"words": phrases.words, "edges": phrases.edges}


@one_blas_thread()
def _signals(text: MinedText, phrases: Phrases) -> Arrays:
    """Each step that only this process can do runs beside a scan of the text."""
    meanwhile = text.workers.meanwhile
    with meanwhile(lambda: Substitutions(phrases, text.nearest(phrases.words))) as prepared:
        contexts, vectors = text.described(phrases)
        word_vectors = text.surroundings.of_words(phrases.words)
        substitutions = prepared()
    counts = contexts.columns["count"]
    uses = counts.astype(np.int64)
    with meanwhile(partial(residuals, vectors, phrases, *word_vectors, uses)) as regressed:
        resistance = substitutions.resistance(text, counts)
        residual = regressed()
    others = {"resistance": resistance, "context_residual": residual, "capitals": contexts.capitals}
    return contexts.columns | others
