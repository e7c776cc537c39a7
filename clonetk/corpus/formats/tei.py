"""TEI, from P4 on: the reading text of each `<TEI>`, without its header, notes or apparatus."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from clonetk.core import log
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.corpus.formats.xml import (
    CLOSE,
    OPEN,
    TEXT,
    Event,
    Held,
    inside,
    root_name,
    tree,
    xml_events,
)
from clonetk.records.conllu import lemma_or_none
from clonetk.text.spacing import spaced

OMISSION = "[…]"
"""Stands where the transcriber left words out, so that no count crosses the place."""

Items = Iterator[Metadata | Passage]


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_DOCUMENTS = _names("TEI TEI.2 tei teiCorpus teiCorpus.2")
_BLOCKS = _names(
    """text floatingText sourceDoc front body back div div0 div1 div2 div3 div4 div5 div6 div7 p ab
    head lg sp u annotationBlock item cell label opener closer salute signed dateline byline
    trailer epigraph argument titlePart docAuthor docImprint entry s"""
)
# These are text, but no part of the sentence that they interrupt.
_ASIDES = _names("stage figure writing caption camera view sound tech")
_NOT_TEXT = _names(
    """teiHeader note noteGrp fw figDesc desc del surplus wit witDetail listWit listApp castList
    titlePage facsimile standOff fsdDecl listBibl listPerson listOrg taxonomy linkGrp spanGrp
    interpGrp interp fs index formula binaryObject egXML metamark vocal kinesic incident timeline"""
)
_NOT_TEXT_DIVISIONS = _names(
    "notes footnotes endnotes apparatus titlepage title_page contents toc index colophon"
)
# Each holds several readings of one place.
_ALTERNATIVES = _names("choice app rdgGrp")
_AS_IN_SOURCE = _names("sic orig abbr am")
_LINE_STARTS = _names("lb cb pb gb milestone fw line zone")
_BETWEEN_WORDS = _ASIDES | _names("l addrLine space pause gap vocal kinesic incident formula")
_NOTE_MARK = re.compile(r"\s*[\[(]?(?:\d+|[*†‡]+|[a-z](?=[\])]))[\])]?\s*")
_MOST_UNFINISHED = 16

# XML cannot hold these characters, so they can mark places in its text. The last two are spaces.
_JOIN, _BROKEN_WORD, _TOKEN_END, _LINE_BREAK, _APART = "\x01", "\x02", "\x03", "\x1c", "\x1d"
_HYPHEN_AT_LINE_END = re.compile(
    rf"[-‐⸗¬\xad](?<=(?:[^\W\d_]|[\u0300-\u036f]).)"
    rf"(?:{_BROKEN_WORD}+| *[\n{_LINE_BREAK}]\s*|(?<=[¬\xad])\s+)(?=[^\W\d_])"
)
_APART_BEFORE_STOP = re.compile(rf"(?<!\s)(?=\s++[.,](?![.\w]))\s*?{_APART}\s*")

# A work's own date comes before that of an edition. In each group, the earliest year counts.
_DATES = (
    "profileDesc/creation//date profileDesc/creation",
    "event[@type='written'] .//date[@type='written'] .//date[@type='creation']",
    ".//correspAction[@type='sent']/date .//origDate profileDesc/settingDesc/setting/date",
    """event[@type='print'] event[@type='premiere'] .//date[@type='print']
    .//date[@type='premiere'] .//date[@type='firstPublication'] .//*[@type='firstEdition']//date""",
    ".//*[@type='printSource']//date .//*[@type='originalSource']//date",
    "fileDesc/sourceDesc//date fileDesc/sourceDesc//recording",
)
_DATE_ATTRIBUTES = ("when", "when-iso", "value", "date", "notBefore", "from", "notAfter", "to")
_YEAR = re.compile(r"^-?0(?!000)\d{3}(?!\d)|(?<!\d)[12]\d{3}(?!\d)")


