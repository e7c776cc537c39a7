"""Expressions, their measures and verdicts, their occurrences, and translations of those."""

from typing import TypedDict

from clonetk.records.fields import Name, Number, Text

# MERGED expressions:
# Expressions, their measures and verdicts, their occurrences, and translations of those.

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


# MERGED association:
# Expressions with their frequency and association in a corpus, or in one part of it.


class AssociationRecord(ExpressionRecord, total=False):
    per_million: Number
    documents: Number
    corpus_words: Number
    mi: Number
    t_score: Number
    log_likelihood: Number
    log_dice: Number
    delta_p_left: Number
    delta_p_right: Number
    # With `--by`.
    subcorpus: Name
    keyness: Number
    log_ratio: Number
    mining_signature: str


ASSOCIATION_MEASURES = (
    "mi",
    "t_score",
    "log_likelihood",
    "log_dice",
    "delta_p_left",
    "delta_p_right",
)
ASSOCIATION_FIELDS = frozenset(
    AssociationRecord.__optional_keys__ - ExpressionRecord.__optional_keys__ - {"mining_signature"}
)
"""What `measure` adds beside `count`. All of it is true of one corpus only."""
