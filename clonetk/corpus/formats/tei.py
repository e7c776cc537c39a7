"""TEI, from P4 on: the text of each `<TEI>`, without its header, notes or editorial apparatus."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder

from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.corpus.formats.xml import CLOSE, OPEN, TEXT, Event, root_name, xml_events
from clonetk.records.conllu import lemma_or_none
from clonetk.text.spacing import spaced


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_DOCUMENTS = _names("TEI TEI.2 tei teiCorpus teiCorpus.2")
_BLOCKS = _DOCUMENTS | _names(
    """text front body back div div0 div1 div2 div3 div4 div5 div6 div7 p ab head lg sp u stage
    item cell label opener closer salute signed dateline byline trailer epigraph argument s"""
)
_NOT_TEXT = _names(
    """note noteGrp fw figDesc desc del surplus wit witDetail speaker castList
    titlePage facsimile standOff fsdDecl listBibl linkGrp spanGrp interpGrp fs index formula
    binaryObject metamark vocal kinesic incident timeline"""
)
_NOT_TEXT_DIVISIONS = _names("notes footnotes endnotes titlepage contents toc index colophon")
_AS_IN_SOURCE = _names("sic orig abbr am")
# Each holds several readings of one place, of which the first is taken.
_ALTERNATIVES = _names("choice app rdgGrp")
_NOTE_MARK = re.compile(r"\s*[\[(]?(?:\d+|[*†‡]+|[a-z](?=[\])]))[\])]?\s*")

# The date of the work comes before that of its printed source, and that before the file's own.
_DATES = (
    "profileDesc/creation//date",
    "profileDesc/creation",
    "fileDesc/sourceDesc//*[@type='firstEdition']//date",
    "fileDesc/sourceDesc//*[@type='printSource']//date",
    "fileDesc/sourceDesc//date",
    "fileDesc/publicationStmt//date",
)
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")

# XML cannot hold these characters, so they can mark places in its text.
_JOIN, _BROKEN_WORD, _LINE_BREAK = "\x01", "\x02", "\x03"
_SPACE = rf"[\s{_LINE_BREAK}]"
_JOINED = re.compile(
    rf"[-‐¬\xad]?{_SPACE}*+{_BROKEN_WORD}{_SPACE}*|[¬\xad]{_SPACE}+|{_SPACE}*+{_JOIN}{_SPACE}*"
)
_HYPHEN_AT_LINE_END = re.compile(rf"[-‐](?<=[^\W\d_].) *[\n{_LINE_BREAK}]{_SPACE}*(?=[^\W\d_])")
_MARKS = re.compile(f"[{_JOIN}{_BROKEN_WORD}¬\xad]")
_TOKENS = ("w", "pc", "c")


def recognises(source: Input, opening: str) -> bool:
    return root_name(opening) in _DOCUMENTS


def read(source: Input, reading: Reading) -> Iterator[Document]:
    return in_documents(_contents(source, reading))


def _contents(source: Input, reading: Reading) -> Iterator[Metadata | Passage]:
    events = xml_events(source)
    around: list[Metadata] = [{}]
    paragraph = _Paragraph()
    path = [""]
    chosen: set[int] = set()  # The depths of the open alternatives whose reading has been taken.
    references: list[int | None] = []
    for kind, value, attributes, line in events:
        if kind == TEXT:
            paragraph.add(value, line)
            continue
        if kind == OPEN:
            if value == "teiHeader":
                around[-1] = around[-1] | read_header(events)
                yield around[-1]
                continue
            in_choice = path[-1] in _ALTERNATIVES
            is_passed_over = in_choice and (value in _AS_IN_SOURCE or len(path) in chosen)
            if is_passed_over or _is_not_text(value, attributes):
                reading.apparatus_words += len(_skipped(events).split())
                continue
            if in_choice:
                chosen.add(len(path))
        if value in _BLOCKS:
            if passage := paragraph.passage(is_sentence=kind == CLOSE and value == "s"):
                yield passage
            paragraph = _Paragraph()
        if kind == OPEN:
            path.append(value)
            if value in _DOCUMENTS:
                around.append(around[-1] | _identity(attributes))
                yield around[-1]
            elif value == "text" and "xml:lang" in attributes:
                yield around[-1] | {"language": attributes["xml:lang"]}
            elif value == "ref":
                is_local = attributes.get("target", "").startswith("#")
                references.append(len(paragraph.pieces) if is_local else None)
            else:
                paragraph.open(value, attributes)
            continue
        chosen.discard(len(path))
        path.pop()
        if value in _DOCUMENTS:
            around.pop()
        elif value == "ref":
            start = references.pop()
            if start is not None and _NOTE_MARK.fullmatch("".join(paragraph.pieces[start:])):
                del paragraph.pieces[start:]
        else:
            paragraph.close(value)
    if passage := paragraph.passage(is_sentence=False):
        yield passage


def _identity(attributes: dict[str, str]) -> Metadata:
    found = {
        "id": attributes.get("xml:id") or attributes.get("id"),
        "language": attributes.get("xml:lang") or attributes.get("lang"),
    }
    return {key: value for key, value in found.items() if value}


def _is_not_text(name: str, attributes: dict[str, str]) -> bool:
    if name.startswith("div"):
        return attributes.get("type", "").lower() in _NOT_TEXT_DIVISIONS
    return name in _NOT_TEXT


def _skipped(events: Iterator[Event]) -> str:
    """Take the events of the element that has just opened, and give its text."""
    depth, pieces = 1, []
    for kind, value, _, _ in events:
        if kind == TEXT:
            pieces.append(value)
        elif kind == OPEN:
            depth += 1
        elif not (depth := depth - 1):
            break
    return "".join(pieces)


class _Paragraph:
    """Gathers the text, line breaks and tokens of one paragraph or sentence."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._line = 0
        self._words: list[tuple[str, str]] = []
        self._open_tokens: list[tuple[int, dict[str, str]]] = []
        # Whether the file shows where spaces stand, as it does not with each token on a new line.
        self._records_spaces = False

    def add(self, text: str, line: int) -> None:
        if not text.isspace():
            self._line = self._line or line
            self._records_spaces |= not self._open_tokens or text.endswith(" ")
        elif text == " " and self._words and self.pieces[-1] != "\n":
            self._records_spaces = True
        self.pieces.append(text)

    def open(self, name: str, attributes: dict[str, str]) -> None:
        if name in _TOKENS:
            if attributes.get("join") in ("left", "both"):
                self._join()
            self._open_tokens.append((len(self.pieces), attributes))
        elif attributes.get("break") == "no":
            self.pieces.append(_BROKEN_WORD)
        elif name in ("lb", "cb") or (name == "pb" and attributes.get("break") == "yes"):
            self.pieces.append(_LINE_BREAK)
        elif name in ("l", "space", "pause", "gap"):
            self.pieces.append(" ")

    def close(self, name: str) -> None:
        if name == "l":
            self.pieces.append(" ")
        elif name in _TOKENS and self._open_tokens:
            start, attributes = self._open_tokens.pop()
            # A token within a token is a part of a word such as "du", which stands for it.
            form = _plain("".join(self.pieces[start:]), is_tokenised=True)
            if form and not self._open_tokens:
                self._words.append((form, lemma_or_none(attributes.get("lemma", ""))))
            if attributes.get("join") in ("right", "both"):
                self._join()

    def passage(self, is_sentence: bool) -> Passage | None:
        if not self._line:
            return None
        if self._words and not self._records_spaces:
            text = spaced([form for form, _ in self._words])
        else:
            text = _plain("".join(self.pieces), is_tokenised=bool(self._words))
        return Passage(text, self._line, is_sentence, self._words) if text else None

    def _join(self) -> None:
        self.pieces.append(_JOIN)
        self._records_spaces = True


