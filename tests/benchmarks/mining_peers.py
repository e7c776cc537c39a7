"""The steps that the mining benchmarks time, each of which can run as a process of its own."""

import gzip
import os
import re
import sys
from pathlib import Path

WORD = re.compile(r"\w+(?:['’-]\w+)*")


def phrases(folder):
    """Two passes of gensim's Phrases, given every advantage: one regex pass, then all in memory."""
    from gensim.models.phrases import Phrases

    lines = []
    for path in sorted(Path(folder).iterdir()):
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            lines += (WORD.findall(line.lower()) for line in file)
    first = Phrases(lines, delimiter=" ")
    return first, Phrases(first[lines], delimiter=" ")


def before_vectors(folder, index, segmented=None):
    """Hash, read, index, find repeats, merge and prune. Perhaps write what word2vec reads."""
    import numpy as np

    from clonetk.cli.jobs import tune_for_mining
    from clonetk.corpus.sources import open_corpus
    from clonetk.corpus.store import index_of
    from clonetk.nice.mining.pipeline import segment
    from clonetk.nice.mining.text import ShardedText, repeated_spans
    from clonetk.nice.mining.vectors import segmented_corpus, write_segmented
    from clonetk.nice.settings import MiningSettings

    def mine(index, workers):
        text, settings = (
            ShardedText(index, workers, repeated_spans(index, workers)),
            MiningSettings(),
        )
        merged, pruned = segment(text, settings)
        units = segmented_corpus(merged, pruned, workers)
        if segmented:
            known = pruned.counts >= settings.min_count_for(text.word_counts.sum())
            write_segmented(units, np.where(known, np.cumsum(known) - 1, -1), Path(segmented))
        return {}

    tune_for_mining()
    with open_corpus(folder) as corpus:
        index_of(corpus, folder=index, mine=mine)


def word2vec(segmented, epochs, settings):
    """A bare Word2Vec in its fastest mode, with the settings that mine-nice uses."""
    import json

    from gensim.models import Word2Vec

    workers = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    Word2Vec(corpus_file=segmented, epochs=int(epochs), workers=workers, **json.loads(settings))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
