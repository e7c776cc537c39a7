"""What is particular to indexes in format 1, which store neither spans nor checksums."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import regex

from clonetk.core.strings import normalize
from clonetk.corpus.arrays import Arrays
from clonetk.text.tokens import PUNCTUATION

_EDGES = {
    "chunk_edges": "chunk_text",
    "sentence_chunks": "chunks",
    "sentence_tokens": "tokens",
    "bigram_edges": "followers",
    "posting_edges": "postings",
}
TEXT_ARRAYS = (*_EDGES, *_EDGES.values(), "capitals", "document_sentences")

# The rules by which those indexes were tokenised. They must never change.
_LETTERS = r"[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}\u00ad\u200c\u200d])*"
_WORD = regex.compile(rf"{_LETTERS}(?:(?:['’‘´\-‐‑]|_+|(?<=\d)[.,:](?=\d)){_LETTERS})*")
_TOKEN = regex.compile(rf"({_WORD.pattern})|[^\s\p{{L}}\p{{N}}\p{{Cf}}]+")
_PLAIN = str.maketrans("’‘´ʼ‐‑", "''''--", "\u00ad")


def word_spans(sentence: str) -> list[tuple[int, int]]:
    """Where each word stands."""
    return [word.span() for word in _WORD.finditer(sentence)]


def forms(phrase: str) -> tuple[str, ...]:
    """The normalised tokens of an expression, less any punctuation at its ends."""
    found: list[str] = []
    for word in _TOKEN.findall(phrase):
        if word:
            found.append(normalize("NFC", word.translate(_PLAIN).lower()))
        elif found and found[-1] != PUNCTUATION:
            found.append(PUNCTUATION)
    return tuple(found[:-1] if found[-1:] == [PUNCTUATION] else found)


def check(arrays: Arrays, vocabulary: Sequence[str], manifest: Mapping[str, Any]) -> None:
    """Raise ValueError unless the arrays agree with one another."""
    tokens, postings = arrays["tokens"], arrays["postings"]
    bigram_edges, posting_edges = arrays["bigram_edges"], arrays["posting_edges"]
    size, documents = len(tokens), arrays["document_sentences"]
    ends = {name: len(arrays[items]) for name, items in _EDGES.items()}
    ends["document_sentences"] = len(arrays["sentence_tokens"]) - 1
    if "vectors" in arrays:
        ends["candidate_edges"] = len(arrays["candidate_words"])
    for name, end in ends.items():
        if arrays[name][-1] != end or (np.diff(arrays[name]) < 0).any():
            raise ValueError(f"{name}.npy is out of order")
    if len(vocabulary) + 1 != len(bigram_edges):
        raise ValueError("the vocabulary does not fit the tokens")
    if len(documents) != len(manifest["sources"]) + 1:
        raise ValueError("the sources do not fit the documents")
    if postings.sum(dtype=np.int64) != size * (size - 1) // 2:
        raise ValueError("postings.npy does not hold each position once")
    counts = np.diff(posting_edges[bigram_edges]).astype(np.int64)
    if tokens.sum(dtype=np.int64) != counts @ np.arange(len(vocabulary)):
        raise ValueError("tokens.npy does not agree with the counts of the words")
    firsts = postings[posting_edges[:-1]]
    if not np.array_equal(tokens[(firsts + 1) % size], arrays["followers"]):
        raise ValueError("followers.npy does not agree with the tokens")
    is_used = np.zeros(len(arrays["chunk_edges"]) - 1, dtype=np.bool_)
    is_used[arrays["chunks"]] = True
    if not is_used.all() or (arrays["chunk_text"][arrays["chunk_edges"][1:] - 1] != ord(" ")).any():
        raise ValueError("some of the text is missing")