def _plain(text: str, is_tokenised: bool) -> str:
    """Text on one line, with the words that are marked as broken made whole.

    A bare hyphen at a line's end may be the word's own, as in "well-known". In running text the
    line break stays, and the index decides by how the corpus spells the word elsewhere.
    """
    if _MARKS.search(text):
        text = _JOINED.sub("", text)
    mended = _HYPHEN_AT_LINE_END.sub(lambda hyphen: _mended(hyphen, is_tokenised), text)
    return " ".join(mended.replace(_LINE_BREAK, " ").split()).replace(_BROKEN_WORD, "\n")


def _mended(hyphen: re.Match[str], is_tokenised: bool) -> str:
    """Before a capital, as in "Anglo-Saxon", the hyphen belongs to the word."""
    if hyphen.string[hyphen.end()].isupper():
        return "-"
    return "" if is_tokenised else f"-{_BROKEN_WORD}"


def read_header(events: Iterator[Event]) -> dict[str, str]:
    """Take the events of a `<teiHeader>` that has just opened, to its end, and give its facts."""
    header = _tree(events)
    titles = header.findall("fileDesc/titleStmt/title")
    authors = header.findall("fileDesc/titleStmt/author") or header.findall(".//sourceDesc//author")
    dates = (_date(element) for path in _DATES for element in header.iterfind(path))
    date = next(filter(_YEAR.search, dates), "")
    language = header.find("profileDesc/langUsage/language")
    found = {
        "title": _text(titles[0]) if titles else "",
        "author": "; ".join(dict.fromkeys(filter(None, map(_person, authors)))),
        "date": date,
        "year": "".join(_YEAR.findall(date)[:1]),
        "language": "" if language is None else language.get("ident", language.get("id", "")),
    }
    classes: dict[str, list[str]] = {}
    for term in header.iterfind("profileDesc/textClass//term"):
        classes.setdefault(term.get("type", "keywords"), []).append(_text(term))
    for code in header.iterfind("profileDesc/textClass/classCode"):
        classes.setdefault("class", []).append(_text(code))
    for trait in header.iterfind("profileDesc/textDesc/*"):
        value = trait.get("key") or trait.get("type") or trait.get("mode") or _text(trait)
        classes.setdefault(trait.tag, []).append(value)
    for key, values in classes.items():
        found.setdefault(key, "; ".join(filter(None, values)))
    return {key: value for key, value in found.items() if value}


def _tree(events: Iterator[Event]) -> Element:
    builder, depth = TreeBuilder(), 1
    builder.start("teiHeader", {})
    for kind, value, attributes, _ in events:
        if kind == TEXT:
            builder.data(value)
        elif kind == OPEN:
            builder.start(value, attributes)
            depth += 1
        else:
            builder.end(value)
            if not (depth := depth - 1):
                break
    return builder.close()


def _text(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())


def _date(element: Element) -> str:
    given = (element.get(name) for name in ("when", "value", "date", "notBefore", "from"))
    return next(filter(None, given), None) or _text(element)


def _person(author: Element) -> str:
    """ "Surname, Forename" where the name is given in parts, and else as it is written."""
    parts = (" ".join(map(_text, author.iter(tag))) for tag in ("surname", "forename"))
    name = author.find("persName")
    return ", ".join(filter(None, parts)) or _text(author if name is None else name)
