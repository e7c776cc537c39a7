"""XML with an <mwe> element around each occurrence. Elements can nest, but cannot cross."""

import re
from collections.abc import Iterator, Mapping, Sequence
from xml.sax.saxutils import escape, quoteattr

from clonetk.core import counted, log
from clonetk.report.export.marks import Mark, MarkedSentence, cross, without_clashes

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser would read a bare carriage return as a line feed, and a terminal obeys the others.
_REFERRED_TO = re.compile("[\r\n\x7f-\x9f]")


def lines(sentences: Sequence[MarkedSentence]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield "<corpus>"
    changed = 0
    for number, sentence in enumerate(without_clashes(sentences, cross), 1):
        element = f"<s{_attributes({'n': number, **sentence.place})}>{_content(sentence)}</s>"
        element, replaced = _NOT_IN_XML.subn("\ufffd", element)
        if replaced:
            changed += 1
        yield _REFERRED_TO.sub(lambda found: f"&#{ord(found[0])};", element)
    yield "</corpus>"
    if changed:
        message = "Wrote \ufffd for the control characters that XML forbids, in %s."
        log.warning(message, counted(changed, "sentence"))


def _content(sentence: MarkedSentence) -> str:
    # At one offset, elements close before others open. The marks come outermost first.
    tags = [(mark.span[1], "</mwe>") for mark in sentence.marks]
    tags += [(mark.span[0], _opening(mark)) for mark in sentence.marks]
    pieces, done = [], 0
    for offset, tag in sorted(tags, key=lambda pair: pair[0]):
        pieces += [escape(sentence.text[done:offset]), tag]
        done = offset
    return "".join([*pieces, escape(sentence.text[done:])])


def _opening(mark: Mark) -> str:
    fields = ("expression", "category", "usage", "predicted_usage", "figurative_probability")
    return f"<mwe{_attributes({field: getattr(mark, field) for field in fields})}>"


def _attributes(values: Mapping[str, object]) -> str:
    given = {name: str(value) for name, value in values.items() if value not in ("", None)}
    return "".join(f" {name}={quoteattr(value)}" for name, value in given.items())
