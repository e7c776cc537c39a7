"""Expressions, their measures and verdicts, their occurrences, and translations of those.

A command copies on every field of the expressions that it reads, unless the field's line here says
that it is `Dropped`.
"""

from collections.abc import Mapping
from enum import Flag, auto
from functools import cache
from typing import Annotated, Any, TypedDict, get_type_hints

from clonetk.records.fields import Name, Number, Text
from clonetk.records.rows import Record

COMPARISON_GROUPS = ("an", "vn", "random", "matched")
ASSOCIATION_MEASURES = (
    "mi",
    "t_score",
    "log_likelihood",
    "log_dice",
    "delta_p_left",
    "delta_p_right",
)


class Dropped(Flag):
    """When a field of an expression's record is not copied on."""

    BY_FIND = auto()
    """It is not repeated for each of the expression's occurrences."""
    BY_RECOUNT = auto()
    """It stops being true when the expression is counted in another text, or in another way."""
    BY_CORRECTION = auto()
    """It stops being true when judges correct the expression to other words."""
    ALWAYS = BY_FIND | BY_RECOUNT | BY_CORRECTION


Measured = Annotated[float | None, Dropped.ALWAYS]
"""A number that holds only for these words in this corpus."""


class ExpressionRecord(TypedDict, total=False):
    """A user's own list may hold anything under these names, so only `expression` is checked."""

    id: object
    expression: Text
    group: str | None
    # From `mine-nice`.
    rank: int
    ranking: Annotated[str, Dropped.BY_FIND | Dropped.BY_CORRECTION]
    score: Measured
    type: Annotated[str | None, Dropped.BY_CORRECTION]
    forms: Annotated[list[str], Dropped.BY_FIND | Dropped.BY_CORRECTION]
    form_counts: Annotated[list[int], Dropped.ALWAYS]
    category: Annotated[str | None, Dropped.BY_FIND | Dropped.BY_CORRECTION]
    example: Annotated[str, Dropped.ALWAYS]
    index: Annotated[str, Dropped.BY_FIND | Dropped.BY_RECOUNT]
    signature: str
    # Its ranking signals.
    count: Annotated[int, Dropped.ALWAYS]
    segmented_count: Annotated[int, Dropped.ALWAYS]
    pmi: Measured
    mdl_gain: Measured
    distance: Measured
    residual: Measured
    resistance: Measured
    opening: Measured
    closure: Measured
    left_nesting: Measured
    right_nesting: Measured
    dispersion: Measured
    standalone: Measured
    context_residual: Measured
    boundness: Measured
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
    # From `substitute` and `measure`, which write a `signature` of their own.
    mining_signature: Annotated[str, Dropped.BY_FIND]


class MeasureRecord(ExpressionRecord, total=False):
    """An expression with what `substitute` measures."""

    naturalness: Annotated[Number, Dropped.ALWAYS]
    count_ratio: Measured
    match_ratio: Measured
    semantic_distance: Measured
    semantic_similarity: Measured
    semantic_excess: Measured
    semantic_sentences: Measured
    substitutions: Annotated[list[str], Dropped.ALWAYS]
    substitution_counts: Annotated[list[int], Dropped.ALWAYS]
    substituted_words: Annotated[int, Dropped.ALWAYS]
    measured_form: Annotated[str | None, Dropped.BY_FIND | Dropped.BY_CORRECTION]
    matched_to: Annotated[str, Dropped.BY_CORRECTION]
    matched_count: Annotated[int, Dropped.ALWAYS]


class AssociationRecord(ExpressionRecord, total=False):
    """An expression with its frequency and association in a corpus, or in one part of it."""

    per_million: Annotated[Number, Dropped.ALWAYS]
    documents: Annotated[Number, Dropped.ALWAYS]
    corpus_words: Annotated[Number, Dropped.ALWAYS]
    mi: Annotated[Number, Dropped.ALWAYS]
    t_score: Annotated[Number, Dropped.ALWAYS]
    log_likelihood: Annotated[Number, Dropped.ALWAYS]
    log_dice: Annotated[Number, Dropped.ALWAYS]
    delta_p_left: Annotated[Number, Dropped.ALWAYS]
    delta_p_right: Annotated[Number, Dropped.ALWAYS]
    # With `--by`.
    subcorpus: Annotated[Name, Dropped.ALWAYS]
    keyness: Annotated[Number, Dropped.ALWAYS]
    log_ratio: Annotated[Number, Dropped.ALWAYS]
    corpus_documents: Annotated[Number, Dropped.ALWAYS]
    per_million_low: Annotated[Number, Dropped.ALWAYS]
    per_million_high: Annotated[Number, Dropped.ALWAYS]
    # With `--bin`.
    bin_start: Annotated[Number, Dropped.ALWAYS]
    bin_width: Annotated[Number, Dropped.ALWAYS]


ASSOCIATION_FIELDS = AssociationRecord.__optional_keys__ - ExpressionRecord.__optional_keys__
"""What `measure` adds beside `count`."""


class CollocateRecord(AssociationRecord, total=False):
    """A word near an expression. `count` and the measures are those of the two together."""

    expression_count: Annotated[Number, Dropped.ALWAYS]
    collocate: Annotated[Text, Dropped.ALWAYS]
    collocate_count: Annotated[Number, Dropped.ALWAYS]


class FillerRecord(AssociationRecord, total=False):
    """The same for what stands in one of a pattern's slots, which are numbered from 1."""

    expression_count: Annotated[Number, Dropped.ALWAYS]
    slot: Annotated[Number, Dropped.ALWAYS]
    filler: Annotated[Text, Dropped.ALWAYS]
    filler_count: Annotated[Number, Dropped.ALWAYS]


class OccurrenceRecord(TypedDict, total=False):
    id: object
    expression: str
    expression_id: object
    sentence: Text
    span: list[int]
    source: str
    line: int
    fillers: list[str]
    gaps: list[list[int]]
    """The stretches of the span that are not words of the expression."""
    before: list[str]
    after: list[str]
    example_score: float
    signature: str


class TaggedRecord(OccurrenceRecord, total=False):
    """An occurrence from `tag`."""

    probability: Number
    mwe_category: str


class SpanScoreRecord(TypedDict, total=False):
    """PARSEME's measures of one tagged file against another."""

    file: str
    mwe_precision: Number
    mwe_recall: Number
    mwe_f1: Number
    token_precision: Number
    token_recall: Number
    token_f1: Number
    unseen_precision: Number
    unseen_recall: Number
    unseen_f1: Number
    unseen_expressions: int
    gold_expressions: int
    predicted_expressions: int
    sentences: int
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


def without(record: Mapping[str, Any], dropped: Dropped) -> Record:
    """An expression's record, less the fields that are so `dropped`. Unknown fields stay."""
    names = _field_names(dropped)
    return {name: value for name, value in record.items() if name not in names}


@cache
def _field_names(dropped: Dropped) -> set[str]:
    return {
        name
        for schema in (MeasureRecord, CollocateRecord, FillerRecord)
        for name, hint in get_type_hints(schema, include_extras=True).items()
        for mark in getattr(hint, "__metadata__", ())
        if isinstance(mark, Dropped) and dropped in mark
    }
