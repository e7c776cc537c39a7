"""The page to read: a text with its expressions marked, in one file that needs no network.

The templates, style and scripts are in `web/`, and the glossary shares them. Templates escape every
value, and the page's policy lets only its own script run, so a corpus's text stays text.
"""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from clonetk.core import VERSION, DataError, counted
from clonetk.report.export.marks import Mark, MarkedSentence

MOST_WORDS = 1_000_000

_WEB = Path(__file__).with_name("web")


class Piece(NamedTuple):
    """A stretch of text, with the numbers of the uses that it is a word of, or in a gap of."""

    text: str
    uses: Sequence[int] = ()
    gaps: Sequence[int] = ()


def rendered(name: str, **values: Any) -> str:
    """The page that `web/NAME.html` and `web/NAME.js` make."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"counted": counted, "number": "{:,.0f}".format}
    script = "".join((_WEB / f"{part}.js").read_text("utf-8") for part in ("page", name))
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = templates.get_template(f"{name}.html")
    return page.render(values, script=script, checksum=checksum, version=VERSION)


def check_page_size(words: int) -> None:
    if words > MOST_WORDS:
        cause = f"the text has {words:,} words, and a page holds at most {MOST_WORDS:,}"
        raise DataError(cause, "Make a page for each file, or for each part that --where picks.")


def reading_page(
    sentences: Sequence[MarkedSentence], language: str | None, title: str | None
) -> str:
    marks = [mark for sentence in sentences for mark in sentence.marks]
    is_tagged = any(mark.probability is not None for mark in marks)
    chances = [mark.probability if is_tagged else mark.figurative_probability for mark in marks]
    counts = Counter(mark.expression for mark in marks).most_common()
    numbers = {expression: number for number, (expression, _) in enumerate(counts)}
    least = min((chance for chance in chances if chance is not None), default=None)
    titles = list(dict.fromkeys(sentence.title for sentence in sentences))
    return rendered(
        "text",
        title=title or (titles[0] if len(titles) == 1 else "") or "Expressions in the text",
        language=language,
        sections=_sections(sentences),
        counts=counts,
        uses=[
            {"entry": numbers[mark.expression], "chance": chance, "literal": mark.is_literal}
            for mark, chance in zip(marks, chances, strict=True)
        ],
        slider="Probability" if is_tagged else "Figurative probability",
        least=None if least is None else math.floor(100 * least) / 100,
        has_literal=any(mark.is_literal for mark in marks),
        has_overlaps=any(_overlap(each.marks) for each in sentences),
        has_gaps=any(mark.gaps for mark in marks),
    )


def _overlap(marks: Sequence[Mark]) -> bool:
    return any(later.span[0] < earlier.span[1] for earlier, later in pairwise(marks))


def _sections(sentences: Sequence[MarkedSentence]) -> list[tuple[str, list[Any]]]:
    """Each title with its paragraphs, which are a speaker and pieces. Uses are numbered from 0."""
    sections, numbers = [], count()
    for title, own in groupby(sentences, lambda sentence: sentence.title):
        paragraphs = []
        for sentence in own:
            if sentence.opens_paragraph:
                paragraph: list[Piece] = []
                paragraphs.append((sentence.speaker, paragraph))
            elif not paragraph[-1].text.endswith(tuple("。！？」")):
                paragraph.append(Piece(" "))
            paragraph += pieces(sentence.text, {next(numbers): mark for mark in sentence.marks})
        sections.append((title, paragraphs))
    return sections


def pieces(text: str, marks: dict[int, Mark]) -> Iterator[Piece]:
    """A sentence cut wherever a mark or a gap begins or ends, since marks may cross each other."""
    gaps = {number: [_with_spaces(text, *gap) for gap in m.gaps] for number, m in marks.items()}
    edges = {edge for n, mark in marks.items() for span in (mark.span, *gaps[n]) for edge in span}
    for start, end in pairwise(sorted({0, len(text), *edges})):
        over = [number for number, mark in marks.items() if mark.span[0] <= start < mark.span[1]]
        between = [number for number in over if any(a <= start < b for a, b in gaps[number])]
        yield Piece(text[start:end], [n for n in over if n not in between], between)


def _with_spaces(text: str, start: int, end: int) -> tuple[int, int]:
    return len(text[:start].rstrip()), len(text) - len(text[end:].lstrip())
