"""Indexes of earlier formats, made to look like today's when they are opened.

Only what is in memory is upgraded. The folder is never written to, so it may be read-only.

- Format 3 has no metadata of passages and no annotations of tokens, which any shard may lack. Each
  spelling of a word has its own id there, so a search must look for them all.
- Format 2 has, besides, one shard, with a file for each array.
- Format 1 lacks, besides, checksums, the spans of words, line numbers and metadata. Each of its
  files is one document, and it was tokenised by simpler rules.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import regex

from clonetk.core.folders import Manifest
from clonetk.core.strings import normalize
from clonetk.corpus.arrays import Arrays, read_only
from clonetk.corpus.shards import NO_LINE, IndexContents, ShardFile, words_at_ends
from clonetk.text.tokens import PUNCTUATION

_EDGES = {
    "chunk_edges": "chunk_text",
    "sentence_chunks": "chunks",
    "sentence_tokens": "tokens",
    "bigram_edges": "followers",
    "posting_edges": "postings",
}
_SHARD_ARRAYS = (
    *_EDGES,
    *_EDGES.values(),
    "capitals",
    "chunk_words",
    "word_spans",
    "sentence_lines",
    "document_sentences",
    "document_files",
    "metadata_text",
    "metadata_edges",
)

# The rules by which format 1 was tokenised. They must never change.
_LETTERS = r"[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}\u00ad\u200c\u200d])*"
_WORD = regex.compile(rf"{_LETTERS}(?:(?:['’‘´\-‐‑]|_+|(?<=\d)[.,:](?=\d)){_LETTERS})*")
_TOKEN = regex.compile(rf"({_WORD.pattern})|[^\s\p{{L}}\p{{N}}\p{{Cf}}]+")
_PLAIN = str.maketrans("’‘´ʼ‐‑", "''''--", "\u00ad")


def upgraded(folder: Path, manifest: Manifest) -> Manifest:
    """A manifest of any format with today's fields. It may gain more, which are never stored.

    `convert` turns the contents that the manifest lists into today's. `tokenise` gives an
    expression's tokens, if today's rules would give others. `keeps_spellings_apart` is true if a
    word may have several ids.
    """
    version = manifest["format_version"]
    if version <= 3:
        manifest = manifest | {"keeps_spellings_apart": True}
    if version == 1:
        manifest = {"options": {}, "language": None, "vocabulary": None, "shards": []} | manifest
        manifest["layers"] = {"all": dict.fromkeys(manifest["arrays"])}
        manifest |= {"convert": _from_format_1, "tokenise": _forms_of_format_1}
    if version == 2:
        [shard] = manifest["shards"]
        manifest["layers"] |= {"text": dict(shard["arrays"])}
        manifest |= {"shards": [], "convert": _from_format_2}
    settings = manifest["settings"] or {}
    if "repeatable" in settings:
        # Only word2vec has that setting, which a signature lists last.
        settings.setdefault("vectors", "word2vec")
        settings["repeatable"] = settings.pop("repeatable")
    return manifest


def _from_format_2(folder: Path, manifest: Manifest, contents: IndexContents) -> IndexContents:
    _, arrays, vocabulary = contents
    own = {name: arrays[name] for name in _SHARD_ARRAYS}
    if (own["document_files"][-1:] >= len(manifest["sources"])).any():
        raise ValueError("its manifest lacks some of the sources")
    own["leaders"] = read_only(np.arange(len(vocabulary), dtype=np.int32))
    own["capitalised"] = np.array([np.count_nonzero(own["capitals"])])
    own["words_at_ends"] = words_at_ends(own)
    sentences, documents = len(own["sentence_lines"]), len(own["document_files"])
    shard = ShardFile(folder, len(own["tokens"]), sentences, documents, arrays=own)
    return contents._replace(shards=[shard])


def _from_format_1(folder: Path, manifest: Manifest, contents: IndexContents) -> IndexContents:
    _, arrays, vocabulary = contents
    _check_format_1(arrays, vocabulary, manifest)
    documents = len(manifest["sources"])
    text = arrays["chunk_text"].tobytes()
    chunks = (text[start:end].decode() for start, end in pairwise(arrays["chunk_edges"].tolist()))
    spans = [[word.span() for word in _WORD.finditer(chunk)] for chunk in chunks]
    added: Arrays = {
        "chunk_words": np.cumsum([0, *map(len, spans)]),
        "word_spans": np.array([span for own in spans for span in own]),
        "sentence_lines": np.broadcast_to(NO_LINE, len(arrays["sentence_tokens"]) - 1),
        "document_files": np.arange(documents),
        "metadata_text": np.empty(0, dtype=np.uint8),
        "metadata_edges": np.zeros(documents + 1, dtype=np.int64),
    }
    return _from_format_2(folder, manifest, contents._replace(arrays=arrays | added))


def _forms_of_format_1(phrase: str) -> tuple[str, ...]:
    """The normalised tokens of an expression, less any punctuation at its ends."""
    found: list[str] = []
    for word in _TOKEN.findall(phrase):
        if word:
            found.append(normalize("NFC", word.translate(_PLAIN).lower()))
        elif found and found[-1] != PUNCTUATION:
            found.append(PUNCTUATION)
    return tuple(found[:-1] if found[-1:] == [PUNCTUATION] else found)


def _check_format_1(arrays: Arrays, vocabulary: Sequence[str], manifest: Manifest) -> None:
    """Raise ValueError unless the arrays, which have no checksums, agree with one another."""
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
