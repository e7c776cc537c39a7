"""The table of word-for-word candidates: the paper's merged units, then the frequent runs."""

import numpy as np

from clonetk.core import DataError
from clonetk.corpus.arrays import Arrays, Phrases
from clonetk.nice.mining.candidates.frequent import frequent_runs, least_uses
from clonetk.nice.mining.candidates.mined_text import MinedText
from clonetk.nice.mining.candidates.table import unpacked
from clonetk.nice.mining.candidates.types import types_of
from clonetk.nice.mining.signals.neighbours import resistance
from clonetk.text.closed_classes import WordClass

_NEVER_LAST = (WordClass.ARTICLE, WordClass.POSSESSIVE, WordClass.COORDINATOR)


def plain_table(text: MinedText, max_words: int) -> Arrays:
    """The arrays of a `Table`."""
    index = text.index
    merged = unpacked(Phrases(index["candidate_words"], index["candidate_edges"]))
    least = least_uses(int(text.word_counts.sum()), text.min_count)
    runs = frequent_runs(text, least, max_words)
    runs = {run: pmi for run, pmi in runs.items() if text.classes[run[-1]] not in _NEVER_LAST}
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
    contexts, vectors = text.described(phrases)
    columns |= contexts.columns
    counts, as_noun = columns["count"], columns.pop("as_noun")
    columns |= {
        "context_residual": text.surroundings.residuals(vectors, phrases, counts),
        "resistance": resistance(text, phrases, text.nearest(phrases.words), counts),
        "boundness": text.boundness(phrases, counts),
    }
    columns["type"] = types_of(list(map(text.shape, listed)), columns, as_noun, text.language)
    return columns | {"words": phrases.words, "edges": phrases.edges, "capitals": contexts.capitals}
