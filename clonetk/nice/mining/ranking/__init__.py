"""Ordering and filtering candidates, by their signals or by examples."""

from clonetk.nice.mining.ranking.scores import DEFAULT_RANKING, RANKINGS, SIGNALS
