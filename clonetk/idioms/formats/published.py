"""Published data sets with a layout of their own: MAGPIE, SemEval's two, and VNC-Tokens."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from clonetk.core import DataError, UsageError, excerpt, fold, log, track
from clonetk.core.files import Input
from clonetk.idioms.labels import FormatLabel, label_key
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.splits import split_in_name
from clonetk.records import Row, reject
from clonetk.records.fields import Span, whole_number
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL

# MAGPIE (Haagsma, Bos and Nissim 2020). Its rows pass as they are, and `mask` knows each by the
# list in its `context`.


def magpie_sentence(context: list[Any]) -> Any:
    """A use's sentence is in the middle of `context`."""
    if len(context) % 2 == 0:
        cause = f"the context has {len(context)} sentences, so none is the middle one"
        raise DataError(cause, "MAGPIE gives five.")
    return context[len(context) // 2]


def magpie_span(offsets: Any) -> Span:
    """There is a pair of offsets a word. The span runs from the least to the greatest."""
    try:
        ends = [
            offset if type(offset) is int else whole_number(offset)
            for start, end in offsets
            for offset in (start, end)
        ]
    except (TypeError, ValueError):
        cause = f"the offsets {excerpt(offsets)} are not pairs of numbers"
        raise DataError(cause, "Write them as [[start, end], ...].") from None
    return min(ends), max(ends)


def magpie_label(label: object) -> object:
    """MAGPIE's "f" spelled out, since in anyone else's data it may well mean figurative."""
    return "false extraction" if label in ("f", "F") else label


# SemEval-2013 Task 5b: id, idiom, label and a passage with the idiom in <b>…</b>, between tabs.

_BOLD = re.compile("</?b>", re.IGNORECASE)
_AS_SPREADSHEETS_QUOTE = re.compile(r'"[^"]*+(?:""[^"]*+)++"')


def is_semeval_2013(source: Input, options: DatasetOptions) -> bool:
    """Most rows must be marked: a user's own table may hold a stray <b> as plain text."""
    lines = source.preview().split("\n", 20)[:20]
    rows = [cells for line in lines if len(cells := line.rstrip().split("\t")) == 4]
    marked = sum("</b>" in cells[3].lower() for cells in rows)
    return marked > 0 and 2 * marked >= len(rows)


def read_semeval_2013(source: Input, options: DatasetOptions) -> Iterator[Row]:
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
            yield Row({**_semeval_2013_fields(line), "split": split}, source.name, number)
        except DataError as error:
            reject(options.bad, DataError(error.cause, error.fix, source.where(number)), line)


def _semeval_2013_fields(line: str) -> dict[str, object]:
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
    tags, pieces = [tag.lower() for tag in _BOLD.findall(passage)], _BOLD.split(passage)
    if not tags or tags != ["<b>", "</b>"] * (len(tags) // 2):
        raise DataError("the idiom is not marked with <b> and </b>", "Mend the passage.")
    sentence = "".join(pieces)
    span = [len(pieces[0]), len(sentence) - len(pieces[-1])]
    return dict(zip(("id", "idiom", "label"), cells, strict=False), sentence=sentence, span=span)


# SemEval-2022 Task 2, Subtask A (Tayyar Madabushi et al.), in which the label 0 is idiomatic.

_SEMEVAL_2022_USAGES = {"0": FIGURATIVE, "1": LITERAL}


def is_semeval_2022(fields: Sequence[str], options: DatasetOptions) -> bool:
    names = set(map(fold, fields))
    is_example = "figurative_uses" in names
    others = names & {"dataid", "setting", "previous", "next"}
    return {"mwe", "target"} <= names and len(others) >= 2 and not is_example


def convert_semeval_2022(rows: Iterable[Row], options: DatasetOptions) -> Iterator[Row]:
    """`Target` is the sentence, unless another column is."""
    has_labels = False
    for row in rows:
        names = {fold(field): field for field in row}
        roles = options.columns.among(row)
        if "sentence" not in roles and options.columns.sentence is None:
            row["sentence"] = row.pop(names["target"])
        if "label" in names and roles.get("label") == names["label"]:
            written = str(row[names["label"]])
            if usage := _SEMEVAL_2022_USAGES.get(label_key(written)):
                row[names["label"]] = FormatLabel(usage, written)
                has_labels = True
        yield row
    if has_labels:
        log.info("In SemEval-2022 the label 0 is idiomatic, unless --figurative names another.")


# VNC-Tokens (Cook, Fazly and Stevenson 2008): a label, verb_noun, and a place in the BNC.

_VNC_ROW = re.compile(
    r"[\s\ufeff]*+([ILQ])[\s,;]++([\w'-]++)[\s,;]++(?:\w/\w\w/)?(\w{3})[\s,;]++(\d[\w.]*+)[\s,;]*+",
    re.IGNORECASE,
)
# Where the documents are, below the folders that the corpus unpacks into.
_BNC_FOLDERS = ("", "Texts", "download/Texts", "2554/download/Texts")


def is_vnc(source: Input, options: DatasetOptions) -> bool:
    return any(map(_VNC_ROW.fullmatch, source.preview().split("\n", 5)[:5]))


def read_vnc(source: Input, options: DatasetOptions) -> Iterator[Row]:
    if options.bnc is None:
        cause = "VNC-Tokens holds no sentences, only their places in the British National Corpus"
        raise UsageError(cause, "Name your copy of it with --bnc DIR.", source.name)
    if not (bnc := Path(options.bnc)).is_dir():
        raise DataError("this is not a folder", "--bnc names the BNC's.", str(bnc))
    rows = []
    wanted = defaultdict(set)
    for number, line in enumerate(source.lines(), 1):
        if match := _VNC_ROW.fullmatch(line):
            rows.append((number, match))
            wanted[match[3].upper()].add(match[4])
        elif line.strip(" \t,;"):
            fix = "A VNC-Tokens row looks like: I blow_top K/K2/K2D 3383."
            error = DataError(f"{excerpt(line)} cannot be read", fix, source.where(number))
            reject(options.bad, error, line)
    # Rows come idiom by idiom, so each document is searched once for all that point into it.
    found = {
        document: _bnc_sentences(bnc, document, numbers)
        for document, numbers in track(wanted.items(), "Reading the BNC")
    }
    for number, match in rows:
        label, idiom, document, place = match[1], match[2], match[3].upper(), match[4]
        sentences = found[document]
        if sentences is None:
            cause = f"there is no {document[0]}/{document[:2]}/{document}.xml in {bnc}"
            fix = "--bnc names the folder that holds Texts."
        elif place not in sentences:
            cause = f"the BNC's document {document} has no sentence {place}"
            fix = "The published list has a few such rows."
        else:
            fields = {"idiom": idiom, "label": label, "sentence": sentences[place]}
            yield Row({**fields, "source": f"{document}:{place}"}, source.name, number)
            continue
        reject(options.bad, DataError(cause, fix, source.where(number)), match[0])


def _bnc_sentences(bnc: Path, document: str, numbers: set[str]) -> dict[str, str] | None:
    from clonetk.corpus.formats.bnc import bnc_sentences

    for texts in _BNC_FOLDERS:
        for ending in (".xml", ".xml.gz", ".xml.bz2", ".xml.xz"):
            path = bnc / texts / document[0] / document[:2] / f"{document}{ending}"
            if path.is_file():
                return {place: text for place, text in bnc_sentences(path) if place in numbers}
    return None
