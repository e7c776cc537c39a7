"""Reading files into pieces: runs of numbered chunks, which may end anywhere in a sentence.

A plan gives each task a group of files. The task turns their documents into blocks of UTF-8, which
Arrow splits into chunks and numbers, so that no Python string is made for each word.
"""

import io
import json
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson
import regex

from clonetk.core import DataError
from clonetk.core.encodings import reading_as, stated_encoding
from clonetk.core.files import COMPRESSED_SUFFIXES
from clonetk.core.json_text import dumps
from clonetk.corpus.arrays import Arrays, Bytes, Longs, Mask, is_whole, open_bundle, save_bundle
from clonetk.corpus.building.annotations import Annotations
from clonetk.corpus.building.chunks import packed
from clonetk.corpus.formats.reading import Document, Passage
from clonetk.corpus.sources import Corpus, CorpusReader
from clonetk.corpus.workers import Workers, stop_if_unwanted
from clonetk.records import BadRows, reject
from clonetk.text.sentences import traits
from clonetk.text.tokens import NO_SPACE, has_unspaced, mark_words

SHARD_BYTES = 64 * 2**20
"""Of UTF-8 text. In English that is about 12 million words."""

LONGEST_CHUNK = 1 << 20

NEW_PASSAGE = 3
"""Stands for the line breaks before a passage's first chunk. Any others count as 2 at most."""

_SMALLEST_SHARD_BYTES = 2 * 2**20
_COMPRESSED = (*COMPRESSED_SUFFIXES, ".parquet")
_COMPRESSION_RATIO = 2.7
_LEEWAY = 1.25
_WIDEST = 255
_PASSAGE_END = "\x1e"
"""Stands after each passage in a block. Like a space, it is no part of a chunk."""
_BLOCK = 1 << 20
_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_ZERO_WIDTH = "\u200b\ufeff"
_BESIDE_WORD = regex.compile(rf"[{_ZERO_WIDTH}](?:(?<![\w{_ZERO_WIDTH}].)|(?![\w{_ZERO_WIDTH}]))")
"""Such a sign is a space, but inside a word it only says where a line may break."""
_PLAIN = dict.fromkeys(_SPACES, " ") | {"\x85": "\n", "\u2028": "\n", "\u2029": "\n\n"}
_ASCII = bytes(range(128))
_BOUNDARIES = " \n\t"
_UNSPACED_STOPS = ("。", "，")

Lemmas = Counter[tuple[str, str]]
"""How often the corpus gives each form each lemma."""
_Numbered = Any
"""Chunks as an Arrow dictionary array. Arrow is imported only when a corpus is read."""