def recognises(source: Input, opening: str) -> bool:
    """A file of a corpus may also hold one part of it, such as a chapter or the speakers."""
    root = root_name(opening)
    in_namespace = rf"<{re.escape(root)}\s[^>]*xmlns=.http://www\.tei-c\.org/ns/1\.0"
    return root in _DOCUMENTS or bool(root and re.search(in_namespace, opening))


def read(source: Input, reading: Reading) -> Iterator[Document]:
    return in_documents(_TeiReader(reading).contents(source))


class _TeiReader:
    """Descends through a file. A method that is given `events` takes those of one open element."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._held = reading, Held()
        self._metadata: Metadata = {}
        self._paragraph = _Paragraph({})
        self._unfinished: dict[tuple[str | None, str], _Paragraph] = {}
        self._includes_files = False

    def contents(self, source: Input) -> Items:
        for item in self._children("", xml_events(source, self._held)):
            self._held.size = 0
            yield item
        yield from self._end_text()
        if self._includes_files:
            message = "%s includes other files. They are read only if the corpus has them too."
            log.warning(message, source.name)

    def _document(self, attributes: dict[str, str], events: Iterator[Event]) -> Items:
        around, header, has_text = self._metadata, Element("teiHeader"), False
        facts = around | _filled(id=_shared(attributes, "id"), language=_shared(attributes, "lang"))
        transcript: list[Metadata | Passage] = []
        for kind, name, attributes, _ in events:
            if kind == CLOSE:
                break
            if kind == TEXT:
                continue
            if name == "teiHeader":
                facts |= header_facts(header := tree(name, events))
            elif name == "standOff":  # DraCor says here when a play was written and staged.
                header.extend(tree(name, events).iter("event"))
                facts |= header_facts(header)
            elif name == "sourceDoc":
                transcript += self._element(name, attributes, events)
            else:
                if not has_text:
                    self._metadata = facts | _filled(language=_shared(attributes, "lang"))
                    yield self._metadata
                for item in self._element(name, attributes, events):
                    has_text = True
                    yield item
        # A transcript of the pages repeats the text, so it is read only where there is no other.
        if transcript and not has_text:
            yield facts
            yield from transcript
        yield from self._end_text()
        self._metadata = around

    def _children(self, parent: str, events: Iterator[Event]) -> Items:
        segments, has_own_text = 0, False
        for kind, name, attributes, line in events:
            if kind == CLOSE:
                return
            if kind == TEXT:
                if not name.isspace():
                    self._paragraph.line = self._paragraph.line or line
                    has_own_text = True
                elif parent == "subst":
                    continue
                self._paragraph.pieces.append(name)
                continue
            has_own_text |= name == "w"
            # An utterance that is made of segments has them as its paragraphs.
            if name == "seg" and parent == "u" and not has_own_text:
                if segments and not _continues(attributes):
                    yield from self._end_paragraph(self._paragraph.fields)
                segments += 1
            yield from self._element(name, attributes, events, parent)

    def _element(
        self, name: str, attributes: dict[str, str], events: Iterator[Event], parent: str = ""
    ) -> Items:
        paragraph = self._paragraph
        paragraph.mark(name, attributes)
        if name in ("w", "pc", "c", "gap"):
            yield from self._token(name, attributes, events)
        elif name in _DOCUMENTS:
            yield from self._document(attributes, events)
        elif _is_not_text(name, attributes, parent):
            self._leave_out(events)
        elif name in _BLOCKS:
            yield from self._block(name, attributes, events)
        elif name in _ALTERNATIVES:
            yield from self._one_reading(events)
        elif name in _ASIDES:
            self._paragraph = _Paragraph({})
            paragraph.asides += self._block(name, attributes, events)
            self._paragraph = paragraph
        elif name == "speaker":
            label = text_of(tree(name, events))
            self._reading.apparatus_words += len(label.split())
            paragraph.fields = _filled(speaker=label.rstrip(" .:,")) | paragraph.fields
        else:
            self._includes_files |= name == "include"
            start = len(paragraph.pieces)
            yield from self._children(name, events)
            is_link = name == "ref" and attributes.get("target", "").startswith("#")
            if is_link and _NOTE_MARK.fullmatch("".join(paragraph.pieces[start:])):
                del paragraph.pieces[start:]
        if (name in _BETWEEN_WORDS or parent == "cit") and not paragraph.in_token:
            paragraph.pieces.append(_APART)

    def _block(self, name: str, attributes: dict[str, str], events: Iterator[Event]) -> Items:
        """A block that `next` or `part` marks as unfinished waits for the rest of itself."""
        fields = around = self._paragraph.fields
        if speakers := attributes.get("who", "").split():
            fields = {"speaker": "; ".join(who.rpartition("#")[2] for who in speakers)}
        speaker, part = fields.get("speaker"), attributes.get("part")
        yield from self._end_paragraph(fields)
        if self._unfinished:
            key = (speaker, name if part in ("M", "F") else _shared(attributes, "id"))
            self._paragraph = self._unfinished.pop(key, self._paragraph)
        self._paragraph.is_sentence = name == "s"
        yield from self._children(name, events)
        rest = name if part in ("I", "M") else attributes.get("next", "").removeprefix("#")
        if rest:
            self._paragraph.pieces.append(_LINE_BREAK)
            earlier = self._unfinished.pop((speaker, rest), _Paragraph({}))
            self._unfinished[speaker, rest], self._paragraph = self._paragraph, earlier
            yield from self._give_up(keep=_MOST_UNFINISHED)
        yield from self._end_paragraph(around)

    def _token(self, name: str, attributes: dict[str, str], events: Iterator[Event]) -> Items:
        """A word that holds other words gives way to them, unless they are empty, as in "du"."""
        paragraph, join = self._paragraph, attributes.get("join")
        if join in ("left", "both"):
            paragraph.pieces.append(_JOIN)
        start, count, is_inner = len(paragraph.pieces), len(paragraph.tokens), paragraph.in_token
        paragraph.in_token = True
        if name != "gap":
            yield from self._children(name, events)
        else:
            self._leave_out(events)
            paragraph.pieces.append("" if "figure" in attributes.values() else OMISSION)
        paragraph.in_token = is_inner
        if len(paragraph.tokens) == count and (name == "w" or not is_inner):
            paragraph.take_token(start, name, attributes)
        if join in ("right", "both"):
            paragraph.pieces.append(_JOIN)

    def _one_reading(self, events: Iterator[Event]) -> Items:
        """The editor's reading, or else the first."""
        content = inside(events)
        readings = [[event, *inside(content)] for event in content if event[0] == OPEN]
        chosen = max(readings, key=_preference, default=[])
        for reading in readings:
            if reading is not chosen:
                self._leave_out(iter(reading[1:]))
        return self._children("", iter(chosen))

    def _leave_out(self, events: Iterator[Event]) -> None:
        text = "".join(value for kind, value, _, _ in inside(events) if kind == TEXT)
        self._reading.apparatus_words += len(text.split())

    def _end_paragraph(self, fields: Metadata) -> list[Metadata | Passage]:
        ended, self._paragraph = self._paragraph, _Paragraph(fields)
        return ended.passages()

    def _give_up(self, keep: int) -> Items:
        """End the unfinished blocks that have waited longest."""
        while len(self._unfinished) > keep:
            yield from self._unfinished.pop(next(iter(self._unfinished))).passages()

    def _end_text(self) -> Items:
        yield from self._give_up(keep=0)
        yield from self._end_paragraph({})


