"""The body of a Word document as a reader sees it, with tracked changes accepted (ECMA-376)."""

import posixpath
import re
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

from clonetk.core import DataError
from clonetk.core.files import MAX_DOCUMENT, MAX_NESTING, Input
from clonetk.corpus.formats.reading import Document, Passage, Reading

_Styles = dict[str, Any]

_STRICT = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_W = f"{{{_NAMESPACE}}}"
_CHARACTERS = dict.fromkeys(["tab", "ptab", "sym", "inline", "object"], " ")
_CHARACTERS |= {"br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_PREFIXES = {
    "w": _NAMESPACE,
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
    "re": "http://exslt.org/regular-expressions",
}
_LEFT_OUT_FIELD = re.compile(r"(?i)^\s*(?:TOC|TOA|INDEX|NOTEREF)\b")
# A text box is stored in several forms for several programs. The first with text is read.
_LEFT_OUT = f"""//w:del[not(parent::w:rPr | parent::w:trPr)] | //w:moveFrom[not(parent::w:rPr)]
    | //w:tr[w:trPr/w:del] | //w:tc[w:tcPr/w:cellDel] | //w:rt | //w:tabs
    | //w:tbl/w:tr[position() > 1]/w:tc[w:tcPr/w:vMerge[not(@w:val = 'restart')]]
    | //w:r[*/@w:customMarkFollows[re:test(., '1|true|on')]]
    | //w:sdt[w:sdtPr/w:showingPlcHdr[not(re:test(string(@w:val), '0|false|off'))]]
    | //w:sdt[w:sdtPr/*/w:docPartGallery/@w:val = 'Table of Contents']
    | //w:fldSimple[re:test(string(@w:instr), '{_LEFT_OUT_FIELD.pattern}')]
    | //mc:AlternateContent/*[preceding-sibling::*//w:t]"""
_NOTE_MARK = re.compile(r"[\d,–*†‡-]+(?!\S)")
_LIST_STYLE = re.compile(r"(?i)(?:toc|contents|index) ?(?:\d|heading)|table ?of ?figures")
_PROPERTIES = {"title": "title", "author": "creator", "language": "language"}


def recognises(source: Input, opening: str) -> bool:
    return source.is_zip and b"word/document" in source.head


def read(source: Input, reading: Reading) -> Iterator[Document]:
    """A passage's line is the number of its paragraph."""
    with tempfile.TemporaryFile() as file:
        file.writelines(source.blocks())
        try:
            package = zipfile.ZipFile(file)
            name, document = _related(package, "", "officeDocument")
            styles = _related(package, name, "styles")[1]
            properties = _related(package, "", "core-properties")[1]
            if document.tag != f"{_W}document":
                raise ValueError("it has no body")
        except Exception as error:  # zipfile, its codecs and lxml each have errors of their own.
            cause = f"this is not a Word document that can be read ({error})"
            raise DataError(cause, "Save it as docx or plain text.", source.name) from None
    numbers = {paragraph: n for n, paragraph in enumerate(document.iter(f"{_W}p"), 1)}
    for element in document.xpath(_LEFT_OUT, namespaces=_PREFIXES):
        element.clear()
    by_id = {style.get(f"{_W}styleId"): style for style in styles.iter(f"{_W}style")}
    paragraphs = _paragraphs(document, by_id, source.name)
    passages = [Passage(text, numbers.get(start, 1)) for start, text in paragraphs if text]
    passages.sort(key=lambda passage: passage.line)
    found = {key: properties.findtext(f"{{*}}{tag}", "") for key, tag in _PROPERTIES.items()}
    yield Document(passages, {key: text.strip() for key, text in found.items() if text.strip()})


def _related(package: zipfile.ZipFile, part: str, kind: str) -> tuple[str, Any]:
    """The name and the XML of the part of this kind that `part` points to, or an empty element."""
    from lxml import etree

    names = {name.lower().replace("\\", "/"): name for name in package.namelist()}

    def parsed(name: str) -> Any:
        if name.lower() not in names:
            return etree.Element("absent")
        xml = package.open(names[name.lower()]).read(MAX_DOCUMENT + 1)
        if len(xml) > MAX_DOCUMENT:
            raise ValueError(f"it is larger than the limit of {MAX_DOCUMENT:,} bytes, unpacked")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        root = etree.fromstring(xml.replace(_STRICT, _NAMESPACE.encode()), parser)
        if root.getroottree().docinfo.doctype:
            raise ValueError("it has a DTD")
        return root

    folder, file = posixpath.split(part)
    links = parsed(posixpath.join(folder, "_rels", f"{file}.rels"))
    targets = (link.get("Target") for link in links if link.get("Type", "").endswith(f"/{kind}"))
    name = posixpath.normpath(posixpath.join("/", folder, next(targets, ""))).lstrip("/")
    return name, parsed(name)


