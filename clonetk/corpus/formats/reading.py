"""What the reader of a corpus format is given, and what it yields: documents, made of passages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby
from types import MappingProxyType
from typing import Any, NamedTuple

from clonetk.core import counted, excerpt, log
from clonetk.corpus.settings import CorpusOptions
from clonetk.records import BadRows

Metadata = dict[str, str]


class Passage(NamedTuple):
    """A stretch of text that no sentence runs into or out of: a paragraph, a cell, a whole file."""

    text: str | Iterable[str]
    """The text as written. A long one comes in blocks, which may be cut anywhere. `--lines` says
    what its line breaks mean, so a reader turns those that are only layout into spaces."""

    line: int = 1
    """The line, row or paragraph of its file at which it starts, counted from 1."""

    is_sentence: bool = False
    """Whether the corpus gives it as one sentence, which is then not split."""

    words: Sequence[tuple[str, str]] = ()
    """The corpus's own tokens in order, as (form, lemma), with "" for no lemma. Each form is
    spelled as in `text`, which must then be a string."""

    spans_lines: bool = False
    """Whether the text's line breaks are those of its file, so that each adds one to `line`."""

    tags: Sequence[str] = ()
    """The part of speech of each of `words` as the corpus writes it, with "" for none. Where it
    gives several kinds, this is the universal one."""

    metadata: Mapping[str, str] = MappingProxyType({})
    """What holds for this passage and not for its whole document, such as its `speaker`. It adds
    to the document's metadata, and a key of both takes its value from here."""


class Document(NamedTuple):
    """A file's text, or one row, record or `<doc>` of it. Read it before asking for the next."""

    passages: Iterable[Passage]
    metadata: Mapping[str, str] = MappingProxyType({})
    file: int = 0
    """Its file's place among the corpus's files. `Corpus.documents` fills this in."""


@dataclass
class Reading:
    """One pass over a corpus: what the user asked for, and what is to be reported at its end."""

    bad: BadRows | None = None
    options: CorpusOptions = field(default_factory=CorpusOptions)
    formats: Counter[str] = field(default_factory=Counter)
    """How many files were read as each format, by its title."""
    columns_taken: set[str] = field(default_factory=set)
    lemma_columns: set[str] = field(default_factory=set)
    empty_rows: int = 0
    gutenberg_words: int = 0
    apparatus_words: int = 0

    def totals(self) -> dict[str, Any]:
        counts = {f.name: getattr(self, f.name) for f in fields(self) if f.type is int}
        columns = {name: sorted(getattr(self, name)) for name in ("columns_taken", "lemma_columns")}
        return {"formats": self.formats, "counts": counts, "columns": columns}

    def add(self, totals: Mapping[str, Any]) -> None:
        """Count what a pass over other files of the corpus has counted."""
        self.formats.update(totals["formats"])
        for name, count in totals["counts"].items():
            setattr(self, name, getattr(self, name) + count)
        for name, columns in totals["columns"].items():
            getattr(self, name).update(columns)

    def report(self) -> None:
        for title, files in self.formats.items():
            log.info("Read %s as %s.", counted(files, "file"), title)
        if self.columns_taken:
            log.info("The text is from %s.", ", ".join(map(excerpt, sorted(self.columns_taken))))
        elif self.options.text_column:
            log.warning("--text-column is not used, since no file has rows of text.")
        if self.lemma_columns:
            log.info("The lemmas are from column %s.", ", ".join(sorted(self.lemma_columns)))
        if self.empty_rows:
            log.warning("Passed over %s with no text.", counted(self.empty_rows, "row"))
        if self.apparatus_words:
            words = counted(self.apparatus_words, "word")
            log.info("Left out %s of notes, navigation, speakers' labels and the like.", words)
        if self.gutenberg_words:
            words = counted(self.gutenberg_words, "word")
            log.info("Left out %s of Project Gutenberg's front and back matter.", words)


def in_documents(stream: Iterable[Metadata | Passage]) -> Iterator[Document]:
    """Group passages, each under the metadata last yielded. A document needs a passage."""

    def labelled() -> Iterator[tuple[tuple[int, Metadata], Passage]]:
        label: tuple[int, Metadata] = (0, {})
        for item in stream:
            if isinstance(item, Passage):
                yield label, item
            else:
                label = (label[0] + 1, item)

    for (_, metadata), group in groupby(labelled(), key=lambda pair: pair[0]):
        yield Document((passage for _, passage in group), metadata)
