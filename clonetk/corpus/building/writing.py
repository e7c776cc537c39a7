"""Write a corpus's shards. Each step has a task for each, and keeps what an earlier run finished.

1. `pieces.py` reads groups of files, and stores their text as numbered chunks.
2. `cutting.py` finds the sentences, and `tokenising.py` counts each shard's words.
3. `vocabulary.py` sums those counts, and numbers the words of the whole corpus.
4. `finishing.py` writes each shard with those numbers.
"""

import zlib
from pathlib import Path
from typing import Any

from clonetk.core import DataError
from clonetk.corpus.arrays import FIRST_WORD
from clonetk.corpus.building.cutting import Pieces
from clonetk.corpus.building.finishing import Finishing
from clonetk.corpus.building.pieces import read_pieces
from clonetk.corpus.building.plan import Plan
from clonetk.corpus.building.tokenising import Tokenising
from clonetk.corpus.building.vocabulary import Vocabulary, lemma_arrays
from clonetk.corpus.layout import VOCABULARY, save_arrays
from clonetk.corpus.parallel.workers import Workers
from clonetk.corpus.sources import Corpus
from clonetk.records import BadRows
from clonetk.text.languages import detect_language


def write_text(
    corpus: Corpus, plan: Plan, folder: Path, drafts: Path, workers: Workers, bad: BadRows | None
) -> dict[str, Any]:
    """Write an unmined index but for its manifest, and give the fields that describe it there."""
    skipped_before = bad.count if bad else 0
    paths, given_lemmas = read_pieces(corpus, plan, drafts, workers, bad)
    pieces = Pieces(paths, corpus.options.lines)
    language = corpus.options.language or detect_language(pieces.sample())
    paths = list(workers.map(Tokenising(pieces, language, drafts), range(len(paths)), "tokenising"))
    vocabulary = Vocabulary(paths, language)
    if len(vocabulary.words) == FIRST_WORD:
        fix = "If it comes from a pipe, the command before this one failed."
        raise DataError("the corpus holds no words", fix, corpus.names[0])
    additions = enumerate(map(vocabulary.additions, paths))
    shards = list(workers.map(Finishing(paths, folder), additions, "indexing", len(paths)))
    words = "\n".join(vocabulary.words).encode()
    (folder / VOCABULARY).write_bytes(words)
    lemmas = lemma_arrays(given_lemmas, vocabulary.words, language)
    return {
        "sources": corpus.names,
        "skipped": (bad.count if bad else 0) - skipped_before,
        "language": language,
        "vocabulary": zlib.crc32(words),
        "shards": shards,
        "layers": {"lemmas": save_arrays(folder, lemmas)} if lemmas else {},
    }
