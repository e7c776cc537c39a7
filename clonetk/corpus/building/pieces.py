"""A corpus as pieces: runs of numbered chunks, which may end anywhere in a sentence.

A plan gives each task a group of files. The task gathers their text, and stores a piece whenever it
has enough. `Pieces` then finds the sentences, and moves each cut to where one begins.
"""

import io
import json
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from clonetk.core import DataError
from clonetk.core.encodings import reading_as, stated_encoding
from clonetk.core.files import COMPRESSED_SUFFIXES
from clonetk.core.json_text import dumps
from clonetk.corpus.arrays import (
    Arrays,
    Bytes,
    Ids,
    Longs,
    Mask,
    is_whole,
    open_bundle,
    overlaps,
    save_bundle,
)
from clonetk.corpus.building.annotations import Annotations, shard_columns
from clonetk.corpus.building.chunks import blocks_of, numbered, unpacked
from clonetk.corpus.formats.reading import Document, Passage
from clonetk.corpus.sources import Corpus, CorpusReader
from clonetk.corpus.workers import Workers, stop_if_unwanted
from clonetk.records import BadRows, reject
from clonetk.text.sentences import Lines, cut_run_ons, traits, window_edges, window_starts
from clonetk.text.tokens import NO_SPACE

SHARD_BYTES = 64 * 2**20
"""Of UTF-8 text. In English that is about 12 million words."""

NEW_PASSAGE = 3
"""Stands for the line breaks before a passage's first chunk. Any others count as 2 at most."""

_SMALLEST_SHARD_BYTES = 2 * 2**20
_COMPRESSED = (*COMPRESSED_SUFFIXES, ".parquet")
_COMPRESSION_RATIO = 2.7
_LEEWAY = 1.25
_WIDEST = 255
_BLOCK = 1 << 20
_SAMPLES, _SAMPLE_CHUNKS = 20, 80
_CONTEXT = 2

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
        """The line breaks after the last chunk: of the piece before, or once finished its own."""
        self.text, self.annotations = bytearray(), Annotations()
        self._lines = 0
        self._blocks = array("q")
        """Five numbers for each block, as `add` lists them."""
        self._document_lines, self._document_files = array("q"), array("i")
        self._metadata_text, self._metadata_edges = bytearray(), array("q", [0])

    def add(self, block: bytes, passage: Passage, line: int, is_first: bool) -> int:
        """Add a passage's block that starts at a line of its file. Gives the line of its end."""
        feeds = block.count(b"\n")
        self._blocks.extend((feeds + 1, line, is_first, passage.spans_lines, passage.is_sentence))
        self._lines += feeds + 1
        self.text += block
        self.text += b"\n"
        self.annotations.add(passage, block)
        return line + feeds * passage.spans_lines

    def end_document(self, document: Document) -> None:
        self._document_lines.append(self._lines)
        self._document_files.append(document.file)
        if document.metadata:
            self._metadata_text += orjson.dumps(dict(document.metadata))
        self._metadata_edges.append(len(self._metadata_text))

    def finish(self) -> Arrays:
        """The distinct chunks and their traits, each use of them, and their lines and documents."""
        text, chunks, places, is_feed = numbered(np.frombuffer(self.text, dtype=np.uint8))
        self.text = bytearray()
        distinct = unpacked(text)
        widths = np.fromiter(map(len, distinct), dtype=np.int64)
        lines, in_file, is_first, spans_lines, is_sentence = np.array(self._blocks).reshape(-1, 5).T
        line_chunks, block_lines = np.append(0, places[is_feed]), np.append(0, np.cumsum(lines))
        in_block = np.arange(self._lines) - np.repeat(block_lines[:-1], lines)
        block_chunks = line_chunks[block_lines]

        broken = np.delete(places, np.flatnonzero(is_feed)[block_lines[1:] - 1])
        breaks = np.zeros(len(chunks) + 1, dtype=np.uint8)
        breaks[broken] = 1
        breaks[broken[1:][np.diff(broken) == 0]] = 2
        breaks[0] = NEW_PASSAGE if self.breaks == NEW_PASSAGE else min(breaks[0] + self.breaks, 2)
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
            for block in blocks_of(passage, size, names[document.file]):
                stop_if_unwanted()
                if piece.text and len(piece.text) + len(block) > most:
                    yield piece.finish()
                    piece = _Piece(piece.breaks)
                line, is_first = piece.add(block, passage, line, is_first), False
        piece.end_document(document)
    yield piece.finish()


@dataclass(frozen=True)
class CutText:
    """A shard as a sequence of chunks."""

    distinct: list[str]
    """The chunks by id."""
    traits: NDArray[np.uint16]
    """The traits of each of those."""
    chunks: Ids
    breaks: Bytes
    """The line breaks before each chunk."""
    begins: Mask
    """Whether each chunk begins a sentence."""
    starts: Longs
    """The first chunk of each sentence that is shown. Run-on text is shown in pieces."""
    arrays: Arrays
    """What the index stores about sentences and documents."""


