"""Examples as a folder that Hugging Face `datasets` loads: Parquet for each split, and a card."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from clonetk.core import UsageError, counted, excerpt, log
from clonetk.core.json_text import dumps
from clonetk.idioms.examples import checked_examples, split_sizes
from clonetk.idioms.sets import missing_examples, warn_of_leaks
from clonetk.records import SPLITS, require
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.report.export.dataset_card import HUB_SPLITS, dataset_card


def write_dataset(records: Iterable[Mapping[str, Any]], out: Path) -> None:
    """`out` is a new or an empty folder. A failure leaves it as it was."""
    import pyarrow.compute
    import pyarrow.parquet

    examples = checked_examples(records)
    for example in examples:
        require(example, ("sentence", "span"), ExampleRecord)
    missing_examples(examples)
    training = (example for example in examples if example["split"] == "train")
    warn_of_leaks(training, [example for example in examples if example["split"] != "train"])
    # One table for all splits, since `datasets` needs the same types in each.
    table = _table(examples)
    splits = [split for split in SPLITS if any(e["split"] == split for e in examples)]
    is_new = not out.exists()
    require_empty(out)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as staging:
            data, card = Path(staging, "data"), Path(staging, "README.md")
            data.mkdir()
            for split in splits:
                rows = table.filter(pyarrow.compute.equal(table["split"], split))
                with open(data / f"{HUB_SPLITS[split]}.parquet", "wb") as file:
                    pyarrow.parquet.write_table(rows, file)
            card.write_bytes(dataset_card(examples, splits, table.column_names).encode())
            for path in (data, card):
                os.rename(path, out / path.name)
    except BaseException:
        if is_new:
            with suppress(OSError):
                out.rmdir()
        raise
    written = counted(len(examples), "example")
    log.info("Wrote %s to %s: %s.", written, out, split_sizes(examples))


def require_empty(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        cause = "this exists already, and is not an empty folder"
        raise UsageError(cause, "Remove it, or give another --out.", str(folder))


def _table(examples: Sequence[Mapping[str, Any]]) -> Any:
    import pyarrow

    columns = {}
    for field in dict.fromkeys(field for example in examples for field in example):
        values = [example.get(field) for example in examples]
        with suppress(pyarrow.ArrowException, OverflowError):
            column = pyarrow.array(values)
            # Objects would each gain the keys of all the others.
            if "struct" not in str(column.type):
                columns[field] = column
        if field not in columns:
            log.warning("%s has mixed types or objects, so it is written as text.", excerpt(field))
            columns[field] = pyarrow.array(map(_as_text, values), pyarrow.string())
    return pyarrow.table(columns)


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str | None) else dumps(value, 0, default=str).decode()
