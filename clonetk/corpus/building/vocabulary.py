"""The corpus's one vocabulary, from the sum of its shards' counts of words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Arrays, Bytes, Ids, Longs
from clonetk.corpus.building.chunks.table import listed_chunks
from clonetk.corpus.building.chunks.words import ChunkWords
from clonetk.corpus.building.joining import joined_chunk
from clonetk.corpus.shards.bundles import open_bundle
from clonetk.text.tokens import PUNCTUATION, normalise, phrase_forms


class Vocabulary:
    """`words` are those that occur, by falling count and then by spelling.

    Ids thus depend neither on the order in which the corpus was read, nor on how it was cut.
    """

    def __init__(self, drafts: Sequence[Path], language: str | None) -> None:
        self._language = language
        self._numbers = {"": SENTENCE_END, PUNCTUATION: PAUSE}
        self._counts = np.zeros(FIRST_WORD, dtype=np.int64)
        pairs: Counter[tuple[str, str]] = Counter()
        for path in drafts:
            draft = open_bundle(path).arrays
            self._add(listed_chunks(draft["forms"]), draft["form_counts"])
            for pair, uses in zip(_pairs(draft), draft["pair_counts"].tolist(), strict=True):
                pairs[pair] += uses
        self._joined = {pair: joined_chunk(*pair, language, self._count) for pair in pairs}
        self._add_pairs(pairs)
        forms = list(self._numbers)
        order = np.array(sorted(range(FIRST_WORD, len(forms)), key=forms.__getitem__), dtype=int)
        order = order[np.argsort(-self._counts[order], kind="stable")]
        order = np.concatenate([np.arange(FIRST_WORD), order[self._counts[order] > 0]])
        self._ids = np.full(len(forms), PAUSE, dtype=np.int32)
        self._ids[order] = np.arange(len(order))
        self.words = [forms[number] for number in order.tolist()]

    def _add(self, forms: list[str], counts: Longs) -> None:
        known = self._numbers
        numbers = [known.setdefault(form, len(known)) for form in forms]
        if len(known) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(known)))
        self._counts[numbers] += counts

    def _count(self, form: str) -> int:
        return int(self._counts[self._numbers[form]]) if form in self._numbers else 0

    def _add_pairs(self, pairs: Mapping[tuple[str, str], int]) -> None:
        """Count the words of the pairs, which the drafts leave out."""
        words = ChunkWords(self._language)
        counts: list[int] = []
        for pair, uses in pairs.items():
            if joined := self._joined[pair]:
                words.add(*joined)
            else:
                words.add_chunks(pair)
            counts += repeat(uses, len(words) - len(counts))
        self._add(list(words.ids), words.token_counts(np.array(counts, dtype=np.int64)))

    def additions(self, path: Path) -> Arrays:
        """What a draft lacks: its words' ids, and its joined chunks, with an empty one after them.

        `joined` has the place of each of its pairs among those chunks, or -1.
        """
        draft = open_bundle(path).arrays
        words = ChunkWords(self._language)
        decided = map(self._joined.__getitem__, _pairs(draft))
        joined = [words.add(*chunk) if chunk else -1 for chunk in decided]
        words.add("", [])
        return words.arrays() | {
            "joined": np.array(joined, dtype=np.int64),
            "ids": self._ids_of(list(words.ids)),
            "draft_ids": self._ids_of(listed_chunks(draft["forms"])),
        }

    def _ids_of(self, forms: list[str]) -> Ids:
        return self._ids[[self._numbers[form] for form in forms]]


def _pairs(draft: Arrays) -> list[tuple[str, str]]:
    chunks = listed_chunks(draft["pair_chunks"])
    return list(zip(chunks[::2], chunks[1::2], strict=True))


def lemma_arrays(
    given: Mapping[tuple[str, str], int], vocabulary: Sequence[str], language: str | None
) -> Arrays:
    """For each token id, the lemmas that the corpus gives it, commonest first and a line each."""
    counts: dict[str, Counter[str]] = {}
    for (written, lemma), count in given.items():
        if lemma.strip() and len(forms := phrase_forms(written, language)) == 1:
            plain = normalise(" ".join(lemma.split()), language)
            counts.setdefault(forms[0], Counter())[plain] += count
    if not counts:
        return {}
    ranked = (
        sorted((-n, lemma) for lemma, n in counts.get(form, {}).items()) for form in vocabulary
    )
    lines = ["\n".join(lemma for _, lemma in row).encode(errors="replace") for row in ranked]
    return dict(zip(("lemma_text", "lemma_edges"), _packed(lines), strict=True))


def _packed(texts: Sequence[bytes]) -> tuple[Bytes, Longs]:
    lengths = np.fromiter(map(len, texts), dtype=np.int64, count=len(texts))
    return np.frombuffer(b"".join(texts), dtype=np.uint8), np.append(0, np.cumsum(lengths))
