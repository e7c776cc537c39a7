"""XML as a stream of events, in bounded memory. Nothing outside the file is ever opened."""

import re
from collections.abc import Iterator
from html.entities import html5
from typing import NoReturn
from xml.parsers import expat

from clonetk.core import DataError, excerpt
from clonetk.core.files import MAX_NESTING, Input

OPEN, TEXT, CLOSE = range(3)

Event = tuple[int, str, dict[str, str], int]
"""What happened; the element's name without its prefix, or the text; attributes; the line."""

_PIECE = 2**14
_LONGEST_ENTITY = 256
_NO_ATTRIBUTES: dict[str, str] = {}
_ROOT = re.compile(
    r"""(?: \s | <\?.*?\?> | <!--.*?--> | <!DOCTYPE [^\[>]* (?:\[.*?\]\s*)? > )*+
        <(?:[\w.-]+:)?([A-Za-z_][\w.-]*)(?=[\s/>])""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def root_name(opening: str) -> str:
    """The name of the element that a file opens with, or "" if it opens with something else."""
    found = _ROOT.match(opening)
    return found[1] if found else ""


def xml_events(source: Input, may_declare_entities: bool = True) -> Iterator[Event]:
    """The file's tags and text in order.

    An entity is replaced if the file declares it as a short plain text, or if HTML has its name,
    as for `&mdash;`. Any other is an error where it is used, or where it holds another entity.
    """
    parser = expat.ParserCreate()
    events: list[Event] = []
    depth = 0

    def refuse(cause: str, fix: str) -> NoReturn:
        raise DataError(cause, fix, source.where(parser.CurrentLineNumber))

    def opened(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_NESTING:
            refuse(f"the XML is nested deeper than the limit of {MAX_NESTING}", "Flatten it.")
        events.append((OPEN, name.rpartition(":")[2], attributes, parser.CurrentLineNumber))

    def closed(name: str) -> None:
        nonlocal depth
        depth -= 1
        events.append((CLOSE, name.rpartition(":")[2], _NO_ATTRIBUTES, 0))

    def text(data: str) -> None:
        events.append((TEXT, data, _NO_ATTRIBUTES, parser.CurrentLineNumber))

    def not_expanded(name: str | None, *_: object) -> NoReturn:
        fix = "If you trust the file, `xmllint --noent --loaddtd` writes it without entities."
        refuse(f"the entity {excerpt(name)} is not expanded: it is not a short, plain text", fix)

    def declared(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if not may_declare_entities:
            refuse("the XML declares entities, which this format has none of", "Remove them.")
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
    parser.CharacterDataHandler = text
    parser.EntityDeclHandler, parser.SkippedEntityHandler = declared, undeclared
    parser.ExternalEntityRefHandler = not_expanded
    try:
        for chunk in source.chunks():
            for start in range(0, len(chunk), _PIECE):
                parser.Parse(chunk[start : start + _PIECE], False)
                yield from events
                events.clear()
        parser.Parse("", True)
        yield from events
    except expat.ExpatError as error:
        cause = f"the XML is not well formed ({expat.ErrorString(error.code)})"
        raise DataError(cause, "Mend the file.", source.where(error.lineno)) from None
