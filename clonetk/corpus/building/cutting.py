"""Finding the sentences in a corpus's pieces, and moving each cut to where a sentence begins."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import Arrays, Bytes, Ids, Longs, Mask, open_bundle, overlaps
from clonetk.corpus.building.annotations import shard_columns
from clonetk.corpus.building.chunks import unpacked
from clonetk.corpus.building.pieces import NEW_PASSAGE
from clonetk.text.sentences import Lines, cut_run_ons, window_edges, window_starts
from clonetk.text.tokens import NO_SPACE

_SAMPLES, _SAMPLE_CHUNKS = 20, 80
_CONTEXT = 2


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

    def __len__(self) -> int:
        return len(self._paths)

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
        found = [np.zeros(0, dtype=np.bool_)]
        opened: dict[int, Arrays] = {}
        for first, low, high in self._windows(start):
            begins = self._window(first, low, high, opened)
            inside = begins[max(start - low, 0) : max(end - low, 0)]
            beyond = begins[max(end - low, 0) :]
            found.append(inside)
            if high >= end and not any(part.any() for part in found):
                return end, found[0]
            if beyond.any():
                found.append(beyond[: beyond.argmax()])
                break
            found.append(beyond)
        begins = np.concatenate(found)
        skipped = int(begins.argmax()) if len(begins) else 0
        return start + skipped, begins[skipped:]

    def _windows(self, start: int) -> Iterator[tuple[int, int, int]]:
        """From the window that has `start`: the first chunk of its file, and its own two edges."""
        for file in range(bisect_right(self._file_edges, start), len(self._file_edges)):
            first, end = self._file_edges[file - 1 : file + 1]
            edges = first + window_edges(end - first)
            for at in range(max(int(edges.searchsorted(start, "right")), 1), len(edges)):
                if first < end:
                    yield first, int(edges[at - 1]), int(edges[at])

    def _window(self, first: int, low: int, high: int, opened: dict[int, Arrays]) -> Mask:
        """Whether each chunk of a window begins a sentence. `opened` keeps the latest pieces."""
        start, rows = max(first, low - _CONTEXT), []
        for number, own in overlaps(self._edges, start, high):
            if number not in opened:
                opened.pop(number - 2, None)
                opened[number] = self._open(number)
            piece = opened[number]
            flags, widths = (
                piece[name].take(piece["chunks"][own]) for name in ("traits", "widths")
            )
            rows.append((flags, piece["breaks"][own], widths, piece["in_given_sentence"][own]))
        flags, breaks, widths, given = map(np.concatenate, zip(*rows, strict=True))
        begins: Mask = breaks == NEW_PASSAGE
        if not given.all():
            begins |= window_starts(flags, breaks, widths, self._lines) & ~given
        return begins[low - start :]