class Pieces:
    """A corpus's stored pieces. Chunks are numbered through them all."""

    def __init__(self, paths: Sequence[Path], lines: Lines) -> None:
        self._paths, self._lines = paths, lines
        self._edges = [0]
        file_ends: dict[int, int] = {}
        for number in range(len(paths)):
            piece = self._open(number)
            files, ends = piece["document_files"], piece["document_ends"] + self._edges[-1]
            file_ends.update(zip(files.tolist(), ends.tolist(), strict=True))
            self._edges.append(self._edges[-1] + len(piece["chunks"]))
        self._file_edges = [0, *file_ends.values()]

    def _open(self, number: int) -> Arrays:
        return open_bundle(self._paths[number]).arrays

    def sample(self) -> str:
        """Stretches from all over the corpus."""
        total, chunks = self._edges[-1], []
        for start in range(0, total, max(total // _SAMPLES, _SAMPLE_CHUNKS)):
            for number, own in overlaps(self._edges, start, start + _SAMPLE_CHUNKS):
                piece = self._open(number)
                chunks += unpacked(piece["text"], piece["chunks"][own])
        return " ".join(chunks).replace(f"{NO_SPACE} ", "")

    def shard(self, number: int) -> CutText:
        """The sentences that begin in a piece. The last of them may end in a later piece."""
        low, begins = self._begins(*self._edges[number : number + 2])
        starts = cut_run_ons(np.flatnonzero(begins), len(begins))
        piece = self._open(number)
        distinct, traits = unpacked(piece["text"]), [piece["traits"]]
        chunks, breaks, lines = [piece["chunks"][:0]], [piece["breaks"][:0]], [starts[:0]]
        parts = []
        for other, own in overlaps(self._edges, low, low + len(begins)):
            part = self._open(other)
            parts.append((part, own))
            ids = part["chunks"][own]
            if other != number:
                used, places = np.unique(ids, return_inverse=True)
                ids = (places + len(distinct)).astype(np.int32)
                distinct += unpacked(part["text"], used)
                traits.append(part["traits"][used])
            chunks.append(ids)
            breaks.append(part["breaks"][own])
            firsts = starts + low - self._edges[other]
            firsts = firsts[(firsts >= own.start) & (firsts < own.stop)]
            lines.append(
                part["line_numbers"][part["line_chunks"].searchsorted(firsts, "right") - 1]
            )
        ends = piece["document_ends"] + self._edges[number] - low
        arrays: Arrays = {
            "sentence_chunks": np.append(starts, len(begins)).astype(np.int32),
            "sentence_lines": np.concatenate(lines),
            "document_sentences": np.append(0, np.searchsorted(starts, ends)).astype(np.int32),
            **{name: piece[name] for name in ("document_files", "metadata_text", "metadata_edges")},
            **shard_columns(parts, starts),
        }
        columns = np.concatenate(traits), np.concatenate(chunks), np.concatenate(breaks)
        return CutText(distinct, *columns, begins, starts, arrays)

    def _begins(self, start: int, end: int) -> tuple[int, Mask]:
        """The first chunk from `start` that begins a sentence, and whether each from there does.

        That goes on up to the first one from `end` that does.
        """
        own = np.concatenate([np.zeros(0, dtype=np.bool_), *self._windows(start, end)])
        if not own.any():
            return end, own[:0]
        found = [own[own.argmax() :]]
        for begins in self._windows(end, self._edges[-1]):
            if begins.any():
                found.append(begins[: begins.argmax()])
                break
            found.append(begins)
        return start + int(own.argmax()), np.concatenate(found)

    def _windows(self, start: int, end: int) -> Iterator[Mask]:
        """Whether each chunk from `start` up to `end` begins a sentence, a window at a time."""
        opened = lru_cache(maxsize=2)(self._open)
        for file, own in overlaps(self._file_edges, start, end):
            first, last = self._file_edges[file : file + 2]
            edges = (first + window_edges(last - first)).tolist()
            for window, wanted in overlaps(edges, first + own.start, first + own.stop):
                low, high = edges[window : window + 2]
                context = min(low - first, _CONTEXT)
                parts = overlaps(self._edges, low - context, high)
                rows = [_sentence_cues(opened(number), part) for number, part in parts]
                flags, breaks, widths, given = map(np.concatenate, zip(*rows, strict=True))
                begins: Mask = breaks == NEW_PASSAGE
                if not given.all():
                    begins |= window_starts(flags, breaks, widths, self._lines) & ~given
                yield begins[context:][wanted]


def _sentence_cues(piece: Arrays, part: slice) -> tuple[NDArray[Any], ...]:
    flags, widths = (piece[name].take(piece["chunks"][part]) for name in ("traits", "widths"))
    return flags, piece["breaks"][part], widths, piece["in_given_sentence"][part]
