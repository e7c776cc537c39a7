"""Reading files into pieces: runs of numbered chunks, which may end anywhere in a sentence.

A plan gives each task a group of files. The task gathers their text in blocks of UTF-8, and stores
a piece whenever it has enough.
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
from clonetk.corpus.arrays import Arrays, is_whole, open_bundle, save_bundle
from clonetk.corpus.building.annotations import Annotations
from clonetk.corpus.building.chunks import numbered, unpacked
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
        lemmas.update({(form, lemma): count for (form, lemma), count in done["lemmas"]})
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
        skipped, count = io.BytesIO(), 0
        lemmas: Lemmas = Counter()
        with reading_as(self.encoding):
            bad = None if self.may_skip is None else _KeptRows(self.may_skip, skipped)
            reader = CorpusReader(self.corpus, bad)
            documents = reader.documents(files)
            for piece in pieces_of(documents, self.corpus.names, self.piece_bytes, lemmas):
                save_bundle(self.path(files, count), piece)
                count += 1
        done = {"pieces": count, "totals": reader.totals(), "lemmas": list(lemmas.items())}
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


class _Piece:
    """Gathers blocks of text. Each ends in a line feed of ours, which is no break in the text."""

    def __init__(self, breaks: int) -> None:
        self.breaks = breaks
        """The line breaks since the last chunk of the piece before, and at the end its own."""
        self.text, self.annotations = bytearray(), Annotations()
        self._lines = 0
        self._blocks = array("q")
        self._document_lines, self._document_files = array("q"), array("i")
        self._metadata_text, self._metadata_edges = bytearray(), array("q", [0])

    def add(self, block: bytes, passage: Passage, line: int, is_first: bool) -> int:
        """Add a passage's block that starts at a line of its file. Gives the line of its end."""
        breaks = block.count(b"\n")
        self._blocks.extend((breaks + 1, line, is_first, passage.spans_lines, passage.is_sentence))
        self._lines += breaks + 1
        self.text += block
        self.text += b"\n"
        self.annotations.add(passage, block)
        return line + breaks * passage.spans_lines

    def end_document(self, document: Document) -> None:
        self._document_lines.append(self._lines)
        self._document_files.append(document.file)
        if document.metadata:
            self._metadata_text += orjson.dumps(dict(document.metadata))
        self._metadata_edges.append(len(self._metadata_text))

    def finish(self) -> Arrays:
        """The distinct chunks and their traits, each use of them, and their lines and documents."""
        text, chunks, line_ends = numbered(np.frombuffer(self.text, dtype=np.uint8))
        self.text = bytearray()
        distinct = unpacked(text)
        widths = np.fromiter(map(len, distinct), dtype=np.int64)
        lines, in_file, is_first, spans_lines, is_sentence = np.array(self._blocks).reshape(-1, 5).T
        line_chunks, first_lines = np.append(0, line_ends), np.cumsum(lines) - lines
        in_block = np.arange(self._lines) - np.repeat(first_lines, lines)
        block_chunks = line_chunks[np.append(first_lines, self._lines)]

        breaks = np.zeros(len(chunks) + 1, dtype=np.uint8)
        broken = line_chunks[:-1][in_block > 0]
        breaks[broken] = 1
        breaks[broken[1:][np.diff(broken) == 0]] = 2
        breaks[0] = max(min(breaks[0] + self.breaks, 2), self.breaks)
        breaks[block_chunks[:-1][is_first > 0]] = NEW_PASSAGE
        self.breaks = int(breaks[-1])
        return {
            "text": text,
            "traits": np.fromiter(map(traits, distinct), dtype=np.uint16),
            "widths": np.minimum(widths, _WIDEST).astype(np.uint8),
            "chunks": chunks,
            "breaks": breaks[:-1],
            "in_given_sentence": np.repeat(is_sentence > 0, np.diff(block_chunks)),
            "line_chunks": line_chunks[:-1],
            "line_numbers": np.repeat(in_file, lines) + np.repeat(spans_lines, lines) * in_block,
            "document_ends": line_chunks[np.array(self._document_lines)],
            "document_files": np.array(self._document_files),
            "metadata_text": np.array(self._metadata_text, dtype=np.uint8),
            "metadata_edges": np.array(self._metadata_edges),
            **self.annotations.columns(np.diff(block_chunks)),
        }


def pieces_of(
    documents: Iterable[Document], names: Sequence[str], most: int, lemmas: Lemmas
) -> Iterator[Arrays]:
    """One piece or more, each of one block or of at most `most` bytes. `lemmas` is added to."""
    piece, size = _Piece(NEW_PASSAGE), min(most, _BLOCK)
    for document in documents:
        for passage in document.passages:
            if passage.words:
                lemmas.update(passage.words)
            line, is_first = passage.line, True
            for block in _blocks(passage, size, names[document.file]):
                stop_if_unwanted()
                if piece.text and len(piece.text) + len(block) > most:
                    yield piece.finish()
                    piece = _Piece(piece.breaks)
                line, is_first = piece.add(block, passage, line, is_first), False
        piece.end_document(document)
    yield piece.finish()


def _blocks(passage: Passage, size: int, name: str) -> Iterator[bytes]:
    """The prepared text in blocks of about `size` characters, cut only between words.

    A passage that comes with its words is one block.
    """
    texts, rest = passage.text, ""
    if isinstance(texts, str) and (len(texts) <= size or passage.words):
        yield _prepared(texts, (form for form, _ in passage.words))
        return
    for text in [texts] if isinstance(texts, str) else texts:
        for start in range(0, len(text), size):
            block = rest + text[start : start + size]
            cut = max(map(block.rfind, _BOUNDARIES)) + 1
            if len(block) - cut > LONGEST_CHUNK:
                cut = _cut_unspaced(block, name)
            is_unspaced = block.endswith(_UNSPACED_STOPS, 0, cut)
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
    text = text.replace("\x1e", " ").replace(NO_SPACE, " ")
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