class Plan(NamedTuple):
    """No result depends on the plan, so rough guesses serve."""

    file_edges: list[int]
    piece_bytes: int
    """A task that reads more text than this cuts it into several pieces."""

    @classmethod
    def of(cls, corpus: Corpus, slots: int) -> "Plan":
        """Aim for shards of equal size, as many as keep all slots busy to the end."""
        sizes = [
            path.stat().st_size * (_COMPRESSION_RATIO if name.lower().endswith(_COMPRESSED) else 1)
            for name, path in zip(corpus.names, corpus.paths, strict=True)
        ]
        total = max(sum(sizes), 1)
        needed = math.ceil(total / SHARD_BYTES)
        shards = max(min(slots * math.ceil(needed / slots), total // _SMALLEST_SHARD_BYTES), needed)
        middles = np.cumsum(sizes) - np.array(sizes) / 2
        groups = np.minimum(middles * shards // total, shards - 1)
        cuts = (np.flatnonzero(np.diff(groups)) + 1).tolist()
        size = max(total / shards, min(_SMALLEST_SHARD_BYTES * 2, SHARD_BYTES))
        return cls([0, *cuts, len(sizes)], math.ceil(_LEEWAY * size))

    def groups(self) -> list[range]:
        return [range(*edges) for edges in pairwise(self.file_edges)]


def read_pieces(
    corpus: Corpus, plan: Plan, folder: Path, workers: Workers, bad: BadRows | None
) -> tuple[list[Path], Lemmas]:
    """Store the corpus's pieces in `folder`, unless they are there, and report on the reading."""
    if corpus.is_piped:
        workers = Workers(workers.threads)
    workers.require_access([*corpus.paths, *filter(None, [corpus.metadata_path])])
    may_skip = None if bad is None else bad.skip
    task = _ReadingTask(corpus, stated_encoding(), may_skip, plan.piece_bytes, folder)
    reader, groups = CorpusReader(corpus, bad), plan.groups()
    paths: list[Path] = []
    lemmas: Lemmas = Counter()
    for files, done in zip(groups, workers.map(task, groups, "reading"), strict=True):
        skipped = open_bundle(task.path(files, "summary")).arrays["skipped"]
        for where, cause, row in map(json.loads, io.BytesIO(skipped.data)):
            reject(bad, DataError(cause, "", where), row)
        reader.add(done["totals"])
        paths += [task.path(files, number) for number in range(done["pieces"])]
        lemmas.update({(form, lemma): count for form, lemma, count in done["lemmas"]})
    reader.report()
    return paths, lemmas


@dataclass(frozen=True)
class _ReadingTask:
    """The task that reads a group of files."""

    corpus: Corpus
    encoding: str | None
    may_skip: bool | None
    piece_bytes: int
    folder: Path

    def path(self, files: range, name: object) -> Path:
        return self.folder / f"read-{files.start}-{name}"

    def __call__(self, files: range) -> dict[str, Any]:
        summary = self.path(files, "summary")
        if is_whole(summary):
            done = open_bundle(summary).about
            if all(is_whole(self.path(files, number)) for number in range(done["pieces"])):
                return done
        skipped = io.BytesIO()
        with reading_as(self.encoding):
            bad = None if self.may_skip is None else _KeptRows(self.may_skip, skipped)
            reader, passages, count = CorpusReader(self.corpus, bad), Passages(self.corpus.names), 0
            for piece in pieces_of(reader.documents(files), passages, self.piece_bytes):
                save_bundle(self.path(files, count), piece)
                count += 1
        lemmas = [[form, lemma, uses] for (form, lemma), uses in passages.lemmas.items()]
        done = {"pieces": count, "totals": reader.totals(), "lemmas": lemmas}
        save_bundle(summary, {"skipped": np.frombuffer(skipped.getvalue(), np.uint8)}, done)
        return done


class _KeptRows(BadRows):
    """Stores the rows that a task passes over, to be reported in corpus order."""

    def __init__(self, skip: bool, file: BinaryIO) -> None:
        super().__init__(skip)
        self._kept = file

    def add(self, error: DataError, row: object) -> None:
        super().add(error, row)
        kept = [error.where, error.cause, row]
        self._kept.write(dumps(kept, orjson.OPT_APPEND_NEWLINE, default=str))


class Passages:
    """Reads documents. Its columns have an item for each passage, or for each document."""

    def __init__(self, file_names: Sequence[str]) -> None:
        self.file_names = file_names
        self.lines = array("q")
        self.spans_lines, self.is_sentence = bytearray(), bytearray()
        self.lemmas: Lemmas = Counter()
        self.is_finished = False
        self.forget_finished()

    def forget_finished(self) -> None:
        """Between two blocks, drop all documents, and all passages but the one being read."""
        del self.lines[:-1], self.spans_lines[:-1], self.is_sentence[:-1]
        self.document_passages, self.document_files = array("q", [0]), array("i")
        self.metadata_text, self.metadata_edges = bytearray(), array("q", [0])
        self.annotations = Annotations()

    def blocks(self, documents: Iterable[Document], most: int = _BLOCK) -> Iterator[bytes]:
        """The text in blocks that end where a chunk ends, with a mark after each passage.

        A block has about a mebibyte, or `most` bytes if that is less. A passage that comes with
        its words lies in one block.
        """
        pending, size = bytearray(), min(most, _BLOCK)
        for document in documents:
            for passage in document.passages:
                self._note(passage)
                texts = _encoded(passage, self.file_names[document.file])
                for data in texts if passage.words else _split(texts, size):
                    if len(pending) >= size:
                        yield bytes(pending)
                        pending.clear()
                    pending += data
                    self.annotations.add_metadata(len(self.lines) - 1, passage)
                    if passage.words:
                        self.annotations.add_words(len(self.lines) - 1, passage, data)
                pending += _PASSAGE_END.encode()
            self.document_passages.append(len(self.lines))
            self.document_files.append(document.file)
            if document.metadata:
                self.metadata_text += orjson.dumps(dict(document.metadata))
            self.metadata_edges.append(len(self.metadata_text))
        self.is_finished = True
        yield bytes(pending)

    def _note(self, passage: Passage) -> None:
        self.lines.append(passage.line)
        self.spans_lines.append(passage.spans_lines)
        self.is_sentence.append(passage.is_sentence)
        if passage.words:
            self.lemmas.update(passage.words)


def _split(texts: Iterable[bytes], size: int) -> Iterator[bytes]:
    for data in texts:
        start = 0
        while len(data) - start > 2 * size and (end := data.find(b" ", start + size) + 1):
            yield data[start:end]
            start = end
        yield data[start:]


def _encoded(passage: Passage, name: str) -> Iterable[bytes]:
    text = passage.text
    if isinstance(text, str) and (len(text) <= _BLOCK or passage.words):
        return [_prepared(text, (form for form, _ in passage.words))]
    return _whole_chunks([text] if isinstance(text, str) else text, name)


def _whole_chunks(texts: Iterable[str], name: str) -> Iterator[bytes]:
    """The prepared text in pieces of a mebibyte or two, cut only between words."""
    rest = ""
    for text in texts:
        for start in range(0, len(text), _BLOCK):
            block = rest + text[start : start + _BLOCK]
            cut = max(map(block.rfind, _BOUNDARIES)) + 1
            if len(block) - cut > LONGEST_CHUNK:
                cut = _cut_unspaced(block, name)
            is_unspaced = block[:cut].endswith(_UNSPACED_STOPS)
            yield _prepared(block[:cut]) + (f"{NO_SPACE} ".encode() if is_unspaced else b"")
            rest = block[cut:]
    yield _prepared(rest)


def _cut_unspaced(block: str, name: str) -> int:
    """Where to cut a long text that has no plain space: after another kind of space, or a stop."""
    cut = max(map(block.rfind, [*_PLAIN, *_ZERO_WIDTH, *_UNSPACED_STOPS])) + 1
    if len(block) - cut > LONGEST_CHUNK:
        cause = f"more than the limit of {LONGEST_CHUNK:,} characters pass without a space"
        raise DataError(cause, "Give text with spaces between its words.", name)
    return cut


def _prepared(text: str, forms: Iterable[str] = ()) -> bytes:
    """UTF-8 with plain white space, in which the words of unspaced scripts stand apart too."""
    text = text.replace(_PASSAGE_END, " ").replace(NO_SPACE, " ")
    data = text.encode(errors="replace")
    if text.isascii():
        return data
    # English has few characters outside ASCII, so looking at those alone is much quicker.
    others = data.translate(None, _ASCII).decode()
    if has_unspaced(others):
        data = mark_words(text, forms).encode(errors="replace")
    if any(sign in others for sign in _ZERO_WIDTH):
        data = _BESIDE_WORD.sub(" ", data.decode()).encode()
    for odd, plain in _PLAIN.items():
        if odd in others:
            data = data.replace(odd.encode(), plain.encode())
    return data


def pieces_of(documents: Iterable[Document], passages: Passages, most: int) -> Iterator[Arrays]:
    """One piece or more, each of about `most` bytes of text at most."""
    import pyarrow as pa

    chunks: list[_Numbered] = []
    breaks: list[tuple[Longs, Mask]] = []
    count = size = 0
    start = _PieceStart(0, NEW_PASSAGE)
    for block in passages.blocks(documents, most):
        stop_if_unwanted()
        numbered, places, ends_passage = _numbered(block)
        chunks.append(numbered)
        breaks.append((places + count, ends_passage))
        count, size = count + len(numbered), size + len(block)
        if size >= most or passages.is_finished:
            places, ends_passage = map(np.concatenate, zip(*breaks, strict=True))
            lines, start = _line_arrays(count, places, ends_passage, passages, start)
            piece = _chunk_arrays(pa.concat_arrays(chunks)) | lines
            chunks, breaks, count, size = [], [], 0, 0
            # Arrow would keep what it has freed, and numpy could not use that.
            pa.default_memory_pool().release_unused()
            yield piece
            passages.forget_finished()


class _PieceStart(NamedTuple):
    """Where the piece before left off."""

    line: int
    """Within the passage."""
    breaks: int
    """Since its last chunk."""


def _numbered(block: bytes) -> tuple[_Numbered, Longs, Mask]:
    """A block's chunks, and for each line's end the chunks before it and if it ends a passage."""
    import pyarrow as pa
    import pyarrow.compute as pc

    data = np.frombuffer(block, dtype=np.uint8)
    ends = np.flatnonzero((data == ord("\n")) | (data == ord(_PASSAGE_END)))
    edges = pa.py_buffer(np.concatenate([[0], ends, [len(block)]]))
    text = pa.py_buffer(block.replace(_PASSAGE_END.encode(), b" "))
    lines = pc.ascii_trim_whitespace(pa.LargeStringArray.from_buffers(len(ends) + 1, edges, text))
    # An empty line would be split into one empty chunk.
    lengths = pc.binary_length(lines)
    split = pc.ascii_split_whitespace(lines.filter(lengths.cast(pa.bool_())))
    # Arrow's own `to_numpy` would import pandas, if that is installed.
    filled_so_far = np.cumsum(np.from_dlpack(lengths)[:-1] > 0)
    places = np.from_dlpack(split.offsets)[filled_so_far].astype(np.int64)
    return split.flatten().dictionary_encode(), places, data[ends] == ord(_PASSAGE_END)


def _chunk_arrays(chunks: _Numbered) -> Arrays:
    """The distinct chunks in order of appearance, what they tell of sentences, and each use."""
    distinct = chunks.dictionary.to_pylist()
    widths = np.fromiter(map(len, distinct), dtype=np.int64)
    return {
        "text": packed(distinct),
        "traits": np.fromiter(map(traits, distinct), dtype=np.uint16),
        "widths": np.minimum(widths, _WIDEST).astype(np.uint8),
        "chunks": np.from_dlpack(chunks.indices).copy(),
    }


def _line_arrays(
    count: int, places: Longs, ends_passage: Mask, passages: Passages, start: _PieceStart
) -> tuple[Arrays, _PieceStart]:
    """The lines, passages and documents among `count` chunks, and where the next piece starts.

    `places` has the number of chunks before each line's end.
    """
    breaks: Bytes = np.zeros(count + 1, dtype=np.uint8)
    broken, times = np.unique(places, return_counts=True)
    breaks[broken] = np.minimum(times, 2)
    breaks[0] = NEW_PASSAGE if start.breaks == NEW_PASSAGE else min(start.breaks + breaks[0], 2)
    breaks[places[ends_passage]] = NEW_PASSAGE

    # A row for each line, and at first for the empty ones too.
    line_chunks = np.append(0, places)
    line_passages = np.append(0, np.cumsum(ends_passage))
    first_lines = np.append(-start.line, np.flatnonzero(ends_passage) + 1)
    in_passage = np.arange(len(line_chunks)) - first_lines[line_passages]
    following = _PieceStart(int(in_passage[-1]), int(breaks[-1]))

    is_filled = np.diff(line_chunks, append=count) > 0
    line_chunks, line_passages = line_chunks[is_filled], line_passages[is_filled]
    spans_lines = np.array(passages.spans_lines, dtype=np.bool_)[line_passages]
    in_file = np.array(passages.lines)[line_passages] + spans_lines * in_passage[is_filled]
    is_sentence = np.array(passages.is_sentence, dtype=np.bool_)[line_passages]
    passage_chunks = np.append(0, places[ends_passage])
    arrays: Arrays = {
        "breaks": breaks[:-1],
        "in_given_sentence": np.repeat(is_sentence, np.diff(line_chunks, append=count)),
        "line_chunks": line_chunks,
        "line_numbers": in_file,
        "document_ends": passage_chunks[np.array(passages.document_passages)[1:]],
        "document_files": np.array(passages.document_files),
        "metadata_text": np.array(passages.metadata_text, dtype=np.uint8),
        "metadata_edges": np.array(passages.metadata_edges),
    }
    return arrays | passages.annotations.columns(np.append(passage_chunks, count)), following
