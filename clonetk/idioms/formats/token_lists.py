"""A list of tokens and a list of tags on each row, as Hugging Face data sets have them."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from clonetk.core import DataError, excerpt, fold
from clonetk.core.strings import without_surrogates
from clonetk.idioms.formats.tagged import (
    Expression,
    Sentence,
    TaggedWord,
    TagReader,
    expression_rows,
)
from clonetk.idioms.settings import DatasetOptions
from clonetk.records import Row, reject
from clonetk.records.conllu import lemma_or_none
from clonetk.text.spacing import running_text

# Of several in one file, the earliest here is taken.
_TOKENS = ("tokens", "words")
_TAGS = ("idiom_tags", "mwe_tags", "bio_tags", "iob_tags", "tags", "labels", "ner_tags", "bio")
_LEMMAS = ("lemmas",)
_WRITTEN = ("span", "gaps", "mwe_category")
# An item of a list as Python or numpy prints it.
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,]+""")


def has_columns(fields: Sequence[str], options: DatasetOptions) -> bool:
    """Rows that have a sentence and an idiom need no tags, unless a flag names them."""
    tokens, tags = _list_columns(tuple(fields), options.tokens_column, options.tags_column)
    if tokens is None or tags is None:
        return False
    is_asked = bool(options.tokens_column or options.tags_column or options.tag_names)
    return is_asked or bool(options.columns.lacking(fields))


def convert(rows: Iterable[Row], options: DatasetOptions) -> Iterator[Row]:
    return expression_rows(_sentences(rows, options), options)


def _sentences(rows: Iterable[Row], options: DatasetOptions) -> Iterator[Sentence]:
    tags = TagReader(tuple(options.tag_names), options.tag_gaps)
    for row in rows:
        try:
            yield _sentence(row, tags, options)
        except DataError as error:
            reject(options.bad, DataError(error.cause, error.fix, row.where), row)
    tags.report()


def _sentence(row: Row, tags: TagReader, options: DatasetOptions) -> Sentence:
    fields = type(row)(row, row.source, row.line)
    columns = _list_columns(tuple(row), options.tokens_column, options.tags_column)
    forms, marks = (_items(fields.pop(str(column)), str(column)) for column in columns)
    if len(forms) != len(marks):
        cause = f"the row has {len(forms):,} tokens and {len(marks):,} tags"
        raise DataError(cause, "Give each token one tag.")
    if any(isinstance(form, list | dict | None) for form in forms):
        raise DataError(f"{excerpt(columns[0])} is not a list of words", "Mend the row.")
    forms = list(map(str, forms))
    lemmas = [""] * len(forms)
    if (column := _column(row, _LEMMAS)) and row[column]:
        given = _items(fields.pop(column), column)
        if len(given) == len(forms):
            lemmas = [lemma_or_none(str(lemma or "").strip()) for lemma in given]
    roles = options.columns.among(fields)
    given_text, idiom = (fields.pop(roles[r]) if r in roles else "" for r in ("sentence", "idiom"))
    text, spans = running_text(forms, given_text if isinstance(given_text, str) else "")
    for field in _WRITTEN:
        if field in fields:
            fields[f"original_{field}"] = fields.pop(field)
    words = list(map(TaggedWord, map(str.strip, forms), lemmas, spans))
    expressions = _named(tags.expressions(marks, row.where), idiom, words, text)
    # A literal use often has no tags. With a label and an idiom, it is a row like any other.
    if idiom and not expressions and "label" in roles:
        fields.update({roles.get("sentence", "sentence"): text, roles["idiom"]: idiom})
    return Sentence(text, words, expressions, fields)


def _named(
    expressions: list[Expression], idiom: object, words: list[TaggedWord], text: str
) -> list[Expression]:
    """The expressions with the row's idiom as their name. Of several, only its forms take it."""
    if isinstance(idiom, list) and len(idiom) == len(expressions):
        return [
            e._replace(name=str(name or "")) for e, name in zip(expressions, idiom, strict=True)
        ]
    if not isinstance(idiom, str) or not idiom.strip():
        return expressions
    from clonetk.text.patterns.locate import locate

    named = []
    for expression in expressions:
        start, end = words[expression.words[0]].span[0], words[expression.words[-1]].span[1]
        is_idiom = len(expressions) == 1 or locate(text[start:end], idiom)
        named.append(expression._replace(name=idiom) if is_idiom else expression)
    return named


@lru_cache(maxsize=256)
def _list_columns(
    fields: tuple[str, ...], tokens: str | None, tags: str | None
) -> tuple[str | None, str | None]:
    tokens = _column(fields, (fold(tokens),) if tokens else _TOKENS)
    others = [field for field in fields if field != tokens]
    return tokens, _column(others, (fold(tags),) if tags else _TAGS)


def _column(fields: Iterable[str], headers: Sequence[str]) -> str | None:
    names = {fold(field): field for field in fields}
    return next((names[header] for header in headers if header in names), None)


def _items(value: object, column: str) -> list[Any]:
    """A list, or a table's cell that holds one: as JSON, as Python prints it, or with spaces."""
    if isinstance(value, list):
        return value
    if not isinstance(value, str):
        raise DataError(f"{excerpt(column)} is not a list", "Give one item for each token.")
    text = value.strip()
    if not re.fullmatch(r"""\[(?:\s*|['"\d].*| \d[\d\s]*)\]""", text, re.DOTALL):
        return text.split()
    with suppress(orjson.JSONDecodeError):
        return list(orjson.loads(text))
    try:
        items = [ast.literal_eval(item) for item in _ITEM.findall(text[1:-1])]
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        cause = f"{excerpt(column)} holds {excerpt(text)}, which is not a list"
        raise DataError(cause, 'Write it as ["a", "b"].') from None
    return [without_surrogates(item) if isinstance(item, str) else item for item in items]
