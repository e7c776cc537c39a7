"""A word and its tag on each line, and a blank line after each sentence, as in ID10M."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from clonetk.core import DataError, log
from clonetk.core.files import Input
from clonetk.idioms.formats.reading import Reading, has_own_header
from clonetk.idioms.formats.tagged.bio_columns import BioColumns, bio_columns, is_comment
from clonetk.idioms.formats.tagged.rows import expression_rows
from clonetk.idioms.formats.tagged.sentences import Sentence, Word, running_text
from clonetk.idioms.formats.tagged.tags import TagReader
from clonetk.records import Row, reject

DOCUMENT, PREDICTED_DOCUMENT = "-DOCSTART-", "-DOCSTART-PREDICTED-"
"""CoNLL's line between documents, and one that opens a document whose labels `detect` predicted."""

_LONG_SENTENCE = 1000

_Line = tuple[int, str, list[str]]
"""A line's number, its text and its cells."""


def recognises(source: Input, reading: Reading) -> bool:
    if source.is_json or source.is_zip or bio_columns(source, reading) is None:
        return False
    return not has_own_header(source, reading)


def read(source: Input, reading: Reading) -> Iterator[Row]:
    return expression_rows(_sentences(source, reading), reading)


def _sentences(source: Input, reading: Reading) -> Iterator[Sentence]:
    columns = bio_columns(source, reading)
    assert columns is not None
    if columns.has_other_tags:
        fix = "Give --tags-column the number or header of the one that marks the expressions."
        raise DataError("the file has several columns of tags", fix, source.name)
    tags = TagReader(reading.tag_names, reading.tag_gaps)
    longest = 0
    for comments, lines, is_predicted in _blocks(source, columns):
        longest = max(longest, len(lines))
        try:
            yield _sentence(lines, comments, is_predicted, columns, tags, source)
        except DataError as error:
            reject(reading.bad, error, "\n".join(line for _, line, _ in lines))
    tags.report()
    if longest > _LONG_SENTENCE:
        fix = "A blank line ends each sentence."
        log.warning("%s has a sentence of %s words. %s", source.name, f"{longest:,}", fix)


def _blocks(
    source: Input, columns: BioColumns
) -> Iterator[tuple[dict[str, str], list[_Line], bool]]:
    """Each sentence's comments, such as `# text = ...`, its lines, and whether it is predicted."""
    is_predicted = False
    comments: dict[str, str] = {}
    lines: list[_Line] = []
    numbers: list[str] = []
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        if number <= columns.header_line:
            continue
        line = line.lstrip("\ufeff")
        cells = columns.cells(line)
        is_word = any(map(str.strip, cells)) and not line.startswith(DOCUMENT)
        is_word = is_word and cells != columns.header and not is_comment(line, cells)
        if lines and (not is_word or columns.begins_a_sentence(numbers, cells)):
            yield comments, lines, is_predicted
            comments, lines = {}, []
        if is_word:
            given = map(str.strip, cells[: columns.word])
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
    columns: BioColumns,
    tags: TagReader,
    source: Input,
) -> Sentence:
    from clonetk.corpus.formats.tokens import lemma_or_none

    for number, _, cells in lines:
        if len(cells) <= columns.tag or not columns.is_tag(cells[columns.tag]):
            cause = f"column {columns.tag + 1} of the line holds no BIO tag"
            fix = "Each line has a word and a tag such as O, B-IDIOM or I-IDIOM."
            raise DataError(cause, fix, source.where(number))
    fields = Row({}, source.name, lines[0][0])
    try:
        expressions = tags.expressions([cells[columns.tag] for _, _, cells in lines], fields.where)
    except DataError as error:
        raise DataError(error.cause, error.fix, fields.where) from None
    if is_predicted:
        expressions = [expression._replace(is_predicted=True) for expression in expressions]
    forms = [cells[columns.word] for _, _, cells in lines]
    text, spans = running_text(forms, comments.get("text", ""))
    words = []
    for (_, _, cells), form, span in zip(lines, forms, spans, strict=True):
        has_lemma = columns.lemma is not None and columns.lemma < len(cells)
        lemma = lemma_or_none(cells[columns.lemma or 0].strip()) if has_lemma else ""
        words.append(Word(form.strip(), lemma, span))
    if name := comments.get("sent_id"):
        fields["sentence_id"] = name
    return Sentence(text, words, expressions, fields)
