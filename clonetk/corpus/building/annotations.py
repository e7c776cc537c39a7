"""What a corpus says of its passages and its words, on its way from a reader into a shard.

A piece has up to two *columns*, each with a JSON value for every chunk: `passage` has the metadata
of the chunk's passage, and `given` the corpus's own words in the chunk. A shard has the first for
each sentence, and a lemma and a tag for each token. A column that is all empty is not stored.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from clonetk.core.json_text import dumps
from clonetk.corpus.arrays import FIRST_WORD, Arrays, Ids, Longs
from clonetk.corpus.formats.reading import Passage
from clonetk.corpus.tallies import pair_keys
from clonetk.text.tags import joined
from clonetk.text.tokens import normalise

_GivenWord = tuple[int, int, str, str]
"""Its start and end in its chunk, its lemma and its tag."""


class Annotations:
    """Collects the columns of one piece, block by block."""

    def __init__(self) -> None:
        self._metadata: dict[tuple[tuple[str, str], ...], int] = {(): 0}
        self._words: dict[tuple[_GivenWord, ...], int] = {(): 0}
        self._metadata_ids, self._word_ids, self._has_words = array("i"), array("i"), bytearray()

    def add(self, passage: Passage, block: bytes) -> None:
        """If the passage comes with its words, the block is its whole text."""
        key = tuple(passage.metadata.items())
        self._metadata_ids.append(self._metadata.setdefault(key, len(self._metadata)))
        self._has_words.append(bool(passage.words))
        if passage.words:
            known, found = self._words, _words_by_chunk(passage, block)
            self._word_ids.extend([known.setdefault(words, len(known)) for words in found])

    def columns(self, sizes: Longs) -> Arrays:
        """`sizes` has the number of chunks in each block."""
        arrays: Arrays = {}
        if len(self._metadata) > 1:
            ids = np.repeat(self._metadata_ids, sizes)
            arrays |= _column("passage", ids, map(dict, self._metadata))
        if len(self._words) > 1:
            ids = np.zeros(sizes.sum(), dtype=np.int32)
            ids[np.repeat(np.array(self._has_words, dtype=np.bool_), sizes)] = self._word_ids
            arrays |= _column("given", ids, self._words)
        return arrays


def _words_by_chunk(passage: Passage, block: bytes) -> list[tuple[_GivenWord, ...]]:
    chunks = block.split()
    text = b" ".join(chunks).decode()
    found: list[tuple[_GivenWord, ...]] = [()] * len(chunks)
    chunk = chunk_start = end = 0
    for (form, lemma), tag in zip(passage.words, passage.tags or repeat(""), strict=False):
        if not form or (start := text.find(form, end)) < 0:
            continue
        if passed := text.count(" ", chunk_start, start):
            chunk, chunk_start = chunk + passed, text.rfind(" ", 0, start) + 1
        end = start + len(form)
        if (lemma or tag) and " " not in form:
            found[chunk] += ((start - chunk_start, end - chunk_start, lemma, tag),)
    return found


def _column(name: str, ids: Ids, values: Iterable[object]) -> Arrays:
    """The first value is the empty one."""
    texts = list(map(dumps, values))
    return {
        f"{name}_ids": ids,
        f"{name}_text": np.frombuffer(b"".join(texts), dtype=np.uint8),
        f"{name}_edges": np.cumsum([0, *map(len, texts)]),
    }


def shard_columns(parts: Sequence[tuple[Arrays, slice]], starts: Longs) -> Arrays:
    """The columns of some chunks of several pieces. `starts` are those that begin a sentence."""
    arrays = _joined("passage", parts) | _joined("given", parts)
    if "passage_ids" in arrays:
        arrays["passage_ids"] = arrays["passage_ids"][starts]
    return arrays


def _joined(name: str, parts: Sequence[tuple[Arrays, slice]]) -> Arrays:
    ids, texts, edges = [], [], [np.zeros(1, dtype=np.int64)]
    values = 0
    for piece, own in parts:
        if f"{name}_ids" not in piece:
            ids.append(np.broadcast_to(np.int32(0), own.stop - own.start))
            continue
        ids.append(piece[f"{name}_ids"][own] + values)
        texts.append(piece[f"{name}_text"])
        edges.append(piece[f"{name}_edges"][1:] + edges[-1][-1])
        values += len(edges[-1])
    if not texts:
        return {}
    columns = {"ids": ids, "text": texts, "edges": edges}
    return {f"{name}_{key}": np.concatenate(column) for key, column in columns.items()}


def shard_annotations(draft: Arrays, shard: Arrays, language: str | None) -> Arrays:
    """What a shard, which is otherwise finished, stores of its draft's columns."""
    arrays = {name: values for name, values in draft.items() if name.startswith("passage_")}
    return arrays | _token_column(draft, shard, language) if "given_ids" in draft else arrays


def _token_column(draft: Arrays, shard: Arrays, language: str | None) -> Arrays:
    """Each distinct pair of a chunk and its given words is looked at once."""
    keys = pair_keys(shard["chunks"], draft["given_ids"])
    pairs, uses = np.unique(keys, return_inverse=True)
    text, edges = draft["given_text"].data, draft["given_edges"].tolist()
    first_words, spans = shard["chunk_words"].tolist(), shard["word_spans"].tolist()
    known = {("", ""): 0}
    found: list[int] = []
    for chunk, given in (divmod(pair, 1 << 32) for pair in pairs.tolist()):
        words = orjson.loads(text[edges[given] : edges[given + 1]])
        own = _of_tokens(words, spans[first_words[chunk] : first_words[chunk + 1]])
        found += [known.setdefault(each, len(known)) for each in own]
    sizes = np.diff(shard["chunk_words"])[pairs >> 32]
    shifts = np.cumsum(sizes)[uses] - np.cumsum(sizes[uses])
    places = np.repeat(shifts, sizes[uses])
    ids = np.zeros(len(shard["tokens"]), dtype=np.int32)
    ids[shard["tokens"] >= FIRST_WORD] = np.array(found, np.int32)[places + np.arange(len(places))]
    values = ((normalise(" ".join(lemma.split()), language), tag) for lemma, tag in known)
    return _column("annotation", ids, values)


def _of_tokens(words: list[list[Any]], spans: list[list[int]]) -> list[tuple[str, str]]:
    """A token has the lemma and the tag of each given word in which it is the only token."""
    found: list[list[list[str]]] = [[] for _ in spans]
    at = 0
    for start, end, *annotation in words:
        while at < len(spans) and spans[at][1] <= start:
            at += 1
        is_shared = at + 1 < len(spans) and spans[at + 1][0] < end
        if at < len(spans) and spans[at][0] < end and not is_shared:
            found[at].append(annotation)
    return [(joined([w[0] for w in own]), joined([w[1] for w in own])) for own in found]
