"""TEI, from P4 on: the reading text of each `<TEI>`, without its header, notes or apparatus."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from clonetk.core import log
from clonetk.core.files import Input
from clonetk.corpus.formats import xml
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.corpus.formats.xml import text_of
from clonetk.records.conllu import lemma_or_none
from clonetk.text.spacing import spaced

OMISSION = "[…]"
"""Stands where the transcriber left words out, so that no count crosses the place."""


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_DOCUMENTS = _names("TEI TEI.2 tei teiCorpus teiCorpus.2")
_DIVISIONS = _names(
    "text floatingText group front body back div div0 div1 div2 div3 div4 div5 div6 div7 list table"
)
_STREAMED = _DOCUMENTS | _DIVISIONS
_BLOCKS = _DIVISIONS | _names(
    """sourceDoc p ab head lg sp u annotationBlock item cell label opener closer salute signed
    dateline byline trailer epigraph argument entry s"""
)
# These are text, but no part of the sentence that they interrupt.
_ASIDES = _names("stage figure writing caption camera view sound tech")
_NOT_TEXT = _names(
    """teiHeader note noteGrp fw figDesc desc del surplus rt wit witDetail listWit listApp castList
    titlePage docTitle titlePart docAuthor docDate docEdition docImprint performance facsimile fs
    fsdDecl listBibl listPerson listOrg listPlace listEvent taxonomy linkGrp spanGrp interpGrp
    interp index binaryObject egXML metamark vocal kinesic incident timeline"""
)
_NOT_TEXT_DIVISIONS = _names(
    "notes footnotes endnotes apparatus titlepage title_page contents toc index colophon imprint"
)
# Each holds several readings of one place.
_ALTERNATIVES = _names("choice app rdgGrp")
_AS_IN_SOURCE = _names("sic orig abbr am")
_LINE_STARTS = _names("lb cb pb gb milestone fw line zone")
_BETWEEN_WORDS = _ASIDES | _names("l addrLine space pause vocal kinesic incident")
_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,3}|[*†‡]+|[a-z](?=[\])]))[\])]?")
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
    "profileDesc/creation//date",
    "profileDesc/creation",
    """.//event[@type='written'] .//sourceDesc//date[@type='written']
    .//sourceDesc//date[@type='creation']""",
    ".//correspAction[@type='sent']/date .//origDate profileDesc/settingDesc/setting/date",
    """.//event[@type='print'] .//event[@type='premiere'] .//sourceDesc//date[@type='print']
    .//date[@type='premiere'] .//date[@type='firstPublication'] .//*[@type='firstEdition']//date""",
    ".//*[@type='printSource']//date .//*[@type='originalSource']//date",
    "fileDesc/sourceDesc//date fileDesc/sourceDesc//recording",
)
_OWN_DATES = _names("written creation print premiere firstPublication")
_HAVE_OTHER_DATES = _names("author editor person org title respStmt provenance acquisition binding")
_BORN_DIGITAL = re.compile(r"born.digital|no source|created in (?:digital|electronic)", re.I)
_DATE_ATTRIBUTES = ("when", "when-iso", "value", "date", "notBefore", "from", "notAfter", "to")
_YEAR = re.compile(r"^-?0(?!000)\d{3}(?!\d)|(?<!\d)[12]\d{3}(?!\d)")


def recognises(source: Input, opening: str) -> bool:
    """A file of a corpus may also hold one part of it, such as a chapter or the speakers."""
    root = xml.root_name(opening)
    in_namespace = rf"<{re.escape(root)}\s[^>]*xmlns=.http://www\.tei-c\.org/ns/1\.0"
    return root in _DOCUMENTS or bool(root and re.search(in_namespace, opening))


def read(source: Input, reading: Reading) -> Iterator[Document]:
    return in_documents(_contents(source, reading))


