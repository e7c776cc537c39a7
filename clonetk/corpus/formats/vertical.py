"""Vertical files, as for CWB and Sketch Engine: a token a line, and structure in tags."""

import html
import re
from collections.abc import Iterator
from itertools import chain, islice

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.records import reject
from clonetk.records.conllu import lemma_or_none
from clonetk.text.spacing import spaced

_TAG = re.compile(r"\s*<(?P<closes>/?)(?P<name>[A-Za-z_][\w:.-]*)(?P<rest>[ /][^\t]*)?>\s*")
_OTHER_MARKUP = re.compile(r"\s*<(?:\?|!--|!DOCTYPE).*>\s*")
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENTITY = re.compile(r"&#?\w+;")
_NAMED_COLUMNS = re.compile(r"<!--\s*#vrt positional-attributes:(.*?)-->")
_DOCUMENTS = ("doc", "text", "document", "article")
_SENTENCES = ("s", "sentence")
_BLOCKS = ("p", "paragraph", "u", "head", "div", "sp", "item", "chapter", "section", "lg")
_STRUCTURE = frozenset(_DOCUMENTS + _SENTENCES + _BLOCKS)
_NOT_TEXT = ("note", "teiHeader")
_LONGEST_PASSAGE = 2**14


def recognises(source: Input, opening: str) -> bool:
    """Whether it opens with a tag on a line of its own, and the other lines hold single tokens."""
    if not opening.lstrip().startswith("<"):
        return False
    lines = opening.strip().split("\n", 500)[:500]
    forms = [line.split("\t")[0].strip() for line in lines if _is_token(line)]
    single = sum(" " not in form and "</" not in form for form in forms)
    names = {tag["name"] for line in lines if (tag := _TAG.fullmatch(line))}
    has_structure = not names.isdisjoint(_STRUCTURE)
    return not _is_token(lines[0]) and has_structure and single > 0.9 * len(forms)


def read(source: Input, reading: Reading) -> Iterator[Document]:
    return in_documents(_contents(source, reading))


def _is_token(line: str) -> bool:
    return bool(line.strip()) and not _TAG.fullmatch(line) and not _OTHER_MARKUP.fullmatch(line)


def _contents(source: Input, reading: Reading) -> Iterator[Metadata | Passage]:
    opening = source.preview()
    form_at, lemma_at, has_pos_suffix = _layout(opening)
    records_spaces = bool(re.search(r"<g ?/>", opening))
    words: list[tuple[str, str]] = []
    glued: set[int] = set()
    around: list[Metadata] = [{}]
    first_line, in_sentence, skipping = 1, False, ""
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        line = line.lstrip("\ufeff")
        tag = _TAG.fullmatch(line) if "<" in line else None
        name = tag["name"] if tag else ""
        is_empty_tag = line.rstrip().endswith("/>")
        if skipping:
            if tag and tag["closes"] and name == skipping:
                skipping = ""
            continue
        ends = name in _STRUCTURE or not (line.strip() or in_sentence)
        if words and (ends or _is_overlong(words)):
            yield _passage(words, glued if records_spaces else None, first_line, in_sentence)
            words, glued = [], set()
        if name == "g":
            glued.add(len(words))
        elif tag and not is_empty_tag:
            if name in _SENTENCES:
                in_sentence = not tag["closes"]
            elif name in _NOT_TEXT and not tag["closes"]:
                skipping = name
            elif name in _DOCUMENTS:
                if not tag["closes"]:
                    around.append(around[-1] | _attributes(tag["rest"] or ""))
                elif len(around) > 1:
                    around.pop()
                yield around[-1]
        elif not tag and line.strip() and not ("<" in line and _OTHER_MARKUP.fullmatch(line)):
            cells = [_unescaped(cell.strip()) for cell in line.strip(" ").split("\t")]
            form = cells[form_at] if form_at < len(cells) else ""
            if not form or (len(cells) == 1 and (" " in form or "</" in form)):
                cause = "a vertical file has one tag a line, or one token with tabs between columns"
                reject(reading.bad, DataError(cause, "Mend the line.", source.where(number)), line)
                continue
            lemma = cells[lemma_at] if lemma_at is not None and lemma_at < len(cells) else ""
            if has_pos_suffix:
                lemma = lemma.rpartition("-")[0]
            if not words:
                first_line = number
            words.append((form, lemma_or_none(lemma)))
    if skipping:
        raise DataError(f"a <{skipping}> is never closed", "Mend the file.", source.name)
    if words:
        yield _passage(words, glued if records_spaces else None, first_line, in_sentence)


def _is_overlong(words: list[tuple[str, str]]) -> bool:
    """Whether a stretch without tags should be passed on, which is best done at a full stop."""
    if len(words) < _LONGEST_PASSAGE:
        return False
    return words[-1][0] in (".", "。") or len(words) > 16 * _LONGEST_PASSAGE


def _passage(
    words: list[tuple[str, str]], glued: set[int] | None, line: int, is_sentence: bool
) -> Passage:
    forms = [form for form, _ in words]
    if glued is None:
        text = spaced(forms)
    else:
        text = "".join(form if at in glued else f" {form}" for at, form in enumerate(forms))
    return Passage(text.strip(), line, is_sentence, words)


def _attributes(text: str) -> Metadata:
    pairs = ((key, _unescaped("".join(value)).strip()) for key, *value in _ATTRIBUTE.findall(text))
    return {key: value for key, value in pairs if value}


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _layout(opening: str) -> tuple[int, int | None, bool]:
    """The columns of the form and of the lemma, and whether lemmas are written as in "come-v".

    Few files name their columns. The lemma's is then the one that most often repeats the form,
    short of always doing so, as a column of lower-cased forms does.
    """
    if named := _NAMED_COLUMNS.search(opening):
        names = named[1].split()
        lemma_at = names.index("lemma") if "lemma" in names else None
        return names.index("word") if "word" in names else 0, lemma_at, False
    lines = islice(filter(_is_token, opening.lower().split("\n", 5000)[:-1]), 2000)
    rows = [row for line in lines if (row := line.strip().split("\t"))[0].isalpha()]
    candidates = []
    for at in range(1, max(map(len, rows), default=0)):
        pairs = [(row[0], row[at]) for row in rows if at < len(row)]
        has_suffix = sum(cell[-2:-1] == "-" for _, cell in pairs) > 0.9 * len(pairs)
        same = sum(form == (cell[:-2] if has_suffix else cell) for form, cell in pairs)
        if same > 0.2 * len(rows):
            candidates.append((same < len(rows), same, at, has_suffix))
    if not candidates:
        return 0, None, False
    _, _, lemma_at, has_suffix = max(candidates)
    return 0, lemma_at, has_suffix
