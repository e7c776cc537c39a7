"""Section 3 of the NICE paper in plain Python: the reference for the compiled `passes.merge`."""

from collections import Counter
from itertools import pairwise

from numpy import log2

Unit = tuple[str, ...]


def plain_merge(
    clauses: list[list[str]], theta: float, min_count: int, max_words: int, passes: int
) -> list[list[Unit]]:
    """Each clause (the words between two punctuation marks) as a list of units."""
    corpus: list[list[Unit]] = [[(word,) for word in clause] for clause in clauses]
    for _ in range(passes):
        count = Counter(unit for units in corpus for unit in units)
        total = count.total()
        pmi: dict[tuple[Unit, ...], float] = {}
        for (a, b), together in Counter(p for units in corpus for p in pairwise(units)).items():
            ratio = together / count[a] * total / count[b]  # P(ab) / (P(a) P(b))
            if ratio > theta and together >= min_count and len(a + b) <= max_words:
                pmi[a, b] = log2(ratio)
        for units in corpus:
            at = 0
            while at < len(units):
                # Where two pairs overlap, the left one is merged unless the right one is stronger.
                left, right = tuple(units[at : at + 2]), tuple(units[at + 1 : at + 3])
                if left in pmi and (right not in pmi or pmi[left] >= pmi[right]):
                    units[at : at + 2] = [units[at] + units[at + 1]]
                at += 1
    return corpus
