"""A word and its tag on each line, and a blank line after each sentence, as in ID10M."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, zip_longest

from clonetk.core import DataError, fold, log
from clonetk.core.files import Input
from clonetk.idioms.formats.tagged import (
    NUMBER,
    TAG,
    Marked,
    Sentence,
    TaggedWord,
    TagReader,
    expression_rows,
)
from clonetk.idioms.settings import DatasetOptions
from clonetk.records import Row, reject
from clonetk.records.conllu import lemma_or_none
from clonetk.records.tables import SEPARATORS, unquoted
from clonetk.text.spacing import running_text

DOCUMENT, PREDICTED_DOCUMENT = "-DOCSTART-", "-DOCSTART-PREDICTED-"
"""CoNLL's line between documents, and one that opens a document whose labels `detect` predicted."""

_LONG_SENTENCE = 1000

_Line = tuple[int, str, list[str]]
"""A line's number, its text and its cells."""

_LINES_SAMPLED = 300
_MOST_COLUMNS = 30
_WORD_HEADERS = ("token", "tokens", "word", "words", "form")
_MOST = 0.7
"""The share of lines that must fit, so that a few damaged ones get an error of their own."""


@dataclass(frozen=True)
class BioLayout:
    """Columns count from 0. `sentence_ids` and `counters` number the sentences and the words."""

    separator: str
    word: int
    tag: int
    lemma: int | None
    sentence_ids: list[int]
    counters: list[int]
    header: list[str] | None
    header_line: int
    takes_numbers: bool
    has_other_tags: bool

    def with_tag(self, line: str, tag: str) -> str:
        """A word's line with another tag, and all else as it was."""
        later = _cells(line, self.separator)[self.tag + 1 :]
        if self.separator == " ":
            start, end = list(re.finditer(r"\S+", line))[self.tag].span()
            return line[:start] + tag + line[end:]
        pieces = line.split(self.separator)
        pieces[-1 - sum(1 + cell.count(self.separator) for cell in later)] = tag
        return self.separator.join(pieces)

    def begins_a_sentence(self, earlier: Sequence[str], cells: Sequence[str]) -> bool:
        """Whether a sentence's number changes, or that of a word starts again."""
        for column, (before, cell) in enumerate(zip(earlier, map(str.strip, cells), strict=False)):
            if column in self.counters and cell in ("0", "1") and cell != _next(before):
                return True
            if column in self.sentence_ids and cell and cell != before:
                return True
        return False


def recognises(source: Input, options: DatasetOptions) -> bool:
    is_tagged = not source.is_zip and layout_of(source, options) is not None
    return is_tagged and not options.columns.are_in(source)


def read(source: Input, options: DatasetOptions) -> Iterator[Row]:
    return expression_rows(sentences(source, options), options)


def sentences(source: Input, options: DatasetOptions) -> Iterator[Sentence]:
    layout = layout_of(source, options)
    assert layout is not None
    if layout.has_other_tags:
        fix = "Give --tags-column the number or header of the one that marks the expressions."
        raise DataError("the file has several columns of tags", fix, source.name)
    tags = TagReader(tuple(options.tag_names), options.tag_gaps)
    longest = 0
    for comments, lines, is_predicted in _blocks(source, layout):
        longest = max(longest, len(lines))
        try:
            yield _sentence(lines, comments, is_predicted, layout, tags, source)
        except DataError as error:
            reject(options.bad, error, "\n".join(line for _, line, _ in lines))
    tags.report()
    if longest > _LONG_SENTENCE:
        fix = "A blank line ends each sentence."
        log.warning("%s has a sentence of %s words. %s", source.name, f"{longest:,}", fix)


