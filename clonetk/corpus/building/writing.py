"""Write a corpus's shards. Each step has a task for each, and keeps what an earlier run finished.

1. `pieces.py` stores groups of files as numbered chunks, and finds where each shard begins.
2. `vocabulary.py` counts each shard's words, by `chunks.py`, and numbers those of the whole corpus.
3. Each shard is written here, with those numbers and with what `annotations.py` has carried along.
"""

import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from clonetk.core import DataError
from clonetk.corpus.arrays import (
    FIRST_WORD,
    PAUSE,
    SENTENCE_END,
    Arrays,
    Ids,
    Longs,
    Mask,
    compiled,
    count_ids,
    is_whole,
    open_bundle,
    read_only,
    save_bundle,
)
from clonetk.corpus.building.annotations import shard_annotations
from clonetk.corpus.building.pieces import Pieces, Plan, read_pieces
from clonetk.corpus.building.vocabulary import Vocabulary, write_draft
from clonetk.corpus.layout import VOCABULARY, save_arrays
from clonetk.corpus.ngrams import Ngrams
from clonetk.corpus.shards import words_at_ends
from clonetk.corpus.sources import Corpus
from clonetk.corpus.workers import Workers
from clonetk.records import BadRows
from clonetk.text.languages import detect_language

MOST_TOKENS = 2**31 - 1
"""In one shard. A shard ends only where a sentence does, so run-on text could pass this."""

_AS_DRAFTED = (
    "sentence_chunks",
    "sentence_lines",
    "document_sentences",
    "document_files",
    "metadata_text",
    "metadata_edges",
)


def write_text(
    corpus: Corpus, plan: Plan, folder: Path, drafts: Path, workers: Workers, bad: BadRows | None
) -> dict[str, Any]:
    """Write an unmined index but for its manifest, and give the fields that describe it there."""
    skipped_before = bad.count if bad else 0
    # Loading the identifier takes a second.
    with workers.in_background(lambda: corpus.options.language or detect_language("")):
        paths, given_lemmas = read_pieces(corpus, plan, drafts, workers, bad)
    pieces = Pieces(paths, corpus.options.lines)
    language = corpus.options.language or detect_language(pieces.sample())
    drafting = partial(write_draft, pieces, language, drafts)
    paths = list(workers.map(drafting, range(len(paths)), "tokenising"))
    vocabulary = Vocabulary(paths, language)
    if len(vocabulary.words) == FIRST_WORD:
        fix = "If it comes from a pipe, the command before this one failed."
        raise DataError("the corpus holds no words", fix, corpus.names[0])
    additions = enumerate(map(vocabulary.additions, paths))
    finishing = partial(_write_shard, paths, folder, language)
    shards = list(workers.map(finishing, additions, "indexing", len(paths)))
    words = "\n".join(vocabulary.words).encode()
    (folder / VOCABULARY).write_bytes(words)
    lemmas = vocabulary.lemma_arrays(given_lemmas)
    return {
        "sources": corpus.names,
        "skipped": (bad.count if bad else 0) - skipped_before,
        "language": language,
        "vocabulary": zlib.crc32(words),
        "shards": shards,
        "layers": {"lemmas": save_arrays(folder, lemmas)} if lemmas else {},
    }


def _write_shard(
    drafts: list[Path], folder: Path, language: str | None, item: tuple[int, Arrays]
) -> dict[str, Any]:
    """Store a shard, given its number and its additions, and give its entry in the manifest."""
    number, additions = item
    path = folder / f"shard-{number:05}.arrays"
    if not is_whole(path):
        draft = open_bundle(drafts[number]).arrays
        arrays = _finished(draft, additions)
        arrays |= shard_annotations(draft, arrays, language)
        about = {
            "documents": len(arrays["document_files"]),
            "sentences": len(arrays["sentence_lines"]),
            "tokens": len(arrays["tokens"]),
            "number": number,
            "is_last": number == len(drafts) - 1,
        }
        save_bundle(path, arrays, about)
    _, about, checksum = open_bundle(path)
    sizes = {name: about[name] for name in ("documents", "sentences", "tokens")}
    return {"file": path.name, **sizes, "checksum": checksum}


