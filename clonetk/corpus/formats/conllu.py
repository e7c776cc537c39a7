"""CoNLL-U and CoNLL-U Plus, such as PARSEME's `.cupt`: sentences as written, with their lemmas."""

import re
from collections.abc import Iterator
from itertools import chain

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import (
    Document,
    Metadata,
    Passage,
    Reading,
    in_documents,
    lemma_or_none,
    spaced,
)
from clonetk.records import reject

TITLE = "CoNLL-U"
SUFFIXES = (".conllu", ".conllup", ".cupt")

_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_ID = re.compile(r"(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9})|(?P<empty>\.[0-9]+))?")
_DOCUMENT_KEY = re.compile(r"(?:newdoc[ _]|meta::)(.+)")

_Token = tuple[str, str, bool]
"""A form, its lemma, and whether a space follows."""


def recognises(source: Input, opening: str) -> bool:
    """Whether it names its columns, or begins with a sentence's first word in ten columns."""
    if re.match(r"\s*#\s*global\.columns\s*=", opening):
        return True
    first = re.search(r"^(?!#).*\S.*", opening, re.MULTILINE)
    cells = first[0].split("\t") if first else []
    return len(cells) == len(_COLUMNS) and bool(_ID.fullmatch(cells[0]))


def read(source: Input, reading: Reading) -> Iterator[Document]:
    """A multiword token (French "du") stands for its parts, and empty nodes are not text."""
    return in_documents(_contents(source, reading))


def _contents(source: Input, reading: Reading) -> Iterator[Metadata | Passage]:
    columns = _COLUMNS
    if ".cupt" in source.name.lower():
        columns = [*_COLUMNS, "PARSEME:MWE"]
    tokens: list[_Token] = []
    metadata: Metadata | None = None
    text, first_line, multiword_end = "", 1, 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        line = line.lstrip("\ufeff")
        is_comment = line.startswith("#") and (columns[0] == "ID" or "\t" not in line)
        is_blank = not line.strip()
        key, _, value = map(str.strip, line[1:].partition("=")) if is_comment else ("", "", "")
        # Files that were joined with `cat` may lack the blank line between two sentences.
        begins = key in ("text", "sent_id", "global.columns") or key.startswith("newdoc")
        if tokens and (is_blank or begins):
            yield _sentence(text, tokens, first_line)
            text, tokens, multiword_end = "", [], 0
        if is_blank or key == "text":
            text = value
        elif key == "global.columns":
            if "FORM" not in (columns := value.upper().split()):
                raise DataError(
                    "no column is FORM", "Name the words' column.", source.where(number)
                )
        elif key == "newdoc":
            metadata = {}
        elif named := _DOCUMENT_KEY.fullmatch(key):
            metadata = (metadata or {}) | {named[1]: value}
        elif not is_comment and not is_blank:
            cells = line.split("\t")
            token = dict(zip(columns, cells, strict=False))
            if len(cells) != len(columns) or not (ids := _ID.fullmatch(token.get("ID", "0"))):
                cause = f"a CoNLL-U line has a number and {len(columns)} columns separated by tabs"
                reject(reading.bad, DataError(cause, "Mend the line.", source.where(number)), line)
                continue
            if ids["empty"] or 1 <= int(ids["first"]) <= multiword_end:
                continue
            if metadata is not None:
                yield metadata
                metadata = None
            if not tokens:
                first_line = number
            multiword_end = int(ids["last"] or 0)
            has_space = "SpaceAfter=No" not in token.get("MISC", "")
            tokens.append((token["FORM"], lemma_or_none(token.get("LEMMA", "")), has_space))


def _sentence(text: str, tokens: list[_Token], line: int) -> Passage:
    """The sentence's `# text`, or else its forms, spaced as `SpaceAfter` says if it is used."""
    forms = [form for form, _, _ in tokens]
    words = [(form, lemma) for form, lemma, _ in tokens]
    if text:
        if "".join(text.split()) != "".join("".join(forms).split()):
            words = []
    elif all(has_space for _, _, has_space in tokens):
        text = spaced(forms)
    else:
        text = "".join(f"{form} " if has_space else form for form, _, has_space in tokens).strip()
    return Passage(text, line, is_sentence=True, words=words)
