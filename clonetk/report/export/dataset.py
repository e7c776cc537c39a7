"""Examples as a folder that Hugging Face `datasets` loads: Parquet for each split, and a card."""

import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from clonetk.core import VERSION, UsageError, counted, excerpt, log, printable
from clonetk.core.json_text import dumps
from clonetk.core.outputs import Output, card_name, is_remembered, remember
from clonetk.idioms.sets import checked_examples, kept_leaks, missing_examples, split_sizes
from clonetk.records import SPLITS, require
from clonetk.records.schemas.examples import LITERAL, ExampleRecord, usage_of

_HUB_SPLITS = {"train": "train", "dev": "validation", "test": "test"}

_IDIOMS_SHOWN = 20
_LEAKS = "with `kept_leak` will flatter scores, unless left out."
_FIELDS = {
    "id": "The example's id in its source.",
    "task": "The idiom.",
    "split": "`train`, `dev` or `test`.",
    "sentence": "The text.",
    "span": "The idiom's `[start, end)` in the sentence, in code points.",
    "target": "The text of the span.",
    "input": "The sentence with `<mask>` for the span.",
    "usage": "`figurative` or `literal`; null if the source does not say.",
    "label_predicted": "True if `usage` is only a model's prediction. These are all in `train`.",
    "kept_leak": "Why the example gives an answer away: its `answer` or its `sentence` recurs.",
    "figurative_probability": "A model's estimate that the use is figurative.",
    "mwe_category": "The expression's category in the tagged file that it came from.",
    "gaps": "The stretches of the span that are not words of the expression.",
    "sentence_id": "The sentence's id or number in that file.",
    "figurative_uses": "How often the source uses the idiom figuratively.",
    "literal_uses": "How often the source uses it literally.",
    "set_size": "How many examples were written together with this one.",
    "set_id": "A hash of those examples.",
}


def write_dataset(records: Iterable[Mapping[str, Any]], out: Path, force: bool) -> None:
    """Replace an earlier export in `out`. With `force`, a card that the user edited is kept."""
    if out.exists() and not out.is_dir():
        raise UsageError("--out names a file, and a data set is a folder", "", str(out))
    card = out / (card_name(out, is_remembered) if force else "README.md")
    paths = {split: out / "data" / f"{name}.parquet" for split, name in _HUB_SPLITS.items()}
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
    return contents | {"card": _card(examples, splits, table.column_names, leaks).encode()}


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


def _card(
    examples: Sequence[ExampleRecord], splits: Sequence[str], fields: Sequence[str], leaks: int
) -> str:
    """The README, whose YAML tells `datasets` which file holds each split.

    Users' text stands only in code blocks, where neither Markdown nor HTML is read.
    """
    idioms = Counter(example["task"] for example in examples)
    commonest = (f"{count:>6}  {idiom}" for idiom, count in idioms.most_common(_IDIOMS_SHOWN))
    described = (f"| `{field}` | {_FIELDS[field]} |" for field in fields if field in _FIELDS)
    parts = [
        _metadata(splits),
        "# Idioms in context",
        f"{counted(len(examples), 'example')} of {counted(len(idioms), 'idiom')}, each a sentence "
        f"with the idiom's place in it. Written by clonetk {VERSION}.",
        '```python\nfrom datasets import load_dataset\n\ndata = load_dataset("THIS/FOLDER")\n```',
        "## Splits",
        _split_table(examples, splits),
        *([f"{counted(leaks, 'example')} {_LEAKS}"] if leaks else []),
        "## Fields",
        "\n".join(["| field | meaning |", "| --- | --- |", *described]),
    ]
    if others := [field for field in fields if field not in _FIELDS]:
        parts += ["Other fields:", _code_block(others)]
    parts += [
        "## Commonest idioms",
        _code_block(commonest),
        "## Source and licence",
        "clonetk does not know where the sentences come from. Before sharing this folder, name "
        "their source, its authors and its licence here.",
    ]
    return "\n\n".join(parts) + "\n"


def _metadata(splits: Sequence[str]) -> str:
    lines = ["task_categories:", "- fill-mask", "tags:", "- clonetk", "- idioms"]
    lines += ["configs:", "- config_name: default", "  data_files:"]
    for split in splits:
        lines += [
            f"  - split: {_HUB_SPLITS[split]}",
            f"    path: data/{_HUB_SPLITS[split]}.parquet",
        ]
    return "\n".join(["---", *lines, "---"])


def _split_table(examples: Sequence[ExampleRecord], splits: Sequence[str]) -> str:
    lines = ["| split | examples | of them literal | idioms |", "| --- | --- | --- | --- |"]
    for split in splits:
        rows = [example for example in examples if example["split"] == split]
        literal = sum(usage_of(row) == LITERAL for row in rows)
        idioms = len({row["task"] for row in rows})
        lines.append(f"| {_HUB_SPLITS[split]} | {len(rows):,} | {literal:,} | {idioms:,} |")
    return "\n".join(lines)


def _code_block(lines: Iterable[str]) -> str:
    """An indented block, which no text on one line can close."""
    return "\n".join(f"    {printable(' '.join(line.splitlines()))}" for line in lines)
