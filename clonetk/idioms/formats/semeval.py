"""SemEval-2013 Task 5b: id, idiom, label and a passage with the idiom in <b>…</b>, between tabs."""

import re
from collections.abc import Iterator

from clonetk.core import DataError, excerpt, log
from clonetk.core.files import Input
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.splits import split_in_name
from clonetk.records import Row, reject

_TAG = re.compile("</?b>", re.IGNORECASE)
_AS_SPREADSHEETS_QUOTE = re.compile(r'"[^"]*+(?:""[^"]*+)++"')


def recognises(source: Input, options: DatasetOptions) -> bool:
    """Most rows must be marked: a user's own table may hold a stray <b> as plain text."""
    lines = source.preview().split("\n", 20)[:20]
    rows = [cells for line in lines if len(cells := line.rstrip().split("\t")) == 4]
    marked = sum("</b>" in cells[3].lower() for cells in rows)
    return marked > 0 and 2 * marked >= len(rows)


def read(source: Input, options: DatasetOptions) -> Iterator[Row]:
    split, begun = split_in_name(source.name), False
    for number, line in enumerate(source.lines(), 1):
        if not line.strip():
            continue
        if not begun and "</b>" not in line.lower() and not line.lstrip()[0].isdigit():
            log.info("%s: passed over as a heading: %s.", source.where(number), excerpt(line))
            continue
        if not begun and split is None:
            log.warning("SemEval's split is in a file's name, and %s shows none.", source.name)
        begun = True
        try:
            yield Row({**_fields(line), "split": split}, source.name, number)
        except DataError as error:
            reject(options.bad, DataError(error.cause, error.fix, source.where(number)), line)


def _fields(line: str) -> dict[str, object]:
    cells = line.lstrip("\ufeff").rstrip().split("\t")
    if len(cells) != 4:
        fix = "A SemEval row is an id, an idiom, a label and a passage, with tabs between."
        raise DataError(f"the row has {len(cells)} cells, not 4", fix)
    passage = cells[3].strip()
    # The published files quote nothing, and a passage may open and close with a quotation mark.
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells[1:]):
        cells = [cell[1:-1] if cell.startswith('"') else cell for cell in cells]
        passage = cells[3].replace('""', '"').strip()
    elif _AS_SPREADSHEETS_QUOTE.fullmatch(passage):
        passage = passage[1:-1].replace('""', '"')
    tags, pieces = [tag.lower() for tag in _TAG.findall(passage)], _TAG.split(passage)
    if not tags or tags != ["<b>", "</b>"] * (len(tags) // 2):
        raise DataError("the idiom is not marked with <b> and </b>", "Mend the passage.")
    sentence = "".join(pieces)
    span = [len(pieces[0]), len(sentence) - len(pieces[-1])]
    return dict(zip(("id", "idiom", "label"), cells, strict=False), sentence=sentence, span=span)
