"""Reading lists of expressions: mined records, a plain list, a table, or MAGPIE."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from clonetk.core import DataError, counted, digest, excerpt, fold, log
from clonetk.core.files import Input, Paths, open_inputs
from clonetk.records import BadRows, Row, checked, kind_of, records_of, reject, require, where
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.records.schemas.results import PredictionRecord
from clonetk.records.tables import NoHeaderError, has_header, read_table
from clonetk.text.patterns.notation import (
    Choice,
    Parts,
    Slot,
    Text,
    Variant,
    canonical,
    check_notation,
    has_query,
    has_words,
    is_plain,
    parse,
    variants,
)
from clonetk.text.patterns.terms import narrowed
from clonetk.text.tokens import (
    PUNCTUATION,
    Forms,
    normalise_phrase,
    phrase_forms,
    segment_by_character,
)

LONGEST_EXPRESSION = 50
WILDCARDS = frozenset("*XY")
_INFINITIVE_MARK = re.compile(r"(?i)^(?:to |se |s['’]|sich )(?=\w)")
_COLUMNS = ("expression", "expressions", "idiom", "idioms", "phrase", "phrases", "mwe")

Expressions = Iterable[str | Mapping[str, Any]]
"""Expressions, as strings or as records with an `expression`."""


class Entry(NamedTuple):
    """An expression's record, its normalised tokens, where it was read, and its notation.

    `parts` is empty for an expression that is text and nothing else. `pooled` has the forms of an
    entry of `mine-nice --lemmas`, and unless that has a slot, `parts` is the choice among them.
    The uses of its `aliases`, such as the name that it had before a correction, are its own too.
    """

    record: ExpressionRecord
    forms: tuple[str, ...]
    where: str
    parts: Parts = ()
    pooled: tuple[str, ...] = ()
    aliases: tuple["Entry", ...] = ()

    @property
    def is_frame(self) -> bool:
        """Whether it is a pooled entry with a slot, such as "take X for granted"."""
        return bool(self.pooled) and any(isinstance(part, Slot) for part in self.parts)

    @property
    def key(self) -> tuple[str, ...]:
        """What tells it from other expressions, and so makes its id."""
        is_text = is_plain(self.parts) or (self.pooled and not self.is_frame)
        return self.forms if is_text else (canonical(self.parts),)


def expression_id(forms: Sequence[str]) -> str:
    """An id that depends on the words alone, so that lists from different runs can be joined."""
    return digest(list(forms), 12)


def read_expressions(paths: Paths = None, bad: BadRows | None = None) -> Iterator[Row]:
    """A record with an `expression` for each entry of the files, or of stdin."""
    for source in open_inputs(paths):
        if source.is_json:
            rows: Iterable[Row] = records_of(source, bad)
        elif source.is_zip or has_header(source, _is_header):
            rows = _table(source, bad)
        else:
            rows = _plain_list(source, bad)
        for row in rows:
            if "expression" not in row and kind_of(row) is not PredictionRecord:
                named = {fold(field): field for field in row}
                if column := next((named[name] for name in _COLUMNS if name in named), None):
                    row["expression"] = row.pop(column)
            yield row


def checked_entries(expressions: Expressions, bad: BadRows | None = None) -> list[Entry]:
    """Check each expression and give it an id. One that is listed again joins the first."""
    found: dict[tuple[str, ...], Entry] = {}
    repeats = 0
    for record in _as_records(expressions):
        try:
            entry = _entry(checked(record, ExpressionRecord))
        except DataError as error:
            reject(bad, error, record)
            continue
        if (first := found.setdefault(entry.key, entry)) is not entry:
            repeats += 1
            if entry.pooled != first.pooled or entry.aliases:
                found[entry.key] = first._replace(aliases=(*first.aliases, entry))
    if not found:
        raise DataError("there are no expressions", "Give one a line, or mined records.")
    if repeats:
        log.info("Passed over %s of an expression already listed.", counted(repeats, "repeat"))
    return list(found.values())


def first_few(records: Sequence[ExpressionRecord]) -> str:
    """The first few expressions, for a message."""
    shown = ", ".join(excerpt(record["expression"]) for record in records[:5])
    return f"{shown}, ..." if len(records) > 5 else shown


def lexicon_forms(expressions: Expressions) -> set[Forms]:
    """The normalised tokens of each variant of each entry of a lexicon, with `*` for a slot.

    A slot that has a letter keeps it, and a query is one form. Repeats are not reported.
    """
    texts = {checked(record, ExpressionRecord)["expression"] for record in _as_records(expressions)}
    for text in sorted(texts):
        check_notation(text)
    spelled_out = (variant for text in texts for variant in variants(parse(text)))
    return {_variant_forms(variant) for variant in spelled_out if has_words(variant)}


def same_slots(forms: Forms) -> Forms:
    """With `*` for each wildcard, whatever its letter."""
    if WILDCARDS.isdisjoint(forms):
        return forms
    return tuple("*" if form in WILDCARDS else form for form in forms)


def _variant_forms(variant: Variant) -> Forms:
    if is_plain(variant):
        return phrase_forms(" ".join(part.written for part in variant))
    forms: list[str] = []
    for part in narrowed(variant, None):
        if isinstance(part, Slot) and part.query:
            forms.append(part.query.canonical)
        elif isinstance(part, Slot) and part.only and not part.is_spelled:
            forms.append(part.only[0])
        elif isinstance(part, Slot) and not part.is_spelled:
            forms.append("one's" if part.owner else part.letter or "*")
        else:
            forms += phrase_forms(part.written)
    return tuple(forms)


def _as_records(expressions: Expressions) -> Iterator[Mapping[str, Any]]:
    """Records of another kind are a fault of the pipe, which --skip-bad must not pass over."""
    for given in expressions:
        record = {"expression": given} if isinstance(given, str) else given
        require(record, ["expression"], ExpressionRecord)
        yield record


def _entry(record: ExpressionRecord) -> Entry:
    text = normalise_phrase(record["expression"])
    forms = phrase_forms(text)
    if not forms:
        raise DataError(f"{excerpt(text)} has no words", "Remove it.", where(record))
    if len(forms) > LONGEST_EXPRESSION:
        cause = f"{excerpt(text)} is longer than the limit of {LONGEST_EXPRESSION} words"
        raise DataError(cause, "Give one expression a line, and the corpus apart.", where(record))
    pooled = _pooled_forms(text, record)
    if pooled and not _is_mined_frame(text, record):
        parts: Parts = (Choice(tuple((Text(form),) for form in pooled)),)
    else:
        parts = _notation(text, record)
    entry = Entry(record, forms, where(record), parts, pooled, _earlier_name(record, pooled))
    with_id: ExpressionRecord = {"id": expression_id(entry.key), **record, "expression": text}
    return entry._replace(record=with_id)


def _pooled_forms(text: str, record: ExpressionRecord) -> tuple[str, ...]:
    """The forms that clonetk listed, unless the expression itself is the only one."""
    forms: object = record.get("forms")
    is_ours = not {"form_counts", "mining_signature", "original_expression"}.isdisjoint(record)
    if not isinstance(forms, list) or not is_ours or forms == [text]:
        return ()
    if not all(isinstance(form, str) and phrase_forms(form) for form in forms):
        raise DataError('"forms" must list expressions', "Mend or remove it.", where(record))
    return tuple(forms)


def _is_mined_frame(text: str, record: ExpressionRecord) -> bool:
    """Whether a pooled entry's name is a frame that mining wrote, and not a name given later."""
    if "X" not in text.split(" ") or "original_expression" in record:
        return False
    own = expression_id([canonical(parse(text))])
    return record.get("id", own) == own


