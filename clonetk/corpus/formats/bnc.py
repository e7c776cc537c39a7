"""The sentences of a document of the British National Corpus, XML edition."""

from collections.abc import Iterator

from clonetk.core import DataError
from clonetk.core.files import MAX_LINE, Input, PathLike, open_input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.corpus.formats.tei import read_header
from clonetk.corpus.formats.xml import OPEN, TEXT, root_name, xml_events

_MODES = {"wtext": "written", "stext": "spoken"}


def recognises(source: Input, opening: str) -> bool:
    return bool(root_name(opening)) and "<bncDoc" in opening


def read(source: Input, reading: Reading) -> Iterator[Document]:
    return in_documents(item for _, item in _contents(source))


def bnc_sentences(path: PathLike) -> Iterator[tuple[str, str]]:
    """Each sentence's number, such as "3383" or "1343_1", and its text."""
    with open_input(path) as source:
        for number, item in _contents(source):
            if isinstance(item, Passage):
                yield number, str(item.text)


def _contents(source: Input) -> Iterator[tuple[str, Metadata | Passage]]:
    """The metadata, and then each sentence with its number."""
    events = xml_events(source, may_declare_entities=False)
    metadata: Metadata = {}
    pieces: list[str] = []
    words: list[tuple[str, str]] = []
    number, first_line, size, word_start, lemma = "", 1, 0, 0, ""
    for kind, value, attributes, line in events:
        if kind == TEXT:
            pieces.append(value)
            if (size := size + len(value)) > MAX_LINE:
                cause = f"no sentence (<s>) ends within the limit of {MAX_LINE:,} characters"
                raise DataError(cause, "Use the BNC's files as they are distributed.", source.name)
        elif value in ("w", "c"):
            if kind == OPEN:
                word_start, lemma = len(pieces), attributes.get("hw", "")
            elif form := " ".join("".join(pieces[word_start:]).split()):
                words.append((form, lemma))
        elif value == "s":
            if kind == OPEN:
                number, first_line = attributes.get("n", ""), line
            elif text := " ".join("".join(pieces).split()):
                yield number, Passage(text, first_line, is_sentence=True, words=words)
            pieces, words, size = [], [], 0
        elif kind != OPEN:
            continue
        elif value == "bncDoc":
            metadata = {"id": attributes["xml:id"]} if "xml:id" in attributes else {}
        elif value == "teiHeader":
            metadata |= read_header(events)
        elif value in _MODES:
            genre = {"genre": attributes["type"]} if "type" in attributes else {}
            yield "", metadata | genre | {"mode": _MODES[value]}
