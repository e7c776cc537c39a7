"""XML as a stream of small trees, in bounded memory. Nothing outside the file is ever opened."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html.entities import html5
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from clonetk.core import DataError, excerpt
from clonetk.core.files import MAX_NESTING, Input

OPEN, WHOLE, CLOSE = range(3)
LINE, END_LINE = "#line", "#end"
"""Attributes that say where an element starts and ends in its file."""

_PIECE = 2**14
_LONGEST_ENTITY = 256
_MOST_HELD, _ELEMENT_SIZE = 2**26, 64
_ROOT = re.compile(
    r"""(?: \s | <\?.*?\?> | <!--.*?--> | <!DOCTYPE [^\[>]* (?:\[.*?\]\s*)? > )*+
        <(?:[\w.-]+:)?([A-Za-z_][\w.-]*)(?=[\s/>])""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def root_name(opening: str) -> str:
    """The name of the element that a file opens with, or "" if it opens with something else."""
    found = _ROOT.match(opening)
    return found[1] if found else ""


@dataclass
class HeldBytes:
    """About how many bytes a reader may be holding. It resets this when it passes them on."""

    size: int = 0


def xml_parts(
    source: Input, held: HeldBytes, is_whole: Callable[[Element], bool]
) -> Iterator[tuple[int, Element]]:
    """The elements that are wanted WHOLE, and the OPEN and CLOSE of those around them, in order.

    Names lose their prefixes. Text outside a whole element comes as one with no name.

    An entity is replaced if the file declares it as a short plain text, or if HTML has its name,
    as for `&mdash;`. Any other is an error where it is used, or where it holds another entity.
    """
    parser = expat.ParserCreate()
    parts: list[tuple[int, Element]] = []
    around: list[Element] = []
    builder, depth = TreeBuilder(), 0

    def refuse(cause: str, fix: str) -> NoReturn:
        raise DataError(cause, fix, source.where(parser.CurrentLineNumber))

    def opened(name: str, attributes: dict[str, str]) -> None:
        nonlocal builder, depth
        if len(around) + depth >= MAX_NESTING:
            refuse(f"the XML is nested deeper than the limit of {MAX_NESTING}", "Flatten it.")
        builder = builder if depth else TreeBuilder()
        attributes[LINE] = str(parser.CurrentLineNumber)
        element = builder.start(name.rpartition(":")[2], attributes)
        held.size += _ELEMENT_SIZE
        if depth or is_whole(element):
            depth += 1
        else:
            around.append(element)
            parts.append((OPEN, element))

    def closed(name: str) -> None:
        nonlocal depth
        if not depth:
            return parts.append((CLOSE, around.pop()))
        element = builder.end(name.rpartition(":")[2])
        element.set(END_LINE, str(parser.CurrentLineNumber))
        if not (depth := depth - 1):
            parts.append((WHOLE, element))

    def text(data: str) -> None:
        held.size += len(data)
        if depth:
            return builder.data(data)
        loose = Element("", {LINE: str(parser.CurrentLineNumber - data.count("\n"))})
        loose.text = data
        parts.append((WHOLE, loose))

    def not_expanded(name: str | None, *_: object) -> NoReturn:
        fix = "If you trust the file, `xmllint --noent --loaddtd` writes it without entities."
        refuse(f"the entity {excerpt(name)} is not expanded: it is not a short, plain text", fix)

    def declared(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if is_parameter or value is None:
            return
        if len(value) > _LONGEST_ENTITY or re.search("&[^#]", value):
            not_expanded(name)

    def undeclared(name: str, is_parameter: bool) -> None:
        if not is_parameter:
            text(html5.get(f"{name};") or not_expanded(name))

    # With this, an undeclared entity goes to its handler. No DTD is read either way.
    parser.UseForeignDTD(True)
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_NEVER)
    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.CharacterDataHandler, parser.buffer_text = text, True
    parser.EntityDeclHandler, parser.SkippedEntityHandler = declared, undeclared
    parser.ExternalEntityRefHandler = not_expanded
    try:
        for chunk in source.chunks():
            for start in range(0, len(chunk), _PIECE):
                parser.Parse(chunk[start : start + _PIECE], False)
                held.size += _PIECE
                if held.size > _MOST_HELD:
                    cause = f"no paragraph ends within the limit of {_MOST_HELD >> 20} MiB"
                    refuse(cause, "Divide the text into paragraphs, or the file into several.")
                yield from parts
                parts.clear()
        parser.Parse("", True)
        yield from parts
    except expat.ExpatError as error:
        cause = f"the XML is not well formed ({expat.ErrorString(error.code)})"
        raise DataError(cause, "Mend the file.", source.where(error.lineno)) from None


def text_of(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())
