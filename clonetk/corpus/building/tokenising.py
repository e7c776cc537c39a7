"""Tokenising one shard's distinct chunks, and counting its words by a vocabulary of its own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clonetk.corpus.arrays import count_ids
from clonetk.corpus.building.chunks.table import packed
from clonetk.corpus.building.chunks.words import ChunkWords
from clonetk.corpus.building.cutting import Pieces
from clonetk.corpus.building.joining import joinable_pairs
from clonetk.corpus.shards.bundles import is_whole, save_bundle


@dataclass(frozen=True)
class Tokenising:
    """The task that makes a shard's draft: all but what depends on the whole corpus's counts."""

    pieces: Pieces
    language: str | None
    folder: Path

    def __call__(self, number: int) -> Path:
        path = self.folder / f"draft-{number}"
        if is_whole(path):
            return path
        text = self.pieces.shard(number)
        words = ChunkWords(self.language)
        new_ids = words.add_many(text.distinct)
        places, pair_numbers, pairs = joinable_pairs(text, self.language)
        pair_counts = np.bincount(pair_numbers, minlength=len(pairs))
        counts = count_ids(text.chunks, len(text.distinct))
        np.subtract.at(counts, pairs, pair_counts[:, None])
        counts[new_ids] = counts.copy()
        arrays = {
            **text.arrays,
            **words.arrays(),
            "chunks": new_ids.take(text.chunks),
            "begins": text.begins,
            "forms": packed(list(words.ids)),
            "form_counts": words.token_counts(counts),
            "pair_places": places,
            "pair_numbers": pair_numbers,
            "pair_chunks": packed([text.distinct[chunk] for chunk in pairs.ravel().tolist()]),
            "pair_counts": pair_counts,
        }
        save_bundle(path, arrays)
        return path