def _contents(source: Input, reading: Reading) -> Iterator[Metadata | Passage]:
    """Documents and their divisions pass by as a stream. What they hold is read as trees."""
    text, held = _ReadingText(reading), xml.HeldBytes()
    facts: list[Metadata] = [{}]
    header, transcript, has_text = Element("teiHeader"), Element("sourceDoc"), False
    for kind, element in xml.xml_parts(source, held, _is_whole):
        if not (name := element.tag):
            text.paragraph.add_text(element.text, element.attrib[xml.LINE])
            continue
        if has_text and name in ("teiHeader", "standOff", "sourceDoc"):
            continue
        if name in ("teiHeader", "standOff"):  # DraCor dates a play by the events of its standOff.
            header.extend(element if name == "teiHeader" else element.iter("event"))
            facts[-1] = facts[-1] | header_facts(header)
        elif name == "sourceDoc":
            transcript.append(element)
        elif kind == xml.WHOLE:
            text.add(element)
        else:
            text.end_paragraph({})
        if name == "text" and not has_text:
            facts[-1] = facts[-1] | _filled(language=_shared(element, "lang"))
        if name in _DOCUMENTS:
            if not has_text:  # A transcript of the pages repeats the text, if there is one.
                text.add(transcript)
            text.end_unfinished(keep=0)
        if text.passages:
            if not has_text:
                yield facts[-1]
            yield from text.passages
            text.passages, has_text, held.size = [], True, 0
        if name in _DOCUMENTS:
            header, transcript, has_text = Element("teiHeader"), Element("sourceDoc"), False
            own = _filled(id=_shared(element, "id"), language=_shared(element, "lang"))
            facts = [*facts, facts[-1] | own] if kind == xml.OPEN else facts[:-1]
    text.end_paragraph({})
    text.end_unfinished(keep=0)
    yield from text.passages
    if text.includes_files:
        message = "%s includes other files. They are read only if the corpus has them too."
        log.warning(message, source.name)


def _is_whole(element: Element) -> bool:
    return element.tag not in _STREAMED or _is_not_text(element)


class _ReadingText:
    """Turns elements into `passages`, which the caller takes away."""

    def __init__(self, reading: Reading) -> None:
        self.passages: list[Passage] = []
        self.includes_files = False
        self._reading, self.paragraph = reading, _Paragraph({})
        self._unfinished: dict[tuple[str | None, str], _Paragraph] = {}

    def add(self, element: Element, parent: str = "") -> None:
        name, paragraph = element.tag, self.paragraph
        if name in _BLOCKS and not _is_not_text(element):
            return self._add_block(element)
        paragraph.pieces.append(_mark_before(element, parent))
        if name in ("w", "pc", "c"):
            self._add_token(element)
        elif name in ("gap", "formula"):
            omission = "" if "figure" in element.attrib.values() else OMISSION
            paragraph.add_token(_APART + omission + _APART, element)
        elif _is_not_text(element, parent):
            self._leave_out(element)
        elif name in _ALTERNATIVES:
            chosen = max(element, key=_preference, default=None)
            for reading in element:
                take = self.add if reading is chosen else self._leave_out
                take(reading)
        elif name == "subst":  # The white space between its parts is only layout.
            for change in element:
                self.add(change)
        elif name in _ASIDES or (name, parent) == ("bibl", "cit"):
            earlier, self.passages = self.passages, paragraph.asides
            self.paragraph = _Paragraph({})
            self._add_content(element)
            self.end_paragraph({})
            self.passages, self.paragraph = earlier, paragraph
        elif name == "speaker":
            self._leave_out(element)
            paragraph.fields = _filled(speaker=text_of(element).rstrip(" .:,")) | paragraph.fields
        else:
            self.includes_files |= name == "include"
            self._add_content(element)
        if name in _BETWEEN_WORDS:
            self.paragraph.pieces.append(_APART)

    def _add_content(self, element: Element) -> None:
        self.paragraph.add_text(element.text, element.get(xml.LINE, ""))
        for child in element:
            self.add(child, element.tag)
            self.paragraph.add_text(child.tail, child.get(xml.END_LINE, ""))

    def _add_block(self, block: Element) -> None:
        """A block that `next` or `part` marks as unfinished waits for the rest of itself."""
        if block.tag == "u" and _is_made_of_segments(block):
            for segment in block.findall("seg"):
                segment.tag = "p"
        fields = around = self.paragraph.fields
        if speakers := block.get("who", "").split():
            fields = {"speaker": "; ".join(who.rpartition("#")[2] for who in speakers)}
        speaker, part = fields.get("speaker"), block.get("part")
        self.end_paragraph(fields)
        if self._unfinished:
            key = block.tag if part in ("M", "F") else _shared(block, "id")
            self.paragraph = self._unfinished.pop((speaker, key), self.paragraph)
        self.paragraph.is_sentence = block.tag == "s"
        self._add_content(block)
        if rest := block.tag if part in ("I", "M") else block.get("next", "").removeprefix("#"):
            self.paragraph.pieces.append(_LINE_BREAK)
            earlier = self._unfinished.pop((speaker, rest), _Paragraph({}))
            self._unfinished[speaker, rest], self.paragraph = self.paragraph, earlier
            self.end_unfinished(keep=_MOST_UNFINISHED)
        self.end_paragraph(around)

    def _add_token(self, token: Element) -> None:
        """A word that holds other words gives way to them, unless they are empty, as in "du"."""
        paragraph, join = self.paragraph, token.get("join")
        paragraph.pieces.append(_JOIN if join in ("left", "both") else "")
        if len(token) and any(map(text_of, token.findall(".//w"))):
            self._add_content(token)
        else:
            self.paragraph = inner = _Paragraph({})
            self._add_content(token)
            self.paragraph, paragraph.line = paragraph, paragraph.line or inner.line
            paragraph.add_token(inner.as_written(), token)
        paragraph.pieces.append(_JOIN if join in ("right", "both") else "")

    def _leave_out(self, element: Element) -> None:
        self._reading.apparatus_words += len(text_of(element).split())

    def end_paragraph(self, fields: Metadata) -> None:
        self.passages += self.paragraph.passages()
        self.paragraph = _Paragraph(fields)

    def end_unfinished(self, keep: int) -> None:
        """End the unfinished blocks that have waited longest."""
        while len(self._unfinished) > keep:
            self.passages += self._unfinished.pop(next(iter(self._unfinished))).passages()


