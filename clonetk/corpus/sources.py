"""A corpus as the user names it: finding its files, hashing them, and opening each."""

import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from clonetk.core import DataError, digest, log, track
from clonetk.core.encodings import stated_encoding
from clonetk.core.files import Paths, listed, open_input
from clonetk.core.folders import checksum
from clonetk.corpus.formats import FORMATS, format_by_suffix, format_named, format_of
from clonetk.corpus.formats.reading import Document, Reading
from clonetk.corpus.listing import Listing, display_name, is_pipe
from clonetk.corpus.metadata import FILE, MetadataTable, Selection, conditions, file_names
from clonetk.corpus.settings import CorpusOptions
from clonetk.records import BadRows


@dataclass(frozen=True)
class Corpus:
    """The files of a corpus in reading order: what each is called, and where its bytes are."""

    names: list[str]
    paths: list[Path]
    checksums: list[str]
    options: CorpusOptions
    is_piped: bool = False
    """Whether some of it came from a pipe, whose copy only this process can open."""
    working_folder: str = field(default_factory=os.getcwd)
    """Names count from here. A cluster's workers may stand elsewhere."""

    @property
    def metadata_path(self) -> Path | None:
        return Path(self.working_folder, self.options.metadata) if self.options.metadata else None

    @cached_property
    def key(self) -> str:
        """A hash of the files' contents, and of whatever else about them decides what is read.

        That is a stated encoding, the formats that suffixes name, and the metadata file. The
        files' names count only where metadata or a condition goes by them.
        """
        parts: list[object] = list(self.checksums)
        if encoding := stated_encoding():
            parts.append(encoding)
        if any(suggested := [format_by_suffix(name) for name in self.names]):
            parts.append(suggested)
        if self.options.metadata:
            parts.append({"metadata": checksum(self.options.metadata)})
        if self.options.metadata or FILE in conditions(self.options.where or ()):
            parts.append(self.names)
        return digest(parts)

    def documents(self, bad: BadRows | None = None) -> Iterator[Document]:
        """The documents of each file in turn. Read each before asking for the next."""
        reader = CorpusReader(self, bad)
        yield from reader.documents(track(range(len(self.paths)), "reading"))
        reader.report()


class CorpusReader:
    """Reads some of a corpus's files, and counts what is to be reported at the end.

    Where several readers share the files, one more adds up their `totals` and reports.
    """

    def __init__(self, corpus: Corpus, bad: BadRows | None) -> None:
        self._corpus, options = corpus, corpus.options
        self._stated = options.corpus_format and format_named(options.corpus_format)
        self._reading = Reading(bad, options)
        self._selection = Selection(options.where) if options.where else None
        self._table = None
        if options.metadata:
            self._table = MetadataTable(options.metadata, corpus.working_folder)

    def documents(self, files: Iterable[int]) -> Iterator[Document]:
        """The documents of the files that have these numbers."""
        table, selection = self._table, self._selection
        for number in files:
            if self._skips(number):
                continue
            names = []
            if table or selection:
                names = file_names(self._corpus.names[number], self._corpus.working_folder)
            for document in self._read(number, self._reading):
                if table:
                    document = document._replace(metadata=table.added_to(document.metadata, names))
                if kept := selection.narrowed(document, names) if selection else document:
                    yield kept

    def _skips(self, number: int) -> bool:
        """Whether --skip-bad passes over the whole file, since it cannot be read to its end.

        It is tried first, as text that has been indexed cannot be taken back.
        """
        bad = self._reading.bad
        if not bad or not bad.skip or len(self._corpus.paths) == 1:
            return False
        trial = Reading(BadRows(skip=True), self._corpus.options)
        try:
            read_through(self._read(number, trial))
        except DataError as error:
            bad.add(error, self._corpus.names[number])
            return True
        return False

    def _read(self, number: int, reading: Reading) -> Iterator[Document]:
        with open_input(self._corpus.paths[number]) as source:
            source.name = self._corpus.names[number]
            form = FORMATS[self._stated or format_of(source)]
            reading.formats[form.title] += 1
            for document in form.read(source, reading):
                yield document._replace(file=number)

    def totals(self) -> dict[str, Any]:
        """What has been counted, as JSON. An unfinished index stores it, to be resumed."""
        return {
            "reading": self._reading.totals(),
            "table": self._table and self._table.totals(),
            "selection": self._selection and self._selection.totals(),
        }

    def add(self, totals: Mapping[str, Any]) -> None:
        self._reading.add(totals["reading"])
        if self._table:
            self._table.add(totals["table"])
        if self._selection:
            self._selection.add(totals["selection"])

    def report(self) -> None:
        for part in (self._reading, self._table, self._selection):
            if part:
                part.report()


def read_through(documents: Iterable[Document]) -> None:
    """Read documents only for the errors that they raise."""
    for document in documents:
        for passage in document.passages:
            if not isinstance(passage.text, str):
                deque(passage.text, maxlen=0)


@contextmanager
def open_corpus(
    paths: Paths,
    options: CorpusOptions | None = None,
    bad: BadRows | None = None,
    lists: Iterable[str] = (),
) -> Iterator[Corpus]:
    """Resolve files, folders and stdin. A pipe is copied to a temporary file, to be read twice.

    `lists` are files of expressions that the command has read, which may lie among the texts.
    """
    options = options or CorpusOptions()
    if options.corpus_format:
        format_named(options.corpus_format)
    if options.metadata and not os.path.isfile(options.metadata):
        fix = "Check the path; a pipe will not do."
        raise DataError("--metadata names no file", fix, os.fspath(options.metadata))
    listing = Listing(bad, options.text_column, lists)
    files: dict[Path, str] = {}
    with ExitStack() as pipes:
        is_piped = False
        for given in listing.without_outputs([os.fspath(each) for each in listed(paths)]):
            if is_pipe(given):
                is_piped, copy = True, pipes.enter_context(nameless_file())
                with open_input(given) as source, open(copy, "wb") as file:
                    file.writelines(source.blocks())
                files[copy] = source.name
                continue
            for name in listing.texts_at(given):
                if (path := Path(name).resolve()) in files:
                    log.warning("%s is named twice, and is read once.", display_name(name))
                files.setdefault(path, display_name(name))
        # The metadata may lie among the texts, or be all that was named.
        if options.metadata and files.pop(Path(options.metadata).resolve(), "") and not files:
            fix = "Name the texts too. A table's own columns need no --metadata."
            raise DataError("the corpus is only its metadata", fix, os.fspath(options.metadata))
        if not files:
            raise DataError("no file of the corpus can be read", "Check the paths.")
        kept = listing.without_copies(files, _preference(options))
        names, places, checksums = map(list, zip(*kept, strict=True))
        yield Corpus(names, places, checksums, options, is_piped)


@contextmanager
def nameless_file() -> Iterator[Path]:
    """A path by which this process can open a temporary file that not even a kill leaves behind.

    Only Linux can open a file again that has no name, so elsewhere it has one.
    """
    if sys.platform == "linux":
        with tempfile.TemporaryFile() as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "text")


def _preference(options: CorpusOptions) -> Callable[[str], int]:
    """Of a file's copies, the one to read meets the most conditions, or at least has metadata."""
    table = cache(lambda: MetadataTable(options.metadata) if options.metadata else None)
    selections = [Selection([condition]) for condition in options.where or ()]

    def preference(name: str) -> int:
        names, rows = file_names(name), table()
        metadata = rows.added_to({}, names) if rows else {}
        return 2 * sum(each.keeps(metadata, names) for each in selections) + bool(metadata)

    return preference
