"""Comparing two setups that were each run on the same examples, in one or more orders."""

import math
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from clonetk.core import counted
from clonetk.scoring.stats.significance import paired_test, t_test

Marks = dict[tuple[object, ...], bool]
"""Whether one run got each example right. An example's key starts with its task."""
Orders = dict[str, list[Marks]]
"""For each order of the stream, the marks of each seed."""


class Comparison(NamedTuple):
    gain: float
    p: float
    caution: str
    """How the runs were matched, if not all could be paired by order."""


def compare(ours: Orders, theirs: Orders, by_task: bool) -> Comparison:
    """The gain in accuracy, and a p that must hold both over examples and over orders.

    Runs share their examples, so a test of examples alone would count one lucky order as many
    pieces of evidence. The p is the larger of that test's and a t test's over the orders, or
    over the seeds where there is one order.
    """
    shared = [order for order in ours if order in theirs]
    examples = len(next(iter(ours.values()))[0])
    # What one answer adds to an order's accuracy.
    step = 1 / (examples * max(map(len, (*ours.values(), *theirs.values()))))
    caution = ""
    if len(shared) > 1:
        if len(shared) < max(len(ours), len(theirs)):
            caution = f"on the {counted(len(shared), 'order')} that they share"
        ours, theirs = ({order: side[order] for order in shared} for side in (ours, theirs))
        pairs = zip(_accuracies(ours), _accuracies(theirs), strict=True)
        over_orders = t_test([own - other for own, other in pairs], [0.0], step)
    elif len(ours) > 1 or len(theirs) > 1:
        caution = "without pairing by order, since they do not share two orders"
        over_orders = t_test(_accuracies(ours), _accuracies(theirs), step)
    elif any(len(seeds) > 1 for seeds in (*ours.values(), *theirs.values())):
        over_orders = t_test(_accuracies(ours), _accuracies(theirs), 1 / examples)
    else:
        over_orders = 0.0
    # Each order weighs the same. Scaled so, a difference of means is a whole number.
    scale = math.lcm(
        *(len(side) * len(seeds) for side in (ours, theirs) for seeds in side.values())
    )
    differences: Counter[object] = Counter()
    for sign, side in ((1, ours), (-1, theirs)):
        for seeds in side.values():
            weight = sign * scale // (len(side) * len(seeds))
            for marks in seeds:
                for example, is_right in marks.items():
                    if is_right:
                        differences[example[0] if by_task else example] += weight
    p = max(paired_test(differences.values()), over_orders)
    return Comparison(differences.total() / (scale * examples), p, caution)


def _accuracies(orders: Orders) -> list[float]:
    """Each order's mean over its seeds. If there is only one order, each seed's own."""
    by_order = [[fmean(marks.values()) for marks in seeds] for seeds in orders.values()]
    return list(map(fmean, by_order)) if len(by_order) > 1 else by_order[0]
