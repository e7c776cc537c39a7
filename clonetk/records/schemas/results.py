"""What a run predicts, and the measures that are taken of it."""

from typing import TypedDict

from clonetk.records.fields import Answer, Count, Label, Name, Number, NumberLabel, Text

SETTING_PREFIX = "setting_"
"""Each setting of a run is a field of its own, such as `setting_lr`."""


class _RunLabels(TypedDict, total=False):
    """What a prediction says about the run that made it. Scores repeat these.

    `setup`, such as "flan-t5-small er memory=50 beams=5", and `changed_settings`, such as
    "beams=5", are for people. They list only the settings that were not at their defaults.
    """

    run: Label
    setup: Label
    changed_settings: Name
    model: Label
    strategy: Label
    memory: NumberLabel
    seed: NumberLabel


class RunFields(_RunLabels, total=False):
    total_steps: Count
    held_out: Count


class DataFields(TypedDict, total=False):
    """What a run was taught and tested on.

    `train_data` and `test_data` come from `data_digest`. `missing_examples` counts the examples
    that the stream lacked, and is 0 if it was whole. `task_order` is a digest of the tasks' order.
    """

    stream_seed: NumberLabel
    task_order: Name
    tasks_per_group: NumberLabel
    missing_examples: Count
    leaks: Count  # Examples that leak an answer, and that --keep-leaks kept.
    train_data: Name
    test_data: Name


class TaskFields(TypedDict, total=False):
    """Only a measure that computes with one of these counts checks it; the others pass it on.

    `task_start` and `task_end` are the steps at the end of the batches that hold the task's first
    and last training examples, or in a grouped stream its group's.
    """

    task: Name
    task_position: Label
    task_size: Label
    task_start: Label
    task_end: Label
    figurative_uses: Label
    literal_uses: Label


class _ResultLabels(_RunLabels, DataFields, TaskFields, total=False):
    stream: Label
    split: Label
    best_epoch: int
    train_seconds: float
    signature: str
    run_signature: str


class ResultFields(RunFields, _ResultLabels, total=False):
    step: Count


class SummaryFields(_ResultLabels, total=False):
    """What scores, forgetting and factors repeat. Another system's step may be half an epoch."""

    total_steps: Label
    held_out: Label
    step: Label
    case_sensitive: bool
    metric: str
    usage: object  # "figurative" or "literal", if the run had literal uses.
    scored_by: Name  # The fields, besides `task` and `step`, whose values chose the examples.
    file: object  # Where the predictions were, if no label tells their run from another.


class PredictionRecord(ResultFields, total=False):
    id: object
    sentence: str | None
    span: list[int] | None
    input: str | None
    target: Text
    other_targets: list[str]  # Scoring puts here the rest of a `target` that is a list.
    references: list[str]
    prediction: Answer
    predicted_task: str
    correct: bool
    idiom_correct: bool
    fits: bool
    fit_score: float
    alternatives: list[str]
    alternative_scores: list[float | None]
    reply: str
    status: str
    cut_off: bool
    set_size: object
    set_id: object


class LogRecord(ResultFields, total=False):
    """One update of `train --log`. `task` is that of the batch's last example."""

    loss: Number


class ScoreRecord(SummaryFields, total=False):
    n: Number
    accuracy: Number
    accuracy_low: float
    accuracy_high: float
    idiom_accuracy: float
    any_reference_accuracy: float
    recall_at_5: float | None
    mrr: float | None
    cut_off: int
    refused: int
    phrase_bleu: float
    phrase_corpus_bleu: float
    phrase_rouge: float
    total_bleu: float | None
    total_rouge: float | None


class ForgettingRecord(SummaryFields, total=False):
    tasks: int
    groups: int
    full_checkpoints: int
    forgetting: Number
    forgetting_se: float | None
    forgetting_as_printed: float | None
    backward_transfer: float | None
    backward_transfer_se: float | None
    counts_untaught: bool  # Whether a task's best accuracy may be from before it was taught.
    anytime_accuracy: float | None


class FactorRecord(SummaryFields, total=False):
    factor: Name
    coefficient: Number
    standard_error: Number
    standardised: Number
    standardised_error: Number
    p_value: float | None
    intercept: float | None
    r_squared: float | None
    adjusted_r_squared: float | None
    tasks: int


class AttentionShares(TypedDict, total=False):
    decoder_context: Number
    decoder_phrase: Number
    cross_context: Number
    cross_mask: Number
    decoder_left_out: Number
    cross_left_out: Number


class AttentionMapRecord(PredictionRecord, AttentionShares, total=False):
    top_words: list[str]
    source_words: list[str]
    output_words: list[str]
    cross_attention: list[list[float]]


class AttentionSummaryRecord(ResultFields, AttentionShares, total=False):
    generation: str
    usage: str
    n: int


RUN_FIELDS = tuple(RunFields.__annotations__)
DATA_FIELDS = tuple(DataFields.__annotations__)
TASK_FIELDS = tuple(TaskFields.__annotations__)
SUMMARIES = (ScoreRecord, ForgettingRecord, FactorRecord)
"""The kinds of record that sum up a run's predictions."""
_FIELDS = {field for schema in (AttentionMapRecord, *SUMMARIES) for field in schema.__annotations__}


def is_own_field(field: str) -> bool:
    """Whether a field is the user's own, and so may describe a run. A timing never does."""
    return field not in _FIELDS and not field.endswith("seconds")
