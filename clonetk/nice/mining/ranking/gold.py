"""Measuring a ranking against a lexicon. Nothing here feeds the ranking."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from clonetk.nice.expressions import Expressions, lexicon_forms
from clonetk.records import Record
from clonetk.text.tokens import phrase_forms

_CUTS = (10, 50, 100, 300, 1000, 3000)


def score_ranking(ranked: Iterable[Mapping[str, Any]], gold: Expressions) -> list[Record]:
    """Precision at k and average precision: of the whole list, and of its longer expressions.

    An expression is right if its words are exactly an entry's, apart from case. Average precision
    is the mean of the precision at each rank that holds an entry.
    """
    lexicon = lexicon_forms(gold)
    phrases = [phrase_forms(record["expression"]) for record in ranked]
    return [
        {"min_words": least, **_measures([p in lexicon for p in phrases if len(p) >= least])}
        for least in (2, 3)
    ]


def _measures(right: Sequence[bool]) -> Record:
    ranks = [rank for rank, hit in enumerate(right, 1) if hit]
    cuts = [*(k for k in _CUTS if k < len(right)), len(right)] if right else []
    precisions = [found / rank for found, rank in enumerate(ranks, 1)]
    return {
        "n": len(right),
        "entries": len(ranks),
        "precision_at": {str(k): sum(right[:k]) / k for k in cuts},
        "average_precision": sum(precisions) / len(ranks) if ranks else None,
    }
