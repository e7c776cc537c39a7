"""PARSEME's measures of expressions marked in sentences (Savary et al. 2017; Ramisch et al. 2018).

An expression is the set of its words' places, so it may have gaps and share words with another.
"""

from collections.abc import Set
from dataclasses import dataclass

Expressions = Set[frozenset[int]]
"""Those of one sentence."""


@dataclass
class Agreement:
    """How many expressions, or words of them, are in the gold file, the prediction, and both."""

    gold: int = 0
    predicted: int = 0
    shared: int = 0

    def add_expressions(self, gold: Expressions, predicted: Expressions) -> None:
        """An expression counts only if it has exactly the right words."""
        self.gold += len(gold)
        self.predicted += len(predicted)
        self.shared += len(gold & predicted)

    def add_tokens(self, gold: Expressions, predicted: Expressions) -> None:
        """Expressions are paired one to one, in the way that shares the most words."""
        from scipy.optimize import linear_sum_assignment

        self.gold += sum(map(len, gold))
        self.predicted += sum(map(len, predicted))
        if gold and predicted:
            overlaps = [[len(right & guess) for guess in predicted] for right in gold]
            pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
            self.shared += sum(overlaps[row][column] for row, column in pairs)

    def scores(self, name: str) -> dict[str, float | None]:
        """Precision, recall and F1. One whose denominator is 0 is None."""
        ratios = {
            "precision": (self.shared, self.predicted),
            "recall": (self.shared, self.gold),
            "f1": (2 * self.shared, self.gold + self.predicted),
        }
        return {
            f"{name}_{k}": part / whole if whole else None for k, (part, whole) in ratios.items()
        }
