"""The README of an exported data set. Its YAML tells `datasets` which file holds each split."""

from collections import Counter
from collections.abc import Iterable, Sequence

from clonetk.core import VERSION, counted, printable
from clonetk.idioms.examples import usage_of
from clonetk.idioms.labels import LITERAL
from clonetk.records.schemas.examples import ExampleRecord

HUB_SPLITS = {"train": "train", "dev": "validation", "test": "test"}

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


def dataset_card(
    examples: Sequence[ExampleRecord], splits: Sequence[str], fields: Sequence[str], leaks: int
) -> str:
    """Users' text stands only in code blocks, where neither Markdown nor HTML is read."""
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
        lines += [f"  - split: {HUB_SPLITS[split]}", f"    path: data/{HUB_SPLITS[split]}.parquet"]
    return "\n".join(["---", *lines, "---"])


def _split_table(examples: Sequence[ExampleRecord], splits: Sequence[str]) -> str:
    lines = ["| split | examples | of them literal | idioms |", "| --- | --- | --- | --- |"]
    for split in splits:
        rows = [example for example in examples if example["split"] == split]
        literal = sum(usage_of(row) == LITERAL for row in rows)
        idioms = len({row["task"] for row in rows})
        lines.append(f"| {HUB_SPLITS[split]} | {len(rows):,} | {literal:,} | {idioms:,} |")
    return "\n".join(lines)


def _code_block(lines: Iterable[str]) -> str:
    """An indented block, which no text on one line can close."""
    return "\n".join(f"    {printable(' '.join(line.splitlines()))}" for line in lines)
