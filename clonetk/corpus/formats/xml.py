"""XML as a stream of events, in bounded memory. Nothing outside the file is ever opened."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html.entities import html5
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from clonetk.core import DataError, excerpt
from clonetk.core.files import MAX_NESTING, Input

OPEN, TEXT, CLOSE = 1, 0, -1
"""The kinds of event. Each is what it adds to the depth."""

Event = tuple[int, str, dict[str, str], int]
"""What happened; the element's name without its prefix, or the text; attributes; the line."""

_PIECE = 2**14
_LONGEST_ENTITY = 256
_MOST_HELD, _EVENT_SIZE = 2**26, 16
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


@dataclass
class Held:
    """About how many bytes a reader may be holding. It resets this when it passes them on."""

    size: int = 0


def xml_events(source: Input, held: Held, may_declare_entities: bool = True) -> Iterator[Event]:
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
                held.size += _PIECE + sum(len(event[1]) + _EVENT_SIZE for event in events)
                if held.size > _MOST_HELD:
                    cause = f"no paragraph ends within the limit of {_MOST_HELD >> 20} MiB"
                    refuse(cause, "Divide the text into paragraphs, or the file into several.")
                yield from events
                events.clear()
        parser.Parse("", True)
        yield from events
    except expat.ExpatError as error:
        cause = f"the XML is not well formed ({expat.ErrorString(error.code)})"
        raise DataError(cause, "Mend the file.", source.where(error.lineno)) from None


def inside(events: Iterator[Event]) -> Iterator[Event]:
    """The events of the element that has just opened, up to and with its end."""
    depth = 1
    while depth:
        yield (event := next(events))
        depth += event[0]


def tree(name: str, events: Iterator[Event]) -> Element:
    """The element that has just opened, without its own attributes."""
    builder = TreeBuilder()
    builder.start(name, {})
    for kind, value, attributes, _ in inside(events):
        if kind == TEXT:
            builder.data(value)
        elif kind == OPEN:
            builder.start(value, attributes)
        else:
            builder.end(value)
    return builder.close()
