"""PARSEME's .cupt: CoNLL-U with a column that numbers each sentence's multiword expressions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from clonetk.core import DataError, excerpt
from clonetk.core.files import Input
from clonetk.idioms.formats.tagged import Expression, Marked, Sentence, TaggedWord, expression_rows
from clonetk.idioms.settings import DatasetOptions
from clonetk.records import Row, Span, reject
from clonetk.records.conllu import (
    CUPT_COLUMNS,
    MWE,
    ConlluSentence,
    ConlluToken,
    read_conllu,
    text_by_space_after,
)
from clonetk.text.spacing import aligned, running_text

COLUMNS = tuple(column.upper() for column in CUPT_COLUMNS)
NAME_KEY = "expression_{}"
"""The comment in which `export` names a sentence's expression of that number."""
PREDICTED_KEY = "label_predicted_{}"
"""The comment in which it says that only a detector called that one literal or figurative."""

_OPENING = re.compile(
    r'^"?#\s*global\.columns\s*=|^1(?:-\d+)?(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3,4}\s*$',
    re.MULTILINE,
)
_CODE = re.compile(r"\s*([0-9]{1,9})(?::(.+?))?\s*")


def recognises(source: Input, options: DatasetOptions) -> bool:
    """Plain CoNLL-U is recognised too, so that the error can say what it lacks."""
    return bool(_OPENING.search(source.preview(2**14))) and not options.columns.are_in(source)


def read(source: Input, options: DatasetOptions) -> Iterator[Row]:
    return expression_rows(sentences(source, options), options)


def sentences(source: Input, options: DatasetOptions) -> Iterator[Sentence]:
    for sentence in read_conllu(source):
        if MWE not in sentence.columns:
            cause = "this is CoNLL-U without the column PARSEME:MWE, so it marks no expression"
            fix = "To search it as a corpus, use `clonetk find`."
            raise DataError(cause, fix, source.where(sentence.lines[0][0]))
        try:
            yield _sentence(sentence, source)
        except DataError as error:
            reject(options.bad, error, sentence.written)


def _sentence(sentence: ConlluSentence, source: Input) -> Sentence:
    tokens, comments = sentence.tokens(), dict(sentence.comments)
    forms = [token.form for token in tokens]
    text = comments.get("text", "")
    if aligned(forms, text) is None:
        text = text_by_space_after(tokens)
    text, spans = running_text(forms, text)
    words: list[TaggedWord] = []
    places: dict[int, list[int]] = defaultdict(list)
    categories: dict[int, str] = {}
    for token, part, span in placed_words(tokens, spans, text):
        for code in _codes(part, source) + _codes(token, source):
            number = int(code[1])
            if len(words) not in places[number]:
                places[number].append(len(words))
            if code[2]:
                categories[number] = code[2]
        words.append(_word(part, span))
    expressions = [
        Expression(
            found,
            categories.get(number, ""),
            comments.get(NAME_KEY.format(number), ""),
            is_predicted=comments.get(PREDICTED_KEY.format(number)) == "true",
        )
        for number, found in sorted(places.items())
    ]
    fields = Row({}, source.name, sentence.lines[0][0])
    if name := comments.get("sent_id") or comments.get("source_sent_id"):
        fields["sentence_id"] = name
    cells = {part.mwe for token in tokens for part in (token, *token.parts)}
    return Sentence(text, words, expressions, fields, cells <= {"_"}, has_star="*" in cells)


def placed_words(
    tokens: Iterable[ConlluToken], spans: Iterable[Span], text: str
) -> Iterator[tuple[ConlluToken, ConlluToken, Span]]:
    """Each token with each of its words, and where that word stands.

    "don't" is spelled by its parts, so each has a place. The parts of French "du" share its own.
    """
    for token, (start, end) in zip(tokens, spans, strict=True):
        parts = token.parts or (token,)
        within = aligned([part.form for part in parts], text[start:end])
        within = within or [(0, end - start)] * len(parts)
        for part, (first, last) in zip(parts, within, strict=True):
            yield token, part, (start + first, start + last)


def _word(token: ConlluToken, span: Span) -> TaggedWord:
    head = int(token.head) - 1 if re.fullmatch("[1-9][0-9]{0,8}", token.head) else None
    relation = token.relation.strip("_")
    return TaggedWord(token.form, token.lemma, span, token.line, token.tag, head, relation)


def _codes(token: ConlluToken, source: Input) -> list[re.Match[str]]:
    """The number of each expression that the token is in, perhaps with its category."""
    if token.mwe in ("*", "_"):
        return []
    codes = [_CODE.fullmatch(code) for code in token.mwe.split(";")]
    if not all(codes):
        cause = f"{excerpt(token.mwe)} is not a value of PARSEME:MWE"
        fix = "It is * for none, or looks like 1:VID, 1 or 1;2:LVC.full."
        raise DataError(cause, fix, source.where(token.line))
    return [code for code in codes if code]


def cupt_cells(count: int, marked: Marked) -> list[str]:
    """The column PARSEME:MWE for a sentence of `count` words.

    >>> cupt_cells(4, [((0, 2), "VID"), ((2, 3), "")])
    ['1:VID', '*', '1;2:MWE', '2']
    """
    codes: list[list[str]] = [[] for _ in range(count)]
    for number, ((first, *rest), category) in enumerate(marked, 1):
        codes[first].append(f"{number}:{category or 'MWE'}")
        for place in rest:
            codes[place].append(str(number))
    return [";".join(own) or "*" for own in codes]