def _finished(draft: Arrays, additions: Arrays) -> Arrays:
    def both(name: str) -> Any:
        return np.concatenate([draft[name], additions[name]])

    def both_edges(name: str) -> Longs:
        return np.concatenate([draft[name], additions[name][1:] + draft[name][-1]])

    chunks, edges = _with_pairs_joined(draft, additions), both_edges("code_edges")
    ids = np.append(
        additions["draft_ids"][draft["codes"] >> 1], additions["ids"][additions["codes"] >> 1]
    )
    uses = np.repeat(count_ids(chunks, len(edges) - 1), np.diff(edges))
    starts = draft["sentence_chunks"][:-1]
    room = int(uses.sum()) + len(starts)
    if max(room, len(chunks)) > MOST_TOKENS:
        cause = f"the text runs on for over {MOST_TOKENS:,} tokens without the end of a sentence"
        raise DataError(cause, "Put blank lines into it, or give --lines sentences.")
    # The shard is sorted by each token's place among its own ids, which takes smaller tables.
    occurs = np.zeros(ids.max(initial=PAUSE) + 1, dtype=np.bool_)
    occurs[ids[uses > 0]] = occurs[:FIRST_WORD] = True
    leaders = np.flatnonzero(occurs).astype(np.int32)
    codes = 2 * (np.cumsum(occurs, dtype=np.int32) - 1)[ids] + (both("codes") & 1)
    places, capitals = np.empty(room, dtype=np.int32), np.zeros(room, dtype=np.bool_)
    firsts = np.empty(len(starts) + 1, dtype=np.int32)
    _expand(read_only(chunks), draft["begins"], starts, codes, edges, places, capitals, firsts)
    is_word = both("codes") >> 1 >= FIRST_WORD
    arrays: Arrays = {
        "chunk_text": both("chunk_text"),
        "chunk_edges": both_edges("chunk_edges"),
        "chunk_words": np.append(0, np.cumsum(is_word))[edges],
        "word_spans": both("word_spans"),
        "chunks": chunks,
        "capitals": capitals[: firsts[-1]],
        "capitalised": np.array([np.count_nonzero(capitals)]),
        "sentence_tokens": firsts,
        **{name: draft[name] for name in _AS_DRAFTED},
        **Ngrams.of(places[: firsts[-1]], leaders)._asdict(),
    }
    return arrays | {"words_at_ends": words_at_ends(arrays)}


def _with_pairs_joined(draft: Arrays, additions: Arrays) -> Ids:
    """The chunks, with a joined chunk and an empty one in the place of each pair that is one."""
    joined = additions["joined"][draft["pair_numbers"]]
    places, drafted = draft["pair_places"][joined >= 0], len(draft["code_edges"]) - 1
    chunks = np.array(draft["chunks"])
    chunks[places] = drafted + joined[joined >= 0]
    chunks[places + 1] = drafted + len(additions["code_edges"]) - 2
    return chunks


@compiled
def _expand(
    chunks: Ids,
    begins: Mask,
    starts: Ids,
    codes: Ids,
    code_edges: Longs,
    tokens: Ids,
    capitals: Mask,
    firsts: Ids,
) -> None:
    """Write out each chunk's tokens, with one id for each run of punctuation.

    `firsts` gets each sentence's first token, and then the number of tokens. numpy does this in
    three times the time, and takes 240 MB more for a shard of 7 million words.
    """
    size = sentence = 0
    is_after_word = False
    for at in range(len(chunks) + 1):
        if size and (at == len(chunks) or begins[at]):
            size += is_after_word  # Closing punctuation is overwritten instead.
            tokens[size - 1], is_after_word = SENTENCE_END, False
        if at == len(chunks):
            break
        if sentence < len(starts) and starts[sentence] == at:
            firsts[sentence] = size
            sentence += 1
        chunk = np.uint32(chunks[at])  # An unsigned index needs no test of its sign.
        for place in range(code_edges[chunk], code_edges[chunk + 1]):
            code = codes[np.uint64(place)]
            is_word = code >> 1 >= FIRST_WORD
            if is_word or is_after_word:
                tokens[np.uint64(size)], capitals[np.uint64(size)] = code >> 1, code & 1
                size += 1
            is_after_word = is_word
    firsts[sentence] = size