def _value(element: Any, path: str, attribute: str = "val") -> str | None:
    """A property's value. One that is given without a value is on."""
    for tag in path.split("/"):
        if (element := next(element.iterchildren(_W + tag), None)) is None:
            return None
    return str(element.get(_W + attribute, "on"))


def _inherited(styles: _Styles, key: str | None, path: str) -> str | None:
    """A property of a style, or of the nearest one that it is based on."""
    for _ in range(MAX_NESTING):  # Styles may be based on each other in a circle.
        if key is None or key not in styles:
            break
        if value := _value(styles[key], path):
            return value
        key = _value(styles[key], "basedOn")
    return None


def _is_hidden(run: Any, paragraph: Any, styles: _Styles) -> bool:
    """A run's own property decides. Otherwise each style that hides toggles it (17.7.3)."""
    keys = [_value(run, "rPr/rStyle"), _value(paragraph, "pPr/pStyle")]
    if (table := next(paragraph.iterancestors(f"{_W}tbl"), None)) is not None:
        keys.append(_value(table, "tblPr/tblStyle"))
    own = _value(run, "rPr/vanish")
    values = [own] if own else [_inherited(styles, key, "rPr/vanish") for key in keys]
    return sum(value in ("on", "true", "1") for value in values) % 2 == 1


def _is_in_list(paragraph: Any, styles: _Styles) -> bool:
    """Whether it is in a table of contents. Word translates a style's id, but not its name."""
    key = _value(paragraph, "pPr/pStyle") or ""
    return bool(_LIST_STYLE.fullmatch(_inherited(styles, key, "name") or key))


def _text(element: Any, styles: _Styles) -> str:
    """A raised number is the mark of a note or a citation, and no part of the word before it."""
    run, text = element.getparent(), (element.text or "").replace("\n", " ")
    place = _value(run, "rPr/vertAlign")
    place = place or _inherited(styles, _value(run, "rPr/rStyle"), "rPr/vertAlign")
    return _NOTE_MARK.sub("", text) if place == "superscript" else text


def _paragraphs(story: Any, styles: _Styles, file: str) -> Iterator[tuple[Any, str]]:
    """The text of the body or of a text box, each paragraph with the element that begins it."""
    from lxml import etree

    pieces: list[str] = []
    codes: list[str] = []  # The code of each open field, or "" once its result is to be read.
    start, paragraph, is_shown = None, story, True
    walk = etree.iterwalk(story, events=("start", "end"))
    for event, element in walk:
        tag = element.tag.rpartition("}")[2]
        is_paragraph = element.tag == f"{_W}p"
        if event == "end":
            is_joined = is_paragraph and _runs_on(element, styles)
            if (is_paragraph and not is_joined) or tag in ("tc", "tblPr") or element is story:
                for text in re.split(r"\n\s*\n", "".join(pieces)):  # Two line breaks end one too.
                    yield start, " ".join(text.split())
                pieces = []
        elif is_paragraph:
            paragraph, start = element, start if pieces else element
        elif tag == "r":
            is_shown = not (
                _is_in_list(paragraph, styles) or _is_hidden(element, paragraph, styles)
            )
        elif tag == "fldChar":
            _follow_field(codes, element.get(f"{_W}fldCharType"))
        elif tag == "instrText" and codes:
            codes[-1] += element.text or ""
        elif tag == "altChunk":
            cause = "the document holds text in another format, which Word has yet to convert"
            raise DataError(cause, "Open it in Word and save it again.", file)
        elif tag == "txbxContent" and element is not story:
            walk.skip_subtree()
            if is_shown and not any(codes):
                yield from _paragraphs(element, styles, file)
        elif is_shown and not any(codes) and (tag == "t" or tag in _CHARACTERS):
            pieces.append(_CHARACTERS.get(tag) or _text(element, styles))
    if any(codes):
        raise DataError("a field has no end", "Open it in Word and save it again.", file)


def _runs_on(paragraph: Any, styles: _Styles) -> bool:
    """Whether the next paragraph continues it: its mark is gone, or it is a drop cap."""
    if (mark := paragraph.find(f"{_W}pPr")) is None:
        return False
    is_gone = _value(mark, "rPr/del") or _value(mark, "rPr/moveFrom")
    is_drop_cap = _value(mark, "framePr", "dropCap") in ("drop", "margin")
    return bool(is_gone) or is_drop_cap or _is_hidden(mark, paragraph, styles)


def _follow_field(codes: list[str], step: str) -> None:
    if step == "begin":
        codes.append(" ")
    elif codes and step == "end":
        codes.pop()
    elif codes and not _LEFT_OUT_FIELD.match(codes[-1]):
        codes[-1] = ""