def _is_not_text(name: str, attributes: dict[str, str], parent: str) -> bool:
    if name.startswith("div"):
        return attributes.get("type", "").lower() in _NOT_TEXT_DIVISIONS
    if name == "app":  # With `from`, it points to words that stand elsewhere in the text.
        return "from" in attributes
    if name == "am":
        return parent == "expan"
    return name in _NOT_TEXT and (name, parent) != ("del", "restore")


def _preference(reading: list[Event]) -> tuple[bool, ...]:
    name = reading[0][1]
    has_lemma = any(event[:2] == (OPEN, "lem") for event in reading)
    is_lemma = name == "lem" or (name == "rdgGrp" and has_lemma)
    return is_lemma, name not in _NOT_TEXT, name not in _AS_IN_SOURCE


def _continues(attributes: dict[str, str]) -> bool:
    return "prev" in attributes or attributes.get("part") in ("M", "F")


def _shared(attributes: dict[str, str], name: str) -> str:
    """`xml:id` or `xml:lang`, which P4 writes without the prefix."""
    return attributes.get(f"xml:{name}") or attributes.get(name, "")


def _filled(**fields: str) -> Metadata:
    return {key: value for key, value in fields.items() if value}


class _TeiToken(NamedTuple):
    before: str
    """What stands between the last token and this."""
    written: str
    attributes: dict[str, str]


