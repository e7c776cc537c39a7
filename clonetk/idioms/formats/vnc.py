"""VNC-Tokens (Cook, Fazly and Stevenson 2008): a label, verb_noun, and a place in the BNC."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from clonetk.core import DataError, UsageError, excerpt, track
from clonetk.core.files import Input
from clonetk.idioms.settings import DatasetOptions
from clonetk.records import Row, reject

_ROW = re.compile(
    r"[\s\ufeff]*+([ILQ])[\s,;]++([\w'-]++)[\s,;]++(?:\w/\w\w/)?(\w{3})[\s,;]++(\d[\w.]*+)[\s,;]*+",
    re.IGNORECASE,
)
# Where the documents are, below the folders that the corpus unpacks into.
_TEXTS = ("", "Texts", "download/Texts", "2554/download/Texts")


def recognises(source: Input, options: DatasetOptions) -> bool:
    return any(map(_ROW.fullmatch, source.preview().split("\n", 5)[:5]))


def read(source: Input, options: DatasetOptions) -> Iterator[Row]:
    if options.bnc is None:
        cause = "VNC-Tokens holds no sentences, only their places in the British National Corpus"
        raise UsageError(cause, "Name your copy of it with --bnc DIR.", source.name)
    if not (bnc := Path(options.bnc)).is_dir():
        raise DataError("this is not a folder", "--bnc names the BNC's.", str(bnc))
    rows = []
    wanted = defaultdict(set)
    for number, line in enumerate(source.lines(), 1):
        if match := _ROW.fullmatch(line):
            rows.append((number, match))
            wanted[match[3].upper()].add(match[4])
        elif line.strip(" \t,;"):
            fix = "A VNC-Tokens row looks like: I blow_top K/K2/K2D 3383."
            error = DataError(f"{excerpt(line)} cannot be read", fix, source.where(number))
            reject(options.bad, error, line)
    # Rows come idiom by idiom, so each document is searched once for all that point into it.
    found = {
        document: _sentences(bnc, document, numbers)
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


def _sentences(bnc: Path, document: str, numbers: set[str]) -> dict[str, str] | None:
    from clonetk.corpus.formats.bnc import bnc_sentences

    for texts in _TEXTS:
        for ending in (".xml", ".xml.gz", ".xml.bz2", ".xml.xz"):
            path = bnc / texts / document[0] / document[:2] / f"{document}{ending}"
            if path.is_file():
                return {place: text for place, text in bnc_sentences(path) if place in numbers}
    return None
