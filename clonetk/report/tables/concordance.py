"""A concordance: each occurrence on a line, with its expression in the middle."""

from collections.abc import Iterable
from typing import NamedTuple

import regex
from rich.cells import cell_len

from clonetk.core import counted, log
from clonetk.core.strings import normalize
from clonetk.records import parts, require
from clonetk.records.grouping import AnyRecord, check_fields, grouped, value_of
from clonetk.records.schemas.expressions import OccurrenceRecord
from clonetk.records.spreadsheet import one_line
from clonetk.report.settings import TableArguments
from clonetk.report.tables.grid import Cell, Column, Grid, cell_of, limited
from clonetk.text.tokens import segment_by_character, split_words

VERDICT = ("predicted_usage", "figurative_probability")
_CONTEXT = 40
_NARROWEST_CONTEXT = 12
_GAP = 2

# A context is cut at a space, or after any character of a script that has none.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_PIECE = regex.compile(rf"(?V1)[\S--[{_UNSPACED}]]+|\X")
_ACCENT = regex.compile("[\u0300-\u036f]")


class _ConcordanceLine(NamedTuple):
    left: str
    match: str
    right: str
    record: AnyRecord


def concordance_table(asked: TableArguments) -> Grid:
    """The lines in the order given, or each expression's sorted by one of their contexts."""
    records = _occurrences(asked)
    check_fields(records, asked.columns, "--columns")
    groups = grouped(records, "expression", "idiom") if asked.sorted_context else [records]
    lines = [line for group in groups for line in _lines(group, asked.sorted_context)]
    shown, notes = limited(lines, asked.build_limit)
    matches = [one_line(line.match) for line in shown]
    names = asked.columns or [name for name in VERDICT if any(name in own for own in records)]
    fields = [[cell_of(value_of(line.record, name)) for name in names] for line in shown]
    columns = [
        Column("left", "Left", align="right"),
        Column("match", "Match", align="left"),
        Column("right", "Right", align="left"),
        *(Column(name, Column.of(name).title, align="left") for name in names),
    ]
    context = asked.context
    if context is None:
        others = [[match, *cells] for match, cells in zip(matches, fields, strict=True)]
        context = _context_width(asked.width, [["Match", *names], *others])
    rows: list[list[Cell]] = [
        [_cut(line.left, context, "left"), match, _cut(line.right, context, "right"), *cells]
        for line, match, cells in zip(shown, matches, fields, strict=True)
    ]
    return Grid(columns, rows, len(columns), notes)


def _occurrences(asked: TableArguments) -> list[AnyRecord]:
    given = asked.results.every()
    found = [record for record in given if "sentence" in record and "span" in record]
    if not found:
        require(given[0], ["sentence", "span"], OccurrenceRecord)
    if left_out := len(given) - len(found):
        log.warning("Left out %s with no sentence or no span.", counted(left_out, "record"))
    return found


def _lines(records: Iterable[AnyRecord], sort: str | None) -> list[_ConcordanceLine]:
    lines = [_ConcordanceLine(*parts(record), record) for record in records]
    if sort == "left":
        lines.sort(key=lambda line: _words(line.left)[::-1])
    elif sort == "right":
        lines.sort(key=lambda line: _words(line.right))
    return lines


def _words(context: str) -> list[tuple[str, str]]:
    """What each word is sorted by: its letters, and then its accents. Case does not count."""
    words = (word for word in split_words(segment_by_character(context)) if word[0].isalnum())
    plain = (normalize("NFKD", word.casefold()).replace("’", "'") for word in words)
    return [(_ACCENT.sub("", word), word) for word in plain]


def _context_width(width: int | None, others: list[list[Cell]]) -> int:
    """The room for each context that the other columns leave in a terminal."""
    if width is None:
        return _CONTEXT
    columns = zip(*others, strict=True)
    taken = sum(max(cell_len(str(cell)) for cell in column) + _GAP for column in columns)
    return max((width - taken - _GAP) // 2, _NARROWEST_CONTEXT)


def _cut(context: str, width: int, side: str) -> str:
    """As many whole words next to the match as fit in `width` columns, with … for the rest."""
    text = one_line(context)
    if not width or cell_len(text) <= width:
        return text
    step = -1 if side == "left" else 1
    kept = _within(_PIECE.findall(text)[::step], width - 1)
    kept = kept or _within(regex.findall(r"\X", text)[::step], width - 1)
    text = "".join(kept[::step]).strip()
    return f"…{text}" if side == "left" else f"{text}…"


def _within(pieces: list[str], room: int) -> list[str]:
    for number, piece in enumerate(pieces):
        room -= cell_len(piece)
        if room < 0:
            return pieces[:number]
    return pieces
