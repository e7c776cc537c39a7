"""SemEval-2022 Task 2, Subtask A (Tayyar Madabushi et al.), in which the label 0 is idiomatic."""

from collections.abc import Iterable, Iterator, Sequence

from clonetk.core import fold, log
from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.labels import FIGURATIVE, LITERAL, FormatLabel, label_key
from clonetk.records import Row

_USAGES = {"0": FIGURATIVE, "1": LITERAL}


def has_columns(fields: Sequence[str], reading: Reading) -> bool:
    names = set(map(fold, fields))
    is_example = "figurative_uses" in names
    others = names & {"dataid", "setting", "previous", "next"}
    return {"mwe", "target"} <= names and len(others) >= 2 and not is_example


def convert(rows: Iterable[Row], reading: Reading) -> Iterator[Row]:
    """`Target` is the sentence, unless another column is."""
    has_labels = False
    for row in rows:
        names = {fold(field): field for field in row}
        roles = reading.columns.among(row)
        if "sentence" not in roles and reading.columns.sentence is None:
            row["sentence"] = row.pop(names["target"])
        if "label" in names and roles.get("label") == names["label"]:
            written = str(row[names["label"]])
            if usage := _USAGES.get(label_key(written)):
                row[names["label"]] = FormatLabel(usage, written)
                has_labels = True
        yield row
    if has_labels:
        log.info("In SemEval-2022 the label 0 is idiomatic, unless --figurative names another.")