def _mark_before(element: Element, parent: str) -> str:
    """What the start of an element means for the words on its two sides."""
    if element.get("break") == "no":
        return _BROKEN_WORD
    if element.tag in _LINE_STARTS:
        return _LINE_BREAK
    if (element.tag, parent) == ("m", "w"):
        return _JOIN
    return _APART if element.tag in _BETWEEN_WORDS or parent == "cit" else ""


def _is_not_text(element: Element, parent: str = "") -> bool:
    name = element.tag
    if name.startswith("div"):
        return element.get("type", "").lower() in _NOT_TEXT_DIVISIONS
    if name == "app":  # With `from`, it points to words that stand elsewhere in the text.
        return "from" in element.attrib
    if name == "ref":
        return element.get("target", "")[:1] == "#" and bool(_NOTE_MARK.fullmatch(text_of(element)))
    if name == "am":
        return parent == "expan"
    return name in _NOT_TEXT and (name, parent) != ("del", "restore")


def _is_made_of_segments(utterance: Element) -> bool:
    own_text = "".join([utterance.text or "", *(child.tail or "" for child in utterance)])
    return not own_text.strip() and utterance.find("w") is None


def _preference(reading: Element) -> tuple[bool, ...]:
    """The editor's reading ranks highest. Of equals, the first is taken."""
    is_lemma = reading.tag == "lem" or reading.find("lem") is not None
    return is_lemma, reading.tag not in _NOT_TEXT, reading.tag not in _AS_IN_SOURCE


def _shared(element: Element, name: str) -> str:
    """`xml:id` or `xml:lang`, which P4 writes without the prefix."""
    return element.get(f"xml:{name}") or element.get(name, "")


def _filled(**fields: str) -> Metadata:
    return {key: value for key, value in fields.items() if value}