def _earlier_name(record: ExpressionRecord, pooled: tuple[str, ...]) -> tuple[Entry, ...]:
    """What a corrected entry was called, if that finds uses of it that its forms do not.

    Plain words that gain or lose some at an end make another expression, with other uses.
    """
    old, new = record.get("original_expression"), record["expression"]
    if not isinstance(old, str) or not (earlier := entry_named(old)):
        return ()
    if pooled:
        return (earlier._replace(pooled=pooled),) if _is_mined_frame(old, {}) else ()
    is_resized = is_within(new, old) or (is_within(old, new) and is_plain(earlier.parts))
    return () if is_resized or adds_words(old, new) else (earlier,)


def is_within(part: str, whole: str) -> bool:
    """Whether an expression's words stand side by side in another.

    >>> is_within("une part", "d'une part"), is_within("一举", "一举两得"), is_within("art", "part")
    (True, True, False)
    """
    return f" {' '.join(_words(part))} " in f" {' '.join(_words(whole))} "


def _words(text: str) -> Forms:
    """In any language: an elided word stands apart, as does each Chinese or Japanese character."""
    return phrase_forms(segment_by_character(text), None)


def adds_words(old: str, new: str, forms: Sequence[str] = ()) -> bool:
    """Whether a new name needs more words than the old, so that not every old use is one of it.

    The "to" or "se" of an infinitive is no added word, if the entry has other `forms` of the verb.

    >>> adds_words("kicked the bucket", "to kick the bucket"), adds_words("be sure", "to be sure")
    (False, True)
    """
    bare = _INFINITIVE_MARK.sub("", new)
    is_infinitive = any(phrase_forms(form) != phrase_forms(bare) for form in forms or [old])
    return _fewest_words(bare if is_infinitive else new) > _fewest_words(old)


