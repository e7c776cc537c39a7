"""Examples as a folder that Hugging Face `datasets` loads: Parquet for each split, and a card."""

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from clonetk.core import UsageError, counted, excerpt, log
from clonetk.core.json_text import dumps
from clonetk.core.outputs import Output, card_name, is_remembered, remember
from clonetk.idioms.examples import checked_examples, split_sizes
from clonetk.idioms.sets import kept_leaks, missing_examples
from clonetk.records import SPLITS, require
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.report.export.dataset_card import HUB_SPLITS, dataset_card


def write_dataset(records: Iterable[Mapping[str, Any]], out: Path, force: bool) -> None:
    """Replace an earlier export in `out`. With `force`, a card that the user edited is kept."""
    if out.exists() and not out.is_dir():
        raise UsageError("--out names a file, and a data set is a folder", "", str(out))
    card = out / (card_name(out, is_remembered) if force else "README.md")
    paths = {split: out / "data" / f"{name}.parquet" for split, name in HUB_SPLITS.items()}
    with ExitStack() as stack:
        outputs = {
            part: stack.enter_context(Output(path, is_remembered, force))
            for part, path in (paths | {"card": card}).items()
        }
        examples = checked_examples(records)
        contents = _contents(examples)
        for content in contents.values():
            remember(content)
        for output in outputs.values():
            output.check()
        # All of the earlier export goes first, so that a kill never leaves splits of two sets.
        for output in reversed(outputs.values()):
            output.path.unlink(missing_ok=True)
        for part, content in contents.items():
            outputs[part].write(content)
    log.info("Wrote %s to %s: %s.", counted(len(examples), "example"), out, split_sizes(examples))


def _contents(examples: Sequence[ExampleRecord]) -> dict[str, bytes]:
    """The file of each split that has examples, and then the card."""
    import pyarrow.compute
    import pyarrow.parquet

    for example in examples:
        require(example, ("sentence", "span"), ExampleRecord)
    missing_examples(examples)
    leaks = kept_leaks(examples)
    # One table for all splits, since `datasets` needs the same types in each.
    table = _table(examples)
    splits = [split for split in SPLITS if any(e["split"] == split for e in examples)]
    contents = {}
    for split in splits:
        file = io.BytesIO()
        rows = table.filter(pyarrow.compute.equal(table["split"], split))
        pyarrow.parquet.write_table(rows, file)
        contents[split] = file.getvalue()
    return contents | {"card": dataset_card(examples, splits, table.column_names, leaks).encode()}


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