class _Paragraph:
    """One paragraph or sentence: its tokens, and the `pieces` of text after the last.

    A token is the text before it, its own text, and its element.
    """

    def __init__(self, fields: Metadata) -> None:
        self.fields, self.line, self.is_sentence = fields, 0, False
        self.pieces: list[str] = []
        self.tokens: list[tuple[str, str, Element]] = []
        self.asides: list[Passage] = []

    def add_text(self, text: str | None, line: str) -> None:
        if not text:
            return
        if not self.line and (words := text.lstrip()):
            self.line = int(line) + text.count("\n", 0, -len(words))
        self.pieces.append(text)

    def add_token(self, written: str, token: Element) -> None:
        """Add a token, or finish the word that the last one began."""
        if not (form := written.strip()):
            return self.pieces.append(written)
        leading, _, trailing = written.partition(form)
        before, self.pieces = "".join(self.pieces) + leading, [trailing]
        continues = "prev" in token.attrib or token.get("part") in ("M", "F")
        is_rest = _BROKEN_WORD in before or (continues and (not before or _LINE_BREAK in before))
        if is_rest and self.tokens and not before.replace(_BROKEN_WORD, "").strip():
            before, start, token = self.tokens.pop()
            form = start + _BROKEN_WORD + form
        self.tokens.append((before, form, token))

    def as_written(self) -> str:
        return "".join([before + form for before, form, _ in self.tokens] + self.pieces)

    def passages(self) -> list[Passage]:
        if not self.line:
            return self.asides
        if self.tokens and any(token.tag == "w" for _, _, token in self.tokens):
            forms = [_plain(form, is_token=True) for _, form, _ in self.tokens]
            lemmas = [lemma_or_none(token.get("lemma", "")) for _, _, token in self.tokens]
            text, words = self._spaced(forms), list(zip(forms, lemmas, strict=True))
            tags = [_tag(token) for _, _, token in self.tokens]
        else:
            text, words, tags = _plain(self.as_written()), [], []
        passage = Passage(text, self.line, self.is_sentence, words, tags=tags, metadata=self.fields)
        return [passage, *self.asides]

    def _spaced(self, forms: list[str]) -> str:
        """Tokens are spaced by `join`, or else as the file spaces them, or else as is usual."""
        gaps, end = [before for before, _, _ in self.tokens], "".join(self.pieces)
        between = "".join(gaps) + end
        if _JOIN in between:
            gaps = [gap or " " for gap in gaps]
        elif " " not in gaps[1:] and not between.strip():
            return spaced(forms)
        text = "".join(gap + form + _TOKEN_END for gap, form in zip(gaps, forms, strict=True))
        return _plain(text + end).replace(_TOKEN_END, "")


def _tag(token: Element) -> str:
    universal = token.get("msd", "").partition("UPosTag=")[2].partition("|")[0]
    return universal or token.get("pos", "")


def _plain(text: str, is_token: bool = False) -> str:
    """Text on one line, with the words that are marked as broken made whole.

    A bare hyphen at a line's end may be the word's own, as in "well-known". In running text the
    line break stays, and the index decides by how the corpus spells the word elsewhere.
    """
    if (text := text.strip()).isprintable() and "¬" not in text and "  " not in text:
        return text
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
        scheme = code.get("scheme", "").partition("#")[2]
        classes.setdefault(scheme or "class", []).append(text_of(code))
    for trait in header.iterfind("profileDesc/textDesc/*"):
        value = trait.get("key") or trait.get("type") or trait.get("mode") or text_of(trait)
        classes.setdefault(trait.tag, []).append(value)
    for key, values in classes.items():
        found.setdefault(key, "; ".join(filter(None, values)))
    return _filled(**found)


def _date_of_work(header: Element) -> str:
    """The file's own date counts only for a text that says it was born digital."""
    source = " ".join(map(text_of, header.iterfind("fileDesc/sourceDesc")))
    groups = (*_DATES, "fileDesc/publicationStmt//date") if _BORN_DIGITAL.search(source) else _DATES
    others = header.findall(".//*[@type='digitalSource']/date")
    others += (d for e in header.iter() if e.tag in _HAVE_OTHER_DATES for d in e.iter("date"))
    passed_over = {date for date in others if date.get("type") not in _OWN_DATES}
    for group in groups:
        found = [e for path in group.split() for e in header.iterfind(path) if e not in passed_over]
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
