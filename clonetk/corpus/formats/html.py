"""The running text of a web page, without its scripts, navigation, headers, footers or notes."""

import re
from collections.abc import Iterator
from typing import Any

from clonetk.core import DataError
from clonetk.core.files import MAX_DOCUMENT, Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading
from clonetk.corpus.formats.text import without_gutenberg
from clonetk.corpus.formats.xml import root_name

_BLOCK = re.compile(
    "p|div|h[1-6]|li|dt|dd|td|th|tr|blockquote|pre|section|article|main|body|hr|caption|figcaption"
    "|address|summary|center|ul|ol|dl|table|nav|header|footer|aside|figure|form|fieldset"
    "|legend|details"
)
# Not <head>: on a page without <body>, the parser may leave an <article> in it.
_NOT_TEXT = re.compile(
    "title|script|style|noscript|template|nav|header|footer|aside|menu|button|select|textarea"
    "|svg|math|iframe|object|dialog|rt|rp"
)
_NOT_TEXT_NAME = re.compile(
    "(?:site-|page-|main-|pg-|doc-)?(?:nav|navbar|navigation|menu|header|footer|sidebar|banner"
    "|breadcrumbs?|contentinfo|complementary|toc|(?:foot|end)notes?|noteref|fnanchor|pagenum"
    "|boilerplate|references?|mw-editsection)"
)
_NEVER_SHOWN = ("title", "script", "style", "svg")
_NOTE_MARK = re.compile(r"\s*[\[(]?(?:\d+|[*†‡]+)[\])]?\s*")
_HIDDEN = re.compile(r"display\s*:\s*none")
_META_KEYS = {
    "author": "author",
    "dc.creator": "author",
    "date": "date",
    "dc.date": "date",
    "article:published_time": "date",
}


def recognises(source: Input, opening: str) -> bool:
    is_declared = opening.lstrip()[:14].lower() == "<!doctype html"
    return is_declared or root_name(opening).lower() == "html"


def read(source: Input, reading: Reading) -> Iterator[Document]:
    if (root := _parse(source)) is None:
        return
    paragraphs = [pair for pair in _paragraphs(root, reading) if pair[1]]
    whole = "\n\n".join(text for _, text in paragraphs)
    kept = "".join(without_gutenberg([whole], reading)).split("\n")[::2]
    passages = zip(kept, (line for line, _ in paragraphs), strict=False)
    yield Document([Passage(text, line) for text, line in passages if text], _metadata(root))


def _parse(source: Input) -> Any:
    from lxml import etree

    chunks, size = [], 0
    for chunk in source.chunks():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_DOCUMENT:
            cause = f"the page is longer than the limit of {MAX_DOCUMENT:,} characters"
            raise DataError(cause, "Save each page as a file of its own.", source.name)
    # As in a browser, what follows these end tags is still part of the page.
    page = re.sub("(?i)</(?:body|html)>", "", "".join(chunks))
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True, huge_tree=True
    )
    root = etree.fromstring(page.encode(), parser) if page.strip() else None
    for error in parser.error_log.filter_from_fatals():
        cause = f"the HTML cannot be read to its end ({error.message.strip()})"
        raise DataError(cause, "Mend the file.", source.where(error.line))
    return root


def _paragraphs(root: Any, reading: Reading) -> Iterator[tuple[int, str]]:
    """Each paragraph's line and text. A blank line in `<pre>` ends one, as do two `<br>`."""
    from lxml import etree

    pieces: list[str] = []
    line, preformatted = 1, 0
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if _BLOCK.fullmatch(element.tag) or element is root:
            for paragraph in re.split(r"\n\s*\n", "".join(pieces)):
                yield line, " ".join(paragraph.split())
            pieces, line = [], max(line, element.sourceline or 1)
        if element.tag == "pre":
            preformatted += 1 if event == "start" else -1
        if event == "end":
            text = element.tail or ""
        elif _is_not_text(element):
            if element.tag not in _NEVER_SHOWN:
                reading.apparatus_words += len(" ".join(element.itertext()).split())
            walk.skip_subtree()
            continue
        else:
            text = element.text or ""
            if element.tag == "br":
                pieces.append("\n")
            elif element.tag == "img":
                pieces.append(" ")
        pieces.append(text if preformatted else text.replace("\n", " "))


def _is_not_text(element: Any) -> bool:
    if element.tag in ("html", "body", "main", "article"):
        return False
    if _NOT_TEXT.fullmatch(element.tag) or element.get("hidden") is not None:
        return True
    if element.tag == "sup" and _NOTE_MARK.fullmatch("".join(element.itertext())):
        return True
    names = " ".join(element.get(key, "") for key in ("class", "id", "role")).lower().split()
    if any(map(_NOT_TEXT_NAME.fullmatch, names)) and element.find(".//main") is None:
        return True
    return bool(_HIDDEN.search(element.get("style", "")))


def _metadata(root: Any) -> Metadata:
    found = {"title": root.findtext("head/title") or "", "language": root.get("lang", "")}
    for meta in root.iter("meta"):
        if key := _META_KEYS.get(meta.get("name", meta.get("property", "")).lower()):
            found.setdefault(key, meta.get("content", ""))
    return {key: " ".join(value.split()) for key, value in found.items() if value.strip()}