def _fewest_words(text: str) -> int:
    """Of slots, only those that narrow a match count: an owner such as "one's", and a query."""
    entry = entry_named(text)
    parts = entry.parts if entry and entry.parts else (Text(text),)

    def words(part: Text | Slot) -> int:
        if isinstance(part, Slot):
            return bool(part.owner or part.query)
        return sum(form != PUNCTUATION for form in _words(part.written))

    return min(sum(map(words, variant)) for variant in variants(parts))


def entry_named(text: str) -> Entry | None:
    """The entry that a name alone makes, if it can be searched for, as a pooled one's need not."""
    try:
        return _entry({"expression": text})
    except DataError:
        return None


def _notation(text: str, record: ExpressionRecord) -> Parts:
    try:
        check_notation(text)
        parts = parse(text)
        searchable = all(map(has_words, variants(parts)))
    except DataError as error:
        raise DataError(error.cause, error.fix, where(record)) from None
    # Mining writes the corpus's own words, so "sb" or "something" there is no slot.
    is_mined = "ranking" in record or "segmented_count" in record
    ids = expression_id(text.split(" ")), expression_id(phrase_forms(text))
    unedited = is_mined and record.get("id") in ids
    if unedited or all(isinstance(part, Text) for part in parts):
        return ()
    if not searchable and len(parts) == 1 and not has_query(text):
        return ()
    if not searchable:
        cause = f"{excerpt(text)} has no word that must be there, only slots and optional words"
        raise DataError(cause, "Add a word, or write a letter in lower case.", where(record))
    return parts


def _is_header(cells: Sequence[str]) -> bool:
    return any(cell in _COLUMNS for cell in cells)


def _table(source: Input, bad: BadRows | None) -> Iterator[Row]:
    try:
        yield from read_table(source, _is_header, bad)
    except NoHeaderError as error:
        raise DataError(error.cause, 'Head the column "expression".', error.where) from None


def _plain_list(source: Input, bad: BadRows | None) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        text = line.strip().lstrip("\ufeff").rstrip(",;")
        if len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1].replace('""', '"')
        if not text or text.startswith("#"):
            continue
        if "\t" in text or ";" in text:
            cause = f"{excerpt(text)} seems to have several columns"
            fix = 'Give one expression a line, or a header with a column "expression".'
            reject(bad, DataError(cause, fix, source.where(number)), line)
        else:
            yield Row({"expression": text}, source.name, number)