class _Paragraph:
    """Gathers one paragraph or sentence: its tokens, and the `pieces` of text after the last."""

    def __init__(self, fields: Metadata) -> None:
        self.fields, self.line = fields, 0
        self.is_sentence = self.in_token = self._has_words = False
        self.pieces: list[str] = []
        self.tokens: list[_TeiToken] = []
        self.asides: list[Metadata | Passage] = []

    def mark(self, name: str, attributes: dict[str, str]) -> None:
        """Note what the start of an element means for the words on its two sides."""
        if attributes.get("break") == "no":
            self.pieces.append(_BROKEN_WORD)
        elif name in _LINE_STARTS:
            self.pieces.append(_LINE_BREAK)
        elif self.in_token:
            self.pieces.append(_JOIN if name == "m" else "")
        elif name in _BETWEEN_WORDS:
            self.pieces.append(_APART)

    def take_token(self, start: int, name: str, attributes: dict[str, str]) -> None:
        """Make a token of the pieces from `start` on, or add them to the word that they finish."""
        before, inner = "".join(self.pieces[:start]), "".join(self.pieces[start:])
        if not (written := inner.rstrip()):
            return
        self.pieces = [inner[len(written) :]]
        self._has_words |= name == "w"
        is_rest = _BROKEN_WORD in before or (
            _continues(attributes) and (not before or _LINE_BREAK in before)
        )
        if is_rest and self.tokens and not before.replace(_BROKEN_WORD, "").strip():
            last = self.tokens.pop()
            self.tokens.append(last._replace(written=last.written + _BROKEN_WORD + written))
        else:
            leading = written.removesuffix(written.lstrip())
            self.tokens.append(_TeiToken(before + leading, written.lstrip(), attributes))

    def passages(self) -> list[Metadata | Passage]:
        if not self.line:
            return self.asides
        if self._has_words:
            forms = [_plain(token.written, is_token=True) for token in self.tokens]
            lemmas = (lemma_or_none(token.attributes.get("lemma", "")) for token in self.tokens)
            text, words = self._spaced(forms), list(zip(forms, lemmas, strict=True))
            tags = [_tag(token.attributes) for token in self.tokens]
        else:
            text = _plain("".join([t.before + t.written for t in self.tokens] + self.pieces))
            words, tags = [], []
        passage = Passage(text, self.line, self.is_sentence, words, tags=tags, metadata=self.fields)
        return [passage, *self.asides] if text else self.asides

    def _spaced(self, forms: list[str]) -> str:
        """Tokens are spaced by `join`, or else as the file spaces them, or else as is usual."""
        gaps, end = [token.before for token in self.tokens], "".join(self.pieces)
        between = "".join(gaps) + end
        if _JOIN in between:
            gaps = [gap or " " for gap in gaps]
        elif " " not in gaps[1:] and not between.strip():
            return spaced(forms)
        text = "".join(gap + form + _TOKEN_END for gap, form in zip(gaps, forms, strict=True))
        return _plain(text + end).replace(_TOKEN_END, "")


def _tag(attributes: dict[str, str]) -> str:
    universal = attributes.get("msd", "").partition("UPosTag=")[2].partition("|")[0]
    return universal or attributes.get("pos", "")


