"""word2vec on the segmented corpus, as the paper has it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.core import progress
from clonetk.corpus.arrays import PAUSE, SENTENCE_END, Ids, Longs
from clonetk.corpus.sources import nameless_file
from clonetk.nice.mining.vectors.composition import UnitVectors

WORD2VEC = {"sg": 0, "vector_size": 100, "window": 2, "negative": 5, "sample": 1e-3, "alpha": 0.05}
_BLOCK = 2**20
_LONGEST_LINE = 5000
_DIGITS = 5


def write_segmented(units: Ids, rows: Ids, path: Path) -> None:
    """Write the corpus for gensim: a sentence a line, each unit as the name of its row.

    Units are never spelled as words joined by underscores, which a word may itself contain.
    """
    names = np.full((len(rows), _DIGITS + 1), ord(" "), dtype=np.uint8)
    names[rows >= 0, :_DIGITS] = _names(rows[rows >= 0])
    names[SENTENCE_END, -1] = ord("\n")
    spelled = names.view(f"V{_DIGITS + 1}").ravel()
    written = rows >= 0
    written[SENTENCE_END], written[PAUSE] = True, False
    with open(path, "wb") as file:
        for start in range(0, len(units), _BLOCK):
            block = units[start : start + _BLOCK]
            text = spelled[block[written[block]]].view(np.uint8).reshape(-1, _DIGITS + 1)
            # gensim leaves whatever comes after a line's 10,000th token untrained.
            text[_LONGEST_LINE::_LONGEST_LINE, -1] = ord("\n")
            file.write(text.data)


def train(
    units: Ids, counts: Longs, *, min_count: int, epochs: int, seed: int, workers: int
) -> UnitVectors:
    """Train word2vec. Its output vectors are those by which a context predicts a unit."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    known = np.flatnonzero(counts >= min_count)
    rows = np.full(len(counts), -1, dtype=np.int32)
    rows[known] = np.arange(len(known))
    names = [name.tobytes().decode() for name in _names(rows[known])]
    model = Word2Vec(**WORD2VEC, min_count=1, epochs=epochs, seed=seed, workers=workers)
    model.build_vocab_from_freq(dict(zip(names, counts[known].tolist(), strict=True)))
    with nameless_file() as path, progress("word2vec", epochs) as advance:

        class Report(CallbackAny2Vec):  # type: ignore[misc]
            def on_epoch_end(self, model: Any) -> None:
                advance(1)

        write_segmented(units, rows, path)
        total = int(counts[known].sum())
        model.train(
            corpus_file=os.fspath(path), total_words=total, epochs=epochs, callbacks=[Report()]
        )
    order = [model.wv.key_to_index[name] for name in names]
    return UnitVectors(model.wv.vectors[order], model.syn1neg[order], rows)


def _names(rows: Ids) -> NDArray[np.uint8]:
    """Each row number in base 64, as printable characters."""
    digits = (rows[:, None] >> 6 * np.arange(_DIGITS, dtype=np.int32)) & 63
    return (digits + ord("0")).astype(np.uint8)
