"""A corpus as the user names it: finding its files, hashing them, and opening each."""

import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from clonetk.core import DataError, counted, digest, log, track
from clonetk.core.encoding import stated_encoding
from clonetk.core.files import PathLike, Paths, listed, open_input
from clonetk.core.folders import MANIFEST
from clonetk.corpus.arrays import cores
from clonetk.corpus.document import Document
from clonetk.corpus.formats import FORMATS, format_by_suffix, format_named, format_of
from clonetk.corpus.formats.reading import Reading
from clonetk.corpus.metadata import MetadataTable, file_names
from clonetk.corpus.options import CorpusOptions
from clonetk.corpus.selection import FILE, Selection, conditions
from clonetk.records import BadRows


@dataclass(frozen=True)
class Corpus:
    """The files of a corpus in reading order: what each is called, and where its bytes are."""

    names: list[str]
    paths: list[Path]
    options: CorpusOptions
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
        with ThreadPoolExecutor(cores()) as pool:
            parts: list[object] = list(pool.map(_content_hash, self.paths))
        if encoding := stated_encoding():
            parts.append(encoding)
        if any(suggested := [format_by_suffix(name) for name in self.names]):
            parts.append(suggested)
        if self.options.metadata:
            parts.append({"metadata": _content_hash(self.options.metadata)})
        if self.options.metadata or FILE in conditions(self.options.where or ()):
            parts.append(self.names)
        return digest(parts)

    def documents(self, bad: BadRows | None = None) -> Iterator[Document]:
        """The documents of each file in turn. Read each before asking for the next."""
        reader = Reader(self, bad)
        yield from reader.documents(track(range(len(self.paths)), "reading"))
        reader.report()


class Reader:
    """Reads some of a corpus's files, and counts what is to be reported at the end.

    Where several readers share the files, one more adds up their `totals` and reports.
    """

    def __init__(self, corpus: Corpus, bad: BadRows | None) -> None:
        self._corpus, options = corpus, corpus.options
        self._stated = options.corpus_format and format_named(options.corpus_format)
        self._reading = Reading(bad, options.text_column, is_format_stated=bool(self._stated))
        self._formats: Counter[str] = Counter()
        self._selection = Selection(options.where) if options.where else None
        self._table = None
        if options.metadata and corpus.metadata_path:
            with open_input(corpus.metadata_path) as source:
                source.name = os.fspath(options.metadata)
                self._table = MetadataTable(source)

    def documents(self, files: Iterable[int]) -> Iterator[Document]:
        """The documents of the files that have these numbers."""
        table, selection = self._table, self._selection
        for number in files:
            names = []
            if table or selection:
                names = file_names(self._corpus.names[number], self._corpus.working_folder)
            for document in self._read(number):
                if table:
                    document = document._replace(metadata=table.added_to(document.metadata, names))
                if not selection or selection.keeps(document.metadata, names):
                    yield document

    def _read(self, number: int) -> Iterator[Document]:
        with open_input(self._corpus.paths[number]) as source:
            source.name = self._corpus.names[number]
            form = FORMATS[self._stated or format_of(source)]
            self._formats[form.TITLE] += 1
            for document in form.read(source, self._reading):
                yield document._replace(file=number)

    def totals(self) -> dict[str, Any]:
        """What has been counted, as JSON can hold it."""
        return {
            "formats": self._formats,
            "reading": self._reading.totals(),
            "table": self._table and self._table.totals(),
            "selection": self._selection and self._selection.totals(),
        }

    def add(self, totals: Mapping[str, Any]) -> None:
        self._formats.update(totals["formats"])
        self._reading.add(totals["reading"])
        if self._table:
            self._table.add(totals["table"])
        if self._selection:
            self._selection.add(totals["selection"])

    def report(self) -> None:
        for title, files in self._formats.items():
            log.info("Read %s as %s.", counted(files, "file"), title)
        self._reading.report()
        if self._table:
            self._table.report()
        if self._selection:
            self._selection.report()


@contextmanager
def open_corpus(paths: Paths, options: CorpusOptions | None = None) -> Iterator[Corpus]:
    """Resolve files, folders and stdin. A pipe is copied to a temporary file, to be read twice."""
    options = options or CorpusOptions()
    if options.corpus_format:
        format_named(options.corpus_format)
    if options.metadata and not os.path.isfile(options.metadata):
        fix = "Check the path; a pipe will not do."
        raise DataError("--metadata names no file", fix, os.fspath(options.metadata))
    files: dict[Path, str] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, given in enumerate(listed(paths)):
            for name, path in _files(given, Path(scratch, str(number))):
                if path.resolve() in files:
                    log.warning("%s is named twice, and is read once.", name)
                files.setdefault(path.resolve(), name)
        # The metadata may lie among the texts, or be all that was named.
        if options.metadata and files.pop(Path(options.metadata).resolve(), "") and not files:
            fix = "Name the texts too. A table's own columns need no --metadata."
            raise DataError("the corpus is only its metadata", fix, os.fspath(options.metadata))
        yield Corpus(list(files.values()), list(files), options)


def _content_hash(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files(given: PathLike, pipe_copy: Path) -> list[tuple[str, Path]]:
    name = os.fspath(given)
    if name != "-" and os.path.isdir(name):
        if os.path.isfile(os.path.join(name, MANIFEST)):
            cause = "this is a folder that clonetk made, such as an index, and not a corpus"
            fix = (
                f"Name the texts, and give --index {name} to reuse their index. "
                "With --index, `find`, `measure` and `substitute` need no texts."
            )
            raise DataError(cause, fix, name)
        found = [(_display_name(path), Path(path)) for path in sorted(_walk(name))]
        if not found:
            raise DataError("the folder holds no files", "Check the path.", name)
        return found
    if name != "-" and os.access(name, os.R_OK) and os.path.isfile(name):
        return [(_display_name(name), Path(name))]
    with open_input(name) as source, open(pipe_copy, "wb") as copy:
        copy.writelines(source.blocks())
    return [(source.name, pipe_copy)]


def _display_name(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _walk(folder: str) -> Iterator[str]:
    """Every file below a folder, except hidden ones and those of clonetk's own folders."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if MANIFEST in names or os.path.realpath(parent) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for name in names:
            if not name.startswith((".", "~$")) and name not in ("Thumbs.db", "desktop.ini"):
                yield os.path.join(parent, name)


def _raise(error: OSError) -> None:
    raise error
