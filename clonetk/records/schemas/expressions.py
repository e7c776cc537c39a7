"""Expressions, their measures and verdicts, their occurrences, and translations of those."""

from typing import TypedDict

from clonetk.records.fields import Name, Number, Text

COMPARISON_GROUPS = ("an", "vn", "random", "matched")


class ExpressionRecord(TypedDict, total=False):
    """A user's own list may hold anything under these names, so only `expression` is checked."""

    id: object
    expression: Text
    group: str | None
    # From `mine-nice`, which also writes a field for each other ranking signal.
    rank: int
    ranking: str
    score: float | None
    type: str
    count: int
    forms: list[str]
    form_counts: list[int]
    distance: float | None
    category: str | None
    example: str
    index: str
    signature: str
    # From `tally`.
    accepted: bool | None
    votes: int
    judges: int
    kappa: float | None
    comments: list[str]
    tally_signature: str
    unsure: int
    added: bool
    corrections: list[str]
    original_expression: str


class MeasureRecord(ExpressionRecord, total=False):
    naturalness: Number
    count_ratio: float | None
    match_ratio: float | None
    semantic_distance: float | None
    semantic_similarity: float | None
    semantic_excess: float | None
    semantic_sentences: float | None
    substitutions: list[str]
    substitution_counts: list[int]
    substituted_words: int
    measured_form: str | None
    matched_to: str
    matched_count: int
    mining_signature: str


class OccurrenceRecord(TypedDict, total=False):
    id: object
    expression: str
    expression_id: object
    sentence: Text
    span: list[int]
    source: str
    line: int
    fillers: list[str]
    signature: str


class TranslationRecord(OccurrenceRecord, total=False):
    language: Text
    translation: Text
    status: str
    cut_off: bool
    reply: str
    system: Name
    translation_signature: str
    # From `tally --keep-all`.
    ratings: list[int | None]
    comments: list[str]


class RatingRecord(TypedDict, total=False):
    """The ratings of one language's translations, or with `expression` of that one's."""

    language: str
    system: str | None
    expression: str | None
    score: Number
    n: int
    rated_0: Number
    rated_1: Number
    rated_2: Number
    blank: int
    cut_off: int
    unsure: int
    expressions: int
    imperfect: int
    kappa: Number
    signature: str