def bio_tags(count: int, marked: Marked) -> list[str]:
    """Lower case marks what stands in a gap. An expression that crosses another is left out.

    >>> bio_tags(7, [((0, 4), "X"), ((1, 2), ""), ((3, 6), "Y")])
    ['B-X', 'b', 'i', 'o', 'I-X', 'O', 'O']
    """
    tags = ["O"] * count
    for words, category in marked:
        first, end = words[0], words[-1] + 1
        if set(tags[first:end]) in ({"O"}, {"o"}):
            begin, inside = "BI" if tags[first] == "O" else "bi"
            tags[first:end] = ["o"] * (end - first)
            suffix = f"-{category}" if category else ""
            for place in words:
                tags[place] = (begin if place == first else inside) + suffix
    return tags


def _blocks(source: Input, layout: BioLayout) -> Iterator[tuple[dict[str, str], list[_Line], bool]]:
    """Each sentence's comments, such as `# text = ...`, its lines, and whether it is predicted."""
    is_predicted = False
    comments: dict[str, str] = {}
    lines: list[_Line] = []
    numbers: list[str] = []
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        if number <= layout.header_line:
            continue
        line = line.lstrip("\ufeff")
        cells = _cells(line, layout.separator)
        is_word = any(map(str.strip, cells)) and not line.startswith(DOCUMENT)
        is_word = is_word and cells != layout.header and not _is_comment(line, cells)
        if lines and (not is_word or layout.begins_a_sentence(numbers, cells)):
            yield comments, lines, is_predicted
            comments, lines = {}, []
        if is_word:
            given = map(str.strip, cells[: layout.word])
            numbers = [new or old for new, old in zip_longest(given, numbers, fillvalue="")]
            lines.append((number, line, cells))
        elif line.startswith(DOCUMENT):
            is_predicted = line.startswith(PREDICTED_DOCUMENT)
        elif line.startswith("#"):
            key, _, value = line[1:].partition("=")
            comments[key.strip()] = value.strip()


def _sentence(
    lines: list[_Line],
    comments: dict[str, str],
    is_predicted: bool,
    layout: BioLayout,
    tags: TagReader,
    source: Input,
) -> Sentence:
    for number, _, cells in lines:
        if len(cells) <= layout.tag or not _is_tag(cells[layout.tag], layout.takes_numbers):
            cause = f"column {layout.tag + 1} of the line holds no BIO tag"
            fix = "Each line has a word and a tag such as O, B-IDIOM or I-IDIOM."
            raise DataError(cause, fix, source.where(number))
    fields = Row({}, source.name, lines[0][0])
    expressions = tags.expressions([cells[layout.tag] for _, _, cells in lines], fields.where)
    if is_predicted:
        expressions = [expression._replace(is_predicted=True) for expression in expressions]
    forms = [cells[layout.word] for _, _, cells in lines]
    text, spans = running_text(forms, comments.get("text", ""))
    words = []
    for (number, _, cells), form, span in zip(lines, forms, spans, strict=True):
        has_lemma = layout.lemma is not None and layout.lemma < len(cells)
        lemma = lemma_or_none(cells[layout.lemma or 0].strip()) if has_lemma else ""
        words.append(TaggedWord(form.strip(), lemma, span, number))
    if name := comments.get("sent_id"):
        fields["sentence_id"] = name
    return Sentence(text, words, expressions, fields)


def layout_of(source: Input, options: DatasetOptions) -> BioLayout | None:
    """Which columns hold the word and its tag, told from the first lines. None if none do."""
    lines = source.preview(2**16).split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED]
    has_tabs = _mostly(["\t" in line for line in lines if line.strip()])
    candidates = "\t" if has_tabs else SEPARATORS.replace("\t", "\t ")
    return next(filter(None, (_layout_by(lines, mark, options) for mark in candidates)), None)


def _is_comment(line: str, cells: Sequence[str]) -> bool:
    """A line such as "# text = ...". The word "#" has a tag after it."""
    if re.match(r"#\s*[\w.: ]+=\s", line):
        return True
    return line.startswith("#") and not any(_is_tag(cell, True) for cell in cells[1:])


