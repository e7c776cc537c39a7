"""The running text of a web page, parsed as a browser does, without its navigation or notes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

from clonetk.core import DataError
from clonetk.core.files import MAX_DOCUMENT, Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading
from clonetk.corpus.formats.text import without_gutenberg
from clonetk.corpus.formats.xml import root_name

if TYPE_CHECKING:
    from turbohtml import Element, Node

_BLOCK = re.compile(
    "html|p|div|h[1-6r]|hgroup|li|d[tdl]|t[dhr]|table|caption|[uo]l|menu|dir|blockquote|pre|xmp"
    "|listing|plaintext|section|article|main|nav|header|footer|aside|figure|figcaption|address"
    "|center|form|fieldset|legend|details|summary|dialog|search"
)
_DISPLAY = re.compile(
    r"(?i)display\s*:\s*(?:(?P<block>block|flex|grid|list-item|table)|inline\b(?!-))"
)
_LAID_OUT = "pre, xmp, listing, plaintext, [style*=pre-wrap], [style*=pre-line]"
# These stand between words, and what they hold is not prose.
_OBJECT = re.compile("img|svg|input|select|textarea|iframe|object|embed|video|audio|canvas")
_UNSEEN = """title, script, style, template, noembed, noframes, datalist, rt, rp, del, annotation,
    annotation-xml, dialog:not([open])"""
_UNSEEN_STYLE = re.compile(r"(?i)(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)")
_MAIN = "main, [role=main]"
# An article's or a section's own header and footer belong to its text.
_IN_TEXT = f":is({_MAIN}, article, section, blockquote, figure) *"
_AROUND = f"""nav, aside, menu, search, noscript, button:not(:is(p, h1, h2, h3, h4, summary) *),
    :is(header, footer):not({_IN_TEXT}), [role=navigation], [role=banner], [role=contentinfo],
    [role=complementary], [role=search], [role=menu], [role=doc-toc], :is(ol, ul, div).references,
    div:has(> p > a:is([href^='#ftnt_ref'], [href^='#cmnt_ref']))"""  # Google Docs' notes.
_AROUND_NAME = re.compile(
    "(?:site-|page-|main-|pg-)?(?:nav|navbar|navbox|navigation|menu|sidebar|breadcrumbs?|toc"
    r"|msotoc\d|boilerplate|(?P<edge>header|footer|banner))"
)
# Word's names begin with "mso", and LibreOffice's with "sd".
_NOTE_NAME = re.compile(
    "(?:doc-)?(?:(?:foot|end|side|margin)notes?|noteref|backlink)|doc-pagebreak|fnanchor|pagenum"
    r"|(?:mso|sd)?(?:foot|end)note-?(?:text|ref|reference|anc|anchor)|sd(?:foot|end)note\d+"
    "|msocom(?:menttext|anchor)|mw-editsection|headerlink|skip-link|sr-only|screen-reader-text"
)
_NOTE_MARK = {
    "sup": re.compile(r"\(?(?:\d[\d,–\s-]*|[*†‡]+)\)?|\[.*\]"),
    "a": re.compile(r"\[\d+\]|[*†‡¶↩]+"),
}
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
    from turbohtml import parse

    page = parse(_markup(source), allow_declarative_shadow_roots=False).select("html")[0]
    metadata = _metadata(page)
    page.remove(_UNSEEN)
    # A script reveals a page that is hidden as a whole.
    page.remove(f"body [hidden]:not([hidden=until-found i], {_MAIN}, :has({_MAIN}))")
    for element in page.select(f"body [style]:not({_MAIN})"):
        if _UNSEEN_STYLE.search(element.attr("style") or "") and not element.select_one(_MAIN):
            element.extract()
    for element in _apparatus(page):
        reading.apparatus_words += _words(element)
        element.clear()
    paragraphs = [pair for pair in _paragraphs(page) if pair[1]]
    whole = "\n\n".join(text for _, text in paragraphs)
    kept = "".join(without_gutenberg([whole], reading)).split("\n")[::2]
    passages = zip(kept, (line for line, _ in paragraphs), strict=False)
    yield Document([Passage(text, line) for text, line in passages if text], metadata)


def _markup(source: Input) -> str:
    """The page as HTML. In XHTML, `<script/>` is a whole element and CDATA is text."""
    page = ""
    for chunk in source.chunks(like_a_browser=True):
        if len(page := page + chunk) > MAX_DOCUMENT:
            cause = f"the page is longer than the limit of {MAX_DOCUMENT:,} characters"
            raise DataError(cause, "Save each page as a file of its own.", source.name)
    if ".xhtml" in source.name or re.search(r"<\?xml|/1999/xhtml|DTD XHTML", page[:4096]):
        page = re.sub(
            r"(?s)<!\[CDATA\[(.*?)(?:]]>|(?=</script|</style)|\Z)",
            lambda data: escape(data[1]),
            page,
        )
        page = re.sub(r"(?i)<(?!br\b)([\w:-]++)([^<>]*)/>", r"<\1\2></\1>", page)
    return page


def _apparatus(page: Element) -> Iterator[Element]:
    """Notes, their marks, and the matter around the text, but nothing that wraps the text."""
    articles = page.select(_MAIN) or page.select("article:not(:is(aside, nav, footer) *)")
    wrappers = set(max(articles, key=_prose_size).ancestors) if articles else set()
    whole, marked = _prose_size(page), set(page.select(_AROUND))
    for element in page.select(f"body :not({_MAIN}, article)"):
        if element in wrappers or not element.closest("body"):
            continue
        is_certain = element in marked or _is_note(element)
        if is_certain or _is_named_as_around(element):
            # One of several classes may only describe the layout, as in class="page sidebar".
            is_doubtful = not (is_certain or articles) and " " in (element.attr("class") or "")
            if _prose_size(element) <= (0.5 if is_doubtful else 0.9) * whole:
                yield element


def _names(element: Element) -> list[str]:
    """The id of a heading or a section only repeats its title."""
    is_titled = re.fullmatch("section|h[1-6]", element.tag) or element.has_class("section")
    keys = ("class", "role", "epub:type") if is_titled else ("class", "role", "epub:type", "id")
    return " ".join(element.attr(key) or "" for key in keys).lower().split()


def _is_named_as_around(element: Element) -> bool:
    is_box = re.fullmatch("div|section|[uod]l|table|td|form|center|p|header|footer", element.tag)
    names = filter(None, map(_AROUND_NAME.fullmatch, _names(element) if is_box else ()))
    return any(not (name["edge"] and element.matches(_IN_TEXT)) for name in names)


def _is_note(element: Element) -> bool:
    is_raised = element.tag == "a" and element.matches("[href^='#fn'], [href*='#footnote' i]")
    mark = _NOTE_MARK.get("sup" if is_raised else element.tag)
    is_mark = mark and mark.fullmatch(element.text.strip())
    return bool(is_mark) or any(map(_NOTE_NAME.fullmatch, _names(element)))


def _prose_size(element: Element) -> int:
    """How many words it holds outside links."""
    return _words(element) - sum(map(_words, element.select("a[href]")))


def _words(element: Element) -> int:
    return len(" ".join(element.strings).split())


def _paragraphs(page: Element) -> Iterator[tuple[int, str]]:
    """Each paragraph's line and text. A blank line in `<pre>` ends one, as do two `<br>`."""
    from turbohtml import Element, Text

    pieces: list[str] = []
    stack: list[tuple[Node, bool]] = [(page, False)]
    line = 1
    while stack:
        node, is_end = stack.pop()
        if isinstance(node, Text):
            is_laid_out = "\n" in node.data and node.closest(_LAID_OUT)
            pieces.append(node.data if is_laid_out else node.data.replace("\n", " "))
        elif isinstance(node, Element):
            display = _DISPLAY.search(node.attr("style") or "")
            if display["block"] if display and node != page else _BLOCK.fullmatch(node.tag):
                for paragraph in re.split(r"\n\s*\n", "".join(pieces)):
                    yield line, " ".join(paragraph.split())
                pieces, line = [], max(line, node.source_line or 1)
            if node.tag == "br" or _OBJECT.fullmatch(node.tag):
                pieces.append("\n" if node.tag == "br" else " ")
            elif not is_end:
                stack += [(node, True), *((child, False) for child in reversed(node.children))]


def _metadata(page: Element) -> Metadata:
    title = page.select_one("title:not(svg *)")
    language = page.attr("lang") or page.attr("xml:lang")
    found = {"title": title.text if title else "", "language": language or ""}
    for meta in page.select("meta"):
        if key := _META_KEYS.get((meta.attr("name") or meta.attr("property") or "").lower()):
            found.setdefault(key, meta.attr("content") or "")
    return {key: " ".join(value.split()) for key, value in found.items() if value.strip()}