def _plain(text: str, is_token: bool = False) -> str:
    """Text on one line, with the words that are marked as broken made whole.

    A bare hyphen at a line's end may be the word's own, as in "well-known". In running text the
    line break stays, and the index decides by how the corpus spells the word elsewhere.
    """
    if text.isprintable() and "¬" not in text and "  " not in text:
        return text.strip()
    if is_token:
        text = text.replace(_LINE_BREAK, _BROKEN_WORD)
    text = "".join(part.strip() for part in text.split(_JOIN))
    text = _BROKEN_WORD.join(part.strip() for part in text.split(_BROKEN_WORD))
    if _APART in text:
        text = _APART_BEFORE_STOP.sub("", text)
    text = _HYPHEN_AT_LINE_END.sub(lambda hyphen: _mended(hyphen, is_token), text)
    return " ".join(text.replace(_BROKEN_WORD, "").split()).replace(_JOIN, "\n")


def _mended(hyphen: re.Match[str], is_token: bool) -> str:
    """Before a capital, as in "Anglo-Saxon", the hyphen belongs to the word."""
    if hyphen.string[hyphen.start() - 1].islower() and hyphen.string[hyphen.end()].isupper():
        return "-"
    is_broken = is_token or hyphen[0][0] in "¬\xad" or _BROKEN_WORD in hyphen[0]
    return "" if is_broken else f"-{_JOIN}"


def header_facts(header: Element) -> Metadata:
    """The title, author, date, language and classes that a `<teiHeader>` gives."""
    titles = header.findall("fileDesc/titleStmt/title")
    authors = header.findall("fileDesc/titleStmt/author") or header.findall(".//sourceDesc//author")
    language = header.find("profileDesc/langUsage/language")
    date = _date_of_work(header)
    found = {
        "title": text_of(titles[0]) if titles else "",
        "author": "; ".join(dict.fromkeys(filter(None, map(_person, authors)))),
        "date": date,
        "year": date and str(_year(date)),
        "language": "" if language is None else language.get("ident", language.get("id", "")),
    }
    classes: dict[str, list[str]] = {}
    for term in header.iterfind("profileDesc/textClass//term"):
        classes.setdefault(term.get("type", "keywords"), []).append(text_of(term))
    for code in header.iterfind("profileDesc/textClass/classCode"):
        classes.setdefault("class", []).append(text_of(code))
    for trait in header.iterfind("profileDesc/textDesc/*"):
        value = trait.get("key") or trait.get("type") or trait.get("mode") or text_of(trait)
        classes.setdefault(trait.tag, []).append(value)
    for key, values in classes.items():
        found.setdefault(key, "; ".join(filter(None, values)))
    return _filled(**found)


def text_of(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())


def _date_of_work(header: Element) -> str:
    """The file's own date counts only for a text that was born digital: one with no source."""
    is_transcribed = any(e.tag != "p" for e in header.iterfind("fileDesc/sourceDesc/*"))
    about_others = (".//author//date", ".//title//date", ".//*[@type='digitalSource']/date")
    others = {e for path in about_others for e in header.iterfind(path) if "type" not in e.attrib}
    for group in _DATES if is_transcribed else (*_DATES, "fileDesc/publicationStmt//date"):
        found = [e for path in group.split() for e in header.iterfind(path) if e not in others]
        if dates := list(filter(_YEAR.search, map(_date, found))):
            return min(dates, key=_year)
    return ""


def _date(element: Element) -> str:
    return next(filter(None, map(element.get, _DATE_ATTRIBUTES)), None) or text_of(element)


def _year(date: str) -> int:
    return int(_YEAR.findall(date)[0])


def _person(author: Element) -> str:
    """ "Surname, Forename" where the name is given in parts, and else as it is written."""
    name = next(author.iter("persName"), author)
    parts = (" ".join(map(text_of, name.iter(tag))) for tag in ("surname", "forename"))
    return ", ".join(filter(None, parts)) or text_of(name)
