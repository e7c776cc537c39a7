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

_STRICT = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_W = f"{{{_NAMESPACE}}}"
_CHARACTERS = dict.fromkeys(["br", "cr", "tab", "ptab", "sym", "inline", "object"], " ")
_CHARACTERS["noBreakHyphen"] = "-"
_LEFT_OUT = """//w:del[not(parent::w:rPr | parent::w:trPr)] | //w:moveFrom[not(parent::w:rPr)]
    | //w:tr[w:trPr/w:del] | //w:tc[w:tcPr/w:cellDel] | //w:rt | //w:tabs
    | //w:r[w:footnoteReference/@w:customMarkFollows | w:endnoteReference/@w:customMarkFollows]
    | //w:sdt[w:sdtPr[w:showingPlcHdr or */w:docPartGallery/@w:val = 'Table of Contents']]"""
_LIST_STYLE = re.compile(r"(?i)(?:toc|contents|index) ?(?:\d|heading)|table ?of ?figures")
_LEFT_OUT_FIELD = re.compile(r"(?i)\s*(?:TOC|TOA|INDEX|NOTEREF)\b")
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
    for element in document.xpath(_LEFT_OUT, namespaces={"w": _NAMESPACE}):
        element.clear()
    numbers = {paragraph: n for n, paragraph in enumerate(document.iter(f"{_W}p"), 1)}
    paragraphs = _paragraphs(document, _Styles(styles), source.name)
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


def _is_on(value: str | None) -> bool:
    return value in ("on", "true", "1")


class _Styles:
    def __init__(self, styles: Any) -> None:
        self._by_id = {style.get(f"{_W}styleId"): style for style in styles.iter(f"{_W}style")}
        self._default = None
        for key, style in self._by_id.items():
            if style.get(f"{_W}type") == "paragraph" and _is_on(style.get(f"{_W}default")):
                self._default = key
        self._hides_all = _is_on(_value(styles, "docDefaults/rPrDefault/rPr/vanish"))

    def is_list(self, paragraph: Any) -> bool:
        """Whether it is in a table of contents. Word translates a style's id, but not its name."""
        key = _value(paragraph, "pPr/pStyle") or ""
        name = _value(self._by_id[key], "name") if key in self._by_id else key
        return bool(_LIST_STYLE.fullmatch(name or key))

    def is_hidden(self, run: Any, paragraph: Any) -> bool:
        """A run's own property decides. Otherwise each style that hides toggles it (17.7.3)."""
        if own := _value(run, "rPr/vanish"):
            return _is_on(own)
        keys = [_value(run, "rPr/rStyle"), _value(paragraph, "pPr/pStyle") or self._default]
        if (table := next(paragraph.iterancestors(f"{_W}tbl"), None)) is not None:
            keys.append(_value(table, "tblPr/tblStyle"))
        return self._hides_all or sum(map(self._hides, keys)) % 2 == 1

    def _hides(self, key: str | None) -> bool:
        for _ in range(MAX_NESTING):  # Styles may be based on each other in a circle.
            if key is None or key not in self._by_id:
                break
            if value := _value(self._by_id[key], "rPr/vanish"):
                return _is_on(value)
            key = _value(self._by_id[key], "basedOn")
        return False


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
                yield start, " ".join("".join(pieces).split())
                pieces = []
        elif is_paragraph:
            paragraph, start = element, start if pieces else element
        elif tag == "r":
            is_shown = not (styles.is_list(paragraph) or styles.is_hidden(element, paragraph))
        elif tag == "fldChar":
            _follow_field(codes, element.get(f"{_W}fldCharType"))
        elif tag == "instrText" and codes:
            codes[-1] += element.text or ""
        elif tag == "altChunk":
            cause = "the document holds text in another format, which Word has yet to convert"
            raise DataError(cause, "Open it in Word and save it again.", file)
        elif _is_passed_over(element, tag):
            walk.skip_subtree()
        elif tag == "txbxContent" and element is not story:
            walk.skip_subtree()
            if is_shown and not any(codes):
                yield from _paragraphs(element, styles, file)
        elif is_shown and not any(codes) and (tag == "t" or tag in _CHARACTERS):
            pieces.append(_CHARACTERS.get(tag) or element.text or "")
    if any(codes):
        raise DataError("a field has no end", "Open it in Word and save it again.", file)


def _runs_on(paragraph: Any, styles: _Styles) -> bool:
    """Whether the next paragraph continues it: its mark is gone, or it is a drop cap."""
    if (mark := paragraph.find(f"{_W}pPr")) is None:
        return False
    is_gone = _value(mark, "rPr/del") or _value(mark, "rPr/moveFrom")
    is_drop_cap = _value(mark, "framePr", "dropCap") in ("drop", "margin")
    return bool(is_gone) or is_drop_cap or styles.is_hidden(mark, paragraph)


def _follow_field(codes: list[str], step: str) -> None:
    if step == "begin":
        codes.append(" ")
    elif codes and step == "end":
        codes.pop()
    elif codes and not _LEFT_OUT_FIELD.match(codes[-1]):
        codes[-1] = ""


def _is_passed_over(element: Any, tag: str) -> bool:
    """A text box is stored in several forms for several programs. The first with text is read."""
    if tag in ("Choice", "Fallback"):
        return any(
            form.find(f".//{_W}t") is not None for form in element.itersiblings(preceding=True)
        )
    return tag == "fldSimple" and bool(_LEFT_OUT_FIELD.match(element.get(f"{_W}instr", "")))
