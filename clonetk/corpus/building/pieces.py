"""Reading files into pieces: runs of numbered chunks, which may end anywhere in a sentence."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from clonetk.core import DataError
from clonetk.core.encoding import reading_as, stated_encoding
from clonetk.core.json_text import dumps
from clonetk.corpus.arrays import Arrays, Ids, Longs
from clonetk.corpus.building.blocks import Passages
from clonetk.corpus.building.chunks.plain_traits import traits_and_widths
from clonetk.corpus.building.chunks.table import ChunkTable
from clonetk.corpus.building.plan import Plan
from clonetk.corpus.document import Document
from clonetk.corpus.parallel.workers import Workers, stop_if_unwanted
from clonetk.corpus.shards.bundles import is_whole, open_bundle, save_bundle
from clonetk.corpus.sources import Corpus, Reader
from clonetk.records import BadRows, reject

Lemmas = Counter[tuple[str, str]]
"""How often the corpus gives each form each lemma."""


def read_pieces(
    corpus: Corpus, plan: Plan, folder: Path, workers: Workers, bad: BadRows | None
) -> tuple[list[Path], Lemmas]:
    """Store the corpus's pieces in `folder`, unless they are there, and report on the reading."""
    if corpus.is_piped:
        workers = Workers(workers.threads)
    workers.require_access([*corpus.paths, *filter(None, [corpus.metadata_path])])
    may_skip = None if bad is None else bad.skip
    task = _Reading(corpus, stated_encoding(), may_skip, plan.piece_bytes, folder)
    reader, groups = Reader(corpus, bad), plan.groups()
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
class _Reading:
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
            reader, passages, count = Reader(self.corpus, bad), Passages(self.corpus.names), 0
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


def pieces_of(documents: Iterable[Document], passages: Passages, most: int) -> Iterator[Arrays]:
    """One piece or more, each of about `most` bytes of text at most."""
    table, size = ChunkTable(), 0
    numbered: list[tuple[Ids, Longs]] = []
    for block in passages.blocks(documents, most):
        stop_if_unwanted()
        numbered.append(table.add(block))
        size += len(block)
        if size >= most or passages.is_finished:
            chunks, lines = map(np.concatenate, zip(*numbered, strict=True))
            numbered.clear()
            yield _piece(table, chunks, lines, passages)
            passages.forget_finished()
            table, size = table.successor(), 0


def _piece(table: ChunkTable, chunks: Ids, lines: Longs, passages: Passages) -> Arrays:
    line_chunks, line_passages, line_numbers, line_breaks = lines.T
    breaks = np.zeros(len(chunks), dtype=np.uint8)
    breaks[line_chunks] = line_breaks
    first_lines = np.searchsorted(line_passages, np.arange(len(passages.lines) + 1))
    passage_chunks = np.append(line_chunks, len(chunks))[first_lines]
    spans_lines = np.array(passages.spans_lines, dtype=np.bool_)[line_passages]
    in_file = np.array(passages.lines)[line_passages] + np.where(spans_lines, line_numbers, 0)
    is_sentence = np.array(passages.is_sentence, dtype=np.bool_)
    traits, widths = traits_and_widths(table.text)
    return {
        "text": table.text,
        "traits": traits,
        "widths": widths,
        "chunks": chunks,
        "breaks": breaks,
        "in_given_sentence": np.repeat(is_sentence, np.diff(passage_chunks)),
        "line_chunks": line_chunks,
        "line_numbers": in_file,
        "document_ends": passage_chunks[np.array(passages.document_passages)[1:]],
        "document_files": np.array(passages.document_files),
        "metadata_text": np.array(passages.metadata_text, dtype=np.uint8),
        "metadata_edges": np.array(passages.metadata_edges),
    }