def _layout_by(lines: list[str], separator: str, options: DatasetOptions) -> BioLayout | None:
    takes_numbers = bool(options.tag_names)
    headers = {fold(options.tokens_column)} if options.tokens_column else set(_WORD_HEADERS)
    header, header_line = None, 0
    rows: list[list[str]] = []
    for number, line in enumerate(lines, 1):
        cells = _cells(line, separator)
        if not any(map(str.strip, cells)) or _is_comment(line, cells):
            continue
        is_header = header is None and len(cells) > 1 and not headers.isdisjoint(map(fold, cells))
        if is_header and not any(_has_tag(row, takes_numbers) for row in (*rows, cells)):
            header, header_line, rows = cells, number, []
        else:
            rows.append(cells)
    width = min(max(map(len, rows), default=0), _MOST_COLUMNS)
    table = [[row[at].strip() if at < len(row) else "" for row in rows] for at in range(width)]
    names = [fold(name) for name in header or ()]
    word = next((at for at, name in enumerate(names) if name in headers), None)
    is_named = word is not None
    if word is None:
        word = next((at for at, column in enumerate(table) if not _is_numbering(column)), width)
    tagged = [at for at in range(width) if _holds_tags(table[at], takes_numbers)]
    if not is_named and width == 2 and tagged == [0]:
        word = 1
    else:
        tagged = [at for at in tagged if at > word] or [
            at for at in tagged if is_named and at < word
        ]
    if named := options.tags_column:
        tagged = [at for at in tagged if fold(named) in (str(at + 1), *names[at : at + 1])]
    if not tagged or any(map(_holds_phrases, table[word : max(word + 1, tagged[-1])])):
        return None
    leading = [at for at in range(min(word, width)) if at not in tagged]
    sentence_ids = [at for at in leading if _holds_sentence_ids(table[at])]
    counters = [at for at in leading if at not in sentence_ids and _is_numbering(table[at])]
    return BioLayout(
        separator=separator,
        word=word,
        tag=tagged[-1],
        lemma=names.index("lemma") if "lemma" in names else None,
        sentence_ids=sentence_ids,
        counters=counters,
        header=header,
        header_line=header_line,
        takes_numbers=takes_numbers,
        has_other_tags=len(tagged) > 1,
    )


def _cells(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return [unquoted(cell) for cell in line.split("\t")]
    if separator == " ":
        return line.split()
    # A script may write the word , or " without the quotes that CSV asks for.
    word, _, tag = line.rpartition(separator)
    if word in (separator, '"') and TAG.fullmatch(tag):
        return [word, tag]
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return [line]


def _is_tag(cell: str, takes_numbers: bool) -> bool:
    cell = cell.strip()
    return bool(TAG.fullmatch(cell) or (takes_numbers and NUMBER.fullmatch(cell)))


def _has_tag(cells: Sequence[str], takes_numbers: bool) -> bool:
    # A header such as "is_idiom" or "b_tag" is in lower case.
    return any(_is_tag(cell, takes_numbers) and not cell[2:].islower() for cell in cells[1:])


def _holds_tags(column: Sequence[str], takes_numbers: bool) -> bool:
    """Labels such as I and L alone are not tags."""
    is_evident = takes_numbers or any(c in ("O", "o") or c[:2] in ("B-", "S-") for c in column)
    return is_evident and _mostly([_is_tag(cell, takes_numbers) for cell in column])


def _holds_phrases(column: Sequence[str]) -> bool:
    return not _mostly([" " not in cell for cell in column])


def _holds_sentence_ids(column: Sequence[str]) -> bool:
    """An id stands on each word of its sentence, or on the first, and never comes back."""
    runs = [value for value, _ in groupby(filter(None, column))]
    return len(runs) == len(set(runs)) and 2 * len(runs) <= len(column)


def _is_numbering(column: Sequence[str]) -> bool:
    return all(cell.isdecimal() for cell in column if cell)


def _next(number: str) -> str | None:
    return str(int(number) + 1) if number.isdecimal() and len(number) < 10 else None


def _mostly(facts: Sequence[bool]) -> bool:
    return sum(facts) > _MOST * len(facts)
