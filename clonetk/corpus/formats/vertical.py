"""Vertical files, as for CWB and Sketch Engine: a token a line, and structure in tags."""

import html
import re
from collections import deque
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from itertools import islice, product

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
_BLOCKS = "p paragraph head div item chapter section lg u sp speech turn utterance post"
_STRUCTURE = frozenset([*_DOCUMENTS, *_SENTENCES, *_BLOCKS.split()])
_NOT_TEXT = ("note", "teiHeader")
_SPEAKER_KEYS = ("speaker", "who", "speaker_name", "speaker_id")
_STOPS = (".", "!", "?", "。")
_LONGEST_PASSAGE = 2**14
_DEEPEST = 64

_UPOS = re.compile("ADJ|AD[PV]|AUX|[CS]CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X")
_OTHER_POS = re.compile(r"(?![BIO](?:-|$))[A-Z][A-Z0-9$+-]{0,7}(?:[:.].*)?")
_LEMPOS = re.compile(".+-[a-z]")
_INFLECTED = re.compile(
    "is|are|was|were|has|had|did|went|said|ist|sind|wurde|est|sont|était|es|fue|é|foi|è|är|var|oli|"
    "jest|był|je|byl|был|была|είναι"
)
_VERBS = re.compile(
    "be|have|do|go|say|sein|werden|être|ser|essere|zijn|vara|være|olla|olema|być|být|byť|biti|быть|"
    "είμαι"
)
"""The lemmas of the forms in `_INFLECTED`."""
_ENDINGS = ("s", "es", "d", "ed", "ing")


@dataclass
class _PassageTokens:
    """The tokens of one passage, and the attributes of the structures that they stand in."""

    line: int = 0
    words: list[tuple[str, str]] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    glued: set[int] = field(default_factory=set)
    values: dict[str, dict[str, None]] = field(default_factory=dict)

    def passage(self, records_spaces: bool, is_sentence: bool) -> Passage:
        forms = [form for form, _ in self.words]
        glued = (form if at in self.glued else f" {form}" for at, form in enumerate(forms))
        text = "".join(glued).strip() if records_spaces else spaced(forms)
        metadata = {key: "; ".join(values) for key, values in self.values.items()}
        return Passage(text, self.line, is_sentence, self.words, tags=self.tags, metadata=metadata)

    def is_overlong(self) -> bool:
        """Whether a stretch without tags should be passed on, which is best done at a full stop."""
        size = len(self.words)
        return size > _LONGEST_PASSAGE and (self.is_at_stop() or size > 16 * _LONGEST_PASSAGE)

    def is_at_stop(self) -> bool:
        return bool(self.words) and self.words[-1][0] in _STOPS


class _Structures:
    """The structures that are open, with their attributes. They may overlap, as CWB allows."""

    def __init__(self) -> None:
        self._open: deque[tuple[str, Metadata]] = deque(maxlen=_DEEPEST)

    def open(self, name: str, attributes: Metadata, is_inline: bool) -> None:
        """An attribute whose name says too little is named as in CWB, such as `s_id`."""
        if name not in ("div", "section"):
            self.close(name)
        if name not in _DOCUMENTS:
            taken = {"id", "n", "file"}.union(*(outer for _, outer in self._open))
            speaker = next(filter(None, map(attributes.get, _SPEAKER_KEYS)), "")
            attributes = _renamed(attributes, name, attributes if is_inline else taken)
            if speaker:
                attributes["speaker"] = speaker.removeprefix("#")
        self._open.append((name, attributes))

    def close(self, name: str) -> None:
        """A document's end closes whatever was left open inside it."""
        if places := [at for at, (opened, _) in enumerate(self._open) if opened == name]:
            while name in _DOCUMENTS and len(self._open) > places[-1] + 1:
                self._open.pop()
            del self._open[places[-1]]

    def of_document(self) -> Metadata:
        """Where nested documents share an attribute, the outer one's is named as `doc_id`."""
        metadata: Metadata = {}
        for name, attributes in reversed(self._open):
            if name in _DOCUMENTS or metadata:
                metadata |= _renamed(attributes, name, metadata)
        return metadata

    def of_passage(self) -> Iterator[tuple[str, str]]:
        for name, attributes in reversed(self._open):
            if name not in _DOCUMENTS:
                yield from attributes.items()
            elif attributes:
                return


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
    token = _token_reader(source, reading)
    records_spaces = bool(re.search(r"<g ?/>", source.preview()))
    stretch, structures = _PassageTokens(), _Structures()
    in_sentence, has_moved = False, False
    for number, line, tag in _lines(source):
        name, closes = (tag["name"], tag["closes"]) if tag else ("", "")
        if name == "g":
            stretch.glued.add(len(stretch.words))
            continue
        attributes = _attributes(tag["rest"] or "") if tag else {}
        if tag:
            # Another structure may be a name or a phrase, which no sentence ends at.
            is_turn = not attributes.keys().isdisjoint(_SPEAKER_KEYS)
            ends = name in _STRUCTURE or is_turn or (not in_sentence and stretch.is_at_stop())
        else:
            ends = not (line or in_sentence)
        if stretch.words and (ends or stretch.is_overlong()):
            yield stretch.passage(records_spaces, in_sentence)
            stretch, has_moved = _PassageTokens(), True
        if tag and not line.endswith("/>"):
            if closes:
                structures.close(name)
            else:
                structures.open(name, attributes, not ends and (in_sentence or bool(stretch.words)))
            has_moved = True
            if name in _SENTENCES:
                in_sentence = not closes
            elif name in _DOCUMENTS:
                in_sentence = False
                yield structures.of_document()
        elif line and not tag:
            cells = line.split("\t")
            form, lemma, pos = token(cells)
            if not form or (len(cells) == 1 and (" " in form or "</" in form)):
                cause = "a vertical file has one tag a line, or one token with tabs between columns"
                reject(reading.bad, DataError(cause, "Mend the line.", source.where(number)), line)
                continue
            if has_moved:
                for key, value in structures.of_passage():
                    stretch.values.setdefault(key, {})[value] = None
                has_moved = False
            stretch.line = stretch.line or number
            stretch.words.append((form, lemma_or_none(lemma)))
            stretch.tags.append(pos)
    if stretch.words:
        yield stretch.passage(records_spaces, in_sentence)


