"""Writing a grid for a terminal, or as Markdown, CSV, or LaTeX that needs no package."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import groupby, zip_longest

from rich.cells import cell_len

from clonetk.core import excerpt, log
from clonetk.records import spreadsheet
from clonetk.records.spreadsheet import one_line
from clonetk.report.tables.grid import Cell, Column, Grid, Numeric

_GAP = "  "
_WRAP_AT = 60
_SPREADS = {"sd": "deviation", "se": "error", "low": "low", "high": "high"}
_OVER_RUNS = {"ci_low": "ci_low", "ci_high": "ci_high"}

_LONG_TEXT = 40
_LATEX_SPECIAL = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "[": "{[}",  # After `\\`, these two would be read as its arguments.
    "*": "{*}",
    "±": r"$\pm$",
    "²": "$^2$",
    "Δ": r"$\Delta$",
    "δ": r"$\delta$",
}
# What pdfLaTeX can set without a package.
_LATIN = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿāăćčďēěğīłńňōőœřśşšťūůűźżž"
_SETTABLE = f"{_LATIN}{_LATIN.upper()}ß‘’“”–—…£€§°¿¡"


def as_terminal(grid: Grid, width: int | None = None) -> str:
    """Aligned text. Columns beyond `width` go on below, so that no number is ever cut."""
    cells = [list(map(_terminal_lines, row, grid.columns)) for row in grid.rows]
    widths = [
        max(map(cell_len, [column.part, *(line for row in cells for line in row[place])]))
        for place, column in enumerate(grid.columns)
    ]
    spans = grid.headings()
    is_text = list(map(grid.is_text, range(len(grid.columns))))
    is_flush_left = list(map(grid.is_flush_left, range(len(grid.columns))))

    def room(span: list[int]) -> int:
        return sum(widths[place] for place in span) + len(_GAP) * (len(span) - 1)

    def padded(text: str, place: int, size: int) -> str:
        padding = " " * (size - cell_len(text))
        return text + padding if is_flush_left[place] else padding + text

    def panel(chosen: list[list[int]]) -> Iterator[str]:
        places = [place for span in chosen for place in span]
        titles = [(grid.columns[span[0]].title, span) for span in chosen]
        yield _GAP.join(
            title.center(room(span)) if span[1:] else padded(title, span[0], room(span))
            for title, span in titles
        )
        if any(grid.columns[place].part for place in places):
            yield _GAP.join(padded(grid.columns[at].part, at, widths[at]) for at in places)
        yield _GAP.join("─" * room(span) for span in chosen)
        for row in cells:
            for texts in zip_longest(*(row[place] for place in places), fillvalue=""):
                pairs = zip(texts, places, strict=True)
                yield _GAP.join(padded(text, place, widths[place]) for text, place in pairs)

    for span in spans:
        widths[span[0]] += max(cell_len(grid.columns[span[0]].title) - room(span), 0)
    labels, panels = spans[: grid.labels], [list[list[int]]()]
    for span in spans[grid.labels :]:
        needed = sum(room(each) + len(_GAP) for each in [*labels, *panels[-1]]) + room(span)
        if width and panels[-1] and needed > width and not is_text[span[0]]:
            panels.append([])
        panels[-1].append(span)
    blocks = ["\n".join(line.rstrip() for line in panel(labels + rest)) for rest in panels]
    if grid.notes:
        notes = one_line(" ".join(grid.notes))
        blocks.append(textwrap.fill(notes, min(width or 100, 100), break_on_hyphens=False))
    return "\n\n".join(blocks) + "\n"


def _terminal_lines(cell: Cell, column: Column) -> list[str]:
    if isinstance(cell, str) and not column.align:
        return textwrap.wrap(cell, _WRAP_AT, break_on_hyphens=False) or [""]
    return ["–" if cell is None else str(cell)]


def as_markdown(grid: Grid) -> str:
    def written(cell: Cell) -> str:
        if isinstance(cell, Numeric):
            return f"**{cell}**" if cell.best else str(cell)
        return "–" if cell is None else _markdown_escaped(cell)

    rows = [
        [_markdown_escaped(f"{column.title} {column.part}".strip()) for column in grid.columns],
        ["---" if grid.is_flush_left(place) else "---:" for place in range(len(grid.columns))],
        *(list(map(written, row)) for row in grid.rows),
    ]
    text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{text}\n{_markdown_escaped(one_line(' '.join(grid.notes)))}\n" if grid.notes else text


def _markdown_escaped(text: str) -> str:
    return re.sub(r"[\\|*`\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def as_csv(grid: Grid) -> str:
    """Figures in full, with deviations and intervals in columns of their own."""
    columns: list[list[spreadsheet.Cell]] = []
    # Intervals over runs come last, so that scripts which count columns find the others.
    last: list[list[spreadsheet.Cell]] = []
    for place, column in enumerate(grid.columns):
        cells = [row[place] for row in grid.rows]
        columns.append([column.name, *(c.value if isinstance(c, Numeric) else c for c in cells)])
        columns += _spread_columns(column, cells, _SPREADS)
        last += _spread_columns(column, cells, _OVER_RUNS)
    for note in grid.notes:
        log.info("%s", note)
    text = spreadsheet.to_csv(zip(*columns, *last, strict=True))
    return text if text.isascii() else f"\ufeff{text}"  # Excel needs the mark to read UTF-8.


def _spread_columns(
    column: Column, cells: list[Cell], spreads: dict[str, str]
) -> Iterator[list[spreadsheet.Cell]]:
    for suffix, spread in spreads.items():
        values = [getattr(cell, spread, None) for cell in cells]
        if any(value is not None for value in values):
            yield [f"{column.name}_{suffix}", *values]


def as_latex(grid: Grid) -> str:
    """A `tabular` to `\\input`. The notes, for the caption, go above it as comments."""
    spans, columns = grid.headings(), grid.columns
    shapes = "".join(_latex_column(grid, place) for place in range(len(columns)))
    titles = [_multicolumn(len(span), _latex_escaped(columns[span[0]].title)) for span in spans]
    lines = [f"% {one_line(note)}" for note in grid.notes]
    lines += [rf"\begin{{tabular}}{{{shapes}}}", r"\hline", _latex_row(titles)]
    if any(column.part for column in columns):
        lines.append(_latex_row([_latex_escaped(column.part) for column in columns]))
    lines.append(r"\hline")
    lines += [
        _latex_row([_latex_cells([row[at] for at in span]) for span in spans]) for row in grid.rows
    ]
    text = "\n".join([*lines, r"\hline", r"\end{tabular}", ""])
    if foreign := re.search(r"\\Umathcode (.*?)\\else", text):
        log.warning(
            "Text such as %s needs XeLaTeX or LuaLaTeX and a font that has it; pdfLaTeX shows (?).",
            excerpt(foreign[1]),
        )
    return text


def _latex_escaped(text: str) -> str:
    """Text that LaTeX sets as it is written."""
    pieces = []
    for foreign, run in groupby(unicodedata.normalize("NFC", text), _needs_unicode):
        piece = "".join(run)
        if foreign:
            pieces.append(rf"\ifdefined\Umathcode {piece}\else(?)\fi{{}}")
        else:
            piece = "".join(_LATEX_SPECIAL.get(character, character) for character in piece)
            pieces.append(re.sub(r"([-',])(?=\1)", r"\1{}", piece))
    return "".join(pieces)


def _needs_unicode(character: str) -> bool:
    return not (character.isascii() or character in _LATEX_SPECIAL or character in _SETTABLE)


def _latex_column(grid: Grid, place: int) -> str:
    if not grid.is_flush_left(place):
        return "r"
    if grid.columns[place].align:
        return "l"
    longest = [max(len(str(row[at])) for row in grid.rows) for at in range(len(grid.columns))]
    if longest[place] <= _LONG_TEXT:
        return "l"
    return rf"p{{{0.5 / sum(size > _LONG_TEXT for size in longest):.2f}\linewidth}}"


def _latex_cells(cells: list[Cell]) -> str:
    """The cells under one heading. A number that is in all of them is written once."""
    if isinstance(cells[0], Numeric) and all(cell is cells[0] for cell in cells):
        return _multicolumn(len(cells), _latex_cell(cells[0]))
    return " & ".join(map(_latex_cell, cells))


def _latex_cell(cell: Cell) -> str:
    if not isinstance(cell, Numeric):
        return "--" if cell is None else _latex_escaped(cell)
    text = _latex_escaped(str(cell)).replace("-", "$-$")
    return rf"\textbf{{{text}}}" if cell.best else text


def _multicolumn(columns: int, text: str) -> str:
    return rf"\multicolumn{{{columns}}}{{c}}{{{text}}}" if columns > 1 else text


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
