"""Uses of idioms, from a data set to a stream."""

from typing import TypedDict

from clonetk.records.fields import Label, Text


class DataRecord(TypedDict, total=False):
    """A row of a data set. `mask` also takes other names and spellings for these."""

    id: object
    idiom: str
    sentence: str
    label: object
    span: object
    split: object


class ExampleRecord(TypedDict, total=False):
    """Commands read `sentence` and `span`; `input` is only for display."""

    id: object
    task: Text
    split: str
    sentence: Text
    span: list[int]
    target: str
    input: str
    figurative_uses: int
    literal_uses: int
    set_size: Label
    set_id: Label
    mwe_category: str | None
    gaps: list[list[int]]
    """From a tagged file: the stretches of the span that are not words of the expression."""
    sentence_id: object
    usage: str | None
    """From `mask --keep-literal`, and null if the row had no label. Only "literal" is literal."""
    label_predicted: bool
    """Whether the usage is only what `detect` predicted."""
    kept_leak: str
    """From `--keep-leaks`, on an example that gives away its "answer" or a held-out "sentence"."""


class StreamRecord(ExampleRecord, total=False):
    stream: Text
    stream_seed: Label
    stream_order: Label
    """Only where the tasks' order is not random. It keeps such runs apart from replicates."""