def _lines(source: Input) -> Iterator[tuple[int, str, re.Match[str] | None]]:
    """Each line with its number and the tag that it is, without notes, headers and comments."""
    skipping = ""
    for number, line in enumerate(source.lines(), 1):
        line = line.lstrip("\ufeff ").rstrip()
        tag = _TAG.fullmatch(line) if "<" in line else None
        if skipping:
            skipping = "" if tag and tag["closes"] and tag["name"] == skipping else skipping
        elif tag and tag["name"] in _NOT_TEXT and not tag["closes"] and not line.endswith("/>"):
            skipping = tag["name"]
        elif tag or not ("<" in line and _OTHER_MARKUP.fullmatch(line)):
            yield number, line, tag
    if skipping:
        raise DataError(f"a <{skipping}> is never closed", "Mend the file.", source.name)


def _cell(cells: list[str], at: int | None) -> str:
    """A column's value, or the first of a set that is written as in "|go|went|"."""
    cell = _unescaped(cells[at].strip()) if at is not None and at < len(cells) else ""
    return cell.split("|")[1] if at and cell[:1] == cell[-1:] == "|" else cell


def _attributes(text: str) -> Metadata:
    pairs = ((key, _unescaped("".join(value)).strip()) for key, *value in _ATTRIBUTE.findall(text))
    return {key: value for key, value in pairs if value}


def _renamed(attributes: Metadata, structure: str, taken: Container[str]) -> Metadata:
    return {f"{structure}_{k}" if k in taken else k: value for k, value in attributes.items()}


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _token_reader(source: Input, reading: Reading) -> Callable[[list[str]], tuple[str, str, str]]:
    """Takes the form, lemma and tag from the columns that are named, or that the tokens show."""
    opening, options = source.preview(), reading.options
    named = _NAMED_COLUMNS.search(opening)
    names = [name.rstrip("/") for name in named[1].split()] if named else []
    form, lemma, tag = (
        next((names.index(name) for name in wanted if name in names), None)
        for wanted in (["word"], ["lemma", "lempos"], ["upos", "pos", "tag"])
    )
    lines = islice(filter(_is_token, opening.split("\n", 5000)[:5000]), 2000)
    cells = [line.strip().split("\t") for line in lines]
    rows = [row for row in cells if _cell(row, form or 0).isalpha()]
    width = min(max(map(len, cells), default=0), _DEEPEST)
    table = [[_cell(row, at) for row in rows] for at in range(width)]
    for kind, number in ("lemma", options.lemma_column), ("tag", options.tag_column):
        if number and number > width > 0:
            cause = f"--{kind}-column is {number}, but tokens have {width} columns"
            raise DataError(cause, "Count the columns from 1.", source.name)
    if options.tag_column is not None:
        tag = options.tag_column - 1 if options.tag_column else None
    elif not named:
        tagsets = product((_UPOS, _OTHER_POS), range(1, width))
        tag = next((at for tagset, at in tagsets if _mostly(tagset, table[at])), None)
    if options.lemma_column is not None:
        lemma = options.lemma_column - 1 if options.lemma_column else None
    elif not named:
        lemma = _lemma_column(table, source)
    has_suffix = False
    if lemma is not None and lemma < width:
        reading.lemma_columns.add(str(lemma + 1))
        has_suffix = _mostly(_LEMPOS, table[lemma])

    def token(cells: list[str]) -> tuple[str, str, str]:
        base = _cell(cells, lemma).rpartition("-")[0] if has_suffix else _cell(cells, lemma)
        return _cell(cells, form or 0), base, _cell(cells, tag)

    return token


def _lemma_column(table: list[list[str]], source: Input) -> int | None:
    """A column that often repeats the form may also hold stems or usual spellings."""
    possible: dict[tuple[str, ...], int] = {}
    certain = set()
    for at, column in enumerate(table):
        has_suffix = _mostly(_LEMPOS, column)
        cells = tuple(cell.lower()[: -2 if has_suffix else None] for cell in column)
        pairs = list(zip(map(str.lower, table[0]), cells, strict=True))
        changed = sum(form != cell for form, cell in pairs)
        if changed < 0.8 * len(pairs) and (changed or has_suffix):
            place = possible.setdefault(cells, at)
            if has_suffix or _undoes_inflection(pairs):
                certain.add(place)
    if possible and len(certain) != 1:
        numbers = " or ".join(str(at + 1) for at in possible.values())
        fix = "Give --lemma-column its number, or 0 if there is none."
        raise DataError(f"the lemma may be in column {numbers}", fix, source.name)
    return min(certain, default=None)


def _undoes_inflection(pairs: list[tuple[str, str]]) -> bool:
    """Whether forms such as "is" become "be", or in a text with none, English endings go."""
    if verbs := [cell for form, cell in pairs if _INFLECTED.fullmatch(form)]:
        return any(map(_VERBS.fullmatch, verbs))
    endings = [form.removeprefix(cell) for form, cell in pairs if form != cell]
    return 2 * sum(ending in _ENDINGS for ending in endings) >= len(endings)


def _mostly(pattern: re.Pattern[str], column: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in column) > 0.8 * len(column)
